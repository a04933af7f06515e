// Turns each step of a plan into batches of launches.
#include "graph/lower/lower.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "graph/costs.hpp"
#include "graph/lower/writer.hpp"
#include "kernels/texture.hpp"

namespace isobit::graph {
namespace {

using kernels::TermKind;
using Nodes = std::span<Node* const>;
using Operand = Script::Command::Operand;

class Lowering {
 public:
  Lowering(const Outline& outline, const backend::Traits& traits)
      : outline_(outline), traits_(traits), lowered_{outline, plan(outline, traits)}, writer_(lowered_) {}

  Script run() {
    for (const Step& step : lowered_.plan.steps) {
      for (std::vector<Node*> left = add_aliases(step.outputs); !left.empty();) {
        writer_.begin_batch();
        if (left[0]->kind() == Kind::call && !left[0]->takes_epilogue()) {
          add_call(*left[0]);
        } else if (step.kind == Step::Kind::rows && left[0]->shape == step.outputs[0]->shape) {
          add_rows(left);
        } else if (step.kind == Step::Kind::write) {
          add_write(*left[0]);
        } else {
          add_outputs(left);
        }
        for (const auto [entry, value] : writer_.batch().results) lowered_.entries[entry].value = value;
        left.erase(left.begin(), left.begin() + std::ssize(writer_.batch().results));
      }
    }
    writer_.finish();
    return std::move(lowered_.script);
  }

 private:
  struct Alias {
    int source;
    Strided place;
  };

  int value_of(const Node& node) const { return lowered_.entries[node.slot].value; }
  const Script::Value& value(int number) const { return lowered_.script.values[number]; }

  /// Where a node lies that needs no kernel: a chain of views over a stored node, if strides can describe it.
  std::optional<Alias> alias_of(const Node& node) const {
    const Node* source = &node;
    while (source->rearranges() && value_of(*source) < 0) source = source->inputs[0].get();
    const int stored = value_of(*source);
    if (stored < 0 || source->is_argument() || value(stored).texture_axis != 0) return std::nullopt;
    const std::optional<Strided> place = seen_through(node, *source, value(stored).place, &outline_);
    return place ? std::optional(Alias{stored, *place}) : std::nullopt;
  }

  /// Gives the outputs that need no kernel their values, and returns the others.
  std::vector<Node*> add_aliases(Nodes outputs) {
    std::vector<Node*> left;
    for (Node* node : outputs) {
      if (node->kind() == Kind::result) {
        lowered_.entries[node->slot].value = parts_.at(node->inputs[0].get())[node->as<op::Result>().number];
        continue;
      }
      const int guarded = node->kind() == Kind::guard ? value_of(*node->inputs[0]) : -1;
      const std::optional<Alias> alias = guarded >= 0 ? Alias{guarded, value(guarded).place} : alias_of(*node);
      const bool must_be_plain = outline_.packs_roots && outline_[*node].is_root;
      if (!alias || lowered_.plan.treatments[node->slot].is_copied ||
          (must_be_plain && !(alias->place.offset.is_zero() && is_packed(node->shape, alias->place.strides)))) {
        left.push_back(node);
        continue;
      }
      writer_.begin_batch();
      const int made = lowered_.entries[node->slot].value = writer_.new_alias(*node, alias->source, alias->place);
      if (guarded >= 0) writer_.add_guard(made, *node);
      writer_.batch().results.push_back({node->slot, made});
    }
    return left;
  }

  /// The value of an output of the batch.
  int add_result(const Node& node, int texture_axis = 0) {
    const int made =
        outline_[node].has_destination
            ? outline_[node].binding
            : writer_.new_value(node.dtype, node.shape, lowered_.plan.treatments[node.slot].reason, texture_axis);
    writer_.batch().results.push_back({node.slot, made});
    return made;
  }

  /// Gives a node that lowering has made its entry.
  Node& adopt(NodeRef node, int stored = -1) {
    node->slot = static_cast<int>(lowered_.entries.size());
    lowered_.entries.push_back({stored});
    return *adopted_.emplace_back(std::move(node));
  }

  Node& node_for(int stored) {
    return adopt(make_node(op::Buffer(), value(stored).dtype, value(stored).shape, *outline_.entries[0].node->device),
                 stored);
  }

  /// Adds items until the kernel is full, and returns how many fitted: at least one.
  template <class Add>
  std::size_t fill(Expression& expression, std::size_t count, Add add) const {
    for (std::size_t i = 0; i < count; ++i) {
      add(i);
      if (i > 0 && is_overfull(expression)) return i;
    }
    return count;
  }

