#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include <isobit/isobit.hpp>

#include "command.hpp"
#include "selftest/compare.hpp"
#include "selftest/crew.hpp"
#include "selftest/functions.hpp"
#include "selftest/pairs.hpp"
#include "selftest/random_program.hpp"
#include "selftest/shrink.hpp"

namespace tool::selftest {
namespace {

class Selftest : public Command {
 protected:
  static bool has_package() { return !std::string_view(PYTHON_PACKAGE).empty(); }

  Finished python(const std::string& script, const std::string& variables = "") const {
    write("script.py", script);
    return shell(variables + " PYTHONPATH='" PYTHON_PACKAGE "' '" PYTHON "' script.py");
  }

  bool has_opencl() const { return has(isobit("devices").out, "opencl:0"); }
};

TEST_F(Selftest, PassesOnTheCpuAndLeavesTheUsersCacheAlone) {
  const Json report = json("selftest --device cpu --cases 1000 --programs 30 --seed 5");
  EXPECT_EQ(report["seed"], 5);
  const Json& device = report["devices"].at(0);
  EXPECT_GE(device["cases"]["run"], 1000);
  EXPECT_GT(device["cases"]["all"], 1'000'000);
  EXPECT_EQ(device["programs"]["run"], 30);
  EXPECT_EQ(device["failures"], Json::array());
  EXPECT_EQ(json("cache")["entries"], 0);
}

TEST_F(Selftest, PassesOnOpenCl) {
  if (!has_opencl()) GTEST_SKIP() << "no OpenCL device";
  const Finished finished = shell("POCL_WORK_GROUP_SPECIALIZATION=0 '" TOOL
                                  "' selftest --device opencl --dtype int8,uint16 --cases 200 --programs 2");
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_TRUE(has(finished.out, "passed: 0 of 2"));
}

TEST_F(Selftest, CatchesADriverThatFlushesSubnormalsWithAScriptThatShowsIt) {
  if (!has_opencl()) GTEST_SKIP() << "no OpenCL device";
  if (!has(isobit("devices").out, "PoCL")) GTEST_SKIP() << "no PoCL to mislead";
  const std::string faulty = "POCL_EXTRA_BUILD_FLAGS=-cl-denorms-are-zero POCL_WORK_GROUP_SPECIALIZATION=0";
  const Finished finished =
      shell(faulty + " '" TOOL "' selftest --device opencl --dtype float32 --form strided --cases 8 --json");
  ASSERT_EQ(finished.status, 1) << finished.out << finished.err;
  const Json device = Json::parse(finished.out)["devices"].at(0);
  EXPECT_GT(device["cases"]["failed"], 0);
  const std::string script = device["failures"].at(0)["script"];
  EXPECT_TRUE(has(script, "# On opencl:0, in result 0, element"));
  if (!has_package()) return;
  const Finished shown = python(script, faulty);
  EXPECT_TRUE(shown.out.starts_with("result 0 element ")) << shown.out << shown.err;
  const Finished healthy = python(script, "POCL_WORK_GROUP_SPECIALIZATION=0 ISOBIT_CACHE_DIR=other");
  EXPECT_EQ(healthy.out + healthy.err, "");
}

TEST_F(Selftest, DoesNotPassWhatAnInterruptLeftUndone) {
  const Finished finished =
      shell("timeout --preserve-status -s INT 2 '" TOOL "' selftest --device cpu,interp --seconds inf --json");
  EXPECT_EQ(finished.status, 128 + SIGINT);
  const Json devices = Json::parse(finished.out)["devices"];
  ASSERT_EQ(devices.size(), 2U);
  EXPECT_EQ(devices[0]["interrupted"], true);
  EXPECT_EQ(devices[1]["interrupted"], true);
  EXPECT_EQ(devices[1]["cases"]["run"], 0);
}

TEST_F(Selftest, RefusesBadOptions) {
  for (const char* options : {"--seconds 0", "--seconds nan", "--seed -1", "--cases -5", "--cases 0 --programs 0",
                              "--dtype int7", "--form square"}) {
    const Finished finished = isobit(fmt::format("selftest --device cpu {}", options));
    EXPECT_EQ(finished.status, 2) << options;
    EXPECT_TRUE(has(finished.err, "--"));
  }
  const Finished absent = isobit("selftest --device cpu,cuda:99");
  EXPECT_EQ(absent.status, 1);
  EXPECT_TRUE(has(absent.err, "cuda:99"));
}

TEST_F(Selftest, KnowsEveryElementwiseFunction) {
  std::string known;
  for (const Function& function : all_functions()) known += function.call.python;
  std::ifstream header(SOURCE "/include/isobit/elementwise.hpp");
  int count = 0;
  for (std::string line; std::getline(header, line);) {
    if (!line.starts_with("Array ") || line.starts_with("Array operator") || line.starts_with("Array add_n")) continue;
    EXPECT_TRUE(has(known, "ib." + line.substr(6, line.find('(') - 5)));
    ++count;
  }
  EXPECT_GT(count, 80);
}

TEST_F(Selftest, HasEachPairOnceInEachForm) {
  const std::vector<ib::DType> types{ib::bool_, ib::int8};
  const Pairs maps({ib::int8}, types, {Form::strided}, 1);
  std::multiset<std::string> formulas;
  for (std::int64_t pack = 0; pack < maps.packs(); ++pack) {
    const Program program = maps.program(pack);
    for (const int output : program.outputs) formulas.insert(formula(program, output));
  }
  EXPECT_EQ(std::ssize(formulas), maps.cases());
  for (const char* pair : {"ib.maximum(ib.abs(int8[::2]), int8[::2])", "ib.maximum(int8[::2], ib.abs(int8[::2]))",
                           "ib.where(ib.less(int8[::2], int8[::2]), int8[::2], int8[::2])"})
    EXPECT_EQ(formulas.count(pair), 1U) << pair;
  EXPECT_EQ(Pairs({ib::int8}, types, {Form::reduction, Form::scan}, 1).cases(), (8 + 4) * maps.cases());
}

// A report is only of use if its Python is the program that ran.
TEST_F(Selftest, PrintsScriptsThatComputeWhatItDoes) {
  if (!has_package()) GTEST_SKIP() << "built without the Python package";
  std::string script;
  std::string expected;
  const auto add = [&](const Program& program) {
    std::string own = python_script(program, "interp", ib::Numerics::reproducible);
    script += own.replace(own.find("for result, pair"), std::string::npos,
                          "for result in run('interp'): print(ib.digest(result))\n");
    for (const ib::Array& output : run_reference(program)) expected += digest(output) + '\n';
  };
  const std::vector<ib::DType> all = all_dtypes();
  for (int number = 0; number < 250; ++number) add(random_program(all, all, 0, number));
  const Pairs pairs(all, all, {Form::vector, Form::tail, Form::strided, Form::scalar, Form::reduction, Form::scan}, 0);
  for (int pack = 0; pack < 30; ++pack) add(pairs.program(pack));
  const Finished finished = python(script);
  EXPECT_EQ(finished.err, "");
  EXPECT_EQ(finished.out, expected);
  for (const char* part : {"ib.grad(", "ib.vmap(", "ib.capture(", "ib.sort(", " @ ", "ib.linalg.", "ib.fft.", "ib.nn.",
                           "ib.image.", "ib.lanes.", "ib.cumulative_", "ib.scatter"})
    EXPECT_NE(script.find(part), std::string::npos) << part;
}

TEST(Shrinking, LeavesTheStepsAndElementsThatMatter) {
  // The fault is in `negative` of int8, where the operand has a 100.
  const auto fails = [](const Program& program) {
    return std::ranges::any_of(program.steps, [&](const Step& step) {
      if (step.call.python != "ib.negative({0})") return false;
      const ib::Array operand = run_reference(Program{program.steps, step.operands, {}}.pruned())[0];
      return operand.dtype() == ib::int8 && any(operand == 100).item<bool>();
    });
  };
  const Pairs pairs({ib::int8}, {ib::bool_, ib::int8}, {Form::strided}, 0);
  std::int64_t pack = 0;
  while (!fails(pairs.program(pack))) ++pack;
  ASSERT_GT(pairs.program(pack).steps.size(), 10U);
  EXPECT_EQ(python_script(shrink(pairs.program(pack), fails, HUGE_VAL), "cpu", ib::Numerics::standard),
            R"(import os; os.environ["ISOBIT_JIT"] = "always"
import numpy as np, isobit as ib
def f(inputs):
    [v0] = inputs
    v1 = ib.negative(v0)
    return [v1]
def run(name):
    global device
    device = name
    inputs = [
        ib.asarray(np.resize(np.array([100], "int8"), [1]), device=device),
    ]
    with ib.numerics("standard"):
        results = f(inputs)
        ib.eval(*results)
    return results
for result, pair in enumerate(zip(run("cpu"), run("interp"))):
    for i, (got, wanted) in enumerate(zip(*(ib.reshape(x, [-1]).tolist() for x in pair))):
        if repr(got) != repr(wanted): print("result", result, "element", i, "is", got, "not", wanted)
)");
}

TEST(Crew, OutlivesJobsThatThrowCrashOrHang) {
  const auto errors_of = [](double timeout, const std::vector<int>& jobs) {
    Crew crew(2, timeout, [](const Crew::Job& job) {
      if (job.number == 1) throw std::runtime_error("a\nfault");
      if (job.number == 2) raise(SIGKILL);
      if (job.number == 3) pause();
      return Answer();
    });
    std::map<std::int64_t, std::string> errors;
    for (std::size_t next = 0; next < jobs.size() || !crew.is_idle();) {
      while (next < jobs.size() && crew.has_room()) crew.start({jobs[next++], false});
      for (const Crew::Done& done : crew.wait()) errors[done.job.number] = done.answer.error;
    }
    return errors;
  };
  using Errors = std::map<std::int64_t, std::string>;
  EXPECT_EQ(errors_of(600, {1, 2, 4, 5}), (Errors{{1, "a\nfault"}, {2, "the worker died: Killed"}, {4, ""}, {5, ""}}));
  EXPECT_EQ(errors_of(0.1, {3}), (Errors{{3, "not done after 0.1 s"}}));
}

}  // namespace
}  // namespace tool::selftest
