// A case is two element-wise functions, one feeding the other, on one type and in one form of kernel. Compilers go
// wrong where they combine instructions, and pairs are where that starts.
#pragma once

#include <cstdint>
#include <vector>

#include "selftest/findings.hpp"
#include "selftest/program.hpp"

namespace tool::selftest {

/// All cases, in packs that each make about one kernel. The packs are in a seeded order, any leading part of which is
/// spread over all types and forms.
class Pairs {
 public:
  /// A case starts from one of `operand_types`, and all its values have `supported` types.
  Pairs(const std::vector<ib::DType>& operand_types, const std::vector<ib::DType>& supported,
        const std::vector<Form>& forms, std::uint64_t seed);

  std::int64_t cases() const { return cases_; }
  std::int64_t packs() const { return std::ssize(packs_); }
  std::int64_t cases_in(std::int64_t pack) const { return std::ssize(packs_[pack].cases); }
  /// A program with an output for each case.
  Program program(std::int64_t pack) const;

  struct Case {
    std::uint8_t inner;  ///< A position in `all_functions`.
    std::uint8_t outer;
    std::uint8_t place;  ///< Which of the outer function's operands is the inner one's result.
    ib::DType middle;    ///< The type of that.
    std::uint8_t sink;   ///< The number of the reduction or the scan.
    std::uint16_t instructions;
  };

  struct Pack {
    ib::DType dtype;
    Form form;
    std::vector<Case> cases;
  };

 private:
  std::uint64_t seed_;
  std::vector<Pack> packs_;
  std::int64_t cases_ = 0;
};

}  // namespace tool::selftest
