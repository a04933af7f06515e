#pragma once

#include <isobit/device.hpp>
#include <isobit/tree.hpp>

#include <string>

namespace tool {

/// What `isobit run` found on one device.
struct ModelRun {
  isobit::Device device;
  std::vector<std::pair<std::string, isobit::Array>> outputs;
  double first_seconds;  ///< With planning and compiling.
  double seconds;        ///< The best of the later runs.
};

}  // namespace tool
