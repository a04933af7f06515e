// Heat on a square plate with fixed edges. The plate starts as a standing wave, which each step only scales, so the
// exact result is known at every size without a host simulation.
#include <cmath>
#include <numbers>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/loops.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;

constexpr int heat_steps = 1000;
constexpr double diffusivity = 0.2;
constexpr double edge_temperature = 0.25;

void take_step(Array& u) {
  const ib::Slice inner = ib::slice(1, -1);
  const ib::Slice before = ib::slice(ib::none, -2);
  const ib::Slice after = ib::slice(2, ib::none);
  const Array around = u.at(before, inner) + u.at(after, inner) + u.at(inner, before) + u.at(inner, after);
  u.set({inner, inner}, (1 - 4 * diffusivity) * u.at(inner, inner) + diffusivity * around);
}

Array diffuse(Array u) {
  for (int step = 0; step < heat_steps; ++step) take_step(u);
  return u;
}

Array diffuse_by_scan(const Array& start) {
  const auto step = [](Array u, std::tuple<> nothing) {
    take_step(u);
    return std::pair(u, nothing);
  };
  return ib::scan(step, start, std::tuple(), {.length = heat_steps}).first;
}

/// A sine along one axis that is 0 at both ends.
struct Wave {
  std::vector<double> heights;
  double curvature;  ///< The second difference, as a multiple of the height.
};

Wave standing_wave(std::int64_t side, std::int64_t cells_a_crest) {
  const std::int64_t crests = side / cells_a_crest;
  const double angle = std::numbers::pi * static_cast<double>(crests) / static_cast<double>(side - 1);
  Wave wave{{}, 2 * std::cos(angle) - 2};
  for (int i = 0; i < side; ++i) wave.heights.push_back(std::sin(angle * i));
  return wave;
}

Benchmark heat_on(std::int64_t side, ib::DType dtype, const std::function<Array(const Array&)>& simulate) {
  // These lengths leave about a third of the wave at the end, when a step too few or too many shows best.
  const Wave down = standing_wave(side, 128);
  const Wave across = standing_wave(side, 42);
  const auto on_device = [&](const Wave& wave) { return ib::asarray(wave.heights, {.dtype = dtype}); };
  const Array start = edge_temperature + on_device(down).at(ib::slice(), ib::newaxis) * on_device(across);
  ib::synchronize(start);
  const auto check = [=](const Arrays& results) {
    const double left = std::pow(1 + diffusivity * (down.curvature + across.curvature), heat_steps);
    const auto exact = [&](std::int64_t at) {
      return edge_temperature + left * down.heights[at / side] * across.heights[at % side];
    };
    expect_form(results[0], start.shape(), dtype);
    expect_formula(results[0], exact, {.absolute = ulps(dtype, heat_steps).relative});
  };
  return posed({"heat", {start}, {{"steps", heat_steps}, {"diffusivity", diffusivity}}},
               {.run = [=] { return Arrays{simulate(start)}; },
                .check = check,
                .bytes = 2 * start.nbytes() * heat_steps,
                .steps = heat_steps});
}

}  // namespace

Benchmark heat_small(Inputs& inputs) { return heat_on(128, inputs.dtype(), diffuse); }

Benchmark heat_captured(Inputs& inputs) { return heat_on(128, inputs.dtype(), ib::capture(diffuse)); }

Benchmark heat_scanned(Inputs& inputs) { return heat_on(128, inputs.dtype(), diffuse_by_scan); }

Benchmark heat(Inputs& inputs) { return heat_on(inputs.matrix()[0], inputs.dtype(), diffuse); }

}  // namespace tool::cases
