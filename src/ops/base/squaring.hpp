// The order in which `pow` multiplies. `Array` and `NdArray` share it, so that their bits agree.
#pragma once

namespace isobit::ops {

/// `x` to a power from 1 up, by squaring.
template <class T, class Square, class Multiply>
T repeated_product(const T& x, int power, const Square& square, const Multiply& multiply) {
  if (power == 1) return x;
  return power % 2 == 0 ? square(repeated_product(x, power / 2, square, multiply))
                        : multiply(repeated_product(x, power - 1, square, multiply), x);
}

}  // namespace isobit::ops
