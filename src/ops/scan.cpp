#include "ops/scan.hpp"

#include <limits>
#include <numeric>

#include <isobit/isobit.hpp>

#include <isobit/elementwise.hpp>
#include <isobit/histogram.hpp>
#include "kernels/order/scan.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"
#include "ops/base/scaling.hpp"
#include "ops/rules/operation.hpp"

namespace isobit {
namespace {

using kernels::Reduction;
using kernels::ScanResult;

/// One scan of a nonempty array, in as many passes as it takes.
class Scanner {
 public:
  /// `inputs` has the elements, and their exponents if they are the totals of a scaled product.
  Scanner(Arrays inputs, const kernels::ScanLines& lines, Reduction reduction)
      : inputs_(std::move(inputs)),
        lines_(lines),
        tiling_(tile_scan(ops::machine_of(inputs_[0]), lines, inputs_[0].dtype(), reduction)),
        reduction_(reduction) {}

  Arrays totals() const { return pass(ScanResult::totals, {lines_.outer, tiling_.chunks, lines_.inner}, {}); }

  Arrays run(ScanResult result, const Shape& shape, const Arrays& known_totals = {}) const {
    if (tiling_.chunks == 1) return pass(result, shape, {});
    if (is_relayed(result)) {
      kernels::Routine routine = relayed_scan(lines_.outer, lines_.length, inputs_[0].dtype(), reduction_, result);
      routine.outputs = {{inputs_[0].dtype(), shape}};
      routine.row_axes = static_cast<int>(shape.size());
      return ops::call(std::move(routine), inputs_);
    }
    const Arrays parts = known_totals.empty() ? totals() : known_totals;
    const Scanner upper(parts, {lines_.outer, tiling_.chunks, lines_.inner}, reduction_);
    return pass(result, shape, upper.run(ScanResult::carries, parts[0].shape()));
  }

 private:
  bool is_relayed(ScanResult result) const {
    const DType dtype = inputs_[0].dtype();
    return ops::machine_of(inputs_[0]).has_warps() && lines_.inner == 1 && dtype != bool_ &&
           !kernels::is_scaled(reduction_, dtype) &&
           (result == ScanResult::inclusive || result == ScanResult::exclusive);
  }

  Arrays pass(ScanResult result, const Shape& shape, const Arrays& carries) const {
    const Array& x = inputs_[0];
    kernels::Routine routine =
        kernels::scan(ops::machine_of(x), lines_, tiling_, reduction_, result, inputs_.size() == 2);
    const bool is_partial = result == ScanResult::totals || result == ScanResult::carries;
    routine.outputs = {{is_partial && is_half(x.dtype()) ? float32 : x.dtype(), shape}};
    if (is_partial && kernels::is_scaled(reduction_, x.dtype())) routine.outputs.push_back({int64, shape});
    if (!is_partial && result != ScanResult::places) routine.row_axes = static_cast<int>(shape.size());
    Arrays inputs = inputs_;
    inputs.insert(inputs.end(), carries.begin(), carries.end());
    return ops::call(std::move(routine), inputs);
  }

