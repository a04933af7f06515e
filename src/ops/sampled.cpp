// Functions that are known by their samples: values between them, slopes, areas and phases.
#include <cmath>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

Array as_samples(const Array& x) { return astype(x, ops::statistics_type(x.dtype())); }

Array on_lines(const Array& x, const Array& xp, const Array& fp) {
  if (is_complex(fp.dtype())) return complex(on_lines(x, xp, real(fp)), on_lines(x, xp, imag(fp)));
  const Array before = clip(searchsorted(xp, x, {Side::right}) - 1, 0, xp.size() - 1);
  const Array after = minimum(before + 1, xp.size() - 1);
  const auto [x0, x1, f0, f1] = std::array{take(xp, before), take(xp, after), take(fp, before), take(fp, after)};
  const Array slope = (f1 - f0) / where(x1 == x0, 1, x1 - x0);
  // Beside an infinite sample, only the line from the other one has a value.
  const Array forwards = slope * (x - x0) + f0;
  const Array value = where(isnan(forwards), slope * (x - x1) + f1, forwards);
  return where(isnan(x), x, where((!isfinite(slope)) & ((x == x0) | (f0 == f1)), f0, value));
}

/// Along the last axis, of samples that are `step` apart.
std::vector<Array> even_slopes(const Array& f, const Operand& step, const Operand& two_steps, int edge_order) {
  const auto at = [&](std::int64_t i) { return f.at(ellipsis, i, newaxis); };
  const Array inner = (f.at(ellipsis, slice(2, none)) - f.at(ellipsis, slice(none, -2))) / two_steps;
  if (edge_order == 1) return {(at(1) - at(0)) / step, inner, (at(-1) - at(-2)) / step};
  return {(2 * at(1) - 1.5 * at(0) - 0.5 * at(2)) / step, inner, (0.5 * at(-3) - 2 * at(-2) + 1.5 * at(-1)) / step};
}

/// The same from the parabola through each three samples, which is given by the slopes of its two chords.
std::vector<Array> uneven_slopes(const Array& f, const Array& steps, int edge_order) {
  const auto head = [](const Array& all) { return all.at(ellipsis, slice(none, -1)); };
  const auto tail = [](const Array& all) { return all.at(ellipsis, slice(1, none)); };
  const auto first = [](const Array& all) { return all.at(ellipsis, 0, newaxis); };
  const auto last = [](const Array& all) { return all.at(ellipsis, -1, newaxis); };
  const Array chords = diff(f) / steps;
  const Array spans = head(steps) + tail(steps);
  const Array inner = (tail(steps) * head(chords) + head(steps) * tail(chords)) / spans;
  if (edge_order == 1) return {first(chords), inner, last(chords)};
  const Array bend = diff(chords) / spans;
  return {first(chords) - first(bend) * first(steps), inner, last(chords) + last(bend) * last(steps)};
}

}  // namespace

Array interp(const Array& x, const Array& xp, const Array& fp, const InterpOptions& options) {
  if (xp.ndim() != 1 || xp.shape() != fp.shape() || xp.size() == 0)
    fail<ValueError>("interp: xp and fp have the shapes {} and {}; give two vectors of one length, which is not 0",
                     describe(xp.shape()), describe(fp.shape()));
  for (const DType dtype : {x.dtype(), xp.dtype()}) ops::check_ordered("interp", dtype);
  const DType dtype = result_type(ops::statistics_type(x.dtype()), ops::statistics_type(xp.dtype()));
  const Array places = astype(x, dtype);
  const Array knots = astype(xp, dtype);
  const Array samples = as_samples(fp);
  if (options.period) {
    const double period = std::abs(*options.period);
    if (period == 0) fail<ValueError>("interp: the period must not be 0");
    const Array order = argsort(knots % period);
    const Array turn = take(knots % period, order);
    return on_lines(places % period, concat({turn.at(slice(-1, none)) - period, turn, turn.at(slice(0, 1)) + period}),
                    pad(take(samples, order), 1, {PadMode::wrap}));
  }
  const auto beyond = [&](const std::optional<Scalar>& given, std::int64_t end) {
    return given ? full({}, *given, {samples.dtype(), samples.device()}) : samples.at(end);
  };
  return where(places < knots.at(0), beyond(options.left, 0),
               where(places > knots.at(-1), beyond(options.right, -1), on_lines(places, knots, samples)));
}

