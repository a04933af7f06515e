// Forward mode needs no rules of its own: a vector-Jacobian product is linear in its cotangent, so its own such product
// is the Jacobian's.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "core/check.hpp"
#include "core/types.hpp"
#include "ops/base/primitives.hpp"
#include "transforms/transposing.hpp"

namespace isobit {
namespace {

Arrays zeros_for(Arrays arrays) {
  for (Array& x : arrays) x = zeros_like(x);
  return arrays;
}

/// From the arguments' tangents to those of the results, which are zeros for integers and bools.
ArrayFunction push_forward(const VjpResult& backward) {
  Arrays cotangents = zeros_for(backward.values);
  for (Array& x : cotangents) x = is_floating(x.dtype()) ? x : astype(x, float32);
  transforms::is_transposing = true;
  const std::unique_ptr<bool, void (*)(bool*)> end(&transforms::is_transposing, [](bool* it) { *it = false; });
  return vjp(backward.pull_back, cotangents).pull_back;
}

/// `linear` of each unit vector of array `which` among `likes`, stacked.
Arrays of_unit_vectors(const ArrayFunction& linear, const Arrays& likes, std::size_t which) {
  const Array& like = likes[which];
  Shape shape = like.shape();
  shape.insert(shape.begin(), like.size());
  const auto of_one = [&](const Array& unit) {
    Arrays all = zeros_for(likes);
    all[which] = unit;
    return linear(all);
  };
  return vmap(of_one)(ops::reshaped(eye(like.size(), {.dtype = like.dtype(), .device = like.device()}), shape));
}

std::int64_t total_size(const Arrays& arrays) {
  std::int64_t total = 0;
  for (const Array& x : arrays) total += x.size();
  return total;
}

}  // namespace

JvpResult jvp(const ArrayFunction& function, const Arrays& arguments, const Arrays& tangents) {
  if (tangents.size() != arguments.size())
    fail<ValueError>("jvp: there are {} tangents for {} arguments", tangents.size(), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_floating(arguments[i].dtype()))
      fail<TypeError>("jvp: argument {} is {}, and only floats have derivatives; convert it, or close over it", i,
                      name(arguments[i].dtype()));
    if (tangents[i].shape() != arguments[i].shape())
      fail<ValueError>("jvp: tangent {} has the shape {}, and its argument {}", i, describe(tangents[i].shape()),
                       describe(arguments[i].shape()));
  }
  const VjpResult backward = vjp(function, arguments);
  return {backward.values, push_forward(backward)(tangents)};
}

Arrays detail::jacobians(const ArrayFunction& function, const Arrays& arguments) {
  const VjpResult backward = vjp(function, arguments);
  const Arrays& results = backward.values;
  for (const Arrays* arrays : {&arguments, &results}) {
    for (const Array& x : *arrays) {
      if (!is_real_floating(x.dtype()))
        fail<TypeError>("jacobian: the arguments and the results must be real floats, not {}", name(x.dtype()));
    }
  }
  Arrays blocks(results.size() * arguments.size());
  const auto place = [&](std::size_t result, std::size_t argument, const Array& block) {
    Shape shape = results[result].shape();
    shape.insert(shape.end(), arguments[argument].shape().begin(), arguments[argument].shape().end());
    blocks[result * arguments.size() + argument] = ops::reshaped(block, shape);
  };
  // A pass for each element of whichever side has fewer.
  ArrayFunction forward;
  try {
    if (total_size(results) > total_size(arguments)) forward = push_forward(backward);
  } catch (const transforms::NotTransposable&) {
    // Backward passes give the same matrix.
  }
  if (!forward) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Arrays rows = of_unit_vectors(backward.pull_back, results, i);
      for (std::size_t j = 0; j < rows.size(); ++j) place(i, j, rows[j]);
    }
  } else {
    for (std::size_t j = 0; j < arguments.size(); ++j) {
      const Arrays columns = of_unit_vectors(forward, arguments, j);
      for (std::size_t i = 0; i < columns.size(); ++i)
        place(i, j, astype(moveaxis(columns[i], 0, -1), arguments[j].dtype()));
    }
  }
  return blocks;
}

}  // namespace isobit
