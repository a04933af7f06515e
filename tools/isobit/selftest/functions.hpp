// The element-wise functions, reductions and scans, as calls of a Program.
#pragma once

#include <vector>

#include "selftest/program.hpp"

namespace tool::selftest {

struct Function {
  Call call;
  int arity;
  bool has_condition = false;  ///< Its last operand is a bool.
  bool is_cast = false;
};

std::vector<ib::DType> all_dtypes();

/// Every element-wise function, and a cast to each type.
const std::vector<Function>& all_functions();

Call cast_to(ib::DType dtype);

/// A number that kernels get as an argument. Its one operand only says on which device.
Call constant(const ib::Scalar& value);

/// In both lists, the second half needs an order, which complex numbers lack.
inline constexpr int reduction_count = 8;
inline constexpr int scan_count = 4;

Call reduction(int number, int axis, bool keepdims);
Call scan(int number, int axis);

}  // namespace tool::selftest
