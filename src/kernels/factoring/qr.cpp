// Householder's QR, with LAPACK's signs. The matrices are column-major, so a region's rows are their columns.
//
// Within a block, each launch applies one reflector, with a team for each later column, of which the first goes on to
// make the next reflector. A whole block is applied by products: to x, its reflectors V give x - V y, where y follows
// from V'x by a substitution with V'V.
#include "kernels/factoring/steps.hpp"
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int block_reflectors = 64;
/// A sum down a column has a chain for each of so many rows from the block's first. The chains' totals are added in
/// turn to `sum_lanes` sums, and those in turn.
constexpr int sum_chains = 512;
constexpr int sum_lanes = 16;

/// The buffers. The last three are scratch.
enum QrBuffer : std::uint8_t { of_r, of_q, of_reflectors, of_factors, of_gram, of_shares, of_parts, of_more_parts };

struct ReflectWords {
  RegionWords place;  ///< Of the block's corner.
  Word height;
  Word step;     ///< The reflector before the first column.
  Word factor;   ///< Where the block's factors start.
  Word factors;  ///< Of a matrix.
  Divisor by_columns;
};

enum class Reflection : int { applies, makes, both };

class Reflecting {
 public:
  Reflecting(Scope& scope, const ReflectWords& words, int unroll)
      : scope_(scope), builder_(scope.builder), words_(words), unroll_(unroll) {}

  void run(Reflection stage) const {
    const Value step = scope_[words_.step];
    if (stage != Reflection::both) return stage == Reflection::applies ? apply(step) : make();
    apply(step);
    builder_.branch(task_[1] == 0, [&] { make(); });
  }

 private:
  Element get(QrBuffer buffer, Value column, Value row, Value live) const {
    return math::load(builder_, dtype_, scope_.output(buffer == of_r ? 0 : 1),
                      words_.place.at(scope_, task_[0], column, row), live);
  }
  void set(QrBuffer buffer, Value row, const Element& x, Value live) const {
    scope_.write(buffer == of_r ? 0 : 1, words_.place.at(scope_, task_[0], column_, row), x, live);
  }
  Value factor_at(Value column) const { return task_[0] * scope_[words_.factors] + scope_[words_.factor] + column; }

  /// A GPU cannot tell that its stores leave later loads alone, so a few turns load first, and then all store.
  template <class Load, class Store>
  void each_row(Load load, Store store) const {
    const int stride = team_ * unroll_;
    builder_.loop((scope_[words_.height] + (stride - 1)) >> log2_of(stride), [&](Value turn) {
      const auto row = [&](int i) { return turn * stride + i * team_ + builder_.x(); };
      std::vector<Element> results(unroll_);
      for (int i = 0; i < unroll_; ++i) results[i] = load(row(i), row(i) < scope_[words_.height]);
      for (int i = 0; i < unroll_; ++i) store(row(i), results[i], row(i) < scope_[words_.height]);
    });
  }

  /// `count` sums, to which `add(row, live, sums)` adds a row's terms.
  Values summed(int count, const std::function<Values(Value, Value, Values)>& add) const {
    const Values zeros(count, builder_.bits(math::lane_type(dtype_), 0));
    const Value height = scope_[words_.height];
    const auto chains = [&](Value first) {
      return iterate((height - first + (sum_chains - 1)) >> log2_of(sum_chains), zeros,
                     [&](Value turn, const Values& sums) {
                       const Value row = first + turn * sum_chains + builder_.x();
                       return add(row, row < height, sums);
                     },
                     unroll_);
    };
    const Plane board(builder_, real_type(dtype_), count * team_);
    const auto post = [&](const Values& sums, Value live) {
      for (int i = 0; i < count; ++i) board.store(builder_.x() + i * team_, {real_type(dtype_), sums[i]}, live);
      builder_.barrier();
    };
    const auto in_turn = [&](Value first, int stride, int terms) {
      return iterate(
          scope_.index(terms), zeros,
          [&](Value term, Values sums) {
            for (int i = 0; i < count; ++i) sums[i] = sums[i] + board.load(first + term * stride + i * team_).real;
            return sums;
          },
          unroll_ == 1 ? 1 : terms);
    };
    if (team_ == sum_lanes) {
      post(iterate((min(height, sum_chains) + (sum_lanes - 1)) >> log2_of(sum_lanes), zeros,
                   [&](Value group, const Values& sums) { return Sums::plus(sums, chains(group * sum_lanes)); }),
           {});
    } else {
      post(chains(scope_.index(0)), {});
      const Values sums = in_turn(builder_.x() & (sum_lanes - 1), sum_lanes, sum_chains / sum_lanes);
      builder_.barrier();
      post(sums, builder_.x() < sum_lanes);
    }
    return in_turn(scope_.index(0), 1, sum_lanes);
  }

