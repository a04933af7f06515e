#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The type and the place of a new array.
struct CreateOptions {
  std::optional<DType> dtype = {};    ///< By default float32, or as the function says.
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// An array whose values are unspecified.
Array empty(const Shape& shape, const CreateOptions& options = {});
/// An array of zeros.
Array zeros(const Shape& shape, const CreateOptions& options = {});
/// An array of ones.
Array ones(const Shape& shape, const CreateOptions& options = {});
/// An array of `value`; by default bool, int64, float32 or complex64, after the value's kind.
Array full(const Shape& shape, const Scalar& value, const CreateOptions& options = {});

/// `empty` with the shape, and by default the type and device, of `x`.
Array empty_like(const Array& x, const CreateOptions& options = {});
/// `zeros` with the shape, and by default the type and device, of `x`.
Array zeros_like(const Array& x, const CreateOptions& options = {});
/// `ones` with the shape, and by default the type and device, of `x`.
Array ones_like(const Array& x, const CreateOptions& options = {});
/// `full` with the shape, and by default the type and device, of `x`.
Array full_like(const Array& x, const Scalar& value, const CreateOptions& options = {});

/// 0, 1, ... below `stop`; by default int64 for an integer and float32 otherwise.
Array arange(const Scalar& stop, const CreateOptions& options = {});
/// `start`, `start + 1`, ... below `stop`.
Array arange(const Scalar& start, const Scalar& stop, const CreateOptions& options = {});
/// `start + i * step`, for as long as that lies before `stop`.
Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, const CreateOptions& options = {});

/// The options of `linspace`.
struct LinspaceOptions {
  std::optional<DType> dtype = {};    ///< A floating type; by default float32, or complex64 for complex ends.
  std::optional<Device> device = {};  ///< By default `default_device()`.
  Flag endpoint = true;               ///< Whether `stop` is the last value.
};

/// `num` evenly spaced values from `start` to `stop`.
Array linspace(const Scalar& start, const Scalar& stop, std::int64_t num, const LinspaceOptions& options = {});

/// The options of `eye`.
struct EyeOptions {
  std::int64_t k = 0;                 ///< The diagonal; positive ones lie above the main one.
  std::optional<DType> dtype = {};    ///< By default float32.
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// A square matrix with ones on a diagonal.
Array eye(std::int64_t n, const EyeOptions& options = {});
/// A matrix with ones on a diagonal.
Array eye(std::int64_t rows, std::int64_t columns, const EyeOptions& options = {});

/// The options of `tril` and `triu`.
struct TriangleOptions {
  std::int64_t k = 0;  ///< The last diagonal that is kept; positive ones lie above the main one.
};

/// `x` with zeros above a diagonal of its last two axes.
Array tril(const Array& x, const TriangleOptions& options = {});
/// `x` with zeros below a diagonal of its last two axes.
Array triu(const Array& x, const TriangleOptions& options = {});

/// The order of a grid's axes.
enum class GridIndexing : std::uint8_t {
  xy,  ///< The first two are swapped, as in a plot.
  ij,  ///< As the vectors are listed.
};

/// The options of `meshgrid`.
struct MeshgridOptions {
  GridIndexing indexing = GridIndexing::xy;  ///< The order of the axes.
};

/// Coordinate grids from coordinate vectors.
std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options = {});

/// Copies row-major elements of type `dtype` from host memory, which is free for reuse on return.
/// The array has that type too, unless the options name another.
Array from_host(const void* data, const Shape& shape, DType dtype, const CreateOptions& options = {});

/// A vector with a copy of `values`, by default of their own type.
template <HostType T>
Array asarray(const std::vector<T>& values, const CreateOptions& options = {}) {
  const Shape shape{static_cast<std::int64_t>(values.size())};
  if constexpr (std::is_same_v<T, bool>) {
    return from_host(std::vector<unsigned char>(values.begin(), values.end()).data(), shape, bool_, options);
  } else {
    return from_host(values.data(), shape, dtype_of<T>(), options);
  }
}

/// As above: `asarray({1.0F, 2.0F})`.
template <HostType T>
Array asarray(std::initializer_list<T> values, const CreateOptions& options = {}) {
  return from_host(values.begin(), {static_cast<std::int64_t>(values.size())}, dtype_of<T>(), options);
}

}  // namespace isobit
#pragma GCC visibility pop
