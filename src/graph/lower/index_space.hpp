// The index arithmetic of one kernel. Every address is a linear form over a few variables: the digits of the lane's own
// position, and what a reshape, a roll or an index array derives from them. Views therefore compose at no cost, and
// axes that all the forms walk as one are merged, so the kernel's key sees only the collapsed rank.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/shape.hpp"
#include "graph/script.hpp"

namespace isobit::graph {

/// `offset` plus each variable times its coefficient.
struct LinearForm {
  Offset offset = {};
  SmallVector<std::int64_t, 8> coefficients = {};

  static LinearForm of(int variable);
  std::int64_t operator[](int variable) const {
    return static_cast<std::size_t>(variable) < coefficients.size() ? coefficients[variable] : 0;
  }
  void set(int variable, std::int64_t coefficient);
  /// Adds `factor` times `other`.
  void add(const LinearForm& other, std::int64_t factor);
};

using Coordinates = std::vector<LinearForm>;

/// Appends terms and their arguments to a kernel.
struct TermWriter {
  kernels::Signature& signature;
  std::vector<std::uint64_t>& words;
  std::vector<std::pair<std::size_t, Offset>>& patches;
  std::vector<Assumption>& assumptions;
  Parameters parameters;

  kernels::TermId add(const kernels::Term& term);
  kernels::TermId add(kernels::TermKind kind, kernels::TermId a = kernels::no_term,
                      kernels::TermId b = kernels::no_term);
  void argument(std::int64_t value) { words.push_back(static_cast<std::uint64_t>(value)); }
  void argument(const Offset& offset);
};

class IndexSpace {
 public:
  using Digits = SmallVector<int, 4>;
  /// The variables that the schedule provides, in the order of their TermKinds.
  enum Base : int { x, y, reduced, part, base_count };

  static constexpr int no_variable = -1;

  IndexSpace();

  /// The coordinates of the kernel's results, or of the elements that each of them reduces. Each is called at most
  /// once.
  Coordinates result_axes(Extents shape) { return digits(shape, result_digits_); }
  Coordinates reduced_axes(Extents shape) { return digits(shape, reduced_digits_); }
  /// The coordinates in `shape` of the row-major `position`.
  Coordinates unravel(const LinearForm& position, Extents shape);
  /// `form`, which is below twice `extent`, modulo `extent`.
  LinearForm wrap(const LinearForm& form, std::int64_t extent);
  /// An element that is known to be below `extent`. `emit` asks for its term by the number `element`.
  LinearForm gathered(int element, std::int64_t extent);

  /// Registers a form that the kernel computes.
  int keep(LinearForm form);
  const LinearForm& operator[](int form) const { return forms_[form]; }

  /// Removes the variables that no form needs, and merges the axes that all walk as one.
  void collapse();
  /// The first of those alone.
  void prune();
  /// Makes the result's axis number `digit`, of those longer than 1, the last.
  void move_last(std::size_t digit) {
    std::rotate(result_digits_.begin() + digit, result_digits_.begin() + digit + 1, result_digits_.end());
  }

  /// The axes that are left, outermost first.
  const Digits& result_digits() const { return result_digits_; }
  const Digits& reduced_digits() const { return reduced_digits_; }
  std::int64_t extent(int variable) const { return variables_[variable].extent; }
  /// Whether a form depends on the kernel's own coordinates alone, and on those linearly.
  bool is_affine(int form) const;

  /// Spreads the result's last `fast_axes` axes over x, and the others over y, except `tiled` (or -1), which is `part`.
  /// Returns the sizes of x and y.
  ir::Grid distribute(std::size_t fast_axes, int tiled);
  void set_parts(std::int64_t count) { variables_[part].extent = count; }

  /// Whether every index times `scale` fits 32 bits, with room for the lanes past the end. `emit` then assumes so.
  bool check_narrow(int scale, Parameters parameters);

  /// What `emit` needs of its caller.
  struct Output {
    TermWriter& writer;
    const std::vector<kernels::TermId>& elements;  ///< The term of each `gathered` element.
    std::int64_t longest_step = 1;                 ///< From lane to lane, that is written into the kernel.
  };

  /// Appends the terms of a form. If it steps by 1 along `along`, if that is a variable, and otherwise by multiples of
  /// `1 << alignment`, they say so.
  kernels::TermId emit(const Output& output, int form, int along = x, int alignment = 0);

 private:
  enum class Origin : std::uint8_t { base, digit, wrapped, gathered };

  struct Variable {
    Origin origin = Origin::base;
    std::int64_t extent = 1;
    int source = -1;        // A form; of a gathered variable, an element.
    std::int64_t unit = 1;  // A digit is `source / unit`,
    int above = -1;         // less its extent times the same quotient of this digit.
    kernels::TermId quotient = kernels::no_term;
    kernels::TermId term = kernels::no_term;
  };

  struct Group {
    int source;
    Digits digits;
  };

  /// The most that the variables add to a form, or take from it.
  __int128_t reach_of(const LinearForm& form) const;
  int add_variable(const Variable& variable);
  Coordinates digits(Extents shape, Digits& made);
  void merge(Digits& digits);
  void derive(Digits digits, int source);
  void derive_from_base(const Digits& digits, Base base);
  kernels::TermId emit_variable(const Output& output, int variable);
  kernels::TermId emit_quotient(const Output& output, int digit);

  std::vector<Variable> variables_;
  std::vector<LinearForm> forms_;
  std::vector<Group> unravelled_;
  Digits result_digits_;
  Digits reduced_digits_;
  std::int64_t narrow_limit_ = 0;
};

}  // namespace isobit::graph
