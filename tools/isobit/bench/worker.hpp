#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tool {

/// A child process that answers lines of text, and that may hang or die without harm to its parent.
///
/// It is forked and not started anew, so it runs any function of this program. No driver survives a fork: the parent
/// must never open a device.
class Worker {
 public:
  using Handler = std::function<std::string(const std::string& request)>;

  enum class Ending : std::uint8_t { answered, timed_out, died };

  struct Reply {
    Ending ending;
    std::string text;  ///< The answer, or what became of the process.
  };

  /// `handler` runs in the child. Neither a request nor an answer may hold a line break.
  explicit Worker(const Handler& handler);
  /// Runs another program, with more `variables` in its environment. It reads and answers on its standard input.
  Worker(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Waits up to `timeout` seconds for the answer. Without one, the process is gone and must not be asked again.
  Reply ask(const std::string& request, double timeout);

  /// The two halves of `ask`, for a caller with several workers. In between it may poll `socket`.
  void send(const std::string& request) const;
  Reply receive(double timeout);
  int socket() const { return socket_; }

 private:
  /// `child` gets its end of the socket.
  void start(const std::function<void(int)>& child);
  /// Gives the process `patience` seconds to exit, then kills it. Says how it ended.
  std::string end(double patience);

  pid_t pid_ = -1;
  int socket_ = -1;
};

/// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE end the current `Worker::ask` instead of the program. One of the
/// first two that comes over a second after another signal does end the program.
void catch_interrupts();

/// The signal that `catch_interrupts` caught, or 0.
int interrupt_signal();

}  // namespace tool
