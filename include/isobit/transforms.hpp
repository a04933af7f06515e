// Functions that make a function from a function: its gradient, its batch, and its replay.
//
// A tree is an Array, or a vector, a pair, a tuple or a map with text keys of trees. Its arrays count in that order.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// Several arrays.
using Arrays = std::vector<Array>;
/// Arrays by their names: a model's parameters, or what an archive holds.
using NamedArrays = std::map<std::string, Array>;
/// A function of several arrays with several results.
using ArrayFunction = std::function<Arrays(const Arrays&)>;

/// The same values, through which no gradient flows.
Array stop_gradient(const Array& x);

/// The result of `vjp`.
struct VjpResult {
  Arrays values;            ///< The function's results.
  ArrayFunction pull_back;  ///< From a cotangent for each result to one for each argument. It may be called many times.
};

/// Runs `function` on floating `arguments`, and keeps what its vector-Jacobian products need. Of a complex number, a
/// cotangent is the derivative by the real part plus i times that by the imaginary part, as in PyTorch.
VjpResult vjp(const ArrayFunction& function, const Arrays& arguments);

/// From a function's arguments, its results and their cotangents to the arguments' cotangents.
using VjpRule = std::function<Arrays(const Arrays& arguments, const Arrays& results, const Arrays& cotangents)>;

/// `function`, with `rule` in place of the gradient that its operations would give its arguments.
ArrayFunction custom_vjp(ArrayFunction function, VjpRule rule);

/// The options of `vmap`.
struct VmapOptions {
  /// For each argument the axis to batch over, or nothing if all of the batch shares it. By default all are 0.
  std::vector<std::optional<int>> in_axes = {};
  int out_axes = 0;  ///< Where the results have the batch.
};

/// What the templates below are made of. Programs should not name it.
namespace detail {

/// Calls `visit` with each array of a tree, and `note` with the text that tells its form from others.
template <class Tree, class Visit, class Note>
void walk(Tree& tree, const Visit& visit, const Note& note) {
  using Plain = std::remove_const_t<Tree>;
  if constexpr (std::is_same_v<Plain, Array>) {
    visit(tree);
  } else if constexpr (requires { typename Plain::mapped_type; }) {
    for (auto& [key, branch] : tree) {
      note(key);
      walk(branch, visit, note);
    }
    note("");
  } else if constexpr (requires { tree.begin(); }) {
    note(std::to_string(tree.size()));
    for (auto& branch : tree) walk(branch, visit, note);
  } else {
    std::apply([&](auto&... branches) { (walk(branches, visit, note), ...); }, tree);
  }
}

template <class Tree>
Arrays leaves(const Tree& tree) {
  Arrays arrays;
  walk(
      tree, [&](const Array& x) { arrays.push_back(x); }, [](const std::string&) {});
  return arrays;
}

template <class Tree>
Tree with_leaves(Tree tree, const Arrays& arrays) {
  auto next = arrays.begin();
  walk(
      tree, [&](Array& x) { x = *next++; }, [](const std::string&) {});
  return tree;
}

/// Throws a ValueError that names `function` if a gradient that is being recorded depends on `x`.
void check_constant(std::string_view function, const Array& x);

/// Evaluates the arrays, and throws what reading one would.
void raise_faults(const Arrays& arrays);

/// Whether the handles hold the same array, and not just equal values.
bool is_same(const Array& a, const Array& b);

/// Whether `x` depends on the arguments of `vmap` or `capture`, and so has no values.
bool is_traced(const Array& x);

/// Whether this thread is inside `grad`, `vmap` or `capture`.
bool is_transforming();

/// The results, and the gradients of the first of them.
std::pair<Arrays, Arrays> differentiated(const ArrayFunction& function, const Arrays& arguments);

/// Each of `options.in_axes` stands for so many arguments.
Arrays mapped(const ArrayFunction& function, const Arrays& arguments, const std::vector<std::size_t>& counts,
              const VmapOptions& options);

/// The replays of one function, each with a note of its caller's.
class Replays {
 public:
  Replays();

  /// `trace` runs only if no replay has that `form` and such arguments.
  using Traced = std::pair<Arrays, std::shared_ptr<const void>>;
  Traced run(const std::string& form, const Arrays& arguments, const std::function<Traced(const Arrays&)>& trace) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// A function that gives the result of `function` and its gradient by the first argument, which is a tree of floats.
/// The result is a real scalar, or a tree whose first array is.
template <class Function>
auto value_and_grad(Function function) {
  return [function](const auto& tree, const auto&... rest) {
    std::decay_t<decltype(function(tree, rest...))> result;
    const auto flat = [&](const Arrays& given) {
      return detail::leaves(result = function(detail::with_leaves(tree, given), rest...));
    };
    const auto [values, gradients] = detail::differentiated(flat, detail::leaves(tree));
    return std::pair(detail::with_leaves(std::move(result), values), detail::with_leaves(tree, gradients));
  };
}

/// A function that gives the gradient alone.
template <class Function>
auto grad(Function function) {
  return [both = value_and_grad(std::move(function))](const auto&... arguments) { return both(arguments...).second; };
}

/// A function that runs `function`, which takes and gives trees, on each slice of its arguments at once.
template <class Function>
auto vmap(Function function, const VmapOptions& options = {}) {
  return [function, options](const auto&... trees) {
    const std::tuple all(trees...);
    std::decay_t<decltype(function(trees...))> result;
    const auto flat = [&](const Arrays& given) {
      return detail::leaves(result = std::apply(function, detail::with_leaves(all, given)));
    };
    const Arrays values = detail::mapped(flat, detail::leaves(all), {detail::leaves(trees).size()...}, options);
    return detail::with_leaves(std::move(result), values);
  };
}

/// A function that runs `function`, which takes and gives trees, once for each form, shapes and types of its arguments,
/// and then replays its kernels. It runs again once another array that it read has changed. Plain numbers that it
/// closes over are part of the kernels, so pass those that change as arrays.
template <class Function>
auto capture(Function function) {
  return [function, replays = detail::Replays()](const auto&... trees) {
    using Result = std::decay_t<decltype(function(trees...))>;
    std::tuple all(trees...);
    std::string form = typeid(all).name();
    Arrays arguments;
    detail::walk(
        all, [&](Array& x) { arguments.push_back(std::move(x)); },
        [&](const std::string& text) { form += std::to_string(text.size()) + ':' + text; });
    const auto [values, result] = replays.run(form, arguments, [&](const Arrays& given) {
      const Result traced = std::apply(function, detail::with_leaves(all, given));
      const Arrays arrays = detail::leaves(traced);
      return detail::Replays::Traced(arrays,
                                     std::make_shared<Result>(detail::with_leaves(traced, Arrays(arrays.size()))));
    });
    return detail::with_leaves(*static_cast<const Result*>(result.get()), values);
  };
}

}  // namespace isobit
#pragma GCC visibility pop
