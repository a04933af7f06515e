// What every run of a script does with its commands. All of it needs the queue's mutex.
#pragma once

#include "graph/script.hpp"

namespace isobit::graph {

/// What `set_interrupt_check` was given.
inline std::atomic<void (*)()> interrupt_check = nullptr;

/// Calls that check, from a thread that holds no lock.
inline void allow_interrupt() {
  if (void (*const check)() = interrupt_check; check != nullptr) check();
}

/// The same, without `lock`. If the check throws, the lock is not taken again.
void allow_interrupt(QueueLock& lock);

/// Null for a kernel that fusion made.
inline const Callee* callee_of(const Script::Command& command, const Bindings& bindings) {
  return command.callee >= 0 ? bindings.callees[command.callee].get() : command.own.get();
}

/// The procedure that ends a batch, or null.
const Callee* procedure_of(const Script::Batch& batch, const Bindings& bindings);

ir::Program generate(const Script::Command& command, const Bindings& bindings);

/// Finds the kernels of a batch that is to run so many times. If one is missing, this compiles it without the lock, and
/// returns false: other threads may have done anything meanwhile, so the caller starts again.
bool find_kernels(Script::Batch& batch, const Bindings& bindings, backend::Device& device, std::int64_t runs,
                  QueueLock& lock);

/// Fills in the words of a command's launch.
void fill_words(Script::Command& command, const Bindings& bindings);

/// Enqueues a command whose launch has its words and its buffers.
void enqueue(Script::Command& command, const Bindings& bindings, backend::Device& device);

/// The fault of a check, whose verdicts are in `buffer`.
std::shared_ptr<Fault> fault_of(const Script::Batch::Check& check, const Script& script, const Bindings& bindings,
                                backend::Device& device, backend::BufferRef buffer);

}  // namespace isobit::graph
