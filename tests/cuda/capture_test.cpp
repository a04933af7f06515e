// Another library's stream capture outlives whatever isobit does meanwhile.
#include <atomic>
#include <thread>
#include <vector>

#include "mocked.hpp"

namespace isobit::test {
namespace {

char foreign_stream;

template <class Result, class... Arguments>
Result ask_driver(const char* function, Arguments... arguments) {
  return ask<Result>(mock_file("libmockcuda.so"), function, arguments...);
}

bool capture_survives(const std::function<void()>& work) {
  ask_driver<void, void*>("mock_begin_capture", &foreign_stream);
  work();
  return ask_driver<bool>("mock_end_capture");
}

/// An array over `memory`, whose release is counted.
Array borrowed(const std::vector<float>& memory, const Device& device, std::atomic<int>& releases) {
  return borrow(memory.data(), {1}, float32, {.device = device, .release = [&releases] { ++releases; }});
}

TEST(ForeignCapture, SurvivesALentArrayBeingDropped) {
  with({}, [] {
    Loan loan = lend(launched());
    const int blocks = ask_driver<int>("mock_live_blocks");
    EXPECT_TRUE(capture_survives([&] { loan = {}; }));
    // The block goes back to the driver, which waits for its readers, and not into the pool.
    default_device().synchronize();
    EXPECT_EQ(ask_driver<int>("mock_live_blocks"), blocks - 1);
    loan = lend(launched());
    default_device().set_pool_limit(0);
    EXPECT_TRUE(capture_survives([&] { loan = {}; }));
    EXPECT_EQ(ask_driver<int>("mock_live_blocks"), 0);
  });
}

TEST(ForeignCapture, SurvivesAllocatingCompilingReadingAndFreeing) {
  with({}, [] {
    const Device gpu("cuda");
    EXPECT_TRUE(capture_survives([] { launched().to_vector<float>(); }));
    EXPECT_TRUE(capture_survives([&] { PinnedMemory(64, gpu).data(); }));
    EXPECT_TRUE(capture_survives([&] { gpu.trim_pool(); }));
    EXPECT_EQ(ask_driver<int>("mock_live_blocks"), 0);
    EXPECT_TRUE(capture_survives([] { lend(launched(), {.stream = &foreign_stream}); }));
  });
}

TEST(ForeignCapture, SurvivesABorrowedArrayBeingDropped) {
  with({}, [] {
    const std::vector<float> memory(32);
    std::atomic<int> releases = 0;
    const Device gpu("cuda");
    EXPECT_TRUE(capture_survives([&] {
      borrowed(memory, gpu, releases);
      while (releases == 0) std::this_thread::yield();
    }));

    // Here isobit's own queue is captured, so the release has to wait until the capture ends.
    const Device adopted = adopt_cuda_stream(&foreign_stream);
    EXPECT_TRUE(capture_survives([&] {
      borrowed(memory, adopted, releases);
      while (ask_driver<int>("mock_looks_at_capture") == 0) std::this_thread::yield();
      EXPECT_EQ(releases, 1);
    }));
    while (releases == 1) std::this_thread::yield();
  });
}

}  // namespace
}  // namespace isobit::test
