#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "graph/node.hpp"
#include "graph/plan/plan.hpp"

namespace isobit::graph {

class Recorder;

/// Enqueues the work that gives each root its storage. The roots live on one device.
void evaluate(std::span<const NodeRef> roots);

/// Runs steps under their device's queue mutex, which it lets go of between them and while it compiles.
/// Each step is left empty, so that its outputs are freed as soon as their readers have run.
void run_steps(std::vector<Step> steps, std::unique_lock<std::mutex>& lock, Recorder* recorder = nullptr);

/// Calls the check that `set_interrupt_check` was given, without `lock`. If that throws, the lock is not taken again.
void allow_interrupt(std::unique_lock<std::mutex>& lock);

/// Enqueues one job. `kernel` is null for a device's own routine, and `call` for a kernel that fusion made.
void launch(const Call* call, const backend::Kernel* kernel, const backend::Launch& arguments, backend::Device& device);

/// Throws if one of them depends on a placeholder.
void check_readable(std::span<const NodeRef> roots);

/// Describes what `evaluate` would do.
std::string explain(std::span<const NodeRef> roots);

/// Completes a node that has been given its inputs, and evaluates some of what is pending under it if that has grown
/// too much. Throws, naming `function`, if the device cannot compute it.
NodeRef finish(std::string_view function, NodeRef node);

/// What `set_interrupt_check` was given.
inline std::atomic<void (*)()> interrupt_check = nullptr;

/// Calls that check, from a thread that holds no lock.
inline void allow_interrupt() {
  if (void (*const check)() = interrupt_check; check != nullptr) check();
}

}  // namespace isobit::graph
