#include "tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "bench/timing.hpp"
#include "bench/worker.hpp"
#include "text.hpp"

namespace tool {
namespace {

using ib::tune::Record;

/// The worker's side. An answer is a record, nothing, or "!" and an error.
class Searcher {
 public:
  explicit Searcher(const TuningPlan& plan) : plan_(plan) {}

  std::string answer(const std::string& request) try {
    const std::optional<Record> record =
        perform(request.substr(0, request.find(' ')), request.substr(request.find(' ') + 1));
    return record ? to_json(*record) : "";
  } catch (const std::exception& error) {
    std::string message = error.what();
    std::ranges::replace(message, '\n', ' ');
    return "!" + message;
  }

 private:
  std::optional<Record> perform(const std::string& verb, const std::string& argument) {
    if (verb == "open") return open(argument), std::nullopt;
    if (verb == "next") {
      const std::optional<ib::tune::Choice> choice = search_->next();
      return choice ? std::optional(search_->record_for(*choice)) : std::nullopt;
    }
    if (verb == "unfinished") {
      const std::vector<ib::tune::Choice> choices = search_->unfinished();
      const std::size_t number = std::stoul(argument);
      return number < choices.size() ? std::optional(search_->record_for(choices[number])) : std::nullopt;
    }
    if (verb == "run") return plan_.run(*search_, ib::tune::parse_choice(argument));
    if (verb == "confirm") return search_->confirm(), std::nullopt;
    return verb == "best" ? search_->best() : search_->untuned();
  }

  void open(const std::string& workload) {
    setenv("ISOBIT_JIT", "always", 1);
    // What the parent has read of the log lacks the trials of earlier workers.
    if (!search_) ib::tune::set_log_path(ib::tune::log_path());
    const ib::NumericsScope scope(plan_.numerics);
    search_.reset();
    search_ = std::make_unique<ib::tune::Search>(
        workload, plan_.device.empty() ? ib::default_device() : ib::Device(plan_.device), plan_.fixed);
  }

  const TuningPlan& plan_;
  std::unique_ptr<ib::tune::Search> search_;
};

/// The parent's side.
class Tuner {
 public:
  explicit Tuner(const TuningPlan& plan) : plan_(plan), searcher_(plan) {}

  void tune(Tuning& tuning, const std::function<void(const Tuning&)>& report) {
    workload_ = tuning.workload;
    ask("open " + workload_);
    tuning.best = ask("best");
    std::vector<Record> again;
    while (const std::optional<Record> record = ask(fmt::format("unfinished {}", again.size())))
      again.push_back(*record);
    const double end = now() + plan_.seconds;
    while (std::ssize(tuning.trials) < plan_.trials && interrupt_signal() == 0 &&
           (plan_.only_checks || tuning.trials.empty() || now() < end)) {
      const std::optional<Record> blank =
          tuning.trials.size() < again.size() ? again[tuning.trials.size()] : ask("next");
      const auto is_alike = [&](const Record& trial) {
        return trial.choice.algorithm == blank->choice.algorithm && trial.choice.storage == blank->choice.storage;
      };
      if (!blank || (plan_.only_checks && std::ranges::any_of(tuning.trials, is_alike))) break;
      const Record& trial = tuning.trials.emplace_back(run(*blank));
      if (trial.status == ib::tune::Status::ok && (!tuning.best || trial.seconds < tuning.best->seconds))
        tuning.best = trial;
      report(tuning);
    }
    if (!plan_.only_checks) ask("confirm");
    tuning.best = ask("best");
    tuning.untuned = ask("untuned");
  }

 private:
  /// A tight limit on the trials must not starve the opening of a driver, or the reference.
  static constexpr double least_setup_seconds = 600;

  Worker::Reply exchange(const std::string& request, double timeout) {
    if (!worker_) {
      worker_.emplace([this](const std::string& line) { return searcher_.answer(line); });
      if (!request.starts_with("open")) ask("open " + workload_);
    }
    Worker::Reply reply = worker_->ask(request, timeout);
    if (reply.ending != Worker::Ending::answered) worker_.reset();
    return reply;
  }

  static std::optional<Record> record_of(const Worker::Reply& reply) {
    if (reply.ending != Worker::Ending::answered)
      throw std::runtime_error(interrupt_signal() != 0 ? "interrupted" : reply.text);
    if (reply.text.starts_with('!')) throw std::runtime_error(reply.text.substr(1));
    return reply.text.empty() ? std::nullopt : std::optional(ib::tune::parse_record(reply.text));
  }

  std::optional<Record> ask(const std::string& request) {
    return record_of(exchange(request, std::max(plan_.timeout, least_setup_seconds)));
  }

  Record run(Record record) {
    const Worker::Reply reply = exchange("run " + to_string(record.choice), plan_.timeout);
    if (reply.ending == Worker::Ending::answered || interrupt_signal() != 0) {
      record = record_of(reply).value_or(record);
      // After a fault a GPU's context refuses all further work.
      if (record.status == ib::tune::Status::failed) worker_.reset();
      return record;
    }
    record.status = reply.ending == Worker::Ending::died ? ib::tune::Status::failed : ib::tune::Status::hung;
    record.message = reply.text;
    append(record);
    return record;
  }

  const TuningPlan& plan_;
  Searcher searcher_;
  std::optional<Worker> worker_;
  std::string workload_;
};

}  // namespace

std::vector<Tuning> run_tuning(const TuningPlan& plan, const std::function<void(std::string_view)>& progress) {
  std::vector<Tuning> tunings;
  Tuner tuner(plan);
  const auto time_of = [](double seconds) { return seconds > 0 ? duration(seconds) : "no time"; };
  const auto report = [&](const Tuning& tuning) {
    const Record& last = tuning.trials.back();
    progress(fmt::format("[{}/{}] trial {}, best {}: {}, {}, {}", tunings.size(), plan.workloads.size(),
                         tuning.trials.size(), time_of(tuning.best ? tuning.best->seconds : 0), name(last.status),
                         time_of(last.seconds), to_string(last.choice)));
  };
  for (const std::string& workload : plan.workloads) {
    if (interrupt_signal() != 0) break;
    try {
      tuner.tune(tunings.emplace_back(Tuning{workload}), report);
    } catch (const std::runtime_error& error) {
      tunings.back().error = error.what();
    }
  }
  return tunings;
}

}  // namespace tool
