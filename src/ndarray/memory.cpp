#include "ndarray/memory.hpp"

#include <cstring>

#include "backend/registry.hpp"
#include "graph/run/flush.hpp"
#include "ndarray/immediate.hpp"
#include "ops/base/elements.hpp"

namespace isobit::numpy {
namespace {

// Times on a device with memory of its own, as the bytes that a transfer moves meanwhile.
constexpr std::int64_t launch_cost = 8 << 10;
constexpr std::int64_t upload_cost = 32 << 10;
/// An operation on more elements takes the host as long as adding a node does.
constexpr std::int64_t most_quicker_elements = 2048;
/// From here on, the host's memory comes new from the system, which makes a download four times as slow.
constexpr std::int64_t unpooled_bytes = 32 << 20;
/// Up to here, copying the elements is quicker than finding a way not to.
constexpr std::int64_t few_bytes = 64 << 10;

void (*installed_runner)(const std::function<void()>&) = nullptr;

bool is_host(const backend::Device& device) { return device.traits().machine.is_host(); }

std::byte* address_of(const graph::Node& node) {
  return static_cast<std::byte*>(node.storage.buffer->block()) + node.storage.offset * itemsize(node.dtype);
}

}  // namespace

void set_runner(void (*runner)(const std::function<void()>& work)) { installed_runner = runner; }

void run_aside(const std::function<void()>& work) { installed_runner != nullptr ? installed_runner(work) : work(); }

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
Memory::Memory(const Array& value)
    : dtype_(value.dtype()), size_(value.size()), device_(node_of(value).device), value_(value) {}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
Memory::Memory(DType dtype, Extents shape, backend::Device& device)
    : dtype_(dtype), size_(element_count(shape)), device_(&device), shape_(shape) {
  if (bytes() <= few_bytes || !is_host(device)) {
    allocate_own();
    return;
  }
  Access::fill(value_, ops::uninitialized("array", {shape.begin(), shape.end()}, dtype, device));
  data_ = address_of(node_of(value_));
}

void Memory::allocate_own() try {
  if (!own_ && std::cmp_greater(bytes(), few_.size())) own_ = std::make_unique_for_overwrite<std::byte[]>(bytes());
  data_ = own_ ? own_.get() : few_.data();
  is_own_ = true;
} catch (const std::bad_alloc&) {
  fail<MemoryError>("array: out of host memory for {} bytes", bytes());
}

const Array& Memory::value() {
  if (!has_value())
    Access::fill(
        value_, isobit::from_host(data_, {shape_.begin(), shape_.end()}, dtype_, {.device = Access::device(*device_)}));
  return value_;
}

void Memory::update(const std::function<Array(const Array&)>& change) {
  for (;;) {
    const std::uint64_t before = version_;
    const Array changed = aside([&, old = value()] { return change(old); });
    if (version_ == before) return replace(changed);
  }
}

void Memory::replace(const Array& value) {
  // A transform that refuses the write puts the old value back.
  if (!has_value() && detail::is_transforming()) this->value();
  value_ = value;
  data_ = nullptr;
  is_own_ = false;
  own_.reset();
  ++version_;
}

void Memory::fetch() {
  if (data_ != nullptr) return;
  const std::uint64_t before = version_;
  const Array source = value_;
  const graph::Node& node = node_of(source);
  shape_ = Strides(Extents(node.shape));
  if (size_ == 0) return allocate_own();
  if (node.kind() == graph::Kind::scalar) {
    // A constant needs no kernel.
    const Scalar number = scalar_of(node.as<graph::op::Scalar>().bits, dtype_);
    if (is_host(*device_) && bytes() > few_bytes) {
      value_ = ops::uninitialized("array", node.shape, dtype_, *device_);
      data_ = address_of(node_of(value_));
    } else {
      allocate_own();
    }
    return copy_elements(dtype_, std::array{size_}, packed_span(data_, dtype_, std::array{size_}), span_of(number));
  }
  if (is_host(*device_)) {
    const Array stored = aside([&] { return ops::packed(source); });
    graph::raise_faults(node_of(stored).storage.faults);
    if (version_ != before || data_ != nullptr) return;
    if (&node_of(stored) != &node) value_ = stored;
    data_ = address_of(node_of(value_));
    if (node_of(value_).kind() != graph::Kind::apply) normalise_bools();
    return;
  }
  Memory copy(dtype_, shape_, *device_);
  run_aside([&] { source.to_host(copy.data_, bytes()); });
  if (version_ != before || data_ != nullptr) return;
  debt = 0;
  own_ = std::move(copy.own_);
  few_ = copy.few_;
  allocate_own();
  normalise_bools();
}

void Memory::normalise_bools() {
  if (dtype_ != bool_) return;
  const std::span given(data_, size_);
  std::uint64_t all = 0;
  std::size_t i = 0;
  for (std::uint64_t word = 0; i + sizeof word <= given.size(); i += sizeof word, all |= word)
    std::memcpy(&word, &given[i], sizeof word);
  for (; i < given.size(); ++i) all |= static_cast<std::uint64_t>(given[i]);
  if ((all & 0xFEFEFEFEFEFEFEFE) == 0) return;
  allocate_own();
  std::ranges::transform(given, data_, [](std::byte it) { return std::byte{it != std::byte{0}}; });
}

bool Memory::begin_write() {
  if (data_ == nullptr) return false;
  if (is_own_) {
    if (has_value()) value_ = Array();
  } else if (!ops::claim_for_writing(value_)) {
    return false;
  }
  ++version_;
  return true;
}

void Memory::unshare() {
  if (data_ == nullptr) return fetch();
  if (bytes() > few_bytes) release_readers();
  if (data_ == nullptr || begin_write()) return;
  const Array shared = value_;
  const std::byte* const source = data_;
  if (bytes() <= few_bytes) {
    allocate_own();
    std::memcpy(data_, source, bytes());
    return;
  }
  value_ = ops::uninitialized("array", shared.shape(), dtype_, *device_);
  device_->upload(*node_of(value_).storage.buffer, source, bytes());
  data_ = address_of(node_of(value_));
}

void Memory::release_readers(const std::optional<Array>& also) {
  if (!has_value()) return;
  std::vector<graph::NodeRef> roots;
  if (also) roots.push_back(ref_of(*also));
  run_aside([&, node = ref_of(value_)] { graph::evaluate_readers(*node, std::move(roots)); });
}

std::int64_t Memory::fetch_cost() const {
  if (data_ != nullptr || is_host(*device_)) return 0;
  const bool is_constant = node_of(value_).kind() == graph::Kind::scalar;
  return std::max<std::int64_t>(0, (bytes() < unpooled_bytes ? bytes() : 4 * bytes()) / (is_constant ? 2 : 1) +
                                       (is_constant ? 0 : wait_cost) - debt);
}

std::int64_t Memory::send_cost() const { return has_value() ? 0 : bytes() + upload_cost; }

bool Window::is_packed() const {
  std::int64_t stride = item_bytes();
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != stride) return size == 0;
  }
  return true;
}

