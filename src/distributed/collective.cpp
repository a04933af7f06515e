#include "distributed/collective.hpp"

#include <algorithm>

#include <isobit/interop.hpp>
#include <isobit/manipulation.hpp>

#include "ops/base/primitives.hpp"

namespace isobit::distributed {
namespace {

thread_local constinit std::string_view differentiated_call;
thread_local constinit const InParts* open_parts = nullptr;

NamedArrays by_names(const std::vector<std::string>& names, const Arrays& arrays) {
  NamedArrays named;
  for (std::size_t i = 0; i < std::min(names.size(), arrays.size()); ++i) named.emplace(names[i], arrays[i]);
  return named;
}

/// A result that only some ranks use still gives every rank's input a cotangent, and one that none uses gives none:
/// zeros would turn into NaN at an infinite slope. So the ranks first tell each other which they use. A captured
/// function cannot ask, and its ranks must use the same ones.
ops::Cotangents pulled_back(const Collective& call, const ops::Pullback& p) {
  const InGradient scope(call.function);
  std::string used;
  for (const std::optional<Array>& g : p.given) used += g ? '1' : '0';
  if (!is_capturing()) {
    meet(call.function, call.group, call.terms, [&](Meeting& meeting) {
      for (const auto& [peer, theirs] : meeting.tell_all(used))
        std::ranges::transform(used, theirs, used.begin(), [](char a, char b) { return std::max(a, b); });
    });
  }
  NamedArrays cotangents;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used[i] == '1') cotangents.emplace(call.names[i], p.g(i));
  }
  ops::Cotangents pulled(p.inputs.size());
  if (cotangents.empty() && !is_capturing()) return pulled;
  const NamedArrays answers =
      call.transpose(cotangents, by_names(call.names, p.inputs), by_names(call.names, p.outputs));
  for (std::size_t i = 0; i < pulled.size(); ++i) {
    if (const auto found = answers.find(call.names[i % call.names.size()]); found != answers.end())
      pulled[i] = found->second;
  }
  return pulled;
}

}  // namespace

void Collective::add(const std::string& name, const Array& input, DType dtype, Shape shape) {
  names.push_back(name);
  terms.push_back(term_for(name, input.dtype(), input.shape()));
  outputs.push_back({dtype, std::move(shape)});
  inputs.push_back(input);
}

NamedArrays perform(Collective call) {
  const Arrays inputs = std::exchange(call.inputs, {});
  for (std::size_t i = call.devices.size(); i < call.names.size(); ++i) call.devices.push_back(inputs[i].device());
  Agenda agenda = agenda_of(call.function, call.group);
  agenda.terms = call.terms;
  agenda.terms.insert(agenda.terms.begin(), InGradient::title(std::string(call.function) + call.options));
  const auto is_float = [](const auto& output) { return is_floating(output.dtype); };
  agenda.has_gradient = call.transpose && ops::Tape::is_recording() && std::ranges::any_of(call.outputs, is_float) &&
                        (is_capturing() || std::ranges::any_of(inputs, ops::Tape::carries_gradient));
  const auto has_gradient = std::make_shared<std::atomic<bool>>(agenda.has_gradient);
  const auto action = [agenda, has_gradient, devices = call.devices, work = call.work](Arrays given) {
    const Device home = home_of(devices);
    Arrays results;
    Meeting::hold(agenda, given, home, [&](Meeting& meeting) {
      for (const int rank : agenda.members) {
        if (meeting.has_gradient(rank)) *has_gradient = true;
      }
      for (Array& x : given) x = x.to(home);
      results = work(meeting, given);
    });
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = results[i].to(devices[i]);
    return results;
  };
  Arrays results = transforms::with_effect(call.function, inputs, call.outputs, action);
  const std::vector<std::string> names = call.names;
  if (*has_gradient && ops::Tape::is_recording()) {
    ops::Entry entry{call.function, inputs, std::move(results), {}, {}};
    entry.vjp = [kept = std::move(call)](const ops::Pullback& p) { return pulled_back(kept, p); };
    entry.is_collective = true;
    results = ops::Tape::add_operation(std::move(entry));
  }
  return by_names(names, results);
}

