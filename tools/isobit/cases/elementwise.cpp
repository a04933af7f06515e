#include <algorithm>
#include <cmath>

#include <isobit/elementwise.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;

// The error allowed, in units in the last place.
constexpr double rounded = 0.5;
constexpr double elementary = 1;

Benchmark map(const char* operation, const Array& a, Array (*function)(const Array&),
              const std::function<Exact(Exact)>& exact, ib::DType dtype, double error) {
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], a.shape(), dtype);
    const Positions positions = sample(a.size());
    const std::vector<double> x = read(a, positions);
    const auto exact_at = [&](std::size_t i) { return exact(x[i]); };
    expect_values(results[0], positions, exact_at, ulps(a.dtype(), error));
  };
  return posed({operation, {a}},
               {[=] { return Arrays{function(a)}; }, check, a.nbytes() + a.size() * ib::itemsize(dtype)});
}

Prepare unary(const char* operation, Array (*function)(const Array&), Exact (*exact)(Exact), double error,
              double least = 0) {
  return [=](Inputs& inputs) {
    Array a = inputs.uniform(inputs.elements());
    if (least != 0) ib::synchronize(a += least);
    return map(operation, a, function, exact, inputs.dtype(), error);
  };
}

Prepare predicate(const char* operation, Array (*function)(const Array&), bool (*exact)(Exact)) {
  return [=](Inputs& inputs) {
    // Uniform values alone would make every answer false.
    Array a = inputs.uniform(inputs.elements());
    a.set(1, 0.0);
    a.set(2, INFINITY);
    a.set(3, NAN);
    ib::synchronize(a);
    return map(operation, a, function, exact, ib::bool_, 0);
  };
}

Prepare binary(const char* operation, Array (*function)(const ib::Operand&, const ib::Operand&),
               Exact (*exact)(Exact, Exact), double error) {
  return [=](Inputs& inputs) -> Benchmark {
    const Array a = inputs.uniform(inputs.elements());
    const Array b = inputs.uniform(inputs.elements());
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], a.shape(), a.dtype());
      const Positions positions = sample(a.size());
      const std::vector<double> x = read(a, positions);
      const std::vector<double> y = read(b, positions);
      const auto exact_at = [&](std::size_t i) { return exact(x[i], y[i]); };
      expect_values(results[0], positions, exact_at, ulps(a.dtype(), error));
    };
    return posed({operation, {a, b}}, {[=] { return Arrays{function(a, b)}; }, check, 3 * a.nbytes()});
  };
}

/// M plus a `view` of `source`. Element (row, column) of the view is at `position_of(row, column)` of the source.
Benchmark add_view(Inputs& inputs, const ib::Shape& source_shape, const std::vector<ib::Index>& view,
                   const std::function<std::int64_t(std::int64_t, std::int64_t)>& position_of) {
  const Array matrix = inputs.uniform(inputs.matrix());
  const Array source = inputs.uniform(source_shape);
  const bool is_strided = source.ndim() == 2;
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], matrix.shape(), matrix.dtype());
    const Positions positions = sample(matrix.size());
    Positions in_source = positions;
    for (std::int64_t& at : in_source) at = position_of(at / matrix.shape(1), at % matrix.shape(1));
    const std::vector<double> x = read(matrix, positions);
    const std::vector<double> y = read(source, in_source);
    const auto exact_at = [&](std::size_t i) { return Exact{x[i]} + y[i]; };
    expect_values(results[0], positions, exact_at, ulps(matrix.dtype(), rounded));
  };
  return posed(
      {"add_rows", {matrix, is_strided ? source : source.at(view)}, {{"step", is_strided ? 2 : 1}}},
      {[=] { return Arrays{matrix + source.at(view)}; }, check, 2 * matrix.nbytes() + source.at(view).nbytes()});
}

}  // namespace

std::vector<Row> integer_rows() {
  return {
      {"Ints_{}_ADD", binary(
                          "add", ib::add, [](Exact a, Exact b) { return a + b; }, 0)},
      {"Ints_{}_MULTIPLY", binary(
                               "multiply", ib::multiply, [](Exact a, Exact b) { return a * b; }, 0)},
      {"Ints_{}_DIVIDE", binary(
                             "floor_divide", ib::floor_divide, [](Exact a, Exact b) { return std::floor(a / b); }, 0)},
      {"Ints_{}_MODULO", binary("remainder", ib::remainder, fmodl, 0)},
      {"Ints_{}_MIN", binary("minimum", ib::minimum, fminl, 0)},
      {"Ints_{}_MAX", binary("maximum", ib::maximum, fmaxl, 0)}};
}

