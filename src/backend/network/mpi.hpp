// MPI, loaded at first use. Open MPI, MPICH and the standard ABI of MPI 5 share their functions' signatures, but for
// the handles: pointers, or ints. Either travels in one register, so one word stands for both, and no header is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "backend/shared_library.hpp"

namespace isobit::backend {

class Mpi {
 public:
  using Handle = std::uintptr_t;

  /// The MPI that the process has loaded, else the launcher's. Nothing if this process is alone, and needs none.
  static std::optional<SharedLibrary> find();

  /// Starts MPI unless the program has, and makes a communicator of isobit's own. All ranks must.
  /// `before_finalize` is called at the start of `MPI_Finalize`, whoever calls that.
  Mpi(SharedLibrary library, void (*before_finalize)());

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool takes_any_thread() const { return thread_level_ == constants_.thread_multiple; }

  static constexpr int anyone = -1;
  /// These start a message of under 2 GiB, and return its request.
  Handle send(const void* data, std::size_t bytes, int peer, int tag) const;
  Handle receive(void* data, std::size_t bytes, int peer, int tag) const;
  /// Lets MPI make progress.
  bool is_done(Handle& request) const;

  /// Ends MPI, if isobit has started it.
  void finalize() const;
  /// Ends all ranks.
  [[noreturn]] void abort(int status) const;

 private:
  struct Constants {
    Handle world, self, byte, errors_return;
    int any_source, thread_multiple;
  };
  static Constants constants_of(const SharedLibrary& library);
  void check(int result) const;

  SharedLibrary library_;
  Constants constants_;
  int (*isend_)(const void*, int, Handle, int, int, Handle, Handle*) = library_["MPI_Isend"];
  int (*irecv_)(void*, int, Handle, int, int, Handle, Handle*) = library_["MPI_Irecv"];
  int (*test_)(Handle*, int*, void*) = library_["MPI_Test"];
  Handle communicator_ = 0;
  int rank_ = 0;
  int size_ = 1;
  int thread_level_ = 0;
  bool is_ours_ = false;
};

}  // namespace isobit::backend