  static bool reduces(const Expression::Draft& draft) { return draft.term.kind == TermKind::reduce; }

  bool is_overfull(const Expression& expression) const {
    return expression.instructions > costs::most_instructions || expression.buffers > costs::most_buffers ||
           (traits_.machine.kind == kernels::Machine::Kind::threads &&
            std::ranges::count_if(expression.drafts, reduces) > costs::most_reductions_of_threads);
  }

  void add_kernel(Expression& expression) { writer_.add(make_job(expression, lay_out(expression, traits_), traits_)); }

  static void store_texels(Expression& expression, int draft, const Shape& shape, int axis, int destination) {
    expression.store(draft, expression.address(kernels::Texture(shape, axis).strides()), destination);
    expression.drafts.back().term.detail = 1;
  }

  /// Computes `node` into the value `destination`, which is packed or a texture.
  void add_copy(const Node& node, int destination) {
    Expression expression(lowered_, node.shape);
    if (const int axis = value(destination).texture_axis; axis != 0) {
      store_texels(expression, expression.value(node), node.shape, axis, destination);
      return add_packing(expression, node.shape, axis);
    }
    expression.store(expression.value(node), expression.address(packed_strides(node.shape)), destination);
    add_kernel(expression);
  }

  int copy_of(const Node& node, std::string_view reason, int texture_axis = 0) {
    const int made = writer_.new_value(node.dtype, node.shape, reason, texture_axis);
    add_copy(node, made);
    return made;
  }

  /// Computes a leading part of `outputs`, which have one shape.
  void add_outputs(Nodes outputs) {
    const Shape& shape = outputs[0]->shape;
    for (std::vector<Replacement> replacements;;) {
      Expression expression(lowered_, shape, replacements);
      // The stores get their destinations once it is known how many fit.
      std::vector<std::pair<std::size_t, int>> stores;  // Each one's draft, and its texture's axis.
      const std::size_t fitting = fill(expression, outputs.size(), [&](std::size_t i) {
        const int draft = expression.value(*outputs[i]);
        const int axis = i < costs::most_textures ? texture_axis_for(*outputs[i], expression, outputs.size()) : 0;
        const Outline::Entry& entry = outline_[*outputs[i]];
        const Strided place = entry.has_destination ? value(entry.binding).place : Strided{{}, packed_strides(shape)};
        if (axis != 0) {
          store_texels(expression, draft, shape, axis, 0);
        } else {
          LinearForm address = expression.address(place.strides);
          address.offset = place.offset;
          expression.store(draft, std::move(address), 0);
        }
        stores.emplace_back(expression.drafts.size() - 1, axis);
      });
      if (fitting < outputs.size()) {
        outputs = outputs.first(fitting);
        continue;
      }
      const bool is_fused = expression.call == nullptr && stores[0].second == 0;
      const LaneLayout layout = is_fused ? lay_out(expression, traits_) : LaneLayout();
      if (layout.schedule.span != 0 && layout.schedule.has_parts) {
        replacements = add_partial_pass(expression, layout, replacements);
        continue;
      }
      const std::size_t first = writer_.batch().allocations.size();
      for (std::size_t i = 0; i < outputs.size(); ++i)
        expression.drafts[stores[i].first].extent = add_result(*outputs[i], stores[i].second);
      const std::size_t end = writer_.batch().allocations.size();
      std::vector<int> in_place;
      if (is_fused) {
        Job job = make_job(expression, layout, traits_);
        in_place = slots_read_in_place(job, outputs[0]->size);
        writer_.add(std::move(job));
      } else if (expression.call != nullptr) {
        in_place = add_routine(*expression.call, &expression);
      } else {
        add_packing(expression, shape, stores[0].second);
      }
      for (std::size_t i = first; i < end; ++i) offer_donors(writer_.batch().allocations[i], in_place);
      return;
    }
  }

  std::vector<int> slots_read_in_place(const Job& job, std::int64_t size) const {
    std::vector<int> slots;
    for (const Job::Port& port : job.ports) {
      const Script::Value* read = port.in_place ? lowered_.loaded(*port.node) : nullptr;
      if (read != nullptr && read->is_plain() && port.node->size == size) slots.push_back(read->slot);
    }
    return slots;
  }

