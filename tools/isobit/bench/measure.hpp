#pragma once

#include "bench/case.hpp"
#include "bench/result.hpp"

namespace tool {

/// Prepares, times and checks a case on the default device, repeating it for `budget` seconds.
Outcome measure(const Case& which, const Sizes& sizes, double budget, const std::string& image_path = {});

}  // namespace tool
