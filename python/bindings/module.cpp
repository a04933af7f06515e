// The module, its errors, and its numbers.
#include <chrono>

#include "assignment.hpp"
#include "numpy/objects.hpp"

namespace bindings {
namespace {

/// A message may quote a file's bytes, which need not be UTF-8.
void set_error(PyObject* type, const std::exception& error) { PyErr_Format(type, "%s", error.what()); }

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ib::ValueError& error) {
    set_error(PyExc_ValueError, error);
  } catch (const ib::TypeError& error) {
    set_error(PyExc_TypeError, error);
  } catch (const ib::IndexError& error) {
    set_error(PyExc_IndexError, error);
  } catch (const ib::MemoryError& error) {
    set_error(PyExc_MemoryError, error);
  } catch (const ib::FileError& error) {
    // With a number, OSError makes its own subclass, such as FileNotFoundError.
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(PyExc_OSError,
                    (error.error_number() == 0 ? message : nb::make_tuple(error.error_number(), message)).ptr());
  }
}

/// Runs Python's signal handlers, but seldom enough that waiting for the GIL costs little.
void answer_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last;
  if (Clock::now() - last < std::chrono::milliseconds(50)) return;
  const WithGil held;
  last = Clock::now();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

std::optional<Number> read_builtin_number(PyObject* object) {
  if (PyBool_Check(object)) return Number(object == Py_True);
  if (PyFloat_Check(object)) return Number(PyFloat_AsDouble(object));
  if (PyComplex_Check(object))
    return Number(std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)));
  if (!PyLong_Check(object)) return {};
  int overflow = 0;
  const std::int64_t whole = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return Number(whole);
  const std::uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return Number(large);
  PyErr_Clear();
  return {};
}

}  // namespace

std::optional<Number> read_number(nb::handle object) noexcept try {
  if (std::optional<Number> number = read_builtin_number(object.ptr())) return number;
  if (!nb::isinstance(object, nb::module_::import_("numpy").attr("generic"))) return {};
  return read_builtin_number(object.attr("item")().ptr());
} catch (const nb::python_error&) {
  return {};
}

}  // namespace bindings

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace bindings;
  // Python does not free what is still reachable at exit, which is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  const nb::exception<ib::DeviceError> device_error(module, "DeviceError", PyExc_RuntimeError);
  const nb::exception<ib::DistributedError> distributed_error(module, "DistributedError", PyExc_RuntimeError);
  device_error.attr("__doc__") = "A device or its driver has failed, or cannot do what was asked.";
  distributed_error.attr("__doc__") = "The ranks disagree, or one of them has failed or has not answered in time.";
  ib::set_interrupt_check(answer_signals);
  // Any thread may import the module. This runs on the one that ends Python.
  Py_AtExit(ib::expect_exit);
  bind_control(module);
  nb::class_<ib::Array> array = bind_array(module);
  bind_assignment(module, array);
  bind_elements(array);
  bind_elementwise(module, array);
  bind_methods(array);
  bind_creation(module);
  bind_distributions(module);
  bind_numbers(module);
  bind_files(module);
  bind_manipulation(module);
  bind_reduction(module);
  bind_sorting(module);
  bind_numerical(module);
  bind_exchange(module, array);
  bind_algebra(module, array);
  bind_image(module);
  bind_signal(module);
  bind_lanes(module);
  bind_nn(module);
  bind_onnx(module);
  bind_distributed(module);
  bind_sparse(module);
  bind_tune(module);
  bind_transforms(module);
  shorten_complaints(module);
  bind_numpy(module);
}
