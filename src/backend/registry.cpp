#include "backend/registry.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "backend/exit.hpp"
#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend {

#ifndef ISOBIT_WITH_OPENCL
const Backend opencl_backend{
    "opencl",
    []() -> int {
      fail<DeviceError>(
          "this isobit was built without the OpenCL headers; install opencl-c-headers and build it again");
    },
    nullptr, nullptr, [] { return 0; }};
#endif

namespace {

constexpr std::array backends{&cpu_backend, &cuda_backend, &opencl_backend, &interp_backend};

struct Registry {
  Registry() { hold_across_fork(mutex, LockOrder::innermost); }
  std::mutex mutex;
  /// Held while a device opens. A driver may fork meanwhile, so `fork` cannot wait for it: the child gets a new one.
  std::mutex* opening = new std::mutex;
  std::map<std::pair<const Backend*, int>, Device*> devices;
};

Registry& registry() {
  static auto* const state = [] {
    auto* const made = new Registry;
    pthread_atfork(nullptr, nullptr, [] { registry().opening = new std::mutex; });
    return made;
  }();
  return *state;
}

Device* find_open(const Backend& backend, int ordinal) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().devices.find({&backend, ordinal});
  return found == registry().devices.end() ? nullptr : found->second;
}

Device& open(const Backend& backend, int ordinal) {
  if (Device* device = find_open(backend, ordinal)) return *device;
  const LoadingHold hold;
  const std::lock_guard opening(*registry().opening);
  if (Device* device = find_open(backend, ordinal)) return *device;
  if (const int count = backend.count(); ordinal >= count) {
    fail<DeviceError>("there {} only {} of its kind, counted from 0; `isobit devices` lists them",
                      count == 1 ? "is" : "are", count);
  }
  Device& device = backend.open(ordinal);
  const std::lock_guard lock(registry().mutex);
  registry().devices[{&backend, ordinal}] = &device;
  return device;
}

}  // namespace

Device& open_device(std::string_view name) {
  const std::size_t colon = std::min(name.find(':'), name.size());
  const auto* backend = std::find_if(backends.begin(), backends.end(),
                                     [&](const Backend* b) { return b->name == name.substr(0, colon); });
  int ordinal = 0;
  const auto [end, error] = colon == name.size() ? std::from_chars_result{name.end(), {}}
                                                 : std::from_chars(name.begin() + colon + 1, name.end(), ordinal);
  if (backend == backends.end() || error != std::errc() || end != name.end() || ordinal < 0) {
    fail<DeviceError>("\"{}\" is not a device; use cpu, cuda:N, opencl:N or interp", name);
  }
  try {
    return open(**backend, ordinal);
  } catch (const DeviceError& failure) {
    fail<DeviceError>("device \"{}\": {}", name, failure.what());
  }
}

Device& adopt_queue(const Backend& backend, void* queue) {
  const LoadingHold hold;
  const std::lock_guard opening(*registry().opening);
  backend.count();  // It starts the driver, or says what is missing.
  // Adopted devices are listed under negative numbers, which no name gives.
  int number = 1;
  while (find_open(backend, -number) != nullptr) ++number;
  Device& device = backend.adopt(queue, fmt::format("+{}", number));
  const std::lock_guard lock(registry().mutex);
  registry().devices[{&backend, -number}] = &device;
  return device;
}

Offer try_device(const Backend& backend, int ordinal) {
  try {
    Device& device = open(backend, ordinal);
    return {device.name(), &device};
  } catch (const Error& failure) {
    // A GPU whose memory others have filled is a MemoryError.
    return {fmt::format("{}:{}", backend.name, ordinal), nullptr, failure.what()};
  }
}

std::vector<Offer> try_all_devices(std::vector<AbsentBackend>& absent) {
  const LoadingHold hold;
  std::vector<Offer> offers;
  for (const Backend* backend : backends) {
    try {
      std::vector<Offer> own;
      for (int ordinal = 0, count = backend->count(); ordinal < count; ++ordinal)
        own.push_back(try_device(*backend, ordinal));
      if (!own.empty() && std::ranges::none_of(own, &Offer::device))
        absent.push_back({std::string(backend->name), own.front().failure});
      offers.insert(offers.end(), own.begin(), own.end());
    } catch (const DeviceError& failure) {
      absent.push_back({std::string(backend->name), failure.what()});
    }
  }
  return offers;
}

std::vector<Device*> opened_devices() {
  const std::lock_guard lock(registry().mutex);
  std::vector<Device*> devices;
  for (const auto& [key, device] : registry().devices) devices.push_back(device);
  return devices;
}

bool has_nvidia_gpu() {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
      visible != nullptr && (*visible == '\0' || *visible == '-'))
    return false;
  // A container that is given one GPU of several sees it under its number on the host.
  constexpr int most_gpus = 16;
  for (int number = 0; number < most_gpus; ++number) {
    if (std::error_code error; std::filesystem::exists(fmt::format("/dev/nvidia{}", number), error)) return true;
  }
  return false;
}

}  // namespace isobit::backend
