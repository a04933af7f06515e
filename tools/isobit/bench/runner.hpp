#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/result.hpp"
#include "bench/session.hpp"

namespace tool {

/// Is told what starts next.
using Progress = std::function<void(std::string_view)>;

/// Runs the plan on each device: a name, "all" for every one but the interpreter, or "" for the default.
/// A failure costs only its case, and an interrupt only the cases that are not done.
std::vector<Run> run_plan(const Plan& plan, const std::vector<std::string>& devices, const Progress& progress);

}  // namespace tool
