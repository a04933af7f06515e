#include "numpy/objects.hpp"

#include <cstring>

namespace bindings::numpy {
namespace {

using np::Strength;

/// They are never freed.
struct Numpy {
  struct Type {
    ib::DType dtype;
    PyTypeObject* scalar;
    nb::handle descriptor;
  };
  std::vector<Type> types;  // The commonest first.
  std::array<const Type*, 15> by_dtype{};
  nb::handle module, ndarray, dtype, asarray, empty, true_, false_;
} numpy;

/// NumPy's C API has the value of a scalar follow the object's header.
void* value_in(PyObject* scalar) { return scalar + 1; }

std::optional<np::Argument> number_of(PyObject* given) {
  PyTypeObject* const type = Py_TYPE(given);
  if (type == &PyFloat_Type) return np::Argument(PyFloat_AS_DOUBLE(given));
  for (const Numpy::Type& known : type == &PyLong_Type ? std::span<Numpy::Type>() : std::span(numpy.types)) {
    if (type == known.scalar) return np::Argument({value_in(given), known.dtype}, Strength::typed);
  }
  if (!PyLong_Check(given) && !PyFloat_Check(given) && !PyComplex_Check(given)) return {};
  if (const std::optional<Number> number = read_number(given))
    return np::Argument(*number, PyBool_Check(given) ? Strength::typed : Strength::weak);
  const double near = PyLong_AsDouble(given);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return np::Argument(near, Strength::huge);
}

bool is_list(nb::handle given) { return PyList_Check(given.ptr()) || PyTuple_Check(given.ptr()); }

bool has_arrays(nb::handle list, int depth) {
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(list.ptr()), PySequence_Fast_GET_SIZE(list.ptr()))) {
    if (PyFloat_CheckExact(item) || PyLong_CheckExact(item)) continue;
    if (is_list(item) ? depth < 32 && has_arrays(item, depth + 1) : is_ndarray(item) || nb::isinstance<ib::Array>(item))
      return true;
  }
  return false;
}

/// Through NumPy the arrays in a list would be evaluated, and lose their gradients.
NdArray stacked(nb::handle list, const std::optional<ib::DType>& dtype) {
  std::vector<NdArray> rows;
  for (const nb::handle item : nb::tuple(list)) {
    const NdArray row = array_of(item, dtype);
    std::vector<std::int64_t> shape{1};
    shape.insert(shape.end(), row.shape().begin(), row.shape().end());
    if (!rows.empty() && !std::ranges::equal(shape, rows[0].shape()))
      throw ib::ValueError("setting an array element with a sequence: the items of the list differ in shape");
    rows.push_back(np::reshape(dtype && row.dtype() != *dtype ? np::astype(row, *dtype) : row, shape));
  }
  return np::concatenate(rows, 0);
}

