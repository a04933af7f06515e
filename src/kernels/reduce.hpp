#pragma once

#include "kernels/terms.hpp"

namespace isobit::kernels {

/// Writes the loops that give every `reduce` and `best` term its value, in the fixed order, for the result at `place`.
/// `length` is the number of reduced elements.
void reduce(const Signature& signature, Terms& terms, const Terms::Place& place, Value length);

}  // namespace isobit::kernels
