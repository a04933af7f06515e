// LAPACK's routines as nodes of the graph.
#pragma once

#include "algebra/common.hpp"

namespace isobit::algebra {

using backend::Factoring;
using Output = kernels::Routine::Output;

/// The request for the matrices of `x`, which is not empty.
Factoring request_for(std::string_view function, Factoring::Kind kind, const Array& x, std::int64_t others = 0);

/// The solver of the device of `x` if it is to take `request`, else null.
backend::Solver* own_solver(const Array& x, const Factoring& request);

/// Runs `request` on that solver, or else on the host's, where the data then goes and comes back from. Its slabs are
/// the inputs that no output starts as, then the outputs.
std::vector<Array> factored(std::string_view function, const Factoring& request, const std::vector<Array>& inputs,
                            std::vector<Output> outputs);

/// An output that starts as input `number`, which is `x`.
inline Output in_place(const Array& x, int number = 0) { return {x.dtype(), x.shape(), false, number}; }

}  // namespace isobit::algebra
