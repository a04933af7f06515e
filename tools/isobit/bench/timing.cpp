#include "bench/timing.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace tool {

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::vector<double> repeat(const std::function<double()>& timed_run, int least, double budget) {
  std::vector<double> seconds;
  const double end = now() + budget;
  while (std::cmp_less(seconds.size(), least) || now() < end) seconds.push_back(timed_run());
  return seconds;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace tool
