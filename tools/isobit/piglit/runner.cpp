#include <fmt/core.h>

#include <algorithm>

#include <isobit/creation.hpp>
#include <isobit/error.hpp>
#include <isobit/kernel.hpp>

#include "piglit/buffers.hpp"

namespace tool::piglit {
namespace {

using isobit::Device;
using isobit::KernelArgument;

/// Every device that isobit opens has this version of OpenCL C.
constexpr int base_version = 12;

bool says(const std::exception& error, std::string_view words) {
  return std::string_view(error.what()).find(words) != std::string_view::npos;
}

std::string version_option(int version) { return fmt::format("-cl-std=CL{}.{}", version / 10, version % 10); }

/// Runs `body`, which sets `*out`, and says whether that is 1. The public API lists neither extensions nor versions.
bool probe(const std::string& body, const std::vector<std::string>& options, const Device& device) {
  const std::string source = fmt::format("kernel void probe(global int* out) {{\n{}\n}}\n", body);
  const isobit::RawKernel kernel{.name = "probe", .opencl = source, .opencl_options = options};
  const isobit::LaunchOptions once{.global = {1}, .device = device};
  return isobit::launch(kernel, {KernelArgument::output({1}, isobit::int32)}, once)[0].item<int>() == 1;
}

bool has_extension(const std::string& extension, const Device& device) {
  return probe(fmt::format("*out = 0;\n#ifdef {}\n*out = 1;\n#endif", extension), {}, device);
}

bool has_version(int version, const Device& device) {
  if (version <= base_version) return true;
  // PoCL takes the option for 2.0 and sets the macro, even where it lacks that version's generic pointers.
  const std::string_view out = version == 20 ? "(generic int*)out" : "out";
  try {
    return probe(fmt::format("*{} = __OPENCL_C_VERSION__ >= {}0;", out, version), {version_option(version)}, device);
  } catch (const isobit::DeviceError&) {
    return false;
  }
}

void check_device(const Program& program, const Device& device) {
  const auto lacks = [&](int line, const std::string& what) {
    return Finding{Verdict::skip, line, fmt::format(R"(device "{}" lacks {})", device.name(), what)};
  };
  if (device.info().backend != "opencl") throw lacks(0, "OpenCL C; choose an OpenCL device");
  const auto [version, version_line] = program.least_version;
  if (!has_version(version, device)) {
    throw lacks(version_line, fmt::format("OpenCL C {}.{}", version / 10, version % 10));
  }
  for (const auto& [extension, line] : program.extensions) {
    if (!has_extension(extension, device)) throw lacks(line, extension);
  }
}

std::vector<std::string> build_options(const Program& program) {
  std::vector<std::string> options{program.build_options};
  const int version = std::clamp(base_version, program.least_version.value, program.greatest_version);
  // No option names version 1.0.
  if (version > 10 && options[0].find("-cl-std") == std::string::npos) options.push_back(version_option(version));
  return options;
}

KernelArgument bind(const Argument& argument, const Device& device) {
  const Data& data = argument.in ? *argument.in : *argument.out;
  if (data.type.dtype == isobit::float64 && !device.info().has_float64) {
    throw Finding{Verdict::skip, data.line, fmt::format(R"(device "{}" lacks double)", device.name())};
  }
  if (data.form == Data::Form::null) {
    const void* const null = nullptr;
    return KernelArgument::bytes(&null, sizeof null);
  }
  const Bytes bytes = initial_bytes(argument);
  if (data.form == Data::Form::value) return KernelArgument::bytes(bytes.data(), bytes.size());
  // Inputs too are inout, as a test's kernel may write to them.
  return KernelArgument::inout(isobit::asarray(bytes, {.device = device}));
}

/// Returns the test's buffers, in order.
std::vector<isobit::Array> launch(const Program& program, const Test& test, const Device& device) {
  std::vector<KernelArgument> arguments;
  arguments.reserve(test.arguments.size());
  for (const auto& [index, argument] : test.arguments) arguments.push_back(bind(argument, device));
  try {
    return isobit::launch({.name = test.kernel, .opencl = program.source, .opencl_options = build_options(program)},
                          arguments, {test.global, test.local, device});
  } catch (const isobit::ValueError& error) {
    // NULL stands for a null pointer or for local memory, and only the driver can tell which.
    for (const auto& [index, argument] : test.arguments) {
      if (argument.in && argument.in->form == Data::Form::null && says(error, fmt::format("argument {} ", index))) {
        throw Finding{Verdict::skip, argument.in->line, "NULL for local memory is not supported"};
      }
    }
    throw;
  } catch (const isobit::DeviceError& error) {
    // CL_INVALID_WORK_GROUP_SIZE and CL_INVALID_WORK_ITEM_SIZE.
    if (!says(error, "failed with -54 ") && !says(error, "failed with -55 ")) throw;
    throw Finding{Verdict::skip, test.line, fmt::format(R"(device "{}" refuses this local_size)", device.name())};
  }
}

/// Returns if the test passes.
void run_test(const Program& program, const Test& test, const Device& device) {
  if (test.unsupported) throw Finding(*test.unsupported);
  const std::vector<isobit::Array> buffers = launch(program, test, device);
  device.synchronize();
  auto buffer = buffers.begin();
  for (const auto& [index, argument] : test.arguments) {
    const auto& [in, out] = argument;
    if (out) {
      const std::optional<std::string> miss = check(buffer->to_vector<unsigned char>(), *out);
      if (miss.has_value() != test.expect_failure) {
        const std::string cause = miss.value_or("every value matches, but expect_test_fail is set");
        throw Finding{Verdict::fail, out->line, fmt::format("argument {}, {}", index, cause)};
      }
    }
    if (out || in->form == Data::Form::buffer || in->form == Data::Form::random) ++buffer;
  }
}

std::string message(const std::string& path, int line, std::string_view cause) {
  return line == 0 ? fmt::format("{}: {}", path, cause) : fmt::format("{}:{}: {}", path, line, cause);
}

std::vector<TestResult> run_tests(const std::string& path, const Program& program, const Device& device) {
  std::vector<TestResult> results;
  bool compiles = true;
  for (const Test& test : program.tests) {
    Finding outcome{Verdict::pass, test.line, ""};
    try {
      if (!compiles) throw Finding{Verdict::fail, test.line, "the source does not compile"};
      run_test(program, test, device);
    } catch (const Finding& finding) {
      outcome = finding;
    } catch (const isobit::Error& error) {
      outcome = {Verdict::fail, test.line, error.what()};
      compiles = !says(error, "does not compile");
    }
    const bool passed = outcome.verdict == Verdict::pass;
    results.push_back({test.name, outcome.verdict, passed ? "" : message(path, outcome.line, outcome.cause)});
  }
  return results;
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::string_view names[] = {"pass", "fail", "skip", "malformed"};
  return names[static_cast<int>(verdict)];
}

FileResult run_file(const std::string& path, const Device& device) {
  try {
    const std::string text = read_text(path);
    if (path.ends_with(".program_test")) throw Finding{Verdict::skip, 0, "a .program_test file is not supported"};
    const Program program = parse(text);
    check_device(program, device);
    const std::vector<TestResult> tests = run_tests(path, program, device);
    auto decisive = std::ranges::find(tests, Verdict::fail, &TestResult::verdict);
    if (decisive == tests.end()) decisive = std::ranges::find(tests, Verdict::pass, &TestResult::verdict);
    if (decisive == tests.end()) decisive = tests.begin();
    return {path, decisive->verdict, decisive->message, tests};
  } catch (const Finding& finding) {
    return {path, finding.verdict, message(path, finding.line, finding.cause), {}};
  } catch (const isobit::Error& error) {
    return {path, Verdict::fail, message(path, 0, error.what()), {}};
  }
}

}  // namespace tool::piglit
