#include "kernels/image/window.hpp"

namespace isobit::kernels {
namespace {

constexpr int loop_group = 32;

}  // namespace

Line Tile::row(Value number) const {
  Line line;
  for (int part = 0; part < parts_; ++part) line.push_back(load_(number, part * group_));
  return line;
}

Value Tile::pixel(Value row, int column) const {
  return loads_again_ ? load_(row, lead_ + column * channels_) : at(this->row(row), column);
}

Line Tile::moved(const Line& line, int columns) const { return moved_by(line, columns * channels_); }

Line Tile::moved_by(const Line& line, int lanes) const {
  Line result;
  const auto part = [&](int number) { return line[std::min(number + lanes / group_, parts_ - 1)]; };
  for (int i = 0; i < parts_; ++i)
    result.push_back(lanes % group_ == 0 ? part(i) : slide(part(i), part(i + 1), lanes % group_));
  return result;
}

/// Writes a formula twice: for tiles whose windows lie inside the image, and for the others.
class Tiler {
 public:
  Tiler(Routine& routine, const Filtering& filtering, int height, int group)
      : window_(filtering.window),
        working_(filtering.working),
        is_constant_(filtering.mode == Border::constant),
        prefetches_(filtering.machine.has_warps()),
        slides_slowly_(filtering.machine.is_host() && filtering.machine.vector_bytes == 32),
        rows_(routine, filtering.images.height, filtering.mode),
        columns_(routine, filtering.images.width, filtering.mode),
        row_length_(routine.index(filtering.images.row_length(), filtering.machine.is_host() ? 1 : group)),
        size_(routine.index(filtering.images.size())),
        fill_(routine.number(filtering.working, filtering.fill)),
        tiles_(routine.divisor(ceil_div(filtering.images.height, height))) {
    const int channels = filtering.images.channels;
    // A GPU reads only aligned vectors.
    start_ = window_.left * channels;
    if (!filtering.machine.is_host()) start_ = static_cast<int>(ceil_div(start_, group)) * group;
    tile_.height_ = height;
    tile_.group_ = group;
    tile_.channels_ = channels;
    tile_.lead_ = start_ - window_.left * channels;
    tile_.parts_ = 1 + static_cast<int>(ceil_div(tile_.lead_ + (window_.columns - 1) * channels, group));
    routine.depends_on(window_, working_, height, channels);
  }

  void write(Scope& scope, const TileFormula& formula) const {
    const auto [image, number] = scope.divide(scope.builder.y(), tiles_);
    const Value first = number * tile_.height_;
    const Value above = image * scope[rows_.extent];
    const Value x = group_start(scope.builder, tile_.group_);
    const Value last_row = first + (tile_.height_ + window_.rows - window_.top - 2);
    const int reach = tile_.group_ + (window_.columns - 1 - window_.left) * tile_.channels_;
    const Value is_interior =
        (x >= start_) & (x + reach <= scope[row_length_]) & (first >= window_.top) & (last_row < scope[rows_.extent]) &
        ((above + last_row) * scope[row_length_] + x + (tile_.parts_ * tile_.group_ - start_) <= scope[size_]);
    scope.builder.either(
        is_interior, [&] { write_interior(scope, formula, above + first); },
        [&] { write_edge(scope, formula, above, first); });
  }

 private:
  Value pixel(const Scope& scope, Value index, Value mask = {}) const {
    return math::cast(scope.read(0, index, mask), working_).real;
  }

