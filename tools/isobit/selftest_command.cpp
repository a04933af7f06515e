// `isobit selftest`: from its options to a plan, and from the findings to an exit status.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <isobit/error.hpp>

#include "bench/worker.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "selftest/functions.hpp"
#include "selftest/runner.hpp"

namespace tool {
namespace {

/// Where no time is set, so many programs follow the cases.
constexpr std::int64_t programs_of_a_whole_run = 3000;

std::vector<ib::DType> input_types(const std::vector<std::string>& names) try {
  std::vector<ib::DType> named;
  for (const std::string& name : names) {
    if (name == "all") return selftest::all_dtypes();
    named.push_back(ib::parse_dtype(name));
  }
  std::vector<ib::DType> dtypes = selftest::all_dtypes();
  std::erase_if(dtypes, [&](ib::DType dtype) { return std::ranges::count(named, dtype) == 0; });
  return dtypes;
} catch (const ib::Error& error) {
  throw std::invalid_argument(fmt::format("--dtype: {}", error.what()));
}

std::vector<selftest::Form> chosen_forms(const std::vector<std::string>& names) {
  std::vector<selftest::Form> forms;
  for (const std::string& name : names) {
    const std::size_t before = forms.size();
    for (std::size_t i = 0; i < selftest::form_names.size(); ++i) {
      if (name == "all" || name == selftest::form_names[i]) forms.push_back(static_cast<selftest::Form>(i));
    }
    if (forms.size() == before)
      throw std::invalid_argument(
          fmt::format("--form: \"{}\" is none of {} and all", name, fmt::join(selftest::form_names, ", ")));
  }
  return forms;
}

selftest::Plan selftest_plan(const SelftestOptions& options) {
  selftest::Plan plan{input_types(options.dtypes), chosen_forms(options.forms),
                      static_cast<std::uint64_t>(options.seed)};
  plan.seconds = options.seconds.value_or(options.cases || options.programs ? HUGE_VAL : plan.seconds);
  if (std::isnan(plan.seconds) || plan.seconds <= 0)
    throw std::invalid_argument(fmt::format("--seconds: {} is not a positive number", plan.seconds));
  for (const auto& [option, number] :
       {std::pair("--cases", options.cases), {"--programs", options.programs}, {"--seed", options.seed}}) {
    if (number < 0 && number) throw std::invalid_argument(fmt::format("{}: {} is negative", option, *number));
  }
  // A count for one stage alone, with no time, asks for that stage alone.
  const bool is_counted = !options.seconds;
  plan.cases = options.cases.value_or(is_counted && options.programs ? 0 : selftest::no_limit);
  plan.programs = options.programs.value_or(is_counted && options.cases ? 0
                                            : std::isinf(plan.seconds)  ? programs_of_a_whole_run
                                                                        : selftest::no_limit);
  if (plan.cases == 0 && plan.programs == 0)
    throw std::invalid_argument(
        "there is nothing to test; give --cases or --programs a count above 0, or give --seconds");
  return plan;
}

}  // namespace

int run_selftest(const SelftestOptions& options, const Output& output) {
  const selftest::Plan plan = selftest_plan(options);
  catch_interrupts();
  const std::vector<selftest::DeviceReport> reports = selftest::test_devices(plan, options.devices, show_progress);
  show_progress("");
  print(output.selftests(plan, reports));
  if (interrupt_signal() != 0) {
    complain("interrupted; the report holds what was done");
    return 128 + interrupt_signal();
  }
  return std::ranges::any_of(reports, &selftest::DeviceReport::has_failed) ? failure_status : 0;
}

}  // namespace tool
