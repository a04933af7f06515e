// What the self-test runs: straight-line array code that can be computed on any device, cut down, and shown as Python.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <isobit/control.hpp>
#include <isobit/transforms.hpp>

namespace tool {
namespace ib = isobit;
}

namespace tool::selftest {

using Operands = const ib::Arrays&;

/// A call of the library, in both languages.
struct Call {
  /// An expression in which {0} to {3} are the operands; or statements that assign to {result}.
  std::string python;
  std::function<ib::Array(Operands)> compute;
};

/// One value of a program: a call on earlier values, or an input.
struct Step {
  Call call = {};
  std::vector<int> operands = {};
  /// An input has this shape, and is filled with `cycle` again and again. That is a vector on the interpreter.
  ib::Shape shape = {};
  ib::Array cycle = {};

  static Step input(const ib::Array& values);
  bool is_input() const { return !call.compute; }
  /// An input's elements.
  ib::Array values() const;
};

enum class Transform : std::uint8_t {
  grad,  ///< Of the sum of the first output, by every input.
  vmap,  ///< Over the first axis of every input.
  capture,
  repeat,  ///< It runs until a device would take its script as one command graph.
};

struct Program {
  std::vector<Step> steps;
  std::vector<int> outputs;
  std::vector<Transform> transforms;  ///< The innermost first.

  /// Returns the new step's number.
  int add(Step step);
  /// The same without the steps that no output needs.
  Program pruned() const;
};

/// `hopper` where that tests the tensor cores; else `reproducible`, unless the device would refuse it.
ib::Numerics numerics_for(const ib::DeviceInfo& device);

/// The outputs, evaluated on `device` as a user's would be.
ib::Arrays run(const Program& program, const ib::Device& device);

/// The outputs from the interpreter. Nothing is fused, except under transforms, where nothing can be evaluated.
ib::Arrays run_reference(const Program& program, ib::Numerics numerics = ib::Numerics::reproducible);

/// One value as a nested Python expression, in which an input is its type's name.
std::string formula(const Program& program, int step);

/// A script that prints each element of the outputs that differs between `device` and the interpreter.
std::string python_script(const Program& program, const std::string& device, ib::Numerics numerics);

}  // namespace tool::selftest
