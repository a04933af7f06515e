#include "bench/protocol.hpp"

#include <nlohmann/json.hpp>

namespace tool {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, task, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, status, message, first_seconds, median_seconds, repeats, launches, compiles,
                                   disk_hits, interpreted, peak_extra_bytes, bytes, path, steps, operations, problem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceSummary, name, hardware, driver, host_threads, is_gpu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, outcome, devices, device, bandwidth)

std::string encode(const Request& request) { return nlohmann::json(request).dump(); }

std::string encode(const Answer& answer) {
  // A driver's message need not be UTF-8.
  return nlohmann::json(answer).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Request decode_request(const std::string& line) { return nlohmann::json::parse(line).get<Request>(); }

Answer decode_answer(const std::string& line) { return nlohmann::json::parse(line).get<Answer>(); }

}  // namespace tool
