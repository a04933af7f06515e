// The distributions, as methods of Generator. They keep the GIL, which guards the generator.
#include "assignment.hpp"

namespace bindings {
namespace {

namespace draws = ib::distributions;

/// The Python argument for a C++ parameter.
template <class Parameter>
using DrawnBy = std::conditional_t<std::is_same_v<Parameter, const ib::Array&>, Input, Value>;

const ib::Array& as_parameter(const Input& array) { return array; }
ib::Operand as_parameter(const Value& value) { return value.get(); }

template <class... Parameters, class... Names>
void bind_draw(nb::class_<ib::Generator>& generator, const char* name,
               std::type_identity_t<ib::Array (*)(ib::Generator&, Parameters..., const draws::DrawOptions&)> function,
               const char* meaning, const Names&... names) {
  generator.def(
      name,
      [=](ib::Generator& it, const DrawnBy<Parameters>&... given, const std::optional<ShapeLike>& shape,
          DTypeOption dtype, const DeviceOption& device) {
        return function(it, as_parameter(given)...,
                        {shape ? std::optional(shape_of(*shape)) : std::nullopt, dtype, chosen(device)});
      },
      names..., "shape"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), InContext(),
      Creates(), meaning);
}

}  // namespace

void bind_distributions(nb::module_& module) {
  using Any = const ib::Operand&;
  using Whole = const ib::Array&;
  auto it = nb::borrow<nb::class_<ib::Generator>>(module.attr("Generator"));
  bind_draw<>(it, "exponential", draws::exponential, "Waiting times with the mean 1.");
  bind_draw<>(it, "laplace", draws::laplace, "Exponential variates with a random sign.");
  bind_draw<>(it, "logistic", draws::logistic, "Variates whose distribution function is `sigmoid`.");
  bind_draw<>(it, "gumbel", draws::gumbel, "Gumbel's distribution of greatest values.");
  bind_draw<>(it, "cauchy", draws::cauchy, "Cauchy's distribution.");
  bind_draw<>(it, "rayleigh", draws::rayleigh, "The lengths of pairs of normal variates.");
  bind_draw<Any>(it, "weibull", draws::weibull, "Exponential variates to the power `1 / a`.", "a"_a);
  bind_draw<Any>(it, "pareto", draws::pareto, "Pareto's distribution with the index `a`, moved to start at 0.", "a"_a);
  bind_draw<Any>(it, "power", draws::power, "Values from 0 to 1 with the density `a * x ** (a - 1)`.", "a"_a);
  bind_draw<Any>(it, "triangular", draws::triangular, "Values from 0 to 1 whose density peaks at `mode`.", "mode"_a);
  bind_draw<Any>(it, "gamma", draws::gamma, "The gamma distribution of shape `a`.", "a"_a);
  bind_draw<Any, Any>(it, "beta", draws::beta, "The beta distribution.", "a"_a, "b"_a);
  bind_draw<Any>(it, "chisquare", draws::chisquare, "Sums of `df` squares of normal variates.", "df"_a);
  bind_draw<Any, Any>(it, "noncentral_chisquare", draws::noncentral_chisquare,
                      "Sums of `df` squares of normal variates whose squared means sum to `nonc`.", "df"_a, "nonc"_a);
  bind_draw<Any>(it, "student_t", draws::student_t, "Student's distribution with `df` degrees of freedom.", "df"_a);
  bind_draw<Any, Any>(it, "f", draws::f, "Fisher's ratio of two variances.", "dfnum"_a, "dfden"_a);
  bind_draw<Any>(it, "vonmises", draws::vonmises, "Angles about 0 with the concentration `kappa`.", "kappa"_a);
  bind_draw<Any, Any>(it, "wald", draws::wald, "The inverse Gaussian distribution.", "mean"_a, "scale"_a);
  bind_draw<Whole>(it, "discrete_uniform", draws::discrete_uniform, "Integers from 0 to `last`, both included.",
                   "last"_a);
  bind_draw<Any>(it, "poisson", draws::poisson, "Counts of events with the mean `lam`.", "lam"_a);
  bind_draw<Any, Any>(it, "binomial", draws::binomial, "The successes in `n` trials of the chance `p`.", "n"_a, "p"_a);
  bind_draw<Any, Any>(it, "negative_binomial", draws::negative_binomial, "The failures before `n` successes.", "n"_a,
                      "p"_a);
  bind_draw<Any>(it, "geometric", draws::geometric, "The trials up to the first success.", "p"_a);
  bind_draw<Any, Any, Any>(it, "hypergeometric", draws::hypergeometric,
                           "The good things among `nsample` that are drawn without replacement.", "ngood"_a, "nbad"_a,
                           "nsample"_a);
  bind_draw<Any>(it, "logseries", draws::logseries, "Counts k with chances in proportion to `p ** k / k`.", "p"_a);
  bind_draw<Any>(it, "zipf", draws::zipf, "Counts k with chances in proportion to `k ** -a`.", "a"_a);
  bind_draw<Whole>(it, "dirichlet", draws::dirichlet, "Vectors of shares that sum to 1.", "alpha"_a);
  bind_draw<Any, Whole>(it, "multinomial", draws::multinomial,
                        "How often each class is drawn in `n` trials, by the weights `p`.", "n"_a, "p"_a);
  bind_draw<Whole, Any>(it, "multivariate_hypergeometric", draws::multivariate_hypergeometric,
                        "How many of each kind are among `nsample` things that are drawn without replacement.",
                        "colors"_a, "nsample"_a);
  bind_draw<Whole, Whole>(it, "multivariate_normal", draws::multivariate_normal,
                          "Normal vectors with the covariance `factor @ factor.T`.", "mean"_a, "factor"_a);
}

}  // namespace bindings
