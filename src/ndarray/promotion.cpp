#include "ndarray/promotion.hpp"

#include <cmath>

#include "ndarray/immediate.hpp"

namespace isobit::numpy {

DType float_for(DType dtype) {
  if (is_floating(dtype)) return dtype;
  return is_wide_integer(dtype) ? float64 : itemsize(dtype) == 2 ? float32 : float16;
}

DType promoted(DType a, DType b) {
  if (a == b) return a;
  if (is_floating(a) || is_floating(b)) return promote("result_type", float_for(a), float_for(b));
  return is_signed_integer(std::min(a, b)) && std::max(a, b) == uint64 ? float64 : promote("result_type", a, b);
}

DType promoted(std::span<const Argument> operands, bool as_floats) {
  std::optional<DType> typed;
  int weak = 0;
  for (const Argument& operand : operands) {
    if (operand.strength != Strength::typed) {
      weak = std::max(weak, operand.strength == Strength::huge ? 1 : rank_of_kind(operand.number.dtype()));
      continue;
    }
    DType own = operand.array != nullptr ? operand.array->window().dtype : operand.number.dtype();
    if (as_floats && (own != bool_ || operands.size() == 1)) own = float_for(own);
    typed = promoted(typed.value_or(own), own);
  }
  DType common = typed.value_or(bool_);
  if (as_floats && weak >= 2 && std::ranges::none_of(operands, [](const Argument& it) {
        return it.strength == Strength::typed &&
               is_floating(it.array != nullptr ? it.array->dtype() : it.number.dtype());
      }))
    common = bool_;
  if (weak > rank_of_kind(common))
    common = is_floating(common) ? complex_type(common) : std::array{bool_, int64, float64, complex128}[weak];
  return as_floats ? float_for(common) : common;
}

Scalar element_of(const Argument& number, DType dtype) {
  const Scalar& given = number.number;
  if (given.dtype() == dtype) return given;
  if (number.strength == Strength::typed) {
    Scalar result(ElementBits().data(), dtype);
    convert_elements({}, span_of(result), span_of(given));
    return result;
  }
  if (is_complex(given.dtype()) && !is_complex(dtype) && dtype != bool_)
    fail<TypeError>("a complex number does not fit in {}; take its real part", name(dtype));
  try {
    if (number.strength != Strength::huge || !is_integer(dtype))
      return scalar_of(convert("array", given, dtype), dtype);
  } catch (const ValueError&) {
    if (std::isnan(to_double("array", given))) fail<ValueError>("cannot convert float NaN to integer");
  }
  fail<OverflowError>("Python {} {} out of bounds for {}", is_floating(given.dtype()) ? "number" : "integer",
                      is_floating(given.dtype()) ? fmt::format("{}", to_double("array", given))
                                                 : fmt::format("{}", to_integer("array", given)),
                      name(dtype));
}

}  // namespace isobit::numpy
