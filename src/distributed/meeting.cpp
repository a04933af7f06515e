#include "distributed/meeting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "graph/run/launch.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::distributed {
namespace {

using backend::Interconnect;

struct {
  std::atomic<std::int64_t> calls, messages, bytes, nccl_bytes;
} counted;

/// Python's exceptions give their whole traceback.
std::string last_line(const std::exception& error) {
  std::string text = error.what();
  text.erase(text.find_last_not_of('\n') + 1);
  return text.empty() ? "an exception" : text.substr(text.rfind('\n') + 1);
}

std::string as_text(const Terms& terms) { return fmt::format("{}", fmt::join(terms, "\n")); }

/// Names the ranks that have each text, with its first line and the first in which the texts differ.
std::string differences(const std::map<int, std::string>& texts) {
  std::vector<std::pair<Terms, std::vector<int>>> parties;
  for (const auto& [rank, text] : texts) {
    Terms terms;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) terms.push_back(line);
    auto party = std::ranges::find(parties, terms, &decltype(parties)::value_type::first);
    if (party == parties.end()) party = parties.insert(party, {terms, {}});
    party->second.push_back(rank);
  }
  std::ptrdiff_t alike = std::ssize(parties[0].first);
  for (const auto& [terms, ranks] : parties)
    alike = std::min(alike, std::ranges::mismatch(terms, parties[0].first).in1 - terms.begin());
  const std::ptrdiff_t shown = std::max<std::ptrdiff_t>(alike, 1);
  std::vector<std::string> views;
  views.reserve(parties.size());
  for (const auto& [terms, ranks] : parties) {
    views.push_back(fmt::format("{}: {}{}", listed_ranks(ranks), terms[0],
                                shown < std::ssize(terms) ? ", " + terms[shown]
                                : alike == 0              ? ""
                                                          : ", with no further array"));
  }
  return fmt::format("{}", fmt::join(views, "; "));
}

/// Pairs that meet one by one take their turns in this order on every rank, or a ring of ranks would each wait for the
/// next. In the plain order of their numbers, a line of ranks would go one after another.
std::uint64_t turn_of(int own, int peer) {
  const std::array pair{std::min(own, peer), std::max(own, peer)};
  return hash_bytes(pair.data(), sizeof pair).low;
}

/// The address of a parcel, whose array is packed.
void* address_of(const Parcel& parcel) {
  const graph::Storage& storage = node_of(parcel.array).storage;
  return static_cast<char*>(storage.buffer->block()) +
         (storage.offset + parcel.elements.start) * itemsize(parcel.array.dtype());
}

}  // namespace

Traffic traffic() { return {counted.calls, counted.messages, counted.bytes, counted.nccl_bytes}; }

std::string term_for(const std::string& name, DType dtype, const Shape& shape) {
  return fmt::format("{}{}{}", name.empty() ? "" : fmt::format("\"{}\": ", name), isobit::name(dtype), describe(shape));
}

std::string listed_ranks(const std::vector<int>& ranks) {
  constexpr std::ptrdiff_t most = 8;
  const std::ptrdiff_t count = std::ssize(ranks);
  if (count == 1) return fmt::format("rank {}", ranks[0]);
  return fmt::format("ranks {} and {}", fmt::join(ranks.begin(), ranks.begin() + std::min(count - 1, most), ", "),
                     count > most + 1 ? fmt::format("{} more", count - most) : std::to_string(ranks.back()));
}

void Meeting::hold(const Agenda& agenda, const Arrays& inputs, const Device& home,
                   const std::function<void(Meeting&)>& work) {
  try {
    detail::raise_faults(inputs);
  } catch (const std::exception& error) {
    decline(agenda, error);
    throw;
  }
  Meeting meeting(agenda, home, "");
  try {
    if (agenda.members.empty()) {
      const int own = meeting.network_.rank();
      std::map<std::uint64_t, int> turns;
      for (const auto& [peer, place] : meeting.device_of_) turns[turn_of(own, peer)] = peer;
      for (const auto& [turn, peer] : turns) meeting.find_route({std::min(own, peer), std::max(own, peer)});
    } else if (!meeting.device_of_.empty()) {
      meeting.find_route(agenda.members);
    }
    if (!meeting.device_of_.empty()) work(meeting);
  } catch (const std::exception& error) {
    meeting.network_.give_up(last_line(error));
    throw;
  }
  if (!meeting.dispute_.empty()) throw DistributedError(meeting.dispute_);
}

void Meeting::decline(const Agenda& agenda, const std::exception& reason) noexcept try {
  if (agenda.members.size() > 1 || !agenda.pairs.empty()) const Meeting meeting(agenda, "cpu", last_line(reason));
} catch (const std::exception&) {
  // The network has failed, which the peers and this rank's next call will learn. The reason is what matters now.
}

