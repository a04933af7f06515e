#include "tune/choose.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/check.hpp"
#include "core/settings.hpp"
#include "tune/log.hpp"

namespace isobit::tune {
namespace {

constexpr std::size_t most_remembered = 4096;

thread_local Trial* open_trial = nullptr;
thread_local std::vector<std::weak_ptr<std::vector<std::string>>> recordings;

/// Adds the workload to the file that `ISOBIT_TUNING_RECORD` names, once a thread.
void record_in_file(const std::string& workload) {
  static const std::string& path = *new std::string(anchored(environment("ISOBIT_TUNING_RECORD").value_or("")));
  thread_local std::set<std::string> written;
  if (!path.empty() && written.insert(workload).second) append_line(path, workload);
}

void record(const std::string& workload) {
  std::erase_if(recordings, [](const auto& recording) { return recording.expired(); });
  for (const auto& recording : recordings) {
    if (const auto list = recording.lock(); list && std::ranges::count(*list, workload) == 0) list->push_back(workload);
  }
}

Chosen decide(const DeviceInfo& device, const std::string& workload, const Space& space, const Choice& forced) {
  const auto from = [&](const Choice& choice, std::string_view source) {
    const Choice whole = completed(space, choice);
    return Chosen{whole, fmt::format("{} ({})\n  workload: {}", to_string(whole), source, workload)};
  };
  const bool is_free = forced == Choice();
  const std::vector<Record> records =
      forced.knobs.empty() ? standings(workload, device, current_numerics()) : std::vector<Record>();
  for (const Record& record : records) {
    if (has_passed(record) && Family{record.choice.algorithm, record.choice.storage}.has(forced) &&
        fits(space, record.choice))
      return from(record.choice, std::string(is_free ? "" : "forced, ") + (record.is_imported ? "imported" : "tuned"));
  }
  // What has a record by now did not pass.
  for (const Family& family : space) {
    const Choice usual{family.algorithm, family.storage};
    if (is_free && fits(space, usual) && std::ranges::count(records, completed(space, usual), &Record::choice) == 0)
      return from(usual, "untuned");
  }
  try {
    return from(forced, is_free ? "untuned" : "forced");
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}", workload.substr(0, workload.find(' ')), error.what());
  }
}

}  // namespace

std::shared_ptr<const Chosen> choose(const backend::Device& device, const std::string& workload,
                                     const std::function<Space()>& offer, const Choice& forced) {
  if (open_trial != nullptr && open_trial->workload == workload) {
    if (!open_trial->chosen) {
      open_trial->space = offer();
      open_trial->chosen =
          std::make_shared<Chosen>(Chosen{completed(open_trial->space, open_trial->choice), "on trial"});
    }
    return open_trial->chosen;
  }
  if (!recordings.empty()) record(workload);
  thread_local std::unordered_map<std::string, std::shared_ptr<const Chosen>> remembered;
  thread_local std::uint64_t version = 0;
  const std::uint64_t now = log_version();
  if (std::exchange(version, now) != now || remembered.size() == most_remembered) remembered.clear();
  std::string key = workload + static_cast<char>(current_numerics()) + device.name();
  if (forced != Choice()) key += fmt::format(" {},{},{}", forced.algorithm, forced.storage, to_string(forced));
  if (const auto found = remembered.find(key); found != remembered.end()) return found->second;
  record_in_file(workload);
  return remembered[key] = std::make_shared<Chosen>(decide(device.info(), workload, offer(), forced));
}

Trial::Trial(const std::string& text, const Choice& tried) : workload(text), choice(tried) { open_trial = this; }
Trial::~Trial() { open_trial = nullptr; }

Recording::Recording() : workloads_(std::make_shared<std::vector<std::string>>()) { recordings.push_back(workloads_); }
Recording::~Recording() = default;

}  // namespace isobit::tune
