// `lfilter` and `sosfilt`.
#include <bit>

#include "algebra/common.hpp"
#include "algebra/transforms.hpp"
#include "kernels/signal/recursion.hpp"
#include "ops/rules/operation.hpp"
#include "signal/convolution.hpp"

namespace isobit::signal {
namespace {

using kernels::Carry;

/// Up to here a line is one piece. This and the next decide bits, so they are the same on every device.
constexpr std::int64_t longest_whole_line = 4096;
/// The most delays that one launch keeps in registers.
constexpr std::int64_t most_delays = 16;

Array fitted_last(const Array& x, std::int64_t length) { return algebra::fitted(x, x.ndim() - 1, length); }
Array from(const Array& x, std::int64_t first) { return x.at(ellipsis, slice(first, none)); }
Array reversed(const Array& x) { return flip(x, {-1}); }

/// So many results from `start` of the convolution of each line with its filter's coefficients, or with another line.
Array along_lines(const Array& a, const Array& b, std::int64_t start, std::int64_t count) {
  return convolved(a, b, {{start}, {count}}, Method::direct);
}

/// The states before the pieces, from the responses of the pieces and the states before the lines.
Array scanned_states(const kernels::Cascade& cascade, const Array& coefficients, Array responses,
                     const Array& initial) {
  const auto carried = [&](Carry step, const Arrays& inputs) {
    return ops::call(carry_states(step, initial.dtype(), initial.shape(0), cascade.size(), responses.shape(-1) / 2),
                     inputs)[0];
  };
  Array matrices = ops::call(state_matrices(cascade, initial.shape(0)), {coefficients})[0];
  for (std::int64_t samples = 1; samples < kernels::piece_samples; samples *= 2)
    matrices = carried(Carry::square, {matrices});
  std::vector<Arrays> levels{{matrices, responses}};
  while (responses.shape(-1) > 2 * initial.shape(-1)) {
    responses = carried(Carry::join, levels.back());
    levels.push_back({carried(Carry::square, {levels.back()[0]}), responses});
  }
  Array states = with_zeros(expand_dims(initial, 0), 0, 0, 1);
  for (; !levels.empty(); levels.pop_back()) {
    responses = levels.back()[1];
    states = carried(Carry::split, {levels.back()[0], responses, states});
  }
  return states;
}

/// The sections have at most `most_delays` together.
FilterResult in_pieces(const Array& b, const Array& a, const Array& x, const Array& zi) {
  const auto [filters, lines, length] = std::array{x.shape(0), x.shape(1), x.shape(2)};
  const kernels::Cascade cascade{x.dtype(), static_cast<int>(zi.shape(2)), static_cast<int>(zi.shape(3))};
  const Array coefficients = stack({fitted_last(b, cascade.order + 1), fitted_last(a, cascade.order + 1)}, {2});
  const Array reals = is_complex(zi.dtype()) ? stack({real(zi), imag(zi)}, {-1}) : zi;
  Array states = matrix_transpose(ops::reshaped(reals, {filters, lines, cascade.size()}));
  kernels::Pieces pieces{filters, lines, length, length, 1};
  if (length > longest_whole_line) {
    pieces.samples = kernels::piece_samples;
    pieces.slots =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(length, pieces.samples))));
    states =
        scanned_states(cascade, coefficients,
                       ops::call(piece_responses(ops::machine_of(x), cascade, pieces), {coefficients, x})[0], states);
  }
  const Arrays results = ops::call(filter_pieces(ops::machine_of(x), cascade, pieces), {coefficients, x, states});
  const Array last = ops::reshaped(matrix_transpose(results[1]), reals.shape());
  return {results[0], is_complex(zi.dtype()) ? complex(last.at(ellipsis, 0), last.at(ellipsis, 1)) : last};
}

/// One section with no denominator, or with too many delays: a convolution, and then the denominator alone. The state
/// is what the samples so far add to the results to come.
FilterResult numerator_first(const Array& b, const Array& a, const Array& x, const Array& zi) {
  const std::int64_t length = x.shape(-1);
  const std::int64_t delays = zi.shape(-1);
  const std::int64_t order = a.shape(-1) - 1;
  const Array added = fitted_last(zi.at(slice(), slice(), 0), length + delays);
  const Array sums = along_lines(x, b, 0, length) + fitted_last(added, length);
  Array y = sums;
  Array zf = along_lines(x, b, length, delays) + from(added, length);
  if (order > most_delays) {
    const kernels::Pieces whole{x.shape(0), x.shape(1), length, length, 1};
    const Array both =
        ops::call(feed_back(ops::machine_of(x), x.dtype(), whole, order), {a, with_zeros(sums, -1, 0, order)})[0];
    y = fitted_last(both, length);
    zf = zf + fitted_last(from(both, length), delays);
  } else if (order > 0) {
    const FilterResult rest = in_pieces(ones_like(fitted_last(a, 1)), a, sums, zeros_like(fitted_last(zi, order)));
    y = rest.y;
    zf = zf + fitted_last(rest.zf.at(slice(), slice(), 0), delays);
  }
  return {y, expand_dims(zf, 2)};
}

