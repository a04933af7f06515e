#include "ops/base/apply.hpp"

#include <atomic>

#include <isobit/elementwise.hpp>

#include "graph/run/flush.hpp"
#include "ops/base/elements.hpp"
#include "ops/base/mixed.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

/// The instructions of a function, outside its rare paths, which are counted by building it.
int count_instructions(const kernels::Function& function, DType result, const Inputs& inputs) {
  ir::Builder builder;
  kernels::FunctionCall call{.operands = {}, .result = result};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const DType dtype = inputs[i]->dtype;
    const ir::Type type = math::lane_type(dtype);
    call.operands[i] = {dtype, builder.parameter(type), is_complex(dtype) ? builder.parameter(type) : ir::Value()};
  }
  function.build(call);
  return std::max(1, builder.usual_instructions());
}

int cost_of(const kernels::Function& function, DType result, const Inputs& inputs) {
  // A direct-mapped cache: each word holds a key above its cost.
  static std::array<std::atomic<std::uint64_t>, 1024> known;
  const std::uint64_t key = std::uint64_t{function.id} << 16 | static_cast<unsigned>(result) << 8 |
                            static_cast<unsigned>(inputs[0]->dtype) << 4 |
                            static_cast<unsigned>(inputs[inputs.size() == 1 ? 0 : 1]->dtype);
  std::atomic<std::uint64_t>& word = known[key * 0x9E3779B97F4A7C15U >> 54];
  if (const std::uint64_t seen = word.load(std::memory_order_relaxed); seen >> 16 == key)
    return static_cast<int>(seen & 0xFFFF);
  const int cost = count_instructions(function, result, inputs);
  word.store(key << 16 | static_cast<std::uint64_t>(cost), std::memory_order_relaxed);
  return cost;
}

SmallVector<Given, 3> given_as(std::initializer_list<const Operand*> operands) {
  SmallVector<Given, 3> given;
  for (const Operand* operand : operands) {
    const Array* array = Access::array(*operand);
    given.push_back(array != nullptr ? Given{array->dtype()}
                                     : Given{Access::scalar(*operand).dtype(), &Access::scalar(*operand)});
  }
  return given;
}

/// The shape that the arrays among `operands` and `first` broadcast to. They must be on its device.
Shape common_shape(std::string_view function, std::initializer_list<const Operand*> operands,
                   const graph::Node& first) {
  Shape shape = first.shape;
  for (const Operand* operand : operands) {
    const Array* array = Access::array(*operand);
    if (array == nullptr) continue;
    const graph::Node& node = node_of(*array);
    check_same_device(function, first, node);
    if (node.shape != shape) shape = broadcast(function, shape, node.shape);
  }
  return shape;
}

const graph::Node& first_array(std::string_view function, std::initializer_list<const Operand*> operands) {
  for (const Operand* operand : operands) {
    if (const Array* array = Access::array(*operand)) return node_of(*array);
  }
  fail<TypeError>("{}: at least one argument must be an array; make one with full", function);
}

graph::NodeRef as_input(std::string_view function, const Array& x, DType dtype, const Shape& shape) {
  return ref_of(x.dtype() == dtype && x.shape() == shape ? x : broadcast_to(function, astype(x, dtype), shape));
}

Array follow(const Recipe& recipe, std::string_view function, std::initializer_list<const Operand*> operands) {
  const graph::Node& first = first_array(function, operands);
  const Shape shape = common_shape(function, operands, first);
  Inputs inputs;
  for (const auto& [dtype, operand, number] : recipe.arguments) {
    inputs.push_back(operand < 0 ? constant_node(function, {}, number, dtype, *first.device)
                                 : as_input(function, *Access::array(*operands.begin()[operand]), dtype, shape));
  }
  return astype(apply_exactly(*recipe.function, recipe.computed, shape, std::move(inputs)), recipe.result);
}

/// The usual operands need no promotion and no broadcast: arrays of one shape and of one type of 32 or 64 bits, and
/// numbers that this type takes. Returns the first array, or null if they are others.
const graph::Node* model_of_usual(const Row& row, std::initializer_list<const Operand*> operands) {
  const graph::Node* model = nullptr;
  for (const Operand* operand : operands) {
    if (Access::array(*operand) == nullptr) continue;
    const graph::Node& node = node_of(*Access::array(*operand));
    if (model == nullptr) {
      model = &node;
    } else if (node.dtype != model->dtype || node.device != model->device ||
               !std::ranges::equal(node.shape, model->shape, std::equal_to())) {
      return nullptr;
    }
  }
  if (model == nullptr || (model->dtype != float32 && model->dtype != float64 && !is_wide_integer(model->dtype)) ||
      operand_type(row, model->dtype) != model->dtype)
    return nullptr;
  const bool compares = row.typing == Typing::test || row.typing == Typing::order_test;
  for (const Operand* operand : operands) {
    if (Access::array(*operand) != nullptr) continue;
    const Scalar& number = Access::scalar(*operand);
    if (compares || is_integer(model->dtype) || is_complex(number.dtype()) || !takes_as_own(model->dtype, number))
      return nullptr;
  }
  return model;
}

