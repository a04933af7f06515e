#include "nn/choices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/convolution/winograd.hpp"
#include "kernels/image/reader.hpp"
#include "kernels/plane.hpp"
#include "tune/workload_text.hpp"

namespace isobit::nn {
namespace {

using kernels::Convolution;
using kernels::Direct;
using kernels::Machine;
using kernels::power_of_two_from;
using tune::Choice;
using tune::Family;

/// Bounds on a lane's sums, and on the multiplications that are unrolled, which keep compiles short.
constexpr int most_sums = 64;
constexpr std::int64_t most_written = 4096;

/// Whether a lane can have several outputs.
bool shares_pixels(const Convolution& convolution, bool along_channels) {
  return !convolution.is_depthwise() && (convolution.groups == 1 || !along_channels);
}

std::string direct_misfit(const Convolution& convolution, const Machine& machine, const Direct& direct) {
  if (const int threads = direct.pixel_threads * direct.channel_threads; threads > machine.most_threads)
    return fmt::format("a work-group would have {} work-items, and the device allows {}", threads,
                       machine.most_threads);
  const int sums =
      direct.tile_rows * direct.tile_blocks * (convolution.is_depthwise() && !direct.along_channels ? 1 : 4);
  if (sums > most_sums) return fmt::format("a work-item would have {} sums, and may have {}", sums, most_sums);
  const std::int64_t taps = convolution.taps() <= direct.unrolled_taps        ? convolution.taps()
                            : convolution.across.size <= direct.unrolled_taps ? convolution.across.size
                                                                              : 1;
  return sums * taps * direct.unrolled_channels > most_written ? "so much unrolling would make the kernel too long"
                                                               : "";
}

Family direct_family(const Convolution& convolution, const Machine& machine, const std::string& storage) {
  const bool along_channels = convolution.channels_last() || storage == "texture";
  const Direct usual = usual_direct_tiles(convolution, machine, along_channels);
  Family family{"direct", storage, {{"tile_x", usual.tile_rows, {1, 2, 3, 4, 6, 8, 16}, true}}};
  if (shares_pixels(convolution, along_channels))
    family.knobs.push_back({"tile_y", usual.tile_blocks, {1, 2, 3, 4, 8}, true});
  if (!convolution.is_depthwise())
    family.knobs.push_back({"tile_rc", usual.unrolled_channels, {1, 2, 4, 8, 16, 32, 64}, true});
  // Of all the numbers that the knob takes, a search needs only those at which the kernel changes.
  std::vector<int> steps{0, 1 << 16};
  if (convolution.down.size > 1 && convolution.across.size > 1)
    steps.insert(steps.begin() + 1, convolution.across.size);
  family.knobs.push_back({"auto_unroll_max_step", usual.unrolled_taps, steps, true, convolution.taps() > 1});
  if (!machine.is_host()) {
    const std::vector threads{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
    family.knobs.push_back({"group_x", usual.pixel_threads, threads, true});
    family.knobs.push_back({"group_y", usual.channel_threads, threads, true});
  }
  family.misfit = [=](const Choice& choice) {
    return direct_misfit(convolution, machine, direct_tiles(convolution, choice));
  };
  return family;
}

Family panel_family(const Convolution& convolution, const Machine& machine, bool is_free) {
  const int lanes = kernels::lanes_of(machine, convolution.sum_type(), true);
  const std::int64_t needed = ceil_div(convolution.group_outputs(), lanes);
  const int vectors = needed == 1 ? 1 : machine.vector_bytes == 64 && (needed % 4 == 0 || needed > 16) ? 4 : 2;
  int pixels = vectors == 4 || machine.vector_bytes < 64 ? 6 : 8;
  // A smaller tile is as quick, if it leaves much less of the last one empty.
  const auto covered = [&](int tile) { return ceil_div(convolution.pixels(), tile) * tile; };
  if (vectors > 1 && 100 * covered(pixels - 1) < 95 * covered(pixels)) --pixels;
  return {.algorithm = "panels",
          .knobs = {{"tile_x", pixels, {1, 2, 4, 5, 6, 7, 8, 10, 12}, true},
                    {"tile_y", vectors, {1, 2, 4}},
                    {"tile_rc", kernels::chunk_terms,
                     is_free ? std::vector{32, 64, 128, 256, 512, 1024} : std::vector{kernels::chunk_terms}, is_free}}};
}

bool suits_winograd(const Convolution& convolution) {
  const auto suits = [](const kernels::Sweep& sweep) {
    return sweep.size == 3 && sweep.stride == 1 && sweep.dilation == 1;
  };
  return convolution.groups == 1 && suits(convolution.down) && suits(convolution.across);
}

Family cudnn_family(backend::Device& device) {
  return {.algorithm = "cudnn", .knobs = {{"rank", 0, {0, 1, 2, 3}}}, .misfit = [&device](const Choice&) {
            return device.convolver() == nullptr ? "cuDNN is missing; `isobit devices` says why" : "";
          }};
}

/// The algorithms that an untuned call would take, in that order. The last always applies.
std::vector<std::string_view> preferred(const Convolution& convolution, backend::Device& device) {
  const Machine& machine = device.traits().machine;
  const std::int64_t places = convolution.batch * convolution.pixels();
  const std::int64_t narrowest = std::min(convolution.group_channels(), convolution.group_outputs());
  const std::string_view winograd =
      std::min(convolution.out_height(), convolution.out_width()) >= 12 ? "winograd4" : "winograd2";
  std::vector<std::string_view> order;
  if (machine.is_host()) {
    if (narrowest >= 48 && places >= 128) order.push_back(winograd);
    // Panels need a padded copy, which is not worth making for little work.
    const bool is_light = convolution.is_padded() && (convolution.multiplications() < 2e5 || convolution.taps() == 1);
    if (!is_light && convolution.group_outputs() >= (convolution.channels_last() ? 2 : 9))
      order.emplace_back(convolution.is_pointwise() && !convolution.channels_last() ? "product" : "panels");
  } else {
    const bool is_large = convolution.multiplications() >= 1e6 * machine.processors;
    if (is_large && narrowest >= 16 && is_half(convolution.dtype) && current_numerics() == Numerics::fast &&
        device.convolver() != nullptr && device.convolver()->takes(convolution.dtype))
      order.emplace_back("cudnn");
    // Winograd's three launches are repaid only by much work.
    if (narrowest >= 48 && convolution.multiplications() >= 3e6 * machine.processors) order.push_back(winograd);
    if (convolution.depth() >= 128 && convolution.group_outputs() >= (convolution.channels_last() ? 16 : 5))
      order.emplace_back("product");
  }
  order.emplace_back("direct");
  return order;
}

}  // namespace

std::string workload_of(const Convolution& convolution) {
  const auto& [dtype, axis, batch, channels, height, width, outputs, groups, down, across] = convolution;
  const auto fields = std::to_array<std::int64_t>(
      {axis == 1 ? 0 : 1, batch, channels, height, width, outputs, down.size, across.size, down.stride, across.stride,
       down.before, across.before, down.after, across.after, down.dilation, across.dilation, groups});
  return tune::workload_text("conv2d", dtype, fields);
}

tune::Space space_of(const Convolution& convolution, backend::Device& device) {
  const Machine& machine = device.traits().machine;
  const bool is_free = current_numerics() == Numerics::fast;
  // A texture may flush subnormal numbers.
  const bool has_textures =
      is_free && machine.texture_side != 0 && (convolution.dtype == float16 || convolution.dtype == float32);
  tune::Space space{tune::product_family(machine, as_products(convolution), !is_free)};
  if (!is_free && !convolution.is_shallow()) return space;
  space.insert(space.begin(), direct_family(convolution, machine, "buffer"));
  if (machine.is_host() && !convolution.is_depthwise()) space.push_back(panel_family(convolution, machine, is_free));
  if (has_textures) space.push_back(direct_family(convolution, machine, "texture"));
  for (const int tile : {2, 4}) {
    if (!is_free || !suits_winograd(convolution)) continue;
    const std::string algorithm = fmt::format("winograd{}", tile);
    const Convolution products = kernels::Winograd{convolution, tile, 3}.products();
    space.push_back(machine.is_host() ? panel_family(products, machine, is_free) : Family{});
    space.back().algorithm = algorithm;
    if (!has_textures) continue;
    space.push_back(direct_family(products, machine, "texture"));
    space.back().algorithm = algorithm;
  }
  const bool fits_cudnn =
      std::max(element_count(convolution.input_shape()), element_count(convolution.output_shape())) < 1 << 30;
  if (is_free && fits_cudnn && device.traits().may_have_convolver) space.push_back(cudnn_family(device));
  const std::vector<std::string_view> order = preferred(convolution, device);
  std::ranges::stable_sort(space, {}, [&](const Family& family) { return std::ranges::find(order, family.algorithm); });
  return space;
}

Choice nearest_fit(const Convolution& convolution, backend::Device& device, const Choice& wanted) {
  const tune::Space space = space_of(convolution, device);
  Choice choice = completed(space, {wanted.algorithm, wanted.storage});
  for (const tune::Knob& knob : std::ranges::find_if(space, [&](const Family& it) { return it.has(choice); })->knobs) {
    if (const auto given = wanted.knobs.find(knob.name); given != wanted.knobs.end())
      choice.knobs[knob.name] = std::clamp(given->second, knob.values.front(), knob.values.back());
  }
  const auto halve_greatest = [&](std::initializer_list<const char*> names) {
    int* greatest = nullptr;
    for (const char* name : names) {
      const auto knob = choice.knobs.find(name);
      if (knob != choice.knobs.end() && knob->second > (greatest == nullptr ? 1 : *greatest)) greatest = &knob->second;
    }
    if (greatest != nullptr) *greatest /= 2;
    return greatest != nullptr;
  };
  while (!fits(space, choice)) {
    const Direct direct = direct_tiles(convolution, choice);
    const bool has_shrunk = direct.pixel_threads * direct.channel_threads > device.traits().machine.most_threads
                                ? halve_greatest({"group_x", "group_y"})
                            : 4 * direct.tile_rows * direct.tile_blocks > most_sums
                                ? halve_greatest({"tile_x", "tile_y"})
                                : halve_greatest({"tile_rc"}) || halve_greatest({"auto_unroll_max_step"});
    if (!has_shrunk) break;
  }
  return completed(space, choice);
}

Direct direct_tiles(const Convolution& convolution, const Choice& choice) {
  const auto knob = [&](const char* name) {
    const auto found = choice.knobs.find(name);
    return found == choice.knobs.end() ? 1 : found->second;
  };
  return {.tile_rows = knob("tile_x"),
          .tile_blocks = knob("tile_y"),
          .unrolled_channels = knob("tile_rc"),
          .unrolled_taps = knob("auto_unroll_max_step"),
          .pixel_threads = knob("group_x"),
          .channel_threads = knob("group_y"),
          .along_channels = convolution.channels_last() || choice.storage == "texture"};
}

kernels::PanelTiles panel_tiles(const Convolution& convolution, const Machine& machine, const Choice& choice) {
  return {choice.knobs.at("tile_y") * kernels::lanes_of(machine, convolution.sum_type(), true),
          choice.knobs.at("tile_x"), choice.knobs.at("tile_rc")};
}

Direct usual_direct_tiles(const Convolution& convolution, const Machine& machine, bool along_channels) {
  const bool shares = shares_pixels(convolution, along_channels);
  // Drivers that imitate a GPU compile long kernels very slowly.
  const int most_taps = machine.kind == Machine::Kind::threads ? 4 : convolution.is_depthwise() ? 25 : 9;
  Direct direct{.unrolled_taps = convolution.taps() <= most_taps ? 1 << 16
                                 : convolution.across.size <= 11 ? convolution.across.size
                                                                 : 0,
                .along_channels = along_channels};
  if (machine.is_host()) {
    direct.tile_blocks =
        shares && !along_channels && convolution.group_outputs() > 4 && machine.vector_bytes == 64 ? 2 : 1;
    direct.tile_rows = std::min(direct.tile_blocks == 2 || (shares && machine.vector_bytes < 64) ? 2 : 4,
                                power_of_two_from(convolution.out_height(), 1, 4));
    return direct;
  }
  // A tile grows for as long as there are threads enough to fill the device.
  const std::int64_t places = convolution.batch * convolution.pixels();
  const std::int64_t blocks = ceil_div(convolution.outputs, shares || along_channels ? 4 : 1);
  const auto can_grow = [&] {
    return places * blocks / direct.tile_rows / direct.tile_blocks >= std::int64_t{768} * machine.processors;
  };
  if (can_grow() && convolution.out_height() >= 2) direct.tile_rows = 2;
  if (can_grow() && shares && blocks >= 2 && machine.has_warps()) direct.tile_blocks = 2;
  if (can_grow() && convolution.out_height() >= 4 && machine.has_warps()) direct.tile_rows = 4;
  if (!convolution.is_depthwise() && machine.has_warps())
    direct.unrolled_channels = convolution.taps() == 1 ? 8 : convolution.taps() <= 4 ? 4 : 2;
  const int threads = std::min(machine.most_threads, can_grow() ? 128 : 64);
  direct.channel_threads =
      power_of_two_from(ceil_div(blocks, direct.tile_blocks), 1, std::max(1, threads / (along_channels ? 4 : 32)));
  direct.pixel_threads = threads / direct.channel_threads;
  return direct;
}

}  // namespace isobit::nn
