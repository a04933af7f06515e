// The gradients and the batches of the linear filters, whose inputs are an image and either a matrix of weights or a
// vector for each axis.
#pragma once

#include "image/filter.hpp"

namespace isobit::image {

class LinearRules {
 public:
  /// The weights are those of a correlation.
  LinearRules(const kernels::Filtering& filtering, const FilterOptions& options);

  Array vjp(const ops::Vjp& p) const;
  Array batch(const ops::Batched& batch) const;

 private:
  /// The image with the border that the windows see.
  Array bordered(const Array& x) const;
  /// The pixels under one weight, for all results.
  Array under(const Array& whole, std::int64_t tap) const;
  static Array filtered(const Array& x, const Arrays& weights, const FilterOptions& options);

  kernels::WindowShape window_;
  DType working_;
  FilterOptions options_;
  int rows_axis_;  // From the end.
};

}  // namespace isobit::image
