#include "command.hpp"

#include <algorithm>
#include <csignal>
#include <set>

namespace tool {
namespace {

/// A file of float64.
std::string npy(const std::string& shape, const std::vector<double>& values) {
  const std::string header = "{'descr': '<f8', 'fortran_order': False, 'shape': " + shape + "}\n";
  return std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
}

TEST_F(Command, EachHasHelp) {
  for (const std::string command : {"", "devices", "cache", "cache show", "cache clear", "bench", "ulp", "tune"}) {
    const Finished finished = isobit(command + " --help");
    EXPECT_EQ(finished.status, 0);
    EXPECT_TRUE(has(finished.out, "--json"));
  }
}

TEST_F(Command, BadArgumentsAreNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"frobnicate", "frobnicate"},
      {"cache purge", "purge"},
      {"bench Sum_1D", "Sum_1D"},
      {"bench --size huge", "quick, classic or large"},
      {"bench --numerics loose", "reproducible"},
      {"bench --timeout 0", "--timeout"},
      {"bench --min-time nan", "--min-time"},
      {"bench --only-peers numpy,matlab", "\"matlab\" is no peer; use all, opencv"},
      {"tune", "needs a workload"},
      {"tune matmul m=1", "the field n"},
      {"tune matmul m=2 n=2 k=2 --seconds 0", "--seconds"},
      {"tune --bench 1", "nothing to tune"},
      {"ulp sine", "sin cos"},
      {"ulp --dtype int32", "float32"},
      {"ulp erf --dtype complex64", "no complex form"},
      {"ulp --samples 1000000000", "--samples"},
      {"ulp pow --exhaustive", "one argument"},
      {"ulp --piglit a.cl --exhaustive", "excludes"},
      {"ulp --piglit a.cl --device cpu", "needs an OpenCL device"}};
  for (const auto& [arguments, complaint] : mistakes) {
    const Finished finished = isobit(arguments);
    EXPECT_EQ(finished.status, 2) << arguments;
    EXPECT_EQ(finished.out, "");
    EXPECT_TRUE(has(finished.err, complaint));
  }
}

TEST_F(Command, DevicesAccountsForEveryBackEnd) {
  Json inventory = json("devices");
  std::set<std::string> backends;
  const std::string text = isobit("devices").out;
  for (Json& device : inventory["devices"]) {
    backends.insert(device["backend"]);
    const std::string verdict = device["default"] ? "  the default: " : "  not the default: ";
    EXPECT_TRUE(has(text, verdict + device["reason"].get<std::string>()));
  }
  for (Json& absent : inventory["absent"]) {
    EXPECT_TRUE(backends.insert(absent["backend"]).second);
    EXPECT_TRUE(has(text, absent["reason"]));
  }
  EXPECT_EQ(backends, (std::set<std::string>{"cpu", "cuda", "interp", "opencl"}));
}

TEST_F(Command, CacheShowsAndClearsWhatWasCompiled) {
  EXPECT_EQ(json("cache")["entries"], 0);
  const Json compiles = json("bench Overhead_Cached --device cpu")["runs"][0]["cases"][0]["compiles"];
  EXPECT_GT(compiles, 0);
  EXPECT_EQ(json("cache show")["entries"], compiles);
  EXPECT_EQ(json("cache clear")["removed_entries"], compiles);
  EXPECT_EQ(json("cache")["entries"], 0);
}

TEST_F(Command, BenchListsTheNumberedSuiteByDefault) { EXPECT_EQ(json("bench --list")["cases"].size(), 163U); }

