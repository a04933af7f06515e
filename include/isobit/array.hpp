#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <isobit/device.hpp>
#include <isobit/dtype.hpp>
#include <isobit/error.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The size of each axis, outermost first. An array has 0 to 32 axes.
using Shape = std::vector<std::int64_t>;

class Index;
class Operand;

/// An n-dimensional array on one device. It is a value: no write through one handle shows through another.
/// Operations are recorded and fused; reading a value evaluates it.
class Array {
 public:
  /// A handle with no array yet. Using it before assigning to it is a ValueError.
  Array() = default;
  /// Copying a handle copies no elements.
  Array(const Array& other) noexcept;
  /// Leaves `other` with no array.
  Array(Array&& other) noexcept;
  /// Only a named array can be assigned to: `x.at(0) = y` does not compile. Use `set`.
  Array& operator=(const Array& other) & noexcept;
  /// As above.
  Array& operator=(Array&& other) & noexcept;
  ~Array();

  /// The size of each axis. The reference lasts until this handle is assigned to or `set`.
  const Shape& shape() const&;
  /// The size of each axis of a temporary.
  Shape shape() const&& { return shape(); }
  /// The size of one axis; negative axes count from the last.
  std::int64_t shape(int axis) const&;
  /// The number of axes.
  int ndim() const;
  /// The number of elements.
  std::int64_t size() const;
  /// The bytes that the elements take when packed.
  std::size_t nbytes() const;
  /// The type of the elements.
  DType dtype() const;
  /// Where the elements live.
  Device device() const;

  /// The same values on `device`. A move to another device evaluates the array and waits for it.
  Array to(const Device& device) const;

  /// NumPy's `x[i, j, ...]`, with integers, slices, `newaxis`, `ellipsis`, masks and index arrays.
  template <std::convertible_to<Index>... Indices>
  Array at(const Indices&... indices) const;
  /// As above, for a list that is made at run time.
  Array at(const std::vector<Index>& indices) const;

  /// NumPy's `x[i] = value`. The value is broadcast; where an index array repeats, the last write wins.
  /// An index array is evaluated and checked at once, so an IndexError leaves this array as it was.
  void set(const Index& index, const Operand& value) &;
  /// NumPy's `x[i, j, ...] = value`, written `x.set({i, j}, value)`.
  void set(std::initializer_list<Index> indices, const Operand& value) &;
  /// As above, for a list that is made at run time.
  void set(const std::vector<Index>& indices, const Operand& value) &;

  /// Copies the elements to host memory in row-major order. `bytes` must equal `nbytes()`.
  void to_host(void* destination, std::size_t bytes) const;

  /// The elements in row-major order, converted as by `astype`.
  template <HostType T>
  std::vector<T> to_vector() const try {
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<unsigned char> bytes(static_cast<std::size_t>(size()));
      read(bytes.data(), bool_, size());
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(static_cast<std::size_t>(size()));
      read(values.data(), dtype_of<T>(), size());
      return values;
    }
  } catch (const std::bad_alloc&) {
    throw MemoryError("to_vector: out of host memory");
  }

  /// The only element, converted as by `astype`.
  template <HostType T>
  T item() const {
    T value{};
    read(&value, dtype_of<T>(), 1);
    return value;
  }

 private:
  friend struct detail::Access;
  void read(void* destination, DType dtype, std::int64_t count) const;
  void* node_ = nullptr;
};

/// An argument that is an array or a plain number. It refers to the array, so use it as a parameter type only.
class Operand {
 public:
  /// An array.
  Operand(const Array& array) : array_(&array) {}
  /// A plain number.
  Operand(const Scalar& scalar) : scalar_(scalar) {}
  /// A plain number.
  template <HostType T>
  Operand(T value) : scalar_(Scalar(value)) {}

 private:
  friend struct detail::Access;
  const Array* array_ = nullptr;
  std::optional<Scalar> scalar_;
};

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start = {};  ///< The first position; negative ones count from the end.
  std::optional<std::int64_t> stop = {};   ///< The position to stop before.
  std::int64_t step = 1;                   ///< Never 0.
};

/// An open end of a slice: `slice(1, none)` is `1:`.
inline constexpr std::nullopt_t none = std::nullopt;

/// The whole axis, `:`.
constexpr Slice slice() { return {}; }

