// Draws from the named distributions, by exact methods, with the same bits on every device. Each has its standard form,
// with no location or scale. They are made of the elementary functions, and so may change when those do.
//
// A parameter is a number or an array. A number that is out of range is a ValueError at once, and an element of an
// array when the result is read. The work is in float64, and no gradient reaches the parameters.
#pragma once

#include <optional>

#include <isobit/random.hpp>

#pragma GCC visibility push(default)
namespace isobit::distributions {

/// The options of every distribution.
struct DrawOptions {
  std::optional<Shape> shape = {};  ///< How many to draw; by default one for each element of the parameters.
  std::optional<DType> dtype = {};  ///< A real floating type, by default float32; for counts an integer one, or int64.
  std::optional<Device> device = {};  ///< By default that of the parameters or the key, else `default_device()`.
};

/// Waiting times with the mean 1.
Array exponential(Generator& generator, const DrawOptions& options = {});
/// Exponential variates with a random sign.
Array laplace(Generator& generator, const DrawOptions& options = {});
/// Variates whose distribution function is `sigmoid`.
Array logistic(Generator& generator, const DrawOptions& options = {});
/// Gumbel's distribution of greatest values.
Array gumbel(Generator& generator, const DrawOptions& options = {});
/// Cauchy's distribution.
Array cauchy(Generator& generator, const DrawOptions& options = {});
/// The lengths of pairs of normal variates.
Array rayleigh(Generator& generator, const DrawOptions& options = {});
/// Exponential variates to the power `1 / a`.
Array weibull(Generator& generator, const Operand& a, const DrawOptions& options = {});
/// Pareto's distribution with the index `a`, moved to start at 0: Lomax's.
Array pareto(Generator& generator, const Operand& a, const DrawOptions& options = {});
/// Values from 0 to 1 with the density `a * x ** (a - 1)`.
Array power(Generator& generator, const Operand& a, const DrawOptions& options = {});
/// Values from 0 to 1 whose density is a triangle with its peak at `mode`.
Array triangular(Generator& generator, const Operand& mode, const DrawOptions& options = {});
/// The gamma distribution of shape `a`.
Array gamma(Generator& generator, const Operand& a, const DrawOptions& options = {});
/// The beta distribution.
Array beta(Generator& generator, const Operand& a, const Operand& b, const DrawOptions& options = {});
/// Sums of `df` squares of normal variates.
Array chisquare(Generator& generator, const Operand& df, const DrawOptions& options = {});
/// The same, of variates whose squared means sum to `nonc`.
Array noncentral_chisquare(Generator& generator, const Operand& df, const Operand& nonc,
                           const DrawOptions& options = {});
/// Student's distribution with `df` degrees of freedom.
Array student_t(Generator& generator, const Operand& df, const DrawOptions& options = {});
/// Fisher's ratio of two variances.
Array f(Generator& generator, const Operand& dfnum, const Operand& dfden, const DrawOptions& options = {});
/// Angles about 0, from -pi to pi, with the concentration `kappa`.
Array vonmises(Generator& generator, const Operand& kappa, const DrawOptions& options = {});
/// The inverse Gaussian distribution.
Array wald(Generator& generator, const Operand& mean, const Operand& scale, const DrawOptions& options = {});

/// Integers that are spread evenly from 0 to `last`, both included. `Generator::integers` takes plain bounds only.
Array discrete_uniform(Generator& generator, const Array& last, const DrawOptions& options = {});
/// Counts of events with the mean `lam`.
Array poisson(Generator& generator, const Operand& lam, const DrawOptions& options = {});
/// The successes in `n` trials that each have the chance `p`.
Array binomial(Generator& generator, const Operand& n, const Operand& p, const DrawOptions& options = {});
/// The failures before `n` successes.
Array negative_binomial(Generator& generator, const Operand& n, const Operand& p, const DrawOptions& options = {});
/// The trials up to the first success.
Array geometric(Generator& generator, const Operand& p, const DrawOptions& options = {});
/// The good things among `nsample` that are drawn without replacement.
Array hypergeometric(Generator& generator, const Operand& ngood, const Operand& nbad, const Operand& nsample,
                     const DrawOptions& options = {});
/// Counts k from 1 up, with chances in proportion to `p ** k / k`.
Array logseries(Generator& generator, const Operand& p, const DrawOptions& options = {});
/// Counts k from 1 up, with chances in proportion to `k ** -a`.
Array zipf(Generator& generator, const Operand& a, const DrawOptions& options = {});

// These give vectors, along a last axis that `shape` does not include. The parameters' last axis is the vectors'.

/// Shares that sum to 1, with the concentrations `alpha`.
Array dirichlet(Generator& generator, const Array& alpha, const DrawOptions& options = {});
/// How often each class is drawn in `n` trials, by the weights `p`. They need not sum to 1.
Array multinomial(Generator& generator, const Operand& n, const Array& p, const DrawOptions& options = {});
/// How many of each kind are among `nsample` things that are drawn without replacement from the counts `colors`.
Array multivariate_hypergeometric(Generator& generator, const Array& colors, const Operand& nsample,
                                  const DrawOptions& options = {});
/// Normal vectors with the given `mean` and the covariance `factor @ factor.T`, as from `linalg::cholesky`.
Array multivariate_normal(Generator& generator, const Array& mean, const Array& factor,
                          const DrawOptions& options = {});

}  // namespace isobit::distributions
#pragma GCC visibility pop
