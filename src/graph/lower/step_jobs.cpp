#include "graph/lower/step_jobs.hpp"

#include <algorithm>
#include <optional>

#include "graph/pending.hpp"
#include "graph/strides.hpp"
#include "kernels/texture.hpp"

namespace isobit::graph {
namespace {

using kernels::TermKind;

/// What one kernel may hold with all its outputs. The buffers' pointers take half of OpenCL's 1024 bytes of arguments.
constexpr int most_instructions = 2048;
constexpr int most_buffers = 64;

/// OpenCL promises no more written images to a kernel.
constexpr std::size_t most_textures = 8;

bool is_pending(const Node& node) { return !node.is_evaluated() && !node.assumed; }

/// The storage of a node that needs no kernel: a chain of views over a stored node, if strides can describe it.
std::optional<Storage> alias(const Node& node, bool dry) {
  if (node.kind == Kind::result) return node.inputs[0]->call->results[node.extent]->storage;
  if (node.kind == Kind::guard) {
    Storage storage = node.inputs[0]->storage;
    const Node& verdicts = *node.inputs[1];
    merge_faults(storage.faults, verdicts.storage.faults);
    if (!dry)
      storage.faults.push_back(
          std::make_shared<Fault>(*node.device, verdicts.storage.buffer, verdicts.size, node.call->raise));
    return storage;
  }
  const Node* source = &node;
  while (is_view(*source)) source = source->inputs[0].get();
  return source->is_stored() && source->storage.texture_axis == 0 ? seen_through(node, *source, source->storage)
                                                                  : std::nullopt;
}

/// Whether `node` owns all of a buffer that nothing else refers to, in row-major order.
bool owns_buffer(const Node& node) {
  const Storage& storage = node.storage;
  return storage.buffer.use_count() == 1 && !storage.buffer->is_shared() && storage.buffer->bytes() == node.bytes() &&
         storage.offset == 0 && is_packed(node.shape, storage);
}

bool reads(const Job& job, const Node& node) {
  return std::any_of(job.ports.begin(), job.ports.end(), [&](const Job::Port& port) { return port.node == &node; });
}

class BatchMaker {
 public:
  BatchMaker(backend::Device& device, bool dry) : device_(device), traits_(device.traits()), dry_(dry) {}

  void add_alias(const NodeRef& node, Storage storage) { batch.results.push_back({node, std::move(storage)}); }

  /// Computes a leading part of `outputs`, which have one shape.
  void add_outputs(std::span<const NodeRef> outputs, std::vector<Replacement> replacements = {}) {
    const Shape& shape = outputs[0]->shape;
    const Strides strides = packed_strides(shape);
    for (;;) {
      Expression expression(shape, replacements);
      const std::size_t first = batch.results.size();
      SmallVector<int, 4> texture_axes;
      const std::size_t fitting = fill(expression, outputs.size(), [&](std::size_t i) {
        const Storage& given = outputs[i]->storage;
        const int value = expression.value(*outputs[i]);
        texture_axes.push_back(i < most_textures ? texture_axis_for(*outputs[i], expression, outputs.size()) : 0);
        if (texture_axes[i] != 0) return store_texels(expression, value, shape, texture_axes[i], first + i);
        LinearForm address = expression.address(given.buffer ? given.strides : strides);
        address.offset += given.buffer ? given.offset : 0;
        expression.store(value, std::move(address), first + i);
      });
      if (fitting < outputs.size()) {
        outputs = outputs.first(fitting);
        continue;
      }
      if (expression.call == nullptr && texture_axes[0] != 0) {
        batch.results.push_back({outputs[0], new_storage(*outputs[0], texture_axes[0])});
        return add_packing(expression, *outputs[0], texture_axes[0]);
      }
      const LaneLayout layout = expression.call == nullptr ? lay_out(expression, traits_) : LaneLayout();
      if (layout.schedule.span != 0 && layout.schedule.has_parts) {
        replacements = add_partial_pass(expression, layout, replacements);
        continue;
      }
      Job job = expression.call == nullptr ? make_job(expression, layout, traits_)
                                           : epilogue_job(expression, expression.call->call->routine, shape);
      std::vector<Node*> expiring =
          outputs[0]->bytes() >= least_reused_bytes && !dry_ ? list_expiring(outputs) : std::vector<Node*>();
      if (expression.call != nullptr) {
        for (const NodeRef& input : expression.call->inputs) std::erase(expiring, input.get());
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        batch.results.push_back({outputs[i], texture_axes[i] != 0 ? new_storage(*outputs[i], texture_axes[i])
                                                                  : reused_or_new(*outputs[i], job, expiring)});
      }
      if (expression.call != nullptr) pass_inputs(job, *expression.call);
      batch.jobs.push_back(std::move(job));
      return;
    }
  }

