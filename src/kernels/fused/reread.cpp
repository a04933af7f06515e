// A CPU has too few registers to hold a row, but the row stays in its cache. So a team goes through it once for the
// reductions that need no others, once for those that need only these, and so on, and a last time to store the results.
#include <algorithm>
#include <map>

#include "kernels/fused/reduce.hpp"
#include "kernels/fused/rows.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

class Rereading {
 public:
  explicit Rereading(const Signature& signature)
      : signature_(signature),
        count_(static_cast<TermId>(signature.terms.size())),
        builder_(signature.schedule.index_type, signature.schedule.team),
        terms_(builder_, signature),
        length_(builder_.parameter(signature.schedule.index_type)),
        row_{.x = like(length_, 0), .y = builder_.y(), .part = like(length_, 0)},
        varies_(varying_terms(signature)),
        ready_(count_) {
    for (TermId id = 0; id < count_; ++id) {
      for (const TermId input : signature.terms[id].operands) {
        if (input != no_term) ready_[id] = std::max(ready_[id], ready_[input]);
      }
      ready_[id] += signature.terms[id].kind == TermKind::reduce ? 1 : 0;
    }
  }

  ir::Program generate() {
    const int last = *std::ranges::max_element(ready_);
    for (int pass = 0; pass <= last; ++pass) {
      std::vector<TermId> reductions;
      for (TermId id = 0; id < count_; ++id) {
        if (signature_.terms[id].kind == TermKind::reduce) {
          if (ready_[id] == pass + 1) reductions.push_back(id);
        } else if (!varies_[id] && ready_[id] == pass) {
          terms_.compute(id, row_);
        }
      }
      for (const TermId id : reductions) keep_if_read_later(signature_.terms[id].operands[0], pass);
      if (pass < last)
        reduce(signature_, terms_, reductions, row_, length_,
               [&](const Terms::Place& at) { compute(pass, at, false); });
    }
    store(last);
    return builder_.finish();
  }

 private:
  /// A row of values on the stack, and the pass that writes it.
  struct Kept {
    int buffer;
    int pass;
  };

  /// What a pass computes and sums is not computed again, as the exponentials of a softmax would be.
  void keep_if_read_later(TermId id, int pass) {
    const Term& term = signature_.terms[id];
    if (term.kind != TermKind::apply || !varies_[id] || kept_.contains(id)) return;
    for (TermId reader = id; reader < count_; ++reader) {
      const Term& other = signature_.terms[reader];
      const bool is_later = varies_[reader] && (ready_[reader] > pass || other.kind == TermKind::store);
      if (!is_later || std::ranges::count(other.operands, id) == 0) continue;
      kept_[id] = {builder_.local_buffer(math::lane_type(term.dtype), signature_.schedule.chunks * chunk_length), pass};
      return;
    }
  }

  void compute(int pass, const Terms::Place& at, bool stores) {
    for (TermId id = 0; id < count_; ++id) {
      const Term& term = signature_.terms[id];
      if (!varies_[id] || ready_[id] > pass || (term.kind == TermKind::store && !stores)) continue;
      const auto kept = kept_.find(id);
      if (kept != kept_.end() && kept->second.pass < pass) {
        terms_[id] = {term.dtype, builder_.load(kept->second.buffer, at.reduced)};
        continue;
      }
      terms_.compute(id, at);
      // The second pass has its own row in the cache, so the memory is free to bring the next.
      if (term.kind == TermKind::load && pass == 1) terms_.prefetch(id, length_);
      if (kept != kept_.end()) builder_.store(kept->second.buffer, at.reduced, terms_[id].real);
    }
  }

  void store(int pass) {
    const int team = signature_.schedule.team;
    const Value whole = length_ >> log2_of(team);
    Terms::Place at = row_;
    builder_.loop(whole, [&](Value turn) {
      at.reduced = turn * team + builder_.x();
      compute(pass, at, true);
    });
    builder_.branch(whole * team < length_, [&] {
      at.reduced = whole * team + builder_.x();
      at.live = at.reduced < length_;
      compute(pass, at, true);
    });
  }

  const Signature& signature_;
  TermId count_;
  ir::Builder builder_;
  Terms terms_;
  Value length_;
  Terms::Place row_;
  std::vector<bool> varies_;
  std::vector<int> ready_;  // For each term, how many passes must have ended.
  std::map<TermId, Kept> kept_;
};

}  // namespace

ir::Program generate_reread(const Signature& signature) { return Rereading(signature).generate(); }

}  // namespace isobit::kernels
