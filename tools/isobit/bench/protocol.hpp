// The messages between the runner and its worker, each one line of JSON.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/result.hpp"

namespace tool {

enum class Task : std::uint8_t {
  list,     ///< Name the real devices.
  open,     ///< Open the worker's device and describe it.
  measure,  ///< Run one case.
  probe,    ///< Measure the bandwidth of one Path.
};

struct Request {
  Task task = Task::open;
  std::size_t index = 0;  ///< Which case or path.
};

/// `outcome.status` says whether the task succeeded; the other fields belong to one task each.
struct Answer {
  Outcome outcome = {};
  std::vector<std::string> devices = {};
  DeviceSummary device = {};
  double bandwidth = 0;
};

std::string encode(const Request& request);
std::string encode(const Answer& answer);
Request decode_request(const std::string& line);
Answer decode_answer(const std::string& line);

}  // namespace tool
