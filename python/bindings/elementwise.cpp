#include "elementwise.hpp"

#include "numpy/objects.hpp"

namespace bindings {

void define_unary(nb::module_& module, const char* name, Unary function, const char* meaning) {
  module.def(
      name, [=](const Input& x) { return function(x); }, Unlocked(), Copies(), meaning,
      nb::sig((std::string("def ") + name + "(x: Array, /) -> Array").c_str()));
}

void define_binary(nb::module_& module, const char* name, Binary function, const char* meaning) {
  module.def(
      name, [=](const Value& a, const Value& b) { return function(a.get(), b.get()); }, Unlocked(), Copies(), meaning,
      nb::sig((std::string("def ") + name + "(a: Array | complex, b: Array | complex, /) -> Array").c_str()));
}

void bind_elementwise(nb::module_& module, nb::class_<ib::Array>& array) {
#include "elementwise_functions.inc"

  module.def(
      "fma", [](const Value& a, const Value& b, const Value& c) { return ib::fma(a.get(), b.get(), c.get()); },
      Unlocked(), "`a * b + c`, rounded once.",
      nb::sig("def fma(a: Array | complex, b: Array | complex, c: Array | complex, /) -> Array"));
  module.def(
      "where",
      [](const Input& condition, const Value& a, const Value& b) { return ib::where(condition, a.get(), b.get()); },
      Unlocked(), "`a` where the bool `condition` holds, else `b`.",
      nb::sig("def where(condition: Array, a: Array | complex, b: Array | complex, /) -> Array"));
  module.def(
      "clip",
      [](const Input& x, const std::optional<Value>& min, const std::optional<Value>& max) {
        const auto bound = [](const std::optional<Value>& given) {
          return given ? std::optional(given->get()) : std::nullopt;
        };
        return ib::clip(x, bound(min), bound(max));
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(), Unlocked(), Copies(),
      "`x` held between `min` and `max`, in its own type.");
  module.def("add_n", ib::add_n, Unlocked(), "The sum of a list of arrays, added from first to last.");

  for (const auto& [name, function] :
       std::initializer_list<std::pair<const char*, Unary>>{{"__neg__", ib::negative},
                                                            {"__pos__", ib::positive},
                                                            {"__abs__", ib::abs},
                                                            {"__invert__", ib::bitwise_invert}})
    array.def(
        name, [call = function](const Input& x) { return call(x); }, Unlocked(), Copies());

  // NumPy would otherwise take over, or Python compare identities.
  const auto refuse_the_rest = [&](const std::string& name) {
    array.def(("__" + name + "__").c_str(),
              [](nb::handle /*self*/, nb::handle other) {
                const bool is_data = PyLong_Check(other.ptr()) || PyList_Check(other.ptr()) ||
                                     PyTuple_Check(other.ptr()) || nb::hasattr(other, "__array__");
                // That is NumPy's sign for an operand that does the work itself, such as a sparse matrix.
                const bool takes_over = nb::getattr(other, "__array_ufunc__", nb::bool_(false)).is_none();
                if (is_data && !takes_over && !numpy::is_ndarray(other))
                  throw ib::TypeError(
                      "an operator takes isobit arrays and numbers of up to 64 bits; convert with asarray or float");
                return nb::not_implemented();
              },
              "other"_a.none(),
              nb::sig(("def __" + name + "__(self, other: typing.Never, /) -> typing.Never").c_str()));
  };
  const auto forwards = [&](const std::string& name, Binary function) {
    array.def(("__" + name + "__").c_str(),
              [=](const Input& a, const Value& b) { return operated(function, a, b.get()); }, nb::is_operator(),
              Copies());
    refuse_the_rest(name);
  };
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{{"eq", ib::equal},
                                                                                            {"ne", ib::not_equal},
                                                                                            {"lt", ib::less},
                                                                                            {"le", ib::less_equal},
                                                                                            {"gt", ib::greater},
                                                                                            {"ge", ib::greater_equal}})
    forwards(name, function);
  array.attr("__hash__") = nb::none();

  struct Arithmetic {
    std::string name;
    const char* symbol;
    Binary function;
  };
  for (const Arithmetic& it : std::initializer_list<Arithmetic>{{"add", "+=", ib::add},
                                                                {"sub", "-=", ib::subtract},
                                                                {"mul", "*=", ib::multiply},
                                                                {"truediv", "/=", ib::divide},
                                                                {"floordiv", "//=", ib::floor_divide},
                                                                {"mod", "%=", ib::remainder},
                                                                {"pow", "**=", ib::pow},
                                                                {"and", "&=", ib::bitwise_and},
                                                                {"or", "|=", ib::bitwise_or},
                                                                {"xor", "^=", ib::bitwise_xor},
                                                                {"lshift", "<<=", ib::bitwise_left_shift},
                                                                {"rshift", ">>=", ib::bitwise_right_shift}}) {
    forwards(it.name, it.function);
    const auto reflect = [&](auto... policy) {
      array.def(("__r" + it.name + "__").c_str(),
                [function = it.function](const Input& a, const Value& b) { return operated(function, b.get(), a); },
                nb::is_operator(), policy...);
    };
    // `total = 0.0; total += x` starts a number, whatever x is.
    it.name == "mul" ? reflect(Copies()) : reflect();
    array.def(("__i" + it.name + "__").c_str(),
              [function = it.function, symbol = it.symbol](nb::pointer_and_handle<ib::Array> self, const Value& b) {
                using Result = nb::typed<nb::object, ib::Array>;
                const bool is_number = !is_variable(self.h);
                if (is_number && ib::detail::is_known_number(*self.p) && ib::detail::is_known_number(b.get())) {
                  const ContextNumerics numerics;
                  if (ib::Array result = function(*self.p, b.get()); result.dtype() == self.p->dtype())
                    return Result(nb::cast(std::move(result)));
                }
                const nb::object target = is_number ? nb::cast(ib::Array(*self.p)) : nb::borrow(self.h);
                update(target, [&](ib::Array& a) { ib::detail::update(a, function(a, b.get()), symbol); });
                return Result(target);
              },
              nb::is_operator());
    refuse_the_rest("r" + it.name);
  }
}

}  // namespace bindings
