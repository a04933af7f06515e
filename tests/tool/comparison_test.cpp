// What `isobit bench` compares its times with, and how it reports that. No test depends on a time.
#include <cmath>
#include <csignal>

#include "bench/compare.hpp"
#include "bench/report.hpp"
#include "command.hpp"

namespace tool {
namespace {

constexpr const char* brief_bench = "bench --device cpu --size quick --min-time 0 ";

class BenchPeers : public Command {
 protected:
  void SetUp() override {
    if (shell("'" PYTHON "' -c 'import numpy, scipy'").status != 0) GTEST_SKIP() << PYTHON " lacks NumPy or SciPy";
  }

  /// The peers find the modules of the scratch folder before their own.
  Finished bench(const std::string& arguments) const {
    return shell("PYTHONPATH=\"$PWD\" '" TOOL "' " + (brief_bench + arguments) + " --python '" PYTHON "'");
  }
};

TEST_F(BenchPeers, GiveASpeedupToTheCasesThatTheyHave) {
  const Finished finished =
      bench("ELWISE_f32_ADD,Sum_1D_f32,Conv_nhwc_winograd_conv_1 --only-peers numpy --json --html page");
  ASSERT_EQ(finished.status, 0) << finished.err;
  const Json run = Json::parse(finished.out).at("runs").at(0);
  EXPECT_TRUE(has(run.at("peers").at(0).at("version"), "NumPy"));
  double product = 1;
  for (const Json& result : {run.at("cases").at(0), run.at("cases").at(1)}) {
    const double theirs = result.at("peers").at("numpy").at("median_us");
    const double speedup = result.at("speedup");
    EXPECT_EQ(result.at("fastest_peer"), "numpy");
    EXPECT_NEAR(speedup * result.at("median_us").get<double>() / theirs, 1, 1e-12);
    product *= speedup;
  }
  const Json& alone = run.at("cases").at(2);
  EXPECT_EQ(alone.at("status"), "ok");
  EXPECT_FALSE(alone.contains("speedup") || alone.contains("peers")) << alone;
  const Json& all = run.at("geometric_means").back();
  EXPECT_EQ(all.at("cases_with_peers"), 2);
  EXPECT_NEAR(all.at("speedup").get<double>() / std::sqrt(product), 1, 1e-12);
  EXPECT_TRUE(has(contents("page"), "no peer has: Conv_nhwc_winograd_conv_1\n"));
}

TEST_F(BenchPeers, GetNoTimeForOtherValues) {
  write("sitecustomize.py", "import numpy\nnumpy.cbrt = numpy.square\n");
  const Finished finished = bench("ELWISE_f32_CBRT --only-peers numpy --json --html page");
  ASSERT_EQ(finished.status, 0) << finished.err;
  const Json result = Json::parse(finished.out).at("runs").at(0).at("cases").at(0);
  EXPECT_FALSE(result.contains("speedup")) << result;
  EXPECT_TRUE(result.at("peers").at("numpy").at("median_us").is_null());
  EXPECT_TRUE(has(result.at("peers").at("numpy").at("message"), "its values differ"));
  EXPECT_TRUE(has(contents("page"), "numpy has no time for ELWISE_f32_CBRT: square: its values differ"));
  EXPECT_FALSE(has(contents("page"), "no peer has"));
}

TEST_F(BenchPeers, KeepFreedMemoryAndAgreeInEveryWay) {
  write("sitecustomize.py", "import os\nprint(os.environ['GLIBC_TUNABLES'], flush=True)\n");
  const Finished finished = bench("KMeans,Cholesky_f32 --only-peers numpy --json");
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_TRUE(has(finished.err, "glibc.malloc.mmap_max=0"));
  EXPECT_FALSE(has(finished.err, ":\n"));
  const Json cases = Json::parse(finished.out).at("runs").at(0).at("cases");
  for (const Json& result : cases) EXPECT_TRUE(result.at("peers").at("numpy").at("message").is_null()) << result;
}

TEST_F(BenchPeers, GoOnWithoutOneThatIsAbsent) {
  write("cv2.py", "raise ImportError('no OpenCV here')\n");
  const Finished finished = bench("ELWISE_f32_ADD,Conv_nhwc_winograd_conv_1 --only-peers opencv,numpy");
  EXPECT_EQ(finished.status, 0) << finished.err;
  for (const char* part : {"peer opencv: absent: ImportError: no OpenCV here\n", "x numpy\n",
                           "no peer that started has: Conv_nhwc_winograd_conv_1\n"})
    EXPECT_TRUE(has(finished.out, part));
}

TEST_F(Command, BenchNamesAMissingInterpreter) {
  const Finished finished = isobit(std::string(brief_bench) + "Overhead_Cached --peers --python ./no-python");
  EXPECT_EQ(finished.status, 1);
  EXPECT_TRUE(has(finished.err, "./no-python: No such file or directory"));
  EXPECT_TRUE(has(finished.err, "no peer runs beside cpu; install some for ./no-python, or give --python"));
  EXPECT_TRUE(has(finished.out, "peer numpy: absent: "));
  EXPECT_FALSE(has(finished.out, " has: "));
  EXPECT_TRUE(has(finished.out, "1 ok"));
}

TEST_F(Command, BenchSaysWhyNoPeerWasAsked) {
  const Finished unused = isobit(std::string(brief_bench) + "Overhead_Cached --python venv/bin/python");
  EXPECT_EQ(unused.status, 2);
  EXPECT_TRUE(has(unused.err, "give --peers or --only-peers too"));
  EXPECT_TRUE(
      has(isobit(std::string(brief_bench) + "Overhead_Cached --only-peers cupy").err, "another kind of device"));
}

TEST_F(BenchPeers, LeaveNoFilesAfterAHangUpWhichNohupIgnores) {
  write("sitecustomize.py", "import os, signal\nos.kill(os.getppid(), signal.SIGHUP)\n");
  for (const auto& [handling, status] : {std::pair("default", 128 + SIGHUP), {"ignore", 0}}) {
    const Finished finished =
        shell(std::string("mkdir scratch && PYTHONPATH=\"$PWD\" TMPDIR=scratch env --") + handling +
              "-signal=HUP '" TOOL "' " + brief_bench +
              "Overhead_Cached --only-peers numpy --python '" PYTHON "' --json; s=$?; rmdir scratch && exit $s");
    EXPECT_EQ(finished.status, status) << finished.err;
    EXPECT_EQ(Json::parse(finished.out).at("runs").size(), 1U);
  }
}

TEST_F(Command, BenchWritesEitherReportWithoutTheOther) {
  const Finished full = isobit(std::string(brief_bench) + "Overhead_Cached --html /dev/full");
  EXPECT_EQ(full.status, 1);
  EXPECT_TRUE(has(full.out, "1 ok"));
  // The pipe has no reader once the descriptor 3 is closed.
  const Finished unread =
      shell(std::string("mkdir scratch; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; TMPDIR=scratch '" TOOL "' ") +
            brief_bench + "Overhead_Cached --peers --python false --html page >&4; rmdir scratch");
  EXPECT_EQ(unread.status, 0) << unread.err;
  EXPECT_TRUE(has(contents("page"), "Overhead_Cached"));
}

TEST(BenchPage, NeedsNoOtherFileAndKeepsNamesAsText) {
  const auto markup = [](const std::string& mark) { return "<img " + mark + "&>"; };
  const Case which{.name = markup("case"), .group = markup("group")};
  const tool::Run run{.device = {markup("device"), markup("hardware"), markup("driver")},
                      .cases = {{&which, {.median_seconds = 1}, 0.5, {{markup("peer"), 2, markup("way")}}, 1},
                                {&which, {.median_seconds = 1}, 0.5, {{.peer = "numpy", .message = markup("refusal")}}},
                                {&which, {Status::error, markup("message")}}},
                      .errors = {markup("error")},
                      .peers = {{"numpy", markup("version")}, {"jax", "", markup("absence")}},
                      .compared_with = markup("old")};
  const std::string html = page({}, {run, {.device = {markup("missing")}, .errors = {markup("reason")}}});
  for (const std::string mark : {"case", "group", "device", "hardware", "driver", "peer", "way", "refusal", "message",
                                 "error", "version", "absence", "old", "missing", "reason"})
    EXPECT_TRUE(has(html, "&lt;img " + mark + "&amp;>"));
  for (const char* part : {"<img", "<script", "<link", "src=", "href=", "url(", "@import"})
    EXPECT_FALSE(has(html, part));
  EXPECT_EQ(html.find("threads:"), html.rfind("threads:")) << "a missing device has nothing to describe";
}

TEST_F(Command, BenchFindsABadPathForItsPageFirst) {
  const Finished finished = isobit(std::string(brief_bench) + "--html missing/page.html");
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.err, "isobit: writing missing/page.html: No such file or directory\n");
}

class BenchCompare : public Command {
 protected:
  /// Results in which each of `names` took a second.
  static Json old_results(const std::vector<std::string>& names = {"Overhead_Cached"}) {
    Json run{{"device", "cpu"}, {"hardware", "an abacus"}, {"size", "quick"}, {"numerics", "standard"}};
    for (const std::string& which : names)
      run["cases"].push_back({{"name", which}, {"status", "ok"}, {"median_us", 1e6}});
    return {{"format_version", 1}, {"isobit_version", "0.0.1"}, {"runs", Json::array({run})}};
  }

