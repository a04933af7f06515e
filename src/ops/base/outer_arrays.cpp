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

thread_local OuterArrays::Watch* open_watch = nullptr;  // The innermost.

}  // namespace

OuterArrays::~OuterArrays() {
  const std::lock_guard lock(watchers().mutex);
  for (const Array* handle : handles_) {
    const auto [first, last] = watchers().of_handle.equal_range(handle);
    const auto own = std::find_if(first, last, [this](const auto& entry) { return entry.second == this; });
    if (own != last) watchers().of_handle.erase(own);
  }
}

OuterArrays::Watch::Watch(const graph::Trace& trace, Loses loses, OuterArrays* outer)
    : trace_(trace.number()), loses_(loses), outer_(outer), enclosing_(std::exchange(open_watch, this)) {
  ++watches;
}

OuterArrays::Watch::~Watch() {
  open_watch = enclosing_;
  for (auto& [handle, original] : written_) {
    if (is_lost(*handle, original)) *handle = Access::array(std::move(original.node));
  }
  --watches;
}

bool OuterArrays::Watch::is_lost(const Array& handle, const Original& original) const {
  return original.is_replaced && (loses_ == Loses::all || Access::trace_of(handle) >= trace_);
}

bool OuterArrays::Watch::has_lost_write() const {
  return (has_destroyed_ && loses_ == Loses::all) ||
         std::ranges::any_of(written_, [&](const auto& entry) { return is_lost(*entry.first, entry.second); });
}

void OuterArrays::Watch::note(Array& handle, graph::Node* node, Change change) {
  if (change == Change::destroyed) {
    made_.erase(&handle);
    written_.erase(&handle);
    has_destroyed_ |= read_.erase(&handle) != 0 && node != nullptr;
    return;
  }
  if (made_.contains(&handle)) return;
  if (!written_.contains(&handle) && (node == nullptr || node->trace >= trace_)) {
    made_.insert(&handle);
    return;
  }
  Original& original = written_.try_emplace(&handle, Original{graph::NodeRef(node)}).first->second;
  original.is_replaced |= change == Change::assigned;
  if (outer_ != nullptr && original.is_replaced) outer_->have_changed_ = true;
}

void OuterArrays::read(const Array& handle, graph::Node& node) {
  for (Watch* watch = open_watch; watch != nullptr; watch = watch->enclosing_) {
    if (watch->made_.contains(&handle) || !watch->read_.insert(&handle).second) continue;
    if (watch->outer_ == nullptr || node.trace != 0 || !watch->outer_->handles_.insert(&handle).second) continue;
    node.watchers.is_captured = true;
    const std::lock_guard lock(watchers().mutex);
    watchers().of_handle.emplace(&handle, watch->outer_);
  }
}

void OuterArrays::made(const Array& handle) {
  for (Watch* watch = open_watch; watch != nullptr; watch = watch->enclosing_) watch->made_.insert(&handle);
}

void OuterArrays::change(Array& handle, graph::Node* node, Change kind) {
  for (Watch* watch = open_watch; watch != nullptr; watch = watch->enclosing_) watch->note(handle, node, kind);
  if (node == nullptr || !node->watchers.is_captured) return;
  const std::lock_guard lock(watchers().mutex);
  const auto [first, last] = watchers().of_handle.equal_range(&handle);
  std::for_each(first, last, [](const auto& entry) { entry.second->have_changed_ = true; });
  watchers().of_handle.erase(first, last);
}

}  // namespace isobit::ops
