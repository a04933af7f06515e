#include "support/devices.hpp"

#include <bit>
#include <future>

#include "backend/cpu/background.hpp"
#include "backend/cpu/host_device.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "core/settings.hpp"
#include "ops/base/access.hpp"

namespace isobit::test {
namespace {

/// The counts once the background thread is idle, so that they do not depend on its pace.
Stats settled_stats(const Device& device) {
  const auto idle = std::make_shared<std::promise<void>>();
  const std::future<void> reached = idle->get_future();
  if (jit_policy() == JitPolicy::automatic && backend::cpu::run_in_background([idle] { idle->set_value(); }))
    reached.wait();
  return stats(device);
}

bool same(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) || (std::isnan(a) && std::isnan(b));
}

std::vector<double> parts_of(const Array& x) {
  const Array host = x.to("interp");
  return (kind(x.dtype()) == DTypeKind::complex_floating ? stack({real(host), imag(host)}, {-1}) : host)
      .to_vector<double>();
}

testing::AssertionResult compare(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!same(actual[i], expected[i]))
      return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace

void EveryDevice::SetUp() {
  try {
    set_default_device(GetParam());
  } catch (const DeviceError& absence) {
    GTEST_SKIP() << absence.what();
  }
}

void EveryDevice::TearDown() {
  default_device().synchronize();
  default_device().trim_pool();
  set_default_device("cpu");
}

Counter::Counter() {
  reset_peak_bytes();
  start_ = settled_stats(device_);
}

std::int64_t Counter::kernels() const {
  const Stats now = settled_stats(device_);
  return now.compiles + now.disk_hits - start_.compiles - start_.disk_hits;
}

Device new_device_without_float64(const std::string& name, const std::string& inexact) {
  struct Limited final : backend::cpu::HostDevice {
    Limited(const std::string& title, const DeviceInfo& info) : HostDevice(title, info, {}) {}
  };
  return Access::device(*new Limited(name, {.backend = "interp",
                                            .hardware = "",
                                            .driver = "",
                                            .memory_bytes = 1 << 30,
                                            .has_float64 = false,
                                            .inexact = inexact}));
}

Device simulated_hopper() {
  struct Simulated final : backend::cpu::HostDevice {
    Simulated() : HostDevice("hopper", backend::cpu::host_info("interp", ""), hopper_traits()) {}
  };
  static auto* const device = new Simulated;
  return Access::device(*device);
}

backend::Traits hopper_traits() {
  backend::Traits traits = backend::gpu::gpu_traits(
      {.backend = "", .hardware = "", .driver = "", .is_gpu = true, .compute_units = 132, .inexact = ""}, 9);
  traits.machine = kernels::hopper_machine;
  return traits;
}

Array stored(const Array& x) {
  Array result = copy(x);
  eval(result);
  return result;
}

Array counted(const Shape& shape, DType dtype) {
  const Array like = zeros(shape, {.device = "interp"});
  return stored(reshape(astype(arange(like.size(), {.device = "interp"}), dtype), shape)).to(default_device());
}

testing::AssertionResult holds(const Array& x, const std::vector<double>& expected) {
  return compare(parts_of(x), expected);
}

testing::AssertionResult identical(const Array& a, const Array& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return testing::AssertionFailure() << a.dtype() << testing::PrintToString(a.shape()) << " is not " << b.dtype()
                                       << testing::PrintToString(b.shape());
  }
  if (digest(a) == digest(b)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the digests of " << a.dtype()
                                     << " differ: " << compare(parts_of(a), parts_of(b)).message();
}

}  // namespace isobit::test
