#include "backend/pool.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend {
namespace {

/// The sizes of block that can hold `form`, the better one first. Eight sizes an octave waste at most an eighth, and
/// let arrays of similar sizes share blocks. The other is for when that eighth is too much.
std::array<Block, 2> blocks_for(const Block& form, std::size_t largest) {
  if (form.width != 0) return {form, form};
  constexpr std::size_t least = 256;
  const auto rounded_up = [&](std::size_t step) {
    return Block{std::min(std::max((form.bytes + step - 1) / step * step, step), largest)};
  };
  return {rounded_up(std::max(least, std::bit_floor(form.bytes) / 8)), rounded_up(least)};
}

}  // namespace

Buffer::~Buffer() {
  if (pool_ != nullptr) pool_->release(*this);
}

Pool::Pool(Allocator& allocator, std::string device, std::size_t memory_bytes)
    : allocator_(allocator),
      device_(std::move(device)),
      memory_bytes_(memory_bytes),
      memory_limit_(memory_bytes),
      pool_limit_(memory_bytes / 4) {
  hold_across_fork(mutex_, LockOrder::innermost);
}

BufferRef Pool::allocate(const Block& form) {
  // NVIDIA's OpenCL gives blocks far above its own ceiling, so a driver is asked even for those.
  const std::size_t ceiling = allocator_.largest_block().bytes;
  const std::size_t largest = form.bytes <= ceiling ? std::min(ceiling, memory_bytes_) : memory_bytes_;
  const std::array<Block, 2> wholes = blocks_for(form, largest);
  const std::lock_guard lock(mutex_);
  if (form.bytes > largest) refuse(form.bytes, form.bytes);
  free_retired();
  for (const auto source : {&Pool::unused_block, &Pool::new_block}) {
    for (const Block& whole : wholes) {
      if (void* block = (this->*source)(whole)) {
        in_use_ += form.bytes;
        peak_ = std::max(peak_, in_use_);
        return std::make_shared<Buffer>(*this, block, form, whole.bytes);
      }
    }
  }
  refuse(form.bytes, wholes.back().bytes);
}

void Pool::refuse(std::size_t bytes, std::size_t whole_bytes) const {
  const auto cause = [&]() -> std::string {
    const Allocator::Ceiling ceiling = allocator_.largest_block();
    if (bytes > ceiling.bytes && ceiling.bytes <= memory_bytes_) {
      return fmt::format("as its largest allocation ({}) is {} bytes; use smaller arrays or another device",
                         ceiling.name, ceiling.bytes);
    }
    if (bytes > memory_bytes_)
      return fmt::format("as it has only {} in all; use smaller arrays or another device", memory_bytes_);
    if (whole_bytes > memory_limit())
      return fmt::format("as its memory limit is {}; use smaller arrays or raise the memory limit", memory_limit());
    if (held_ - pooled_ + whole_bytes > memory_limit()) {
      return fmt::format("with {} in use and a limit of {}; free some arrays{}", in_use_, memory_limit(),
                         memory_limit() < memory_bytes_ ? " or raise the memory limit" : "");
    }
    return fmt::format(
        "though arrays use only {} of its {}: other programs or libraries hold the rest, or this process has a limit; "
        "{}make room there",
        in_use_, memory_bytes_, in_use_ >= bytes ? "free some arrays or " : "");
  };
  fail<MemoryError>(R"(device "{}": out of memory for {} bytes, {})", device_, bytes, cause());
}

void* Pool::unused_block(const Block& form) {
  const auto found = unused_.find(form);
  if (found == unused_.end() || found->second.blocks.empty()) return nullptr;
  Shelf& shelf = found->second;
  shelf.last_request = ++requests_;
  void* block = shelf.blocks.back();
  shelf.blocks.pop_back();
  pooled_ -= form.bytes;
  most_busy_ = std::max(most_busy_, held_ - pooled_);
  return block;
}

