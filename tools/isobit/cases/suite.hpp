#pragma once

#include <vector>

#include "bench/case.hpp"

namespace tool {

/// Every case, numbered from 1.
std::vector<Case> all_cases();

}  // namespace tool
