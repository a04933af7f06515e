#include "bench/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <isobit/control.hpp>
#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

namespace tool {
namespace {

template <class T>
std::vector<double> widen(const ib::Array& x) {
  const std::vector<T> values = x.to_vector<T>();
  return {values.begin(), values.end()};
}

}  // namespace

Tolerance ulps(ib::DType dtype, double count) {
  if (is_whole(dtype)) return {};
  const double epsilon =
      dtype == ib::float64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  if (ib::current_numerics() == ib::Numerics::fast)
    return {.relative = std::sqrt(epsilon), .absolute = std::sqrt(epsilon)};
  // The reference is rounded too.
  return {.relative = (count + 0.01) * epsilon};
}

Positions sample(std::int64_t size, std::int64_t count) {
  Positions positions(static_cast<std::size_t>(std::min(size, count)));
  std::iota(positions.begin(), positions.end(), 0);
  if (size <= count) return positions;
  // Multiples of the golden ratio spread evenly, and fall in step with no tile or vector width.
  constexpr double golden = 0.6180339887498949;
  const std::int64_t edge = count / 8;
  const auto middle = static_cast<double>(size - 2 * edge);
  for (std::int64_t& position : positions) {
    if (position >= count - edge) {
      position += size - count;
    } else if (position >= edge) {
      position = edge + static_cast<std::int64_t>(std::fmod(static_cast<double>(position) * golden, 1.0) * middle);
    }
  }
  return positions;
}

std::vector<double> read(const ib::Array& x) {
  switch (x.dtype()) {
    case ib::bool_: return widen<bool>(x);
    case ib::float32: return widen<float>(x);
    case ib::bfloat16: return widen<float>(astype(x, ib::float32));
    case ib::int64: return widen<std::int64_t>(x);
    default: return x.to_vector<double>();
  }
}

std::vector<double> read(const ib::Array& x, const Positions& positions) {
  // Fetching a small array is cheaper than compiling a gather, and relies on less of the library.
  constexpr std::int64_t small = 1 << 18;
  if (x.size() > small) return read(ib::take(x, ib::asarray(positions, {.device = x.device()})));
  const std::vector<double> all = read(x);
  std::vector<double> values;
  values.reserve(positions.size());
  for (const std::int64_t position : positions) values.push_back(all.at(position));
  return values;
}

std::vector<std::vector<double>> read_lines(const ib::Array& matrix, int axis, const Positions& lines) {
  const std::int64_t length = matrix.shape(axis);
  const std::int64_t columns = matrix.shape(1);
  Positions positions;
  for (const std::int64_t line : lines) {
    for (std::int64_t i = 0; i < length; ++i) positions.push_back(axis == 1 ? line * columns + i : i * columns + line);
  }
  const std::vector<double> values = read(matrix, positions);
  std::vector<std::vector<double>> result;
  for (auto start = values.begin(); start != values.end(); start += length) result.emplace_back(start, start + length);
  return result;
}

void expect_form(const ib::Array& result, const ib::Shape& shape, ib::DType dtype) {
  if (result.shape() == shape && result.dtype() == dtype) return;
  throw WrongResult(fmt::format("the result is {} ({}), not {} ({})", ib::name(result.dtype()),
                                fmt::join(result.shape(), ", "), ib::name(dtype), fmt::join(shape, ", ")));
}

void expect_near(std::string_view what, std::int64_t position, double value, Exact exact, Tolerance tolerance) {
  if (value == exact || (std::isnan(value) && std::isnan(exact))) return;
  const Exact allowed = tolerance.relative * std::abs(exact) + tolerance.absolute;
  if (std::isfinite(exact) && std::abs(value - exact) <= allowed) return;
  throw WrongResult(fmt::format("{} {} is {}, not {}", what, position, value, static_cast<double>(exact)));
}

void expect_values(const ib::Array& result, const Positions& positions, const std::function<Exact(std::size_t)>& exact,
                   Tolerance tolerance) {
  const std::vector<double> values = read(result, positions);
  for (std::size_t i = 0; i < values.size(); ++i) expect_near("element", positions[i], values[i], exact(i), tolerance);
}

void expect_formula(const ib::Array& result, const std::function<Exact(std::int64_t)>& exact, Tolerance tolerance) {
  const Positions positions = sample(result.size());
  const auto exact_at_sample = [&](std::size_t i) { return exact(positions[i]); };
  expect_values(result, positions, exact_at_sample, tolerance);
}

}  // namespace tool
