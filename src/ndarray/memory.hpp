// The elements that views share. They are a lazy value, or bytes on the host, or both. Every device gives the same
// bits, so where an operation runs is only a matter of speed: a small one runs on the host, and brings its operands
// there.
#pragma once

#include <isobit/ndarray.hpp>
#include <isobit/transforms.hpp>

#include "backend/cpu/loops.hpp"
#include "core/open_transforms.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::numpy {

/// Up to so many elements, an operation is done sooner than it could be planned and launched.
inline constexpr std::int64_t most_immediate_elements = 8192;

/// Runs what may compile, launch or wait. Other threads may use the arrays meanwhile, so it must not touch a Memory.
void run_aside(const std::function<void()>& work);

template <class Work>
Array aside(Work work) {
  std::optional<Array> result;
  run_aside([&] { result.emplace(work()); });
  return *std::move(result);
}

/// Whether operations for `device` may run at once. A transform must see each, and the interpreter stays a reference.
inline bool allows_immediate(const backend::Device& device) {
  static const bool has_loops = backend::cpu::has_loops();
  return has_loops && !device.traits().is_reference && !(may_be_transforming() && detail::is_transforming());
}

class Memory {
 public:
  explicit Memory(const Array& value);
  /// On the host, and still to be written.
  Memory(DType dtype, Extents shape, backend::Device& device);

  DType dtype() const { return dtype_; }
  std::int64_t size() const { return size_; }
  std::int64_t bytes() const { return size_ * element_bytes(dtype_); }
  backend::Device& device() const { return *device_; }
  std::uint64_t version() const { return version_; }

  bool has_value() const { return Access::holds(value_); }
  /// The elements in row-major order, in any shape.
  const Array& value();
  /// Replaces them with `change` of them, which runs aside.
  void update(const std::function<Array(const Array&)>& change);
  void replace(const Array& value);

  /// Null unless the elements are on the host.
  std::byte* data() const { return data_; }
  /// Brings them there, unless another thread writes meanwhile.
  void fetch();
  /// Other programs may hold true as any byte but 0. Kernels allow for that, but the host's loops do not.
  void normalise_bools();
  /// Whether the host may write them, which ends the lazy value. If not, `unshare` is due.
  bool begin_write();
  void unshare();
  /// Evaluates `also`, and the small results that would otherwise make a write copy all the elements.
  void release_readers(const std::optional<Array>& also = {});

  /// What waiting for a device costs, as the bytes that a transfer moves meanwhile.
  static constexpr std::int64_t wait_cost = 128 << 10;
  /// What bringing the elements to the host, or sending them to the device, would cost, as bytes moved.
  std::int64_t fetch_cost() const;
  std::int64_t send_cost() const;
  /// What small operations have cost on the device since the last large one. It counts towards a fetch.
  std::int64_t debt = 0;

  /// If the elements are another array's bytes, that array, and its version when they were read.
  std::optional<NdArray> origin;
  std::uint64_t origin_version = UINT64_MAX;

 private:
  void allocate_own();

  DType dtype_;
  std::int64_t size_;
  backend::Device* device_;
  Strides shape_;  // Of the next value.
  Array value_;
  std::byte* data_ = nullptr;  // In the value's buffer, unless they are its own.
  bool is_own_ = false;
  std::uint64_t version_ = 0;
  std::unique_ptr<std::byte[]> own_;
  alignas(16) std::array<std::byte, 64> few_;
};

/// What an NdArray is.
struct Window {
  std::shared_ptr<Memory> memory;
  DType dtype = float64;  ///< The memory's, or that of its parts.
  bool is_writable = true;
  std::int64_t size = 0;
  std::int64_t offset = 0;  ///< In bytes, as the strides are.
  Strides shape;
  Strides strides;

  std::int64_t item_bytes() const { return element_bytes(dtype); }
  backend::Device& device() const { return memory->device(); }
  /// The first element, once the memory is on the host.
  std::byte* data() const { return memory->data() + offset; }
  /// Whether its elements lie in row-major order with no gaps.
  bool is_packed() const;
  /// The stride at which one loop visits its elements in row-major order, if there is one.
  std::optional<std::int64_t> line_stride() const {
    return shape.size() == 1 ? std::optional(strides[0]) : is_packed() ? std::optional(item_bytes()) : std::nullopt;
  }
  bool is_whole() const { return size == memory->size() && dtype == memory->dtype() && is_packed(); }
};

/// A packed array on the host, whose elements are still to be written.
NdArray allocate(DType dtype, Extents shape, backend::Device& device);

/// A view of the memory of `x` that has no axes yet. Whoever adds some sets its size.
std::shared_ptr<Window> new_view(const Window& x);

/// Decides where an operation on `elements` runs. If that is the host, it brings the operands there, makes `output`
/// writable, and returns true. Null entries are passed over. An operation that belongs there whatever its size gives 0.
bool meet_on_host(std::int64_t elements, const backend::Device& device, std::span<const Window* const> inputs,
                  const Window* output = nullptr);
inline bool meet_on_host(std::int64_t elements, const backend::Device& device,
                         std::initializer_list<const Window*> inputs, const Window* output = nullptr) {
  return meet_on_host(elements, device, std::span(inputs), output);
}

/// The lazy result of an operation on `inputs`. If it is small, it takes over their debts.
NdArray lazy_result(const Array& value, std::span<const Window* const> inputs);
inline NdArray lazy_result(const Array& value, std::initializer_list<const Window*> inputs) {
  return lazy_result(value, std::span(inputs));
}

/// The device of an operation. Operands on the default device follow the others to theirs.
backend::Device& common_device(std::string_view function, std::span<const Window* const> operands);

}  // namespace isobit::numpy
