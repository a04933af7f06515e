#pragma once

#include <bit>

#include "core/types.hpp"
#include "math/element.hpp"

namespace isobit::kernels {

constexpr int log2_of(int power_of_two) { return std::countr_zero(static_cast<unsigned>(power_of_two)); }

/// The first power of two from `value`, held between two others.
constexpr int power_of_two_from(std::int64_t value, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(value < least ? least : value > most ? most : value)));
}

using Values = std::vector<ir::Value>;

inline Values appended(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Leaves `values` with its first `count`, and returns the rest.
inline Values cut_off(Values& values, std::size_t count) {
  Values rest(values.begin() + static_cast<std::ptrdiff_t>(count), values.end());
  values.resize(count);
  return rest;
}

/// Numbers in the memory that a team shares, with real and imaginary parts apart.
class Plane {
 public:
  Plane(ir::Builder& builder, DType dtype, int count)
      : builder_(builder),
        dtype_(dtype),
        real_(builder.local_buffer(math::lane_type(dtype), count)),
        imag_(is_complex(dtype) ? builder.local_buffer(math::lane_type(dtype), count) : -1) {}

  math::Element load(ir::Value index) const {
    return {dtype_, builder_.load(real_, index), imag_ < 0 ? ir::Value() : builder_.load(imag_, index)};
  }

  /// Appends `count` consecutive elements to `elements`.
  void load_run(ir::Value index, int count, std::vector<math::Element>& elements) const {
    if (count == 1) return elements.push_back(load(index));
    const std::vector<ir::Value> real = builder_.load_run(real_, index, count);
    const std::vector<ir::Value> imag =
        imag_ < 0 ? std::vector<ir::Value>(count) : builder_.load_run(imag_, index, count);
    for (int i = 0; i < count; ++i) elements.push_back({dtype_, real[i], imag[i]});
  }

  /// Casts `element` to the plane's type.
  void store(ir::Value index, const math::Element& element, ir::Value mask = {}) const {
    const math::Element stored = math::cast(element, dtype_);
    builder_.store(real_, index, stored.real, mask);
    if (imag_ >= 0) builder_.store(imag_, index, stored.imag, mask);
  }

 private:
  ir::Builder& builder_;
  DType dtype_;
  int real_;
  int imag_;
};

}  // namespace isobit::kernels
