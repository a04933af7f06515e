#include "graph/lower/expression.hpp"

#include "core/check.hpp"

namespace isobit::graph {

using kernels::no_term;
using kernels::TermId;
using kernels::TermKind;

namespace {

TermId operand(int draft) { return draft < 0 ? no_term : static_cast<TermId>(draft); }

LinearForm dot(const Coordinates& coordinates, const Strides& strides, const Offset& offset = {}) {
  LinearForm form{offset};
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) form.add(coordinates[axis], strides[axis]);
  return form;
}

}  // namespace

Expression::Expression(Lowered& so_far, const Shape& shape, std::span<const Replacement> replacements)
    : lowered(so_far), replacements_(replacements) {
  // Larger blocks would miss the allocator's per-thread cache.
  drafts.reserve(1024 / sizeof(Draft));
  computed.reserve(32);
  contexts_.push_back({space.result_axes(shape)});
}

Expression Expression::of_rows(Lowered& so_far, const Shape& shape) {
  Shape one_a_row = shape;
  one_a_row.back() = 1;
  Expression expression(so_far, one_a_row);
  expression.row_context_ = expression.add_context(expression.contexts_[0]);
  expression.contexts_[0].coordinates.back() = expression.space.reduced_axes(Extents(shape).last(1))[0];
  return expression;
}

int Expression::add(const Draft& draft) {
  drafts.push_back(draft);
  return static_cast<int>(drafts.size()) - 1;
}

int Expression::add_context(Context context) {
  contexts_.push_back(std::move(context));
  return static_cast<int>(contexts_.size()) - 1;
}

int Expression::find(const Node& node, int context) const {
  const Lowered::Entry& entry = lowered.entries[node.slot];
  for (int note = entry.walk == walk_ ? entry.note : -1; note >= 0; note = notes_[note].previous) {
    if (notes_[note].context == context || (node.kind() == Kind::scalar && lowered.loaded(node) == nullptr))
      return notes_[note].draft;
  }
  return -1;
}

const Node& Expression::resolved(const Node& node) const {
  for (const auto& [reduction, replacement] : replacements_) {
    if (reduction == &node) return *replacement;
  }
  return node;
}

/// How often an input is visited before `node` is finished.
std::size_t Expression::turns_of(const Node& node) const {
  if (lowered.loaded(node) != nullptr || node.takes_epilogue()) return 0;
  return lowered.is_unrolled(node) ? terms_of(node) : node.inputs.size();
}

int Expression::value(const Node& root, int context) {
  SmallVector<Frame, 16> stack{{&resolved(root), context}};
  for (;;) {
    Frame& top = stack.back();
    const Node& node = *top.node;
    int draft = top.visited == 0 ? find(node, top.context) : -1;
    if (draft < 0 && top.visited < turns_of(node)) {
      const std::size_t turn = top.visited++;
      const bool is_unrolled = lowered.is_unrolled(node);
      // A gather's source comes last, since its coordinates need the other inputs.
      const std::size_t input = node.kind() == Kind::gather ? (turn + 1) % node.inputs.size() : is_unrolled ? 0 : turn;
      stack.push_back({&resolved(*node.inputs[input]),
                       is_unrolled
                           ? add_context(spread(node, top.context, {LinearForm{{static_cast<std::int64_t>(turn)}}}))
                           : input_context(node, top.context, input)});
      continue;
    }
    if (draft < 0) {
      draft = finish(node, top.context);
      values_.resize(values_.size() - top.visited);
      masks_.resize(values_.size());
      Lowered::Entry& entry = lowered.entries[node.slot];
      notes_.push_back({draft, top.context, entry.walk == walk_ ? entry.note : -1});
      entry.walk = walk_;
      entry.note = static_cast<int>(notes_.size()) - 1;
    }
    const int mask = contexts_[top.context].mask;
    stack.pop_back();
    if (stack.empty()) return draft;
    values_.push_back(draft);
    masks_.push_back(mask);
  }
}

