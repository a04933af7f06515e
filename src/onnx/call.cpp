#include "onnx/call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {

const Value& Call::value(std::size_t input) const {
  if (!has(input)) fail<ValueError>("its input {} is missing", input);
  return inputs[input];
}

Array Call::operator[](std::size_t input) const {
  const Array x = place_ == Place::host ? value(input).any() : value(input).on(run.device);
  return step.what->kind == Operator::widening ? at_least_float32(x) : x;
}

Arrays Call::all() const {
  Arrays arrays{(*this)[0]};
  while (arrays.size() < inputs.size()) arrays.push_back((*this)[arrays.size()]);
  return arrays;
}

Array Call::read(const Value& it) const {
  run.has_read_values = run.has_read_values || !it.on_host;
  return it.any();
}

Integers Call::integers(std::size_t input) const {
  if (!is_integer(dtype(input))) fail<TypeError>("its input {} is {}, not integers", input, name(dtype(input)));
  return read(input).to_vector<std::int64_t>();
}

void Call::refuse_attribute(std::string_view attribute) const {
  fail<ValueError>("its attribute {} {}", attribute, has(attribute) ? "has the wrong type" : "is missing");
}

std::int64_t Call::count(std::string_view attribute, std::optional<std::int64_t> usual) const {
  return in_range(attribute, integer(attribute, usual), 1);
}

DType Call::type(std::string_view attribute, std::optional<DType> usual) const {
  const std::optional<DType> given = type_of(integer(attribute, 0));
  if (!given && !usual) refuse_attribute(attribute);
  return given ? *given : *usual;
}

std::string_view Call::word(std::string_view attribute, std::initializer_list<std::string_view> words) const {
  const auto given = get<std::string>(attribute, std::string(*words.begin()));
  const auto* found = std::ranges::find(words, given);
  if (found == words.end())
    fail<ValueError>("its {} is \"{}\", and not {}", attribute, given, fmt::join(words, " or "));
  return *found;
}

int Call::axis(std::optional<std::int64_t> usual) const { return axis_in(integer("axis", usual), shape(0).size()); }

std::optional<Integers> Call::list(std::string_view attribute, std::size_t input) const {
  if (has(attribute)) return get<Integers>(attribute);
  return has(input) ? std::optional(integers(input)) : none;
}

Values Call::body(std::string_view attribute, Values given) const {
  const auto found = step.bodies.find(attribute);
  if (found == step.bodies.end()) refuse_attribute(attribute);
  return run.outputs_of(*found->second, found->second->inputs, std::move(given));
}

bool Operator::takes(std::string_view attribute) const {
  return attribute.find(' ') == std::string_view::npos &&
         fmt::format(" {} ", attributes).find(fmt::format(" {} ", attribute)) != std::string::npos;
}

const Operator* find_operator(std::string_view name) {
  static const auto& table = *[] {
    auto* all = new std::map<std::string_view, Operator>;
    for (const auto part :
         {arithmetic_operators, attention_operators, control_operators, indexing_operators, normalization_operators,
          quantized_operators, random_operators, recurrent_operators, reduction_operators, resampling_operators,
          shape_operators, signal_operators, window_operators}) {
      for (const Operator& it : part()) all->emplace(it.name, it);
    }
    return all;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace isobit::onnx