  /// The reflector is stored with its zeros and its one, but R's finished rows must not meet those zeros.
  void apply(Value step) const {
    const Values dot = summed(sums_.parts(), [&](Value row, Value live, const Values& sums) {
      const Element x = get(of_r, column_, row, live);
      return sums_.added(sums, {conjugated(get(of_reflectors, step, row, live))},
                         {math::select(both(live, row >= step), x, zero())});
    });
    const Element factor = math::load(builder_, dtype_, scope_.output(2), factor_at(step));
    const Element share = math::multiply_add(conjugated(factor), sums_.at(dot, 0), zero());
    each_row(
        [&](Value row, Value live) {
          const Element x = get(of_r, column_, row, live);
          return math::select(row >= step, less_product(x, share, get(of_reflectors, step, row, live)), x);
        },
        [&](Value row, const Element& x, Value live) { set(of_r, row, x, live); });
    builder_.full_barrier();
  }

  void make() const {
    const bool is_double = real_type(dtype_) == float64;
    // The squares are summed at three scales, of which one is in range.
    const std::array scales{1.0, is_double ? 0x1p600 : 0x1p90, is_double ? 0x1p-600 : 0x1p-80};
    const auto with_squares = [&](const Element& x, Values sums) {
      for (int i = 0; i < 3; ++i) {
        for (const Value part : {x.real, x.imag}) {
          if (part.present()) sums[i] = fma(part * scales[i], part * scales[i], sums[i]);
        }
      }
      return sums;
    };
    const Element head = get(of_r, column_, column_, {});
    const Values below = summed(3, [&](Value row, Value live, const Values& sums) {
      return with_squares(math::select(live & (row > column_), get(of_r, column_, row, live), zero()), sums);
    });
    builder_.full_barrier();
    const Values squares = with_squares(head, below);
    const Value is_small = squares[0] < (is_double ? 0x1p-800 : 0x1p-80);
    const Value is_large = squares[0] > (is_double ? 0x1p900 : 0x1p100);
    const Value scale = select(is_small, scales[1], select(is_large, scales[2], like(squares[0], 1)));
    const auto scaled = [&](const Element& x) {
      return Element{dtype_, x.real * scale, is_complex(dtype_) ? x.imag * scale : Value()};
    };
    const Value length = sqrt(select(is_small, squares[1], select(is_large, squares[2], squares[0])));
    const Value beta = select(head.real < 0, length, -length);
    const Element alpha = scaled(head);
    const Element gap{dtype_, alpha.real - beta, alpha.imag};
    const Value is_done = both(below[1] == 0, is_complex(dtype_) ? head.imag == 0 : Value());
    const Element factor{dtype_, -gap.real / beta, is_complex(dtype_) ? -gap.imag / beta : Value()};
    const Element one = math::cast({int32, builder_.bits(ir::Type::i32, 1)}, dtype_);
    const Element inverse = math::select(is_done, zero(), quotient(one, gap));
    each_row(
        [&](Value row, Value live) {
          const Element x = math::multiply_add(inverse, scaled(get(of_r, column_, row, live)), zero());
          return math::select(row > column_, x, math::select(row == column_, one, zero()));
        },
        [&](Value row, const Element& x, Value live) { set(of_reflectors, row, x, live); });
    builder_.full_barrier();
    scope_.write(2, factor_at(column_), math::select(is_done, zero(), factor), builder_.x() == 0);
    set(of_r, column_, math::select(is_done, head, {dtype_, beta / scale, zero().imag}), builder_.x() == 0);
  }

  Element zero() const { return sums_.at(sums_.zeros(builder_, 1), 0); }

  Scope& scope_;
  ir::Builder& builder_;
  const ReflectWords& words_;
  int unroll_;
  int team_ = builder_.program().team;
  DType dtype_ = scope_.output_type(0);
  Sums sums_{dtype_};
  std::array<Value, 2> task_ = scope_.divide(builder_.y(), words_.by_columns);
  Value column_ = scope_[words_.step] + 1 + task_[1];
};

class Qr {
 public:
  Qr(const Machine& machine, const Matrices& matrices, std::int64_t kept)
      : steps_(machine, matrices,
               matrices.batch * std::max(matrices.columns, kept) * (matrices.pitch + block_reflectors)),
        matrices_(matrices),
        kept_(kept),
        count_(std::min(matrices.rows, matrices.columns)),
        r_{of_r, matrices.columns * matrices.pitch, matrices.pitch},
        reflectors_{of_reflectors, r_.batch_stride, matrices.pitch} {}

