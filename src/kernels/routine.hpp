// A kernel that is written by hand, where fusion makes the others. A Routine is filled in at each call, but its body
// runs only on a cache miss. So the body may capture the Words that stand for the launch's arguments, and what has gone
// into the key with `depends_on`, and nothing else.
#pragma once

#include <functional>
#include <memory>
#include <optional>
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
struct Passes;

/// One launch of a lane program, or one call of a device's own routine.
class Routine {
 public:
  struct Input {
    enum class Access : std::uint8_t {
      packed,   ///< In row-major order, at the start of its buffer. `ops::strided` reads views from such a base.
      texture,  ///< With its channels along `texture_axis`.
      fused,    ///< It is computed in the kernel, where `Scope::read` asks for it.
      /// The same, for an input that is read many times, so it is stored first unless it is a short element-wise
      /// formula.
      fused_if_cheap,
    };

    Access access = Access::packed;
    int texture_axis = 0;
    std::optional<DType> dtype = {};  ///< What its memory is read as; by default the array's own type.
  };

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
  bool is_fused(std::size_t input) const {
    return input < inputs.size() && inputs[input].access >= Input::Access::fused;
  }
  int texture_axis(std::size_t input) const { return input < inputs.size() ? inputs[input].texture_axis : 0; }
  /// The entry of an input, which is made if it is missing.
  Input& input(std::size_t number);

  /// A hash of all that a script depends on. That is neither the arguments' values nor the grid.
  Hash structure() const;
  /// These take the signatures of the fused inputs, and then that of the epilogue, which has no terms if there is none.
  /// All have the kernel's index type.
  Hash key(std::span<const Signature> fused) const;
  ir::Program generate(std::span<const Signature> fused) const;
  void append_words(std::vector<std::uint64_t>& words, ir::Type index_type) const;

  std::string_view name;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  /// So many int32, which start as zeros, are for this launch alone.
  std::int64_t scratch = 0;
  /// If not -1, the one output goes to `Scope::finish`, and what is computed from it may be fused into the kernel.
  /// So many of its last axes make a row.
  int row_axes = -1;
  /// If not -1, a row is instead this one axis.
  int column_axis = -1;
  /// The lanes of a group are the columns of one texel, so what is fused in may be stored in textures.
  bool writes_texels = false;
  std::string choice;         ///< The algorithm and the knobs, where there is a choice.
  bool writes_parts = false;  ///< A complex output is written as real numbers.
  std::string variation;      ///< What its bits depend on, if they may differ between devices.
  ir::Grid grid;
  int team = 1;
  int group = 0;
  int strip = 0;
  int widest = 0;
  int residents = 0;
  std::array<int, 2> block = {};
  std::int64_t work = 0;  ///< Roughly the instructions of all lanes together.
  std::function<void(Scope&)> body;
  /// In place of a body: gets the blocks of the inputs, then those of the outputs.
  std::function<void(std::span<void* const>)> native;
  /// Or launches of other routines on those. The key must have all that they depend on.
  std::shared_ptr<const Passes> passes;

 private:
  struct Argument {
    enum class Kind : std::uint8_t { index, divisor, bits } kind;
    ir::Type type;
    int alignment;
    std::uint64_t value;
  };

  Word add(const Argument& argument);
  /// A routine whose key has all that the program depends on, but for what is fused in.
  Routine described() const;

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
  int scratch() const { return scratch_; }
  int outputs() const { return static_cast<int>(routine_.outputs.size()); }
  DType input_type(int number) const { return routine_.inputs[number].dtype.value_or(bool_); }
  DType output_type(int number) const { return routine_.outputs[number].dtype; }

  bool is_fused(int number) const { return routine_.is_fused(number); }

  /// Casts `element` to the fused output's type, and hands it to what follows.
  void finish(Value row, Value column, const Element& element, Value mask) const;

  /// The element at a row-major position. Where the mask fails, that of a fused input is unspecified.
  Element read(int number, Value index, Value mask = {}) const;
  /// Casts `element` to an output's type, and stores it. A fused output must then be one row.
  void write(int number, Value index, const Element& element, Value mask = {}) const;

  ir::Builder& builder;

 private:
  friend class Routine;
  Scope(ir::Builder& lanes, const Routine& routine, std::span<const Signature> fused);

  const Routine& routine_;
  std::span<const Signature> fused_;
  mutable std::vector<Terms> terms_;
  std::vector<std::array<Value, 3>> words_;  // A divisor has its multiplier and shift too.
  std::vector<int> inputs_;                  // Buffers, or for fused inputs places in `fused_`.
  std::vector<int> outputs_;
  int scratch_ = -1;
};

}  // namespace isobit::kernels
