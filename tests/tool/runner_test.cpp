#include "bench/runner.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>

#include <isobit/isobit.hpp>

#include "bench/selection.hpp"
#include "cases/suite.hpp"

namespace tool {
namespace {

using Statuses = std::vector<std::string_view>;

Run run_on(const std::string& device, const std::vector<Case>& cases, double timeout = 600) {
  Plan plan{.cases = {}, .sizes = quick_sizes, .timeout = timeout, .budget = 0};
  for (const Case& which : cases) plan.cases.push_back(&which);
  return run_plan(plan, {device}, [](std::string_view) {}).at(0);
}

Statuses statuses(const Run& run) {
  Statuses names;
  for (const CaseResult& result : run.cases) names.push_back(name(result.outcome.status));
  return names;
}

/// A case whose runs call `action`, and compute nothing.
Case doing(const std::function<void()>& action) {
  const auto run = [=] {
    action();
    return Arrays{};
  };
  return {.name = "Test", .group = "test", .prepare = [=](Inputs&) { return Benchmark{run, [](const Arrays&) {}}; }};
}

Case harmless() {
  return doing([] {});
}

std::vector<Case> real_cases(std::string_view selection) {
  const std::vector<Case> cases = all_cases();
  std::vector<Case> chosen;
  for (const Case* which : select(cases, selection)) chosen.push_back(*which);
  return chosen;
}

TEST(Runner, AHangCostsOnlyItsCase) {
  const Case hang = doing([] {
    std::signal(SIGTERM, SIG_IGN);
    while (true) pause();
  });
  const std::vector cases{harmless(), hang, harmless()};
  const tool::Run run = run_on("interp", cases, 3);
  EXPECT_EQ(statuses(run), (Statuses{"ok", "timeout", "ok"}));
  EXPECT_FALSE(run.failed());
}

TEST(Runner, ACrashCostsOnlyItsCase) {
  const std::vector cases{harmless(), doing([] { std::raise(SIGKILL); }), doing([] { _exit(0); }), harmless()};
  const tool::Run run = run_on("interp", cases);
  EXPECT_EQ(statuses(run), (Statuses{"ok", "crashed", "crashed", "ok"}));
  EXPECT_EQ(run.cases[1].outcome.message, "the worker died: Killed");
  EXPECT_EQ(run.cases[2].outcome.message, "the worker exited with status 0");
  EXPECT_TRUE(run.failed());
}

TEST(Runner, AnErrorKeepsItsMessage) {
  const std::vector cases{doing([] { throw std::runtime_error("two\nlines"); }), harmless()};
  const tool::Run run = run_on("interp", cases);
  EXPECT_EQ(statuses(run), (Statuses{"error", "ok"}));
  EXPECT_EQ(run.cases[0].outcome.message, "two\nlines");
  EXPECT_TRUE(run.failed());
}

TEST(Runner, CountsLaunchesAndTemporaryMemory) {
  const std::vector cases{doing([] { ib::synchronize(ib::arange(1024)); })};
  const Outcome outcome = run_on("cpu", cases).cases.at(0).outcome;
  EXPECT_EQ(outcome.launches, 1);
  EXPECT_EQ(outcome.interpreted, 0);
  EXPECT_EQ(outcome.peak_extra_bytes, 8 * 1024);
}

TEST(Runner, AveragesRatiosGeometricallyByFamily) {
  const Case sum{.name = "Sum_1D", .group = "suite"};
  const Case program{.name = "Heat_M", .group = "programs"};
  const tool::Run run{.device = {},
                      .cases = {{&sum, {.median_seconds = 1}, 1},
                                {&sum, {.median_seconds = 8}, 2},
                                {&sum, {Status::wrong}},
                                {&program, {.median_seconds = 16}, 1}}};
  const std::vector<Mean> means = geometric_means(run);
  ASSERT_EQ(means.size(), 4U);
  EXPECT_EQ(means[0].name + ' ' + means[1].name + ' ' + means[2].name + ' ' + means[3].name, "Sum programs suite all");
  EXPECT_DOUBLE_EQ(means[0].over_floor.value, 2);
  EXPECT_DOUBLE_EQ(means[2].over_floor.value, 2);
  EXPECT_DOUBLE_EQ(means[3].over_floor.value, 4);
}

TEST(Cases, AllAreRightAndCompiledOnTheCpu) {
  const std::vector<Case> cases = real_cases("*");
  const tool::Run run = run_on("cpu", cases);
  ASSERT_EQ(run.cases.size(), cases.size());
  EXPECT_FALSE(run.failed());
  for (const CaseResult& result : run.cases) {
    const Case* source = result.source;
    const Outcome& outcome = result.outcome;
    SCOPED_TRACE(source->name);
    EXPECT_EQ(name(outcome.status), "ok") << outcome.message;
    EXPECT_EQ(outcome.interpreted, 0);
    EXPECT_EQ(result.floor_seconds > 0, outcome.bytes > 0);
    if (source->start == Start::shared) continue;
    const int runs = 1 + outcome.repeats;
    EXPECT_EQ(outcome.compiles, source->start == Start::empty_cache ? runs : 0);
    EXPECT_EQ(outcome.disk_hits, source->start == Start::filled_cache ? runs : 0);
  }
}

/// `x` with its last element a little off.
ib::Array spoiled(const ib::Array& x) {
  ib::Array flat = ib::reshape(x, {-1});
  const ib::Array last = flat.at(-1);
  if (x.dtype() == ib::bool_) {
    flat.set(-1, !last);
  } else {
    flat.set(-1, is_whole(x.dtype()) ? last ^ 1 : last * 1.05 + 0.01);
  }
  return ib::reshape(flat, x.shape());
}

TEST(Cases, EveryCheckNoticesOneWrongElement) {
  std::vector<Case> cases = real_cases("*");
  for (Case& which : cases) {
    which.prepare = [prepare = which.prepare](Inputs& inputs) {
      Benchmark work = prepare(inputs);
      work.check = [check = work.check](Arrays results) {
        results.back() = spoiled(results.back());
        check(results);
      };
      return work;
    };
  }
  const tool::Run run = run_on("cpu", cases);
  ASSERT_EQ(run.cases.size(), cases.size());
  EXPECT_TRUE(run.failed());
  for (const CaseResult& result : run.cases) {
    EXPECT_EQ(name(result.outcome.status), "wrong") << result.source->name << ": " << result.outcome.message;
  }
}

TEST(Floors, AreMeasuredThroughRawKernelsAndTheDriverOnOpenCL) {
  const std::vector<Case> cases = real_cases("Bandwidth_f32,Data_f32_CONSTANT,PinnedMemory_f32_*");
  const tool::Run run = run_on("opencl", cases);
  if (run.cases.empty()) GTEST_SKIP() << run.errors.at(0);
  EXPECT_EQ(run.errors, std::vector<std::string>{});
  EXPECT_EQ(statuses(run), (Statuses{"ok", "ok", "ok"}));
  for (const std::vector<double>& probes : run.bandwidths) EXPECT_GE(probes.size(), 3U);
}

TEST(Interrupts, OnlyALateRepeatEndsTheProgram) {
  const auto interrupt_twice = [](int signal, int milliseconds) {
    catch_interrupts();
    std::raise(signal);
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    std::raise(signal);
    std::_Exit(interrupt_signal());
  };
  EXPECT_EXIT(interrupt_twice(SIGTERM, 0), testing::ExitedWithCode(SIGTERM), "");
  EXPECT_EXIT(interrupt_twice(SIGINT, 0), testing::ExitedWithCode(SIGINT), "");
  EXPECT_EXIT(interrupt_twice(SIGINT, 1100), testing::KilledBySignal(SIGINT), "");
}

}  // namespace
}  // namespace tool