int Expression::input_context(const Node& node, int context, std::size_t input) {
  const Context& here = contexts_[context];
  const Shape& shape = node.inputs[input]->shape;
  switch (node.kind()) {
    case Kind::apply:
    case Kind::check: return context;
    case Kind::view:
      if (row_context_ >= 0 && context == 0 && is_row_broadcast(node)) return row_context_;
      return add_context({mapped(here.coordinates, node, 0, shape, {}), here.mask});
    case Kind::reshape: return add_context({reshaped(here.coordinates, node.shape, shape), here.mask});
    case Kind::gather:
      if (input != 0) return context;
      return add_context(
          {mapped(here.coordinates, node, 0, shape, std::span(values_).last(node.inputs.size() - 1)), here.mask});
    case Kind::patch: return node.has_base() && input == 0 ? context : add_context(piece_context(node, context, input));
    case Kind::reduce:
      expect(context == std::max(0, row_context_), "a reduction to be read in place");
      return row_context_ >= 0 ? 0 : reduction_context(node);
    case Kind::buffer:
    case Kind::scalar:
    case Kind::position:
    case Kind::scatter:
    case Kind::call:
    case Kind::result:
    case Kind::guard: break;
  }
  internal_error("a scatter or a call to be stored before it is read");
}

Coordinates Expression::mapped(const Coordinates& from, const Node& node, std::size_t first, const Shape& shape,
                               std::span<const int> inputs) {
  Coordinates coordinates(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const AxisMap& map = node.axes()[first + axis];
    LinearForm& form = coordinates[axis];
    form.offset = lowered.outline.start(node, first + axis);
    if (map.axis != AxisMap::fixed) form.add(from[map.axis], map.step);
    if (map.wraps) form = space.wrap(form, shape[axis]);
    if (map.index >= 0) form = space.gathered(inputs[map.index], shape[axis]);
  }
  return coordinates;
}

/// Axes are matched in the shortest runs that have equally many elements, so a reshape divides only where it must.
Coordinates Expression::reshaped(const Coordinates& from, const Shape& outer, const Shape& inner) {
  Coordinates coordinates;
  for (std::size_t next = 0; coordinates.size() < inner.size();) {
    const std::size_t first = coordinates.size();
    std::size_t end = first + 1;
    LinearForm position;
    for (std::int64_t have = 1, want = inner[first]; have != want;) {
      if (have > want) {
        want *= inner[end++];
        continue;
      }
      LinearForm longer = from[next];
      longer.add(position, outer[next]);
      position = longer;
      have *= outer[next++];
    }
    for (const LinearForm& form : end == first + 1
                                      ? Coordinates{position}
                                      : space.unravel(position, Extents(inner).subspan(first, end - first))) {
      coordinates.push_back(form);
    }
  }
  return coordinates;
}

Expression::Context Expression::piece_context(const Node& node, int context, std::size_t input) {
  Context piece = contexts_[context];
  const Shape& shape = node.inputs[input]->shape;
  const std::size_t first = (input - (node.has_base() ? 1 : 0)) * shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == node.shape[axis]) continue;
    LinearForm& form = piece.coordinates[axis];
    form.offset.add(lowered.outline.start(node, first + axis), -1);
    piece.mask = add({.term = {.kind = TermKind::within, .operands = {no_term, operand(piece.mask), no_term, no_term}},
                      .form = space.keep(form),
                      .extent = shape[axis]});
    if (shape[axis] == 1) form = {};
  }
  return piece;
}

int Expression::reduction_context(const Node& node) {
  if (reduction_context_ >= 0) return reduction_context_;
  const Shape& shape = node.inputs[0]->shape;
  Shape extents;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(node.as<op::Reduce>().axes, axis)) extents.push_back(shape[axis]);
  }
  return reduction_context_ = add_context(spread(node, 0, space.reduced_axes(extents)));
}

Expression::Context Expression::spread(const Node& node, int context, const Coordinates& inner) const {
  const std::size_t rank = node.inputs[0]->shape.size();
  const bool keeps_axes = node.shape.size() == rank;
  Context input{{}, contexts_[context].mask};
  for (std::size_t axis = 0, next_inner = 0, next_kept = 0; axis < rank; ++axis) {
    const bool reduced = contains(node.as<op::Reduce>().axes, axis);
    input.coordinates.push_back(reduced ? inner[next_inner++] : contexts_[context].coordinates[next_kept]);
    if (keeps_axes || !reduced) ++next_kept;
  }
  return input;
}

/// The fixed order's fold of the terms `first`, `first + stride`, and so on.
int Expression::combine(const Node& node, std::span<const int> terms, std::size_t first, std::size_t stride) {
  if (first + stride >= terms.size()) return terms[first];
  const int lower = combine(node, terms, first, 2 * stride);
  const int upper = combine(node, terms, first + stride, 2 * stride);
  return add({.term = {.kind = TermKind::combine,
                       .dtype = node.dtype,
                       .detail = static_cast<std::uint8_t>(node.as<op::Reduce>().reduction),
                       .operands = {operand(lower), operand(upper), no_term, no_term}}});
}

