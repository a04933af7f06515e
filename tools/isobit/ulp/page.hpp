#pragma once

#include <string>
#include <vector>

#include "ulp/finding.hpp"

namespace tool::ulp {

/// One self-contained HTML page, with a plot of error against argument for each function and type.
std::string page(const Plan& plan, const std::vector<DeviceAudit>& audits);

}  // namespace tool::ulp