  static std::string old_results_with(const std::string& pointer, const Json& value) {
    Json document = old_results();
    document[Json::json_pointer(pointer)] = value;
    return document.dump();
  }

  Finished compare(const std::string& old, const std::string& arguments = "") const {
    write("old.json", old);
    return isobit(brief_bench + arguments + " Overhead_Cached --numerics standard --compare old.json");
  }
};

TEST_F(BenchCompare, ListsWhatIsOverATenthSlowerOrNoLongerOk) {
  write("old.json", old_results({"Faster", "Within", "Slower", "Stuck"}).dump());
  const auto named = [](const char* which) { return Case{.name = which, .group = "test"}; };
  const std::array cases{named("Faster"), named("Within"), named("Slower"), named("Stuck"), named("New")};
  std::vector<tool::Run> runs{{.device = {"cpu"},
                               .cases = {{&cases[0], {.median_seconds = 0.5}},
                                         {&cases[1], {.median_seconds = 1.099}},
                                         {&cases[2], {.median_seconds = 1.101}},
                                         {&cases[3], {Status::timeout}},
                                         {&cases[4], {Status::timeout}}}}};
  const Plan plan{.cases = {}, .sizes = quick_sizes};
  OldResults(path("old.json"), plan).attach(runs[0]);
  for (const std::string& report : {tables(plan, runs), page(plan, runs)})
    EXPECT_TRUE(has(report, "regressions from isobit 0.0.1 on an abacus: Slower, Stuck\n"));
  for (const char* part : {"-50%\n", "+10%\n", "+10% SLOWER\n"}) EXPECT_TRUE(has(tables(plan, runs), part));
}

TEST_F(BenchCompare, ReadsWhatJsonPrintedWithOrWithoutAByteOrderMark) {
  const Json old = json(std::string(brief_bench) + "Overhead_Cached --numerics standard");
  for (const std::string start : {"", "\xEF\xBB\xBF"}) {
    const Finished finished = compare(start + old.dump(), "--json --timeout 1e-9");
    ASSERT_EQ(finished.status, 0) << finished.err;
    const Json result = Json::parse(finished.out).at("runs").at(0).at("cases").at(0);
    EXPECT_DOUBLE_EQ(result.at("old_median_us").get<double>(), old["runs"][0]["cases"][0]["median_us"].get<double>());
    EXPECT_EQ(result.at("regressed"), true);
  }
}

TEST_F(BenchCompare, RefusesADamagedOrLaterFileBeforeAnyCaseRuns) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "unexpected end of input"},
      {old_results().dump().substr(0, 60), "parse error at line 1"},
      {'"' + std::string(100000, 'x'), "missing closing quote"},
      {"[]", "is not what `isobit bench --json` prints"},
      {R"({"format_version": 1, "devices": []})", "'runs' not found"},
      {old_results_with("/format_version", 2), "is from a later isobit: its format_version is 2"},
      {old_results_with("/format_version", (1LL << 32) + 1), "is from a later isobit"},
      {old_results_with("/format_version", 0), "format_version is below 1"},
      {old_results_with("/runs", nullptr), "runs are no list"},
      {old_results_with("/runs/0/cases", nullptr), "cases are no list"},
      {old_results_with("/runs/0/cases/0/status", 0), "must be string"},
      {old_results_with("/runs/0/cases/0/median_us", "1"), "must be number"},
      {old_results_with("/runs/0/cases/0/median_us", -1), "median_us is not positive"},
      {old_results_with("/runs/0/size", "large"), "no run of size quick and numerics standard, but one of size large"},
      {old_results_with("/runs/0/image", "cat.png"), "but one of size quick and numerics standard with the image cat"}};
  for (const auto& [old, complaint] : faults) {
    const Finished finished = compare(old);
    EXPECT_EQ(finished.status, 2) << complaint;
    EXPECT_EQ(finished.out, "");
    EXPECT_TRUE(finished.err.starts_with("isobit: --compare: old.json ")) << finished.err;
    EXPECT_TRUE(has(finished.err, complaint));
    EXPECT_FALSE(has(finished.err, "json.exception"));
    EXPECT_LT(finished.err.size(), 300U);
  }
  EXPECT_TRUE(has(isobit("bench --compare missing").err, "missing cannot be read: No such file or directory"));
  EXPECT_TRUE(has(isobit("bench --compare .").err, "cannot be read: Is a directory"));
}

