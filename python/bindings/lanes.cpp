#include "arguments.hpp"

namespace bindings {
namespace {

namespace lanes = ib::lanes;

/// A value of a formula, or a plain number.
using Term = nb::typed<nb::object, std::variant<lanes::Value, double>>;
using Terms = nb::typed<nb::sequence, Term>;

lanes::Value value_of(nb::handle object) {
  if (nb::isinstance<lanes::Value>(object)) return nb::cast<lanes::Value>(object);
  if (const std::optional<Number> number = read_number(object)) return static_cast<const ib::Scalar&>(*number);
  throw ib::TypeError("lanes: a formula works on its own values and plain numbers, not " +
                      nb::cast<std::string>(nb::type_name(object.type())));
}

std::vector<lanes::Value> values_of(nb::handle objects) {
  std::vector<lanes::Value> values;
  for (const nb::handle object : objects) values.push_back(value_of(object));
  return values;
}

/// Calls Python's `formula` with the GIL, and with a copy of the context, which it may keep.
template <class Context>
auto calling(const nb::callable& formula) {
  return [&formula](const Context& context) {
    const WithGil held;
    return value_of(formula(Context(context)));
  };
}

void bind_values(nb::module_& module) {
  using Unary = lanes::Value (*)(const lanes::Value&);
  using Binary = lanes::Value (*)(const lanes::Value&, const lanes::Value&);
  nb::class_<lanes::Value> value(module, "Value", "One real number in a formula.");
  value.def_prop_ro("dtype", &lanes::Value::dtype, "Its type.")
      .def("__bool__", [](const lanes::Value&) -> bool {
    throw ib::TypeError("a formula's value is not known while it is recorded; use where"); })
      .def("__neg__", Unary{lanes::operator-})
      .def("__invert__", Unary{lanes::operator~})
      .def("__abs__", lanes::abs);
  const auto forwards = [&](const std::string& name, Binary function) {
    value.def(("__" + name + "__").c_str(),
              [=](const lanes::Value& a, const Term& b) { return function(a, value_of(b)); });
  };
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{
           {"eq", lanes::operator==}, {"ne", lanes::operator!=}, {"lt", lanes::operator<}, {"le", lanes::operator<=}, {"gt", lanes::operator>}, {"ge", lanes::operator>=}})
    forwards(name, function);
  for (const auto& [name, function] : std::initializer_list<std::pair<std::string, Binary>>{
           {"add", lanes::operator+}, {"sub", lanes::operator-}, {"mul", lanes::operator*}, {"truediv", lanes::operator/},
           {"floordiv", lanes::floor_divide}, {"mod", lanes::operator%}, {"pow", lanes::pow}, {"and", lanes::operator&},
           {"or", lanes::operator|}, {"xor", lanes::operator^}, {"lshift", lanes::operator<<}, {"rshift", lanes::operator>>}}) {
    forwards(name, function);
    value.def(("__r" + name + "__").c_str(),
              [call = function](const lanes::Value& a, const Term& b) { return call(value_of(b), a); });
  }
  value.attr("__array_ufunc__") = nb::none();

  const char* const meaning = "As on arrays.";
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Unary>>{{"abs", lanes::abs},
                                                                                           {"floor", lanes::floor},
                                                                                           {"ceil", lanes::ceil},
                                                                                           {"round", lanes::round},
                                                                                           {"isnan", lanes::isnan},
                                                                                           {"sqrt", lanes::sqrt},
                                                                                           {"exp", lanes::exp},
                                                                                           {"log", lanes::log},
                                                                                           {"sin", lanes::sin},
                                                                                           {"cos", lanes::cos},
                                                                                           {"tanh", lanes::tanh},
                                                                                           {"erf", lanes::erf}})
    module.def(name, function, meaning);
  for (const auto& [name, function] :
       std::initializer_list<std::pair<const char*, Binary>>{{"minimum", lanes::minimum},
                                                             {"maximum", lanes::maximum},
                                                             {"atan2", lanes::atan2},
                                                             {"hypot", lanes::hypot},
                                                             {"floor_divide", lanes::floor_divide},
                                                             {"pow", lanes::pow}})
    module.def(
        name, [call = function](const Term& a, const Term& b) { return call(value_of(a), value_of(b)); }, meaning);
  for (const auto& [name, function, signature] :
       {std::tuple("fma", &lanes::fma, "def fma(a: Value | float, b: Value | float, c: Value | float, /) -> Value"),
        {"where", &lanes::where,
         "def where(condition: Value | float, a: Value | float, b: Value | float, /) -> Value"}})
    module.def(
        name,
        [call = function](const Term& a, const Term& b, const Term& c) {
          return call(value_of(a), value_of(b), value_of(c));
        },
        meaning, nb::sig(signature));
  module.def("astype", lanes::astype, "x"_a, "dtype"_a.noconvert(), meaning);
}

}  // namespace

