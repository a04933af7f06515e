#include <algorithm>
#include <chrono>

#include <isobit/isobit.hpp>

#include "core/check.hpp"
#include "core/types.hpp"
#include "ops/base/access.hpp"
#include "tune/choose.hpp"
#include "tune/log.hpp"
#include "tuner/strategy.hpp"
#include "tuner/workload.hpp"

namespace isobit::tune {
namespace {

constexpr double timing_seconds = 0.01;
constexpr int slow_factor = 4;
constexpr std::size_t finalists = 4;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double median_of(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

}  // namespace

struct Search::State {
  std::string workload;
  Device device;
  Choice fixed;
  Problem problem;
  Numerics mode = current_numerics();
  Space space = {};
  std::optional<std::array<Array, 2>> reference = {};

  /// The log's trials with this driver, the best first.
  std::vector<Record> trials() const {
    std::vector<Record> records = standings(workload, device.info(), mode);
    std::erase_if(records, [&](const Record& record) {
      return record.is_imported || record.driver != device.info().driver || !fits(space, record.choice);
    });
    return records;
  }

  std::vector<Record> leaders() const {
    std::vector<Record> records = trials();
    std::erase_if(records, [&](const Record& record) { return !has_passed(record) || !agrees(record.choice, fixed); });
    return records;
  }

  double timed_run() const {
    const double start = now();
    synchronize(problem.run());
    return now() - start;
  }

  /// Runs the choice on trial until it has been compiled.
  void warm_up() const {
    const bool compiles_late = Access::state(device).traits().compiles_late;
    for (const double end = now() + 1; now() < end;) {
      const std::int64_t interpreted = stats(device).interpreted;
      timed_run();
      if (!compiles_late || stats(device).interpreted == interpreted) return;
    }
  }

  void add_times(std::vector<double>& seconds) const {
    const double end = now() + timing_seconds;
    for (int count = 0; count < 3 || (count < 200 && now() < end); ++count) seconds.push_back(timed_run());
  }

  /// What is wrong with the result of the choice on trial; empty if nothing is.
  std::string fault(const std::array<Array, 2>& expected) const {
    const Array result = problem.run().to("cpu");
    if (result.shape() != expected[0].shape()) return "its shape is wrong";
    const Array is_right =
        is_floating(result.dtype()) ? abs(result - expected[0]) <= expected[1] : result == expected[0];
    const auto wrong = count_nonzero(!is_right).item<std::int64_t>();
    return wrong == 0 ? "" : fmt::format("{} of {} results are beyond the tolerance", wrong, result.size());
  }

