#include <cstring>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Handles);

TEST_P(Handles, AreCreatedWithNumPysValues) {
  EXPECT_TRUE(holds(arange(5, -3, -3), {5, 2, -1}));
  EXPECT_TRUE(holds(arange(250, 0, -120, {uint8}), {250, 130, 10}));
  EXPECT_TRUE(holds(arange(0, 1, 0.1).at(slice(7, none)), {0.7F, 0.8F, 0.9F}));
  EXPECT_TRUE(holds(linspace(-1, 0.3, 3, {float64}), {-1, -0.35, 0.3}));
  EXPECT_TRUE(holds(linspace(0, 1, 4, {.endpoint = false}), {0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(eye(2, 3, {.k = 1}), {0, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(tril(counted({2, 3})) - triu(counted({2, 3}), {1}), {0, -1, -2, 3, 4, -5}));
  EXPECT_TRUE(holds(stack(meshgrid({counted({2}), counted({3})})), {0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(arange(3).dtype(), int64);
  EXPECT_EQ(full_like(zeros({2}, {int8}), 3).dtype(), int8);
}

TEST_P(Handles, AreRearrangedAsInNumPy) {
  const Array x = counted({2, 3});
  EXPECT_TRUE(holds(reshape(transpose(x), {2, -1}), {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(flip(x, {1}), {2, 1, 0, 5, 4, 3}));
  EXPECT_TRUE(holds(roll(x, 2), {4, 5, 0, 1, 2, 3}));
  EXPECT_TRUE(holds(roll(x, {1, -4}, {{0, 1}}), {4, 5, 3, 1, 2, 0}));
  EXPECT_TRUE(
      holds(concat({x, zeros({2, 0}, {int8}), x.at(slice(), slice(0, 1)) + 0.5}, {1}), {0, 1, 2, 0.5, 3, 4, 5, 3.5}));
  EXPECT_TRUE(holds(stack(unstack(x), {1}), {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(tile(x.at(0), {2, 2}), {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2}));
  EXPECT_TRUE(holds(repeat(x, 2, {0}), {0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}));
  EXPECT_EQ(moveaxis(zeros({2, 3, 4}), 0, -1).shape(), Shape({3, 4, 2}));
  EXPECT_TRUE(holds(repeat(x, asarray({2, 0, 1}), {1}), {0, 0, 2, 3, 3, 5}));
  EXPECT_TRUE(holds(diff(x * x, {.n = 2}), {2, 2}));
  EXPECT_TRUE(holds(count_nonzero(x, {.axis = 1}), {2, 3}));
  EXPECT_EQ(squeeze(expand_dims(x, {0, -1}), 0).shape(), Shape({2, 3, 1}));
}

TEST_P(Handles, ArePaddedAsInNumPy) {
  const Array x = counted({3}) + 1;
  EXPECT_TRUE(holds(pad(x, {{1, 2}}, {.constant_values = 9}), {9, 1, 2, 3, 9, 9}));
  EXPECT_TRUE(holds(pad(x, 2, {PadMode::edge}), {1, 1, 1, 2, 3, 3, 3}));
  EXPECT_TRUE(holds(pad(x, {{6, 1}}, {PadMode::reflect}), {3, 2, 1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(holds(pad(x, 2, {PadMode::symmetric}), {2, 1, 1, 2, 3, 3, 2}));
  EXPECT_TRUE(holds(pad(x, {{1, 2}}, {PadMode::wrap}), {3, 1, 2, 3, 1, 2}));
}

TEST_P(Handles, AreTransposedInTilesOfEveryWidth) {
  for (const DType dtype : {uint8, int16, float32, float64}) {
    for (const Shape& shape : {Shape{2, 64, 48}, Shape{3, 37, 21}}) {
      const Array x = counted(shape, dtype);
      const std::vector<double> rows = x.to("interp").to_vector<double>();
      std::vector<double> columns(rows.size());
      for (std::int64_t i = 0; i < x.size(); ++i) {
        const std::int64_t within = i % (shape[1] * shape[2]);
        columns[i - within + within % shape[2] * shape[1] + within / shape[2]] = rows[i];
      }
      EXPECT_TRUE(holds(copy(matrix_transpose(x)), columns)) << dtype << " with " << shape[1] << " rows";
    }
  }
}

TEST_P(Handles, TakeThirtyTwoAxes) {
  Shape shape(32, 1);
  for (std::size_t axis = 1; axis < shape.size(); axis += 3) shape[axis] = 2;
  const Array x = counted(shape);
  std::vector<Array> views;
  std::vector<int> order(32);
  for (int turn = 0; turn < 7; ++turn) {
    for (int axis = 0; axis < 32; ++axis) order[axis] = axis % 3 == 1 ? 1 + (axis / 3 * (turn + 2)) % 11 * 3 : axis;
    views.push_back(permute_dims(x, order));
  }
  // So many strides are more than the arguments of an OpenCL kernel can hold.
  const auto total = [&](const Device& place) {
    Array sum = zeros(shape, {int32, place});
    for (const Array& view : views) {
      const Array v = place == device() ? view : view.to(place);
      sum = sum * 3 + v - flip(v);
    }
    return sum;
  };
  EXPECT_TRUE(identical(total(device()), total(device().name() == "interp" ? "cpu" : "interp")));
  EXPECT_ERROR(ValueError, expand_dims(x, 0), "33 axes are too many");
}

TEST_P(Handles, MayBeEmptyOrOfRankZero) {
  const Array nothing = exp(zeros({3, 0})) + ones({3, 1});
  EXPECT_TRUE(holds(roll(transpose(nothing), 1), {}));
  EXPECT_TRUE(holds(pad(nothing.at(0), 1), {0, 0}));
  const Array one = stored(full({}, 2.5));
  EXPECT_TRUE(holds(one * counted({2}) + sum(one), {2.5, 5}));
}

TEST_P(Handles, TravelThroughPinnedMemoryAndBetweenDevices) {
  const PinnedMemory pinned(8 << 20, device());
  auto* words = static_cast<std::uint32_t*>(pinned.data());
  for (std::uint32_t i = 0; i < 2 << 20; ++i) words[i] = i;
  const Array x = from_host(words, {2 << 20}, uint32);
  std::memset(words, 0, pinned.size());
  (x.to("cpu").to(device()) + 1).to_host(words, pinned.size());
  EXPECT_EQ(words[0], 1U);
  EXPECT_EQ(words[(2 << 20) - 1], 2U << 20);
  EXPECT_ERROR(ValueError, x.to_host(words, 4), "takes 8388608 bytes, not 4");
}

TEST(ArrayErrors, ComeAtOnce) {
  EXPECT_ERROR(ValueError, ones({1L << 32, 1L << 32}), "ones: the shape (4294967296, 4294967296) is too large");
  EXPECT_ERROR(ValueError, ones({1L << 32}) * ones({1L << 32, 1}), "too large");
  EXPECT_ERROR(ValueError, zeros({-1}), "negative");
  EXPECT_ERROR(ValueError, reshape(zeros({6}), {4, -1}), "the 6 elements of (6,) do not make the shape (4, -1)");
  EXPECT_ERROR(ValueError, concat({zeros({2, 3}), zeros({2, 4})}), "differ in more than axis 0");
  EXPECT_ERROR(ValueError, arange(0, 300, {int8}), "299 does not fit in int8");
  EXPECT_ERROR(ValueError, arange(0, 1, 0), "must not be 0");
}

TEST(Digest, MakesNaNsAlikeAndNothingElse) {
  EXPECT_EQ(digest(asarray({not_a_number})), digest(asarray({-std::nanf("7")})));
  EXPECT_NE(digest(asarray({0.0F})), digest(asarray({-0.0F})));
  EXPECT_NE(digest(asarray({infinity})), digest(asarray({not_a_number})));
  EXPECT_NE(digest(zeros({2, 3})), digest(zeros({3, 2})));
  EXPECT_NE(digest(zeros({2})), digest(zeros({2}, {int32})));
}

TEST_P(Handles, SpaceValuesAccuratelyAroundZero) {
  EXPECT_TRUE(holds(linspace(-1, 1, 11).at(5), {0}));
  EXPECT_TRUE(holds(linspace(-1, 1, 11, {.dtype = float64}).at(5), {0}));
  const std::vector<double> exact = linspace(-1, 1, 2001, {.dtype = float64}).to_vector<double>();
  const std::vector<float> values = linspace(-1, 1, 2001).to_vector<float>();
  for (std::size_t i = 0; i < exact.size(); ++i) ASSERT_NEAR(values[i], exact[i], std::abs(exact[i]) * 0x1p-23) << i;
}

template <class A, class B>
concept Multiplies = requires(A a, B b) { a* b; };
template <class Options>
concept TakesTwoNumbers = requires {
  Options{0, 1};
};
static_assert(Multiplies<int, Array> && !Multiplies<std::complex<double>, int>);
static_assert(!TakesTwoNumbers<SumOptions> && !TakesTwoNumbers<VarOptions>);
static_assert(!std::is_reference_v<decltype(Array().shape())>);

TEST(Devices, CompareWithANameWithoutOpeningIt) {
  EXPECT_TRUE(Device("cpu") == "cpu:0");
  EXPECT_TRUE(Device("cpu") != "cuda:99");
}

}  // namespace
}  // namespace isobit::test
