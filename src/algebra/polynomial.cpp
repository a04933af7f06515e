// Polynomials, as vectors of coefficients from the highest power down.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

Array floating_vector(std::string_view function, const Array& x) {
  if (x.ndim() != 1) fail<ValueError>("{}: it takes a vector, not the shape {}", function, describe(x.shape()));
  return ops::widened(astype(x, ops::statistics_type(x.dtype())));
}

}  // namespace

Array polyval(const Array& coefficients, const Array& x) {
  if (coefficients.ndim() == 0) fail<ValueError>("polyval: the coefficients need an axis");
  Array total = zeros_like(x, {promote("polyval", coefficients.dtype(), x.dtype())});
  for (std::int64_t i = 0; i < coefficients.shape(0); ++i) total = (i == 0 ? total : total * x) + coefficients.at(i);
  return total;
}

Array vander(const Array& x, std::int64_t columns) {
  if (x.ndim() != 1 || columns < 0)
    fail<ValueError>("vander: it takes a vector and a count, not the shape {} and {}", describe(x.shape()), columns);
  const Array factors = broadcast_to(expand_dims(x, 1), {x.size(), columns});
  return flip(cumulative_prod(factors, {.axis = 1, .dtype = x.dtype(), .exclusive = true}), {1});
}

PolyfitResult polyfit(const Array& x, const Array& y, std::int64_t degree, const PolyfitOptions& options) {
  if (degree < 0) fail<ValueError>("polyfit: the degree {} is negative", degree);
  const Array places = floating_vector("polyfit", x);
  if (x.size() == 0 || y.ndim() < 1 || y.ndim() > 2 || y.shape(0) != x.size())
    fail<ValueError>("polyfit: x and y have the shapes {} and {}; give each x, at least one, an element or a row of y",
                     describe(x.shape()), describe(y.shape()));
  const DType dtype = result_type(places.dtype(), ops::statistics_type(y.dtype()));
  const auto by_row = [&](const Array& line) { return y.ndim() == 1 ? line : expand_dims(line, 1); };
  Array powers = vander(astype(places, dtype), degree + 1);
  Array wanted = astype(y, dtype);
  if (options.weights) {
    if (options.weights->shape() != x.shape())
      fail<ValueError>("polyfit: the weights have the shape {}, not {}", describe(options.weights->shape()),
                       describe(x.shape()));
    powers = powers * expand_dims(astype(*options.weights, dtype), 1);
    wanted = wanted * by_row(astype(*options.weights, dtype));
  }
  // Columns of one length make the matrix far better conditioned.
  const Array lengths = linalg::vector_norm(powers, {.axis = 0});
  const Array scale = where(lengths == 0, 1, lengths);
  powers = powers / scale;
  const linalg::LstsqResult best =
      linalg::lstsq(powers, wanted, {options.rtol.value_or(static_cast<double>(x.size()) * finfo(places.dtype()).eps)});
  return {best.solution / by_row(scale), best.residuals, best.rank, best.singular_values,
          linalg::inv(matmul(matrix_transpose(powers), powers)) / linalg::outer(scale, scale)};
}

PolydivResult polydiv(const Array& a, const Array& b) {
  Array rest = floating_vector("polydiv", a);
  const Array divisor = floating_vector("polydiv", b);
  if (a.size() == 0 || b.size() == 0) fail<ValueError>("polydiv: a polynomial needs at least one coefficient");
  rest = astype(rest, result_type(rest.dtype(), divisor.dtype()));
  const Array zero = zeros({1}, {rest.dtype(), rest.device()});
  std::vector<Array> digits;
  while (rest.size() >= divisor.size()) {
    digits.push_back(rest.at(slice(0, 1)) / divisor.at(0));
    rest = concat({rest.at(slice(1, divisor.size())) - digits.back() * divisor.at(slice(1, none)),
                   rest.at(slice(divisor.size(), none))});
  }
  return {digits.empty() ? zero : concat(digits), rest.size() == 0 ? zero : rest};
}

Array roots(const Array& coefficients) {
  const Array all = floating_vector("roots", coefficients);
  const CreateOptions complex_type{result_type(all.dtype(), complex64), all.device()};
  const std::vector<std::int64_t> used = nonzero(all)[0].to_vector<std::int64_t>();
  if (used.empty()) return zeros({0}, complex_type);
  Array at_zero = zeros({all.size() - 1 - used.back()}, complex_type);
  const std::int64_t degree = used.back() - used.front();
  if (degree == 0) return at_zero;
  // They are the eigenvalues of the companion matrix.
  const Array top = -all.at(newaxis, slice(used.front() + 1, used.back() + 1)) / all.at(used.front());
  const Array shift = eye(degree - 1, degree, {.dtype = all.dtype(), .device = all.device()});
  return concat({linalg::eigvals(concat({top, shift})), at_zero});
}

Array poly(const Array& x) {
  const Array all = floating_vector("poly", x);
  // Leading zeros keep one shape through all the steps, and so one kernel.
  Array product = pad(ones({1}, {all.dtype(), all.device()}), {{all.size(), 0}});
  for (std::int64_t i = 0; i < all.size(); ++i) product = ops::barrier(roll(product, -1) - all.at(i) * product);
  return product;
}

}  // namespace isobit
