#include <algorithm>
#include <list>

#include "core/open_transforms.hpp"
#include "graph/costs.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"
#include "transforms/effects.hpp"

namespace isobit::detail {

using namespace transforms;

struct Captured {
  std::string signature;
  std::shared_ptr<graph::Subprogram> program;
  Outputs outputs;
  std::shared_ptr<const void> note;
  std::unique_ptr<ops::OuterArrays> outer;
  bool writes_back = false;
  bool has_effects = false;  ///< Its last output is then their token.
  /// If it writes back and can fail: a program of its index checks alone, where those are cheap.
  std::shared_ptr<graph::Subprogram> checker = {};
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

/// The results of one run. They are pending, so that the arguments that nobody holds by then can be written over.
/// If it `is_checked`, its indices are known to be in range. Its effects answer for the `earlier` checks too.
Arrays replayed(const std::shared_ptr<graph::Subprogram>& program, const Arrays& arguments, const Outputs& outputs,
                bool is_checked = false, const graph::Faults& earlier = {}) {
  const auto procedure = [program, is_checked, earlier](const std::vector<backend::BufferRef>& inputs,
                                                        const std::vector<bool>& donated, graph::Progress& progress,
                                                        graph::QueueLock& lock) {
    constexpr std::int64_t many_runs = 1 << 20;
    const std::shared_ptr<Repetition> call = Repetition::of(progress, inputs, donated);
    call->repeats = false;
    merge_faults(call->faults, earlier);
    if (call->steps == 0) call->advance(*program, many_runs, lock);
    if (is_checked) call->faults.clear();
    return call->results(0, program->script().roots.size());
  };
  return call_procedure("capture", arguments, outputs, procedure, *node_of(arguments[0]).device);
}

/// A run that has effects happens at the call.
Arrays replayed_now(const Captured& it, const Arrays& arguments) {
  // A flush from inside an effect would find this very call pending, and run it again.
  const graph::FlushHold hold;
  graph::Faults faults;
  for (const Array& x : arguments) merge_faults(faults, node_of(x).storage.faults);
  Arrays results = replayed(it.program, arguments, it.outputs, false, faults);
  eval(results);
  if (it.writes_back) raise_faults(results);
  results.pop_back();
  return results;
}

/// Null if the function has guards, indices that take a reduction or a routine, or reads an array that may have failed.
std::shared_ptr<graph::Subprogram> checker_for(const Arrays& placeholders, const Arrays& results) {
  backend::Device& device = *node_of(placeholders[0]).device;
  const std::vector<graph::NodeRef> inputs = nodes_of(placeholders);
  const std::vector<graph::NodeRef> roots = nodes_of(results);
  std::vector<graph::NodeRef> checks;
  {
    const std::lock_guard lock(device.queue_mutex());
    const graph::Outline outline(inputs, roots);
    if (!outline.bindings.faults.empty()) return nullptr;
    std::vector<bool> is_costly;
    for (const graph::Outline::Entry& entry : outline.entries) {
      const graph::Node& node = *entry.node;
      const auto reads_costly = [&](const graph::NodeRef& input) { return is_costly[input->slot]; };
      is_costly.push_back(!entry.is_leaf &&
                          (node.kind() >= graph::Kind::scatter || std::ranges::any_of(node.inputs, reads_costly)));
      if (entry.is_leaf) continue;
      if (node.kind() == graph::Kind::check) checks.emplace_back(entry.node);
      const bool may_hide_checks = node.kind() == graph::Kind::call && node.as<graph::op::Call>().callee->procedure;
      if (may_hide_checks || node.kind() == graph::Kind::guard ||
          (node.kind() == graph::Kind::check && is_costly.back()))
        return nullptr;
    }
  }
  return std::make_shared<graph::Subprogram>(inputs, checks, device);
}

/// Throws what reading the results of a call would, if that can be known without making them.
void check_ahead(const std::shared_ptr<graph::Subprogram>& checker, const Arrays& arguments) {
  raise_faults(arguments);
  if (!checker->script().has_checks) return;
  Outputs outputs;
  for (const int root : checker->script().roots)
    outputs.push_back({checker->script().values[root].dtype, checker->script().values[root].shape});
  raise_faults(replayed(checker, arguments, outputs));
}

Captured captured(const Arrays& examples, const std::function<Replays::Traced(const Arrays&)>& function) {
  backend::Device& device = *node_of(examples[0]).device;
  const graph::Trace trace("capture");
  const Arrays placeholders = placeholders_for(trace, examples);
  auto outer = std::make_unique<ops::OuterArrays>();
  EffectChain effects(placeholders[0]);
  auto [results, note, writes_back] = [&] {
    const ops::OuterArrays::Watch watch(trace, ops::OuterArrays::Watch::Loses::traced, outer.get());
    Replays::Traced traced = function(placeholders);
    if (watch.has_lost_write())
      fail<ValueError>(
          "capture: the function assigns to an array that is not among its arguments, which a replay would not do; "
          "pass that array in");
    return traced;
  }();
  for (const Array& result : results) {
    ops::check_same_device("capture", node_of(examples[0]), node_of(result));
    if (node_of(result).trace != 0) graph::Trace::check_open(node_of(result));
  }
  if (!effects.is_empty()) results.push_back(effects.token());
  eval(invariants_of(trace, results, UINT64_MAX));
  Captured made{{},
                compiled(placeholders, results, device),
                outputs_like(results),
                std::move(note),
                std::move(outer),
                writes_back,
                !effects.is_empty()};
  if (writes_back && !made.has_effects && made.program->donatable_bytes() >= graph::costs::least_reused_bytes)
    made.checker = checker_for(placeholders, results);
  return made;
}

}  // namespace

struct Replays::State {
  std::mutex mutex;
  std::list<std::shared_ptr<const Captured>> known;  // The most recently used first.
};

bool is_transforming() {
  return may_be_transforming() && (ops::Tape::is_recording() || !graph::Trace::innermost().empty());
}

Replays::Replays() : state_(std::make_shared<State>()) {}

Replays::Traced Replays::run(const std::string& form, const Arrays& arguments,
                             const std::function<Traced(const Arrays&)>& trace) const {
  if (arguments.empty())
    fail<ValueError>(
        "capture: the function has no array among its arguments, so its results would never change; convert other "
        "libraries' arrays with asarray");
  // Another transform must see the operations themselves.
  if (is_transforming()) return trace(arguments);
  const std::string signature = signature_of(form, arguments);
  eval(arguments);
  std::list<std::shared_ptr<const Captured>>& known = state_->known;
  std::list<std::shared_ptr<const Captured>> dropped;  // Its note is freed with no lock held.
  std::unique_lock lock(state_->mutex);
  const auto found = std::ranges::find(known, signature, &Captured::signature);
  if (found != known.end() && !(*found)->outer->have_changed()) {
    known.splice(known.begin(), known, found);
  } else {
    if (found != known.end()) dropped.splice(dropped.end(), known, found);
    lock.unlock();
    Captured fresh = captured(arguments, trace);
    fresh.signature = signature;
    lock.lock();
    if (known.size() == most_replays) dropped.splice(dropped.end(), known, std::prev(known.end()));
    known.push_front(std::make_shared<Captured>(std::move(fresh)));
  }
  const std::shared_ptr<const Captured> it = known.front();
  lock.unlock();
  if (it->has_effects) return {replayed_now(*it, arguments), it->note, it->writes_back};
  Traced traced{replayed(it->program, arguments, it->outputs, it->checker != nullptr), it->note, it->writes_back};
  // A wrong index must not cost the caller the arrays that the results are written back to.
  if (it->checker) {
    check_ahead(it->checker, arguments);
  } else if (it->writes_back) {
    raise_faults(traced.results);
  } else if (it->program->donatable_bytes() < graph::costs::least_reused_bytes) {
    eval(traced.results);
  }
  return traced;
}

}  // namespace isobit::detail
