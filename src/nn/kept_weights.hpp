// Products with a model's constant weights, which a CPU packs once and not at every call.
#pragma once

#include <isobit/array.hpp>

namespace isobit::nn {

/// `matmul(x, weights)`, to the bit.
Array times_weights(const Array& x, const Array& weights);

/// The same for int32 whose values fit in 16 bits, of which a CPU multiplies two at once.
Array times_short_weights(const Array& x, const Array& weights);

}  // namespace isobit::nn
