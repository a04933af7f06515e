// A loop over single elements, such as `a[i] += a[i - 1]`, would spend all its time on nodes and launches. So on the
// CPU an element of a stored array is read at once, into a scalar node. Arithmetic on such nodes is done at once too,
// and so is a write to an array that nothing else can see. The bits are those that a kernel would give.
#pragma once

#include <optional>

#include "ops/base/apply.hpp"

namespace isobit::ops {

/// The row's result, if the inputs are scalars of one type and the host's own arithmetic has that function.
std::optional<Array> folded(const Row& row, std::span<const graph::NodeRef> inputs);

/// Evaluates `x` if it is the end of a run of writes to single elements, so that the next ones happen at once.
void end_element_writes(const Array& x);

/// Whether nothing else can see the memory of a stored array. If so, the caller may write to it.
bool claim_for_writing(Array& x);

}  // namespace isobit::ops
