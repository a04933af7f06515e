// GPT-2 small with random weights: one token over a cache, and one step of training.
#include <cmath>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::NamedArrays;

struct Gpt2 {
  static constexpr std::int64_t head_width = 64;
  static constexpr double rate = 1e-4;

  int layers;
  std::int64_t width;
  std::int64_t vocabulary;
  std::int64_t length;  ///< Of a training sequence, and of the text before a token.
  std::int64_t batch;

  /// `--size quick` has a toy, and only `large` the whole batch.
  static Gpt2 of(const Inputs& inputs) {
    if (inputs.matrix()[0] == quick_sizes.side) return {2, 128, 1001, 32, 2};
    return {12, 768, 50257, 512, inputs.matrix()[0] == large_sizes.side ? 8 : 1};
  }

  NamedArrays weights(Inputs& inputs) const {
    NamedArrays all{{"tokens", inputs.uniform({vocabulary, width}, -0.04, 0.04)},
                    {"positions", inputs.uniform({2 * length, width}, -0.04, 0.04)}};
    const auto add = [&](const std::string& name, const ib::Shape& shape) {
      all[name] = shape.size() == 1 ? inputs.uniform(shape, 0.9, 1.1) : inputs.uniform(shape, -0.04, 0.04);
      all[name + ".bias"] = inputs.uniform({shape[0]}, -0.04, 0.04);
    };
    add("norm", {width});
    for (int layer = 0; layer < layers; ++layer) {
      for (const auto& [name, shape] : std::map<std::string, ib::Shape>{{"norm1", {width}},
                                                                        {"mix", {3 * width, width}},
                                                                        {"join", {width, width}},
                                                                        {"norm2", {width}},
                                                                        {"up", {4 * width, width}},
                                                                        {"down", {width, 4 * width}}})
        add(std::to_string(layer) + name, shape);
    }
    return all;
  }

  /// `attend` takes the layer, and the queries, keys and values along a first axis.
  ib::Array logits(const NamedArrays& weights, const ib::Array& tokens, const ib::Array& positions,
                   const std::function<ib::Array(int, const ib::Array&)>& attend) const {
    const auto dense = [&](const ib::Array& x, const std::string& name) {
      return ib::nn::linear(x, weights.at(name), weights.at(name + ".bias"));
    };
    const auto norm = [&](const ib::Array& x, const std::string& name) {
      return ib::nn::layer_norm(x, {weights.at(name), weights.at(name + ".bias")});
    };
    ib::Array x = ib::nn::embedding(tokens, weights.at("tokens")) + positions;
    for (int layer = 0; layer < layers; ++layer) {
      const std::string n = std::to_string(layer);
      const ib::Array parts =
          reshape(dense(norm(x, n + "norm1"), n + "mix"), {x.shape(0), x.shape(1), 3, -1, head_width});
      x = x +
          dense(reshape(moveaxis(attend(layer, permute_dims(parts, {2, 0, 3, 1, 4})), 1, 2), x.shape()), n + "join");
      x = x + dense(ib::nn::gelu(dense(norm(x, n + "norm2"), n + "up"), {ib::nn::Approximation::tanh}), n + "down");
    }
    return ib::nn::linear(norm(x, "norm"), weights.at("tokens"));
  }

  /// The cache with a token's keys and values, and then its logits. The position is a number, or an array for
  /// `capture`.
  template <class Position>
  Arrays next(const NamedArrays& weights, const ib::Array& token, const Position& position, Arrays cache) const {
    const ib::Array scores =
        logits(weights, token, weights.at("positions").at(position), [&](int layer, const ib::Array& parts) {
          const auto own = cache.begin() + std::ptrdiff_t{2} * layer;
          for (const int i : {0, 1}) own[i].set({0, ib::slice(), position}, parts.at(i + 1, 0, ib::slice(), 0));
          return ib::nn::scaled_dot_product_attention(parts.at(0), own[0], own[1],
                                                      {.is_causal = true, .causal_offset = position});
        });
    cache.push_back(scores);
    return cache;
  }

  ib::Array loss(const NamedArrays& weights, const ib::Array& text) const {
    const ib::Array scores = logits(weights, text.at(ib::slice(), ib::slice(0, -1)),
                                    weights.at("positions").at(ib::slice(0, length)), [](int, const ib::Array& parts) {
                                      return ib::nn::scaled_dot_product_attention(parts.at(0), parts.at(1), parts.at(2),
                                                                                  {.is_causal = true});
                                    });
    return ib::nn::cross_entropy(scores, text.at(ib::slice(), ib::slice(1, ib::none)));
  }

