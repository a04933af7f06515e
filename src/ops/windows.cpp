// Window functions, the special functions that belong with them, and the sliding sums that apply them.
#include <algorithm>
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

/// For `count` shifts `k` from `first`, the sum of `signal[k + j] * weights[j]` over the `j` that have both.
Array gathered_sums(const Array& signal, const Array& weights, std::int64_t first, std::int64_t count) {
  const CreateOptions whole{signal.size() < 1 << 29 ? int32 : int64, signal.device()};
  const Array places = expand_dims(arange(first, first + count, whole), 1) + arange(weights.size(), whole);
  const Array held = clip(places, 0, signal.size() - 1);
  const Array read = ops::gather(signal, {held}, {{.index = 0}});
  return sum(where(held == places, read * weights, 0), {.axis = 1, .dtype = signal.dtype()});
}

/// The same for the shifts at which all weights meet the signal.
Array inner_sums(const Array& signal, const Array& weights) {
  const std::int64_t count = signal.size() - weights.size() + 1;
  if (weights.size() > most_unrolled_weights) return gathered_sums(signal, weights, 0, count);
  Array total = signal.at(slice(0, count)) * weights.at(0);
  for (std::int64_t j = 1; j < weights.size(); ++j) total = total + signal.at(slice(j, j + count)) * weights.at(j);
  return total;
}

/// The signal is not the shorter. An even number of weights has two middles, and `same` starts `lead` shifts early.
Array sliding_sums(std::string_view function, const Array& signal, const Array& weights, Overlap mode,
                   std::int64_t lead) {
  const DType dtype = promote(function, signal.dtype(), weights.dtype());
  const DType wide = dtype == bool_ ? int32 : is_half(dtype) ? float32 : dtype;
  const Array a = astype(signal, wide);
  const Array b = astype(weights, wide);
  const std::int64_t reach = b.size() - 1;
  if (mode == Overlap::valid || reach == 0) return astype(inner_sums(a, b), dtype);
  const std::int64_t before = mode == Overlap::full ? reach : lead;
  const std::int64_t after = mode == Overlap::full ? reach : reach - lead;
  std::vector<Array> parts{inner_sums(a, b)};
  if (before > 0) parts.insert(parts.begin(), gathered_sums(a, b, -before, before));
  if (after > 0) parts.push_back(gathered_sums(a, b, a.size() - reach, after));
  return astype(concat(parts), dtype);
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
  const Array turned = is_complex(b.dtype()) ? conj(b) : b;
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
