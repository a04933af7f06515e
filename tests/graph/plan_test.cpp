// The planner's printed plans, on a device whose traits are made up. A change here is a change in what runs.
#include <regex>

#include "backend/cpu/host_device.hpp"
#include "graph/run/script_cache.hpp"
#include "ops/base/access.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// Interprets, but plans as for a GPU whose teams hold no rows.
Device planning_device() {
  struct Planning final : backend::cpu::HostDevice {
    Planning()
        : HostDevice(
              "planning", backend::cpu::host_info("interp", ""),
              {.vector_alignment = 16, .lanes_to_fill = 4096, .machine = {kernels::Machine::Kind::threads, 16, 2}}) {}
  };
  static const Device device = Access::device(*new Planning);
  return device;
}

Array given(const Shape& shape) { return stored(ones(shape, {float32, planning_device()})); }

/// A line for each launch: what it computes, and what it writes and why.
std::string plan_of(const Arrays& arrays) {
  const std::string text = std::regex_replace(
      explain(arrays), std::regex("(.* on planning|launch .*|  (reads|part of|choice|workload|lanes|bits): .*)\n"), "");
  return '\n' +
         std::regex_replace(std::regex_replace(text, std::regex("\n  writes:"), " ->"), std::regex("  computes: "), "");
}

TEST(Plans, FuseIntoAndOutOfAReduction) {
  const Array x = given({64, 100});
  EXPECT_EQ(plan_of({sqrt(sum(exp(-flip(x)), {.axis = 1})) + 1}), R"(
negative exp sum sqrt add -> float32(64,), as it was asked for
)");
}

TEST(Plans, StoreOnlyTheNarrowResultOfAProduct) {
  const Array x = stored(astype(given({64, 100}), bfloat16));
  const Array y = matmul(x, transpose(x));
  const Array rows = sum(abs(astype(y, float32) * 2), {.axis = 1});
  const std::string plan = plan_of({rows, y});
  EXPECT_EQ(plan.substr(0, plan.find('\n', 1)), "\nmatmul -> bfloat16(64, 64), as it was asked for");
}

TEST(Plans, RunANormAndItsGradientInFewKernelsThatStoreOnlyStatistics) {
  const Array x = stored(Generator(1).normal({64, 300}, {.device = "interp"}));
  const VjpResult norm = vjp([](const Arrays& a) { return Arrays{nn::layer_norm(a[0])}; }, Arrays{x});
  const Array slopes = norm.pull_back({matmul(norm.values[0], stored(ones({300, 300}, {float32, x.device()})))})[0];
  const std::string text = explain(slopes);
  EXPECT_TRUE(text.starts_with("3 launches")) << text;
}

TEST(Plans, StoreWhatIsCostlyAndReadMoreThanOnce) {
  const Array x = given({64, 100});
  EXPECT_EQ(plan_of({erf(x.at(0)) * x}), R"(
erf -> float32(100,), as it is costly, and is broadcast
multiply -> float32(64, 100), as it was asked for
)");
  const Array costly = exp(x);
  EXPECT_EQ(plan_of({costly.at(slice(1, none)) - costly.at(slice(none, -1))}), R"(
exp -> float32(64, 100), as it is costly, and several views read it
subtract -> float32(63, 100), as it was asked for
)");
}

TEST(Plans, FuseRowsOnlyWhereATeamHoldsThem) {
  EXPECT_EQ(plan_of({nn::softmax(given({64, 100}))}), R"(
max -> float32(64, 1), as a later kernel reads it
subtract exp sum -> float32(64, 1), as it is costly, and is broadcast
subtract exp divide -> float32(64, 100), as it was asked for
)");
}

TEST(Plans, UnrollAShortReductionOfBroadcasts) {
  EXPECT_EQ(plan_of({argmin(sum(abs(given({9000, 1, 2}) - given({20, 2})), {.axis = 2}), {.axis = 1})}), R"(
subtract abs subtract abs sum argmin astype -> int64(9000,), as it was asked for
)");
}

TEST(Plans, CopyOutTheSmallPartsOfWhatIsWrittenOver) {
  Array x = given({1000});
  {
    const Array first = x.at(1);
    x.set(1, x.at(2));
    x.set(2, first);
  }
  EXPECT_EQ(plan_of({x}), R"(
nothing -> float32(), as it is a part of an array that is written over
nothing -> float32(1,), as it reads the array that it is written to
nothing -> float32(1000,), as it is written piece by piece
nothing -> float32(1000,), as it is written piece by piece
nothing -> float32(1000,), as it was asked for
nothing -> float32(1000,), as it was asked for
)");
}

TEST(Plans, NameTheOperationsThatTheirWorkBelongsTo) {
  const Array x = given({64, 100});
  EXPECT_NE(explain(nn::relu(x) + 1).find("computes: maximum add\n  part of: relu\n"), std::string::npos);
  EXPECT_NE(explain(matmul(x, transpose(x)))
                .find("workload: matmul dtype=float32 batch=1 m=64 n=64 k=100 transpose_a=0 transpose_b=1\n"),
            std::string::npos);
}

TEST(Plans, FinishOneChainBeforeTheNext) {
  const Array w = given({256, 256});
  const auto chain = [&](const Array& x) { return sum(matmul(exp(matmul(x, w)), w), {.axis = 1}); };
  const Array first = chain(given({256, 256}));
  EXPECT_EQ(plan_of({chain(given({512, 256})), first}), R"(
matmul exp -> float32(256, 256), as a routine reads it
matmul -> float32(256, 256), as a later kernel reads it
sum -> float32(256,), as it was asked for
matmul exp -> float32(512, 256), as a routine reads it
matmul -> float32(512, 256), as a later kernel reads it
sum -> float32(512,), as it was asked for
)");
}

const graph::Script* script_of(const Array& x) {
  const graph::NodeRef root = ref_of(x);
  const std::lock_guard lock(root->device->queue_mutex());
  return graph::ScriptCache::of(*root->device).find(graph::Outline({&root, 1}), root->device->traits()).script.get();
}

TEST(Scripts, ServeOtherScalarsOffsetsAndBuffers) {
  const Array x = counted({64}, float32).to(planning_device());
  const Array y = stored(x * 10);
  const auto program = [](const Array& a, int first, double scale) { return a.at(slice(first, first + 8)) * scale; };
  const graph::Script* aligned = script_of(program(x, 4, 2));
  EXPECT_EQ(script_of(program(y, 32, -1)), aligned);
  // This one cannot read whole vectors.
  const graph::Script* unaligned = script_of(program(x, 5, 2));
  EXPECT_NE(unaligned, aligned);
  EXPECT_EQ(script_of(program(y, 7, 3)), unaligned);
  for (int first = 0; first < 12; ++first)
    EXPECT_TRUE(holds(program(y, first, first).at(7), {10.0 * (first + 7) * first}));
}

TEST(Scripts, WriteOverAnInputOnlyWhileTheirOffsetsAgree) {
  constexpr int size = 1 << 14;
  for (const int shift : {3, 3, 5}) {
    Array x = counted({size}, float32);
    x = pad(x.at(slice(3, size - 3)), {{shift, 6 - shift}}) + 1;
    const Counter counter;
    eval(x);
    EXPECT_EQ(counter.peak_bytes(), shift == 3 ? 0 : size * 4);
    EXPECT_TRUE(holds(x.at(9000), {9004.0 - shift}));
  }
}

}  // namespace
}  // namespace isobit::test