Array apply_aligned(const Row& row, DType dtype, const Shape& shape, Inputs inputs) {
  if (shape.empty()) {
    if (std::optional<Array> known = folded(row, inputs)) return *std::move(known);
  }
  return apply_exactly(row, result_of(row.typing, dtype), shape, std::move(inputs));
}

}  // namespace

DType operand_type(const Row& row, DType common) {
  const auto refuse = [&](bool refused, const char* wanted) {
    if (refused)
      fail<TypeError>("{}: it takes {}, not {}; {}", row.name, wanted, name(common),
                      is_complex(common) ? "use real or abs" : "convert with astype");
    return common;
  };
  switch (row.typing) {
    case Typing::numeric:
    case Typing::part: return refuse(common == bool_, "numbers");
    case Typing::real: return refuse(common == bool_ || is_complex(common), "real numbers");
    case Typing::ordered:
    case Typing::order_test: return refuse(is_complex(common), "real values");
    case Typing::real_floating:
    case Typing::pair: refuse(is_complex(common), "real numbers"); [[fallthrough]];
    case Typing::floating: return is_floating(common) ? common : float32;
    case Typing::bits: return refuse(is_floating(common), "integers or bools");
    case Typing::integer: return refuse(!is_integer(common), "integers");
    case Typing::logical: return bool_;
    default: return common;
  }
}

DType result_of(Typing typing, DType operand) {
  if (typing == Typing::test || typing == Typing::order_test) return bool_;
  return typing == Typing::part ? real_type(operand) : typing == Typing::pair ? complex_type(operand) : operand;
}

DType common_type(std::string_view function, std::span<const Given> operands) {
  std::optional<DType> common;
  for (const Given& given : operands) {
    if (given.number == nullptr) common = promote(function, common.value_or(given.dtype), given.dtype);
  }
  DType dtype = common ? *common : default_type(*operands[0].number);
  for (const Given& given : operands) dtype = given.number == nullptr ? dtype : promote(dtype, *given.number);
  return dtype;
}

DType common_type(std::string_view function, std::initializer_list<const Operand*> operands) {
  const SmallVector<Given, 3> given = given_as(operands);
  return common_type(function, {given.data(), given.size()});
}

Aligned align(std::string_view function, std::initializer_list<const Operand*> operands, DType dtype,
              const Array* other) {
  const graph::Node& first = other != nullptr ? node_of(*other) : first_array(function, operands);
  Aligned aligned{.inputs = {}, .shape = common_shape(function, operands, first)};
  for (const Operand* operand : operands) {
    const Array* array = Access::array(*operand);
    aligned.inputs.push_back(array == nullptr
                                 ? constant_node(function, {}, Access::scalar(*operand), dtype, *first.device)
                                 : as_input(function, *array, dtype, aligned.shape));
  }
  return aligned;
}

Array apply_exactly(const Row& function, DType result, const Shape& shape, Inputs inputs) {
  graph::NodeRef node = graph::make_node(graph::op::Apply{&function}, result, shape, *inputs[0]->device);
  node->cost = cost_of(function, result, inputs);
  node->inputs = std::move(inputs);
  return made(function.name, std::move(node));
}

Array apply(const Row& row, std::initializer_list<const Operand*> operands) {
  if (const graph::Node* model = model_of_usual(row, operands)) {
    Inputs inputs;
    for (const Operand* operand : operands) {
      const Array* array = Access::array(*operand);
      inputs.push_back(array != nullptr
                           ? ref_of(*array)
                           : constant_node(row.name, {}, Access::scalar(*operand), model->dtype, *model->device));
    }
    return apply_aligned(row, model->dtype, model->shape, std::move(inputs));
  }
  const SmallVector<Given, 3> list = given_as(operands);
  const std::span given(list.data(), list.size());
  if (const auto recipe = recipe_for(row, given, first_array(row.name, operands).device->info().has_float64))
    return follow(*recipe, row.name, operands);
  const DType dtype = operand_type(row, common_type(row.name, given));
  Aligned aligned = align(row.name, operands, dtype);
  return apply_aligned(row, dtype, aligned.shape, std::move(aligned.inputs));
}

Array assignable(std::string_view function, const Array& target, const Operand& value) {
  const Array* array = Access::array(value);
  if (array == nullptr) return constant(function, {}, Access::scalar(value), target.dtype(), *node_of(target).device);
  check_same_device(function, node_of(target), node_of(*array));
  if (is_complex(array->dtype()) && !is_complex(target.dtype())) {
    fail<TypeError>("{}: a {} value does not fit in {}; take its real part", function, name(array->dtype()),
                    name(target.dtype()));
  }
  return astype(*array, target.dtype());
}

}  // namespace isobit::ops
