#pragma once

#include <limits>

#include "core/types.hpp"
#include "kernels/terms.hpp"
#include "math/basic.hpp"
#include "math/complex.hpp"

namespace isobit::kernels {

/// What a reduction carries: a value, and the imaginary part or a search's position if there is one.
using State = std::array<Value, 2>;

/// The arithmetic of one reduction or scan.
struct Reducer {
  Reduction reduction;
  DType input;
  DType result;
  TermId id = no_term;

  /// The state that `combine` leaves every other unchanged by, to the bit.
  State identity(ir::Builder& builder) const {
    const ir::Type type = math::lane_type(input);
    if (reduction == Reduction::sum || reduction == Reduction::prod) {
      const Value zero = ir::is_float(type) ? builder.typed(type, -0.0) : builder.typed(type, 0);
      if (reduction == Reduction::sum) return {zero, is_complex(input) ? zero : Value()};
      return {builder.typed(type, 1), is_complex(input) ? builder.typed(type, 0) : Value()};
    }
    const Value top = greatest(builder, type);
    const bool least = reduction == Reduction::min || reduction == Reduction::argmin;
    return {least                ? top
            : ir::is_float(type) ? -top
                                 : ~top,
            is_search(reduction) ? greatest(builder, math::lane_type(result)) : Value()};
  }

  State combine(const State& a, const State& b) const {
    switch (reduction) {
      case Reduction::sum: return {a[0] + b[0], is_complex(input) ? a[1] + b[1] : Value()};
      case Reduction::prod: return is_complex(input) ? complex_product(a, b) : State{a[0] * b[0]};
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
    return {select(condition, a[0], b[0]), a[1].present() ? select(condition, a[1], b[1]) : Value()};
  }

  static Value greatest(ir::Builder& builder, ir::Type type) {
    if (ir::is_float(type)) return builder.typed(type, std::numeric_limits<double>::infinity());
    return builder.bits(type, ir::bit_mask(type) >> (ir::is_signed(type) ? 1 : 0));
  }

  /// The formula alone would turn the parts of an infinity or a signed zero when multiplying by one.
  static State complex_product(const State& a, const State& b) {
    const auto is_one = [](const State& z) { return (z[0] == 1) & (z[1] == 0) & !math::signbit(z[1]); };
    const math::Complex product = math::complex_multiply({a[0], a[1]}, {b[0], b[1]});
    return choose(is_one(a), b, choose(is_one(b), a, {product.real, product.imag}));
  }
};

}  // namespace isobit::kernels
