// One call of an element-wise function: at once on the host, or as a node.
#pragma once

#include "ndarray/memory.hpp"
#include "ops/base/apply.hpp"

namespace isobit::numpy {

/// A function whose types are settled.
struct Call {
  std::string_view name;
  const ops::Row& row;
  std::span<const Argument> operands;
  std::array<DType, 3> types;  ///< What the operands are converted to.
  DType result;
};

/// Returns the result, or `out` if there is one.
NdArray perform(const Call& call, const NdArray* out);

/// The commonest call takes no more than one loop: float arrays on the host, of one type and shape, and real numbers.
/// Of any other operands it gives nothing, and has done nothing.
std::optional<NdArray> in_one_loop(const ops::Row& row, std::span<const Argument> operands, const NdArray* out);

}  // namespace isobit::numpy
