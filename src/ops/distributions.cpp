// Each draw stands in a statement of its own: C++ does not say in which order the operands of `a / b` are made.
#include <bit>
#include <numbers>

#include <isobit/distributions.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/product.hpp>
#include <isobit/reduction.hpp>
#include <isobit/transforms.hpp>

#include "ops/base/common.hpp"
#include "ops/generator.hpp"
#include "ops/sampler.hpp"

namespace isobit::distributions {
namespace {

using ops::Sampler;
namespace bounds = ops::bounds;

/// A chi-square variate over its degrees of freedom.
Array mean_square(Sampler& draws, const Array& df) { return where(isinf(df), 1, draws.gamma(df * 0.5) / (df * 0.5)); }

/// Shares `counts` out among the classes along the last axis of `weights`: first between the two halves of them, then
/// within each half. `to_first` gives the share of the first of two groups, from the count and their weights.
Array shared_out(const Array& counts, const Array& weights,
                 const std::function<Array(const Array&, const Array&, const Array&)>& to_first) {
  const std::int64_t classes = weights.shape().back();
  const auto evens = [](const Array& x) { return x.at(ellipsis, slice(0, none, 2)); };
  const auto odds = [](const Array& x) { return x.at(ellipsis, slice(1, none, 2)); };
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(weights.ndim());
  widths.back().second = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(classes))) - classes;
  std::vector<Array> levels;
  for (Array level = pad(weights, widths); level.shape().back() > 1; level = evens(level) + odds(level))
    levels.push_back(level = ops::barrier(level));
  Array shares = expand_dims(counts, -1);
  for (; !levels.empty(); levels.pop_back()) {
    const Array first = to_first(shares, evens(levels.back()), odds(levels.back()));
    Shape shape = shares.shape();
    shape.back() *= 2;
    shares = ops::barrier(reshape(stack({first, shares - first}, {-1}), shape));
  }
  return shares.at(ellipsis, slice(0, classes));
}

}  // namespace

Array exponential(Generator& generator, const DrawOptions& options) {
  Sampler draws("exponential", generator, {}, options);
  return draws.reals(draws.exponential());
}

Array laplace(Generator& generator, const DrawOptions& options) {
  Sampler draws("laplace", generator, {}, options);
  const Array u = draws.fraction();
  return draws.reals(copysign(log(2 * minimum(u, 1 - u)), u - 0.5));
}

Array logistic(Generator& generator, const DrawOptions& options) {
  Sampler draws("logistic", generator, {}, options);
  const Array u = draws.fraction();
  return draws.reals(log(u / (1 - u)));
}

Array gumbel(Generator& generator, const DrawOptions& options) {
  Sampler draws("gumbel", generator, {}, options);
  return draws.reals(-log(draws.exponential()));
}

Array cauchy(Generator& generator, const DrawOptions& options) {
  Sampler draws("cauchy", generator, {}, options);
  return draws.reals(tan((draws.fraction() - 0.5) * std::numbers::pi));
}

Array rayleigh(Generator& generator, const DrawOptions& options) {
  Sampler draws("rayleigh", generator, {}, options);
  return draws.reals(sqrt(2 * draws.exponential()));
}

Array weibull(Generator& generator, const Operand& a, const DrawOptions& options) {
  Sampler draws("weibull", generator, {{"a", a, bounds::not_negative}}, options);
  return draws.reals(where(draws[0] == 0, 0, pow(draws.exponential(), 1 / draws[0])));
}

Array pareto(Generator& generator, const Operand& a, const DrawOptions& options) {
  Sampler draws("pareto", generator, {{"a", a, bounds::positive}}, options);
  return draws.reals(expm1(draws.exponential() / draws[0]));
}

Array power(Generator& generator, const Operand& a, const DrawOptions& options) {
  Sampler draws("power", generator, {{"a", a, bounds::positive}}, options);
  return draws.reals(pow(draws.fraction(), 1 / draws[0]));
}

Array triangular(Generator& generator, const Operand& mode, const DrawOptions& options) {
  Sampler draws("triangular", generator, {{"mode", mode, bounds::chance}}, options);
  const Array u = draws.fraction();
  return draws.reals(where(u < draws[0], sqrt(u * draws[0]), 1 - sqrt((1 - u) * (1 - draws[0]))));
}

