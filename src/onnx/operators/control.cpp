// If, Loop and Scan. Their bodies may change shapes from step to step, so the host takes each step itself.
#include <algorithm>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

Values branch(const Call& c) { return c.body(c.read(0).item<bool>() ? "then_branch" : "else_branch", {}); }

/// A body's state, and what it has given at each step beside that.
class Iteration {
 public:
  /// The body's outputs have `skipped` others before the state.
  Iteration(const Call& call, Values start, std::size_t skipped)
      : state(std::move(start)), c_(call), skipped_(skipped) {
    const std::size_t outputs = c_.step.bodies.at("body")->outputs.size();
    if (outputs < skipped + state.size()) fail<ValueError>("its body has too few outputs for its state");
    steps_.resize(outputs - skipped - state.size());
  }

  /// Returns all the body's outputs.
  Values advance(const Values& before, const Values& after) {
    Values given = before;
    given.insert(given.end(), state.begin(), state.end());
    given.insert(given.end(), after.begin(), after.end());
    Values results = c_.body("body", std::move(given));
    for (std::size_t i = 0; i < state.size(); ++i) state[i] = results[skipped_ + i];
    for (std::size_t i = 0; i < steps_.size(); ++i)
      steps_[i].push_back(results[skipped_ + state.size() + i].on(c_.device()));
    return results;
  }

  /// Each output of all the steps. Of no steps, it has the type and the shape that the body declares.
  Arrays stacked() const {
    Arrays all;
    for (const Arrays& steps : steps_) {
      const TensorInfo& declared = c_.step.bodies.at("body")->output_types[skipped_ + state.size() + all.size()];
      Shape shape{0};
      for (const Dimension& it : declared.shape.value_or(std::vector<Dimension>()))
        shape.push_back(it.index() == 0 ? std::get<0>(it) : 0);
      all.push_back(steps.empty() ? zeros(shape, c_.as(declared.dtype.value_or(float32))) : stack(steps));
    }
    return all;
  }

  Values state;

 private:
  const Call& c_;
  std::size_t skipped_;
  std::vector<Arrays> steps_;
};

Values loop(const Call& c) {
  Iteration it(c, {c.inputs.begin() + std::min<std::ptrdiff_t>(2, std::ssize(c.inputs)), c.inputs.end()}, 1);
  if (!c.has(0) && !c.has(1)) fail<ValueError>("with no count and no condition, it would never end");
  const std::int64_t count = c.has(0) ? c.integer(0) : INT64_MAX;
  Value goes_on = c.has(1) ? c.value(1) : Value{.on_host = ones({}, {bool_, host_device()})};
  for (std::int64_t step = 0; step < count && (!c.has(1) || c.read(goes_on).item<bool>()); ++step)
    goes_on = it.advance({{.on_host = full({}, step, {int64, host_device()})}, goes_on}, {})[0];
  Values results = it.state;
  for (const Array& x : it.stacked()) results.push_back({x});
  return results;
}

/// Entry `i` of an attribute that is 0 by default.
std::int64_t entry_of(const Call& c, std::string_view attribute, std::size_t i) {
  return c.has(attribute) ? c.get<Integers>(attribute).at(i) : 0;
}

Values scanned(const Call& c, const Values& inputs) {
  const auto sliced = static_cast<std::size_t>(c.count("num_scan_inputs"));
  if (sliced > inputs.size()) fail<ValueError>("it has fewer inputs than num_scan_inputs");
  Iteration it(c, {inputs.begin(), inputs.end() - static_cast<std::ptrdiff_t>(sliced)}, 0);
  Arrays xs;
  for (std::size_t i = 0; i < sliced; ++i) {
    const Array given = inputs[it.state.size() + i].on(c.device());
    const Array x = moveaxis(given, axis_in(entry_of(c, "scan_input_axes", i), given.shape().size()), 0);
    xs.push_back(entry_of(c, c.step.opset < 9 ? "directions" : "scan_input_directions", i) != 0 ? flip(x, {0}) : x);
    if (x.shape(0) != xs[0].shape(0)) fail<ValueError>("its inputs have {} and {} steps", xs[0].shape(0), x.shape(0));
  }
  for (std::int64_t step = 0; step < xs[0].shape(0); ++step) {
    Values slices;
    for (const Array& x : xs) slices.push_back({x.at(step)});
    it.advance({}, slices);
  }
  Values results = it.state;
  for (const Array& y : it.stacked()) {
    const std::size_t i = results.size() - it.state.size();
    results.push_back({moveaxis(entry_of(c, "scan_output_directions", i) != 0 ? flip(y, {0}) : y, 0,
                                axis_in(entry_of(c, "scan_output_axes", i), y.shape().size()))});
  }
  return results;
}

Values scan_node(const Call& c) {
  const std::size_t first = c.step.opset < 9 ? 1 : 0;
  Values inputs;
  for (std::size_t i = first; i < c.inputs.size(); ++i) inputs.push_back(c.value(i));
  if (first == 0) return scanned(c, inputs);
  // In opset 8, everything has a batch as its first axis.
  if (c.has(0)) fail<ValueError>("isobit lacks sequence_lens; export the model with opset 9 or later");
  std::vector<Arrays> batches(c.step.outputs.size());
  for (std::int64_t number = 0; number < c.shape(1).at(0); ++number) {
    Values own;
    for (const Value& input : inputs) own.push_back({input.on(c.device()).at(number)});
    own = scanned(c, own);
    for (std::size_t i = 0; i < batches.size(); ++i) batches[i].push_back(own.at(i).on(c.device()));
  }
  Values results;
  for (const Arrays& batch : batches) results.push_back({stack(batch)});
  return results;
}

}  // namespace

Operators control_operators() {
  return {
      {"If", "else_branch then_branch", branch},
      {"Loop", "body", loop},
      {"Scan",
       "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
       scan_node},
  };
}

}  // namespace isobit::onnx
