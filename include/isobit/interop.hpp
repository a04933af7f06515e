#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

// `memory` is what the device works on: a host pointer on "cpu" and "interp", a device pointer on CUDA, and on OpenCL a
// `cl_mem` of the device's context.

/// The options of `borrow`.
struct BorrowOptions {
  std::vector<std::int64_t> strides = {};  ///< In bytes, of any sign and alignment; by default row-major with no gaps.
  std::int64_t offset = 0;                 ///< The bytes from `memory` to the element whose indices are all 0.
  std::optional<Device> device = {};       ///< By default "cpu".
  /// Called once, on any thread, when no array and no work needs the memory any more. It must not throw. If `borrow`
  /// throws, it has been called.
  std::function<void()> release = {};
  Flag big_endian = false;  ///< Whether each number, or each part of a complex one, starts with its highest byte.
};

/// An array that reads the caller's memory, with no copy, and never writes it. The memory must not change until it is
/// released, and on a GPU what wrote it must be done, or ahead in the device's own queue.
Array borrow(const void* memory, const Shape& shape, DType dtype, const BorrowOptions& options = {});

/// The options of `eval_into`.
struct EvalIntoOptions {
  std::vector<std::int64_t> strides = {};  ///< In bytes, and multiples of the element's size; by default row-major.
  std::int64_t offset = 0;                 ///< The bytes from `memory` to the element whose indices are all 0.
};

/// Enqueues computing `x` straight into the caller's memory on its device, and leaves the gaps as they are. The work is
/// done once `x.device().synchronize()` returns. The memory must not overlap any that `x` has borrowed.
void eval_into(const Array& x, void* memory, const EvalIntoOptions& options = {});

/// The options of `lend`.
struct LendOptions {
  /// The `CUstream` that will read the memory, which is made to wait for it. Without one, `lend` itself waits.
  std::optional<void*> stream = {};
};

/// An array's own memory, for others to read. isobit never writes it again.
struct Loan {
  const void* memory = nullptr;            ///< Null for an empty array.
  std::int64_t offset = 0;                 ///< The bytes from `memory` to the element whose indices are all 0.
  std::vector<std::int64_t> strides = {};  ///< In bytes, and never negative.
  std::shared_ptr<void> owner = {};        ///< Keeps the memory alive, whatever becomes of the array.
  bool copied = false;                     ///< Whether the elements had to be moved first.
};

/// Evaluates `x` and hands out its memory. Only a view that runs backwards or repeats elements is copied first.
Loan lend(const Array& x, const LendOptions& options = {});

/// Has `check` called between the kernels of an evaluation or a replay, on its thread and under no lock; null for none.
/// What it throws ends the call, which may be any that adds to a long graph, and the arrays can be evaluated again.
void set_interrupt_check(void (*check)());

// Each call of these two makes another device, with a name such as "cuda:0+1", that lasts until exit.

/// A device that enqueues in the caller's `CUstream` and allocates in its context, which must both outlive its use.
/// A default stream is that of the current context.
Device adopt_cuda_stream(void* stream);

/// A device that enqueues in the caller's in-order `cl_command_queue`, which it retains, and allocates in its context.
Device adopt_opencl_queue(void* queue);

}  // namespace isobit
#pragma GCC visibility pop
