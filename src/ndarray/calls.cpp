#include "ndarray/calls.hpp"

#include "ndarray/immediate.hpp"
#include "ndarray/lazy.hpp"
#include "ndarray/promotion.hpp"
#include "ndarray/writes.hpp"
#include "ops/base/function_table.hpp"

namespace isobit::numpy {
namespace {

using ops::Row;

backend::cpu::Loop loop_of(const Row& row, DType dtype) {
  static const auto loops = [] {
    std::array<std::array<backend::cpu::Loop, dtype_count>, ops::function_table.size()> all{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (int type = 0; type < dtype_count; ++type)
        all[i][type] = backend::cpu::find_loop(ops::function_table[i].name, static_cast<DType>(type));
    }
    return all;
  }();
  return row.typing == ops::Typing::given ? nullptr : loops[&row - ops::function_table.data()][static_cast<int>(dtype)];
}

Strides common_shape(const Call& call, const Window* out) {
  Strides shape = out != nullptr ? out->shape : Strides();
  for (const Argument& operand : call.operands) {
    if (operand.array == nullptr) continue;
    const Strides& own = operand.array->window().shape;
    if (own == shape) continue;
    Strides both = own.size() > shape.size() ? own : shape;
    for (std::size_t i = 1; i <= std::min(own.size(), shape.size()); ++i) {
      const std::int64_t a = *(shape.end() - i);
      const std::int64_t b = *(own.end() - i);
      if (a != b && a != 1 && b != 1)
        fail<ValueError>("operands could not be broadcast together with shapes {} {}", describe(shape), describe(own));
      *(both.end() - i) = a == 1 ? b : a;
    }
    if (!shape.empty()) check_shape(call.name, both);
    shape = std::move(both);
  }
  if (out != nullptr && shape != out->shape)
    fail<ValueError>("{}: a result of shape {} cannot be stored in {}", call.name, describe(shape),
                     describe(out->shape));
  return shape;
}

/// `numbers` has an entry for each operand.
void run_at_once(const Call& call, std::span<const Scalar> numbers, const Window& out) {
  std::array<Staging, 3> staging;
  std::array<Span, 3> spans;
  const std::size_t count = call.operands.size();
  for (std::size_t i = 0; i < count; ++i) {
    const NdArray* const array = call.operands[i].array;
    spans[i] = array != nullptr ? span_of(array->window()) : span_of(numbers[i]);
    if (array != nullptr && (spans[i].dtype != call.types[i] || overlaps_in_part(out, array->window())))
      spans[i] = staging[i].packed(spans[i], call.types[i], array->shape());
  }
  Staging unconverted;
  const Span result = out.dtype == call.result ? span_of(out) : unconverted.empty(call.result, out.shape);
  if (const backend::cpu::Loop loop = loop_of(call.row, call.types[0])) {
    run_loop(loop, out.shape, result, spans[0], spans[count - 1]);
  } else {
    run_function(call.row, out.shape, result, std::span(spans).first(count));
  }
  if (out.dtype != call.result) convert_elements(out.shape, span_of(out), result);
}

Array lazy_call(const Call& call, std::span<const Scalar> numbers, const Shape& shape, backend::Device& device) {
  std::array<std::optional<Array>, 3> values;
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    const NdArray* const array = call.operands[i].array;
    values[i].emplace(array != nullptr ? value_of(array->window(), device)
                                       : ops::constant(call.name, {}, numbers[i], call.types[i], device));
  }
  return aside([&] {
    ops::Inputs inputs;
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
      const bool is_number = call.operands[i].array == nullptr;
      inputs.push_back(
          ref_of(is_number ? *values[i] : ops::broadcast_to(call.name, converted(*values[i], call.types[i]), shape)));
    }
    return ops::apply_exactly(call.row, call.result, shape, std::move(inputs));
  });
}

}  // namespace

NdArray perform(const Call& call, const NdArray* out) {
  const Window* const target = out != nullptr ? &out->window() : nullptr;
  std::array<const Window*, 3> inputs{};
  std::array<Scalar, 3> numbers{false, false, false};
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    const Argument& operand = call.operands[i];
    if (operand.array != nullptr) {
      inputs[i] = &operand.array->window();
    } else {
      numbers[i] = element_of(operand, call.types[i]);
    }
  }
  const Strides shape = common_shape(call, target);
  backend::Device& device = target != nullptr ? target->device() : common_device(call.name, inputs);
  if (meet_on_host(element_count(shape), device, inputs, target)) {
    NdArray result = out != nullptr ? *out : allocate(call.result, shape, device);
    run_at_once(call, numbers, result.window());
    return result;
  }
  Array value = lazy_call(call, numbers, {shape.begin(), shape.end()}, device);
  if (out == nullptr) return lazy_result(value, inputs);
  if (value.dtype() != out->dtype()) value = aside([&] { return converted(value, out->dtype()); });
  write_value(*target, value);
  return *out;
}

std::optional<NdArray> in_one_loop(const Row& row, std::span<const Argument> operands, const NdArray* out) {
  const NdArray* const first = out != nullptr                 ? out
                               : operands[0].array != nullptr ? operands[0].array
                                                              : operands.back().array;
  if (first == nullptr) return {};
  const Window& model = first->window();
  const DType dtype = model.dtype;
  if ((dtype != float64 && dtype != float32) || model.size > most_immediate_elements ||
      !allows_immediate(model.device()))
    return {};
  const backend::cpu::Loop loop = loop_of(row, dtype);
  const DType result_type = ops::result_of(row.typing, dtype);
  if (loop == nullptr || (out != nullptr && (result_type != dtype || !model.is_writable))) return {};
  std::array<backend::cpu::Run, 2> runs;
  std::array<Scalar, 2> numbers{false, false};
  bool has_type = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Argument& operand = operands[i];
    if (operand.array == nullptr) {
      const DType given = operand.number.dtype();
      if (operand.strength == Strength::typed ? given != dtype : is_complex(given)) return {};
      numbers[i] = given == dtype ? operand.number : element_of(operand, dtype);
      runs[i] = {static_cast<std::byte*>(const_cast<void*>(numbers[i].data())), 0};
      continue;
    }
    const Window& x = operand.array->window();
    const std::optional<std::int64_t> stride = x.line_stride();
    if (!stride || x.dtype != dtype || x.memory->data() == nullptr || &x.device() != &model.device() ||
        (&x != &model && (x.shape != model.shape || (out != nullptr && overlaps_in_part(model, x)))))
      return {};
    runs[i] = {x.data(), *stride};
    has_type = true;
  }
  if (!has_type || (out != nullptr && (!model.line_stride() || !model.memory->begin_write()))) return {};
  NdArray result = out != nullptr ? *out : allocate(result_type, model.shape, model.device());
  const backend::cpu::LoopMode mode;
  loop({result.window().data(), out != nullptr ? *model.line_stride() : element_bytes(result_type)}, runs[0], runs[1],
       model.size);
  return result;
}

}  // namespace isobit::numpy
