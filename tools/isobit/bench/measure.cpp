#include "bench/measure.hpp"

#include <fmt/core.h>

#include <isobit/control.hpp>

#include "bench/check.hpp"
#include "bench/problem.hpp"
#include "bench/timing.hpp"

namespace tool {

Outcome measure(const Case& which, const Plan& plan) {
  constexpr int least_repeats = 3;
  const ib::Device device = ib::default_device();
  if (!device.supports(which.dtype)) {
    return {Status::unsupported, fmt::format("the device has no {}", ib::name(which.dtype))};
  }
  Inputs inputs(plan.sizes, which.dtype, plan.image);
  const Benchmark work = which.prepare(inputs);

  Arrays results;
  ib::Stats before_run;
  const auto timed_run = [&] {
    results.clear();
    before_run = ib::stats(device);
    const double start = now();
    results = work.run();
    ib::synchronize(results);
    return now() - start;
  };

  device.synchronize();
  ib::reset_peak_bytes();
  const ib::Stats before = ib::stats(device);
  const double first = timed_run();
  const auto seconds =
      work.repeats > 0 ? repeat(timed_run, work.repeats, 0) : repeat(timed_run, least_repeats, plan.budget);
  const ib::Stats after = ib::stats(device);

  try {
    work.check(results);
  } catch (const WrongResult& wrong) {
    return {Status::wrong, wrong.what()};
  }
  return {.first_seconds = first,
          .median_seconds = median(seconds),
          .repeats = static_cast<int>(seconds.size()),
          .launches = after.launches - before_run.launches,
          .compiles = after.compiles - before.compiles,
          .disk_hits = after.disk_hits - before.disk_hits,
          .interpreted = after.interpreted - before.interpreted,
          .peak_extra_bytes = after.peak_bytes - after.bytes_in_use,
          .bytes = work.bytes,
          .path = work.path,
          .steps = work.steps,
          .operations = work.operations,
          .problem = plan.problem_folder.empty() || work.problem.operation.empty()
                         ? ""
                         : post(work.problem, results, plan.budget, plan.problem_folder)};
}

}  // namespace tool
