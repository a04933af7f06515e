// OpenBLAS, loaded at first use. Its Fortran interface needs no header, and spares the copies and scans of LAPACKE.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "backend/shared_library.hpp"
#include "core/types.hpp"

namespace isobit::backend::cpu {

/// Room for one of Fortran's integers, which have 32 bits in some builds and 64 in others. The processor is
/// little-endian, so either build reads one of these rightly, and what it writes is in the low half.
using FortranInteger = std::int64_t;

/// A Fortran routine, which takes everything by address.
class Fortran {
 public:
  explicit Fortran(void (*address)()) : address_(address) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    // The lengths of a routine's strings follow its arguments, and none here has more than four.
    using Length = std::size_t;
    using Function = void(decltype(passed(arguments))..., Length, Length, Length, Length);
    reinterpret_cast<Function*>(address_)(passed(arguments)..., 1, 1, 1, 1);
  }

 private:
  /// An `int` becomes a temporary, which lasts until the routine returns.
  static const void* passed(const FortranInteger& number) { return &number; }
  static const void* passed(const void* memory) { return memory; }

  void (*address_)();
};

class OpenBlas {
 public:
  /// Throws a DeviceError if it is not installed, and a MemoryError if the process has no room for it.
  static OpenBlas& get();

  /// The routine whose name follows the letter of `dtype`.
  Fortran routine(DType dtype, std::string_view name) const;
  std::string description() const;
  /// Whether it has kernels for the widest vectors of this processor, which an old build may not know.
  bool suits_processor() const { return suits_processor_; }
  /// Whether the elements of its arrays of integers have 64 bits, and not 32.
  bool has_wide_integers() const { return has_wide_integers_; }

  /// Calls `run(first, end)` on ranges that cover `count` entries of `work` operations each. Either the ranges run on
  /// isobit's threads or OpenBLAS gets as many of its own, but never both. It takes fewer where memory is short.
  void spread(std::int64_t count, double work, const std::function<void(std::int64_t, std::int64_t)>& run);

 private:
  /// What a build puts around each public name, so that it can share a process with another.
  struct Affixes {
    std::string prefix;
    std::string suffix;
  };
  /// The values of `openblas_get_parallel`.
  enum class Threading : std::uint8_t { none, pthreads, openmp };
  class ThreadSetting;

  OpenBlas();
  static Affixes affixes_of(const SharedLibrary& library);
  std::string affixed(std::string_view name) const { return affixes_.prefix + std::string(name) + affixes_.suffix; }
  void map_buffers(int count) const;
  bool make_room(int team, int callers);

  SharedLibrary library_;
  Affixes affixes_ = affixes_of(library_);
  const char* (*config_)() = library_[affixed("openblas_get_config").c_str()];
  const char* (*core_)() = library_[affixed("openblas_get_corename").c_str()];
  int (*parallel_)() = library_[affixed("openblas_get_parallel").c_str()];
  int (*threads_)() = library_[affixed("openblas_get_num_threads").c_str()];
  void (*set_threads_)(int) = library_[affixed("openblas_set_num_threads").c_str()];
  void* (*take_buffer_)(int) = library_.if_present("blas_memory_alloc");
  void (*return_buffer_)(void*) = library_.if_present("blas_memory_free");
  int (*stop_threads_)() = library_.if_present("blas_thread_shutdown_");
  int (*openmp_threads_)() = library_.if_present("omp_get_max_threads");
  void (*set_openmp_threads_)(int) = library_.if_present("omp_set_num_threads");

  Threading threading_ = static_cast<Threading>(parallel_());
  int generation_;
  int most_threads_ = 1;
  bool shares_buffers_ = true;  ///< False in a build where each thread has its own.
  bool has_wide_integers_ = false;
  bool suits_processor_ = false;

  /// The largest team of its own threads, and the most callers at once, that it has the threads and the buffers for.
  int ready_team_ = 1;
  int ready_callers_ = 1;
  /// A fork stops its threads, and the next call starts them again.
  bool are_threads_stopped_ = false;
};

}  // namespace isobit::backend::cpu
