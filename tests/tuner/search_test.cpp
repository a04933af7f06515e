#include <algorithm>
#include <cmath>
#include <fstream>

#include <isobit/isobit.hpp>

#include "support/devices.hpp"
#include "tuner/strategy.hpp"

namespace isobit::test {
namespace {

using tune::Choice;
using tune::Record;

constexpr const char* small_convolution = "conv2d c=3 h=6 w=7 oc=5 kh=3 kw=3 padding=1";

/// Each test has an empty log.
class Tuning : public ::testing::Test {
 protected:
  void SetUp() override { tune::set_log_path(file("log", "")); }
  void TearDown() override { tune::set_log_path(usual_); }

  std::string file(const std::string& name, const std::string& contents) const {
    std::string path = usual_ + '.' + name;
    std::ofstream(path) << contents;
    return path;
  }

  static Array call(const Choice& choice = {}) {
    return nn::conv2d(ones({1, 3, 6, 7}, {.device = "cpu"}), ones({5, 3, 3, 3}, {.device = "cpu"}),
                      {.padding = 1, .choice = choice});
  }

  static Record record(const char* choice, double seconds) {
    Record made = tune::Search(small_convolution, "cpu").record_for(tune::parse_choice(choice));
    made.status = tune::Status::ok;
    made.seconds = seconds;
    return made;
  }

