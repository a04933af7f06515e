// Expressions that NVIDIA's compilers get wrong when they are written as plain C.
#include <algorithm>

#include "backend/gpu/c_printer.hpp"
#include "ir/builder.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(SignedIntegers);

/// Holds fused kernels to the host's own arithmetic in the type `T`.
template <class T>
void check_negations() {
  constexpr int count = 256;
  std::vector<T> a(count);
  std::vector<T> b(count);
  for (int i = 0; i < count; ++i) {
    a[i] = static_cast<T>(i * 37 % 198 - 100);
    b[i] = static_cast<T>(i * 91 % 241 - 120);
  }
  const auto each = [&](auto formula) {
    std::vector<double> values(count);
    std::ranges::transform(a, b, values.begin(), [&](int p, int q) { return static_cast<T>(formula(p, q)); });
    return values;
  };
  const Array x = asarray(a);
  const Array y = asarray(b);
  EXPECT_TRUE(holds(abs(x), each([](int p, int) { return std::abs(p); })));
  EXPECT_TRUE(holds(max(abs(x)), {100}));
  EXPECT_TRUE(holds(min(-reshape(x, {1, count}), {.axis = 1}), {-97}));
  EXPECT_TRUE(holds(maximum(abs(x), y), each([](int p, int q) { return std::max(std::abs(p), q); })));
  EXPECT_TRUE(holds(clip(-x, -5, 5), each([](int p, int) { return std::clamp(-p, -5, 5); })));
  constexpr T least = std::numeric_limits<T>::min();
  EXPECT_TRUE(holds(astype(-asarray({least}), int64), {least}));
  EXPECT_TRUE(holds(x - y > 1, each([](int p, int q) { return static_cast<T>(p - q) > 1; })));

  // No negation and no maximum is written in these, but a compiler can find both.
  const std::vector<double> greatest = each([](int p, int q) { return std::max({q, -p, 3}); });
  const Array negated = y - (x + y);
  const Array greater = where(y < negated, negated, y);
  EXPECT_TRUE(holds(where(greater < 3, 3, greater), greatest));
  EXPECT_TRUE(holds(lanes::compute({count},
                                   [&](const lanes::Lane& lane) {
                                     const std::vector at{lane.position(0)};
                                     return maximum(maximum(lane.load(y, at), lane.load(x, at) * -1), 3);
                                   }),
                    greatest));
}

TEST_P(SignedIntegers, KeepTheirSignsThroughComparisons) {
  check_negations<std::int8_t>();
  check_negations<std::int16_t>();
  check_negations<std::int32_t>();
}

ISOBIT_ON_EVERY_DEVICE(Comparisons);

TEST_P(Comparisons, OfAMagnitudeWithAKnownBoundAreFalseForNan) {
  using lanes::Value;
  const Array x = asarray({not_a_number, -2.0F, 0.0F});
  const auto computed = [&](const std::function<Value(Value)>& formula) {
    return lanes::compute({3}, [&](const lanes::Lane& lane) { return formula(lane.load(x, {lane.position(0)})); });
  };
  EXPECT_TRUE(holds(computed([](const Value& a) { return abs(a) >= 0; }), {0, 1, 1}));
  EXPECT_TRUE(holds(computed([](const Value& a) { return abs(a) > -1; }), {0, 1, 1}));
  EXPECT_TRUE(holds(computed([](const Value& a) { return -abs(a) < 1; }), {0, 1, 1}));
  EXPECT_TRUE(holds(computed([](const Value& a) { return abs(a) + abs(a * 3) >= 0; }), {0, 1, 1}));
  EXPECT_TRUE(holds(abs(x) >= imag(x), {0, 1, 1}));
  const Array whole = asarray({1, 2, 3});
  EXPECT_TRUE(holds(abs(x) >= astype(bitwise_xor(whole, whole), float32), {0, 1, 1}));
}

ISOBIT_ON_EVERY_DEVICE(Conversions);

