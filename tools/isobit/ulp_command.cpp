// `isobit ulp`: from its options to a plan, and from the findings to an exit status.
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include <isobit/error.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "ulp/audit.hpp"
#include "ulp/page.hpp"

namespace tool {
namespace {

constexpr std::int64_t most_samples = 100'000'000;

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

std::vector<const ulp::Subject*> chosen_subjects(const std::vector<std::string>& names) {
  std::vector<const ulp::Subject*> chosen;
  std::string known;
  for (const ulp::Subject& subject : ulp::all_subjects()) {
    if (names.empty()) chosen.push_back(&subject);
    known += fmt::format(" {}", subject.name);
  }
  for (const std::string& name : names) {
    const auto found = std::ranges::find(ulp::all_subjects(), name, &ulp::Subject::name);
    if (found == ulp::all_subjects().end())
      throw std::invalid_argument(fmt::format("\"{}\" is not audited; choose from{}", name, known));
    add_once(chosen, &*found);
  }
  return chosen;
}

std::vector<ib::DType> chosen_dtypes(const std::vector<std::string>& names) {
  constexpr std::array floating{ib::float16, ib::bfloat16, ib::float32, ib::float64, ib::complex64, ib::complex128};
  std::vector<ib::DType> chosen;
  for (const std::string& name : names) {
    const auto is_meant = [&](ib::DType dtype) { return name == "all" || name == ib::name(dtype); };
    if (std::ranges::none_of(floating, is_meant))
      throw std::invalid_argument(fmt::format(
          "--dtype: \"{}\" is none of float16, bfloat16, float32, float64, complex64, complex128 and all", name));
    for (const ib::DType dtype : floating) {
      if (is_meant(dtype)) add_once(chosen, dtype);
    }
  }
  return chosen;
}

ulp::Plan make_plan(const UlpOptions& options) {
  if (options.samples < 0 || options.samples > most_samples)
    throw std::invalid_argument(fmt::format("--samples: {} is not from 0 to {}", options.samples, most_samples));
  ulp::Plan plan{chosen_subjects(options.functions),
                 chosen_dtypes(options.dtypes),
                 {},
                 chosen_numerics(options.numerics),
                 options.samples,
                 options.exhaustive};
  const auto is_real = [](ib::DType dtype) { return kind(dtype) == ib::DTypeKind::real_floating; };
  for (const ulp::Subject* subject : plan.subjects) {
    if (!options.functions.empty() && subject->complex == nullptr && std::ranges::none_of(plan.dtypes, is_real))
      throw std::invalid_argument(fmt::format("{} has no complex form; choose a real --dtype", subject->name));
  }
  if (plan.exhaustive &&
      (std::ranges::none_of(plan.subjects, [](const ulp::Subject* it) { return it->real.arity == 1; }) ||
       std::ranges::none_of(plan.dtypes, [](ib::DType dtype) { return itemsize(dtype) <= 4; })))
    throw std::invalid_argument("--exhaustive needs a function of one argument, and float32 or a 16-bit type");
  plan.devices = chosen_devices(options.devices);
  return plan;
}

int run_piglit(const UlpOptions& options, const Output& output) {
  std::vector<ib::Device> devices =
      chosen_devices(options.devices.empty() ? std::vector<std::string>{"opencl"} : options.devices);
  const auto is_other = [](const ib::Device& device) { return device.info().backend != "opencl"; };
  if (std::ranges::count(options.devices, "all") != 0) std::erase_if(devices, is_other);
  if (devices.empty() || std::ranges::any_of(devices, is_other))
    throw std::invalid_argument(
        "--piglit runs OpenCL source, so it needs an OpenCL device; `isobit devices` lists them");

  std::vector<PiglitRun> runs;
  bool failed = false;
  for (const ib::Device& device : devices) {
    std::vector<piglit::FileResult>& files = runs.emplace_back(PiglitRun{device, {}}).files;
    for (const std::string& path : options.piglit) {
      show_progress(fmt::format("{} [{}/{}] {}", device.name(), files.size() + 1, options.piglit.size(), path));
      const piglit::Verdict verdict = files.emplace_back(piglit::run_file(path, device)).verdict;
      failed = failed || verdict == piglit::Verdict::fail || verdict == piglit::Verdict::malformed;
    }
  }
  show_progress("");
  print(output.piglit(runs));
  return failed ? failure_status : 0;
}

}  // namespace

int audit_ulp(const UlpOptions& options, const Output& output) {
  // Before any device opens: on "cpu" it is the compiled code that is audited.
  setenv("ISOBIT_JIT", "always", 0);
  if (!options.piglit.empty()) return run_piglit(options, output);
  const ulp::Plan plan = make_plan(options);
  // Appending nothing finds a bad path before the long run, and leaves an old page as it is.
  if (!options.html.empty()) write_file(options.html, "", std::ios::app);
  const std::vector<ulp::DeviceAudit> audits = ulp::audit(plan, show_progress);
  show_progress("");
  print(output.audits(plan, audits));
  if (!options.html.empty()) write_file(options.html, ulp::page(plan, audits), std::ios::trunc);
  const auto passed = [](const ulp::DeviceAudit& audit) {
    return std::ranges::all_of(audit.findings, &ulp::Finding::passed);
  };
  return std::ranges::all_of(audits, passed) ? 0 : failure_status;
}

}  // namespace tool
