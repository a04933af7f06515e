#include "ops/apply.hpp"

#include <atomic>

#include <isobit/elementwise.hpp>

#include "graph/evaluate.hpp"
#include "ops/tape.hpp"

namespace isobit::ops {
namespace {

/// The instructions of a function, outside its rare paths, which are counted by building it.
int count_instructions(const kernels::Function& function, DType result, const Inputs& inputs) {
  ir::Builder builder;
  kernels::Call call{.operands = {}, .result = result};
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
  const std::uint64_t key =
      std::uint64_t{function.id} << 16 | static_cast<unsigned>(result) << 8 | static_cast<unsigned>(inputs[0]->dtype);
  std::atomic<std::uint64_t>& word = known[key * 0x9E3779B97F4A7C15U >> 54];
  if (const std::uint64_t seen = word.load(std::memory_order_relaxed); seen >> 16 == key)
    return static_cast<int>(seen & 0xFFFF);
  const int cost = count_instructions(function, result, inputs);
  word.store(key << 16 | static_cast<std::uint64_t>(cost), std::memory_order_relaxed);
  return cost;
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

DType common_type(std::string_view function, std::initializer_list<const Operand*> operands) {
  std::optional<DType> common;
  for (const Operand* operand : operands) {
    if (const Array* array = Access::array(*operand))
      common = promote(function, common.value_or(array->dtype()), array->dtype());
  }
  if (!common) fail<TypeError>("{}: at least one argument must be an array; make one with full", function);
  DType dtype = *common;
  for (const Operand* operand : operands) {
    if (Access::array(*operand) == nullptr) dtype = promote(dtype, Access::scalar(*operand));
  }
  return dtype;
}

Aligned align(std::string_view function, std::initializer_list<const Operand*> operands, DType dtype,
              const Array* other) {
  const graph::Node* first = other == nullptr ? nullptr : &node_of(*other);
  Aligned aligned{.inputs = {}, .shape = first == nullptr ? Shape() : first->shape};
  for (const Operand* operand : operands) {
    const Array* array = Access::array(*operand);
    if (array == nullptr) continue;
    const graph::Node& node = node_of(*array);
    if (first == nullptr) {
      first = &node;
      aligned.shape = node.shape;
    }
    check_same_device(function, *first, node);
    if (node.shape != aligned.shape) aligned.shape = broadcast(function, aligned.shape, node.shape);
  }
  for (const Operand* operand : operands) {
    const Array* array = Access::array(*operand);
    if (array == nullptr) {
      aligned.inputs.push_back(constant_node(function, {}, Access::scalar(*operand), dtype, *first->device));
    } else if (array->dtype() == dtype && array->shape() == aligned.shape) {
      aligned.inputs.push_back(ref_of(*array));
    } else {
      aligned.inputs.push_back(ref_of(broadcast_to(function, astype(*array, dtype), aligned.shape)));
    }
  }
  return aligned;
}

Array apply_exactly(const kernels::Function& function, DType result, Shape shape, Inputs inputs) {
  graph::NodeRef node = make_node(graph::Kind::apply, result, std::move(shape), *inputs[0]->device);
  node->function = &function;
  node->cost = cost_of(function, result, inputs);
  for (graph::NodeRef& input : inputs) node->inputs.push_back(std::move(input));
  return made(function.name, std::move(node));
}

Array apply(const Row& row, std::initializer_list<const Operand*> operands) {
  const DType dtype = operand_type(row, common_type(row.name, operands));
  Aligned aligned = align(row.name, operands, dtype);
  return apply_exactly(row, result_of(row.typing, dtype), std::move(aligned.shape), std::move(aligned.inputs));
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
