// The fixed order adds a chunk's rows into 128 columns, then folds the columns by halves: j with j + 64, then with
// j + 32, and so on. Read from its root, that tree splits the columns by their lowest bit first. So a lane can own all
// the columns that agree in their low bits, and walk its subtree with one two-step loop for each higher bit; the lanes
// of a team, or a later pass, then do the last folds. Every team size gives the same tree, and so the same bits.
#include "kernels/fused/reduce.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "kernels/fused/reducer.hpp"

namespace isobit::kernels {
namespace {

using math::Element;

/// The states of all the kernel's reductions.
using States = std::vector<State>;

class Walk {
 public:
  Walk(const Signature& signature, Terms& terms, std::span<const TermId> reductions, const Terms::Place& place,
       Value length, const std::function<void(const Terms::Place&)>& compute)
      : signature_(signature),
        schedule_(signature.schedule),
        builder_(length.builder()),
        terms_(terms),
        compute_(compute),
        place_(place),
        start_(like(length, 0)),
        length_(length) {
    for (const TermId id : reductions) {
      const Term& term = signature.terms[id];
      reducers_.push_back({static_cast<Reduction>(term.detail), signature.terms[term.operands[0]].dtype, term.dtype, id,
                           term.operands[1] != no_term});
    }
  }

  void run() {
    if (schedule_.tile > 1) return publish(unrolled(0, 1));
    Value column = start_;
    if (schedule_.has_parts) {
      column = place_.part & (schedule_.columns - 1);
      start_ = (place_.part - column) * (chunk_length / schedule_.columns);
      length_ = min(length_ - start_, chunk_length);
    }
    publish(schedule_.chunks > 1 ? chunk_tree(start_, chunk_length, length_) : chunk(column));
  }

 private:
  /// The chunks that start at `first`, `first + stride`, and so on. They are folded by halves, as columns are.
  States chunk_tree(Value first, int stride, Value length) {
    if (stride == schedule_.chunks * chunk_length) {
      start_ = first;
      length_ = min(length - first, chunk_length);
      return chunk(like(length, 0));
    }
    return accumulate(identities(), convert(first + stride < length, length.type()) + 1,
                      [&](Value half) { return chunk_tree(first + half * stride, 2 * stride, length); });
  }

  States chunk(Value column) {
    const auto is_ordered = [](const Reducer& it) { return it.reduction <= Reduction::prod && is_floating(it.input); };
    if (schedule_.team == 1 && !schedule_.has_rows && std::ranges::none_of(reducers_, is_ordered))
      return accumulate(
          identities(), length_, [&](Value position) { return leaf(position, false); }, schedule_.light ? 4 : 1);
    const auto of_lane = [&] { return subtree(column, std::max(schedule_.team, schedule_.columns), false); };
    // The threads of a GPU must all take part in a fold, so there it cannot stand in a branch.
    return schedule_.on_host ? with_spares([&] { return folded(of_lane()); }) : folded(with_spares(of_lane));
  }

  States folded(States states) const {
    for (int count = schedule_.team / 2; count >= 1; count /= 2) {
      states = combine(each_value(states, [&](Value x) { return lower_half(x, count); }),
                       each_value(states, [&](Value x) { return upper_half(x, count); }));
    }
    return states;
  }

