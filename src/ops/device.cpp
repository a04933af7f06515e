// The Device handle, and the counts and settings that belong to devices.
#include <ostream>

#include "backend/library_folders.hpp"
#include "backend/registry.hpp"
#include "core/check.hpp"
#include "graph/run/evaluate.hpp"
#include "ops/base/access.hpp"

namespace isobit {
namespace {

backend::Device& usable(const Device& device) {
  Access::state(device).check_usable();
  return Access::state(device);
}

}  // namespace

Device::Device(std::string_view name) : state_(&backend::open_device(name)) {}

const std::string& Device::name() const { return Access::state(*this).name(); }
bool Device::is_called(std::string_view text) const {
  const auto full = [](std::string_view name) { return std::string(name) + (name.find(':') == name.npos ? ":0" : ""); };
  return full(text) == full(name());
}
const DeviceInfo& Device::info() const { return Access::state(*this).info(); }
bool Device::supports(DType dtype) const { return info().has_float64 || real_type(dtype) != float64; }
std::vector<std::string> Device::libraries() const { return usable(*this).libraries(); }
void Device::synchronize() const {
  usable(*this).synchronize();
  Access::state(*this).pool().trim_lent();
}
void Device::set_memory_limit(std::size_t bytes) const { Access::state(*this).pool().set_memory_limit(bytes); }
void Device::set_pool_limit(std::size_t bytes) const { Access::state(*this).pool().set_pool_limit(bytes); }
void Device::trim_pool() const {
  graph::cool_scripts(Access::state(*this));
  Access::state(*this).pool().trim();
}
void* Device::native_queue() const { return usable(*this).native_queue(); }

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

std::vector<Device> devices() {
  std::vector<AbsentBackend> absent;
  std::vector<Device> found;
  for (const backend::Offer& offer : backend::try_all_devices(absent)) {
    if (offer.device != nullptr) found.push_back(Access::device(*offer.device));
  }
  return found;
}

std::vector<AbsentBackend> absent_backends() {
  std::vector<AbsentBackend> absent;
  backend::try_all_devices(absent);
  return absent;
}

std::vector<DeviceStatus> device_statuses() { return backend::device_statuses(); }

void add_library_folder(std::string_view folder) {
  if (folder.empty()) fail<ValueError>("add_library_folder: the folder's name is empty");
  backend::add_library_folder(folder);
}

Device default_device() { return Access::device(backend::default_device()); }

void set_default_device(const Device& device) { backend::set_default_device(Access::state(device)); }

PinnedMemory::PinnedMemory(std::size_t bytes, const Device& device)
    : memory_(usable(device).allocate_pinned(std::max<std::size_t>(bytes, 1))), size_(bytes) {}

Stats stats(const Device& device) { return Access::state(device).stats(); }

Stats stats() {
  Stats total;
  for (const backend::Device* device : backend::opened_devices()) {
    const Stats own = device->stats();
    for (const auto count : {&Stats::compiles, &Stats::disk_hits, &Stats::launches, &Stats::interpreted,
                             &Stats::bytes_in_use, &Stats::peak_bytes, &Stats::pooled_bytes, &Stats::graph_launches}) {
      total.*count += own.*count;
    }
  }
  return total;
}

void reset_peak_bytes() {
  for (backend::Device* device : backend::opened_devices()) device->pool().reset_peak();
}

}  // namespace isobit
