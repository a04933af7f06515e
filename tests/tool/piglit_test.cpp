#include "piglit/piglit.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>

#include <isobit/error.hpp>

#include "piglit/buffers.hpp"

namespace tool::piglit {
namespace {

using enum isobit::DType;

/// Runs `text` as a file, and takes the file's path out of the messages.
FileResult run_text(const std::string& text, const isobit::Device& device) {
  const std::string path = ::testing::TempDir() + "piglit_" + std::to_string(getpid()) + ".cl";
  std::ofstream(path, std::ios::binary) << text;
  FileResult result = run_file(path, device);
  std::filesystem::remove(path);
  const auto strip = [&](std::string& message) {
    EXPECT_TRUE(message.empty() || message.starts_with(path + ":")) << message;
    message.erase(0, path.size() + 1);
  };
  strip(result.message);
  for (TestResult& test : result.tests) strip(test.message);
  return result;
}

template <class Result>
std::string summary(const Result& result) {
  return std::string(name(result.verdict)) + (result.message.empty() ? "" : " ") + result.message;
}

/// A file with one test, in which `lines` start on line 5.
std::string with_test(const std::string& lines) { return "/*!\n[config]\nkernel_name: k\n[test]\n" + lines + "\n!*/"; }

bool near(const char* result, const char* expected, isobit::DType dtype, const Tolerance& tolerance = {}) {
  return is_near(parse_number(result, dtype).value(), parse_number(expected, dtype).value(), dtype, tolerance);
}

TEST(PiglitValues, AreReadAsTheDeviceStoresThem) {
  EXPECT_EQ(parse_number("-128", int8), 0x80U);
  EXPECT_EQ(parse_number("0XBEEF", uint8), 0xefU);
  EXPECT_EQ(parse_number("-9223372036854775808", int64), Bits{1} << 63);
  EXPECT_EQ(parse_number("18446744073709551615", uint64), ~Bits{0});
  EXPECT_EQ(parse_number("-0x1.8p1", float32), 0xc0400000U);
  for (const char* word : {"18446744073709551616", "-1", "1.5", "nan", "0x", ""}) {
    EXPECT_FALSE(parse_number(word, uint64)) << word;
  }
  const std::pair<const char*, Bits> halves[] = {{"1", 0x3c00},      {"-0", 0x8000},    {"0x1p-24", 1},
                                                 {"0x1p-25", 0},     {"65519", 0x7bff}, {"65520", 0x7c00},
                                                 {"2047.5", 0x6800}, {"-inf", 0xfc00}};
  for (const auto& [word, bits] : halves) EXPECT_EQ(parse_number(word, float16), bits) << word;
  EXPECT_EQ(to_double(0x8001, float16), -0x1p-24);
  EXPECT_EQ(to_double(0x7bff, float16), 65504);
}

TEST(PiglitValues, AToleranceInUlpCountsFloats) {
  EXPECT_TRUE(near("0x1.800004p0", "1.5", float32, {2, true}));
  EXPECT_FALSE(near("0x1.800006p0", "1.5", float32, {2, true}));
  EXPECT_FALSE(near("0x1.800002p0", "1.5", float32, {0, true}));
  EXPECT_FALSE(near("0x1.80cp0", "1.5", float16, {2, true}));
  EXPECT_TRUE(near("-0", "0", float32, {0, true}));
}

TEST(PiglitValues, AnyOtherToleranceIsAbsolute) {
  EXPECT_TRUE(near("100.25", "100", float32, {0.25}));
  EXPECT_FALSE(near("100.5", "100", float32, {0.25}));
  EXPECT_TRUE(near("-1", "1", int8, {2}));
  EXPECT_FALSE(near("-128", "127", int8, {2}));
  EXPECT_FALSE(near("18446744073709551614", "18446744073709551615", uint64));
}

TEST(PiglitValues, NoToleranceLetsANumberPassForNanOrInfinity) {
  for (const Tolerance tolerance : {Tolerance{1e300, true}, Tolerance{1e300, false}}) {
    EXPECT_TRUE(near("-nan", "nan", float32, tolerance));
    EXPECT_FALSE(near("1", "nan", float32, tolerance));
    EXPECT_FALSE(near("inf", "nan", float32, tolerance));
    EXPECT_FALSE(near("nan", "1", float32, tolerance));
    EXPECT_FALSE(near("0x1.fffffep127", "inf", float32, tolerance));
    EXPECT_FALSE(near("-inf", "inf", float32, tolerance));
  }
}

TEST(PiglitBuffers, AThreeVectorTakesTheRoomOfFour) {
  const Program program =
      parse(with_test("arg_in: 0 buffer uchar3[2] repeat 1 2\narg_out: 0 buffer uchar3[2] repeat 7"));
  const Argument& argument = program.tests.at(0).arguments.at(0);
  EXPECT_EQ(initial_bytes(argument), (Bytes{1, 2, 1, 0, 2, 1, 2, 0}));
  EXPECT_EQ(check({7, 7, 7, 9, 7, 7, 7, 9}, *argument.out), std::nullopt);
  EXPECT_EQ(check({7, 7, 7, 7, 7, 8, 9, 7}, *argument.out), "value 4: got 8, expected 7; 2 of 6 values differ");
}

TEST(PiglitFile, AMalformedOneGetsItsLineAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "1: there are no settings"},
      {"\n/*!\n[config]", "2: this /*! is not closed"},
      {"/*!\n[test]\n!*/", "2: [test] comes before [config]"},
      {"/*!\n[config]\n[test]\n!*/", "3: neither this test nor [config] has a kernel_name"},
      {std::string("\xFF\xFE/\0*\0", 6), "1: a zero byte"},
      {with_test("[tests]"), R"(5: the section "tests")"},
      {with_test("name: a \\\n b\ncolour: red"), R"(7: "colour" is not a key of [test])"},
      {with_test("dimensions 2"), "5: expected [section] or key: value"},
      {with_test("dimensions: 4"), "5: dimensions must be a whole number from 1 to 3"},
      {with_test("dimensions: 2\nglobal_size: 4 0 0"), "4: global_size needs 2 sizes above 0"},
      {with_test("global_size: 4 0 0\nlocal_size: 3 0 0"), "4: local_size does not divide"},
      {with_test("arg_in: 0 float5 1"), R"(5: "float5" is not an OpenCL)"},
      {with_test("arg_in: 0 int 1.5"), R"(5: "1.5" is not a value of type int)"},
      {with_test("arg_in: 0 buffer int"), "5: a buffer needs its size"},
      {with_test("arg_in: 0 buffer int2[2] 1 2 3"), "5: arg_in lists 3 values, but its type takes 4"},
      {with_test("arg_in: 0 int 1\narg_in: 0 int 1"), "6: arg_in 0 was already given on line 5"},
      {with_test("arg_in: 1 int 1"), "4: the test has no argument 0"},
      {with_test("arg_out: 0 buffer int[1] random"), "5: arg_out takes a buffer with the expected values"},
      {with_test("arg_in: 0 buffer int[1] 1\narg_out: 0 buffer long[1] 1"), "6: argument 0 is in and out"},
      {with_test("arg_out: 0 buffer int[1] 1 tolerance 1 ulp"), "5: a tolerance in ulp needs a float type"},
      {with_test("arg_out: 0 buffer float[1] 1 tolerance inf"), R"(5: "inf" is not a tolerance)"},
      {with_test("arg_out: 0 buffer long16[99999999999999999] repeat 0"), "5: a buffer's size must be"},
      {with_test("arg_in: 0 buffer int[60000000] random\narg_in: 1 buffer int[60000000] random"),
       "4: the test's buffers take more than 256 MiB"},
      {with_test("dimensions: 3\nglobal_size: 2000000000 2000000000 2000000000"), "4: global_size has more than"},
  };
  for (const auto& [text, start] : cases) {
    const std::string found = summary(run_text(text, "interp"));
    EXPECT_TRUE(found.starts_with("malformed " + start)) << found << "\nfor\n" << text;
  }
}