TEST_F(Command, BenchPrintsOnlyJsonOnStandardOutput) {
  const Finished finished = isobit("bench --device cpu ELWISE_f32_ADD Conv_nhwc_winograd_conv_1 --size quick --json");
  EXPECT_EQ(finished.status, 0);
  EXPECT_TRUE(has(finished.err, "ELWISE_f32_ADD"));
  Json run = Json::parse(finished.out)["runs"][0];
  EXPECT_EQ(run["device"], "cpu");
  EXPECT_EQ(run["size"], "quick");
  EXPECT_EQ(run["cases"][0]["status"], "ok");
  EXPECT_EQ(run["cases"][0]["floor_bytes"], 3 * 4 << 18);
  for (const char* figure : {"median_us", "first_us", "floor_us"}) EXPECT_GT(run["cases"][0][figure], 0) << figure;
  EXPECT_EQ(run["cases"][1]["floor_us"], 0);
  const Json stopped =
      Json::parse(isobit("bench --device cpu ELWISE_f32_ADD --timeout 1e-9 --json").out)["runs"][0]["cases"][0];
  for (const char* figure : {"median_us", "first_us", "floor_us"}) EXPECT_TRUE(stopped.at(figure).is_null()) << figure;
}

TEST_F(Command, BenchGoesOnPastAMissingDevice) {
  const Finished finished = isobit("bench Overhead_Cached --device cuda:99,cpu");
  EXPECT_EQ(finished.status, 1);
  EXPECT_TRUE(has(finished.err, "cuda:99"));
  EXPECT_TRUE(has(finished.out, "1 ok"));
}

TEST_F(Command, BenchKeepsFinishedCasesWhenInterrupted) {
  const Finished finished = shell("timeout 600 '" TOOL
                                  "' bench MonteCarlo,Heat_M --device cpu --size large --json 2>log & "
                                  "until grep -qs Heat_M log || ! kill -0 $!; do sleep 0.1; done; kill $!; wait $!");
  EXPECT_EQ(finished.status, 128 + SIGTERM);
  Json cases = Json::parse(finished.out)["runs"][0]["cases"];
  ASSERT_EQ(cases.size(), 1U);
  EXPECT_EQ(cases[0]["status"], "ok");
  EXPECT_EQ(Json::parse(finished.out)["runs"][0]["errors"][0], "cpu finished 1 of 2 cases");
}

TEST_F(Command, TuneTakesWhatAProgramRecordedAndResumes) {
  EXPECT_EQ(
      shell("ISOBIT_TUNING_RECORD=seen '" TOOL "' bench Conv_nchw_winograd_conv_1 --device cpu --min-time 0").status,
      0);
  Json first = json("tune --from seen --device cpu --trials 1")["workloads"][0];
  Json second = json("tune --from log --device cpu --trials 1")["workloads"][0];
  EXPECT_TRUE(has(first["workload"], "conv2d dtype=float32 layout=nchw n=1 c=4 h=3 w=3 oc=8"));
  EXPECT_EQ(second["workload"], first["workload"]);
  EXPECT_EQ(second["untuned"]["algorithm"], first["trials"][0]["algorithm"]);
  EXPECT_NE(second["trials"][0]["algorithm"], first["trials"][0]["algorithm"]);
}

TEST_F(Command, TuneAppendsOnlyToALog) {
  for (const std::string arguments : {"--import notes", "matmul m=2 n=2 k=2"}) {
    const Finished finished = shell("echo mine >notes; '" TOOL "' tune --log notes " + arguments + "; cat notes");
    EXPECT_TRUE(has(finished.err, "is no tuning log"));
    EXPECT_EQ(finished.out, "mine\n");
  }
}

TEST_F(Command, TuneChecksEachAlgorithmAndKeepsNoLog) {
  const Finished finished = shell("'" TOOL
                                  "' tune --check --bench Conv_nhwc_winograd_conv_2 --dtype float32,float16 --device "
                                  "cpu --numerics fast && test ! -e log");
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_TRUE(has(finished.out, "trials: 10, of which 0 wrong"));
}

