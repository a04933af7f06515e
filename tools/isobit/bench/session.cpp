#include "bench/session.hpp"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <utility>

#include "bench/measure.hpp"
#include "scratch_folder.hpp"

namespace tool {
namespace {

void set_environment(const std::string& cache_folder) {
  setenv("ISOBIT_JIT", "always", 1);
  if (!cache_folder.empty()) use_empty_caches(cache_folder);
}

std::vector<std::string> real_devices() {
  std::vector<std::string> names;
  for (const ib::Device& device : ib::devices()) {
    if (device.info().backend != "interp") names.push_back(device.name());
  }
  return names;
}

DeviceSummary open(const std::string& name) {
  if (!name.empty()) ib::set_default_device(name);
  const ib::Device device = ib::default_device();
  return {device.name(), device.info().hardware, device.info().driver, ib::thread_count(), device.info().is_gpu};
}

}  // namespace

Session::Session(const Plan& plan, std::string device, std::string cache_folder)
    : plan_(plan), device_(std::move(device)), cache_folder_(std::move(cache_folder)) {}

Answer Session::ask(const Request& request) {
  const bool needs_device = request.task == Task::measure || request.task == Task::probe;
  if (needs_device && !worker_) {
    Answer opened = exchange({Task::open});
    if (opened.outcome.status != Status::ok) return opened;
  }
  return exchange(request);
}

Answer Session::perform(const Request& request) const try {
  const ib::NumericsScope scope(plan_.numerics);
  switch (request.task) {
    case Task::list: return {.devices = real_devices()};
    case Task::open: set_environment(cache_folder_); return {.device = open(device_)};
    case Task::measure: return {.outcome = measure(*plan_.cases.at(request.index), plan_)};
    case Task::probe: return {.bandwidth = bandwidth(ib::default_device(), all_paths.at(request.index))};
  }
  std::abort();
} catch (const std::exception& error) {
  return {.outcome = {Status::error, error.what()}};
}

Answer Session::exchange(const Request& request) {
  const double timeout = request.task == Task::measure ? plan_.timeout : std::max(plan_.timeout, least_setup_seconds);
  if (!worker_) worker_.emplace([this](const std::string& line) { return encode(perform(decode_request(line))); });
  const Worker::Reply reply = worker_->ask(encode(request), timeout);
  if (reply.ending != Worker::Ending::answered) {
    worker_.reset();
    return {.outcome = {reply.ending == Worker::Ending::died ? Status::crashed : Status::timeout, reply.text}};
  }
  Answer answer = decode_answer(reply.text);
  // After a fault a GPU's context refuses all further work.
  if (answer.outcome.status == Status::error) worker_.reset();
  return answer;
}

}  // namespace tool
