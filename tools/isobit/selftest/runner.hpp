#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "selftest/findings.hpp"

namespace tool::selftest {

/// Tests each device in turn, until all are done or an interrupt comes. A name may be "all", and no name means the
/// default device. This process must not have opened a driver.
std::vector<DeviceReport> test_devices(const Plan& plan, const std::vector<std::string>& names,
                                       const std::function<void(std::string_view)>& progress);

}  // namespace tool::selftest
