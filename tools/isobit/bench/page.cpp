#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/report.hpp"
#include "text.hpp"

namespace tool {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>isobit: benchmarks</title>
<style>
body { font: 14px system-ui, sans-serif; margin: 24px; max-width: 1000px; color: #222; background: #fff }
table { border-collapse: collapse; margin: 12px 0 } th, td { padding: 1px 8px; text-align: left }
thead th { border-bottom: 1px solid #999; vertical-align: bottom } small { font-weight: normal; color: #555 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.total { font-weight: bold; border-top: 1px solid #999 } .bad { color: #b34700 }
.chart { width: 100% } .track { width: 35%; padding: 0; background: linear-gradient(#777, #777) 25% / 1px 100% no-repeat }
.track div { height: 12px; background: #0072b2 } .track div.bad { background: #d55e00 } .track div.plain { background: #888 }
.cases tbody tr:nth-child(even) { background: #f3f3f3 }
</style>
)";

/// A figure and its bar, which starts at 1 on a logarithmic scale from 1/4 to 64.
std::string bar(const GeometricMean& mean, const char* kind) {
  if (mean.cases == 0) return R"(<td><td class="track">)";
  const double end = std::clamp(25 + 12.5 * std::log2(mean.value), 0.0, 100.0);
  return fmt::format(
      R"(<td class="number">{:.2f}<td class="track"><div class="{}" style="margin-left:{:.1f}%;width:{:.1f}%"></div>)",
      mean.value, kind, std::min(end, 25.0), std::abs(end - 25));
}

std::string chart(const Run& run) {
  const bool has_peers = run.has_peers();
  std::string html = fmt::format(
      R"(<table class="chart"><thead><tr><th>family<th class="number">cases{}<th colspan="2">time over the floor<br><small>1 is the speed of memory</small><tbody>)",
      has_peers ? R"(<th colspan="2">speed-up over the fastest peer<br><small>more is better</small>)" : "");
  for (const Mean& mean : geometric_means(run)) {
    html += fmt::format(R"(<tr class="{}"><td>{}<td class="number">{}{}{})",
                        mean.name == "all" || mean.name == main_group ? "total" : "", escaped(mean.name),
                        std::max(mean.over_floor.cases, mean.speedup.cases),
                        has_peers ? bar(mean.speedup, mean.speedup.value < 1 ? "bad" : "") : "",
                        bar(mean.over_floor, "plain")) +
            '\n';
  }
  return html + "</table><p><small>Geometric means, on logarithmic scales whose line is at 1.</small>\n";
}

std::string case_row(const Run& run, const CaseResult& result) {
  const auto cell = [](const std::string& text, bool is_bad = false) {
    return fmt::format(R"(<td class="number{}">{})", is_bad ? " bad" : "", text);
  };
  const auto ratio = [](double value) { return value > 0 ? fmt::format("{:.2f}", value) : ""; };
  const Outcome& outcome = result.outcome;
  std::string html = "<tr>" + cell(std::to_string(result.source->number)) + "<td>" + escaped(result.source->name);
  if (outcome.status != Status::ok)
    return html + fmt::format(R"(<td colspan="9" class="bad">{}: {})", name(outcome.status), escaped(outcome.message));
  html += cell(duration(outcome.median_seconds)) + cell(ratio(result.over_floor()));
  if (!run.compared_with.empty())
    html += cell(result.old_seconds > 0 ? duration(result.old_seconds) : "", result.has_regressed());
  if (const PeerTime* fastest = result.fastest_peer())
    html += cell(ratio(result.speedup()), result.speedup() < 1) + cell(duration(fastest->seconds)) + "<td>" +
            escaped(fastest->peer + ", " + fastest->way);
  return html;
}

std::string bullets(const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += "<li>" + escaped(line) + '\n';
  return html;
}

std::string section(const Plan& plan, const Run& run) {
  if (run.cases.empty())
    return fmt::format("<h2>{}</h2>\n<ul>{}</ul>\n", escaped(run.device.name), bullets(run.errors));
  std::vector<std::string> lines = setting(plan, run);
  if (!run.device.is_gpu) lines.push_back(fmt::format("threads: {}", run.device.host_threads));
  std::string html = fmt::format("<h2>{}</h2>\n{}<ul>{}", escaped(run.device.name + ": " + run.device.hardware),
                                 chart(run), bullets(lines) + bullets(remarks(run)) + bullets(run.errors));
  html += fmt::format(
      R"(</ul><table class="cases"><thead><tr><th><th>case<th class="number">median<th class="number">over floor{}{}<tbody>)",
      run.compared_with.empty() ? "" : R"(<th class="number">before)",
      run.has_peers() ? R"(<th class="number">speed-up<th colspan="2">fastest peer)" : "");
  for (const CaseResult& result : run.cases) html += case_row(run, result) + '\n';
  return html + "</table>\n";
}

}  // namespace

std::string page(const Plan& plan, const std::vector<Run>& runs) {
  std::string html = fmt::format("{}<h1>Benchmarks of isobit {}</h1>\n", page_head, ib::version());
  for (const Run& run : runs) html += section(plan, run);
  return html + "</html>\n";
}

}  // namespace tool
