// Operations on elements that are on the host, done at once.
#pragma once

#include "backend/cpu/loops.hpp"
#include "kernels/function.hpp"
#include "ndarray/memory.hpp"

namespace isobit::numpy {

/// Elements on the host. They broadcast from the last axis to the shape of the operation.
struct Span {
  std::byte* data = nullptr;
  DType dtype = bool_;
  Strides shape = {};
  Strides strides = {};  ///< In bytes.
};

inline Span span_of(const Window& x) { return {x.data(), x.dtype, x.shape, x.strides}; }
/// It refers to the number.
inline Span span_of(const Scalar& number) {
  return {static_cast<std::byte*>(const_cast<void*>(number.data())), number.dtype()};
}
Span packed_span(std::byte* data, DType dtype, Extents shape);

Scalar scalar_of(const ElementBits& bits, DType dtype);

/// Runs `loop` over `shape`.
void run_loop(backend::cpu::Loop loop, Extents shape, const Span& out, const Span& a, const Span& b);

/// Of one type.
void copy_elements(DType dtype, Extents shape, const Span& out, const Span& in);
/// Of any two.
void convert_elements(Extents shape, const Span& out, const Span& in);

/// Runs a function as a generated kernel of its own. `out` overlaps no operand in part.
void run_function(const kernels::Function& function, Extents shape, const Span& out, std::span<const Span> operands);

/// Holds a copy of some elements, if they do not serve as they are.
class Staging {
 public:
  /// `x` in `dtype`.
  Span converted(const Span& x, DType dtype) { return x.dtype == dtype ? x : packed(x, dtype, x.shape); }
  /// A packed copy in `dtype`, broadcast to `shape`.
  Span packed(const Span& x, DType dtype, Extents shape);
  Span empty(DType dtype, Extents shape);

 private:
  std::unique_ptr<std::byte[]> bytes_;
};

}  // namespace isobit::numpy
