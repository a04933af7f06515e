// The function runs once, on placeholders for one slice. Each operation that it recorded then runs again with a leading
// axis.
#include <algorithm>
#include <unordered_map>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include <isobit/creation.hpp>
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

class Batcher {
 public:
  /// A placeholder for one slice of `x`.
  Array slice_of(const graph::Trace& trace, const Array& x, int axis) {
    const Array whole = moveaxis(x, normalize_axis("vmap", axis, x.shape().size()), 0);
    if (!placeholders.empty() && whole.shape(0) != size_)
      fail<ValueError>("vmap: the batch has {} slices, but axis {} of {} has {}", size_, axis, describe(x.shape()),
                       whole.shape(0));
    size_ = whole.shape(0);
    const Array& slice = placeholders.emplace_back(Access::array(
        trace.placeholder(x.dtype(), {whole.shape().begin() + 1, whole.shape().end()}, *node_of(x).device)));
    batches_[&node_of(slice)] = whole;
    return slice;
  }

  /// Runs the entries that `results` depend on.
  void replay(const ops::Tape& tape, const Arrays& results) {
    for (const ops::Entry* entry : tape.leading_to(results, [](const graph::Node&) { return true; })) {
      if (!entry->batch) fail<ValueError>("vmap: {} has no rule for a batch; call it outside vmap", entry->name);
      run(*entry);
    }
  }

  ops::Batched batched(Arrays arrays) const {
    std::vector<bool> has_axis;
    for (Array& x : arrays) {
      const auto found = batches_.find(&node_of(x));
      has_axis.push_back(found != batches_.end());
      if (has_axis.back()) x = found->second;
    }
    return {std::move(arrays), std::move(has_axis), size_};
  }

  Arrays placeholders;

 private:
  void run(const ops::Entry& entry) {
    const NumericsScope inherited(node_of(entry.outputs[0]).numerics);
    const Arrays outputs = size_ == 0 ? Arrays(entry.outputs.size()) : entry.batch(entry, batched(entry.inputs));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Shape shape = entry.outputs[i].shape();
      shape.insert(shape.begin(), size_);
      // A rule may leave axes of 1 in, and a wider type.
      batches_[&node_of(entry.outputs[i])] = size_ == 0
                                                 ? zeros(shape, {entry.outputs[i].dtype(), entry.outputs[i].device()})
                                                 : astype(reshape(outputs[i], shape), entry.outputs[i].dtype());
    }
  }

  std::unordered_map<const graph::Node*, Array> batches_;
  std::int64_t size_ = 0;
};

}  // namespace

Arrays detail::mapped(const ArrayFunction& function, const Arrays& arguments, const std::vector<std::size_t>& counts,
                      const VmapOptions& options) {
  if (!options.in_axes.empty() && options.in_axes.size() != counts.size())
    fail<ValueError>("vmap: in_axes has {} entries for {} arguments", options.in_axes.size(), counts.size());
  const graph::Trace trace("vmap");
  Batcher batcher;
  Arrays given = arguments;
  for (std::size_t i = 0, next = 0; i < counts.size(); next += counts[i++]) {
    const std::optional<int> axis = options.in_axes.empty() ? 0 : options.in_axes[i];
    for (std::size_t j = next; axis && j < next + counts[i]; ++j) given[j] = batcher.slice_of(trace, given[j], *axis);
  }
  if (batcher.placeholders.empty()) fail<ValueError>("vmap: no argument has an axis to batch over");
  ops::Tape tape(ops::Tape::Use::batching);
  Arrays results;
  {
    const ops::OuterArrays::Watch watch(trace, ops::OuterArrays::Watch::Loses::traced);
    results = tape.record(function, given, batcher.placeholders);
    if (watch.has_lost_write())
      fail<ValueError>(
          "vmap: the function assigns what depends on a slice to an array that all slices share; return it instead");
  }
  batcher.replay(tape, results);
  const ops::Batched whole = batcher.batched(results);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = moveaxis(whole[i], 0, normalize_axis("vmap", options.out_axes, results[i].shape().size() + 1));
  return results;
}

}  // namespace isobit
