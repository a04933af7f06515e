// Views as strides, which is how they cost nothing.
#pragma once

#include <optional>
#include <utility>

#include "graph/node.hpp"

namespace isobit::graph {

/// Whether `node` is still to be evaluated, and only rearranges its input.
bool is_view(const Node& node);

/// Where the elements of `node` lie, if strides can say so. It is a chain of views of `source`, which lies in
/// `storage`.
std::optional<Storage> seen_through(const Node& node, const Node& source, Storage storage);

/// The node to store, packed, for `node` to be read from it by strides; and those strides. It needs the queue's mutex.
std::pair<NodeRef, Storage> strided_base(Node& node);

}  // namespace isobit::graph
