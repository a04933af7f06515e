#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "core/types.hpp"
#include "kernels/fused/terms.hpp"
#include "math/basic.hpp"
#include "math/complex.hpp"
#include "math/scaling.hpp"

namespace isobit::kernels {

/// What a reduction carries: a value, the imaginary part or an argmax's position, and a scaled product's exponent.
using State = std::array<Value, 3>;

/// So many mantissas from sqrt(1/2) to sqrt(2) can be multiplied with no care, and by a few more.
inline constexpr int longest_loose_product = 128;

/// The arithmetic of one reduction or scan.
struct Reducer {
  Reduction reduction;
  DType input;
  DType result;
  TermId id = no_term;
  /// Its elements are partial products that come with exponents, whose sum may need 64 bits.
  bool takes_exponents = false;
  /// A real product sets powers of two aside from its elements alone, so it may have only `longest_loose_product`.
  bool is_loose = false;

  bool is_scaled() const { return kernels::is_scaled(reduction, input); }
  ir::Type exponent_type() const { return takes_exponents ? ir::Type::i64 : ir::signed_type(math::lane_type(input)); }

  /// The state of one element.
  State lifted(const math::Element& element) const {
    if (!is_scaled()) return {element.real, element.imag};
    const State state{element.real, element.imag, element.real.builder().bits(exponent_type(), 0)};
    if (is_complex(input)) return state;
    return is_loose ? moderated(moderated(state), std::numbers::sqrt2) : moderated(state);
  }

  /// The element that a state stands for.
  math::Element finished(const State& state) const {
    if (!is_scaled()) return {result, state[0], state[1]};
    if (!is_complex(input))
      return {result, is_loose ? math::ldexp(state[0], state[2]) : math::ldexp_moderate(state[0], state[2])};
    return {result, math::ldexp(state[0], state[2]), math::ldexp(state[1], state[2])};
  }

  /// The state that `combine` leaves every other unchanged by, to the bit.
  State identity(ir::Builder& builder) const {
    const ir::Type type = math::lane_type(input);
    if (reduction == Reduction::sum || reduction == Reduction::prod) {
      const Value zero = ir::is_float(type) ? builder.typed(type, -0.0) : builder.typed(type, 0);
      if (reduction == Reduction::sum) return {zero, is_complex(input) ? zero : Value()};
      return {builder.typed(type, 1), is_complex(input) ? builder.typed(type, 0) : Value(),
              is_scaled() ? builder.bits(exponent_type(), 0) : Value()};
    }
    const Value top = greatest(builder, type);
    const bool least = reduction == Reduction::min || reduction == Reduction::argmin;
    return {least                ? top
            : ir::is_float(type) ? -top
                                 : ~top,
            finds_position(reduction) ? greatest(builder, math::lane_type(result)) : Value()};
  }

  State combine(const State& a, const State& b) const {
    switch (reduction) {
      case Reduction::sum: return {a[0] + b[0], is_complex(input) ? a[1] + b[1] : Value()};
      case Reduction::prod:
        if (is_complex(input)) return complex_product(a, b);
        if (!is_scaled()) return {a[0] * b[0]};
        return is_loose ? State{a[0] * b[0], {}, a[2] + b[2]} : moderated({a[0] * b[0], {}, a[2] + b[2]});
      case Reduction::min: return {math::minimum(a[0], b[0])};
      case Reduction::max: return {math::maximum(a[0], b[0])};
      default: break;
    }
    const auto beats = [&](Value x, Value y) {
      return (reduction == Reduction::argmin ? x < y : x > y) | (math::isnan(x) & !math::isnan(y));
    };
    return choose(beats(b[0], a[0]) | ((b[1] < a[1]) & !beats(a[0], b[0])), b, a);
  }

  static State choose(Value condition, const State& a, const State& b) {
    State chosen;
    for (std::size_t i = 0; i < chosen.size(); ++i)
      chosen[i] = a[i].present() ? select(condition, a[i], b[i]) : Value();
    return chosen;
  }

  static Value greatest(ir::Builder& builder, ir::Type type) {
    if (ir::is_float(type)) return builder.typed(type, std::numeric_limits<double>::infinity());
    return builder.bits(type, ir::bit_mask(type) >> (ir::is_signed(type) ? 1 : 0));
  }

  /// A normal mantissa comes to lie from 1 to 2, over `lowering`.
  static State moderated(const State& z, double lowering = 1) {
    const math::Magnitude size = math::magnitude_of(lowering == 1 ? z[0] : z[0] * lowering, z[1]);
    return {z[0] * size.inverse, z[1].present() ? z[1] * size.inverse : Value(),
            z[2] + convert(size.exponent, z[2].type())};
  }

  /// Scaling could cost a complex number its smaller part, so it is done only near the ends of the range.
  static State complex_product(const State& a, const State& b) {
    const auto times = [](const State& x, const State& y) {
      const math::Complex product = math::complex_multiply({x[0], x[1]}, {y[0], y[1]});
      return State{product.real, product.imag, x[2] + y[2]};
    };
    const State plain = times(a, b);
    const Value size = abs(plain[0]) + abs(plain[1]);
    const Value fits = (size > (size.type() == ir::Type::f32 ? 0x1p-100 : 0x1p-960)) & (size < HUGE_VAL);
    // The formula would turn the parts of an infinity or a signed zero when multiplying by one.
    const auto is_one = [](const State& z) { return (z[0] == 1) & (z[1] == 0) & !math::signbit(z[1]); };
    return choose(is_one(a), {b[0], b[1], plain[2]},
                  choose(is_one(b), {a[0], a[1], plain[2]}, choose(fits, plain, times(moderated(a), moderated(b)))));
  }
};

}  // namespace isobit::kernels