std::vector<Row> elementwise_rows() {
  // clang-format off
  std::vector<Row> rows{
      {"ADD", binary("add", ib::add, [](Exact a, Exact b) { return a + b; }, rounded)},
      {"ADD_CONSTANT", unary("add_one", [](const Array& a) { return a + 1; }, [](Exact a) { return a + 1; }, rounded)},
      {"ARC_COS", unary("acos", ib::acos, acosl, elementary)},
      {"ARC_SIN", unary("asin", ib::asin, asinl, elementary)},
      {"ARC_TAN", unary("atan", ib::atan, atanl, elementary)},
      {"ATAN2", binary("atan2", ib::atan2, atan2l, elementary)},
      {"CBRT", unary("cbrt", ib::cbrt, cbrtl, elementary)},
      {"COS", unary("cos", ib::cos, cosl, elementary)},
      {"DIVIDE", binary("divide", ib::divide, [](Exact a, Exact b) { return a / b; }, rounded)},
      {"DIVIDE_CONSTANT", unary("halve", [](const Array& a) { return a / 2; }, [](Exact a) { return a / 2; }, rounded)},
      {"ERF", unary("erf", ib::erf, erfl, elementary)},
      {"ERFC", unary("erfc", ib::erfc, erfcl, elementary)},
      {"EXP", unary("exp", ib::exp, expl, elementary)},
      {"EXP_M1", unary("expm1", ib::expm1, expm1l, elementary)},
      {"HYPOT", binary("hypot", ib::hypot, hypotl, elementary)},
      {"HYP_ARC_COS", unary("acosh", ib::acosh, acoshl, elementary, 1)},
      {"HYP_ARC_SIN", unary("asinh", ib::asinh, asinhl, elementary)},
      {"HYP_ARC_TAN", unary("atanh", ib::atanh, atanhl, elementary)},
      {"HYP_COS", unary("cosh", ib::cosh, coshl, elementary)},
      {"HYP_SIN", unary("sinh", ib::sinh, sinhl, elementary)},
      {"HYP_TAN", unary("tanh", ib::tanh, tanhl, elementary)},
      {"IS_INF", predicate("isinf", ib::isinf, [](Exact a) { return std::isinf(a); })},
      {"IS_NAN", predicate("isnan", ib::isnan, [](Exact a) { return std::isnan(a); })},
      {"IS_ZERO", predicate("is_zero", [](const Array& a) { return a == 0; }, [](Exact a) { return a == 0; })},
      {"LGAMMA", unary("lgamma", ib::lgamma, lgammal, elementary)},
      {"LOG10", unary("log10", ib::log10, log10l, elementary)},
      {"LOG_1P", unary("log1p", ib::log1p, log1pl, elementary)},
      {"LOG_E", unary("log", ib::log, logl, elementary)},
      {"MAX", binary("maximum", ib::maximum, fmaxl, 0)},
      {"MIN", binary("minimum", ib::minimum, fminl, 0)},
      {"MODULO", binary("fmod", ib::fmod, fmodl, 0)},
      {"MULTIPLY", binary("multiply", ib::multiply, [](Exact a, Exact b) { return a * b; }, rounded)},
      {"MULTIPY_CONSTANT", unary("double", [](const Array& a) { return 2 * a; }, [](Exact a) { return 2 * a; }, rounded)},
      {"POW", binary("pow", ib::pow, powl, elementary)},
      {"REMAINDER", binary("ieee_remainder", ib::ieee_remainder, remainderl, 0)},
      {"SIN", unary("sin", ib::sin, sinl, elementary)},
      {"SQRT", unary("sqrt", ib::sqrt, sqrtl, rounded)},
      {"SUBTRACT", binary("subtract", ib::subtract, [](Exact a, Exact b) { return a - b; }, rounded)},
      {"SUBTRACT_CONSTANT", unary("subtract_one", [](const Array& a) { return a - 1; }, [](Exact a) { return a - 1; }, rounded)},
      {"TAN", unary("tan", ib::tan, tanl, elementary)},
      {"TGAMMA", unary("tgamma", ib::tgamma, tgammal, elementary)},
  };
  // clang-format on
  for (Row& row : rows) row.name.insert(0, "ELWISE_{}_");
  return rows;
}

Benchmark add_row(Inputs& inputs) {
  const auto position_of = [](std::int64_t /*row*/, std::int64_t column) { return column; };
  return add_view(inputs, {inputs.matrix()[1]}, {ib::newaxis, ib::slice()}, position_of);
}

Benchmark add_column(Inputs& inputs) {
  const auto position_of = [](std::int64_t row, std::int64_t /*column*/) { return row; };
  return add_view(inputs, {inputs.matrix()[0]}, {ib::slice(), ib::newaxis}, position_of);
}

Benchmark add_strided(Inputs& inputs) {
  const std::int64_t side = inputs.matrix()[0];
  const auto position_of = [=](std::int64_t row, std::int64_t column) { return 2 * row * side + column; };
  return add_view(inputs, {2 * side, side}, {ib::slice(0, ib::none, 2)}, position_of);
}

Benchmark add_many(Inputs& inputs) {
  constexpr int count = 11;
  Arrays terms(count);
  for (Array& term : terms) term = inputs.uniform(inputs.vector());
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], terms[0].shape(), terms[0].dtype());
    const Positions positions = sample(terms[0].size());
    std::vector<Exact> totals(positions.size());
    for (const Array& term : terms) std::ranges::transform(totals, read(term, positions), totals.begin(), std::plus{});
    const auto exact_at = [&](std::size_t i) { return totals[i]; };
    expect_values(results[0], positions, exact_at, ulps(terms[0].dtype(), count * rounded));
  };
  return posed({"add_n", terms}, {[=] { return Arrays{ib::add_n(terms)}; }, check, (count + 1) * terms[0].nbytes()});
}

}  // namespace tool::cases