TEST(PiglitFile, OneThatCannotBeReadIsMalformed) {
  EXPECT_EQ(summary(run_file("absent.cl", "interp")),
            "malformed absent.cl: cannot read the file: No such file or directory");
  EXPECT_EQ(summary(run_file(".", "interp")), "malformed .: cannot read the file: Is a directory");
}

TEST(PiglitFile, WhatItNeedsIsSkippedByName) {
  EXPECT_EQ(summary(run_text("/*!\n[config]\nneed_image_support: true\n!*/", "interp")),
            "skip 3: need_image_support is not supported");
  EXPECT_EQ(summary(run_text(with_test(""), "interp")),
            R"(skip  device "interp" lacks OpenCL C; choose an OpenCL device)");
}

/// Runs `checks` in a child, because other tests fork from this process, and no driver survives a fork.
void with_opencl(void (*checks)()) {
  constexpr int absent = 77;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    try {
      isobit::Device("opencl").synchronize();
    } catch (const isobit::DeviceError&) {
      _exit(absent);
    }
    EXPECT_NO_THROW(checks());
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) == absent) GTEST_SKIP() << "there is no OpenCL device";
  EXPECT_EQ(status, 0);
}

constexpr std::string_view shifting = R"(/*!
[config]
kernel_name: shift
global_size: 2 0 0
build_options: -D SIGN=-1
[test]  # Passes.
name: right
arg_in:  0 buffer float3[2] 1 2 3 \
                            inf nan 6