 private:
  std::string usual_ = tune::log_path();
};

::testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return ::testing::AssertionResult(text.find(part) != std::string::npos) << '"' << part << "\" in:\n" << text;
}

TEST_F(Tuning, ASearchLogsEachTrialResumesAndIsFollowed) {
  std::vector<Record> trials;
  const tune::SearchOptions options{
      .device = "cpu", .seconds = 1e6, .trials = 4, .progress = [&](const Record& it) { trials.push_back(it); }};
  EXPECT_TRUE(mentions(explain(call()), "(untuned)"));
  tune::search(small_convolution, options);
  tune::set_log_path(tune::log_path());
  const Record best = tune::search(small_convolution, options).value_or(Record());
  ASSERT_EQ(trials.size(), 8U);
  for (const Record& trial : trials) {
    EXPECT_LE(trial.status, tune::Status::slow) << to_json(trial);
    EXPECT_EQ(std::ranges::count(trials, trial.choice, &Record::choice), 1);
  }
  EXPECT_TRUE(mentions(explain(call()), to_string(best.choice) + " (tuned)"));
}

TEST_F(Tuning, ProductsAndFiltersUseTheSameMechanism) {
  const NumericsScope scope(Numerics::reproducible);
  const Array a = Generator(1).normal({21, 21}, {.device = "cpu"});
  const auto calls = [&] {
    return std::vector{matmul(a, transpose(a)), image::correlate(a, a.at(slice(0, 3), slice(0, 2))),
                       image::median_filter(a, 3), call()};
  };
  const tune::Recording recording;
  const std::vector<Array> before = calls();
  // A copy, as the searches add to the list.
  std::vector<std::string> workloads = recording.workloads();
  ASSERT_EQ(workloads.size(), 4U);
  for (const std::string& workload : workloads) {
    EXPECT_EQ(tune::canonical_workload(workload), workload);
    EXPECT_TRUE(tune::search(workload, {.device = "cpu", .trials = 2, .fixed = tune::parse_choice("tile_y=3")}))
        << workload;
  }
  const std::vector<Array> after = calls();
  for (std::size_t i = 0; i < after.size(); ++i) {
    EXPECT_TRUE(mentions(explain(after[i]), "tile_y=3 (tuned)"));
    EXPECT_TRUE(identical(after[i], before[i]));
  }
}

TEST_F(Tuning, ACallTakesOnlyARecordThatIsForItAndFits) {
  const auto with = [](Record changed, const auto& change) { return change(changed), changed; };
  const Record quick = record("direct", 1e-9);
  tune::append(record("product", 2));
  tune::append(record("panels", 3));
  tune::append(with(quick, [](Record& it) { it.hardware = "another"; }));
  tune::append(with(quick, [](Record& it) { it.numerics = Numerics::reproducible; }));
  tune::append(with(quick, [](Record& it) { it.choice.knobs["tile_x"] = 4000; }));
  tune::append(with(quick, [](Record& it) { it.driver = "older"; }));
  EXPECT_TRUE(mentions(explain(call()), "choice: product"));
  EXPECT_TRUE(mentions(explain(call({"panels"})), "(forced, tuned)"));
  tune::append(with(record("product", 2), [](Record& it) { it.status = tune::Status::wrong; }));
  EXPECT_TRUE(mentions(explain(call()), "choice: panels"));
  const NumericsScope scope(Numerics::reproducible);
  EXPECT_TRUE(mentions(explain(call()), "choice: direct"));
}

TEST_F(Tuning, AUsualChoiceThatHungIsAvoidedUntilASearchTriesItAgain) {
  Record hung = record("", 0);
  hung.status = tune::Status::hung;
  tune::append(hung);
  EXPECT_FALSE(mentions(explain(call()), to_string(hung.choice)));
  EXPECT_EQ(tune::search(small_convolution, {.device = "cpu", .trials = 1}).value_or(Record()).choice, hung.choice);
}

TEST_F(Tuning, AFormatOneLogIsReadPastDamageAndAppendedToAfterIt) {
  const std::string line =
      R"({"format":1,"workload":"matmul m=1 n=2 k=3","backend":"cpu","hardware":"h","driver":"d","numerics":"fast",)"
      R"("algorithm":"product","storage":"buffer","knobs":{"tile_x":2},"status":"slow","seconds":0.5})";
  const std::string path = file("log", "\xEF\xBB\xBF" + line + "\r\n\n{\"format\":2}\n" + line.substr(0, 40));
  tune::set_log_path(path);
  tune::append(tune::parse_record(line));
  const tune::Log log = tune::read_log(path);
  ASSERT_EQ(log.records.size(), 2U);
  for (const Record& read : log.records) EXPECT_EQ(to_json(read), line);
  ASSERT_EQ(log.skipped.size(), 2U);
  EXPECT_TRUE(mentions(log.skipped[0].reason, "its format is 2"));
  EXPECT_EQ(log.skipped[1].number, 4);
  EXPECT_EQ(tune::read_workloads(path),
            std::vector<std::string>{"matmul dtype=float32 batch=1 m=1 n=2 k=3 transpose_a=0 transpose_b=0"});
}

TEST_F(Tuning, MistakesAreNamed) {
  EXPECT_ERROR(ValueError, tune::canonical_workload("conv3d"), "no kind of workload");
  EXPECT_ERROR(ValueError, tune::canonical_workload("matmul m=1 n=1"), "needs the field k");
  EXPECT_ERROR(ValueError, tune::canonical_workload("matmul m=1 n=1 k=0"), "from 1");
  EXPECT_ERROR(ValueError, tune::canonical_workload("matmul m=1 m=1"), "twice");
  EXPECT_ERROR(ValueError, tune::canonical_workload(small_convolution + std::string(" stride=1,2,3")), "1 or 2");
  EXPECT_ERROR(ValueError, tune::Search(small_convolution, "cpu", {"cudnn"}), "does not apply");
  EXPECT_ERROR(FileError, tune::read_workloads(file("list", "# mine\nmatmul\n")), "line 2");
  EXPECT_ERROR(FileError, tune::read_log(tune::log_path() + ".absent"), "No such file");
}

TEST(Strategy, FindsTheBestOfABowlInAFewOfItsTrialsAndEndsAfterAll) {
  const std::vector values{1, 2, 4, 8, 16, 32};
  const tune::Space space{{"plain"}, {"tiled", "buffer", {{"a", 1, values}, {"b", 32, values}, {"c", 1, values}}}};
  std::vector<Record> trials;
  std::size_t found_at = 0;
  while (const std::optional<Choice> choice = tune::most_promising(space, {}, trials, {})) {
    double cost = choice->knobs.empty() ? 3 : 1;
    for (const auto& [knob, value] : choice->knobs) cost += 0.3 * std::abs(std::log2(value) - 3);
    trials.push_back({"", "", "", "", Numerics::standard, *choice, tune::Status::ok, cost});
    if (cost == 1) found_at = trials.size();
  }
  EXPECT_EQ(trials.size(), 217U);
  EXPECT_TRUE(found_at > 0 && found_at <= 25) << found_at;
}

std::string tvm_line(const std::string& layout, const std::string& dtype, int threads = 32) {
  const std::string shapes = layout == "nchw" ? R"([1, 512, 28, 28], ")" + dtype + R"("], ["TENSOR", [512, 512, 3, 3])"
                                              : R"([1, 28, 28, 512], ")" + dtype + R"("], ["TENSOR", [3, 3, 512, 512])";
  return R"({"input": ["opencl -device=adreno", "conv2d_)" + layout + R"(_winograd_acc32.image2d", [["TENSOR", )" +
         shapes + R"(, ")" + dtype + R"("], [1, 1], [1, 1, 1, 1], [1, 1], ")" + dtype +
         R"("], {}], "config": {"index": 1591, "code_hash": null, "entity": )"
         R"([["auto_unroll_max_step", "ot", 4], ["tile_y", "sp", [-1, 1, )" +
         std::to_string(threads) +
         R"(]], ["tile_x", "sp", [-1, 4, 2]], ["tile_rc", "sp", [-1, 8]]]}, "result": [[0.0037244], 0, 7.06, 1653898629.7], "version": 0.2})" +
         "\n";
}

