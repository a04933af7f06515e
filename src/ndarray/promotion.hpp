// NumPy 2's rules for types.
#pragma once

#include <isobit/ndarray.hpp>

namespace isobit::numpy {

/// The smallest float that holds a type; a floating type itself.
DType float_for(DType dtype);

DType promoted(DType a, DType b);
/// With `as_floats`, each operand first becomes the smallest float that holds it.
DType promoted(std::span<const Argument> operands, bool as_floats = false);

/// A number as an element of `dtype`. A weak integer must fit; a typed number is cast.
Scalar element_of(const Argument& number, DType dtype);

}  // namespace isobit::numpy
