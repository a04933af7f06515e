// Functions that are known by their samples, and polynomials. Integers are computed with in the type of `mean`.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/creation.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `interp`.
struct InterpOptions {
  std::optional<Scalar> left = {};    ///< The value before the first sample; by default that sample.
  std::optional<Scalar> right = {};   ///< The value after the last sample; by default that sample.
  std::optional<double> period = {};  ///< The function repeats, so it has no ends, and `xp` may be in any order.
};

/// The value at each of `x` of the straight lines through the samples `fp`, which lie at the ascending `xp`.
Array interp(const Array& x, const Array& xp, const Array& fp, const InterpOptions& options = {});

/// The distance between samples, as a number or an array of no axes; or a vector of their coordinates.
using Spacing = std::variant<double, Array>;

/// The options of `gradient`.
struct GradientOptions {
  int axis = -1;          ///< The axis that the samples lie along.
  Spacing spacing = 1.0;  ///< Where they lie.
  int edge_order = 1;     ///< The order of accuracy at both ends: 1 or 2.
};

/// The slope at each sample, by central differences. To differentiate a program, use `grad`.
Array gradient(const Array& x, const GradientOptions& options = {});

/// The options of `trapezoid`.
struct TrapezoidOptions {
  int axis = -1;          ///< The axis that the samples lie along.
  Spacing spacing = 1.0;  ///< Where they lie. Coordinates may also have the rank of the samples.
};

/// The area under the straight lines through the samples.
Array trapezoid(const Array& x, const TrapezoidOptions& options = {});

/// The options of `unwrap`.
struct UnwrapOptions {
  int axis = -1;                       ///< The axis that the samples lie along.
  Scalar period = 6.283185307179586;   ///< If it is an integer, integers keep their type.
  std::optional<double> discont = {};  ///< Smaller jumps are left; by default half the period.
};

/// `x` with whole periods added, so that no step is longer than half of one.
Array unwrap(const Array& x, const UnwrapOptions& options = {});

/// Which shifts of two vectors give a result.
enum class Overlap : std::uint8_t {
  full,   ///< All at which they meet.
  same,   ///< The middle ones, as many as the longer has elements.
  valid,  ///< Those at which the shorter lies within the longer.
};

/// NumPy's `convolve`: the sums of `a[k - j] * b[j]`. Integers keep their type. For images, see `image::convolve`.
Array vector_convolve(const Array& a, const Array& b, Overlap mode = Overlap::full);
/// NumPy's `correlate`: the sums of `a[k + j] * conj(b[j])`.
Array vector_correlate(const Array& a, const Array& b, Overlap mode = Overlap::valid);

/// The modified Bessel function of the first kind and order 0. Its relative error is below 16 times `eps`.
Array i0(const Array& x);
/// `sin(pi * x) / (pi * x)`, and 1 at 0.
Array sinc(const Array& x);

/// A symmetric triangular window of `size` samples, with zeros at its ends.
Array bartlett(std::int64_t size, const CreateOptions& options = {});
/// Blackman's window of three cosines.
Array blackman(std::int64_t size, const CreateOptions& options = {});
/// Hamming's window: a raised cosine whose ends are 0.08.
Array hamming(std::int64_t size, const CreateOptions& options = {});
/// Hann's window: a raised cosine whose ends are 0.
Array hanning(std::int64_t size, const CreateOptions& options = {});
/// Kaiser's window, which narrows as `beta` grows.
Array kaiser(std::int64_t size, double beta, const CreateOptions& options = {});

// A polynomial is the vector of its coefficients, from the highest power down. `vector_convolve` multiplies two.

/// The polynomial at each of `x`, by Horner's rule. Further axes of `coefficients` broadcast with `x`.
Array polyval(const Array& coefficients, const Array& x);
/// The matrix whose rows are the powers of the vector `x`, from `columns - 1` down to 0. Integers keep their type.
Array vander(const Array& x, std::int64_t columns);

/// The options of `polyfit`.
struct PolyfitOptions {
  std::optional<double> rtol = {};    ///< As for `linalg::lstsq`; by default epsilon times the number of samples.
  std::optional<Array> weights = {};  ///< Each sample's error is multiplied by its weight before it is squared.
};

/// The result of `polyfit`. Each part is computed only if it is used.
struct PolyfitResult {
  Array coefficients;     ///< With a column for each column of `y`.
  Array residuals;        ///< The sum of the squared errors.
  Array rank;             ///< Of the Vandermonde matrix, with its columns scaled to length 1.
  Array singular_values;  ///< Of that matrix.
  Array covariance;       ///< Of the coefficients, if the weighted errors have variance 1.
};

/// The polynomial of that degree that is nearest to the samples `y` at `x`, by least squares.
PolyfitResult polyfit(const Array& x, const Array& y, std::int64_t degree, const PolyfitOptions& options = {});

/// The result of `polydiv`.
struct PolydivResult {
  Array quotient;   ///< With at least one coefficient.
  Array remainder;  ///< With at least one coefficient. Leading zeros stay.
};

/// Long division of one polynomial by another.
PolydivResult polydiv(const Array& a, const Array& b);
/// The complex roots of a polynomial, in no particular order. Its coefficients are read at once.
Array roots(const Array& coefficients);
/// The polynomial with these roots whose first coefficient is 1.
Array poly(const Array& x);

/// The Kronecker product: a block of `b` times each element of `a`. Integers keep their type.
Array kron(const Array& a, const Array& b);

/// The options of `lexsort`.
struct LexsortOptions {
  int axis = -1;  ///< The axis to sort along.
};

/// The int64 positions that sort by the last of `keys`, and break ties by the earlier ones. A complex key counts by
/// its real part first.
Array lexsort(const std::vector<Array>& keys, const LexsortOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
