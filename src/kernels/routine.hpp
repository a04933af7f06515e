// A kernel that is written by hand, where fusion makes the others. A Routine is filled in at each call, but its body
// runs only on a cache miss. So the body may capture the Words that stand for the launch's arguments, and what has gone
// into the key with `depends_on`, and nothing else.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/shape.hpp"
#include "core/types.hpp"
#include "kernels/fused/terms.hpp"
#include "kernels/machine.hpp"

namespace isobit::kernels {

using math::Element;

/// One scalar argument.
struct Word {
  int number = -1;
};

/// A positive index that the kernel divides by.
struct Divisor {
  Word value;
};

class Scope;

/// One launch of a lane program, or one call of a device's own routine.
class Routine {
 public:
  struct Output {
    DType dtype;
    Shape shape;
    bool cleared = false;  ///< It starts as zeros.
    int starts_as = -1;    ///< The input that is computed straight into it, and is not passed itself.
  };

  /// `title` is a literal that no other body has. No index of the kernel may be much above `largest_index`.
  Routine(std::string_view title, std::int64_t largest_index);

  /// Adds values that the body's instructions depend on to the key. They must have no padding.
  template <class... Parts>
  void depends_on(const Parts&... parts) {
    static_assert((std::has_unique_object_representations_v<Parts> && ...));
    (key_.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
  }

  /// If `value` is a multiple of `alignment`, a power of two, the kernel knows that.
  Word index(std::int64_t value, int alignment = 1);
  Divisor divisor(std::int64_t value);
  Word bits(ir::Type type, std::uint64_t pattern);
  /// `value` in the real type `dtype`, as it lies in memory.
  Word number(DType dtype, const Scalar& value);

  bool is_wide() const { return wide_; }
  bool fuses_output() const { return row_axes >= 0; }
  /// Whether the input arrives in a buffer of its own.
  bool is_passed(std::size_t input) const;
  int texture_axis(std::size_t input) const { return input < texture_axes.size() ? texture_axes[input] : 0; }
  /// These take the signature of what is fused in, which has the kernel's index type, and no terms if there is none.
  Hash key(const Signature& source) const;
  void append_words(std::vector<std::uint64_t>& words, const Signature& source) const;
  ir::Program generate(const Signature& source) const;

  std::string_view name;
  /// Each arrives packed, at the start of its buffer. By default these are the arrays' own types.
  std::vector<DType> inputs;
  std::vector<Output> outputs;
  bool fuses_input = false;  ///< The first input is instead computed in the kernel, by `Scope::source`.
  /// If not -1, the one output goes to `Scope::finish`, and what is computed from it may be fused into the kernel.
  /// So many of its last axes make a row.
  int row_axes = -1;
  /// If not -1, a row is instead this one axis.
  int column_axis = -1;
  /// The lanes of a group are the columns of one texel, so what is fused in may be stored in textures.
  bool writes_texels = false;
  /// For each input that arrives in a texture, the axis of its channels; else 0.
  std::array<int, 2> texture_axes = {};
  std::string choice;         ///< The algorithm and the knobs, where there is a choice.
  bool writes_parts = false;  ///< A complex output is written as real numbers.
  std::string variation;      ///< What its bits depend on, if they may differ between devices.
  ir::Grid grid;
  int team = 1;
  int group = 0;
  int strip = 0;
  std::array<int, 2> block = {};
  std::int64_t work = 0;  ///< Roughly the instructions of all lanes together.
  std::function<void(Scope&)> body;
  /// In place of a body: gets the blocks of the inputs, then those of the outputs.
  std::function<void(std::span<void* const>)> native;

 private:
  struct Argument {
    enum class Kind : std::uint8_t { index, divisor, bits } kind;
    ir::Type type;
    int alignment;
    std::uint64_t value;
  };

  Word add(const Argument& argument);

  std::string key_;
  std::vector<Argument> arguments_;
  bool wide_;
};

/// What a Routine's body writes its instructions with.
class Scope {
 public:
  Value operator[](Word word) const { return words_[word.number][0]; }
  /// `index`, which is not negative, over the divisor, and what is left.
  std::array<Value, 2> divide(Value index, Divisor divisor) const;
  /// A constant of the index type.
  Value index(std::int64_t value) const { return builder.typed(builder.index_type(), value); }

  /// The numbers of the buffers.
  int input(int number) const { return inputs_[number]; }
  int output(int number) const { return outputs_[number]; }
  int outputs() const { return static_cast<int>(routine_.outputs.size()); }
  DType input_type(int number) const { return routine_.inputs[number]; }
  DType output_type(int number) const { return routine_.outputs[number].dtype; }

  /// The element of the fused input at a row-major position. It is unspecified where the mask fails.
  Element source(Value position, Value mask = {});

  /// Casts `element` to the fused output's type, and hands it to what follows.
  void finish(Value row, Value column, const Element& element, Value mask);

  Element read(int number, Value index, Value mask = {}) const;
  /// Casts `element` to an output's type, and stores it.
  void write(int number, Value index, const Element& element, Value mask = {}) const;

  ir::Builder& builder;

 private:
  friend class Routine;
  Scope(ir::Builder& lanes, const Routine& routine, const Signature& source)
      : builder(lanes), routine_(routine), fused_(source), terms_(lanes, source) {}

  const Routine& routine_;
  const Signature& fused_;
  Terms terms_;
  std::vector<std::array<Value, 3>> words_;  // A divisor has its multiplier and shift too.
  std::vector<int> inputs_;
  std::vector<int> outputs_;
};

}  // namespace isobit::kernels