/// `start:stop:step`.
constexpr Slice slice(std::optional<std::int64_t> start, std::optional<std::int64_t> stop, std::int64_t step = 1) {
  return {start, stop, step};
}

/// The type of `newaxis`.
struct NewAxis {};
/// An index that inserts an axis of size 1.
inline constexpr NewAxis newaxis;

/// The type of `ellipsis`.
struct Ellipsis {};
/// An index that stands for all the axes that the others leave, `...`.
inline constexpr Ellipsis ellipsis;

/// One entry of an index list.
class Index {
 public:
  /// One position; negative ones count from the end.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T position)
      : value_(std::cmp_greater(+position, INT64_MAX) ? INT64_MAX : static_cast<std::int64_t>(position)) {}
  /// A range of positions.
  Index(Slice range) : value_(range) {}
  /// A new axis.
  Index(NewAxis axis) : value_(axis) {}
  /// The remaining axes.
  Index(Ellipsis rest) : value_(rest) {}
  /// An array of positions, or a bool mask.
  Index(Array array) : value_(std::move(array)) {}

 private:
  friend struct detail::Access;
  std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Array> value_;
};

template <std::convertible_to<Index>... Indices>
Array Array::at(const Indices&... indices) const {
  return at(std::vector<Index>{indices...});
}

namespace detail {

/// What `at` and `set` try first for one element, at these positions. They neither wait nor launch, and do nothing if
/// it takes that.
std::optional<Array> element_at(const Array& x, std::span<const std::int64_t> positions);
bool set_element(Array& x, std::span<const std::int64_t> positions, const Operand& value);
/// Whether it is a plain number, or an array of no axes whose value no kernel has to compute.
bool is_known_number(const Operand& value);
/// The index, if it is such an integer.
std::optional<std::int64_t> known_position(const Index& index);

}  // namespace detail

/// One axis, several, or by default all. Negative axes count from the last.
class Axes {
 public:
  /// All axes.
  Axes() = default;
  /// All axes.
  Axes(std::nullopt_t /*all*/) {}
  /// One axis.
  Axes(int axis) : list_(std::vector<int>{axis}) {}
  /// Several axes.
  Axes(std::initializer_list<int> axes) : list_(axes) {}
  /// Several axes; an empty vector means no axis.
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}

  /// The axes as they were given, or nothing for all.
  const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

/// An option's bool, which no number converts to. `sum(x, {0, 1})` thus does not compile: write
/// `sum(x, {.axis = {0, 1}})`.
class Flag {
 public:
  /// `true` or `false`.
  template <std::same_as<bool> Bool>
  constexpr Flag(Bool value) : value_(value) {}
  /// The value.
  constexpr operator bool() const { return value_; }

 private:
  bool value_;
};

/// Enqueues the work that computes the arrays, without waiting. Results evaluated together share kernels.
void eval(const std::vector<Array>& arrays);

/// As above.
template <std::same_as<Array>... Rest>
void eval(const Array& first, const Rest&... rest) {
  eval(std::vector<Array>{first, rest...});
}

/// Evaluates the arrays and waits for their devices.
void synchronize(const std::vector<Array>& arrays);

/// As above.
template <std::same_as<Array>... Rest>
void synchronize(const Array& first, const Rest&... rest) {
  synchronize(std::vector<Array>{first, rest...});
}

/// The options of `explain`.
struct ExplainOptions {
  bool source = false;  ///< The text that the device's compiler is given for each kernel follows the plan.
};

/// Describes the launches that evaluating the arrays would make, and why each array is stored. It runs and compiles
/// nothing.
std::string explain(const std::vector<Array>& arrays, const ExplainOptions& options = {});

/// As above.
inline std::string explain(const Array& x, const ExplainOptions& options) { return explain(std::vector{x}, options); }

/// As above.
template <std::same_as<Array>... Rest>
std::string explain(const Array& first, const Rest&... rest) {
  return explain(std::vector<Array>{first, rest...});
}

/// 32 hexadecimal digits that hash the type, the shape and the bits of every element, with all NaNs made alike.
std::string digest(const Array& x);

/// The array as NumPy prints it; one of more than 1000 elements shows only the edges.
std::string to_string(const Array& x);

/// Writes `to_string(x)`.
std::ostream& operator<<(std::ostream& out, const Array& x);

}  // namespace isobit
#pragma GCC visibility pop
