// What the draws that are built on a Generator's streams need beyond its public functions.
#pragma once

#include <isobit/random.hpp>

namespace isobit::ops {

/// Uint64 from 0 to `last`, both included, in its shape and on its device. It takes one draw.
Array integers_up_to(std::string_view function, Generator& generator, const Array& last);

}  // namespace isobit::ops
