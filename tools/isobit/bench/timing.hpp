#pragma once

#include <functional>
#include <vector>

namespace tool {

/// Seconds on a clock that never goes back.
double now();

/// Calls `timed_run`, which returns its own duration, at least `least` times and until `budget` seconds have passed.
std::vector<double> repeat(const std::function<double()>& timed_run, int least, double budget);

double median(std::vector<double> values);

}  // namespace tool
