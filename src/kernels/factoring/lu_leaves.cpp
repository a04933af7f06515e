#include "kernels/factoring/lu_leaves.hpp"

#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

/// The size of a candidate for a pivot. NaN comes after all others, and a finished row, whose position is -1, is none.
Value bid_size(const Element& x, Value position) {
  const Value size = pivot_size(x);
  return select(position < 0, -2, select(size >= 0, size, -1));
}

Value greater(Value a, Value b) { return select(a > b, a, b); }

/// Joins the values of all the threads of a warp.
Value in_warp(Values all, Value (*join)(Value, Value)) {
  for (std::size_t left = all.size(); left > 1; left = (left + 1) / 2) {
    for (std::size_t i = 0; i < left / 2; ++i) all[i] = join(all[i], all[left - 1 - i]);
  }
  for (int distance = 1; distance < ir::warp_threads; distance *= 2) {
    const auto [lower, upper] = partners(all[0], distance);
    all[0] = join(lower, upper);
  }
  return all[0];
}

/// A row's position once the `chosen` one has gone to `step`.
Value after_swap(Value position, Value step, Value chosen) {
  return select(position == chosen, -1, select(position == step, chosen, position));
}

/// The element of L. A column whose pivot is 0 is left as it is.
Element multiplier(const Element& own, const Element& pivot, Value position) {
  const Element one = math::cast({int32, pivot.real.builder().bits(ir::Type::i32, 1)}, pivot.dtype);
  const Element divisor = math::select(is_zero(pivot), one, pivot);
  // A finished row would have zeros, which a GPU divides slowly.
  return math::select(is_zero(pivot), own, quotient(math::select(position < 0, divisor, own), divisor));
}

/// A row's elements move left at each step, and go to its first place in the scratch as they are finished.
class HeldLeaf {
 public:
  HeldLeaf(Scope& scope, const LuWords& words, int rows, int width)
      : scope_(scope), builder_(scope.builder), words_(words), rows_(rows), width_(width) {}

  void run() const {
    Values state;
    for (int i = 0; i < rows_; ++i)
      state.push_back(select(origin(i) < scope_[words_.height], convert(origin(i), ir::Type::i32), -1));
    for (int i = 0; i < rows_; ++i) {
      const Value start =
          words_.matrix.at(scope_, builder_.y(), min(origin(i), scope_[words_.height] - 1), scope_[words_.first]);
      // The pitch leaves room for a whole run, unless it is short.
      for (int k = 0; k < width_; k += run_) {
        for (const Element& x :
             math::load_run(sums_.dtype(), scope_.input(0), start + min((scope_[words_.width] - 1) & -run_, k), run_))
          sums_.append(state, x);
      }
    }
    iterate(scope_[words_.width], state, [&](Value j, Values positions) {
      const Values elements = cut_off(positions, rows_);
      return step(j, positions, elements);
    });
  }

 private:
  Value origin(int i) const { return builder_.x() + i * ir::block_threads; }

  /// The position of the first greatest candidate.
  Value winner(const Values& positions, const Values& elements) const {
    Values sizes(rows_);
    for (int i = 0; i < rows_; ++i) sizes[i] = bid_size(sums_.at(elements, i * width_), positions[i]);
    const Value best = in_warp(sizes, greater);
    for (int i = 0; i < rows_; ++i) sizes[i] = select(sizes[i] == best, positions[i], INT32_MAX);
    const Value is_first = (builder_.x() & (ir::warp_threads - 1)) == 0;
    places_.store(builder_.x() >> 5, {int32, in_warp(sizes, ir::min)}, is_first);
    bests_.store(builder_.x() >> 5, {real_type(sums_.dtype()), best}, is_first);
    builder_.barrier();
    std::vector<Element> bests;
    std::vector<Element> places;
    bests_.load_run(scope_.index(0), 8, bests);
    places_.load_run(scope_.index(0), 8, places);
    Value greatest = bests[0].real;
    for (const Element& it : bests) greatest = greater(greatest, it.real);
    Value first = like(positions[0], INT32_MAX);
    for (int i = 0; i < 8; ++i) first = min(first, select(bests[i].real == greatest, places[i].real, INT32_MAX));
    return first;
  }

