#include "ops/base/outer_arrays.hpp"

#include <algorithm>
#include <mutex>

#include "backend/fork.hpp"
#include "ops/base/access.hpp"

namespace isobit::ops {
namespace {

struct Watchers {
  Watchers() { hold_across_fork(mutex, backend::LockOrder::innermost); }
  std::mutex mutex;
  std::unordered_multimap<const Array*, OuterArrays*> of_handle;
};

Watchers& watchers() {
  static auto* const all = new Watchers;
  return *all;
}

/// A captured function that is called inside another simply runs, so a thread has at most one.
thread_local OuterArrays::Watch* open_watch = nullptr;

}  // namespace

OuterArrays::~OuterArrays() {
  const std::lock_guard lock(watchers().mutex);
  for (const Array* handle : handles_) {
    const auto [first, last] = watchers().of_handle.equal_range(handle);
    const auto own = std::find_if(first, last, [this](const auto& entry) { return entry.second == this; });
    if (own != last) watchers().of_handle.erase(own);
  }
}

OuterArrays::Watch::Watch(OuterArrays& outer) : outer_(outer) {
  open_watch = this;
  ++watches;
}

OuterArrays::Watch::~Watch() {
  --watches;
  open_watch = nullptr;
  for (auto& [handle, node] : written_) {
    if (Access::is_traced(*handle)) *handle = Access::array(std::move(node));
  }
}

bool OuterArrays::Watch::has_lost_write() const {
  return std::ranges::any_of(written_, [](const auto& entry) { return Access::is_traced(*entry.first); });
}

void OuterArrays::read(const Array& handle, graph::Node& node) {
  Watch* const watch = open_watch;
  if (watch == nullptr || node.trace != 0 || watch->made_.contains(&handle)) return;
  if (!watch->outer_.handles_.insert(&handle).second) return;
  node.watchers.is_captured = true;
  const std::lock_guard lock(watchers().mutex);
  watchers().of_handle.emplace(&handle, &watch->outer_);
}

void OuterArrays::made(const Array& handle) {
  if (open_watch != nullptr) open_watch->made_.insert(&handle);
}

void OuterArrays::change(Array& handle, graph::Node* node, bool is_assigned) {
  if (Watch* const watch = open_watch) {
    if (!is_assigned) {
      watch->made_.erase(&handle);
      watch->written_.erase(&handle);
    } else if (node == nullptr || node->trace != 0) {
      watch->made_.insert(&handle);
    } else if (!watch->made_.contains(&handle)) {
      watch->written_.try_emplace(&handle, node);
      watch->outer_.have_changed_ = true;
    }
  }
  if (node == nullptr || !node->watchers.is_captured) return;
  const std::lock_guard lock(watchers().mutex);
  const auto [first, last] = watchers().of_handle.equal_range(&handle);
  std::for_each(first, last, [](const auto& entry) { entry.second->have_changed_ = true; });
  watchers().of_handle.erase(first, last);
}

}  // namespace isobit::ops
