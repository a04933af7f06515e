#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "bench/report.hpp"
#include "output.hpp"
#include "text.hpp"

namespace tool {
namespace {

std::string devices(const Inventory& inventory) {
  std::string text;
  const auto line = [&](std::string_view label, std::string_view rest) {
    text += fmt::format("{:<10}{}\n", label, rest);
  };
  for (const ib::Device& device : inventory.devices) {
    const ib::DeviceInfo& info = device.info();
    const ib::DeviceStatus& status = inventory.status_of(device);
    line(device.name(), info.hardware + (status.is_default ? " (default)" : ""));
    line("", fmt::format("{}, {} compute unit{}, {}{}", info.is_gpu ? "GPU" : "CPU", info.compute_units,
                         info.compute_units == 1 ? "" : "s", memory(static_cast<std::int64_t>(info.memory_bytes)),
                         info.has_float64 ? "" : ", no float64"));
    if (!info.driver.empty()) line("", info.driver);
    for (const std::string& library : device.libraries()) line("", library);
    if (!info.tensor_cores.empty())
      line("", "16-bit products have the arithmetic of " + info.tensor_cores + "'s tensor cores");
    if (!info.inexact.empty()) line("", "its bits may differ from other devices': " + info.inexact);
    line("", (status.is_default ? "the default: " : "not the default: ") + status.reason);
  }
  for (const ib::DeviceStatus& status : inventory.statuses) {
    if (!status.is_usable) line(status.name, "unusable: " + status.reason);
  }
  for (const ib::AbsentBackend& backend : inventory.absent) {
    if (std::ranges::count(inventory.statuses, backend.reason, &ib::DeviceStatus::reason) == 0)
      line(backend.name, "absent: " + backend.reason);
  }
  return text;
}

std::string cache(const ib::CacheInfo& info) {
  if (info.directory.empty()) return "There is no cache, as HOME is not set. Set it or ISOBIT_CACHE_DIR.\n";
  return fmt::format("folder   {}\nkernels  {}\nsize     {} of at most {}\n", info.directory, info.entries,
                     memory(info.bytes), memory(info.limit_bytes));
}

std::string cleared_cache(const ib::CacheInfo& before, const ib::CacheInfo& after) {
  return fmt::format("removed {} of {} kernels ({}) from {}\n", before.entries - after.entries, before.entries,
                     memory(before.bytes - after.bytes), after.directory);
}

std::string cases(const std::vector<const Case*>& selected) {
  std::string text;
  std::size_t width = 0;
  for (const Case* which : selected) width = std::max(width, which->name.size());
  for (const Case* which : selected) {
    text += fmt::format("{:>3}  {:<{}}  {}\n", which->number, which->name, width, which->group);
  }
  return text;
}

std::string heading(const ib::Device& device) {
  return fmt::format("{}: {} ({})", device.name(), device.info().hardware, device.info().driver);
}

std::string audits(const ulp::Plan& plan, const std::vector<ulp::DeviceAudit>& all) {
  std::string text;
  const auto row = [&](const auto&... cells) {
    text += fmt::format("{:<15}{:<11}{:>10} {:>9} {:>6}  {:<8}{:<34}{}\n", cells...);
  };
  for (const auto& [device, findings] : all) {
    text += fmt::format("{}{}; numerics {}\n\n", text.empty() ? "" : "\n", heading(device), ib::name(plan.numerics));
    row("function", "type", "arguments", "worst ULP", "bound", "verdict", "digest", "worst input");
    for (const ulp::Finding& it : findings) {
      // Rounded up, so that what is past its bound never looks within it.
      const double worst = it.errors.worst;
      row(it.subject->name, ib::name(it.dtype), it.arguments,
          worst < 1000 ? fmt::format("{:.3f}", std::ceil(worst * 1000) / 1000) : fmt::format("{:.2e}", worst),
          it.bound ? fmt::format("{}", *it.bound) : "none", it.passed() ? "pass" : "FAIL", it.digest, it.worst_input);
      if (it.bound && worst > *it.bound)
        text += fmt::format("    it gave {} for {}\n", it.worst_result, it.worst_exact);
      if (!it.differs_from.empty()) text += fmt::format("    its bits differ from those of {}\n", it.differs_from);
    }
    text += fmt::format("\n{} of {} pass\n", std::ranges::count_if(findings, &ulp::Finding::passed), findings.size());
  }
  return text;
}

std::string piglit_runs(const std::vector<PiglitRun>& all) {
  using enum piglit::Verdict;
  std::string text;
  for (const auto& [device, files] : all) {
    text += fmt::format("{}{}\n\n", text.empty() ? "" : "\n", heading(device));
    for (const piglit::FileResult& file : files) {
      text += fmt::format("{:<10}{}\n", name(file.verdict), file.message.empty() ? file.path : file.message);
      for (const piglit::TestResult& test : file.tests) {
        if (test.verdict != pass) text += fmt::format("    {} {}: {}\n", name(test.verdict), test.name, test.message);
      }
    }
    const auto count = [&, &list = files](piglit::Verdict verdict) {
      return std::ranges::count(list, verdict, &piglit::FileResult::verdict);
    };
    text += fmt::format("\nfiles: {} pass, {} fail, {} skipped, {} malformed\n", count(pass), count(fail), count(skip),
                        count(malformed));
  }
  return text;
}

std::string tunings(const TuningPlan& plan, const std::vector<Tuning>& all) {
  std::string text;
  std::size_t trials = 0;
  std::size_t faults = 0;
  for (const Tuning& tuning : all) {
    text += tuning.workload + '\n';
    const auto line = [&](std::string_view label, const ib::tune::Record& record) {
      text += fmt::format("  {:<8}{:>8}  {}{}{}\n", label, record.seconds > 0 ? duration(record.seconds) : "",
                          to_string(record.choice), record.message.empty() ? "" : ": ", record.message);
    };
    for (const ib::tune::Record& trial : tuning.trials) {
      const bool is_faulty = trial.status > ib::tune::Status::slow;
      if (is_faulty || plan.only_checks) line(is_faulty ? name(trial.status) : "right", trial);
      faults += is_faulty ? 1 : 0;
    }
    if (!plan.only_checks && tuning.untuned) line("untuned", *tuning.untuned);
    if (!plan.only_checks && tuning.best) line("best", *tuning.best);
    if (!tuning.error.empty()) text += fmt::format("  error: {}\n", tuning.error);
    trials += tuning.trials.size();
  }
  text += fmt::format("\ntrials: {}, of which {} wrong, failed or hung\n", trials, faults);
  if (const std::optional<ib::tune::Record> last = all.empty() ? std::nullopt : all.back().best)
    text += fmt::format("for: {} on {}, numerics {}\n", last->backend, last->hardware, ib::name(last->numerics));
  return plan.only_checks ? text : text + fmt::format("log: {}\n", ib::tune::log_path());
}

std::string imported(const ib::tune::Log& log) {
  std::string text;
  std::map<std::string, std::int64_t> counts;
  for (const ib::tune::SkippedLine& line : log.skipped) ++counts[line.reason];
  for (const auto& [number, reason] : log.skipped) {
    if (const std::int64_t count = std::exchange(counts[reason], 0); count != 0)
      text += fmt::format("line {}{}: {}\n", number, count == 1 ? "" : fmt::format(" and {} more", count - 1), reason);
  }
  return text + fmt::format("records: {} imported, {} skipped\nlog: {}\n", log.records.size(), log.skipped.size(),
                            ib::tune::log_path());
}

std::string selftests(const selftest::Plan& plan, const std::vector<selftest::DeviceReport>& reports) {
  constexpr int most_findings = 20;
  std::string text = fmt::format("isobit {}, seed {}\n", ib::version(), plan.seed);
  for (const selftest::DeviceReport& report : reports) {
    text += report.hardware.empty() ? fmt::format("\n{}\n", report.name)
                                    : fmt::format("\n{}: {} ({})\n", report.name, report.hardware, report.driver);
    if (!report.left_out.empty()) text += fmt::format("left out: {}\n", report.left_out);
    if (report.all_cases == 0) {
      text += fmt::format("NOT TESTED: {}\n", report.error.empty() ? "interrupted" : report.error);
      continue;
    }
    if (!report.error.empty()) text += fmt::format("  {}\n", report.error);
    int findings = 0;
    std::string scripts;
    for (const selftest::Failure& failure : report.failures) {
      for (const std::string& finding : failure.findings) {
        if (++findings <= most_findings) text += fmt::format("  {}\n", finding);
      }
      if (!failure.script.empty()) scripts += fmt::format("\n{}", failure.script);
    }
    if (findings > most_findings) text += fmt::format("  and {} more, which --json lists\n", findings - most_findings);
    if (!scripts.empty()) text += fmt::format("\nPaste one of these in a report, with the lines above:\n{}\n", scripts);
    text += fmt::format("{}: {} of {} cases and {} of {} random programs failed, in {:.0f} s; there are {} cases\n",
                        report.has_failed()     ? "FAILED"
                        : report.is_interrupted ? "interrupted"
                                                : "passed",
                        report.cases.failed, report.cases.run, report.programs.failed, report.programs.run,
                        report.seconds, report.all_cases);
  }
  return text;
}

std::string model_runs(const std::vector<ModelRun>& runs) {
  std::string text;
  for (const ModelRun& run : runs) {
    text += fmt::format("{}: {} a run, and {} for the first\n", run.device.name(), duration(run.seconds),
                        duration(run.first_seconds));
    for (const auto& [name, x] : run.outputs)
      text += fmt::format("  {}  {}  {}({})\n", ib::digest(x), name, ib::name(x.dtype()), fmt::join(x.shape(), ", "));
  }
  return text;
}

}  // namespace

const Output text_output{devices,     cache,   cleared_cache, cases,     tables,    audits,
                         piglit_runs, tunings, imported,      selftests, model_runs};

}  // namespace tool
