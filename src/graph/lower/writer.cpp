#include "graph/lower/writer.hpp"

#include <algorithm>

#include "kernels/texture.hpp"

namespace isobit::graph {

using Use = Script::Command::Operand::Use;

ScriptWriter::ScriptWriter(Lowered& lowered) : lowered_(lowered), script_(lowered.script) {
  const Outline& outline = lowered.outline;
  for (const Outline::Entry& entry : outline.entries) {
    const Node& node = *entry.node;
    if (!entry.is_leaf && !entry.has_destination) continue;
    const bool is_input = outline.is_input(node);
    script_.slots.push_back({node.bytes()});
    script_.values.push_back({node.dtype,
                              node.shape,
                              entry.binding,
                              {outline.offset(node), is_input ? packed_strides(node.shape) : node.storage.strides},
                              is_input ? 0 : node.storage.texture_axis});
    if (entry.is_leaf) lowered.entries[node.slot].value = entry.binding;
  }
  script_.bound = script_.slots.size();
}

void ScriptWriter::begin_batch() {
  script_.batches.emplace_back().first_value = static_cast<int>(script_.values.size());
}

int ScriptWriter::new_value(DType dtype, const Shape& shape, std::string_view reason, int texture_axis) {
  const auto slot = static_cast<int>(script_.slots.size());
  backend::Block form{element_count(shape) * itemsize(dtype)};
  Strides strides = packed_strides(shape);
  if (texture_axis != 0) {
    const kernels::Texture texture(shape, texture_axis);
    form = {4 * texture.width * texture.height * itemsize(dtype), texture.width, texture.height};
    strides = texture.strides();
  }
  script_.slots.push_back(form);
  script_.largest = std::max(script_.largest, form);
  batch().allocations.push_back({slot});
  script_.values.push_back({dtype, shape, slot, {{}, strides}, texture_axis, {}, reason});
  return static_cast<int>(script_.values.size()) - 1;
}

int ScriptWriter::new_alias(const Node& node, int source, Strided place) {
  const Script::Value& from = script_.values[source];
  script_.values.push_back({node.dtype, node.shape, from.slot, std::move(place), from.texture_axis});
  const auto value = static_cast<int>(script_.values.size()) - 1;
  inherit(value, source);
  return value;
}

void ScriptWriter::add_guard(int value, const Node& guard) {
  const int source = lowered_.entries[guard.inputs[1]->slot].value;
  const int verdicts = new_alias(*guard.inputs[1], source, {});
  batch().checks.push_back({.value = verdicts, .guard = lowered_.outline[guard].binding});
  inherit(value, source);
  inherit(value, verdicts);
}

/// Within a batch, faults come straight from their checks and from earlier batches, so no order matters there.
void ScriptWriter::inherit(int value, int source) {
  if (value == source) return;
  const bool is_origin =
      source < batch().first_value || std::ranges::count(batch().checks, source, &Script::Batch::Check::value) != 0;
  std::vector<int>& sources = script_.values[value].sources;
  const std::vector<int>& more = is_origin ? std::vector{source} : script_.values[source].sources;
  sources.insert(sources.end(), more.begin(), more.end());
}

void ScriptWriter::add_operand(Script::Command& command, int value, Use use) {
  command.operands.push_back({value, script_.values[value].slot, use});
}

void ScriptWriter::append(Script::Command& command, Job job) {
  Script::Command& part = job.command;
  for (const Job::Port& port : job.ports) {
    if (port.destination >= 0) {
      add_operand(command, port.destination, Use::written);
    } else if (part.signatures[0].terms[port.term].kind != kernels::TermKind::checked) {
      add_operand(command, lowered_.entries[port.node->slot].value, Use::read);
    } else {
      const auto [extent, counts_from_start] = port.node->as<op::Check>();
      const int word = new_value(int64, {}, {});
      batch().checks.push_back({word, extent, is_unsigned_integer(port.node->inputs[0]->dtype) && !counts_from_start});
      add_operand(command, word, Use::cleared);
    }
  }
  for (auto& [word, offset] : part.patches) command.patches.emplace_back(command.words + word, std::move(offset));
  command.launch.words.insert(command.launch.words.end(), part.launch.words.begin(), part.launch.words.end());
  command.words = command.launch.words.size();
  command.signatures.push_back(std::move(part.signatures[0]));
  command.computed.insert(command.computed.end(), part.computed.begin(), part.computed.end());
  command.launch.grid = part.launch.grid;
  command.launch.bytes_read += part.launch.bytes_read;
  command.bytes_written += part.bytes_written;
  command.work += part.work;
}

void ScriptWriter::add(Job job) {
  const SmallVector<Job::Port, 8> ports = job.ports;
  Script::Command& command = batch().commands.emplace_back();
  append(command, std::move(job));
  const std::vector<kernels::Term>& terms = command.signatures[0].terms;
  command.key = command.signatures[0].key();
  // A store has the faults of the terms that lead to it, and not those of the kernel's other results.
  for (const Job::Port& store : ports) {
    if (store.destination < 0) continue;
    std::vector<bool> leads(store.term + 1);
    leads.back() = true;
    for (std::size_t id = leads.size(); id-- > 0;) {
      for (const kernels::TermId input : terms[id].operands) {
        if (leads[id] && input != kernels::no_term) leads[input] = true;
      }
    }
    for (std::size_t i = 0; ports[i].term < store.term; ++i) {
      if (leads[ports[i].term]) inherit(store.destination, command.operands[i].value);
    }
  }
}

void ScriptWriter::add(Script::Command command, const kernels::Routine& routine) {
  command.key = routine.key(command.signatures);
  // An output that starts as an input is read too.
  std::vector<int> sources;
  for (const auto& [value, slot, use] : command.operands) {
    if (use != Use::written) sources.push_back(value);
    if (use == Use::written)
      sources.insert(sources.end(), script_.values[value].sources.begin(), script_.values[value].sources.end());
  }
  const auto is_written = [](const Script::Command::Operand& it) { return it.use == Use::written; };
  const int first = std::ranges::find_if(command.operands, is_written)->value;
  for (const int source : sources) inherit(first, source);
  // The others take them from the first, since a list for each would be quadratic.
  for (const Script::Command::Operand& operand : command.operands) {
    if (is_written(operand) && operand.value != first) script_.values[operand.value].sources = {first};
  }
  batch().commands.push_back(std::move(command));
}

void ScriptWriter::finish() {
  const auto count = static_cast<int>(script_.batches.size());
  std::vector<int> last_uses(script_.slots.size(), 0);
  for (int number = 0; number < count; ++number) {
    Script::Batch& it = script_.batches[number];
    it.end_value =
        number + 1 < count ? script_.batches[number + 1].first_value : static_cast<int>(script_.values.size());
    for (int value = it.first_value; value < it.end_value; ++value) last_uses[script_.values[value].slot] = number;
    for (const Script::Command& command : it.commands) {
      for (const Script::Command::Operand& operand : command.operands) last_uses[operand.slot] = number;
    }
    script_.has_checks |= !it.checks.empty();
  }
  for (const int root : lowered_.outline.roots) {
    script_.roots.push_back(lowered_.entries[root].value);
    if (lowered_.outline.packs_roots) last_uses[script_.values[script_.roots.back()].slot] = count;
  }
  for (int slot = 0; slot < std::ssize(last_uses); ++slot) {
    if (last_uses[slot] < count) script_.batches[last_uses[slot]].released.push_back(slot);
  }
  for (int number = 0; number < count; ++number) {
    for (auto& [slot, donors] : script_.batches[number].allocations) {
      std::erase_if(donors, [&](int donor) { return last_uses[donor] != number; });
      std::ranges::sort(donors);
    }
  }
}

}  // namespace isobit::graph
