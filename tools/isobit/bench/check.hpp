// Comparing results with references that plain host code computes. Large arrays are sampled where they lie, as
// fetching them whole would take far longer than the case itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "bench/case.hpp"

namespace tool {

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// References are computed in a type that is wider than any result's.
using Exact = long double;

/// A result may be off by `relative * |exact| + absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// At least `count` units in the last place. `Numerics::fast` promises no bound, so there only gross errors show.
Tolerance ulps(ib::DType dtype, double count);

/// Positions in row-major order.
using Positions = std::vector<std::int64_t>;

/// `count` positions below `size`: both ends, where kernels go wrong most, and a scatter. All, if there are no more.
Positions sample(std::int64_t size, std::int64_t count = 4096);

/// Every element of a real array.
std::vector<double> read(const ib::Array& x);

/// The elements at `positions`.
std::vector<double> read(const ib::Array& x, const Positions& positions);

/// Some lines of a matrix that run along `axis`: rows for axis 1, and columns for axis 0.
std::vector<std::vector<double>> read_lines(const ib::Array& matrix, int axis, const Positions& lines);

void expect_form(const ib::Array& result, const ib::Shape& shape, ib::DType dtype);

/// `what` and `position` name the value in the message.
void expect_near(std::string_view what, std::int64_t position, double value, Exact exact, Tolerance tolerance);

/// Expects `exact(i)` at `positions[i]` of `result`.
void expect_values(const ib::Array& result, const Positions& positions, const std::function<Exact(std::size_t)>& exact,
                   Tolerance tolerance = {});

/// Expects `exact(position)` on a sample of `result`.
void expect_formula(const ib::Array& result, const std::function<Exact(std::int64_t)>& exact, Tolerance tolerance = {});

}  // namespace tool
