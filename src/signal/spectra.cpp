// Convolutions by FFT. Each size here decides the bits of the result, so it follows from the shapes alone.
#include <bit>

#include "algebra/common.hpp"
#include "algebra/transforms.hpp"
#include "ops/base/scaling.hpp"
#include "signal/convolution.hpp"

namespace isobit::signal {
namespace {

std::int64_t power_of_two_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

int bits_of(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count)); }

/// The first length from `least` that is 4, 5, 6 or 7 times a power of two. Each length has kernels of its own.
std::int64_t quick_length(std::int64_t least) {
  const std::int64_t step = std::max<std::int64_t>(2, power_of_two_from(least) / 8);
  return ceil_div(least, step) * step;
}

class Spectra {
 public:
  Spectra(const Array& samples, const Array& weights, const Stretch& stretch) : stretch_(stretch) {
    const int rank = stretch.rank();
    for (int i = 0; i < rank; ++i) {
      const std::int64_t full = samples.shape(i - rank) + weights.shape(i - rank) - 1;
      // What wraps round must miss the stretch.
      lengths_.push_back(quick_length(std::max(stretch.start[i] + stretch.count[i], full - stretch.start[i])));
    }
    // A long signal with short weights is cut into blocks that overlap, whose transforms stay in the cache.
    overlap_ = weights.shape(-1) - 1;
    const std::int64_t block = std::max<std::int64_t>(2048, power_of_two_from(4 * overlap_));
    if (rank == 1 && stretch.count[0] >= 4 * block) {
      lengths_ = {block};
      blocks_ = ceil_div(stretch.count[0], block - overlap_);
    }
    if (is_floating(samples.dtype())) return;

    // Integers are cut into digits, so that no sum's error reaches a half. An FFT's is below 16 log2(points) times
    // 2^-53 times the two norms, and up to 16 products of digits are added.
    const std::int64_t points = element_count(lengths_);
    const int norms = (bits_of(points) + bits_of(element_count(last_sizes(weights, rank))) + 1) / 2;
    const int width = 8 * static_cast<int>(itemsize(samples.dtype()));
    digit_bits_ = std::clamp((52 - 4 - bits_of(bits_of(points)) - 4 - norms) / 2, 1, width);
    digits_ = static_cast<int>(ceil_div(width, digit_bits_));
  }

  double cost(DType dtype) const {
    const std::int64_t points = element_count(lengths_);
    const double each = 13.0 * bits_of(points) * (is_complex(dtype) ? 2 : 1);
    const double once = static_cast<double>(points) * static_cast<double>(blocks_) * each + 2e6;
    return is_floating(dtype) ? once : 2 * digits_ * once;
  }

  Array of_floats(const Array& samples, const Array& weights) const {
    const Array first = excess_of(samples);
    const Array second = excess_of(weights);
    const Array product = spectrum(in_blocks(samples * (1 / first))) * spectrum(as_block(weights * (1 / second)));
    return inverse(product, is_complex(samples.dtype())) * first * second;
  }

  Array of_integers(const Array& samples, const Array& weights) const {
    const auto spectra = [&](const Array& x) {
      Arrays found;
      for (int i = 0; i < digits_; ++i)
        found.push_back(spectrum(astype((astype(x, uint64) >> (i * digit_bits_)) & ((1 << digit_bits_) - 1), float64)));
      return found;
    };
    const Arrays first = spectra(in_blocks(samples));
    const Arrays second = spectra(as_block(weights));
    Array total;
    for (int place = 0; place < digits_; ++place) {
      Array product = first[0] * second[place];
      for (int i = 1; i <= place; ++i) product = product + first[i] * second[place - i];
      const Array sums = astype(round(inverse(product, false)), uint64) << (place * digit_bits_);
      total = place == 0 ? sums : total + sums;
    }
    return total;
  }

 private:
  static Array with_last(const Array& x, int replaced, const Shape& sizes) {
    return reshape(x, algebra::extended({x.shape().begin(), x.shape().end() - replaced}, sizes));
  }

  /// For each signal, the power of two to take out of it so that the product of spectra, which is far larger than the
  /// result, stays in range. It is 1 for ordinary signals.
  Array excess_of(const Array& x) const {
    constexpr int harmless_bits = 24;
    const Array sizes = is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(x);
    const Array greatest = ops::widened(max(sizes, {algebra::range_of(-stretch_.rank(), 0), true}));
    return ops::ldexp(ones_like(greatest), maximum(ops::exponent_of(greatest) - harmless_bits, 0));
  }

  Array as_block(const Array& x) const { return blocks_ == 1 ? x : expand_dims(x, -2); }

  Array in_blocks(const Array& x) const {
    if (blocks_ == 1) return x;
    const std::int64_t step = lengths_[0] - overlap_;
    const std::int64_t first = stretch_.start[0] - overlap_;
    const Array from_first = first < 0 ? with_zeros(x, -1, -first, 0) : x.at(ellipsis, slice(first, none));
    const Array rows =
        with_last(algebra::fitted(from_first, x.ndim() - 1, (blocks_ + 1) * step), 1, {blocks_ + 1, step});
    return concat({rows.at(ellipsis, slice(0, -1), slice()), rows.at(ellipsis, slice(1, none), slice(0, overlap_))},
                  {-1});
  }

  Array spectrum(const Array& x) const {
    return is_complex(x.dtype()) ? fft::fftn(x, {lengths_}) : fft::rfftn(x, {lengths_});
  }

  Array inverse(const Array& product, bool is_whole) const {
    Array x = is_whole ? fft::ifftn(product, {lengths_}) : fft::irfftn(product, {lengths_});
    if (blocks_ > 1)
      return with_last(x.at(ellipsis, slice(overlap_, none)), 2, {-1}).at(ellipsis, slice(0, stretch_.count[0]));
    for (int i = 0; i < stretch_.rank(); ++i)
      x = ops::along(x, x.ndim() - stretch_.rank() + i,
                     slice(stretch_.start[i], stretch_.start[i] + stretch_.count[i]));
    return x;
  }

  const Stretch& stretch_;
  Shape lengths_;
  std::int64_t overlap_;
  std::int64_t blocks_ = 1;
  int digit_bits_ = 0;
  int digits_ = 1;
};

}  // namespace

Array by_spectra(const Array& samples, const Array& weights, const Stretch& stretch) {
  const Spectra spectra(samples, weights, stretch);
  return is_floating(samples.dtype()) ? spectra.of_floats(samples, weights) : spectra.of_integers(samples, weights);
}

double cost_by_spectra(const Array& samples, const Array& weights, const Stretch& stretch) {
  return Spectra(samples, weights, stretch).cost(samples.dtype());
}

}  // namespace isobit::signal