  /// The states of `walk`. Where a sum of squares is in range, its spare is that sum scaled, and needs no walk.
  States with_spares(const std::function<States()>& walk) {
    const std::vector<Reducer> all = reducers_;
    const auto operands = [&](const Reducer& it) { return signature_.terms[it.id].operands; };
    const auto is_sum_of = [&](TermId term) {
      return [&, term](const Reducer& it) { return it.reduction == Reduction::sum && operands(it)[0] == term; };
    };
    const auto is_spare = [&](const Reducer& it) {
      return schedule_.has_rows && it.reduction == Reduction::sum &&
             std::ranges::any_of(all, is_sum_of(operands(it)[1]));
    };
    if (std::erase_if(reducers_, is_spare) == 0) return walk();
    const States usual = walk();
    const std::vector<Reducer> plain = std::exchange(reducers_, all);
    std::erase_if(reducers_, std::not_fn(is_spare));

    std::vector<ir::Variable> spares;
    std::vector<Value> are_needed;
    for (const Reducer& spare : reducers_) {
      const Value sum = usual[std::ranges::find_if(plain, is_sum_of(operands(spare)[1])) - plain.begin()][0];
      const Value scale = terms_[operands(spare)[2]].real;
      // A lane with no elements has -0.
      are_needed.push_back(
          select(scale > 1, (sum < least_sound_sum(sum.type())) & !math::signbit(sum), sum == HUGE_VAL));
      // What would be scaled to a subnormal is too small to matter, and slow on some processors.
      const Value is_negligible = (scale < 1) & (sum < (sum.type() == ir::Type::f32 ? 0x1p46 : 0x1p104));
      spares.emplace_back(select(is_negligible, 0, sum) * scale * scale);
    }
    builder_.branch(std::accumulate(are_needed.begin() + 1, are_needed.end(), are_needed[0], std::bit_or()), [&] {
      const States exact = walk();
      for (std::size_t i = 0; i < spares.size(); ++i)
        spares[i].set(select(are_needed[i], exact[i][0], spares[i].get()));
    });
    reducers_ = all;
    States states;
    auto next_usual = usual.begin();
    auto next_spare = spares.begin();
    for (const Reducer& it : all) states.push_back(is_spare(it) ? State{next_spare++->get()} : *next_usual++);
    return states;
  }

  template <class Function>
  static States each_value(States states, Function function) {
    for (State& state : states) {
      for (Value& value : state) value = value.present() ? function(value) : value;
    }
    return states;
  }

  States combine(States a, const States& b) const {
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = reducers_[i].combine(a[i], b[i]);
    return a;
  }

  States identities() const {
    States states;
    for (const Reducer& reducer : reducers_) states.push_back(reducer.identity(builder_));
    return states;
  }

  /// `initial` combined with `step(0)`, then `step(1)`, up to `count`.
  States accumulate(const States& initial, Value count, const std::function<States(Value)>& step,
                    int unroll = 1) const {
    std::vector<ir::Variable> variables;
    each_value(initial, [&](Value x) { return variables.emplace_back(x), x; });
    const auto current = [&] {
      return each_value(initial, [&, i = 0](Value) mutable { return variables[i++].get(); });
    };
    builder_.loop(
        count,
        [&](Value counter) {
          const States next = step(counter);
          each_value(combine(current(), next), [&, i = 0](Value x) mutable { return variables[i++].set(x), x; });
        },
        unroll);
    return current();
  }

  /// The fold of the columns `column`, `column + stride`, and so on. With `may_be_missing`, even the first may be none.
  States subtree(Value column, int stride, bool may_be_missing) {
    if (stride >= schedule_.span)
      return schedule_.has_rows ? rows(column) : leaf(column, may_be_missing || schedule_.team > 1);
    // Unrolling the last two levels lets four loads be in flight at once.
    if (schedule_.light && !schedule_.has_rows && schedule_.team == 1 && 4 * stride >= schedule_.span) {
      const States first = subtree(column, 2 * stride, may_be_missing);
      return combine(first, subtree(column + stride, 2 * stride, true));
    }
    const Value count = convert(column + stride < length_, length_.type()) + 1;
    return accumulate(identities(), count,
                      [&](Value half) { return subtree(column + half * stride, 2 * stride, false); });
  }

  /// `subtree`, where the length is known. Adding a missing element would change nothing.
  States unrolled(int column, int stride) {
    if (column + stride >= schedule_.tile) {
      place_.row = column;
      return leaf(like(length_, column), false);
    }
    const States first = unrolled(column, 2 * stride);
    return combine(first, unrolled(column + stride, 2 * stride));
  }

  /// The term of one byte that a sum takes in a wider type, if there is one.
  TermId byte_of(const Reducer& reducer) const {
    const std::vector<Term>& terms = signature_.terms;
    const TermId input = terms[reducer.id].operands[0];
    if (reducer.reduction != Reduction::sum || terms[input].kind != TermKind::apply || is_half(reducer.input))
      return no_term;
    const auto earlier = std::ranges::count(std::span(terms).first(input), TermKind::apply, &Term::kind);
    const TermId source = terms[input].operands[0];
    return signature_.functions[earlier]->name == "astype" && itemsize(terms[source].dtype) == 1 ? source : no_term;
  }

