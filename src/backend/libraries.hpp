// The routines that a device may have from its vendor. They are enqueued under the queue's mutex, like kernels.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include <isobit/control.hpp>
#include <isobit/error.hpp>

#include "backend/exit.hpp"
#include "kernels/convolution/convolution.hpp"
#include "kernels/product/product.hpp"

namespace isobit::backend {

class Library {
 public:
  virtual ~Library() = default;
  /// Its name and version, and what else its speed depends on.
  virtual std::string description() const = 0;
};

/// BLAS, which only `Numerics::fast` calls.
class Blas : public Library {
 public:
  /// Whether it can multiply these where they lie, and is quicker at that than the generated kernel.
  virtual bool takes(const kernels::Product& product) const = 0;
  virtual void multiply(const kernels::Product& product, const void* left, const void* right, void* result) = 0;
};

/// The 1 that BLAS scales elements of `dtype` by.
const void* one_of(DType dtype);

/// A factor as BLAS's column-major routines take it.
struct BlasOperand {
  bool along_depth;  ///< Neighbours in memory differ in depth.
  int leading;
};

/// The left factor and the right one, if BLAS's 32-bit sizes and its one unit stride can describe them.
std::optional<std::array<BlasOperand, 2>> blas_operands(const kernels::Product& product);

/// Where the two factors of product number `entry` start, in elements.
std::array<std::int64_t, 2> factor_offsets(const kernels::Product& product, std::int64_t entry);

/// One LAPACK routine on each of a batch of packed column-major matrices. The comments list its slabs.
struct Factoring {
  enum class Kind : std::uint8_t {
    lu,                ///< The matrix, in place; int64 pivots that count from 1.
    cholesky,          ///< The matrix, whose lower triangle is replaced; int32 info.
    triangular_solve,  ///< The triangle, which is only read; `others` right-hand sides, in place.
    qr,                ///< The matrix, in place; the reflectors' factors.
    orthogonal,        ///< `others` such factors, which are only read; the reflectors, which become Q.
    svd,   ///< The tall matrix, as scratch; values; info; unless `others` is 0, so many columns of U, and V'.
    eigh,  ///< The matrix, which becomes the vectors unless `others` is 0; values; info.
    eig,   ///< The matrix, as scratch; complex values; info; unless `others` is 0, LAPACK's packed vectors.
  };

  Kind kind;
  DType dtype;
  std::int64_t batch;
  int rows;
  int columns;
  int others = 0;
  bool lower = true;  ///< These three describe a triangle.
  bool unit_diagonal = false;
  bool transposed = false;
};

/// An argument of a Factoring, with one piece for each matrix.
struct Slab {
  void* block;
  std::size_t piece_bytes;

  void* operator[](std::int64_t entry) const { return static_cast<char*>(block) + entry * piece_bytes; }
};

/// LAPACK.
class Solver : public Library {
 public:
  /// Whether it can, and is quicker than the generated kernel if there is one.
  virtual bool takes(const Factoring& request) const = 0;
  /// Whether it would now compute elements of `dtype` in less than their precision, and cannot be told not to.
  virtual bool loses_precision(DType /*dtype*/) const { return false; }
  /// Whether this SVD gives all of U, and V where LAPACK gives its conjugate transpose.
  virtual bool gives_v(const Factoring& /*request*/) const { return false; }
  virtual void factor(const Factoring& request, std::span<const Slab> slabs) = 0;
};

/// An unscaled Fourier transform of the middle axes of a packed array of shape `(outer, lengths..., inner)`.
struct Transform {
  enum class Kind : std::uint8_t { forward, backward, from_real, to_real };

  Kind kind;
  DType dtype;  ///< The complex type.
  std::int64_t outer;
  Shape lengths;  ///< One to three. For a real transform these are the real array's, and `inner` is 1.
  std::int64_t inner = 1;

  auto operator<=>(const Transform&) const = default;
};

class FftLibrary : public Library {
 public:
  /// Whether it should be given an axis of this length.
  virtual bool takes(std::int64_t length) const = 0;
  /// `outer` or `inner` is 1. A transform to real numbers may overwrite its source.
  virtual void transform(const Transform& request, void* source, void* destination) = 0;
};

/// cuDNN.
class Convolver : public Library {
 public:
  virtual bool takes(DType dtype) const = 0;
  /// The padding is even, and the weights have the images' layout. `rank` counts down the library's own list of ways,
  /// from the one that it expects to be quickest.
  virtual void convolve(const kernels::Convolution& convolution, int rank, const void* images, const void* weights,
                        void* result) = 0;
};

/// NCCL: bytes between the memories of the ranks' devices.
class Interconnect : public Library {
 public:
  /// Ranks that can reach each other.
  using Circle = void*;
  struct Invitation {
    std::array<char, 128> bytes;
  };
  struct Message {
    Circle circle;
    int peer;  ///< Within the circle.
    void* data;
    std::size_t bytes;
    bool is_send;
  };

  /// One rank makes it, and all join with it. Joining waits for the others, and needs no mutex.
  virtual Invitation invite() = 0;
  virtual Circle join(const Invitation& invitation, int rank, int size) = 0;
  /// Enqueues messages that proceed side by side.
  virtual void move(std::span<const Message> messages) = 0;
};

/// A library that is loaded at first use, and is then there or is not.
template <class Interface>
class OnDemand {
 public:
  /// Null if `load` threw a DeviceError, or a MemoryError, after which the next call tries again.
  Interface* get(const std::function<Interface*()>& load) try {
    std::call_once(once_, [&] {
      const LoadingHold hold;
      try {
        loaded_ = load();
      } catch (const DeviceError& failure) {
        absence_ = failure.what();
      }
    });
    return loaded_;
  } catch (const MemoryError&) {
    return nullptr;
  }
  const std::string& absence() const { return absence_; }

 private:
  std::once_flag once_;
  Interface* loaded_ = nullptr;
  std::string absence_;
};

/// The host's OpenBLAS, or a DeviceError that says what to install.
Blas& host_blas();
Solver& host_solver();

}  // namespace isobit::backend
