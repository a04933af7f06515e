// A stack of strided matrices, as the arguments of a routine.
#pragma once

#include "kernels/product/product.hpp"

namespace isobit::kernels {

/// The axes of a batch.
class BatchWords {
 public:
  BatchWords(Routine& routine, const Shape& batch);
  std::vector<Value> coordinates(const Scope& scope, Value number) const;

 private:
  std::size_t rank_;
  std::vector<Divisor> by_axes_;
};

class FactorWords {
 public:
  /// The kernel knows which strides are multiples of `alignment`. `piece` is that of its reader.
  FactorWords(Routine& routine, const Factor& factor, bool along_depth, int alignment, int piece);
  FactorReader reader(Scope& scope, int input, const std::vector<Value>& batch) const;

 private:
  bool by_depth_;
  bool by_lines_;
  bool descends_;
  int piece_;
  Word offset_;
  Word line_stride_;
  Word depth_stride_;
  SmallVector<Word, 4> batch_strides_;
};

}  // namespace isobit::kernels
