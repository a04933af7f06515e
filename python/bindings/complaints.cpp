// nanobind answers wrong arguments with a list of signatures, and has no hook to change that. A wrapper in Python would
// slow every call. So each function's entry point is exchanged for one that calls it, and rewords that one error.
#include <unordered_map>

#include "arguments.hpp"

namespace bindings {
namespace {

/// The functions' own entry points. It is filled while the module is imported, and outlives every call.
auto& own_entries = *new std::unordered_map<PyObject*, vectorcallfunc>();

void reword(nb::handle function, PyObject* const* arguments, std::size_t count, PyObject* keywords) noexcept {
  nb::python_error original;
  try {
    const nb::str message(original.value());
    if (std::string_view(message.c_str()).find("(): incompatible function arguments.") != std::string_view::npos) {
      nb::list positional;
      nb::dict by_name;
      for (std::size_t i = 0; i < count; ++i) positional.append(nb::handle(arguments[i]));
      if (keywords != nullptr) {
        for (const nb::handle keyword : nb::handle(keywords)) by_name[keyword] = nb::handle(arguments[count++]);
      }
      const nb::object line =
          nb::module_::import_("isobit._complaints").attr("complaint")(function, positional, by_name);
      PyErr_SetObject(PyExc_TypeError, line.ptr());
      return;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the long message is better than none.
  }
  original.restore();
}

PyObject* call_and_reword(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  PyObject* const result = own_entries.find(function)->second(function, arguments, count, keywords);
  // The count's high bits are flags, of nanobind's as well as Python's.
  if (result == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0)
    reword(function, arguments, count & UINT32_MAX, keywords);
  return result;
}

}  // namespace

void shorten_complaints(nb::handle scope) {
  const auto is_ours = [](nb::handle name) {
    return std::string_view(nb::str(name).c_str()).find("_core") != std::string_view::npos;
  };
  for (const nb::handle member : scope.attr("__dict__").attr("values")()) {
    const std::string_view kind = Py_TYPE(member.ptr())->tp_name;
    if (kind == "nanobind.nb_func" || kind == "nanobind.nb_method") {
      auto& entry = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(member.ptr()) +
                                                       Py_TYPE(member.ptr())->tp_vectorcall_offset);
      if (own_entries.emplace(member.ptr(), entry).second) entry = call_and_reword;
    } else if (PyModule_Check(member.ptr())
                   ? is_ours(member.attr("__name__"))
                   : PyModule_Check(scope.ptr()) && member.is_type() && nb::type_check(member)) {
      shorten_complaints(member);
    }
  }
}

}  // namespace bindings