  Passes passes() && {
    const std::int64_t pitch = matrices_.pitch;
    for (std::int64_t first = 0; first < count_; first += block_reflectors) {
      reflect(first, -1, Reflection::makes);
      // Drivers that imitate a GPU take minutes to compile barriers in a branch.
      const bool is_imitated = steps_.machine.kind == Machine::Kind::threads;
      for (std::int64_t step = 0; step + 1 < width_at(first); ++step) {
        reflect(first, step, is_imitated ? Reflection::applies : Reflection::both);
        if (is_imitated) reflect(first, step, Reflection::makes);
      }
      const std::int64_t next = first + width_at(first);
      apply(first, r_.from(next, first), matrices_.columns - next, true);
    }
    for (std::int64_t first = (count_ - 1) / block_reflectors * block_reflectors; first >= 0; first -= block_reflectors)
      apply(first, Region{of_q, kept_ * pitch, pitch}.from(first, first), kept_ - first, false);
    const auto stack = [&](std::int64_t lines, std::int64_t length, int starts_as = -1) {
      return Routine::Output{steps_.dtype, {steps_.batch, lines, length}, false, starts_as};
    };
    const std::int64_t width = width_at(0);
    steps_.passes.outputs = {stack(matrices_.columns, pitch, 0),
                             stack(kept_, pitch, 1),
                             stack(matrices_.columns, pitch),
                             stack(1, count_),
                             stack(width, width),
                             stack(width, std::max(matrices_.columns, kept_)),
                             stack(1, most_parts_[0]),
                             stack(1, most_parts_[1])};
    return std::move(steps_.passes);
  }

 private:
  std::int64_t width_at(std::int64_t first) const { return std::min<std::int64_t>(count_ - first, block_reflectors); }

  void reflect(std::int64_t first, std::int64_t step, Reflection stage) {
    const Machine& machine = steps_.machine;
    const std::int64_t columns = stage == Reflection::makes ? 1 : width_at(first) - step - 1;
    const std::int64_t height = matrices_.rows - first;
    Routine routine = steps_.routine("reflect");
    const int unroll = machine.has_warps() ? power_of_two_from(ceil_div(height, sum_chains), 2, 8) : 1;
    routine.depends_on(stage, unroll);
    routine.team = machine.is_host() || machine.team_threads() < sum_chains / 4 ? sum_lanes : sum_chains;
    routine.group = machine.is_host() ? 0 : routine.team == sum_lanes ? 1 : itemsize(steps_.dtype) == 4 ? 4 : 2;
    routine.grid = {routine.team, steps_.batch * columns};
    routine.work = 2 * routine.grid.y * (height + 256);
    const ReflectWords words{{routine, machine, r_.from(first, first)},
                             routine.index(height, 4),
                             routine.index(step),
                             routine.index(first),
                             routine.index(count_),
                             routine.divisor(columns)};
    routine.body = [words, stage, unroll](Scope& scope) { Reflecting(scope, words, unroll).run(stage); };
    steps_.passes.add(std::move(routine), {},
                      {steps_.operand(r_), steps_.operand(reflectors_), {of_factors, steps_.dtype}});
  }

  /// Stores, packed, the block's conjugate reflectors times so many `columns`.
  Region project(std::int64_t first, const Region& source, std::int64_t columns, QrBuffer buffer) {
    const std::int64_t size = width_at(first) * columns;
    const Region target{buffer, size, columns};
    const Region block = reflectors_.from(first, first);
    Product product =
        steps_.product(target, block, source.transposed(), {width_at(first), columns, matrices_.rows - first});
    product.conjugates_left = true;
    std::int64_t parts = part_count(product.sizes, steps_.tiles_for(product));
    // The parts go back and forth between two buffers.
    const auto place_for = [&](int turn) {
      if (parts == 1) return target;
      most_parts_[turn % 2] = std::max(most_parts_[turn % 2], parts * size);
      return Region{of_parts + turn % 2, size, columns};
    };
    Region place = place_for(0);
    steps_.multiply(product, place, block, source);
    for (int turn = 1; parts > 1; ++turn) {
      Routine adding = add_parts(steps_.machine, std::exchange(parts, ceil_div(parts, total_fan)), steps_.batch * size);
      const Region from = std::exchange(place, place_for(turn));
      steps_.passes.add(std::move(adding), {steps_.operand(from)}, {steps_.operand(place)});
    }
    return target;
  }

  /// Applies a block of Q, or of its adjoint, to so many `columns`.
  void apply(std::int64_t first, const Region& target, std::int64_t columns, bool is_adjoint) {
    if (columns == 0) return;
    const std::int64_t width = width_at(first);
    const Region block = reflectors_.from(first, first);
    const Region gram = project(first, block, width, of_gram);
    const Region shares = project(first, target, columns, of_shares);
    const Region factors{of_factors, count_, 1, 1, first};
    if (is_adjoint) {
      steps_.solve(gram, shares, width, columns, Diagonal::multiplies_by_conjugate, factors);
    } else {
      steps_.solve(gram.upside_down(width).transposed().upside_down(width).transposed(), shares.upside_down(width),
                   width, columns, Diagonal::multiplies, factors.upside_down(width));
    }
    steps_.subtract(target, shares.transposed(), block, {columns, matrices_.rows - first, width});
  }

  Steps steps_;
  Matrices matrices_;
  std::int64_t kept_;
  std::int64_t count_;  // Of the reflectors.
  Region r_;
  Region reflectors_;
  std::array<std::int64_t, 2> most_parts_{1, 1};
};

}  // namespace

Passes qr_passes(const Machine& machine, const Matrices& matrices, std::int64_t kept) {
  return Qr(machine, matrices, kept).passes();
}

}  // namespace isobit::kernels
