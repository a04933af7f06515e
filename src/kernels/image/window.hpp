// The two ways to walk the windows of a filter. A small window is unrolled for a tile of results, which share its
// loads. A large one is a loop over an image that has been padded.
#pragma once

#include "kernels/image/border.hpp"

namespace isobit::kernels {

/// The largest side of a window that is unrolled.
inline constexpr int widest_tiled_window = 17;

struct WindowShape {
  int rows;
  int columns;
  int top;   ///< The rows above the centre,
  int left;  ///< and the columns before it.

  int area() const { return rows * columns; }
};

/// How large a tile is.
struct TileSize {
  int rows;
  int registers;          ///< Across, on the host.
  bool is_fixed = false;  ///< It is not tuned: a search could not make the call from a workload's text.
};

/// What every filter's routine is made from.
struct Filtering {
  Machine machine;
  Images images;
  WindowShape window;
  Border mode;
  Scalar fill;    ///< For a constant border; a value of `working`.
  DType working;  ///< What pixels are cast to.
  DType result;
  /// Given a routine that would use a tile, the one to use.
  std::function<TileSize(Routine&, const Filtering&, TileSize)> choose_tile = {};
};

inline std::int64_t largest_index(const Filtering& filtering) {
  const auto [count, height, width, channels] = filtering.images;
  return count * (height + filtering.window.rows + 8) * (width + filtering.window.columns + 256) * channels * 2;
}

/// A value for each pixel that a group of lanes needs from one row, a group's worth at a time.
using Line = std::vector<Value>;

/// The pixels under the windows of a few rows of results.
class Tile {
 public:
  /// The results that a lane computes, each below the one before.
  int height() const { return height_; }
  /// A row of pixels. Result `i` has rows from `i` in its window.
  Line row(Value number) const;
  /// The line from `columns` further right. Its far end is unspecified.
  Line moved(const Line& line, int columns) const;
  /// Each lane's value in a column of its window.
  Value at(const Line& line, int column) const { return moved_by(line, lead_ + column * channels_)[0]; }
  /// `at` of a row as it is.
  Value pixel(Value row, int column) const;
  /// Whether the window of a result lies inside the image; absent if that is certain.
  std::function<Value(int)> is_inside;

 private:
  friend class Tiler;
  Line moved_by(const Line& line, int lanes) const;

  std::function<Value(Value row, int lanes)> load_;  // From so many lanes after a line's start.
  bool loads_again_ = false;
  int height_ = 1;
  int group_ = 1;
  int parts_ = 1;
  int lead_ = 0;
  int channels_ = 1;
};

/// `function` of each part of the lines.
template <class Function, class... Lines>
Line each_part(Function function, const Line& first, const Lines&... rest) {
  Line result;
  for (std::size_t i = 0; i < first.size(); ++i) result.push_back(function(first[i], rest[i]...));
  return result;
}

inline std::vector<Element> as_elements(DType dtype, const Line& values) {
  std::vector<Element> elements;
  for (const Value value : values) elements.push_back({dtype, value});
  return elements;
}

/// Gives the results of a tile.
using TileFormula = std::function<std::vector<Element>(Scope&, const Tile&)>;

/// Completes a routine that has the arguments and the key of `formula`. Its first input is the images.
void tile_windows(Routine& routine, const Filtering& filtering, TileSize size, TileFormula formula);

/// The windows of a few results, as loops.
class WindowLoop {
 public:
  struct Tap {
    Value number;  ///< In row-major order.
    Value down;    ///< From the centre.
    Value right;
    Line pixels;  ///< One for each result.
  };

  /// `state` after `step` for each pixel of the window, in row-major order.
  std::function<Line(const Line& state, const std::function<Line(const Line&, const Tap&)>& step)> fold;
  Line centres;
};

using LoopFormula = std::function<std::vector<Element>(Scope&, const WindowLoop&)>;

/// The columns of a loop's first input, which has been padded by the window, and further on the right.
std::int64_t padded_width(std::int64_t width, int window_columns);

/// As `tile_windows`, for `rows` results a lane.
void loop_windows(Routine& routine, const Filtering& filtering, int rows, LoopFormula formula);

}  // namespace isobit::kernels
