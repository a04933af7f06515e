// A process ends with its own status, whatever its threads and devices are in the middle of.
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "core/settings.hpp"
#include "support/children.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

constexpr int own_status = 7;

void sleep_milliseconds(int count) { std::this_thread::sleep_for(std::chrono::milliseconds(count)); }

void exit_with_work_in_the_queue() {
  eval(asarray(std::vector<float>(300000, 1.5F)) * 2);
  std::exit(own_status);
}

void exit_while_a_thread_compiles() {
  std::thread([] {
    const Array x = counted({1000}, float32);
    for (Array y = x;; y = sin(y) + x) eval(sum(y * y));
  }).detach();
  while (stats().compiles == 0) sleep_milliseconds(1);
  sleep_milliseconds(20);
  std::exit(own_status);
}

void exit_while_a_thread_factorises() {
  const Array x = Generator(1).normal({400, 400});
  eval(linalg::svdvals(x));
  std::thread([x] {
    for (;;) eval(linalg::svdvals(x));
  }).detach();
  sleep_milliseconds(20);
  std::exit(own_status);
}

/// As the destructor of a static pool of threads does, which was made before isobit was first used.
void exit_and_join_a_thread_that_computes() {
  std::atexit([] {
    std::thread([] {
      if (max(linalg::svdvals(eye(40) * 3)).item<float>() != 3) _exit(EXIT_FAILURE);
    }).join();
  });
  eval(linalg::svdvals(ones({40, 40})));
  std::exit(own_status);
}

TEST(Child, Exits) {
  const auto way = environment("WAY_TO_EXIT");
  if (!way) return;
  alarm(300);
  // Like a large program's, this exit goes on for a moment after the compilers' globals are gone.
  std::atexit([] { sleep_milliseconds(100); });
  const std::map<std::string, void (*)()> ways{{"queued", exit_with_work_in_the_queue},
                                               {"thread", [] { std::thread(exit_with_work_in_the_queue).join(); }},
                                               {"compiling", exit_while_a_thread_compiles},
                                               {"factorising", exit_while_a_thread_factorises},
                                               {"joining", exit_and_join_a_thread_that_computes}};
  ways.at (*way)();
}

/// Every cache is cold, and PoCL compiles at the first launch, as it does outside these tests.
testing::AssertionResult exits_cleanly(const std::string& way) {
  const Scratch scratch;
  const std::string folder = "'" + scratch.folder.string() + "'";
  return reports(scratch.run("WAY_TO_EXIT=" + way + " POCL_WORK_GROUP_SPECIALIZATION=1 POCL_CACHE_DIR=" + folder +
                                 " TMPDIR=" + folder,
                             "Exits"),
                 "", own_status);
}

class Exit : public EveryDevice {};
INSTANTIATE_TEST_SUITE_P(, Exit, testing::Values("cpu", "cuda", "opencl"),
                         [](const auto& named) { return std::string(named.param); });

TEST_P(Exit, WaitsForTheQueue) { EXPECT_TRUE(exits_cleanly("queued")); }

TEST_P(Exit, WaitsForTheQueueOnAnyThread) { EXPECT_TRUE(exits_cleanly("thread")); }

TEST_P(Exit, WaitsForAnotherThreadsCompile) { EXPECT_TRUE(exits_cleanly("compiling")); }

TEST(ExitOnTheHost, WaitsForLapack) { EXPECT_TRUE(exits_cleanly("factorising")); }

TEST(ExitOnTheHost, LetsADestructorJoinAThreadThatComputes) { EXPECT_TRUE(exits_cleanly("joining")); }

}  // namespace
}  // namespace isobit::test