arg_out: 0 buffer float3[2] 0.5 1 1.5 inf nan 4.5
arg_in:  1 float3 0.5 1 1.5
arg_in:  2 buffer int[1] NULL
arg_out: 3 buffer int[2] repeat 0
[test]  # Is off by 3 ULP.
arg_in:  0 buffer float3[2] repeat 1.5
arg_out: 0 buffer float3[2] repeat 0x1.800006p0 tolerance 2 ulp
arg_in:  1 float3 0 0 0
arg_in:  2 buffer int[1] random
arg_out: 3 buffer int[2] 1 1
[test]  # Leaves a value unwritten.
arg_in:  0 buffer float3[2] random
arg_in:  1 float3 0 0 0
arg_in:  2 buffer int[1] NULL
arg_out: 3 buffer int[3] repeat 0
[test]
expect_test_fail: true
arg_in:  0 buffer float3[2] random
arg_in:  1 float3 0 0 0
arg_in:  2 buffer int[1] NULL
arg_out: 3 buffer int[2] 1 1
[test]
arg_in: 0 sampler normalized_coords 0 addressing_mode none filter_mode nearest
[test]
global_offset: 1 0 0
[test]
kernel_name: share
arg_in: 0 buffer int[1] NULL
!*/
kernel void share(local int* scratch) {}
kernel void shift(global float3* x, float3 step, global int* pointer, global int* is_set) {
  x[get_global_id(0)] += SIGN * step;
  is_set[get_global_id(0)] = pointer != 0;
}
)";

TEST(PiglitOnOpenCL, EachTestGetsItsVerdictHoweverTheFileWasSaved) {
  with_opencl([] {
    const std::string first_failure =
        "fail 16: argument 0, value 0: got 1.5 (0x1.8p+0), expected 1.50000036 (0x1.800006p+0): off by at least 2.5 "
        "ULP, "
        "with 2 allowed; 6 of 6 values differ";
    const std::vector<std::string> expected{
        "pass",
        first_failure,
        "fail 24: argument 3, value 2: got -2147483648, expected 0; 1 of 3 values differ",
        "pass",
        "skip 32: the sampler argument is not supported",
        "skip 33: global_offset is not supported",
        "skip 37: NULL for local memory is not supported"};
    std::string from_windows = "\xEF\xBB\xBF";
    for (const char c : shifting) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
    for (const std::string& text : {std::string(shifting), from_windows}) {
      const FileResult file = run_text(text, "opencl");
      ASSERT_EQ(file.tests.size(), expected.size()) << file.message;
      for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(summary(file.tests[i]), expected[i]);
      EXPECT_EQ(summary(file), first_failure);
      EXPECT_EQ(file.tests[0].name, "right");
      EXPECT_EQ(file.tests[1].name, "test 2");
    }
  });
}

TEST(PiglitOnOpenCL, AMissingExtensionIsSkippedByName) {
  with_opencl([] {
    const std::string text = "/*!\n[config]\nrequire_device_extensions:\tcl_no_such\n[test]\nkernel_name:\tk\t\n!*/";
    EXPECT_EQ(summary(run_text(text, "opencl")), R"(skip 3: device "opencl:0" lacks cl_no_such)");
  });
}

TEST(PiglitOnOpenCL, SourceThatDoesNotCompileFailsWithTheLog) {
  with_opencl([] {
    const FileResult file = run_text(with_test("[test]") + "kernel void k() { undeclared_name; }", "opencl");
    EXPECT_EQ(file.verdict, Verdict::fail);
    EXPECT_NE(file.message.find("undeclared_name"), std::string::npos) << file.message;
    EXPECT_EQ(summary(file.tests.at(1)), "fail 5: the source does not compile");
  });
}

}  // namespace
}  // namespace tool::piglit