TEST_F(BenchCompare, FailsWhereThereIsNothingToCompare) {
  for (const auto& [pointer, complaint] : {std::pair("/runs/0/device", "has no run on cpu"),
                                           {"/runs/0/cases/0/name", "has no time for any of these cases on cpu"}}) {
    const Finished finished = compare(old_results_with(pointer, "other"));
    EXPECT_EQ(finished.status, 1);
    EXPECT_TRUE(has(finished.err, complaint));
    EXPECT_TRUE(has(finished.out, "1 ok"));
    EXPECT_FALSE(has(finished.out, "regressions"));
  }
}

TEST_F(BenchCompare, NeedsTheSameImage) {
  const std::string image = "--image '" SOURCE "/docs/guide/heat.png'";
  const Json old = json(std::string(brief_bench) + "Overhead_Cached --numerics standard " + image);
  EXPECT_EQ(old.at("runs").at(0).at("image"), "heat.png");
  const Finished same = compare(old.dump(), image);
  EXPECT_EQ(same.status, 0) << same.err;
  EXPECT_TRUE(has(same.out, "image: heat.png\n"));
  EXPECT_EQ(compare(old_results().dump(), image).status, 2);
}

TEST_F(BenchCompare, IsNotReplacedByThePage) {
  const Finished finished = compare(old_results().dump(), "--html ./old.json");
  EXPECT_EQ(finished.status, 2);
  EXPECT_TRUE(has(finished.err, "the page would replace old.json"));
  EXPECT_EQ(contents("old.json"), old_results().dump());
}

TEST_F(BenchCompare, KeepsTheFilesNamesAsText) {
  const Finished finished = compare(old_results_with("/runs/0/hardware", std::string("<b>\0\033c", 6)), "--html page");
  EXPECT_TRUE(has(finished.out, " on <b>??c: "));
  EXPECT_TRUE(has(finished.out, "1 ok"));
  EXPECT_TRUE(has(contents("page"), " on &lt;b>??c: "));
}

TEST_F(Command, ComparesWithWhatAReleaseMeasured) {
  const Finished finished =
      isobit(brief_bench + std::string("25 --json --compare '" SOURCE "/tests/released/0.1.0/bench.json'"));
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_TRUE(has(finished.out, "34.955"));
}

}  // namespace
}  // namespace tool
