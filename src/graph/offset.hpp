#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace isobit::graph {

/// The numbers that may differ between two runs of one script: scalars' bits, and where views and arrays start.
using Parameters = std::span<const std::uint64_t>;

/// A constant, plus some parameters, each times a coefficient.
struct Offset {
  struct Term {
    int parameter;
    std::int64_t coefficient;
  };

  std::int64_t constant = 0;
  std::vector<Term> terms = {};

  static Offset of(int parameter) { return {0, {{parameter, 1}}}; }

  bool is_zero() const { return constant == 0 && terms.empty(); }

  std::int64_t at(Parameters parameters) const {
    auto sum = static_cast<std::uint64_t>(constant);
    for (const auto [parameter, coefficient] : terms) sum += parameters[parameter] * coefficient;
    return static_cast<std::int64_t>(sum);
  }

  /// Adds `factor` times `other`.
  void add(const Offset& other, std::int64_t factor) {
    constant += factor * other.constant;
    for (const auto [parameter, coefficient] : other.terms) {
      const auto own = std::ranges::find(terms, parameter, &Term::parameter);
      (own == terms.end() ? terms.emplace_back(Term{parameter, 0}) : *own).coefficient += factor * coefficient;
    }
    std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  }
};

/// What a script has assumed of an offset, such as that it is aligned, or that it fits 32 bits.
struct Assumption {
  Offset offset;
  std::int64_t least = INT64_MIN;
  std::int64_t most = INT64_MAX;
  std::int64_t low_bits = 0;
  bool are_clear = true;  ///< All those bits; else not all.

  bool holds(Parameters parameters) const {
    const std::int64_t value = offset.at(parameters);
    return value >= least && value <= most && ((value & low_bits) == 0) == are_clear;
  }
};

}  // namespace isobit::graph
