#pragma once

#include "bench/case.hpp"
#include "bench/session.hpp"

namespace tool {

/// Prepares, times and checks a case on the default device, repeating it for `budget` seconds.
Outcome measure(const Case& which, const Plan& plan);

}  // namespace tool
