#include "assignment.hpp"

#include <unordered_set>

namespace bindings {
namespace {

/// The variables among the arrays of no axes. The GIL guards it.
std::unordered_set<PyObject*>& variables() {
  static auto* const objects = new std::unordered_set<PyObject*>;
  return *objects;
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
  update(*self.p, [&](ib::Array& x) { x.set(indices, number ? ib::Operand(*number) : ib::Operand(values)); });
}

}  // namespace

void update(ib::Array& self, const std::function<void(ib::Array&)>& change) {
  for (;;) {
    const ib::Array before = self;
    ib::Array after = before;
    unlocked([&] { change(after); });
    if (!ib::detail::is_same(self, before)) continue;
    self = std::move(after);
    return;
  }
}

bool is_variable(nb::handle array) {
  return nb::inst_ptr<ib::Array>(array)->ndim() != 0 || variables().contains(array.ptr());
}

void mark_as_variables(nb::handle result) {
  if (!result.is_valid()) return;
  if (PyDict_Check(result.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(result)) mark_as_variables(value);
  } else if (nb::isinstance<ib::Array>(result) && !is_variable(result)) {
    PyObject* const object = *variables().insert(result.ptr()).first;
    // The weak reference lives until its callback has run.
    nb::weakref(result, nb::cpp_function([object](nb::handle reference) {
                  variables().erase(object);
                  reference.dec_ref();
                }))
        .release();
  }
}

void bind_assignment(nb::module_& module, nb::class_<ib::Array>& array) {
  array.def("__setitem__", assign, "key"_a.none(), "value"_a,
            nb::sig("def __setitem__(self, key: object | None, value: object) -> None"));
  module.def(
      "_variable", [](nb::object x) { return x; }, Creates(), nb::sig("def _variable(x: Array, /) -> Array"));
  module.def("_is_variable", [](nb::pointer_and_handle<ib::Array> x) { return is_variable(x.h); });
  module.def("_assign", [](ib::Array& x, const ib::Array& value) { x = value; });
  module.def("_is_same", ib::detail::is_same);
}

}  // namespace bindings
