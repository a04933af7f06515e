#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <isobit/device.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// What a result promises about its bits. An array records the mode that it was built under.
enum class Numerics : std::uint8_t {
  standard,      ///< The same bits on every device, but for 16-bit products on tensor cores and what only LAPACK has.
  reproducible,  ///< The same bits with no exception: it uses no tensor cores for 16 bits, and what cannot throws.
  fast,          ///< Bits may differ between devices, and between fused and unfused code.
  hopper,        ///< The bits that `standard` gives on an H100: a CPU imitates its tensor cores, slowly.
};

/// "standard", "reproducible", "fast" or "hopper".
std::string_view name(Numerics mode);

/// The mode that `name(mode)` calls `text`.
Numerics parse_numerics(std::string_view text);

/// This thread's mode: that of the innermost NumericsScope, else the process's default.
Numerics current_numerics();

/// Sets the mode of every thread that is in no NumericsScope. At first it is `ISOBIT_NUMERICS`, else `standard`.
void set_default_numerics(Numerics mode);

/// Sets this thread's mode until the scope ends.
class NumericsScope {
 public:
  /// Enters `mode`.
  explicit NumericsScope(Numerics mode);
  ~NumericsScope();
  /// It cannot be copied.
  NumericsScope(const NumericsScope&) = delete;
  /// Nor assigned to.
  NumericsScope& operator=(const NumericsScope&) = delete;

 private:
  std::optional<Numerics> outer_;
};

/// Counts of the work done since the process started, and of the memory held now.
struct Stats {
  std::int64_t compiles = 0;        ///< Kernels compiled.
  std::int64_t disk_hits = 0;       ///< Kernels loaded from the disk cache.
  std::int64_t launches = 0;        ///< Kernels run, the interpreted ones included.
  std::int64_t interpreted = 0;     ///< Kernels run by the interpreter.
  std::int64_t bytes_in_use = 0;    ///< Memory that arrays hold.
  std::int64_t peak_bytes = 0;      ///< The most that `bytes_in_use` has been since `reset_peak_bytes`.
  std::int64_t pooled_bytes = 0;    ///< Unused memory that is kept for reuse.
  std::int64_t graph_launches = 0;  ///< CUDA graphs launched: for captured calls, loops and repeated evaluations.
};

/// The counts of all open devices, added up.
Stats stats();

/// The counts of one device.
Stats stats(const Device& device);

/// Lowers every device's `peak_bytes` to its `bytes_in_use`.
void reset_peak_bytes();

/// The threads that "cpu" computes on: `ISOBIT_THREADS`, else the cores that the process may use. The ranks of
/// one machine share its cores.
int thread_count();

/// Sets the threads that "cpu" computes on, the calling one included. The bits of what BLAS and LAPACK compute may
/// depend on it, and those of nothing else.
void set_thread_count(int count);

/// Says that this thread may call `std::exit` while other threads use isobit. Exit then waits for the compilers and
/// drivers that they are in. The thread that loaded the library, which in C++ is the main one, need not say so.
void expect_exit();

/// The state of the disk cache of compiled kernels.
struct CacheInfo {
  std::string directory;         ///< `ISOBIT_CACHE_DIR`, else `isobit` in the XDG cache. With no `HOME`, none.
  std::int64_t entries = 0;      ///< Kernels stored.
  std::int64_t bytes = 0;        ///< Their size.
  std::int64_t limit_bytes = 0;  ///< The size past which the least recently used ones are removed.
};

/// Looks at the disk cache.
CacheInfo cache_info();

/// Removes every kernel from the disk cache, and no other file.
void clear_cache();

/// The library's version, such as "0.2.0".
std::string_view version();

}  // namespace isobit
#pragma GCC visibility pop
