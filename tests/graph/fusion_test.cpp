#include <numeric>
#include <thread>

#include "core/settings.hpp"
#include "graph/node.hpp"
#include "ops/base/access.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Fusion);

TEST_P(Fusion, RunsViewsMapsAndAReductionAsOneLaunch) {
  const Array x = counted({64, 100}, float32);
  const Array w = counted({100}, float32);
  const Counter counter;
  const Array y = sqrt(mean(exp(-roll(flip(x), 3, {1}) * 1e-4) * w, {.axis = -1})) + 1;
  const std::string text = explain(y);
  EXPECT_EQ(counter.kernels() + counter.launches(), 0);
  EXPECT_TRUE(text.starts_with("1 launch on " + device().name())) << text;
  EXPECT_NE(text.find("writes: float32(64,)"), std::string::npos) << text;
  eval(y);
  EXPECT_EQ(counter.launches(), 1);
  EXPECT_EQ(counter.peak_bytes(), 64 * 4);
}

TEST_P(Fusion, SharesOneKernelBetweenResults) {
  const Array x = counted({1000}, float32);
  const Counter counter;
  const Array shared = erfc(log(x + 1));
  eval(shared * x, shared - x);
  EXPECT_EQ(counter.launches(), 1);
  eval(min(x), sum(x * x));
  EXPECT_EQ(counter.launches(), 2);
  eval(transpose(reshape(x, {10, 100})).at(slice(1, 50, 2)));
  EXPECT_EQ(counter.launches(), 2);
}

TEST_P(Fusion, RepeatsASmallLaunchOnlyForTheSameExpression) {
  const Array x = counted({8}, float32);
  const Array low = x.at(slice(0, 4));
  const Array high = x.at(slice(4, 8));
  const Array short_low = x.at(slice(0, 3));
  eval(low, high, short_low);
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(holds(low - high, {-4, -4, -4, -4}));
    EXPECT_TRUE(holds(high - low, {4, 4, 4, 4}));
    EXPECT_TRUE(holds(low - low, {0, 0, 0, 0}));
    EXPECT_TRUE(holds(low - stored(high), {-4, -4, -4, -4}));
    EXPECT_TRUE(holds(high - round, {4.0 - round, 5.0 - round, 6.0 - round, 7.0 - round}));
    EXPECT_TRUE(holds(short_low - 1, {-1, 0, 1}));
  }
}

TEST_P(Fusion, NeverStoresAWideBroadcast) {
  const Array points = counted({4000, 1, 32}, float32);
  const Array centres = counted({20, 32}, float32) * 200;
  const Counter counter;
  const Array nearest = argmin(sum(square(points - centres), {.axis = -1}), {.axis = 1});
  eval(nearest);
  EXPECT_LE(counter.peak_bytes(), 2 * 4000 * 20 * 4);
  EXPECT_TRUE(holds(nearest.at(slice(0, 4000, 1000)), {0, 5, 10, 15}));
}

TEST_P(Fusion, WalksManyShortRows) {
  for (const auto& [length, dtype] :
       {std::pair(6, complex64), {9, uint8}, {16, float32}, {27, float64}, {32, float16}}) {
    const auto program = [length = length, dtype = dtype](const Device& on) {
      const Array x =
          stored(astype(Generator(1).uniform({60, 50, length + 1}, {0, 9, float32, "interp"}), dtype).to(on));
      const Array noise = astype(Generator(2).uniform({60, 50, length}, {0, 9, float32, on}), dtype);
      return roll(x.at(ellipsis, slice(1, none)), 1, {.axis = 1}) * x.at(0, 0, slice(none, -1)) + noise;
    };
    EXPECT_TRUE(identical(program(device()), program(device().name() == "interp" ? "cpu" : "interp"))) << length;
  }
}

TEST_P(Fusion, UnrollsAShortReductionOfBroadcasts) {
  for (const int features : {3, 16}) {
    const Array points = stored(Generator(1).normal({17000, 1, features}));
    const Array centres = stored(Generator(2).normal({20, features}));
    const auto distances = [&] { return sqrt(sum(square(points - centres), {.axis = -1})); };
    const Array nearest = min(distances(), {.axis = 1});
    const Counter counter;
    eval(nearest);
    EXPECT_EQ(counter.launches(), 1);
    EXPECT_TRUE(identical(nearest, min(stored(distances()), {.axis = 1})));
  }
}