Meeting::Meeting(const Agenda& agenda, const Device& home, const std::string& failure)
    : agenda_(agenda), home_(home), turn_(network_.take(agenda.function)) {
  const int own = network_.rank();
  Header header{
      .terms = hash_text(as_text(agenda.terms)), .has_gradient = agenda.has_gradient, .has_failed = !failure.empty()};
  if (!agenda.members.empty())
    header.scope = hash_bytes(agenda.members.data(), agenda.members.size() * sizeof(int)).low;
  if (Access::state(home).interconnect() != nullptr) header.device = hash_text(home.name()).low;

  // For each peer, what goes and what comes.
  const auto pairs = std::make_shared<std::map<int, std::array<Header, 2>>>();
  for (const int peer : agenda.members) {
    if (peer != own) (*pairs)[peer][0] = header;
  }
  for (const auto& [peer, terms] : agenda.pairs) {
    header.terms = hash_text(as_text(terms));
    (*pairs)[peer][0] = header;
  }
  backend::Network::Exchange messages{.function = agenda.function, .memory = pairs, .may_sleep = true};
  for (auto& [peer, both] : *pairs) {
    messages.sends.push_back({peer, both.data(), sizeof(Header)});
    messages.receives.push_back({peer, &both[1], sizeof(Header)});
  }
  exchange(std::move(messages));
  ++counted.calls;
  headers_[own] = header;
  for (const auto& [peer, both] : *pairs) {
    const Header& theirs = headers_[peer] = both[1];
    if (!header.has_failed && !theirs.has_failed && theirs.scope == header.scope && theirs.terms == both[0].terms)
      device_of_.emplace(peer, "cpu");
  }
  if (device_of_.size() < pairs->size()) settle_disputes(failure);
}

const Terms& Meeting::terms_with(int peer) const {
  return agenda_.members.empty() ? agenda_.pairs.at(peer) : agenda_.terms;
}

void Meeting::settle_disputes(const std::string& failure) {
  const int own = network_.rank();
  std::map<int, std::string> mine;
  bool has_one_scope = true;
  for (const auto& [peer, header] : headers_) has_one_scope = has_one_scope && header.scope == headers_[own].scope;
  const auto text_for = [&](int peer) {
    if (!failure.empty()) return failure;
    Terms terms = terms_with(peer);
    if (!agenda_.members.empty() && std::ssize(agenda_.members) < network_.size())
      terms[0] += " among " + listed_ranks(agenda_.members);
    return as_text(terms);
  };
  for (const auto& [peer, header] : headers_) {
    if (peer != own && !has_agreed(peer)) mine[peer] = text_for(peer);
  }
  std::map<int, std::string> texts = tell(mine);
  const auto failed = std::ranges::find_if(texts, [&](const auto& it) { return headers_[it.first].has_failed; });
  if (!failure.empty()) {
    dispute_ = failure;
  } else if (failed != texts.end()) {
    dispute_ = fmt::format("{}: rank {} has failed: {}", agenda_.function, failed->first, failed->second);
  } else {
    for (const int peer : agenda_.members) texts.emplace(peer, mine.begin()->second);
    if (agenda_.members.empty()) texts = {*texts.begin(), {own, mine.begin()->second}};
    dispute_ = fmt::format("{}: the ranks disagree: {}", agenda_.function, differences(texts));
  }
  if (!agenda_.members.empty() || !has_one_scope) device_of_.clear();
  // Ranks that only one side has called on know nothing of this, and their messages would meet later calls.
  if (!has_one_scope) network_.give_up(dispute_);
}

void Meeting::find_route(const std::vector<int>& ranks) {
  backend::Device& device = Access::state(home_);
  if (!device.interconnect_absence().empty() && network_.rank() == ranks[0])
    device.warn_once("arrays go to other ranks through the host, as " + device.interconnect_absence());
  std::vector<std::uint64_t> key;
  for (const int rank : ranks) {
    if (headers_[rank].device == 0) return;
    key.insert(key.end(), {static_cast<std::uint64_t>(rank), headers_[rank].device});
  }
  static auto& circles = *new std::map<std::vector<std::uint64_t>, Interconnect::Circle>;
  const auto [known, is_new] = circles.try_emplace(key);
  if (is_new) known->second = join(ranks);
  for (int i = 0; i < std::ssize(ranks) && known->second != nullptr; ++i) {
    if (ranks[i] == network_.rank()) continue;
    links_[ranks[i]] = {known->second, i};
    device_of_.insert_or_assign(ranks[i], home_);
  }
}