  void write_interior(Scope& scope, const TileFormula& formula, Value first) const {
    const auto index = [&](Value row, int lanes) {
      return (first + row) * scope[row_length_] + scope.builder.x() + lanes;
    };
    if (prefetches_ && !scope.is_fused(0)) {
      const auto ahead = static_cast<int>(ir::prefetched_bytes / itemsize(scope.input_type(0)));
      const Value is_there = index(tile_.height_, 0) < scope[size_] - ahead;
      for (int row = 0; row < tile_.height_; ++row) scope.builder.prefetch(scope.input(0), index(row, ahead), is_there);
    }
    Tile tile = tile_;
    tile.load_ = [&](Value row, int lanes) {
      return pixel(scope, index(like(first, row) - window_.top, lanes - start_));
    };
    tile.loads_again_ = slides_slowly_ && !scope.is_fused(0) && scope.input_type(0) == working_;
    tile.is_inside = [](int) { return Value(); };
    int row = 0;
    for (const Element& result : formula(scope, tile))
      scope.write(0, index(row++, 0), as_pixel(result, scope.output_type(0)));
  }

  void write_edge(Scope& scope, const TileFormula& formula, Value above, Value first) const {
    const Value x = scope.builder.x();
    const Value length = scope[row_length_];
    const int channels = tile_.channels_;
    Tile tile = tile_;
    tile.load_ = [&](Value row, int lanes) {
      const BorderedAxis::Place down = rows_.find(scope, first + (like(first, row) - window_.top));
      const Value row_start = (above + down.index) * length;
      const Value along = x + (lanes - start_);
      if (is_constant_) {
        const Value inside = down.inside & is_within(along, length);
        // AVX2 has no masks for narrow elements, so it reads on into the next row wherever there is one.
        const bool reads_on = slides_slowly_ && itemsize(scope.input_type(0)) < 4;
        const Value found =
            pixel(scope, row_start + along, reads_on ? is_within(row_start + along, scope[size_]) : inside);
        return select(inside, found, math::decode(working_, scope[fill_]).real);
      }
      // Division rounds towards zero, so it is done on a positive number.
      const Value column = channels == 1 ? along : (along + start_ * channels) / channels - start_;
      return pixel(scope, row_start + columns_.find(scope, column).index * channels +
                              (channels == 1 ? Value(0) : along - column * channels));
    };
    tile.is_inside = [&](int row) {
      return (first + row >= window_.top) & (first + (row + window_.rows - window_.top) <= scope[rows_.extent]) &
             (x >= window_.left * channels) & (x + (window_.columns - 1 - window_.left) * channels < length);
    };
    Value row = first;
    for (const Element& result : formula(scope, tile)) {
      scope.write(0, (above + row) * length + x, as_pixel(result, scope.output_type(0)),
                  (row < scope[rows_.extent]) & (x < length));
      row = row + 1;
    }
  }

