#include "ops/sampler.hpp"

#include <isobit/manipulation.hpp>
#include <isobit/transforms.hpp>

#include "math/variates.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/generator.hpp"

namespace isobit::ops {
namespace {

template <auto Variate>
math::Element variate(const kernels::FunctionCall& call) {
  const auto& [key, a, b, c] = call.operands;
  using ir::Value;
  if constexpr (std::is_invocable_v<decltype(Variate), Value, Value>) {
    return {float64, Variate(key.real, a.real)};
  } else if constexpr (std::is_invocable_v<decltype(Variate), Value, Value, Value>) {
    return {float64, Variate(key.real, a.real, b.real)};
  } else {
    return {float64, Variate(key.real, a.real, b.real, c.real)};
  }
}

constexpr Row gamma_variate("draw_gamma", variate<math::variates::gamma>);
constexpr Row von_mises_variate("draw_vonmises", variate<math::variates::von_mises>);
constexpr Row zipf_variate("draw_zipf", variate<math::variates::zipf>);
constexpr Row poisson_variate("draw_poisson", variate<math::variates::poisson>);
constexpr Row binomial_variate("draw_binomial", variate<math::variates::binomial>);
constexpr Row hypergeometric_variate("draw_hypergeometric", variate<math::variates::hypergeometric>);

}  // namespace

Sampler::Sampler(std::string_view function, Generator& generator, std::initializer_list<Parameter> parameters,
                 const distributions::DrawOptions& options)
    : function_(function), generator_(generator), dtype_(options.dtype), device_(options.device) {
  if (const std::optional<Array>& key = std::get<1>(Access::fields(generator)); key && !device_)
    device_ = key->device();
  for (const Parameter& parameter : parameters) {
    if (const Array* array = Access::array(parameter.value); array != nullptr && !device_) device_ = array->device();
  }
  std::vector<Shape> shapes;
  for (const auto& [label, value, bounds, is_vector] : parameters) {
    const Array* array = Access::array(value);
    if (is_complex(array != nullptr ? array->dtype() : Access::scalar(value).dtype()))
      fail<TypeError>("{}: {} must be real", function, label);
    if (array == nullptr) {
      const double number = to_double(function, Access::scalar(value));
      if (!(number >= bounds.least && number <= bounds.most))
        fail<ValueError>("{}: {} is {}, but must be {}", function, label, number, bounds.text);
      parameters_.push_back(full({}, number, {float64, device_}));
      continue;
    }
    if (is_vector && (array->ndim() == 0 || array->shape().back() == 0))
      fail<ValueError>("{}: {} has the shape {}, but needs a last axis that is not empty", function, label,
                       describe(array->shape()));
    const Array& given = parameters_.emplace_back(astype(stop_gradient(*array).to(*device_), float64));
    refuse(!((given >= bounds.least) & (given <= bounds.most)), fmt::format("{} must be {}", label, bounds.text));
    shapes.emplace_back(given.shape().begin(), given.shape().end() - (is_vector ? 1 : 0));
  }
  const Shape least = broadcast_shapes(shapes);
  shape_ = options.shape.value_or(least);
  check_shape(function, shape_);
  const auto fits = [](std::int64_t own, std::int64_t asked) { return own == 1 || own == asked; };
  if (least.size() > shape_.size() || !std::equal(least.rbegin(), least.rend(), shape_.rbegin(), fits))
    fail<ValueError>("{}: the parameters' shape {} does not broadcast to {}", function, describe(least),
                     describe(shape_));
}

void Sampler::refuse(const Array& is_wrong, std::string_view problem) {
  refusals_.emplace_back(is_wrong, fmt::format("{}: {}", function_, problem));
}

Array Sampler::fraction() {
  // The middles of 2^52 equal steps.
  return fma(floor(generator_.uniform(shape_, {.dtype = float64, .device = device_}) * 0x1p52), 0x1p-52, 0x1p-53);
}

Array Sampler::normal() { return generator_.normal(shape_, {.dtype = float64, .device = device_}); }

Array Sampler::exponential() { return -log(fraction()); }

// A variate of a shape below 1 is one of that shape plus 1, times a fraction to the power `1 / a`.
Array Sampler::gamma(const Array& a) {
  const Array larger = looped(gamma_variate, shape_, {where(a < 1, a + 1, a)});
  return where(a < 1, larger * exp(-exponential() / abs(a)), larger);
}

Array Sampler::log_gamma(const Array& a) {
  const Array larger = log(looped(gamma_variate, shape_, {where(a < 1, a + 1, a)}));
  // Only a shape of 0 may give -inf, which could not be told from another.
  return where(a < 1, larger - exponential() / where(a == 0, 0, maximum(a, 1e-300)), larger);
}

Array Sampler::von_mises(const Array& kappa) { return looped(von_mises_variate, shape_, {kappa}); }
Array Sampler::zipf(const Array& a) { return looped(zipf_variate, shape_, {a}); }
Array Sampler::poisson(const Array& mean) { return looped(poisson_variate, shape_, {mean}); }

Array Sampler::binomial(const Array& trials, const Array& chance) {
  return looped(binomial_variate, trials.shape(), {trials, chance});
}

Array Sampler::hypergeometric(const Array& drawn, const Array& good, const Array& bad) {
  return looped(hypergeometric_variate, drawn.shape(), {good, bad, drawn});
}

Array Sampler::looped(const Row& row, const Shape& shape, std::initializer_list<Array> parameters) {
  const Array keys = integers_up_to(function_, generator_, full(shape, UINT64_MAX, {uint64, device_}));
  Inputs inputs{ref_of(keys)};
  for (const Array& parameter : parameters) inputs.push_back(ref_of(ops::broadcast_to(function_, parameter, shape)));
  // The planner does not count what a loop costs, and would run it again for each reader.
  return barrier(apply_exactly(row, float64, shape, std::move(inputs)));
}

Array Sampler::reals(const Array& values) const {
  const DType dtype = dtype_.value_or(float32);
  if (!is_real_floating(dtype)) fail<TypeError>("{}: it draws real floats, not {}", function_, name(dtype));
  return finished(values, dtype);
}

Array Sampler::counts(const Array& values) const {
  const DType dtype = dtype_.value_or(int64);
  if (!is_integer(dtype)) fail<TypeError>("{}: it draws integers, not {}", function_, name(dtype));
  return finished(values, dtype);
}

Array Sampler::finished(const Array& values, DType dtype) const {
  Array result = astype(values, dtype);
  if (result.size() == 0) return result;
  for (const auto& [is_wrong, problem] : refusals_) {
    const auto raise = [text = problem](std::int64_t, std::int64_t) { throw ValueError(text); };
    result = reshape(guarded(reshape(result, {-1}), is_wrong, raise), result.shape());
  }
  return result;
}

}  // namespace isobit::ops
