// Python's objects as `numpy::NdArray` and back. The types and the scalars are NumPy's own. Programs call these a
// million times a second, so they use Python's C API, with no dispatch over signatures.
#pragma once

#include <algorithm>

#include <isobit/ndarray.hpp>

#include "arguments.hpp"

namespace bindings::numpy {

namespace np = isobit::numpy;
using np::NdArray;

/// An `isobit.numpy.ndarray`.
struct Object {
  PyObject head;
  NdArray array;
  PyObject* base;  ///< The array that it is a view of, or null.
  PyObject* weak_references;
  bool is_number;  ///< It stands for a scalar inside a transform, so `+=` makes a new one.
};

inline PyTypeObject* ndarray_type = nullptr;

inline bool is_ndarray(nb::handle object) { return Py_TYPE(object.ptr()) == ndarray_type; }
inline Object& object_of(nb::handle self) { return *reinterpret_cast<Object*>(self.ptr()); }

/// The array of an ndarray whose elements are about to be read.
inline const NdArray& current(nb::handle self) {
  np::refresh(object_of(self).array);
  return object_of(self).array;
}

/// Looks up NumPy's types.
void load_numpy();

/// If it is a view of the memory of `source`, that gives it its base.
nb::object as_ndarray(NdArray x, nb::handle source = {});
/// A scalar if it has no axes.
nb::object as_result(NdArray x);
nb::object as_scalar(const ib::Scalar& number);
nb::handle as_dtype(ib::DType dtype);
nb::object as_real_array(const NdArray& x);

/// Of whatever `numpy.dtype` takes.
ib::DType dtype_of(nb::handle given);
/// Of anything like an array. Lists are read in `dtype`, if there is one; arrays keep their own.
NdArray array_of(nb::handle given, const std::optional<ib::DType>& dtype = {});

/// Sizes or axes, from an integer or a sequence of them.
std::vector<std::int64_t> dims_of(nb::handle given);
nb::tuple as_tuple(np::Dims dims);

/// An operand, and the array that it refers to. The object's own may be replaced while the GIL is released.
class Held {
 public:
  explicit Held(nb::handle given, const std::optional<ib::DType>& dtype = {});
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

  np::Argument argument = false;

 private:
  std::optional<NdArray> array_;
};

/// Whether it is one of NumPy's scalars.
bool is_scalar(nb::handle given);
/// Whether an operator takes it, and need not leave the work to it.
bool is_operand(nb::handle given);

/// Sets Python's error from the exception that is being handled.
void set_current_error() noexcept;

/// For a slot of a type, through which no exception may pass.
template <class Body>
PyObject* guarded(Body body) noexcept {
  try {
    return nb::object(body()).release().ptr();
  } catch (...) {
    set_current_error();
    return nullptr;
  }
}

template <class Body>
int guarded_status(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (...) {
    set_current_error();
    return -1;
  }
}

inline nb::object checked(PyObject* result) { return result != nullptr ? nb::steal(result) : throw nb::python_error(); }

PyObject* get_item(PyObject* self, PyObject* key);
int set_item(PyObject* self, PyObject* key, PyObject* value);
/// `a @ b`.
nb::object product_of(nb::handle a, nb::handle b);
/// The slots of the operators.
std::vector<PyType_Slot> operator_slots();
nb::object make_ndarray_type();

}  // namespace bindings::numpy

namespace bindings {
void bind_numpy(nb::module_& package);
}  // namespace bindings
