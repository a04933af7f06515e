// `isobit run`: an ONNX model on arrays from files.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <limits>
#include <stdexcept>

#include <isobit/io.hpp>
#include <isobit/onnx.hpp>

#include "commands.hpp"
#include "console.hpp"

namespace tool {
namespace {

/// The file of each input, by its name.
std::map<std::string, std::string> input_files(const RunOptions& options) {
  std::map<std::string, std::string> files;
  for (const std::string& given : options.inputs) {
    const std::size_t sign = given.find('=');
    if (sign == std::string::npos)
      throw std::invalid_argument(fmt::format("--input: \"{}\" is not NAME=FILE.npy", given));
    if (!files.emplace(given.substr(0, sign), given.substr(sign + 1)).second)
      throw std::invalid_argument(fmt::format("--input: \"{}\" is given twice", given.substr(0, sign)));
  }
  const auto protect = [&](const std::string& path) {
    if (std::error_code missing; std::filesystem::equivalent(options.output, path, missing))
      throw std::invalid_argument(fmt::format("--output: it would replace {}, which this run reads", path));
  };
  protect(options.model);
  for (const auto& [name, path] : files) protect(path);
  return files;
}

ModelRun run_on(const ib::Device& device, const RunOptions& options, const std::map<std::string, std::string>& files) {
  const ib::onnx::Model model = ib::onnx::load(options.model, {device});
  ib::NamedArrays inputs;
  for (const auto& [name, path] : files) inputs[name] = ib::load(path, {device});
  ib::NamedArrays results;
  const auto timed = [&] {
    const auto start = std::chrono::steady_clock::now();
    results = model.run(inputs, {options.seed});
    ib::synchronize(ib::tree::leaves(results));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  ModelRun run{device, {}, timed(), std::numeric_limits<double>::infinity()};
  double spent = 0;
  for (int count = 0; count < 10 && (count == 0 || spent < 5); ++count) {
    const double seconds = timed();
    run.seconds = std::min(run.seconds, seconds);
    spent += seconds;
  }
  for (const ib::onnx::TensorInfo& output : model.outputs())
    run.outputs.emplace_back(output.name, results.at(output.name));
  return run;
}

}  // namespace

int run_model(const RunOptions& options, const Output& output) {
  const std::map<std::string, std::string> files = input_files(options);
  const ib::NumericsScope numerics(chosen_numerics(options.numerics));
  std::vector<ib::Device> devices = chosen_devices(options.devices);
  // The interpreter would take minutes on a real model.
  if (std::ranges::count(options.devices, "all") != 0) std::erase(devices, ib::Device("interp"));
  std::vector<ModelRun> runs;
  runs.reserve(devices.size());
  for (const ib::Device& device : devices) runs.push_back(run_on(device, options, files));
  print(output.model_runs(runs));
  if (!options.output.empty()) ib::save_npz(options.output, {runs.at(0).outputs.begin(), runs.at(0).outputs.end()});
  return 0;
}

}  // namespace tool
