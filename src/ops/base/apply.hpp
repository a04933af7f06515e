#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "kernels/function.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::ops {

/// Which types a function takes, after promotion, and which it gives.
enum class Typing : std::uint8_t {
  any,            ///< Every type.
  numeric,        ///< All but bool.
  real,           ///< Integers and real floats.
  ordered,        ///< Those and bool.
  floating,       ///< Real and complex floats; integers become float32.
  real_floating,  ///< The same, without complex.
  bits,           ///< Integers and bool.
  integer,
  logical,     ///< Every type, as whether it is nonzero.
  test,        ///< Every type, giving bool.
  order_test,  ///< As `ordered`, giving bool.
  part,        ///< As `numeric`, giving the real type.
  pair,        ///< As `real_floating`, giving the complex type.
  given,       ///< It is not in the table, and its caller chooses the types.
};

struct Vjp;
using Derivative = Array (*)(const Vjp&);

/// One element-wise function.
struct Row : kernels::Function {
  constexpr Row(std::string_view function_name, Typing rule, math::Element (*builder)(const kernels::FunctionCall&),
                Derivative vjp, std::string_view c_name = {})
      : Function(function_name, builder, c_name), typing(rule), derivative(vjp) {}
  constexpr Row(std::string_view function_name, math::Element (*builder)(const kernels::FunctionCall&),
                Derivative vjp = nullptr)
      : Row(function_name, Typing::given, builder, vjp) {}

  Typing typing;
  Derivative derivative;          ///< Null if no result is a float, or if it is used only in an operation's lowering.
  const Row* original = nullptr;  ///< The row of the table that this one computes for mixed operands.
};

/// The function of a node that `apply_exactly` has made.
inline const Row& function_of(const graph::Node& node) {
  return static_cast<const Row&>(*node.as<graph::op::Apply>().function);
}

/// The type that a row's operands are converted to, or a TypeError; and that of its result.
DType operand_type(const Row& row, DType common);
DType result_of(Typing typing, DType operand);

/// The function of `operands`, promoted and broadcast together.
Array apply(const Row& row, std::initializer_list<const Operand*> operands);

using Inputs = SmallVector<graph::NodeRef, 3>;

/// The function of inputs that have their types already, and have `shape` or are scalars of rank 0.
Array apply_exactly(const Row& function, DType result, const Shape& shape, Inputs inputs);

/// Operands that are ready for `apply_exactly`.
struct Aligned {
  Inputs inputs;
  Shape shape;
};

/// An operand as typing sees it: an array or a lane's value of some type, or a plain number.
struct Given {
  DType dtype = bool_;
  const Scalar* number = nullptr;
};

/// The type that `operands` promote to.
DType common_type(std::string_view function, std::span<const Given> operands);
DType common_type(std::string_view function, std::initializer_list<const Operand*> operands);

/// `operands` in one type, broadcast with each other and with `other`, if there is one.
Aligned align(std::string_view function, std::initializer_list<const Operand*> operands, DType dtype,
              const Array* other = nullptr);

/// `value` converted to the type of `target`, on its device.
Array assignable(std::string_view function, const Array& target, const Operand& value);

}  // namespace isobit::ops