class Buffer {
 public:
  explicit Buffer(nb::handle array, int flags = PyBUF_ND) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  ~Buffer() { PyBuffer_Release(&view_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void* data() const { return view_.buf; }
  bool is_packed() const { return PyBuffer_IsContiguous(&view_, 'C') != 0; }
  /// Of a vector.
  std::vector<char> packed() const {
    std::vector<char> bytes(view_.len);
    for (Py_ssize_t i = 0; i < view_.shape[0]; ++i)
      std::memcpy(&bytes[i * view_.itemsize], static_cast<const char*>(view_.buf) + i * view_.strides[0],
                  view_.itemsize);
    return bytes;
  }
  np::Dims shape() const { return {view_.shape, static_cast<std::size_t>(view_.ndim)}; }

 private:
  Py_buffer view_{};
};

/// Of one of NumPy's vectors or packed arrays, with no call of Python's. Loops that mix the two kinds make many.
std::optional<NdArray> from_plain_array(nb::handle given) {
  if (!given.type().is(numpy.ndarray)) return {};
  static const nb::handle name = PyUnicode_InternFromString("dtype");
  const nb::object descriptor = given.attr(name);
  const auto known =
      std::ranges::find_if(numpy.types, [&](const Numpy::Type& it) { return descriptor.is(it.descriptor); });
  if (known == numpy.types.end()) return {};
  const Buffer buffer(given, PyBUF_STRIDES);
  if (buffer.is_packed()) return np::from_host(buffer.data(), buffer.shape(), known->dtype);
  if (buffer.shape().size() != 1) return {};
  return np::from_host(buffer.packed().data(), buffer.shape(), known->dtype);
}

NdArray through_numpy(nb::handle given, const std::optional<ib::DType>& dtype) {
  if (std::optional<NdArray> x = from_plain_array(given)) return *std::move(x);
  if (!given.type().is(numpy.ndarray) && !is_list(given) && nb::isinstance(given, numpy.ndarray) &&
      nb::hasattr(given, "mask"))
    throw ib::TypeError("isobit.numpy has no masked arrays, and the mask would be lost; pass filled() or data");
  const nb::object array = numpy.asarray(given, dtype && is_list(given) ? as_dtype(*dtype) : nb::none());
  // Text and objects may yet be numbers.
  const bool is_number =
      std::string_view("biufc").find(nb::str(array.attr("dtype").attr("kind")).c_str()) != std::string_view::npos;
  const ib::DType own = dtype && !is_number ? *dtype : dtype_of(array.attr("dtype"));
  const bool is_by_columns = !is_list(given) && nb::cast<bool>(array.attr("flags").attr("fnc"));
  const Buffer buffer(numpy.asarray(is_by_columns ? array.attr("T") : array, as_dtype(own), "C"));
  const NdArray x = np::from_host(buffer.data(), buffer.shape(), own);
  return is_by_columns ? np::transpose(x) : x;
}

}  // namespace

void load_numpy() {
  numpy.module = nb::module_::import_("numpy").release();
  const auto kept = [](const char* name) { return nb::object(numpy.module.attr(name)).release(); };
  numpy.ndarray = kept("ndarray");
  numpy.dtype = kept("dtype");
  numpy.asarray = kept("asarray");
  numpy.empty = kept("empty");
  numpy.true_ = kept("True_");
  numpy.false_ = kept("False_");
  for (const char* name : {"float64", "int64", "float32", "int32", "bool", "complex128", "uint8", "uint32", "uint64",
                           "complex64", "int8", "int16", "uint16", "float16", "longlong", "ulonglong"}) {
    if (reinterpret_cast<PyTypeObject*>(kept(name).ptr())->tp_basicsize < static_cast<Py_ssize_t>(sizeof(PyObject) + 8))
      throw ib::Error("this NumPy lays its scalars out in another way");
    nb::object descriptor = numpy.dtype(name);
    const ib::DType dtype = ib::parse_dtype(nb::str(descriptor.attr("name")).c_str());
    numpy.types.push_back({dtype, reinterpret_cast<PyTypeObject*>(kept(name).ptr()), descriptor.release()});
  }
  for (auto type = numpy.types.rbegin(); type != numpy.types.rend(); ++type)
    numpy.by_dtype[static_cast<int>(type->dtype)] = &*type;
}

nb::object as_ndarray(NdArray x, nb::handle source) {
  Object* const made = PyObject_New(Object, ndarray_type);
  if (made == nullptr) throw nb::python_error();
  const bool is_view = source.is_valid() && is_ndarray(source) && object_of(source).array.memory() == x.memory();
  new (&made->array) NdArray(std::move(x));
  made->base =
      !is_view ? nullptr : Py_NewRef(object_of(source).base != nullptr ? object_of(source).base : source.ptr());
  made->weak_references = nullptr;
  made->is_number = false;
  return nb::steal(&made->head);
}

nb::object as_result(NdArray x) {
  if (!x.shape().empty()) return as_ndarray(std::move(x));
  if (!ib::detail::is_transforming()) return as_scalar(x.item());
  nb::object result = as_ndarray(np::strided(np::astype(x, x.dtype()), {}, {}, 0, false));
  object_of(result).is_number = true;
  return result;
}

nb::object as_scalar(const ib::Scalar& number) {
  if (number.dtype() == ib::bool_)
    return nb::borrow(*static_cast<const char*>(number.data()) != 0 ? numpy.true_ : numpy.false_);
  PyTypeObject* const type = numpy.by_dtype[static_cast<int>(number.dtype())]->scalar;
  nb::object scalar = checked(PyObject_New(PyObject, type));
  // Each has room for one word, or two.
  std::memcpy(value_in(scalar.ptr()), number.data(), 8);
  if (number.dtype() == ib::complex128) std::memcpy(value_in(scalar.ptr()), number.data(), 16);
  return scalar;
}

nb::handle as_dtype(ib::DType dtype) { return numpy.by_dtype[static_cast<int>(dtype)]->descriptor; }

nb::object as_real_array(const NdArray& x) {
  nb::object array = numpy.empty(as_tuple(x.shape()), as_dtype(x.dtype()));
  x.to_host(Buffer(array).data());
  return array;
}

ib::DType dtype_of(nb::handle given) {
  for (const Numpy::Type& known : numpy.types) {
    if (given.is(known.descriptor) || given.ptr() == reinterpret_cast<PyObject*>(known.scalar)) return known.dtype;
  }
  if (given.ptr() == reinterpret_cast<PyObject*>(&PyFloat_Type)) return ib::float64;
  const nb::object descriptor =
      numpy.dtype(given.type().is(nb::type<ib::DType>()) ? nb::object(nb::str(given)) : nb::borrow(given));
  const nb::object scalar = descriptor.attr("type");
  for (const Numpy::Type& known : numpy.types) {
    if (scalar.ptr() == reinterpret_cast<PyObject*>(known.scalar)) return known.dtype;
  }
  throw ib::TypeError(std::string("isobit.numpy has no ") + nb::repr(descriptor).c_str() +
                      ": it holds bools and numbers of up to 64 bits, and no strings, dates, records or objects");
}

NdArray array_of(nb::handle given, const std::optional<ib::DType>& dtype) {
  if (is_ndarray(given)) return current(given);
  if (const std::optional<np::Argument> number = number_of(given.ptr());
      number && (dtype || number->strength != Strength::huge))
    return np::full(
        {}, *number,
        number->strength == Strength::typed ? number->number.dtype() : dtype.value_or(number->number.dtype()));
  if (given.is_none() && !dtype) throw ib::TypeError("None is no number, and isobit.numpy has no arrays of objects");
  if (Input x; nb::try_cast(given, x, false)) return NdArray(x);
  return is_list(given) && has_arrays(given, 0) ? stacked(given, dtype) : through_numpy(given, dtype);
}

std::vector<std::int64_t> dims_of(nb::handle given) {
  const auto integer = [](nb::handle item) {
    const Py_ssize_t value = PyNumber_AsSsize_t(item.ptr(), PyExc_ValueError);
    return value == -1 && PyErr_Occurred() != nullptr ? throw nb::python_error() : value;
  };
  if (PySequence_Check(given.ptr()) == 0 || (is_ndarray(given) && object_of(given).array.shape().empty()))
    return {integer(given)};
  std::vector<std::int64_t> dims;
  for (const nb::handle item : nb::tuple(given)) dims.push_back(integer(item));
  return dims;
}

nb::tuple as_tuple(np::Dims dims) {
  auto tuple = nb::borrow<nb::tuple>(checked(PyTuple_New(std::ssize(dims))));
  for (std::size_t i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(dims[i])).release().ptr());
  return tuple;
}

