#include "onnx/run.hpp"

#include <algorithm>
#include <stdexcept>

#include "onnx/call.hpp"

namespace isobit::onnx {
namespace {

Arrays arrays_of(const Operator& what, const Call& call) {
  const auto* single = std::get_if<Operator::Single>(&what.function);
  Arrays results = single != nullptr ? Arrays{(*single)(call)} : std::get<Operator::Several>(what.function)(call);
  for (Array& result : results) {
    if (what.kind == Operator::widening && result.dtype() == float32 && is_half(call.dtype(0)))
      result = astype(result, call.dtype(0));
  }
  return results;
}

Values values_of(const Step& step, const Values& inputs, Run& run) {
  const Operator& what = *step.what;
  if (const auto* passing = std::get_if<Operator::Passing>(&what.function))
    return (*passing)(Call(step, inputs, run, Call::Place::device));
  Values values;
  if (what.kind != Operator::random && std::ranges::all_of(inputs, [](const Value& it) { return !it || it.on_host; })) {
    // These are lazy, so large ones have cost nothing yet.
    const Arrays results = arrays_of(what, Call(step, inputs, run, Call::Place::host));
    for (const Array& result : results) values.push_back({.on_host = result});
    if (std::ranges::all_of(results, [](const Array& it) { return it.size() <= most_host_elements; })) return values;
    values.clear();
  }
  for (const Array& result : arrays_of(what, Call(step, inputs, run, Call::Place::device))) values.push_back({result});
  return values;
}

template <class Kind>
[[noreturn]] void fail_in(const Step& step, std::string_view cause) {
  fail<Kind>("{}{}: {}", step.what->name, step.name.empty() ? "" : fmt::format(" \"{}\"", step.name), cause);
}

}  // namespace

void Run::perform(const Step& step) try {
  Values inputs;
  for (const int slot : step.inputs) inputs.push_back(slot == no_slot ? Value() : slots_[slot]);
  Values results = values_of(step, inputs, *this);
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.outputs[i] == no_slot) continue;
    if (i >= results.size()) fail<ValueError>("it has no output {}", i);
    slots_[step.outputs[i]] = std::move(results[i]);
  }
  for (const int slot : step.released) slots_[slot] = {};
} catch (const ValueError& error) {
  fail_in<ValueError>(step, error.what());
} catch (const TypeError& error) {
  fail_in<TypeError>(step, error.what());
} catch (const IndexError& error) {
  fail_in<IndexError>(step, error.what());
} catch (const std::out_of_range&) {
  fail_in<ValueError>(step, "one of its lists is too short for its inputs");
}

Values Run::outputs_of(const Program& program, const std::vector<int>& slots, Values given) {
  if (given.size() != slots.size()) fail<ValueError>("its graph takes {} inputs, not {}", slots.size(), given.size());
  for (const auto& [slot, tensor] : program.constants) slots_[slot] = constants[tensor.number];
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] != no_slot) slots_[slots[i]] = std::move(given[i]);
  }
  for (const Step& step : program.steps) perform(step);
  Values outputs;
  for (const int slot : program.outputs) {
    if (slot == no_slot || !slots_[slot]) fail<ValueError>("output {} of a graph has no value", outputs.size());
    outputs.push_back(slots_[slot]);
  }
  for (const Step& step : program.steps) {
    for (const int slot : step.outputs) {
      if (slot != no_slot) slots_[slot] = {};
    }
  }
  return outputs;
}

}  // namespace isobit::onnx
