#include "graph/lower/job.hpp"

#include <algorithm>
#include <bit>

#include "graph/costs.hpp"

namespace isobit::graph {

using kernels::no_term;
using kernels::TermId;
using kernels::TermKind;

namespace {

bool is_store(TermKind kind) { return kind >= TermKind::store; }

bool can_share_tile(const Expression::Draft& draft) {
  return draft.term.kind == TermKind::load && draft.term.detail == 0 && draft.term.operands[1] == no_term &&
         draft.term.dtype != complex128;
}

/// Whether `b` lies `distance` after `a` in every lane. If so, the script assumes that from now on.
bool follows(Lowered& lowered, const LinearForm& a, const LinearForm& b, std::int64_t distance) {
  const auto count = static_cast<int>(std::max(a.coefficients.size(), b.coefficients.size()));
  for (int variable = 0; variable < count; ++variable) {
    if (a[variable] != b[variable]) return false;
  }
  if (a.offset.at(lowered.parameters()) + distance != b.offset.at(lowered.parameters())) return false;
  Offset gap = b.offset;
  gap.add(a.offset, -1);
  if (!gap.terms.empty()) lowered.script.assumptions.push_back({std::move(gap), distance, distance});
  return true;
}

/// Marks the loads that are contiguous along `axis` and not from lane to lane.
void read_in_runs(Expression& expression, int axis) {
  const IndexSpace& space = expression.space;
  for (Expression::Draft& draft : expression.drafts) {
    if (can_share_tile(draft) && space.is_affine(draft.form) && space[draft.form][axis] == 1 &&
        space[draft.form][space.result_digits().back()] != 1)
      draft.term.kind = TermKind::load_row;
  }
}

/// Joins the loads of neighbouring elements, as the terms of a reduction that is unrolled mostly are.
void join_neighbours(Expression& expression) {
  constexpr int longest_run = 16;
  std::vector<Expression::Draft>& drafts = expression.drafts;
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    Expression::Draft& first = drafts[i];
    if (!can_share_tile(first)) continue;
    std::uint8_t length = 1;
    for (std::size_t j = i + 1; j < drafts.size() && length < longest_run; ++j) {
      Expression::Draft& next = drafts[j];
      if (next.node != first.node || !can_share_tile(next) ||
          !follows(expression.lowered, expression.space[first.form], expression.space[next.form], length))
        continue;
      next = {.term = {.kind = TermKind::picked,
                       .dtype = first.term.dtype,
                       .detail = length++,
                       .operands = {static_cast<TermId>(i), no_term, no_term, no_term}}};
    }
    if (length > 1) first.term = {.kind = TermKind::load_run, .dtype = first.term.dtype, .detail = length};
  }
}

/// Whether the results are pixels of a few channels, and all that is read for neighbouring pixels lies as close.
bool has_channels(const Expression& expression) {
  const IndexSpace& space = expression.space;
  const IndexSpace::Digits& axes = space.result_digits();
  if (axes.size() < 2 || space.extent(axes.back()) > costs::most_channels) return false;
  return std::ranges::all_of(expression.drafts, [&](const Expression::Draft& draft) {
    if (draft.form < 0) return true;
    const std::int64_t step = space[draft.form][axes[axes.size() - 2]];
    if (!space.is_affine(draft.form) || draft.term.dtype == complex128 || draft.term.kind == TermKind::position)
      return false;
    return is_store(draft.term.kind) ? step == space.extent(axes.back()) : step >= 0 && step <= costs::most_channels;
  });
}

/// Joins the stores of a pixel's channels, as the pieces of a concatenation along the last axis are.
void join_channels(Expression& expression) {
  const Expression::Draft* before = nullptr;
  for (Expression::Draft& draft : expression.drafts) {
    if (draft.term.kind != TermKind::store || draft.term.detail != 0) continue;
    const LinearForm& form = expression.space[draft.form];
    if (before != nullptr && before->extent == draft.extent && form[IndexSpace::x] > 1 &&
        form[IndexSpace::x] <= costs::most_channels &&
        follows(expression.lowered, expression.space[before->form], form, 1))
      draft.term.operands[2] = static_cast<TermId>(before - expression.drafts.data());
    before = &draft;
  }
}

/// A random number's block is shared by four positions; a vector is read whole if it is aligned.
int wanted_alignment(const kernels::Term& term, const backend::Traits& traits) {
  if (term.kind == TermKind::position) return 2;
  if (term.kind == TermKind::within) return 0;
  if (term.kind != TermKind::load_run && term.detail != 0) return 2;
  return std::countr_zero(std::max<std::size_t>(1, traits.vector_alignment / itemsize(term.dtype)));
}

}  // namespace

LaneLayout lay_out(Expression& expression, const backend::Traits& traits) {
  KernelProfile profile{.reads = {}, .instructions = expression.instructions};
  SmallVector<bool, 64> follows;
  for (const Expression::Draft& draft : expression.drafts) {
    const bool reads_result = std::ranges::any_of(
        draft.term.operands, [&](kernels::TermId input) { return input != kernels::no_term && follows[input]; });
    follows.push_back(reads_result || draft.term.kind == TermKind::reduce);
    profile.reductions += draft.term.kind == TermKind::reduce ? 1 : 0;
    profile.epilogue += reads_result && draft.term.kind == TermKind::apply ? draft.node->cost : 0;
    if (draft.term.kind != TermKind::load && draft.term.kind != TermKind::position) continue;
    profile.reads.push_back({draft.form, can_share_tile(draft) ? static_cast<int>(itemsize(draft.term.dtype)) : 0});
  }
  expression.space.collapse();
  profile.has_channels = has_channels(expression);
  return choose_layout(expression.space, profile, traits);
}