  WindowShape window_;
  DType working_;
  bool is_constant_;
  bool prefetches_;     // A thread has no load in flight while it computes.
  bool slides_slowly_;  // AVX2 takes up to three shuffles, on the ports that multiply.
  BorderedAxis rows_;
  BorderedAxis columns_;
  Word row_length_;
  Word size_;
  Word fill_;
  Divisor tiles_;
  int start_;  // The lanes from a line's first pixel to the group's own.
  Tile tile_;
};

void tile_windows(Routine& routine, const Filtering& filtering, TileSize size, TileFormula formula) {
  const Machine& machine = filtering.machine;
  const Images& images = filtering.images;
  const int lane_bytes = ir::byte_width(math::lane_type(filtering.working));
  // Drivers that imitate a GPU compile long kernels very slowly.
  if (machine.kind == Machine::Kind::threads) size.rows = std::min(size.rows, 2);
  size = filtering.choose_tile(routine, filtering, size);
  const int height = size.rows;
  routine.group = machine.is_host() ? std::min(128, size.registers * machine.vector_bytes / lane_bytes) : 4;
  routine.strip = machine.is_host() ? 0 : 128;
  // Tiles take many registers, which small blocks share out with less waste.
  if (machine.has_warps() && images.row_length() > routine.strip / 2) routine.block = {ir::warp_threads, 4};
  routine.grid = {ceil_div(images.row_length(), routine.group) * routine.group,
                  images.count * ceil_div(images.height, height)};
  routine.work = images.size() * 2 * filtering.window.area();
  routine.outputs = {{filtering.result, {images.size()}}};
  const Tiler tiler(routine, filtering, height, routine.group);
  routine.body = [tiler, formula = std::move(formula)](Scope& scope) { tiler.write(scope, formula); };
}

// Whole groups are read, up to one past the last that has a pixel of a window.
std::int64_t padded_width(std::int64_t width, int window_columns) {
  return ceil_div(width + window_columns + 2 * loop_group, 4) * 4;
}

void loop_windows(Routine& routine, const Filtering& filtering, int tile_rows, LoopFormula formula) {
  const std::int64_t source_width = padded_width(filtering.images.width, filtering.window.columns);
  const Images& images = filtering.images;
  const DType working = filtering.working;
  const int channels = images.channels;
  const int block = tile_rows > 1 ? 8 : 4;  // The columns of one turn, which share their loads.
  const int rest = filtering.window.columns % block;
  const int group =
      filtering.machine.is_host() ? loop_group * 4 / std::max<int>(4, static_cast<int>(itemsize(working))) : 4;
  routine.depends_on(working, tile_rows, channels, rest);
  routine.group = group;
  routine.grid = {ceil_div(images.row_length(), group) * group, images.count * ceil_div(images.height, tile_rows)};
  routine.strip = filtering.machine.is_host() ? 0 : 128;
  routine.work = images.size() * 4 * filtering.window.area();
  routine.outputs = {{filtering.result, {images.size()}}};
  const Word height = routine.index(images.height);
  const Word length = routine.index(images.row_length(), 4);
  const Word stride = routine.index(source_width * channels, 4);
  const Word rows = routine.index(filtering.window.rows);
  const Word columns = routine.index(filtering.window.columns);
  const Word top = routine.index(filtering.window.top);
  const Word left = routine.index(filtering.window.left);
  const Divisor tiles = routine.divisor(ceil_div(images.height, tile_rows));

  routine.body = [=, formula = std::move(formula)](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto place = scope.divide(builder.y(), tiles);
    const Value first = place[1] * tile_rows;
    const auto pixels = [&](Value down, Value right, int further) {
      Line line;
      for (int i = 0; i < tile_rows; ++i) {
        const Value row = place[0] * (scope[height] + scope[rows] - 1) + min(first + i, scope[height] - 1) + down;
        const auto part = [&](int number) {
          return math::cast(scope.read(0, row * scope[stride] + right * channels + builder.x() + number * group),
                            working)
              .real;
        };
        const auto [number, lanes] = std::div(further * channels, group);
        line.push_back(lanes == 0 ? part(number) : slide(part(number), part(number + 1), lanes));
      }
      return line;
    };
    WindowLoop loop{.fold = {}, .centres = pixels(scope[top], scope[left], 0)};
    loop.fold = [&](const Line& initial, const auto& step) {
      return ir::iterate(scope[rows], initial, [&](Value down, const Line& outer) {
        const auto take = [&](Value turn, Line state, int count) {
          for (int i = 0; i < count; ++i) {
            const Value right = turn * block + i;
            state = step(state, WindowLoop::Tap{down * scope[columns] + right, down - scope[top], right - scope[left],
                                                pixels(down, turn * block, i)});
          }
          return state;
        };
        const Value turns = scope[columns] / block;
        return take(turns,
                    ir::iterate(turns, outer, [&](Value turn, const Line& state) { return take(turn, state, block); }),
                    rest);
      });
    };
    Value row = first;
    for (const Element& result : formula(scope, loop)) {
      scope.write(0, (place[0] * scope[height] + row) * scope[length] + builder.x(),
                  as_pixel(result, scope.output_type(0)), (row < scope[height]) & (builder.x() < scope[length]));
      row = row + 1;
    }
  };
}

}  // namespace isobit::kernels
