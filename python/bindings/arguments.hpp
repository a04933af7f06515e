// How Python's values become the library's arguments.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <isobit/isobit.hpp>

#include "gil.hpp"
#include "type_names.hpp"

namespace bindings {

namespace ib = isobit;
namespace nb = nanobind;
using namespace nb::literals;

/// Any call may compile or run kernels, or wait for a thread that does.
using Unlocked = nb::call_guard<WithoutGil>;
/// For one that keeps the GIL.
using InContext = nb::call_guard<ContextNumerics>;

/// An array argument, copied while the GIL is held: another thread may then assign to the Python object.
struct Input : ib::Array {};

/// A bool, int, float or complex, of Python or NumPy.
struct Number : ib::Scalar {
  Number() : Scalar(false) {}
  explicit Number(const ib::Scalar& value) : Scalar(value) {}
};

/// Nothing if `object` is no number, or an int past 64 bits.
std::optional<Number> read_number(nb::handle object) noexcept;

/// An int of any size. One that is past 64 bits is as far outside every array as the last that is not.
struct Position {
  std::int64_t value = 0;
};

/// An array or a number.
struct Value {
  std::variant<Input, Number> value;

  ib::Operand get() const {
    return std::visit([](const auto& held) { return ib::Operand(held); }, value);
  }
};

using DTypeOption = std::optional<ib::DType>;
using DeviceLike = std::variant<ib::Device, std::string>;
using DeviceOption = std::optional<DeviceLike>;
using ShapeLike = std::variant<std::int64_t, ib::Shape>;
using AxesLike = std::variant<int, std::vector<int>>;
using AxesOption = std::optional<AxesLike>;

inline ib::Device device_of(const DeviceLike& given) {
  return std::visit([](const auto& it) { return ib::Device(it); }, given);
}
inline std::optional<ib::Device> chosen(const DeviceOption& given) {
  return given ? std::optional(device_of(*given)) : std::nullopt;
}
inline ib::Shape shape_of(const ShapeLike& given) {
  return std::visit([](const auto& it) { return ib::Shape{it}; }, given);
}
inline ib::Axes axes_of(const AxesOption& given) {
  return given ? std::visit([](const auto& it) { return ib::Axes(it); }, *given) : ib::Axes();
}

inline std::optional<ib::Array> array_of(const std::optional<Input>& given) {
  return given ? std::optional<ib::Array>(*given) : std::nullopt;
}

/// The value of an enum, from one of its `names`, which are in its order.
template <class Enum>
Enum named(std::string_view option, std::string_view text, std::initializer_list<std::string_view> names) {
  std::string all;
  for (const std::string_view& name : names) {
    if (name == text) return static_cast<Enum>(&name - names.begin());
    all.append(all.empty() ? "'" : ", '").append(name).append("'");
  }
  throw ib::ValueError(std::string(option) + " is one of " + all + ", not '" + std::string(text) + "'");
}

inline ib::image::Border border_of(std::string_view text) {
  return named<ib::image::Border>("mode", text, {"reflect", "constant", "nearest", "mirror", "wrap"});
}

/// One number for both axes, or one for each.
template <class T>
using Both = std::variant<T, std::array<T, 2>>;

template <class T>
std::array<T, 2> pair_of(const Both<T>& given) {
  return given.index() == 0 ? std::array{std::get<0>(given), std::get<0>(given)} : std::get<1>(given);
}

inline ib::image::Size size_of(const Both<std::int64_t>& given) { return {pair_of(given)[0], pair_of(given)[1]}; }

/// The values of an object's public properties, by their names.
inline nb::dict fields_of(nb::handle self) {
  nb::dict fields;
  for (const nb::handle field : self.type().attr("__dict__")) {
    if (nb::str(field).c_str()[0] == '_') continue;
    if (const nb::object value = self.attr(field); PyCallable_Check(value.ptr()) == 0) fields[field] = value;
  }
  return fields;
}

/// `Name(field=value, ...)`.
inline nb::str fields_text(nb::handle self) {
  nb::list texts;
  const nb::dict fields = fields_of(self);
  for (const auto [field, value] : fields) texts.append(nb::str("{}={!r}").format(field, value));
  return nb::str("{}({})").format(self.type().attr("__name__"), nb::str(", ").attr("join")(texts));
}

/// The arrays of a tree, by their paths.
ib::NamedArrays named_arrays(nb::handle tree);

/// `object` itself if it is an array, and else `asarray` of it on the device of `x`.
ib::Array array_beside(const ib::Array& x, nb::handle object, const DTypeOption& dtype = {});

/// What stands between the brackets of `x[key]`.
std::vector<ib::Index> indices_of(const ib::Array& x, nb::handle key);

/// A list as a tuple of any length.
template <class T>
using Tuple = nb::typed<nb::tuple, T, nb::ellipsis>;

template <class T>
Tuple<T> tuple_of(const std::vector<T>& items) {
  return Tuple<T>(nb::tuple(nb::cast(items)));
}

template <class Work>
auto unlocked(Work work) {
  const WithoutGil released;
  return work();
}

/// `function(a, b)`. Letting go of the GIL would take longer than arithmetic on two numbers does.
template <class Function>
ib::Array operated(Function function, const ib::Operand& a, const ib::Operand& b) {
  if (!ib::detail::is_known_number(a) || !ib::detail::is_known_number(b))
    return unlocked([&] { return function(a, b); });
  const ContextNumerics numerics;
  return function(a, b);
}

void bind_control(nb::module_& module);
nb::class_<ib::Array> bind_array(nb::module_& module);
void bind_elementwise(nb::module_& module, nb::class_<ib::Array>& array);
void bind_methods(nb::class_<ib::Array>& array);
void bind_creation(nb::module_& module);
void bind_distributions(nb::module_& module);
void bind_numbers(nb::module_& module);
void bind_files(nb::module_& module);
void bind_manipulation(nb::module_& module);
void bind_reduction(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_numerical(nb::module_& module);
void bind_algebra(nb::module_& package, nb::class_<ib::Array>& array);
void bind_image(nb::module_& package);
void bind_signal(nb::module_& package);
void bind_lanes(nb::module_& package);
void bind_nn(nb::module_& package);
void bind_onnx(nb::module_& package);
void bind_distributed(nb::module_& package);
void bind_sparse(nb::module_& package);
void bind_tune(nb::module_& package);
void bind_transforms(nb::module_& module);
void bind_exchange(nb::module_& module, nb::class_<ib::Array>& array);
/// Has every function of a module or a class answer wrong arguments in one line. It comes after they are all bound.
void shorten_complaints(nb::handle scope);

}  // namespace bindings

namespace nanobind::detail {

/// An array would otherwise be read as a constant, and its gradient silently be zero.
template <>
struct type_caster<double> {
  NB_TYPE_CASTER(double, const_name("float"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    const bool converts = (flags & cast_flags::convert) != 0;
    if (!PyFloat_Check(source.ptr()) && (!converts || isinstance<isobit::Array>(source))) return false;
    value = PyFloat_AsDouble(source.ptr());
    const bool failed = PyErr_Occurred() != nullptr;
    PyErr_Clear();
    return !failed;
  }

  static handle from_cpp(double number, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyFloat_FromDouble(number);
  }
};

template <>
struct type_caster<bindings::Input> {
  NB_TYPE_CASTER(bindings::Input, make_caster<isobit::Array>::Name)

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!isinstance<isobit::Array>(source) || !inst_ready(source)) return false;
    value = {*inst_ptr<isobit::Array>(source)};
    return true;
  }
};

template <>
struct type_caster<bindings::Position> {
  NB_TYPE_CASTER(bindings::Position, const_name("int"))
  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value = {std::max(PyNumber_AsSsize_t(source.ptr(), nullptr), -PY_SSIZE_T_MAX)};
    const bool failed = PyErr_Occurred() != nullptr;
    PyErr_Clear();
    return !failed;
  }
};

template <>
struct type_caster<bindings::Number> {
  NB_TYPE_CASTER(bindings::Number, const_name("complex"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const std::optional<bindings::Number> number = bindings::read_number(source);
    if (number) value = *number;
    return number.has_value();
  }
};

template <>
struct type_caster<bindings::Value> {
  NB_TYPE_CASTER(bindings::Value, make_caster<isobit::Array>::Name + const_name(" | complex"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<bindings::Input> array;
    make_caster<bindings::Number> number;
    if (array.from_python(source, flags, cleanup)) return value.value = std::move(array.value), true;
    if (number.from_python(source, flags, cleanup)) return value.value = number.value, true;
    return false;
  }
};

}  // namespace nanobind::detail
