// Bytes between the ranks of a job, in one ordered stream for each pair. No wait lasts for ever.
//
// Beside the streams, ranks send notices: that one has failed, that one has ended or is still at work, and probes that
// go round a circle of ranks that wait for each other. A rank reads them only once it has waited for a while.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "backend/network/mpi.hpp"

namespace isobit::backend {

class Network {
 public:
  /// The first call starts MPI, if there are other ranks, and waits for them.
  static Network& get();
  /// Says that the process is ending with an error, if it has started MPI. The program may end MPI before it has an
  /// exit status, or wait for its own threads for ever.
  static void announce_failure(std::string_view reason);

  int rank() const { return rank_; }
  int size() const { return size_; }

  struct Release {
    void operator()(Network* network) const;
  };
  using Turn = std::unique_ptr<Network, Release>;
  /// Must be held for what follows. It throws if the network has failed, or belongs to another process.
  Turn take(std::string_view function);

  struct Message {
    int peer;
    void* data;
    std::size_t bytes;
  };
  struct Exchange {
    std::string_view function;
    std::vector<Message> sends = {};
    std::vector<Message> receives = {};
    /// Owns the memory. After a failure it is never let go, since MPI may still use that.
    std::shared_ptr<const void> memory = {};
    /// The peers may still be busy with other work, so a long wait sleeps.
    bool may_sleep = false;
    /// Is called now and then during a wait, and may throw.
    void (*interrupt)() = nullptr;
  };

  /// Starts all the messages, and waits for them. If it throws, the network has failed.
  void exchange(const Exchange& messages);
  /// Gives up, because this rank is out of step. The ranks that wait for it, now or later, get an error with `reason`.
  void give_up(std::string_view reason) noexcept;

 private:
  struct Notice {
    enum class Kind : std::uint8_t { probe, alive, failed, ended };
    Kind kind = Kind::probe;
    int sender = 0;
    /// Of a probe: the message of the receiver's that the sender waits for. Otherwise, how many it has sent there.
    std::int64_t number = 0;
    std::int64_t received = 0;  ///< The messages that the sender has taken from there.
    int origin = 0;             ///< Of a probe.
    int hops = 0;
    std::array<char, 800> text = {};
  };
  struct Peer {
    std::int64_t sent = 0;  ///< Messages that were started.
    std::int64_t received = 0;
    std::unique_ptr<Notice> farewell;                  ///< Its first that says that it has failed or ended.
    std::chrono::steady_clock::time_point heard = {};  ///< When its last notice came.
    bool has_ended = false;
  };
  struct Request {
    Mpi::Handle handle;
    int peer;
    std::int64_t number;
    bool is_send;
  };

  Network();
  void wait(std::list<Request>& requests, const Exchange& messages);
  /// Throws if one of them can never be done.
  void check_hope(const std::list<Request>& requests, std::string_view function, bool starts_probe);
  /// Returns the probes that have come.
  std::vector<Notice> read_notices();
  void notify(int peer, Notice notice, std::string_view text);
  void notify_all(Notice::Kind kind, std::string_view text);
  /// Tells the ranks that have ended, and wait for this one, that it still lives.
  void show_life();
  /// The same from the watchdog's thread, between calls.
  void reassure() noexcept;
  /// Waits for the others to end too, or ends the job.
  void leave(int status) noexcept;

  std::optional<Mpi> mpi_;
  int rank_ = 0;
  int size_ = 1;
  int generation_;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> caller_;  // The thread that has the turn.
  std::chrono::steady_clock::time_point listened_;
  std::chrono::steady_clock::time_point shown_;
  std::vector<Peer> peers_;
  std::string failure_;
  std::atomic<bool> has_left_ = false;
  int ended_ = 0;  // Peers.
  Notice incoming_;
  Mpi::Handle listening_ = 0;
  std::list<std::pair<Notice, Mpi::Handle>> outgoing_;
  std::vector<std::shared_ptr<const void>> abandoned_;
};

}  // namespace isobit::backend
