#include "floors/floor.hpp"

#include <algorithm>
#include <limits>

#include "bench/timing.hpp"
#include "floors/probes.hpp"

namespace tool {

double typical_seconds(const std::function<void()>& run) {
  constexpr int least_runs = 5;
  constexpr double budget_seconds = 0.02;
  const auto timed_run = [&] {
    const double start = now();
    run();
    return now() - start;
  };
  run();
  return median(repeat(timed_run, least_runs, budget_seconds));
}

double bandwidth(const isobit::Device& device, Path path) {
  constexpr auto bytes = static_cast<double>(probe_bytes);
  const isobit::DeviceInfo& info = device.info();
  if (path == Path::upload) {
    if (info.backend == "cuda") return bytes / cuda_upload_seconds(device);
    return bytes / (info.backend == "opencl" ? opencl_upload_seconds(device) : host_copy_seconds());
  }
  const bool copies = path == Path::copy;
  double seconds = std::numeric_limits<double>::infinity();
  // OpenCL on a CPU has the host's memory, so it is held to the host's speed too.
  if (!info.is_gpu) seconds = copies ? host_copy_seconds() : host_fill_seconds();
  if (info.backend == "cuda" || info.backend == "opencl") {
    seconds = std::min(seconds, copies ? kernel_copy_seconds(device) : kernel_fill_seconds(device));
  }
  return (copies ? 2 : 1) * bytes / seconds;
}

}  // namespace tool
