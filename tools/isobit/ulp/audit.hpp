#pragma once

#include <vector>

#include "ulp/finding.hpp"
#include "ulp/parallel.hpp"

namespace tool::ulp {

/// Measures each function in each type that it has, on each device that has the type. The exact values are computed
/// once for all devices.
std::vector<DeviceAudit> audit(const Plan& plan, const Progress& progress);

}  // namespace tool::ulp