  /// Except under `fast`, every choice must give the bits of the usual one, which must itself be right.
  const std::array<Array, 2>& expected() {
    if (reference) return *reference;
    std::array<Array, 2> exact = [&] {
      const NumericsScope quick(Numerics::standard);
      const Trial usual(workload, {});
      std::array<Array, 2> made = problem.reference();
      eval(made[0], made[1]);
      return made;
    }();
    if (mode != Numerics::fast) {
      const NumericsScope own(mode);
      const Trial usual(workload, {});
      if (fault(exact).empty()) exact = {problem.run().to("cpu"), zeros({}, {float64, "cpu"})};
    }
    return reference.emplace(std::move(exact));
  }
};

Search::Search(std::string_view workload, const Device& device, const Choice& fixed) {
  const std::string text = canonical_workload(workload);
  state_ = std::make_unique<State>(State{text, device, fixed, make_problem(Workload(text), device)});
  const auto offers_fixed = [&] {
    const NumericsScope scope(state_->mode);
    const Trial probe(text, {});
    state_->problem.run();
    state_->space = probe.space;
    return std::ranges::any_of(probe.space,
                               [&](const Family& family) { return family.has(fixed) && fits({family}, fixed); });
  };
  bool is_offered = offers_fixed();
  // What changes the bits is tuned for `fast`, whose records also serve a call that names it as its choice.
  if (!is_offered && fixed != Choice() && state_->mode == Numerics::standard) {
    state_->mode = Numerics::fast;
    is_offered = offers_fixed();
  }
  if (state_->space.empty()) fail<ValueError>("tune: \"{}\" has only one way to run on {}", text, device.name());
  try {
    if (!is_offered) completed(state_->space, fixed);
  } catch (const ValueError& error) {
    fail<ValueError>("tune: {}", error.what());
  }
  state_->expected();
}

Search::~Search() = default;

const std::string& Search::workload() const { return state_->workload; }

std::optional<Choice> Search::next() {
  const NumericsScope scope(state_->mode);
  std::vector<Choice> hints;
  for (const Record& record : standings(workload(), state_->device.info(), state_->mode)) {
    const bool is_foreign = record.is_imported || record.driver != state_->device.info().driver;
    if (is_foreign && has_passed(record) && hints.size() < finalists) hints.push_back(record.choice);
  }
  return most_promising(state_->space, state_->fixed, state_->trials(), hints);
}

std::vector<Choice> Search::unfinished() const {
  const NumericsScope scope(state_->mode);
  std::vector<Choice> choices;
  for (const Record& record : state_->trials()) {
    const Choice usual{record.choice.algorithm, record.choice.storage};
    if (record.status > Status::wrong && agrees(record.choice, state_->fixed) && fits(state_->space, usual) &&
        record.choice == completed(state_->space, usual))
      choices.push_back(record.choice);
  }
  return choices;
}

Record Search::record_for(const Choice& choice) const {
  const DeviceInfo& info = state_->device.info();
  return {workload(),    info.backend, info.hardware, info.driver, state_->mode, completed(state_->space, choice),
          Status::failed};
}

Record Search::run(const Choice& choice) {
  const NumericsScope scope(state_->mode);
  Record record = record_for(choice);
  const std::array<Array, 2>& expected = state_->expected();
  const std::optional<Record> leader = best();
  try {
    const Trial trial(workload(), record.choice);
    state_->warm_up();
    std::vector<double> seconds{std::min(state_->timed_run(), state_->timed_run())};
    const bool is_slow = leader && seconds[0] > slow_factor * leader->seconds + 1e-4;
    if (!is_slow) state_->add_times(seconds);
    record.message = state_->fault(expected);
    record.status = !record.message.empty() ? Status::wrong : is_slow ? Status::slow : Status::ok;
    record.seconds = median_of(seconds);
  } catch (const Error& error) {
    record.message = error.what();
  }
  append(record);
  return record;
}

void Search::confirm() {
  const NumericsScope scope(state_->mode);
  std::vector<Record> records = state_->leaders();
  if (records.size() < 2) return;
  const double cut = std::min(records[std::min(records.size(), finalists) - 1].seconds, 1.5 * records[0].seconds);
  const std::optional<Record> usual = untuned();
  std::erase_if(records, [&](const Record& record) {
    return record.seconds > cut && (!usual || record.choice != usual->choice);
  });
  std::vector<std::vector<double>> seconds(records.size());
  for (std::size_t turn = 0; turn < 3 * records.size(); ++turn) {
    const Trial trial(workload(), records[turn % records.size()].choice);
    state_->warm_up();
    state_->add_times(seconds[turn % records.size()]);
  }
  // The machine may have changed speed since the other trials, so the finalists' times keep the scale of theirs.
  const double scale = std::min(1.0, records[0].seconds / median_of(std::ranges::min(seconds, {}, median_of)));
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i].seconds = scale * median_of(seconds[i]);
    append(records[i]);
  }
}

std::optional<Record> Search::best() const {
  const NumericsScope scope(state_->mode);
  const std::vector<Record> records = state_->leaders();
  return records.empty() ? std::nullopt : std::optional(records[0]);
}

std::optional<Record> Search::untuned() const {
  const NumericsScope scope(state_->mode);
  const std::vector<Record> records = state_->trials();
  const auto found = std::ranges::find(records, completed(state_->space, {}), &Record::choice);
  return found == records.end() ? std::nullopt : std::optional(*found);
}

std::optional<Record> search(std::string_view workload, const SearchOptions& options) {
  if (!(options.seconds > 0)) fail<ValueError>("tune: {} is not a positive number of seconds", options.seconds);
  if (options.trials && *options.trials < 1)
    fail<ValueError>("tune: {} is not a positive number of trials", *options.trials);
  const double end = now() + options.seconds;
  Search steps(workload, options.device ? *options.device : default_device(), options.fixed);
  const std::vector<Choice> again = steps.unfinished();
  for (std::int64_t count = 0; count != options.trials && (count == 0 || now() < end); ++count) {
    const std::optional<Choice> choice = count < std::ssize(again) ? again[count] : steps.next();
    if (!choice) break;
    const Record record = steps.run(*choice);
    if (options.progress) options.progress(record);
  }
  steps.confirm();
  return steps.best();
}

}  // namespace isobit::tune
