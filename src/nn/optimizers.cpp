#include <algorithm>
#include <cmath>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/linalg.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/nn.hpp>
#include <isobit/type_info.hpp>

#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"

namespace isobit::nn {
namespace {

using ops::widened;

void check_share(std::string_view optimizer, std::string_view field, double value) {
  if (!(value >= 0 && value < 1))
    fail<ValueError>("{}: {} is {}, but must be from 0 to below 1", optimizer, field, value);
}

void check_size(std::string_view optimizer, std::string_view field, double value) {
  if (!(value >= 0)) fail<ValueError>("{}: {} is {}, but must not be negative", optimizer, field, value);
}

std::string master_key(const std::string& key) { return "master." + key; }

using Paths = std::vector<std::string>;

bool is_under(const std::string& key, const std::string& path) {
  return key.starts_with(path) && (key.size() == path.size() || key[path.size()] == '.');
}

/// The arrays that are not frozen.
NamedArrays learning(NamedArrays arrays, const Paths& frozen) {
  for (const std::string& path : frozen)
    std::erase_if(arrays, [&](const auto& it) { return is_under(it.first, path); });
  return arrays;
}

void check_frozen(std::string_view optimizer, const NamedArrays& parameters, const Paths& frozen) {
  for (const std::string& path : frozen) {
    if (std::ranges::none_of(parameters, [&](const auto& it) { return is_under(it.first, path); }))
      fail<ValueError>("{}: \"{}\" is to be frozen, but is the path of no parameter or branch", optimizer, path);
  }
}

/// Zeros under each prefix. A 16-bit parameter has those in float32, and a master value too.
NamedArrays initial_state(const NamedArrays& parameters, std::initializer_list<std::string_view> prefixes) {
  NamedArrays state;
  for (const auto& [key, x] : parameters) {
    for (const std::string_view prefix : prefixes) state[std::string(prefix) + key] = zeros_like(widened(x));
    if (is_half(x.dtype())) state[master_key(key)] = widened(x);
  }
  return state;
}

Array entry_of(std::string_view optimizer, const NamedArrays& arrays, std::string_view role, const std::string& key,
               const Shape& shape) {
  const auto found = arrays.find(key);
  if (found == arrays.end()) fail<ValueError>("{}: \"{}\" is missing from the {}", optimizer, key, role);
  if (found->second.shape() != shape)
    fail<ValueError>("{}: \"{}\" has the shape {} in the {}, not {}", optimizer, key, describe(found->second.shape()),
                     role, describe(shape));
  return widened(found->second);
}

/// The float32 value that a 16-bit parameter was rounded from, in which small steps add up. It is the parameter itself
/// where the program has changed that since, or if the state has none.
Array master_of(std::string_view optimizer, const NamedArrays& state, const std::string& key, const Array& x) {
  if (!state.contains(master_key(key))) return widened(x);
  const Array master = entry_of(optimizer, state, "state", master_key(key), x.shape());
  // The difference is exact, and leaves the gradient to the parameter.
  return widened(x) - stop_gradient(where((astype(master, x.dtype()) == x) & isfinite(x), widened(x) - master, 0));
}

/// The parameters after `rule(key, parameter, gradient, learning rate)`. Their master values go to `next_state`.
template <class Rule>
NamedArrays stepped(std::string_view optimizer, const Paths& frozen, const NamedArrays& parameters,
                    const NamedArrays& gradients, const NamedArrays& state, NamedArrays& next_state,
                    const Operand& learning_rate, Rule rule) {
  check_frozen(optimizer, parameters, frozen);
  NamedArrays next = parameters;
  for (const auto& [key, x] : learning(parameters, frozen)) {
    if (!is_real_floating(x.dtype()))
      fail<TypeError>("{}: the parameter \"{}\" is {}, not a real float", optimizer, key, name(x.dtype()));
    const Array wide = is_half(x.dtype()) ? master_of(optimizer, state, key, x) : x;
    const Array rate = ops::assignable(optimizer, wide, learning_rate);
    if (rate.ndim() != 0)
      fail<ValueError>("{}: the learning rate must be a scalar, not of shape {}", optimizer, describe(rate.shape()));
    const Array moved =
        rule(key, wide, astype(entry_of(optimizer, gradients, "gradients", key, x.shape()), wide.dtype()), rate);
    next[key] = astype(moved, x.dtype());
    if (is_half(x.dtype())) next_state[master_key(key)] = moved;
  }
  for (const auto& [key, gradient] : gradients) entry_of(optimizer, parameters, "parameters", key, gradient.shape());
  return next;
}

}  // namespace

std::pair<NamedArrays, Array> clip_grad_norm(const NamedArrays& gradients, double max_norm) {
  check_size("clip_grad_norm", "max_norm", max_norm);
  Arrays norms;
  for (const auto& [key, g] : gradients) {
    ops::check_floats("clip_grad_norm", g);
    norms.push_back(linalg::vector_norm(widened(g)));
  }
  const Array norm = norms.empty() ? zeros({}) : linalg::vector_norm(stack(norms));
  const Array scale = where(norm > max_norm, max_norm / where(norm > max_norm, norm, 1), 1);
  NamedArrays clipped;
  for (const auto& [key, g] : gradients) clipped[key] = astype(widened(g) * scale, g.dtype());
  return {std::move(clipped), norm};
}

NamedArrays SGD::init(const NamedArrays& parameters) const {
  check_frozen("SGD", parameters, frozen);
  const NamedArrays own = learning(parameters, frozen);
  return momentum == 0 ? initial_state(own, {}) : initial_state(own, {"velocity."});
}

std::pair<NamedArrays, NamedArrays> SGD::step(const NamedArrays& parameters, const NamedArrays& gradients,
                                              const NamedArrays& state, const Operand& learning_rate) const {
  check_share("SGD", "the momentum", momentum);
  check_size("SGD", "weight_decay", weight_decay);
  NamedArrays next = state;
  NamedArrays moved = stepped("SGD", frozen, parameters, gradients, state, next, learning_rate,
                              [&](const std::string& key, const Array& x, Array g, const Array& rate) {
                                if (weight_decay != 0) g = g + weight_decay * x;
                                if (momentum == 0) return x - rate * g;
                                const Array& velocity = next["velocity." + key] =
                                    momentum * entry_of("SGD", state, "state", "velocity." + key, x.shape()) + g;
                                return x - rate * (nesterov ? g + momentum * velocity : velocity);
                              });
  return {std::move(moved), std::move(next)};
}

NamedArrays AdamW::init(const NamedArrays& parameters) const {
  check_frozen("AdamW", parameters, frozen);
  NamedArrays state = initial_state(learning(parameters, frozen), {"mean.", "square."});
  state["step"] = zeros({}, {int64, parameters.empty() ? default_device() : parameters.begin()->second.device()});
  return state;
}

std::pair<NamedArrays, NamedArrays> AdamW::step(const NamedArrays& parameters, const NamedArrays& gradients,
                                                const NamedArrays& state, const Operand& learning_rate) const {
  check_share("AdamW", "beta1", beta1);
  check_share("AdamW", "beta2", beta2);
  check_size("AdamW", "eps", eps);
  check_size("AdamW", "weight_decay", weight_decay);
  NamedArrays next = state;
  next["step"] = entry_of("AdamW", state, "state", "step", {}) + 1;
  // One less the power of each beta, in each type that needs it.
  std::map<DType, std::array<Array, 2>> weights;
  const auto weight = [&](DType dtype, double beta) {
    return -expm1(astype(next["step"], dtype) * log1p(full_like(next["step"], beta - 1, {dtype})));
  };
  NamedArrays moved = stepped(
      "AdamW", frozen, parameters, gradients, state, next, learning_rate,
      [&](const std::string& key, const Array& x, const Array& given, const Array& rate) {
        // A square that overflowed would stop the parameter for good. The step does not grow with the gradient anyway.
        const double limit = std::sqrt(finfo(x.dtype()).max) / 2;
        const Array g = where(isinf(given), given, clip(given, -limit, limit));
        if (!weights.contains(x.dtype())) weights[x.dtype()] = {weight(x.dtype(), beta1), weight(x.dtype(), beta2)};
        const Array& mean = next["mean." + key] =
            beta1 * entry_of("AdamW", state, "state", "mean." + key, x.shape()) + (1 - beta1) * g;
        const Array& squares = next["square." + key] =
            beta2 * entry_of("AdamW", state, "state", "square." + key, x.shape()) + (1 - beta2) * square(g);
        return x -
               rate * (mean / weights[x.dtype()][0] / (sqrt(squares / weights[x.dtype()][1]) + eps) + weight_decay * x);
      });
  return {std::move(moved), std::move(next)};
}

}  // namespace isobit::nn
