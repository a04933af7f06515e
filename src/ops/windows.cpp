// Window functions, the special functions that belong with them, and the sliding sums that apply them.
#include <algorithm>
#include <bit>
#include <numbers>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

/// `formula` of places that run from -1 to 1. A single one lies at 0.
template <class Formula>
Array window_of(std::string_view function, std::int64_t size, const CreateOptions& options, Formula formula) {
  const DType dtype = options.dtype.value_or(float32);
  if (!is_real_floating(dtype)) fail<TypeError>("{}: a window holds real floats, not {}", function, name(dtype));
  if (size < 0) fail<ValueError>("{}: the size {} is negative", function, size);
  if (size <= 1) return ones({size}, {dtype, options.device});
  const Array steps = astype(arange(1 - size, size, 2, {int64, options.device}), is_half(dtype) ? float32 : dtype);
  return astype(formula(steps / (size - 1)), dtype);
}

/// Up to this many weights, each gets a term of its own, which reads the signal with no gather.
constexpr std::int64_t most_unrolled_weights = 256;

/// For shifts `k` from `first` to before `last`, a row of the places `k + j * step`, for `j` below `width`.
Array shifted_places(const Array& x, std::int64_t first, std::int64_t last, std::int64_t width, std::int64_t step = 1) {
  const CreateOptions whole{std::abs(first) + std::abs(last) + width * step < 1 << 30 ? int32 : int64, x.device()};
  return expand_dims(arange(first, last, whole), 1) + arange(0, width * step, step, whole);
}

/// For those shifts, and each row of weights, the sum of `signal[k + j] * weights[j]` over the `j` that have both.
/// Zeros in place of the others would spread an infinite weight.
Array masked_sums(const Array& signal, const Array& weights, std::int64_t first, std::int64_t last) {
  const Array places = shifted_places(signal, first, last, weights.shape(-1));
  const Array held = clip(places, 0, signal.size() - 1);
  const Array terms = ops::gather(signal, {held}, {{.index = 0}}) * expand_dims(weights, -2);
  return sum(where(held == places, terms, 0), {.axis = -1, .dtype = signal.dtype()});
}

/// The same for a long vector of weights, with nearly all the work in a matrix product. The weights are cut into
/// blocks of `width`, each block meets the signal at every shift, and a result adds one sum from each block.
Array blocked_sums(const Array& signal, const Array& weights, std::int64_t width, std::int64_t first,
                   std::int64_t last) {
  const std::int64_t count = weights.size() / width;
  const std::int64_t used = count * width;
  const Array blocks = reshape(weights.at(slice(0, used)), {count, width});
  const std::int64_t start = std::max(first, -width);
  const std::int64_t stop = std::clamp(last + used - width, start + 1, signal.size());
  const std::int64_t inner_start = std::clamp<std::int64_t>(0, start, stop);
  const std::int64_t inner_stop = std::clamp(signal.size() - width + 1, inner_start, stop);
  const Array windows = take(signal, shifted_places(signal, inner_start, inner_stop, width));
  const Array sums = concat({masked_sums(signal, blocks, start, inner_start), matmul(blocks, matrix_transpose(windows)),
                             masked_sums(signal, blocks, inner_stop, stop)},
                            {1});
  const Array places = matrix_transpose(shifted_places(signal, first - start, last - start, count, width));
  const Array held = clip(places, 0, stop - start - 1);
  const Array read = ops::gather(ops::barrier(sums), {held}, {{.axis = 0}, {.index = 0}});
  return sum(where(held == places, read, 0), {.axis = 0, .dtype = signal.dtype()}) +
         masked_sums(signal, weights.at(slice(used, none)), first + used, last + used);
}

/// The sums for the shifts from `first` to before `last`, which include all at which every weight meets the signal.
std::vector<Array> sums_in_parts(const Array& signal, const Array& weights, std::int64_t first, std::int64_t last) {
  const std::int64_t size = weights.size();
  if (size <= most_unrolled_weights) {
    const std::int64_t count = signal.size() - size + 1;
    Array total = signal.at(slice(0, count)) * weights.at(0);
    for (std::int64_t j = 1; j < size; ++j) total = total + signal.at(slice(j, j + count)) * weights.at(j);
    return {masked_sums(signal, weights, first, 0), total, masked_sums(signal, weights, count, last)};
  }
  // A few results do not repay the blocks' work at all the other shifts.
  if (last - first < size / 16) return {masked_sums(signal, weights, first, last)};
  const std::int64_t width = std::int64_t{1} << (std::bit_width(static_cast<std::uint64_t>(size)) / 2);
  // This bounds the memory of the windows and of the blocks' sums.
  const std::int64_t step = std::max(size, (1 << 20) / width);
  std::vector<Array> parts;
  for (std::int64_t k = first; k < last; k += step)
    parts.push_back(blocked_sums(signal, weights, width, k, std::min(k + step, last)));
  return parts;
}

