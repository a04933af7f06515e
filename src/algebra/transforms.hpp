// The two ways to a Fourier transform. Both take nonempty arrays of the working type and the right lengths, and
// distinct axes. A real transform's own axis is the last of them.
#pragma once

#include "algebra/common.hpp"

namespace isobit::algebra {

struct Spectrum {
  enum class Kind : std::uint8_t {
    forward,
    backward,
    half_of_real,
    whole_of_real,
    to_real,  ///< Backward, from half a spectrum.
  };

  Kind kind;
  std::vector<int> axes;
  double scale = 1;
  std::int64_t real_length = 0;  ///< Of `to_real`.
};

Array generated_transform(const Array& x, const Spectrum& request);
Array vendor_transform(backend::FftLibrary& library, const Array& x, const Spectrum& request);

/// `x` at the opposite frequencies along `axes`.
Array mirrored(const Array& x, const std::vector<int>& axes);

/// The whole spectrum of a real signal of `length` points along the last of `axes`, from its first half.
Array completed(const Array& half, const std::vector<int>& axes, std::int64_t length);

/// Half a spectrum, less the part of the planes that mirror themselves which no real signal has.
Array with_hermitian_edges(Array x, const std::vector<int>& axes, std::int64_t length);

/// `x` cut, or padded with zeros, to `length` along `axis`.
Array fitted(const Array& x, int axis, std::int64_t length);

}  // namespace isobit::algebra
