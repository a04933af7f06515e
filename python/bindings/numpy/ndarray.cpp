// The type `isobit.numpy.ndarray`, with its attributes and conversions. Python adds the methods.
#include <Python.h>
#include <structmember.h>

#include "numpy/objects.hpp"

namespace bindings::numpy {
namespace {

NdArray own(PyObject* self) { return object_of(self).array; }

PyObject* create(PyTypeObject* /*type*/, PyObject* arguments, PyObject* keywords) {
  std::array<const char*, 4> names{"shape", "dtype", "order", nullptr};
  const char* order = nullptr;
  PyObject* shape = nullptr;
  PyObject* dtype = Py_None;
  if (PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$z:ndarray", const_cast<char**>(names.data()), &shape,
                                  &dtype, &order) == 0)
    return nullptr;
  return guarded([&] {
    return nb::module_::import_("isobit.numpy")
        .attr("zeros")(nb::handle(shape), nb::handle(dtype), order != nullptr ? order : "C");
  });
}

void destroy(PyObject* self) {
  Object& object = object_of(self);
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  object.array.~NdArray();
  Py_XDECREF(object.base);
  PyObject_Free(self);
  Py_DECREF(ndarray_type);
}

Py_ssize_t length(PyObject* self) {
  const np::Dims shape = object_of(self).array.shape();
  if (!shape.empty()) return shape[0];
  PyErr_SetString(PyExc_TypeError, "len() of unsized object");
  return -1;
}

PyObject* item_at(PyObject* self, Py_ssize_t position) {
  // Python has added the length to a negative one already.
  return guarded([&] { return checked(get_item(self, nb::int_(position < 0 ? PY_SSIZE_T_MAX : position).ptr())); });
}

PyObject* iterate(PyObject* self) {
  return guarded([&] {
    if (own(self).shape().empty()) throw ib::TypeError("iteration over a 0-d array");
    const nb::object positions = nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(length(self));
    return nb::handle(reinterpret_cast<PyObject*>(&PyMap_Type))(nb::handle(self).attr("__getitem__"), positions);
  });
}

template <PyTypeObject* Type>
PyObject* convert(PyObject* self) {
  return guarded([&] {
    const NdArray x = current(self);
    if (x.size() != 1) throw ib::TypeError("only arrays of one element can be converted to Python scalars");
    if (Type != &PyLong_Type && ib::detail::is_transforming()) ib::detail::check_constant(Type->tp_name, x.value());
    return nb::handle(reinterpret_cast<PyObject*>(Type))(as_scalar(x.item()).attr("item")());
  });
}

PyObject* as_index(PyObject* self) {
  const NdArray x = own(self);
  const ib::DTypeKind family = kind(x.dtype());
  if (x.shape().empty() && (family == ib::DTypeKind::signed_integer || family == ib::DTypeKind::unsigned_integer))
    return convert<&PyLong_Type>(self);
  PyErr_SetString(PyExc_TypeError, "only integer scalar arrays can be converted to a scalar index");
  return nullptr;
}

int truth(PyObject* self) {
  int answer = -1;
  guarded_status([&] {
    const NdArray x = current(self);
    if (x.size() == 0)
      throw ib::ValueError(
          "The truth value of an empty array is ambiguous. Use `array.size > 0` to check that an array is not empty.");
    if (x.size() != 1)
      throw ib::ValueError(
          "The truth value of an array with more than one element is ambiguous. Use a.any() or a.all()");
    answer = PyObject_IsTrue(as_scalar(x.item()).ptr());
  });
  return answer;
}

/// `get` takes the object and its array; and `set`, if there is one, the object and the value.
template <class Get, class Set = std::nullptr_t>
PyGetSetDef attribute(const char* name, const char* meaning, Get /*get*/, Set /*set*/ = nullptr) {
  setter write = nullptr;
  if constexpr (!std::is_null_pointer_v<Set>) {
    write = [](PyObject* self, PyObject* value, void* /*unused*/) {
      return guarded_status(
          [&] { value != nullptr ? Set()(self, value) : throw nb::attribute_error("cannot delete it"); });
    };
  }
  const getter read = [](PyObject* self, void* /*unused*/) { return guarded([&] { return Get()(self, own(self)); }); };
  return {name, read, write, meaning, nullptr};
}

PyGetSetDef* attributes() {
  using Self = nb::handle;
  static std::array all{
      attribute(
          "shape", "The size of each axis.", [](Self, const NdArray& x) { return as_tuple(x.shape()); },
          [](PyObject* self, Self shape) {
            NdArray view = np::reshape(own(self), dims_of(shape));
            if (view.memory() != own(self).memory())
              throw nb::attribute_error(
                  "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with the desired "
                  "shape.");
            object_of(self).array = std::move(view);
          }),
      attribute("strides", "The bytes from one element to the next along each axis.",
                [](Self, const NdArray& x) { return as_tuple(x.strides()); }),
      attribute("ndim", "The number of axes.", [](Self, const NdArray& x) { return nb::int_(x.shape().size()); }),
      attribute("size", "The number of elements.", [](Self, const NdArray& x) { return nb::int_(x.size()); }),
      attribute("dtype", "The type of the elements.",
                [](Self, const NdArray& x) { return nb::borrow(as_dtype(x.dtype())); }),
      attribute("device", "Where large operations on it run.",
                [](Self, const NdArray& x) { return nb::cast(x.device()); }),
      attribute("base", "The array that it is a view of, or None.",
                [](Self self, const NdArray&) {
                  return nb::borrow(object_of(self).base != nullptr ? object_of(self).base : Py_None);
                }),
      attribute("T", "A view with the axes reversed.",
                [](Self self, const NdArray& x) { return as_ndarray(np::transpose(x), self); }),
      attribute(
          "real", "A view of the real parts.",
          [](Self self, const NdArray& x) { return as_ndarray(np::real(x), self); },
          [](PyObject* self, Self value) { np::set(np::real(own(self)), {}, Held(value).argument); }),
      attribute(
          "imag", "A view of the imaginary parts.",
          [](Self self, const NdArray& x) { return as_ndarray(np::imag(x), self); },
          [](PyObject* self, Self value) {
            if (kind(own(self).dtype()) != ib::DTypeKind::complex_floating)
              throw ib::TypeError("array does not have imaginary part to set");
            np::set(np::imag(own(self)), {}, Held(value).argument);
          }),
      attribute(
          "_writeable", nullptr, [](Self, const NdArray& x) { return nb::bool_(x.is_writable()); },
          [](PyObject* self, Self value) {
            const NdArray x = own(self);
            const bool is_wanted = static_cast<bool>(nb::bool_(value));
            PyObject* const base = object_of(self).base;
            if (is_wanted && (object_of(self).is_number || (base != nullptr && !own(base).is_writable())))
              throw ib::ValueError("cannot set WRITEABLE flag to True of this array");
            object_of(self).array = np::strided(x, x.shape(), x.strides(), 0, is_wanted);
          }),
      attribute("_is_number", nullptr, [](Self self, const NdArray&) { return nb::bool_(object_of(self).is_number); }),
      attribute("_version", nullptr, [](Self, const NdArray& x) { return nb::int_(x.version()); }),
      PyGetSetDef{}};
  return all.data();
}

}  // namespace

