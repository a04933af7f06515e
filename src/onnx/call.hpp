// What an operator is, and what it sees of its node.
#pragma once

#include <span>

#include <isobit/isobit.hpp>

#include "core/check.hpp"
#include "core/shape.hpp"
#include "core/types.hpp"
#include "onnx/run.hpp"

namespace isobit::onnx {

using Integers = std::vector<std::int64_t>;

class Call {
 public:
  enum class Place : std::uint8_t { device, host };

  Call(const Step& node, const Values& given, Run& whole, Place place)
      : step(node), inputs(given), run(whole), place_(place) {}

  /// Where the operator makes its arrays.
  Device device() const { return place_ == Place::host ? host_device() : run.device; }
  CreateOptions as(DType dtype) const { return {dtype, device()}; }

  bool has(std::size_t input) const { return input < inputs.size() && inputs[input]; }
  bool wants(std::size_t output) const { return output < step.outputs.size() && step.outputs[output] != no_slot; }
  /// An input, to compute with.
  Array operator[](std::size_t input) const;
  std::optional<Array> optional(std::size_t input) const { return has(input) ? std::optional((*this)[input]) : none; }
  Arrays all() const;
  const Value& value(std::size_t input) const;
  DType dtype(std::size_t input) const { return value(input).any().dtype(); }
  const Shape& shape(std::size_t input) const { return value(input).any().shape(); }

  /// An input whose elements the host will read, as it must where they decide a shape.
  Array read(std::size_t input) const { return read(value(input)); }
  Array read(const Value& it) const;
  Integers integers(std::size_t input) const;
  std::int64_t integer(std::size_t input) const { return read(input).item<std::int64_t>(); }

  bool has(std::string_view attribute) const { return step.attributes.contains(attribute); }
  /// An attribute. With no default, it is required.
  template <class T>
  T get(std::string_view attribute, const std::optional<T>& usual = {}) const {
    const auto found = step.attributes.find(attribute);
    if (found == step.attributes.end() && usual) return *usual;
    const T* given = found == step.attributes.end() ? nullptr : std::get_if<T>(&found->second);
    if (given == nullptr) refuse_attribute(attribute);
    return *given;
  }
  std::int64_t integer(std::string_view attribute, std::optional<std::int64_t> usual = {}) const {
    return get(attribute, usual);
  }
  bool flag(std::string_view attribute, bool usual = false) const { return integer(attribute, usual ? 1 : 0) != 0; }
  double number(std::string_view attribute, double usual) const { return get<double>(attribute, usual); }
  /// One from 1 to 2^31.
  std::int64_t count(std::string_view attribute, std::optional<std::int64_t> usual = {}) const;
  DType type(std::string_view attribute, std::optional<DType> usual = {}) const;
  /// One of `words`, by default the first.
  std::string_view word(std::string_view attribute, std::initializer_list<std::string_view> words) const;
  /// The attribute `axis`, counted from the front of input 0.
  int axis(std::optional<std::int64_t> usual) const;
  /// What older opsets have as an attribute, and newer ones as an input.
  std::optional<Integers> list(std::string_view attribute, std::size_t input) const;
  /// The outputs of the graph in an attribute.
  Values body(std::string_view attribute, Values given) const;

  const Step& step;
  const Values& inputs;
  Run& run;

 private:
  [[noreturn]] void refuse_attribute(std::string_view attribute) const;

  Place place_;
};

struct Operator {
  enum Kind : std::uint8_t {
    plain,
    widening,  ///< It gets 16-bit floats as float32, and its results are rounded once, to the type of input 0.
    random,    ///< It draws on the run's device, so it is never folded on the host.
  };
  using Single = Array (*)(const Call&);
  using Several = Arrays (*)(const Call&);
  /// It decides itself which results are on the host.
  using Passing = Values (*)(const Call&);

  std::string_view name;
  std::string_view attributes;  ///< Between spaces. A node with any other is refused, since it would be ignored.
  std::variant<Single, Several, Passing> function;
  Kind kind = plain;

  bool takes(std::string_view attribute) const;
};

/// Null if isobit lacks it.
const Operator* find_operator(std::string_view name);

/// The parts of the table, one for each file in operators/.
using Operators = std::vector<Operator>;
Operators arithmetic_operators();
Operators attention_operators();
Operators control_operators();
Operators indexing_operators();
Operators normalization_operators();
Operators quantized_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators shape_operators();
Operators signal_operators();
Operators window_operators();

}  // namespace isobit::onnx