  /// An input whose every element the last command reads just where the result goes may be written over.
  void offer_donors(Script::Batch::Allocation& allocation, const std::vector<int>& in_place) {
    const std::vector<backend::Block>& forms = lowered_.script.slots;
    for (const int slot : in_place) {
      const auto reads = std::ranges::count(writer_.batch().commands.back().operands, slot, &Operand::slot);
      if (forms[slot] == forms[allocation.slot] && reads == std::ranges::count(in_place, slot))
        allocation.donors.push_back(slot);
    }
  }

  /// The axis of the texture that `output`, one of so many, is to be stored in; 0 for a buffer.
  int texture_axis_for(const Node& output, const Expression& expression, std::size_t outputs) const {
    const Outline::Entry& entry = outline_[output];
    if (output.texture_axis == 0 || entry.has_destination || (entry.is_root && outline_.packs_roots)) return 0;
    if (expression.call != nullptr) {
      const kernels::Routine& routine = expression.call->routine();
      return routine.writes_texels && routine.column_axis == output.texture_axis ? output.texture_axis : 0;
    }

    return outputs == 1 && std::ranges::none_of(expression.drafts, reduces) ? output.texture_axis : 0;
  }

  void add_rows(Nodes outputs) {
    const Shape& shape = outputs[0]->shape;
    Expression expression = Expression::of_rows(lowered_, shape);
    for (const Node* output : outputs) {
      if (output->shape == shape) {
        expression.store(expression.value(*output), expression.address(packed_strides(shape)), add_result(*output));
      } else {
        expression.store_for_row(*output, add_result(*output));
      }
    }
    expression.space.collapse();
    writer_.add(make_job(expression, layout_of_rows(outputs[0]->size, shape.back(), traits_), traits_));
  }

  /// Writes the pieces of a patch or a scatter into a copy of its base, which a run leaves out if it can take the base.
  void add_write(const Node& node) {
    Script::Batch& batch = writer_.batch();
    const int result = add_result(node);
    std::vector<const Node*> pieces;
    for (std::size_t i = node.has_base() ? 1 : 0; i < (node.kind() == Kind::scatter ? 2 : node.inputs.size()); ++i)
      pieces.push_back(node.inputs[i].get());
    if (!node.has_base()) return add_pieces(node, pieces, result);

    const std::optional<Alias> base = alias_of(*node.inputs[0]);
    int donor = base && base->place.offset.is_zero() && is_packed(node.shape, base->place.strides) &&
                        !outline_[overwritten_by(node, outline_)].has_handle
                    ? value(base->source).slot
                    : -1;
    // A piece that reads what it overwrites is computed first. That is only possible if its place does not.
    for (std::size_t i = 2; node.kind() == Kind::scatter && i < node.inputs.size(); ++i)
      donor = reads(*node.inputs[i], donor) ? -1 : donor;
    for (const Node*& piece : pieces) {
      if (reads(*piece, donor)) piece = &node_for(copy_of(*piece, "it reads the array that it is written to"));
    }
    if (donor >= 0) batch.allocations[0].donors = {donor};
    batch.copy = static_cast<int>(batch.commands.size());
    add_copy(*node.inputs[0], result);
    add_pieces(node, pieces, result);
  }

  bool reads(const Node& node, int slot) {
    if (slot < 0) return false;
    Expression expression(lowered_, node.shape);
    expression.value(node);
    return std::ranges::any_of(expression.drafts, [&](const Expression::Draft& draft) {
      return draft.term.kind == TermKind::load && lowered_.loaded(*draft.node)->slot == slot;
    });
  }

  /// Neighbouring pieces of one shape share a kernel, and so share their work.
  void add_pieces(const Node& node, const std::vector<const Node*>& pieces, int result) {
    const Strides strides = packed_strides(node.shape);
    const bool keeps_max = node.kind() == Kind::scatter && node.as<op::Scatter>().keeps_max;
    for (std::size_t first = 0, count = 0; first < pieces.size();) {
      const Shape& shape = pieces[first]->shape;
      if (count == 0) {
        while (first + count < pieces.size() && count < costs::most_buffers && pieces[first + count]->shape == shape)
          ++count;
      }
      Expression expression(lowered_, shape);
      const std::size_t fitting = fill(expression, count, [&](std::size_t i) {
        const int draft = expression.value(*pieces[first + i]);
        expression.store(draft, expression.address(strides, &node, first + i), result,
                         keeps_max ? TermKind::store_max : TermKind::store);
      });
      if (std::exchange(count, fitting) != fitting) continue;
      add_kernel(expression);
      first += std::exchange(count, 0);
    }
  }

