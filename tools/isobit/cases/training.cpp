// One captured step of the network that examples/fashion_mnist.py trains.
#include <cmath>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

namespace nn = ib::nn;

using ib::NamedArrays;

constexpr double learning_rate = 3e-3;

ib::Array training_loss(const NamedArrays& parameters, const ib::Array& images, const ib::Array& labels,
                        const ib::Array& key) {
  const auto dense = [&](const ib::Array& x, const std::string& layer) {
    return nn::linear(x, parameters.at(layer), parameters.at(layer + ".bias"));
  };
  ib::Array x = ib::astype(images, parameters.at("out").dtype()) / 255;
  for (const std::string layer : {"conv1", "conv2"}) {
    x = nn::conv2d(x, parameters.at(layer),
                   {.bias = parameters.at(layer + ".bias"), .padding = 1, .layout = nn::Layout::nhwc});
    x = nn::max_pool2d(nn::relu(x), 2, {.layout = nn::Layout::nhwc});
  }
  ib::Generator generator(key);
  x = nn::dropout(nn::relu(dense(ib::reshape(x, {x.shape(0), -1}), "hidden")), 0.25, generator);
  return nn::cross_entropy(dense(x, "out"), labels);
}

/// The loss must be float64's, and AdamW's first step must move each bias against the sign of its finite difference.
void expect_step(const NamedArrays& parameters, const Arrays& data, const Arrays& results) {
  NamedArrays exact = parameters;
  for (auto& [name, x] : exact) x = ib::astype(x.to("cpu"), ib::float64);
  const Arrays given{data[0].to("cpu"), data[1].to("cpu"), data[2].to("cpu")};
  const auto loss_of = [&](const NamedArrays& at) {
    return training_loss(at, given[0], given[1], given[2]).item<double>();
  };
  const double loss = loss_of(exact);
  expect_near("the loss", 0, results.back().item<double>(), loss, ulps(ib::float32, 64));
  auto stepped = results.begin();
  for (const auto& [name, x] : exact) {
    const ib::Array& after = *stepped++;
    if (x.ndim() != 1) continue;
    NamedArrays moved = exact;
    moved[name].set(0, x.at(0) + 1e-6);
    const double slope = (loss_of(moved) - loss) / 1e-6;
    expect_near(name, 0, after.at(0).item<double>(),
                x.at(0).item<double>() - learning_rate * slope / (std::abs(slope) + nn::AdamW().eps),
                {.absolute = learning_rate / 10});
  }
}

}  // namespace

Benchmark training_step(Inputs& inputs) {
  constexpr std::int64_t batch = 128;
  NamedArrays parameters;
  for (const auto& [layer, shape] : std::map<std::string, ib::Shape>{
           {"conv1", {16, 1, 3, 3}}, {"conv2", {32, 16, 3, 3}}, {"hidden", {128, 1568}}, {"out", {10, 128}}}) {
    const ib::Array weights = inputs.uniform(shape, -1, 1);
    parameters[layer] = weights * std::sqrt(6 * static_cast<double>(shape[0]) / static_cast<double>(weights.size()));
    parameters[layer + ".bias"] = inputs.uniform({shape[0]}, -0.1, 0.1);
  }
  const Arrays data{ib::astype(inputs.uniform({batch, 28, 28, 1}, 0, 256), ib::uint8),
                    ib::astype(inputs.uniform({batch}, 0, 10), ib::uint8), ib::Generator(1).key()};
  const auto step = ib::capture([](const NamedArrays& now, const NamedArrays& state, const Arrays& given) {
    const auto [loss, gradients] = ib::value_and_grad(training_loss)(now, given[0], given[1], given[2]);
    return std::pair(nn::AdamW().step(now, gradients, state, learning_rate), loss);
  });
  const auto run = [=, state = nn::AdamW().init(parameters)] {
    const auto [next, loss] = step(parameters, state, data);
    Arrays results;
    for (const auto& [name, x] : next.first) results.push_back(x);
    results.push_back(loss);
    return results;
  };
  Problem problem{"training_step", {data[0], data[1]}, {{"learning_rate", learning_rate}}, false};
  for (const auto& [name, x] : parameters) problem.inputs.push_back(x);
  return posed(problem, {run, [=](const Arrays& results) { expect_step(parameters, data, results); }});
}

}  // namespace tool::cases
