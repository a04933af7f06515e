// Calls in which a rank meets only one or two others: `send`, `recv` and halos. Each is a set of legs, and its gradient
// is the same legs the other way.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "distributed/collective.hpp"
#include "ops/base/common.hpp"

namespace isobit {
namespace distributed {
namespace {

/// One array that goes to a peer or comes from it. The two match their legs in order.
struct Leg {
  int peer;  ///< In the whole job.
  std::string name;
  DType dtype;
  Shape shape;
  Device device;
};

struct Legs {
  std::string_view function;
  std::vector<Leg> out = {};
  std::vector<Leg> in = {};

  void add(std::vector<Leg>& side, int peer, const std::string& name, const Array& like) {
    side.push_back({peer, name, like.dtype(), like.shape(), like.device()});
  }

  /// Both of a pair list the lower rank's arrays first.
  Agenda agenda(const std::vector<int>& peers) const {
    InParts::check(function, peers);
    Agenda made{function};
    const int own = rank();
    for (const int peer : peers) {
      Terms& terms = made.pairs[peer] = {InGradient::title("a transfer")};
      for (const bool is_out : {own<peer, own> peer}) {
        for (const Leg& leg : is_out ? out : in) {
          if (leg.peer == peer)
            terms.push_back(fmt::format("{} from rank {} to rank {}", term_for(leg.name, leg.dtype, leg.shape),
                                        is_out ? own : peer, is_out ? peer : own));
        }
      }
    }
    return made;
  }

  Arrays move(Meeting& meeting, const Arrays& inputs) const {
    std::vector<Parcel> sends;
    std::vector<Parcel> receives;
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (const int peer = out[i].peer; meeting.has_agreed(peer))
        sends.push_back({peer, packed_on(meeting.device(peer), {inputs[i]})[0], {0, inputs[i].size()}});
    }
    for (const Leg& leg : in) {
      if (meeting.has_agreed(leg.peer))
        receives.push_back(
            {leg.peer, blank(leg.shape, leg.dtype, meeting.device(leg.peer)), {0, element_count(leg.shape)}});
    }
    meeting.move(sends, receives);
    Arrays results;
    for (const Parcel& parcel : receives) results.push_back(parcel.array);
    return results;
  }
};

Arrays travelled(const Legs& legs, const std::vector<int>& peers, const Arrays& inputs);

/// Each rank tells its peers which of their arrays it has a cotangent for, and only those go back. A captured function
/// cannot ask, and sends zeros for the others.
ops::Cotangents travelled_back(const Legs& legs, const std::vector<int>& peers, const ops::Pullback& p) {
  const InGradient scope("a transfer");
  std::map<int, std::string> used;
  std::map<int, std::string> wanted;
  for (const int peer : peers) used[peer];
  for (std::size_t i = 0; i < legs.in.size(); ++i) {
    const Leg& leg = legs.in[i];
    if (used.contains(leg.peer))
      used[leg.peer] += (is_capturing() ? is_floating(leg.dtype) : p.given[i].has_value()) ? '1' : '0';
  }
  if (is_capturing()) {
    for (const Leg& leg : legs.out) wanted[leg.peer] += is_floating(leg.dtype) ? '1' : '0';
  } else {
    Meeting::hold(legs.agenda(peers), {}, "cpu", [&](Meeting& meeting) {
      std::erase_if(used, [&](const auto& it) { return !meeting.has_agreed(it.first); });
      wanted = meeting.tell(used);
    });
  }
  const auto takes_next = [](std::string& marks) {
    const bool is_marked = marks.starts_with('1');
    marks.erase(0, 1);
    return is_marked;
  };
  Legs back{legs.function};
  Arrays cotangents;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < legs.in.size(); ++i) {
    if (takes_next(used[legs.in[i].peer]))
      back.add(back.out, legs.in[i].peer, legs.in[i].name, cotangents.emplace_back(p.g(i)));
  }
  for (std::size_t i = 0; i < legs.out.size(); ++i) {
    if (takes_next(wanted[legs.out[i].peer])) back.in.push_back(legs.out[places.emplace_back(i)]);
  }
  const Arrays answers = travelled(back, peers, cotangents);
  ops::Cotangents pulled(p.inputs.size());
  for (std::size_t i = 0; i < places.size(); ++i) pulled[places[i]] = answers[i];
  return pulled;
}

/// The arrays that come in. `inputs` are those that go out.
Arrays travelled(const Legs& legs, const std::vector<int>& peers, const Arrays& inputs) {
  if (peers.empty()) return {};
  Agenda agenda = legs.agenda(peers);
  agenda.has_gradient =
      ops::Tape::is_recording() && (is_capturing() || std::ranges::any_of(inputs, ops::Tape::carries_gradient));
  transforms::Outputs outputs;
  std::vector<Device> devices;
  for (const Leg& leg : legs.in) outputs.push_back({leg.dtype, leg.shape});
  for (const std::vector<Leg>* side : {&legs.in, &legs.out}) {
    for (const Leg& leg : *side) devices.push_back(leg.device);
  }
  // Those that take part in the gradient. In a captured function that is all, and no replay is asked.
  const auto partners = is_capturing() ? nullptr : std::make_shared<std::vector<int>>();
  Arrays results = transforms::with_effect(legs.function, inputs, outputs, [=](const Arrays& given) {
    Arrays arrived;
    Meeting::hold(agenda, given, home_of(devices), [&](Meeting& meeting) {
      for (const auto& [peer, terms] : agenda.pairs) {
        if (partners && (agenda.has_gradient || meeting.has_gradient(peer))) partners->push_back(peer);
      }
      arrived = legs.move(meeting, given);
    });
    for (std::size_t i = 0; i < arrived.size(); ++i) arrived[i] = arrived[i].to(devices[i]);
    return arrived;
  });
  if (!ops::Tape::is_recording() || (partners && partners->empty())) return results;
  ops::Entry entry{legs.function, inputs, std::move(results), {}, {}};
  entry.vjp = [legs, others = partners ? *partners : peers](const ops::Pullback& p) {
    return travelled_back(legs, others, p);
  };
  entry.is_collective = true;
  return ops::Tape::add_operation(std::move(entry));
}

/// The numbers in the whole job of those of `ranks` that are given and are not this rank, each once.
std::vector<int> peers_among(const Group& group, std::initializer_list<std::optional<int>> ranks) {
  std::vector<int> peers;
  for (const std::optional<int>& other : ranks) {
    if (other && *other != group.rank() && std::ranges::count(peers, group.ranks()[*other]) == 0)
      peers.push_back(group.ranks()[*other]);
  }
  return peers;
}

}  // namespace
}  // namespace distributed

