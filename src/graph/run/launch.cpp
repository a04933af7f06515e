#include "graph/run/launch.hpp"

#include <map>
#include <tuple>

#include "backend/exit.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"
#include "kernels/passes.hpp"

namespace isobit::graph {
namespace {

/// A routine's key is kept by hand. Under ISOBIT_CHECK_KEYS, this throws if two programs have had one key.
void check_key(const backend::Device& device, const Hash& key, std::string_view name, const ir::Program& program) {
  // Every caller holds a queue's mutex, so a fork never finds this one held.
  static std::mutex mutex;
  static auto& first_programs =
      *new std::map<std::tuple<const backend::Device*, std::uint64_t, std::uint64_t>, ir::Program>;
  const std::lock_guard lock(mutex);
  if (first_programs.try_emplace({&device, key.high, key.low}, program).first->second != program)
    internal_error(fmt::format("the key of the routine \"{}\" to hold all that its program depends on", name));
}

void check_keys(const Script::Command& command, const Bindings& bindings, const backend::Device& device) {
  static const bool is_on = environment("ISOBIT_CHECK_KEYS") == "1";
  if (!is_on || command.callee < 0) return;
  const Callee& callee = *callee_of(command, bindings);
  if (std::exchange(callee.is_key_checked, true)) return;
  if (callee.routine.body) check_key(device, command.key, callee.routine.name, generate(command, bindings));
  if (!callee.routine.passes) return;
  for (const kernels::Passes::Kernel& it : callee.routine.passes->kernels)
    check_key(device, it.key, it.routine.name, it.generate());
}

/// Sets `kernel`, or else compiles it without the lock and returns false. One run has so much work.
template <class Generate>
bool find_kernel(backend::KernelRef& kernel, const Hash& key, std::int64_t once, std::int64_t runs,
                 const Generate& generate, backend::Device& device, QueueLock& lock) {
  if (kernel && kernel->is_compiled) return true;
  const std::int64_t work =
      runs == 1 ? once : std::min<std::int64_t>(once + 1000, 1 << 30) * std::min<std::int64_t>(runs, 1 << 30);
  kernel = device.find(key, work);
  if (kernel) return true;
  lock.unlock();
  device.prepare(key, work, generate);
  allow_interrupt();
  lock.lock();
  return false;
}

void enqueue_passes(Script::Command& command, const kernels::Passes& passes, backend::Device& device) {
  backend::Launch launch;
  for (const kernels::Passes::Pass& pass : passes.list) {
    launch.buffers.clear();
    for (const int buffer : pass.buffers) launch.buffers.push_back(command.launch.buffers[buffer]);
    std::tie(launch.words, launch.grid, launch.work) = std::tie(pass.words, pass.grid, pass.work);
    device.launch(*command.pass_kernels[pass.kernel], launch);
  }
  for (backend::KernelRef& kernel : command.pass_kernels) {
    if (!kernel->is_compiled) kernel.reset();
  }
}

}  // namespace

void allow_interrupt(QueueLock& lock) {
  if (void (*const check)() = interrupt_check; check != nullptr) {
    lock.unlock();
    check();
    lock.lock();
  }
}

const Callee* procedure_of(const Script::Batch& batch, const Bindings& bindings) {
  const Callee* callee = batch.commands.empty() ? nullptr : callee_of(batch.commands.back(), bindings);
  return callee != nullptr && callee->procedure ? callee : nullptr;
}

ir::Program generate(const Script::Command& command, const Bindings& bindings) {
  const Callee* callee = callee_of(command, bindings);
  return callee != nullptr ? callee->routine.generate(command.signatures) : kernels::generate(command.signatures[0]);
}

bool find_kernels(Script::Batch& batch, const Bindings& bindings, backend::Device& device, std::int64_t runs,
                  QueueLock& lock) {
  for (Script::Command& command : batch.commands) {
    const Callee* callee = callee_of(command, bindings);
    check_keys(command, bindings, device);
    if (const kernels::Passes* passes = callee != nullptr ? callee->routine.passes.get() : nullptr) {
      command.pass_kernels.resize(passes->kernels.size());
      for (std::size_t i = 0; i < passes->kernels.size(); ++i) {
        const kernels::Passes::Kernel& it = passes->kernels[i];
        if (!find_kernel(
                command.pass_kernels[i], it.key, it.work, runs, [&] { return it.generate(); }, device, lock))
          return false;
      }
    }
    if (callee != nullptr && !callee->routine.body) continue;
    const std::int64_t once = command.work + (callee != nullptr ? callee->routine.work : 0);
    if (!find_kernel(
            command.kernel, command.key, once, runs, [&] { return generate(command, bindings); }, device, lock))
      return false;
  }
  return true;
}

void fill_words(Script::Command& command, const Bindings& bindings) {
  backend::Launch& launch = command.launch;
  for (const auto& [word, offset] : command.patches) launch.words[word] = offset.at(bindings.parameters);
  launch.work = command.work;
  launch.bytes_written = command.bytes_written;
  if (const Callee* callee = callee_of(command, bindings)) {
    launch.words.resize(command.words);
    callee->routine.append_words(launch.words, command.signatures.back().schedule.index_type);
    launch.grid = callee->routine.grid;
    launch.work += callee->routine.work;
  }
}

void enqueue(Script::Command& command, const Bindings& bindings, backend::Device& device) {
  const std::vector<backend::Buffer*>& buffers = command.launch.buffers;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (command.operands[i].use == Script::Command::Operand::Use::cleared) device.clear(*buffers[i]);
  }
  const Callee* callee = callee_of(command, bindings);
  for (std::size_t i = 0, count = callee != nullptr ? callee->routine.outputs.size() : 0; i < count; ++i) {
    if (callee->routine.outputs[i].cleared) device.clear(*buffers[buffers.size() - count + i]);
  }
  if (callee == nullptr || callee->routine.body) {
    device.launch(*command.kernel, command.launch);
    // The cache decides how long an interpreter's program stays in memory.
    if (!command.kernel->is_compiled) command.kernel.reset();
    return;
  }
  if (callee->routine.passes) return enqueue_passes(command, *callee->routine.passes, device);
  const backend::ExitHold hold;
  SmallVector<void*, 4> blocks;
  for (const backend::Buffer* buffer : buffers) blocks.push_back(buffer->block());
  callee->routine.native(blocks);
  device.count_launch();
}

std::shared_ptr<Fault> fault_of(const Script::Batch::Check& check, const Script& script, const Bindings& bindings,
                                backend::Device& device, backend::BufferRef buffer) {
  if (check.guard < 0) return index_fault(device, std::move(buffer), check.extent, check.is_unsigned);
  return std::make_shared<Fault>(device, std::move(buffer), element_count(script.values[check.value].shape),
                                 bindings.guards[check.guard]);
}

}  // namespace isobit::graph
