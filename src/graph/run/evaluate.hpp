#pragma once

#include <span>
#include <string>

#include "graph/run/launch.hpp"

namespace isobit::graph {

/// Enqueues the work that gives each root its storage. The roots live on one device.
void evaluate(std::span<const NodeRef> roots);

/// The same, with no flush first, under the queue's mutex. It releases that between launches and while it compiles.
void evaluate(std::span<const NodeRef> roots, QueueLock& lock);

/// Throws if one of them depends on a placeholder.
void check_readable(std::span<const NodeRef> roots);

/// Describes what `evaluate` would do.
std::string explain(std::span<const NodeRef> roots, bool with_source);

/// Frees the memory that the device's hot scripts keep.
void cool_scripts(backend::Device& device);

}  // namespace isobit::graph
