// Every way of launching many kernels lets the application stop it between two.
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// Calls `action` at the first chance after `launches` more kernels.
class Interruption {
 public:
  Interruption(std::int64_t launches, std::function<void()> action)
      : due_(stats().launches + launches), action_(std::move(action)) {
    current = this;
    set_interrupt_check([] {
      if (current->action_ && stats().launches >= current->due_) std::exchange(current->action_, nullptr)();
    });
  }
  ~Interruption() {
    set_interrupt_check(nullptr);
    current = nullptr;
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

 private:
  static inline Interruption* current = nullptr;
  std::int64_t due_;
  std::function<void()> action_;
};

/// How many kernels `work` launches if it is interrupted after its third.
std::int64_t launches_until_stopped(const std::function<void()>& work) {
  const std::int64_t before = stats().launches;
  const Interruption interruption(3, [] { throw std::domain_error("stop"); });
  EXPECT_THROW(work(), std::domain_error);
  return stats().launches - before;
}

/// Each turn is a kernel that needs the one before.
Array running_maxima(Array x, int turns) {
  for (int i = 0; i < turns; ++i) x = cumulative_max(x + 1);
  return x;
}

TEST(Interrupts, StopAnEvaluation) {
  const Array y = running_maxima(counted({8}), 20);
  EXPECT_EQ(launches_until_stopped([&] { eval(y); }), 3);
  EXPECT_TRUE(identical(y, counted({8}) + 20));
}

TEST(Interrupts, StopAStepWhoseResultsTakeSeveralKernels) {
  Arrays results;
  for (int i = 0; i < 300; ++i) results.push_back(-asarray({i, i}));
  EXPECT_EQ(launches_until_stopped([&] { eval(results); }), 3);
  EXPECT_TRUE(holds(results.back(), {-299, -299}));
}

TEST(Interrupts, StopAnAutomaticFlush) {
  Array x = counted({8});
  int turns = 0;
  const auto loop = [&] {
    for (; turns < 2000; ++turns) x = running_maxima(x, 1);
  };
  EXPECT_EQ(launches_until_stopped(loop), 3);
  EXPECT_TRUE(identical(x, counted({8}) + turns));
}

TEST(Interrupts, StopACaptureAndAReplay) {
  const auto captured = capture([](const Array& x) { return running_maxima(x, 20); });
  const Array x = counted({8});
  eval(x);
  EXPECT_EQ(launches_until_stopped([&] { captured(x); }), 3);
  EXPECT_TRUE(identical(captured(x), x + 20));
  EXPECT_EQ(launches_until_stopped([&] { captured(x); }), 3);
  EXPECT_TRUE(identical(captured(x), x + 20));
}

TEST(Interrupts, LoseNothingOfAReplayThatWritesOverItsArgument) {
  const auto captured = capture([](Array x) {
    for (int i = 0; i < 10; ++i) x.set(i, sum(x.at(slice(0, 16))) + 1);
    return x;
  });
  const Array expected = stored(captured(stored(zeros({1 << 14}))));
  const Array result = captured(stored(zeros({1 << 14})));
  const Counter counter;
  EXPECT_EQ(launches_until_stopped([&] { eval(result); }), 3);
  EXPECT_TRUE(holds(result.at(9), {512}));
  EXPECT_LT(counter.peak_bytes(), 1 << 14);
  EXPECT_TRUE(identical(result, expected));
}

TEST(Interrupts, StopALoop) {
  const Array endless =
      while_loop([](const Array& x) { return x >= 0; }, [](const Array& x) { return x + 1; }, zeros({}));
  const Array reader = endless * 2;
  EXPECT_LE(launches_until_stopped([&] { eval(endless); }), 4);
  // No flush takes it up again.
  Array x = zeros({});
  for (int i = 0; i < 5000; ++i) x = abs(x) + 1;
  EXPECT_TRUE(holds(x, {5000}));
}

TEST(Interrupts, LetALoopThatWritesOverItsInputGoOn) {
  const auto step = [](Array x, const Array& i) {
    x.set(i, x.at(i) + 1);
    return std::pair(x, std::tuple());
  };
  const Array result = scan(step, stored(zeros({1 << 14})), arange(20) % 2).first;
  const Counter counter;
  launches_until_stopped([&] { eval(result); });
  EXPECT_TRUE(holds(result.at(slice(0, 3)), {10, 10, 0}));
  EXPECT_LT(counter.peak_bytes(), 1 << 14);
}

TEST(Interrupts, LetOtherThreadsJoinALoopThatWritesOverItsInput) {
  const auto count = [](Array x, const Array& i) {
    x.set(i, x.at(i) + 1);
    return x;
  };
  const auto step = [&](const Array& x, const Array& i) {
    return std::pair(cond(
                         i >= 0, count, [](const Array& same, const Array&) { return same; }, x, i),
                     std::tuple());
  };
  const auto counted_up = capture([&](const Array& x) { return scan(step, x, arange(40) % 2).first; });
  set_interrupt_check([] { std::this_thread::yield(); });
  for (int round = 0; round < 20; ++round) {
    const Array shared = counted_up(counted_up(stored(zeros({1 << 14}))));
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] { EXPECT_TRUE(holds(counted_up(shared + 1).at(slice(0, 3)), {61, 61, 1})); });
  }
  set_interrupt_check(nullptr);
}

TEST(Interrupts, MayReplayTheFunctionThatTheyInterrupt) {
  const auto captured = capture([](const Array& x) { return running_maxima(x, 20); });
  const Array x = counted({8});
  captured(x);
  std::optional<Array> inner;
  const Interruption interruption(3, [&] { inner = captured(x + 100); });
  EXPECT_TRUE(identical(captured(x), x + 20));
  EXPECT_TRUE(inner && identical(*inner, x + 120));
}

}  // namespace
}  // namespace isobit::test
