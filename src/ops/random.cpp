#include "math/random.hpp"
#include "core/room.hpp"
#include "graph/run/launch.hpp"

#include <cmath>

#include <isobit/elementwise.hpp>
#include <isobit/random.hpp>

#include <isobit/creation.hpp>
#include <isobit/manipulation.hpp>
#include "core/float_mode.hpp"
#include "ops/base/apply.hpp"
#include "ops/generator.hpp"

namespace isobit {
namespace {

thread_local constinit std::uint64_t open_part = 0;

std::uint64_t innermost_scope() { return std::max(graph::Trace::number_of("vmap"), open_part); }

using kernels::FunctionCall;
using math::Element;

math::Draw draw_of(const FunctionCall& call) {
  return {call.operands[1].real, call.operands[2].real, call.operands[0].real};
}

constexpr ops::Row uniform_function("uniform", [](const FunctionCall& call) {
  const int precision = call.result == float16 ? 11 : call.result == bfloat16 ? 8 : call.result == float32 ? 24 : 53;
  return Element{call.result, math::uniform(draw_of(call), math::lane_type(call.result), precision)};
});

constexpr ops::Row normal_function("normal", [](const FunctionCall& call) {
  return Element{call.result, math::normal(draw_of(call), math::lane_type(call.result))};
});

constexpr ops::Row integers_function("integers", [](const FunctionCall& call) {
  return Element{uint64, math::uniform_integer(draw_of(call), call.operands[3].real)};
});

void check_unshared(std::string_view function, std::uint64_t made_in) {
  if (made_in < open_part) {
    fail<ValueError>(
        "{}: inside data_parallel, what this generator gives would depend on the ranks; pass it as an argument "
        "of its own, so that each part gets a child",
        function);
  }
  if (made_in < graph::Trace::number_of("vmap")) {
    fail<ValueError>(
        "{}: inside vmap, this generator would give every slice the same numbers; draw them outside, or batch over the "
        "key() of each generator of split",
        function);
  }
}

void check_usable(std::string_view function, const Generator& generator) {
  const auto& [state, key, batch] = Access::fields(generator);
  check_unshared(function, batch);
  if ((key ? node_of(*key).trace : 0) < graph::Trace::number_of_repeated()) {
    fail<ValueError>(
        "{}: inside capture or a loop's body, this generator would give the same numbers each time; pass its key() in, "
        "draw from "
        "Generator(key), and return the new key()",
        function);
  }
}

backend::Device& device_of(const Generator& generator, const std::optional<Device>& where) {
  const auto& [state, key, batch] = Access::fields(generator);
  return key ? *node_of(*key).device : ops::device_or_default(where);
}

Array word_on(const Generator& generator, const std::optional<Device>& where, std::uint64_t word) {
  return ops::constant("integers", {}, word, uint64, device_of(generator, where));
}

/// One draw of `function`, which may take `extra` as a last operand.
Array draw(const ops::Row& function, const Generator& generator, const Shape& shape, DType dtype,
           const std::optional<Device>& where, const std::optional<Array>& extra = {}) {
  check_shape(function.name, shape);
  check_usable(function.name, generator);
  const auto& [state, key, batch] = Access::fields(generator);
  backend::Device& device = device_of(generator, where);
  if (key && where && *where != key->device())
    fail<ValueError>(R"({}: the generator's key is on "{}", not "{}")", function.name, device.name(), where->name());
  const auto word = [&](std::uint64_t value) { return ops::constant_node(function.name, {}, value, uint64, device); };
  ops::Inputs inputs{ref_of(ops::positions(shape, device)), word(state.seed), word(state.counter)};
  if (key) {
    inputs[1] = ref_of(ops::broadcast_to(function.name, key->at(0), shape));
    inputs[2] = ref_of(ops::broadcast_to(function.name, key->at(1) + state.counter, shape));
  }
  if (extra) inputs.push_back(ref_of(*extra));
  return ops::apply_exactly(function, dtype, shape, std::move(inputs));
}

DType real_floating(std::string_view function, std::optional<DType> given) {
  const DType dtype = given.value_or(float32);
  if (!is_real_floating(dtype)) fail<TypeError>("{}: it draws real floats, not {}", function, name(dtype));
  return dtype;
}

double rounded_to(double x, DType dtype) {
  const std::uint64_t bits = convert("uniform", x, dtype)[0];
  return to_double("uniform", Scalar(&bits, dtype));
}

/// The streams are defined with both numbers rounded to the type of `x`.
Array affine(const Array& x, double scale, double shift) {
  return fma(x, rounded_to(scale, x.dtype()), rounded_to(shift, x.dtype()));
}

/// The greatest value of `dtype` that is below `x`, or with `direction` 1 the least that is not.
double neighbour(double x, DType dtype, int direction) {
  std::uint64_t bits = convert("uniform", x, dtype)[0];
  const double nearest = to_double("uniform", Scalar(&bits, dtype));
  if ((nearest < x) == (direction < 0)) return nearest;
  if (nearest == 0) bits = convert("uniform", direction * 0.0, dtype)[0];
  bits += nearest * direction >= 0 ? 1 : -1;
  return to_double("uniform", Scalar(&bits, dtype));
}

}  // namespace

Array ops::integers_up_to(std::string_view function, Generator& generator, const Array& last) {
  check_usable(function, generator);
  Array values = draw(integers_function, generator, last.shape(), uint64, last.device(), last);
  Access::advance(generator);
  return values;
}

ops::PartScope::PartScope() : outer_(std::exchange(open_part, graph::new_walk())) {}

ops::PartScope::~PartScope() { open_part = outer_; }

Generator::Generator(std::uint64_t seed) : state_{seed, 0}, batch_(innermost_scope()) {}

Generator::Generator(const Array& key) : key_(key), batch_(innermost_scope()) {
  if (key.dtype() != uint64 || key.shape() != Shape{2})
    fail<ValueError>("Generator: a key is two uint64, as key() gives, not {}{}", name(key.dtype()),
                     describe(key.shape()));
}

GeneratorState Generator::state() const {
  if (!key_) return state_;
  const std::vector<std::uint64_t> words = key_->to_vector<std::uint64_t>();
  return {words[0], words[1] + state_.counter};
}

Array Generator::key(const std::optional<Device>& device) const {
  if (!key_) return asarray({state_.seed, state_.counter}, {.device = device});
  const Array moved = *key_ + arange(2, {uint64, key_->device()}) * state_.counter;
  return device ? moved.to(*device) : moved;
}

Array Generator::uniform(const Shape& shape, const UniformOptions& options) {
  const DefaultFloatMode mode;
  const DType dtype = real_floating("uniform", options.dtype);
  const DType wide = is_half(dtype) ? float32 : dtype;
  const double least = neighbour(options.low, dtype, 1);
  const double most = neighbour(options.high, dtype, -1);
  const double range = options.high - options.low;
  if (!(least <= most) || std::isinf(rounded_to(options.low, dtype)) || std::isinf(rounded_to(options.high, dtype)) ||
      !std::isfinite(wide == float32 ? static_cast<float>(range) : range)) {
    fail<ValueError>("uniform: [{}, {}) is empty or not finite in {}", options.low, options.high, name(dtype));
  }
  Array values = draw(uniform_function, *this, shape, dtype, options.device);
  // Rounding may reach either bound, which the clip undoes.
  if (options.low != 0 || options.high != 1)
    values = astype(clip(affine(astype(values, wide), range, options.low), least, most), dtype);
  ++state_.counter;
  return values;
}

Array Generator::normal(const Shape& shape, const NormalOptions& options) {
  const DType dtype = real_floating("normal", options.dtype);
  if (!std::isfinite(options.loc) || !std::isfinite(options.scale) || options.scale < 0) {
    fail<ValueError>("normal: loc {} and scale {} must be finite, and the scale not negative", options.loc,
                     options.scale);
  }
  Array values = draw(normal_function, *this, shape, is_half(dtype) ? float32 : dtype, options.device);
  if (options.loc != 0 || options.scale != 1) values = affine(values, options.scale, options.loc);
  ++state_.counter;
  return astype(values, dtype);
}

Array Generator::integers(const Scalar& low, const Scalar& high, const Shape& shape, const IntegersOptions& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (!is_integer(dtype)) fail<TypeError>("integers: it draws integers, not {}", name(dtype));
  const __int128_t last = to_integer("integers", high) - (options.endpoint ? 0 : 1);
  if (last < to_integer("integers", low)) fail<ValueError>("integers: the range is empty; high must be above low");
  check_fits("integers", to_integer("integers", low), dtype);
  check_fits("integers", last, dtype);
  const Array most = word_on(*this, options.device, static_cast<std::uint64_t>(last - to_integer("integers", low)));
  Array values = astype(draw(integers_function, *this, shape, uint64, options.device, most), dtype) + low;
  ++state_.counter;
  return values;
}

std::vector<Generator> Generator::split(int count) {
  if (count < 0) fail<ValueError>("split: the count {} is negative", count);
  check_unshared("split", batch_);
  check_host_can_hold("split", count, "generators", sizeof(Generator), "ask for fewer");
  // The seeds are this draw's full-range integers. Built from constants, they fold as they are built and need no
  // device.
  std::vector<Generator> children;
  if (key_) {
    const Array seeds = draw(integers_function, *this, {count, 1}, uint64, {}, word_on(*this, {}, ~std::uint64_t{0}));
    for (const Array& own : unstack(pad(seeds, {{0, 0}, {0, 1}}))) children.emplace_back(own);
  }
  for (int child = 0; child < count && !key_; ++child) {
    if (child % 4096 == 4095) graph::allow_interrupt();
    ir::Builder builder;
    const auto word = [&](std::uint64_t bits) { return builder.bits(ir::Type::u64, bits); };
    const ir::Value seed = math::uniform_integer(
        {word(state_.seed), word(state_.counter), builder.typed(ir::Type::i64, child)}, word(~std::uint64_t{0}));
    expect(builder.definition(seed).op == ir::Op::constant, "a seed to fold to a constant");
    children.emplace_back(builder.definition(seed).immediate);
  }
  ++state_.counter;
  return children;
}

}  // namespace isobit