  /// The rows of one column. Those of bytes add up exactly in any type, and a vector holds the most of 16 bits.
  States rows(Value column) {
    const auto adds_bytes = [&](const Reducer& it) { return byte_of(it) != no_term; };
    if (!schedule_.on_host || !std::ranges::all_of(reducers_, adds_bytes)) return rows_in_turn(column);
    const std::vector<Reducer> wide = reducers_;
    for (Reducer& it : reducers_) it.input = it.result = int16;
    adds_bytes_ = true;
    States states = rows_in_turn(column);
    adds_bytes_ = false;
    reducers_ = wide;
    for (std::size_t i = 0; i < states.size(); ++i)
      states[i] = wide[i].lifted(math::cast({int16, states[i][0]}, wide[i].input));
    return states;
  }

  States rows_in_turn(Value column) {
    const auto rows_reaching = [&](Value last_column) { return (length_ - last_column + (row_length - 1)) >> 7; };
    const auto row = [&](Value first, bool ragged) {
      return [this, first, ragged](Value counter) { return leaf(first + counter * row_length, ragged); };
    };
    const int unroll = !schedule_.light                                                      ? 1
                       : schedule_.team > 1 && (schedule_.has_parts || schedule_.chunks > 1) ? chunk_rows
                                                                                             : 8;
    if (schedule_.team == 1 || !schedule_.light) {
      return accumulate(identities(), rows_reaching(column), row(column, schedule_.team > 1), unroll);
    }
    const Value whole = rows_reaching(column + (schedule_.team - 1));
    const States states = accumulate(identities(), whole, row(column, false), unroll);
    return accumulate(states, rows_reaching(column) - whole, row(column + whole * row_length, true));
  }

  /// The element at `position` of the chunk, and those after it in the lanes of a team.
  States leaf(Value position, bool may_be_missing) {
    if (schedule_.team > 1) position = position + builder_.x();
    Terms::Place place = place_;
    place.reduced = start_ + position;
    if (may_be_missing) place.live = position < length_;
    compute_(place);

    States states;
    for (const Reducer& reducer : reducers_) {
      const auto& operands = signature_.terms[reducer.id].operands;
      State state = reducer.lifted(adds_bytes_ ? math::cast(terms_[byte_of(reducer)], int16) : terms_[operands[0]]);
      if (finds_position(reducer.reduction)) state[1] = terms_[operands[1]].real;
      if (reducer.is_scaled() && reducer.takes_exponents) state[2] = state[2] + terms_[operands[1]].real;
      states.push_back(may_be_missing ? Reducer::choose(place.live, state, reducer.identity(builder_)) : state);
    }
    return states;
  }

  void publish(const States& states) {
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Reducer& reducer = reducers_[i];
      const auto [value, extra, exponent] = states[i];
      const bool has_position = finds_position(reducer.reduction);
      terms_[reducer.id] = has_position ? Element{reducer.result, extra} : reducer.finished(states[i]);
      for (std::size_t id = reducer.id; id < signature_.terms.size(); ++id) {
        const Term& term = signature_.terms[id];
        if (term.kind != TermKind::best || term.operands[0] != reducer.id) continue;
        terms_[static_cast<TermId>(id)] = term.dtype == reducer.input
                                              ? Element{term.dtype, value, has_position ? Value() : extra}
                                              : Element{term.dtype, convert(exponent, ir::Type::i64)};
      }
    }
  }

  const Signature& signature_;
  const Schedule& schedule_;
  ir::Builder& builder_;
  Terms& terms_;
  const std::function<void(const Terms::Place&)>& compute_;
  Terms::Place place_;
  Value start_;   // The chunk's first element.
  Value length_;  // The chunk's.
  std::vector<Reducer> reducers_;
  bool adds_bytes_ = false;
};

}  // namespace

void reduce(const Signature& signature, Terms& terms, std::span<const TermId> reductions, const Terms::Place& place,
            Value length, const std::function<void(const Terms::Place&)>& compute) {
  Walk(signature, terms, reductions, place, length, compute).run();
}

}  // namespace isobit::kernels
