// The functions of numbers.hpp, and for NumPy's ufuncs those of folds.hpp.
#include <map>

#include "elementwise.hpp"

namespace bindings {
namespace {

ib::Combine associative(std::string_view name) {
  const std::map<std::string_view, Binary> functions{{"add", ib::add},
                                                     {"bitwise_and", ib::bitwise_and},
                                                     {"bitwise_or", ib::bitwise_or},
                                                     {"bitwise_xor", ib::bitwise_xor},
                                                     {"fmax", ib::fmax},
                                                     {"fmin", ib::fmin},
                                                     {"gcd", ib::gcd},
                                                     {"hypot", ib::hypot},
                                                     {"lcm", ib::lcm},
                                                     {"logaddexp", ib::logaddexp},
                                                     {"logaddexp2", ib::logaddexp2},
                                                     {"maximum", ib::maximum},
                                                     {"minimum", ib::minimum},
                                                     {"multiply", ib::multiply}};
  return functions.at(name);
}

void bind_folds(nb::module_& module) {
  module.def(
      "_fold", [](std::string_view name, const Input& x) { return ib::fold(x, associative(name)); }, Unlocked());
  module.def(
      "_cumulative_fold",
      [](std::string_view name, const Input& x) { return ib::cumulative_fold(x, associative(name)); }, Unlocked());
  module.def(
      "_fold_ranges",
      [](std::string_view name, const Input& x, const Input& starts, const Input& stops) {
        return ib::fold_ranges(x, starts, stops, associative(name));
      },
      Unlocked());
  module.def(
      "_fold_at",
      [](std::string_view name, const Input& x, const Input& places, const Input& values) {
        if (name != "maximum" && name != "minimum") return ib::fold_at(x, places, values, associative(name));
        const ib::Array best = (name == "maximum" ? ib::segment_max : ib::segment_min)(values, places, {x.shape(0)});
        return ib::astype(associative(name)(x, best), x.dtype());
      },
      Unlocked());
}

}  // namespace

void bind_numbers(nb::module_& module) {
  define_unary(module, "bitwise_count", ib::bitwise_count,
               "How many bits of an integer's magnitude are set, as uint8.");
  define_unary(module, "spacing", ib::spacing, "The step from a real float to the next that is further from 0.");
  define_binary(module, "gcd", ib::gcd, "The greatest common divisor of two integers' magnitudes.");
  define_binary(module, "lcm", ib::lcm, "The least common multiple of two integers' magnitudes, which wraps.");
  define_binary(module, "fmin", ib::fmin, "As `minimum`, but NaN only if both are.");
  define_binary(module, "fmax", ib::fmax, "As `maximum`, but NaN only if both are.");
  define_binary(module, "heaviside", ib::heaviside,
                "0 where `a` is negative, 1 where it is positive, and `b` where it is 0.");
  define_binary(module, "logaddexp2", ib::logaddexp2, "`log2(exp2(a) + exp2(b))`, with no overflow on the way.");
  module.def(
      "ldexp", [](const Input& x, const Value& exponent) { return ib::ldexp(x, exponent.get()); }, Unlocked(), Copies(),
      "`x` times 2 to the power of the integers `exponent`, rounded once.",
      nb::sig("def ldexp(x: Array, exponent: Array | int, /) -> Array"));
  module.def(
      "frexp",
      [](const Input& x) {
        const ib::FrexpResult parts = ib::frexp(x);
        return std::tuple(parts.mantissa, parts.exponent);
      },
      Unlocked(), "Real floats as their mantissas, from 0.5 to below 1 in size, and their int32 exponents.");
  const auto define_closeness = [&](const char* name, auto function, const char* result, const char* meaning) {
    module.def(
        name,
        [=](const Input& a, const Value& b, double rtol, double atol, bool equal_nan) {
          return function(a, b.get(), {rtol, atol, equal_nan});
        },
        nb::arg(), nb::arg(), nb::kw_only(), "rtol"_a = ib::CloseOptions().rtol, "atol"_a = ib::CloseOptions().atol,
        "equal_nan"_a = false, Unlocked(), Copies(), meaning,
        nb::sig((std::string("def ") + name +
                 "(a: Array, b: Array | complex, /, *, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = "
                 "False) -> " +
                 result)
                    .c_str()));
  };
  define_closeness(
      "isclose", ib::isclose, "Array",
      "Whether `abs(a - b)` is at most `atol + rtol * abs(b)`, for floats `a`. An infinity is close only to itself.");
  define_closeness("allclose", ib::allclose, "bool", "Whether `isclose` holds everywhere.");
  bind_folds(module);
}

}  // namespace bindings
