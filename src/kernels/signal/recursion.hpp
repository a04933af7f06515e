// Recursive filters. A long line is cut into pieces, which a lane each filters twice: from rest, to learn what the
// piece adds to the state, and then from its true state. In between, those states are found by a scan.
//
// A sharp filter's state has large elements that nearly cancel, and magnifies each error in them. So the scan holds a
// number as the sum of two floats, and its matrices as sums of three. Their parts lie in a first axis.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// The samples of a piece.
inline constexpr std::int64_t piece_samples = 256;

/// Sections in the transposed direct form II, each of which filters what the one before gives. As an input they are
/// (filters, sections, 2, order + 1): the numerator, and a denominator whose first element stands for 1.
struct Cascade {
  DType dtype;
  int sections;
  int order;

  /// The real numbers of a state, by section and delay; the two parts of a complex one are neighbours.
  int size() const { return sections * order * (is_complex(dtype) ? 2 : 1); }
};

/// Signals of the shape (filters, lines, length).
struct Pieces {
  std::int64_t filters;
  std::int64_t lines;
  std::int64_t length;
  std::int64_t samples;  ///< Of a piece.
  std::int64_t slots;    ///< For the states of a line's pieces. States are (parts, filters, size, lines * slots).
};

/// Of the cascades and the signals: the state after each piece that starts from rest.
Routine piece_responses(const Machine& machine, const Cascade& cascade, const Pieces& pieces);
/// Of those and the state before each piece: the filtered signals, and the states after the lines, in one part.
Routine filter_pieces(const Machine& machine, const Cascade& cascade, const Pieces& pieces);

/// Of the cascades: the matrices (3, filters, size, size) that take a state past one sample of 0.
Routine state_matrices(const Cascade& cascade, std::int64_t filters);

/// The steps of the scan. The first input is the matrices that take a state past one piece of the level.
enum class Carry : std::uint8_t {
  square,  ///< Gives those of the next level.
  join,    ///< Of the responses of the level, gives those of each pair of pieces.
  split,   ///< Of the responses, and the states before the pairs, gives those before the pieces.
};

/// `pairs` counts those of all of a filter's lines.
Routine carry_states(Carry step, DType dtype, std::int64_t filters, std::int64_t size, std::int64_t pairs);

/// For an order of any size. The inputs are the denominators (filters, order + 1), and signals with `order` more
/// samples. Each sample in turn loses its share of those before it, which leaves the last state in those further ones.
Routine feed_back(const Machine& machine, DType dtype, const Pieces& pieces, std::int64_t order);

}  // namespace isobit::kernels
