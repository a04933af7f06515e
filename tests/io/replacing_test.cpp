// Saving beside other writers and readers, and after a writer that was killed.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "io/file.hpp"
#include "support/children.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

TEST(Drafts, OfAKilledWriterGoWithTheNextSaveButNotWhileItLives) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer delays signals";
#endif
  const Scratch scratch;
  const Array x = asarray(std::vector<float>(1000, 1.0F));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    // It stops in the middle of its file.
    const rlimit limit{2000, 2000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { raise(SIGSTOP); });
    save(scratch.folder / "killed.npy", x);
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  save(scratch.folder / "whole.npy", x);
  EXPECT_EQ(scratch.files().size(), 2U);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  save(scratch.folder / "whole.npy", x);
  EXPECT_EQ(scratch.files(), std::vector{scratch.folder / "whole.npy"});
}

TEST(Drafts, StayIfTheyAreOpenOrLockedAndOtherFilesAlwaysDo) {
  const Scratch scratch;
  const std::filesystem::path draft = scratch.folder / ".isobit-0123456789abcdef";
  const auto stays = [&] {
    save(scratch.folder / "x.npy", ones({3}));
    return std::filesystem::exists(draft);
  };
  std::ofstream(scratch.folder / ".isobit-notes-of-the-user") << "mine";
  {
    const std::ofstream unlocked(draft);
    EXPECT_TRUE(stays());
  }
  {
    // Under another name it is as hidden as a writer on another machine, but for its lock.
    std::filesystem::create_hard_link(draft, scratch.folder / "elsewhere");
    const io::Descriptor locked(open((scratch.folder / "elsewhere").c_str(), O_WRONLY | O_CLOEXEC));
    ASSERT_EQ(flock(locked.get(), LOCK_EX), 0);
    EXPECT_TRUE(stays());
  }
  EXPECT_FALSE(stays());
  EXPECT_EQ(scratch.files().size(), 3U);
}

TEST(Checkpoints, AreOpenedOnceSoThatAWriterCannotComeBetween) {
  const Scratch scratch;
  const std::string path = scratch.folder / "checkpoint";
  nn::save_checkpoint(path, {{"empty", {}}, {"model", {{"w", ones({3})}}}});
  const io::Descriptor watcher(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  // Equal events in a row would be merged, so closing is watched too.
  ASSERT_GE(inotify_add_watch(watcher.get(), path.c_str(), IN_OPEN | IN_CLOSE), 0);
  EXPECT_EQ(nn::load_checkpoint(path).size(), 2U);
  std::array<char, 8 * sizeof(inotify_event)> events{};
  EXPECT_EQ(read(watcher.get(), events.data(), events.size()), static_cast<ssize_t>(2 * sizeof(inotify_event)));
}

}  // namespace
}  // namespace isobit::test
