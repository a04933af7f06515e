// What a reader may ask of how a node is kept.
#pragma once

#include <functional>

#include "graph/node.hpp"

namespace isobit::graph {

/// Another form of a stored node's value, such as packed weights. The node keeps its latest few, each under a key.
/// `make` gives a stored node, and runs with no lock held.
NodeRef form_of(Node& node, const Hash& key, const std::function<NodeRef()>& make);

/// What a pending node only rearranges all of, or else the node itself; and a text that says how.
std::pair<NodeRef, std::string> whole_source(Node& node);

/// Has a pending node stored in a texture, with its channels along `axis`, where its kernel can write one.
void prefer_texture(Node& node, int axis);

}  // namespace isobit::graph
