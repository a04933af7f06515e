// What a result costs apart from its arithmetic: ten operations on so few elements that the kernel itself is free.
#include <memory>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;

constexpr std::int64_t elements = 256;

/// Ten operations. The five low bits of `variant` choose between adding and subtracting, so each is another kernel.
template <class T>
T expression(const T& x, const T& y, int variant) {
  T result = x;
  for (int bit = 0; bit < 5; ++bit) {
    result = bit % 2 == 0 ? result * x : result * 0.75;
    result = (variant >> bit) % 2 == 0 ? result + y : result - y;
  }
  return result;
}

struct Operands {
  Array x;
  Array y;
};

/// These come from the host, so that no compiler has run before the first timed expression.
Operands make_operands() {
  std::vector<float> rising(elements);
  for (std::size_t i = 0; i < rising.size(); ++i) rising[i] = static_cast<float>(i) / elements;
  return {ib::asarray(rising), ib::asarray(std::vector(rising.rbegin(), rising.rend()))};
}

void expect_expression(const Array& result, const Operands& operands, int variant) {
  const std::vector<double> x = read(operands.x);
  const std::vector<double> y = read(operands.y);
  const auto exact = [&](std::int64_t i) { return expression<Exact>(x[i], y[i], variant); };
  expect_form(result, {elements}, ib::float32);
  expect_formula(result, exact, {.absolute = ulps(ib::float32, 16).relative});
}

}  // namespace

Benchmark new_expressions(Inputs& /*inputs*/) {
  const Operands operands = make_operands();
  const auto variant = std::make_shared<int>(-1);
  return {.run = [=] { return Arrays{expression(operands.x, operands.y, ++*variant)}; },
          .check = [=](const Arrays& results) { expect_expression(results[0], operands, *variant); },
          .repeats = 5};
}

Benchmark cached_expression(Inputs& /*inputs*/) {
  const Operands operands = make_operands();
  return {.run = [=] { return Arrays{expression(operands.x, operands.y, 0)}; },
          .check = [=](const Arrays& results) { expect_expression(results[0], operands, 0); }};
}

Benchmark queued_expressions(Inputs& inputs) {
  constexpr int steps = 1000;
  Benchmark work = cached_expression(inputs);
  work.run = [one = work.run] {
    for (int step = 1; step < steps; ++step) ib::eval(one());
    return one();
  };
  work.steps = steps;
  return work;
}

}  // namespace tool::cases
