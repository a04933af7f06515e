// Opens devices by name, each at most once. A back end's libraries are loaded only when one of its devices is asked
// for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/device.hpp"

namespace isobit::backend {

/// How a back end is reached. Its functions throw a DeviceError that says what is missing.
struct Backend {
  std::string_view name;
  int (*count)();
  Device& (*open)(int ordinal);
  /// A device on a caller's queue, whose name ends in `suffix`.
  Device& (*adopt)(void* queue, const std::string& suffix) = nullptr;
  /// How many of its devices are GPUs, which come first. It throws nothing, and counts a GPU that is known to be there
  /// even if `count` fails.
  int (*count_gpus)() = nullptr;
};

extern const Backend cpu_backend;
extern const Backend interp_backend;
extern const Backend cuda_backend;
extern const Backend opencl_backend;

Device& open_device(std::string_view name);

/// A new device that works in the caller's queue.
Device& adopt_queue(const Backend& backend, void* queue);

/// A device that a driver offers.
struct Offer {
  std::string name;
  Device* device = nullptr;  ///< Null if it does not open.
  std::string failure = {};  ///< Why it does not.
};

/// Opens one device, if it can.
Offer try_device(const Backend& backend, int ordinal);

/// Tries every device that there is. The back ends of which none opens are added to `absent`.
std::vector<Offer> try_all_devices(std::vector<AbsentBackend>& absent);

/// The devices that are open already.
std::vector<Device*> opened_devices();

/// Whether the kernel's driver shows this process an NVIDIA GPU. It tells where CUDA itself cannot be asked.
bool has_nvidia_gpu();

Device& default_device();
void set_default_device(Device& device);
std::vector<DeviceStatus> device_statuses();

}  // namespace isobit::backend
