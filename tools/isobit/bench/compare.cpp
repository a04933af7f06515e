#include "bench/compare.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "output.hpp"

namespace tool {

OldResults::OldResults(const std::string& path, const Plan& plan) : path_(path) {
  const auto refuse = [&](const std::string& cause) {
    throw std::invalid_argument(fmt::format("--compare: {} {}", path, cause));
  };
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path))
    refuse(fmt::format("cannot be read: {}", std::strerror(file ? EISDIR : errno)));
  try {
    const auto document = nlohmann::json::parse(file);
    if (document.at("format_version").get<int>() > format_version) refuse("is from a later isobit");
    for (const auto& run : document.at("runs")) {
      if (run.at("size").get<std::string>() != plan.sizes.name ||
          run.at("numerics").get<std::string>() != ib::name(plan.numerics))
        continue;
      OldRun& old = by_device_[run.at("device").get<std::string>()];
      old.description = fmt::format("isobit {} on {}", document.at("isobit_version").get<std::string>(),
                                    run.at("hardware").get<std::string>());
      for (const auto& result : run.at("cases")) {
        if (result.at("status") == "ok")
          old.seconds[result.at("name").get<std::string>()] = 1e-6 * result.at("median_us").get<double>();
      }
    }
  } catch (const nlohmann::json::exception& error) {
    refuse(fmt::format("is not what `isobit bench --json` prints: {}", error.what()));
  }
  if (by_device_.empty())
    refuse(fmt::format("has no run of size {} and numerics {}; give those that it has", plan.sizes.name,
                       ib::name(plan.numerics)));
}

void OldResults::attach(Run& run) const {
  if (run.cases.empty()) return;
  const auto old = by_device_.find(run.device.name);
  if (old == by_device_.end())
    return run.errors.push_back(fmt::format("--compare: {} has no run on {}", path_, run.device.name));
  run.compared_with = old->second.description;
  for (CaseResult& result : run.cases) {
    if (const auto found = old->second.seconds.find(result.source->name); found != old->second.seconds.end())
      result.old_seconds = found->second;
  }
}

}  // namespace tool
