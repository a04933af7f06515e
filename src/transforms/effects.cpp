#include "transforms/effects.hpp"

#include <isobit/manipulation.hpp>

#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::transforms {
namespace {

/// `capture` is always the outermost trace, so there is one at most.
thread_local EffectChain* open_chain = nullptr;

Arrays arrays_over(const std::vector<backend::BufferRef>& buffers, const Outputs& forms, const graph::Faults& faults,
                   backend::Device& device) {
  Arrays arrays;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    graph::NodeRef node = graph::make_node(graph::op::Buffer(), forms[i].dtype, forms[i].shape, device);
    settle(*node, {.buffer = buffers[i], .strides = packed_strides(forms[i].shape), .faults = faults});
    arrays.push_back(Access::array(std::move(node)));
  }
  return arrays;
}

/// A buffer for each array that holds it alone, packed.
std::vector<backend::BufferRef> buffers_of(Arrays arrays) {
  eval(arrays);
  for (Array& x : arrays) {
    const graph::Storage& storage = node_of(x).storage;
    if (x.size() != 0 && (storage.buffer->bytes() != x.nbytes() || !is_packed(x.shape(), storage))) x = copy(x);
  }
  eval(arrays);
  std::vector<backend::BufferRef> buffers;
  for (const Array& x : arrays) buffers.push_back(node_of(x).storage.buffer);
  return buffers;
}

}  // namespace

void check_effects_allowed(std::string_view function) {
  if (const std::string_view transform = graph::Trace::innermost(); !transform.empty() && transform != "capture")
    fail<ValueError>("{}: ranks cannot communicate inside {}; call it outside, or from a plain loop", function,
                     transform);
}

Arrays with_effect(std::string_view function, const Arrays& inputs, const Outputs& outputs,
                   const ArrayFunction& action) {
  check_effects_allowed(function);
  const ops::Unrecorded hidden(function);
  return open_chain != nullptr ? open_chain->append(function, inputs, outputs, action) : action(inputs);
}

EffectChain::EffectChain(const Array& start) : token_(ref_of(start)) { open_chain = this; }

EffectChain::~EffectChain() { open_chain = nullptr; }

Arrays EffectChain::append(std::string_view function, Arrays inputs, Outputs outputs, const ArrayFunction& action) {
  backend::Device& device = *token_->device;
  const auto procedure = [action, &device, forms = outputs_like(inputs)](
                             const std::vector<backend::BufferRef>& given, const std::vector<bool>& /*donated*/,
                             graph::Progress& progress, graph::QueueLock& lock) {
    const Arrays arrays = arrays_over(given, forms, *std::static_pointer_cast<graph::Faults>(progress), device);
    lock.unlock();
    graph::Packed made{buffers_of(action(arrays)), {}};
    made.buffers.push_back(device.pool().allocate(1));
    lock.lock();
    return made;
  };
  inputs.push_back(token());
  check_one_device(function, inputs);
  kernels::Routine routine(function, 0);
  routine.outputs = std::move(outputs);
  routine.outputs.push_back({uint8, {}});
  const auto callee = std::make_shared<graph::Callee>(graph::Callee{std::move(routine), procedure});
  callee->is_effect = true;
  Arrays results = ops::call(callee, inputs, device);
  token_ = ref_of(results.back());
  is_empty_ = false;
  results.pop_back();
  return results;
}

}  // namespace isobit::transforms