Agenda agenda_of(std::string_view function, const Group& group) {
  transforms::check_effects_allowed(function);
  InParts::check(function, group.ranks());
  return {function, group.ranks()};
}

void preparing(const Agenda& agenda, const std::function<void()>& work) try {
  work();
} catch (const std::exception& error) {
  Meeting::decline(agenda, error);
  throw;
}

void meet(std::string_view function, const Group& group, Terms terms, const std::function<void(Meeting&)>& work) {
  if (group.size() == 1) return;
  Agenda agenda = agenda_of(function, group);
  agenda.terms = std::move(terms);
  agenda.terms.insert(agenda.terms.begin(), InGradient::title(function));
  Meeting::hold(
      agenda, {}, "cpu", work ? work : [](Meeting&) {});
}

bool is_capturing() { return !graph::Trace::innermost().empty(); }

void check_rank(std::string_view function, std::string_view role, int rank, const Group& group) {
  if (rank < 0 || rank >= group.size())
    fail<ValueError>("{}: the {} is rank {}, but the ranks are from 0 to {}", function, role, rank, group.size() - 1);
}

InGradient::InGradient(std::string_view function) : outer_(std::exchange(differentiated_call, function)) {}

InGradient::~InGradient() { differentiated_call = outer_; }

std::string InGradient::title(std::string_view call) {
  return differentiated_call.empty() ? std::string(call)
                                     : fmt::format("{} for the gradient of {}", call, differentiated_call);
}

InParts::InParts(std::string_view function, const Group& group)
    : function_(function), group_(group), outer_(std::exchange(open_parts, this)) {}

InParts::~InParts() { open_parts = outer_; }

void InParts::check(std::string_view function, const std::vector<int>& peers) {
  for (const InParts* scope = open_parts; scope != nullptr; scope = scope->outer_) {
    for (const int peer : peers) {
      if (peer != rank() && std::ranges::count(scope->group_.ranks(), peer) != 0)
        fail<ValueError>("{}: inside {}, rank {} is at work on other parts; call on it outside, or use another group",
                         function, scope->function_, peer);
    }
  }
}

Device home_of(const std::vector<Device>& devices) {
  const bool is_one = !devices.empty() && std::ranges::count(devices, devices[0]) == std::ssize(devices);
  return is_one ? devices[0] : Device("cpu");
}

Arrays packed_on(const Device& device, Arrays arrays) {
  eval(arrays);
  for (Array& x : arrays) x = ops::packed(x.to(device));
  return arrays;
}

Array blank(const Shape& shape, DType dtype, const Device& device) {
  return ops::uninitialized("distributed", shape, dtype, Access::state(device));
}

void compute_into(const Array& x, const Array& whole, std::int64_t start) {
  if (x.size() != 0)
    eval_into(x, node_of(whole).storage.buffer->block(),
              {.offset = start * static_cast<std::int64_t>(itemsize(x.dtype()))});
}

void gather_shares(Meeting& meeting, const Group& group, const Arrays& arrays, const std::vector<Shares>& shares) {
  std::vector<Parcel> sends;
  std::vector<Parcel> receives;
  // Each rank starts with its own neighbour, so that they do not all write to one at once.
  for (int step = 1; step < group.size(); ++step) {
    const int other = (group.rank() + step) % group.size();
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      sends.push_back({group.ranks()[other], arrays[i], shares[i](group.rank())});
      receives.push_back({group.ranks()[other], arrays[i], shares[i](other)});
    }
  }
  meeting.move(sends, receives);
}

Shares even_shares(std::int64_t size, int ranks) {
  return [=](int rank) {
    constexpr std::int64_t unit = 64;
    const auto [first, count] = share_of(ceil_div(size, unit), rank, ranks);
    const std::int64_t start = std::min(first * unit, size);
    return Stretch{start, std::min(count * unit, size - start)};
  };
}

Shares row_shares(const Shape& shape, int ranks) {
  return [ranks, rows = shape[0], row = element_count(Extents(shape).subspan(1))](int rank) {
    const auto [first, count] = share_of(rows, rank, ranks);
    return Stretch{first * row, count * row};
  };
}

}  // namespace isobit::distributed
