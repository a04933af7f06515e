#include "bench/worker.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>
#include <system_error>

#include "bench/timing.hpp"

namespace tool {
namespace {

constexpr std::array interrupts{SIGINT, SIGTERM};
/// The terminal or the reader is gone. These come several times, so a second one is no sign of impatience.
constexpr std::array hang_ups{SIGHUP, SIGPIPE};
constexpr double exit_seconds = 5;

volatile std::sig_atomic_t caught_signal = 0;
std::atomic<double> caught_at;

void note_signal(int signal) {
  if (caught_signal != 0) return;
  caught_at = now();
  caught_signal = signal;
}

/// `timeout` signals its command and then the command's group, so only a later repeat is a sign of impatience.
void on_interrupt(int signal) {
  note_signal(signal);
  if (now() - caught_at > 1) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

/// What is ignored, as under `nohup`, stays so.
void handle_hang_ups(void (*handler)(int)) {
  for (const int signal : hang_ups) {
    if (std::signal(signal, SIG_IGN) != SIG_IGN) std::signal(signal, handler);
  }
}

/// A peer that is gone shows in the next `receive_line`.
void send_line(int socket, const std::string& text) {
  const std::string line = text + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(sent);
  }
}

Worker::Reply receive_line(int socket, double deadline) {
  std::string line;
  while (!line.ends_with('\n')) {
    const double left = deadline - now();
    if (left <= 0 || caught_signal != 0) return {Worker::Ending::timed_out, {}};
    // A signal that comes just before poll does not wake it, so no wait is longer than a second.
    pollfd wanted{.fd = socket, .events = POLLIN, .revents = 0};
    if (poll(&wanted, 1, static_cast<int>(std::ceil(1000 * std::min(left, 1.0)))) <= 0) continue;
    std::array<char, 4096> chunk{};
    const ssize_t count = recv(socket, chunk.data(), chunk.size(), 0);
    if (count <= 0) return {Worker::Ending::died, {}};
    line.append(chunk.data(), count);
  }
  line.pop_back();
  return {Worker::Ending::answered, line};
}

/// An exception must not unwind into the child's copy of the parent's stack, hence `noexcept`.
[[noreturn]] void become_child(int socket, pid_t parent, const std::function<void(int)>& child) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  for (const int signal : interrupts) std::signal(signal, SIG_DFL);
  handle_hang_ups(SIG_DFL);
  // Drivers print, and standard output belongs to the report.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  child(socket);
  _exit(127);
}

void serve(int socket, const Worker::Handler& handler) {
  while (true) {
    const Worker::Reply request = receive_line(socket, std::numeric_limits<double>::infinity());
    if (request.ending != Worker::Ending::answered) _exit(0);
    send_line(socket, handler(request.text));
  }
}

std::optional<int> wait_for_exit(pid_t pid, double patience) {
  const double deadline = now() + patience;
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (now() >= deadline) return std::nullopt;
    usleep(1000);
  }
  return status;
}

}  // namespace

Worker::Worker(const Handler& handler) {
  start([&](int own_end) { serve(own_end, handler); });
}

Worker::Worker(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables) {
  start([&](int own_end) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    std::vector<char*> words(command.size() + 1);
    std::ranges::transform(command, words.begin(),
                           [](const std::string& word) { return const_cast<char*>(word.c_str()); });
    dup2(own_end, STDIN_FILENO);
    execvp(words[0], words.data());
    std::perror(words[0]);
  });
}

void Worker::start(const std::function<void(int)>& child) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot connect to a worker");
  }
  std::fflush(nullptr);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) {
    const int cause = errno;
    for (const int one : ends) close(one);
    throw std::system_error(cause, std::generic_category(), "cannot start a worker");
  }
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) become_child(ends[1], parent, child);
  socket_ = ends[0];
}

Worker::~Worker() {
  shutdown(socket_, SHUT_RDWR);
  if (pid_ > 0) end(exit_seconds);
  close(socket_);
}

Worker::Reply Worker::ask(const std::string& request, double timeout) {
  send(request);
  return receive(timeout);
}

void Worker::send(const std::string& request) const { send_line(socket_, request); }

Worker::Reply Worker::receive(double timeout) {
  Reply reply = receive_line(socket_, now() + timeout);
  if (reply.ending == Ending::died) reply.text = end(exit_seconds);
  if (reply.ending == Ending::timed_out) {
    end(0);
    reply.text = fmt::format("not done after {} s", timeout);
  }
  return reply;
}

std::string Worker::end(double patience) {
  std::optional<int> status = wait_for_exit(pid_, patience);
  if (!status) {
    kill(pid_, SIGKILL);
    // Even this wait has a limit: a process that is stuck inside a driver may never die.
    status = wait_for_exit(pid_, exit_seconds);
  }
  pid_ = -1;
  if (!status) return "the worker is stuck";
  if (WIFSIGNALED(*status)) return fmt::format("the worker died: {}", strsignal(WTERMSIG(*status)));
  return fmt::format("the worker exited with status {}", WEXITSTATUS(*status));
}

void catch_interrupts() {
  for (const int signal : interrupts) std::signal(signal, on_interrupt);
  handle_hang_ups(note_signal);
}

int interrupt_signal() { return caught_signal; }

}  // namespace tool
