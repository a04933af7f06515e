#include "math/variates.hpp"

#include <array>
#include <numbers>

#include "math/basic.hpp"
#include "math/elementary.hpp"
#include "math/random.hpp"
#include "math/toolkit.hpp"

namespace isobit::math::variates {
namespace {

using ir::Type;
using std::numbers::ln2;
using std::numbers::pi;

/// Every sampler accepts over a fifth of its candidates, so valid parameters never use these up.
constexpr int most_turns = 400;
/// Below this mean, counting up from 0 is quicker than rejecting.
constexpr double small_mean = 16;

Draw block_of(Value key, Value number, int position) {
  return {key, convert(key.builder().typed(Type::i32, number), Type::u64), key.builder().typed(Type::i32, position)};
}

/// One of the two fractions of a block, which are never 0 or 1.
Value fraction(Value key, Value number, int which) {
  return uniform(block_of(key, number, which), Type::f64, 52) + 0x1p-53;
}

struct Candidate {
  Value value;
  Value is_accepted;
};

/// The first accepted candidate where `wanted` holds, and `otherwise` elsewhere.
Value first_accepted(Value wanted, Value otherwise, const std::function<Candidate(Value turn)>& propose) {
  ir::Builder& builder = wanted.builder();
  const ir::Variable result(otherwise);
  const ir::Variable pending(wanted);
  builder.loop(builder.typed(Type::i32, most_turns), [&](Value turn) {
    const Value is_pending = pending.get();
    builder.exit_unless(is_pending);
    const auto [value, is_accepted] = propose(turn);
    result.set(select(is_pending & is_accepted, value, result.get()));
    pending.set(is_pending & !is_accepted);
  });
  return result.get();
}

/// Inverts a distribution on 0, 1, ... in which 0 has the chance `first`, and k has `ratio(k)` times that of k - 1.
Value counted_up(Value key, Value wanted, Value first, const std::function<Value(Value k)>& ratio) {
  ir::Builder& builder = key.builder();
  const ir::Variable rest(select(wanted, fraction(key, 0, 0), 0));
  const ir::Variable chance(first);
  const ir::Variable count(like(first, 0));
  builder.loop(builder.typed(Type::i32, most_turns), [&](Value /*turn*/) {
    // The rounded chances may sum to a little less than the fraction.
    const Value goes_on = (rest.get() > chance.get()) & (chance.get() > 0x1p-60);
    builder.exit_unless(goes_on);
    const Value k = count.get() + 1;
    rest.set(select(goes_on, rest.get() - chance.get(), 0));
    chance.set(select(goes_on, chance.get() * ratio(k), 0));
    count.set(select(goes_on, k, count.get()));
  });
  return count.get();
}

/// `log(k!)` less Stirling's formula, for a whole k of at least 1.
Value stirling_error(Value k) {
  constexpr std::array series{1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  constexpr std::array first{0.08106146679532726, 0.04134069595540929, 0.02767792568499834, 0.02079067210376509,
                             0.01664469118982119, 0.01387612882307075, 0.01189670994589177};
  const Value inverse = 1 / k;
  Value error = toolkit::horner(inverse * inverse, series) * inverse;
  for (std::size_t i = 0; i < first.size(); ++i) error = select(k == static_cast<double>(i + 1), first[i], error);
  return error;
}

/// The logarithm of the chance of k under Poisson's distribution, in Loader's form, in which no large terms cancel.
Value log_poisson(Value k, Value mean) {
  const Value excess = k - mean;
  const Value deviance = fma(k, log1p(excess / mean), -excess);
  return select(k == 0, -mean, -(deviance + fma(log(2 * pi * k), 0.5, stirling_error(k))));
}

/// A distribution on the whole numbers from 0 to `last`, whose logarithm is concave.
struct Hill {
  Value mean;
  Value variance;
  Value mode;
  Value last;
};

/// Stadlober's ratio of uniforms. `log_chance` may lack a constant.
Value under_hill(Value key, Value wanted, Value otherwise, const Hill& hill,
                 const std::function<Value(Value k)>& log_chance) {
  // 2 sqrt(2 / e) and 3 - 2 sqrt(3 / e).
  const Value width = fma(sqrt(hill.variance + 0.5), 1.7155277699214135, 0.8989161620588988);
  const ir::Variable peak(like(hill.mean, 0));
  key.builder().branch(wanted, [&] { peak.set(log_chance(hill.mode)); });
  return first_accepted(wanted, otherwise, [&](Value turn) {
    const Value u = fraction(key, turn, 0);
    const Value k = floor(fma(width, (fraction(key, turn, 1) - 0.5) / u, hill.mean + 0.5));
    const Value is_inside = (k >= 0) & (k <= hill.last);
    return Candidate{k, is_inside & (2 * log(u) <= log_chance(select(is_inside, k, hill.mode)) - peak.get())};
  });
}

}  // namespace

// Marsaglia and Tsang's method: the cube of a normal variate is nearly right.
Value gamma(Value key, Value shape) {
  const Value d = shape - 1.0 / 3;
  const Value c = 1 / (3 * sqrt(d));
  return first_accepted((shape >= 1) & !isinf(shape), shape, [&](Value turn) {
    const Value x = normal(block_of(key, turn * 2, 0), Type::f64);
    const Value t = c * x;
    const Value cube_less_one = t * fma(t, t + 3, 3);
    const Value bound = fma(d, fma(log1p(t), 3, -cube_less_one), 0.5 * x * x);
    return Candidate{d * ((1 + t) * (1 + t) * (1 + t)), (t > -1) & (log(fraction(key, turn * 2 + 1, 0)) < bound)};
  });
}

// Best and Fisher's method, written in the tangent of half the angle, which cancels for no `kappa`.
Value von_mises(Value key, Value kappa) {
  const Value gap = 1 + 1 / (hypot(like(kappa, 1), 2 * kappa) + 2 * kappa);
  const Value squeeze = sqrt(gap / (gap + 4 * kappa));
  return first_accepted((kappa >= 0) & (kappa < 1e300), like(kappa, 0), [&](Value turn) {
    const Value t = squeeze * tan(pi * (fraction(key, turn, 0) - 0.5));
    const Value y = fma(2 * kappa, t * t / fma(t, t, 1), 0.5 * gap);
    return Candidate{2 * atan(t), log(y / fraction(key, turn, 1)) + 1 >= y};
  });
}

// Devroye's method, with the Pareto candidates cut off at 2^63.
Value zipf(Value key, Value exponent) {
  const Value power = exponent - 1;
  const Value share = expm1(power * (-63 * ln2));
  const Value bound = -expm1(power * -ln2);
  return first_accepted(power > 0, like(power, 1), [&](Value turn) {
    const Value k = floor(exp(-log1p(fraction(key, turn, 0) * share) / power));
    return Candidate{k, (k < 0x1p63) & (fraction(key, turn, 1) * k * -expm1(-power * log1p(1 / k)) <= bound)};
  });
}

Value poisson(Value key, Value mean) {
  const Value small = counted_up(key, mean < small_mean, exp(-mean), [&](Value k) { return mean / k; });
  return under_hill(key, mean >= small_mean, small, {mean, mean, floor(mean), like(mean, 0x1.fffffffffffffp62)},
                    [&](Value k) { return log_poisson(k, mean); });
}

Value binomial(Value key, Value trials, Value chance) {
  const Value p = select(chance > 0.5, 1 - chance, chance);
  const Value mean = trials * p;
  const Value odds = p / (1 - p);
  const Value small =
      counted_up(key, mean < small_mean, exp(trials * log1p(-p)), [&](Value k) { return odds * (trials - k + 1) / k; });
  // Successes and failures are two Poisson variates whose sum is known.
  const Value count =
      under_hill(key, mean >= small_mean, minimum(small, trials), {mean, mean * (1 - p), floor(mean + p), trials},
                 [&](Value k) { return log_poisson(k, mean) + log_poisson(trials - k, trials - mean); });
  return select(chance > 0.5, trials - count, count);
}

Value hypergeometric(Value key, Value good, Value bad, Value drawn) {
  // By symmetry, it is enough to count the rarer kind in the smaller part.
  const Value all = good + bad;
  const Value rare = minimum(good, bad);
  const Value common = all - rare;
  const Value part = minimum(drawn, all - drawn);
  const Value p = part / all;
  const Value mean = rare * p;
  const Hill hill{mean, mean * (1 - p) * common / (all - 1), floor((part + 1) * (rare + 1) / (all + 2)),
                  minimum(rare, part)};
  const Value count = under_hill(key, hill.last >= 1, like(all, 0), hill, [&](Value k) {
    return log_poisson(k, mean) + log_poisson(rare - k, rare - mean) + log_poisson(part - k, part - mean) +
           log_poisson(common - part + k, common - part + mean);
  });
  const Value good_in_part = select(good > bad, part - count, count);
  return select(part < drawn, good - good_in_part, good_in_part);
}

}  // namespace isobit::math::variates
