// An effect is work that others can see, such as a message to another rank. It must happen exactly once, and in the
// program's order, so it is never lazy. Inside `capture` it becomes a call that reads a token from the effect before
// it, and the last token is a result of the function.
#pragma once

#include "transforms/subprograms.hpp"

namespace isobit::transforms {

/// Throws a ValueError that names `function` if this thread is inside a transform that cannot have effects.
void check_effects_allowed(std::string_view function);

/// `action(inputs)`, now or in each replay. It gives arrays like `outputs`. `function` is a literal.
Arrays with_effect(std::string_view function, const Arrays& inputs, const Outputs& outputs,
                   const ArrayFunction& action);

/// Chains this thread's effects while it lives.
class EffectChain {
 public:
  /// `start` is any placeholder of the trace.
  explicit EffectChain(const Array& start);
  ~EffectChain();
  EffectChain(const EffectChain&) = delete;
  EffectChain& operator=(const EffectChain&) = delete;

  bool is_empty() const { return is_empty_; }
  /// What depends on all the effects so far.
  Array token() const { return Access::array(token_); }
  Arrays append(std::string_view function, Arrays inputs, Outputs outputs, const ArrayFunction& action);

 private:
  graph::NodeRef token_;
  bool is_empty_ = true;
};

}  // namespace isobit::transforms
