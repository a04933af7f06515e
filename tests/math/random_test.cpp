#include "math/random.hpp"

#include <gtest/gtest.h>

#include <numbers>
#include <numeric>
#include <utility>

#include "math/lanes.hpp"

namespace isobit::math {
namespace {

using namespace lanes;
using Words = std::array<std::uint32_t, 4>;
using Stream = std::function<Value(const Draw&)>;

/// A place in the streams.
struct Place {
  std::uint64_t seed = 0x0123456789ABCDEF;
  std::uint64_t counter = 0x1122334455667788;
  std::int64_t position = 0;
};

/// `count` elements of `stream`, from `place` on.
template <class T, class Position = std::int64_t>
std::vector<T> draw(const Stream& stream, const Place& place, std::size_t count) {
  std::vector<Position> positions(count);
  std::iota(positions.begin(), positions.end(), static_cast<Position>(place.position));
  const auto element = [&](const Values& in) {
    ir::Builder& builder = in[0].builder();
    return Values{stream({builder.bits(ir::Type::u64, place.seed), builder.bits(ir::Type::u64, place.counter), in[0]})};
  };
  return run<T, Position>(element, {positions})[0];
}

template <class F>
Stream uniforms(int precision = std::numeric_limits<F>::digits) {
  return [=](const Draw& from) { return uniform(from, type_of<F>(), precision); };
}

template <class F>
Stream normals() {
  return [](const Draw& from) { return normal(from, type_of<F>()); };
}

Stream integers(std::uint64_t last) {
  return [=](const Draw& from) { return uniform_integer(from, like(from.seed, last)); };
}

std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }
std::uint64_t join(std::uint32_t first, std::uint32_t second) { return first | std::uint64_t{second} << 32; }

Words philox_of(const Words& counter, std::uint64_t key) {
  const auto block = [](const Values& in) {
    const auto words = philox({in[0], in[1], in[2], in[3]}, {in[4], in[5]});
    return Values(words.begin(), words.end());
  };
  const auto out = run<std::uint32_t, std::uint32_t>(
      block, {{counter[0]}, {counter[1]}, {counter[2]}, {counter[3]}, {low(key)}, {high(key)}});
  return {out[0][0], out[1][0], out[2][0], out[3][0]};
}

/// The inverse of an odd number modulo 2^32.
std::uint32_t inverse(std::uint32_t odd) {
  std::uint32_t result = odd;
  while (result * odd != 1) result *= 2 - result * odd;
  return result;
}

/// The first of `2^shift` elements whose block is `words`. Philox is a bijection, so running it backwards reaches the
/// blocks that no sample would.
Place place_of(const Words& words, int shift) {
  constexpr std::array<std::uint64_t, 2> multiplier{0xD2511F53, 0xCD9E8D57};
  for (std::uint64_t seed = Place().seed;; ++seed) {
    Words x = words;
    for (std::uint32_t round = 10; round-- > 0;) {
      const std::uint32_t first = x[3] * inverse(low(multiplier[0]));
      const std::uint32_t third = x[1] * inverse(low(multiplier[1]));
      x = {first, x[0] ^ high(third * multiplier[1]) ^ (low(seed) + round * 0x9E3779B9), third,
           x[2] ^ high(first * multiplier[0]) ^ (high(seed) + round * 0xBB67AE85)};
    }
    const std::uint64_t block = join(x[0], x[1]);
    if (block >> (63 - shift) == 0) return {seed, join(x[2], x[3]), static_cast<std::int64_t>(block << shift)};
  }
}

/// Blocks that make the ends of the ranges and of the quadrants, and some ordinary ones.
std::vector<Words> blocks() {
  std::vector<Words> result;
  for (const std::uint32_t a : {0U, 0x20000000U, 0x3FFFFFFFU, 0x80000000U, 0xB504F333U, 0xFFFFFFFFU}) {
    for (const std::uint32_t b : {0U, 0x1FFFFFFFU, 0x40000000U, 0xFFFFFFFFU}) {
      result.insert(result.end(), {{a, b, b, a}, {b, a, a, b}});
    }
  }
  for (std::uint32_t i = 0; i < 30; ++i) result.push_back(philox_of({i, 0, 0, 0}, 0));
  return result;
}

/// Checks `results` against the Box-Muller transform of two integers of the width of `F`.
template <class F>
void expect_box_muller(const F* results, Bits<F> size, Bits<F> angle) {
  constexpr int width = 8 * sizeof(F);
  const auto fraction = [](long double n) { return std::ldexp(n + 0.5L, -width); };
  // Even a long double would round the fraction next to 1, and the angle next to an axis.
  const long double log = size >> (width - 1) == 0 ? std::log(fraction(size)) : std::log1p(-fraction(~size));
  const Bits<F> quadrant = (angle + (Bits<F>{1} << (width - 3))) >> (width - 2);
  const auto rest = static_cast<std::make_signed_t<Bits<F>>>(angle - (quadrant << (width - 2)));
  long double x = std::sqrt(-2 * log) * std::cos(2 * std::numbers::pi_v<long double> * fraction(rest));
  long double y = std::sqrt(-2 * log) * std::sin(2 * std::numbers::pi_v<long double> * fraction(rest));
  for (Bits<F> turn = 0; turn < quadrant; ++turn) y = std::exchange(x, -y);
  EXPECT_LE(std::abs(results[0] / x - 1), 3 * std::numeric_limits<F>::epsilon()) << size << ", " << angle;
  EXPECT_LE(std::abs(results[1] / y - 1), 3 * std::numeric_limits<F>::epsilon()) << size << ", " << angle;
}

/// FNV-1a over the bits of the first 4096 elements, which must not depend on the type of the position.
template <class T>
std::uint64_t digest(const Stream& stream) {
  const std::vector<T> values = draw<T>(stream, {}, 4096);
  EXPECT_EQ((draw<T, std::int32_t>(stream, {}, values.size())), values);
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const T value : values) hash = (hash ^ std::bit_cast<Bits<T>>(value)) * 0x100000001B3;
  return hash;
}