NamedArrays detail::sent_and_received(const NamedArrays& arrays, std::optional<int> destination,
                                      std::optional<int> source, const distributed::Group& group) {
  using namespace distributed;
  Legs legs{!source ? "send" : !destination ? "recv" : "send_recv"};
  transforms::check_effects_allowed(legs.function);
  if (destination) check_rank(legs.function, "destination", *destination, group);
  if (source) check_rank(legs.function, "source", *source, group);
  if (destination == group.rank() && source == group.rank()) return arrays;
  if (destination == group.rank() || source == group.rank())
    fail<ValueError>("{}: rank {} would wait for itself; name another", legs.function, group.rank());
  for (const auto& [name, x] : arrays) {
    if (destination) legs.add(legs.out, group.ranks()[*destination], name, x);
    if (source) legs.add(legs.in, group.ranks()[*source], name, x);
  }
  const Arrays results =
      travelled(legs, peers_among(group, {destination, source}), destination ? tree::leaves(arrays) : Arrays());
  return source ? tree::with_leaves(arrays, results) : NamedArrays();
}

NamedArrays detail::with_halos(const NamedArrays& arrays, std::int64_t width, const distributed::HaloOptions& options) {
  using namespace distributed;
  const Group& group = options.group;
  Legs legs{"exchange_halo"};
  transforms::check_effects_allowed(legs.function);
  const auto neighbour = [&](int step) {
    const int other = group.rank() + step;
    return options.periodic || (other >= 0 && other < group.size())
               ? std::optional((other + group.size()) % group.size())
               : std::nullopt;
  };
  const std::array sides{neighbour(-1), neighbour(1)};
  const std::vector<int> peers = peers_among(group, {sides[0], sides[1]});
  std::vector<std::array<Array, 2>> ends;  // The first slices of each array, and the last.
  preparing(legs.agenda(peers), [&] {
    // Evaluating only the ends would leave the rest to be computed again.
    if (!is_capturing() && !peers.empty()) eval(arrays);
    for (const auto& [name, x] : arrays) {
      const int axis = normalize_axis(legs.function, options.axis, x.shape().size());
      if (width < 0 || width > x.shape(axis))
        fail<ValueError>("exchange_halo: the width is {}, but must be from 0 to the {} that axis {} of {} has", width,
                         x.shape(axis), axis, describe(x.shape()));
      ends.push_back({ops::along(x, axis, slice(0, width)), ops::along(x, axis, slice(x.shape(axis) - width, none))});
    }
  });
  // Two ranks in a ring are each other's neighbours on both sides, so all list what travels backwards first.
  Arrays inputs;
  for (std::size_t i = 0; const auto& [name, x] : arrays) {
    for (const int way : {0, 1}) {
      if (sides[way] && !peers.empty())
        legs.add(legs.out, group.ranks()[*sides[way]], name, inputs.emplace_back(ends[i][way]));
      if (sides[1 - way] && !peers.empty()) legs.add(legs.in, group.ranks()[*sides[1 - way]], name, ends[i][way]);
    }
    ++i;
  }
  const Arrays arrived = travelled(legs, peers, inputs);
  auto next = arrived.begin();
  NamedArrays results;
  for (std::size_t i = 0; const auto& [name, x] : arrays) {
    Arrays pieces{x};
    if (sides[1]) pieces.push_back(peers.empty() ? ends[i][0] : *next++);
    if (sides[0]) pieces.insert(pieces.begin(), peers.empty() ? ends[i][1] : *next++);
    results.emplace(name, pieces.size() == 1 ? x : concat(pieces, {options.axis}));
    ++i;
  }
  return results;
}

}  // namespace isobit
