// Element-wise functions of operands that their promoted type cannot hold: wide integers beside floats, and plain
// numbers beside narrow arrays. Converting those first would round them, so they get another way to the same type.
// Arrays and lane programs both follow the recipes that are chosen here.
#pragma once

#include <optional>
#include <span>

#include "ops/base/apply.hpp"

namespace isobit::ops {

/// The function to call in place of a row's own.
struct Recipe {
  struct Argument {
    DType dtype = bool_;  ///< What it is converted to.
    int operand = -1;     ///< Which of the given ones it is; -1 for `number`.
    Scalar number = false;
  };

  const Row* function;
  SmallVector<Argument, 4> arguments;
  DType computed;  ///< The function's result, which is then cast to the type below.
  DType result;
};

/// Nothing if the operands may simply be converted to their promoted type.
std::optional<Recipe> recipe_for(const Row& row, std::span<const Given> operands, bool has_float64);

/// Whether an array of type `array` takes the plain number for the nearest of its own values. float32 and float64 take
/// a float so, as in NumPy, unless that leaves the normal range. All else must fit exactly.
bool takes_as_own(DType array, const Scalar& number);

/// The type to compute in, if no value of types `a` and `b` may be rounded on its way to their promoted type `common`.
DType holding_type(DType common, DType a, DType b);

/// `astype(x, dtype)`. If that is a 64-bit float type that the device lacks, the TypeError says to cast `x`.
Array converted_for(std::string_view function, const Array& x, DType dtype);

}  // namespace isobit::ops
