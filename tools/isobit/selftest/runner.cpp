#include "selftest/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <stdexcept>

#include <isobit/control.hpp>

#include "bench/timing.hpp"
#include "scratch_folder.hpp"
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
  DeviceTest(const Plan& plan, const std::string& name, const Progress& progress)
      : plan_(plan), progress_(progress), report_{name} {}

  /// What keeps one device from being tested goes in its report, so that the other devices still get theirs.
  DeviceReport run(int threads) {
    try {
      describe(threads);
      run_stages();
    } catch (const std::runtime_error& error) {
      if (interrupt_signal() == 0) report_.error = error.what();
    }
    report_.is_interrupted = interrupt_signal() != 0;
    report_.seconds = now() - start_;
    return std::move(report_);
  }

 private:
  void describe(int threads) {
    info_ = or_throw(in_child([&] { return Answer{.info = open().info()}; }, job_seconds)).info;
    report_.hardware = info_.hardware;
    report_.driver = info_.driver;
    // Each process takes a context on a GPU, which can need some hundred megabytes.
    workers_ = info_.is_gpu ? std::clamp(static_cast<int>(info_.memory_bytes >> 30), 1, threads) : threads;
    report_.left_out = !info_.inexact.empty() ? "floats and random programs, as " + info_.inexact
                       : !info_.has_float64   ? "float64 and complex128, which it lacks"
                                              : "";
  }

  void run_stages() {
    const std::vector<ib::DType> supported = testable(all_dtypes());
    const std::vector<ib::DType> dtypes = testable(plan_.dtypes);
    const std::int64_t programs = info_.inexact.empty() ? plan_.programs : 0;
    if (dtypes.empty() || (plan_.cases == 0 && programs == 0))
      throw std::runtime_error("all that was asked for is left out");
    const Pairs pairs(dtypes, supported, plan_.forms, plan_.seed);
    report_.all_cases = pairs.cases();
    run_stage({report_.cases, pairs.packs(), plan_.cases, start_ + plan_.seconds * (programs == 0 ? 1 : 2.0 / 3), true,
               [&](std::int64_t pack) { return pairs.cases_in(pack); },
               [&](std::int64_t pack) { return pairs.program(pack); }});
    run_stage({report_.programs, no_limit, programs, start_ + plan_.seconds, false, [](std::int64_t) { return 1; },
               [&](std::int64_t number) { return random_program(dtypes, supported, plan_.seed, number); }});
  }

  std::vector<ib::DType> testable(std::vector<ib::DType> dtypes) const {
    std::erase_if(dtypes, [&](ib::DType dtype) {
      return info_.inexact.empty() ? !info_.has_float64 && (dtype == ib::float64 || dtype == ib::complex128)
                                   : is_floating(dtype);
    });
    return dtypes;
  }

  /// A failure is in the report as soon as it is found. Shrinking it is a job of its own, which an interrupt may end.
  void run_stage(const Stage& stage) {
    Crew crew(workers_, job_seconds, [&](const Crew::Job& job) {
      return job.shrinks ? shrink_difference(stage.program(job.number)) : test(stage, job.number);
    });
    std::map<std::int64_t, std::size_t> failed;  // The jobs, with their places among the failures.
    std::deque<std::int64_t> to_shrink;
    int scripts = 0;
    std::optional<std::int64_t> first_error;
    for (std::int64_t next = 0, started = 0;;) {
      for (; crew.has_room() && !to_shrink.empty() && interrupt_signal() == 0; to_shrink.pop_front())
        crew.start({to_shrink.front(), true});
      // However short the time, each stage runs something.
      while (crew.has_room() && next < stage.jobs && started < stage.wanted && interrupt_signal() == 0 &&
             (next == 0 || now() < stage.deadline) && std::ssize(failed) < most_failures) {
        started += stage.weight(next);
        crew.start({next++, false});
      }
      if (crew.is_idle()) break;
      for (auto& [job, answer] : crew.wait()) {
        if (job.shrinks) {
          report_.failures[failed.at(job.number)].script = answer.failure.script;
          --shrinking_;
          continue;
        }
        if (!record(stage, job.number, answer)) continue;
        failed[job.number] = report_.failures.size() - 1;
        if (!answer.error.empty()) {
          first_error = first_error.value_or(job.number);
        } else if (++scripts <= most_scripts) {
          to_shrink.push_back(job.number);
          ++shrinking_;
        }
      }
      if (now() >= last_shown_ + 1) show_progress();
    }
    if (first_error && interrupt_signal() == 0) {
      ++shrinking_;
      show_progress();
      const auto work = [&] { return shrink_error(stage.program(*first_error)); };
      report_.failures[failed.at(*first_error)].script = in_child(work, job_seconds).failure.script;
      --shrinking_;
    }
  }

  /// Counts a job that has ended, and says whether it failed.
  bool record(const Stage& stage, std::int64_t job, const Answer& answer) {
    const bool is_error = !answer.error.empty();
    const Failure failure =
        is_error ? Failure{{fmt::format("{}: {}", label(stage, job), answer.error)}, {}} : answer.failure;
    const std::int64_t wrong = std::ssize(failure.findings);
    stage.tally.run += stage.weight(job);
    stage.tally.failed += is_error ? stage.weight(job) : std::min(wrong, stage.weight(job));
    if (wrong != 0) report_.failures.push_back(failure);
    return wrong != 0;
  }

  static std::string label(const Stage& stage, std::int64_t job) {
    return fmt::format("{} {}", stage.counts_outputs ? "pack" : "program", job);
  }

  void show_progress() {
    last_shown_ = now();
    progress_(fmt::format("{}: {:.0f} s, {} cases, {} programs, {} failed{}", report_.name, now() - start_,
                          report_.cases.run, report_.programs.run, report_.cases.failed + report_.programs.failed,
                          shrinking_ == 0 ? "" : fmt::format(", shrinking {}", shrinking_)));
  }

  std::string script_of(const Program& program) const {
    return python_script(program, report_.name, numerics_for(info_));
  }

  /// In a child.
  ib::Device open() const {
    use_empty_caches(caches_.path());
    return report_.name;
  }

  /// In a child.
  Answer test(const Stage& stage, std::int64_t job) const {
    const ib::Device device = open();
    const Program program = stage.program(job);
    Failure failure;
    for (const auto& [output, message] : compare(program, device)) {
      failure.findings.push_back(fmt::format(
          "{}: {}", stage.counts_outputs ? formula(program, program.outputs[output]) : label(stage, job), message));
    }
    return {.failure = failure};
  }

  /// In a child.
  Answer shrink_difference(const Program& program) const {
    const ib::Device device = open();
    std::string last_message = "it was right the second time";
    // A change that the device cannot run shows another fault than this one.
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
    const std::string script = script_of(is_wrong(program) ? shrink(program, is_wrong, shrinking_seconds) : program);
    return {.failure = {{}, fmt::format("{}# On {}, {}\n", script, report_.name, last_message)}};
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
    return {.failure = {{}, script_of(shrink(program, breaks, shrinking_seconds))}};
  }

  const Plan& plan_;
  const Progress& progress_;
  const double start_ = now();
  /// The kernels are compiled afresh, and do not crowd the user's own out of the caches.
  const ScratchFolder caches_;
  ib::DeviceInfo info_;
  int workers_ = 1;
  int shrinking_ = 0;  ///< Failures that wait for their scripts.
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
      reports.push_back(interrupt_signal() == 0 ? DeviceTest(plan, name, progress).run(threads)
                                                : DeviceReport{.name = name, .is_interrupted = true});
    }
  } catch (const std::runtime_error&) {
    if (interrupt_signal() == 0) throw;
  }
  return reports;
}

}  // namespace tool::selftest