/// The signal is not the shorter. An even number of weights has two middles, and `same` starts `lead` shifts early.
Array sliding_sums(std::string_view function, const Array& signal, const Array& weights, Overlap mode,
                   std::int64_t lead) {
  const DType dtype = promote(function, signal.dtype(), weights.dtype());
  const DType wide = dtype == bool_ ? int32 : is_half(dtype) ? float32 : dtype;
  const Array a = astype(signal, wide);
  const Array b = astype(weights, wide);
  const std::int64_t reach = b.size() - 1;
  const std::int64_t before = mode == Overlap::full ? reach : mode == Overlap::same ? lead : 0;
  const std::int64_t after = mode == Overlap::same ? reach - lead : before;
  return astype(concat(sums_in_parts(a, b, -before, a.size() - reach + after)), dtype);
}

void check_signals(std::string_view function, const Array& a, const Array& b) {
  if (a.ndim() != 1 || b.ndim() != 1 || a.size() == 0 || b.size() == 0)
    fail<ValueError>("{}: it takes two vectors that are not empty, not the shapes {} and {}", function,
                     describe(a.shape()), describe(b.shape()));
  ops::check_same_device(function, node_of(a), node_of(b));
}

}  // namespace

Array vector_convolve(const Array& a, const Array& b, Overlap mode) {
  check_signals("convolve", a, b);
  if (a.size() < b.size()) return sliding_sums("convolve", b, flip(a), mode, a.size() / 2);
  return sliding_sums("convolve", a, flip(b), mode, b.size() / 2);
}

Array vector_correlate(const Array& a, const Array& b, Overlap mode) {
  check_signals("correlate", a, b);
  const Array turned = ops::conjugated(b);
  if (a.size() < b.size()) return flip(sliding_sums("correlate", turned, a, mode, a.size() / 2));
  return sliding_sums("correlate", a, turned, mode, b.size() / 2);
}

Array i0(const Array& x) {
  if (is_complex(x.dtype())) fail<TypeError>("i0: it takes real numbers, not {}", name(x.dtype()));
  const DType dtype = ops::statistics_type(x.dtype());
  const Array size = abs(ops::widened(astype(x, dtype)));
  // The power series has no cancellation, and from 20 on the asymptotic one reaches float64's precision.
  const Array is_near = size <= 20;
  const Array quarter_square = square(where(is_near, size, 0) * 0.5);
  Array near = ones_like(size);
  for (int k = 36; k > 0; --k) near = fma(near, quarter_square / (k * k), 1);
  const Array large = where(is_near, 20, size);
  const Array inverse = 0.125 / large;
  Array far = ones_like(size);
  for (int k = 26; k > 0; --k) far = fma(far, inverse * ((2.0 * k - 1) * (2 * k - 1) / k), 1);
  const Array root = exp(large * 0.5);
  far = root * (far / sqrt(2 * std::numbers::pi * large)) * root;
  return astype(where(is_near, near, where(isinf(root), root, far)), dtype);
}

Array sinc(const Array& x) {
  const DType dtype = ops::statistics_type(x.dtype());
  const Array angle = std::numbers::pi * where(x == 0, 1, ops::widened(astype(x, dtype)));
  return astype(where(x == 0, 1, sin(angle) / angle), dtype);
}

Array bartlett(std::int64_t size, const CreateOptions& options) {
  return window_of("bartlett", size, options, [](const Array& t) { return 1 - abs(t); });
}

Array blackman(std::int64_t size, const CreateOptions& options) {
  return window_of("blackman", size, options, [](const Array& t) {
    return 0.42 + 0.5 * cos(std::numbers::pi * t) + 0.08 * cos(2 * std::numbers::pi * t);
  });
}

Array hamming(std::int64_t size, const CreateOptions& options) {
  return window_of("hamming", size, options, [](const Array& t) { return 0.54 + 0.46 * cos(std::numbers::pi * t); });
}

Array hanning(std::int64_t size, const CreateOptions& options) {
  return window_of("hanning", size, options, [](const Array& t) { return 0.5 + 0.5 * cos(std::numbers::pi * t); });
}

Array kaiser(std::int64_t size, double beta, const CreateOptions& options) {
  return window_of("kaiser", size, options, [&](const Array& t) {
    // The peak is computed as one more sample, by the same kernel.
    const Array all = i0(beta * sqrt(1 - square(pad(t, {{0, 1}}))));
    return all.at(slice(none, -1)) / all.at(-1);
  });
}

}  // namespace isobit
