#include "assignment.hpp"

#include <unordered_set>

namespace bindings {
namespace {

/// Python objects that leave it when they die. The GIL guards it.
class Marked {
 public:
  bool contains(nb::handle object) const { return !objects_.empty() && objects_.contains(object.ptr()); }

  void add(nb::handle object) {
    if (!objects_.insert(object.ptr()).second) return;
    // The weak reference lives until its callback has run.
    nb::weakref(object, nb::cpp_function([this, address = object.ptr()](nb::handle reference) {
                  objects_.erase(address);
                  reference.dec_ref();
                }))
        .release();
  }

 private:
  std::unordered_set<PyObject*> objects_;
};

/// The variables among the arrays of no axes.
Marked variables;
/// What iterating over an array gave, or a reshape that was asked not to copy. In NumPy a write would reach that array.
Marked views;

bool has_no_axes(nb::handle object) {
  return object.is_valid() && nb::isinstance<ib::Array>(object) && nb::inst_ptr<ib::Array>(object)->ndim() == 0;
}

/// Whether nothing but the running expression refers to `object`.
bool is_temporary(nb::handle object) {
#if PY_VERSION_HEX >= 0x030E0000
  return PyUnstable_Object_IsUniqueReferencedTemporary(object.ptr()) != 0;
#else
  return Py_REFCNT(object.ptr()) == 1;
#endif
}

void assign(nb::pointer_and_handle<ib::Array> self, nb::handle key, nb::handle value) {
  if (is_temporary(self.h)) {
    throw ib::TypeError(
        "this write would be lost: a slice or a transpose is a new array, not a view. Write x[i, j] = value for "
        "x[i][j] = value, or give the array a name first.");
  }
  const std::vector<ib::Index> indices = indices_of(*self.p, key);
  const std::optional<Number> number = nb::isinstance<ib::Array>(value) ? std::nullopt : read_number(value);
  const ib::Array values = number ? ib::Array() : array_beside(*self.p, value, self.p->dtype());
  update(self.h, [&](ib::Array& x) { x.set(indices, number ? ib::Operand(*number) : ib::Operand(values)); });
}

}  // namespace

void update(nb::handle self, const std::function<void(ib::Array&)>& change) {
  if (views.contains(self)) {
    throw ib::TypeError(
        "this write would not reach the array that this one came from. Write to that one, as in x[i] = row, or write "
        "to a copy of this one.");
  }
  for (ib::Array& own = *nb::inst_ptr<ib::Array>(self);;) {
    const ib::Array before = own;
    ib::Array after = before;
    unlocked([&] { change(after); });
    if (!ib::detail::is_same(own, before)) continue;
    own = std::move(after);
    return;
  }
}

bool takes_writes(nb::handle array) { return !is_temporary(array) && !views.contains(array); }

nb::object as_view(nb::object array) {
  if (!has_no_axes(array)) views.add(array);
  return array;
}

bool is_variable(nb::handle array) { return !has_no_axes(array) || variables.contains(array); }

void mark_as_variables(nb::handle result) {
  if (has_no_axes(result)) return variables.add(result);
  if (!result.is_valid()) return;
  if (PyDict_Check(result.ptr())) mark_as_variables(nb::tuple(nb::borrow<nb::dict>(result).values()));
  if (!PyTuple_Check(result.ptr())) return;
  for (const nb::handle part : result) mark_as_variables(part);
}

void KeepsVariables::postcall(PyObject** arguments, std::size_t /*count*/, nb::handle result) {
  if (variables.contains(arguments[0])) mark_as_variables(result);
}

void bind_assignment(nb::module_& module, nb::class_<ib::Array>& array) {
  array.def("__setitem__", assign, "key"_a.none(), "value"_a,
            nb::sig("def __setitem__(self, key: object | None, value: object) -> None"));
  module.def(
      "_variable", [](nb::object x) { return x; }, Creates(), nb::sig("def _variable(x: Array, /) -> Array"));
  module.def("_variables_among", [](const nb::list& arrays) {
    std::vector<std::size_t> numbers;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (variables.contains(arrays[i])) numbers.push_back(i);
    }
    return numbers;
  });
  module.def("_row", as_view, nb::sig("def _row(x: Array, /) -> Array"));
  module.def("_copies", [](const ib::Arrays& arrays) { return arrays; });
  module.def("_replace", [](ib::Array& x, const ib::Array& expected, const ib::Array& value) {
    const bool is_unchanged = ib::detail::is_same(x, expected);
    if (is_unchanged) x = value;
    return is_unchanged;
  });
  module.def("_is_same", ib::detail::is_same);
}

}  // namespace bindings
