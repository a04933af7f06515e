#include <nanobind/stl/filesystem.h>

#include "arguments.hpp"

namespace bindings {
namespace {

namespace tune = ib::tune;

/// A Recording that `with` opens and closes.
struct RecordingBlock {
  std::optional<tune::Recording> recording = {};
  std::vector<std::string> workloads = {};
};

void bind_records(nb::module_& module) {
  nb::class_<tune::Record>(module, "Record", "One trial, as a line of a log holds it.")
      .def("__repr__", fields_text)
      .def_ro("workload", &tune::Record::workload)
      .def_ro("backend", &tune::Record::backend)
      .def_ro("hardware", &tune::Record::hardware)
      .def_ro("driver", &tune::Record::driver)
      .def_prop_ro("numerics", [](const tune::Record& record) { return name(record.numerics); })
      .def_prop_ro("choice", [](const tune::Record& record) { return to_string(record.choice); })
      .def_prop_ro("status", [](const tune::Record& record) { return name(record.status); })
      .def_ro("seconds", &tune::Record::seconds)
      .def_ro("message", &tune::Record::message)
      .def_ro("is_imported", &tune::Record::is_imported);
  nb::class_<tune::SkippedLine>(module, "SkippedLine", "A line of a file that gave no record.")
      .def("__repr__", fields_text)
      .def_ro("number", &tune::SkippedLine::number)
      .def_ro("reason", &tune::SkippedLine::reason);
  nb::class_<tune::Log>(module, "Log", "What a file held.")
      .def("__repr__", fields_text)
      .def_ro("records", &tune::Log::records)
      .def_ro("skipped", &tune::Log::skipped);
  nb::class_<RecordingBlock>(module, "Recording", "Inside `with`, lists the workloads of this thread's calls.")
      .def(nb::init<>())
      .def(
          "__enter__", [](RecordingBlock& block) -> RecordingBlock& { return block.recording.emplace(), block; },
          nb::rv_policy::none)
      .def(
          "__exit__",
          [](RecordingBlock& block, const nb::args&) {
            if (block.recording) block.workloads = block.recording->workloads();
            block.recording.reset();
          },
          nb::sig("def __exit__(self, *args: object) -> None"))
      .def_prop_ro(
          "workloads",
          [](const RecordingBlock& block) { return block.recording ? block.recording->workloads() : block.workloads; },
          "Each once, in the order of their first calls.");
}

}  // namespace

void bind_tune(nb::module_& package) {
  using Path = std::filesystem::path;
  using Progress = std::optional<nb::typed<nb::callable, void(tune::Record)>>;
  nb::module_ module = package.def_submodule("_tune");
  bind_records(module);
  module.def(
      "search",
      [](std::string_view workload, const DeviceOption& device, double seconds, std::optional<std::int64_t> trials,
         std::string_view fixed, const Progress& progress) {
        const auto report = [&](const tune::Record& record) {
          const WithGil held;
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
          if (progress) (*progress)(tune::Record(record));
        };
        return unlocked([&] {
          return tune::search(workload, {chosen(device), seconds, trials, tune::parse_choice(fixed), report});
        });
      },
      "workload"_a, nb::kw_only(), "device"_a = nb::none(), "seconds"_a = tune::SearchOptions().seconds,
      "trials"_a = nb::none(), "fixed"_a = "", "progress"_a = nb::none(),
      "Times ways to run a workload, appends each trial to the log, and returns the best. Only choices that agree with "
      "`fixed` are tried.");
  module.def(
      "log_path", [] { return Path(tune::log_path()); }, "The log that calls read and searches append to.");
  module.def(
      "set_log_path", [](const Path& path) { tune::set_log_path(path); }, "path"_a,
      "Changes that log for the whole process, and reads it afresh.");
  module.def(
      "read_log", [](const Path& path) { return tune::read_log(path); }, "path"_a, Unlocked(),
      "The records of a log, and the lines that are none.");
  module.def(
      "read_workloads", [](const Path& path) { return tune::read_workloads(path); }, "path"_a, Unlocked(),
      "The workloads of a log, or of a text file with one on each line.");
  module.def(
      "import_tvm", [](const Path& path, const DeviceOption& device) { return tune::import_tvm(path, chosen(device)); },
      "path"_a, nb::kw_only(), "device"_a = nb::none(), Unlocked(),
      "Appends the records of an AutoTVM log that fit the device.");
}

}  // namespace bindings