TEST_P(Fusion, ReadsAShortReductionsTermsInRuns) {
  const Array stock = stored(Generator(1).normal({601, 8}));
  // Rows that start anywhere, run backwards or have gaps, and that end with the buffer.
  for (const Slice& features : {slice(1, none), slice(none, none, -1), slice(none, none, 2)}) {
    const Array points = stock.at(slice(), newaxis, features);
    const Array centres = stock.at(slice(-150, none), features);
    const auto distances = [&] { return sum(abs(points - centres), {.axis = -1}); };
    const Array kept = stored(distances());
    EXPECT_TRUE(identical(sum(distances()), sum(kept)));
    EXPECT_TRUE(identical(argmax(distances(), {.axis = 0}), argmax(kept, {.axis = 0})));
  }
}

bool fuses_rows() {
  const backend::Traits& traits = node_of(zeros({})).device->traits();
  return traits.holds_rows || traits.machine.is_host();
}

TEST_P(Fusion, HoldsARowThroughItsReductions) {
  if (!fuses_rows()) GTEST_SKIP() << "its teams hold no rows";
  const auto program = [](const Array& x, const std::function<Array(const Array&)>& cut) {
    const Array weights = exp(x - cut(max(x, {.axis = -1, .keepdims = true})));
    return weights / cut(sum(weights, {.axis = -1, .keepdims = true})) * x.at(0, 0) -
           cut(var(x, {.axis = -1, .keepdims = true}));
  };
  for (const int length : {2, 32, 33, 300, 2048, 2051, 4096, 5000, 8192}) {
    const Array x = stored(Generator(length).normal({3, 3, length}, {.dtype = length % 100 == 0 ? float64 : float32}));
    const Array fused = program(x, std::identity());
    const Counter counter;
    eval(fused);
    EXPECT_EQ(counter.launches(), 1) << length;
    EXPECT_TRUE(identical(fused, program(x, [](const Array& it) { return stored(it); }))) << length;
  }
}

TEST_P(Fusion, ReducesTheRowsThatItStores) {
  if (!fuses_rows()) GTEST_SKIP() << "its teams hold no rows";
  const ReduceOptions rows{.axis = -1, .keepdims = true};
  const auto total = [](const Array& it) { return sum(it, {.axis = -1, .keepdims = true}); };
  for (const int length : {20, 300, 4100}) {
    const Array x = stored(Generator(length).normal({3, 3, length}));
    const auto program = [&](const std::function<Array(const Array&)>& cut) {
      const Array weights = cut(exp(x - cut(max(x, rows))));
      return std::vector{weights, total(weights), min(weights, rows)};
    };
    const std::vector<Array> fused = program(std::identity());
    const Counter counter;
    eval(fused);
    EXPECT_EQ(counter.launches(), 1) << length;
    const std::vector<Array> apart = program([](const Array& it) { return stored(it); });
    for (std::size_t i = 0; i < fused.size(); ++i) EXPECT_TRUE(identical(fused[i], apart[i])) << length << ' ' << i;

    // Here the sum leaves behind what would have been its epilogue, and what would have shared its kernel.
    const std::vector<Array> again = program(std::identity());
    const std::vector more{again[0], log(again[1]) + again[2], total(again[0] * x), again[1]};
    eval(more);
    EXPECT_TRUE(identical(more[1], log(apart[1]) + apart[2])) << length;
    EXPECT_TRUE(identical(more[2], total(apart[0] * x))) << length;
    EXPECT_TRUE(identical(more[3], apart[1])) << length;
  }
}

TEST_P(Fusion, KeepsARowsReductionThatOthersRead) {
  const Array x = stored(Generator(1).normal({40, 40}));
  const auto program = [&](const std::function<Array(const Array&)>& cut) {
    const Array top = cut(max(x, {.axis = 1, .keepdims = true}));
    const Array total = cut(sum(x - top, {.axis = 1, .keepdims = true}));
    const Array least = cut(min(x, {.axis = 1, .keepdims = true}));
    const Array turned = cut(sum(x, {.axis = 1, .keepdims = true}));
    return std::vector{x / total + least * flip(turned) - transpose(top), least};
  };
  const std::vector<Array> fused = program(std::identity());
  eval(fused);
  const std::vector<Array> apart = program([](const Array& it) { return stored(it); });
  EXPECT_TRUE(identical(fused[0], apart[0]));
  EXPECT_TRUE(identical(fused[1], apart[1]));
}

TEST_P(Fusion, ReadsARowsSumTogetherWithReductionsOfOtherKinds) {
  const Array x = counted({2, 4}, float32);
  const ReduceOptions rows{.axis = 1, .keepdims = true};
  const auto total = [](const Array& it) { return sum(it, {.axis = 1, .keepdims = true}); };
  // Each is 3 in both rows.
  const std::vector<std::function<Array()>> others{
      [&] { return argmax(x, {.axis = 1, .keepdims = true}); }, [&] { return count_nonzero(remainder(x, 4), rows); },
      [&] { return where(any(x > 2, rows), 3, 0); }, [&] { return imag(total(complex(x, x * 0 + 0.75))); }};
  const std::vector<float> expected{9, 10, 11, 12, 29, 30, 31, 32};
  for (const auto& other : others) {
    EXPECT_EQ((x + (other() + total(x))).to_vector<float>(), expected);
    EXPECT_EQ((x + (total(x) + other())).to_vector<float>(), expected);
  }
}

