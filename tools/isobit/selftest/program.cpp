#include "selftest/program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <isobit/isobit.hpp>

#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

ib::Arrays compute(const Program& program, const ib::Arrays& inputs, bool stores_each_step) {
  ib::Arrays values;
  auto next_input = inputs.begin();
  for (const Step& step : program.steps) {
    ib::Arrays operands;
    for (const int operand : step.operands) operands.push_back(values[operand]);
    values.push_back(step.is_input() ? *next_input++ : step.call.compute(operands));
    if (stores_each_step) eval(values.back());
  }
  ib::Arrays outputs;
  for (const int output : program.outputs) outputs.push_back(values[output]);
  return outputs;
}

ib::ArrayFunction transformed(const ib::ArrayFunction& function, Transform transform) {
  if (transform == Transform::repeat) return function;
  if (transform == Transform::vmap) return ib::vmap(function);
  if (transform == Transform::capture) return ib::capture(function);
  return ib::grad([function](const ib::Arrays& inputs) { return sum(function(inputs)[0]); });
}

/// A captured function must be replayed.
int calls_of(const Program& program) {
  const auto has = [&](Transform transform) { return std::ranges::count(program.transforms, transform) != 0; };
  return has(Transform::repeat) ? 7 : has(Transform::capture) ? 2 : 1;
}

ib::Arrays run_on(const Program& program, const ib::Device& device, ib::Numerics numerics, bool stores_each_step) {
  const ib::NumericsScope scope(numerics);
  ib::ArrayFunction function = [&](const ib::Arrays& inputs) { return compute(program, inputs, stores_each_step); };
  for (const Transform transform : program.transforms) function = transformed(function, transform);
  const auto call = [&] {
    ib::Arrays inputs;
    for (const Step& step : program.steps) {
      if (step.is_input()) inputs.push_back(step.values().to(device));
    }
    eval(inputs);
    ib::Arrays outputs = function(inputs);
    eval(outputs);
    return outputs;
  };
  // While the earlier calls' results live, a replay has to work with other buffers.
  std::vector<ib::Arrays> results(device == "interp" ? 1 : calls_of(program));
  std::ranges::generate(results, call);
  return results.back();
}

std::string filled_in(const std::string& pattern, std::vector<std::string> operands, const std::string& result) {
  operands.resize(4);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2], operands[3],
                     fmt::arg("result", result));
}

std::vector<std::string> variables(const std::vector<int>& steps) {
  std::vector<std::string> names(steps.size());
  std::ranges::transform(steps, names.begin(), [](int step) { return fmt::format("v{}", step); });
  return names;
}

std::string python_input(const Step& input) {
  const ib::DType dtype = input.cycle.dtype();
  std::vector<std::string> elements;
  for (const ib::Scalar& element : elements_of(input.cycle)) elements.push_back(python_literal(element));
  // NumPy has no bfloat16.
  const bool is_foreign = dtype == ib::bfloat16;
  return fmt::format("ib.asarray(np.resize(np.array([{}], \"{}\"), [{}]){}, device=device)", fmt::join(elements, ", "),
                     name(is_foreign ? ib::float32 : dtype), fmt::join(input.shape, ", "),
                     is_foreign ? ", dtype=ib.bfloat16" : "");
}

}  // namespace

Step Step::input(const ib::Array& values) {
  const ib::Array flat = copy(reshape(values, {-1}));
  eval(flat);
  return {.shape = values.shape(), .cycle = flat};
}

ib::Array Step::values() const {
  const std::int64_t size = ib::empty(shape, {ib::bool_, cycle.device()}).size();
  if (size == cycle.size()) return reshape(cycle, shape);
  return reshape(take(cycle, ib::arange(size, {.device = cycle.device()}) % cycle.size()), shape);
}

int Program::add(Step step) {
  steps.push_back(std::move(step));
  return static_cast<int>(steps.size()) - 1;
}

Program Program::pruned() const {
  std::vector<bool> needed(steps.size());
  for (const int output : outputs) needed[output] = true;
  for (std::size_t i = steps.size(); i-- > 0;) {
    for (const int operand : steps[i].operands) needed[operand] = needed[operand] || needed[i];
  }
  Program result{{}, outputs, transforms};
  std::vector<int> renumbered(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!needed[i]) continue;
    renumbered[i] = result.add(steps[i]);
    for (int& operand : result.steps.back().operands) operand = renumbered[operand];
  }
  for (int& output : result.outputs) output = renumbered[output];
  return result;
}

ib::Numerics numerics_for(const ib::DeviceInfo& device) {
  if (device.tensor_cores == "Hopper") return ib::Numerics::hopper;
  return device.inexact.empty() ? ib::Numerics::reproducible : ib::Numerics::standard;
}

ib::Arrays run(const Program& program, const ib::Device& device) {
  return run_on(program, device, numerics_for(device.info()), false);
}

ib::Arrays run_reference(const Program& program, ib::Numerics numerics) {
  return run_on(program, "interp", numerics, program.transforms.empty());
}

std::string formula(const Program& program, int step) {
  const Step& it = program.steps[step];
  if (it.is_input()) return std::string(name(it.cycle.dtype()));
  std::vector<std::string> operands(it.operands.size());
  std::ranges::transform(it.operands, operands.begin(), [&](int operand) { return formula(program, operand); });
  return filled_in(it.call.python, operands, "result");
}

std::string python_script(const Program& program, const std::string& device, ib::Numerics numerics) {
  std::vector<int> inputs;
  std::string arguments;
  std::string body;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    const Step& step = program.steps[i];
    if (step.is_input()) {
      inputs.push_back(i);
      arguments += fmt::format("        {},\n", python_input(step));
      continue;
    }
    const bool assigns = step.call.python.starts_with("{result}");
    body += fmt::format("    {}\n", filled_in((assigns ? "" : "{result} = ") + step.call.python,
                                              variables(step.operands), variables({i})[0]));
  }
  std::string wrappers;
  for (const Transform transform : program.transforms) {
    wrappers += transform == Transform::vmap      ? "f = ib.vmap(f)\n"
                : transform == Transform::repeat  ? ""
                : transform == Transform::capture ? "f = ib.capture(f)\n"
                                                  : "f = ib.grad(lambda inputs, f=f: ib.sum(f(inputs)[0]))\n";
  }
  // The CPU interprets a small program unless it is told not to.
  const char* const setup = device == "cpu" ? "import os; os.environ[\"ISOBIT_JIT\"] = \"always\"\n" : "";
  const std::string first_call =
      calls_of(program) > 1 ? fmt::format("earlier = [run(\"{}\") for _ in range({})]\n", device, calls_of(program) - 1)
                            : "";
  return fmt::format(R"({}import numpy as np, isobit as ib
def f(inputs):
    [{}] = inputs
{}    return [{}]
{}def run(name):
    global device
    device = name
    inputs = [
{}    ]
    with ib.numerics("{}"):
        results = f(inputs)
        ib.eval(*results)
    return results
{}for result, pair in enumerate(zip(run("{}"), run("interp"))):
    for i, (got, wanted) in enumerate(zip(*(ib.reshape(x, [-1]).tolist() for x in pair))):
        if repr(got) != repr(wanted): print("result", result, "element", i, "is", got, "not", wanted)
)",
                     setup, fmt::join(variables(inputs), ", "), body, fmt::join(variables(program.outputs), ", "),
                     wrappers, arguments, name(numerics), first_call, device);
}

}  // namespace tool::selftest
