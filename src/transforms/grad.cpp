#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "core/types.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/common.hpp"
#include "ops/rules/operation.hpp"
#include "transforms/transposing.hpp"

namespace isobit {
namespace {

using ops::conjugated;  // The users' cotangents are the conjugates of the rules'.
using ops::Cotangents;

/// A function's run, with its tape.
class Recorded {
 public:
  Recorded(std::string_view name, const ArrayFunction& function, Arrays arguments) : arguments_(std::move(arguments)) {
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (!is_floating(arguments_[i].dtype()))
        fail<TypeError>(
            "{}: array {} of the arguments is {}, and only floats have gradients; convert it, or pass it apart", name,
            i, isobit::name(arguments_[i].dtype()));
      arguments_[i] = ops::distinct(arguments_[i]);
    }
    results = tape_.record(function, arguments_, arguments_);
  }

  Arrays pull_back(const Cotangents& cotangents) const {
    const Cotangents pulled = ops::pull_back(tape_, arguments_, results, cotangents);
    Arrays gradients;
    for (std::size_t i = 0; i < pulled.size(); ++i)
      gradients.push_back(conjugated(ops::or_zeros(pulled[i], arguments_[i])));
    return gradients;
  }

  Arrays results;

 private:
  Arrays arguments_;
  ops::Tape tape_{ops::Tape::Use::gradient};
};

void check_cotangents(std::string_view function, const Arrays& cotangents, const Arrays& arrays,
                      std::string_view role) {
  if (cotangents.size() != arrays.size())
    fail<ValueError>("{}: there are {} cotangents for {} {}s", function, cotangents.size(), arrays.size(), role);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    ops::check_same_device(function, node_of(arrays[i]), node_of(cotangents[i]));
    if (cotangents[i].shape() != arrays[i].shape())
      fail<ValueError>("{}: cotangent {} has the shape {}, and its {} {}", function, i, describe(cotangents[i].shape()),
                       role, describe(arrays[i].shape()));
  }
}

/// Its inputs are the arguments and then the results, of which `rule` gives the gradient by the arguments. Whatever
/// else they depend on keeps its own.
struct CustomVjp {
  static constexpr std::string_view name = "custom_vjp";
  VjpRule rule;
  std::ptrdiff_t arguments;

  Arrays lower(const Arrays& inputs) const { return {inputs.begin() + arguments, inputs.end()}; }
  Cotangents vjp(const ops::Pullback& p) const {
    if (transforms::is_transposing) throw transforms::NotTransposable();
    const Arrays inputs(p.inputs.begin(), p.inputs.begin() + arguments);
    Arrays cotangents(p.given.size());
    for (std::size_t i = 0; i < cotangents.size(); ++i) cotangents[i] = conjugated(p.g(i));
    const Arrays answers = rule(inputs, p.outputs, cotangents);
    check_cotangents(name, answers, inputs, "argument");
    Cotangents pulled;
    for (const Array& answer : answers) pulled.emplace_back(conjugated(answer));
    pulled.insert(pulled.end(), p.given.begin(), p.given.end());
    return pulled;
  }
  Arrays batch(const ops::Batched& b) const {
    Arrays inputs(b.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = b[i];
    return ops::perform(CustomVjp{vmap(rule), arguments}, inputs);
  }
};

}  // namespace

std::pair<Arrays, Arrays> detail::differentiated(const ArrayFunction& function, const Arrays& arguments) {
  const graph::FlushHold hold;
  const Recorded recorded("grad", function, arguments);
  if (recorded.results.empty()) fail<ValueError>("grad: the function returned no array");
  const Array& value = recorded.results[0];
  if (!is_real_floating(value.dtype()))
    fail<TypeError>("grad: the function must give a real float, not {}", name(value.dtype()));
  if (value.ndim() != 0)
    fail<ValueError>("grad: the function must give a scalar, not the shape {}; sum it, or use vjp",
                     describe(value.shape()));
  Cotangents cotangents(recorded.results.size());
  cotangents[0] = ones_like(value);
  return {recorded.results, recorded.pull_back(cotangents)};
}

VjpResult vjp(const ArrayFunction& function, const Arrays& arguments) {
  const auto recorded = std::make_shared<const Recorded>("vjp", function, arguments);
  return {recorded->results, [recorded](const Arrays& given) {
            check_cotangents("vjp", given, recorded->results, "result");
            Cotangents cotangents;
            for (const Array& g : given) cotangents.emplace_back(conjugated(g));
            return recorded->pull_back(cotangents);
          }};
}

ArrayFunction custom_vjp(ArrayFunction function, VjpRule rule) {
  if (!function || !rule) fail<ValueError>("custom_vjp: the function or the rule is empty");
  return [function = std::move(function), rule = std::move(rule)](const Arrays& arguments) {
    if (!ops::Tape::is_recording()) return function(arguments);
    Arrays stopped = arguments;
    for (Array& x : stopped) x = stop_gradient(x);
    Arrays inputs = arguments;
    for (const Array& result : function(stopped)) inputs.push_back(result);
    return ops::perform(CustomVjp{rule, std::ssize(arguments)}, inputs);
  };
}

}  // namespace isobit
