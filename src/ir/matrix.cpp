// docs/numerics.md has the arithmetic of 16-bit factors. That of float64 is a chain of fused multiply-adds.
#include "ir/matrix.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "ir/arithmetic.hpp"

namespace isobit::ir {
namespace {

constexpr int warp_rows = 16;
constexpr int step_terms = 16;

/// The lane of the sums, or of a left factor, that has an element.
int lane_of(int row, int column) { return (column / 8 * 2 + row / 8) * matrix_warp_lanes + row % 8 * 8 + column % 8; }

double power_below(double x) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7FF0000000000000U); }

/// The power of two that the exponent of `x` stands for, in a format whose least normal number is `least`; 0 for a
/// zero.
double unit_of(double x, double least) { return x == 0 ? 0 : std::max(power_below(x), least); }

/// A factor's lines, one after another.
struct Lines {
  std::vector<double> values;
  std::vector<double> units;
};

std::uint64_t converted(Op op, Type from, Type to, std::uint64_t bits) {
  std::uint64_t result = 0;
  compute({.op = op, .type = to}, from, {&bits, &bits, &bits, &result, 1});
  return result;
}

std::uint16_t rounded(MatrixForm::Numbers numbers, std::uint64_t bits) {
  if (numbers == MatrixForm::Numbers::float16) return converted(Op::to_half, Type::f32, Type::u16, bits);
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + ((bits >> 16) & 1) + 0x7FFF) >> 16;
}

const std::vector<float>& float16_values() {
  static const auto* const table = [] {
    auto* values = new std::vector<float>(1 << 16);
    for (std::uint64_t bits = 0; bits < values->size(); ++bits)
      (*values)[bits] =
          std::bit_cast<float>(static_cast<std::uint32_t>(converted(Op::from_half, Type::u16, Type::f32, bits)));
    return values;
  }();
  return *table;
}

Lines read_lines(const MatrixForm& form, const MatrixFactor& factor, const MatrixOperand& operand, int first,
                 int count) {
  const float* float16 = form.numbers == MatrixForm::Numbers::float16 ? float16_values().data() : nullptr;
  Lines lines;
  lines.values.resize(static_cast<std::size_t>(count) * form.depth);
  lines.units.resize(lines.values.size());
  for (int line = 0, at = 0; line < count; ++line) {
    for (int k = 0; k < form.depth; ++k, ++at) {
      const std::uint32_t bits = !factor.is_local()   ? rounded(form.numbers, operand.lanes[lane_of(line, k)])
                                 : factor.along_depth ? operand.tile[place_in_tile(first + line, k, factor.panel)]
                                                      : operand.tile[place_in_tile(k, first + line, factor.panel)];
      lines.values[at] = float16 != nullptr ? float16[bits] : std::bit_cast<float>(bits << 16);
      lines.units[at] = unit_of(lines.values[at], float16 != nullptr ? 0x1p-14 : 0x1p-126);
    }
  }
  return lines;
}

float toward_zero(double x) {
  if (std::abs(x) >= 0x1p128) return std::copysign(HUGE_VALF, static_cast<float>(x));
  const auto nearest = static_cast<float>(x);
  return std::abs(nearest) > std::abs(x) ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) - 1) : nearest;
}

/// `sum` after one step, whose terms start at `i` in one factor and at `j` in the other.
float stepped(float sum, const Lines& left, int i, const Lines& right, int j) {
  double greatest = std::max(unit_of(sum, 0x1p-126), 0x1p-133);
  double plain = sum;
  for (int k = 0; k < step_terms; ++k) {
    greatest = std::max(greatest, left.units[i + k] * right.units[j + k]);
    plain += left.values[i + k] * right.values[j + k];
  }
  if (!std::isfinite(plain)) return static_cast<float>(plain);
  const double scale = 0x1p25 / greatest;
  std::int64_t total = static_cast<std::int32_t>(sum * scale);
  for (int k = 0; k < step_terms; ++k)
    total += static_cast<std::int32_t>(left.values[i + k] * right.values[j + k] * scale);
  return toward_zero(static_cast<double>(total) * (greatest * 0x1p-25));
}

void multiply_doubles(const std::array<MatrixOperand, 2>& factors, std::span<std::uint64_t> sums) {
  for (int row = 0; row < warp_rows; ++row) {
    for (int column = 0; column < 8; ++column) {
      auto sum = std::bit_cast<double>(sums[lane_of(row, column)]);
      for (int k = 0; k < 8; ++k) {
        const int place = k % 4 * 2 + k / 4;
        sum = std::fma(std::bit_cast<double>(factors[0].lanes[lane_of(row, place)]),
                       std::bit_cast<double>(factors[1].lanes[lane_of(column, place)]), sum);
      }
      sums[lane_of(row, column)] = std::bit_cast<std::uint64_t>(sum);
    }
  }
}

}  // namespace

void multiply_matrices(const MatrixForm& form, int warp, const std::array<MatrixOperand, 2>& factors,
                       std::span<std::uint64_t> sums) {
  if (form.numbers == MatrixForm::Numbers::float64) return multiply_doubles(factors, sums);
  const Lines left = read_lines(form, form.factors[0], factors[0], warp % 4 * warp_rows, warp_rows);
  const Lines right = read_lines(form, form.factors[1], factors[1], 0, form.columns);
  for (int row = 0; row < warp_rows; ++row) {
    for (int column = 0; column < form.columns; ++column) {
      std::uint64_t& word = sums[lane_of(row, column)];
      auto sum = std::bit_cast<float>(static_cast<std::uint32_t>(word));
      for (int k = 0; k < form.depth; k += step_terms)
        sum = stepped(sum, left, row * form.depth + k, right, column * form.depth + k);
      word = std::bit_cast<std::uint32_t>(sum);
    }
  }
}

}  // namespace isobit::ir
