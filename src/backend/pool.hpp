// Memory is reused without waiting for the device: its one queue runs the last use of a block before the next.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace isobit::backend {

/// Where a Pool gets its blocks.
class Allocator {
 public:
  /// A pointer or a handle; null if there is no room.
  virtual void* allocate_block(std::size_t bytes) = 0;
  /// Waits for all that may still use the block.
  virtual void free_block(void* block, std::size_t bytes) noexcept = 0;
  /// Whether work is done when the call that starts it returns.
  virtual bool is_synchronous() const = 0;

 protected:
  ~Allocator() = default;
};

class Pool;

/// A block of device memory, which goes back to its pool, or to another program.
class Buffer {
 public:
  Buffer(Pool& pool, void* block, std::size_t bytes) : pool_(&pool), block_(block), bytes_(bytes) {}
  /// Foreign memory, which lasts as long as `keeper`.
  Buffer(void* block, std::size_t bytes, std::shared_ptr<void> keeper)
      : block_(block), bytes_(bytes), keeper_(std::move(keeper)), is_shared_(true) {}
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// A host pointer, a CUDA pointer or a `cl_mem`.
  void* block() const { return block_; }
  std::size_t bytes() const { return bytes_; }

  /// Whether another program may read it, even after the last reference is gone: a GPU's reads are only enqueued.
  bool is_shared() const { return is_shared_; }
  void lend() { is_shared_ = true; }

 private:
  Pool* pool_ = nullptr;
  void* block_;
  std::size_t bytes_;
  std::shared_ptr<void> keeper_;
  std::atomic<bool> is_shared_ = false;
};

using BufferRef = std::shared_ptr<Buffer>;

class Pool {
 public:
  struct Usage {
    std::int64_t in_use = 0;
    std::int64_t peak = 0;
    std::int64_t pooled = 0;
  };

  Pool(Allocator& allocator, std::string device, std::size_t memory_bytes);

  /// Throws a MemoryError if there is no room even with the pool emptied.
  BufferRef allocate(std::size_t bytes);
  void trim();
  std::size_t memory_limit() const { return memory_limit_.load(std::memory_order_relaxed); }
  void set_memory_limit(std::size_t bytes);
  void set_pool_limit(std::size_t bytes);
  void reset_peak();
  Usage usage() const;

 private:
  friend class Buffer;
  void release(void* block, std::size_t bytes, bool reusable) noexcept;
  void* new_block(std::size_t size);
  void shrink_to(std::size_t bytes) noexcept;

  Allocator& allocator_;
  std::string device_;
  std::size_t memory_bytes_;
  mutable std::mutex mutex_;
  std::unordered_map<std::size_t, std::vector<void*>> unused_;
  std::atomic<std::size_t> memory_limit_;
  std::size_t pool_limit_;
  std::size_t held_ = 0;  // Whole blocks, in use or pooled.
  std::size_t pooled_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace isobit::backend
