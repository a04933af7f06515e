// Samplers that loop until they accept a candidate. Each lane has a Philox stream of its own, named by a u64 `key`, so
// how long one lane takes changes nothing in another. Parameters and results are f64, and each sampler ends whatever
// its parameters are.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math::variates {

using ir::Value;

/// Of scale 1, for a `shape` of at least 1.
Value gamma(Value key, Value shape);
/// About the angle 0, from -pi to pi.
Value von_mises(Value key, Value kappa);
/// Below 2^63, for an `exponent` above 1.
Value zipf(Value key, Value exponent);
Value poisson(Value key, Value mean);
Value binomial(Value key, Value trials, Value chance);
/// The good things among `drawn`.
Value hypergeometric(Value key, Value good, Value bad, Value drawn);

}  // namespace isobit::math::variates
