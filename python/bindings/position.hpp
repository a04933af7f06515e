#pragma once

#include "arguments.hpp"

namespace bindings {

/// Python's ints have no limit, and any that is past 64 bits means the same to an index as the last that is not.
inline std::int64_t position_of(nb::handle object) {
  if (int overflow = 0; PyLong_CheckExact(object.ptr())) {
    const std::int64_t plain = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow == 0 && plain != INT64_MIN) return plain;
  }
  const Py_ssize_t position = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(position, -PY_SSIZE_T_MAX);
}

}  // namespace bindings
