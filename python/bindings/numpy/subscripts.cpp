// What stands between the brackets of `x[key]`.
#include "numpy/objects.hpp"
#include "position.hpp"

namespace bindings::numpy {
namespace {

/// Python's and NumPy's, but no bool and no array.
bool is_integer(PyObject* item) {
  return PyLong_CheckExact(item) || (!PySlice_Check(item) && PyIndex_Check(item) != 0 && !PyBool_Check(item) &&
                                     PySequence_Check(item) == 0 && !nb::isinstance<ib::Array>(item));
}

np::Subscript subscript_of(PyObject* item) {
  if (PySlice_Check(item)) {
    const auto end = [](PyObject* given) {
      return given == Py_None ? std::nullopt : std::optional(position_of(given));
    };
    const auto* range = reinterpret_cast<PySliceObject*>(item);
    return ib::slice(end(range->start), end(range->stop), end(range->step).value_or(1));
  }
  if (item == Py_None) return ib::newaxis;
  if (item == Py_Ellipsis) return ib::ellipsis;
  if (is_integer(item)) return position_of(item);
  if (!is_operand(item)) {
    throw ib::IndexError(
        "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays are valid "
        "indices");
  }
  NdArray array = array_of(item);
  return array.size() == 0 && (PyList_Check(item) || PyTuple_Check(item)) ? np::astype(array, ib::int64) : array;
}

class Key {
 public:
  Key(PyObject* const& key, std::size_t rank)
      : items_(PyTuple_Check(key) ? std::span<PyObject* const>(&PyTuple_GET_ITEM(key, 0), PyTuple_GET_SIZE(key))
                                  : std::span(&key, 1)),
        is_element_(items_.size() == rank && rank <= positions_.size() && std::ranges::all_of(items_, is_integer)) {
    if (is_element_) std::ranges::transform(items_, positions_.begin(), position_of);
  }

  /// Whether it is an integer for each axis.
  bool is_element() const { return is_element_; }
  np::Dims positions() const { return {positions_.data(), items_.size()}; }
  bool has_ellipsis() const { return std::ranges::count(items_, Py_Ellipsis) != 0; }

  /// Calls `use` with the subscripts.
  template <class Use>
  auto with_subscripts(Use use) const {
    std::array<np::Subscript, 4> few;
    std::vector<np::Subscript> many(items_.size() > few.size() ? items_.size() : 0);
    const std::span all(many.empty() ? few.data() : many.data(), items_.size());
    std::ranges::transform(items_, all.begin(), subscript_of);
    return use(all);
  }

 private:
  std::span<PyObject* const> items_;
  std::array<std::int64_t, 8> positions_{};
  bool is_element_;
};

}  // namespace

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const NdArray x = current(self);
    const Key given(key, x.shape().size());
    if (given.is_element() && !ib::detail::is_transforming()) return as_scalar(np::element(x, given.positions()));
    NdArray part = given.with_subscripts([&](std::span<const np::Subscript> all) { return np::at(x, all); });
    return part.shape().empty() && !given.has_ellipsis() ? as_result(std::move(part))
                                                         : as_ndarray(std::move(part), self);
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded_status([&] {
    if (value == nullptr) throw ib::ValueError("cannot delete array elements");
    const NdArray x = object_of(self).array;
    const Key given(key, x.shape().size());
    const Held held(value, x.dtype());
    if (given.is_element()) return np::set_element(x, given.positions(), held.argument);
    given.with_subscripts([&](std::span<const np::Subscript> all) { np::set(x, all, held.argument); });
  });
}

}  // namespace bindings::numpy