Array gamma(Generator& generator, const Operand& a, const DrawOptions& options) {
  Sampler draws("gamma", generator, {{"a", a, bounds::not_negative}}, options);
  return draws.reals(draws.gamma(draws[0]));
}

Array beta(Generator& generator, const Operand& a, const Operand& b, const DrawOptions& options) {
  Sampler draws("beta", generator, {{"a", a, bounds::positive}, {"b", b, bounds::positive}}, options);
  const Array first = draws.log_gamma(draws[0]);
  return draws.reals(sigmoid(first - draws.log_gamma(draws[1])));
}

Array chisquare(Generator& generator, const Operand& df, const DrawOptions& options) {
  Sampler draws("chisquare", generator, {{"df", df, bounds::positive}}, options);
  return draws.reals(2 * draws.gamma(draws[0] * 0.5));
}

Array noncentral_chisquare(Generator& generator, const Operand& df, const Operand& nonc, const DrawOptions& options) {
  Sampler draws("noncentral_chisquare", generator, {{"df", df, bounds::positive}, {"nonc", nonc, bounds::mean_count}},
                options);
  return draws.reals(2 * draws.gamma(draws[0] * 0.5 + draws.poisson(draws[1] * 0.5)));
}

Array student_t(Generator& generator, const Operand& df, const DrawOptions& options) {
  Sampler draws("student_t", generator, {{"df", df, bounds::positive}}, options);
  const Array z = draws.normal();
  return draws.reals(z / sqrt(mean_square(draws, draws[0])));
}

Array f(Generator& generator, const Operand& dfnum, const Operand& dfden, const DrawOptions& options) {
  Sampler draws("f", generator, {{"dfnum", dfnum, bounds::positive}, {"dfden", dfden, bounds::positive}}, options);
  const Array above = mean_square(draws, draws[0]);
  return draws.reals(above / mean_square(draws, draws[1]));
}

Array vonmises(Generator& generator, const Operand& kappa, const DrawOptions& options) {
  Sampler draws("vonmises", generator, {{"kappa", kappa, bounds::not_negative}}, options);
  return draws.reals(draws.von_mises(draws[0]));
}

// Michael, Schucany and Haas: a chi-square variate gives a quadratic, whose roots are the mean times and over `ratio`.
Array wald(Generator& generator, const Operand& mean, const Operand& scale, const DrawOptions& options) {
  Sampler draws("wald", generator, {{"mean", mean, bounds::positive}, {"scale", scale, bounds::positive}}, options);
  const Array w = square(draws.normal()) * (draws[0] / (2 * draws[1]));
  const Array ratio = 1 + w + sqrt(w) * sqrt(w + 2);
  return draws.reals(where(draws.fraction() * (1 + ratio) <= ratio, draws[0] / ratio, draws[0] * ratio));
}

Array discrete_uniform(Generator& generator, const Array& last, const DrawOptions& options) {
  if (!is_integer(last.dtype()))
    fail<TypeError>("discrete_uniform: last must hold integers, not {}", name(last.dtype()));
  const Sampler draws("discrete_uniform", generator, {{"last", last, bounds::not_negative}}, options);
  const Array lasts = broadcast_to(astype(last.to(draws[0].device()), uint64), draws.shape());
  return draws.counts(ops::integers_up_to("discrete_uniform", generator, lasts));
}

Array poisson(Generator& generator, const Operand& lam, const DrawOptions& options) {
  Sampler draws("poisson", generator, {{"lam", lam, bounds::mean_count}}, options);
  return draws.counts(draws.poisson(draws[0]));
}

Array binomial(Generator& generator, const Operand& n, const Operand& p, const DrawOptions& options) {
  Sampler draws("binomial", generator, {{"n", n, bounds::count}, {"p", p, bounds::chance}}, options);
  return draws.counts(draws.binomial(broadcast_to(floor(draws[0]), draws.shape()), draws[1]));
}

Array negative_binomial(Generator& generator, const Operand& n, const Operand& p, const DrawOptions& options) {
  Sampler draws("negative_binomial", generator, {{"n", n, bounds::positive}, {"p", p, bounds::some_chance}}, options);
  const Array mean = draws.gamma(draws[0]) * ((1 - draws[1]) / draws[1]);
  return draws.counts(draws.poisson(minimum(mean, bounds::mean_count.most)));
}

