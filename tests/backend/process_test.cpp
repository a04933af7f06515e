// What only shows across processes. The tests start this program again, to run one of the `Child` tests.
#include <sys/wait.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <locale>
#include <thread>
#include <utility>

#include "backend/disk_cache.hpp"
#include "support/children.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

namespace fs = std::filesystem;

Array alive_at_exit;

Array sample() { return asarray(std::vector<float>(100, 1.5F)) * 0.25 + 1; }

TEST(Child, ComputesAndCounts) {
  alive_at_exit = sample();
  eval(alive_at_exit);
  EXPECT_EQ((-alive_at_exit).to_vector<float>(), std::vector<float>(100, -1.375F));
  std::printf("compiles %ld, disk hits %ld, interpreted %ld\n", stats(default_device()).compiles, stats().disk_hits,
              stats(default_device()).interpreted);
  // This is still in the queue at exit.
  alive_at_exit = sample();
  eval(alive_at_exit);
}

TEST(Child, RepeatsASmallKernel) {
  for (int i = 0; i < 20'000; ++i) eval(sample());
  std::printf("compiles %ld, %s\n", stats().compiles,
              stats().interpreted < 10'000 ? "mostly compiled" : "mostly interpreted");
  EXPECT_TRUE(holds(sample().at(0), {1.375}));
}

class DiskCache : public EveryDevice {
 protected:
  Scratch scratch_;
};
INSTANTIATE_TEST_SUITE_P(, DiskCache, testing::Values("cpu", "cuda", "opencl"),
                         [](const auto& named) { return std::string(named.param); });

TEST_P(DiskCache, ServesASecondProcessAndTakesDamageAsAMiss) {
  ASSERT_TRUE(reports(scratch_.run(), "compiles 2, disk hits 0, interpreted 0"));
  EXPECT_TRUE(reports(scratch_.run(), "compiles 0, disk hits 2"));
  const std::vector<fs::path> files = scratch_.files();
  ASSERT_EQ(files.size(), 2U);
  fs::resize_file(files[0], fs::file_size(files[0]) / 2);
  std::fstream(files[1], std::ios::in | std::ios::out).seekp(200).put('\x5A').put('\xA5');
  EXPECT_TRUE(reports(scratch_.run(), "compiles 2, disk hits 0"));
  fs::copy_file(files[0], files[1], fs::copy_options::overwrite_existing);
  EXPECT_TRUE(reports(scratch_.run(), "compiles 1, disk hits 1"));
}

TEST_P(DiskCache, TakesAShortEntryWithARightChecksumAsAMiss) {
  scratch_.run();
  const std::string usual = cache_info().directory;
  setenv("ISOBIT_CACHE_DIR", scratch_.folder.c_str(), 1);
  for (std::string code; const fs::path& file : scratch_.files()) {
    const std::string name = file.stem();
    const Hash key{.low = std::stoull(name.substr(16), nullptr, 16),
                   .high = std::stoull(name.substr(0, 16), nullptr, 16)};
    EXPECT_EQ(key.hex(), name);
    backend::disk_cache::write(key, std::exchange(code, "ab"));
  }
  setenv("ISOBIT_CACHE_DIR", usual.c_str(), 1);
  EXPECT_TRUE(reports(scratch_.run(), "compiles 2, disk hits 0"));
}

TEST_P(DiskCache, IsFilledByEightProcessesAtOnce) {
  std::vector<std::string> outputs(8);
  std::vector<std::thread> threads;
  threads.reserve(outputs.size());
  for (std::string& output : outputs) threads.emplace_back([&] { output = scratch_.run(); });
  for (std::thread& thread : threads) thread.join();
  int compiles = 0;
  for (const std::string& output : outputs) {
    ASSERT_TRUE(reports(output, "interpreted 0"));
    compiles += std::stoi(output.substr(output.find(' ', output.find("compiles"))));
  }
  EXPECT_EQ(compiles, 2);
  EXPECT_EQ(scratch_.files().size(), 2U);
  EXPECT_TRUE(reports(scratch_.run(), "compiles 0, disk hits 2"));
}

TEST(DiskCacheFolder, IsNotBlockedByASuspendedOrKilledCompile) {
  using backend::disk_cache::Claim;
  const Scratch scratch;
  const std::string usual = cache_info().directory;
  setenv("ISOBIT_CACHE_DIR", scratch.folder.c_str(), 1);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const Claim first({1, 1});
    const Claim second({2, 1});
    _exit(raise(SIGSTOP));
  }
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_EQ(scratch.files().size(), 2U);
  { const Claim impatient({1, 1}, std::chrono::milliseconds(10)); }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  { const Claim patient({2, 1}, std::chrono::hours(1)); }
  EXPECT_TRUE(scratch.files().empty());
  setenv("ISOBIT_CACHE_DIR", usual.c_str(), 1);
}

TEST(DiskCacheFolder, LosesWhatAKilledProcessLeftWhenAnotherCompiles) {
  const Scratch scratch;
  for (const char* ending : {".kernel.lock", ".kernel.Xy12ab"})
    std::ofstream(scratch.folder / (std::string(32, 'a') + ending)) << "half";
  EXPECT_TRUE(reports(scratch.run(), "compiles 2"));
  EXPECT_EQ(scratch.files().size(), 2U);
}

TEST(DiskCacheFolder, MayBeUnwritable) {
  EXPECT_TRUE(reports(Scratch().run("ISOBIT_CACHE_DIR=/dev/null/cache"), "compiles 2"));
}

TEST(DiskCacheFolder, IsNotTrustedWhereOthersCanWrite) {
  const Scratch scratch;
  scratch.run();
  for (const fs::path& file : scratch.files()) fs::permissions(file, fs::perms::others_write, fs::perm_options::add);
  EXPECT_TRUE(reports(scratch.run(), "compiles 2, disk hits 0"));
}

TEST(DiskCacheFolder, DropsTheLeastRecentlyUsedAndOnlyItsOwnFiles) {
  const Scratch scratch;
  const std::string usual = cache_info().directory;
  setenv("ISOBIT_CACHE_DIR", scratch.folder.c_str(), 1);
  std::ofstream(scratch.folder / "notes.kernel") << "mine";
  for (std::uint64_t i = 1; i <= 3; ++i) backend::disk_cache::write({i, 1}, std::string(968, 'x'));
  for (const fs::path& file : scratch.files())
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  EXPECT_TRUE(backend::disk_cache::read({1, 1}));
  EXPECT_EQ(cache_info().bytes, 3000);
  backend::disk_cache::shrink_to(1500);
  EXPECT_EQ(cache_info().entries, 1);
  EXPECT_TRUE(backend::disk_cache::read({1, 1}));
  clear_cache();
  EXPECT_EQ(scratch.files(), std::vector{scratch.folder / "notes.kernel"});
  setenv("ISOBIT_CACHE_DIR", usual.c_str(), 1);
}

TEST(CpuTiers, InterpretASmallKernelUntilItIsHot) {
  EXPECT_TRUE(reports(Scratch().run("ISOBIT_JIT=auto"), "compiles 0, disk hits 0, interpreted 2"));
  EXPECT_TRUE(reports(Scratch().run("ISOBIT_JIT=auto", "RepeatsASmallKernel"), "compiles 1, mostly compiled"));
}

TEST(CpuTiers, InterpretWithOneWarningWhereLlvmIsMissing) {
  const std::string output = Scratch().run("ISOBIT_LLVM=/nonexistent.so", "RepeatsASmallKernel");
  EXPECT_TRUE(reports(output, "compiles 0, mostly interpreted"));
  EXPECT_TRUE(reports(output, "warning: device \"cpu\" interprets its kernels"));
  EXPECT_EQ(output.find("warning"), output.rfind("warning"));
}

ISOBIT_ON_EVERY_DEVICE(Processes);

TEST_P(Processes, ForkIntoAWorkingChildOrAClearError) {
  const Array x = counted({1 << 22});
  EXPECT_EQ(max(x + 1).item<int>(), 1 << 22);
  const bool is_host = device().native_queue() == nullptr;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const auto compute = [&] { return min(x * 3 - 5).item<int>() == -5; };
    const bool as_promised =
        is_host ? compute() : static_cast<bool>(throws<DeviceError>(compute, "does not survive a fork"));
    _exit(as_promised && sum(ones({1 << 22}, {int16, "cpu"})).item<int>() == 1 << 22 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(Processes, PrintTheSameSourceUnderADecimalComma) {
  const auto program = [] { return sin(asarray({0.5F, 1234.5F}) * 1000.25) - 1; };
  const std::string usual = explain(program(), {.source = true});
  const Array expected = sin(asarray({0.5F, 1234.5F}, {.device = "interp"}) * 1000.25) - 1;
  const Scratch scratch;
  ASSERT_EQ(std::system(("localedef -i de_DE -f UTF-8 " + (scratch.folder / "de_DE.UTF-8").string()).c_str()), 0)
      << "install the package locales";
  setenv("LOCPATH", scratch.folder.c_str(), 1);
  const std::locale before = std::locale::global(std::locale("de_DE.UTF-8"));
  EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  EXPECT_EQ(explain(program(), {.source = true}), usual);
  EXPECT_TRUE(identical(program(), expected));
  std::locale::global(before);
  unsetenv("LOCPATH");
}

}  // namespace
}  // namespace isobit::test
