#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <isobit/isobit.hpp>

#include "backend/device.hpp"

namespace isobit::test {

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// Runs a test with each kind of device as the default one, and skips those that this machine lacks.
class EveryDevice : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static Device device() { return default_device(); }
};

/// How the default device's counts have moved since this was made. `peak_bytes` is over what was in use then.
class Counter {
 public:
  Counter();
  /// Compiled or loaded from disk.
  std::int64_t kernels() const;
  std::int64_t launches() const { return stats(device_).launches - start_.launches; }
  std::int64_t peak_bytes() const { return stats(device_).peak_bytes - start_.bytes_in_use; }

 private:
  Device device_ = default_device();
  Stats start_;
};

/// An interpreter with no float64, which lives until exit. If `inexact` is not empty, it claims that flaw too.
Device new_device_without_float64(const std::string& name, const std::string& inexact);

/// An interpreter that lays its kernels out as an H100 does.
Device simulated_hopper();
backend::Traits hopper_traits();

/// The same values, in memory of their own.
Array stored(const Array& x);

/// 0, 1, 2, ... in memory.
Array counted(const Shape& shape, DType dtype = int32);

/// Whether `x` has these elements: to the bit, except that all NaNs are alike. They are compared as doubles.
::testing::AssertionResult holds(const Array& x, const std::vector<double>& expected);

/// Whether the arrays agree in type, shape and bits. They may be on different devices.
::testing::AssertionResult identical(const Array& a, const Array& b);

/// Whether `call` throws an `E` whose message contains `part`.
template <class E, class Call>
::testing::AssertionResult throws(Call call, const std::string& part) {
  try {
    call();
  } catch (const E& error) {
    if (std::string(error.what()).find(part) != std::string::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace isobit::test

/// Declares the suite `Suite`, whose TEST_Ps run on every device.
// NOLINTBEGIN(bugprone-macro-parentheses): a class's name takes none.
#define ISOBIT_ON_EVERY_DEVICE(Suite)                                                     \
  class Suite : public ::isobit::test::EveryDevice {};                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("interp", "cpu", "cuda", "opencl"), \
                           [](const auto& named) { return std::string(named.param); })
// NOLINTEND(bugprone-macro-parentheses)

#define EXPECT_ERROR(Type, statement, part) EXPECT_TRUE(::isobit::test::throws<Type>([&] { statement; }, part))
