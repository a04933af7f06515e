// Convolutions, matrix products and filters can each be run in many ways. A search times them and appends what it
// finds to a log, and every later call takes the best record for its workload, device and numerics.
//
// A workload is a line of text, such as "conv2d c=64 h=56 w=56 oc=64 kh=3 kw=3". docs/tools/tuning.md lists the fields.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/control.hpp>
#include <isobit/device.hpp>

#pragma GCC visibility push(default)
namespace isobit::tune {

/// One way to run a workload. What it leaves out is chosen as usual.
struct Choice {
  std::string algorithm = {};             ///< Such as "direct", "product", "winograd2", "winograd4" or "cudnn".
  std::string storage = {};               ///< "buffer" or "texture".
  std::map<std::string, int> knobs = {};  ///< Such as "tile_x".

  /// Whether all three agree.
  bool operator==(const Choice&) const = default;
};

/// As `explain` shows it: "direct buffer tile_x=4 tile_y=2".
std::string to_string(const Choice& choice);
/// The reverse. Each word may be left out.
Choice parse_choice(std::string_view text);

/// How a trial ended.
enum class Status : std::uint8_t {
  ok,      ///< Right, and timed.
  slow,    ///< Right, but so far behind the best that it was timed once only.
  wrong,   ///< It disagrees with the reference.
  failed,  ///< It threw, or its process died.
  hung,    ///< It was stopped at its time limit.
};

/// The enumerator's name.
std::string_view name(Status status);

/// One line of a log.
struct Record {
  std::string workload;                    ///< With every field spelled out.
  std::string backend;                     ///< As in the device's `DeviceInfo`.
  std::string hardware;                    ///< Likewise.
  std::string driver;                      ///< Likewise.
  Numerics numerics = Numerics::standard;  ///< What the trial ran under.
  Choice choice = {};                      ///< What was tried.
  Status status = Status::ok;              ///< How it ended.
  double seconds = 0;                      ///< Of one run; 0 if none was timed.
  std::string message = {};                ///< What went wrong.
  bool is_imported = false;                ///< Another tuner measured it.
};

/// The line of JSON that a log holds, with no line break.
std::string to_json(const Record& record);
/// The reverse, or a ValueError.
Record parse_record(std::string_view json);

/// A line of a file that gave no record.
struct SkippedLine {
  std::int64_t number = 0;  ///< From 1.
  std::string reason;       ///< Why.
};

/// What a file held.
struct Log {
  std::vector<Record> records;       ///< In the file's order.
  std::vector<SkippedLine> skipped;  ///< Likewise.
};

/// The log that calls read and searches append to: `ISOBIT_TUNING_LOG`, else `isobit/tuning.jsonl` in the XDG data
/// folder. A process reads it once.
std::string log_path();
/// Changes that log for the whole process, and reads it afresh.
void set_log_path(const std::string& path);
/// Reads a log.
Log read_log(const std::string& path);
/// Adds a record to the log at `log_path()`. Calls take it into account at once.
void append(const Record& record);

/// Appends the records of TVM's AutoTVM log that fit `device`, by default the default one, and returns them.
Log import_tvm(const std::string& path, const std::optional<Device>& device = {});

/// A workload with every field spelled out, or a ValueError.
std::string canonical_workload(std::string_view text);
/// The workloads of a log, or of a text file with one on each line: each once, with every field spelled out.
std::vector<std::string> read_workloads(const std::string& path);

/// Lists the workloads that this thread's calls have while it lives.
class Recording {
 public:
  /// Starts with no workloads.
  Recording();
  ~Recording();
  /// It cannot be copied.
  Recording(const Recording&) = delete;
  /// Nor assigned to.
  Recording& operator=(const Recording&) = delete;

  /// Each once, in the order of their first calls.
  const std::vector<std::string>& workloads() const { return *workloads_; }

 private:
  std::shared_ptr<std::vector<std::string>> workloads_;
};

/// One workload's search, a step at a time, under the numerics that it was made under. It goes on from the trials
/// that the log has.
class Search {
 public:
  /// Draws the inputs on `device` and computes the reference. Only choices that agree with `fixed` are tried.
  Search(std::string_view workload, const Device& device, const Choice& fixed = {});
  ~Search();
  /// It cannot be copied.
  Search(const Search&) = delete;
  /// Nor assigned to.
  Search& operator=(const Search&) = delete;

  /// With every field spelled out.
  const std::string& workload() const;
  /// The choice that the trials so far make most promising, or nothing once all have been tried.
  std::optional<Choice> next();
  /// The usual choices that failed or hung before. A new search should try them again, as the cause may have passed.
  std::vector<Choice> unfinished() const;
  /// A record of this search for `choice`, which is still to be given its outcome.
  Record record_for(const Choice& choice) const;
  /// Checks a choice against the reference, times it, and appends its record to the log.
  Record run(const Choice& choice);
  /// Times the few best again, in turns, so that none wins by luck.
  void confirm();
  /// The best trial so far.
  std::optional<Record> best() const;
  /// The trial of the choice that an untuned call makes.
  std::optional<Record> untuned() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The options of `search`.
struct SearchOptions {
  std::optional<Device> device = {};                 ///< By default `default_device()`.
  double seconds = 30;                               ///< No trial starts after this time.
  std::optional<std::int64_t> trials = {};           ///< Nor after so many.
  Choice fixed = {};                                 ///< Only choices that agree with it are tried.
  std::function<void(const Record&)> progress = {};  ///< Called after each trial.
};

/// Runs a Search in this process, where a trial that hangs cannot be stopped, and returns its best trial.
std::optional<Record> search(std::string_view workload, const SearchOptions& options = {});

}  // namespace isobit::tune
#pragma GCC visibility pop