/// The inputs are numerators and denominators (filters, sections, any), signals (filters, lines, length) and states
/// (filters, lines, sections, delays), of which none is empty. A denominator's first element stands for 1.
struct Recursion {
  std::string_view name;

  static Arrays lower(const Array& b, const Array& a, const Array& x, const Array& zi) {
    if (a.shape(-1) == 1 || zi.shape(-1) > most_delays) {
      const FilterResult result = numerator_first(b, a, x, zi);
      return {result.y, result.zf};
    }
    Array y = x;
    Arrays states;
    for (std::int64_t first = 0, count = most_delays / zi.shape(-1); first < a.shape(1); first += count) {
      const Slice some = slice(first, first + count);
      const FilterResult result = in_pieces(ops::along(b, 1, some), ops::along(a, 1, some), y, ops::along(zi, 2, some));
      y = result.y;
      states.push_back(result.zf);
    }
    return {y, concat(states, {2})};
  }

  // A section's result and last state solve one triangular system, whose transpose is the denominator run backwards.
  ops::Cotangents vjp(const ops::Pullback& p) const {
    const auto section = [&](std::size_t input, std::int64_t i) {
      return ops::along(p.inputs[input], input == 3 ? 2 : 1, slice(i, i + 1));
    };
    const std::int64_t sections = p.inputs[0].shape(1);
    const std::int64_t length = p.inputs[2].shape(-1);
    const std::int64_t delays = p.inputs[3].shape(-1);
    const std::int64_t order = p.inputs[1].shape(-1) - 1;
    Arrays signals{p.inputs[2]};
    for (std::int64_t i = 0; i + 1 < sections; ++i)
      signals.push_back(ops::perform(*this, section(0, i), section(1, i), signals.back(), section(3, i))[0]);
    signals.push_back(p.outputs[0]);

    Array g = p.g(0);
    std::array<Arrays, 3> found;  // For the numerators, the denominators and the states, from the last section down.
    for (std::int64_t i = sections; i-- > 0;) {
      const Array b = section(0, i);
      const Array a = section(1, i);
      const Array of_state = p.g(1).at(slice(), slice(), i);
      if (order > 0) {
        const Array state = -along_lines(reversed(of_state), a, delays, order);
        g = reversed(ops::perform(*this, ones_like(fitted_last(a, 1)), a, reversed(g), expand_dims(state, 2))[0]);
      }
      const Array adjoint = concat({g, of_state}, {-1});
      const auto against = [&](const Array& signal, const Array& like) {
        return sum(along_lines(adjoint, reversed(signal), length - 1, like.shape(-1)), {1, true});
      };
      found[0].push_back(against(signals[i], b));
      found[1].push_back(with_zeros(-from(against(signals[i + 1], a), 1), -1, 1, 0));
      found[2].push_back(expand_dims(fitted_last(adjoint, delays), 2));
      g = along_lines(adjoint, reversed(b), b.shape(-1) - 1, length);
    }
    const auto joined = [](const Arrays& parts, int axis) { return flip(concat(parts, {axis}), {axis}); };
    ops::Cotangents cotangents{joined(found[0], 1), joined(found[1], 1), g, joined(found[2], 2)};
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (!p.wanted[i]) cotangents[i].reset();
    }
    return cotangents;
  }

  // The batch joins the lines if it shares one filter, and otherwise the filters.
  Arrays batch(const ops::Batched& b) const {
    const bool shares = !b.has_axis[0] && !b.has_axis[1] && b.inputs[0].shape(0) == 1;
    if (b.size == 0) return {b[2], b[3]};
    const auto merged = [&](std::size_t i) {
      if (shares && i < 2) return b.inputs[i];
      Shape shape(b[i].shape());
      shape.erase(shape.begin());
      shape[shares ? 1 : 0] *= b.size;
      return ops::reshaped(b[i], shape);
    };
    const Arrays results = ops::perform(*this, merged(0), merged(1), merged(2), merged(3));
    return {ops::reshaped(results[0], b[2].shape()), ops::reshaped(results[1], b[3].shape())};
  }
};

