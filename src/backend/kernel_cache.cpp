#include "backend/kernel_cache.hpp"

#include <algorithm>
#include <exception>
#include <vector>

#include "backend/disk_cache.hpp"
#include "backend/exit.hpp"
#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend {

KernelCache::KernelCache() { hold_across_fork(mutex_, LockOrder::innermost); }

KernelRef KernelCache::find(const Hash& key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.last_use = ++uses_;
  return found->second.kernel;
}

void KernelCache::unload_older_half() {
  std::vector<std::uint64_t> last_uses;
  last_uses.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) last_uses.push_back(entry.last_use);
  const auto middle = last_uses.begin() + std::ssize(last_uses) / 2;
  std::ranges::nth_element(last_uses, middle);
  std::erase_if(entries_, [&](const auto& pair) {
    const std::size_t freed = pair.second.kernel && pair.second.last_use <= *middle ? pair.second.kernel->bytes : 0;
    bytes_ -= freed;
    return freed != 0;
  });
}

KernelRef KernelCache::get(const Hash& key, const Recipe& recipe) {
  constexpr std::size_t most_bytes = std::size_t{32} << 20;
  std::unique_lock lock(mutex_);
  while (!entries_[key].kernel && entries_[key].claimed_in == fork_generation()) {
    const int seen = finished_;
    lock.unlock();
    finished_.wait(seen);
    lock.lock();
  }
  Entry& entry = entries_[key];
  if (entry.kernel) return entry.kernel;

  entry.claimed_in = fork_generation();
  lock.unlock();
  std::unique_ptr<Kernel> kernel;
  std::exception_ptr failure;
  try {
    kernel = make(key, recipe);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (bytes_ > most_bytes) unload_older_half();
  bytes_ += kernel ? kernel->bytes : 0;
  entry = {std::move(kernel), ++uses_};
  ++finished_;
  finished_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return entry.kernel;
}

std::unique_ptr<Kernel> KernelCache::load_stored(const Hash& disk_key, const Recipe& recipe) {
  const std::optional<std::string> stored = disk_cache::read(disk_key);
  if (!stored || stored->empty()) return nullptr;
  const LoadingHold hold;
  try {
    std::unique_ptr<Kernel> kernel = recipe.load(*stored);
    ++disk_hits_;
    return kernel;
  } catch (const std::exception&) {
    // A driver may refuse its own older output, and a loader an entry that is cut short. Either is a miss.
    return nullptr;
  }
}

std::unique_ptr<Kernel> KernelCache::make(const Hash& key, const Recipe& recipe) {
  if (!recipe.compile) return recipe.load({});
  const Hash disk_key = hash_text(fmt::format("{} {} {}", key.hex(), source_hash(), recipe.target));
  if (auto kernel = load_stored(disk_key, recipe)) return kernel;
  const disk_cache::Claim claim(disk_key);
  // The process that had the claim may have stored it meanwhile.
  if (auto kernel = load_stored(disk_key, recipe)) return kernel;
  const LoadingHold hold;
  const std::string code = recipe.compile();
  ++compiles_;
  std::unique_ptr<Kernel> kernel = recipe.load(code);
  disk_cache::write(disk_key, code);
  return kernel;
}

}  // namespace isobit::backend
