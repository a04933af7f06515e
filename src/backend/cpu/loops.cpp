#include "backend/cpu/loops.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

#include "backend/cpu/target.hpp"

// Only products need FMAs, and `rounded` is not proof against them under every compiler.
#ifdef __x86_64__
#define ISOBIT_VECTORISED [[gnu::target("avx2")]]
#define ISOBIT_WITH_FMA [[gnu::target("avx2,fma")]]
#else
#define ISOBIT_VECTORISED
#define ISOBIT_WITH_FMA
#endif

namespace isobit::backend::cpu {
namespace {

/// A product that stays rounded. Where the build's flags allow FMAs, or AArch64's complex arithmetic, GCC 12's
/// vectoriser would otherwise fuse it into a complex product, even with contraction off.
template <class T>
T rounded(T product) {
#if __has_builtin(__builtin_assoc_barrier)
  return __builtin_assoc_barrier(product);
#else
  return product;
#endif
}

/// Unlike std::complex, it has the kernels' formulas.
template <class T>
struct Pair {
  T real, imag;

  friend Pair operator+(Pair a, Pair b) { return {a.real + b.real, a.imag + b.imag}; }
  friend Pair operator-(Pair a, Pair b) { return {a.real - b.real, a.imag - b.imag}; }
  friend Pair operator*(Pair a, Pair b) {
    return {rounded(a.real * b.real) - rounded(a.imag * b.imag), rounded(a.real * b.imag) + rounded(a.imag * b.real)};
  }
};

template <class T>
T& element(Run run, std::int64_t i) {
  return *reinterpret_cast<T*>(run.data + i * run.stride);
}

template <class T, class R, auto Function>
ISOBIT_VECTORISED void binary(Run out, Run a, Run b, std::int64_t count) {
  constexpr std::int64_t size = sizeof(T);
  R* const result = &element<R>(out, 0);
  const T* const x = &element<T>(a, 0);
  const T* const y = &element<T>(b, 0);
  if (out.stride != sizeof(R) || (a.stride != size && a.stride != 0) || (b.stride != size && b.stride != 0) ||
      a.stride + b.stride == 0) {
    for (std::int64_t i = 0; i < count; ++i)
      element<R>(out, i) = static_cast<R>(Function(element<T>(a, i), element<T>(b, i)));
  } else if (a.stride == 0) {
    const T first = *x;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<R>(Function(first, y[i]));
  } else if (b.stride == 0) {
    const T second = *y;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<R>(Function(x[i], second));
  } else {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<R>(Function(x[i], y[i]));
  }
}

template <class T, auto Function>
void unary(Run out, Run a, Run /*b*/, std::int64_t count) {
  binary<T, T, [](T x, T /*same*/) { return Function(x); }>(out, a, a, count);
}

template <class T>
ISOBIT_VECTORISED void copy(Run out, Run a, Run /*b*/, std::int64_t count) {
  if (out.stride == sizeof(T) && a.stride == sizeof(T)) {
    std::copy_n(&element<T>(a, 0), count, &element<T>(out, 0));
  } else if (out.stride == sizeof(T) && a.stride == 0) {
    std::fill_n(&element<T>(out, 0), count, T(element<T>(a, 0)));
  } else {
    for (std::int64_t i = 0; i < count; ++i) element<T>(out, i) = element<T>(a, i);
  }
}

template <class From, class To>
ISOBIT_VECTORISED void convert(Run out, Run a, Run /*b*/, std::int64_t count) {
  const auto converted = [](From x) {
    if constexpr (std::is_class_v<To>) {
      return To{static_cast<double>(x), 0};
    } else {
      return static_cast<To>(x);
    }
  };
  if (out.stride == sizeof(To) && a.stride == sizeof(From)) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) (&element<To>(out, 0))[i] = converted((&element<From>(a, 0))[i]);
  } else {
    for (std::int64_t i = 0; i < count; ++i) element<To>(out, i) = converted(element<From>(a, i));
  }
}

/// A float must saturate to an integer, which is left to the kernels.
template <class To>
Loop conversion_to(DType from) {
  switch (from) {
    case bool_:
    case uint8: return convert<std::uint8_t, To>;
    case int32: return convert<std::int32_t, To>;
    case uint32: return convert<std::uint32_t, To>;
    case int64: return convert<std::int64_t, To>;
    case float32: return std::is_integral_v<To> ? nullptr : convert<float, To>;
    case float64: return std::is_integral_v<To> ? nullptr : convert<double, To>;
    default: return nullptr;
  }
}

