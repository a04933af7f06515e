// Reductions. The small ones follow the order of sums in docs/numerics.md on the host.
#include <bit>
#include <cmath>

#include <isobit/reduction.hpp>

#include "ndarray/immediate.hpp"
#include "ndarray/lazy.hpp"
#include "ndarray/promotion.hpp"
#include "ops/base/common.hpp"

namespace isobit::numpy {
namespace {

using backend::cpu::Loop;

constexpr std::array<std::string_view, 9> reduction_names{"sum", "prod", "min",    "max",   "any",
                                                          "all", "mean", "argmin", "argmax"};

/// Folds rows of `width` elements into the first, in the order of sums. That overwrites them.
void fold(Loop loop, std::byte* rows, std::int64_t count, std::int64_t width, std::int64_t size) {
  constexpr std::int64_t chunk = 4096;
  constexpr std::int64_t columns = 128;
  const backend::cpu::LoopMode mode;
  const auto row = [&](std::int64_t i) { return backend::cpu::Run{rows + i * width * size, size}; };
  for (; count > 1; count = ceil_div(count, chunk)) {
    for (std::int64_t start = 0; start < count; start += chunk) {
      const auto add = [&](std::int64_t from, std::int64_t length) {
        loop(row(start), row(start), row(start + from), length * width);
      };
      std::int64_t live = std::min(chunk, count - start);
      for (std::int64_t i = columns; i < live; i += columns) add(i, std::min(columns, live - i));
      for (live = std::min(live, columns); live > 1;) {
        const auto half = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(live - 1)));
        add(half, std::exchange(live, half) - half);
      }
      if (start != 0) std::copy_n(row(start).data, width * size, row(start / chunk).data);
    }
  }
}

template <class T>
void find_extremes(bool greatest, const std::byte* data, std::int64_t count, std::int64_t width, std::byte* result) {
  const auto* const rows = reinterpret_cast<const T*>(data);
  const backend::cpu::LoopMode mode;
  for (std::int64_t j = 0; j < width; ++j) {
    std::int64_t best = 0;
    T held = rows[j];
    for (std::int64_t i = 1; i < count && !std::isnan(held); ++i) {
      const T next = rows[i * width + j];
      if (std::isnan(next) || (greatest ? next > held : next < held)) std::tie(best, held) = std::tie(i, next);
    }
    reinterpret_cast<std::int64_t*>(result)[j] = best;
  }
}

/// Nothing for what is left to the kernels.
std::optional<NdArray> reduce_at_once(Reduction reduction, const Window& x, AxisSet axes, Extents shape, DType dtype) {
  using enum Reduction;
  const bool finds = reduction >= argmin;
  if (finds && dtype != uint64 && !is_complex(dtype)) dtype = is_floating(dtype) ? float64 : int64;
  const Loop loop =
      backend::cpu::find_loop(std::array{"add", "multiply", "minimum", "maximum", "bitwise_or", "bitwise_and", "add",
                                         "minimum", "minimum"}[static_cast<int>(reduction)],
                              dtype);
  // A product of floats carries an exponent of its own.
  if (loop == nullptr || (is_floating(dtype) && reduction == prod) || (is_complex(dtype) && reduction == mean) ||
      !meet_on_host(x.size, x.device(), {&x}))
    return {};
  // The reduced axes go first.
  Span turned{x.data(), x.dtype};
  for (const bool reduced : {true, false}) {
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      if (contains(axes, axis) != reduced) continue;
      turned.shape.push_back(x.shape[axis]);
      turned.strides.push_back(x.strides[axis]);
    }
  }
  Staging staging;
  std::byte* const rows = staging.packed(turned, dtype, turned.shape).data;
  const std::int64_t width = element_count(shape);
  const std::int64_t count = x.size / width;
  NdArray result = allocate(finds ? int64 : dtype, shape, x.device());
  const Window& out = result.window();
  if (finds) {
    (dtype == float64 ? find_extremes<double> : find_extremes<std::int64_t>)(reduction == argmax, rows, count, width,
                                                                             out.data());
    return result;
  }
  fold(loop, rows, count, width, out.item_bytes());
  if (reduction != mean) {
    std::copy_n(rows, out.memory->bytes(), out.data());
    return result;
  }
  // The kernels keep a mean in range where its sum is not.
  for (std::int64_t i = 0; i < width; ++i) {
    if (!std::isfinite(dtype == float32 ? reinterpret_cast<float*>(rows)[i] : reinterpret_cast<double*>(rows)[i]))
      return {};
  }
  const Scalar divisor = element_of(count, dtype);
  run_loop(backend::cpu::find_loop("divide", dtype), shape, span_of(out), packed_span(rows, dtype, shape),
           span_of(divisor));
  return result;
}

Array lazy_reduction(Reduction reduction, const Array& x, const std::optional<std::vector<int>>& axes, bool keepdims) {
  const Axes listed = axes ? Axes(*axes) : Axes();
  switch (reduction) {
    case Reduction::sum: return sum(x, {listed, keepdims});
    case Reduction::prod: return prod(x, {listed, keepdims});
    case Reduction::min: return min(x, {listed, keepdims});
    case Reduction::max: return max(x, {listed, keepdims});
    case Reduction::any: return any(x, {listed, keepdims});
    case Reduction::all: return all(x, {listed, keepdims});
    case Reduction::mean: return mean(x, {listed, keepdims});
    case Reduction::argmin: return argmin(x, {listed, keepdims});
    default: return argmax(x, {listed, keepdims});
  }
}

}  // namespace

NdArray reduce(Reduction reduction, const NdArray& x, const std::optional<Dims>& axes, bool keepdims) {
  using enum Reduction;
  const std::string_view function = reduction_names[static_cast<int>(reduction)];
  const Window& in = x.window();
  std::optional<std::vector<int>> listed;
  AxisSet reduced = ~AxisSet{0};
  if (axes) {
    if (reduction >= argmin && axes->size() != 1) fail<TypeError>("{}: it takes one axis or all", function);
    listed.emplace();
    for (const std::int64_t axis : *axes)
      listed->push_back(static_cast<int>(std::clamp<std::int64_t>(axis, INT32_MIN, INT32_MAX)));
    reduced = ops::axis_set(ops::listed_axes(function, *listed, in.shape.size()));
  }
  const DType dtype = reduction <= prod                             ? ops::total_type(in.dtype)
                      : reduction == any || reduction == all        ? bool_
                      : reduction == mean && !is_floating(in.dtype) ? float64
                                                                    : in.dtype;
  if (in.size != 0) {
    Strides shape;
    for (std::size_t axis = 0; axis < in.shape.size(); ++axis) {
      if (keepdims || !contains(reduced, axis)) shape.push_back(contains(reduced, axis) ? 1 : in.shape[axis]);
    }
    if (std::optional<NdArray> result = reduce_at_once(reduction, in, reduced, shape, dtype)) return *std::move(result);
  }
  return lazy_result(
      aside([&, value = value_of(in)] { return lazy_reduction(reduction, converted(value, dtype), listed, keepdims); }),
      {&in});
}

}  // namespace isobit::numpy
