// Worker processes for the self-test. Drivers compile one kernel at a time in a process, and may crash or hang.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "bench/worker.hpp"
#include "selftest/answer.hpp"

namespace tool::selftest {

/// The answer of `work`, which runs in a child process. If that throws, dies or hangs, the answer has an error.
Answer in_child(const std::function<Answer()>& work, double timeout);

/// Runs numbered jobs in several processes at once.
class Crew {
 public:
  struct Job {
    std::int64_t number;
    bool shrinks;  ///< The job has failed before, and is now to be shrunk.
  };

  struct Done {
    Job job;
    Answer answer;
  };

  /// `work` runs in the children. A job that takes over `timeout` seconds has hung.
  Crew(int size, double timeout, std::function<Answer(const Job&)> work);

  bool has_room() const;
  bool is_idle() const;
  /// There must be room.
  void start(const Job& job);
  /// The jobs that have ended, after waiting up to a second for one.
  std::vector<Done> wait();

 private:
  struct Member {
    std::optional<Worker> worker;
    std::optional<Job> job;
    double deadline = 0;
    int jobs_done = 0;
  };

  double timeout_;
  std::function<Answer(const Job&)> work_;
  std::vector<Member> members_;
};

}  // namespace tool::selftest
