#include "kernels/image/border.hpp"

#include <bit>

namespace isobit::kernels {

BorderedAxis::BorderedAxis(Routine& routine, std::int64_t size, Border mode)
    : extent(routine.index(size)),
      mode_(mode),
      period_(routine.divisor(mode == Border::reflect  ? 2 * size
                              : mode == Border::mirror ? std::max<std::int64_t>(2 * size - 2, 1)
                                                       : size)) {
  routine.depends_on(mode);
}

BorderedAxis::Place BorderedAxis::find(const Scope& scope, Value position) const {
  if (mode_ == Border::constant) return {position, is_within(position, scope[extent])};
  if (mode_ == Border::nearest) return {min(max(position, 0), scope[extent] - 1), {}};
  const Value period = scope[period_.value];
  const Value turn = scope.divide(max(position, mode_ == Border::mirror ? -position : ~position), period_)[1];
  if (mode_ == Border::wrap) return {select(position < 0, period - 1 - turn, turn), {}};
  return {min(turn, period - (mode_ == Border::reflect ? 1 : 0) - turn), {}};
}

Value is_within(Value position, Value extent) {
  const ir::Type type = ir::unsigned_type(position.type());
  return convert(position, type) < convert(extent, type);
}

Value group_start(ir::Builder& builder, int group) { return (builder.x() >> std::countr_zero(0U + group)) * group; }

Element as_pixel(const Element& element, DType dtype) {
  if (is_floating(element.dtype) && dtype == bool_) return {dtype, element.real > 0.5};
  if (!is_floating(element.dtype) || !is_integer(dtype)) return math::cast(element, dtype);
  return math::cast({element.dtype, rint(element.real)}, dtype);
}

}  // namespace isobit::kernels
