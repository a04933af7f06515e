#include "graph/evaluate.hpp"

#include <algorithm>

#include "backend/release.hpp"
#include "graph/step_jobs.hpp"

namespace isobit::graph {
namespace {

using kernels::TermKind;

/// Gives a job its destinations and its fault words, and passes each store the faults that its value depends on.
void bind(Job& job, Batch& batch, backend::Device& device, Faults& words) {
  std::vector<Faults> faults;
  std::size_t next_term = 0;
  for (std::size_t i = 0; i < job.ports.size(); ++i) {
    const Job::Port& port = job.ports[i];
    const bool checks = job.kind(port) == TermKind::checked;
    if (port.destination >= 0) job.launch.buffers[i] = batch.results[port.destination].storage.buffer.get();
    if (faults.empty() && !checks && (port.destination >= 0 || port.node->storage.faults.empty())) continue;

    faults.resize(job.signature.terms.size());
    for (; next_term <= port.term; ++next_term) {
      for (const kernels::TermId input : job.signature.terms[next_term].operands) {
        if (input != kernels::no_term) merge_faults(faults[next_term], faults[input]);
      }
    }
    if (checks) {
      words.push_back(
          std::make_shared<Fault>(device, port.node->extent, is_unsigned_integer(port.node->inputs[0]->dtype)));
      job.launch.buffers[i] = &words.back()->word();
      faults[port.term].push_back(words.back());
    } else if (port.destination < 0) {
      merge_faults(faults[port.term], port.node->storage.faults);
    } else {
      Batch::Result& result = batch.results[port.destination];
      merge_faults(result.storage.faults, faults[port.term]);
      if (result.node->assumed) result.node->storage.faults = result.storage.faults;
    }
  }
}

void commit(Batch& batch) {
  for (const Job& job : batch.jobs) {
    // Reading a few elements of a value is no reason to store all of it next time.
    for (Node* node : job.computed) node->computed = node->computed || job.elements >= node->size / 4;
  }
  for (auto& [node, storage] : batch.results) {
    node->storage = std::move(storage);
    settle_if_long(node->storage.faults);
    node->evaluated.store(true, std::memory_order_release);
    if (!Trace::is_open()) node->inputs.clear();
  }
}

}  // namespace

void run_step(Step& step, std::unique_lock<std::mutex>& lock) {
  backend::Device& device = *step.outputs[0]->device;
  while (!std::all_of(step.outputs.begin(), step.outputs.end(),
                      [](const NodeRef& node) { return node->is_evaluated(); })) {
    Batch batch = next_batch(step, false);
    SmallVector<const backend::Kernel*, 4> compiled;
    for (const Job& job : batch.jobs) compiled.push_back(device.find(job.signature.key(), job.launch.work));

    if (std::find(compiled.begin(), compiled.end(), nullptr) != compiled.end()) {
      // Another thread may evaluate any of this meanwhile, so the batch is made again afterwards.
      batch.results.clear();
      batch.kept.clear();
      lock.unlock();
      for (std::size_t i = 0; i < compiled.size(); ++i) {
        const kernels::Signature& signature = batch.jobs[i].signature;
        if (compiled[i] == nullptr)
          device.prepare(signature.key(), batch.jobs[i].launch.work, [&] { return generate(signature); });
      }
      lock.lock();
      continue;
    }
    Faults words;
    for (Job& job : batch.jobs) bind(job, batch, device, words);
    for (std::size_t i = 0; i < compiled.size(); ++i) device.launch(*compiled[i], batch.jobs[i].launch);
    commit(batch);
  }
  step.outputs.clear();
}

void evaluate(std::span<const NodeRef> roots) {
  if (std::all_of(roots.begin(), roots.end(), [](const NodeRef& root) { return root->is_evaluated(); })) return;
  backend::Device& device = *roots[0]->device;
  device.check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(device.queue_mutex());
  std::vector<Step> steps = plan(roots);
  for (Step& step : steps) {
    if (void (*const check)() = interrupt_check; check != nullptr && &step != steps.data()) {
      lock.unlock();
      check();
      lock.lock();
    }
    run_step(step, lock);
  }
}

}  // namespace isobit::graph