/// Before a new block is taken, those of the sizes that were wanted longest ago go, until the pool is near the most
/// that has been in use. A loop that needs more than that asks for them again, and the pool then grows by so much.
void Pool::free_stale(const Block& wanted) {
  constexpr std::size_t slack = std::size_t{16} << 20;
  Shelf& own = unused_[wanted];
  own.last_request = ++requests_;
  if (own.freed != 0) {
    --own.freed;
    regretted_ += wanted.bytes;
  }
  most_busy_ = std::max(most_busy_, held_ - pooled_ + wanted.bytes);
  while (held_ + wanted.bytes > most_busy_ + most_busy_ / 4 + regretted_ + slack) {
    auto& [form, shelf] = *std::ranges::min_element(
        unused_, {}, [](const auto& it) { return it.second.blocks.empty() ? UINT64_MAX : it.second.last_request; });
    if (shelf.blocks.empty()) return;
    allocator_.free_block(shelf.blocks.back(), form.bytes);
    shelf.blocks.pop_back();
    ++shelf.freed;
    pooled_ -= form.bytes;
    held_ -= form.bytes;
  }
}

void* Pool::new_block(const Block& form) {
  const std::size_t size = form.bytes;
  const auto allocated = [&] {
    return form.width != 0 ? allocator_.allocate_texture(form) : allocator_.allocate_block(size);
  };
  if (held_ - pooled_ + size > memory_limit()) return nullptr;
  shrink_to(memory_limit() - (held_ - pooled_ + size));
  free_stale(form);
  void* block = allocated();
  if (block == nullptr) {
    shrink_to(0);
    block = allocated();
  }
  if (block != nullptr) held_ += size;
  return block;
}

void Pool::release(const Buffer& buffer) noexcept {
  const std::size_t size = buffer.whole_bytes_;
  const std::lock_guard lock(mutex_);
  in_use_ -= buffer.bytes();
  const bool may_be_read = buffer.is_shared() && !allocator_.is_synchronous();
  if ((may_be_read && !allocator_.blocks_to_free()) || size > pool_limit_ || held_ > memory_limit()) {
    allocator_.free_block(buffer.block(), size);
    held_ -= size;
    return;
  }
  shrink_to(pool_limit_ - size);
  if (may_be_read) {
    retired_.emplace_back(buffer.block(), size);
  } else {
    unused_[{size, buffer.form().width, buffer.form().height}].blocks.push_back(buffer.block());
  }
  pooled_ += size;
}

void Pool::free_retired() noexcept {
  for (const auto& [block, size] : retired_) {
    allocator_.free_block(block, size);
    pooled_ -= size;
    held_ -= size;
  }
  retired_.clear();
}

void Pool::shrink_to(std::size_t bytes) noexcept {
  if (pooled_ <= bytes) return;
  free_retired();
  for (auto& [form, shelf] : unused_) {
    std::vector<void*>& blocks = shelf.blocks;
    const std::size_t size = form.bytes;
    for (; pooled_ > bytes && !blocks.empty(); blocks.pop_back()) {
      allocator_.free_block(blocks.back(), size);
      pooled_ -= size;
      held_ -= size;
    }
    if (pooled_ <= bytes) return;
  }
}

void Pool::trim() {
  const std::lock_guard lock(mutex_);
  shrink_to(0);
  unused_.clear();
  most_busy_ = regretted_ = 0;
}

void Pool::trim_lent() {
  const std::lock_guard lock(mutex_);
  free_retired();
}

void Pool::set_memory_limit(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  memory_limit_ = bytes == 0 ? memory_bytes_ : std::min(bytes, memory_bytes_);
  shrink_to(memory_limit() - std::min(memory_limit(), held_ - pooled_));
}

void Pool::set_pool_limit(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  pool_limit_ = bytes;
  shrink_to(bytes);
}

void Pool::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = in_use_;
}

Pool::Usage Pool::usage() const {
  const std::lock_guard lock(mutex_);
  return {static_cast<std::int64_t>(in_use_), static_cast<std::int64_t>(peak_), static_cast<std::int64_t>(pooled_)};
}

}  // namespace isobit::backend