  Values step(Value j, Values positions, const Values& elements) const {
    const Value chosen = winner(positions, elements);
    for (int i = 0; i < rows_; ++i) {
      builder_.branch(positions[i] == chosen, [&] {
        for (int k = 0; k < width_; ++k)
          pivot_row_.store(k, sums_.at(elements, i * width_ + k), positions[i] == chosen);
        places_.store(8, {int32, origin(i)}, positions[i] == chosen);
      });
    }
    builder_.barrier();
    std::vector<Element> pivots;
    for (int k = 0; k < width_; k += run_) pivot_row_.load_run(scope_.index(k), run_, pivots);
    const Value thread = builder_.x();
    scope_.write(0, words_.in_scratch(scope_, builder_.y(), convert(places_.load(8).real, j.type()), j + thread),
                 pivot_row_.load(thread & (width_ - 1)), j + thread < scope_[words_.width]);
    scope_.write(1, words_.of_pivot(scope_, builder_.y(), j),
                 {int32, chosen + convert(scope_[words_.first], chosen.type()) + 1}, thread == 0);
    Values after;
    for (int i = 0; i < rows_; ++i) {
      positions[i] = after_swap(positions[i], convert(j, chosen.type()), chosen);
      const Element factor = multiplier(sums_.at(elements, i * width_), pivots[0], positions[i]);
      scope_.write(0, words_.in_scratch(scope_, builder_.y(), origin(i), j), factor, positions[i] >= 0);
      for (int k = 1; k < width_; ++k)
        sums_.append(after, less_product(sums_.at(elements, i * width_ + k), factor, pivots[k]));
      sums_.append(after, sums_.at(elements, (i + 1) * width_ - 1));
    }
    return appended(positions, after);
  }

  Scope& scope_;
  ir::Builder& builder_;
  const LuWords& words_;
  int rows_;  // Of a thread.
  int width_;
  int run_ = std::min(width_, 4);
  Sums sums_{scope_.output_type(0)};
  Plane pivot_row_{builder_, sums_.dtype(), width_};
  Plane bests_{builder_, real_type(sums_.dtype()), 8};
  Plane places_{builder_, int32, 12};  // Of each warp's best, and then the winner's origin.
};

/// One warp's share of a launch on a `SpreadLeaf`.
class LeafShare {
 public:
  LeafShare(Scope& scope, const SpreadLeaf& leaf) : scope_(scope), leaf_(leaf) {}

  void start() const {
    bid(scope_.index(0), [&](Value row, Value live) {
      const Value position = select(live, convert(row, ir::Type::i64), -1);
      std::vector<Element> own;
      for (int k = 0; k < SpreadLeaf::width; ++k) {
        const Value column = scope_[words_.first] + min(scope_[words_.width] - 1, k);
        own.push_back(scope_.read(0, words_.matrix.at(scope_, task_[0], row, column)));
      }
      for (int k = 0; k < SpreadLeaf::width; ++k) write(row, scope_.index(k), own[k], live);
      scope_.write(places, position_at(row), {int64, position}, live);
      return std::array{bid_size(own[0], position), position};
    });
  }

  void step() const {
    const Value j = scope_[leaf_.column];
    const Value winner = best_place(j);
    const Value chosen = winner >> 32;
    const std::vector<Element> pivots = rest_of(convert(winner & UINT32_MAX, j.type()), j);
    scope_.write(1, words_.of_pivot(scope_, task_[0], j),
                 {int64, chosen + convert(scope_[words_.first], ir::Type::i64) + 1},
                 (task_[1] == 0) & (builder_.x() == 0));
    bid(j + 1, [&](Value row, Value live) {
      const Value before = select(live, stored(places, position_at(row)).real, -1);
      std::vector<Element> own = rest_of(row, j);
      const Value position = after_swap(before, convert(j, ir::Type::i64), chosen);
      own[0] = multiplier(own[0], pivots[0], position);
      for (int k = 1; k < SpreadLeaf::width; ++k) own[k] = less_product(own[k], own[0], pivots[k]);
      // The pivot's row is finished, so it stays as the other warps read it.
      for (int k = 0; k < SpreadLeaf::width; ++k) write(row, j + k, own[k], position >= 0);
      scope_.write(places, position_at(row), {int64, position}, position != before);
      return std::array{bid_size(own[1], position), position};
    });
  }

