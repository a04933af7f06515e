#include <isobit/isobit.hpp>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Transforms);

TEST_P(Transforms, AGradientSumsWhatWasBroadcastAndFuses) {
  const Array a = counted({4, 3}, float32);
  const Array b = counted({3}, float32);
  EXPECT_TRUE(holds(grad([&](const Array& x) { return sum(a - x); })(b), {-4, -4, -4}));
  const Array slope = grad([](const Array& x, double scale) { return sum(square(x) * scale); })(b, 3);
  const Counter counter;
  eval(slope);
  EXPECT_EQ(counter.launches(), 1);
  EXPECT_TRUE(holds(slope, {0, 6, 12}));
}

TEST_P(Transforms, ACaptureReplaysOnNewValuesAndLeavesOldResultsAlone) {
  int traces = 0;
  const Array constant = stored(counted({4096}, float32));
  const auto step = capture([&](const NamedArrays& state, const Array& x) {
    ++traces;
    const Array total = state.at("total") + sum(x * constant);
    return std::pair(NamedArrays{{"total", total}}, Arrays{x.at(slice(1, 3)), constant});
  });
  const NamedArrays start{{"total", zeros({})}};
  const auto [first, first_parts] = step(start, constant == 2);
  const auto [second, second_parts] = step(first, constant == 5);
  EXPECT_TRUE(holds(first.at("total"), {2}));
  EXPECT_TRUE(holds(second.at("total"), {7}));
  EXPECT_TRUE(holds(first_parts[0], {0, 1}));
  EXPECT_TRUE(identical(second_parts[1], constant));
  EXPECT_EQ(traces, 1);
  step(NamedArrays{{"total", zeros({1})}}, constant == 2);
  EXPECT_EQ(traces, 2);
}

TEST_P(Transforms, AReplayFollowsItsBuffersThroughBranchesAndLibraries) {
  const auto function = [](const Array& x, const Array& at) {
    const Array product = matmul(x, x) / 64;
    const Array spectrum = real(fft::fft(x));
    return Arrays{product - mean(product), take(spectrum, at, {0}) - max(x), sum(spectrum, {.axis = 0}) + sum(product)};
  };
  const auto captured = capture(function);
  const std::int64_t graphs = stats(device()).graph_launches;
  std::vector<Arrays> inputs;
  std::vector<Arrays> results;
  for (int i = 0; i < 4; ++i) {
    inputs.push_back({stored(Generator(i).uniform({64, 64})), stored(arange(3) + i)});
    results.push_back(captured(inputs[i][0], inputs[i][1]));
  }
  EXPECT_EQ(stats(device()).graph_launches - graphs, device().info().backend == "cuda" ? 4 : 0);
  for (int i = 0; i < 4; ++i) {
    const Arrays eager = function(inputs[i][0], inputs[i][1]);
    for (std::size_t k = 0; k < eager.size(); ++k) EXPECT_TRUE(identical(results[i][k], eager[k])) << i << ' ' << k;
  }
  EXPECT_ERROR(IndexError, captured(inputs[0][0], inputs[0][1] + 62)[1].to_vector<float>(), "out of range");
  EXPECT_TRUE(identical(captured(inputs[0][0], inputs[0][1])[1], results[0][1]));
}

TEST_P(Transforms, AReplayThatNoGraphCanHoldStillRuns) {
  const auto function = [](const Array& x) { return linalg::cholesky(x + 8 * eye(8)) + 1; };
  const auto captured = capture(function);
  for (int i = 0; i < 2; ++i) {
    const Array x = stored(full({8, 8}, 0.5 + i));
    EXPECT_TRUE(identical(captured(x), function(x)));
  }
}

class OnTheHost : public ::testing::Test {
 protected:
  static Array of(const std::vector<double>& values) { return asarray(values, {.device = "interp"}); }
};

TEST_F(OnTheHost, ReadingAValueKeepsItsGradient) {
  const auto function = [](const Array& x) {
    const Array y = x + 1;
    EXPECT_EQ(to_string(y), to_string(of({3})));
    return sum(y * y.to("cpu").to("interp"));
  };
  EXPECT_TRUE(holds(grad(function)(of({2})), {6}));
}

