#include "ops/base/mixed.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

#include <isobit/elementwise.hpp>
#include <isobit/type_info.hpp>

#include "core/float_mode.hpp"
#include "math/exact.hpp"
#include "math/pair.hpp"
#include "ops/base/function_table.hpp"

namespace isobit::ops {
namespace {

using kernels::FunctionCall;
using math::Arithmetic;
using math::Element;
using math::Value;
using Operands = std::span<const Given>;

constexpr const Row& row_of(Named name) { return function_table[name.number]; }

bool is_one_of(const Row& row, std::initializer_list<Named> names) {
  return std::ranges::any_of(names, [&](Named name) { return &row == &row_of(name); });
}

/// A function with the name and the derivative of a row, but with a kernel key of its own. Its first operands
/// stand for the row's.
constexpr Row variant(Named name, unsigned number, Element (*build)(const FunctionCall&)) {
  Row function(row_of(name).name, row_of(name).typing, build, row_of(name).derivative);
  function.original = &row_of(name);
  function.id += number;
  return function;
}

struct ArithmeticVariants {
  const Row& row;
  Row in_float64;
  Row in_integers;
  /// The rest are for a plain number that is the first or the second operand. The third has its bits as a float64,
  std::array<Row, 2> in_integers_with_bits;
  /// or the third and the fourth have its lower words.
  std::array<Row, 2> in_words;
};

template <Arithmetic Operation, int Plain>
Element with_bits(const FunctionCall& call) {
  std::array operands = call.operands;
  operands[Plain] = {float64, operands[2].real};
  return math::rounded_once_in_integers(Operation, operands[0], operands[1], call.result);
}

template <Arithmetic Operation, int Plain>
Element with_words(const FunctionCall& call) {
  const auto& all = call.operands;
  return math::rounded_once(Operation, all[1 - Plain], {all[Plain].real, all[2].real, all[3].real}, Plain == 0);
}

template <Arithmetic Operation>
constexpr ArithmeticVariants arithmetic_variants(Named name) {
  return {row_of(name),
          variant(name, 1,
                  [](const FunctionCall& it) {
                    return rounded_once(Operation, it.operands[0], it.operands[1], it.result);
                  }),
          variant(name, 2,
                  [](const FunctionCall& it) {
                    return rounded_once_in_integers(Operation, it.operands[0], it.operands[1], it.result);
                  }),
          {variant(name, 3, with_bits<Operation, 0>), variant(name, 4, with_bits<Operation, 1>)},
          {variant(name, 5, with_words<Operation, 0>), variant(name, 6, with_words<Operation, 1>)}};
}

constexpr std::array arithmetic_table{
    arithmetic_variants<Arithmetic::add>("add"), arithmetic_variants<Arithmetic::subtract>("subtract"),
    arithmetic_variants<Arithmetic::multiply>("multiply"), arithmetic_variants<Arithmetic::divide>("divide")};

template <Value (*Relation)(Value, Value)>
Element compared(const FunctionCall& call) {
  const auto [a, b] = math::comparable(call.operands[0], call.operands[1]);
  return {bool_, Relation(a, b)};
}

/// Each half of a 64-bit dividend first loses an even multiple of the divisor.
template <Value (*Remainder)(Value, Value)>
Element long_remainder(const FunctionCall& call) {
  const auto [high, low] = math::split_integer(call.operands[0].real);
  const Value divisor = call.operands[1].real;
  const auto [sum, error] =
      math::toolkit::two_sum(math::fmod(high, divisor + divisor), math::fmod(low, divisor + divisor));
  const Value rough = Remainder(sum, divisor);
  const Value rest = select(error == 0, rough, rough + error);
  if (Remainder == math::ieee_remainder) return {float64, rest};
  // The sum may have been rounded up to a multiple of the divisor.
  const Value turn = math::copysign(divisor, Remainder == math::fmod ? high + low : divisor);
  return {float64, select((rest != 0) & ((rest < 0) != (turn < 0)), rest + turn, rest)};
}

Element long_quotient(const FunctionCall& call) {
  const auto [high, low] = math::split_integer(call.operands[0].real);
  const Value divisor = call.operands[1].real;
  const Value most = math::floor_divide(high, divisor);
  const auto [sum, error] = math::toolkit::two_sum(math::remainder(high, divisor), low);
  const Value more = math::floor_divide(sum, divisor);
  const Value falls_short = (math::remainder(sum, divisor) == 0) & (error * divisor < 0);
  return {float64, select((low == 0) | math::isnan(more), most, most + select(falls_short, more - 1, more))};
}

constexpr std::array exact_comparisons{
    variant("equal", 1, compared<formulas::equal>),     variant("not_equal", 1, compared<formulas::unequal>),
    variant("less", 1, compared<formulas::less>),       variant("less_equal", 1, compared<formulas::less_equal>),
    variant("greater", 1, compared<formulas::greater>), variant("greater_equal", 1, compared<formulas::greater_equal>)};

constexpr std::array long_divisions{
    variant("floor_divide", 1, long_quotient), variant("remainder", 1, long_remainder<math::remainder>),
    variant("fmod", 1, long_remainder<math::fmod>), variant("ieee_remainder", 1, long_remainder<math::ieee_remainder>)};

const Row* variant_in(std::span<const Row> variants, const Row& row) {
  const auto found = std::ranges::find(variants, &row, &Row::original);
  return found == variants.end() ? nullptr : &*found;
}

bool is_long(const Given& given) {
  return given.number == nullptr && is_integer(given.dtype) && itemsize(given.dtype) == 8;
}

bool is_exact(const Scalar& number, DType dtype) { return bracket(number, real_type(dtype)).is_exact; }

bool fits_exactly(const Given& given, DType dtype) {
  if (given.number == nullptr) return holds(dtype, given.dtype);
  if (!is_complex(given.dtype)) return is_exact(*given.number, dtype);
  const std::complex<double> parts = to_complex(*given.number);
  return is_exact(parts.real(), dtype) && is_exact(parts.imag(), dtype);
}

bool fits_as_usual(const Given& given, DType dtype) {
  return given.number == nullptr ? holds(dtype, given.dtype) : takes_as_own(dtype, *given.number);
}

/// Each operand in `dtype`, or without one in its own type.
Recipe with_operands(const Row& function, Operands operands, std::optional<DType> dtype, DType computed, DType result) {
  Recipe recipe{&function, {}, computed, result};
  for (const Given& given : operands) {
    const DType own = given.number != nullptr && is_floating(given.dtype) ? float64 : given.dtype;
    recipe.arguments.push_back({dtype.value_or(own),
                                given.number != nullptr ? -1 : static_cast<int>(&given - operands.data()),
                                given.number != nullptr ? *given.number : false});
  }
  return recipe;
}

/// The number gives way to the neighbour in the array's type for which the answer is the same.
Recipe compared_with_number(const Row& row, int array, DType own, const Scalar& number) {
  const DType dtype = own == bool_ ? uint8 : own;
  const auto compare = [&](const Row& relation, const Scalar& bound) {
    Recipe recipe{&relation, {}, bool_, bool_};
    recipe.arguments.push_back({dtype, array});
    recipe.arguments.push_back({dtype, -1, bound});
    return recipe;
  };
  const auto constant = [&](bool answer) {
    return is_floating(dtype) ? compare(answer ? row_of("not_equal") : row_of("equal"), NAN)
                              : compare(answer ? row_of("greater_equal") : row_of("less"), iinfo(dtype).min);
  };
  const std::complex<double> parts = to_complex(number);
  const auto [below, above, fits] = bracket(is_complex(number.dtype()) ? parts.real() : number, real_type(dtype));
  if (row.typing == Typing::test) {
    const bool is_real = convert(row.name, parts.imag(), bool_)[0] == 0;
    return fits && below && is_real ? compare(row, *below) : constant(&row == &row_of("not_equal"));
  }
  if (!below && !above) return constant(false);
  const bool is_strict = is_one_of(row, {"less", "greater"});
  const bool is_less = is_one_of(row, {"less", "less_equal"}) == (array == 0);
  const std::optional<Scalar>& bound = is_less == is_strict ? above : below;
  if (!bound) return constant(is_strict);
  return compare(is_less ? (is_strict ? row_of("less") : row_of("less_equal"))
                         : (is_strict ? row_of("greater") : row_of("greater_equal")),
                 *bound);
}

std::optional<Recipe> comparison_recipe(const Row& row, Operands operands) {
  const Given& a = operands[0];
  const Given& b = operands[1];
  if (row.typing == Typing::order_test && (is_complex(a.dtype) || is_complex(b.dtype))) return {};
  if (a.number != nullptr && b.number != nullptr) return {};
  if (a.number != nullptr || b.number != nullptr) {
    const int array = a.number == nullptr ? 0 : 1;
    const DType dtype = operands[array].dtype;
    const Scalar& number = *operands[1 - array].number;
    const bool stays = promote(dtype, number) == dtype || (is_floating(dtype) && !is_half(dtype));
    if (stays && takes_as_own(dtype, number)) return {};
    return compared_with_number(row, array, dtype, number);
  }
  const auto [low, high] = std::minmax(a.dtype, b.dtype);
  const bool has_no_type = is_signed_integer(low) && high == uint64;
  if (!has_no_type && (!is_floating(high) || holds(high, low) || is_floating(low))) return {};
  if (is_half(high) && holds(float32, low)) return with_operands(row, operands, float32, bool_, bool_);
  return with_operands(*variant_in(exact_comparisons, row), operands, {}, bool_, bool_);
}

std::optional<Recipe> arithmetic_recipe(const ArithmeticVariants& variants, Operands operands, DType dtype,
                                        bool has_float64) {
  const int plain = operands[0].number != nullptr ? 0 : operands[1].number != nullptr ? 1 : -1;
  const Row& general = has_float64 ? variants.in_float64 : variants.in_integers;
  if (plain < 0) return with_operands(general, operands, {}, dtype, dtype);

  const DefaultFloatMode mode;
  const DType array = operands[1 - plain].dtype;
  const double number = to_double(variants.row.name, *operands[plain].number);
  const bool is_moderate = std::abs(number) >= 0x1p-60 && std::abs(number) < 0x1p53;
  // Scaling by a power of two rounds nothing, so the array's conversion is the one rounding.
  const bool scales = is_one_of(variants.row, {"multiply"}) || (is_one_of(variants.row, {"divide"}) && plain == 1);
  if (int exponent = 0; scales && is_moderate && is_integer(array) && std::abs(std::frexp(number, &exponent)) == 0.5)
    return {};

  Recipe recipe = with_operands(general, operands, {}, dtype, dtype);
  if (is_half(array) && is_moderate) {
    const double high = static_cast<float>(number);
    const double middle = static_cast<float>(number - high);
    recipe.function = &variants.in_words[plain];
    recipe.arguments[plain] = {float32, -1, high};
    for (const double word : {middle, number - high - middle}) recipe.arguments.push_back({float32, -1, word});
  } else if (!has_float64 && recipe.arguments[plain].dtype == float64) {
    recipe.function = &variants.in_integers_with_bits[plain];
    recipe.arguments[plain].dtype = float32;
    recipe.arguments.push_back({uint64, -1, std::bit_cast<std::uint64_t>(number)});
  }
  return recipe;
}

[[noreturn]] void refuse_without_float64(std::string_view function, std::string_view what) {
  fail<TypeError>(
      "{}: it needs float64 so as not to round {}, and this device has none; cast to float32 first, with astype",
      function, what);
}

}  // namespace

bool takes_as_own(DType array, const Scalar& number) {
  // Most operations of small arrays come this way, so the usual numbers are settled first.
  if (number.dtype() == float64 && array == float32) {
    double value = 0;
    std::memcpy(&value, number.data(), sizeof value);
    if (std::abs(value) >= FLT_MIN && std::abs(value) <= FLT_MAX) return true;
  }
  if (!is_floating(number.dtype()) || !is_floating(array) || is_half(array))
    return fits_exactly({number.dtype(), &number}, array);
  if (real_type(array) == float64) return true;
  const auto is_in_range = [](double part) {
    return (std::abs(part) >= FLT_MIN && std::abs(part) <= FLT_MAX) || is_exact(part, float32);
  };
  const std::complex<double> parts = to_complex(number);
  return is_in_range(parts.real()) && (!is_complex(number.dtype()) || is_in_range(parts.imag()));
}

std::optional<Recipe> recipe_for(const Row& row, Operands operands, bool has_float64) {
  const auto all = [&](bool (*fits)(const Given&, DType), DType dtype) {
    return std::ranges::all_of(operands, [&](const Given& given) { return fits(given, dtype); });
  };
  if (row.typing == Typing::test || row.typing == Typing::order_test)
    return operands.size() == 2 ? comparison_recipe(row, operands) : std::nullopt;
  const DType dtype = operand_type(row, common_type(row.name, operands));
  if (!is_floating(dtype)) return {};
  // Beside integers of over 8 bits, a float that float32 rounds could cancel all that is left of it.
  const bool has_integers = std::ranges::any_of(
      operands, [](const Given& it) { return it.number == nullptr && is_integer(it.dtype) && itemsize(it.dtype) > 1; });
  if (all(has_integers && !is_complex(dtype) ? fits_exactly : fits_as_usual, dtype)) return {};

  // These only choose among their operands, or hardly feel a change in an argument's last place.
  if (operands.size() == 1 ? !is_one_of(row, {"sin", "cos", "tan"})
                           : is_one_of(row, {"minimum", "maximum", "copysign", "nextafter", "complex"}))
    return {};
  const auto in_range = [](const Given& it, DType type) {
    return it.number == nullptr || takes_as_own(type, *it.number);
  };
  if (is_complex(dtype) && is_one_of(row, {"multiply", "divide"}) && all(in_range, dtype)) return {};

  for (const ArithmeticVariants& variants : arithmetic_table) {
    if (&variants.row == &row && !is_complex(dtype)) return arithmetic_recipe(variants, operands, dtype, has_float64);
  }
  const bool is_smooth = is_one_of(row, {"pow", "atan2", "hypot", "logaddexp"});
  if (all(is_smooth ? fits_as_usual : fits_exactly, float32) && !is_complex(dtype))
    return is_half(dtype) ? std::optional(with_operands(row, operands, float32, float32, dtype)) : std::nullopt;
  if (!has_float64) refuse_without_float64(row.name, "its operands");
  const DType wide = is_complex(dtype) ? complex128 : float64;
  Recipe recipe = with_operands(row, operands, wide, wide, dtype);
  if (const Row* division = variant_in(long_divisions, row); division != nullptr && is_long(operands[0])) {
    recipe.function = division;
    recipe.arguments[0].dtype = operands[0].dtype;
  }
  return recipe;
}

DType holding_type(DType common, DType a, DType b) {
  if (!is_floating(common) || (holds(common, a) && holds(common, b))) return common;
  if (is_complex(common)) return complex128;
  return is_half(common) && holds(float32, a) && holds(float32, b) ? float32 : float64;
}

Array converted_for(std::string_view function, const Array& x, DType dtype) {
  if (!x.device().supports(dtype)) refuse_without_float64(function, name(x.dtype()));
  return astype(x, dtype);
}

}  // namespace isobit::ops