Array geometric(Generator& generator, const Operand& p, const DrawOptions& options) {
  Sampler draws("geometric", generator, {{"p", p, bounds::some_chance}}, options);
  return draws.counts(floor(draws.exponential() / -log1p(-draws[0])) + 1);
}

Array hypergeometric(Generator& generator, const Operand& ngood, const Operand& nbad, const Operand& nsample,
                     const DrawOptions& options) {
  Sampler draws("hypergeometric", generator,
                {{"ngood", ngood, bounds::count}, {"nbad", nbad, bounds::count}, {"nsample", nsample, bounds::count}},
                options);
  const Array good = floor(draws[0]);
  const Array bad = floor(draws[1]);
  const Array drawn = floor(draws[2]);
  draws.refuse(drawn > good + bad, "nsample must be at most ngood + nbad");
  return draws.counts(draws.hypergeometric(broadcast_to(drawn, draws.shape()), good, bad));
}

// Kemp: a geometric variate whose chance of failure is `1 - (1 - p) ** u`.
Array logseries(Generator& generator, const Operand& p, const DrawOptions& options) {
  Sampler draws("logseries", generator, {{"p", p, {"at least 0 and below 1", 0, 1 - 0x1p-53}}}, options);
  const Array log_success = draws.fraction() * log1p(-draws[0]);
  const Array log_failure = where(log_success < -1, log1p(-exp(log_success)), log(abs(expm1(log_success))));
  return draws.counts(floor(draws.exponential() / -log_failure) + 1);
}

Array zipf(Generator& generator, const Operand& a, const DrawOptions& options) {
  Sampler draws("zipf", generator, {{"a", a, {"above 1", 1 + 0x1p-52, HUGE_VAL}}}, options);
  return draws.counts(draws.zipf(draws[0]));
}

Array dirichlet(Generator& generator, const Array& alpha, const DrawOptions& options) {
  Sampler draws("dirichlet", generator, {{"alpha", alpha, bounds::not_negative, true}}, options);
  draws.refuse(all(draws[0] == 0, {.axis = -1}), "alpha must not be all zero");
  draws.append_axis(alpha.shape().back());
  const Array logarithms = draws.log_gamma(draws[0]);
  const Array shares = exp(logarithms - max(logarithms, {.axis = -1, .keepdims = true}));
  return draws.reals(shares / sum(shares, {.axis = -1, .keepdims = true}));
}

Array multinomial(Generator& generator, const Operand& n, const Array& p, const DrawOptions& options) {
  Sampler draws("multinomial", generator,
                {{"n", n, bounds::count}, {"p", p, {"finite and at least 0", 0, 1e300}, true}}, options);
  draws.refuse(all(draws[1] == 0, {.axis = -1}), "p must not be all zero");
  const auto to_first = [&](const Array& count, const Array& first, const Array& second) {
    return draws.binomial(count, where(first == 0, 0, first / (first + second)));
  };
  return draws.counts(shared_out(broadcast_to(floor(draws[0]), draws.shape()), draws[1], to_first));
}

Array multivariate_hypergeometric(Generator& generator, const Array& colors, const Operand& nsample,
                                  const DrawOptions& options) {
  Sampler draws("multivariate_hypergeometric", generator,
                {{"colors", colors, bounds::count, true}, {"nsample", nsample, bounds::count}}, options);
  const Array kinds = floor(draws[0]);
  const Array drawn = floor(draws[1]);
  draws.refuse(drawn > sum(kinds, {.axis = -1}), "nsample must be at most the sum of colors");
  return draws.counts(
      shared_out(broadcast_to(drawn, draws.shape()), kinds, std::bind_front(&Sampler::hypergeometric, &draws)));
}

Array multivariate_normal(Generator& generator, const Array& mean, const Array& factor, const DrawOptions& options) {
  Sampler draws("multivariate_normal", generator, {{"mean", mean, {"a number", -HUGE_VAL, HUGE_VAL}, true}}, options);
  if (factor.ndim() != 2 || factor.shape(0) != mean.shape().back()) {
    fail<ValueError>("multivariate_normal: the factor has the shape {}, but must be a matrix of {} rows",
                     describe(factor.shape()), mean.shape().back());
  }
  draws.append_axis(factor.shape(1));
  const Array mixing = transpose(astype(stop_gradient(factor).to(draws[0].device()), float64));
  return draws.reals(draws[0] + matmul(draws.normal(), mixing));
}

}  // namespace isobit::distributions
