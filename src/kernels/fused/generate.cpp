#include "kernels/fused/reduce.hpp"
#include "kernels/fused/rows.hpp"
#include "kernels/fused/signature.hpp"
#include "kernels/fused/terms.hpp"

namespace isobit::kernels {

ir::Program generate(const Signature& signature) {
  const Schedule& schedule = signature.schedule;
  if (schedule.held != 0) return generate_held(signature);
  if (schedule.rereads) return generate_reread(signature);
  ir::Builder builder(schedule.index_type, schedule.team);
  Terms terms(builder, signature);
  const auto argument = [&] { return builder.parameter(schedule.index_type); };

  const Value zero = builder.bits(schedule.index_type, 0);
  Terms::Place place{.x = schedule.team > 1 ? zero : builder.x(), .y = builder.y(), .part = zero};
  if (schedule.has_parts) {
    const Value multiplier = argument();
    const Value shift = argument();
    place.y = divide(builder.y(), multiplier, shift);
    place.part = builder.y() - place.y * argument();
    if (schedule.team > 1) std::swap(place.y, place.part);
  }

  if (schedule.span != 0) {
    const Value length = argument();
    terms.compute(Terms::Phase::before, place);
    std::vector<TermId> reductions;
    for (TermId id = 0; id < static_cast<TermId>(signature.terms.size()); ++id) {
      if (signature.terms[id].kind == TermKind::reduce) reductions.push_back(id);
    }
    reduce(signature, terms, reductions, place, length,
           [&](const Terms::Place& element) { terms.compute(Terms::Phase::inside, element); });
    terms.compute(Terms::Phase::after, place);
  } else {
    Value first_row = place.part * schedule.tile;
    if (schedule.ragged_tile) first_row = min(first_row, argument() - schedule.tile);
    for (place.row = 0; place.row < schedule.tile; ++place.row) {
      place.part = first_row + place.row;
      terms.compute(Terms::Phase::before, place);
      terms.compute(Terms::Phase::after, place);
    }
  }
  ir::Program program = builder.finish();
  program.transposes = schedule.span == 0 && schedule.tile > 1 && schedule.has_parts;
  program.widest = schedule.widest;
  program.residents = schedule.is_sparse ? 1 : 0;
  return program;
}

}  // namespace isobit::kernels
