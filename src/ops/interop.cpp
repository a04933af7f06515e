// Memory and queues that belong to another program.
#include <algorithm>
#include <numeric>

#include <isobit/elementwise.hpp>
#include <isobit/interop.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/transforms.hpp>

#include "backend/registry.hpp"
#include "backend/release.hpp"
#include "graph/run/evaluate.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/formulas.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

/// The bytes of a strided array, from the element whose indices are all 0.
struct ForeignLayout {
  Strides strides;
  std::int64_t lowest = 0;
  std::int64_t past_highest = 0;
};

ForeignLayout foreign_layout(std::string_view function, const Shape& shape, DType dtype, const Shape& given,
                             std::int64_t offset) {
  check_shape(function, shape);
  if (!given.empty() && given.size() != shape.size())
    fail<ValueError>("{}: the strides {} do not fit the shape {}; give one for each axis", function, describe(given),
                     describe(shape));
  const auto item = static_cast<std::int64_t>(itemsize(dtype));
  ForeignLayout layout{packed_strides(shape)};
  __int128_t lowest = 0;
  __int128_t past_highest = item;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    // Nothing steps along an axis of one element, so its stride may be anything.
    layout.strides[axis] = shape[axis] <= 1 ? 0 : given.empty() ? layout.strides[axis] * item : given[axis];
    (layout.strides[axis] < 0 ? lowest : past_highest) += __int128_t{layout.strides[axis]} * (shape[axis] - 1);
  }
  constexpr std::int64_t limit = std::int64_t{1} << 60;
  if (past_highest - lowest > limit || offset > limit || offset < -limit)
    fail<ValueError>("{}: the strides {} and the offset {} reach past any memory", function, describe(given), offset);
  layout.lowest = static_cast<std::int64_t>(lowest);
  layout.past_highest = static_cast<std::int64_t>(past_highest);
  return layout;
}

bool is_aligned(const ForeignLayout& layout, std::int64_t first, DType dtype) {
  const auto fits = [item = static_cast<std::int64_t>(itemsize(dtype))](std::int64_t bytes) {
    return bytes % item == 0;
  };
  return fits(first) && std::all_of(layout.strides.begin(), layout.strides.end(), fits);
}

/// The storage, with an offset and strides in bytes, of foreign memory that `keeper` holds.
graph::Storage foreign_storage(std::string_view function, backend::Device& device, const void* memory,
                               std::int64_t offset, const ForeignLayout& layout, std::shared_ptr<void> keeper) {
  if (memory == nullptr) fail<ValueError>("{}: the memory is null", function);
  device.check_usable();
  const backend::ForeignBlock found = device.locate(memory, offset + layout.lowest, offset + layout.past_highest);
  const std::int64_t first = found.memory_at + offset;
  return {std::make_shared<backend::Buffer>(found.block, first + layout.past_highest, std::move(keeper)), first,
          layout.strides};
}

graph::Storage in_elements(graph::Storage storage, DType dtype) {
  const auto item = static_cast<std::int64_t>(itemsize(dtype));
  storage.offset /= item;
  for (std::int64_t& stride : storage.strides) stride /= item;
  return storage;
}

Array stored_at(graph::Storage storage, const Shape& shape, DType dtype, backend::Device& device) {
  graph::NodeRef node = finish("borrow", graph::make_node(graph::op::Buffer(), dtype, shape, device));
  settle(*node, in_elements(std::move(storage), dtype));
  return Access::array(std::move(node));
}

constexpr ops::Row reinterpret_function("reinterpret", [](const kernels::FunctionCall& call) {
  return math::decode(call.result, bitcast(call.operands[0].real, math::memory_type(call.result)));
});

constexpr ops::Row store_function("copy", ops::formulas::same, [](const ops::Vjp& p) { return p.g; });

/// Real numbers that no load can read whole, put together from their bytes inside whatever kernel needs them.
Array assembled(graph::Storage storage, const Shape& shape, DType dtype, bool big_endian, backend::Device& device) {
  const auto bytes = static_cast<int>(itemsize(dtype));
  const DType word = bytes == 2 ? uint16 : bytes == 4 ? uint32 : uint64;
  Array bits;
  for (int i = 0; i < bytes; ++i, ++storage.offset) {
    const Array moved = astype(stored_at(storage, shape, uint8, device), word) << 8 * (big_endian ? bytes - 1 - i : i);
    bits = i == 0 ? moved : bits | moved;
  }
  return ops::apply_exactly(reinterpret_function, dtype, shape, {ref_of(bits)});
}

