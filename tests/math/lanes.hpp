// Runs a function of lane values over columns of numbers, in the interpreter.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include "ir/builder.hpp"
#include "ir/interpreter.hpp"

namespace isobit::math::lanes {

using Values = std::vector<ir::Value>;
template <class T>
using Columns = std::vector<std::vector<T>>;
template <class F>
using Bits = std::conditional_t<sizeof(F) == 4, std::uint32_t, std::uint64_t>;

template <class T>
constexpr ir::Type type_of() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ir::Type::f32 : ir::Type::f64;
  const ir::Type first = std::is_signed_v<T> ? ir::Type::i8 : ir::Type::u8;
  return static_cast<ir::Type>(static_cast<int>(first) + std::countr_zero(sizeof(T)));
}

/// One column for each result of `function`, which is given one value from each column of `inputs`.
template <class Out, class In>
Columns<Out> run(const std::function<Values(const Values&)>& function, Columns<In> inputs) {
  ir::Builder builder;
  std::vector<void*> buffers;
  Values arguments;
  for (std::vector<In>& column : inputs) {
    arguments.push_back(builder.load(builder.buffer(type_of<In>()), builder.x()));
    buffers.push_back(column.data());
  }
  const Values results = function(arguments);
  Columns<Out> outputs(results.size(), std::vector<Out>(inputs[0].size()));
  for (std::size_t i = 0; i < results.size(); ++i) {
    builder.store(builder.buffer(type_of<Out>()), builder.x(), results[i]);
    buffers.push_back(outputs[i].data());
  }
  ir::interpret(builder.finish(), buffers.data(), nullptr,
                {.x_end = static_cast<std::int64_t>(inputs[0].size()), .y_end = 1});
  return outputs;
}

template <class T>
std::vector<T> run(ir::Value (*function)(ir::Value), const std::vector<T>& x) {
  return run<T, T>([&](const Values& in) { return Values{function(in[0])}; }, {x})[0];
}

template <class T>
std::vector<T> run(ir::Value (*function)(ir::Value, ir::Value), const Columns<T>& pairs) {
  return run<T, T>([&](const Values& in) { return Values{function(in[0], in[1])}; }, pairs)[0];
}

/// Equality that tells the zeros apart, and holds between NaNs.
template <class F>
bool same(F a, F b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Zeros, infinities, NaN, the ends of the range and a few plain numbers.
template <class F>
std::vector<F> special_values() {
  using Limits = std::numeric_limits<F>;
  std::vector<F> values{Limits::quiet_NaN()};
  for (const F x :
       {F{0}, Limits::denorm_min(), Limits::min(), F{1} / 10, F{1}, F{3}, F{6}, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

/// Two columns that hold every ordered pair of `values`.
template <class T>
Columns<T> all_pairs(const std::vector<T>& values) {
  Columns<T> pairs(2);
  for (const T a : values) {
    pairs[0].insert(pairs[0].end(), values.size(), a);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

/// Seeded numbers that are the same with every standard library.
template <class F>
class Sampler {
 public:
  /// Any finite float, so every binade is as likely as any other.
  F any() {
    const F x = std::bit_cast<F>(static_cast<Bits<F>>(engine_()));
    return std::isfinite(x) ? x : any();
  }
  /// Spread evenly from `-limit` to `limit`.
  F within(double limit) { return static_cast<F>(static_cast<std::int64_t>(engine_()) * 0x1p-63 * limit); }

 private:
  std::mt19937_64 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
};

}  // namespace isobit::math::lanes
