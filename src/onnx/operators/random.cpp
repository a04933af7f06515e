// ONNX does not say which numbers these draw. Ours follow from the run's seed, and from the node's if it has one.
#include <bit>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// The generator of one draw. A node in a loop gets another at each step.
Generator generator_of(const Call& c) {
  Generator own = c.run.generator.split(1)[0];
  if (!c.has("seed")) return own;
  const auto* whole = std::get_if<std::int64_t>(&c.step.attributes.at("seed"));
  const auto bits = std::bit_cast<std::uint64_t>(whole != nullptr ? static_cast<double>(*whole) : c.number("seed", 0));
  return Generator(own.key() ^ bits);
}

Array uniform(const Call& c, const Shape& shape, DType usual) {
  return generator_of(c).uniform(shape, {c.number("low", 0), c.number("high", 1), c.type("dtype", usual)});
}

Array normal(const Call& c, const Shape& shape, DType usual) {
  return generator_of(c).normal(shape, {c.number("mean", 0), c.number("scale", 1), c.type("dtype", usual)});
}

Array bernoulli(const Call& c) {
  const Array chances = at_least_float32(c[0]);
  return astype(generator_of(c).uniform(chances.shape(), {.dtype = chances.dtype()}) < chances,
                c.type("dtype", c.dtype(0)));
}

Arrays dropout(const Call& c) {
  if (!c.has(2) || !c.read(2).item<bool>()) return {c[0], ones_like(c[0], {c.step.opset < 10 ? c.dtype(0) : bool_})};
  const Array ratio = c.has(1) ? at_least_float32(c[1]) : full({}, 0.5, c.as(float32));
  const Array is_kept = generator_of(c).uniform(c.shape(0)) >= ratio;
  return {astype(where(is_kept, c[0] / (1 - ratio), 0), c.dtype(0)), is_kept};
}

}  // namespace

Operators random_operators() {
  constexpr Operator::Kind random = Operator::random;
  return {
      {"Bernoulli", "dtype seed", bernoulli, random},
      {"Dropout", "ratio seed", dropout, random},
      {"RandomNormal", "dtype mean scale seed shape",
       [](const Call& c) { return normal(c, c.get<Integers>("shape"), float32); }, random},
      {"RandomNormalLike", "dtype mean scale seed", [](const Call& c) { return normal(c, c.shape(0), c.dtype(0)); },
       random},
      {"RandomUniform", "dtype high low seed shape",
       [](const Call& c) { return uniform(c, c.get<Integers>("shape"), float32); }, random},
      {"RandomUniformLike", "dtype high low seed", [](const Call& c) { return uniform(c, c.shape(0), c.dtype(0)); },
       random},
  };
}

}  // namespace isobit::onnx