Array gradient(const Array& x, const GradientOptions& options) {
  const int axis = normalize_axis("gradient", options.axis, x.shape().size());
  const int order = options.edge_order;
  if (order != 1 && order != 2) fail<ValueError>("gradient: edge_order is {}; it must be 1 or 2", order);
  if (x.shape(axis) <= order)
    fail<ValueError>("gradient: axis {} of {} is too short; edge_order {} needs {} samples", axis, describe(x.shape()),
                     order, order + 1);
  const Array f = moveaxis(as_samples(x), axis, -1);
  std::vector<Array> parts;
  if (const auto* step = std::get_if<double>(&options.spacing)) {
    parts = even_slopes(f, *step, 2 * *step, order);
  } else if (const Array given = as_samples(std::get<Array>(options.spacing)); given.ndim() == 0) {
    parts = even_slopes(f, given, 2 * given, order);
  } else if (given.shape() == Shape{x.shape(axis)}) {
    parts = uneven_slopes(f, diff(given), order);
  } else {
    fail<ValueError>("gradient: the coordinates have the shape {}; give a vector of {}", describe(given.shape()),
                     x.shape(axis));
  }
  return moveaxis(astype(concat(parts, {-1}), f.dtype()), -1, axis);
}

Array trapezoid(const Array& x, const TrapezoidOptions& options) {
  const int axis = normalize_axis("trapezoid", options.axis, x.shape().size());
  const Array f = moveaxis(as_samples(x), axis, -1);
  const Array pairs = f.at(ellipsis, slice(1, none)) + f.at(ellipsis, slice(none, -1));
  if (const auto* step = std::get_if<double>(&options.spacing)) return sum(*step * pairs * 0.5, {.axis = -1});
  const Array given = as_samples(std::get<Array>(options.spacing));
  const Array steps = given.ndim() == 0 ? given : diff(given.ndim() == 1 ? given : moveaxis(given, options.axis, -1));
  return sum(steps * pairs * 0.5, {.axis = -1});
}

Array unwrap(const Array& x, const UnwrapOptions& options) {
  ops::check_ordered("unwrap", x.dtype());
  const int axis = normalize_axis("unwrap", options.axis, x.shape().size());
  const bool is_whole = !is_floating(x.dtype()) && !is_floating(options.period.dtype());
  const Array phase = is_whole ? astype(x, int64) : as_samples(x);
  const Array period = full({}, options.period, {phase.dtype(), x.device()});
  const Array half = is_whole ? floor_divide(period, 2) : period * 0.5;
  const Array steps = diff(phase, {axis});
  const Array wrapped = (steps + half) % period - half;
  // A step of exactly half a period keeps its direction.
  const Array shortest = where((wrapped == -half) & (steps > 0) & (half + half == period), half, wrapped);
  const Array is_small = options.discont ? abs(steps) < *options.discont : abs(steps) < half;
  const Array turns = cumulative_sum(where(is_small, 0, shortest - steps), {.axis = axis, .include_initial = true});
  return astype(phase + turns, is_whole ? x.dtype() : phase.dtype());
}

Array lexsort(const std::vector<Array>& keys, const LexsortOptions& options) {
  if (keys.empty()) fail<ValueError>("lexsort: the list is empty; pass at least one key");
  const int axis = normalize_axis("lexsort", options.axis, keys[0].shape().size());
  std::optional<Array> order;
  const auto sort_by = [&](const Array& key) {
    order = order ? take_along_axis(*order, argsort(take_along_axis(key, *order, {axis}), {axis}), {axis})
                  : argsort(key, {axis});
  };
  for (const Array& key : keys) {
    if (key.shape() != keys[0].shape())
      fail<ValueError>("lexsort: the shapes {} and {} differ", describe(keys[0].shape()), describe(key.shape()));
    if (is_complex(key.dtype())) {
      for (const Array& part : {imag(key), real(key), isnan(key)}) sort_by(part);
    } else {
      sort_by(key);
    }
  }
  return order.value_or(Array());
}

}  // namespace isobit
