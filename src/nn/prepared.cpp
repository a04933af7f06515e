#include "nn/prepared.hpp"

#include <algorithm>

#include "backend/release.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::nn {
namespace {

constexpr std::size_t most_forms = 4;

}  // namespace

Array prepared(const Array& weights, const std::string& key, const std::function<Array()>& make) {
  if (node_of(weights).trace != 0) return make();
  eval(weights);
  graph::Node& node = node_of(weights);
  if (node.storage.buffer->is_foreign()) return make();
  const Hash hash = hash_text(key);
  const backend::ReleaseHold hold;
  std::unique_lock lock(node.device->queue_mutex());
  for (const auto& [known, form] : node.forms) {
    if (known == hash) return Access::array(form);
  }
  lock.unlock();
  // Once it is evaluated, it no longer refers to the weights that will refer to it.
  Array form = make();
  eval(form);
  lock.lock();
  if (node.forms.size() == most_forms) node.forms.erase(node.forms.begin());
  if (&node_of(form) != &node) node.forms.emplace_back(hash, ref_of(form));
  return form;
}

void prefer_texture(const Array& x, int axis) {
  graph::Node& node = node_of(x);
  const std::lock_guard lock(node.device->queue_mutex());
  // A texture may flush subnormal numbers.
  if (!node.is_evaluated() && node.numerics != Numerics::reproducible)
    node.texture_axis = static_cast<std::uint8_t>(axis);
}

}  // namespace isobit::nn
