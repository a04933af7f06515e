#pragma once

#include <cstdint>
#include <vector>

#include "ir/builder.hpp"
#include "kernels/fused/signature.hpp"

namespace isobit::kernels {

using ir::Value;

/// Writes the instructions of a signature's terms. A schedule decides where, and how often.
class Terms {
 public:
  /// When a term can be computed.
  enum class Phase : std::uint8_t {
    before,  ///< It depends on no reduction.
    inside,  ///< Once for each reduced element.
    after,   ///< From the reductions' results.
  };

  /// Where a lane stands. `live` masks the lanes that are past the last reduced element.
  struct Place {
    Value x = {};
    Value y = {};
    Value reduced = {};
    Value part = {};
    Value live = {};
    int row = 0;  ///< Within a tile.
  };

  /// Declares the launch arguments of all the terms.
  Terms(ir::Builder& builder, const Signature& signature);

  /// Computes the terms of one phase, other than `reduce` and `best`, which the schedule sets.
  void compute(Phase phase, const Place& place);

  /// The same for one term.
  void compute(TermId id, const Place& place);

  /// Hints that the element so far past the one that the load `id` last read will be read soon.
  void prefetch(TermId id, Value distance);

  /// A term's latest value. An index or a mask is in `real`.
  math::Element& operator[](TermId id) { return slots_[id].value; }

 private:
  struct Slot {
    Phase phase = Phase::before;
    std::array<Value, 2> parameters;
    int buffer = -1;
    const Function* function = nullptr;
    std::vector<Value> run;
    math::Element value;
  };

  void declare(const Term& term, Slot& slot);
  Value index_or_mask(const Term& term, const Slot& slot, const Place& place);
  math::Element element(const Term& term, Slot& slot, const Place& place);
  Value operand(const Term& term, std::size_t i) const;

  ir::Builder& builder_;
  const Signature& signature_;
  std::vector<Slot> slots_;
};

/// `index / divisor`, for the two arguments that `append_divisor` makes.
Value divide(Value index, Value multiplier, Value shift);

}  // namespace isobit::kernels
