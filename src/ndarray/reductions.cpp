// Reductions and matrix products. The small ones follow the orders of docs/numerics.md on the host.
#include <bit>
#include <cmath>

#include <isobit/elementwise.hpp>
#include <isobit/product.hpp>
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

/// So many terms of a product take as long as one element of a map that has to be stored.
constexpr std::int64_t terms_an_element = 8;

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

/// Each matrix of a stack in turn. `left` and `right` have the stack's axes, and maybe more.
void multiply_stack(const std::function<void(std::byte*, std::byte*)>& multiply, Extents stack, std::byte* left,
                    Extents lefts, std::byte* right, Extents rights) {
  if (stack.empty()) return multiply(left, right);
  for (std::int64_t i = 0; i < stack[0]; ++i)
    multiply_stack(multiply, stack.subspan(1), left + i * lefts[0], lefts.subspan(1), right + i * rights[0],
                   rights.subspan(1));
}

std::optional<NdArray> multiply_at_once(const Window& a, const Window& b, DType dtype, backend::Device& device) {
  const backend::cpu::ProductLoop loop = backend::cpu::find_product_loop(dtype);
  const std::size_t a_rank = a.shape.size();
  const std::size_t b_rank = b.shape.size();
  if (loop == nullptr || a_rank == 0 || b_rank == 0 || a.shape.back() != b.shape[b_rank == 1 ? 0 : b_rank - 2])
    return {};
  const std::size_t stack_rank = std::max({a_rank, b_rank, std::size_t{2}}) - 2;
  // The size and the stride of an operand along an axis of the stack.
  const auto along = [&](const auto& x, std::size_t axis) {
    const auto own = static_cast<std::ptrdiff_t>(axis + x.shape.size() - stack_rank - 2);
    return own < 0 || x.shape[own] == 1 ? std::pair<std::int64_t, std::int64_t>(1, 0)
                                        : std::pair(x.shape[own], x.strides[own]);
  };
  Strides shape;
  double terms = static_cast<double>(std::max<std::int64_t>(a.shape.back(), terms_an_element));
  for (std::size_t axis = 0; axis < stack_rank; ++axis) {
    const std::int64_t left = along(a, axis).first;
    const std::int64_t right = along(b, axis).first;
    if (left != right && left != 1 && right != 1) return {};
    shape.push_back(left == 1 ? right : left);
  }
  if (a_rank > 1) shape.push_back(a.shape[a_rank - 2]);
  if (b_rank > 1) shape.push_back(b.shape.back());
  for (const std::int64_t extent : shape) terms *= static_cast<double>(extent);
  if (!meet_on_host(static_cast<std::int64_t>(std::min(terms, 1e18)) / terms_an_element, device, {&a, &b})) return {};

  std::array<Staging, 2> staging;
  const Span left = staging[0].converted(span_of(a), dtype);
  const Span right = staging[1].converted(span_of(b), dtype);
  NdArray result = allocate(dtype, shape, device);
  const int shift = std::countr_zero(itemsize(dtype));
  const backend::cpu::SmallProduct product{a_rank > 1 ? a.shape[a_rank - 2] : 1,
                                           b_rank > 1 ? b.shape.back() : 1,
                                           a.shape.back(),
                                           a_rank > 1 ? left.strides[a_rank - 2] >> shift : 0,
                                           left.strides.back() >> shift,
                                           right.strides[b_rank == 1 ? 0 : b_rank - 2] >> shift,
                                           right.strides.back() >> shift};
  Strides lefts;
  Strides rights;
  for (std::size_t axis = 0; axis < stack_rank; ++axis) {
    lefts.push_back(along(left, axis).second);
    rights.push_back(along(right, axis).second);
  }
  std::byte* next = result.window().data();
  const auto multiply = [&](std::byte* x, std::byte* y) {
    loop(product, x, y, next);
    next += product.rows * product.columns << shift;
  };
  const backend::cpu::LoopMode mode;
  multiply_stack(std::cref(multiply), Extents(shape).first(stack_rank), left.data, lefts, right.data, rights);
  return result;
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

std::optional<Scalar> known_dot(const NdArray& a, const NdArray& b) {
  const Window& x = a.window();
  const Window& y = b.window();
  if (x.shape.size() != 1 || y.shape.size() != 1 || x.size != y.size ||
      x.size > most_immediate_elements * terms_an_element || x.dtype != y.dtype || x.memory->data() == nullptr ||
      y.memory->data() == nullptr || !allows_immediate(x.device()))
    return {};
  const backend::cpu::ProductLoop loop = backend::cpu::find_product_loop(x.dtype);
  if (loop == nullptr) return {};
  const int shift = std::countr_zero(static_cast<std::uint64_t>(x.item_bytes()));
  alignas(16) ElementBits total{};
  const backend::cpu::LoopMode mode;
  loop({1, 1, x.size, 0, x.strides[0] >> shift, y.strides[0] >> shift, 0}, x.data(), y.data(), total.data());
  return Scalar(total.data(), x.dtype);
}

NdArray matmul(const NdArray& a, const NdArray& b) {
  const std::array operands{&a.window(), &b.window()};
  const DType dtype = promoted(a.dtype(), b.dtype());
  backend::Device& device = common_device("matmul", operands);
  if (std::optional<NdArray> result = multiply_at_once(a.window(), b.window(), dtype, device))
    return *std::move(result);
  return lazy_result(aside([dtype, left = value_of(a.window(), device), right = value_of(b.window(), device)] {
                       return isobit::matmul(converted(left, dtype), converted(right, dtype));
                     }),
                     operands);
}

}  // namespace isobit::numpy
