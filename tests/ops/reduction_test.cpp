#include <random>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// The order of docs/numerics.md, as it stands there.
float ordered_sum(std::vector<float> values) {
  do {
    std::vector<float> totals;
    for (std::size_t start = 0; start < values.size(); start += 4096) {
      std::vector<float> columns(128, -0.0F);
      for (std::size_t i = start; i < std::min(start + 4096, values.size()); ++i) columns[i % 128] += values[i];
      for (std::size_t half = 64; half >= 1; half /= 2) {
        for (std::size_t j = 0; j < half; ++j) columns[j] += columns[j + half];
      }
      totals.push_back(columns[0]);
    }
    values = totals;
  } while (values.size() > 1);
  return values[0];
}

std::vector<float> scattered_values(std::int64_t count) {
  std::mt19937 random(count);
  std::vector<float> values(count);
  for (float& value : values)
    value = std::ldexp(static_cast<float>(random() % 100000) - 50000, static_cast<int>(random() % 12));
  return values;
}

ISOBIT_ON_EVERY_DEVICE(Reductions);

TEST_P(Reductions, SumInTheDocumentedOrderWhateverTheLayout) {
  for (const std::int64_t length :
       {1, 2, 3, 4, 5, 16, 17, 31, 33, 100, 128, 129, 255, 300, 1030, 4096, 4097, 9001, 16000, 16385}) {
    constexpr std::int64_t rows = 37;
    const std::vector<float> values = scattered_values(rows * length);
    std::vector<double> expected;
    for (auto row = values.begin(); row != values.end(); row += length)
      expected.push_back(ordered_sum({row, row + length}));
    const Array host = from_host(values.data(), {rows, length}, float32, {.device = "interp"});
    EXPECT_TRUE(holds(sum(host.to(device()), {.axis = 1}), expected)) << "rows of " << length;
    EXPECT_TRUE(holds(sum(transpose(host).to(device()), {.axis = 0}), expected)) << "columns of " << length;
  }
}

TEST_P(Reductions, KeepTheOrderForManyShortLines) {
  for (const std::int64_t length : {2, 3, 4, 7, 8, 13, 16}) {
    constexpr std::int64_t rows = 16411;
    const std::vector<float> values = scattered_values(rows * length);
    std::vector<double> sums;
    std::vector<double> places;
    for (auto row = values.begin(); row != values.end(); row += length) {
      sums.push_back(ordered_sum({row, row + length}));
      places.push_back(std::min_element(row, row + length) - row);
    }
    const Array host = from_host(values.data(), {rows, length}, float32, {.device = "interp"});
    EXPECT_TRUE(holds(sum(host.to(device()), {.axis = 1}), sums)) << "rows of " << length;
    EXPECT_TRUE(holds(sum(stored(transpose(host)).to(device()), {.axis = 0}), sums)) << "columns of " << length;
    EXPECT_TRUE(holds(argmin(astype(host, float64).to(device()), {.axis = 1}), places)) << "rows of " << length;
  }
}

TEST_P(Reductions, SumInLogicalOrderOverSeveralAxesAndLevels) {
  const std::vector<float> values = scattered_values(4100 * 4099);
  const Array x = from_host(values.data(), {4100, 4099}, float32);
  const double expected = ordered_sum(values);
  EXPECT_TRUE(holds(sum(x), {expected}));

  const Array corner = x.at(slice(0, 90), slice(0, 70));
  const std::vector<float> turned = transpose(corner).to_vector<float>();
  EXPECT_TRUE(holds(sum(transpose(corner)), {ordered_sum(turned)}));
}

