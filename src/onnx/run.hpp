#pragma once

#include <isobit/random.hpp>

#include "onnx/program.hpp"

namespace isobit::onnx {

/// One run of a model, which makes lazy arrays.
class Run {
 public:
  /// The constants are on that device or the host.
  Run(int slots, const Values& stored, const Device& where, Generator draws)
      : device(where), generator(std::move(draws)), constants(stored), slots_(slots) {}

  /// The outputs of a graph, with these values in those slots.
  Values outputs_of(const Program& program, const std::vector<int>& slots, Values given);

  const Device device;
  Generator generator;
  const Values& constants;
  /// The host has read what depends on the inputs' elements, so other inputs may take other steps.
  bool has_read_values = false;

 private:
  void perform(const Step& step);

  Values slots_;
};

}  // namespace isobit::onnx
