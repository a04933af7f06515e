#pragma once

#include <cstdint>
#include <vector>

#include "ulp/subjects.hpp"

namespace tool::ulp {

/// The arguments of each call, as doubles. A complex argument has its two parts in turn.
struct Arguments {
  std::vector<double> first;
  std::vector<double> second;  ///< Empty for a function of one argument.
};

/// Special values, the edges of every binade, the function's hard cases and `samples` seeded ones. They are made of
/// exact operations and MPFR's, so they are the same on every machine.
Arguments make_arguments(const Subject& subject, ib::DType dtype, std::int64_t samples);

}  // namespace tool::ulp
