// Every row of the table of functions, against float64 finite differences.
#include <isobit/isobit.hpp>

#include "ops/base/function_table.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// The row's function of so many arguments.
Array call_row(const ops::Row& row, const Arrays& x) {
  const std::array<Operand, 3> given{x[0], x[1 % x.size()], x[2 % x.size()]};
  return x.size() == 1   ? ops::apply(row, {given.data()})
         : x.size() == 2 ? ops::apply(row, {given.data(), &given[1]})
                         : ops::apply(row, {given.data(), &given[1], &given[2]});
}

std::size_t arity_of(const ops::Row& row) {
  constexpr std::array<std::string_view, 17> binary{
      "add",     "subtract",       "multiply", "divide",    "floor_divide", "remainder",
      "fmod",    "ieee_remainder", "copysign", "nextafter", "minimum",      "maximum",
      "complex", "logaddexp",      "pow",      "hypot",     "atan2"};
  return row.name == "fma" ? 3 : std::ranges::count(binary, row.name) + 1;
}

/// Strided values on both sides of 0 and of 1.
Array spread_values(Generator& generator, Shape shape, DType dtype) {
  shape.back() *= 2;
  const auto draw = [&] { return generator.uniform(shape, {-3, 3, float64, "interp"}); };
  return stored(dtype == float64 ? draw() : complex(draw(), draw())).at(ellipsis, slice(none, none, -2));
}

/// Compares each element's derivative along a random direction, wherever the function is defined.
void expect_derivatives(const ArrayFunction& function, const Arrays& x, Generator& generator, int order) {
  constexpr double step = 1e-6;
  const Array y = function(x)[0];
  const Array defined = isfinite(y);
  ASSERT_GE(count_nonzero(defined).item<int>(), 4);
  const Array g = spread_values(generator, y.shape(), y.dtype());
  const auto pull = [&](const Arrays& given) { return vjp(function, given).pull_back({g}); };
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Array direction = spread_values(generator, x[i].shape(), x[i].dtype());
    const auto moved = [&](double distance) {
      Arrays given = x;
      given[i] = x[i] + distance * direction;
      return function(given)[0];
    };
    const Array expected = ops::unbroadcast(real(conj(g) * (moved(step) - moved(-step))) / (2 * step), x[i].shape());
    const Array actual = real(conj(pull(x)[i]) * direction);
    EXPECT_TRUE(all((abs(actual - expected) <= 1e-5 * (1 + abs(expected))) | isnan(expected)).item<bool>())
        << "argument " << i << ", order " << order << '\n'
        << actual << '\n'
        << expected;
    EXPECT_TRUE(any(isfinite(expected)).item<bool>()) << "argument " << i;
    if (order == 1 && x.size() == 1) expect_derivatives(pull, x, generator, 2);
  }
}

TEST(Derivatives, OfEveryRowMatchFiniteDifferences) {
  int checked = 0;
  for (const ops::Row& row : ops::function_table) {
    for (const DType dtype : {float64, complex128}) {
      SCOPED_TRACE(fmt::format("{} of {}", row.name, name(dtype)));
      try {
        if (!is_floating(result_of(row.typing, operand_type(row, dtype)))) continue;
      } catch (const TypeError&) {
        continue;
      }
      Generator generator(5);
      Arrays x{spread_values(generator, {2, 16}, dtype), spread_values(generator, {16}, dtype),
               spread_values(generator, {2, 1}, dtype)};
      x.resize(arity_of(row));
      expect_derivatives([&](const Arrays& given) { return Arrays{call_row(row, given)}; }, x, generator, 1);
      ++checked;
    }
  }
  EXPECT_GT(checked, 90);
}

TEST(Derivatives, AtTheEdgesAreThoseThatUsersExpect) {
  const auto slopes = [](auto function, const std::vector<double>& at) {
    return grad([=](const Array& x) { return sum(function(x)); })(asarray(at, {.device = "interp"}));
  };
  EXPECT_TRUE(holds(slopes([](const Array& x) { return abs(x); }, {0, -2}), {0, -1}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return maximum(x, 1); }, {0, 1, 2}), {0, 0.5, 1}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return max(x); }, {3, 1, 3}), {0.5, 0, 0.5}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return nn::relu(x); }, {-1, 0, 2}), {0, 0, 1}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return pow(x, 0) + pow(x, 3); }, {0, 1}), {0, 3}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return pow(0, x); }, {2}), {0}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return nn::softplus(x); }, {-1000, 1000}), {0, 1}));
  EXPECT_TRUE(holds(slopes([](const Array& x) { return hypot(x, x); }, {0}), {0}));
}

}  // namespace
}  // namespace isobit::test