  /// A peer makes weights of its own, which would take long to hand over.
  Problem problem(std::string operation, ib::DType dtype, std::map<std::string, double> settings) const {
    settings.insert({{"layers", layers},
                     {"width", width},
                     {"vocabulary", vocabulary},
                     {"length", length},
                     {"bits", 8 * itemsize(dtype)}});
    return {std::move(operation), {}, std::move(settings), false};
  }
};

template <class Tree>
Tree in_float64(const Tree& arrays) {
  return ib::tree::map([](const ib::Array& x) { return astype(x, ib::float64); }, arrays);
}

/// What the roundings of a whole network may come to, in a result of about 1.
double drift_of(ib::DType dtype) { return dtype == ib::bfloat16 ? 0.0625 : ulps(dtype, 256).relative; }

void expect_same(const ib::Array& result, const ib::Array& other) {
  if (ib::current_numerics() != ib::Numerics::fast && digest(result) != digest(other))
    throw WrongResult("another way to run it gives other bits");
}

Prepare token_step(bool is_captured) {
  return [=](Inputs& inputs) {
    const Gpt2 model = Gpt2::of(inputs);
    const NamedArrays weights = model.weights(inputs);
    const auto cache = std::make_shared<Arrays>();
    for (int i = 0; i < 2 * model.layers; ++i)
      cache->push_back(inputs.uniform({1, model.width / Gpt2::head_width, 2 * model.length, Gpt2::head_width}, -1, 1));
    const ib::Array token = ib::full({1, 1}, 5, {ib::int64});
    const ib::Array position = ib::full({}, model.length, {ib::int64});
    const auto captured = ib::capture([=](const ib::Array& last, const ib::Array& at, const Arrays& before) {
      return model.next(weights, last, at, before);
    });
    const auto run = [=] {
      Arrays results =
          is_captured ? captured(token, position, *cache) : model.next(weights, token, model.length, std::move(*cache));
      cache->assign(results.begin(), results.end() - 1);
      return results;
    };
    const auto check = [=](const Arrays& results) {
      const std::vector<double> exact =
          read(model.next(in_float64(weights), token, model.length, in_float64(*cache)).back());
      expect_formula(results.back(), [&](std::int64_t i) { return exact[i]; },
                     {.absolute = drift_of(results.back().dtype())});
      expect_same(results.back(), model.next(weights, token, position, *cache).back());
    };
    return posed(model.problem("gpt2_token", inputs.dtype(), {{"captured", is_captured}}), {run, check});
  };
}

Benchmark learning_step(Inputs& inputs) {
  const Gpt2 model = Gpt2::of(inputs);
  const ib::Array text = ib::Generator(1).integers(0, model.vocabulary, {model.batch, model.length + 1});
  const auto step = [=](const NamedArrays& weights, const NamedArrays& state, const ib::Array& tokens) {
    const auto [loss, gradients] =
        ib::value_and_grad([&](const NamedArrays& at) { return model.loss(at, tokens); })(weights);
    return std::pair(ib::nn::AdamW().step(weights, gradients, state, Gpt2::rate), loss);
  };
  const auto start = [model, inputs] {
    Inputs same = inputs;
    const NamedArrays weights = model.weights(same);
    return std::pair(weights, ib::nn::AdamW().init(weights));
  };
  constexpr int repeats = 5;
  const auto run = [text, captured = ib::capture(step), now = std::make_shared<decltype(start())>(start())] {
    auto [next, loss] = captured(now->first, now->second, text);
    *now = std::move(next);
    return Arrays{loss};
  };
  // The same steps, not captured, must end in the same loss, which must be float64's and below a guess's.
  const auto check = [=](const Arrays& results) {
    auto now = start();
    for (int i = 0; i < repeats; ++i) ib::eval(now = step(now.first, now.second, text).first);
    expect_same(results[0], model.loss(now.first, text));
    double exact = 0;
    for (std::int64_t row = 0; row < model.batch; ++row)
      exact += model.loss(in_float64(now.first), text.at(ib::slice(row, row + 1))).item<double>() /
               static_cast<double>(model.batch);
    expect_near("the loss", 0, results[0].item<double>(), exact, {.absolute = drift_of(results[0].dtype())});
    if (!(exact < std::log(static_cast<double>(model.vocabulary))))
      throw WrongResult("the steps have not lowered the loss");
  };
  return posed(model.problem("gpt2_training", inputs.dtype(), {{"batch", model.batch}, {"rate", Gpt2::rate}}),
               {.run = run, .check = check, .repeats = repeats});
}

}  // namespace

std::vector<Row> model_rows() {
  return {{"GPT2_{}_TOKEN", token_step(false)},
          {"GPT2_{}_TOKEN_CAPTURED", token_step(true)},
          {"GPT2_{}_TRAINING", learning_step}};
}

}  // namespace tool::cases
