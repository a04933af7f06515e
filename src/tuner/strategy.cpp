// A best-first search. Each family starts at its usual knobs. A candidate is one move from a trial, and is expected to
// take that trial's time, changed as the same move changed it elsewhere in the family. A family that has had few trials
// is given the benefit of the doubt.
#include "tuner/strategy.hpp"

#include <algorithm>
#include <cmath>

#include "tune/log.hpp"

namespace isobit::tune {
namespace {

/// Knobs, each with a direction.
using Move = std::vector<std::pair<const Knob*, int>>;

std::vector<Move> moves_of(const Family& family, const Choice& fixed) {
  std::vector<Move> moves;
  const Knob* previous = nullptr;
  for (const Knob& knob : family.knobs) {
    if (!knob.matters || fixed.knobs.contains(knob.name)) continue;
    // A tile or a work-group also changes its shape at one size.
    const bool has_twin = previous != nullptr && previous->name.ends_with("_x") && knob.name.ends_with("_y");
    for (const int direction : {1, -1}) {
      moves.push_back({{&knob, direction}});
      if (has_twin) moves.push_back({{&knob, direction}, {previous, -direction}});
    }
    previous = &knob;
  }
  return moves;
}

std::optional<Choice> moved(Choice choice, const Move& move) {
  for (const auto& [knob, direction] : move) {
    int& value = choice.knobs[knob->name];
    const auto next =
        direction > 0 ? std::ranges::upper_bound(knob->values, value) : std::ranges::lower_bound(knob->values, value);
    if (next == (direction > 0 ? knob->values.end() : knob->values.begin())) return std::nullopt;
    value = direction > 0 ? *next : next[-1];
  }
  return choice;
}

/// Adds the family's candidates, each under the logarithm of its expected time.
void add_candidates(const Family& family, const Choice& fixed, const std::vector<Record>& trials,
                    std::multimap<double, Choice>& candidates) {
  std::map<std::map<std::string, int>, const Record*> tried;
  for (const Record& trial : trials) {
    if (family.has(trial.choice)) tried[trial.choice.knobs] = &trial;
  }
  const double doubt = 1.5 / static_cast<double>(2 + tried.size());
  for (const Move& move : moves_of(family, fixed)) {
    std::vector<std::pair<double, Choice>> open;
    double change = 0;
    int count = 1;
    for (const auto& [knobs, trial] : tried) {
      const std::optional<Choice> next = moved(trial->choice, move);
      if (!next) continue;
      // The neighbours of a failure come last, but come.
      const double from = has_passed(*trial) ? std::log(trial->seconds) : 100;
      if (const auto known = tried.find(next->knobs); known == tried.end()) {
        open.emplace_back(from, *next);
      } else if (has_passed(*trial)) {
        change += has_passed(*known->second) ? std::log(known->second->seconds) - from : 1;
        ++count;
      }
    }
    for (auto& [from, choice] : open) candidates.emplace(from + change / (2 * count) - doubt, std::move(choice));
  }
}

}  // namespace

bool agrees(const Choice& choice, const Choice& fixed) {
  return Family{choice.algorithm, choice.storage}.has(fixed) && std::ranges::includes(choice.knobs, fixed.knobs);
}

std::optional<Choice> most_promising(const Space& space, const Choice& fixed, const std::vector<Record>& trials,
                                     const std::vector<Choice>& hints) {
  std::vector<Choice> starts;
  std::multimap<double, Choice> candidates;
  for (const Family& family : space) {
    if (!family.has(fixed)) continue;
    starts.push_back({family.algorithm, family.storage, fixed.knobs});
    add_candidates(family, fixed, trials, candidates);
  }
  starts.insert(starts.begin() + (starts.empty() ? 0 : 1), hints.begin(), hints.end());
  for (auto& [time, choice] : candidates) starts.push_back(std::move(choice));
  for (const Choice& start : starts) {
    if (!fits(space, start)) continue;
    Choice choice = completed(space, start);
    if (agrees(choice, fixed) && std::ranges::count(trials, choice, &Record::choice) == 0) return choice;
  }
  return std::nullopt;
}

}  // namespace isobit::tune
