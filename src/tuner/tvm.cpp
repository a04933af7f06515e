// AutoTVM's logs, version 0.2. Its templates for convolutions on textures have knobs that have counterparts here.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <isobit/nn.hpp>

#include "nn/choices.hpp"
#include "nn/windows.hpp"
#include "ops/base/primitives.hpp"
#include "tune/json_line.hpp"
#include "tune/log.hpp"
#include "tuner/workload.hpp"

namespace isobit::tune {
namespace {

using Json = nlohmann::ordered_json;
using Numbers = std::vector<std::int64_t>;

template <class Integer = std::int64_t>
std::vector<Integer> numbers_of(const Json& list, std::size_t count) {
  if (!list.is_array() || list.size() != count)
    fail<ValueError>("it is damaged: {} should be {} whole numbers", list.dump().substr(0, 60), count);
  std::vector<Integer> numbers;
  for (const Json& item : list) numbers.push_back(whole_number<Integer>(item));
  return numbers;
}

struct Template {
  bool channels_last;
  bool is_depthwise;
  bool is_winograd;
};

Template read_template(const std::string& text) {
  for (const std::string_view layout : {"nchw", "nhwc"}) {
    const bool channels_last = layout == "nhwc";
    for (const char* sums : {"", "_acc32"}) {
      if (text == fmt::format("conv2d_{}_winograd{}.image2d", layout, sums)) return {channels_last, false, true};
      const std::string direct = fmt::format("conv2d_{}{}.image2d", channels_last ? "nhwc" : "nchwc", sums);
      if (text == direct || text == "depthwise_" + direct) return {channels_last, text != direct, false};
    }
  }
  fail<ValueError>("its template, \"{}\", is not a convolution on textures", text.substr(0, 60));
}

Workload read_workload(const Json& input, const Template& kind) {
  const bool channels_last = kind.channels_last;
  const Json& arguments = input.at(2);
  if (arguments.at(0).at(1).size() == 5)
    fail<ValueError>("its images are packed already, and so belong to no call of conv2d");
  const Numbers x = numbers_of(arguments.at(0).at(1), 4);
  const std::vector<int> weights = numbers_of<int>(arguments.at(1).at(1), 4);
  const int rows = channels_last ? 1 : 2;
  const int taps = channels_last ? 0 : 2;
  // Depthwise weights have the channels where the others have the outputs in NCHW, and then a multiplier.
  const std::int64_t channels = x[channels_last ? 3 : 1];
  if (weights[channels_last ? 2 : kind.is_depthwise ? 0 : 1] != channels)
    fail<ValueError>("it is damaged: the weights and the images differ in their channels");
  const Json& padding = arguments.at(3);
  const std::vector<int> strides = numbers_of<int>(arguments.at(2), 2);
  const std::vector<int> widths = numbers_of<int>(padding, padding.size() == 2 ? 2 : 4);
  const std::vector<int> dilations = numbers_of<int>(arguments.at(4), 2);
  const auto sweep = [&](int axis) {
    return kernels::Sweep{weights[taps + axis], strides[axis], dilations[axis], widths[axis], widths.end()[axis - 2]};
  };
  return Workload(nn::workload_of(
      {.dtype = parse_dtype(arguments.at(0).at(2).get<std::string>()),
       .channel_axis = channels_last ? 3 : 1,
       .batch = x[0],
       .channels = channels,
       .height = x[rows],
       .width = x[rows + 1],
       .outputs = kind.is_depthwise ? channels * weights[channels_last ? 3 : 1] : weights[channels_last ? 3 : 0],
       .groups = kind.is_depthwise ? channels : 1,
       .down = sweep(0),
       .across = sweep(1)}));
}

Choice winograd_choice(const Json& entities, const Workload& workload) {
  Choice choice{workload("h") % 8 == 0 ? "winograd4" : "winograd2", "texture"};
  const auto set = [&](const std::string& knob, std::int64_t value) {
    choice.knobs[knob] = static_cast<int>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX));
  };
  for (const Json& entity : entities) {
    const std::string knob = entity.at(0).get<std::string>();
    if (knob == "tile_x" || knob == "tile_y") {
      const Numbers split = numbers_of(entity.at(2), 3);
      set(knob, split[1]);
      set(knob == "tile_x" ? "group_x" : "group_y", split[2]);
    } else if (knob == "tile_rc") {
      set(knob, numbers_of(entity.at(2), 2)[1]);
    } else if (knob == "auto_unroll_max_step") {
      set(knob, whole_number<std::int64_t>(entity.at(2)));
    }
  }
  if (choice.knobs.size() != 6)
    fail<ValueError>("it is damaged: it lacks one of tile_x, tile_y, tile_rc and auto_unroll_max_step");
  return choice;
}