  Arrays inputs_;
  kernels::ScanLines lines_;
  kernels::ScanTiling tiling_;
  Reduction reduction_;
};

Array scanned(const Array& x, int axis, Reduction reduction, ScanResult result);

/// `x` moved `count` places towards the start of the axis, with zeros after it.
Array advanced(const Array& x, int axis, std::int64_t count) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths[axis].second = count;
  return pad(ops::along(x, axis, slice(count, none)), widths);
}

/// This solves s[i] = g[i] + x[i + 1] s[i + 1] by doubling. With no division, zeros need no care. Each sum and each
/// product is a mantissa and an exponent, since only the last product of all need be in range.
Array vjp_of_running_product(const Array& x, const Array& g, int axis) {
  const ops::Balanced own = ops::balanced(x, axis);
  Array exponents = ops::exponent_of(g);
  Array sums = ops::ldexp(g, -exponents);
  Array factors = advanced(own.factors, axis, 1);
  for (std::int64_t reach = 1; reach < x.shape(axis); reach *= 2) {
    const Array terms = factors * advanced(sums, axis, reach);
    const Array theirs = advanced(exponents + own.totals, axis, reach) - own.totals;
    const Array top = where(terms == 0, exponents, where(sums == 0, theirs, maximum(exponents, theirs)));
    sums = ops::ldexp(sums, exponents - top) + ops::ldexp(terms, theirs - top);
    exponents = top;
    factors = factors * advanced(factors, axis, reach);
  }
  return ops::ldexp(sums * scanned(own.factors, axis, Reduction::prod, ScanResult::exclusive),
                    exponents + own.totals - own.exponents);
}

Array vjp_of_scan(const ops::Vjp& p, int axis, Reduction reduction, ScanResult result) {
  const Array& x = p.x();
  // An exclusive result is an inclusive one, a place later.
  Array g = result == ScanResult::exclusive ? advanced(p.g, axis, 1) : p.g;
  if (reduction == Reduction::sum)
    return flip(scanned(flip(g, {axis}), axis, reduction, ScanResult::inclusive), {axis});
  if (reduction == Reduction::prod) return vjp_of_running_product(ops::widened(x), ops::widened(g), axis);
  const Array leads = (x == scanned(x, axis, reduction, ScanResult::inclusive)) | isnan(x);
  const Array leaders = scanned(where(leads, ops::positions_along(x, axis, x.shape(axis)), 0), axis, Reduction::max,
                                ScanResult::inclusive);
  return scatter_add(zeros_like(x), leaders, g, {axis});
}

Array scanned_lines(const Array& x, int axis, Reduction reduction, ScanResult result) {
  const Extents shape = x.shape();
  const kernels::ScanLines lines{element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
  // A few long columns would leave most lanes idle.
  if (lines.inner > 1 && lines.inner < 8 && lines.length >= 64)
    return moveaxis(scanned(moveaxis(x, axis, -1), x.ndim() - 1, reduction, result), -1, axis);
  return Scanner({x}, lines, reduction).run(result, x.shape())[0];
}

struct Cumulation {
  static constexpr std::string_view name = "scan";
  int axis;
  Reduction reduction;
  ScanResult result;

  Array lower(const Array& x) const { return scanned_lines(x, axis, reduction, result); }
  Array vjp(const ops::Vjp& p) const { return vjp_of_scan(p, axis, reduction, result); }
  Array batch(const ops::Batched& b) const { return scanned(b[0], axis + 1, reduction, result); }
};

Array scanned(const Array& x, int axis, Reduction reduction, ScanResult result) {
  return x.size() == 0 ? x : ops::perform(Cumulation{axis, reduction, result}, x);
}

Array cumulative(std::string_view function, Reduction reduction, const Array& x, const CumulativeOptions& options) {
  if (!options.axis && x.ndim() != 1)
    fail<ValueError>("{}: the shape {} is no vector's; give an axis", function, describe(x.shape()));
  const int axis = normalize_axis(function, options.axis.value_or(0), x.shape().size());
  if (options.exclusive && options.include_initial)
    fail<ValueError>("{}: an exclusive result starts with the initial value already", function);
  const bool orders = reduction > Reduction::prod;
  const DType dtype = options.dtype.value_or(orders ? x.dtype() : ops::total_type(x.dtype()));
  if (orders) ops::check_ordered(function, dtype);
  if (!orders && dtype == bool_) fail<TypeError>("{}: the result cannot be bool; use cumulative_max or _min", function);
  if (options.keys) {
    if (options.include_initial)
      fail<ValueError>("{}: with keys there is no one initial value; use exclusive", function);
    return ops::scanned_by_key(function, reduction, astype(x, dtype), *options.keys, axis, options.exclusive);
  }

  Array result =
      scanned(astype(x, dtype), axis, reduction, options.exclusive ? ScanResult::exclusive : ScanResult::inclusive);
  if (!options.include_initial) return result;
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths[axis].first = 1;
  return pad(result, widths, {.constant_values = ops::of_no_elements(reduction, dtype)});
}

}  // namespace

Scalar ops::of_no_elements(Reduction reduction, DType dtype) {
  const bool greatest = reduction == Reduction::min;
  if (reduction <= Reduction::prod) return reduction == Reduction::prod;
  if (is_floating(dtype)) return std::numeric_limits<double>::infinity() * (greatest ? 1 : -1);
  if (dtype == bool_) return greatest;
  return greatest ? Scalar(iinfo(dtype).max) : Scalar(iinfo(dtype).min);
}

Array cumulative_sum(const Array& x, const CumulativeOptions& options) {
  return cumulative("cumulative_sum", Reduction::sum, x, options);
}

Array cumulative_prod(const Array& x, const CumulativeOptions& options) {
  return cumulative("cumulative_prod", Reduction::prod, x, options);
}

Array cumulative_min(const Array& x, const CumulativeOptions& options) {
  return cumulative("cumulative_min", Reduction::min, x, options);
}

Array cumulative_max(const Array& x, const CumulativeOptions& options) {
  return cumulative("cumulative_max", Reduction::max, x, options);
}

Array ops::true_positions(const Array& mask) {
  const DType dtype = mask.size() <= INT32_MAX ? int32 : int64;
  if (mask.size() == 0) return zeros({0}, {dtype, mask.device()});
  eval(mask);
  const Scanner scanner({astype(mask, dtype)}, {1, mask.size(), 1}, Reduction::sum);
  const Arrays totals = scanner.totals();
  const std::vector<std::int64_t> counts = totals[0].to_vector<std::int64_t>();
  const std::int64_t count = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  return count == 0 ? zeros({0}, {dtype, mask.device()}) : scanner.run(ScanResult::places, {count}, totals)[0];
}

}  // namespace isobit
