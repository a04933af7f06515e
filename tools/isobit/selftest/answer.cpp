#include "selftest/answer.hpp"

#include <nlohmann/json.hpp>
#include <tuple>

namespace tool::selftest {
namespace {

auto fields(auto& answer) {
  return std::tie(answer.error, answer.failure.findings, answer.failure.script, answer.devices, answer.info.hardware,
                  answer.info.driver, answer.info.is_gpu, answer.info.memory_bytes, answer.info.has_float64,
                  answer.info.inexact, answer.info.tensor_cores);
}

}  // namespace

std::string encode(const Answer& answer) {
  return nlohmann::json(fields(answer)).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Answer decode(const std::string& line) {
  const nlohmann::json list = nlohmann::json::parse(line);
  Answer answer;
  std::size_t next = 0;
  std::apply([&](auto&... field) { (list.at(next++).get_to(field), ...); }, fields(answer));
  return answer;
}

}  // namespace tool::selftest
