#include "graph/run/launch.hpp"

#include <map>
#include <tuple>

#include "backend/exit.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::graph {
namespace {

/// A routine's key is kept by hand. Under ISOBIT_CHECK_KEYS, this throws if two programs have had one key.
void check_key(const Script::Command& command, const Bindings& bindings, const backend::Device& device) {
  static const bool is_on = environment("ISOBIT_CHECK_KEYS") == "1";
  if (!is_on || command.callee < 0) return;
  // Every caller holds a queue's mutex, so a fork never finds this one held.
  static std::mutex mutex;
  static auto& first_programs =
      *new std::map<std::tuple<const backend::Device*, std::uint64_t, std::uint64_t>, ir::Program>;
  const Callee& callee = *callee_of(command, bindings);
  if (std::exchange(callee.is_key_checked, true)) return;
  const ir::Program program = generate(command, bindings);
  const std::lock_guard lock(mutex);
  if (first_programs.try_emplace({&device, command.key.high, command.key.low}, program).first->second != program)
    internal_error(
        fmt::format("the key of the routine \"{}\" to hold all that its program depends on", callee.routine.name));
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
    if (callee != nullptr && !callee->routine.body) continue;
    check_key(command, bindings, device);
    if (command.kernel && command.kernel->is_compiled) continue;
    const std::int64_t once = command.work + (callee != nullptr ? callee->routine.work : 0);
    const std::int64_t work =
        runs == 1 ? once : std::min<std::int64_t>(once + 1000, 1 << 30) * std::min<std::int64_t>(runs, 1 << 30);
    command.kernel = device.find(command.key, work);
    if (command.kernel) continue;
    lock.unlock();
    device.prepare(command.key, work, [&] { return generate(command, bindings); });
    allow_interrupt();
    lock.lock();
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
    if (command.operands[i].use == Script::Command::Operand::Use::verdict) device.clear(*buffers[i]);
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
