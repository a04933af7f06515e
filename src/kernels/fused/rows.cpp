// A lane holds one column of a chunk in registers, so each element is loaded once and computed once, however many
// reductions it goes through. They keep the fixed order, but every lane ends with the result.
#include "kernels/fused/rows.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/fused/reducer.hpp"

namespace isobit::kernels {
namespace {

/// Up to here a warp has registers enough for a row. A longer one gets a block of threads.
constexpr std::int64_t longest_warp_row = 2048;

Value combined(const Reducer& reducer, Value a, Value b) { return reducer.combine({a}, {b})[0]; }

Value folded(const Reducer& reducer, Value column, int columns) {
  for (int distance = columns / 2; distance >= 1; distance /= 2) {
    const auto [lower, upper] = partners(column, distance);
    column = combined(reducer, lower, upper);
  }
  return column;
}

/// Each warp fetches all the columns of one or two chunks, and folds them for itself.
Value folded_in_block(const Reducer& reducer, Value column, int chunks) {
  ir::Builder& builder = column.builder();
  const int board = builder.local_buffer(column.type(), chunks * row_length);
  builder.store(board, builder.x(), column);
  builder.barrier();
  const auto chunk = [&](int first) {
    const auto pair = [&](int offset) {
      const Value at = (builder.x() & (ir::warp_threads - 1)) + (first + offset);
      const Value lower = builder.load(board, at);
      return combined(reducer, lower, builder.load(board, at + row_length / 2));
    };
    const Value even = pair(0);
    return folded(reducer, combined(reducer, even, pair(ir::warp_threads)), ir::warp_threads);
  };
  const Value first = chunk(0);
  return chunks == 1 ? first : combined(reducer, first, chunk(row_length));
}

}  // namespace

Schedule holding(std::int64_t length) {
  const auto rows = static_cast<std::uint64_t>((length + row_length - 1) / row_length);
  Schedule schedule{.span = row_length,
                    .team = static_cast<std::uint8_t>(length <= ir::warp_threads ? ir::warp_threads : row_length),
                    .held = static_cast<std::uint8_t>(std::min<std::uint64_t>(std::bit_ceil(rows), chunk_rows)),
                    .held_chunks = static_cast<std::uint8_t>(length > chunk_length ? 2 : 1),
                    .held_in_fours = length % 4 == 0};
  schedule.held_whole = length == std::int64_t{schedule.team_lanes()} * schedule.held;
  return schedule;
}

std::vector<bool> varying_terms(const Signature& signature) {
  std::vector<bool> varies;
  for (const Term& term : signature.terms) {
    const auto does = [&](TermId input) { return input != no_term && varies[input]; };
    varies.push_back(term.kind == TermKind::reduced ||
                     (term.kind != TermKind::reduce && std::ranges::any_of(term.operands, does)));
  }
  return varies;
}

ir::Program generate_held(const Signature& signature) {
  const Schedule& schedule = signature.schedule;
  const bool is_block = schedule.is_sparse || schedule.held > longest_warp_row / row_length;
  ir::Builder builder(schedule.index_type, schedule.team_lanes(), is_block ? 1 : schedule.team / ir::warp_threads);
  std::vector<Terms> rows(schedule.held, Terms(builder, signature));
  const Value length = builder.parameter(schedule.index_type) & (schedule.held_in_fours ? -4 : -1);
  const Value zero = builder.bits(schedule.index_type, 0);
  const Value first = is_block ? builder.x() + (builder.x() & row_length) * (chunk_rows - 1) : builder.x();
  const Terms::Place once{.x = zero, .y = builder.y(), .part = zero};
  std::vector<Terms::Place> places(rows.size(), once);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    places[row].reduced = first + row * row_length;
    if (!schedule.held_whole) places[row].live = places[row].reduced < length;
  }

  // The last terms are finished for a few rows at a time, so that what they load takes few registers.
  std::vector<TermId> waiting;
  const auto catch_up = [&](std::size_t at_once) {
    for (std::size_t top = 0; top < rows.size(); top += at_once) {
      for (const TermId id : waiting) {
        for (std::size_t row = top; row < std::min(top + at_once, rows.size()); ++row)
          rows[row].compute(id, places[row]);
      }
    }
    waiting.clear();
  };
  const std::vector<bool> varies = varying_terms(signature);
  std::vector<TermId> order(signature.terms.size());
  std::iota(order.begin(), order.end(), 0);
  if (schedule.is_sparse) {
    // Nothing else hides the wait for memory, so all the loads start at once.
    std::vector<bool> is_late;
    for (const Term& term : signature.terms) {
      const auto reads_late = [&](TermId input) { return input != no_term && is_late[input]; };
      is_late.push_back(term.kind == TermKind::reduce || term.kind >= TermKind::store ||
                        std::ranges::any_of(term.operands, reads_late));
    }
    std::ranges::stable_partition(order, [&](TermId id) { return !is_late[id]; });
  }
  for (const TermId id : order) {
    const Term& term = signature.terms[id];
    if (varies[id]) {
      waiting.push_back(id);
      continue;
    }
    if (term.kind == TermKind::reduce) {
      catch_up(rows.size());
      const Reducer reducer{static_cast<Reduction>(term.detail), term.dtype, term.dtype};
      const Value identity = reducer.identity(builder)[0];
      Value column;
      for (std::size_t row = 0; row < rows.size(); ++row) {
        Value element = rows[row][term.operands[0]].real;
        if (!schedule.held_whole) element = select(places[row].live, element, identity);
        column = row == 0 ? element : combined(reducer, column, element);
      }
      rows[0][id] = {term.dtype, is_block ? folded_in_block(reducer, column, schedule.held_chunks)
                                          : folded(reducer, column, schedule.team)};
    } else {
      rows[0].compute(id, once);
    }
    for (Terms& row : rows) row[id] = rows[0][id];
  }
  catch_up(is_block ? 8 : 2);
  return builder.finish();
}

}  // namespace isobit::kernels
