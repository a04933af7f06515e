// `x[i]` and `x[i] = value` of one element take less time than finding and calling their methods does. So the type's
// slots try those first, and leave all else to the methods.
#include "assignment.hpp"

namespace bindings {
namespace {

std::optional<std::int64_t> position_in(PyObject* self, PyObject* item) {
  if (Py_TYPE(item) == Py_TYPE(self) && nb::inst_ready(item))
    return ib::detail::known_position(*nb::inst_ptr<ib::Array>(item));
  if (!PyLong_CheckExact(item)) return {};
  int overflow = 0;
  const std::int64_t position = PyLong_AsLongLongAndOverflow(item, &overflow);
  return overflow == 0 ? std::optional(position) : std::nullopt;
}

/// A key that is a few plain ints, or elements that are known. It is false for any other.
class Positions {
 public:
  Positions(PyObject* self, PyObject* key) {
    const bool is_tuple = PyTuple_CheckExact(key);
    const std::size_t count = is_tuple ? PyTuple_GET_SIZE(key) : 1;
    if (count > values_.size()) return;
    for (std::size_t i = 0; i < count; ++i) {
      PyObject* const item = is_tuple ? PyTuple_GET_ITEM(key, i) : key;
      const std::optional<std::int64_t> position = position_in(self, item);
      if (!position) return;
      values_[i] = *position;
    }
    count_ = count;
  }

  explicit operator bool() const { return count_ != 0; }
  std::span<const std::int64_t> operator*() const { return {values_.data(), count_}; }

 private:
  std::array<std::int64_t, 4> values_{};
  std::size_t count_ = 0;
};

PyMappingMethods by_methods;

/// Null if it takes the method, which also reports any error.
PyObject* read_element(PyObject* self, PyObject* key) try {
  const Positions positions(self, key);
  if (!positions || !nb::inst_ready(self)) return nullptr;
  std::optional<ib::Array> element = ib::detail::element_at(*nb::inst_ptr<ib::Array>(self), *positions);
  if (!element) return nullptr;
  nb::object result = nb::inst_alloc(Py_TYPE(self));
  new (nb::inst_ptr<ib::Array>(result)) ib::Array(*std::move(element));
  nb::inst_mark_ready(result);
  return result.release().ptr();
} catch (const std::exception&) {
  return nullptr;
}

bool write_element(PyObject* self, PyObject* key, PyObject* value) try {
  const Positions positions(self, key);
  if (!positions || value == nullptr || !nb::inst_ready(self) || !takes_writes(self)) return false;
  ib::Array& x = *nb::inst_ptr<ib::Array>(self);
  if (Py_TYPE(value) == Py_TYPE(self))
    return nb::inst_ready(value) && ib::detail::set_element(x, *positions, *nb::inst_ptr<ib::Array>(value));
  const std::optional<Number> number = PyFloat_Check(value) || PyLong_Check(value) ? read_number(value) : std::nullopt;
  return number && ib::detail::set_element(x, *positions, *number);
} catch (const std::exception&) {
  return false;
}

}  // namespace

void bind_elements(nb::handle array) {
  PyMappingMethods& slots = *reinterpret_cast<PyTypeObject*>(array.ptr())->tp_as_mapping;
  by_methods = slots;
  slots.mp_subscript = [](PyObject* self, PyObject* key) {
    PyObject* const element = read_element(self, key);
    return element != nullptr ? element : by_methods.mp_subscript(self, key);
  };
  slots.mp_ass_subscript = [](PyObject* self, PyObject* key, PyObject* value) {
    return write_element(self, key, value) ? 0 : by_methods.mp_ass_subscript(self, key, value);
  };
}

}  // namespace bindings
