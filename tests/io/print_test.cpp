// But for bfloat16, which NumPy lacks, each expected text is its `str` of the same array.
#include <gtest/gtest.h>

#include <cmath>
#include <locale>
#include <sstream>

#include <isobit/isobit.hpp>

#include "support/devices.hpp"

namespace isobit {
namespace {

using test::counted;
using Complex = std::complex<double>;

template <class T>
std::string text(std::initializer_list<T> values, std::optional<DType> dtype = {}) {
  return to_string(asarray(values, {.dtype = dtype, .device = "cpu"}));
}

std::string scalar_text(const Scalar& value, DType dtype) {
  return to_string(full({}, value, {.dtype = dtype, .device = "cpu"}));
}

TEST(Print, AlignsBoolsAndIntegers) {
  EXPECT_EQ(text({true, false}), "[ True False]");
  EXPECT_EQ(text<std::int8_t>({-128, 65}), "[-128   65]");
  EXPECT_EQ(text<std::uint64_t>({UINT64_MAX, 0}), "[18446744073709551615                    0]");
}

TEST(Print, GivesTheFewestDigitsThatTheTypeNeeds) {
  EXPECT_EQ(text({0.1F, -2.0F, 1 / 3.0F}), "[ 0.1        -2.          0.33333334]");
  EXPECT_EQ(text({0.1, 2 / 3.0, 0.1 + 0.2}), "[0.1        0.66666667 0.3       ]");
  EXPECT_EQ(text({0.1F, 1 / 3.0F}, float16), "[0.1    0.3333]");
  EXPECT_EQ(text({0.1F, 1 / 3.0F}, bfloat16), "[0.1   0.334]");
}

TEST(Print, TurnsScientificForAWideRange) {
  EXPECT_EQ(text({1.0, 1000.0}), "[   1. 1000.]");
  EXPECT_EQ(text({1.0, 1001.0}), "[1.000e+00 1.001e+03]");
  EXPECT_EQ(text({1e8, 0.0}), "[1.e+08 0.e+00]");
  EXPECT_EQ(text({5e-324, -1.5}), "[ 4.9e-324 -1.5e+000]");
}

TEST(Print, ShowsSpecialValues) {
  EXPECT_EQ(text({-NAN, -INFINITY, -0.0F, 1.5F}), "[ nan -inf -0.   1.5]");
  EXPECT_EQ(text({NAN, INFINITY}), "[nan inf]");
}

TEST(Print, AlignsBothPartsOfComplexNumbers) {
  EXPECT_EQ(text({Complex(1, 2), Complex(-0.5, -10.25)}), "[ 1.  +2.j   -0.5-10.25j]");
}

TEST(Print, GivesAScalarInFull) {
  EXPECT_EQ(scalar_text(true, bool_), "True");
  EXPECT_EQ(scalar_text(3, float32), "3.0");
  EXPECT_EQ(scalar_text(1e-5, float32), "1e-05");
  EXPECT_EQ(scalar_text(1 / 3.0, float64), "0.3333333333333333");
  EXPECT_EQ(scalar_text(Complex(1, -0.1), complex64), "(1-0.1j)");
  EXPECT_EQ(scalar_text(Complex(0, 2), complex128), "2j");
}

TEST(Print, NestsAndWraps) {
  EXPECT_EQ(to_string(counted({2, 0})), "[]");
  EXPECT_EQ(to_string(counted({2, 2, 2})), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  EXPECT_EQ(to_string(counted({1, 26})),
            "[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n  24 25]]");
}

ISOBIT_ON_EVERY_DEVICE(PrintLarge);

TEST_P(PrintLarge, ShowsTheEdges) {
  EXPECT_EQ(to_string(counted({1000})).find("..."), std::string::npos);
  EXPECT_EQ(to_string(counted({7, 1000})),
            "[[   0    1    2 ...  997  998  999]\n"
            " [1000 1001 1002 ... 1997 1998 1999]\n"
            " [2000 2001 2002 ... 2997 2998 2999]\n"
            " ...\n"
            " [4000 4001 4002 ... 4997 4998 4999]\n"
            " [5000 5001 5002 ... 5997 5998 5999]\n"
            " [6000 6001 6002 ... 6997 6998 6999]]");
}

TEST_P(PrintLarge, ReadsNothingButTheEdges) {
  EXPECT_EQ(to_string(arange(std::int64_t{1} << 40) % 10), "[0 1 2 ... 3 4 5]");
}

TEST(Print, IgnoresTheLocale) {
  struct Continental : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Continental));
  std::ostringstream out;
  out << asarray({1234.5}, {.device = "cpu"}) << asarray({1234567}, {.device = "cpu"});
  std::locale::global(before);
  EXPECT_EQ(out.str(), "[1234.5][1234567]");
}

}  // namespace
}  // namespace isobit
