#include "kernels/product/factor.hpp"

#include <algorithm>

namespace isobit::kernels {

BatchWords::BatchWords(Routine& routine, const Shape& batch) : rank_(batch.size()) {
  for (std::size_t axis = 1; axis < rank_; ++axis) by_axes_.push_back(routine.divisor(batch[axis]));
}

std::vector<Value> BatchWords::coordinates(const Scope& scope, Value number) const {
  std::vector<Value> batch(rank_, number);
  for (std::size_t axis = rank_; axis-- > 1;)
    std::tie(batch[axis - 1], batch[axis]) = std::tuple_cat(scope.divide(batch[axis], by_axes_[axis - 1]));
  return batch;
}

FactorWords::FactorWords(Routine& routine, const Factor& factor, bool along_depth, int alignment, int piece)
    : by_depth_(along_depth),
      by_lines_(!by_depth_ && factor.line_stride == 1),
      descends_(factor.descends),
      piece_(piece),
      offset_(routine.index(factor.offset, alignment)),
      line_stride_(routine.index(factor.line_stride, alignment)),
      depth_stride_(routine.index(factor.depth_stride, alignment)) {
  routine.depends_on(by_depth_, by_lines_, descends_, piece_);
  for (const std::int64_t stride : factor.batch_strides) batch_strides_.push_back(routine.index(stride, alignment));
}

FactorReader FactorWords::reader(Scope& scope, int input, const std::vector<Value>& batch) const {
  Value start = scope[offset_];
  for (std::size_t axis = 0; axis < batch.size(); ++axis) start = start + batch[axis] * scope[batch_strides_[axis]];
  const Value line_stride = by_lines_ ? scope.index(1) : scope[line_stride_];
  const Value depth_stride = by_depth_ ? scope.index(descends_ ? -1 : 1) : scope[depth_stride_];
  const auto at = [=](Value line, Value k) { return start + line * line_stride + k * depth_stride; };
  FactorReader reader{[=, &scope](Value line, Value k, Value mask) { return scope.read(input, at(line, k), mask); }};
  if (scope.is_fused(input)) {
    reader.read = [read = reader.read](Value line, Value k, Value mask) {
      const Element element = read(line, k, mask);
      return mask.present() ? Element{element.dtype, select(mask, element.real, 0)} : element;
    };
    return reader;
  }
  if (descends_) {
    const auto behind = [=](Value line, Value steps) { return start + line * line_stride + steps; };
    reader.read_behind = [=, &scope](Value line, Value steps, Value mask) {
      return scope.read(input, behind(line, steps), mask);
    };
    reader.read_run = [=, &scope](Value line, Value k, int count) {
      std::vector<Element> run =
          math::load_run(scope.input_type(input), scope.input(input), behind(line, (1 - count) - k), count);
      std::ranges::reverse(run);
      return run;
    };
  } else if (by_depth_) {
    reader.read_run = [=, &scope](Value line, Value k, int count) {
      return math::load_run(scope.input_type(input), scope.input(input), at(line, k), count);
    };
  }
  std::tie(reader.buffer, reader.at, reader.piece) = std::tuple(scope.input(input), at, piece_);
  return reader;
}

}  // namespace isobit::kernels
