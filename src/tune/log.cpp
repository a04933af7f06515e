#include "tune/log.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>

#include "backend/fork.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"
#include "tune/json_line.hpp"

namespace isobit::tune {
namespace {

constexpr int log_format = 1;
constexpr std::array<std::string_view, 5> status_names{"ok", "slow", "wrong", "failed", "hung"};

std::string usual_log_path() {
  if (const auto chosen = environment("ISOBIT_TUNING_LOG")) return *chosen;
  if (const auto xdg = environment("XDG_DATA_HOME"); xdg && xdg->front() == '/') return *xdg + "/isobit/tuning.jsonl";
  if (const auto home = environment("HOME")) return *home + "/.local/share/isobit/tuning.jsonl";
  return {};
}

/// A device such as /dev/full can be read without end, and opening a pipe waits for a writer.
std::ifstream open_if_regular(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) ? std::ifstream(path) : std::ifstream();
}

/// The log stays text, and only the lines of a workload that is met are parsed: a long one costs a program little.
struct OpenLog {
  OpenLog() { backend::hold_across_fork(mutex, backend::LockOrder::innermost); }

  std::string& contents() {
    if (!text) {
      std::ostringstream all;
      all << open_if_regular(path).rdbuf();
      text = "\n" + all.str() + "\n";
    }
    return *text;
  }

  std::mutex mutex;
  std::string path = anchored(usual_log_path());
  std::optional<std::string> text;
  std::atomic<std::uint64_t> version = 1;
};

OpenLog& open_log() {
  static OpenLog& log = *new OpenLog;
  return log;
}

std::vector<std::string> lines_with(const std::string& workload) {
  OpenLog& log = open_log();
  const std::lock_guard lock(log.mutex);
  const std::string& text = log.contents();
  std::vector<std::string> lines;
  for (std::size_t at = text.find(workload); at != std::string::npos; at = text.find(workload, at)) {
    const std::size_t start = text.rfind('\n', at) + 1;
    at = text.find('\n', at);
    lines.push_back(text.substr(start, at - start));
  }
  return lines;
}

}  // namespace

std::string_view name(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

std::string to_json(const Record& record) {
  nlohmann::ordered_json line{{"format", log_format},
                              {"workload", record.workload},
                              {"backend", record.backend},
                              {"hardware", record.hardware},
                              {"driver", record.driver},
                              {"numerics", isobit::name(record.numerics)},
                              {"algorithm", record.choice.algorithm},
                              {"storage", record.choice.storage},
                              {"knobs", record.choice.knobs},
                              {"status", name(record.status)},
                              {"seconds", record.seconds}};
  if (!record.message.empty()) line["message"] = record.message;
  if (record.is_imported) line["imported"] = true;
  return line.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

Record parse_record(std::string_view json) try {
  const auto line = parse_json_line(json);
  if (!line.is_object()) fail<ValueError>("it is no whole JSON object");
  if (line.contains("input") && line.contains("config"))
    fail<ValueError>("it is one of TVM's records, which must be imported");
  if (whole_number<int>(line.at("format")) != log_format)
    fail<ValueError>("its format is {}, and this release reads {}", line.at("format").dump(), log_format);
  const auto text = [&](const char* field) { return line.at(field).get<std::string>(); };
  const auto* status = std::ranges::find(status_names, text("status"));
  if (status == status_names.end()) fail<ValueError>("\"{}\" is no status", text("status"));
  std::map<std::string, int> knobs;
  for (const auto& [knob, value] : line.at("knobs").get_ref<const nlohmann::ordered_json::object_t&>())
    knobs[knob] = whole_number<int>(value);
  Record record{text("workload"),
                text("backend"),
                text("hardware"),
                text("driver"),
                parse_numerics(text("numerics")),
                {text("algorithm"), text("storage"), knobs},
                static_cast<Status>(status - status_names.begin()),
                line.at("seconds").get<double>(),
                line.value("message", ""),
                line.value("imported", false)};
  if (has_passed(record) && record.seconds <= 0) fail<ValueError>("it passed, but has no time");
  return record;
} catch (const nlohmann::ordered_json::exception& error) {
  fail<ValueError>("a field is missing or of the wrong type: {}", error.what());
}

std::vector<SkippedLine> read_lines(std::string_view function, const std::string& path,
                                    const std::function<void(const std::string&, std::int64_t)>& read) {
  std::ifstream file(path);
  std::vector<SkippedLine> skipped;
  std::int64_t number = 0;
  const auto refuse_binary = [&] {
    fail<FileError>("{}: \"{}\": it is binary, or UTF-16; it must be UTF-8 text", function, path);
  };
  // The first line of /dev/zero has no end, and /dev/urandom has no last line.
  if (file.peek() == '\0') refuse_binary();
  std::error_code absent;
  const bool is_regular = std::filesystem::is_regular_file(path, absent);
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.find('\0') != std::string::npos && (number == 1 || !is_regular)) refuse_binary();
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start == std::string::npos || line[start] == '#') continue;
    try {
      read(line.substr(start), number);
    } catch (const ValueError& error) {
      skipped.push_back({number, error.what()});
    }
  }
  if (const int cause = errno; !file.eof())
    throw FileError(fmt::format("{}: \"{}\": {}", function, path, std::strerror(cause)), cause);
  return skipped;
}