  void add_call(const Node& node) {
    const op::Call& call = node.as<op::Call>();
    Script::Batch& batch = writer_.batch();
    std::vector<int> outputs;
    if (call.results.empty()) {
      outputs = {add_result(node)};
    } else {
      for (const kernels::Routine::Output& output : node.routine().outputs)
        outputs.push_back(writer_.new_value(output.dtype, output.shape, lowered_.plan.treatments[node.slot].reason));
      batch.results.push_back({node.slot, -1});
      batch.parts = parts_[&node] = outputs;
    }
    // A procedure brings its own memory.
    if (call.callee->procedure) batch.allocations.clear();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const int input = node.routine().outputs[i].starts_as; input >= 0) add_copy(*node.inputs[input], outputs[i]);
    }
    add_routine(node, nullptr, outputs);
  }

  /// The job of an expression that is fused into a routine.
  Job fused_job(Expression& expression, bool is_wide, std::size_t fast_axes) {
    LaneLayout layout{
        .schedule = {.index_type = is_wide ? ir::Type::i64 : ir::Type::i32, .builtins = traits_.has_builtins},
        .extent = {},
        .fast_axes = fast_axes};
    return make_job(expression, layout, traits_);
  }

  /// That of an epilogue, whose x and y are the column and the row of the routine's result.
  Job epilogue_job(Expression expression, const kernels::Routine& routine, Extents shape, bool is_wide) {
    const auto digits = [](Extents axes) { return axes.size() - std::ranges::count(axes, 1); };
    const Extents row = routine.column_axis < 0 ? shape.last(routine.row_axes) : shape.subspan(routine.column_axis, 1);
    expression.space.prune();
    if (routine.column_axis >= 0 && row[0] != 1) expression.space.move_last(digits(shape.first(routine.column_axis)));
    return fused_job(expression, is_wide, digits(row));
  }

  Expression whole_of(const Node& node) {
    Expression expression(lowered_, node.shape);
    expression.value(node);
    expression.space.collapse();
    return expression;
  }

