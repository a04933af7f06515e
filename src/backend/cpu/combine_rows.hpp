#pragma once

#include <cstdint>

#include "core/types.hpp"
#include "kernels/fused/signature.hpp"

namespace isobit::backend::cpu {

/// `count` packed rows of `width` elements, each of which belongs to one of `places`.
struct KeyedRows {
  kernels::Reduction reduction;  ///< A sum, a minimum or a maximum.
  DType dtype;                   ///< float32, float64 or a 64-bit integer.
  std::int64_t count, width, places;

  /// Between the rows of the result. A sum of floats counts its terms in one more column, which shares their cache
  /// line.
  std::int64_t stride() const { return width + (reduction == kernels::Reduction::sum && is_floating(dtype) ? 1 : 0); }
};

/// Combines each place's rows, in one pass and with the bits of `kernels::fold_segments`. The keys are int32.
void combine_rows(const KeyedRows& rows, const void* keys, const void* values, void* results);

}  // namespace isobit::backend::cpu
