// Matrix products. The small ones follow the order of products in docs/numerics.md on the host.
#include <bit>

#include <isobit/product.hpp>

#include "ndarray/immediate.hpp"
#include "ndarray/lazy.hpp"
#include "ndarray/promotion.hpp"

namespace isobit::numpy {
namespace {

/// So many terms of a product take as long as one element of a map that has to be stored.
constexpr std::int64_t terms_an_element = 8;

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
