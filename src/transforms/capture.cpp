#include <algorithm>
#include <list>

#include <isobit/manipulation.hpp>

#include "graph/run/replay.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::detail {

struct Captured {
  std::string signature;
  std::shared_ptr<graph::Replay> replay;
  std::shared_ptr<const void> note;
  std::unique_ptr<ops::OuterArrays> outer;
};

namespace {

constexpr std::size_t most_replays = 16;

std::string signature_of(std::string form, const Arrays& arguments) {
  const auto add = [&](const auto& value) { form.append(reinterpret_cast<const char*>(&value), sizeof value); };
  add(current_numerics());
  add(reinterpret_cast<std::uintptr_t>(node_of(arguments[0]).device));
  for (const Array& x : arguments) {
    ops::check_same_device("capture", node_of(arguments[0]), node_of(x));
    add(x.dtype());
    add(x.ndim());
    for (const std::int64_t extent : x.shape()) add(extent);
  }
  return form;
}

std::vector<graph::NodeRef> nodes_of(const Arrays& arrays) {
  std::vector<graph::NodeRef> nodes(arrays.size());
  std::ranges::transform(arrays, nodes.begin(), ref_of);
  return nodes;
}

/// Each packed, at the start of a buffer.
Arrays stored_plainly(Arrays arrays) {
  eval(arrays);
  for (Array& x : arrays) {
    const graph::Storage& storage = node_of(x).storage;
    if (x.size() != 0 && (storage.offset != 0 || !is_packed(x.shape(), storage))) x = copy(x);
  }
  eval(arrays);
  return arrays;
}

Captured captured(const Arrays& examples, const std::function<Replays::Traced(const Arrays&)>& function) {
  backend::Device& device = *node_of(examples[0]).device;
  const graph::Trace trace("capture");
  Arrays placeholders = examples;
  for (Array& x : placeholders) x = Access::array(trace.placeholder(x.dtype(), x.shape(), device));
  auto outer = std::make_unique<ops::OuterArrays>();
  auto [results, note] = [&] {
    const ops::OuterArrays::Watch watch(*outer);
    Replays::Traced traced = function(placeholders);
    if (watch.has_lost_write())
      fail<ValueError>(
          "capture: the function assigns to an array that is not among its arguments, which a replay would not do; "
          "pass "
          "that array in");
    return traced;
  }();
  for (const Array& result : results) {
    ops::check_same_device("capture", node_of(examples[0]), node_of(result));
    if (node_of(result).trace != 0) graph::Trace::check_open(node_of(result));
  }
  return {{},
          std::make_shared<graph::Replay>(nodes_of(placeholders), nodes_of(examples), nodes_of(results), device),
          std::move(note),
          std::move(outer)};
}

}  // namespace

struct Replays::State {
  std::mutex mutex;
  std::list<Captured> known;  // The most recently used first.
};

bool is_transforming() { return ops::Tape::is_recording() || !graph::Trace::innermost().empty(); }

Replays::Replays() : state_(std::make_shared<State>()) {}

Replays::Traced Replays::run(const std::string& form, const Arrays& arguments,
                             const std::function<Traced(const Arrays&)>& trace) const {
  if (arguments.empty())
    fail<ValueError>("capture: the function has no array among its arguments, so its results would never change");
  // Another transform must see the operations themselves.
  if (is_transforming()) return trace(arguments);
  const std::string signature = signature_of(form, arguments);
  const Arrays inputs = stored_plainly(arguments);
  std::list<Captured>& known = state_->known;
  std::list<Captured> dropped;  // Its note is freed with no lock held.
  std::unique_lock lock(state_->mutex);
  const auto found = std::ranges::find(known, signature, &Captured::signature);
  if (found != known.end() && !found->outer->have_changed()) {
    known.splice(known.begin(), known, found);
  } else {
    if (found != known.end()) dropped.splice(dropped.end(), known, found);
    lock.unlock();
    Captured fresh = captured(inputs, trace);
    fresh.signature = signature;
    lock.lock();
    if (known.size() == most_replays) dropped.splice(dropped.end(), known, std::prev(known.end()));
    known.push_front(std::move(fresh));
  }
  const std::shared_ptr<graph::Replay> replay = known.front().replay;
  Traced traced{{}, known.front().note};
  lock.unlock();
  for (graph::NodeRef& output : replay->run(nodes_of(inputs))) traced.first.push_back(Access::array(std::move(output)));
  return traced;
}

}  // namespace isobit::detail