/// Checks the means of x to x^4 and of the products of neighbours, to 4 standard errors, given the true `moments` of
/// x^0 to x^8.
template <class F>
void expect_moments(const Stream& stream, double centre, const std::array<double, 9>& moments) {
  constexpr std::size_t count = 100'000;
  const std::vector<F> x = draw<F>(stream, {}, count + 4);
  for (std::size_t n = 1; n <= 4; ++n) {
    double power = 0;
    double product = 0;
    for (std::size_t i = 0; i < count; ++i) {
      power += std::pow(x[i] - centre, n);
      product += (x[i] - centre) * (x[i + n] - centre);
    }
    EXPECT_NEAR(power / count, moments[n], 4 * std::sqrt((moments[2 * n] - moments[n] * moments[n]) / count)) << n;
    EXPECT_NEAR(product / count, 0, 4 * moments[2] / std::sqrt(count)) << n;
  }
}

// The vectors of Random123's kat_vectors.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_EQ(philox_of({0, 0, 0, 0}, 0), (Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  EXPECT_EQ(philox_of({~0U, ~0U, ~0U, ~0U}, join(~0U, ~0U)), (Words{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD}));
  EXPECT_EQ(philox_of({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, join(0xA4093822, 0x299F31D0)),
            (Words{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}));
}

TEST(RandomStreams, UniformsAreTheTopBitsOfTheirWords) {
  for (const Words& words : blocks()) {
    for (const int precision : {8, 11, 24}) {
      const auto singles = draw<float>(uniforms<float>(precision), place_of(words, 2), 4);
      for (std::size_t i = 0; i < 4; ++i) ASSERT_EQ(singles[i], std::ldexp(words[i] >> (32 - precision), -precision));
    }
    const auto doubles = draw<double>(uniforms<double>(), place_of(words, 1), 2);
    for (std::size_t i = 0; i < 2; ++i) ASSERT_EQ(doubles[i], (join(words[2 * i], words[2 * i + 1]) >> 11) * 0x1p-53);
  }
}

TEST(RandomStreams, NormalsAreTheBoxMullerTransformOfTheirWords) {
  for (const Words& words : blocks()) {
    const auto singles = draw<float>(normals<float>(), place_of(words, 2), 4);
    expect_box_muller(singles.data(), words[0], words[1]);
    expect_box_muller(&singles[2], words[2], words[3]);
    const auto doubles = draw<double>(normals<double>(), place_of(words, 1), 2);
    expect_box_muller(doubles.data(), join(words[0], words[1]), join(words[2], words[3]));
  }
}

TEST(RandomStreams, IntegersScaleAllTheBitsOfTheirBlock) {
  for (const Words& words : blocks()) {
    for (const std::uint64_t last : {0UL, 5UL, 0xAAAAAAAAAAAAAAAAUL, ~1UL, ~0UL}) {
      __uint128_t expected = 0;
      for (const std::uint32_t word : words) expected = (expected + word * (__uint128_t{last} + 1)) >> 32;
      ASSERT_EQ(draw<std::uint64_t>(integers(last), place_of(words, 0), 1)[0], static_cast<std::uint64_t>(expected));
    }
  }
}

TEST(RandomStreams, HaveTheMomentsOfTheirDistributions) {
  const std::array<double, 9> flat{1, 0, 1.0 / 12, 0, 1.0 / 80, 0, 1.0 / 448, 0, 1.0 / 2304};
  const std::array<double, 9> bell{1, 0, 1, 0, 3, 0, 15, 0, 105};
  expect_moments<float>(uniforms<float>(), 0.5, flat);
  expect_moments<double>(uniforms<double>(), 0.5, flat);
  expect_moments<float>(normals<float>(), 0, bell);
  expect_moments<double>(normals<double>(), 0, bell);
}

// Users rely on these bits. If this fails, the change is wrong, and not the test.
TEST(RandomStreams, NeverChange) {
  EXPECT_EQ(digest<float>(uniforms<float>()), 0xEF574CD60A7DB696U);
  EXPECT_EQ(digest<double>(uniforms<double>()), 0x54AFD6DBFF24A6C1U);
  EXPECT_EQ(digest<float>(normals<float>()), 0xB6BE403EFEA18AB7U);
  EXPECT_EQ(digest<double>(normals<double>()), 0xFC8D3345B231B08EU);
  EXPECT_EQ(digest<std::uint64_t>(integers(999)), 0xBFC17A7C1D590352U);
}

}  // namespace
}  // namespace isobit::math
