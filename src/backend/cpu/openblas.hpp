// OpenBLAS, loaded at first use. Its Fortran interface needs no header, and spares the copies and scans of LAPACKE.
#pragma once

#include <complex>
#include <functional>
#include <string>

#include "backend/shared_library.hpp"
#include "core/types.hpp"

namespace isobit::backend::cpu {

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
  static const void* passed(const int& number) { return &number; }
  static const void* passed(const void* memory) { return memory; }

  void (*address_)();
};

class OpenBlas {
 public:
  /// Throws a DeviceError if it is not installed.
  static const OpenBlas& get();

  /// The routine whose name follows the letter of `dtype`.
  Fortran routine(DType dtype, std::string_view name) const;
  std::string description() const;
  /// Whether it has kernels for the widest vectors of this processor, which an old build may not know.
  bool suits_processor() const { return suits_processor_; }

  /// Calls `run(first, end)` on ranges that cover `count` entries of `work` operations each. Either the ranges run on
  /// isobit's threads or OpenBLAS gets as many of its own, but never both.
  void spread(std::int64_t count, double work, const std::function<void(std::int64_t, std::int64_t)>& run) const;

 private:
  OpenBlas();

  SharedLibrary library_;
  const char* (*config_)() = library_["openblas_get_config"];
  const char* (*core_)() = library_["openblas_get_corename"];
  int (*threads_)() = library_["openblas_get_num_threads"];
  void (*set_threads_)(int) = library_["openblas_set_num_threads"];
  bool suits_processor_;
};

}  // namespace isobit::backend::cpu
