// Memory is reused without waiting for the device: its one queue runs the last use of a block before the next.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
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
  /// A driver's limit on the size of one block.
  struct Ceiling {
    std::size_t bytes = SIZE_MAX;
    std::string_view name;  ///< What the driver's manual calls it.
  };

  virtual Ceiling largest_block() const { return {}; }
  /// A pointer or a handle; null if there is no room.
  virtual void* allocate_block(std::size_t bytes) = 0;
  /// The same, for an image, on a device that has them.
  virtual void* allocate_texture(const Block& /*form*/) { return nullptr; }
  /// The block lasts until all that may still use it is done.
  virtual void free_block(void* block, std::size_t bytes) noexcept = 0;
  /// Whether that makes the caller wait, and for other programs' queues too.
  virtual bool blocks_to_free() const { return false; }
  /// Whether work is done when the call that starts it returns.
  virtual bool is_synchronous() const = 0;

 protected:
  ~Allocator() = default;
};

class Pool;

/// A block of device memory, which goes back to its pool, or to another program.
class Buffer {
 public:
  /// The first part of a block of `whole_bytes`.
  Buffer(Pool& pool, void* block, const Block& form, std::size_t whole_bytes)
      : pool_(&pool), block_(block), form_(form), whole_bytes_(whole_bytes) {}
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
  friend class Pool;
  Pool* pool_ = nullptr;
  void* block_;
  Block form_;
  std::size_t whole_bytes_ = 0;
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
  /// Frees the blocks that were lent and then dropped.
  void trim_lent();
  std::size_t memory_limit() const { return memory_limit_.load(std::memory_order_relaxed); }
  void set_memory_limit(std::size_t bytes);
  void set_pool_limit(std::size_t bytes);
  void reset_peak();
  Usage usage() const;

 private:
  friend class Buffer;

  /// The unused blocks of one form.
  struct Shelf {
    std::vector<void*> blocks;
    std::uint64_t last_request = 0;
    std::size_t freed = 0;  // By `free_stale`.
  };

  void free_stale(const Block& wanted);
  void release(const Buffer& buffer) noexcept;
  void* unused_block(const Block& form);
  void* new_block(const Block& form);
  [[noreturn]] void refuse(std::size_t bytes, std::size_t whole_bytes) const;
  void free_retired() noexcept;
  void shrink_to(std::size_t bytes) noexcept;

  Allocator& allocator_;
  std::string device_;
  std::size_t memory_bytes_;
  mutable std::mutex mutex_;
  std::map<Block, Shelf> unused_;
  std::uint64_t requests_ = 0;
  std::size_t most_busy_ = 0;  // Whole blocks in use at once.
  std::size_t regretted_ = 0;  // Blocks that `free_stale` freed, and that were wanted again.
  /// Blocks that were lent, with their sizes. Another program's queue may still read them, so they are never reused.
  /// Freeing one waits for that queue, which the other program's deleter should not, so it is left to isobit's next
  /// allocation.
  std::vector<std::pair<void*, std::size_t>> retired_;
  std::atomic<std::size_t> memory_limit_;
  std::size_t pool_limit_;
  std::size_t held_ = 0;    // Whole blocks, in use or pooled.
  std::size_t pooled_ = 0;  // Unused or retired.
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace isobit::backend
