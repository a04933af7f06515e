#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The same values, which evaluation stores in row-major order in memory of their own. Evaluating a view moves nothing.
Array copy(const Array& x);

/// The elements in the same row-major order under another shape. One size may be -1, for what is left.
Array reshape(const Array& x, const Shape& shape);

/// `x` with its axes in the order `axes`.
Array permute_dims(const Array& x, const std::vector<int>& axes);
/// `x` with its axes reversed.
Array transpose(const Array& x);
/// `x` with its last two axes swapped.
Array matrix_transpose(const Array& x);
/// `x` with the axes `source` moved to the places `destination`.
Array moveaxis(const Array& x, const Axes& source, const Axes& destination);

/// `x` with axes of size 1 at the places `axis` of the result.
Array expand_dims(const Array& x, const Axes& axis);
/// `x` without the axes `axis`, which must have size 1; by default without all such axes.
Array squeeze(const Array& x, const Axes& axis = {});

/// The shape that all of `shapes` broadcast to.
Shape broadcast_shapes(const std::vector<Shape>& shapes);
/// `x` repeated to fill `shape`.
Array broadcast_to(const Array& x, const Shape& shape);
/// The arrays, each broadcast to their common shape.
std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);

/// The options of `concat`.
struct ConcatOptions {
  std::optional<int> axis = 0;  ///< The axis to join along; `none` flattens the arrays first.
};

/// The arrays joined along an axis that they have.
Array concat(const std::vector<Array>& arrays, const ConcatOptions& options = {});

/// The options of `stack` and `unstack`.
struct StackOptions {
  int axis = 0;  ///< The axis that counts the arrays.
};

/// Arrays of one shape joined along a new axis.
Array stack(const std::vector<Array>& arrays, const StackOptions& options = {});
/// The slices of `x` along an axis.
std::vector<Array> unstack(const Array& x, const StackOptions& options = {});

/// The options of `flip` and `roll`.
struct AxesOptions {
  Axes axis = {};  ///< By default `flip` reverses every axis, and `roll` shifts the flattened array.
};

/// `x` with the order along some axes reversed.
Array flip(const Array& x, const AxesOptions& options = {});
/// `x` shifted towards higher positions; what leaves at the end comes in at the start.
Array roll(const Array& x, std::int64_t shift, const AxesOptions& options = {});
/// As above, with one shift for each axis.
Array roll(const Array& x, const std::vector<std::int64_t>& shifts, const AxesOptions& options);

/// What `pad` puts around `a b c`.
enum class PadMode : std::uint8_t {
  constant,   ///< `0 0 | a b c | 0 0`
  edge,       ///< `a a | a b c | c c`
  reflect,    ///< `c b | a b c | b a`
  symmetric,  ///< `b a | a b c | c b`
  wrap,       ///< `b c | a b c | a b`
};

/// The options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::constant;  ///< Where the new elements come from.
  Scalar constant_values = false;    ///< The value for `PadMode::constant`; by default zero.
};

/// `x` with elements added before and after each axis: one pair of counts an axis, or one pair for all.
Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
          const PadOptions& options = {});
/// `x` with `width` elements added at both ends of every axis.
Array pad(const Array& x, std::int64_t width, const PadOptions& options = {});

/// `x` laid end to end `repetitions[i]` times along each axis, counted from the last.
Array tile(const Array& x, const std::vector<std::int64_t>& repetitions);

/// The options of `repeat`.
struct RepeatOptions {
  std::optional<int> axis = {};  ///< By default the array is flattened first.
};

/// `x` with each element repeated `repeats` times.
Array repeat(const Array& x, std::int64_t repeats, const RepeatOptions& options = {});

/// As above, with a count for each element along the axis. The shape depends on them, so they are read at once.
Array repeat(const Array& x, const Array& repeats, const RepeatOptions& options = {});

/// The options of `diff`.
struct DiffOptions {
  int axis = -1;                      ///< The axis that neighbours lie along.
  int n = 1;                          ///< How often differences are taken.
  std::optional<Array> prepend = {};  ///< Joined to the start of the axis first.
  std::optional<Array> append = {};   ///< Joined to its end first.
};

/// Each element less the one before it.
Array diff(const Array& x, const DiffOptions& options = {});

/// The options of `take`.
struct TakeOptions {
  std::optional<int> axis = {};  ///< By default the array is flattened first.
};

/// The slices of `x` at `indices`, whose axes replace the chosen one. Negative indices count from the end.
/// An index outside the axis is an IndexError when the result, or one derived from it, is read.
Array take(const Array& x, const Array& indices, const TakeOptions& options = {});

/// The options of `take_along_axis`.
struct TakeAlongAxisOptions {
  int axis = -1;  ///< The axis that the indices count along.
};

/// One element of `x` for each of `indices`, which has the same rank and broadcasts along the other axes.
Array take_along_axis(const Array& x, const Array& indices, const TakeAlongAxisOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