TEST_P(Reductions, KeepCountingWhereARunningTotalStalls) {
  EXPECT_TRUE(holds(sum(stored(ones({30'000'000}))), {3e7}));
  const Array pair = stored(ones({30'000'000, 2}));
  EXPECT_TRUE(holds(sum(pair, {.axis = 0}), {3e7, 3e7}));
  EXPECT_TRUE(holds(sum(transpose(pair), {.axis = 1}), {3e7, 3e7}));
  EXPECT_TRUE(holds(mean(stored(ones({100'000}, {float16}))), {1}));
}

TEST_P(Reductions, HaveNoLimitOnTheNumberOfResults) {
  const Array x = stored(ones({3'000'000, 2}));
  EXPECT_TRUE(all(sum(x, {.axis = 1}) == 2).item<bool>());
  EXPECT_TRUE(all(sum(stored(transpose(x)), {.axis = 0}) == 2).item<bool>());
  EXPECT_TRUE(all(sum(stored(ones({2'200'000, 20}, {uint8})), {.axis = 1}) == 20).item<bool>());
}

TEST_P(Reductions, CountPastTwoToThe31) {
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 5;
#ifdef __SANITIZE_THREAD__
  if (device() == "interp") GTEST_SKIP() << "the interpreter is too slow for it";
#endif
  if (device().info().memory_bytes < std::size_t{12} << 30) GTEST_SKIP() << "the device has no room";
  Array x = stored(ones({size}, {uint8}));
  EXPECT_EQ(sum(x).item<std::int64_t>(), 2147483653);
  x.set(size - 2, 9);
  EXPECT_EQ(argmax(x).item<std::int64_t>(), size - 2);
}

TEST_P(Reductions, FindTheFirstNaN) {
  const Array x = asarray({4.0F, not_a_number, 9.0F, not_a_number});
  EXPECT_TRUE(holds(stack({argmax(x), argmin(x), max(x), min(x)}), {1, 1, not_a_number, not_a_number}));
}

TEST_P(Reductions, FindTheFirstOfEqualValuesInLogicalOrder) {
  EXPECT_TRUE(holds(argmax(transpose(reshape(asarray({0, 9, 0, 0, 0, 0}), {2, 3}))), {2}));
  Array x = full({9000, 40}, -infinity);
  x.set({slice(5000, none, 7), slice(1, none)}, 3);
  eval(x);
  std::vector<double> expected(40, 5000);
  expected[0] = 0;
  EXPECT_TRUE(holds(argmax(x, {.axis = 0}), expected));
  EXPECT_TRUE(holds(argmax(x), {5000 * 40 + 1}));
}

TEST_P(Reductions, OrderSignedZeros) {
  const Array zeros = asarray({0.0F, -0.0F, 0.0F});
  EXPECT_TRUE(holds(stack({min(zeros), max(zeros), sum(-abs(zeros)), sum(zeros)}), {-0.0, 0.0, -0.0, 0.0}));
}

TEST_P(Reductions, GiveTheStandardsTypesAndValues) {
  const Array x = counted({2, 3}, int8) + 1;
  EXPECT_EQ(sum(x).dtype(), int64);
  EXPECT_EQ(sum(astype(x, uint8)).dtype(), uint64);
  EXPECT_EQ(sum(astype(x, bfloat16)).dtype(), bfloat16);
  EXPECT_EQ(var(astype(x, complex128)).dtype(), float64);
  EXPECT_EQ(sum(x, {.axis = {0, -1}, .keepdims = true}).shape(), Shape({1, 1}));
  EXPECT_TRUE(holds(stack({prod(x), prod(x, {.dtype = int8}), min(x), any(x > 5), all(x > 1)}), {720, -48, 1, 1, 0}));
  EXPECT_TRUE(holds(stack({mean(x, {.axis = 0}), var(x, {.axis = 0}), isobit::std(x, {.axis = 0})}),
                    {2.5, 3.5, 4.5, 2.25, 2.25, 2.25, 1.5, 1.5, 1.5}));
  EXPECT_TRUE(holds(var(astype(x.at(0, slice(0, 3, 2)), int64) + 1700000000, {.axis = none, .dtype = float64}), {1}));
  EXPECT_TRUE(holds(var(x + 1e6, {.axis = 1, .correction = 1}), {1, 1}));
  EXPECT_EQ(prod(full({203}, std::complex<float>(0, 1))).item<std::complex<float>>(), std::complex<float>(0, -1));
  EXPECT_TRUE(holds(prod(asarray({std::complex<float>(infinity, -0.0F)})), {infinity, -0.0}));
}

TEST_P(Reductions, TakeEmptyArrays) {
  const Array x = zeros({2, 0});
  EXPECT_TRUE(holds(stack({sum(x), prod(x), mean(x), any(x), all(x)}), {0, 1, not_a_number, 0, 1}));
  EXPECT_EQ(max(x, {.axis = 0}).shape(), Shape({0}));
  EXPECT_ERROR(ValueError, max(x), "max: an axis of (2, 0) has no elements");
  EXPECT_ERROR(ValueError, sum(x, {.axis = 2}), "sum: axis 2 is out of range");
  EXPECT_ERROR(ValueError, sum(x, {.axis = {1, -1}}), "listed twice");
}

}  // namespace
}  // namespace isobit::test
