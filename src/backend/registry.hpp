// Opens devices by name, each at most once. A back end's libraries are loaded only when one of its devices is asked
// for.
#pragma once

#include <string_view>
#include <vector>

#include "backend/device.hpp"

namespace isobit::backend {

/// How a back end is reached. Both functions throw a DeviceError that says what is missing.
struct Backend {
  std::string_view name;
  int (*count)();
  Device& (*open)(int ordinal);
  /// A device on a caller's queue, whose name ends in `suffix`.
  Device& (*adopt)(void* queue, const std::string& suffix) = nullptr;
};

extern const Backend cpu_backend;
extern const Backend interp_backend;
extern const Backend cuda_backend;
extern const Backend opencl_backend;

Device& open_device(std::string_view name);

/// A new device that works in the caller's queue.
Device& adopt_queue(const Backend& backend, void* queue);

/// Opens every device that there is. The back ends that have none are added to `absent`.
std::vector<Device*> open_all_devices(std::vector<AbsentBackend>& absent);

/// The devices that are open already.
std::vector<Device*> opened_devices();

Device& default_device();
void set_default_device(Device& device);

}  // namespace isobit::backend