namespace {

NdArray whole(std::shared_ptr<Memory> memory, Extents shape) {
  auto window = std::make_shared<Window>();
  window->dtype = memory->dtype();
  window->size = memory->size();
  window->memory = std::move(memory);
  std::int64_t stride = window->item_bytes();
  for (const std::int64_t extent : shape) {
    window->shape.push_back(extent);
    window->strides.push_back(0);
  }
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= std::max<std::int64_t>(shape[axis], 1))
    window->strides[axis] = stride;
  return NdArray(std::move(window));
}

}  // namespace

NdArray::NdArray(const Array& x) : NdArray(whole(std::make_shared<Memory>(x), x.shape())) {
  if (x.dtype() == bfloat16) fail<TypeError>("NumPy has no bfloat16; convert with astype");
}

NdArray allocate(DType dtype, Extents shape, backend::Device& device) {
  if (real_type(dtype) == float64 && !device.info().has_float64) ops::constant("array", {}, 0, dtype, device);
  return whole(std::make_shared<Memory>(dtype, shape, device), shape);
}

std::shared_ptr<Window> new_view(const Window& x) {
  auto view = std::make_shared<Window>();
  view->memory = x.memory;
  view->dtype = x.dtype;
  view->is_writable = x.is_writable;
  view->size = 1;
  view->offset = x.offset;
  return view;
}

// Like a skier who rents until that has cost as much as buying, an array stays on its device until small operations
// there have cost as much as fetching it. That is never more than twice as slow as the best choice.
bool meet_on_host(std::int64_t elements, const backend::Device& device, std::span<const Window* const> inputs,
                  const Window* output) {
  if (!allows_immediate(device)) return false;
  const auto for_each = [&](auto action) {
    for (const Window* input : inputs) {
      if (input != nullptr) action(*input->memory);
    }
    if (output != nullptr) action(*output->memory);
  };
  if (elements > most_immediate_elements) {
    for_each([](Memory& memory) { memory.debt = 0; });
    return false;
  }
  for (;;) {
    std::int64_t fetching = 0;
    Memory* absent = nullptr;
    for_each([&](Memory& memory) {
      if (memory.data() != nullptr) return;
      fetching += memory.fetch_cost();
      absent = &memory;
    });
    if (absent == nullptr) {
      if (output == nullptr || output->memory->begin_write()) return true;
      output->memory->unshare();
      continue;
    }
    std::int64_t staying = elements <= most_quicker_elements ? launch_cost : 0;
    for_each([&](Memory& memory) { staying += memory.send_cost(); });
    if (fetching > staying) {
      for_each([&](Memory& memory) { memory.debt += memory.data() == nullptr ? staying : 0; });
      return false;
    }
    absent->fetch();
  }
}

NdArray lazy_result(const Array& value, std::span<const Window* const> inputs) {
  NdArray result(value);
  std::int64_t& debt = result.window().memory->debt;
  for (const Window* input : inputs) {
    if (input != nullptr && value.size() <= most_immediate_elements) debt = std::max(debt, input->memory->debt);
  }
  return result;
}

backend::Device& common_device(std::string_view function, std::span<const Window* const> operands) {
  backend::Device* chosen = nullptr;
  for (const Window* operand : operands) {
    if (operand == nullptr || &operand->device() == chosen) continue;
    if (chosen == nullptr || chosen == &backend::default_device()) {
      chosen = &operand->device();
    } else if (&operand->device() != &backend::default_device()) {
      fail<ValueError>(R"({}: the arrays are on "{}" and "{}"; move one of them with to_device)", function,
                       chosen->name(), operand->device().name());
    }
  }
  return chosen != nullptr ? *chosen : backend::default_device();
}

}  // namespace isobit::numpy