/// Whether two of the elements may share a byte: some stride is less than all that the smaller ones span.
bool may_overlap(const Shape& shape, const Strides& strides, DType dtype) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  auto span = static_cast<std::int64_t>(itemsize(dtype));
  for (const auto& [stride, extent] : axes) {
    if (stride < span) return true;
    span += stride * (extent - 1);
  }
  return false;
}

}  // namespace

Array borrow(const void* memory, const Shape& shape, DType dtype, const BorrowOptions& options) {
  // Until a buffer holds it, nothing can have read the memory, and it goes back at once.
  const auto reader = std::make_shared<backend::Device*>();
  const std::shared_ptr<void> keeper(nullptr, [reader, release = options.release](void*) {
    if (release) *reader == nullptr ? release() : backend::release_when_idle(**reader, release);
  });
  backend::Device& device = Access::state(options.device.value_or("cpu"));
  const ForeignLayout layout = foreign_layout("borrow", shape, dtype, options.strides, options.offset);
  if (element_count(shape) == 0) return ops::uninitialized("borrow", shape, dtype, device);
  graph::Storage storage = foreign_storage("borrow", device, memory, options.offset, layout, keeper);

  Array x;
  if (itemsize(dtype) == 1 || (is_aligned(layout, storage.offset, dtype) && !options.big_endian)) {
    x = stored_at(storage, shape, dtype, device);
  } else {
    x = assembled(storage, shape, real_type(dtype), options.big_endian, device);
    storage.offset += static_cast<std::int64_t>(itemsize(dtype) / 2);
    if (is_complex(dtype)) x = complex(x, assembled(storage, shape, real_type(dtype), options.big_endian, device));
  }
  *reader = &device;
  return x;
}

void eval_into(const Array& x, void* memory, const EvalIntoOptions& options) {
  detail::check_constant("eval_into", x);
  const ForeignLayout layout = foreign_layout("eval_into", x.shape(), x.dtype(), options.strides, options.offset);
  if (x.size() == 0) return;
  if (may_overlap(x.shape(), layout.strides, x.dtype()))
    fail<ValueError>("eval_into: with the strides {}, elements of {} overlap", describe(options.strides),
                     describe(x.shape()));
  backend::Device& device = *node_of(x).device;
  const graph::Storage storage = foreign_storage("eval_into", device, memory, options.offset, layout, {});
  if (!is_aligned(layout, storage.offset, x.dtype()))
    fail<ValueError>("eval_into: the address and the strides of {} must be multiples of {} bytes", name(x.dtype()),
                     itemsize(x.dtype()));

  const graph::NodeRef node = graph::make_node(graph::op::Apply{&store_function}, x.dtype(), x.shape(), device);
  node->inputs.push_back(ref_of(x));
  node->is_barrier = true;
  node->birth = graph::new_walk();
  node->trace = node_of(x).trace;
  node->storage = in_elements(storage, x.dtype());
  graph::evaluate({&node, 1});
  graph::raise_faults(node->storage.faults);
}

Loan lend(const Array& x, const LendOptions& options) {
  detail::check_constant("lend", x);
  eval(x);
  const auto item = static_cast<std::int64_t>(itemsize(x.dtype()));
  const Strides& own = node_of(x).storage.strides;
  const bool plain = node_of(x).storage.texture_axis == 0 &&
                     std::all_of(own.begin(), own.end(), [](std::int64_t stride) { return stride >= 0; }) &&
                     !may_overlap(x.shape(), own, uint8);
  const Array stored = plain ? x : ops::packed(x);
  const graph::Node& node = node_of(stored);
  Loan loan{.offset = node.storage.offset * item,
            .owner = node.storage.buffer,
            .copied = node.storage.buffer != node_of(x).storage.buffer};
  const Strides packed = packed_strides(node.shape);
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis)
    loan.strides.push_back(item * (node.shape[axis] > 1 && node.size != 0 ? node.storage.strides : packed)[axis]);
  if (node.size == 0) return loan;

  node.device->check_usable();
  graph::raise_faults(node.storage.faults);
  node.storage.buffer->lend();
  loan.memory = node.storage.buffer->block();
  options.stream ? node.device->make_wait(*options.stream) : node.device->synchronize();
  return loan;
}

void set_interrupt_check(void (*check)()) { graph::interrupt_check = check; }

Device adopt_cuda_stream(void* stream) { return Access::device(backend::adopt_queue(backend::cuda_backend, stream)); }

Device adopt_opencl_queue(void* queue) { return Access::device(backend::adopt_queue(backend::opencl_backend, queue)); }

}  // namespace isobit
