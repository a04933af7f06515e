// The methods of Array that NumPy's arrays have too, with NumPy's order of parameters.
#include <cmath>
#include <numeric>

#include "assignment.hpp"

namespace bindings {
namespace {

/// Ints that were given one by one, or as one sequence.
template <class List>
List ints_of(std::string_view method, const nb::args& given) {
  List list;
  if (nb::try_cast(given, list) || (given.size() == 1 && nb::try_cast(given[0], list))) return list;
  throw ib::TypeError(std::string(method) + ": it takes ints, or one tuple of them");
}

ib::Array as_vector(const ib::Array& x) { return ib::reshape(x, {x.size()}); }

ib::Array with_axes_swapped(const ib::Array& x, int first, int second) {
  std::vector<int> order(x.ndim());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](int axis) -> int& {
    if (axis < -x.ndim() || axis >= x.ndim())
      throw ib::ValueError("swapaxes: axis " + std::to_string(axis) + " is out of range for " +
                           std::to_string(x.ndim()) + " axes");
    return order[axis < 0 ? axis + x.ndim() : axis];
  };
  std::swap(place(first), place(second));
  return ib::permute_dims(x, order);
}

bool has_two_parts(const ib::Array& x) { return kind(x.dtype()) == ib::DTypeKind::complex_floating; }

ib::Array to_decimals(const ib::Array& x, int decimals) {
  if (has_two_parts(x)) return ib::complex(to_decimals(ib::real(x), decimals), to_decimals(ib::imag(x), decimals));
  const bool is_float = kind(x.dtype()) == ib::DTypeKind::real_floating;
  if (!is_float && decimals >= 0) return x;
  if (decimals == 0) return ib::round(x);
  const double scale = std::pow(10.0, std::min(std::abs(static_cast<double>(decimals)), 308.0));
  const ib::Array wide = ib::astype(x, !is_float                      ? ib::float64
                                       : ib::itemsize(x.dtype()) == 2 ? ib::float32
                                                                      : x.dtype());
  if (decimals < 0) return ib::astype(ib::round(wide / scale) * scale, x.dtype());
  const ib::Array scaled = wide * scale;
  return ib::where(ib::isfinite(scaled), ib::astype(ib::round(scaled) / scale, x.dtype()), x);
}

void bind_shape_methods(nb::class_<ib::Array>& array) {
  array
      .def(
          "reshape",
          [](const Input& x, const nb::args& shape) {
            return unlocked([&, sizes = ints_of<ib::Shape>("reshape", shape)] { return ib::reshape(x, sizes); });
          },
          Copies(), "The elements in the same order under another shape.",
          nb::sig("def reshape(self, *shape: int | typing.Sequence[int]) -> Array"))
      .def(
          "transpose",
          [](const Input& x, const nb::args& axes) {
            if (axes.empty() || (axes.size() == 1 && axes[0].is_none()))
              return unlocked([&] { return ib::transpose(x); });
            return unlocked(
                [&, order = ints_of<std::vector<int>>("transpose", axes)] { return ib::permute_dims(x, order); });
          },
          "The array with its axes in this order, or else reversed.",
          nb::sig("def transpose(self, *axes: int | typing.Sequence[int] | None) -> Array"))
      .def(
          "swapaxes", [](const Input& x, int first, int second) { return with_axes_swapped(x, first, second); },
          "axis1"_a, "axis2"_a, Unlocked(), "The array with two axes exchanged.")
      .def(
          "squeeze", [](const Input& x, const AxesOption& axis) { return ib::squeeze(x, axes_of(axis)); },
          "axis"_a = nb::none(), Unlocked(), Copies(), "The array without these axes of size 1, or else without all.")
      .def(
          "copy", [](const Input& x) { return ib::copy(x); }, Unlocked(), Creates(),
          "The same values, which evaluation stores in memory of their own.");
  for (const char* name : {"ravel", "flatten"}) {
    array.def(
        name, [](const Input& x) { return as_vector(x); }, Unlocked(), "The elements as a vector, in row-major order.");
  }
}

void bind_element_methods(nb::class_<ib::Array>& array) {
  array
      .def_prop_ro(
          "itemsize", [](const ib::Array& x) { return ib::itemsize(x.dtype()); }, "The bytes that one element takes.")
      .def_prop_ro(
          "real", [](const Input& x) { return has_two_parts(x) ? ib::real(x) : ib::Array(x); }, Unlocked(),
          "The real part.")
      .def_prop_ro(
          "imag", [](const Input& x) { return has_two_parts(x) ? ib::imag(x) : ib::zeros_like(x); }, Unlocked(),
          "The imaginary part.")
      .def(
          "astype",
          [](nb::pointer_and_handle<ib::Array> self, ib::DType dtype, bool copy) {
            using Result = nb::typed<nb::object, ib::Array>;
            if (!copy && dtype == self.p->dtype()) return Result(nb::borrow(self.h));
            return Result(nb::cast(unlocked([&, x = *self.p] { return ib::astype(x, dtype); })));
          },
          "dtype"_a, nb::kw_only(), "copy"_a = true, Copies(), "The array in another type, as by `astype`.")
      .def(
          "clip",
          [](const Input& x, const std::optional<Value>& min, const std::optional<Value>& max) {
            return ib::clip(x, min ? std::optional(min->get()) : std::nullopt,
                            max ? std::optional(max->get()) : std::nullopt);
          },
          "min"_a = nb::none(), "max"_a = nb::none(), Unlocked(), Copies(), "The array held between `min` and `max`.")
      .def(
          "round", [](const Input& x, int decimals) { return to_decimals(x, decimals); }, "decimals"_a = 0, Unlocked(),
          Copies(), "The array rounded to so many decimal places, ties to even.")
      .def(
          "dot",
          [](const Input& a, const Value& b) {
            const Input* other = std::get_if<Input>(&b.value);
            if (other == nullptr || a.ndim() == 0 || other->ndim() == 0) return ib::multiply(a, b.get());
            if (other->ndim() <= 2) return ib::matmul(a, *other);
            return ib::tensordot(a, *other, {.axes = std::pair(std::vector{-1}, std::vector{-2})});
          },
          "b"_a, Unlocked(), "The sum of products over the last axis and the last but one of `b`, or its only one.");
  for (const char* name : {"conj", "conjugate"}) {
    array.def(
        name, [](const Input& x) { return has_two_parts(x) ? ib::conj(x) : ib::Array(x); }, Unlocked(), Copies(),
        "The complex conjugate.");
  }
}

template <class Options>
void bind_reducing_method(nb::class_<ib::Array>& array, const std::string& name,
                          ib::Array (*function)(const ib::Array&, const Options&)) {
  const std::string meaning = "As the function `" + name + "`.";
  const auto axis_option = "axis"_a = nb::none();
  const auto dtype_option = "dtype"_a = nb::none();
  if constexpr (requires { &Options::correction; }) {
    array.def(
        name.c_str(),
        [=](const Input& x, const AxesOption& axis, DTypeOption dtype, double ddof, bool keepdims) {
          return function(x, {axes_of(axis), keepdims, ddof, dtype});
        },
        axis_option, dtype_option, nb::kw_only(), "ddof"_a = 0.0, "keepdims"_a = false, Unlocked(),
        (meaning + " `ddof` is its `correction`.").c_str());
  } else if constexpr (requires { &Options::dtype; }) {
    array.def(
        name.c_str(),
        [=](const Input& x, const AxesOption& axis, DTypeOption dtype, bool keepdims) {
          return function(x, {axes_of(axis), keepdims, dtype});
        },
        axis_option, dtype_option, nb::kw_only(), "keepdims"_a = false, Unlocked(), meaning.c_str());
  } else {
    array.def(
        name.c_str(),
        [=](const Input& x, const AxesOption& axis, bool keepdims) {
          return function(x, {axes_of(axis), keepdims});
        },
        axis_option, nb::kw_only(), "keepdims"_a = false, Unlocked(), meaning.c_str());
  }
}

}  // namespace

