#include "tuning.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "scratch_folder.hpp"

namespace tool {
namespace {

TEST(Tuner, RecordsATrialThatHangsOrDiesAndGoesOn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  const ScratchFolder folder;
  const std::string usual = ib::tune::log_path();
  ib::tune::set_log_path(folder.path() + "/log");
  TuningPlan plan{.workloads = {"conv2d c=2 h=4 w=4 oc=2 kh=3 kw=3", "conv2d c=2 h=1 w=1 oc=2 kh=3 kw=3"},
                  .device = "cpu",
                  .seconds = 1e6,
                  .trials = 5,
                  .timeout = 5};
  plan.run = [](ib::tune::Search& search, const ib::tune::Choice& choice) {
    if (choice.algorithm == "product") std::raise(SIGKILL);
    if (choice.algorithm == "panels") pause();
    return search.run(choice);
  };
  const std::vector<Tuning> tunings = run_tuning(plan, [](std::string_view) {});
  std::map<std::string, ib::tune::Status> logged;
  for (const ib::tune::Record& record : ib::tune::read_log(ib::tune::log_path()).records)
    logged[record.choice.algorithm] = record.status;
  ib::tune::set_log_path(usual);

  EXPECT_EQ(logged.size(), 3U);
  EXPECT_EQ(logged["product"], ib::tune::Status::failed);
  EXPECT_EQ(logged["panels"], ib::tune::Status::hung);
  EXPECT_LE(logged.at("direct"), ib::tune::Status::slow);
  EXPECT_TRUE(tunings.at(0).best);
  EXPECT_NE(tunings.at(1).error.find("the window spans 3 rows"), std::string::npos);
}

}  // namespace
}  // namespace tool
