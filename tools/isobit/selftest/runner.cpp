#include "selftest/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <isobit/control.hpp>

#include "bench/scratch_folder.hpp"
#include "bench/timing.hpp"
#include "selftest/compare.hpp"
#include "selftest/crew.hpp"
#include "selftest/functions.hpp"
#include "selftest/pairs.hpp"
#include "selftest/random_program.hpp"
#include "selftest/shrink.hpp"
#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

constexpr double job_seconds = 300;
constexpr double shrinking_seconds = 30;
/// Of each stage. A device that fails more often has shown enough.
constexpr int most_failures = 200;
constexpr int most_scripts = 3;

using Progress = std::function<void(std::string_view)>;

/// The cases or the random programs, as numbered jobs.
struct Stage {
  Tally& tally;
  std::int64_t jobs;
  std::int64_t wanted;  ///< The tally at which it ends.
  double deadline;
  bool counts_outputs;  ///< Each output is a case. Otherwise the whole program counts once.
  std::function<std::int64_t(std::int64_t)> weight;  ///< What a job adds to the tally.
  std::function<Program(std::int64_t)> program;
};

Answer or_throw(Answer answer) {
  if (!answer.error.empty()) throw std::runtime_error(answer.error);
  return answer;
}

class DeviceTest {
 public:
  DeviceTest(const Plan& plan, const std::string& name, int threads, const Progress& progress)
      : plan_(plan), progress_(progress), report_{name} {
    const auto describe = [&] {
      use_empty_caches(caches_.path());
      return Answer{.info = ib::Device(name).info()};
    };
    info_ = or_throw(in_child(describe, job_seconds)).info;
    report_.hardware = info_.hardware;
    report_.driver = info_.driver;
    // Each process takes a context on a GPU, which can need some hundred megabytes.
    workers_ = info_.is_gpu ? std::clamp(static_cast<int>(info_.memory_bytes >> 30), 1, threads) : threads;
    report_.left_out = !info_.inexact.empty() ? "floats and random programs, as " + info_.inexact
                       : !info_.has_float64   ? "float64 and complex128, which it lacks"
                                              : "";
  }

  DeviceReport run() {
    const std::vector<ib::DType> supported = testable(all_dtypes());
    const std::vector<ib::DType> dtypes = testable(plan_.dtypes);
    const std::int64_t programs = info_.inexact.empty() ? plan_.programs : 0;
    if (dtypes.empty() || (plan_.cases == 0 && programs == 0))
      throw std::invalid_argument(
          fmt::format("nothing is left to test on {}: it cannot be held to {}", report_.name, report_.left_out));
    const Pairs pairs(dtypes, supported, plan_.forms, plan_.seed);
    report_.all_cases = pairs.cases();
    run_stage({report_.cases, pairs.packs(), plan_.cases, start_ + plan_.seconds * (programs == 0 ? 1 : 2.0 / 3), true,
               [&](std::int64_t pack) { return pairs.cases_in(pack); },
               [&](std::int64_t pack) { return pairs.program(pack); }});
    run_stage({report_.programs, no_limit, programs, start_ + plan_.seconds, false, [](std::int64_t) { return 1; },
               [&](std::int64_t number) { return random_program(dtypes, supported, plan_.seed, number); }});
    report_.seconds = now() - start_;
    return std::move(report_);
  }

 private:
  std::vector<ib::DType> testable(std::vector<ib::DType> dtypes) const {
    std::erase_if(dtypes, [&](ib::DType dtype) {
      return info_.inexact.empty() ? !info_.has_float64 && (dtype == ib::float64 || dtype == ib::complex128)
                                   : is_floating(dtype);
    });
    return dtypes;
  }

  void run_stage(const Stage& stage) {
    Crew crew(workers_, job_seconds, [&](const Crew::Job& job) { return test(stage, job); });
    const std::size_t earlier = report_.failures.size();
    const auto failures = [&] { return static_cast<int>(report_.failures.size() - earlier); };
    std::optional<std::pair<std::int64_t, std::size_t>> first_error;  // The job, and its place among the failures.
    for (std::int64_t next = 0, started = 0;;) {
      // However short the time, each stage runs something.
      while (crew.has_room() && next < stage.jobs && started < stage.wanted && interrupt_signal() == 0 &&
             (next == 0 || now() < stage.deadline) && failures() < most_failures) {
        started += stage.weight(next);
        crew.start({next++, failures() < most_scripts});
      }
      if (crew.is_idle()) break;
      for (auto& [job, answer] : crew.wait()) {
        const bool is_error = !answer.error.empty();
        if (is_error && !first_error) first_error = {job, report_.failures.size()};
        if (is_error) answer.failure.findings = {fmt::format("{}: {}", label(stage, job), answer.error)};
        const std::int64_t wrong = std::ssize(answer.failure.findings);
        stage.tally.run += stage.weight(job);
        stage.tally.failed += is_error ? stage.weight(job) : std::min(wrong, stage.weight(job));
        if (failures() >= most_scripts && !is_error) answer.failure.script.clear();
        if (wrong != 0) report_.failures.push_back(std::move(answer.failure));
      }
      show_progress();
    }
    if (first_error && interrupt_signal() == 0) {
      const auto work = [&] { return shrink_error(stage.program(first_error->first)); };
      report_.failures[first_error->second].script = in_child(work, job_seconds).failure.script;
    }
  }

