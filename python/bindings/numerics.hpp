// Python keeps the open `numerics` blocks in a context variable, so that each asyncio task has its own. The library's
// mode belongs to a thread, so each call into it enters the mode of the innermost block.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

#include <isobit/control.hpp>

namespace bindings {

/// Its value is a tuple of blocks, each of which is a tuple that starts with its mode's number.
inline PyObject* numerics_blocks = nullptr;

/// It is made and destroyed with the GIL.
class ContextNumerics {
 public:
  ContextNumerics() {
    PyObject* value = nullptr;
    if (PyContextVar_Get(numerics_blocks, nullptr, &value) != 0) throw nanobind::python_error();
    blocks_ = nanobind::steal(value);
    // In a call back from the library, the mode that it has entered meanwhile holds, as a gradient's rule needs.
    outer_ = std::exchange(entered, value);
    if (value == outer_ || value == nullptr || PyTuple_GET_SIZE(value) == 0) return;
    scope_.emplace(static_cast<isobit::Numerics>(nanobind::cast<int>(blocks_[PyTuple_GET_SIZE(value) - 1][0])));
  }
  ~ContextNumerics() { entered = outer_; }
  ContextNumerics(const ContextNumerics&) = delete;
  ContextNumerics& operator=(const ContextNumerics&) = delete;

 private:
  static inline thread_local PyObject* entered = nullptr;
  nanobind::object blocks_;
  PyObject* outer_;
  std::optional<isobit::NumericsScope> scope_;
};

}  // namespace bindings
