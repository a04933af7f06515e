// A model as it runs: its functions are expanded, its operators found, and each tensor has a numbered slot.
#pragma once

#include "onnx/proto.hpp"

namespace isobit::onnx {

struct Operator;
struct Program;

/// An input or an output that is left out.
inline constexpr int no_slot = -1;

struct Step {
  const Operator* what;
  std::string name;
  std::int64_t opset;
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
  proto::Attributes attributes = {};
  std::map<std::string, std::shared_ptr<const Program>, std::less<>> bodies = {};
  /// What no later step reads. The planner stores any array that is still held.
  std::vector<int> released = {};
};

struct Program {
  std::vector<std::pair<int, proto::Tensor>> constants;
  std::vector<int> inputs;
  std::vector<Step> steps;
  std::vector<int> outputs;
  std::vector<TensorInfo> output_types;
};

struct Resolved {
  Program main;
  std::map<std::string, int> slots_by_name;  ///< Of its inputs and initializers.
  int slots = 0;
};

/// Throws a ValueError with all that isobit lacks for the model, or a FileError for one that makes no sense.
Resolved resolve(const proto::File& file);

}  // namespace isobit::onnx
