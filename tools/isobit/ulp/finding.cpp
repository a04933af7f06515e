#include "ulp/finding.hpp"

namespace tool::ulp {

double Errors::position(double x, const Grid& grid) {
  const double exponent = std::log2(std::clamp(std::abs(x), grid.least(), grid.greatest()));
  const double end = exponent < 0 ? -std::log2(grid.least()) : grid.max_exponent;
  return std::copysign(0.5 + 0.5 * std::asinh(exponent / 2) / std::asinh(end / 2), x);
}

void Errors::add(double error, std::int64_t index, double argument, const Grid& grid) {
  if (error > worst) {
    worst = error;
    worst_index = index;
  }
  if (error == 0 || std::isnan(argument)) return;
  float& height = profile[std::min(static_cast<int>((position(argument, grid) + 1) / 2 * stretches), stretches - 1)];
  height = std::max(height, static_cast<float>(error));
}

void Errors::add(const Errors& other) {
  if (other.worst > worst || (other.worst == worst && other.worst_index < worst_index)) {
    worst = other.worst;
    worst_index = other.worst_index;
  }
  for (int i = 0; i < stretches; ++i) profile[i] = std::max(profile[i], other.profile[i]);
}

}  // namespace tool::ulp
