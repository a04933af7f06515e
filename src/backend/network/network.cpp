#include "backend/network/network.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "backend/fork.hpp"
#include "backend/network/watchdog.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::steady_clock;

constexpr int stream_tag = 0;
constexpr int notice_tag = 1;
constexpr std::size_t most_message_bytes = std::size_t{1} << 30;
/// What a rank that ends with an error leaves the others to report theirs.
constexpr Seconds grace = 5s;

/// A process that a rank starts inherits the launcher's variables, and would start MPI as that rank again.
constexpr const char* parent_variable = "ISOBIT_PARENT_RANK";

std::atomic<int> expected_status = 0;
std::atomic<Network*> running = nullptr;

}  // namespace

Network& Network::get() {
  // MPI cannot start twice, so neither is a failure to start tried again.
  static const auto* const started = [] {
    time_limit();
    auto* const outcome = new std::pair<Network*, std::string>;
    try {
      outcome->first = new Network;
    } catch (const Error& error) {
      outcome->second = error.what();
    }
    return outcome;
  }();
  if (started->first == nullptr) fail<DistributedError>("distributed: {}", started->second);
  return *started->first;
}

void Network::announce_failure(std::string_view reason) {
  Network* const network = running;
  if (network == nullptr || network->generation_ != fork_generation()) return;
  expected_status = 1;
  watch("the exit after an error", [] { return false; });
  if (const std::unique_lock lock(network->mutex_, 1s); lock.owns_lock() && !network->has_left_)
    network->give_up(reason);
}

Network::Network() : generation_(fork_generation()) {
  if (const auto parent = environment(parent_variable)) {
    std::istringstream(*parent) >> rank_ >> size_;
    return;
  }
  std::optional<SharedLibrary> library = Mpi::find();
  if (!library) return;
  const auto watched = watch_scope("the start of MPI");
  mpi_.emplace(std::move(*library), [] { get().leave(expected_status); });
  rank_ = mpi_->rank();
  size_ = mpi_->size();
  peers_.resize(size_);
  if (size_ > 1) {
    listening_ = mpi_->receive(&incoming_, sizeof incoming_, Mpi::anyone, notice_tag);
    setenv(parent_variable, fmt::format("{} {}", rank_, size_).c_str(), 1);
    running = this;
    if (mpi_->takes_any_thread()) set_chore([] { running.load()->reassure(); });
  }
  on_exit(
      [](int status, void* self) {
        Network& network = *static_cast<Network*>(self);
        if (network.generation_ != fork_generation()) return;
        network.leave(status);
        const auto ending = watch_scope("the end of MPI");
        network.mpi_->finalize();
      },
      this);
}

void Network::Release::operator()(Network* network) const {
  network->caller_ = std::thread::id();
  network->mutex_.unlock();
}

Network::Turn Network::take(std::string_view function) {
  if (!mpi_ || generation_ != fork_generation())
    fail<DistributedError>("{}: a rank has started this process, which is none itself; call it in the parent",
                           function);
  if (caller_ == std::this_thread::get_id())
    fail<DistributedError>(
        "{}: a signal handler has called it during another call; let the handler set a flag, and take all_max of that "
        "between steps",
        function);
  mutex_.lock();
  caller_ = std::this_thread::get_id();
  Turn turn(this);
  if (has_left_) fail<DistributedError>("{}: the program has ended MPI; finalize it later", function);
  if (!failure_.empty()) fail<DistributedError>("{}: the job cannot go on after this error: {}", function, failure_);
  return turn;
}

void Network::exchange(const Exchange& messages) try {
  std::list<Request> requests;
  for (const bool is_send : {false, true}) {
    for (const auto& [peer, data, bytes] : is_send ? messages.sends : messages.receives) {
      for (std::size_t start = 0; start < bytes; start += most_message_bytes) {
        char* const first = static_cast<char*>(data) + start;
        const std::size_t count = std::min(bytes - start, most_message_bytes);
        requests.push_back(
            is_send ? Request{mpi_->send(first, count, peer, stream_tag), peer, peers_[peer].sent++, true}
                    : Request{mpi_->receive(first, count, peer, stream_tag), peer, peers_[peer].received++, false});
      }
    }
  }
  wait(requests, messages);
  // A rank that is nearly always in a call leaves the watchdog no moment for this.
  if (WallClock::now() - listened_ > 100ms) {
    read_notices();
    show_life();
  }
} catch (const std::exception& error) {
  abandoned_.push_back(messages.memory);
  give_up(error.what());
  throw;
}

void Network::wait(std::list<Request>& requests, const Exchange& messages) {
  WallClock::time_point progressed = WallClock::now();
  WallClock::time_point looked = progressed;
  WallClock::time_point probed = progressed;
  while (!requests.empty()) {
    const bool has_progressed = mpi_->is_done(requests.front().handle);
    const WallClock::time_point now = WallClock::now();
    if (has_progressed) {
      requests.pop_front();
      progressed = probed = now;
    } else if (now - looked > 10ms) {
      looked = now;
      requests.remove_if([&](Request& it) { return mpi_->is_done(it.handle); });
      const bool is_probe_due = now - probed > 1s;
      if (is_probe_due) probed = now;
      check_hope(requests, messages.function, is_probe_due);
      if (!requests.empty() && now - progressed > time_limit())
        fail<DistributedError>(
            "{}: rank {} has waited {} s for rank {}; if that one is only slow, raise ISOBIT_TIMEOUT",
            messages.function, rank(), time_limit().count(), requests.front().peer);
      if (messages.interrupt != nullptr) messages.interrupt();
    } else if (messages.may_sleep && now - progressed > 20ms) {
      std::this_thread::sleep_for(100us);
    } else if (now - progressed > 10us) {
      std::this_thread::yield();
    }
  }
}

