// Trained models in the ONNX format. A model is made of isobit's own functions, so it fuses, runs on any device, and
// has gradients.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <isobit/tree.hpp>

#pragma GCC visibility push(default)
namespace isobit::onnx {

/// The size of an axis, or the name of one that may vary, such as "batch". An axis with neither has an empty name.
using Dimension = std::variant<std::int64_t, std::string>;

/// What a model declares of an input or an output.
struct TensorInfo {
  std::string name;                             ///< Its key in `run`.
  std::optional<DType> dtype;                   ///< Nothing if it is not declared.
  std::optional<std::vector<Dimension>> shape;  ///< Nothing if not even the number of axes is declared.
};

/// The options of `load` and `parse`.
struct LoadOptions {
  std::optional<Device> device = {};  ///< Where the weights go; by default `default_device()`.
};

/// The options of `Model::run`.
struct RunOptions {
  std::uint64_t seed = 0;  ///< Of the random operators, together with any of their own.
};

/// A loaded model. Copies share it, and several threads may run it at once.
class Model {
 public:
  /// What `run` must be given.
  const std::vector<TensorInfo>& inputs() const;
  /// What it gives, in the file's order.
  const std::vector<TensorInfo>& outputs() const;
  /// The floating initializers, which are the weights.
  NamedArrays parameters() const;

  /// The outputs, on the device of `inputs`. Those may also name initializers, such as parameters, to use in place of
  /// the stored ones. Shapes that repeat are captured, unless the model's own shapes or branches depend on its values.
  NamedArrays run(const NamedArrays& inputs, const RunOptions& options = {}) const;

 private:
  friend Model load(const std::string& path, const LoadOptions& options);
  friend Model parse(std::string_view bytes, const LoadOptions& options);
  Model(std::string_view bytes, const std::optional<std::string>& path, const LoadOptions& options);

  struct State;
  std::shared_ptr<State> state_;
};

/// Reads an `.onnx` file, with its external data. Damage is a FileError. All the operators and types in it that isobit
/// lacks are listed in one ValueError.
Model load(const std::string& path, const LoadOptions& options = {});

/// The same, from the bytes of a model that has no external data.
Model parse(std::string_view bytes, const LoadOptions& options = {});

}  // namespace isobit::onnx
#pragma GCC visibility pop
