#pragma once

#include "graph/script.hpp"

namespace isobit::graph {

/// Plans the evaluation of the outline's roots, and lowers each step to launches.
Script compile(const Outline& outline, const backend::Traits& traits);

}  // namespace isobit::graph
