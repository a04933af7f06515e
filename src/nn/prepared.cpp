#include "nn/prepared.hpp"

#include "graph/forms.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::nn {

Array prepared(const Array& weights, const std::string& key, const std::function<Array()>& make) {
  if (node_of(weights).trace != 0) return make();
  eval(weights);
  if (node_of(weights).storage.buffer->is_foreign()) return make();
  return Access::array(graph::form_of(node_of(weights), hash_text(key), [&] {
    // Once it is evaluated, it no longer refers to the weights that will refer to it.
    const Array form = make();
    eval(form);
    return ref_of(form);
  }));
}

void prefer_texture(const Array& x, int axis) { graph::prefer_texture(node_of(x), axis); }

}  // namespace isobit::nn