int Expression::choose_pieces(const Node& node, std::span<const int> inputs) {
  const std::span<const int> masks = std::span(masks_).last(inputs.size());
  int chosen = inputs[0];
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    chosen = add({.term = {.kind = TermKind::choose,
                           .dtype = node.dtype,
                           .operands = {operand(masks[i]), operand(inputs[i]), operand(chosen), no_term}}});
  }
  return chosen;
}

int Expression::finish(const Node& node, int context) {
  const Context& here = contexts_[context];
  Draft draft{.term = {.dtype = node.dtype}, .node = &node};
  if (const Script::Value* stored = lowered.loaded(node)) {
    instructions += 2;
    ++buffers;
    draft.term.kind = TermKind::load;
    draft.term.detail = stored->texture_axis != 0 ? 1 : 0;
    draft.term.operands[1] = operand(here.mask);
    draft.form = space.keep(dot(here.coordinates, stored->place.strides, stored->place.offset));
    return add(draft);
  }

  instructions += node.cost;
  computed.push_back(&node);
  const std::span<const int> inputs = std::span(values_).last(turns_of(node));
  for (std::size_t i = 0; i < std::min(inputs.size(), kernels::max_operands); ++i)
    draft.term.operands[i] = operand(inputs[i]);
  switch (node.kind()) {
    case Kind::scalar: draft.term.kind = TermKind::scalar; break;
    case Kind::position:
      draft.term.kind = TermKind::position;
      draft.form = space.keep(dot(here.coordinates, packed_strides(node.shape)));
      break;
    case Kind::apply:
      draft.term.kind = TermKind::apply;
      draft.term.function = node.as<op::Apply>().function->id;
      // Element-wise code is the same under both exact modes.
      draft.term.numerics = node.numerics == Numerics::fast ? Numerics::fast : Numerics::standard;
      break;
    case Kind::check:
      ++buffers;
      draft.term.kind = TermKind::checked;
      draft.term.operands[1] = operand(here.mask);
      draft.extent = node.as<op::Check>().extent;
      break;
    case Kind::view:
    case Kind::reshape:
    case Kind::gather: {
      // An index is checked even where its value is not needed, as when the source is a constant or a broadcast.
      int element = inputs.back();
      for (const int index : inputs.first(inputs.size() - 1))
        element = add({.term = {.kind = TermKind::tied,
                                .dtype = node.dtype,
                                .operands = {operand(element), operand(index), no_term, no_term}}});
      return element;
    }
    case Kind::patch: return choose_pieces(node, inputs);
    case Kind::reduce:
      if (lowered.is_unrolled(node)) {
        unrolls = true;
        return combine(node, inputs, 0, 1);
      }
      draft.term.kind = TermKind::reduce;
      draft.term.detail = static_cast<std::uint8_t>(node.as<op::Reduce>().reduction);
      break;
    case Kind::call:
      expect(context == 0 && call == nullptr, "one call, which is read in place");
      call = &node;
      draft.term.kind = TermKind::reduce;
      break;
    case Kind::buffer:
    case Kind::scatter:
    case Kind::result:
    case Kind::guard: internal_error("a buffer or a write to be stored before it is read");
  }
  return add(draft);
}

int Expression::best(int draft, DType dtype) {
  return add(
      {.term = {.kind = TermKind::best, .dtype = dtype, .operands = {operand(draft), no_term, no_term, no_term}}});
}

LinearForm Expression::address(const Strides& strides, const Node* node, std::size_t piece) {
  if (node == nullptr) return dot(contexts_[0].coordinates, strides);
  std::vector<int> indices;
  for (std::size_t i = 2; node->kind() == Kind::scatter && i < node->inputs.size(); ++i)
    indices.push_back(value(*node->inputs[i]));
  return dot(mapped(contexts_[0].coordinates, *node, piece * node->shape.size(), node->shape, indices), strides);
}

void Expression::store(int value, LinearForm address, int destination, TermKind kind) {
  ++buffers;
  add({.term = {.kind = kind,
                .dtype = drafts[value].term.dtype,
                .operands = {no_term, operand(value), no_term, no_term}},
       .form = space.keep(std::move(address)),
       .extent = destination});
}

void Expression::store_for_row(const Node& node, int destination) {
  const int reduced = value(node, row_context_);
  store(reduced, dot(contexts_[row_context_].coordinates, packed_strides(node.shape)), destination);
}

}  // namespace isobit::graph
