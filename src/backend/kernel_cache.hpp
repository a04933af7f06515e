#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/hash.hpp"

namespace isobit::backend {

/// Code that is ready to run. Each back end knows its own kind.
class Kernel {
 public:
  virtual ~Kernel() = default;

  bool is_compiled = true;
  std::size_t bytes = 0;  ///< Of memory that unloading it would free; 0 if it is never to be unloaded.
};

using KernelRef = std::shared_ptr<const Kernel>;

/// The kernels of one device, in memory and on disk. Those that can be unloaded are, once they take too much memory.
class KernelCache {
 public:
  struct Recipe {
    /// Whatever decides the machine code besides the key: the compiler's version, its flags and the exact target.
    std::string_view target;
    /// Makes the bytes that the disk cache stores. If it is empty, the kernel is neither compiled nor stored.
    std::function<std::string()> compile;
    /// Makes the kernel from those bytes.
    std::function<std::unique_ptr<Kernel>(std::string_view)> load;
  };

  KernelCache();

  KernelRef find(const Hash& key);

  /// Finds, loads or compiles a kernel. Threads that want the same one wait for the first; no lock is held meanwhile.
  KernelRef get(const Hash& key, const Recipe& recipe);

  std::int64_t compiles() const { return compiles_; }
  std::int64_t disk_hits() const { return disk_hits_; }

 private:
  struct KeyHash {
    std::size_t operator()(const Hash& key) const noexcept { return key.low; }
  };
  struct Entry {
    KernelRef kernel;
    std::uint64_t last_use = 0;
    int claimed_in = -1;  // The fork generation of the thread that is making it.
  };

  std::unique_ptr<Kernel> load_stored(const Hash& disk_key, const Recipe& recipe);
  std::unique_ptr<Kernel> make(const Hash& key, const Recipe& recipe);

  void unload_older_half();

  std::mutex mutex_;
  std::uint64_t uses_ = 0;
  std::size_t bytes_ = 0;
  std::atomic<int> finished_ = 0;  // Counts attempts, for waiting on. A condition variable would not survive a fork.
  std::unordered_map<Hash, Entry, KeyHash> entries_;
  std::atomic<std::int64_t> compiles_ = 0;
  std::atomic<std::int64_t> disk_hits_ = 0;
};

}  // namespace isobit::backend
