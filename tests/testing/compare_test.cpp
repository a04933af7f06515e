#include <cfenv>

#include <isobit/testing.hpp>

#include "support/devices.hpp"
#include "support/float_modes.hpp"

namespace isobit::test {
namespace {

using testing::compare;
using testing::ulp_error;
using testing::ulp_error_from_rounded;

constexpr long double top = 0x1p24L;
constexpr double greatest = std::numeric_limits<float>::max();

TEST(UlpError, TakesItsUnitFromTheExactValue) {
  const auto passes = [](int offset, long double exact) { return ulp_error(0x1p24 + offset, exact, float32) <= 2; };
  EXPECT_TRUE(passes(-2, top - 0.3L) && passes(0, top - 0.3L));
  EXPECT_FALSE(passes(2, top - 0.3L));
  EXPECT_TRUE(passes(-3, top + 0.5L) && passes(4, top + 0.5L));
  EXPECT_FALSE(passes(-4, top + 0.5L));
  EXPECT_EQ(ulp_error(0x1p24 + 2, top, float32), 2);
  EXPECT_EQ(ulp_error(1, 1 + 0x1p-55L, float64), 0.125);
  EXPECT_EQ(ulp_error(2050, 2049.5, float16), 0.25);
  EXPECT_EQ(ulp_error(258, 257, bfloat16), 0.5);
  EXPECT_EQ(ulp_error(0x3p-149, 0, float32), 3);
  EXPECT_EQ(ulp_error(0, 0x1p-1076L, float64), 0.25);
}

TEST(UlpError, MatchesSpecialValuesOnlyWithThemselves) {
  EXPECT_EQ(ulp_error(not_a_number, not_a_number, float32), 0);
  EXPECT_EQ(ulp_error(-infinity, -infinity, float32), 0);
  for (const auto& [result, exact] : {std::pair<double, double>{1, not_a_number},
                                      {not_a_number, 1},
                                      {greatest, infinity},
                                      {infinity, -infinity},
                                      {-0.0, 0},
                                      {-0x1p-149, 0}})
    EXPECT_EQ(ulp_error(result, exact, float32), infinity) << result << " for " << exact;
  EXPECT_EQ(ulp_error(infinity, greatest + 0x1p103, float32), 0);
  EXPECT_EQ(ulp_error(infinity, greatest + 0x1p102, float32), 0.75);
  EXPECT_ERROR(TypeError, ulp_error(1, 1, int32), "int32");
}

TEST(UlpError, AllowsARoundedReferenceHalfAUnit) {
  EXPECT_EQ(ulp_error_from_rounded(0x1p24 + 2, 0x1p24, float32), 0.5);
  EXPECT_EQ(ulp_error_from_rounded(0x1p24 - 2, 0x1p24, float32), 1.5);
  EXPECT_EQ(ulp_error_from_rounded(infinity, greatest, float32), 0.5);
  EXPECT_EQ(ulp_error_from_rounded(greatest, infinity, float32), infinity);
}

TEST(Compare, NamesAnElementThatIsSpoiledByTwoUlp) {
  const Array x = counted({2, 3}, float32) + 1;
  Array roots = sqrt(x);
  EXPECT_TRUE(compare(roots, sqrt(astype(x, float64)), 0.5));
  roots.set({1, 0}, 2 + 0x1p-21);
  const testing::Comparison rounded = compare(roots, sqrt(x), 1);
  EXPECT_FALSE(rounded);
  EXPECT_EQ(rounded.failed, 1);
  EXPECT_EQ(rounded.worst, Shape({1, 0}));
  EXPECT_EQ(
      rounded.message,
      "1 of 6 float32 elements are off by more than 1 ULP, with half a ULP allowed for the rounded reference; the "
      "worst is element (1, 0), off by 1.5 ULP: 2.000000476837158 (0x1.000004p+1) for 2 (0x1p+1)");
  EXPECT_EQ(compare(roots, sqrt(astype(x, float64)), 1).max_ulp, 4);
}

TEST(Compare, SeesSubnormalsWhenTheHostFlushesThem) {
  const Array zero = asarray({0.0});
  const Array tiny = asarray({1e-310});
  femode_t before;
  fegetmode(&before);
  const femode_t mode = flushing(before);
  fesetmode(&mode);
  const bool passed = compare(zero, tiny, 1).passed;
  fesetmode(&before);
  EXPECT_FALSE(passed);
}

TEST(Compare, TakesComplexAndEmptyArraysAndRefusesNonsense) {
  const Array z = full({2}, std::complex<float>(1, 3));
  const testing::Comparison found = compare(z, asarray({std::complex<double>(1, 3), std::complex<double>(2, 9)}), 1);
  EXPECT_EQ(found.failed, 1);
  EXPECT_NE(found.message.find("the real part of element (1,)"), std::string::npos) << found;
  EXPECT_TRUE(compare(zeros({0}), zeros({0}), 0));
  EXPECT_ERROR(TypeError, compare(zeros({1}, {float64}), zeros({1}), 1), "float32 is no reference for float64");
  EXPECT_ERROR(ValueError, compare(zeros({1}), zeros({2}), 1), "(1,) and (2,)");
  EXPECT_ERROR(ValueError, compare(zeros({1}), zeros({1}), not_a_number), "the bound");
}

}  // namespace
}  // namespace isobit::test