 private:
  static constexpr int places = 2;
  static constexpr int sizes = 3;

  Element stored(int output, Value index, Value mask = {}) const {
    return math::load(builder_, scope_.output_type(output), scope_.output(output), index, mask);
  }
  Value bid_at(int output, Value column, Value warp) const {
    const Value each = output == places ? scope_[words_.height] + SpreadLeaf::bids : scope_.index(SpreadLeaf::bids);
    return task_[0] * each + (column & 1) * SpreadLeaf::most_warps + warp;
  }
  Value position_at(Value row) const { return bid_at(places, scope_.index(0), row + SpreadLeaf::bids); }

  /// A row's elements from column `j` on, and then zeros.
  std::vector<Element> rest_of(Value row, Value j) const {
    std::vector<Element> rest(SpreadLeaf::width);
    for (int k = 0; k < SpreadLeaf::width; ++k)
      rest[k] = stored(0, words_.in_scratch(scope_, task_[0], row, j + k), j + k < scope_[words_.width]);
    return rest;
  }

  void write(Value row, Value column, const Element& x, Value mask) const {
    scope_.write(0, words_.in_scratch(scope_, task_[0], row, column), x, mask & (column < scope_[words_.width]));
  }

  /// The greatest size in the warp, and the least of the places that have it.
  static std::array<Value, 2> best_of(const Values& all_sizes, Values all_places) {
    const Value best = in_warp(all_sizes, greater);
    for (std::size_t i = 0; i < all_places.size(); ++i)
      all_places[i] = select(all_sizes[i] == best, all_places[i], INT64_MAX);
    return {best, in_warp(all_places, ir::min)};
  }

  Value best_place(Value column) const {
    Values all_sizes;
    Values all_places;
    for (int first = 0; first < SpreadLeaf::most_warps; first += ir::warp_threads) {
      const Value warp = min(builder_.x() + first, scope_[leaf_.warps] - 1);
      all_sizes.push_back(stored(sizes, bid_at(sizes, column, warp)).real);
      all_places.push_back(stored(places, bid_at(places, column, warp)).real);
    }
    return best_of(all_sizes, all_places)[1];
  }

  /// Bids with the best of the sizes and positions that `visit(row, live)` gives for the warp's rows.
  void bid(Value column, const std::function<std::array<Value, 2>(Value, Value)>& visit) const {
    const DType real = scope_.output_type(sizes);
    const Values none{builder_.typed(math::lane_type(real), -3), builder_.bits(ir::Type::i64, 0)};
    const Values own = iterate(scope_[leaf_.turns], none, [&](Value turn, const Values& best) {
      const Value row = (turn * scope_[leaf_.warps] + task_[1]) * ir::warp_threads + builder_.x();
      const auto [size, position] = visit(min(row, scope_[words_.height] - 1), row < scope_[words_.height]);
      const Value place = (position << 32) | convert(row, ir::Type::i64);
      const Value wins = (size > best[0]) | ((size == best[0]) & (place < best[1]));
      return Values{select(wins, size, best[0]), select(wins, place, best[1])};
    });
    const auto [size, place] = best_of({own[0]}, {own[1]});
    scope_.write(sizes, bid_at(sizes, column, task_[1]), {real, size}, builder_.x() == 0);
    scope_.write(places, bid_at(places, column, task_[1]), {int64, place}, builder_.x() == 0);
  }

  Scope& scope_;
  const SpreadLeaf& leaf_;
  ir::Builder& builder_ = scope_.builder;
  const LuWords& words_ = leaf_.words;
  std::array<Value, 2> task_ = scope_.divide(builder_.y(), leaf_.by_warps);  // The matrix and the warp.
};

}  // namespace

void factor_held_leaf(Scope& scope, const LuWords& words, int rows, int width) {
  HeldLeaf(scope, words, rows, width).run();
}

void SpreadLeaf::start(Scope& scope) const { LeafShare(scope, *this).start(); }
void SpreadLeaf::step(Scope& scope) const { LeafShare(scope, *this).step(); }

}  // namespace isobit::kernels