  static std::string label(const Stage& stage, std::int64_t job) {
    return fmt::format("{} {}", stage.counts_outputs ? "pack" : "program", job);
  }

  void show_progress() {
    if (now() < last_shown_ + 1) return;
    last_shown_ = now();
    progress_(fmt::format("{}: {:.0f} s, {} cases, {} programs, {} failed", report_.name, now() - start_,
                          report_.cases.run, report_.programs.run, report_.cases.failed + report_.programs.failed));
  }

  /// In a child.
  ib::Device open() const {
    use_empty_caches(caches_.path());
    return report_.name;
  }

  /// In a child.
  Answer test(const Stage& stage, const Crew::Job& job) const {
    const ib::Device device = open();
    const Program program = stage.program(job.number);
    Failure failure;
    for (const auto& [output, message] : compare(program, device)) {
      failure.findings.push_back(fmt::format(
          "{}: {}", stage.counts_outputs ? formula(program, program.outputs[output]) : label(stage, job.number),
          message));
    }
    if (failure.findings.empty() || !job.shrinks) return {.failure = failure};
    // A change that the device cannot run shows another fault than this one.
    std::string last_message = failure.findings[0];
    const auto is_wrong = [&](const Program& changed) {
      try {
        const std::vector<Difference> differences = compare(changed, device);
        if (!differences.empty())
          last_message = fmt::format("in result {}, {}", differences[0].output, differences[0].message);
        return !differences.empty();
      } catch (const ib::Error&) {
        return false;
      }
    };
    const std::string script = python_script(shrink(program, is_wrong, shrinking_seconds), report_.name);
    failure.script = fmt::format("{}# On {}, {}\n", script, report_.name, last_message);
    return {.failure = failure};
  }

  /// In a child that opens no device. The program throws, crashes or hangs, so each try gets a process of its own.
  Answer shrink_error(const Program& program) const {
    const auto breaks = [&](const Program& changed) {
      const auto work = [&] {
        compare(changed, open());
        return Answer();
      };
      return !in_child(work, 3 * shrinking_seconds).error.empty();
    };
    return {.failure = {{}, python_script(shrink(program, breaks, shrinking_seconds), report_.name)}};
  }

  const Plan& plan_;
  const Progress& progress_;
  const double start_ = now();
  /// The kernels are compiled afresh, and do not crowd the user's own out of the caches.
  const ScratchFolder caches_;
  ib::DeviceInfo info_;
  int workers_ = 1;
  double last_shown_ = start_;
  DeviceReport report_;
};

Answer full_names(const std::vector<std::string>& names) {
  Answer answer;
  const auto add = [&](const ib::Device& device) {
    if (std::ranges::count(answer.devices, device.name()) == 0) answer.devices.push_back(device.name());
  };
  if (names.empty()) add(ib::default_device());
  for (const std::string& name : names) {
    for (const ib::Device& device : name == "all" ? ib::devices() : std::vector{ib::Device(name)}) {
      if (name != "all" || device != "interp") add(device);
    }
  }
  return answer;
}

}  // namespace

std::vector<DeviceReport> test_devices(const Plan& plan, const std::vector<std::string>& names,
                                       const Progress& progress) {
  // On "cpu" it is the compiled code that is tested. The cores go to the processes.
  setenv("ISOBIT_JIT", "always", 0);
  const int threads = ib::thread_count();
  ib::set_thread_count(1);
  std::vector<DeviceReport> reports;
  try {
    for (const std::string& name : or_throw(in_child([&] { return full_names(names); }, job_seconds)).devices) {
      if (interrupt_signal() == 0) reports.push_back(DeviceTest(plan, name, threads, progress).run());
    }
  } catch (const std::runtime_error&) {
    if (interrupt_signal() == 0) throw;
  }
  return reports;
}

}  // namespace tool::selftest
