#include "commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <stdexcept>

#include <isobit/error.hpp>

#include "bench/compare.hpp"
#include "bench/peers.hpp"
#include "bench/report.hpp"
#include "bench/runner.hpp"
#include "bench/selection.hpp"
#include "cases/suite.hpp"
#include "console.hpp"
#include "scratch_folder.hpp"

namespace tool {
namespace {

Plan make_plan(const BenchOptions& options, const std::vector<Case>& cases) {
  const auto* sizes = std::ranges::find(all_sizes, options.size, &Sizes::name);
  if (sizes == all_sizes.end()) {
    throw std::invalid_argument(fmt::format("--size: \"{}\" is no size; use quick, classic or large", options.size));
  }
  if (std::isnan(options.timeout) || options.timeout <= 0) {
    throw std::invalid_argument(fmt::format("--timeout: {} is not a positive number of seconds", options.timeout));
  }
  if (!std::isfinite(options.budget) || options.budget < 0) {
    throw std::invalid_argument(fmt::format("--min-time: {} is not a number of seconds from 0 up", options.budget));
  }
  // A bad file is reported before any case runs. Reading it for the interpreter opens no driver.
  if (!options.image.empty()) read_grey(options.image, "interp");
  check_peer_names(options.only_peers);
  if (options.python != BenchOptions().python && !options.peers && options.only_peers.empty())
    throw std::invalid_argument("--python: only peers use it; give --peers or --only-peers too");
  for (const std::string& input : {options.compare, options.image}) {
    if (std::error_code missing; std::filesystem::equivalent(options.html, input, missing))
      throw std::invalid_argument(fmt::format("--html: the page would replace {}, which this run reads", input));
  }
  std::string selection;
  for (const std::string& items : options.selection) selection += ',' + items;
  return {.cases = select(cases, selection.empty() ? main_group : std::string_view(selection).substr(1)),
          .sizes = *sizes,
          .numerics = chosen_numerics(options.numerics),
          .timeout = options.timeout,
          .budget = options.budget,
          .image = options.image,
          .peers = options.peers && options.only_peers.empty() ? std::vector<std::string>{"all"} : options.only_peers,
          .python = options.python};
}

}  // namespace

std::vector<ib::Device> chosen_devices(const std::vector<std::string>& names) {
  std::vector<ib::Device> chosen;
  for (const std::string& name : names) {
    for (const ib::Device& device : name == "all" ? ib::devices() : std::vector{ib::Device(name)})
      if (std::ranges::count(chosen, device) == 0) chosen.push_back(device);
  }
  return names.empty() ? std::vector{ib::default_device()} : chosen;
}

int show_devices(const Output& output) {
  print(output.devices({ib::devices(), ib::absent_backends(), ib::device_statuses()}));
  return 0;
}

int show_cache(const Output& output) {
  print(output.cache(ib::cache_info()));
  return 0;
}

int clear_cache(const Output& output) {
  const ib::CacheInfo before = ib::cache_info();
  ib::clear_cache();
  print(output.cleared_cache(before, ib::cache_info()));
  return 0;
}

int bench(const BenchOptions& options, const Output& output) {
  const std::vector<Case> cases = all_cases();
  Plan plan = make_plan(options, cases);
  if (options.list) {
    print(output.cases(plan.cases));
    return 0;
  }
  const auto old = options.compare.empty() ? std::nullopt : std::optional(OldResults(options.compare, plan));
  // Appending nothing finds a bad path before the long run, and leaves an old page as it is.
  if (!options.html.empty()) write_file(options.html, "", std::ios::app);
  std::optional<ScratchFolder> problems;
  if (!plan.peers.empty()) plan.problem_folder = problems.emplace().path();
  catch_interrupts();
  const std::vector<std::string> default_device(1);
  std::vector<Run> runs = run_plan(plan, options.devices.empty() ? default_device : options.devices, show_progress);
  show_progress("");
  for (Run& run : runs) {
    if (old) old->attach(run);
  }
  // Neither report of a long run may be lost because the other cannot be written.
  bool failed = std::ranges::any_of(runs, &Run::failed);
  try {
    if (!options.html.empty()) write_file(options.html, page(plan, runs), std::ios::trunc);
  } catch (const std::system_error& error) {
    complain(error.what());
    failed = true;
  }
  print(output.runs(plan, runs));
  for (const Run& run : runs) {
    for (const std::string& error : run.errors) complain(error);
  }
  if (interrupt_signal() != 0) {
    complain("interrupted; the report holds the cases that were done");
    return 128 + interrupt_signal();
  }
  return failed ? failure_status : 0;
}

ib::Numerics chosen_numerics(const std::string& option) try {
  return option.empty() ? ib::current_numerics() : ib::parse_numerics(option);
} catch (const ib::ValueError& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace tool