/// TVM splits the rows, the columns and the blocks of outputs each into work-items and their shares. Here a work-item's
/// pixels are below each other, and a work-group has one axis for all of them.
Choice direct_choice(const Json& entities) {
  Choice choice{"direct", "texture"};
  const auto multiply = [&](const std::string& knob, std::int64_t factor) {
    constexpr std::int64_t most = 1 << 16;
    int& value = choice.knobs.try_emplace(knob, 1).first->second;
    value = static_cast<int>(std::min(value * std::clamp<std::int64_t>(factor, 0, most), most));
  };
  for (const Json& entity : entities) {
    const std::string knob = entity.at(0).get<std::string>();
    if (knob == "tile_fc" || knob == "tile_y" || knob == "tile_x") {
      const Numbers split = numbers_of(entity.at(2), 3);
      multiply(knob == "tile_fc" ? "tile_y" : "tile_x", split[1]);
      multiply(knob == "tile_fc" ? "group_y" : "group_x", split[2]);
    } else if (knob == "tile_rcc") {
      multiply("tile_rc", numbers_of(entity.at(2), 2)[1]);
    } else if (knob == "auto_unroll_max_step") {
      multiply(knob, whole_number<std::int64_t>(entity.at(2)));
    }
  }
  if (!choice.knobs.contains("tile_x") || !choice.knobs.contains("tile_y"))
    fail<ValueError>("it is damaged: it lacks tile_fc, or both tile_x and tile_y");
  return choice;
}

double read_seconds(const Json& result) {
  if (result.at(1) != 0) fail<ValueError>("its trial failed, with TVM's error {}", result.at(1).dump().substr(0, 20));
  const auto times = result.at(0).get<std::vector<double>>();
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  if (!std::isfinite(mean) || mean <= 0) fail<ValueError>("it is damaged: it has no time");
  return mean;
}

/// The nearest choice that the device can run.
Choice fitted_choice(const Workload& w, const Choice& choice, backend::Device& device) try {
  const Array x = ops::constant("conv2d", w.image_shape(), 1, w.dtype(), device);
  const nn::Conv2dOptions options = w.options();
  kernels::Convolution convolution = nn::windows_over("conv2d", x, options.layout, {w("kh"), w("kw")}, options.stride,
                                                      options.dilation, options.padding);
  convolution.outputs = w("oc");
  convolution.groups = w("groups");
  check_shape("conv2d", convolution.output_shape());
  return nn::nearest_fit(convolution, device, choice);
} catch (const Error& error) {
  fail<ValueError>("it cannot run on {}: {}", device.name(),
                   device.traits().machine.texture_side == 0 ? "only OpenCL devices have textures" : error.what());
}

Record read_record(const std::string& text, backend::Device& device) try {
  const Json line = parse_json_line(text);
  if (!line.is_object()) fail<ValueError>("it is damaged: it is no whole JSON object");
  if (!line.contains("input") || !line.contains("config")) fail<ValueError>("it is none of TVM's records");
  if (line.at("version") != 0.2)
    fail<ValueError>("its version is {}, not 0.2", line.at("version").dump().substr(0, 20));
  const Template kind = read_template(line.at("input").at(1).get<std::string>());
  const Workload workload = read_workload(line.at("input"), kind);
  const Json& entities = line.at("config").at("entity");
  const DeviceInfo& info = device.info();
  Record record{workload.text(),
                info.backend,
                info.hardware,
                info.driver,
                Numerics::fast,
                kind.is_winograd ? winograd_choice(entities, workload) : direct_choice(entities),
                Status::ok,
                read_seconds(line.at("result")),
                "",
                true};
  record.choice = fitted_choice(workload, record.choice, device);
  return record;
} catch (const Json::exception& error) {
  fail<ValueError>("it is damaged: {}", error.what());
}

}  // namespace

Log import_tvm(const std::string& path, const std::optional<Device>& device) {
  const NumericsScope scope(Numerics::fast);
  backend::Device& target = ops::device_or_default(device);
  Log log;
  log.skipped = read_lines("import_tvm", path, [&](const std::string& line, std::int64_t) {
    log.records.push_back(read_record(line, target));
  });
  // Of a choice's records the latest counts, and that must be TVM's best.
  std::vector<Record> slowest_first = log.records;
  std::ranges::stable_sort(slowest_first, std::greater(), &Record::seconds);
  for (const Record& record : slowest_first) append(record);
  return log;
}

}  // namespace isobit::tune
