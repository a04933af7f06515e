#include "ir/builder.hpp"

#include <algorithm>
#include <bit>

#include "core/check.hpp"
#include "core/types.hpp"
#include "ir/simplify.hpp"

namespace isobit::ir {
namespace {

Value unary(Op op, Value x, Type type) { return x.builder().emit({.op = op, .type = type, .a = x.id()}); }

Value of_float(Op op, Value x) {
  expect(is_float(x.type()), "a float operand");
  return unary(op, x, x.type());
}

Value binary(Op op, Value a, Value b) {
  const Value model = a.is_literal() ? b : a;
  Builder& builder = model.builder();
  const Type type = model.type();
  const bool compares = op >= Op::eq && op <= Op::le;
  if (compares && type == Type::b1) {
    return binary(op, convert(builder.typed(type, a), Type::u8), convert(builder.typed(type, b), Type::u8));
  }
  const bool orders = type == Type::f32 && (op == Op::min || op == Op::max);
  expect(!is_float(type) || compares || orders || op <= Op::div, "integer operands");
  expect(type != Type::b1 || (op >= Op::bit_and && op <= Op::bit_xor), "numeric operands");
  return builder.emit({.op = op,
                       .type = compares ? Type::b1 : type,
                       .a = builder.typed(type, a).id(),
                       .b = builder.typed(type, b).id()});
}

Value half(Op op, Value x, int count) {
  return x.builder().emit({.op = op, .type = x.type(), .count = static_cast<std::uint16_t>(count), .a = x.id()});
}

bool is_shareable(Op op) { return op <= Op::pick || op >= Op::lower_half; }

}  // namespace

Builder& Value::builder() const {
  expect(builder_ != nullptr, "a typed value, not a literal");
  return *builder_;
}

Variable::Variable(Value initial) : slot_(unary(Op::variable, initial, initial.type())) {}

Value Variable::get() const { return unary(Op::read, slot_, slot_.type()); }

void Variable::set(Value value) const {
  Builder& builder = slot_.builder();
  builder.emit({.op = Op::assign, .type = slot_.type(), .a = slot_.id(), .b = builder.typed(slot_.type(), value).id()});
}

Builder::Builder(Type index_type, int team, int group) {
  program_.group = group;
  program_.index_type = index_type;
  program_.team = team;
}

std::size_t Builder::InstructionHash::operator()(const Instruction& instruction) const {
  std::uint64_t hash = instruction.immediate * 31 + static_cast<std::uint64_t>(instruction.op);
  for (const Id operand : instruction.operands())
    hash = hash * 0x9E3779B97F4A7C15U + static_cast<std::uint64_t>(operand);
  return hash;
}

Value Builder::typed(Type type, Value value) {
  if (!value.is_literal()) {
    expect(value.builder_ == this && value.type() == type, "operands of one type");
    return value;
  }
  if (is_float(type))
    return bits(type, isobit::convert("literal", value.real_, type == Type::f32 ? float32 : float64)[0]);
  expect(!is_float(value.type()), "an integer literal");
  return bits(type, value.whole_);
}

Value Builder::bits(Type type, std::uint64_t pattern) {
  return emit({.op = Op::constant, .type = type, .immediate = pattern & bit_mask(type)});
}

Value Builder::parameter(Type type) {
  program_.parameters.push_back(type);
  return emit({.op = Op::parameter, .type = type, .immediate = program_.parameters.size() - 1});
}

int Builder::buffer(Type element) {
  expect(element != Type::b1, "bools to be stored as bytes");
  program_.buffers.push_back({element});
  return static_cast<int>(program_.buffers.size()) - 1;
}

int Builder::texture() {
  program_.buffers.push_back({.element = Type::f32, .texture = true});
  return static_cast<int>(program_.buffers.size()) - 1;
}

int Builder::local_buffer(Type element, int count) {
  const int number = buffer(element);
  program_.buffers.back() = {element, true, count};
  return number;
}

Id Builder::mask_operand(Value mask) {
  if (!mask.present()) return no_value;
  const Id id = typed(Type::b1, mask).id();
  return program_[id].op == Op::constant && program_[id].immediate == 1 ? no_value : id;
}

Value Builder::load(int buffer, Value index, Value mask) { return read(buffer, index, mask, 0); }

std::array<Value, 2> Builder::load_pair(int buffer, Value index, Value mask) {
  const Value even = typed(index_type(), index) * 2;
  // A constant has folded away the form that back ends know a pair by.
  if (definition(even).op == Op::constant) return {load(buffer, even, mask), load(buffer, even + 1, mask)};
  return {read(buffer, even, mask, 1), read(buffer, even + 1, mask, 2)};
}

void Builder::store_pair(int buffer, Value index, Value first, Value second, Value mask) {
  const Value even = typed(index_type(), index) * 2;
  const Value odd = even + 1;
  const bool is_pair = definition(even).op != Op::constant;
  write(Op::store, buffer, even, first, mask, is_pair ? 1 : 0);
  write(Op::store, buffer, odd, second, mask, is_pair ? 2 : 0);
}

Value Builder::read(int buffer, Value index, Value mask, std::uint16_t part) {
  return emit({.op = Op::load,
               .type = program_.buffers.at(buffer).element,
               .count = part,
               .a = typed(index_type(), index).id(),
               .b = mask_operand(mask),
               .immediate = static_cast<std::uint64_t>(buffer)});
}

std::vector<Value> Builder::load_run(int buffer, Value index, int count) {
  const Value run = emit({.op = Op::load_run,
                          .type = program_.buffers.at(buffer).element,
                          .count = static_cast<std::uint16_t>(count),
                          .a = typed(index_type(), index).id(),
                          .immediate = static_cast<std::uint64_t>(buffer)});
  return picked(run, count);
}

Value Builder::load_near(int buffer, Value start, Value offset) {
  return emit({.op = Op::load,
               .type = program_.buffers.at(buffer).element,
               .a = typed(index_type(), start).id(),
               .c = convert(offset, Type::i32).id(),
               .immediate = static_cast<std::uint64_t>(buffer)});
}

std::vector<Value> Builder::picked(Value run, int count) {
  std::vector<Value> elements;
  elements.reserve(count);
  for (int i = 0; i < count; ++i) {
    elements.push_back(
        emit({.op = Op::pick, .type = run.type(), .a = run.id(), .immediate = static_cast<std::uint64_t>(i)}));
  }
  return elements;
}

Value Builder::write(Op op, int buffer, Value index, Value value, Value mask, std::uint16_t part) {
  program_.buffers.at(buffer).written = true;
  const Type type = program_.buffers[buffer].element;
  return emit({.op = op,
               .type = type,
               .count = part,
               .a = typed(index_type(), index).id(),
               .b = typed(type, value).id(),
               .c = mask_operand(mask),
               .immediate = static_cast<std::uint64_t>(buffer)});
}

void Builder::store(int buffer, Value index, Value value, Value mask) { write(Op::store, buffer, index, value, mask); }

void Builder::atomic_add(int buffer, Value index, Value value, Value mask) {
  write(Op::atomic_add, buffer, index, typed(Type::i32, value), mask);
}

Value Builder::fetch_add(int buffer, Value index, Value value, Value mask) {
  return write(Op::fetch_add, buffer, index, typed(Type::i32, value), mask);
}

Value Builder::fetch_max(int buffer, Value index, Value value, Value mask) {
  return write(Op::fetch_max, buffer, index, typed(Type::i32, value), mask);
}

Value Builder::poll(int buffer, Value index) {
  program_.buffers.at(buffer).polled = true;
  return load(buffer, index);
}

void Builder::atomic_max(int buffer, Value index, Value value, Value mask) {
  write(Op::atomic_max, buffer, index, typed(Type::i32, value), mask);
}

void Builder::prefetch(int buffer, Value index, Value mask) {
  emit({.op = Op::prefetch,
        .type = program_.buffers.at(buffer).element,
        .a = typed(index_type(), index).id(),
        .b = typed(Type::b1, mask).id(),
        .immediate = static_cast<std::uint64_t>(buffer)});
}

void Builder::copy(int target, Value target_index, int source, Value source_index, int count, Value mask) {
  expect(program_.buffers.at(target).element == program_.buffers.at(source).element, "buffers of one type");
  emit({.op = Op::copy,
        .type = program_.buffers[source].element,
        .count = static_cast<std::uint16_t>(count),
        .a = typed(index_type(), target_index).id(),
        .b = typed(index_type(), source_index).id(),
        .c = mask_operand(mask),
        .immediate = static_cast<std::uint64_t>(target) << 32 | static_cast<std::uint64_t>(source)});
}

Value Builder::matrix(const MatrixForm& form, std::span<const Value> left, std::span<const Value> right,
                      std::span<const Value> sums) {
  expect(program_.group == matrix_lanes, "two lanes a thread");
  const auto joined = [&](std::span<const Value> values) {
    Id list = no_value;
    for (std::size_t i = values.size(); i-- > 0;) list = emit({.op = Op::join, .a = values[i].id(), .b = list}).id();
    return list;
  };
  program_.matrices.push_back(form);
  return emit({.op = Op::matrix,
               .type = form.numbers == MatrixForm::Numbers::float64 ? Type::f64 : Type::f32,
               .a = joined(left),
               .b = joined(right),
               .c = joined(sums),
               .immediate = program_.matrices.size() - 1});
}

std::vector<Value> Builder::sums_of(Value matrix) {
  return picked(matrix, program_.matrices[definition(matrix).immediate].columns / 4);
}

Value Builder::builtin(std::string_view name, Value a, Value b) {
  std::vector<std::string_view>& names = program_.builtins;
  const auto number = static_cast<std::uint64_t>(std::ranges::find(names, name) - names.begin());
  if (number == names.size()) names.push_back(name);
  return emit({.op = Op::builtin, .type = a.type(), .a = a.id(), .b = b.id(), .immediate = number});
}

void Builder::region(const std::function<void()>& body) {
  const Id first = program_.size() - 1;
  body();
  emit({.op = Op::end});
  // Constants and parameters belong to no region: back ends write them where they are used.
  for (Id id = first; id < program_.size(); ++id) visible_[id] = program_[id].op <= Op::parameter;
}

void Builder::loop(Value count, const std::function<void(Value)>& body, int unroll) {
  const Value counter = emit({.op = Op::loop,
                              .type = index_type(),
                              .count = static_cast<std::uint16_t>(unroll),
                              .a = typed(index_type(), count).id()});
  region([&] { body(counter); });
}

void Builder::exit_unless(Value condition) { emit({.op = Op::exit_unless, .a = typed(Type::b1, condition).id()}); }

void Builder::branch(Value condition, const std::function<void()>& body) {
  emit({.op = Op::branch, .a = typed(Type::b1, condition).id()});
  region(body);
}

void Builder::either(Value condition, const std::function<void()>& usual, const std::function<void()>& other) {
  emit({.op = Op::branch, .count = 1, .a = typed(Type::b1, condition).id()});
  region(usual);
  branch(!condition, other);
}

Value Builder::emit(Instruction instruction) {
  for (const Id operand : instruction.operands()) {
    expect(operand == no_value || visible_[operand], "no use of a value outside its loop or branch");
  }
  if (const Id same = simplify(program_, instruction); same != no_value) return value(same);
  if (is_shareable(instruction.op)) {
    const auto [known, fresh] = shared_.try_emplace(instruction, program_.size());
    const bool loads = instruction.op == Op::load || instruction.op == Op::load_run;
    const bool stale = loads && program_.buffers[instruction.immediate].written;
    if (!fresh && visible_[known->second] && !stale) return value(known->second);
    known->second = program_.size();
  }
  program_.code.push_back(instruction);
  visible_.push_back(true);
  return value(program_.size() - 1);
}

Value Builder::replay(const Program& program, Id result, std::span<const Value> parameters, int first_buffer) {
  std::vector<Id> renamed;
  const std::function<void()> up_to_end = [&] {
    while (std::ssize(renamed) < program.size()) {
      Instruction instruction = program.code[renamed.size()];
      if (instruction.op == Op::end) return renamed.push_back(no_value);
      for (Id* operand : {&instruction.a, &instruction.b, &instruction.c})
        *operand = *operand == no_value ? no_value : renamed[*operand];
      if (instruction.op == Op::load) instruction.immediate += first_buffer;
      renamed.push_back(instruction.op == Op::parameter ? parameters[instruction.immediate].id()
                                                        : emit(instruction).id());
      if (instruction.op == Op::loop || instruction.op == Op::branch) region(up_to_end);
    }
  };
  up_to_end();
  return value(renamed[result]);
}

int Builder::usual_instructions() const {
  int count = 0;
  for (Id id = 0; id < program_.size(); ++id)
    count += visible_[id] && is_arithmetic(program_[id].op) && program_[id].op != Op::bitcast ? 1 : 0;
  return count;
}

Program Builder::finish() {
  remove_dead_code(program_);
  return std::move(program_);
}

Value operator+(Value a, Value b) { return binary(Op::add, a, b); }
Value operator-(Value a, Value b) { return binary(Op::sub, a, b); }
Value operator*(Value a, Value b) { return binary(Op::mul, a, b); }
Value operator/(Value a, Value b) { return binary(Op::div, a, b); }
Value operator&(Value a, Value b) { return binary(Op::bit_and, a, b); }
Value operator|(Value a, Value b) { return binary(Op::bit_or, a, b); }
Value operator^(Value a, Value b) { return binary(Op::bit_xor, a, b); }
Value operator<<(Value a, Value b) { return binary(Op::shl, a, b); }
Value operator>>(Value a, Value b) { return binary(Op::shr, a, b); }
Value operator==(Value a, Value b) { return binary(Op::eq, a, b); }
Value operator!=(Value a, Value b) { return binary(Op::ne, a, b); }
Value operator<(Value a, Value b) { return binary(Op::lt, a, b); }
Value operator<=(Value a, Value b) { return binary(Op::le, a, b); }
Value operator>(Value a, Value b) { return binary(Op::lt, b, a); }
Value operator>=(Value a, Value b) { return binary(Op::le, b, a); }
Value operator-(Value x) { return is_float(x.type()) ? of_float(Op::neg, x) : 0 - x; }
Value operator~(Value x) { return x ^ -1; }
Value operator!(Value x) { return x.builder().typed(Type::b1, x) ^ true; }

Value mul_high(Value a, Value b) {
  const Value product = binary(Op::mul_high, a, b);
  expect(product.type() == Type::u32 || product.type() == Type::u64, "u32 or u64 operands");
  return product;
}

Value dot_pair(Value a, Value b) { return binary(Op::dot_pair, a, b); }
Value min(Value a, Value b) { return binary(Op::min, a, b); }
Value max(Value a, Value b) { return binary(Op::max, a, b); }

Value fma(Value a, Value b, Value c) {
  const Value model = !a.is_literal() ? a : !b.is_literal() ? b : c;
  expect(is_float(model.type()), "float operands");
  return model.builder().emit({.op = Op::fma,
                               .type = model.type(),
                               .a = like(model, a).id(),
                               .b = like(model, b).id(),
                               .c = like(model, c).id()});
}

Value abs(Value x) { return of_float(Op::abs, x); }
Value sqrt(Value x) { return of_float(Op::sqrt, x); }
Value floor(Value x) { return of_float(Op::floor, x); }
Value ceil(Value x) { return of_float(Op::ceil, x); }
Value trunc(Value x) { return of_float(Op::trunc, x); }
Value rint(Value x) { return of_float(Op::rint, x); }

Value leading_zeros(Value x) {
  expect(x.type() == Type::u32 || x.type() == Type::u64, "a u32 or u64 operand");
  return unary(Op::leading_zeros, x, x.type());
}

Value count_ones(Value x) { return unary(Op::count_ones, x.builder().typed(Type::u32, x), Type::u32); }

Value select(Value condition, Value a, Value b) {
  const Value model = a.is_literal() ? b : a;
  Builder& builder = model.builder();
  return builder.emit({.op = Op::select,
                       .type = model.type(),
                       .a = builder.typed(Type::b1, condition).id(),
                       .b = like(model, a).id(),
                       .c = like(model, b).id()});
}

Value convert(Value x, Type type) {
  if (x.type() == type) return x;
  return type == Type::b1 ? x != 0 : unary(Op::convert, x, type);
}

Value bitcast(Value x, Type type) {
  expect(bit_width(x.type()) == bit_width(type), "types of one width");
  return is_integer(x.type()) && is_integer(type) ? convert(x, type)
         : x.type() == type                       ? x
                                                  : unary(Op::bitcast, x, type);
}

Value to_half(Value x) { return unary(Op::to_half, x.builder().typed(Type::f32, x), Type::u16); }
Value from_half(Value bits) { return unary(Op::from_half, bits.builder().typed(Type::u16, bits), Type::f32); }
Value lower_half(Value x, int count) { return half(Op::lower_half, x, count); }
Value upper_half(Value x, int count) { return half(Op::upper_half, x, count); }

std::array<Value, 2> partners(Value x, int distance) {
  const auto side = [&](std::uint64_t upper) {
    return x.builder().emit({.op = Op::partner,
                             .type = x.type(),
                             .count = static_cast<std::uint16_t>(distance),
                             .a = x.id(),
                             .immediate = upper});
  };
  return {side(0), side(1)};
}

Value peers(Value x) { return unary(Op::peers, x.builder().typed(Type::i32, x), Type::u32); }

Value slide(Value a, Value b, int count) {
  return a.builder().emit({.op = Op::slide,
                           .type = a.type(),
                           .count = static_cast<std::uint16_t>(count),
                           .a = a.id(),
                           .b = like(a, b).id()});
}

Value permute(Value x, Value lane) {
  return x.builder().emit({.op = Op::permute, .type = x.type(), .a = x.id(), .b = lane.id()});
}

Value like(Value model, Value literal) { return model.builder().typed(model.type(), literal); }

Value both(Value a, Value b) { return !a.present() ? b : !b.present() ? a : a & b; }

std::vector<Value> iterate(Value count, const std::vector<Value>& state,
                           const std::function<std::vector<Value>(Value, const std::vector<Value>&)>& step,
                           int unroll) {
  const std::vector<Variable> variables(state.begin(), state.end());
  const auto current = [&] {
    std::vector<Value> values(variables.size());
    std::transform(variables.begin(), variables.end(), values.begin(), std::mem_fn(&Variable::get));
    return values;
  };
  count.builder().loop(
      count,
      [&](Value counter) {
        const std::vector<Value> next = step(counter, current());
        for (std::size_t i = 0; i < next.size(); ++i) variables[i].set(next[i]);
      },
      unroll);
  return current();
}

Value rarely(Value condition, const std::function<Value()>& slow, Value usual) {
  const Variable result(usual);
  condition.builder().branch(condition, [&] { result.set(select(condition, slow(), usual)); });
  return result.get();
}

}  // namespace isobit::ir