nb::object make_ndarray_type() {
  static std::array members{
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(Object, weak_references), READONLY, nullptr},
      PyMemberDef{}};
  std::vector<PyType_Slot> slots = operator_slots();
  const auto add = [&](int number, auto* code) { slots.push_back({number, reinterpret_cast<void*>(code)}); };
  add(Py_tp_doc,
      const_cast<char*>("ndarray(shape, dtype=float)\n--\n\nAn array with NumPy's meaning, on isobit's engine."));
  add(Py_tp_new, create);
  add(Py_tp_dealloc, destroy);
  add(Py_tp_hash, PyObject_HashNotImplemented);
  add(Py_tp_iter, iterate);
  add(Py_tp_members, members.data());
  add(Py_tp_getset, attributes());
  add(Py_mp_length, length);
  add(Py_sq_length, length);
  add(Py_sq_item, item_at);
  add(Py_mp_subscript, get_item);
  add(Py_mp_ass_subscript, set_item);
  add(Py_nb_bool, truth);
  add(Py_nb_int, convert<&PyLong_Type>);
  add(Py_nb_float, convert<&PyFloat_Type>);
  add(Py_nb_index, as_index);
  slots.push_back({});
  PyType_Spec spec{"isobit.numpy.ndarray", sizeof(Object), 0, Py_TPFLAGS_DEFAULT, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  ndarray_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  type.attr("__complex__") = nb::cpp_function(
      [](nb::handle self) {
        return checked(convert<&PyComplex_Type>(nb::isinstance(self, reinterpret_cast<PyObject*>(ndarray_type))
                                                    ? self.ptr()
                                                    : throw ib::TypeError("it takes an ndarray")));
      },
      nb::is_method());
  return type;
}

}  // namespace bindings::numpy
