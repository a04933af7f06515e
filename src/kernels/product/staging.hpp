// Slices of a factor on their way into local memory, by copies that no register waits for.
#pragma once

#include "kernels/plane.hpp"
#include "kernels/product/tiled.hpp"

namespace isobit::kernels {

/// The slices keep the order that they have in memory. Those of 16-bit floats are tiles for the matrix instruction.
class Staging {
 public:
  struct Extras {
    bool is_dealt;  ///< Lines along the depth lie at their `dealt_place`.
    int spare;      ///< Elements after the last slice.
  };

  /// It has room for `stages` slices of `lines` by `slice`.
  Staging(ir::Builder& builder, FactorReader factor, bool along_depth, int lines, int slice, int stages,
          Extras extras = {});

  /// Each 32 lines are dealt into four piles, so that threads which own four neighbours each read all the banks.
  static Value dealt_place(Value line) { return (line & -32) + (line & 3) * 8 + ((line >> 2) & 7); }

  /// The elements of local memory that one slice takes.
  static int size(bool is_tile, bool along_depth, int lines, int slice);

  /// Starts to copy the slice from `line` and `depth`, with zeros from the two ends on.
  void fetch(Value stage, Value line, Value line_end, Value depth, Value depth_end) const;

  Value at(Value stage, Value line, Value k) const;
  int buffer() const { return buffer_; }
  ir::MatrixFactor form() const { return {buffer_, along_depth_, height_ * ir::tile_width}; }

  /// What a thread copies at once, in the slice's own axes. A small slice has none for some threads.
  struct Piece {
    Value index;
    Value row;
    Value column;
    Value exists;
  };
  void each_piece(const std::function<void(const Piece&)>& body) const;
  Value start(Value stage) const { return stage * size_; }

 private:
  Value place(Value row, Value column) const;

  ir::Builder& builder_;
  FactorReader factor_;
  bool along_depth_;
  bool is_dealt_;
  bool is_tile_;
  int height_;
  int width_;
  int size_;
  int buffer_;
};

}  // namespace isobit::kernels
