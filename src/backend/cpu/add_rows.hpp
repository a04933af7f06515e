#pragma once

#include <cstdint>

#include <isobit/dtype.hpp>

namespace isobit::backend::cpu {

/// `count` packed rows of `width` elements, each of which belongs to one of `places`.
struct RowsToAdd {
  DType dtype;
  std::int64_t count, width, places;
};

/// Writes the sum of each place's rows, in one pass and with the bits of `kernels::add_runs`; -0 where there is none.
/// It takes float32, float64 and 64-bit integers, and int32 positions.
void add_rows(const RowsToAdd& rows, const void* positions, const void* values, void* sums);

}  // namespace isobit::backend::cpu
