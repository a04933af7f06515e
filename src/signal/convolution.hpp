#pragma once

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit::signal {

/// Some consecutive results of a full convolution along each of its axes. Those outside it are zeros.
struct Stretch {
  Shape start;
  Shape count;

  int rank() const { return static_cast<int>(count.size()); }
};

/// The convolution along the last axes of two arrays of one type and rank. The others broadcast.
Array convolved(const Array& a, const Array& b, const Stretch& stretch, Method method);

/// That by FFTs, of a stretch within the full convolution. `weights` is not the larger.
Array by_spectra(const Array& samples, const Array& weights, const Stretch& stretch);
/// Its time, in that of one term of a direct convolution.
double cost_by_spectra(const Array& samples, const Array& weights, const Stretch& stretch);

/// The last `rank` sizes of `x`.
inline Shape last_sizes(const Array& x, int rank) { return {x.shape().end() - rank, x.shape().end()}; }

/// `x` with zeros added along one axis.
inline Array with_zeros(const Array& x, int axis, std::int64_t before, std::int64_t after) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  widths[axis < 0 ? axis + x.ndim() : axis] = {before, after};
  return before == 0 && after == 0 ? x : pad(x, widths);
}

}  // namespace isobit::signal
