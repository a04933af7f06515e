#include "graph/lower/index_space.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/check.hpp"

namespace isobit::graph {

using kernels::no_term;
using kernels::TermId;
using kernels::TermKind;

LinearForm LinearForm::of(int variable) {
  LinearForm form;
  form.set(variable, 1);
  return form;
}

void LinearForm::set(int variable, std::int64_t coefficient) {
  if (static_cast<std::size_t>(variable) >= coefficients.size()) coefficients.resize(variable + 1);
  coefficients[variable] = coefficient;
}

void LinearForm::add(const LinearForm& other, std::int64_t factor) {
  if (coefficients.size() < other.coefficients.size()) coefficients.resize(other.coefficients.size());
  offset.add(other.offset, factor);
  for (std::size_t i = 0; i < other.coefficients.size(); ++i) coefficients[i] += factor * other.coefficients[i];
}

TermId TermWriter::add(const kernels::Term& term) {
  expect(signature.terms.size() < no_term, "a kernel within its budget");
  signature.terms.push_back(term);
  return static_cast<TermId>(signature.terms.size() - 1);
}

TermId TermWriter::add(TermKind kind, TermId a, TermId b) {
  return add({.kind = kind, .operands = {a, b, no_term, no_term}});
}

void TermWriter::argument(const Offset& offset) {
  if (!offset.terms.empty()) patches.emplace_back(words.size(), offset);
  argument(offset.constant);
}

IndexSpace::IndexSpace() {
  variables_.reserve(12);
  variables_.resize(base_count);
  forms_.reserve(8);
}

int IndexSpace::add_variable(const Variable& variable) {
  variables_.push_back(variable);
  return static_cast<int>(variables_.size()) - 1;
}

int IndexSpace::keep(LinearForm form) {
  forms_.push_back(std::move(form));
  return static_cast<int>(forms_.size()) - 1;
}

Coordinates IndexSpace::digits(Extents shape, Digits& made) {
  Coordinates coordinates(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    made.push_back(add_variable({.origin = Origin::digit, .extent = shape[axis]}));
    coordinates[axis].set(made.back(), 1);
  }
  return coordinates;
}

Coordinates IndexSpace::unravel(const LinearForm& position, Extents shape) {
  Group& group = unravelled_.emplace_back(Group{keep(position), {}});
  return digits(shape, group.digits);
}

LinearForm IndexSpace::wrap(const LinearForm& form, std::int64_t extent) {
  return LinearForm::of(add_variable({.origin = Origin::wrapped, .extent = extent, .source = keep(form)}));
}

LinearForm IndexSpace::gathered(int element, std::int64_t extent) {
  return LinearForm::of(add_variable({.origin = Origin::gathered, .extent = extent, .source = element}));
}

void IndexSpace::merge(Digits& digits) {
  Digits left;
  for (const int inner : digits) {
    const int outer = left.empty() ? -1 : left.back();
    const auto walks_as_one = [&](const LinearForm& form) { return form[outer] == form[inner] * extent(inner); };
    if (outer >= 0 && std::all_of(forms_.begin(), forms_.end(), walks_as_one)) {
      for (LinearForm& form : forms_) form.set(outer, 0);
      variables_[inner].extent *= extent(outer);
      left.pop_back();
    }
    left.push_back(inner);
  }
  digits = left;
}

/// A form that walks all the digits in row-major order uses their source itself, and needs no division.
void IndexSpace::derive(Digits digits, int source) {
  const LinearForm position = forms_[source];
  bool needed = false;
  for (LinearForm& form : forms_) {
    const std::int64_t factor = digits.empty() ? 0 : form[digits.back()];
    bool in_order = true;
    for (std::size_t i = 1; i < digits.size(); ++i)
      in_order = in_order && form[digits[i - 1]] == form[digits[i]] * extent(digits[i]);
    needed = needed || !in_order;
    if (!in_order || factor == 0) continue;
    for (const int digit : digits) form.set(digit, 0);
    form.add(position, factor);
  }
  if (!needed) {
    forms_[source] = {};
    return;
  }
  merge(digits);
  std::int64_t unit = 1;
  for (std::size_t i = digits.size(); i-- > 0; unit *= extent(digits[i])) {
    Variable& digit = variables_[digits[i]];
    digit.source = source;
    digit.unit = unit;
    digit.above = i == 0 ? -1 : digits[i - 1];
  }
}

void IndexSpace::derive_from_base(const Digits& digits, Base base) {
  for (const int digit : digits) variables_[base].extent *= extent(digit);
  if (!digits.empty()) derive(digits, keep(LinearForm::of(base)));
}

void IndexSpace::prune() {
  for (auto group = unravelled_.rbegin(); group != unravelled_.rend(); ++group) derive(group->digits, group->source);
}

void IndexSpace::collapse() {
  prune();
  merge(result_digits_);
  merge(reduced_digits_);
}

bool IndexSpace::is_affine(int form) const {
  for (int variable = 0; variable < static_cast<int>(variables_.size()); ++variable) {
    const auto among = [&](const Digits& digits) { return std::count(digits.begin(), digits.end(), variable) != 0; };
    if (forms_[form][variable] != 0 && !among(result_digits_) && !among(reduced_digits_)) return false;
  }
  return true;
}

ir::Grid IndexSpace::distribute(std::size_t fast_axes, int tiled) {
  Digits fast;
  Digits slow;
  for (std::size_t i = 0; i < result_digits_.size(); ++i) {
    if (result_digits_[i] != tiled) (i + fast_axes >= result_digits_.size() ? fast : slow).push_back(result_digits_[i]);
  }
  derive_from_base(fast, x);
  derive_from_base(slow, y);
  derive_from_base(reduced_digits_, reduced);
  if (tiled >= 0) derive_from_base({tiled}, part);
  return {extent(x), extent(y)};
}

__int128_t IndexSpace::reach_of(const LinearForm& form) const {
  __int128_t reach = 0;
  for (std::size_t i = 0; i < form.coefficients.size(); ++i)
    reach += __int128_t{std::abs(form.coefficients[i])} * (variables_[i].extent - 1);
  return reach;
}

bool IndexSpace::check_narrow(int scale, Parameters parameters) {
  const std::int64_t limit = narrow_limit_ = ((std::int64_t{1} << 31) - (1 << 25)) / scale;
  const auto fits = [&](const LinearForm& form) {
    return reach_of(form) + std::abs(form.offset.at(parameters)) < limit;
  };
  return __int128_t{extent(y)} * extent(part) < limit && std::all_of(forms_.begin(), forms_.end(), fits) &&
         std::all_of(variables_.begin(), variables_.end(),
                     [&](const Variable& variable) { return variable.extent < limit; });
}

TermId IndexSpace::emit(const Output& output, int form_id, int along, int alignment) {
  const LinearForm& form = forms_[form_id];
  const int count = static_cast<int>(form.coefficients.size());
  std::int64_t others = 0;
  for (int variable = 0; variable < count; ++variable) others |= variable == along ? 0 : form[variable];
  const bool steps_align = (along == no_variable || form[along] == 1) && others % (1 << alignment) == 0;
  Assumption assumed{.offset = form.offset, .low_bits = steps_align ? (1 << alignment) - 1 : 0};
  assumed.are_clear = (form.offset.at(output.writer.parameters) & assumed.low_bits) == 0;
  if (output.writer.signature.schedule.index_type == ir::Type::i32) {
    assumed.most = narrow_limit_ - 1 - static_cast<std::int64_t>(reach_of(form));
    assumed.least = -assumed.most;
  }
  const auto aligned = static_cast<std::uint8_t>(steps_align && assumed.are_clear ? alignment : 0);
  if (!form.offset.terms.empty()) output.writer.assumptions.push_back(std::move(assumed));

  TermId sum = output.writer.add({.kind = TermKind::offset, .detail = aligned});
  output.writer.argument(form.offset);
  // What varies from lane to lane is added last, so that the rest stays scalar.
  for (int turn = 0; turn <= count; ++turn) {
    const int variable = turn == count ? along : turn;
    if (form[variable] == 0 || (variable == along && turn != count)) continue;
    const TermId term = emit_variable(output, variable);
    if (form[variable] == 1) {
      sum = output.writer.add(TermKind::plus, sum, term);
    } else if (variable == along && form[variable] > 1 && form[variable] <= output.longest_step) {
      const auto step = static_cast<std::uint8_t>(form[variable]);
      sum = output.writer.add({.kind = TermKind::stepped, .detail = step, .operands = {sum, term, no_term, no_term}});
    } else {
      sum = output.writer.add({.kind = TermKind::scaled, .detail = aligned, .operands = {sum, term, no_term, no_term}});
      output.writer.argument(form[variable]);
    }
  }
  return sum;
}

TermId IndexSpace::emit_quotient(const Output& output, int digit) {
  Variable& it = variables_[digit];
  if (it.quotient != no_term) return it.quotient;
  const TermId source = emit(output, it.source);
  if (it.unit == 1) return it.quotient = source;
  kernels::append_divisor(output.writer.words, it.unit, output.writer.signature.schedule.index_type);
  return it.quotient = output.writer.add(TermKind::quotient, source);
}

TermId IndexSpace::emit_variable(const Output& output, int variable) {
  Variable& it = variables_[variable];
  if (it.term != no_term) return it.term;
  switch (it.origin) {
    case Origin::base: return it.term = output.writer.add(static_cast<TermKind>(variable));
    case Origin::gathered: return it.term = output.writer.add(TermKind::index_of, output.elements[it.source]);
    case Origin::wrapped: it.term = output.writer.add(TermKind::wrapped, emit(output, it.source)); break;
    case Origin::digit: {
      const TermId quotient = emit_quotient(output, variable);
      if (it.above < 0) return it.term = quotient;
      it.term = output.writer.add(TermKind::remainder, quotient, emit_quotient(output, it.above));
    }
  }
  output.writer.argument(it.extent);
  return it.term;
}

}  // namespace isobit::graph
