// The Array class, apart from its operators, and the functions of an array's type or evaluation.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/map.h>

#include "assignment.hpp"
#include "numpy/objects.hpp"
#include "position.hpp"

namespace bindings {
namespace {

ib::Index index_of(const ib::Array& x, nb::handle item) {
  if (PyLong_CheckExact(item.ptr())) return position_of(item);
  if (item.is_none()) return ib::newaxis;
  if (item.ptr() == Py_Ellipsis) return ib::ellipsis;
  if (PySlice_Check(item.ptr())) {
    const auto end = [](nb::handle given) {
      return given.is_none() ? std::nullopt : std::optional(position_of(given));
    };
    const auto* range = reinterpret_cast<PySliceObject*>(item.ptr());
    return ib::slice(end(range->start), end(range->stop), end(range->step).value_or(1));
  }
  if (PyBool_Check(item.ptr()) || PySequence_Check(item.ptr()) != 0 || nb::isinstance<ib::Array>(item)) {
    const bool empty_list = PyList_Check(item.ptr()) && nb::len(item) == 0;
    return array_beside(x, item, empty_list ? DTypeOption(ib::int64) : std::nullopt);
  }
  if (PyIndex_Check(item.ptr()) != 0) return position_of(item);
  throw ib::IndexError("an index is an int, a slice, None, ... or an array of ints or bools, not " +
                       nb::cast<std::string>(nb::type_name(item.type())));
}

nb::object item(const Input& x) {
  const auto read = [&]<class T>(T /*type*/) {
    const auto value = [&] { return x.item<T>(); };
    return nb::cast(ib::detail::is_known_number(x) ? value() : unlocked(value));
  };
  switch (kind(x.dtype())) {
    case ib::DTypeKind::boolean: return read(bool{});
    case ib::DTypeKind::unsigned_integer: return read(std::uint64_t{});
    case ib::DTypeKind::signed_integer: return read(std::int64_t{});
    case ib::DTypeKind::real_floating: return read(double{});
    default: return read(std::complex<double>{});
  }
}

/// Python's own `type(x.item())`, so that its rules for NaN and complex numbers hold.
template <PyTypeObject* Type>
nb::object converted(const Input& x) {
  if (Type == &PyFloat_Type || Type == &PyComplex_Type) ib::detail::check_constant(Type->tp_name, x);
  return nb::handle(reinterpret_cast<PyObject*>(Type))(item(x));
}

std::vector<ib::Array> arrays_of(const nb::args& given) {
  std::vector<ib::Array> arrays;
  for (const nb::handle each : given) {
    if (!nb::isinstance<ib::Array>(each))
      throw ib::TypeError("each argument must be an array, not " + nb::cast<std::string>(nb::type_name(each.type())) +
                          "; unpack a list with *");
    arrays.push_back(nb::cast<ib::Array>(each));
  }
  return arrays;
}

/// Appends the arrays of a tree. None, numbers and text are passed over.
void add_leaves(nb::handle tree, std::vector<ib::Array>& arrays) {
  if (nb::isinstance<ib::Array>(tree)) return arrays.push_back(*nb::inst_ptr<ib::Array>(tree));
  if (numpy::is_ndarray(tree)) return numpy::object_of(tree).array.add_pending(arrays);
  if (tree.is_none() || PyUnicode_Check(tree.ptr()) || read_number(tree)) return;
  if (!PyDict_Check(tree.ptr()) && !PyList_Check(tree.ptr()) && !PyTuple_Check(tree.ptr()))
    throw ib::TypeError("it takes isobit arrays, in tuples, lists or dicts, not a " +
                        nb::cast<std::string>(nb::type_name(tree.type())));
  if (Py_EnterRecursiveCall(" in a tree of arrays") != 0) throw nb::python_error();
  const std::unique_ptr<void, void (*)(void*)> leave(&arrays, [](void*) { Py_LeaveRecursiveCall(); });
  for (const nb::handle branch : PyDict_Check(tree.ptr()) ? nb::borrow<nb::dict>(tree).values() : nb::borrow(tree))
    add_leaves(branch, arrays);
}

std::vector<ib::Array> leaves_of(const nb::args& trees) {
  std::vector<ib::Array> arrays;
  for (const nb::handle tree : trees) add_leaves(tree, arrays);
  return arrays;
}

using TypeLike = std::variant<ib::DType, Input>;

ib::DType type_of(const TypeLike& given) {
  return given.index() == 0 ? std::get<0>(given) : std::get<1>(given).dtype();
}

ib::DType common_type(const nb::args& given) {
  std::optional<ib::DType> common;
  std::vector<Number> numbers;
  for (const nb::handle each : given) {
    if (TypeLike typed; nb::try_cast(each, typed, false)) {
      common = ib::result_type(common.value_or(type_of(typed)), type_of(typed));
    } else if (const std::optional<Number> number = read_number(each)) {
      numbers.push_back(*number);
    } else {
      throw ib::TypeError("result_type: it takes arrays, types and numbers");
    }
  }
  if (!common) throw ib::ValueError("result_type: at least one argument must be an array or a type");
  for (const Number& number : numbers) common = ib::result_type(*common, number);
  return *common;
}

}  // namespace

ib::NamedArrays named_arrays(nb::handle tree) {
  return nb::cast<ib::NamedArrays>(nb::module_::import_("isobit._trees").attr("named")(tree));
}

ib::Array array_beside(const ib::Array& x, nb::handle object, const DTypeOption& dtype) {
  if (nb::isinstance<ib::Array>(object)) return nb::cast<ib::Array>(object);
  return nb::cast<ib::Array>(
      nb::module_::import_("isobit").attr("asarray")(object, "dtype"_a = dtype, "device"_a = x.device()));
}

std::vector<ib::Index> indices_of(const ib::Array& x, nb::handle key) {
  if (!PyTuple_Check(key.ptr())) return {index_of(x, key)};
  std::vector<ib::Index> indices;
  for (const nb::handle item : key) indices.push_back(index_of(x, item));
  return indices;
}

nb::class_<ib::Array> bind_array(nb::module_& module) {
  using ib::Array;
  nb::class_<Array> array(
      module, "Array", nb::is_weak_referenceable(), nb::is_final(),
      "An n-dimensional array on one device. No write to one shows through another, a slice included.");
  array
      .def_prop_ro(
          "shape", [](const Array& x) { return tuple_of(x.shape()); }, "The size of each axis.")
      .def_prop_ro("ndim", &Array::ndim, "The number of axes.")
      .def_prop_ro("size", &Array::size, "The number of elements.")
      .def_prop_ro("nbytes", &Array::nbytes, "The bytes that the elements take when packed.")
      .def_prop_ro("dtype", &Array::dtype, "The type of the elements.")
      .def_prop_ro("device", &Array::device, "Where the elements live.")
      .def_prop_ro(
          "T", [](const Input& x) { return ib::transpose(x); }, Unlocked(), "The array with its axes reversed.")
      .def_prop_ro(
          "mT", [](const Input& x) { return ib::matrix_transpose(x); }, Unlocked(),
          "The array with its last two axes swapped.")
      .def(
          "to_device",
          [](const Input& x, const DeviceLike& device, const std::optional<std::int64_t>& stream) {
            if (stream) throw ib::ValueError("to_device: it takes no stream");
            return x.to(device_of(device));
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none(), Unlocked(), Copies(),
          "The same values on another device.")
      .def(
          "__getitem__",
          [](const Input& x, nb::handle key) {
            const std::vector<ib::Index> indices = indices_of(x, key);
            return unlocked([&] { return x.at(indices); });
          },
          "key"_a.none())
      .def("__len__",
           [](const Array& x) {
             return x.ndim() != 0 ? x.shape(0) : throw ib::TypeError("an array of no axes has no length");
           })
      .def("item", item, "The only element, as a Python number.", nb::sig("def item(self) -> typing.Any"))
      .def("__bool__", converted<&PyBool_Type>, nb::sig("def __bool__(self) -> bool"))
      .def("__int__", converted<&PyLong_Type>, nb::sig("def __int__(self) -> int"))
      .def("__float__", converted<&PyFloat_Type>, nb::sig("def __float__(self) -> float"))
      .def("__complex__", converted<&PyComplex_Type>, nb::sig("def __complex__(self) -> complex"))
      .def(
          "__index__",
          [](const Input& x) {
            if (x.ndim() != 0 || !ib::can_cast(x.dtype(), x.dtype() == ib::uint64 ? ib::uint64 : ib::int64))
              throw ib::TypeError("only an integer array of no axes is an index");
            return item(x);
          },
          nb::sig("def __index__(self) -> int"))
      .def(
          "__copy__", [](const Array& x) { return x; }, Copies())
      .def(
          "__round__",
          [](nb::handle self, nb::handle digits) {
            return nb::module_::import_("builtins").attr("round")(self.attr("item")(), digits);
          },
          "ndigits"_a.none() = nb::none(), nb::sig("def __round__(self, ndigits: int | None = None) -> float"))
      .def("__format__",
           [](nb::handle self, const nb::str& spec) {
             return nb::len(spec) == 0 ? nb::str(self) : nb::str(self.attr("item")().attr("__format__")(spec));
           })
      .def(
          "__str__", [](const Input& x) { return to_string(x); }, Unlocked());

  module.def(
      "astype",
      [](const nb::typed<nb::object, Array>& self, ib::DType dtype, bool copy, const DeviceOption& device) {
        Input x;
        if (!nb::try_cast(self, x)) throw ib::TypeError("astype: it takes an array; make one with asarray");
        const ib::Device place = chosen(device).value_or(x.device());
        if (!copy && dtype == x.dtype() && place == x.device()) return self;
        return nb::typed<nb::object, Array>(nb::cast(unlocked([&] {
          return x.device().supports(dtype) ? ib::astype(x, dtype).to(place) : ib::astype(x.to(place), dtype);
        })));
      },
      "x"_a, "dtype"_a.noconvert(), nb::kw_only(), "copy"_a = true, "device"_a = nb::none(), Copies(),
      "`x` in another type. Integers wrap, and floats saturate to integers.");
  module.def(
      "finfo", [](const TypeLike& type) { return ib::finfo(type_of(type)); },
      "The range and precision of a float type.");
  module.def(
      "iinfo", [](const TypeLike& type) { return ib::iinfo(type_of(type)); }, "The range of an integer type.");
  module.def(
      "can_cast", [](const TypeLike& from, ib::DType to) { return ib::can_cast(type_of(from), to); },
      "Whether a type promotes to another of its family.");
  module.def("result_type", common_type, "The type that arrays, types and numbers promote to.",
             nb::sig("def result_type(*arrays_and_dtypes: Array | DType | complex) -> DType"));

  const auto of_arrays = [&]<class Result>(const char* name, Result (*function)(const std::vector<Array>&),
                                           const char* result, const char* meaning) {
    module.def(
        name,
        [=](const nb::args& given) { return unlocked([&, arrays = leaves_of(given)] { return function(arrays); }); },
        meaning, nb::sig((std::string("def ") + name + "(*arrays: object) -> " + result).c_str()));
  };
  of_arrays.operator()<void>(
      "eval", ib::eval, "None",
      "Enqueues the work that computes the arrays, which may be in trees. Results evaluated together share kernels.");
  of_arrays.operator()<void>("synchronize", ib::synchronize, "None",
                             "Evaluates the arrays and waits for their devices.");
  module.def(
      "explain",
      [](const nb::args& given, bool source) {
        return unlocked([&, arrays = leaves_of(given)] { return ib::explain(arrays, {source}); });
      },
      "arrays"_a, "source"_a = false,
      "Describes the launches that evaluating the arrays would make, and with `source` their kernels.",
      nb::sig("def explain(*arrays: object, source: bool = False) -> str"));
  module.def(
      "broadcast_arrays",
      [](const nb::args& given) {
        return tuple_of(unlocked([arrays = arrays_of(given)] { return ib::broadcast_arrays(arrays); }));
      },
      "The arrays, each broadcast to their common shape.",
      nb::sig("def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]"));
  module.def(
      "meshgrid",
      [](const nb::args& given, std::string_view indexing) {
        if (indexing != "xy" && indexing != "ij") throw ib::ValueError("meshgrid: indexing is 'xy' or 'ij'");
        return tuple_of(unlocked([&, arrays = arrays_of(given)] {
          return ib::meshgrid(arrays, {indexing == "xy" ? ib::GridIndexing::xy : ib::GridIndexing::ij});
        }));
      },
      "arrays"_a, "indexing"_a = "xy", "Coordinate grids from coordinate vectors.",
      nb::sig("def meshgrid(*arrays: Array, indexing: str = 'xy') -> tuple[Array, ...]"));
  module.def(
      "digest",
      [](nb::handle x) {
        if (!nb::isinstance<Array>(x) && !numpy::is_ndarray(x) && !numpy::is_scalar(x))
          return nb::cast<std::string>(nb::module_::import_("isobit._trees").attr("digest")(x));
        return unlocked([own = nb::isinstance<Array>(x) ? nb::cast<Array>(x) : numpy::array_of(x).value()] {
          return ib::digest(own);
        });
      },
      "A hash of the type, the shape and every bit, with all NaNs made alike. Of a tree, it also covers the paths, "
      "and any plain numbers and texts.");
  module.def(
      "_digest_by_names", [](const ib::NamedArrays& arrays) { return ib::digest(arrays); }, Unlocked());
  return array;
}

}  // namespace bindings
