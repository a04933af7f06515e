// Searches in a worker process, so that a trial that hangs or crashes ends nothing but itself.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <isobit/tune.hpp>

namespace ib = isobit;

namespace tool {

struct TuningPlan {
  std::vector<std::string> workloads = {};
  std::string device = {};  ///< Empty for the default one.
  ib::Numerics numerics = ib::Numerics::standard;
  ib::tune::Choice fixed = {};
  double seconds = 30;  ///< For each workload.
  std::int64_t trials = INT64_MAX;
  double timeout = 120;      ///< For each trial.
  bool only_checks = false;  ///< Each algorithm and storage has one trial.
  /// Runs one trial, in the worker.
  std::function<ib::tune::Record(ib::tune::Search&, const ib::tune::Choice&)> run = &ib::tune::Search::run;
};

/// What became of one workload.
struct Tuning {
  std::string workload;
  std::vector<ib::tune::Record> trials = {};  ///< Those of this run.
  std::optional<ib::tune::Record> best = {};  ///< These two may be from earlier runs.
  std::optional<ib::tune::Record> untuned = {};
  std::string error = {};  ///< Why the search could not go on.
};

std::vector<Tuning> run_tuning(const TuningPlan& plan, const std::function<void(std::string_view)>& progress);

}  // namespace tool
