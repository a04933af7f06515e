// `isobit tune`: from its options to a plan, and from the trials to an exit status.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "bench/selection.hpp"
#include "bench/worker.hpp"
#include "cases/suite.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "scratch_folder.hpp"

namespace tool {
namespace {

std::vector<std::string> given_workloads(const TuneOptions& options) {
  // A word with no "=" starts a workload, so each may be one argument or several.
  std::vector<std::string> texts;
  for (const std::string& word : options.words) {
    if (texts.empty() || word.find('=') >= word.find(' ')) texts.emplace_back();
    texts.back() += word + ' ';
  }
  for (const std::string& path : options.files) {
    const std::vector<std::string> read = ib::tune::read_workloads(path);
    if (read.empty())
      throw std::invalid_argument(
          fmt::format("--from: \"{}\" has no workload; for a log of TVM's, use --import", path));
    texts.insert(texts.end(), read.begin(), read.end());
  }
  const std::vector<Case> cases = all_cases();
  for (const Case* which : options.bench.empty() ? std::vector<const Case*>() : select(cases, options.bench)) {
    if (which->tunable.empty())
      throw std::invalid_argument(fmt::format("--bench: {} has nothing to tune; the group conv has", which->name));
    texts.push_back(which->tunable);
  }
  return texts;
}

TuningPlan make_tuning_plan(const TuneOptions& options) try {
  TuningPlan plan = options.plan;
  for (const auto& [flag, value] :
       {std::pair("--seconds", plan.seconds), {"--timeout", plan.timeout}, {"--trials", plan.trials}}) {
    if (!(value > 0)) throw std::invalid_argument(fmt::format("{}: {} is not a positive number", flag, value));
  }
  plan.numerics = chosen_numerics(options.numerics);
  plan.fixed = ib::tune::parse_choice(options.fixed);
  const auto add = [&](const std::string& text) {
    const std::string workload = ib::tune::canonical_workload(text);
    if (std::ranges::count(plan.workloads, workload) == 0) plan.workloads.push_back(workload);
  };
  for (const std::string& given : given_workloads(options)) {
    const std::string text = ib::tune::canonical_workload(given);
    if (options.dtypes.empty()) add(text);
    const std::size_t start = text.find("dtype=");
    for (const std::string& dtype : options.dtypes)
      add(text.substr(0, start) + "dtype=" + dtype + text.substr(text.find(' ', start)));
  }
  if (plan.workloads.empty())
    throw std::invalid_argument(
        "tune needs a workload, --from, --bench or --import; try: isobit tune conv2d c=64 h=56 w=56 oc=64 kh=3 kw=3");
  return plan;
} catch (const ib::ValueError& error) {
  throw std::invalid_argument(error.what());
}

/// Refuses to append to a file that is no log, and warns of a log's damaged lines.
void check_log() {
  const std::string path = ib::tune::log_path();
  if (!std::filesystem::is_regular_file(path)) return;
  const ib::tune::Log log = ib::tune::read_log(path);
  if (log.skipped.empty()) return;
  const std::string first = fmt::format("line {}: {}", log.skipped[0].number, log.skipped[0].reason);
  std::string start;
  std::getline(std::ifstream(path), start, ':');
  if (log.records.empty() && !start.ends_with(R"({"format")"))
    throw std::invalid_argument(fmt::format("\"{}\" is no tuning log; {}", path, first));
  complain(fmt::format("skipping {} of the log's lines, from {}", log.skipped.size(), first));
}

int import_log(const TuneOptions& options, const Output& output) {
  check_log();
  const ib::tune::Log log = ib::tune::import_tvm(
      options.tvm_log, options.plan.device.empty() ? ib::default_device() : ib::Device(options.plan.device));
  print(output.imported(log));
  return log.records.empty() ? failure_status : 0;
}

}  // namespace

int tune(const TuneOptions& options, const Output& output) {
  if (!options.log.empty()) ib::tune::set_log_path(options.log);
  if (!options.tvm_log.empty()) return import_log(options, output);
  const TuningPlan plan = make_tuning_plan(options);
  std::optional<ScratchFolder> scratch;
  if (plan.only_checks) ib::tune::set_log_path(scratch.emplace().path() + "/tuning.jsonl");
  check_log();

  catch_interrupts();
  const std::vector<Tuning> tunings = run_tuning(plan, show_progress);
  show_progress("");
  print(output.tunings(plan, tunings));
  if (interrupt_signal() != 0) {
    complain("interrupted; the log holds the trials that were done");
    return 128 + interrupt_signal();
  }
  const auto has_failed = [&](const Tuning& tuning) {
    const auto is_faulty = [](const ib::tune::Record& trial) { return trial.status > ib::tune::Status::slow; };
    return !tuning.error.empty() || !tuning.best || (plan.only_checks && std::ranges::any_of(tuning.trials, is_faulty));
  };
  return std::ranges::any_of(tunings, has_failed) ? failure_status : 0;
}

}  // namespace tool
