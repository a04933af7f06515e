#include "kernels/image/regions.hpp"

#include "kernels/image/border.hpp"

namespace isobit::kernels {
namespace {

using ir::Type;

enum RunInput : int { run_bits, run_starts, runs_before, run_table, run_marks };

Value ones_in(Value bits) { return convert(count_ones(bits), Type::i32); }

/// The bits of a word up to that of `position`, and that one.
Value bits_through(Value position) { return (2 << convert(position & (word_bits - 1), Type::u32)) - 1; }

/// Parents only ever move to earlier runs of the same region, so a value that is out of date is still a good one.
class Forest {
 public:
  Forest(const Scope& scope, bool reads_atomically)
      : builder_(scope.builder), gaps_(scope.output(0)), reads_atomically_(reads_atomically) {}

  /// Each run on the way is moved to its grandparent, which keeps the paths short.
  Value root(Value run, Value live) const {
    const ir::Variable child(run);
    const ir::Variable above(parent(run, live));
    builder_.loop(INT32_MAX, [&](Value) {
      const Value own = child.get();
      const Value middle = above.get();
      const Value climbs = own != middle;
      builder_.exit_unless(climbs);
      const Value top = parent(middle, climbs);
      builder_.atomic_max(gaps_, own, own - top, top != middle);
      child.set(select(top == middle, top, middle));
      above.set(top);
    });
    return above.get();
  }

  /// If another lane has given the later root a parent meanwhile, that parent is joined next.
  void join(Value a, Value b, Value live) const {
    const ir::Variable first(select(live, a, 0));
    const ir::Variable second(select(live, b, 0));
    builder_.loop(INT32_MAX, [&](Value) {
      const Value differ = first.get() != second.get();
      builder_.exit_unless(differ);
      const Value ours = root(first.get(), differ);
      const Value theirs = root(second.get(), differ);
      const Value earlier = min(ours, theirs);
      const Value later = max(ours, theirs);
      const Value old = builder_.fetch_max(gaps_, later, later - earlier, later != earlier);
      first.set(select((later != earlier) & (old != 0), later - old, earlier));
      second.set(earlier);
    });
  }

 private:
  /// The run itself where the mask fails.
  Value parent(Value run, Value live) const {
    const Value gap = reads_atomically_ ? builder_.fetch_max(gaps_, run, 0, live) : builder_.load(gaps_, run, live);
    return select(live, run - gap, run);
  }

