#pragma once

#include <string>

#include "bench/case.hpp"

namespace tool {

/// Describes a problem in one line of JSON, with a sample of its checked `results`. Its inputs become `.npy` files in
/// `folder`, where those of the problem before are reused or removed.
std::string post(const Problem& problem, const Arrays& results, double budget, const std::string& folder);

}  // namespace tool
