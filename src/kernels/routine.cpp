#include "kernels/routine.hpp"

#include <algorithm>

namespace isobit::kernels {

Routine::Routine(std::string_view title, std::int64_t largest_index)
    : name(title), key_(title), wide_(largest_index >= (std::int64_t{1} << 31) - (1 << 26)) {
  key_ += '\0';
}

Word Routine::add(const Argument& argument) {
  depends_on(argument.kind, argument.type, argument.alignment);
  arguments_.push_back(argument);
  return {static_cast<int>(arguments_.size()) - 1};
}

Word Routine::index(std::int64_t value, int alignment) {
  return add({Argument::Kind::index, {}, value % alignment == 0 ? alignment : 1, static_cast<std::uint64_t>(value)});
}

Divisor Routine::divisor(std::int64_t value) {
  return {add({Argument::Kind::divisor, {}, 1, static_cast<std::uint64_t>(value)})};
}

Word Routine::bits(ir::Type type, std::uint64_t pattern) { return add({Argument::Kind::bits, type, 1, pattern}); }

Word Routine::number(DType dtype, const Scalar& value) {
  return bits(math::memory_type(dtype), convert(name, value, dtype)[0]);
}

bool Routine::is_passed(std::size_t input) const {
  return !is_fused(input) && std::ranges::count(outputs, static_cast<int>(input), &Output::starts_as) == 0;
}

Routine::Input& Routine::input(std::size_t number) {
  if (number >= inputs.size()) inputs.resize(number + 1);
  return inputs[number];
}

Routine Routine::described() const {
  Routine rest("", 0);
  rest.key_ = key_;
  rest.depends_on(team, group, strip, widest, residents, block, inputs.size());
  for (const Input& it : inputs) rest.depends_on(it.access, it.texture_axis, it.dtype.value_or(bool_));
  for (const Output& output : outputs) rest.depends_on(output.dtype);
  return rest;
}

Hash Routine::structure() const {
  Routine rest = described();
  rest.depends_on(wide_, scratch, row_axes, column_axis, writes_texels, static_cast<bool>(body));
  for (const Output& output : outputs) {
    rest.depends_on(output.starts_as, output.shape.size());
    for (const std::int64_t extent : output.shape) rest.depends_on(extent);
  }
  return hash_text(rest.key_);
}

Hash Routine::key(std::span<const Signature> fused) const {
  Routine rest = described();
  for (const Signature& signature : fused) rest.depends_on(signature.key());
  return hash_text(rest.key_);
}

void Routine::append_words(std::vector<std::uint64_t>& words, ir::Type index_type) const {
  for (const Argument& argument : arguments_) {
    words.push_back(argument.value);
    if (argument.kind == Argument::Kind::divisor)
      append_divisor(words, static_cast<std::int64_t>(argument.value), index_type);
  }
}

ir::Program Routine::generate(std::span<const Signature> fused) const {
  const ir::Type index_type = fused.back().schedule.index_type;
  ir::Builder builder(index_type, team, group);
  Scope scope(builder, *this, fused);
  for (const Argument& argument : arguments_) {
    std::array<Value, 3>& words = scope.words_.emplace_back();
    words[0] = builder.parameter(argument.kind == Argument::Kind::bits ? argument.type : index_type);
    // The mask changes nothing, but it shows the back end that whole vectors are aligned.
    if (argument.alignment > 1) words[0] = words[0] & -argument.alignment;
    if (argument.kind == Argument::Kind::divisor)
      words = {words[0], builder.parameter(index_type), builder.parameter(index_type)};
  }
  for (int i = 0, next_fused = 0; i < std::ssize(inputs); ++i)
    scope.inputs_.push_back(is_fused(i)            ? next_fused++
                            : !is_passed(i)        ? -1
                            : texture_axis(i) != 0 ? builder.texture()
                                                   : builder.buffer(math::memory_type(scope.input_type(i))));
  if (scratch != 0) scope.scratch_ = builder.buffer(ir::Type::i32);
  for (const Output& output : outputs)
    scope.outputs_.push_back(
        fuses_output() ? -1 : builder.buffer(math::memory_type(writes_parts ? real_type(output.dtype) : output.dtype)));
  body(scope);
  ir::Program program = builder.finish();
  program.strip = strip;
  program.widest = widest;
  program.residents = residents;
  program.block = block;
  return program;
}

Scope::Scope(ir::Builder& lanes, const Routine& routine, std::span<const Signature> fused)
    : builder(lanes), routine_(routine), fused_(fused) {
  for (const Signature& signature : fused) terms_.emplace_back(lanes, signature);
}

std::array<Value, 2> Scope::divide(Value index, Divisor divisor) const {
  const auto& [value, multiplier, shift] = words_[divisor.value.number];
  const Value quotient = kernels::divide(index, multiplier, shift);
  return {quotient, index - quotient * value};
}

void Scope::finish(Value row, Value column, const Element& element, Value mask) const {
  const Terms::Place place{.x = column, .y = row, .live = mask};
  const std::vector<Term>& all = fused_.back().terms;
  const auto own = std::ranges::find(all, TermKind::reduce, &Term::kind) - all.begin();
  Terms& terms = terms_.back();
  terms.compute(Terms::Phase::before, place);
  if (own < std::ssize(all)) terms[static_cast<TermId>(own)] = math::cast(element, output_type(0));
  terms.compute(Terms::Phase::after, place);
}

Element Scope::read(int number, Value index, Value mask) const {
  if (!is_fused(number)) return math::load(builder, input_type(number), input(number), index, mask);
  Terms& terms = terms_[inputs_[number]];
  terms.compute(Terms::Phase::before, {.x = index, .y = this->index(0), .live = mask});
  return terms[static_cast<TermId>(fused_[inputs_[number]].terms.size() - 1)];
}

void Scope::write(int number, Value index, const Element& element, Value mask) const {
  if (routine_.fuses_output()) return finish(this->index(0), index, element, mask);
  math::store(output(number), index, math::cast(element, output_type(number)), mask);
}

}  // namespace isobit::kernels