TEST_P(Fusion, StoresACostlyValueThatIsBroadcast) {
  const Array y = erf(counted({100}, float32)) * counted({50, 100}, float32);
  EXPECT_TRUE(explain(y).starts_with("2 launches"));
}

TEST_P(Fusion, CompilesOnceForAllScalarsAndSizes) {
  const Array x = counted({1000}, float32);
  const Counter counter;
  for (int i = 0; i < 1000; ++i) eval(x * (0.01 * i) - 7);
  EXPECT_LE(counter.kernels(), device().name() == "interp" ? 0 : 1);
  for (int size = 1; size <= 1000; ++size) eval(x.at(slice(0, size)) * 3 - 7);
  EXPECT_LE(counter.kernels(), 2);
  for (int size = 1; size <= 1000; ++size) ASSERT_EQ(sum(x.at(slice(0, size)) * 2).item<float>(), size * (size - 1));
  EXPECT_LE(counter.kernels(), 7);
}

TEST_P(Fusion, SumsListsOfEveryLengthWithEightKernels) {
  std::vector<Array> arrays;
  const Counter counter;
  for (int length = 1; length <= 64; ++length) {
    arrays.push_back(length % 5 == 0 ? arrays.back() : asarray(std::vector<short>(40, 1)));
    ASSERT_TRUE(holds(add_n(arrays), std::vector<double>(40, length)));
  }
  EXPECT_LE(counter.kernels(), 8);
}

TEST_P(Fusion, SumsAListInOrderAndInOneLaunch) {
  std::vector<Array> arrays;
  std::vector<Array> rolled;
  for (int i = 0; i < 9; ++i) {
    arrays.push_back(stored(Generator(i).normal({50}, {.dtype = i == 8 ? float64 : float32})));
    rolled.push_back(exp(roll(arrays.back(), i)));
  }
  for (const std::vector<Array>& list : {arrays, rolled}) {
    const Array total = add_n(list);
    const Counter counter;
    eval(total);
    EXPECT_EQ(counter.launches(), 1);
    EXPECT_TRUE(identical(total, std::accumulate(list.begin() + 1, list.end(), list[0])));
  }
}

TEST_P(Fusion, SplitsAKernelWithTooManyInputs) {
  Array packed = zeros({6}, {int32});
  Array strided = packed;
  std::vector<Array> pieces;
  for (int i = 0; i < 2000; ++i) {
    pieces.push_back(asarray(std::vector<int>(12, i)));
    packed += pieces.back().at(slice(0, 6));
    strided += pieces.back().at(slice(none, none, -2));
  }
  EXPECT_TRUE(holds(concat({packed, strided}), std::vector<double>(12, 1999 * 1000)));
  EXPECT_TRUE(holds(sum(concat(pieces)), {12 * 1999 * 1000}));
}

ISOBIT_ON_EVERY_DEVICE(Loops);

/// Runs `step` until it has settled, then for `steps` more, and expects no new kernel and no more memory of those.
template <class Step>
double launches_once_settled(int settling, int steps, Step step) {
  const Counter early;
  for (int i = 0; i < settling; ++i) step();
  const std::int64_t peak = stats(default_device()).peak_bytes;
  const Counter late;
  for (int i = 0; i < steps; ++i) step();
  // By default the CPU compiles a kernel only once it has been interpreted for a while.
  EXPECT_TRUE(late.kernels() == 0 || (default_device() == "cpu" && jit_policy() == JitPolicy::automatic));
  EXPECT_LE(early.kernels(), 16);
  EXPECT_LE(stats(default_device()).peak_bytes, peak);
  return static_cast<double>(late.launches()) / steps;
}

TEST_P(Loops, LevelOffWhenOnlyOneResultIsRead) {
  const Array g = counted({100}, float32);
  Array s = zeros({100});
  Array w = zeros({100});
  const auto step = [&] {
    s = 0.5 * s + g;
    w = w - s;
  };
  EXPECT_LE(launches_once_settled(20, 500, [&] { step(), eval(w); }), 2);
  EXPECT_LE(launches_once_settled(3000, 3000, step), 0.2);
  EXPECT_TRUE(holds(s.at(slice(0, 3)), {0, 2, 4}));
}