/// As `math::minimum` and `math::maximum`, to the bit.
template <bool IsMaximum, class T>
T extreme(T a, T b) {
  const T one_way = (IsMaximum ? a > b : a < b) ? a : b;
  if constexpr (std::is_integral_v<T>) {
    return one_way;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const auto one = std::bit_cast<Bits>(one_way);
    const auto other = std::bit_cast<Bits>((IsMaximum ? b > a : b < a) ? b : a);
    return std::bit_cast<T>((one | other) ^ (IsMaximum ? (one ^ other) & Bits{1} << (8 * sizeof(T) - 1) : 0));
  }
}

/// `T` is unsigned for every integer, so that it wraps.
template <class T>
Loop arithmetic_loop(std::string_view function) {
  using Wide = std::conditional_t<sizeof(T) < 4, unsigned, T>;
  if (function == "add") return binary<T, T, std::plus<Wide>{}>;
  if (function == "subtract") return binary<T, T, std::minus<Wide>{}>;
  if (function == "multiply") return binary<T, T, std::multiplies<Wide>{}>;
  if (function == "square") return unary<T, [](Wide x) { return x * x; }>;
  if constexpr (std::is_integral_v<T>) {
    if (function == "bitwise_and") return binary<T, T, std::bit_and<T>{}>;
    if (function == "bitwise_or") return binary<T, T, std::bit_or<T>{}>;
    if (function == "bitwise_xor") return binary<T, T, std::bit_xor<T>{}>;
  } else if constexpr (std::is_floating_point_v<T>) {
    if (function == "divide") return binary<T, T, std::divides<T>{}>;
    if (function == "negative") return unary<T, std::negate<T>{}>;
    if (function == "abs") return unary<T, [](T x) { return std::abs(x); }>;
    if (function == "sqrt") return unary<T, [](T x) { return std::sqrt(x); }>;
  }
  return nullptr;
}

template <class T, class Wrapping = T>
Loop real_loop(std::string_view function) {
  if (function == "equal") return binary<Wrapping, bool, std::equal_to<Wrapping>{}>;
  if (function == "not_equal") return binary<Wrapping, bool, std::not_equal_to<Wrapping>{}>;
  if (function == "less") return binary<T, bool, std::less<T>{}>;
  if (function == "less_equal") return binary<T, bool, std::less_equal<T>{}>;
  if (function == "greater") return binary<T, bool, std::greater<T>{}>;
  if (function == "greater_equal") return binary<T, bool, std::greater_equal<T>{}>;
  if (function == "minimum") return binary<T, T, extreme<false, T>>;
  if (function == "maximum") return binary<T, T, extreme<true, T>>;
  return arithmetic_loop<Wrapping>(function);
}

template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (std::is_integral_v<T>) {
    return a * b + c;
  } else {
    return std::fma(a, b, c);
  }
}

template <class T>
Pair<T> multiply_add(Pair<T> a, Pair<T> b, Pair<T> c) {
  return {std::fma(-a.imag, b.imag, std::fma(a.real, b.real, c.real)),
          std::fma(a.imag, b.real, std::fma(a.real, b.imag, c.imag))};
}

constexpr std::int64_t chunk_terms = 256;
constexpr std::int64_t group_terms = 64 * chunk_terms;

/// Adds the totals of `Chains` chunks to `group`. They are walked side by side, as each FMA waits for the one before.
template <int Chains, class T>
[[gnu::always_inline]] inline void add_chunks(const SmallProduct& p, const T* a, const T* b, std::int64_t terms,
                                              T& group) {
  std::array<T, Chains> totals{};
  const auto walk = [&]<int Count>(std::int64_t from, std::int64_t to) {
    for (std::int64_t k = from; k < to; ++k) {
#pragma GCC unroll 4
      for (int c = 0; c < Count; ++c)
        totals[c] =
            multiply_add(a[(c * chunk_terms + k) * p.left_depth], b[(c * chunk_terms + k) * p.right_depth], totals[c]);
    }
  };
  const std::int64_t last = std::min(chunk_terms, terms - (Chains - 1) * chunk_terms);
  walk.template operator()<Chains>(0, last);
  if constexpr (Chains > 1) walk.template operator()<Chains - 1>(last, chunk_terms);
  for (const T total : totals) group = group + total;
}

template <class T>
[[gnu::always_inline]] inline T dot(const SmallProduct& p, const T* a, const T* b) {
  T total{};
  for (std::int64_t start = 0; start < p.depth; start += group_terms) {
    T group{};
    for (std::int64_t k = start; k < std::min(p.depth, start + group_terms); k += 4 * chunk_terms) {
      const T* const x = a + k * p.left_depth;
      const T* const y = b + k * p.right_depth;
      switch ((p.depth - k - 1) / chunk_terms) {
        case 0: add_chunks<1>(p, x, y, p.depth - k, group); break;
        case 1: add_chunks<2>(p, x, y, p.depth - k, group); break;
        case 2: add_chunks<3>(p, x, y, p.depth - k, group); break;
        default: add_chunks<4>(p, x, y, p.depth - k, group);
      }
    }
    total = total + group;
  }
  return total;
}