// To accept new bits, copy the lines that this prints into the file, and say so in the release notes.
TEST_F(Command, UlpPassesWithTheCommittedDigests) {
  std::string devices = "interp,cpu";
  for (const Json inventory = json("devices"); const Json& device : inventory["devices"]) {
    if (device["is_gpu"] && device["inexact"].is_null()) devices += ',' + device["name"].get<std::string>();
  }
  std::ostringstream committed;
  committed << std::ifstream(SOURCE "/tests/tool/digests.txt").rdbuf();
  for (const Json report = json("ulp --dtype all --samples 4000 --device " + devices);
       const Json& run : report["runs"]) {
    std::string lines;
    for (const Json& it : run["functions"]) {
      EXPECT_TRUE(it["pass"] && it["max_ulp"] <= it["bound"]) << it;
      lines += it["name"].get<std::string>() + ' ' + it["dtype"].get<std::string>() + ' ' +
               it["digest"].get<std::string>() + '\n';
    }
    EXPECT_EQ(lines, committed.str()) << run["device"];
  }
}

TEST_F(Command, UlpHoldsADriverToItsOwnLimits) {
  if (isobit("ulp add --dtype float32 --samples 0 --device opencl").status != 0) GTEST_SKIP() << "no OpenCL device";
  Json ours = json("ulp erfc --dtype float32 --samples 1000 --device cpu --numerics fast")["runs"][0]["functions"][0];
  Json theirs =
      json("ulp erfc --dtype float32 --samples 1000 --device opencl --numerics fast")["runs"][0]["functions"][0];
  EXPECT_EQ(ours["bound"], 1);
  EXPECT_EQ(theirs["bound"], 16);
  EXPECT_NE(ours["digest"], theirs["digest"]);
}

TEST_F(Command, UlpPlotsAndFindsABadPathFirst) {
  EXPECT_TRUE(has(shell("'" TOOL "' ulp tanh --samples 100 --device interp --html plot.html && cat plot.html").out,
                  "<polyline"));
  const Finished finished = isobit("ulp --html missing/plot.html --device interp");
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.err, "isobit: writing missing/plot.html: No such file or directory\n");
}

TEST_F(Command, UlpNamesTheLineOfAMalformedPiglitFile) {
  const Finished finished =
      shell(R"(printf '/*!\n[config]\nnonsense\n!*/\n' >bad.cl && ')" TOOL "' ulp --piglit bad.cl");
  if (has(finished.err, "device \"opencl\"")) GTEST_SKIP() << finished.err;
  EXPECT_EQ(finished.status, 1);
  EXPECT_TRUE(has(finished.out, "bad.cl:3: "));
}

TEST_F(Command, TheExamplePricesAFile) {
  // The usual textbook option, whose call is worth 10.4506 and whose put 5.5735.
  write("options.npy", npy("(1, 5)", {100, 100, 1, 0.05, 0.2}));
  const Finished finished = shell("'" EXAMPLE "' options.npy");
  EXPECT_EQ(finished.status, 0) << finished.err;
  for (const char* part : {"10.45058", "5.57352", "same bits"}) EXPECT_TRUE(has(finished.out, part));
}

TEST_F(Command, TheExampleSaysWhatShapeItNeeds) {
  write("options.npy", npy("(2,)", {1, 2}));
  const Finished finished = shell("'" EXAMPLE "' options.npy");
  EXPECT_EQ(finished.status, 1);
  EXPECT_TRUE(has(finished.err, "shape (n, 5)"));
}

TEST_F(Command, TheLayeringCheckFindsEachKindOfFault) {
  const Finished finished = shell(R"(mkdir -p include tools examples python src/ir src/graph src/backend &&
    echo '#include "graph/node.hpp"' | tee src/ir/up.cpp src/graph/node.hpp tools/private.cpp >/dev/null &&
    echo '#include <cuda.h>' | tee src/graph/vendor.cpp src/backend/cuda.cpp >/dev/null &&
    ')" SOURCE "/scripts/check_layers.sh' .");
  EXPECT_EQ(finished.status, 1);
  for (const char* file : {"up.cpp", "private.cpp", "vendor.cpp"}) EXPECT_TRUE(has(finished.err, file));
  EXPECT_EQ(std::ranges::count(finished.err, '\n'), 3) << finished.err;
}

}  // namespace
}  // namespace tool
