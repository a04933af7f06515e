// The functions that `isobit.numpy` is composed from. python/_numpy.pyi describes them.
#include "numpy/objects.hpp"

namespace bindings {
namespace numpy {
namespace {

void translate_overflow(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const np::OverflowError& error) {
    PyErr_SetString(PyExc_OverflowError, error.what());
  }
}

/// It takes its operands with no tuple around them.
PyObject* call_function(PyObject* self, PyObject* const* operands, Py_ssize_t count) {
  return guarded([&] {
    const auto& function = *static_cast<const np::Function*>(PyCapsule_GetPointer(self, nullptr));
    if (count == 1) return as_result(function(std::array{Held(operands[0]).argument}));
    if (count == 2) return as_result(function(std::array{Held(operands[0]).argument, Held(operands[1]).argument}));
    throw ib::TypeError("it takes one or two operands");
  });
}

nb::object function_named(std::string_view name) {
  static PyMethodDef method{"function", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call_function)),
                            METH_FASTCALL, nullptr};
  const nb::capsule self(new np::Function(name), [](void* it) noexcept { delete static_cast<np::Function*>(it); });
  return checked(PyCFunction_New(&method, self.ptr()));
}

/// NumPy's ufuncs with what computes each, and the function that takes all other calls of `__array_ufunc__`.
nb::handle plain_ufuncs;
nb::handle any_ufunc;

/// `numpy.float64(2) * x` comes this way, so the plain call of two operands passes through no Python.
PyObject* array_ufunc(PyObject* self, PyObject* const* given, Py_ssize_t count, PyObject* keywords) {
  const auto is_plain = [](PyObject* operand) { return is_ndarray(operand) || is_scalar(operand); };
  if (count == 4 && keywords == nullptr && is_plain(given[2]) && is_plain(given[3]) && PyUnicode_Check(given[1]) &&
      PyUnicode_CompareWithASCIIString(given[1], "__call__") == 0) {
    if (PyObject* const function = PyDict_GetItem(plain_ufuncs.ptr(), given[0]))
      return PyObject_Vectorcall(function, given + 2, 2, nullptr);
  }
  return guarded([&] {
    return checked(PyObject_Vectorcall(checked(PyMethod_New(any_ufunc.ptr(), self)).ptr(), given, count, keywords));
  });
}

void take_ufuncs(const nb::dict& plain, const nb::callable& any) {
  static PyMethodDef method{"__array_ufunc__", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(array_ufunc)),
                            METH_FASTCALL | METH_KEYWORDS, nullptr};
  plain_ufuncs = plain.inc_ref();
  any_ufunc = any.inc_ref();
  nb::handle(reinterpret_cast<PyObject*>(ndarray_type)).attr(method.ml_name) =
      checked(PyDescr_NewMethod(ndarray_type, &method));
}

/// Throws NumPy's own error for an axis that is out of range.
void check_axis(std::int64_t axis, std::size_t rank) {
  if (axis >= -static_cast<std::int64_t>(rank) && axis < static_cast<std::int64_t>(rank)) return;
  const nb::object error = nb::module_::import_("numpy.exceptions").attr("AxisError");
  PyErr_SetObject(error.ptr(), error(axis, rank).ptr());
  throw nb::python_error();
}

nb::object reduced(std::string_view name, nb::handle given, nb::handle axis, nb::handle keepdims) {
  const auto reduction = named<np::Reduction>("the reduction", name,
                                              {"sum", "prod", "min", "max", "any", "all", "mean", "argmin", "argmax"});
  const NdArray x = array_of(given);
  const bool keeps = static_cast<bool>(nb::bool_(keepdims));
  if (axis.is_none()) return as_result(np::reduce(reduction, x, {}, keeps));
  const std::vector<std::int64_t> axes = dims_of(axis);
  // NumPy lets a number be reduced along its first axis.
  if (x.shape().empty() && axes.size() == 1 && (axes[0] == 0 || axes[0] == -1))
    return as_result(np::reduce(reduction, x));
  for (const std::int64_t each : axes) check_axis(each, x.shape().size());
  return as_result(np::reduce(reduction, x, axes, keeps));
}

