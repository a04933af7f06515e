#include "bench/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "output.hpp"

namespace tool {

namespace {

/// Without the identifier that starts it, and without the rest of a file that it may quote.
std::string_view plain_cause(const nlohmann::json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(0, text.find("; last read")).substr(text.find(' ') + 1);
}

/// A control character from a file could end the report early, or act on the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
  return text;
}

/// What two runs must share for their cases to do the same work.
std::string conditions(std::string_view size, std::string_view numerics, const std::string& image) {
  return fmt::format("size {} and numerics {}{}", size, numerics, image.empty() ? "" : " with the image " + image);
}

}  // namespace

OldResults::OldResults(const std::string& path, const Plan& plan) : path_(path) {
  const auto refuse = [&](const std::string& cause) {
    throw std::invalid_argument(fmt::format("--compare: {} {}", path, cause));
  };
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) refuse(fmt::format("is not what `isobit bench --json` prints: {}", fault));
  };
  const std::string wanted = conditions(plan.sizes.name, ib::name(plan.numerics), plan.image_name());
  std::string other;
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path))
    refuse(fmt::format("cannot be read: {}", std::strerror(file ? EISDIR : errno)));
  try {
    const auto document = nlohmann::json::parse(file);
    const double version = document.at("format_version").get<double>();
    if (version > format_version)
      refuse(fmt::format("is from a later isobit: its format_version is {}, and this one reads {}", version,
                         format_version));
    require(version >= 1, "its format_version is below 1");
    require(document.at("runs").is_array(), "its runs are no list");
    for (const auto& run : document.at("runs")) {
      const auto image = run.value("image", nlohmann::json());
      const std::string found = conditions(run.at("size").get<std::string>(), run.at("numerics").get<std::string>(),
                                           image.is_null() ? "" : image.get<std::string>());
      if (found != wanted) {
        other = ", but one of " + printable(found);
        continue;
      }
      OldRun& old = by_device_[run.at("device").get<std::string>()];
      old.description = printable(fmt::format("isobit {} on {}", document.at("isobit_version").get<std::string>(),
                                              run.at("hardware").get<std::string>()));
      require(run.at("cases").is_array(), "a run's cases are no list");
      for (const auto& result : run.at("cases")) {
        if (result.at("status").get<std::string>() != name(Status::ok)) continue;
        const double seconds = 1e-6 * result.at("median_us").get<double>();
        require(seconds > 0, "a median_us is not positive");
        old.seconds[result.at("name").get<std::string>()] = seconds;
      }
    }
  } catch (const nlohmann::json::exception& error) {
    require(false, plain_cause(error));
  }
  if (by_device_.empty()) refuse(fmt::format("has no run of {}{}", wanted, other));
}

void OldResults::attach(Run& run) const {
  if (run.cases.empty()) return;
  const auto old = by_device_.find(run.device.name);
  if (old == by_device_.end())
    return run.errors.push_back(fmt::format("--compare: {} has no run on {}", path_, run.device.name));
  for (CaseResult& result : run.cases) {
    if (const auto found = old->second.seconds.find(result.source->name); found != old->second.seconds.end())
      result.old_seconds = found->second;
  }
  // To report no regressions would mislead.
  if (std::ranges::none_of(run.cases, [](const CaseResult& result) { return result.old_seconds > 0; }))
    return run.errors.push_back(
        fmt::format("--compare: {} has no time for any of these cases on {}", path_, run.device.name));
  run.compared_with = old->second.description;
}

}  // namespace tool