/// `b` and `a` have a row for each section. The states have a first axis for the sections if `has_sections`.
FilterResult filtered(std::string_view function, const Array& b, const Array& a, const Array& x,
                      const std::optional<Array>& zi, int given_axis, bool has_sections) {
  const int axis = normalize_axis(function, given_axis, x.shape().size());
  DType dtype = algebra::working_type(x.dtype());
  for (const Array& other : {b, a, zi.value_or(x)}) {
    ops::check_same_device(function, node_of(x), node_of(other));
    dtype = promote(function, dtype, algebra::working_type(other.dtype()));
  }
  const auto working = [&](const Array& given) { return ops::converted_for(function, given, dtype); };
  const std::int64_t sections = b.shape(0);
  const std::int64_t delays = std::max(b.shape(1), a.shape(1)) - 1;
  Shape expected = x.shape();
  expected[axis] = delays;
  const Shape all = algebra::extended({sections}, expected);
  if (has_sections) expected = all;
  const int time = axis + (has_sections ? 1 : 0);
  bool fits = !zi || zi->shape().size() == expected.size();
  for (int i = 0; zi && fits && i < zi->ndim(); ++i)
    fits = zi->shape(i) == expected[i] || (zi->shape(i) == 1 && i != time && (i > 0 || !has_sections));
  if (!fits)
    fail<ValueError>("{}: zi has the shape {}, but for this filter and an x of {} it must be {}", function,
                     describe(zi->shape()), describe(x.shape()), describe(expected));
  const Array before = zi ? broadcast_to(working(*zi), expected) : zeros(expected, {dtype, x.device()});
  if (x.size() == 0) return {working(x), before};

  const Array given = working(fitted_last(a, 1));
  const Array first = ops::guarded(given, given == 0, [function](std::int64_t /*entry*/, std::int64_t /*verdict*/) {
    fail<ValueError>("{}: the first coefficient of a denominator is 0", function);
  });
  const Array numerators = working(b) / first;
  if (delays == 0) return {working(x) * ops::reshaped(numerators, {}), before};
  const Array lines = moveaxis(working(x), axis, -1);
  const Array states = moveaxis(ops::reshaped(before, all), {0, axis + 1}, {-2, -1});
  const std::int64_t count = x.size() / x.shape(axis);
  const Arrays results = ops::perform(
      Recursion{function}, expand_dims(numerators, 0), expand_dims(working(a) / first, 0),
      ops::reshaped(lines, {1, count, x.shape(axis)}), ops::reshaped(states, {1, count, sections, delays}));
  return {moveaxis(ops::reshaped(results[0], lines.shape()), -1, axis),
          ops::reshaped(moveaxis(ops::reshaped(results[1], states.shape()), {-2, -1}, {0, axis + 1}), expected)};
}

FilterResult by_polynomials(const Array& b, const Array& a, const Array& x, const std::optional<Array>& zi, int axis) {
  if (b.ndim() > 1 || a.ndim() > 1 || b.size() == 0 || a.size() == 0)
    fail<ValueError>("lfilter: b and a must be vectors that are not empty, not of the shapes {} and {}",
                     describe(b.shape()), describe(a.shape()));
  return filtered("lfilter", reshape(b, {1, -1}), reshape(a, {1, -1}), x, zi, axis, false);
}

FilterResult by_sections(const Array& sos, const Array& x, const std::optional<Array>& zi, int axis) {
  if (sos.ndim() == 0 || sos.ndim() > 2 || sos.shape(-1) != 6 || sos.size() == 0)
    fail<ValueError>("sosfilt: sos must have a row of 6 for each of its sections, not the shape {}",
                     describe(sos.shape()));
  const Array rows = reshape(sos, {-1, 6});
  return filtered("sosfilt", fitted_last(rows, 3), from(rows, 3), x, zi, axis, true);
}

}  // namespace

Array lfilter(const Array& b, const Array& a, const Array& x, const FilterOptions& options) {
  return by_polynomials(b, a, x, {}, options.axis).y;
}

FilterResult lfilter(const Array& b, const Array& a, const Array& x, const Array& zi, const FilterOptions& options) {
  return by_polynomials(b, a, x, zi, options.axis);
}

Array sosfilt(const Array& sos, const Array& x, const FilterOptions& options) {
  return by_sections(sos, x, {}, options.axis).y;
}

FilterResult sosfilt(const Array& sos, const Array& x, const Array& zi, const FilterOptions& options) {
  return by_sections(sos, x, zi, options.axis);
}

}  // namespace isobit::signal
