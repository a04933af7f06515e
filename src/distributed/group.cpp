// Groups, and what needs no arrays. A group is only a list of ranks: all messages use one communicator of MPI's.
#include <algorithm>
#include <numeric>

#include "backend/network/watchdog.hpp"
#include "distributed/collective.hpp"

namespace isobit {
namespace distributed {

int rank() { return backend::Network::get().rank(); }
int size() { return backend::Network::get().size(); }
Group split(int color, int key) { return Group().split(color, key); }

int Group::rank() const { return ranks_ ? rank_ : distributed::rank(); }
int Group::size() const { return static_cast<int>(ranks().size()); }

const std::vector<int>& Group::ranks() const {
  static const auto* const world = [] {
    std::vector<int> all(distributed::size());
    std::iota(all.begin(), all.end(), 0);
    return new std::vector<int>(std::move(all));
  }();
  return ranks_ ? *ranks_ : *world;
}

Group Group::split(int color, int key) const {
  if (is_capturing())
    fail<ValueError>("split: groups cannot be made inside {}; make them before", graph::Trace::innermost());
  std::vector<std::pair<int, int>> order{{key, rank()}};
  meet("split", *this, {}, [&](Meeting& meeting) {
    const std::string prefix = fmt::format("{} ", color);
    const std::map<int, std::string> wishes = meeting.tell_all(prefix + std::to_string(key));
    for (int other = 0; other < size(); ++other) {
      if (const auto wish = wishes.find(ranks()[other]); wish != wishes.end() && wish->second.starts_with(prefix))
        order.emplace_back(std::stoi(wish->second.substr(prefix.size())), other);
    }
  });
  std::ranges::sort(order);
  std::vector<int> members;
  Group made;
  for (const auto& [their_key, other] : order) {
    if (other == rank()) made.rank_ = static_cast<int>(members.size());
    members.push_back(ranks()[other]);
  }
  made.ranks_ = std::make_shared<const std::vector<int>>(std::move(members));
  return made;
}

double timeout() { return backend::time_limit().count(); }
void set_timeout(double seconds) { backend::set_time_limit("set_timeout", seconds); }

Slice my_slice(std::int64_t length, const GroupOptions& options) {
  if (length < 0) fail<ValueError>("my_slice: the length {} is negative", length);
  const auto [start, count] = share_of(length, options.group.rank(), options.group.size());
  return slice(start, start + count);
}

std::vector<int> my_parts(int count, const GroupOptions& options) {
  detail::check_part_count("my_parts", count);
  const PartTree tree(count, options.group.size());
  std::vector<int> own;
  for (int part = 0, own_rank = options.group.rank(); part < count; ++part) {
    if (tree[part].owner == own_rank) own.push_back(part);
  }
  return own;
}

void barrier(const GroupOptions& options) {
  transforms::check_effects_allowed("barrier");
  if (options.group.size() > 1)
    perform({.function = "barrier", .group = options.group, .work = [](Meeting&, const Arrays&) { return Arrays(); }});
}

}  // namespace distributed

void detail::check_part_count(std::string_view function, int count) {
  constexpr int most_parts = 1 << 20;
  if (count < 1 || count > most_parts)
    fail<ValueError>("{}: there must be from 1 to {} parts, not {}", function, most_parts, count);
}

void detail::decline(std::string_view function, const std::string& reason, const distributed::Group& group,
                     const std::optional<std::vector<int>>& ranks) try {
  distributed::Agenda agenda{function};
  if (!ranks) agenda = distributed::agenda_of(function, group);
  for (const int other : ranks.value_or(std::vector<int>())) {
    if (other >= 0 && other < group.size() && other != group.rank()) {
      distributed::InParts::check(function, {group.ranks()[other]});
      agenda.pairs[group.ranks()[other]];
    }
  }
  distributed::Meeting::decline(agenda, Error(reason));
} catch (const Error&) {
  // No call can be made here, so the others are in none either.
}

void detail::announce_failure(std::string_view reason) { backend::Network::announce_failure(reason); }

}  // namespace isobit
