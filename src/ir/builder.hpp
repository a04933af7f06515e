// Lane programs are written as ordinary C++: each operator on a Value appends an instruction to its Builder.
// Equal instructions are shared and constants are folded as they are built, and `finish` drops what nothing uses.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/program.hpp"

namespace isobit::ir {

class Builder;

/// What one lane holds. A plain number converts to a literal, which takes the type of the value that it meets.
class Value {
 public:
  /// No value: an absent mask, for one.
  Value() = default;
  template <std::floating_point T>
  Value(T literal) : type_(Type::f64), literal_(true), real_(literal) {}
  template <std::integral T>
  Value(T literal)
      : type_(Type::i64),
        literal_(true),
        real_(static_cast<double>(literal)),
        whole_(static_cast<std::uint64_t>(literal)) {}
  Value(Builder& builder, Id id, Type type) : builder_(&builder), id_(id), type_(type) {}

  bool present() const { return builder_ != nullptr || literal_; }
  bool is_literal() const { return literal_; }
  Builder& builder() const;
  Id id() const { return id_; }
  Type type() const { return type_; }

 private:
  friend class Builder;
  Builder* builder_ = nullptr;
  Id id_ = no_value;
  Type type_ = Type::b1;
  bool literal_ = false;
  double real_ = 0;
  std::uint64_t whole_ = 0;
};

/// A value that loops and branches can change.
class Variable {
 public:
  explicit Variable(Value initial);
  Value get() const;
  void set(Value value) const;

 private:
  Value slot_;
};

class Builder {
 public:
  explicit Builder(Type index_type = Type::i32, int team = 1, int group = 0);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Type index_type() const { return program_.index_type; }
  Value x() { return emit({.op = Op::lane_x, .type = index_type()}); }
  Value y() { return emit({.op = Op::lane_y, .type = index_type()}); }

  /// A literal as a constant of `type`; any other value must have that type already.
  Value typed(Type type, Value value);
  /// The constant of `type` with these bits.
  Value bits(Type type, std::uint64_t pattern);
  /// Declares the launch's next scalar.
  Value parameter(Type type);
  /// Declares the launch's next buffer, and returns its number.
  int buffer(Type element);
  /// The same, for a texture.
  int texture();
  /// Declares `count` elements that the team shares, and returns their buffer's number.
  int local_buffer(Type element, int count);

  Value load(int buffer, Value index, Value mask = {});
  /// `count` consecutive elements from `index`; a power of two from 2 to 16.
  std::vector<Value> load_run(int buffer, Value index, int count);
  /// The byte `offset` after `start`, in a fixed group of at least 8 on the host. Each `near_lanes` lanes have one
  /// start, from which `near_bytes` bytes exist, and the offset is below that.
  Value load_near(int buffer, Value start, Value offset);
  void store(int buffer, Value index, Value value, Value mask = {});
  /// Elements `2 * index` and the next.
  std::array<Value, 2> load_pair(int buffer, Value index, Value mask = {});
  void store_pair(int buffer, Value index, Value first, Value second, Value mask = {});
  void atomic_add(int buffer, Value index, Value value, Value mask = {});
  /// `atomic_add`, which returns what was there.
  Value fetch_add(int buffer, Value index, Value value, Value mask);
  /// `atomic_max`, which does too.
  Value fetch_max(int buffer, Value index, Value value, Value mask);
  /// Loads what another team may be storing.
  Value poll(int buffer, Value index);
  void prefetch(int buffer, Value index, Value mask);
  /// Starts to copy `count` elements, of 4, 8 or 16 bytes in all, into a local buffer. The indices are multiples of
  /// that.
  void copy(int target, Value target_index, int source, Value source_index, int count, Value mask);
  void commit() { emit({.op = Op::commit}); }
  void await(int later) { emit({.op = Op::await, .count = static_cast<std::uint16_t>(later)}); }
  /// Starts a matrix instruction. A factor is its blocks, or its tile's first index. No `sums` stand for zeros.
  Value matrix(const MatrixForm& form, std::span<const Value> left, std::span<const Value> right,
               std::span<const Value> sums);
  /// Waits for it.
  std::vector<Value> sums_of(Value matrix);
  void barrier() { emit({.op = Op::barrier}); }
  void full_barrier() { emit({.op = Op::barrier, .immediate = 1}); }
  void warp_barrier() { emit({.op = Op::barrier, .count = warp_threads}); }
  void atomic_max(int buffer, Value index, Value value, Value mask = {});

