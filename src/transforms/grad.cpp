#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "core/types.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

using ops::Cotangents;

/// Between the users' cotangents and the rules'.
Array conjugated(const Array& x) { return is_complex(x.dtype()) ? conj(x) : x; }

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
    Arrays gradients = ops::pull_back(tape_, arguments_, results, cotangents);
    for (Array& gradient : gradients) gradient = conjugated(gradient);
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

/// `results`, of which `rule` gives the gradient by `arguments`. Whatever else they depend on keeps its own.
Arrays with_rule(const Arrays& arguments, const Arrays& results, const VjpRule& rule) {
  const auto count = std::ssize(arguments);
  ops::Entry entry{"custom_vjp", arguments, results, {}, {}};
  entry.inputs.insert(entry.inputs.end(), results.begin(), results.end());
  {
    const ops::Composite hidden;
    for (Array& output : entry.outputs) output = ops::distinct(output);
  }
  entry.vjp = [=](const ops::Entry& own, const Cotangents& given, const std::vector<bool>&) {
    const Arrays inputs(own.inputs.begin(), own.inputs.begin() + count);
    Arrays cotangents(given.size());
    for (std::size_t i = 0; i < given.size(); ++i)
      cotangents[i] = conjugated(given[i].value_or(zeros_like(own.outputs[i])));
    const Arrays answers = rule(inputs, own.outputs, cotangents);
    check_cotangents("custom_vjp", answers, inputs, "argument");
    Cotangents pulled;
    for (const Array& answer : answers) pulled.emplace_back(conjugated(answer));
    pulled.insert(pulled.end(), given.begin(), given.end());
    return pulled;
  };
  entry.batch = [=](const ops::Entry&, const ops::Batched& batch) {
    std::array<Arrays, 2> parts;
    for (std::ptrdiff_t i = 0; i < std::ssize(batch.inputs); ++i) parts[i < count ? 0 : 1].push_back(batch[i]);
    return with_rule(parts[0], parts[1], vmap(rule));
  };
  ops::Tape::add(entry);
  return entry.outputs;
}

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
    return with_rule(arguments, function(stopped), rule);
  };
}

}  // namespace isobit
