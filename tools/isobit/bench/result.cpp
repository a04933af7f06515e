#include "bench/result.hpp"

#include <algorithm>
#include <cmath>

namespace tool {

bool Run::has_peers() const { return !std::ranges::all_of(peers, &std::string::empty, &PeerSummary::version); }

bool Run::failed() const {
  return !errors.empty() || std::ranges::any_of(cases, [](const CaseResult& result) {
    const Status status = result.outcome.status;
    return status == Status::wrong || status == Status::crashed || status == Status::error;
  });
}

const PeerTime* CaseResult::fastest_peer() const {
  const PeerTime* fastest = nullptr;
  for (const PeerTime& time : peers) {
    if (time.seconds > 0 && (fastest == nullptr || time.seconds < fastest->seconds)) fastest = &time;
  }
  return fastest;
}

double CaseResult::speedup() const {
  const PeerTime* fastest = fastest_peer();
  return fastest == nullptr ? 0 : fastest->seconds / outcome.median_seconds;
}

bool CaseResult::has_regressed() const {
  return old_seconds > 0 && (outcome.status != Status::ok || outcome.median_seconds > 1.1 * old_seconds);
}

void GeometricMean::include(double ratio) {
  if (ratio > 0) value = ++cases == 1 ? ratio : value * std::pow(ratio / value, 1.0 / cases);
}

std::vector<Mean> geometric_means(const Run& run) {
  std::vector<Mean> means;
  Mean suite{std::string(main_group)};
  Mean all{"all"};
  bool has_others = false;
  for (const CaseResult& result : run.cases) {
    if (result.over_floor() == 0 && result.speedup() == 0) continue;
    const bool is_main = result.source->group == main_group;
    const std::string name = is_main ? result.source->family() : result.source->group;
    // Cases come in the order of their numbers, which keeps a family together.
    if (means.empty() || means.back().name != name) means.push_back({name});
    has_others = has_others || !is_main;
    for (Mean* mean : {&means.back(), &all, &suite}) {
      if (mean == &suite && !is_main) continue;
      mean->over_floor.include(result.over_floor());
      mean->speedup.include(result.speedup());
    }
  }
  if (has_others && suite.over_floor.cases + suite.speedup.cases > 0) means.push_back(suite);
  if (!means.empty()) means.push_back(all);
  return means;
}

}  // namespace tool