void bind_arrays(nb::module_& module) {
  module.def(
      "asarray",
      [](nb::handle given, nb::handle dtype) {
        const std::optional<ib::DType> wanted = dtype.is_none() ? std::nullopt : std::optional(dtype_of(dtype));
        const NdArray x = array_of(given, wanted);
        if (wanted && x.dtype() != *wanted) return as_ndarray(np::astype(x, *wanted));
        return is_ndarray(given) ? nb::borrow(given) : as_ndarray(x);
      },
      "x"_a.none(), "dtype"_a = nb::none());
  module.def(
      "copy",
      [](nb::handle given) {
        const NdArray x = array_of(given);
        return as_ndarray(np::astype(x, x.dtype()));
      },
      "x"_a.none());
  module.def(
      "astype", [](nb::handle x, nb::handle dtype) { return as_ndarray(np::astype(array_of(x), dtype_of(dtype))); },
      "x"_a.none(), "dtype"_a.none());
  module.def(
      "full",
      [](nb::handle shape, nb::handle value, nb::handle dtype, const DeviceOption& device) {
        return as_ndarray(np::full(dims_of(shape), Held(value).argument, dtype_of(dtype), chosen(device)));
      },
      "shape"_a.none(), "value"_a.none(), "dtype"_a.none(), "device"_a = nb::none());
  module.def(
      "to_numpy",
      [](nb::handle given) {
        const NdArray x = array_of(given);
        if (ib::detail::is_transforming()) ib::detail::check_constant("NumPy", x.value());
        return as_real_array(x);
      },
      "x"_a.none());
  module.def(
      "value", [](nb::handle x) { return array_of(x).value(); }, "x"_a.none());
  module.def("wrap", [](const Input& x) { return as_ndarray(NdArray(x)); });
  module.def("result", [](const Input& x) { return as_result(NdArray(x)); });
  module.def(
      "concatenate",
      [](const nb::iterable& given, int axis) {
        std::vector<NdArray> arrays;
        for (const nb::handle x : given) arrays.push_back(array_of(x));
        if (!arrays.empty() && !arrays[0].shape().empty()) check_axis(axis, arrays[0].shape().size());
        return as_ndarray(np::concatenate(arrays, axis));
      },
      "arrays"_a, "axis"_a);
}

void bind_views(nb::module_& module) {
  module.def(
      "reshape", [](nb::handle x, nb::handle shape) { return as_ndarray(np::reshape(array_of(x), dims_of(shape)), x); },
      "x"_a.none(), "shape"_a.none());
  module.def(
      "transpose",
      [](nb::handle given, nb::handle axes) -> nb::object {
        const NdArray x = array_of(given);
        if (axes.is_none()) return as_ndarray(np::transpose(x), given);
        const std::vector<std::int64_t> order = dims_of(axes);
        for (const std::int64_t axis : order) check_axis(axis, x.shape().size());
        return as_ndarray(np::transpose(x, order), given);
      },
      "x"_a.none(), "axes"_a = nb::none());
  module.def(
      "strided",
      [](nb::handle given, nb::handle shape, nb::handle strides, std::int64_t offset, bool writeable) {
        const NdArray x = array_of(given);
        return as_ndarray(np::strided(x, dims_of(shape), dims_of(strides), offset, writeable && x.is_writable()),
                          given);
      },
      "x"_a.none(), "shape"_a.none(), "strides"_a, "offset"_a = 0, "writeable"_a = true);
  module.def("reinterpret",
             [](nb::handle x, nb::handle dtype) { return as_ndarray(np::reinterpret(array_of(x), dtype_of(dtype))); });
  module.def("extent", [](nb::handle given) {
    const NdArray x = array_of(given);
    return std::pair(reinterpret_cast<std::uintptr_t>(x.memory()), x.offset());
  });
}

}  // namespace

}  // namespace numpy

void bind_numpy(nb::module_& package) {
  using namespace numpy;
  nb::module_ module = package.def_submodule("_numpy");
  load_numpy();
  np::set_runner([](const std::function<void()>& work) { unlocked(std::cref(work)); });
  nb::register_exception_translator(translate_overflow);
  module.attr("ndarray") = make_ndarray_type();
  bind_arrays(module);
  bind_views(module);
  module.def("function", function_named);
  module.def("take_ufuncs", take_ufuncs);
  module.def(
      "where",
      [](nb::handle condition, nb::handle a, nb::handle b) {
        return as_ndarray(np::where(Held(condition).argument, Held(a).argument, Held(b).argument));
      },
      "condition"_a.none(), "a"_a.none(), "b"_a.none());
  module.def("matmul", product_of, "a"_a.none(), "b"_a.none());
  module.def("reduce", reduced, "name"_a, "x"_a.none(), "axis"_a = nb::none(), "keepdims"_a.none() = false);
}

}  // namespace bindings