  void add_rows(std::span<const NodeRef> outputs) {
    const Shape& shape = outputs[0]->shape;
    Expression expression = Expression::of_rows(shape);
    for (const NodeRef& output : outputs) {
      if (output->shape == shape) {
        expression.store(expression.value(*output), expression.address(packed_strides(shape)), batch.results.size());
      } else {
        expression.store_for_row(*output, batch.results.size());
      }
      batch.results.push_back({output, new_storage(*output)});
    }
    expression.space.collapse();
    batch.jobs.push_back(make_job(expression, layout_of_rows(outputs[0]->size, shape.back(), traits_), traits_));
  }

  /// Writes the pieces of a patch or a scatter into its base, or into a copy if anything else can still see the base.
  void add_write(const NodeRef& node) {
    // This counts references, so it comes before any are taken.
    const std::vector<Node*> expiring = list_expiring({&node, 1});
    const bool has_base = node->kind == Kind::scatter || node->has_base;
    std::vector<NodeRef> pieces(node->inputs.begin() + (has_base ? 1 : 0),
                                node->kind == Kind::scatter ? node->inputs.begin() + 2 : node->inputs.end());
    Node& base = *node->inputs[0];
    bool in_place =
        has_base && std::find(expiring.begin(), expiring.end(), &base) != expiring.end() && (dry_ || owns_buffer(base));

    add_pieces(*node, pieces);
    if (in_place && reads(batch.jobs[0], base)) {
      // A piece that reads what it overwrites is computed first. That is only possible if its place does not.
      in_place = node->kind == Kind::patch;
      if (in_place) {
        batch.jobs.clear();
        add_copy(*pieces[0], 0);
        pieces[0] = temporary(pieces[0]->dtype, pieces[0]->shape);
        add_pieces(*node, pieces);
      }
    }
    if (has_base && !in_place) {
      add_copy(base, 0);
      std::rotate(batch.jobs.begin(), batch.jobs.end() - 1, batch.jobs.end());
    }
    if (in_place) batch.jobs.back().launch.bytes_written = 0;
    batch.results.push_back({node, in_place ? base.storage : new_storage(*node)});
  }

  void add_call(const NodeRef& node) {
    const kernels::Routine& routine = node->call->routine;
    Job job;
    job.signature.schedule = layout_of(routine).schedule;
    if (routine.fuses_input) {
      Expression expression(node->inputs[0]->shape, {});
      expression.value(*node->inputs[0]);
      expression.space.collapse();
      job = make_job(expression, layout_of(routine, expression.space.result_digits().size()), traits_);
    }
    pass_inputs(job, *node);
    const bool has_several = !node->call->results.empty();
    for (std::size_t i = 0; i < routine.outputs.size(); ++i) {
      const NodeRef& result = has_several ? node->call->results[i] : node;
      const int starts_as = routine.outputs[i].starts_as;
      if (starts_as >= 0) add_copy(*node->inputs[starts_as], batch.results.size());
      job.ports.push_back({kernels::no_term, nullptr, static_cast<int>(batch.results.size())});
      job.launch.buffers.push_back(nullptr);
      if (starts_as < 0) job.launch.bytes_written += result->bytes();
      batch.results.push_back({result, new_storage(*result)});
    }
    if (has_several) batch.results.push_back({node, {}});
    batch.jobs.push_back(std::move(job));
  }