TEST_F(OnTheHost, TreesHigherOrdersAndStops) {
  const auto function = [](const NamedArrays& p) {
    return std::pair(sum(p.at("a") * stop_gradient(p.at("b"))), p.at("b") + 1);
  };
  const Array same = of({2});
  const auto [values, gradients] = value_and_grad(function)(NamedArrays{{"a", same}, {"b", same}, {"c", same}});
  EXPECT_TRUE(holds(values.second, {3}));
  EXPECT_TRUE(holds(concat({gradients.at("a"), gradients.at("b"), gradients.at("c")}), {2, 0, 0}));
  EXPECT_TRUE(holds(grad(grad(grad([](const Array& x) { return pow(x, 4); })))(same.at(0)), {48}));
  // The inner gradient must not see the outer variable as its own.
  EXPECT_TRUE(
      holds(grad([](const Array& x) { return x * grad([&](const Array& y) { return x + y; })(x); })(same.at(0)), {1}));
}

TEST_F(OnTheHost, AHundredThousandStepsNeedNoDeepStack) {
  const auto function = [](Array x) {
    for (int i = 0; i < 100'001; ++i) x = -x;
    return sum(x);
  };
  EXPECT_TRUE(holds(grad(function)(of({1})), {-1}));
}

TEST_F(OnTheHost, ABatchIsOneLaunch) {
  const Array x = stored(reshape(arange(24.0, {.device = "interp"}), {2, 3, 4}));
  const Array weights = of({1, 0, 0, 1});
  const auto dot = [](const Array& row, const Array& w) { return sum(row * w); };
  const Array result =
      vmap(vmap(dot, {.in_axes = {0, std::nullopt}}), {.in_axes = {1, std::nullopt}, .out_axes = 0})(x, weights);
  const std::int64_t before = stats("interp").launches;
  EXPECT_TRUE(holds(result, {3, 27, 11, 35, 19, 43}));
  EXPECT_EQ(stats("interp").launches - before, 1);
}

TEST_F(OnTheHost, APlaceholderHasNoValueInsideOrAfter) {
  Array leaked;
  EXPECT_ERROR(ValueError, capture([](const Array& x) { return x * x.item<double>(); })(of({1})),
               "capture: a value that depends");
  EXPECT_ERROR(ValueError, vmap([](const Array& x) { return x.at(x > 0); })(reshape(of({1}), {1, 1})),
               "vmap: a value that depends");
  capture([&](const Array& x) { return leaked = x + 1; })(of({1}));
  EXPECT_ERROR(ValueError, eval(leaked), "no values outside");
  EXPECT_ERROR(ValueError, leaked + 1, "no values outside");
  EXPECT_ERROR(ValueError, capture([&](const Array&) { return leaked; })(of({1})), "no values outside");
}

TEST(Capture, RunsAgainOnceAnArrayThatItReadHasChanged) {
  std::vector<Array> weights{ones({1}), full({1}, 7.0F)};
  int runs = 0;
  const auto scaled = capture([&](const Array& x) { return ++runs, x * weights[0]; });
  const Array x = ones({1});
  const auto check = [&](double expected) {
    const int before = runs;
    for (int call = 0; call < 3; ++call) {
      Array other = weights[0];
      other += 1;
      EXPECT_TRUE(holds(scaled(x), {expected}));
    }
    EXPECT_EQ(runs, before + 1);
  };
  check(1);
  const Array old = weights[0];
  weights[0] *= 5;
  check(5);
  weights[0].set(0, 6);
  check(6);
  std::swap(weights[0], weights[1]);
  check(7);
  weights = std::vector{old};
  check(1);
}

TEST(Capture, RefusesToAssignToAnArrayThatIsNoArgument) {
  Array weight = ones({1});
  EXPECT_ERROR(ValueError, capture([&](const Array& x) { return weight -= x; })(ones({1})), "not among its arguments");
  EXPECT_TRUE(holds(weight, {1}));
}

TEST(Gradients, CannotBeLentOut) {
  EXPECT_ERROR(ValueError, grad([](const Array& x) { return lend(x), x; })(ones({})), "stop_gradient");
}

}  // namespace
}  // namespace isobit::test
