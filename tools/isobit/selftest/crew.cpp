#include "selftest/crew.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <exception>

#include "bench/timing.hpp"

namespace tool::selftest {
namespace {

/// A process keeps every kernel that it has loaded, so it is replaced after so many jobs.
constexpr int jobs_of_a_process = 400;

std::string answered(const std::function<Answer()>& work) {
  try {
    return encode(work());
  } catch (const std::exception& error) {
    return encode({error.what()});
  }
}

Answer answer_in(const Worker::Reply& reply) {
  return reply.ending == Worker::Ending::answered ? decode(reply.text) : Answer{reply.text};
}

}  // namespace

Answer in_child(const std::function<Answer()>& work, double timeout) {
  return answer_in(Worker([&](const std::string&) { return answered(work); }).ask("", timeout));
}

Crew::Crew(int size, double timeout, std::function<Answer(const Job&)> work)
    : timeout_(timeout), work_(std::move(work)), members_(size) {}

bool Crew::has_room() const {
  return std::ranges::any_of(members_, [](const Member& member) { return !member.job; });
}

bool Crew::is_idle() const {
  return std::ranges::all_of(members_, [](const Member& member) { return !member.job; });
}

void Crew::start(const Job& job) {
  Member& member = *std::ranges::find_if(members_, [](const Member& it) { return !it.job; });
  if (!member.worker) {
    member.worker.emplace([this](const std::string& request) {
      return answered([&] { return work_({std::stoll(request), request.ends_with("true")}); });
    });
  }
  member.worker->send(fmt::format("{} {}", job.number, job.shrinks));
  member.job = job;
  member.deadline = now() + timeout_;
}

std::vector<Crew::Done> Crew::wait() {
  std::vector<pollfd> sockets;
  sockets.reserve(members_.size());
  for (const Member& member : members_) sockets.push_back({member.job ? member.worker->socket() : -1, POLLIN, 0});
  poll(sockets.data(), sockets.size(), 1000);

  std::vector<Done> ended;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    const bool has_news = sockets[i].revents != 0;
    if (!member.job || (!has_news && now() < member.deadline && interrupt_signal() == 0)) continue;
    const Worker::Reply reply = member.worker->receive(has_news ? timeout_ : 0);
    const bool hung = reply.ending == Worker::Ending::timed_out;
    const Answer answer = hung ? Answer{fmt::format("not done after {} s", timeout_)} : answer_in(reply);
    if (interrupt_signal() == 0) ended.push_back({*member.job, answer});
    member.job.reset();
    // After a fault a GPU's context refuses all further work.
    if (!answer.error.empty() || ++member.jobs_done % jobs_of_a_process == 0) member.worker.reset();
  }
  return ended;
}

}  // namespace tool::selftest
