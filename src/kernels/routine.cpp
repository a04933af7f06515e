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
  return (input != 0 || !fuses_input) && std::ranges::count(outputs, static_cast<int>(input), &Output::starts_as) == 0;
}

Hash Routine::key(const Signature& source) const {
  Routine rest("", 0);
  rest.key_ = key_;
  rest.depends_on(source.key(), team, group, strip, block, texture_axes, inputs.size());
  for (const DType dtype : inputs) rest.depends_on(dtype);
  for (const Output& output : outputs) rest.depends_on(output.dtype);
  return hash_text(rest.key_);
}

void Routine::append_words(std::vector<std::uint64_t>& words, const Signature& source) const {
  for (const Argument& argument : arguments_) {
    words.push_back(argument.value);
    if (argument.kind == Argument::Kind::divisor)
      append_divisor(words, static_cast<std::int64_t>(argument.value), source.schedule.index_type);
  }
}

ir::Program Routine::generate(const Signature& source) const {
  const ir::Type index_type = source.schedule.index_type;
  ir::Builder builder(index_type, team, group);
  Scope scope(builder, *this, source);
  for (const Argument& argument : arguments_) {
    std::array<Value, 3>& words = scope.words_.emplace_back();
    words[0] = builder.parameter(argument.kind == Argument::Kind::bits ? argument.type : index_type);
    // The mask changes nothing, but it shows the back end that whole vectors are aligned.
    if (argument.alignment > 1) words[0] = words[0] & -argument.alignment;
    if (argument.kind == Argument::Kind::divisor)
      words = {words[0], builder.parameter(index_type), builder.parameter(index_type)};
  }
  for (std::size_t i = 0; i < inputs.size(); ++i)
    scope.inputs_.push_back(!is_passed(i)          ? -1
                            : texture_axis(i) != 0 ? builder.texture()
                                                   : builder.buffer(math::memory_type(inputs[i])));
  for (const Output& output : outputs)
    scope.outputs_.push_back(
        fuses_output() ? -1 : builder.buffer(math::memory_type(writes_parts ? real_type(output.dtype) : output.dtype)));
  body(scope);
  ir::Program program = builder.finish();
  program.strip = strip;
  program.block = block;
  return program;
}

std::array<Value, 2> Scope::divide(Value index, Divisor divisor) const {
  const auto& [value, multiplier, shift] = words_[divisor.value.number];
  const Value quotient = kernels::divide(index, multiplier, shift);
  return {quotient, index - quotient * value};
}

Element Scope::source(Value position, Value mask) {
  terms_.compute(Terms::Phase::before, {.x = position, .y = index(0), .live = mask});
  return terms_[static_cast<TermId>(fused_.terms.size() - 1)];
}

void Scope::finish(Value row, Value column, const Element& element, Value mask) {
  const Terms::Place place{.x = column, .y = row, .live = mask};
  const auto own = std::ranges::find(fused_.terms, TermKind::reduce, &Term::kind) - fused_.terms.begin();
  terms_.compute(Terms::Phase::before, place);
  if (own < std::ssize(fused_.terms)) terms_[static_cast<TermId>(own)] = math::cast(element, output_type(0));
  terms_.compute(Terms::Phase::after, place);
}

Element Scope::read(int number, Value index, Value mask) const {
  return math::load(builder, input_type(number), input(number), index, mask);
}

void Scope::write(int number, Value index, const Element& element, Value mask) const {
  math::store(output(number), index, math::cast(element, output_type(number)), mask);
}

}  // namespace isobit::kernels
