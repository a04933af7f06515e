#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "bench/case.hpp"

namespace tool {

/// The cases that a comma-separated list of numbers, ranges, names, globs, families and groups picks, each once and in
/// the order of `cases`. An item that picks nothing is a `std::invalid_argument`.
std::vector<const Case*> select(std::span<const Case> cases, std::string_view selection);

}  // namespace tool