TEST_P(Loops, MayKeepALazySumOfEveryStep) {
  constexpr std::int64_t size = 1 << 12;
  Array x = stored(zeros({size}));
  std::vector<Array> log;
  const Counter counter;
  for (int step = 0; step < 600; ++step) {
    x = x * 1 + 1;
    log.push_back(mean(x));
    if (step < 300) eval(x);
  }
  for (int step = 0; step < 600; ++step) ASSERT_EQ(log[step].item<float>(), step + 1);
  EXPECT_LE(counter.peak_bytes(), 80 * size * 4);
  EXPECT_LE(counter.kernels(), 16);
}

TEST_P(Loops, StayUnderTheMemoryLimit) {
  const std::vector<float> batch(1 << 16, 1);
  // Room for six arrays and not for seven. The limit counts the whole blocks of what other tests have left in caches.
  device().set_memory_limit(stats(device()).bytes_in_use + 13 * batch.size() * sizeof(float) / 2);
  Array total = zeros({std::ssize(batch)});
  EXPECT_NO_THROW(for (int step = 0; step < 30; ++step) total += asarray(batch));
  device().set_memory_limit(0);
  EXPECT_TRUE(holds(total.at(-1), {30}));
}

TEST_P(Loops, StepAStencilInOneLaunch) {
  Array u = counted({40, 40}, float32);
  const Slice in = slice(1, -1);
  const Slice low = slice(none, -2);
  const Slice high = slice(2, none);
  EXPECT_LE(
      launches_once_settled(300, 10'000,
                            [&] {
                              u.set({in, in}, 0.25 * (u.at(low, in) + u.at(high, in) + u.at(in, low) + u.at(in, high)));
                            }),
      1.05);
  // A linear field is its own average.
  EXPECT_TRUE(identical(u, counted({40, 40}, float32)));
}

TEST_P(Loops, StreamAndCollideInAFewLaunches) {
  constexpr int cx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
  constexpr int cy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  std::vector<Array> f(9);
  for (Array& population : f) population = asarray(std::vector<float>(512, 1));
  for (Array& population : f) population = reshape(population, {16, 32});
  const auto step = [&] {
    std::vector<Array> moved(9);
    for (int q = 0; q < 9; ++q) moved[q] = roll(f[q], {cy[q], cx[q]}, {{0, 1}});
    for (const auto& [to, from] : {std::pair{2, 4}, {5, 7}, {6, 8}}) moved[to].set(0, f[from].at(0));
    Array density = moved[0];
    for (int q = 1; q < 9; ++q) density = density + moved[q];
    const Array drift = (moved[1] - moved[3]) / density;
    for (int q = 0; q < 9; ++q) f[q] = moved[q] + 0.5 * (density / 9 * (1 + cx[q] * drift) - moved[q]);
  };
  EXPECT_LE(launches_once_settled(200, 10'000, step), 2);
  EXPECT_TRUE(holds(f[5], std::vector<double>(512, 1)));
}

TEST_P(Loops, AccumulateRandomArraysWithoutEval) {
  Generator random(2);
  Array total = zeros({1000});
  EXPECT_LE(launches_once_settled(1000, 9000, [&] { total += random.normal({1000}); }), 0.5);
  EXPECT_NEAR(isobit::std(total).item<float>(), 100, 10);
}

TEST_P(Loops, LetGoOfTheArraysThatTheyAddUp) {
  const std::vector<float> values(1 << 20, 1);
  Array total = zeros({1 << 20});
  const Counter counter;
  for (int i = 0; i < 200; ++i) total += asarray(values);
  EXPECT_TRUE(holds(total.at(-1), {200}));
  EXPECT_LE(counter.peak_bytes(), 40 << 22);
}

TEST_P(Loops, NegateAMillionTimes) {
  Array x = asarray({1.0F, -2.0F});
  const Counter counter;
  for (int i = 0; i < 1'000'001; ++i) x = -x;
  EXPECT_TRUE(holds(x, {-1, 2}));
  EXPECT_LE(counter.kernels(), 2);
}

ISOBIT_ON_EVERY_DEVICE(Threads);

TEST_P(Threads, ShareArraysAndCompileEachKernelOnce) {
  Array shared = counted({5000}) ^ 21;
  shared.set(slice(0, 2), 1000);
  const Counter counter;
  std::vector<std::int64_t> totals(16);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (std::int64_t& total : totals) {
    threads.emplace_back([&] {
      Array own = shared;
      for (int i = 0; i < 300; ++i) own = own - shared;
      total = own.at(0).item<int>() + shared.at(9).item<int>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(totals, std::vector<std::int64_t>(16, -299'000 + (9 ^ 21)));
  EXPECT_LE(counter.kernels(), 12);
}

}  // namespace
}  // namespace isobit::test