TEST_F(Tuning, TvmsRecordsSelectTextureWinogradFittedToTheDevice) {
  const std::string path =
      file("tvm", "# a comment\n" + tvm_line("nchw", "float16") + tvm_line("nchw", "float32") +
                      tvm_line("nhwc", "float16") + tvm_line("nchwc", "float16") +
                      tvm_line("nchw", "float16").substr(0, 99) + "\n" + tvm_line("nhwc", "float32", 1024));
  EXPECT_EQ(tune::import_tvm(path, "cpu").skipped.size(), 6U);
  if (std::ranges::count(absent_backends(), "opencl", &AbsentBackend::name) != 0) GTEST_SKIP() << "no OpenCL device";
  const tune::Log log = tune::import_tvm(path, "opencl");
  ASSERT_EQ(log.records.size(), 4U);
  EXPECT_LT(log.records[3].choice.knobs.at("group_y"), 1024);
  ASSERT_EQ(log.skipped.size(), 2U);
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(log.skipped[i].number, 5 + i);
    EXPECT_TRUE(mentions(log.skipped[i].reason, std::array{"its template", "damaged"}[i]));
  }
  const NumericsScope fast(Numerics::fast);
  for (const auto& [dtype, layout] :
       {std::pair(float16, nn::Layout::nchw), {float32, nn::Layout::nchw}, {float16, nn::Layout::nhwc}}) {
    const Array x = ones(layout == nn::Layout::nchw ? Shape{1, 512, 28, 28} : Shape{1, 28, 28, 512}, {dtype, "opencl"});
    EXPECT_TRUE(mentions(
        explain(nn::conv2d(x, ones({512, 512, 3, 3}, {dtype, "opencl"}), {.padding = 1, .layout = layout})),
        "winograd2 texture auto_unroll_max_step=4 group_x=2 group_y=32 tile_rc=8 tile_x=4 tile_y=1 (imported)"));
  }
}

