// A result takes its terms in the row-major order of the signal. They come in runs, each from one row of the weights.
// A term that lies outside the signal is left out: a zero in its place would spread an infinite weight.
#include "kernels/signal/sliding.hpp"

#include "kernels/image/border.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

/// The most terms of a run, and of a chain of FMAs.
constexpr std::int64_t longest_run = 256;
/// Parts are made until there are about so many sums.
constexpr std::int64_t enough_sums = 1 << 18;
constexpr int longest_unrolled_row = 16;

class SlidingSums {
 public:
  SlidingSums(Routine& routine, const Machine& machine, const Sliding& sliding)
      : dtype_(sliding.working), slides_(machine.vector_bytes != 32) {
    std::int64_t samples = 1;
    std::int64_t weights = 1;
    std::int64_t results = 1;
    for (const SlidingAxis& axis : sliding.axes) {
      axes_.push_back({routine.index(axis.signal), routine.index(axis.start - axis.weights + 1),
                       routine.divisor(axis.weights), routine.divisor(axis.count)});
      samples *= axis.signal;
      weights *= axis.weights;
      results *= axis.count;
    }
    const SlidingAxis& last = sliding.axes.back();
    const std::int64_t runs = weights / last.weights * ceil_div(last.weights, longest_run);
    is_one_chain_ = weights <= longest_run;
    is_unrolled_ = last.weights <= longest_unrolled_row;
    block_ = is_unrolled_ ? static_cast<int>(last.weights) : 8;
    const std::int64_t runs_a_part = is_one_chain_ ? runs : ceil_div(runs, ceil_div(enough_sums, results));
    const std::int64_t parts = ceil_div(runs, runs_a_part);
    runs_ = routine.index(runs);
    runs_a_part_ = routine.index(runs_a_part);
    runs_a_row_ = routine.divisor(ceil_div(last.weights, longest_run));
    batch_ = routine.divisor(sliding.batch);
    signal_step_ = routine.index(sliding.is_batched[0] ? samples : 0);
    signal_size_ = routine.index(samples * (sliding.is_batched[0] ? sliding.batch : 1));
    weights_step_ = routine.index(sliding.is_batched[1] ? weights : 0);
    last_weight_ = routine.index(weights - 1);

    const int lanes = machine.vector_bytes / std::max<int>(4, static_cast<int>(itemsize(dtype_)));
    group_ = !machine.is_host() ? 4 : last.count <= lanes ? lanes : 4 * lanes;
    routine.depends_on(dtype_, slides_, is_one_chain_, is_unrolled_, block_);
    routine.group = group_;
    routine.grid = {ceil_div(last.count, group_) * group_, parts * sliding.batch * (results / last.count)};
    routine.work = static_cast<std::int64_t>(
        std::min(0x1p62, 4.0 * static_cast<double>(sliding.batch * results) * static_cast<double>(weights + 4)));
    routine.outputs = {{dtype_, {parts, sliding.batch * results}}};
  }

  void operator()(Scope& scope) const {
    ir::Builder& builder = scope.builder;
    const std::size_t leading = axes_.size() - 1;
    Value rest = builder.y();
    const Values place = digits(scope, rest, &Axis::count);
    const std::array part_and_entry = scope.divide(rest, batch_);
    const Value entry = part_and_entry[1];
    const Value first_run = part_and_entry[0] * scope[runs_a_part_];
    const Sum total(builder, dtype_);

    builder.loop(min(scope[runs_a_part_], scope[runs_] - first_run), [&](Value turn) {
      const std::array row_and_run = scope.divide(first_run + turn, runs_a_row_);
      Value window_row = row_and_run[0];
      const Values offset = digits(scope, window_row, &Axis::weights);
      Value row = scope.index(0);
      Value has_row = builder.bits(ir::Type::b1, 1);
      for (std::size_t i = 0; i < leading; ++i) {
        const Value position = place[i] + scope[axes_[i].lead] + offset[i];
        has_row = has_row & is_within(position, scope[axes_[i].signal]);
        row = row * scope[axes_[i].signal] + position;
      }
      const Axis& last = axes_.back();
      const Value done = row_and_run[1] * longest_run;
      const Run run{
          entry * scope[signal_step_] + row * scope[last.signal], scope[last.lead] + done,
          entry * scope[weights_step_] + scope[last_weight_] - (row_and_run[0] * scope[last.weights.value] + done),
          min(scope[last.weights.value] - done, longest_run)};
      if (is_one_chain_) return add_run(scope, run, has_row, total);
      const Sum chain(builder, dtype_);
      add_run(scope, run, has_row, chain);
      const Element sum = total.get();
      const Element more = chain.get();
      total.set({dtype_, sum.real + more.real, is_complex(dtype_) ? sum.imag + more.imag : Value()});
    });
    const Value width = scope[axes_.back().count.value];
    scope.write(0, builder.y() * width + builder.x(), total.get(), builder.x() < width);
  }

