// What an audit is asked, and what it finds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ulp/subjects.hpp"

namespace tool::ulp {

struct Plan {
  std::vector<const Subject*> subjects;
  std::vector<ib::DType> dtypes;
  std::vector<ib::Device> devices;
  ib::Numerics numerics = ib::Numerics::standard;
  std::int64_t samples = 20'000;
  bool exhaustive = false;
};

/// The worst error of some calls, and the worst in each stretch of the first argument.
struct Errors {
  static constexpr int stretches = 240;

  /// Where `x` lies from -1 to 1, on a scale that has room both for the numbers near 1 and for the extreme ones.
  static double position(double x, const Grid& grid);

  void add(double error, std::int64_t index, double argument, const Grid& grid);
  void add(const Errors& other);

  double worst = 0;
  std::int64_t worst_index = 0;  ///< The first call with that error.
  std::array<float, stretches> profile{};
};

/// One function in one type on one device.
struct Finding {
  const Subject* subject = nullptr;
  ib::DType dtype = ib::float32;
  std::int64_t arguments = 0;
  bool exhaustive = false;
  Errors errors = {};
  std::string worst_input = {};  ///< In hexadecimal, as are the next two.
  std::string worst_result = {};
  std::string worst_exact = {};
  std::optional<double> bound = {};
  std::string digest = {};
  std::string differs_from = {};  ///< A device that should have given the same bits.

  bool passed() const { return (!bound || errors.worst <= *bound) && differs_from.empty(); }
};

struct DeviceAudit {
  ib::Device device;
  std::vector<Finding> findings = {};
};

}  // namespace tool::ulp
