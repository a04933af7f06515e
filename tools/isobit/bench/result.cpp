#include "bench/result.hpp"

#include <algorithm>
#include <cmath>

namespace tool {

bool Run::failed() const {
  return !errors.empty() || std::ranges::any_of(cases, [](const CaseResult& result) {
    const Status status = result.outcome.status;
    return status == Status::wrong || status == Status::crashed || status == Status::error;
  });
}

std::vector<Mean> geometric_means(const Run& run) {
  std::vector<Mean> means;
  Mean all{"all", 0, 1};
  const auto include = [](Mean& mean, double ratio) {
    ++mean.cases;
    mean.over_floor *= std::pow(ratio / mean.over_floor, 1.0 / mean.cases);
  };
  for (const CaseResult& result : run.cases) {
    if (result.floor_seconds == 0) continue;
    const std::string name = result.source->group == main_group ? result.source->family() : result.source->group;
    // Cases come in the order of their numbers, which keeps a family together.
    if (means.empty() || means.back().name != name) means.push_back({name, 0, 1});
    include(means.back(), result.over_floor());
    include(all, result.over_floor());
  }
  if (all.cases > 0) means.push_back(all);
  return means;
}

}  // namespace tool
