#include "kernels/product/staging.hpp"

namespace isobit::kernels {
namespace {

/// Half a warp reads 4 x 4 float64, which this puts in 16 pairs of banks.
constexpr int row_gap = 4;

}  // namespace

Staging::Staging(ir::Builder& builder, FactorReader factor, bool along_depth, int lines, int slice, int stages,
                 Extras extras)
    : builder_(builder),
      factor_(std::move(factor)),
      along_depth_(along_depth),
      is_dealt_(extras.is_dealt),
      is_tile_(builder.program().buffers[factor_.buffer].element == ir::Type::u16),
      height_(along_depth ? lines : slice),
      width_(along_depth ? slice : lines),
      size_(size(is_tile_, along_depth, lines, slice)),
      buffer_(builder.local_buffer(builder.program().buffers[factor_.buffer].element, stages * size_ + extras.spare)) {}

int Staging::size(bool is_tile, bool along_depth, int lines, int slice) {
  const int width = along_depth ? slice : lines;
  return (along_depth ? lines : slice) *
         (is_tile ? static_cast<int>(ceil_div(width, ir::tile_width)) * ir::tile_width : width + row_gap);
}

Value Staging::place(Value row, Value column) const {
  return is_tile_ ? ir::place_in_tile(row, column, height_ * ir::tile_width) : row * (width_ + row_gap) + column;
}

Value Staging::at(Value stage, Value line, Value k) const {
  return start(stage) + (along_depth_ ? place(line, k) : place(k, line));
}

// A thread's pieces lie at constant distances from its first, so that they share their registers.
void Staging::each_piece(const std::function<void(const Piece&)>& body) const {
  const int threads = builder_.program().team / builder_.program().group;
  const Value thread = builder_.x() >> log2_of(builder_.program().group);
  const int across = std::min(power_of_two_from(width_, 1, is_tile_ ? ir::tile_width : 32) / factor_.piece, threads);
  const int down = threads / across;
  const Value row = thread >> log2_of(across);
  const Value column = (thread & (across - 1)) * factor_.piece;
  const Value first = place(row, column);
  for (int top = 0; top < height_; top += down) {
    for (int left = 0; left < width_; left += across * factor_.piece) {
      const Value inside = both(top + down > height_ ? row < height_ - top : Value(),
                                left + across * factor_.piece > width_ ? column < width_ - left : Value());
      body({first + place(like(row, top), like(row, left)), row + top, column + left, inside});
    }
  }
}

void Staging::fetch(Value stage, Value line, Value line_end, Value depth, Value depth_end) const {
  each_piece([&](const Piece& piece) {
    const Value row =
        is_dealt_ && along_depth_ ? (piece.row & -32) + (piece.row & 7) * 4 + ((piece.row >> 3) & 3) : piece.row;
    const Value own = line + (along_depth_ ? row : piece.column);
    const Value k = depth + (along_depth_ ? piece.column : piece.row);
    // A negative index leaves the copy out.
    const Value target = start(stage) + piece.index;
    builder_.copy(buffer_, piece.exists.present() ? select(piece.exists, target, -1) : target, factor_.buffer,
                  factor_.at(own, k), factor_.piece, (own < line_end) & (k < depth_end));
  });
}

}  // namespace isobit::kernels
