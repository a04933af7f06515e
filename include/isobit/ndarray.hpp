// Arrays with NumPy's meaning: views share memory and write through, and types promote as in NumPy 2. Large operations
// are nodes of the lazy graph. Small ones run at once on the host, with the same bits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit::numpy {

/// A plain integer that the array's type cannot hold.
class OverflowError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// Sizes, strides or positions, one for each axis.
using Dims = std::span<const std::int64_t>;

struct Window;

/// A view of memory that other views may share. Copying the handle copies no elements, and a write shows in all.
/// Arrays that share memory must be used by one thread at a time, even for reading.
class NdArray {
 public:
  /// New memory that holds `x`.
  explicit NdArray(const Array& x);
  /// For the library's own use.
  explicit NdArray(std::shared_ptr<const Window> window) : window_(std::move(window)) {}

  /// The present values, which later writes do not change.
  Array value() const;
  /// Appends what `eval`, `synchronize` and `explain` take for it: the value of all its memory, unless only the host
  /// has that.
  void add_pending(std::vector<Array>& arrays) const;
  /// The size of each axis.
  Dims shape() const;
  /// The bytes from one element to the next along each axis.
  Dims strides() const;
  /// The bytes from the start of the memory to the first element.
  std::int64_t offset() const;
  /// The number of elements.
  std::int64_t size() const;
  /// The type of the elements.
  DType dtype() const;
  /// Where large operations on it run.
  Device device() const;
  /// False for a broadcast, for example.
  bool is_writable() const;
  /// It is the same for all views of one memory.
  const void* memory() const;
  /// A count that every write to that memory raises.
  std::uint64_t version() const;
  /// The only element. It waits for the device.
  Scalar item() const;
  /// Copies the elements to host memory in row-major order.
  void to_host(void* destination) const;
  /// For the library's own use.
  const Window& window() const { return *window_; }

 private:
  std::shared_ptr<const Window> window_;
};

/// How a number takes part in promotion.
enum class Strength : std::uint8_t {
  typed,  ///< As an array of its type does.
  weak,   ///< As Python's numbers do: it takes the array's type, unless it is of a higher kind.
  huge,   ///< As a weak integer, but it is past 64 bits, and given as a double.
};

/// An array or a number. It refers to the array, so use it as a parameter type only.
struct Argument {
  /// An array.
  Argument(const NdArray& x) : array(&x) {}
  /// A number.
  Argument(const Scalar& value, Strength how) : number(value), strength(how) {}
  /// A weak number.
  template <HostType T>
  Argument(T value) : number(value), strength(Strength::weak) {}

  const NdArray* array = nullptr;       ///< Null for a number.
  Scalar number = false;                ///< The number.
  Strength strength = Strength::typed;  ///< Its part in promotion.
};

/// One entry between the brackets of `x[...]`.
using Subscript = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, NdArray>;

/// New memory with a copy of row-major elements, on the default device unless one is given.
NdArray from_host(const void* data, Dims shape, DType dtype, const std::optional<Device>& device = {});
/// New memory that is filled with a number.
NdArray full(Dims shape, const Argument& value, DType dtype, const std::optional<Device>& device = {});
/// The values in new row-major memory, in another type or the same. Complex numbers lose their imaginary parts.
NdArray astype(const NdArray& x, DType dtype);
/// The arrays joined along an axis, in their promoted type.
NdArray concatenate(std::span<const NdArray> arrays, int axis);

/// A view under another shape, in which one size may be -1; a copy if no strides would serve.
NdArray reshape(const NdArray& x, Dims shape);
/// A view with the axes in the order `axes`.
NdArray transpose(const NdArray& x, Dims axes);
/// A view with the axes reversed.
NdArray transpose(const NdArray& x);
/// A view with any strides, from `offset` bytes past the first element of `x`. It must stay inside the memory.
NdArray strided(const NdArray& x, Dims shape, Dims strides, std::int64_t offset, bool is_writable);
/// The bytes of `x`, in row-major order, as a read-only vector of another type. Call `refresh` before each use.
NdArray reinterpret(const NdArray& x, DType dtype);
/// If `x` is a view of what `reinterpret` gave, makes it show the writes to its source since the last time.
void refresh(const NdArray& x);
/// A view of the real parts.
NdArray real(const NdArray& x);
/// A view of the imaginary parts; of a real array, zeros that cannot be written.
NdArray imag(const NdArray& x);

/// `x[key]`: a view, or a copy if the key has an array.
NdArray at(const NdArray& x, std::span<const Subscript> key);
/// `x[key] = value`. The value is broadcast and converted, and may overlap `x`.
void set(const NdArray& x, std::span<const Subscript> key, const Argument& value);
/// `x[i, j, ...]` with an integer for each axis.
Scalar element(const NdArray& x, Dims positions);
/// `x[i, j, ...] = value`.
void set_element(const NdArray& x, Dims positions, const Argument& value);

struct Rule;

/// An element-wise function of one or two operands, with NumPy's name and types.
class Function {
 public:
  /// Such as "add", "arctan2" or "invert".
  explicit Function(std::string_view name);
  /// How many operands it takes.
  std::size_t arity() const;
  /// The result in new memory.
  NdArray operator()(std::span<const Argument> operands) const;
  /// Writes the result to `out`, whose type must be of its kind or a higher one.
  void into(const NdArray& out, std::span<const Argument> operands) const;

 private:
  const Rule* rule_;
};

/// `a` where `condition` is not zero, else `b`.
NdArray where(const Argument& condition, const Argument& a, const Argument& b);
/// The matrix product, of stacks too.
NdArray matmul(const NdArray& a, const NdArray& b);

/// The dot product of two short vectors that are on the host, with no array made for it. Empty for any others.
std::optional<Scalar> known_dot(const NdArray& a, const NdArray& b);

/// What `reduce` computes.
enum class Reduction : std::uint8_t {
  sum,     ///< The total.
  prod,    ///< The product.
  min,     ///< The least.
  max,     ///< The greatest.
  any,     ///< Whether some element is not zero.
  all,     ///< Whether none is zero.
  mean,    ///< The total over the count.
  argmin,  ///< The position of the first least.
  argmax,  ///< The position of the first greatest.
};

/// `x` reduced over `axes`, by default all.
NdArray reduce(Reduction reduction, const NdArray& x, const std::optional<Dims>& axes = {}, bool keepdims = false);

/// For an interpreter whose one lock guards all arrays: `runner` is given all work that may take long, and may release
/// the lock meanwhile.
void set_runner(void (*runner)(const std::function<void()>& work));

}  // namespace isobit::numpy
#pragma GCC visibility pop
