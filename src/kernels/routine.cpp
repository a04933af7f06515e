#include "kernels/routine.hpp"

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

Hash Routine::key(const Signature& source) const {
  Routine rest("", 0);
  rest.key_ = key_;
  rest.depends_on(source.key(), team, group, strip, inputs.size());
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
  int last = -1;
  for (std::size_t i = fuses_input ? 1 : 0; i < inputs.size(); ++i) builder.buffer(math::memory_type(inputs[i]));
  for (const Output& output : outputs) last = builder.buffer(math::memory_type(output.dtype));
  scope.first_input_ = last + 1 - static_cast<int>(inputs.size() + outputs.size());
  body(scope);
  ir::Program program = builder.finish();
  program.strip = strip;
  return program;
}

std::array<Value, 2> Scope::divide(Value index, Divisor divisor) const {
  const auto& [value, multiplier, shift] = words_[divisor.value.number];
  const Value quotient = kernels::divide(index, multiplier, shift);
  return {quotient, index - quotient * value};
}

Element Scope::source(Value position, Value mask) {
  terms_.compute(Terms::Phase::before, {.x = position, .y = index(0), .live = mask});
  return terms_[static_cast<TermId>(last_term_)];
}

Element Scope::read(int number, Value index, Value mask) const {
  const auto word = [&](Value at) { return builder.load(input(number), at, mask); };
  if (input_type(number) != complex128) return math::decode(input_type(number), word(index));
  return {complex128, word(index * 2), word(index * 2 + 1)};
}

void Scope::write(int number, Value index, const Element& element, Value mask) const {
  const Element stored = math::cast(element, output_type(number));
  const bool in_halves = stored.dtype == complex128;
  builder.store(output(number), in_halves ? index * 2 : index, math::encode(stored), mask);
  if (in_halves) builder.store(output(number), index * 2 + 1, stored.imag, mask);
}

}  // namespace isobit::kernels