void bind_methods(nb::class_<ib::Array>& array) {
  array.def(
      "__array_function__",
      [](nb::handle /*self*/, const nb::args& given) {
        return nb::module_::import_("isobit._protocols").attr("by_numpy")(*given);
      },
      nb::sig("def __array_function__(self, *arguments: typing.Any) -> typing.Any"));
  bind_shape_methods(array);
  bind_element_methods(array);
  bind_reducing_method(array, "sum", ib::sum);
  bind_reducing_method(array, "prod", ib::prod);
  bind_reducing_method(array, "mean", ib::mean);
  bind_reducing_method(array, "var", ib::var);
  bind_reducing_method(array, "std", ib::std);
  bind_reducing_method(array, "min", ib::min);
  bind_reducing_method(array, "max", ib::max);
  bind_reducing_method(array, "argmin", ib::argmin);
  bind_reducing_method(array, "argmax", ib::argmax);
  bind_reducing_method(array, "any", ib::any);
  bind_reducing_method(array, "all", ib::all);
  const auto running = [&](const char* name, decltype(&ib::cumulative_sum) function, const char* meaning) {
    array.def(
        name,
        [=](const Input& x, std::optional<int> axis, DTypeOption dtype) {
          return function(axis ? ib::Array(x) : as_vector(x), {axis, dtype});
        },
        "axis"_a = nb::none(), "dtype"_a = nb::none(), Unlocked(), meaning);
  };
  running("cumsum", ib::cumulative_sum, "`cumulative_sum` along an axis, or else over all elements.");
  running("cumprod", ib::cumulative_prod, "`cumulative_prod` along an axis, or else over all elements.");
}

}  // namespace bindings