  /// Calls the device's own function. `name` must outlive the program.
  Value builtin(std::string_view name, Value a, Value b);

  /// Runs `body(counter)` `count` times. Values made inside reach the outside through a Variable only.
  void loop(Value count, const std::function<void(Value)>& body, int unroll = 1);
  /// Directly inside a loop: leaves it once `condition` holds in no lane of the group. Finished lanes may thus go on.
  void exit_unless(Value condition);
  /// Runs `body` if `condition` holds in some lane of the group, so it must be harmless in the others.
  void branch(Value condition, const std::function<void()>& body);

  /// Runs `usual` or `other`, by a condition on which the lanes of a group agree.
  void either(Value condition, const std::function<void()>& usual, const std::function<void()>& other);

  /// Appends an instruction, or finds or folds an equal value.
  Value emit(Instruction instruction);
  /// Appends the instructions of a program that stores nothing, and returns its value `result`.
  /// Its buffers count from `first_buffer`.
  Value replay(const Program& program, Id result, std::span<const Value> parameters, int first_buffer);
  /// The program so far, with all its instructions.
  const Program& program() const { return program_; }
  /// Whether the loops and branches that `value` was made in are still open.
  bool is_visible(Value value) const { return visible_[value.id()]; }
  /// The instruction that made `value`.
  const Instruction& definition(Value value) const { return program_[value.id()]; }
  Value value(Id id) { return {*this, id, program_[id].type}; }

  /// The arithmetic instructions so far, outside loops and branches.
  int usual_instructions() const;

  Program finish();

 private:
  struct InstructionHash {
    std::size_t operator()(const Instruction& instruction) const;
  };

  void region(const std::function<void()>& body);
  Value read(int buffer, Value index, Value mask, std::uint16_t part);
  Value write(Op op, int buffer, Value index, Value value, Value mask, std::uint16_t part = 0);
  Id mask_operand(Value mask);
  std::vector<Value> picked(Value run, int count);

  Program program_;
  std::unordered_map<Instruction, Id, InstructionHash> shared_;
  std::vector<bool> visible_;
};

// The operands of one operation have one type, and at least one of them is not a literal.

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator^(Value a, Value b);
Value operator<<(Value a, Value b);
Value operator>>(Value a, Value b);
Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator>(Value a, Value b);
Value operator>=(Value a, Value b);
Value operator-(Value x);
Value operator~(Value x);
Value operator!(Value x);

Value mul_high(Value a, Value b);
Value dot_pair(Value a, Value b);
Value min(Value a, Value b);
Value max(Value a, Value b);
Value fma(Value a, Value b, Value c);
Value abs(Value x);
Value sqrt(Value x);
Value floor(Value x);
Value ceil(Value x);
Value trunc(Value x);
Value rint(Value x);
Value leading_zeros(Value x);
Value count_ones(Value x);
Value select(Value condition, Value a, Value b);
Value convert(Value x, Type type);
Value bitcast(Value x, Type type);
Value to_half(Value x);
Value from_half(Value bits);
Value lower_half(Value x, int count);
Value upper_half(Value x, int count);
/// `x` in the lower and in the upper of the two lanes that are `distance`, a power of two, apart.
std::array<Value, 2> partners(Value x, int distance);
/// A bit for each lane of the warp whose `x` has the same low byte.
Value peers(Value x);
Value slide(Value a, Value b, int count);
Value permute(Value x, Value lane);

/// `literal` as a constant of the type of `model`.
Value like(Value model, Value literal);

/// Both masks; either may be absent.
Value both(Value a, Value b);

/// `state` after `count` turns of `step(counter, state)`.
std::vector<Value> iterate(Value count, const std::vector<Value>& state,
                           const std::function<std::vector<Value>(Value, const std::vector<Value>&)>& step,
                           int unroll = 1);

/// `condition ? slow() : usual`, where `slow` runs only in a group of lanes that needs it.
Value rarely(Value condition, const std::function<Value()>& slow, Value usual);

}  // namespace isobit::ir
