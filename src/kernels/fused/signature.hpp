// A fused kernel, as the structure that its code is generated from and nothing else. Sizes, strides, offsets and scalar
// values are the launch's arguments, so the hash of a Signature is the kernel's key.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/hash.hpp"
#include "ir/program.hpp"
#include "kernels/function.hpp"

namespace isobit::kernels {

enum class Reduction : std::uint8_t { sum, prod, min, max, argmin, argmax };

constexpr bool finds_position(Reduction reduction) { return reduction >= Reduction::argmin; }

/// A product of floats sets its powers of two aside as it goes, so that it leaves the range only if its result does.
constexpr bool is_scaled(Reduction reduction, DType dtype) { return reduction == Reduction::prod && dtype >= float16; }

/// A sum of squares that is below this may have lost terms to underflow.
constexpr double least_sound_sum(ir::Type type) { return type == ir::Type::f32 ? 0x1p-100 : 0x1p-960; }

/// A reduction cuts its elements into chunks of `chunk_rows` rows of `row_length`. This is the numerical contract.
inline constexpr int row_length = 128;
inline constexpr int chunk_rows = 32;
inline constexpr int chunk_length = row_length * chunk_rows;

/// Operands are named a to d. [Brackets] list the launch arguments that a term takes, in order.
enum class TermKind : std::uint8_t {
  // Indices.
  x,          ///< The position along the grid's fast axis.
  y,          ///< The position along the other axes.
  reduced,    ///< The position among the reduced elements.
  part,       ///< A tiled map's row, or which of its partial results a reduction writes.
  offset,     ///< [offset]
  plus,       ///< a + b
  scaled,     ///< a + b * [stride]
  stepped,    ///< a + b * the detail
  quotient,   ///< a / [multiplier, shift]
  remainder,  ///< a - b * [divisor]
  wrapped,    ///< a, less [extent] if it has reached that.
  index_of,   ///< The element a, as an index.
  // Masks.
  within,  ///< 0 <= a < [extent], and the optional mask b.
  // Elements.
  scalar,    ///< [word], or [word, word] for complex128.
  position,  ///< The index a, as an element.
  load,      ///< Element a of [buffer], under the optional mask b.
  load_row,  ///< The same, unmasked, where a grows by one from each row or reduced element of a tile to the next.
  load_run,  ///< The same, unmasked, with the elements after it.
  picked,    ///< One of the elements of the run a.
  apply,     ///< The next of the signature's functions, of a to d.
  choose,    ///< b where the mask a holds, else c.
  combine,   ///< One step of a reduction, of a and b.
  tied,      ///< The element a, with the faults of b too.
  checked,   ///< The element a as a position below [extent]. One that is none is written to [buffer], under mask b.
  /// Of a. An argmax gives the b that belongs to the best a, and a product takes a times 2^b. A sum with a b is a
  /// spare,
  /// where a is b times c squared. With no operand, a routine's result.
  reduce,
  best,  ///< The best value that the argmax a found; of a scaled product the mantissa, or as int64 the exponent.
  // Effects.
  store,      ///< Writes the element b at index a of [buffer]; with no a, just after what the store c wrote.
  store_max,  ///< The same, atomically keeping the greater int32.
};

using TermId = std::uint16_t;
inline constexpr TermId no_term = 0xFFFF;

struct Term {
  TermKind kind = TermKind::x;
  DType dtype = bool_;
  /// Of `offset` and `scaled`: the argument is a multiple of 2 to this power. Of `reduce` and `combine`: the Reduction.
  /// Of `load` and `store`: 1 for a texture. Of `load_run`: its length. Of `picked`: the place in the run.
  std::uint8_t detail = 0;
  Numerics numerics = Numerics::standard;
  std::array<TermId, max_operands> operands = {no_term, no_term, no_term, no_term};
  std::uint32_t function = 0;
};

/// How the terms are laid over the lanes. The grid's y counts `y * parts + part`; with teams, `part * results + y`, so
/// that results whose elements are interleaved read them at about the same time.
struct Schedule {
  ir::Type index_type = ir::Type::i32;
  /// The rows that a lane of a map computes, or with no parts the channels; the length of a reduction that is unrolled.
  std::uint8_t tile = 1;
  bool ragged_tile = false;  ///< The rows are no multiple of that, so the last tile overlaps the one before.
  std::uint8_t span = 0;     ///< A power of two that bounds a reduction's length or its rows' length; 0 for a map.
  bool has_rows = false;     ///< The length is above `row_length`.
  bool has_parts = false;    ///< The grid's y covers several tiles, chunks or columns.
  std::uint8_t team = 1;     ///< The lanes that share one result.
  std::uint8_t chunks = 1;   ///< A power of two that bounds the chunks that one team goes through.
  std::uint8_t columns = 1;  ///< A chunk is left as this many partial results.
  bool light = false;        ///< The reduced expression is short enough to be unrolled.
  bool builtins = false;     ///< Terms under `Numerics::fast` may call the device's own functions.
  bool is_sparse = false;    ///< The grid leaves most of a GPU idle, so a thread should have all its loads in flight.
  std::uint8_t widest = 0;   ///< As in `ir::Program`.
  /// If not 0, the team holds all its elements at once, so many in a lane, and stores them too.
  std::uint8_t held = 0;
  std::uint8_t held_chunks = 1;  ///< There is a team for each, and they work as one.
  bool held_in_fours = false;    ///< The length is a multiple of four.

  bool held_whole = false;  ///< It fills all the places.
  bool rereads = false;     ///< In place of holding its elements, the team goes through them once for each use.
  bool on_host = false;     ///< The lanes of a team are those of a processor's vectors.

  int team_lanes() const { return team * held_chunks; }
};

struct Signature {
  Schedule schedule;
  std::vector<Term> terms;
  std::vector<const Function*> functions;

  Hash key() const;
};

/// The sizes behind a Schedule. Those that it needs follow the terms' arguments.
struct Extent {
  std::int64_t results = 1;  ///< Of a reduction.
  std::int64_t parts = 1;
  std::int64_t length = 1;  ///< The rows of a tiled map, or the elements that each result reduces.
};

/// Appends the two arguments of a `quotient` term.
void append_divisor(std::vector<std::uint64_t>& words, std::int64_t divisor, ir::Type index_type);

/// Appends the arguments that follow those of the terms.
void append_extent(std::vector<std::uint64_t>& words, const Schedule& schedule, const Extent& extent);

/// The lane program that computes `signature`.
ir::Program generate(const Signature& signature);

}  // namespace isobit::kernels
