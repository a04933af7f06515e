#include "ndarray/immediate.hpp"

#include <cstring>

#include "backend/registry.hpp"
#include "ops/base/formulas.hpp"

namespace isobit::numpy {
namespace {

using backend::cpu::Loop;

/// An axis of a loop nest, with the stride of the output and of each operand.
struct Level {
  std::int64_t extent;
  std::array<std::int64_t, 3> strides;
};

std::int64_t stride_at(const Span& x, std::size_t from_last) {
  if (from_last >= x.shape.size()) return 0;
  const std::size_t axis = x.shape.size() - 1 - from_last;
  return x.shape[axis] == 1 ? 0 : x.strides[axis];
}

void run_levels(Loop loop, const Level* levels, int last, std::byte* out, std::byte* a, std::byte* b) {
  const auto& [count, inner] = levels[0];
  if (last == 0) return loop({out, inner[0]}, {a, inner[1]}, {b, inner[2]}, count);
  const auto& [extent, strides] = levels[last];
  for (std::int64_t i = 0; i < extent; ++i, out += strides[0], a += strides[1], b += strides[2]) {
    last == 1 ? loop({out, inner[0]}, {a, inner[1]}, {b, inner[2]}, count)
              : run_levels(loop, levels, last - 1, out, a, b);
  }
}

bool is_packed_as(const Span& x, Extents shape) {
  auto stride = static_cast<std::int64_t>(itemsize(x.dtype));
  for (std::size_t i = 0; i < shape.size(); stride *= shape.rbegin()[i++]) {
    if (shape.rbegin()[i] != 1 && stride_at(x, i) != stride) return false;
  }
  return true;
}

ir::Program map_program(const kernels::Function& function, DType result, std::span<const Span> operands) {
  ir::Builder builder;
  kernels::FunctionCall call{.operands = {}, .result = result};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const DType dtype = operands[i].dtype;
    call.operands[i] = math::load(builder, dtype, builder.buffer(math::memory_type(dtype)), builder.x());
  }
  math::store(builder.buffer(math::memory_type(result)), builder.x(), function.build(call));
  return builder.finish();
}

constexpr kernels::Function conversion("astype", ops::formulas::cast);

}  // namespace

Span packed_span(std::byte* data, DType dtype, Extents shape) {
  Span span{data, dtype, Strides(shape), packed_strides(shape)};
  for (std::int64_t& stride : span.strides) stride *= static_cast<std::int64_t>(itemsize(dtype));
  return span;
}

Scalar scalar_of(const ElementBits& bits, DType dtype) {
  const std::uint64_t both_parts = bits[0] | bits[1] << 32;
  return {dtype == complex64 ? &both_parts : bits.data(), dtype};
}

void run_loop(Loop loop, Extents shape, const Span& out, const Span& a, const Span& b) {
  std::array<Level, max_rank> levels;  // NOLINT(cppcoreguidelines-pro-type-member-init): the innermost comes first.
  int last = -1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Level next{shape.rbegin()[i], {stride_at(out, i), stride_at(a, i), stride_at(b, i)}};
    if (next.extent == 0) return;
    if (next.extent == 1) continue;
    const auto follows = [&](int k) { return next.strides[k] == levels[last].strides[k] * levels[last].extent; };
    if (last >= 0 && follows(0) && follows(1) && follows(2)) {
      levels[last].extent *= next.extent;
    } else {
      levels[++last] = next;
    }
  }
  if (last < 0) levels[++last] = {1, {}};
  // A call for each of many short rows would take longer than their elements.
  if (last > 0 && levels[0].extent < 8) {
    std::swap(levels[0], *std::ranges::max_element(levels.begin(), levels.begin() + last + 1, {}, &Level::extent));
  }
  const backend::cpu::LoopMode mode;
  run_levels(loop, levels.data(), last, out.data, a.data, b.data);
}

void copy_elements(DType dtype, Extents shape, const Span& out, const Span& in) {
  run_loop(backend::cpu::find_loop("copy", dtype), shape, out, in, in);
}

void convert_elements(Extents shape, const Span& out, const Span& in) {
  if (in.dtype == out.dtype) return copy_elements(in.dtype, shape, out, in);
  if (const Loop loop = backend::cpu::find_conversion(in.dtype, out.dtype)) return run_loop(loop, shape, out, in, in);
  run_function(conversion, shape, out, {&in, 1});
}

void run_function(const kernels::Function& function, Extents shape, const Span& out, std::span<const Span> operands) {
  const std::int64_t count = element_count(shape);
  if (count == 0) return;
  static backend::Device& host = backend::open_device("cpu");
  std::array<Staging, kernels::max_operands> staging;
  std::array<std::optional<backend::Buffer>, kernels::max_operands> buffers;
  backend::Launch launch{.buffers = {}, .words = {}, .grid = {count, 1}, .work = 32 * count};
  launch.buffers.reserve(buffers.size());
  const auto bind = [&](const Span& x) {
    launch.buffers.push_back(&buffers[launch.buffers.size()].emplace(x.data, count * itemsize(x.dtype), nullptr));
  };
  std::array<std::uint32_t, 1 + kernels::max_operands> words{function.id, static_cast<std::uint32_t>(out.dtype)};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Span& x = operands[i];
    bind(is_packed_as(x, shape) ? x : staging[i].packed(x, x.dtype, shape));
    words[i + 2] = static_cast<std::uint32_t>(x.dtype);
  }
  // A kernel may take it that its buffers are apart.
  const bool is_apart = std::ranges::none_of(operands, [&](const Span& x) { return x.data == out.data; });
  const Span result = is_apart && is_packed_as(out, shape) ? out : staging.back().empty(out.dtype, shape);
  bind(result);

  const Hash key = hash_bytes(words.data(), sizeof words);
  backend::KernelRef kernel;
  while (!(kernel = host.find(key, launch.work)))
    host.prepare(key, launch.work, [&] { return map_program(function, out.dtype, operands); });
  {
    const std::lock_guard lock(host.queue_mutex());
    host.launch(*kernel, launch);
  }
  if (result.data != out.data) copy_elements(out.dtype, shape, out, result);
}

Span Staging::empty(DType dtype, Extents shape) {
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(element_count(shape) * itemsize(dtype));
  return packed_span(bytes_.get(), dtype, shape);
}

Span Staging::packed(const Span& x, DType dtype, Extents shape) {
  Span copy = empty(dtype, shape);
  convert_elements(shape, copy, x);
  return copy;
}

}  // namespace isobit::numpy
