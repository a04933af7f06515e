// Writes to a Python array: `x[i] = value` and `x += value`.
#pragma once

#include "arguments.hpp"

namespace bindings {

/// Gives `self` the array that `change` makes of its own. That runs without the GIL, so if another thread has written
/// meanwhile, it runs again on what that thread left.
void update(nb::handle self, const std::function<void(ib::Array&)>& change);

/// Whether `+=` and its kin change this object, or make a new one as they do of a number.
///
/// As in NumPy, an element or a reduction, such as `x[i]` or `sum(x)`, stands for a number: after
/// `history.append(total); total += x[i]` the list holds the old total. An array of no axes that was created, such as a
/// model's bias, is a variable, and so is what element-wise work makes of it.
bool is_variable(nb::handle array);

/// Makes the arrays of no axes in `result`, which may be in dicts and tuples, variables.
void mark_as_variables(nb::handle result);

/// For a function that creates arrays.
struct MakesVariables {
  static void precall(PyObject** /*arguments*/, std::size_t /*count*/, nb::detail::cleanup_list* /*cleanup*/) {}
  static void postcall(PyObject** /*arguments*/, std::size_t /*count*/, nb::handle result) {
    mark_as_variables(result);
  }
};
using Creates = nb::call_policy<MakesVariables>;

/// For a function whose result is a variable if its first argument is one.
struct KeepsVariables : MakesVariables {
  static void postcall(PyObject** arguments, std::size_t count, nb::handle result);
};
using Copies = nb::call_policy<KeepsVariables>;

void bind_assignment(nb::module_& module, nb::class_<ib::Array>& array);
/// It comes after `__getitem__` and `__setitem__` are bound.
void bind_elements(nb::handle array);

/// False if a write to it would be lost, and so is an error.
bool takes_writes(nb::handle array);

/// Makes a write to `array` an error, where a NumPy user would expect it to reach the array that it came from.
nb::object as_view(nb::object array);

}  // namespace bindings