/// Neighbouring columns of one row at once, for a depth of one group.
template <int Width, class T>
[[gnu::always_inline]] inline void columns(const SmallProduct& p, const T* a, const T* b, T* result) {
  T group[Width]{};
  for (std::int64_t start = 0; start < p.depth; start += chunk_terms) {
    T totals[Width]{};
    for (std::int64_t k = start; k < std::min(p.depth, start + chunk_terms); ++k) {
#pragma omp simd
      for (int j = 0; j < Width; ++j)
        totals[j] = multiply_add(a[k * p.left_depth], b[k * p.right_depth + j], totals[j]);
    }
    for (int j = 0; j < Width; ++j) group[j] = group[j] + totals[j];
  }
  std::ranges::copy(group, result);
}

/// Four rows of one column at once, for a depth of one chunk.
template <class T>
[[gnu::always_inline]] inline void four_rows(const SmallProduct& p, const T* a, const T* b, T* result) {
  T totals[4]{};
  for (std::int64_t k = 0; k < p.depth; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      totals[i] = multiply_add(a[i * p.left_row + k * p.left_depth], b[k * p.right_depth], totals[i]);
  }
  for (int i = 0; i < 4; ++i) result[i * p.columns] = T{} + totals[i];
}

template <class T>
ISOBIT_WITH_FMA [[gnu::flatten]] void multiply(const SmallProduct& p, const void* left, const void* right,
                                               void* result) {
  const T* const b = static_cast<const T*>(right);
  std::int64_t i = 0;
  for (; (p.columns < 4 || p.right_column != 1) && p.depth <= chunk_terms && i + 4 <= p.rows; i += 4) {
    for (std::int64_t j = 0; j < p.columns; ++j)
      four_rows(p, static_cast<const T*>(left) + i * p.left_row, b + j * p.right_column,
                static_cast<T*>(result) + i * p.columns + j);
  }
  for (; i < p.rows; ++i) {
    const T* const a = static_cast<const T*>(left) + i * p.left_row;
    T* const row = static_cast<T*>(result) + i * p.columns;
    std::int64_t j = 0;
    if (p.right_column == 1 && p.depth <= group_terms) {
      for (; j + 16 <= p.columns; j += 16) columns<16>(p, a, b + j, row + j);
      for (; j + 4 <= p.columns; j += 4) columns<4>(p, a, b + j, row + j);
    }
    for (; j < p.columns; ++j) row[j] = dot(p, a, b + j * p.right_column);
  }
}

}  // namespace

bool LoopMode::is_default() { return has_default_float_mode(); }

bool has_loops() { return host_target().missing.empty(); }

Loop find_loop(std::string_view function, DType dtype) {
  if (function == "copy") {
    return std::array{copy<std::uint8_t>, copy<std::uint16_t>, copy<std::uint32_t>, copy<std::uint64_t>,
                      copy<std::array<std::uint64_t, 2>>}[std::countr_zero(itemsize(dtype))];
  }
  switch (dtype) {
    case bool_:
    case uint8: return real_loop<std::uint8_t>(function);
    case int32: return real_loop<std::int32_t, std::uint32_t>(function);
    case uint32: return real_loop<std::uint32_t>(function);
    case int64: return real_loop<std::int64_t, std::uint64_t>(function);
    case uint64: return arithmetic_loop<std::uint64_t>(function);
    case float32: return real_loop<float>(function);
    case float64: return real_loop<double>(function);
    case complex64: return arithmetic_loop<Pair<float>>(function);
    case complex128: return arithmetic_loop<Pair<double>>(function);
    default: return nullptr;
  }
}

Loop find_conversion(DType from, DType to) {
  switch (to) {
    case int64: return conversion_to<std::int64_t>(from);
    case float32: return conversion_to<float>(from);
    case float64: return conversion_to<double>(from);
    case complex128: return conversion_to<Pair<double>>(from);
    case int32: return from == int64 ? convert<std::int64_t, std::int32_t> : nullptr;
    default: return nullptr;
  }
}

ProductLoop find_product_loop(DType dtype) {
  switch (dtype) {
    case int64: return multiply<std::uint64_t>;
    case float32: return multiply<float>;
    case float64: return multiply<double>;
    case complex64: return multiply<Pair<float>>;
    case complex128: return multiply<Pair<double>>;
    default: return nullptr;
  }
}

}  // namespace isobit::backend::cpu