std::string anchored(const std::string& path) { return path.empty() ? path : std::filesystem::absolute(path).string(); }

void append_line(const std::string& path, const std::string& line) {
  if (path.empty()) fail<ValueError>("tune: the log has no place, as HOME is not set; set it or ISOBIT_TUNING_LOG");
  std::error_code ignored;  // Opening the file reports it.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  // A writer that was killed may have left half a line.
  const int last = open_if_regular(path).seekg(-1, std::ios::end).get();
  std::ofstream file(path, std::ios::app);
  file << (last == EOF || last == '\n' ? "" : "\n") + line + "\n" << std::flush;
  if (const int cause = errno; !file)
    throw FileError(fmt::format("tune: cannot append to \"{}\": {}", path, std::strerror(cause)), cause);
}

std::uint64_t log_version() { return open_log().version; }

std::string log_path() {
  const std::lock_guard lock(open_log().mutex);
  return open_log().path;
}

void set_log_path(const std::string& path) {
  OpenLog& log = open_log();
  const std::lock_guard lock(log.mutex);
  log.path = anchored(path);
  log.text.reset();
  ++log.version;
}

Log read_log(const std::string& path) {
  Log log;
  log.skipped = read_lines("read_log", path,
                           [&](const std::string& line, std::int64_t) { log.records.push_back(parse_record(line)); });
  return log;
}

void append(const Record& record) {
  const std::string line = to_json(record);
  OpenLog& log = open_log();
  const std::lock_guard lock(log.mutex);
  std::string& text = log.contents();
  append_line(log.path, line);
  text += line + "\n";
  ++log.version;
}

std::vector<Record> standings(const std::string& workload, const DeviceInfo& device, Numerics mode) {
  std::vector<Record> records;
  for (const std::string& line : lines_with(workload)) {
    try {
      Record record = parse_record(line);
      // What keeps the order of the standard numerics does for the others too.
      const bool serves =
          record.numerics == mode || (record.numerics == Numerics::standard && mode != Numerics::reproducible);
      if (record.workload != workload || record.backend != device.backend || record.hardware != device.hardware ||
          !serves)
        continue;
      // An imported record does not undo a trial.
      const auto is_same = [&](const Record& earlier) { return earlier.choice == record.choice; };
      const auto earlier = std::ranges::find_if(records, is_same);
      if (earlier == records.end()) {
        records.push_back(std::move(record));
      } else if (!record.is_imported || earlier->is_imported) {
        *earlier = std::move(record);
      }
    } catch (const ValueError&) {
      continue;  // `read_log` lists such lines.
    }
  }
  std::ranges::stable_sort(records, {}, [&](const Record& record) {
    return std::tuple(!has_passed(record), record.is_imported, record.driver != device.driver, record.seconds);
  });
  return records;
}

}  // namespace isobit::tune
