#include "ulp/page.hpp"

#include <fmt/core.h>

#include <map>

#include "text.hpp"

namespace tool::ulp {
namespace {

constexpr int left = 34;
constexpr int top = 6;
constexpr int width = 360;
constexpr int height = 110;

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><title>isobit: error in ULPs</title>
<style>
body { font: 14px system-ui, sans-serif; margin: 24px; color: #222; background: #fff }
main { display: flex; flex-wrap: wrap; gap: 12px 20px }
figure { margin: 0; width: 410px } small { color: #555; display: block } .fail { color: #c00; font-weight: bold }
text { font-size: 10px; fill: #555 } line { stroke: #ddd } .bound { stroke: #c00; stroke-dasharray: 4 3 }
polyline { fill: none; stroke-width: 1.2 }
</style>
<h1>Error in ULPs</h1>
<p>The worst error in each stretch of the first argument, or of its real part. The axis runs over all finite floats, and
is widest around -1 and 1. A dashed line is a bound. Devices with the same bits share a curve.</p>
)";

const char* colour(std::size_t number) {
  return std::array{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"}[number % 5];
}

/// The devices that gave one digest.
struct Curve {
  const Finding* finding;
  std::string devices;
};

std::string figure(const std::vector<Curve>& curves) {
  const Finding& first = *curves[0].finding;
  double most = 1;
  for (const Curve& curve : curves) {
    const double worst = curve.finding->errors.worst;
    most = std::max({most, curve.finding->bound.value_or(0), std::isfinite(worst) ? std::ceil(worst) : 0});
  }
  const auto x_of = [](double position) { return left + (position + 1) / 2 * width; };
  const auto y_of = [&](double error) { return top + height * (1 - std::min(error / most, 1.0)); };
  const auto level = [&](double error, const char* kind) {
    return fmt::format(R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3:.1f}" y2="{3:.1f}"/>)", kind, left, left + width,
                       y_of(error));
  };

  std::string html = fmt::format(R"(<figure><b>{}</b> {}<br><svg width="410" height="134" role="img">)",
                                 first.subject->name, name(first.dtype));
  for (const double error : {0.0, most / 2, most})
    html += level(error, "") +
            fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{:.3g}</text>)", left - 4, y_of(error) + 3, error);
  for (const double x : {-1000.0, -1.0, -0.001, 0.0, 0.001, 1.0, 1000.0}) {
    html += fmt::format(
        R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        x_of(Errors::position(x, Grid(first.dtype))), top, top + height, top + height + 13, x);
  }
  std::string caption;
  for (std::size_t i = 0; i < curves.size(); ++i) {
    const Finding& finding = *curves[i].finding;
    if (finding.bound) html += level(*finding.bound, "bound");
    html += fmt::format(R"(<polyline stroke="{}" points=")", colour(i));
    for (int at = 0; at < Errors::stretches; ++at)
      html +=
          fmt::format("{:.1f},{:.1f} ", x_of((2.0 * at + 1) / Errors::stretches - 1), y_of(finding.errors.profile[at]));
    html += R"("/>)";
    caption += fmt::format(R"(<small><span style="color:{}">{}</span>: {:.4g} at {}{}</small>)", colour(i),
                           escaped(curves[i].devices), finding.errors.worst, finding.worst_input,
                           finding.passed() ? "" : R"( <span class="fail">fails</span>)");
  }
  return html + "</svg><figcaption>" + caption + "</figcaption></figure>\n";
}

}  // namespace

std::string page(const Plan& plan, const std::vector<DeviceAudit>& audits) {
  std::string html = fmt::format("{}<p>isobit {}, numerics {}.</p>\n<ul>", head, ib::version(), name(plan.numerics));
  std::map<std::pair<ib::DType, const Subject*>, std::vector<Curve>> figures;
  for (const auto& [device, findings] : audits) {
    html += "<li>" + escaped(fmt::format("{}: {} ({})", device.name(), device.info().hardware, device.info().driver));
    for (const Finding& finding : findings) {
      std::vector<Curve>& curves = figures[{finding.dtype, finding.subject}];
      const auto same = std::ranges::find_if(curves, [&](const Curve& curve) {
        return curve.finding->digest == finding.digest && curve.finding->bound == finding.bound &&
               finding.differs_from.empty();
      });
      if (same == curves.end()) {
        curves.push_back({&finding, device.name()});
      } else {
        same->devices += ", " + device.name();
      }
    }
  }
  html += "</ul>\n<main>\n";
  for (const auto& [key, curves] : figures) html += figure(curves);
  return html + "</main></html>\n";
}

}  // namespace tool::ulp
