// Kernels of your own, in the lane programs that the library is written in. A formula is ordinary C++ that says what
// one element of the result is. It runs once in each call, to be recorded, and is compiled once for each device. Its
// functions have the meaning, the typing and the bits of those on arrays.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <isobit/image.hpp>

#pragma GCC visibility push(default)
namespace isobit::lanes {

/// One real number in a formula. It is good only in the formula, and the loop, that made it.
class Value {
 public:
  /// A plain number, which takes the type of what it meets. It becomes part of the kernel: see `Builder::parameter`.
  Value(const Scalar& literal) : literal_(literal) {}
  /// As above.
  template <HostType T>
  Value(T literal) : literal_(literal) {}

  /// The type; of a plain number, the one it was given in.
  DType dtype() const { return literal_.dtype(); }

 private:
  friend struct detail::Access;
  Scalar literal_;
  std::shared_ptr<void> recording_;
  int number_ = -1;
};

/// @name As on arrays.
/// @{
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator%(const Value& a, const Value& b);
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);
Value operator^(const Value& a, const Value& b);
Value operator<<(const Value& a, const Value& b);
Value operator>>(const Value& a, const Value& b);
Value operator==(const Value& a, const Value& b);
Value operator!=(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value operator>(const Value& a, const Value& b);
Value operator>=(const Value& a, const Value& b);
Value operator-(const Value& x);
Value operator~(const Value& x);
Value floor_divide(const Value& a, const Value& b);
Value minimum(const Value& a, const Value& b);
Value maximum(const Value& a, const Value& b);
Value pow(const Value& a, const Value& b);
Value atan2(const Value& a, const Value& b);
Value hypot(const Value& a, const Value& b);
Value abs(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);
Value round(const Value& x);
Value isnan(const Value& x);
Value sqrt(const Value& x);
Value exp(const Value& x);
Value log(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);
Value fma(const Value& a, const Value& b, const Value& c);
Value where(const Value& condition, const Value& a, const Value& b);
Value astype(const Value& x, DType dtype);
inline Value& operator+=(Value& a, const Value& b) { return a = a + b; }
inline Value& operator-=(Value& a, const Value& b) { return a = a - b; }
inline Value& operator*=(Value& a, const Value& b) { return a = a * b; }
inline Value& operator/=(Value& a, const Value& b) { return a = a / b; }
/// @}

/// What every formula can ask for. It is good only while the formula runs.
class Builder {
 public:
  /// A number that can change from call to call with no new kernel.
  Value parameter(const Scalar& value, DType dtype) const;

  /// The element of `x` at an integer for each axis, or 0 where that is outside. Negative ones are outside.
  Value load(const Array& x, const std::vector<Value>& indices) const;

  /// Makes the next state from the turn's number, an int32, and the state.
  using Step = std::function<std::vector<Value>(const Value&, const std::vector<Value>&)>;

  /// The state after `count` turns. Its values keep their types, so none may start as a plain number.
  std::vector<Value> loop(int count, const std::vector<Value>& state, const Step& step) const;

  /// Gives a bool from the state.
  using Condition = std::function<Value(const std::vector<Value>&)>;

  /// The same, but each lane stops at the first state for which `condition` fails, or else after `most_turns`.
  std::vector<Value> while_loop(const Condition& condition, const std::vector<Value>& state, const Step& step,
                                int most_turns = INT32_MAX) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<void> recording_;
};

/// One element of the result of `compute`.
class Lane : public Builder {
 public:
  /// Its index along an axis, as an int32, or as an int64 in a kernel with arrays that need it.
  Value position(int axis) const;
};

/// The options of `compute`.
struct ComputeOptions {
  std::optional<Device> device = {};  ///< By default that of the arrays that are loaded, else `default_device()`.
};

/// An array of `shape` whose elements are `formula`, in the type that it gives.
Array compute(const Shape& shape, const std::function<Value(const Lane&)>& formula, const ComputeOptions& options = {});

/// The pixels round one pixel of the result of `stencil`.
class Window : public Builder {
 public:
  /// The pixel so many rows down and columns to the right, each from -8 to 8, in the image's type.
  Value operator()(int down, int right) const;
};

/// The options of `stencil`.
struct StencilOptions {
  image::Border mode = image::Border::reflect;  ///< What lies outside the image.
  double cval = 0;                              ///< The value for `Border::constant`.
  image::ChannelsLast channels_last = {};       ///< Whether the last axis counts channels.
};

/// A filter of your own, tiled as those of `image` are. The result has the type that `formula` gives.
Array stencil(const Array& x, const std::function<Value(const Window&)>& formula, const StencilOptions& options = {});

}  // namespace isobit::lanes
#pragma GCC visibility pop
