// Runs a test in a process of its own, on a machine that has the mock driver.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

#include <isobit/isobit.hpp>

namespace isobit::test {

/// What is installed.
struct Installed {
  const char* gpus = "90";               ///< Their architectures, between spaces.
  int driver = 12080;                    ///< CUDA 12.8.
  const char* nvrtc = "libnvrtc.so.12";  ///< A mock's file, or null to have isobit look for one.
};

inline std::string mock_file(const std::string& name) { return MOCKS "/" + name; }

/// Calls a function of a mock that isobit has loaded.
template <class Result, class... Arguments>
Result ask(const std::string& library, const char* function, Arguments... arguments) {
  void* address = dlsym(dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD), function);
  return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

/// Runs `test` in a child, whose working folder is a new one.
inline void with(const Installed& installed, const std::function<void()>& test) {
  std::string folder = std::filesystem::temp_directory_path() / "isobit-mocks-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::filesystem::current_path(folder);
    for (const char* variable : {"ISOBIT_DEVICE", "ISOBIT_NUMERICS", "ISOBIT_NVRTC", "ISOBIT_LIBRARY_PATH", "CUDA_HOME",
                                 "CUDA_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "NVIDIA_TF32_OVERRIDE"})
      unsetenv(variable);
    setenv("ISOBIT_CACHE_DIR", folder.c_str(), 1);
    setenv("ISOBIT_TUNING_LOG", "/dev/null", 1);
    setenv("ISOBIT_OPENCL", "absent", 1);
    setenv("ISOBIT_CUDA", mock_file("libmockcuda.so").c_str(), 1);
    setenv("MOCK_GPUS", installed.gpus, 1);
    setenv("MOCK_DRIVER", std::to_string(installed.driver).c_str(), 1);
    if (installed.nvrtc != nullptr) setenv("ISOBIT_NVRTC", mock_file(installed.nvrtc).c_str(), 1);
    try {
      test();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::filesystem::remove_all(folder);
  EXPECT_EQ(status, 0) << "with the GPUs " << installed.gpus << " and the driver " << installed.driver;
}

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << '"' << part << "\" in: " << text;
}

/// The message of what `call` throws; empty if it returns.
inline std::string complaint_of(const std::function<void()>& call) try {
  call();
  return "";
} catch (const Error& error) {
  return error.what();
}

/// Compiles and launches a kernel on the default device.
inline Array launched() {
  Array x = asarray({1.0F, 2.0F}) + 1;
  eval(x);
  return x;
}

}  // namespace isobit::test