// The branch of a 64-bit remainder stands between the comparisons and the conversion.
TEST_P(Conversions, OfABoolToAComplexNumberGiveAFloatsOne) {
  const Array a = asarray({3, 0, 5, 0, 0, 0, 7, 0}).at(slice(none, none, 2));
  const Array b = asarray({1, 0, 0, 0, 2, 0, 2, 0}).at(slice(none, none, 2));
  const Array divisors = asarray<std::int64_t>({2, 0, 3, 0, 4, 0, 5, 0}).at(slice(none, none, 2));
  eval(a, b, divisors);
  const Array both = astype(logical_and(a, b), complex64);
  const Array rests = astype(a, int64) % divisors;
  eval(both, rests);
  EXPECT_TRUE(holds(both, {1, 0, 0, 0, 0, 0, 1, 0}));
  EXPECT_TRUE(holds(rests, {1, 2, 0, 2}));
}

TEST_P(Conversions, WidenWhatHasWrapped) {
  const Array a = asarray({INT32_MIN, INT32_MIN});
  const Array divisors = asarray<std::uint64_t>({2, 3});
  const Arrays results{astype(-a, int64), astype(~a, int64), floor_divide(asarray<std::uint64_t>({6, 6}), divisors)};
  eval(results);
  EXPECT_TRUE(holds(results[0], {INT32_MIN, INT32_MIN}));
  EXPECT_TRUE(holds(results[1], {INT32_MAX, INT32_MAX}));
}

/// The statement in which a CUDA kernel takes the maximum of a loaded value and `formula` of two.
std::string printed_maximum(ir::Type type, const std::function<ir::Value(ir::Value, ir::Value)>& formula) {
  ir::Builder builder(ir::Type::i32, 1, 1);
  const ir::Value a = builder.load(builder.buffer(type), builder.x());
  const ir::Value b = builder.load(builder.buffer(type), builder.x());
  builder.store(builder.buffer(type), builder.x(), max(b, formula(a, b)));
  const std::string text = backend::gpu::print_c(builder.finish(), backend::gpu::cuda_dialect()).text;
  const std::size_t start = text.rfind("= max(");
  return text.substr(start, text.find('\n', start) - start);
}

// Without a GPU, these are as near as a test can get.
TEST(PrintedConversions, TieTheHalvesOfAComputedDouble) {
  const auto source = [](const std::function<ir::Value(ir::Value)>& formula) {
    ir::Builder builder;
    const ir::Value x = builder.load(builder.buffer(ir::Type::f64), builder.x());
    builder.store(builder.buffer(ir::Type::f32), builder.x(), convert(formula(x), ir::Type::f32));
    return backend::gpu::print_c(builder.finish(), backend::gpu::cuda_dialect()).text;
  };
  constexpr const char* tie = ">> 32 & hidden_zero";
  EXPECT_NE(source([](ir::Value x) { return convert(x < 1, ir::Type::f64); }).find(tie), std::string::npos);
  EXPECT_EQ(source([](ir::Value x) { return x; }).find(tie), std::string::npos);
}

TEST(PrintedIntegers, HideNegationsAndExtendNarrowValues) {
  using ir::Value;
  const auto hides = [](const auto& formula) {
    return printed_maximum(ir::Type::i32, formula).find("hidden_zero") != std::string::npos;
  };
  EXPECT_TRUE(hides([](Value a, Value) { return -a; }));
  EXPECT_TRUE(hides([](Value a, Value) { return a * -1; }));
  EXPECT_TRUE(hides([](Value a, Value) { return ~a + 1; }));
  EXPECT_TRUE(hides([](Value a, Value) { return a * 3 * 0x55555555; }));
  EXPECT_TRUE(hides([](Value a, Value b) { return b - (a + b); }));
  EXPECT_TRUE(hides([](Value a, Value) { return convert(-convert(a, ir::Type::u32), ir::Type::i32); }));
  EXPECT_TRUE(hides([](Value a, Value b) {
    return ir::iterate(like(a, 1), {b}, [&](Value turn, const auto&) { return std::vector{a * (turn - 1)}; })[0];
  }));
  EXPECT_FALSE(hides([](Value a, Value b) { return a * 4 + b - 1; }));
  EXPECT_NE(printed_maximum(ir::Type::i8, [](Value a, Value b) { return a + b; }).find("extend_i8(v"),
            std::string::npos);
}

}  // namespace
}  // namespace isobit::test
