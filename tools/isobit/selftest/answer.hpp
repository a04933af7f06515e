#pragma once

#include <string>
#include <vector>

#include <isobit/device.hpp>

#include "selftest/findings.hpp"

namespace tool::selftest {

/// What a worker process sends back, as one line of JSON. Each request fills in its own fields.
struct Answer {
  std::string error = {};  ///< What was thrown, or what became of the process.
  Failure failure = {};
  std::vector<std::string> devices = {};
  isobit::DeviceInfo info = {};
};

std::string encode(const Answer& answer);
Answer decode(const std::string& line);

}  // namespace tool::selftest
