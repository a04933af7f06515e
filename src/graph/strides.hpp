// Views as strides, which is how they cost nothing.
#pragma once

#include <optional>
#include <utility>

#include "graph/outline.hpp"

namespace isobit::graph {

/// Where an array's elements lie in its buffer.
struct Strided {
  Offset offset;
  Strides strides;
};

/// Where the elements of `node` lie, if strides can say so. It is a chain of views of `source`, which lies at `place`.
/// With an outline, the views' starts are its parameters.
std::optional<Strided> seen_through(const Node& node, const Node& source, Strided place, const Outline* outline);

/// The node to store, packed, for `node` to be read from it by strides; and those strides. It takes the queue's mutex.
std::pair<NodeRef, Strided> strided_base(Node& node);

/// The strides under the shape `to` of the same elements, which are not none, if there are such strides.
std::optional<Strides> reshaped_strides(Extents from, const Strides& strides, Extents to);

}  // namespace isobit::graph