void bind_lanes(nb::module_& package) {
  nb::module_ module = package.def_submodule("_lanes");
  bind_values(module);
  nb::class_<lanes::Builder>(module, "Builder", "What every formula can ask for.")
      .def(
          "parameter",
          [](const lanes::Builder& it, const Number& value, ib::DType dtype) { return it.parameter(value, dtype); },
          "value"_a, "dtype"_a.noconvert(), "A number that can change from call to call with no new kernel.")
      .def(
          "load",
          [](const lanes::Builder& it, const Input& x, const Terms& indices) { return it.load(x, values_of(indices)); },
          "x"_a, "indices"_a, "The element of `x` at an integer for each axis, or 0 where that is outside.")
      .def(
          "loop",
          [](const lanes::Builder& it, int count, const Terms& state, const nb::callable& step) {
            return it.loop(count, values_of(state),
                           [&](const lanes::Value& turn, const std::vector<lanes::Value>& own) {
                             return values_of(step(lanes::Value(turn), std::vector(own)));
                           });
          },
          "count"_a, "state"_a, "step"_a, "The state after `count` turns of `state = step(turn, state)`.")
      .def(
          "while_loop",
          [](const lanes::Builder& it, const nb::callable& condition, const Terms& state, const nb::callable& step,
             int most_turns) {
            return it.while_loop(
                [&](const std::vector<lanes::Value>& own) {
                  return values_of(nb::make_tuple(condition(std::vector(own))))[0];
                },
                values_of(state),
                [&](const lanes::Value& turn, const std::vector<lanes::Value>& own) {
                  return values_of(step(lanes::Value(turn), std::vector(own)));
                },
                most_turns);
          },
          "condition"_a, "state"_a, "step"_a, "most_turns"_a = INT32_MAX,
          "As `loop`, but each lane stops at the first state for which `condition(state)` fails.");
  nb::class_<lanes::Lane, lanes::Builder>(module, "Lane", "One element of the result of `compute`.")
      .def("position", &lanes::Lane::position, "axis"_a, "Its index along an axis.");
  nb::class_<lanes::Window, lanes::Builder>(module, "Window", "The pixels round one pixel of the result of `stencil`.")
      .def("__call__", &lanes::Window::operator(), "down"_a, "right"_a, "The pixel so far away, up to 8 each way.");
  module.def(
      "compute",
      [](const ShapeLike& shape, const nb::callable& formula, const DeviceOption& device) {
        return unlocked(
            [&] { return lanes::compute(shape_of(shape), calling<lanes::Lane>(formula), {chosen(device)}); });
      },
      "shape"_a, "formula"_a, nb::kw_only(), "device"_a = nb::none(), "An array whose elements are `formula(lane)`.");
  module.def(
      "stencil",
      [](const Input& x, const nb::callable& formula, std::string_view mode, double cval,
         std::optional<bool> channels_last) {
        return unlocked([&] {
          return lanes::stencil(x, calling<lanes::Window>(formula), {border_of(mode), cval, channels_last});
        });
      },
      "x"_a, "formula"_a, nb::kw_only(), "mode"_a = "reflect", "cval"_a = 0.0, "channels_last"_a = nb::none(),
      "An image whose pixels are `formula(window)`.");
}

}  // namespace bindings
