// Before any elements move, each pair of the ranks in a call exchange a header with a hash of what they mean to do. So
// ranks that disagree, or that wait for one whose arrays could not be computed, all get an error, and can go on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <isobit/distributed.hpp>

#include "backend/libraries.hpp"
#include "backend/network/network.hpp"
#include "core/hash.hpp"
#include "distributed/parts.hpp"

namespace isobit::distributed {

/// What a rank means to do with another. The two must have the same lines, of which the first names the call.
using Terms = std::vector<std::string>;

/// Such as `"weight": float32(3, 4)`.
std::string term_for(const std::string& name, DType dtype, const Shape& shape);
/// Such as "ranks 0, 1 and 3".
std::string listed_ranks(const std::vector<int>& ranks);

/// Who takes part in a call. Ranks have their numbers in the whole job here.
struct Agenda {
  std::string_view function;  ///< A literal.
  /// A group, with this rank, whose members all meet each other on the same `terms`.
  std::vector<int> members = {};
  Terms terms = {};
  /// Or else peers that this rank meets one by one.
  std::map<int, Terms> pairs = {};
  bool has_gradient = false;  ///< This rank's inputs carry one.
};

/// Elements of an array, in row-major order, that go to a peer or come from it.
struct Parcel {
  int peer;
  Array array;
  Stretch elements;
};

class Meeting {
 public:
  /// Evaluates `inputs`, agrees with the peers, and calls `work`. If only some pairs agree, those do their work first.
  /// `home` is where the inputs are. Every way out leaves the ranks in step, or else tells them that this one is not.
  static void hold(const Agenda& agenda, const Arrays& inputs, const Device& home,
                   const std::function<void(Meeting&)>& work);
  /// Tells the peers that this rank cannot make the call.
  static void decline(const Agenda& agenda, const std::exception& reason) noexcept;

  bool has_agreed(int peer) const { return device_of_.contains(peer); }
  bool has_gradient(int peer) const { return headers_.at(peer).has_gradient; }
  /// Where the arrays of a peer's parcels must be: at home if the devices can reach each other, else on the host.
  const Device& device(int peer) const { return device_of_.at(peer); }
  /// That of all peers in a group.
  const Device& device() const { return device_of_.begin()->second; }

  /// Each pair's parcels match in order. Those that are received are new, packed arrays.
  void move(const std::vector<Parcel>& sends, const std::vector<Parcel>& receives);
  /// Gives each of those peers a text, and returns theirs.
  std::map<int, std::string> tell(const std::map<int, std::string>& texts);
  /// The same with one text for all that have agreed.
  std::map<int, std::string> tell_all(const std::string& text);

 private:
  struct Header {
    Hash terms;
    std::uint64_t scope = 0;   ///< A hash of the members; 0 for a pair.
    std::uint64_t device = 0;  ///< A hash of its name if it has an interconnect, else 0.
    bool has_gradient = false;
    bool has_failed = false;
  };
  struct Link {
    backend::Interconnect::Circle circle;
    int peer;
  };

  Meeting(const Agenda& agenda, const Device& home, const std::string& failure);
  const Terms& terms_with(int peer) const;
  /// Sets `dispute_` if some peers do not agree.
  void settle_disputes(const std::string& failure);
  void find_route(const std::vector<int>& ranks);
  /// Null if they cannot join one.
  backend::Interconnect::Circle join(const std::vector<int>& ranks);
  void exchange(backend::Network::Exchange messages);

  const Agenda& agenda_;
  Device home_;
  backend::Network& network_ = backend::Network::get();
  backend::Network::Turn turn_;
  std::map<int, Header> headers_;  // This rank's is among them.
  std::map<int, Device> device_of_;
  std::map<int, Link> links_;
  std::string dispute_;
};

}  // namespace isobit::distributed