  Batch batch;

 private:
  LaneLayout layout_of(const kernels::Routine& routine, std::size_t fast_axes = 0) const {
    LaneLayout layout;
    layout.schedule.builtins = traits_.has_builtins;
    layout.schedule.index_type = routine.is_wide() ? ir::Type::i64 : ir::Type::i32;
    layout.fast_axes = fast_axes;
    return layout;
  }

  /// Makes `job`, which has the terms that are fused in, run the routine of `call`.
  void pass_inputs(Job& job, const Node& call) {
    const kernels::Routine& routine = call.call->routine;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (!routine.is_passed(i)) continue;
      Node* input = call.inputs[i].get();
      if (const int axis = routine.texture_axis(i); axis != 0) {
        if (!input->is_stored() || input->storage.texture_axis != axis) {
          Expression expression(input->shape, {});
          store_texels(expression, expression.value(*input), input->shape, axis, batch.results.size());
          add_packing(expression, *input, axis);
          input = temporary(input->dtype, input->shape, axis).get();
        }
      } else if (!input->is_stored() || input->storage.offset != 0 || !is_packed(input->shape, input->storage)) {
        add_copy(*input, batch.results.size());
        input = temporary(input->dtype, input->shape).get();
      }
      job.ports.push_back({kernels::no_term, input});
      job.launch.buffers.push_back(input->storage.buffer.get());
      job.launch.bytes_read += input->bytes();
    }
    run_routine(job, call.call);
  }

  static void run_routine(Job& job, const std::shared_ptr<const Call>& call) {
    call->routine.append_words(job.launch.words, job.signature);
    job.launch.grid = call->routine.grid;
    job.launch.work += call->routine.work;
    job.call = call;
  }

  /// The axis of the texture that `output`, one of so many, is to be stored in; 0 for a buffer.
  static int texture_axis_for(const Node& output, const Expression& expression, std::size_t outputs) {
    if (output.texture_axis == 0 || output.storage.buffer) return 0;
    if (expression.call != nullptr) {
      const kernels::Routine& routine = expression.call->call->routine;
      return routine.writes_texels && routine.column_axis == output.texture_axis ? output.texture_axis : 0;
    }
    const auto reduces = [](const Expression::Draft& draft) { return draft.term.kind == TermKind::reduce; };
    return outputs == 1 && std::ranges::none_of(expression.drafts, reduces) ? output.texture_axis : 0;
  }

  static void store_texels(Expression& expression, int value, const Shape& shape, int axis, std::size_t destination) {
    expression.store(value, expression.address(kernels::Texture(shape, axis).strides()), destination);
    expression.drafts.back().term.detail = 1;
  }

  /// Runs a map that is stored in a texture.
  void add_packing(Expression& expression, const Node& node, int axis) {
    const auto packing = std::make_shared<Call>(Call{kernels::pack_texels(node.shape, axis), {}});
    run_routine(batch.jobs.emplace_back(epilogue_job(expression, packing->routine, node.shape)), packing);
  }

  /// The job of a call with its epilogue, whose x and y are the column and the row of the result.
  Job epilogue_job(Expression& expression, const kernels::Routine& routine, Extents shape) {
    const auto digits = [](Extents axes) { return axes.size() - std::ranges::count(axes, 1); };
    const Extents row = routine.column_axis < 0 ? shape.last(routine.row_axes) : shape.subspan(routine.column_axis, 1);
    expression.space.prune();
    if (routine.column_axis >= 0 && row[0] != 1) expression.space.move_last(digits(shape.first(routine.column_axis)));
    return make_job(expression, layout_of(routine, digits(row)), traits_);
  }

