// Whether a device gives a program the interpreter's bits.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "selftest/program.hpp"

namespace tool::selftest {

/// Runs `work`, and says whether it got through without an error that blames its arguments. Others are thrown.
bool library_accepts(const std::function<void()>& work);

/// Whether the interpreter can run `program`, which may lack a gradient or meet a singular matrix.
bool is_valid(const Program& program);

/// An output that the device got wrong.
struct Difference {
  std::size_t output;
  std::string message;  ///< Which elements, and the first of them on both devices.
};

/// None if all is well. Errors are thrown.
std::vector<Difference> compare(const Program& program, const ib::Device& device);

}  // namespace tool::selftest