Held::Held(nb::handle given, const std::optional<ib::DType>& dtype) {
  if (const std::optional<np::Argument> number = is_ndarray(given) ? std::nullopt : number_of(given.ptr())) {
    argument = *number;
  } else {
    argument = array_.emplace(array_of(given, dtype));
  }
}

bool is_scalar(nb::handle given) {
  return std::ranges::count(numpy.types, Py_TYPE(given.ptr()), &Numpy::Type::scalar) != 0;
}

bool is_operand(nb::handle given) {
  PyObject* const object = given.ptr();
  if (is_ndarray(given) || PyFloat_Check(object) || PyLong_Check(object) || number_of(object) || is_list(given) ||
      PyRange_Check(object))
    return true;
  // A data frame or a sparse matrix keeps its own meaning.
  return nb::isinstance<ib::Array>(given) ||
         (nb::hasattr(given, "__array__") &&
          nb::cast<double>(nb::getattr(given, "__array_priority__", nb::float_(0.0))) <= 0 &&
          !nb::getattr(given.type(), "__array_ufunc__", nb::bool_(true)).is_none());
}

void set_current_error() noexcept {
  // Only nanobind's own calls reach its translators.
  const auto rethrow = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
  Py_XDECREF(PyObject_CallNoArgs(nb::cpp_function(rethrow).ptr()));
}

}  // namespace bindings::numpy