  /// Adds items until the kernel is full, and returns how many fitted: at least one.
  template <class Add>
  static std::size_t fill(Expression& expression, std::size_t count, Add add) {
    for (std::size_t i = 0; i < count; ++i) {
      add(i);
      if (i > 0 && (expression.instructions > most_instructions || expression.buffers > most_buffers)) return i;
    }
    return count;
  }

  Storage new_storage(const Node& node, int texture_axis = 0) const {
    if (texture_axis != 0) {
      const kernels::Texture texture(node.shape, texture_axis);
      const backend::Block form{4 * texture.width * texture.height * itemsize(node.dtype), texture.width,
                                texture.height};
      return {dry_ ? nullptr : device_.pool().allocate(form), 0, texture.strides(), {}, texture_axis};
    }
    return dry_ ? Storage{.buffer = {}, .strides = packed_strides(node.shape)} : allocate_storage(node);
  }

  /// An input that dies with this kernel, and whose every element is read just where the result goes, is written over.
  Storage reused_or_new(const Node& output, Job& job, std::vector<Node*>& expiring) const {
    if (output.storage.buffer) return output.storage;
    const auto fits = [&](const Node* input) {
      const auto elsewhere = [&](const Job::Port& port) { return port.node == input && !port.in_place; };
      return input->size == output.size && input->bytes() == output.bytes() && owns_buffer(*input) &&
             reads(job, *input) && std::none_of(job.ports.begin(), job.ports.end(), elsewhere);
    };
    const auto found = std::find_if(expiring.begin(), expiring.end(), fits);
    if (found == expiring.end()) return new_storage(output);
    job.launch.bytes_written -= output.bytes();
    return {.buffer = (*found)->storage.buffer, .strides = packed_strides(output.shape)};
  }

  /// A stored node for the next destination.
  NodeRef temporary(DType dtype, const Shape& shape, int texture_axis = 0) {
    NodeRef node = make_node(Kind::buffer, dtype, shape, device_);
    node->storage = new_storage(*node, texture_axis);
    node->assumed = true;
    batch.results.push_back({node, node->storage});
    return node;
  }

  void add_job(Expression& expression) {
    batch.jobs.push_back(make_job(expression, lay_out(expression, traits_), traits_));
  }

  void add_copy(Node& node, std::size_t destination) {
    Expression expression(node.shape, {});
    expression.store(expression.value(node), expression.address(packed_strides(node.shape)), destination);
    add_job(expression);
  }

  /// Neighbouring pieces of one shape share a kernel, and so share their work.
  void add_pieces(const Node& node, std::span<const NodeRef> pieces) {
    const std::size_t rank = node.shape.size();
    const Strides strides = packed_strides(node.shape);
    for (std::size_t first = 0, count = 0; first < pieces.size();) {
      const Shape& shape = pieces[first]->shape;
      if (count == 0) {
        while (first + count < pieces.size() && count < most_buffers && pieces[first + count]->shape == shape) ++count;
      }
      Expression expression(shape, {});
      const std::size_t fitting = fill(expression, count, [&](std::size_t i) {
        const int value = expression.value(*pieces[first + i]);
        expression.store(value,
                         expression.address(strides, &node, std::span(node.axes).subspan((first + i) * rank, rank)),
                         batch.results.size(), node.keeps_max ? TermKind::store_max : TermKind::store);
      });
      if (std::exchange(count, fitting) != fitting) continue;
      add_job(expression);
      first += std::exchange(count, 0);
    }
  }

  /// Stores what `reductions` have gathered, with `parts` as leading axes, and returns the reductions of that over
  /// `axis`.
  std::vector<Node*> add_states(const std::vector<Node*>& reductions, Shape parts, std::size_t axis,
                                std::optional<LaneLayout> layout) {
    const Shape& shape = reductions[0]->shape;
    parts.insert(parts.end(), shape.begin(), shape.end());
    Shape rest = parts;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(axis));