TEST_F(Tuning, TvmsDirectAndDepthwiseRecordsSelectTextures) {
  if (std::ranges::count(absent_backends(), "opencl", &AbsentBackend::name) != 0) GTEST_SKIP() << "no OpenCL device";
  const auto line = [](const std::string& prefix, const std::string& weights) {
    return R"({"input": ["opencl", ")" + prefix + R"(conv2d_nchwc.image2d", [["TENSOR", [1, 8, 12, 12], "float32"], )" +
           R"(["TENSOR", )" + weights + R"(, "float32"], [1, 1], [1, 1, 1, 1], [1, 1], "float32"], {}], "config": )" +
           R"({"entity": [["tile_fc", "sp", [-1, 8, 2]], ["tile_y", "sp", [-1, 2, 3]], ["tile_x", "sp", [-1, 3, 4]], )" +
           R"(["auto_unroll_max_step", "ot", 0]]}, "result": [[0.001], 0, 1, 1], "version": 0.2})" + "\n";
  };
  const std::string path = file("tvm", line("", "[64, 8, 3, 3]") + line("depthwise_", "[8, 1, 3, 3]"));
  ASSERT_EQ(tune::import_tvm(path, "opencl").records.size(), 2U);
  const Array x = ones({1, 8, 12, 12}, {float32, "opencl"});
  const Array weights = ones({64, 8, 3, 3}, {float32, "opencl"});
  EXPECT_TRUE(mentions(explain(nn::conv2d(x, weights, {.padding = 1})), "(untuned)"));
  EXPECT_TRUE(mentions(explain(nn::conv2d(x, weights, {.padding = 1, .choice = tune::parse_choice("texture")})),
                       "tile_y=4 (forced, imported)"));
  const NumericsScope fast(Numerics::fast);
  // The record has no tile_rc, which lies between these and so takes the device's default.
  for (const char* knobs : {"group_x=12 group_y=2 ", " tile_x=3 tile_y=4 (imported)"})
    EXPECT_TRUE(mentions(explain(nn::conv2d(x, weights, {.padding = 1})), knobs));
  EXPECT_TRUE(mentions(explain(nn::conv2d(x, ones({8, 1, 3, 3}, {float32, "opencl"}), {.padding = 1, .groups = 8})),
                       "direct texture auto_unroll_max_step=0 group_x=12 group_y=2 tile_x=6 (imported)"));
}

TEST_F(Tuning, TvmsWindowsAreReadSideBySide) {
  if (std::ranges::count(absent_backends(), "opencl", &AbsentBackend::name) != 0) GTEST_SKIP() << "no OpenCL device";
  std::string lines;
  for (const char* padding : {"[0, 1, 2, 3]", "[2, 1]", "[1, 4294967297]", "[1, -1]"}) {
    std::string line = tvm_line("nhwc", "float32");
    lines += line.replace(line.find("[1, 1, 1, 1]"), 12, padding);
  }
  const tune::Log log = tune::import_tvm(file("tvm", lines), "opencl");
  ASSERT_EQ(log.records.size(), 2U);
  const std::string start = "conv2d layout=nhwc c=512 h=28 w=28 oc=512 kh=3 kw=3 padding=";
  EXPECT_EQ(log.records[0].workload, tune::canonical_workload(start + "0,1,2,3"));
  EXPECT_EQ(log.records[1].workload, tune::canonical_workload(start + "2,1"));
  EXPECT_TRUE(mentions(log.skipped.at(0).reason, "no whole number"));
  EXPECT_TRUE(mentions(log.skipped.at(1).reason, "padding=1,-1,1,-1"));
}

TEST_F(Tuning, LinesThatAreTooDeepTooWideOrOutOfRangeAreSkipped) {
  const auto with = [](std::string line, const std::string& from, const std::string& to) {
    return line.replace(line.find(from), from.size(), to) + "\n";
  };
  std::string wide = "{";
  for (int i = 0; i < 10'000; ++i) wide += '"' + std::to_string(i) + "\":0,";
  const std::string large =
      R"({"a":)" + std::string(300'000, '[') + std::string(300'000, ']') + R"(,"b":1,"c":2})" + "\n" + wide + "\n";
  const std::string ours = tune::to_json(
      {.workload = "w", .backend = "", .hardware = "", .driver = "", .choice = {"", "", {{"k", 7}}}, .seconds = 1});
  const std::string theirs = tvm_line("nchw", "float32");
  for (const tune::Log& log :
       {tune::read_log(file("ours", large + with(ours, ":1,", ":1e99,") + with(ours, ":7", ":4294967303"))),
        tune::import_tvm(
            file("tvm", large + with(theirs, "4]", "1e99]") + with(theirs, "8]]]", "18446744073709551615]]]")),
            "cpu")}) {
    ASSERT_EQ(log.skipped.size(), 4U);
    for (int i = 0; i < 4; ++i)
      EXPECT_TRUE(mentions(log.skipped[i].reason,
                           std::array{"too deeply", "too many", "no whole number", "no whole number"}[i]));
  }
}

}  // namespace
}  // namespace isobit::test
