#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <isobit/control.hpp>
#include <isobit/device.hpp>

#include "bench/result.hpp"
#include "bench/session.hpp"
#include "model_run.hpp"
#include "piglit/piglit.hpp"
#include "selftest/findings.hpp"
#include "tuning.hpp"
#include "ulp/finding.hpp"

namespace tool {

/// Of JSON. It rises when a field changes its meaning or goes; new fields leave it as it is.
inline constexpr int format_version = 1;

/// The devices of this machine.
struct Inventory {
  std::vector<ib::Device> devices;
  std::vector<ib::AbsentBackend> absent;
  std::vector<ib::DeviceStatus> statuses;

  const ib::DeviceStatus& status_of(const ib::Device& device) const {
    return *std::ranges::find(statuses, device.name(), &ib::DeviceStatus::name);
  }
};

/// Piglit's files on one device.
struct PiglitRun {
  ib::Device device;
  std::vector<piglit::FileResult> files;
};

/// How each command's findings are written: there is one of these for people and one for programs.
struct Output {
  std::string (*devices)(const Inventory& inventory);
  std::string (*cache)(const ib::CacheInfo& cache);
  std::string (*cleared_cache)(const ib::CacheInfo& before, const ib::CacheInfo& after);
  std::string (*cases)(const std::vector<const Case*>& cases);
  std::string (*runs)(const Plan& plan, const std::vector<Run>& runs);
  std::string (*audits)(const ulp::Plan& plan, const std::vector<ulp::DeviceAudit>& audits);
  std::string (*piglit)(const std::vector<PiglitRun>& runs);
  std::string (*tunings)(const TuningPlan& plan, const std::vector<Tuning>& tunings);
  std::string (*imported)(const ib::tune::Log& log);
  std::string (*selftests)(const selftest::Plan& plan, const std::vector<selftest::DeviceReport>& reports);
  std::string (*model_runs)(const std::vector<ModelRun>& runs);
};

extern const Output text_output;
extern const Output json_output;

}  // namespace tool
