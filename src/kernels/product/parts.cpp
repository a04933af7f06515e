#include "kernels/product/parts.hpp"

namespace isobit::kernels {

int ProductTask::chunk() const {
  return tiles.kernel == ProductTiles::Kernel::tensor && is_half(sizes.dtype) ? tensor_chunk_terms : chunk_terms;
}

Blocks::Blocks(Routine& routine, const ProductTask& task, std::int64_t height, std::int64_t width, int alignment,
               std::int64_t stretch)
    : open_(task.open),
      part_bits_(log2_of(static_cast<int>(task.part_depth()))),
      has_parts_(task.sizes.depth > task.part_depth()),
      is_update_(task.sizes.is_update),
      subtracts_total_(task.sizes.subtracts_total()),
      is_upper_(task.sizes.is_upper),
      sums_(task.sums) {
  constexpr int most_band = 16;
  const ProductSizes& sizes = task.sizes;
  if (stretch == 0) stretch = task.part_depth();
  const std::int64_t down = ceil_div(sizes.rows, height);
  const std::int64_t across = ceil_div(sizes.columns, width);
  const std::int64_t stretches = ceil_div(sizes.depth, stretch);
  // Numbers run down a band of rows, and then across it. The last band may reach past the end.
  const std::int64_t bands = across == 1 ? 1 : ceil_div(down, most_band);
  const std::int64_t band = ceil_div(down, bands);
  count_ = sizes.batch * stretches * bands * band * across;
  routine.depends_on(has_parts_, part_bits_, is_update_, subtracts_total_, is_upper_);
  sizes_ = {routine.index(sizes.rows, alignment), routine.index(sizes.columns, alignment),
            routine.index(sizes.depth, alignment)};
  steps_ = {routine.index(height, alignment), routine.index(width, alignment), routine.index(stretch, alignment)};
  const Shape& shape = routine.outputs[0].shape;
  part_rows_ = routine.index(has_parts_ && routine.fuses_output()
                                 ? element_count(Extents(shape).first(shape.size() - routine.row_axes).subspan(1))
                                 : 0);
  by_band_ = routine.divisor(band);
  by_across_ = routine.divisor(across);
  by_bands_ = routine.divisor(bands);
  by_stretches_ = routine.divisor(stretches);
}

Block Blocks::open(Scope& scope, Value number) const {
  const auto [strip, row] = scope.divide(number, by_band_);
  const auto [bands, column] = scope.divide(strip, by_across_);
  const auto [sheet, band] = scope.divide(bands, by_bands_);
  const auto [product, stretch] = has_parts_ ? scope.divide(sheet, by_stretches_) : std::array{sheet, scope.index(0)};
  Block block{open_(scope, product),
              (band * scope[by_band_.value] + row) * scope[steps_[0]],
              column * scope[steps_[1]],
              stretch * scope[steps_[2]],
              scope[sizes_[2]],
              scope[sizes_[0]],
              scope[sizes_[1]],
              {},
              {},
              {}};
  if (has_parts_) block.end = min(block.end, block.first + scope[steps_[2]]);
  if (is_upper_) block.top = select(block.left + scope[steps_[1]] <= block.top, block.rows, block.top);
  const auto negated_result = [this, &scope, access = block.access](Values& sums, Value down, Value across,
                                                                    Value mask) {
    const Element old = math::load(scope.builder, sums_.dtype(), scope.output(0), access.target(0, down, across), mask);
    for (int i = 0; i < sums_.parts(); ++i) sums.push_back(-(i == 0 ? old.real : old.imag));
  };
  block.start = [this, &scope](Values& sums, Value, Value, Value) {
    sums = appended(std::move(sums), sums_.zeros(scope.builder, 1));
  };
  if (is_update_) (subtracts_total_ ? block.last_term : block.start) = negated_result;
  block.finish = [this, &scope, access = block.access](Value down, Value across, Value depth, const Element& total,
                                                       Value mask) {
    // The first total is added to +0 too, so a sum that underflowed to -0 loses its sign.
    const auto signless = [&](Value part) { return !part.present() ? part : is_update_ ? 0 - part : part + 0; };
    const Element result{total.dtype, signless(total.real), signless(total.imag)};
    const Value part = has_parts_ ? depth >> part_bits_ : scope.index(0);
    if (access.target) return scope.write(0, access.target(part, down, across), result, mask);
    const std::array<Value, 2> at = access.place(down, across);
    scope.finish(part * scope[part_rows_] + at[0], at[1], result, mask);
  };
  return block;
}

Values sum_slices(ir::Builder& builder, const ProductTask& task, const Block& block, const Values& start, bool is_local,
                  const Values& carried, const std::function<void(Value, Values&, Values&)>& slice) {
  const Value slices = select(block.top < block.rows, block.steps(task.tiles.slice), 0);
  // Returns the sums, and leaves what is carried in `state`.
  const auto chain = [&](Value first, Value length, Values& state) {
    const Values last = iterate(length, appended(start, state), [&](Value number, Values sums) {
      Values rest = cut_off(sums, start.size());
      slice(first + number, sums, rest);
      return appended(sums, rest);
    });
    Values sums = last;
    state = cut_off(sums, start.size());
    return sums;
  };
  Values state = carried;
  if (!task.has_totals()) return chain(like(slices, 0), slices, state);

  const int team = builder.program().team;
  const int buffer = is_local ? builder.local_buffer(start[0].type(), static_cast<int>(start.size()) * team) : -1;
  const auto kept = [&](const Values& totals) {
    for (int i = 0; is_local && i < std::ssize(totals); ++i) builder.store(buffer, builder.x() + i * team, totals[i]);
    return is_local ? Values() : totals;
  };
  const auto taken = [&](Values totals) {
    for (int i = 0; is_local && i < std::ssize(start); ++i)
      totals.push_back(builder.load(buffer, builder.x() + i * team));
    return totals;
  };
  const int each = task.chunk() / task.tiles.slice;
  Values last = iterate(block.steps(task.chunk()), appended(state, kept(start)), [&](Value chunk, Values before) {
    const Values totals = cut_off(before, carried.size());
    const Values sums = chain(chunk * each, min(slices - chunk * each, each), before);
    return appended(before, kept(Sums::plus(taken(totals), sums)));
  });
  return taken(cut_off(last, carried.size()));
}

TilePlace::TilePlace(ir::Builder& builder, int across) {
  const Value thread = builder.x() >> log2_of(thread_lanes);
  const Value warp = thread >> log2_of(ir::warp_threads);
  const int warps_across = across / 8;
  row = (warp >> log2_of(warps_across)) * 4 + ((thread >> 3) & 2) + (thread & 1);
  column = ((warp & (warps_across - 1)) * 8 + ((thread >> 1) & 7)) * thread_lanes + (builder.x() & (thread_lanes - 1));
}

Conveyor::Conveyor(ir::Builder& builder, Sums sums, FactorReader factor, bool along_depth, int lines, int slice,
                   Value first, Value extent)
    : sums_(sums), factor_(std::move(factor)), first_(first), extent_(extent) {
  const int team = builder.program().team;
  const int fast = along_depth ? slice : lines;
  for (int start = 0; start < lines * slice; start += team) {
    // What all of a thread's spots share stays apart from the constants, so that it takes one register.
    Spot spot{(builder.x() & (fast - 1)) + start % fast, (builder.x() >> log2_of(fast)) + start / fast,
              start + team > lines * slice ? builder.x() < lines * slice - start : Value()};
    if (along_depth) std::swap(spot.line, spot.k);
    spots_.push_back(spot);
  }
}

void Conveyor::fetch(Value depth, Value end, Values& registers) const {
  for (const Spot& spot : spots_) {
    const Value line = first_ + spot.line;
    const Value k = depth + spot.k;
    sums_.append(registers, factor_.read(line, k, both((line < extent_) & (k < end), spot.live)));
  }
}

void Conveyor::prefetch(Value depth, Value end) const {
  for (const Spot& spot : factor_.at ? spots_ : std::vector<Spot>()) {
    const Value line = first_ + spot.line;
    const Value k = depth + spot.k;
    line.builder().prefetch(factor_.buffer, factor_.at(line, k), both((line < extent_) & (k < end), spot.live));
  }
}

void Conveyor::deliver(const Values& registers, int& next, const Plane& plane,
                       const std::function<Value(Value, Value)>& at) const {
  for (const Spot& spot : spots_) plane.store(at(spot.line, spot.k), sums_.at(registers, next++), spot.live);
}

Routine add_parts(const Machine& machine, std::int64_t parts, std::int64_t results) {
  Routine routine("add_parts", machine.is_host() ? INT64_MAX : (parts + total_fan) * results);
  routine.grid = {results, ceil_div(parts, total_fan)};
  routine.work = 2 * parts * results;
  // Few results leave a GPU waiting for its loads, so each gets a thread, which has many in flight.
  const int unroll = machine.has_warps() ? power_of_two_from(parts / 2 + 1, 1, 16) : 1;
  routine.depends_on(unroll);
  routine.group = machine.is_host() || results >= std::int64_t{2048} * machine.processors ? 0 : 1;
  const Word count = routine.index(parts);
  const Word size = routine.index(results, 4);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Sums sums(scope.input_type(0));
    const Value first = builder.y() * total_fan;
    const auto step = [&](Value part, const Values& totals) {
      Values next;
      sums.append(next, scope.read(0, (first + part) * scope[size] + builder.x()));
      return Sums::plus(totals, next);
    };
    const Values total = iterate(min(scope[count] - first, total_fan), sums.zeros(builder, 1), step, unroll);
    scope.write(0, builder.y() * scope[size] + builder.x(), sums.at(total, 0));
  };
  return routine;
}

}  // namespace isobit::kernels