    Expression expression(shape, {});
    LinearForm address = expression.address(packed_strides(shape));
    if (layout) address.set(IndexSpace::part, reductions[0]->size);
    std::vector<Node*> following;
    for (Node* reduction : reductions) {
      Node& next = *batch.kept.emplace_back(make_node(Kind::reduce, reduction->dtype, rest, device_));
      next.reduction = reduction->reduction;
      next.reduced = AxisSet{1} << axis;
      next.cost = reduction->cost;
      const int value = expression.value(*reduction);
      const auto part = [&](DType dtype) { return expression.best(value, dtype); };
      for (const int draft :
           kernels::finds_position(next.reduction)          ? std::vector{part(reduction->inputs[0]->dtype), value}
           : kernels::is_scaled(next.reduction, next.dtype) ? std::vector{part(next.dtype), part(int64)}
                                                            : std::vector{value}) {
        expression.store(draft, address, batch.results.size());
        next.inputs.push_back(temporary(expression.drafts[draft].term.dtype, parts));
      }
      following.push_back(&next);
    }
    const LaneLayout own = lay_out(expression, traits_);
    batch.jobs.push_back(make_job(expression, layout.value_or(own), traits_));
    return following;
  }

  /// Runs the reductions of `whole` as far as one result a chunk, and returns the reductions that go on from there.
  std::vector<Replacement> add_partial_pass(const Expression& whole, const LaneLayout& layout,
                                            const std::vector<Replacement>& earlier) {
    std::vector<Node*> reductions;
    for (const Expression::Draft& draft : whole.drafts) {
      if (draft.term.kind == TermKind::reduce) reductions.push_back(draft.node);
    }
    const std::int64_t columns = layout.schedule.columns;
    const std::int64_t chunks = layout.extent.parts / columns;
    // A chunk that is left as several columns is folded by a pass of its own, before the chunks are.
    const std::vector<Node*> following =
        columns > 1 && chunks > 1
            ? add_states(add_states(reductions, {chunks, columns}, 1, layout), {}, 0, std::nullopt)
            : add_states(reductions, {layout.extent.parts}, 0, layout);

    std::vector<Replacement> replacements;
    for (std::size_t i = 0; i < reductions.size(); ++i) {
      const auto original = std::find_if(earlier.begin(), earlier.end(),
                                         [&](const Replacement& pair) { return pair.second == reductions[i]; });
      replacements.emplace_back(original == earlier.end() ? reductions[i] : original->first, following[i]);
    }
    return replacements;
  }

  backend::Device& device_;
  const backend::Traits& traits_;
  bool dry_;
};

}  // namespace

Batch next_batch(const Step& step, bool dry) {
  BatchMaker maker(*step.outputs[0]->device, dry);
  SmallVector<NodeRef, 4> computed;
  for (const NodeRef& output : step.outputs) {
    if (!is_pending(*output)) continue;
    if (std::optional<Storage> storage = alias(*output, dry)) {
      maker.add_alias(output, std::move(*storage));
    } else {
      computed.push_back(output);
    }
  }
  if (computed.empty() || !maker.batch.results.empty()) return std::move(maker.batch);
  // Where another thread has evaluated a step's rows, what is left of it is a plain reduction.
  const bool has_rows = step.kind == Step::Kind::rows && computed[0]->shape == step.outputs[0]->shape;
  if (computed[0]->kind == Kind::call && !computed[0]->takes_epilogue()) {
    maker.add_call(computed[0]);
  } else if (has_rows) {
    maker.add_rows(computed);
  } else if (step.kind == Step::Kind::write) {
    maker.add_write(computed[0]);
  } else {
    maker.add_outputs(computed);
  }
  return std::move(maker.batch);
}

}  // namespace isobit::graph
