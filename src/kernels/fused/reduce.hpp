#pragma once

#include <functional>
#include <span>

#include "kernels/fused/terms.hpp"

namespace isobit::kernels {

/// Writes the loops that give the terms `reductions`, and their `best` terms, their values in the fixed order, for the
/// result at `place`. It has `length` elements, and `compute` writes the terms of one.
void reduce(const Signature& signature, Terms& terms, std::span<const TermId> reductions, const Terms::Place& place,
            Value length, const std::function<void(const Terms::Place&)>& compute);

}  // namespace isobit::kernels
