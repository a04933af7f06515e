// Memory is reused without waiting for the device: its one queue runs the last use of a block before the next.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace isobit::backend {

/// The form of a block: so many bytes, or a two-dimensional image whose texels are four floats.
struct Block {
  std::size_t bytes = 0;
  std::int64_t width = 0;  ///< In texels; 0 for plain memory.
  std::int64_t height = 0;

  auto operator<=>(const Block&) const = default;
};

/// Where a Pool gets its blocks.
class Allocator {
 public:
  /// A pointer or a handle; null if there is no room.
  virtual void* allocate_block(std::size_t bytes) = 0;
  /// The same, for an image, on a device that has them.
  virtual void* allocate_texture(const Block& /*form*/) { return nullptr; }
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
  Buffer(Pool& pool, void* block, const Block& form) : pool_(&pool), block_(block), form_(form) {}
  /// Foreign memory, which lasts as long as `keeper`.
  Buffer(void* block, std::size_t bytes, std::shared_ptr<void> keeper)
      : block_(block), form_{bytes}, keeper_(std::move(keeper)), is_shared_(true) {}
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// A host pointer, a CUDA pointer or a `cl_mem`.
  void* block() const { return block_; }
  std::size_t bytes() const { return form_.bytes; }
  const Block& form() const { return form_; }
  /// Whether another program owns it, and so may change it between calls.
  bool is_foreign() const { return pool_ == nullptr; }

  /// Whether another program may read it, even after the last reference is gone: a GPU's reads are only enqueued.
  bool is_shared() const { return is_shared_; }
  void lend() { is_shared_ = true; }

 private:
  Pool* pool_ = nullptr;
  void* block_;
  Block form_;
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
  BufferRef allocate(const Block& form);
  BufferRef allocate(std::size_t bytes) { return allocate(Block{bytes}); }
  void trim();
  std::size_t memory_limit() const { return memory_limit_.load(std::memory_order_relaxed); }
  void set_memory_limit(std::size_t bytes);
  void set_pool_limit(std::size_t bytes);
  void reset_peak();
  Usage usage() const;

 private:
  friend class Buffer;
  void release(void* block, const Block& form, bool reusable) noexcept;
  void* new_block(const Block& form);
  void shrink_to(std::size_t bytes) noexcept;

  Allocator& allocator_;
  std::string device_;
  std::size_t memory_bytes_;
  mutable std::mutex mutex_;
  std::map<Block, std::vector<void*>> unused_;
  std::atomic<std::size_t> memory_limit_;
  std::size_t pool_limit_;
  std::size_t held_ = 0;  // Whole blocks, in use or pooled.
  std::size_t pooled_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace isobit::backend
