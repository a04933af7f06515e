#include "graph/run/evaluate.hpp"

#include <algorithm>
#include <utility>

#include "backend/exit.hpp"
#include "backend/release.hpp"
#include "graph/lower/step_jobs.hpp"
#include "graph/run/key_check.hpp"
#include "graph/run/replay.hpp"
#include "graph/run/small_map.hpp"
#include "graph/strides.hpp"

namespace isobit::graph {
namespace {

/// Gives a job its destinations and its fault words, and passes each store the faults that its value depends on.
void bind(Job& job, Batch& batch, backend::Device& device, Faults& words) {
  std::vector<Faults> faults;
  std::size_t next_term = 0;
  Faults read;  // Of all that a routine reads, which each of its results depends on.
  for (std::size_t i = 0; i < job.ports.size(); ++i) {
    const Job::Port& port = job.ports[i];
    const bool checks = job.checks(port);
    if (port.destination >= 0) job.launch.buffers[i] = batch.results[port.destination].storage.buffer.get();
    if (port.term == kernels::no_term) {
      for (const Faults& fused : std::exchange(faults, {})) merge_faults(read, fused);
      if (port.destination < 0) merge_faults(read, port.node->storage.faults);
      if (port.destination >= 0) merge_faults(read, batch.results[port.destination].storage.faults);
      continue;
    }
    if (faults.empty() && !checks && (port.destination >= 0 || port.node->storage.faults.empty())) continue;

    faults.resize(job.signature.terms.size());
    for (; next_term <= port.term; ++next_term) {
      for (const kernels::TermId input : job.signature.terms[next_term].operands) {
        if (input != kernels::no_term) merge_faults(faults[next_term], faults[input]);
      }
    }
    if (checks) {
      const bool is_unsigned = is_unsigned_integer(port.node->inputs[0]->dtype) && !port.node->counts_from_start;
      words.push_back(index_fault(device, port.node->extent, is_unsigned));
      job.launch.buffers[i] = words.back()->verdicts().get();
      faults[port.term].push_back(words.back());
    } else if (port.destination < 0) {
      merge_faults(faults[port.term], port.node->storage.faults);
    } else {
      Batch::Result& result = batch.results[port.destination];
      merge_faults(result.storage.faults, faults[port.term]);
      if (result.node->assumed) result.node->storage.faults = result.storage.faults;
    }
  }
  for (const Job::Port& port : job.ports) {
    if (port.destination >= 0) merge_faults(batch.results[port.destination].storage.faults, read);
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
    node->inputs.clear();
  }
}

}  // namespace

void launch(const Call* call, const backend::Kernel* kernel, const backend::Launch& arguments,
            backend::Device& device) {
  const std::vector<backend::Buffer*>& buffers = arguments.buffers;
  for (std::size_t i = 0, count = call != nullptr ? call->routine.outputs.size() : 0; i < count; ++i) {
    if (call->routine.outputs[i].cleared) device.clear(*buffers[buffers.size() - count + i]);
  }
  if (kernel != nullptr) return device.launch(*kernel, arguments);
  const backend::ExitHold hold;
  SmallVector<void*, 4> blocks;
  for (const backend::Buffer* buffer : buffers) blocks.push_back(buffer->block());
  call->routine.native(blocks);  // NOLINT(clang-analyzer-core.CallAndMessage): only a call has no kernel.
  device.count_launch();
}

namespace {

void run_step(Step& step, std::unique_lock<std::mutex>& lock, Recorder* recorder) {
  backend::Device& device = *step.outputs[0]->device;
  bool has_launched = false;
  while (!std::all_of(step.outputs.begin(), step.outputs.end(),
                      [](const NodeRef& node) { return node->is_evaluated(); })) {
    if (std::exchange(has_launched, false)) {
      allow_interrupt(lock);
      continue;
    }
    Batch batch = next_batch(step, false);
    // What will be replayed is worth compiling, however small it is.
    const auto work_of = [&](const Job& job) { return recorder == nullptr ? job.launch.work : std::int64_t{1} << 50; };
    SmallVector<const backend::Kernel*, 4> compiled;
    bool ready = true;
    for (const Job& job : batch.jobs) {
      compiled.push_back(job.is_native() ? nullptr : device.find(job.key(), work_of(job)));
      ready = ready && (job.is_native() || compiled.back() != nullptr);
    }
    if (!ready) {
      // Another thread may evaluate any of this meanwhile, so the batch is made again afterwards.
      batch.results.clear();
      batch.kept.clear();
      lock.unlock();
      for (std::size_t i = 0; i < compiled.size(); ++i) {
        const Job& job = batch.jobs[i];
        if (compiled[i] != nullptr || job.is_native()) continue;
        device.prepare(job.key(), work_of(job), [&] { return job.generate(); });
        allow_interrupt();
      }
      lock.lock();
      continue;
    }
    for (const Job& job : batch.jobs) check_key(job, device);
    Faults words;
    for (Job& job : batch.jobs) bind(job, batch, device, words);
    for (std::size_t i = 0; i < compiled.size(); ++i)
      launch(batch.jobs[i].call.get(), compiled[i], batch.jobs[i].launch, device);
    if (recorder != nullptr) recorder->add(batch, {compiled.data(), compiled.size()}, words);
    commit(batch);
    has_launched = true;
  }
  step.outputs.clear();
}

/// The steps before a result that can never fit may take hours, as the mean in `x - mean(x)` does for a huge lazy `x`.
void refuse_if_too_large(const Node& output) {
  if (output.bytes() <= output.device->info().memory_bytes || output.kind == Kind::guard) return;
  const Node* source = &output;
  while (is_view(*source)) {
    source = source->inputs[0].get();
  }
  // A view of what is stored, or of something smaller, may need only strides.
  if (!source->is_evaluated() && source->size >= output.size) allocate_storage(output);
}

}  // namespace

void allow_interrupt(std::unique_lock<std::mutex>& lock) {
  if (void (*const check)() = interrupt_check; check != nullptr) {
    lock.unlock();
    check();
    lock.lock();
  }
}

void run_steps(std::vector<Step> steps, std::unique_lock<std::mutex>& lock, Recorder* recorder) {
  for (const Step& step : steps) {
    for (const NodeRef& output : step.outputs) {
      refuse_if_too_large(*output);
      if (output->kind != Kind::call) continue;
      for (const NodeRef& result : output->call->results) refuse_if_too_large(*result);
    }
  }
  for (Step& step : steps) {
    if (&step != steps.data()) allow_interrupt(lock);
    run_step(step, lock, recorder);
  }
}

void check_readable(std::span<const NodeRef> roots) {
  for (const NodeRef& root : roots) {
    if (root->trace != 0) Trace::refuse_reading(*root);
  }
}

void evaluate(std::span<const NodeRef> roots) {
  check_readable(roots);
  if (std::all_of(roots.begin(), roots.end(), [](const NodeRef& root) { return root->is_evaluated(); })) return;
  backend::Device& device = *roots[0]->device;
  device.check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(device.queue_mutex());
  if (roots.size() == 1 && !roots[0]->is_evaluated() && run_small_map(roots[0])) return;
  run_steps(plan(roots), lock);
}

}  // namespace isobit::graph
