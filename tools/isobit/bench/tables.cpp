#include <fmt/format.h>

#include <algorithm>

#include "bench/report.hpp"
#include "text.hpp"

namespace tool {
namespace {

std::string notes(const CaseResult& result) {
  const Outcome& outcome = result.outcome;
  std::string text;
  if (result.old_seconds > 0)
    text += fmt::format("  {:+.0f}%{}", 100 * (outcome.median_seconds / result.old_seconds - 1),
                        result.has_regressed() ? " SLOWER" : "");
  if (const PeerTime* fastest = result.fastest_peer())
    text += fmt::format("  {:.2f}x {}", result.speedup(), fastest->peer);
  if (outcome.steps > 1) {
    text += fmt::format("  {} and {:.2f} launches a step", duration(outcome.median_seconds / outcome.steps),
                        static_cast<double>(outcome.launches) / outcome.steps);
  }
  if (outcome.operations > 0) text += fmt::format("  {:.3g} Gop/s", outcome.operations / outcome.median_seconds / 1e9);
  if (outcome.interpreted > 0) text += "  interpreted";
  return text;
}

constexpr std::string_view row_format = "{:>3}  {:<{}}{:>9}{:>10}{:>8}{:>10}{:>9}{:>9}{:>10}{}\n";

std::string row(const CaseResult& result, std::size_t width) {
  const Case& which = *result.source;
  const Outcome& outcome = result.outcome;
  if (outcome.status != Status::ok) {
    return fmt::format("{:>3}  {:<{}}  {}: {}\n", which.number, which.name, width, name(outcome.status),
                       outcome.message);
  }
  const bool has_floor = result.floor_seconds > 0;
  return fmt::format(row_format, which.number, which.name, width, duration(outcome.median_seconds),
                     has_floor ? duration(result.floor_seconds) : "-",
                     has_floor ? fmt::format("{:.2f}", result.over_floor()) : "-", duration(outcome.first_seconds),
                     outcome.launches, outcome.compiles, memory(outcome.peak_extra_bytes), notes(result));
}

std::string table(const Run& run) {
  std::size_t width = 28;
  for (const CaseResult& result : run.cases) width = std::max(width, result.source->name.size());
  std::string text = fmt::format(row_format, "#", "case", width, "median", "floor", "ratio", "first", "launches",
                                 "compiles", "extra", "");
  for (const CaseResult& result : run.cases) text += row(result, width);
  return text;
}

std::string summary(const Run& run) {
  std::string text;
  const auto cell = [](const GeometricMean& mean) {
    return mean.cases == 0 ? "" : fmt::format("{:>7.2f}  of {}", mean.value, mean.cases);
  };
  for (const Mean& mean : geometric_means(run)) {
    if (text.empty())
      text = fmt::format("time over floor{}, geometric means:\n",
                         run.has_peers() ? ", and speed-up over the fastest peer" : "");
    text += fmt::format("  {:<14}{:<{}}{}\n", mean.name, cell(mean.over_floor), mean.speedup.cases == 0 ? 0 : 18,
                        cell(mean.speedup));
  }
  for (const std::string& line : remarks(run)) text += line + '\n';
  std::string counts;
  for (const Status status : all_statuses) {
    const auto count = std::ranges::count(run.cases, status, [](const CaseResult& one) { return one.outcome.status; });
    if (count > 0) counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, name(status));
  }
  return text + counts + '\n';
}

}  // namespace

std::vector<std::string> remarks(const Run& run) {
  std::vector<std::string> lines;
  std::vector<std::string> alone;
  std::vector<std::string> regressed;
  for (const CaseResult& result : run.cases) {
    const std::string& which = result.source->name;
    if (result.has_regressed()) regressed.push_back(which);
    if (!run.has_peers() || result.outcome.status != Status::ok || result.fastest_peer() != nullptr) continue;
    if (result.peers.empty()) alone.push_back(which);
    for (const PeerTime& time : result.peers)
      lines.push_back(fmt::format("{} has no time for {}: {}", time.peer, which, time.message));
  }
  const bool all_started = std::ranges::all_of(run.peers, &std::string::empty, &PeerSummary::absence);
  if (!alone.empty())
    lines.push_back(fmt::format("no peer {}has: {}", all_started ? "" : "that started ", fmt::join(alone, ", ")));
  if (regressed.empty()) regressed.emplace_back("none");
  if (!run.compared_with.empty())
    lines.push_back(fmt::format("regressions from {}: {}", run.compared_with, fmt::join(regressed, ", ")));
  return lines;
}

std::vector<std::string> setting(const Plan& plan, const Run& run) {
  std::vector lines{fmt::format("{}: {} ({}); size {}, numerics {}", run.device.name, run.device.hardware,
                                run.device.driver, plan.sizes.name, ib::name(plan.numerics))};
  if (!plan.image.empty()) lines.push_back("image: " + plan.image_name());
  for (const Path path : all_paths) {
    const std::vector<double>& seen = run.bandwidths[static_cast<std::size_t>(path)];
    if (seen.empty()) continue;
    const auto [worst, best] = std::ranges::minmax(seen);
    lines.push_back(fmt::format("{} floor: {:.1f} GB/s (best of {} probes; worst {:.1f})", name(path), best / 1e9,
                                seen.size(), worst / 1e9));
  }
  for (const PeerSummary& peer : run.peers)
    lines.push_back(
        fmt::format("peer {}: {}", peer.name, peer.absence.empty() ? peer.version : "absent: " + peer.absence));
  return lines;
}

std::string tables(const Plan& plan, const std::vector<Run>& runs) {
  std::string text;
  for (const Run& run : runs) {
    if (run.cases.empty()) continue;
    text += fmt::format("{}{}\n\n{}\n{}", text.empty() ? "" : "\n", fmt::join(setting(plan, run), "\n"), table(run),
                        summary(run));
  }
  return text;
}

}  // namespace tool
