// What the kernels of attention share.
#pragma once

#include <cmath>
#include <optional>

#include "kernels/attention/attention.hpp"
#include "kernels/plane.hpp"
#include "kernels/product/factor.hpp"

namespace isobit::kernels {

inline constexpr double hidden_score = -HUGE_VAL;

/// One entry of the batch.
struct Head {
  std::array<FactorReader, 5> inputs;
  Value queries;
  Value keys;
  Value scale;
  Value offset;
  Value first_row;  ///< Among those of all heads.

  bool has_mask() const { return static_cast<bool>(inputs[Attention::mask].read); }
  /// The last key that a query may see.
  Value last_key(Value query) const { return min(query + offset, keys - 1); }
  /// `score` after the mask. The query and the key may be past the end.
  Value masked(Value score, Value query, Value key) const;
};

/// A routine's arguments for the heads.
class Heads {
 public:
  Heads(Routine& routine, const Attention& attention, int alignment);
  Head open(Scope& scope, Value number) const;

 private:
  std::vector<std::optional<FactorWords>> inputs_;
  BatchWords batch_;
  Word queries_;
  Word keys_;
  Word scale_;
  Word offset_;
};

/// A routine's arguments for a grid whose y counts the heads, their blocks of keys and their queries.
class BlockWords {
 public:
  struct Place {
    Head head;
    Value query;
    Value first;  ///< Of the keys.
    Value row;    ///< In the outputs.
  };

  BlockWords(Routine& routine, const Attention& attention);
  Place open(Scope& scope, const Heads& heads) const;

 private:
  Word rows_;
  Divisor by_queries_;
  Divisor by_blocks_;
};

/// A routine whose fused output is the result, or with `blocks` above 0 one whose outputs are so many blocks.
Routine attention_routine(std::string_view name, const Machine& machine, const Attention& attention,
                          std::int64_t blocks = 0);

/// The greater of two scores. It may lose a NaN, which that score's weight still has.
Value greater_score(const Machine& machine, Value a, Value b);

/// What `weight_of` takes off the scores of a block whose greatest is `top`.
inline Value level_of(Value top) { return select(top == hidden_score, 0, top); }

/// The factors that bring a row's sums so far, and a block's, to the greater of their two scores.
struct Merge {
  Merge(Value top_so_far, Value block_top);
  Merge(Value greatest, Value of_old, Value of_new) : top(greatest), old(of_old), fresh(of_new) {}

  Value operator()(Value so_far, Value block) const { return fma(block, fresh, so_far * old); }

  Value top;
  Value old;
  Value fresh;
};

/// A row's sum over its total; 0 if it saw no key.
inline Value attended(Value sum, Value total) { return sum / select(total == 0, 1, total) + 0; }

/// The same on tensor cores, where NaN stands for an infinity too.
inline Value tensor_result(Value sum, Value total) { return fma(sum, 0, sum) * (1 / select(total == 0, 1, total)) + 0; }

/// A term whose weight is zero is left out, so that a hidden key's value may be anything.
inline Value with_value(Value weight, Value value, Value sum) {
  return select(weight == 0, sum, fma(weight, value, sum));
}

/// `sums`, which plain FMAs made, or `careful()` if one of them is NaN.
Values unless_poisoned(const Values& sums, const std::function<Values()>& careful);

Routine attend_on_host(const Machine& machine, const Attention& attention);
Routine attend_on_gpu(const Machine& machine, const Attention& attention);
/// The rows of a thread there; 0 if no tile fits the device.
int gpu_attention_rows(const Machine& machine, const Attention& attention);

}  // namespace isobit::kernels
