// RNN, GRU and LSTM. Each direction is one `scan`, after one product for the inputs of all steps.
#include <algorithm>
#include <cctype>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

Array activated(std::string name, const Array& x) {
  std::ranges::transform(name, name.begin(), [](unsigned char it) { return std::tolower(it); });
  if (name == "sigmoid") return sigmoid(x);
  if (name == "tanh") return tanh(x);
  if (name == "relu") return nn::relu(x);
  fail<ValueError>("isobit lacks the activation {}; it has Sigmoid, Tanh and Relu", name);
}

/// One direction of a layer.
struct Cell {
  const Call& c;
  std::int64_t direction;
  std::vector<std::string> activations;
  Array weight;  ///< Of the state, transposed.
  Array bias;    ///< Of the state.

  Array gate(const Array& x, std::int64_t first, std::int64_t count = 1) const {
    return x.at(ellipsis, slice(first * weight.shape(0), (first + count) * weight.shape(0)));
  }
  Array activation(std::size_t which, const Array& x) const {
    const double limit = c.number("clip", infinity);
    return activated(activations.at(which), c.has("clip") ? clip(x, -limit, limit) : x);
  }
};

Arrays simple_step(const Cell& it, const Arrays& state, const Array& x) {
  return {it.activation(0, x + matmul(state[0], it.weight) + it.bias)};
}

Arrays gated_step(const Cell& it, const Arrays& state, const Array& x) {
  const Array& h = state[0];
  const auto recurrent = [&](const Array& from, int first, int count) {
    return matmul(from, it.gate(it.weight, first, count)) + it.gate(it.bias, first, count);
  };
  const Array gates = it.activation(0, it.gate(x, 0, 2) + recurrent(h, 0, 2));
  const Array update = it.gate(gates, 0);
  const Array reset = it.gate(gates, 1);
  const Array own = it.c.flag("linear_before_reset") ? reset * recurrent(h, 2, 1) : recurrent(reset * h, 2, 1);
  return {(1 - update) * it.activation(1, it.gate(x, 2) + own) + update * h};
}

Arrays memory_step(const Cell& it, const Arrays& state, const Array& x) {
  const Array gates = x + matmul(state[0], it.weight) + it.bias;
  const auto opened = [&](int number, const Array& cell) {
    const Array own = it.gate(gates, number);
    return it.activation(0, it.c.has(7) ? own + it.gate(it.c[7].at(it.direction), number) * cell : own);
  };
  const Array enter = opened(0, state[1]);
  const Array forget = it.c.flag("input_forget") ? 1 - enter : opened(2, state[1]);
  const Array cell = forget * state[1] + enter * it.activation(1, it.gate(gates, 3));
  return {opened(1, cell) * activated(it.activations.at(2), cell), cell};
}

Arrays layer(const Call& c, Arrays (*advance)(const Cell&, const Arrays&, const Array&), std::size_t states,
             const std::vector<std::string>& usual) {
  const auto steps_first = [&](const Array& it) { return c.flag("layout") ? moveaxis(it, 0, 1) : it; };
  const Array x = steps_first(c[0]);
  const std::string_view way = c.word("direction", {"forward", "reverse", "bidirectional"});
  const auto names = c.get<std::vector<std::string>>("activations", std::vector<std::string>());
  require(c.shape(1).at(0) == (way == "bidirectional" ? 2 : 1), "weights for each of its directions");
  std::vector<Arrays> results(1 + states);
  for (std::int64_t direction = 0; direction < (way == "bidirectional" ? 2 : 1); ++direction) {
    const Array weight = matrix_transpose(c[2].at(direction));
    const std::int64_t gates = weight.shape(1);
    const Array biases = c.has(3) ? c[3].at(direction) : zeros({2 * gates}, c.as(x.dtype()));
    Cell cell{c, direction, usual, weight, biases.at(slice(gates, none))};
    for (std::size_t i = 0; !names.empty() && i < usual.size(); ++i)
      cell.activations[i] = names.at(direction * usual.size() + i);
    Arrays start;
    for (std::size_t i = 5; i < 5 + states; ++i)
      start.push_back(c.has(i) ? steps_first(c[i]).at(direction)
                               : zeros({x.shape(1), weight.shape(0)}, c.as(x.dtype())));
    const auto step = [&](const Arrays& state, const std::pair<Array, Array>& now) {
      Arrays next = advance(cell, state, now.first);
      if (!c.has(4)) return std::pair(next, next[0]);
      // Past a sequence's end, its state stays and its output is 0.
      const Array is_live = expand_dims(now.second < c[4], 1);
      for (std::size_t i = 0; i < states; ++i) next[i] = where(is_live, next[i], state[i]);
      return std::pair(next, where(is_live, next[0], 0));
    };
    const std::pair driven(nn::linear(x, c[1].at(direction), biases.at(slice(0, gates))),
                           arange(x.shape(0), c.as(int32)));
    const auto [last, outputs] = scan(step, start, driven, {.reverse = way == "reverse" || direction == 1});
    results[0].push_back(outputs);
    for (std::size_t i = 0; i < states; ++i)
      results[1 + i].push_back(c.has(4) ? where(expand_dims(c[4] > 0, 1), last[i], 0) : last[i]);
  }
  const Array y = stack(results[0], {1});
  Arrays all{c.flag("layout") ? moveaxis(y, 2, 0) : y};
  for (std::size_t i = 1; i <= states; ++i) all.push_back(steps_first(stack(results[i])));
  return all;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", "activations clip direction hidden_size layout linear_before_reset",
       [](const Call& c) {
         return layer(c, gated_step, 1, {"Sigmoid", "Tanh"});
       },
       Operator::widening},
      {"LSTM", "activations clip direction hidden_size input_forget layout",
       [](const Call& c) {
         return layer(c, memory_step, 2, {"Sigmoid", "Tanh", "Tanh"});
       },
       Operator::widening},
      {"RNN", "activations clip direction hidden_size layout",
       [](const Call& c) { return layer(c, simple_step, 1, {"Tanh"}); }, Operator::widening},
  };
}

}  // namespace isobit::onnx