  ir::Builder& builder_;
  int gaps_;
  bool reads_atomically_;  // OpenCL defines no other read of what is being written.
};

/// A routine with a lane for each of so many things.
Routine over_forest(std::string_view name, const Machine& machine, const Bitmap& bitmap, std::int64_t lanes) {
  Routine routine(name, bitmap.words() * word_bits);
  routine.group = machine.is_host() ? 8 : 1;
  routine.grid = {ceil_div(lanes, routine.group) * routine.group, 1};
  routine.work = bitmap.words() * 200;
  return routine;
}

}  // namespace

Routine pack_bits(const Machine& machine, std::int64_t words, int planes) {
  Routine routine("pack_bits", words * word_bits);
  routine.input(0).dtype = uint32;
  routine.grid = {words, 1};
  routine.work = words * 16 * planes;
  routine.outputs.assign(planes, {uint32, {words}});
  routine.body = [run = machine.is_host() ? 8 : 4](Scope& scope) {
    const Value word = scope.builder.x();
    std::vector<Value> fours;
    for (int i = 0; i < 8; i += run)
      std::ranges::copy(scope.builder.load_run(scope.input(0), word * 8 + i, run), std::back_inserter(fours));
    for (int plane = 0; plane < scope.outputs(); ++plane) {
      const auto bits = [&](int i) { return (fours[i] >> plane) & 0x01010101; };
      Value all = like(fours[0], 0);
      // The product moves bits 0 and 4 of each byte n to bits 24 + n and 28 + n, with no carry.
      for (int i = 0; i < 8; i += 2) all = all | ((((bits(i) | (bits(i + 1) << 4)) * 0x01020408) >> 24) << (4 * i));
      scope.write(plane, word, {uint32, all});
    }
  };
  return routine;
}

Routine join_runs(const Machine& machine, const Bitmap& bitmap, std::int64_t neighbours, bool has_seeds) {
  Routine routine = over_forest("join_runs", machine, bitmap, bitmap.words());
  routine.depends_on(bitmap.has_runs, has_seeds);
  routine.outputs = {{int32, {bitmap.table_size()}, true}};
  const Word words = routine.index(bitmap.words());
  const Word count = routine.index(neighbours);
  routine.body = [=, has_runs = bitmap.has_runs, kind = machine.kind](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Forest forest(scope, kind == Machine::Kind::threads);
    const auto at = [&](int input, Value word) {
      const Value inside = is_within(word, scope[words]);
      return select(inside, scope.read(input, word, inside).real, 0);
    };
    // Each bit of the result is the one that lies `step` after it.
    const auto shifted = [&](int input, Value word, Value step) {
      const Value own = at(input, word);
      const Value side = at(input, word + step);
      // Constant shifts would compile to a funnel shift, which Oclgrind cannot run.
      const Value kept = own << convert(step < 0, Type::u32) >> convert(step > 0, Type::u32);
      return kept | select(step < 0, side >> 31, select(step > 0, side << 31, 0));
    };
    const Value word = builder.x();
    const Value bits = at(run_bits, word);
    const Value starts = at(run_starts, word);
    const Value before = at(runs_before, word);
    // Joins the run of each of `links` to the one that so many runs and starts come up to.
    const auto join_each = [&](Value links, Value other_before, Value other_starts) {
      const ir::Variable left(has_runs ? links & ~(links << 1) : links);
      builder.loop(word_bits, [&](Value) {
        const Value rest = left.get();
        builder.exit_unless(rest != 0);
        const Value through = rest ^ (rest - 1);
        forest.join(before + ones_in(starts & through), other_before + ones_in(other_starts & through), rest != 0);
        left.set(rest & ~through);
      });
    };
    if (has_seeds) join_each(at(run_marks, word), like(before, 0), like(starts, 0));
    builder.loop(scope[count], [&](Value i) {
      const auto field = [&](int number) { return scope.read(run_table, 3 * i + number).real; };
      const Value other = word - field(0);
      const Value step = field(1);
      Value links = bits & shifted(run_bits, other, step);
      if (has_runs) {
        // A link is left out where the pixel beside it has one between the same runs.
        const Value goes_on = select(step == 0, (at(run_bits, word - 1) & at(run_bits, other - 1)) >> 31, 0);
        const Value implied = select(field(2) != 0, at(run_bits, other) | shifted(run_bits, word, step), 0);
        links = links & ~(implied | (goes_on * (links & ~(links + 1))));
      }
      const Value moved = select(step < 0, -ones_in(at(run_starts, other - 1) >> 31),
                                 select(step > 0, ones_in(at(run_starts, other) & 1), 0));
      join_each(links, at(runs_before, other) + moved, shifted(run_starts, other, step));
    });
  };
  return routine;
}

Routine resolve_runs(const Machine& machine, const Bitmap& bitmap, bool has_roots) {
  Routine routine = over_forest("resolve_runs", machine, bitmap, bitmap.table_size());
  routine.depends_on(has_roots);
  routine.outputs = {{.dtype = int32, .shape = {bitmap.table_size()}, .starts_as = 0}, {int32, {bitmap.table_size()}}};
  const Word words = routine.index(bitmap.words());
  routine.body = [=, kind = machine.kind](Scope& scope) {
    const Value run = scope.builder.x();
    const Value live = run <= scope.read(1, scope[words]).real;
    scope.builder.branch(live, [&] {
      const Value root = Forest(scope, kind == Machine::Kind::threads).root(run, live);
      const auto number = [&] {
        const Value earlier = scope.read(2, root >> 5).real & (bits_through(root) >> 1);
        return scope.read(3, root >> 5).real + ones_in(earlier);
      };
      scope.write(1, run, {int32, has_roots ? number() : convert(root == 0, Type::i32)});
    });
  };
  return routine;
}

Routine paint_runs(const Machine& machine, const Bitmap& bitmap, bool has_marks) {
  Routine routine("paint_runs", bitmap.words() * word_bits);
  const bool is_host = machine.is_host();
  const int lanes = routine.group = machine.vector_bytes / 4;
  // On the host a group paints a whole word, so that it looks at the word once.
  const int span = is_host ? word_bits : lanes;
  routine.depends_on(has_marks);
  routine.grid = {ceil_div(bitmap.columns, span) * lanes, bitmap.rows};
  routine.work = bitmap.rows * bitmap.columns * 16;
  routine.outputs = {{has_marks ? uint8 : int32, {bitmap.rows, bitmap.columns}}};
  const Word columns = routine.index(bitmap.columns, is_host ? 1 : lanes);
  const Word row_words = routine.index(bitmap.row_words());
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value start = group_start(builder, lanes) * (span / lanes);
    const Value lane = builder.x() & (lanes - 1);
    const auto word = [&](int input) { return scope.read(input, builder.y() * scope[row_words] + (start >> 5)).real; };
    const auto run_at = [&](Value bit) { return word(runs_before) + ones_in(word(run_starts) & bits_through(bit)); };
    // `found(first)` gives the values of the runs at the lanes' bits, which start from that one.
    const auto paint = [&](const std::function<Value(Value)>& found) {
      for (int i = 0; i < span; i += lanes) {
        const Value first = is_host ? scope.index(i) : start & (word_bits - 1);
        const auto has_bit = [&](int input) { return (word(input) & (1 << convert(first + lane, Type::u32))) != 0; };
        Value value = select(has_bit(run_bits), found(first), 0);
        if (has_marks) value = select((value != 0) | has_bit(run_marks), like(value, 255), 0);
        const Value x = start + i + lane;
        scope.write(0, builder.y() * scope[columns] + x, {int32, value}, x < scope[columns]);
      }
    };
    if (!is_host) return paint([&](Value first) { return scope.read(run_table, run_at(first + lane)).real; });
    const auto of_one_run = [&] { paint([&](Value) { return scope.read(run_table, run_at(scope.index(31))).real; }); };
    // The runs of a vector's pixels are neighbours in the table.
    const auto of_several = [&] {
      paint([&](Value first) {
        return permute(scope.read(run_table, run_at(first) + lane).real, run_at(first + lane) - run_at(first));
      });
    };
    // The starts, with that of a run which goes on from the word before.
    const Value firsts = word(run_starts) | (word(run_bits) & 1);
    builder.either((firsts & (firsts - 1)) == 0, of_one_run, of_several);
  };
  return routine;
}

}  // namespace isobit::kernels