Interconnect::Circle Meeting::join(const std::vector<int>& ranks) {
  backend::Device& device = Access::state(home_);
  const auto tell_others = [&](const std::string& text) {
    std::map<int, std::string> texts;
    for (const int rank : ranks) {
      if (rank != network_.rank()) texts[rank] = text;
    }
    texts = tell(texts);
    texts[network_.rank()] = text;
    return texts;
  };
  Interconnect::Invitation invitation{};
  const auto place = static_cast<int>(std::ranges::find(ranks, network_.rank()) - ranks.begin());
  if (place == 0) invitation = device.interconnect()->invite();
  tell_others({invitation.bytes.begin(), invitation.bytes.end()})[ranks[0]].copy(invitation.bytes.data(),
                                                                                 sizeof invitation);
  Interconnect::Circle circle = nullptr;
  std::string failure;
  try {
    circle = device.interconnect()->join(invitation, place, static_cast<int>(ranks.size()));
  } catch (const DistributedError& error) {
    failure = error.what();
  }
  for (const auto& [rank, text] : tell_others(failure)) {
    if (text.empty()) continue;
    if (place == 0)
      device.warn_once(
          fmt::format("arrays go to other ranks through the host. Do two share a GPU? On rank {}, {}", rank, text));
    return nullptr;
  }
  return circle;
}

void Meeting::exchange(backend::Network::Exchange messages) {
  messages.interrupt = graph::interrupt_check;
  network_.exchange(messages);
}

void Meeting::move(const std::vector<Parcel>& sends, const std::vector<Parcel>& receives) {
  const auto buffers = std::make_shared<std::vector<backend::BufferRef>>();
  backend::Network::Exchange through_host{.function = agenda_.function, .memory = buffers};
  std::map<std::uint64_t, std::vector<Interconnect::Message>> direct;  // By turn. A group has one.
  for (const bool is_send : {true, false}) {
    for (const Parcel& parcel : is_send ? sends : receives) {
      const std::size_t bytes = parcel.elements.count * itemsize(parcel.array.dtype());
      if (bytes == 0) continue;
      const graph::Node& node = node_of(parcel.array);
      expect(node.is_evaluated() && is_packed(node.shape, node.storage) && parcel.array.device() == device(parcel.peer),
             "a parcel to be packed, where its route starts");
      buffers->push_back(node.storage.buffer);
      const auto link = links_.find(parcel.peer);
      if (link != links_.end()) {
        direct[agenda_.members.empty() ? turn_of(network_.rank(), parcel.peer) : 0].push_back(
            {link->second.circle, link->second.peer, address_of(parcel), bytes, is_send});
      } else {
        (is_send ? through_host.sends : through_host.receives).push_back({parcel.peer, address_of(parcel), bytes});
      }
      if (!is_send) continue;
      ++counted.messages;
      counted.bytes += static_cast<std::int64_t>(bytes);
      if (link != links_.end()) counted.nccl_bytes += static_cast<std::int64_t>(bytes);
    }
  }
  for (const auto& [turn, messages] : direct) {
    backend::Device& device = Access::state(home_);
    const std::lock_guard lock(device.queue_mutex());
    device.interconnect()->move(messages);
  }
  exchange(std::move(through_host));
}

std::map<int, std::string> Meeting::tell(const std::map<int, std::string>& texts) {
  struct Letters {
    std::array<std::string, 2> texts;  // What goes, and what comes.
    std::array<std::uint64_t, 2> lengths;
  };
  const auto all = std::make_shared<std::map<int, Letters>>();
  backend::Network::Exchange lengths{.function = agenda_.function, .memory = all};
  backend::Network::Exchange contents = lengths;
  for (const auto& [peer, text] : texts) {
    Letters& letters = (*all)[peer] = {{text, ""}, {text.size(), 0}};
    lengths.sends.push_back({peer, letters.lengths.data(), sizeof(std::uint64_t)});
    lengths.receives.push_back({peer, &letters.lengths[1], sizeof(std::uint64_t)});
  }
  exchange(std::move(lengths));
  for (auto& [peer, letters] : *all) {
    letters.texts[1].resize(letters.lengths[1]);
    contents.sends.push_back({peer, letters.texts[0].data(), letters.texts[0].size()});
    contents.receives.push_back({peer, letters.texts[1].data(), letters.texts[1].size()});
  }
  exchange(std::move(contents));
  std::map<int, std::string> theirs;
  for (auto& [peer, letters] : *all) theirs[peer] = std::move(letters.texts[1]);
  return theirs;
}

std::map<int, std::string> Meeting::tell_all(const std::string& text) {
  std::map<int, std::string> texts;
  for (const auto& [peer, place] : device_of_) texts[peer] = text;
  return tell(texts);
}

}  // namespace isobit::distributed
