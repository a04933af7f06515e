// OpenBLAS maps a large buffer for each thread that works in it, and keeps it. If that fails it tries again for ever,
// and if a thread does not start it waits for it for ever. So it is only asked for what the system has just granted to
// us.
#include "backend/cpu/openblas.hpp"

#include <sched.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

#include <isobit/control.hpp>

#include "backend/cpu/target.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "backend/exit.hpp"
#include "backend/fork.hpp"
#include "backend/library_folders.hpp"
#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "core/room.hpp"
#include "core/settings.hpp"

namespace isobit::backend::cpu {
namespace {

/// BUFFER_SIZE on x86-64, and a little more. Some builds choose less.
constexpr std::size_t blas_buffer_bytes = std::size_t{129} << 20;
constexpr std::size_t blas_library_bytes = std::size_t{64} << 20;
/// For the tables that a threaded call allocates. It ends the process if it cannot.
constexpr std::size_t blas_table_bytes = std::size_t{16} << 20;

std::atomic<OpenBlas*> loaded_openblas = nullptr;

[[noreturn]] void refuse_for_lack_of_room(std::size_t bytes) {
  fail<MemoryError>(
      "OpenBLAS needs {} MiB of address space and room for its threads, which this process's limits do not leave; free "
      "some arrays or raise the limits (ulimit -v, -d and -u)",
      bytes >> 20);
}

/// Sets an environment variable until the scope ends.
class VariableScope {
 public:
  VariableScope(const char* name, const char* value) : name_(name), before_(environment(name)) {
    setenv(name, value, 1);
  }
  ~VariableScope() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }
  VariableScope(const VariableScope&) = delete;
  VariableScope& operator=(const VariableScope&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// The system's copy and those of scipy-openblas32, in the order of the folders.
std::vector<std::string> openblas_names() {
  std::vector<std::string> names;
  for (const std::filesystem::path& folder : library_folders()) {
    if (folder.empty()) names.emplace_back("libopenblas.so.0");
    for (const std::filesystem::path& file : entries_like(folder, "libscipy_openblas.so")) names.push_back(file);
  }
  return names;
}

/// It reads these variables as it loads, and offers no other way to set them in time.
SharedLibrary load_openblas() {
  // One buffer is the caller's, and an OpenMP build takes another at once.
  if (constexpr std::size_t least = blas_library_bytes + 2 * blas_buffer_bytes; !has_room(least))
    refuse_for_lack_of_room(least);
  // Its idle threads spin for 2^26 cycles, on the cores that the next kernel wants.
  std::optional<VariableScope> timeout;
  if (!environment("OPENBLAS_THREAD_TIMEOUT")) timeout.emplace("OPENBLAS_THREAD_TIMEOUT", "19");
  // It starts a thread for each core, which is only worth their buffers where there is room to spare.
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  std::optional<VariableScope> own_threads;
  std::optional<VariableScope> openmp_threads;
  if (!has_room(blas_library_bytes + 4 * blas_buffer_bytes * cores, cores - 1)) {
    own_threads.emplace("OPENBLAS_NUM_THREADS", "1");
    openmp_threads.emplace("OMP_NUM_THREADS", "1");
  }
  const DefaultFloatMode mode;  // Its threads inherit this.
  return {"ISOBIT_BLAS", openblas_names(), "install OpenBLAS (the package libopenblas0, or pip's scipy-openblas32)"};
}

}  // namespace

/// Gives OpenBLAS a number of threads until the scope ends. The application may use the same library, or the same
/// OpenMP, and gets its settings back.
class OpenBlas::ThreadSetting {
 public:
  ThreadSetting(const OpenBlas& blas, int threads)
      : blas_(blas),
        before_(blas.threads_()),
        openmp_before_(blas.openmp_threads_ != nullptr ? blas.openmp_threads_() : 0) {
    blas.set_threads_(threads);
  }
  ~ThreadSetting() {
    blas_.set_threads_(before_);
    if (blas_.set_openmp_threads_ != nullptr) blas_.set_openmp_threads_(openmp_before_);
  }
  ThreadSetting(const ThreadSetting&) = delete;
  ThreadSetting& operator=(const ThreadSetting&) = delete;

 private:
  const OpenBlas& blas_;
  int before_;
  int openmp_before_;
};

OpenBlas::Affixes OpenBlas::affixes_of(const SharedLibrary& library) {
  for (const char* prefix : {"", "scipy_"}) {
    for (const char* suffix : {"", "64_", "_64"}) {
      void (*found)() = library.if_present(fmt::format("{}openblas_get_config{}", prefix, suffix).c_str());
      if (found != nullptr) return {prefix, suffix};
    }
  }
  fail<DeviceError>("{} is not OpenBLAS, as it has no function openblas_get_config; set ISOBIT_BLAS to one that is",
                    environment("ISOBIT_BLAS").value_or("libopenblas.so.0"));
}

OpenBlas::OpenBlas() : library_(load_openblas()), generation_(fork_generation()) {
  // A build for one processor names it in capitals.
  const auto among = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return strcasecmp(name, core_()) == 0; });
  };
  // All its AArch64 kernels use NEON.
  suits_processor_ = !host_target().missing.empty() || host_target().vector_bytes == 16 ||
                     among({"SkylakeX", "Cooperlake", "SapphireRapids"}) ||
                     (host_target().vector_bytes < 64 && among({"Haswell", "Zen"}));

  const std::string config = config_();
  has_wide_integers_ = config.find("USE64BITINT") != std::string::npos;
  shares_buffers_ = config.find("USE_TLS") == std::string::npos;
  // It has buffers for only so many callers. A build without threads has no locks either.
  constexpr std::string_view limit = "MAX_THREADS=";
  if (const std::size_t at = config.find(limit); threading_ != Threading::none)
    most_threads_ = at == std::string::npos ? 64 : std::stoi(config.substr(at + limit.size()));
  ready_team_ = threads_();
  // Threads that it has just started may yet take any free buffer, and one must be left for the caller.
  const int wanted = has_room(ready_team_ * blas_buffer_bytes) ? ready_team_ : 1;
  if (!has_room(blas_buffer_bytes)) refuse_for_lack_of_room(blas_buffer_bytes);
  map_buffers(wanted);
}