  /// The jobs of a call's fused inputs, and of its epilogue. They agree in the width of their indices.
  std::vector<Job> fused_jobs(const Node& call, const std::vector<const Node*>& inputs, const Expression* epilogue,
                              bool is_wide) {
    std::vector<Job> jobs;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (!call.routine().is_fused(i)) continue;
      Expression expression = whole_of(*inputs[i]);
      jobs.push_back(fused_job(expression, is_wide, expression.space.result_digits().size()));
    }
    Expression nothing(lowered_, {});
    jobs.push_back(epilogue != nullptr ? epilogue_job(*epilogue, call.routine(), call.shape, is_wide)
                                       : fused_job(nothing, is_wide, 0));
    const auto has_widened = [](const Job& job) {
      return job.command.signatures[0].schedule.index_type == ir::Type::i64;
    };
    return !is_wide && std::ranges::any_of(jobs, has_widened) ? fused_jobs(call, inputs, epilogue, true) : jobs;
  }

  /// Adds the launch of a call, which has an epilogue or else `outputs`. Returns the slots that it reads in place.
  std::vector<int> add_routine(const Node& call, const Expression* epilogue, const std::vector<int>& outputs = {}) {
    const kernels::Routine& routine = call.routine();
    Script::Command command;
    command.callee = outline_[call].binding;
    std::vector<const Node*> inputs;
    for (const NodeRef& input : call.inputs) {
      const std::size_t i = inputs.size();
      const auto is_cheap = [&](const Expression& it) {
        return it.space.result_digits().size() <= 1 && it.instructions <= costs::cheap_to_reread;
      };
      const bool is_stored_first = routine.is_fused(i) &&
                                   routine.inputs[i].access != kernels::Routine::Input::Access::fused &&
                                   !is_cheap(whole_of(*input));
      inputs.push_back(is_stored_first ? &node_for(copy_of(*input, "a routine reads it many times")) : input.get());
    }
    std::vector<Job> jobs = fused_jobs(call, inputs, epilogue, routine.is_wide());
    std::vector<int> in_place = slots_read_in_place(jobs.back(), call.size);
    for (Job& job : jobs) writer_.append(command, std::move(job));
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (!routine.is_passed(i)) continue;
      const Node& input = *call.inputs[i];
      const int axis = routine.texture_axis(i);
      const int stored = value_of(input);
      const bool fits = stored >= 0 && (axis != 0 ? value(stored).texture_axis == axis : value(stored).is_plain());
      writer_.add_operand(command, fits ? stored : copy_of(input, "a routine reads it in another layout", axis),
                          Operand::Use::read);
      command.launch.bytes_read += input.bytes();
    }
    if (routine.scratch != 0)
      writer_.add_operand(command, writer_.new_value(int32, {routine.scratch}, {}), Operand::Use::cleared);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      writer_.add_operand(command, outputs[i], Operand::Use::written);
      if (routine.outputs[i].starts_as < 0)
        command.bytes_written += lowered_.script.slots[value(outputs[i]).slot].bytes;
    }
    writer_.add(std::move(command), routine);
    return in_place;
  }

  /// Runs a map that is stored in a texture.
  void add_packing(const Expression& expression, const Shape& shape, int axis) {
    Script::Command command;
    command.own = std::make_shared<Callee>(Callee{kernels::pack_texels(shape, axis)});
    const kernels::Routine& routine = command.own->routine;
    writer_.append(command, epilogue_job(expression, routine, shape, routine.is_wide()));
    writer_.add(std::move(command), routine);
  }

  /// Stores what `reductions` have gathered, with `parts` as leading axes, and returns the reductions of that over
  /// `axis`.
  std::vector<const Node*> add_states(const std::vector<const Node*>& reductions, Shape parts, std::size_t axis,
                                      std::optional<LaneLayout> layout) {
    const Shape& shape = reductions[0]->shape;
    parts.insert(parts.end(), shape.begin(), shape.end());
    Shape rest = parts;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(axis));

    Expression expression(lowered_, shape);
    LinearForm address = expression.address(packed_strides(shape));
    if (layout) address.set(IndexSpace::part, reductions[0]->size);
    std::vector<const Node*> following;
    for (const Node* node : reductions) {
      const kernels::Reduction reduction = node->as<op::Reduce>().reduction;
      Node& next = adopt(make_node(op::Reduce{reduction, AxisSet{1} << axis}, node->dtype, rest, *node->device));
      next.cost = node->cost;
      const int draft = expression.value(*node);
      const auto part = [&](DType dtype) { return expression.best(draft, dtype); };
      for (const int state : kernels::finds_position(reduction) ? std::vector{part(node->inputs[0]->dtype), draft}
                             : kernels::is_scaled(reduction, next.dtype) ? std::vector{part(next.dtype), part(int64)}
                                                                         : std::vector{draft}) {
        const int partial = writer_.new_value(expression.drafts[state].term.dtype, parts, "it is a partial result");
        expression.store(state, address, partial);
        next.inputs.push_back(NodeRef(&node_for(partial)));
      }
      following.push_back(&next);
    }
    const LaneLayout own = lay_out(expression, traits_);
    writer_.add(make_job(expression, layout.value_or(own), traits_));
    return following;
  }

  /// Runs the reductions of `whole` as far as one result a chunk, and returns the reductions that go on from there.
  std::vector<Replacement> add_partial_pass(const Expression& whole, const LaneLayout& layout,
                                            const std::vector<Replacement>& earlier) {
    std::vector<const Node*> reductions;
    for (const Expression::Draft& draft : whole.drafts) {
      if (draft.term.kind == TermKind::reduce) reductions.push_back(draft.node);
    }
    const std::int64_t columns = layout.schedule.columns;
    const std::int64_t chunks = layout.extent.parts / columns;
    // A chunk that is left as several columns is folded by a pass of its own, before the chunks are.
    const std::vector<const Node*> following =
        columns > 1 && chunks > 1
            ? add_states(add_states(reductions, {chunks, columns}, 1, layout), {}, 0, std::nullopt)
            : add_states(reductions, {layout.extent.parts}, 0, layout);

    std::vector<Replacement> replacements;
    for (std::size_t i = 0; i < reductions.size(); ++i) {
      const auto original = std::ranges::find(earlier, reductions[i], &Replacement::second);
      replacements.emplace_back(original == earlier.end() ? reductions[i] : original->first, following[i]);
    }
    return replacements;
  }

  const Outline& outline_;
  const backend::Traits& traits_;
  Lowered lowered_;
  ScriptWriter writer_;
  std::vector<NodeRef> adopted_;
  std::map<const Node*, std::vector<int>> parts_;  // The values of each call with several results.
};

}  // namespace

Script compile(const Outline& outline, const backend::Traits& traits) { return Lowering(outline, traits).run(); }

}  // namespace isobit::graph
