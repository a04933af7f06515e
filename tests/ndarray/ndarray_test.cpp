#include <cfenv>

#include "support/devices.hpp"
#include "support/float_modes.hpp"

namespace isobit::test {
namespace {

using numpy::Argument;
using numpy::NdArray;
using Key = std::vector<numpy::Subscript>;

ISOBIT_ON_EVERY_DEVICE(NdArrays);

TEST_P(NdArrays, WriteThroughViews) {
  const Array before = counted({2, 3});
  const NdArray x(before);
  const NdArray column = numpy::at(numpy::transpose(x), Key{-1, slice(none, none, -1)});
  numpy::Function("add").into(column, std::array<Argument, 2>{column, 10});
  numpy::set_element(numpy::reshape(x, Shape{6}), Shape{0}, 7);
  EXPECT_TRUE(holds(x.value(), {7, 1, 12, 3, 4, 15}));
  EXPECT_TRUE(holds(before, {0, 1, 2, 3, 4, 5}));
}

TEST_P(NdArrays, RefuseWhatNumPyRefuses) {
  const NdArray x(astype(counted({4}), int8));
  const numpy::Function add("add");
  EXPECT_EQ(add(std::array<Argument, 2>{x, 100}).dtype(), int8);
  EXPECT_THROW(add(std::array<Argument, 2>{x, 300}), numpy::OverflowError);
  EXPECT_THROW(add.into(x, std::array<Argument, 2>{x, 0.5}), TypeError);
  EXPECT_THROW(numpy::element(x, Shape{4}), IndexError);
  EXPECT_THROW(numpy::strided(x, Shape{3}, Shape{2}, 0, true), ValueError);
  EXPECT_THROW(numpy::set(numpy::strided(x, Shape{2}, Shape{0}, 0, false), {}, 1), ValueError);
}

TEST(NdArraysOnTheHost, IgnoreItsRoundingMode) {
  const NdArray x = numpy::full(Shape{9}, 1, float32, Device("cpu"));
  std::fesetround(FE_DOWNWARD);
  const NdArray third = numpy::Function("divide")(std::array<Argument, 2>{x, 3});
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode, FE_DOWNWARD);
  EXPECT_EQ(third.value().at(8).item<float>(), 0x1.555556p-2F);
}

TEST(NdArraysOnTheHost, KeepSubnormalsThatItFlushes) {
  const NdArray x = numpy::full(Shape{9}, 0x1p-140, float32, Device("cpu"));
  femode_t before;
  fegetmode(&before);
  const femode_t mode = flushing(before);
  fesetmode(&mode);
  const NdArray twice = numpy::Function("add")(std::array<Argument, 2>{x, x});
  fesetmode(&before);
  EXPECT_EQ(twice.value().at(8).item<float>(), 0x1p-139F);
}

TEST(NdArraysOnTheHost, RoundEachProductOfAComplexOne) {
  // An FMA would leave the rounding error of the square in the real part.
  constexpr float part = 1 + 0x1p-12F;
  const NdArray z(stored(full({33}, std::complex(part, part), {.device = Device("cpu")})));
  const NdArray square = numpy::Function("multiply")(std::array<Argument, 2>{z, z});
  EXPECT_TRUE(holds(real(square.value()), std::vector<double>(33, 0)));
}

}  // namespace
}  // namespace isobit::test