OpenBlas& OpenBlas::get() {
  if (OpenBlas* blas = loaded_openblas) return *blas;
  const LoadingHold hold;
  const BetweenForks between_forks;
  if (loaded_openblas == nullptr) {
    loaded_openblas = new OpenBlas;
    // Its own handler stops its threads too, but is passed over by a fork that began before it was loaded.
    prepare_forks_with([] {
      OpenBlas& blas = *loaded_openblas;
      if (blas.threading_ != Threading::pthreads || blas.stop_threads_ == nullptr) return;
      blas.stop_threads_();
      blas.are_threads_stopped_ = true;
    });
  }
  return *loaded_openblas;
}

Fortran OpenBlas::routine(DType dtype, std::string_view name) const {
  const char letter = dtype == float32 ? 's' : dtype == float64 ? 'd' : dtype == complex64 ? 'c' : 'z';
  void (*address)() = library_[affixed(fmt::format("{}{}_", letter, name)).c_str()];
  return Fortran(address);
}

std::string OpenBlas::description() const {
  const std::string_view config = config_();
  return fmt::format("{} with {} kernels{}", config.substr(0, config.find(' ', config.find(' ') + 1)), core_(),
                     suits_processor_ ? "" : ", which are slow on this processor; update it or set OPENBLAS_CORETYPE");
}

/// Taking them all at once maps them now, before arrays can take the room.
void OpenBlas::map_buffers(int count) const {
  if (!shares_buffers_ || take_buffer_ == nullptr || return_buffer_ == nullptr) return;
  std::vector<void*> buffers(static_cast<std::size_t>(count));
  for (void*& buffer : buffers) buffer = take_buffer_(0);
  for (void* buffer : buffers) return_buffer_(buffer);
}

/// Whether it can run a `team` of its own threads, the caller included, and serve `callers` at once.
bool OpenBlas::make_room(int team, int callers) {
  const int new_threads = std::max(team - ready_team_, 0);
  const int new_buffers = new_threads + std::max(callers - ready_callers_, 0);
  const int starting = new_threads + (are_threads_stopped_ ? ready_team_ - 1 : 0);
  if (new_buffers == 0 && starting == 0 && team == 1) return true;
  // It never gives a buffer back, so more threads must leave the program as much as they take.
  if (!has_room(2 * blas_buffer_bytes * new_buffers + (team > 1 ? blas_table_bytes : 1), starting)) return false;
  ready_team_ += new_threads;
  ready_callers_ = std::max(callers, ready_callers_);
  are_threads_stopped_ = false;
  if (new_buffers != 0) map_buffers(starting + ready_callers_);
  return true;
}

void OpenBlas::spread(std::int64_t count, double work, const std::function<void(std::int64_t, std::int64_t)>& run) {
  constexpr double least_work = 1 << 18;
  const ExitHold hold;
  // Every caller holds a queue's mutex, so a fork never finds this one held.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const DefaultFloatMode mode;
  // GNU's OpenMP waits for ever, in the child of a fork, for the team that the parent had.
  const bool has_team = threading_ != Threading::openmp || generation_ == fork_generation();
  const int threads = std::min(thread_count(), most_threads_);
  const bool in_turn = count == 1 || (has_team && count < threads && work > 512 * least_work);
  const auto worth = static_cast<std::int64_t>(std::min(static_cast<double>(count) * (work + 1024) / least_work, 1e6));
  std::int64_t ranges = in_turn ? 1 : std::clamp<std::int64_t>(worth, 1, std::min<std::int64_t>(count, 4 * threads));

  // A small call gains less from a team than asking for room costs.
  int team = in_turn && has_team && work >= least_work ? threads : 1;
  auto callers = static_cast<int>(std::min<std::int64_t>(ranges, threads));
  while (!make_room(team, callers)) {
    if (team == 1 && callers == 1) refuse_for_lack_of_room(blas_buffer_bytes);
    team = (team + 1) / 2;
    callers = (callers + 1) / 2;
  }
  if (callers < thread_count()) ranges = callers;

  const ThreadSetting setting(*this, team);
  parallel_for(ranges, [&](std::int64_t i) {
    // OpenMP keeps a count for each thread, and OpenBLAS follows that.
    if (set_openmp_threads_ != nullptr) set_openmp_threads_(team);
    run(count * i / ranges, count * (i + 1) / ranges);
  });
}

}  // namespace isobit::backend::cpu
