// Where NVIDIA's libraries are found, and which copy is taken when there are several.
#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

#include "mocked.hpp"

namespace isobit::test {
namespace {

/// The mocks of CUDA 12, each with the folder of its wheel.
const std::vector<std::pair<std::string, std::string>> wheel_files{
    {"libnvrtc.so.12", "cuda_nvrtc"},    {"libnvrtc-builtins.so.12.1", "cuda_nvrtc"},
    {"libcublas.so.12", "cublas"},       {"libcublasLt.so.12", "cublas"},
    {"libcusolver.so.11", "cusolver"},   {"libcufft.so.11", "cufft"},
    {"libnvJitLink.so.12", "nvjitlink"}, {"libcudnn.so.9", "cudnn"},
    {"libcudnn_graph.so.9", "cudnn"},
};

void install(const std::string& file, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  std::filesystem::copy_file(mock_file(file), folder / file);
}

void install_toolkit(const std::filesystem::path& folder) {
  for (const auto& [file, wheel] : wheel_files) install(file, folder);
}

void install_wheels(const std::filesystem::path& packages) {
  for (const auto& [file, wheel] : wheel_files) install(file, packages / "nvidia" / wheel / "lib");
}

void point(const char* variable, const char* folder) { setenv(variable, std::filesystem::absolute(folder).c_str(), 1); }

/// Whether CUDA works, and the process then has one copy of each library, from under `root`.
testing::AssertionResult all_come_from(const char* root) {
  const Device gpu = launched().device();
  for (const std::string& line : gpu.libraries()) {
    if (!line.starts_with("cu")) return testing::AssertionFailure() << line;
  }
  std::ifstream maps("/proc/self/maps");
  std::vector<std::string> mapped;
  for (std::string line; std::getline(maps, line);) mapped.push_back(line);
  for (const auto& wheel_file : wheel_files) {
    const auto is_it = [&](const std::string& line) { return line.ends_with('/' + wheel_file.first); };
    if (std::ranges::none_of(mapped, is_it)) return testing::AssertionFailure() << wheel_file.first << " is not loaded";
    for (const std::string& line : mapped) {
      if (is_it(line) && !contains(line, std::filesystem::absolute(root) / ""))
        return testing::AssertionFailure() << line;
    }
  }
  return testing::AssertionSuccess();
}

constexpr Installed without_nvrtc{.nvrtc = nullptr};

TEST(Libraries, AreFoundInToolkitsAndEnvironments) {
  const std::vector<std::pair<const char*, const char*>> toolkits{{"CUDA_HOME", "root/lib64"},
                                                                  {"CUDA_PATH", "root/targets/x86_64-linux/lib"},
                                                                  {"CONDA_PREFIX", "root/lib"},
                                                                  {"ISOBIT_LIBRARY_PATH", "root"}};
  for (const auto& toolkit : toolkits) {
    with(without_nvrtc, [&] {
      install_toolkit(toolkit.second);
      point(toolkit.first, "root");
      EXPECT_TRUE(all_come_from("root")) << toolkit.first;
    });
  }
  with(without_nvrtc, [] {
    install_wheels("root/lib/python3.12/site-packages");
    point("VIRTUAL_ENV", "root");
    EXPECT_TRUE(all_come_from("root"));
  });
}

TEST(Libraries, AreTheWheelsBeforeTheSystems) {
  with(without_nvrtc, [] {
    install_toolkit("system/lib64");
    point("CUDA_HOME", "system");
    point("LD_LIBRARY_PATH", "system/lib64");
    install_wheels("packages");
    add_library_folder("packages");
    EXPECT_TRUE(all_come_from("packages"));
  });
}

TEST(Libraries, AreThoseThatTheProcessHasLoaded) {
  with(without_nvrtc, [] {
    install_toolkit("theirs");
    // The second round finds what the first has loaded.
    for (int round = 0; round < 2; ++round) {
      for (const auto& [file, wheel] : wheel_files) dlopen(("theirs/" + file).c_str(), RTLD_NOW);
    }
    install_wheels("packages");
    add_library_folder("packages");
    EXPECT_TRUE(all_come_from("theirs"));
  });
}

TEST(Libraries, GiveEachGpuAnNvrtcThatServesIt) {
  with({"61 120", 13000, nullptr}, [] {
    for (const char* file : {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"}) install(file, "packages/nvidia/cu13/lib");
    install_wheels("packages");
    add_library_folder("packages");
    for (const auto& [gpu, driver] : {std::pair("cuda:0", "NVRTC 12.1"), std::pair("cuda:1", "NVRTC 13.0")}) {
      set_default_device(gpu);
      EXPECT_TRUE(contains(launched().device().info().driver, driver));
    }
  });
}

}  // namespace
}  // namespace isobit::test
