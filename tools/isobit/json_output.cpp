#include <nlohmann/json.hpp>

#include "output.hpp"

namespace tool {
namespace {

using Json = nlohmann::ordered_json;

std::string document(const Json& fields) {
  Json all{{"format_version", format_version}, {"isobit_version", ib::version()}};
  all.update(fields);
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json value_if(bool known, const T& value) {
  return known ? Json(value) : Json();
}

std::string devices(const Inventory& inventory) {
  Json present = Json::array();
  for (const ib::Device& device : inventory.devices) {
    const ib::DeviceInfo& info = device.info();
    present.push_back({{"name", device.name()},
                       {"default", inventory.status_of(device).is_default},
                       {"reason", inventory.status_of(device).reason},
                       {"backend", info.backend},
                       {"hardware", info.hardware},
                       {"driver", info.driver},
                       {"libraries", device.libraries()},
                       {"is_gpu", info.is_gpu},
                       {"compute_units", info.compute_units},
                       {"memory_bytes", info.memory_bytes},
                       {"has_float64", info.has_float64},
                       {"tensor_cores", value_if(!info.tensor_cores.empty(), info.tensor_cores)},
                       {"inexact", value_if(!info.inexact.empty(), info.inexact)}});
  }
  Json absent = Json::array();
  for (const ib::AbsentBackend& backend : inventory.absent) {
    absent.push_back({{"backend", backend.name}, {"reason", backend.reason}});
  }
  Json unusable = Json::array();
  for (const ib::DeviceStatus& status : inventory.statuses) {
    if (!status.is_usable) unusable.push_back({{"name", status.name}, {"reason", status.reason}});
  }
  return document({{"devices", present}, {"unusable", unusable}, {"absent", absent}});
}

Json cache_fields(const ib::CacheInfo& info) {
  return {{"directory", info.directory},
          {"entries", info.entries},
          {"bytes", info.bytes},
          {"limit_bytes", info.limit_bytes}};
}

std::string cache(const ib::CacheInfo& info) { return document(cache_fields(info)); }

std::string cleared_cache(const ib::CacheInfo& before, const ib::CacheInfo& after) {
  Json fields = cache_fields(after);
  fields["removed_entries"] = before.entries - after.entries;
  fields["removed_bytes"] = before.bytes - after.bytes;
  return document(fields);
}

Json case_fields(const Case& which) {
  return {{"number", which.number}, {"name", which.name}, {"family", which.family()}, {"group", which.group}};
}

std::string cases(const std::vector<const Case*>& selected) {
  Json list = Json::array();
  for (const Case* which : selected) {
    list.push_back(case_fields(*which));
  }
  return document({{"cases", list}});
}

Json result_fields(const CaseResult& result) {
  const Outcome& outcome = result.outcome;
  const bool ok = outcome.status == Status::ok;
  Json fields = case_fields(*result.source);
  fields.update({{"status", name(outcome.status)},
                 {"median_us", value_if(ok, 1e6 * outcome.median_seconds)},
                 {"first_us", value_if(ok, 1e6 * outcome.first_seconds)},
                 {"floor_us", value_if(ok, 1e6 * result.floor_seconds)}});
  if (result.old_seconds > 0)
    fields.update({{"old_median_us", 1e6 * result.old_seconds}, {"regressed", result.has_regressed()}});
  if (!ok) {
    fields["message"] = outcome.message;
    return fields;
  }
  fields.update({{"over_floor", result.floor_seconds > 0 ? Json(result.over_floor()) : Json()},
                 {"floor_bytes", outcome.bytes},
                 {"repeats", outcome.repeats},
                 {"steps", outcome.steps},
                 {"launches", outcome.launches},
                 {"launches_per_step", static_cast<double>(outcome.launches) / outcome.steps},
                 {"compiles", outcome.compiles},
                 {"disk_hits", outcome.disk_hits},
                 {"interpreted", outcome.interpreted},
                 {"peak_extra_bytes", outcome.peak_extra_bytes}});
  if (outcome.operations > 0) fields["operations_per_second"] = outcome.operations / outcome.median_seconds;
  if (const PeerTime* fastest = result.fastest_peer())
    fields.update({{"fastest_peer", fastest->peer}, {"speedup", result.speedup()}});
  for (const PeerTime& time : result.peers) {
    fields["peers"][time.peer] = {{"median_us", value_if(time.seconds > 0, 1e6 * time.seconds)},
                                  {"way", value_if(time.seconds > 0, time.way)},
                                  {"message", value_if(!time.message.empty(), time.message)}};
  }
  return fields;
}

Json run_fields(const Plan& plan, const Run& run) {
  Json bandwidths = Json::object();
  for (const Path path : all_paths) bandwidths[std::string(name(path))] = run.bandwidths[static_cast<int>(path)];
  Json results = Json::array();
  for (const CaseResult& result : run.cases) results.push_back(result_fields(result));
  Json means = Json::array();
  for (const Mean& mean : geometric_means(run)) {
    means.push_back({{"name", mean.name},
                     {"cases", mean.over_floor.cases},
                     {"over_floor", value_if(mean.over_floor.cases > 0, mean.over_floor.value)},
                     {"cases_with_peers", mean.speedup.cases},
                     {"speedup", value_if(mean.speedup.cases > 0, mean.speedup.value)}});
  }
  Json peers = Json::array();
  for (const PeerSummary& peer : run.peers)
    peers.push_back({{"name", peer.name},
                     {"version", value_if(peer.absence.empty(), peer.version)},
                     {"absence", value_if(!peer.absence.empty(), peer.absence)}});
  return {{"device", run.device.name},
          {"hardware", run.device.hardware},
          {"driver", run.device.driver},
          {"host_threads", run.device.host_threads},
          {"size", plan.sizes.name},
          {"numerics", ib::name(plan.numerics)},
          {"image", value_if(!plan.image.empty(), plan.image_name())},
          {"bytes_per_second", bandwidths},
          {"errors", run.errors},
          {"peers", peers},
          {"cases", results},
          {"geometric_means", means}};
}

std::string runs(const Plan& plan, const std::vector<Run>& all) {
  Json list = Json::array();
  for (const Run& run : all) list.push_back(run_fields(plan, run));
  return document({{"runs", list}});
}

Json finding_fields(const ulp::Finding& finding) {
  // JSON has no infinity, which is the error of a wrong special value.
  return {{"name", finding.subject->name},
          {"dtype", ib::name(finding.dtype)},
          {"max_ulp", std::min(finding.errors.worst, std::numeric_limits<double>::max())},
          {"worst_input", finding.worst_input},
          {"worst_result", finding.worst_result},
          {"worst_exact", finding.worst_exact},
          {"bound", value_if(finding.bound.has_value(), finding.bound.value_or(0))},
          {"pass", finding.passed()},
          {"digest", finding.digest},
          {"differs_from", value_if(!finding.differs_from.empty(), finding.differs_from)},
          {"arguments", finding.arguments},
          {"exhaustive", finding.exhaustive}};
}

Json device_fields(const ib::Device& device) {
  return {{"device", device.name()}, {"hardware", device.info().hardware}, {"driver", device.info().driver}};
}

std::string audits(const ulp::Plan& plan, const std::vector<ulp::DeviceAudit>& all) {
  Json list = Json::array();
  for (const auto& [device, findings] : all) {
    Json& run = list.emplace_back(device_fields(device));
    run.update({{"numerics", ib::name(plan.numerics)}, {"samples", plan.samples}, {"functions", Json::array()}});
    for (const ulp::Finding& finding : findings) run["functions"].push_back(finding_fields(finding));
  }
  return document({{"runs", list}});
}

std::string piglit_runs(const std::vector<PiglitRun>& all) {
  Json list = Json::array();
  for (const auto& [device, files] : all) {
    Json& run = list.emplace_back(device_fields(device));
    for (const piglit::FileResult& file : files) {
      Json tests = Json::array();
      for (const piglit::TestResult& test : file.tests)
        tests.push_back({{"name", test.name}, {"verdict", name(test.verdict)}, {"message", test.message}});
      run["files"].push_back(
          {{"path", file.path}, {"verdict", name(file.verdict)}, {"message", file.message}, {"tests", tests}});
    }
  }
  return document({{"runs", list}});
}

Json record_of(const std::optional<ib::tune::Record>& record) {
  return record ? Json::parse(ib::tune::to_json(*record)) : Json();
}

Json records_of(const std::vector<ib::tune::Record>& records) {
  Json list = Json::array();
  for (const ib::tune::Record& record : records) list.push_back(record_of(record));
  return list;
}

std::string tunings(const TuningPlan& plan, const std::vector<Tuning>& all) {
  Json list = Json::array();
  for (const Tuning& tuning : all) {
    list.push_back({{"workload", tuning.workload},
                    {"best", record_of(tuning.best)},
                    {"untuned", record_of(tuning.untuned)},
                    {"error", value_if(!tuning.error.empty(), tuning.error)},
                    {"trials", records_of(tuning.trials)}});
  }
  return document({{"log", value_if(!plan.only_checks, ib::tune::log_path())}, {"workloads", list}});
}

std::string imported(const ib::tune::Log& log) {
  Json skipped = Json::array();
  for (const ib::tune::SkippedLine& line : log.skipped)
    skipped.push_back({{"line", line.number}, {"reason", line.reason}});
  return document({{"log", ib::tune::log_path()}, {"imported", records_of(log.records)}, {"skipped", skipped}});
}

std::string selftests(const selftest::Plan& plan, const std::vector<selftest::DeviceReport>& reports) {
  Json list = Json::array();
  for (const selftest::DeviceReport& report : reports) {
    Json failures = Json::array();
    for (const auto& [findings, script] : report.failures)
      failures.push_back({{"findings", findings}, {"script", value_if(!script.empty(), script)}});
    list.push_back({{"name", report.name},
                    {"hardware", report.hardware},
                    {"driver", report.driver},
                    {"left_out", value_if(!report.left_out.empty(), report.left_out)},
                    {"error", value_if(!report.error.empty(), report.error)},
                    {"interrupted", report.is_interrupted},
                    {"seconds", report.seconds},
                    {"cases", {{"run", report.cases.run}, {"failed", report.cases.failed}, {"all", report.all_cases}}},
                    {"programs", {{"run", report.programs.run}, {"failed", report.programs.failed}}},
                    {"failures", failures}});
  }
  return document({{"seed", plan.seed}, {"devices", list}});
}

std::string model_runs(const std::vector<ModelRun>& all) {
  Json list = Json::array();
  for (const ModelRun& run : all) {
    Json outputs = Json::array();
    for (const auto& [name, x] : run.outputs)
      outputs.push_back(
          {{"name", name}, {"dtype", ib::name(x.dtype())}, {"shape", x.shape()}, {"digest", ib::digest(x)}});
    list.push_back({{"name", run.device.name()},
                    {"first_seconds", run.first_seconds},
                    {"seconds", run.seconds},
                    {"outputs", outputs}});
  }
  return document({{"devices", list}});
}

}  // namespace

const Output json_output{devices,     cache,   cleared_cache, cases,     runs,      audits,
                         piglit_runs, tunings, imported,      selftests, model_runs};

}  // namespace tool