void Network::check_hope(const std::list<Request>& requests, std::string_view function, bool starts_probe) {
  std::vector<Notice> probes = read_notices();
  show_life();
  for (const Request& request : requests) {
    const Notice* const farewell = peers_[request.peer].farewell.get();
    if (farewell == nullptr) continue;
    if (farewell->kind == Notice::Kind::failed)
      fail<DistributedError>("{}: rank {} has failed: {}", function, request.peer, farewell->text.data());
    if (request.number >= (request.is_send ? farewell->received : farewell->number))
      fail<DistributedError>("{}: rank {} waits for rank {}, which has ended{}", function, rank(), request.peer,
                             farewell->text.data());
  }

  // A probe passes only through ranks that are held up before they have sent what the last one waits for. So if it
  // comes back to its origin, none of them can ever go on.
  const auto awaited = std::ranges::find(requests, false, &Request::is_send);
  if (awaited == requests.end()) return;
  std::erase_if(probes, [&](const Notice& it) { return it.number < peers_[it.sender].sent || it.hops > size(); });
  if (const auto own = std::ranges::find(probes, rank(), &Notice::origin); own != probes.end())
    fail<DistributedError>("{}: the ranks wait for each other: {}to send and receive at once, use send_recv", function,
                           own->text.data());
  if (starts_probe) probes.push_back({.origin = rank()});
  for (const Notice& probe : probes) {
    notify(awaited->peer, {.number = awaited->number, .origin = probe.origin, .hops = probe.hops + 1},
           fmt::format("{}rank {} for rank {} in {}; ", probe.text.data(), rank(), awaited->peer, function));
  }
}

std::vector<Network::Notice> Network::read_notices() {
  outgoing_.remove_if([&](auto& it) { return mpi_->is_done(it.second); });
  listened_ = WallClock::now();
  std::vector<Notice> probes;
  while (ended_ < size() - 1 && mpi_->is_done(listening_)) {
    Peer& peer = peers_[incoming_.sender];
    peer.heard = WallClock::now();
    peer.has_ended = incoming_.kind == Notice::Kind::ended;
    if (incoming_.kind == Notice::Kind::probe) {
      probes.push_back(incoming_);
    } else if (incoming_.kind != Notice::Kind::alive && !peer.farewell) {
      peer.farewell = std::make_unique<Notice>(incoming_);
    }
    if (!peer.has_ended || ++ended_ < size() - 1)
      listening_ = mpi_->receive(&incoming_, sizeof incoming_, Mpi::anyone, notice_tag);
  }
  return probes;
}

void Network::notify(int peer, Notice notice, std::string_view text) {
  notice.sender = rank();
  text.copy(notice.text.data(), notice.text.size() - 1);
  auto& [kept, request] = outgoing_.emplace_back(notice, 0);
  try {
    request = mpi_->send(&kept, sizeof kept, peer, notice_tag);
  } catch (const DistributedError&) {
    // That rank is gone, and the others must still be told.
    outgoing_.pop_back();
  }
}

void Network::notify_all(Notice::Kind kind, std::string_view text) {
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != rank())
      notify(peer, {.kind = kind, .number = peers_[peer].sent, .received = peers_[peer].received}, text);
  }
}

void Network::give_up(std::string_view reason) noexcept {
  if (!failure_.empty()) return;
  failure_ = reason.empty() ? "an exception" : reason;
  notify_all(Notice::Kind::failed, failure_);
}

void Network::reassure() noexcept try {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock.owns_lock() && !has_left_) {
    read_notices();
    show_life();
  }
} catch (const Error&) {
  // The next call meets the same trouble, and can throw.
}

void Network::show_life() {
  if (ended_ == 0 || WallClock::now() - shown_ < std::min<Seconds>(time_limit() / 4, 1s)) return;
  shown_ = WallClock::now();
  for (int peer = 0; peer < size(); ++peer) {
    if (peers_[peer].has_ended) notify(peer, {.kind = Notice::Kind::alive}, "");
  }
}

void Network::leave(int status) noexcept {
  if (has_left_.exchange(true) || size() == 1) return;
  if (caller_ != std::thread::id()) mpi_->abort(std::max(status, 1));
  const std::lock_guard lock(mutex_);
  const bool is_well = status == 0 && failure_.empty();
  if (is_well) wait_for_watched();
  // Some ranks may rightly go on for hours, so only their silence counts. Without threads they cannot break it.
  const Seconds limit = !is_well                   ? std::min(grace, time_limit())
                        : mpi_->takes_any_thread() ? time_limit()
                                                   : Seconds::max();
  try {
    notify_all(Notice::Kind::ended, status == 0 ? "" : " with an error");
    for (const auto start = WallClock::now(); read_notices(), ended_ < size() - 1;) {
      for (int other = 0; other < size(); ++other) {
        const Peer& peer = peers_[other];
        if (other != rank() && !peer.has_ended &&
            WallClock::now() - (is_well ? std::max(start, peer.heard) : start) > limit)
          fail<DistributedError>("rank {} has waited {} s for rank {} to end", rank(), limit.count(), other);
      }
      std::this_thread::sleep_for(1ms);
    }
    const auto watched = watch_scope("the end of MPI");
    while (failure_.empty() && !outgoing_.empty()) read_notices();
    // Over TCP, MPICH 4.0 never ends if a rank starts to while another still polls.
    std::this_thread::sleep_for(100ms);
    // After a failure MPI still has requests, with which it cannot end.
    if (failure_.empty()) return;
  } catch (const Error& error) {
    warn(fmt::format("{}, and ends the job", error.what()));
  }
  mpi_->abort(status != 0 ? status : 1);
}

}  // namespace isobit::backend
