#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// All that a Generator holds: a copy of it continues the same stream.
struct GeneratorState {
  std::uint64_t seed = 0;     ///< Philox's key.
  std::uint64_t counter = 0;  ///< The number of draws so far. Each array takes one, whatever its size.
};

/// The options of `Generator::uniform`.
struct UniformOptions {
  double low = 0;                     ///< The least value.
  double high = 1;                    ///< All values are below it.
  std::optional<DType> dtype = {};    ///< A real floating type; by default float32.
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// The options of `Generator::normal`.
struct NormalOptions {
  double loc = 0;                     ///< The mean.
  double scale = 1;                   ///< The standard deviation.
  std::optional<DType> dtype = {};    ///< A real floating type; by default float32.
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// The options of `Generator::integers`.
struct IntegersOptions {
  std::optional<DType> dtype = {};    ///< An integer type; by default int64.
  std::optional<Device> device = {};  ///< By default `default_device()`.
  Flag endpoint = false;              ///< Whether `high` itself can be drawn.
};

/// The options of `Generator::permutation` of a count.
struct PermutationOptions {
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// The options of `Generator::permutation` of an array.
struct ShuffleOptions {
  int axis = 0;  ///< The slices along it change places.
};

/// The options of `Generator::choice`.
struct ChoiceOptions {
  Flag replace = true;                ///< Whether one thing can be drawn twice.
  std::optional<Array> p = {};        ///< A weight for each thing. They need not sum to 1.
  int axis = 0;                       ///< Along which an array's things lie.
  std::optional<Device> device = {};  ///< By default that of the array or the weights, else `default_device()`.
};

/// The options of `Generator::categorical`.
struct CategoricalOptions {
  int axis = -1;  ///< Along which the classes lie.
};

/// Random arrays from Philox4x32-10. An element depends on the seed, the counter and its row-major position alone,
/// so it is the same on every device and in every release. Give each thread its own generator, with `split`.
class Generator {
 public:
  /// The start of the stream of `seed`.
  explicit Generator(std::uint64_t seed);

  /// Goes on from a `key`. Its draws are on that array's device, and read the key there.
  explicit Generator(const Array& key);

  /// Values spread evenly over `[low, high)`.
  Array uniform(const Shape& shape, const UniformOptions& options = {});
  /// Normally distributed values, less than 10 times `scale` from `loc`.
  Array normal(const Shape& shape, const NormalOptions& options = {});
  /// Integers spread evenly over `[low, high)`.
  Array integers(const Scalar& low, const Scalar& high, const Shape& shape, const IntegersOptions& options = {});

  /// The int64 from 0 to below `count`, in a random order.
  Array permutation(std::int64_t count, const PermutationOptions& options = {});
  /// The slices of `x` in such an order.
  Array permutation(const Array& x, const ShuffleOptions& options = {});
  /// Int64 that are drawn from 0 to below `count`.
  Array choice(std::int64_t count, const Shape& shape, const ChoiceOptions& options = {});
  /// The slices of `x` that those number.
  Array choice(const Array& x, const Shape& shape, const ChoiceOptions& options = {});
  /// For each row, an int64 class, drawn with the probabilities `softmax(logits)`. It depends on that row and its
  /// number alone. For a draw that is the same wherever the row stands, `vmap` over a key for each row.
  Array categorical(const Array& logits, const CategoricalOptions& options = {});

  /// `count` generators whose streams are independent of this one and of each other. It takes one draw.
  std::vector<Generator> split(int count);

  /// The place in the stream.
  GeneratorState state() const;
  /// The same as two uint64, which a captured or a batched function can take and return. By default they are on the
  /// device of this generator's own key, if it has one.
  Array key(const std::optional<Device>& device = {}) const;
  /// Goes back, or on, to a place that `state` gave.
  void set_state(const GeneratorState& state) {
    state_ = state;
    key_.reset();
  }

 private:
  friend struct detail::Access;

  GeneratorState state_;  // With a key, its counter is of the draws since.
  std::optional<Array> key_;
  std::uint64_t batch_;  // The `vmap`, or the part of `data_parallel`, that it was made inside; or 0.
};

}  // namespace isobit
#pragma GCC visibility pop
