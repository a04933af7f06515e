#include "nn/prepared.hpp"

#include "graph/forms.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::nn {

Array prepared(const Array& weights, const std::string& key, const std::function<Array()>& make) {
  if (node_of(weights).trace != 0) return make();
  // A view that is made anew for each call, as `conv1d` makes one, has its forms kept with the whole array.
  const auto [source, views] = graph::whole_source(node_of(weights));
  const Array owner = Access::array(source);
  eval(owner);
  if (node_of(owner).storage.buffer->is_foreign()) return make();
  return Access::array(graph::form_of(node_of(owner), hash_text(key + views), [&] {
    // Once it is evaluated, it no longer refers to the weights that will refer to it.
    const Array form = make();
    eval(form);
    return ref_of(form);
  }));
}

void prefer_texture(const Array& x, int axis) { graph::prefer_texture(node_of(x), axis); }

}  // namespace isobit::nn
