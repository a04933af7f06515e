#include "backend/pool.hpp"

#include <algorithm>
#include <bit>

#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend {
namespace {

/// Eight sizes an octave waste at most an eighth, and let arrays of similar sizes share blocks.
Block rounded_up(const Block& form) {
  if (form.width != 0) return form;
  const std::size_t bytes = form.bytes;
  const std::size_t step = std::max<std::size_t>(256, std::bit_floor(bytes) / 8);
  return {std::max((bytes + step - 1) / step * step, step)};
}

}  // namespace

Buffer::~Buffer() {
  if (pool_ != nullptr) pool_->release(block_, form_, !is_shared_ || pool_->allocator_.is_synchronous());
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
  const Block whole = rounded_up(form);
  const std::lock_guard lock(mutex_);
  void* block = nullptr;
  if (const auto found = unused_.find(whole); found != unused_.end() && !found->second.empty()) {
    block = found->second.back();
    found->second.pop_back();
    pooled_ -= whole.bytes;
  } else {
    block = new_block(whole);
  }
  if (block == nullptr) {
    fail<MemoryError>("device \"{}\": out of memory for {} bytes, with {} in use and a limit of {}; free some arrays{}",
                      device_, form.bytes, in_use_, memory_limit(),
                      memory_limit() < memory_bytes_ ? " or raise the memory limit" : "");
  }
  in_use_ += form.bytes;
  peak_ = std::max(peak_, in_use_);
  return std::make_shared<Buffer>(*this, block, form);
}

void* Pool::new_block(const Block& form) {
  const std::size_t size = form.bytes;
  const auto allocated = [&] {
    return form.width != 0 ? allocator_.allocate_texture(form) : allocator_.allocate_block(size);
  };
  if (held_ - pooled_ + size > memory_limit()) return nullptr;
  shrink_to(memory_limit() - (held_ - pooled_ + size));
  void* block = allocated();
  if (block == nullptr) {
    shrink_to(0);
    block = allocated();
  }
  if (block != nullptr) held_ += size;
  return block;
}

void Pool::release(void* block, const Block& form, bool reusable) noexcept {
  const Block whole = rounded_up(form);
  const std::size_t size = whole.bytes;
  const std::lock_guard lock(mutex_);
  in_use_ -= form.bytes;
  if (!reusable || size > pool_limit_ || held_ > memory_limit()) {
    allocator_.free_block(block, size);
    held_ -= size;
    return;
  }
  shrink_to(pool_limit_ - size);
  unused_[whole].push_back(block);
  pooled_ += size;
}

void Pool::shrink_to(std::size_t bytes) noexcept {
  for (auto& [form, blocks] : unused_) {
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
