// Which device is the default, and why each of the others is not.
#include <algorithm>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "backend/exit.hpp"
#include "backend/registry.hpp"
#include "core/check.hpp"
#include "core/launcher.hpp"
#include "core/settings.hpp"

namespace isobit::backend {
namespace {

/// What isobit chose at first use, and what the program has put in its place.
std::atomic<Device*> initial_default = nullptr;
std::atomic<Device*> programs_default = nullptr;
std::atomic<bool> is_from_environment = false;

/// Why a GPU is not chosen even if it comes first; empty if it is.
std::string objection(const Offer& gpu) {
  if (gpu.device == nullptr) return gpu.failure;
  const std::string& inexact = gpu.device->info().inexact;
  return inexact.empty() ? "" : "it cannot give the same bits as other devices, as " + inexact;
}

int gpus_of(const Backend& backend) {
  const LoadingHold hold;
  return backend.count_gpus();
}

/// The first GPU that nothing speaks against, else the CPU. The GPUs before it go to `passed_over`. Each rank of a
/// machine starts at its own.
Device& first_fit(std::vector<Offer>& passed_over) {
  for (const Backend* backend : {&cuda_backend, &opencl_backend}) {
    for (int tried = 0, count = gpus_of(*backend); tried < count; ++tried) {
      Offer gpu = try_device(*backend, (launcher().local_rank + tried) % count);
      if (objection(gpu).empty()) return *gpu.device;
      passed_over.push_back(std::move(gpu));
    }
  }
  return open_device("cpu");
}

Device& named_by_environment(const std::string& name) try {
  for (const Backend* backend : {&cuda_backend, &opencl_backend}) {
    if (const int rank = launcher().local_rank; rank != 0 && name == backend->name)
      return open_device(fmt::format("{}:{}", name, rank % std::max(gpus_of(*backend), 1)));
  }
  return open_device(name);
} catch (const DeviceError& error) {
  fail<DeviceError>("ISOBIT_DEVICE: {}", error.what());
} catch (const ValueError& error) {
  fail<ValueError>("ISOBIT_DEVICE: {}", error.what());
}

void warn_of(const std::vector<Offer>& passed_over, const Device& chosen) {
  // The GPUs of one machine often share their trouble, which is then told once.
  for (auto first = passed_over.begin(); first != passed_over.end();) {
    const std::string reason = objection(*first);
    std::string names;
    for (; first != passed_over.end() && objection(*first) == reason; ++first)
      names += fmt::format(R"({}"{}")", names.empty() ? "" : ", ", first->name);
    warn(fmt::format(R"(the default device is "{}", not {}: {})", chosen.name(), names, reason));
  }
}

std::string reason_for(const Offer& offer, const Device& chosen, bool has_gpus) {
  const bool is_chosen = offer.device == &chosen;
  if (programs_default != nullptr || is_from_environment) {
    return fmt::format("{} names {}", programs_default != nullptr ? "set_default_device" : "ISOBIT_DEVICE",
                       is_chosen ? "it" : chosen.name());
  }
  const DeviceInfo& info = offer.device->info();
  if (const int rank = launcher().local_rank; rank != 0 && info.is_gpu && chosen.info().is_gpu && info.inexact.empty())
    return fmt::format("rank {} of this machine takes {}", rank, is_chosen ? "it" : chosen.name());
  if (is_chosen) {
    return info.is_gpu ? "it is the first usable GPU that gives the same bits as other devices"
           : has_gpus  ? "no GPU is usable and gives the same bits as other devices"
                       : "no driver offers a GPU";
  }
  if (info.is_gpu) return info.inexact.empty() ? chosen.name() + " comes before it" : objection(offer);
  if (info.backend == "cpu") return fmt::format("the GPU {} comes before it", chosen.name());
  return info.backend == "interp" ? "it is the slow reference" : "it is not a GPU, so cpu comes before it";
}

}  // namespace

Device& default_device() {
  if (Device* device = programs_default) return *device;
  if (Device* device = initial_default) return *device;
  const auto name = environment("ISOBIT_DEVICE");
  std::vector<Offer> passed_over;
  Device& chosen = name ? named_by_environment(*name) : first_fit(passed_over);
  is_from_environment = name.has_value();
  // Of threads that choose at once, only one warns.
  if (Device* none = nullptr; initial_default.compare_exchange_strong(none, &chosen)) warn_of(passed_over, chosen);
  return *initial_default;
}

void set_default_device(Device& device) { programs_default = &device; }

std::vector<DeviceStatus> device_statuses() {
  // Whoever has named a device that cannot be opened needs this list most.
  const Device* chosen = nullptr;
  std::string no_default;
  try {
    chosen = &default_device();
  } catch (const Error& error) {
    no_default = error.what();
  }
  std::vector<AbsentBackend> absent;
  const bool has_gpus = gpus_of(cuda_backend) + gpus_of(opencl_backend) != 0;
  std::vector<DeviceStatus> statuses;
  for (const Offer& offer : try_all_devices(absent)) {
    const bool is_usable = offer.device != nullptr;
    statuses.push_back({offer.name, is_usable, is_usable && offer.device == chosen,
                        !is_usable          ? offer.failure
                        : chosen == nullptr ? no_default
                                            : reason_for(offer, *chosen, has_gpus)});
  }
  return statuses;
}

}  // namespace isobit::backend