Job make_job(Expression& expression, const LaneLayout& layout, const backend::Traits& traits) {
  IndexSpace& space = expression.space;
  const std::vector<Expression::Draft>& drafts = expression.drafts;
  const bool reduces = layout.schedule.span != 0;
  if (expression.unrolls) join_neighbours(expression);
  if (layout.schedule.tile > 1 && (!reduces || space.reduced_digits().size() == 1))
    read_in_runs(expression, reduces ? space.reduced_digits().back() : layout.tiled);

  Job job;
  Lowered& lowered = expression.lowered;
  Script::Command& command = job.command;
  backend::Launch& launch = command.launch;
  launch.grid = space.distribute(layout.fast_axes, layout.tiled);
  if (reduces) space.set_parts(layout.extent.parts);
  const std::int64_t lanes = launch.grid.x * launch.grid.y;
  job.elements = lanes * layout.extent.length;
  command.work = std::min(job.elements, std::int64_t{1} << 44) * (expression.instructions + 2);
  const std::int64_t stores = lanes * (layout.tiled >= 0 ? layout.extent.length : layout.extent.parts);
  launch.grid = {layout.schedule.team > 1 ? layout.schedule.team_lanes() : launch.grid.x,
                 launch.grid.y * layout.extent.parts};
  const bool knows_steps = traits.walks_short_rows && job.elements * costs::most_channels >= costs::many_results;
  if (knows_steps && !reduces) join_channels(expression);
  const bool in_halves = std::ranges::any_of(drafts, [](const auto& draft) { return draft.term.dtype == complex128; });
  const bool has_long_axis = std::ranges::any_of(drafts, [](const auto& draft) { return draft.extent > INT32_MAX; });
  kernels::Signature& signature = command.signatures.emplace_back(kernels::Signature{layout.schedule, {}, {}});
  if (!space.check_narrow(in_halves ? 2 : 1, lowered.parameters()) || has_long_axis)
    signature.schedule.index_type = ir::Type::i64;

  TermWriter writer{signature, launch.words, command.patches, lowered.script.assumptions, lowered.parameters()};
  std::vector<TermId> terms(drafts.size());
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    const Expression::Draft& draft = drafts[i];
    kernels::Term term = draft.term;
    for (TermId& input : term.operands) input = input == no_term ? no_term : terms[input];
    const bool is_joined = term.kind == TermKind::store && term.operands[2] != no_term;
    if (draft.form >= 0 && !is_joined) {
      const bool in_runs = term.kind == TermKind::load_row;
      const int along = term.kind == TermKind::load_run       ? IndexSpace::no_variable
                        : in_runs && !reduces                 ? IndexSpace::part
                        : in_runs || layout.schedule.team > 1 ? IndexSpace::reduced
                                                              : IndexSpace::x;
      term.operands[0] = space.emit({writer, terms, knows_steps ? costs::most_channels : 1}, draft.form, along,
                                    wanted_alignment(term, traits));
    }
    terms[i] = writer.add(term);

    if (term.kind == TermKind::apply) signature.functions.push_back(draft.node->as<op::Apply>().function);
    if (term.kind == TermKind::within || term.kind == TermKind::checked) writer.argument(draft.extent);
    if (term.kind == TermKind::scalar) {
      const int real = lowered.outline[*draft.node].parameter;
      Offset word = Offset::of(real);
      if (term.dtype == complex64) word.add(Offset::of(real + 1), std::int64_t{1} << 32);
      writer.argument(word);
      if (term.dtype == complex128) writer.argument(Offset::of(real + 1));
    }
    const bool loads = term.kind >= TermKind::load && term.kind <= TermKind::load_run;
    if (!loads && !is_store(term.kind) && term.kind != TermKind::checked) continue;
    Job::Port port{terms[i], draft.node, is_store(term.kind) ? static_cast<int>(draft.extent) : -1};
    port.in_place = term.kind == TermKind::load && !reduces && !layout.schedule.has_parts &&
                    is_store(drafts.back().term.kind) &&
                    follows(lowered, space[draft.form], space[drafts.back().form], 0);
    if (!is_joined) job.ports.push_back(port);
    (loads ? launch.bytes_read : command.bytes_written) += loads ? draft.node->bytes() : stores * itemsize(term.dtype);
  }
  kernels::append_extent(launch.words, signature.schedule, layout.extent);
  for (const Node* node : expression.computed) {
    if (node->slot >= std::ssize(lowered.outline.entries) || node->kind() == Kind::scalar) continue;
    command.computed.push_back(node->slot);
    // Reading a few elements of a value is no reason to store all of it next time.
    if (job.elements >= node->size / 4) lowered.script.computed.push_back(node->slot);
  }
  return job;
}

}  // namespace isobit::graph
