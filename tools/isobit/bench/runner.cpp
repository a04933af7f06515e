#include "bench/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "bench/peers.hpp"
#include "bench/timing.hpp"
#include "scratch_folder.hpp"

namespace tool {
namespace {

bool interrupted() { return interrupt_signal() != 0; }

/// Measures bandwidths between the cases that need them, as a shared machine's changes from minute to minute.
class Floors {
 public:
  Floors(Session& session, Run& run) : session_(session), run_(run) {}

  void refresh(Path path) {
    constexpr double interval_seconds = 10;
    const auto index = static_cast<std::size_t>(path);
    if (run_.bandwidths[index].empty() || now() - probed_at_[index] > interval_seconds) probe(index);
  }

  /// Gives each case its floor, from the best bandwidth that was seen.
  void finish() {
    constexpr std::size_t least_probes = 3;
    for (std::size_t index = 0; index < all_paths.size(); ++index) {
      const std::size_t done = run_.bandwidths[index].size();
      for (std::size_t count = done; done > 0 && count < least_probes; ++count) probe(index);
    }
    for (CaseResult& result : run_.cases) {
      const std::vector<double>& seen = run_.bandwidths[static_cast<std::size_t>(result.outcome.path)];
      if (!seen.empty()) result.floor_seconds = static_cast<double>(result.outcome.bytes) / std::ranges::max(seen);
    }
  }

 private:
  void probe(std::size_t index) {
    if (broken_[index] || interrupted()) return;
    const Answer answer = session_.ask({Task::probe, index});
    probed_at_[index] = now();
    if (answer.outcome.status == Status::ok) {
      run_.bandwidths[index].push_back(answer.bandwidth);
    } else if (!interrupted()) {
      broken_[index] = true;
      run_.errors.push_back(fmt::format("the {} floor: {}", name(all_paths[index]), answer.outcome.message));
    }
  }

  Session& session_;
  Run& run_;
  std::array<double, all_paths.size()> probed_at_{};
  std::array<bool, all_paths.size()> broken_{};
};

Outcome run_case(const Plan& plan, std::size_t index, const std::string& device, Session& shared) {
  const Case& which = *plan.cases[index];
  const Request request{Task::measure, index};

  if (which.start == Start::shared) return shared.ask(request).outcome;
  try {
    const ScratchFolder caches;
    Outcome first = Session(plan, device, caches.path()).ask(request).outcome;
    if (which.start == Start::empty_cache || first.status != Status::ok) return first;
    return Session(plan, device, caches.path()).ask(request).outcome;
  } catch (const std::runtime_error& error) {
    return {Status::error, error.what()};
  }
}

Run run_device(const Plan& plan, const std::string& device, const Progress& progress) {
  Session session(plan, device);
  const Answer opened = session.ask({Task::open});
  if (opened.outcome.status != Status::ok) return {.device = {device}, .errors = {opened.outcome.message}};

  Run run{.device = opened.device};
  Floors floors(session, run);
  Peers peers(plan, run.device);
  run.peers = peers.summaries();
  if (!plan.peers.empty() && !run.has_peers()) {
    run.errors.push_back(fmt::format("no peer runs beside {}; {}", run.device.name,
                                     run.peers.empty()
                                         ? "those of --only-peers are for another kind of device"
                                         : fmt::format("install some for {}, or give --python", plan.python)));
  }
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    const Case* which = plan.cases[index];
    progress(fmt::format("{} [{}/{}] {}", run.device.name, index + 1, plan.cases.size(), which->name));
    const Outcome outcome = run_case(plan, index, run.device.name, session);
    const std::vector<PeerTime> times =
        outcome.problem.empty() ? std::vector<PeerTime>() : peers.solve(outcome.problem);
    if (interrupted()) {
      // A saved report must not pass for a whole one.
      run.errors.push_back(fmt::format("{} finished {} of {} cases", run.device.name, index, plan.cases.size()));
      break;
    }
    run.cases.push_back({.source = which, .outcome = outcome, .peers = times});
    if (outcome.bytes > 0) floors.refresh(outcome.path);
  }
  floors.finish();
  return run;
}

std::vector<std::string> expand(const Plan& plan, const std::vector<std::string>& devices) {
  if (std::ranges::find(devices, "all") == devices.end()) return devices;
  Answer listed = Session(plan, {}).ask({Task::list});
  if (listed.outcome.status != Status::ok) throw std::runtime_error("listing the devices: " + listed.outcome.message);
  for (const std::string& device : devices) {
    if (device != "all" && std::ranges::count(listed.devices, device) == 0) listed.devices.push_back(device);
  }
  return listed.devices;
}

}  // namespace

std::vector<Run> run_plan(const Plan& plan, const std::vector<std::string>& devices, const Progress& progress) {
  std::vector<Run> runs;
  for (const std::string& device : expand(plan, devices)) {
    if (!interrupted()) runs.push_back(run_device(plan, device, progress));
  }
  return runs;
}

}  // namespace tool