 private:
  struct Axis {
    Word signal;
    Word lead;  ///< From a result's position to that of its first term.
    Divisor weights;
    Divisor count;
  };

  struct Run {
    Value row;     ///< Where the signal's row starts.
    Value lead;    ///< From a lane to the column of its first term.
    Value weight;  ///< Of that term. The later ones descend.
    Value count;
  };

  class Sum {
   public:
    Sum(ir::Builder& builder, DType dtype)
        : dtype_(dtype), real_(builder.typed(math::lane_type(dtype), 0)), imag_(real_.get()) {}
    Element get() const { return {dtype_, real_.get(), is_complex(dtype_) ? imag_.get() : Value()}; }
    void set(const Element& element) const {
      real_.set(element.real);
      if (is_complex(dtype_)) imag_.set(element.imag);
    }

   private:
    DType dtype_;
    ir::Variable real_;
    ir::Variable imag_;
  };

  /// Takes a position along each axis but the last out of `index`.
  Values digits(const Scope& scope, Value& index, Divisor Axis::*extent) const {
    Values found(axes_.size() - 1);
    for (std::size_t i = found.size(); i-- > 0;) {
      const std::array split = scope.divide(index, axes_[i].*extent);
      index = split[0];
      found[i] = split[1];
    }
    return found;
  }

  void add_run(const Scope& scope, const Run& run, Value has_row, const Sum& sum) const {
    ir::Builder& builder = scope.builder;
    const Value length = scope[axes_.back().signal];
    const Value x = group_start(builder, group_);
    const Value low = x + run.lead;
    const Value high = min(x + group_, scope[axes_.back().count.value]) + run.lead + run.count - 1;
    const Value column = builder.x() + run.lead;
    const auto sample = [&](Value term, Value mask) {
      return math::cast(scope.read(0, run.row + column + term, mask), dtype_);
    };
    const auto with = [&](Value term, const Element& value, const Element& before, Value is_there) {
      const Element after = math::multiply_add(math::cast(scope.read(1, run.weight - term), dtype_), value, before);
      return is_there.present() ? math::select(is_there, after, before) : after;
    };
    const auto add_block = [&](Value first, int count, bool is_inside) {
      Element after = sum.get();
      for (int i = 0; i < count; ++i) {
        const int lanes = slides_ ? i % group_ : 0;
        Element value = sample(first + (i - lanes), {});
        if (lanes != 0) {
          const Element next = sample(first + (i - lanes + group_), {});
          value = {dtype_, slide(value.real, next.real, lanes),
                   is_complex(dtype_) ? slide(value.imag, next.imag, lanes) : Value()};
        }
        after = with(first + i, value, after, is_inside ? Value() : is_within(column + first + i, length));
      }
      sum.set(after);
    };
    const auto in_blocks = [&](bool is_inside) {
      if (is_unrolled_) return add_block(scope.index(0), block_, is_inside);
      builder.loop(run.count >> 3, [&](Value turn) { add_block(turn * block_, block_, is_inside); });
      builder.loop(run.count & 7, [&](Value turn) { add_block((run.count & -8) + turn, 1, is_inside); });
    };
    const auto with_masked_loads = [&] {
      builder.loop(run.count, [&](Value term) {
        const Value is_there = is_within(column + term, length);
        sum.set(with(term, sample(term, is_there), sum.get(), is_there));
      });
    };
    // A group may read past the ends of its row, but not past those of the buffer.
    const Value can_read = (run.row + low >= 0) & (run.row + low + run.count + 2 * group_ <= scope[signal_size_]);
    builder.either(
        has_row & (low >= 0) & (high <= length) & can_read, [&] { in_blocks(true); },
        [&] {
          builder.branch(has_row & (high > 0) & (low < length), [&] {
            builder.either(
                can_read, [&] { in_blocks(false); }, with_masked_loads);
          });
        });
  }

  DType dtype_;
  bool slides_;  // Neighbouring terms share their loads. AVX2 is quicker loading again.
  bool is_one_chain_;
  bool is_unrolled_;
  int block_;
  int group_;
  std::vector<Axis> axes_;
  Word runs_;
  Word runs_a_part_;
  Divisor runs_a_row_;
  Divisor batch_;
  Word signal_step_;
  Word signal_size_;
  Word weights_step_;
  Word last_weight_;
};

}  // namespace

Routine sliding_sums(const Machine& machine, const Sliding& sliding) {
  double reach = 1;
  for (const SlidingAxis& axis : sliding.axes) reach *= static_cast<double>(axis.signal + axis.weights + axis.count);
  Routine routine("convolve", static_cast<std::int64_t>(
                                  std::min(0x1p62, static_cast<double>(sliding.batch) * (reach + 2 * enough_sums))));
  routine.body = SlidingSums(routine, machine, sliding);
  return routine;
}

}  // namespace isobit::kernels
