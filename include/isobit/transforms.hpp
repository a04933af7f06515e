// Functions that make a function from a function: its gradient, its batch, and its replay.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <isobit/tree.hpp>

#pragma GCC visibility push(default)
namespace isobit {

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

/// The result of `jvp`.
struct JvpResult {
  Arrays values;    ///< The function's results.
  Arrays tangents;  ///< Their derivatives along the arguments' tangents.
};

/// Runs `function` on floating `arguments`, and gives its Jacobian's product with `tangents` too.
JvpResult jvp(const ArrayFunction& function, const Arrays& arguments, const Arrays& tangents);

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

/// The Jacobian of each result by each argument, result by result.
Arrays jacobians(const ArrayFunction& function, const Arrays& arguments);

Arrays checkpointed(const ArrayFunction& function, const Arrays& arguments);

/// Each of `options.in_axes` stands for so many arguments.
Arrays mapped(const ArrayFunction& function, const Arrays& arguments, const std::vector<std::size_t>& counts,
              const VmapOptions& options);

/// The replays of one function, each with a note of its caller's.
class Replays {
 public:
  Replays();

  struct Traced {
    Arrays results;
    std::shared_ptr<const void> note;
    bool writes_back = false;  ///< Some results will replace arguments, so a failed check throws at the call.
  };

  /// `trace` runs only if no replay has that `form` and such arguments.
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
  return [function](const auto& first, const auto&... rest) {
    std::decay_t<decltype(function(first, rest...))> result;
    const auto flat = [&](const Arrays& given) {
      return tree::leaves(result = function(tree::with_leaves(first, given), rest...));
    };
    const auto [values, gradients] = detail::differentiated(flat, tree::leaves(first));
    return std::pair(tree::with_leaves(std::move(result), values), tree::with_leaves(first, gradients));
  };
}

/// A function that gives the gradient alone.
template <class Function>
auto grad(Function function) {
  return [both = value_and_grad(std::move(function))](const auto&... arguments) { return both(arguments...).second; };
}

/// A function that gives the Jacobian of `function`, from an Array to an Array, by its first argument. That has the
/// result's axes, and then the argument's.
template <class Function>
auto jacobian(Function function) {
  return [function](const Array& x, const auto&... rest) {
    return detail::jacobians([&](const Arrays& given) { return Arrays{function(given[0], rest...)}; }, {x})[0];
  };
}

/// A function that gives the Jacobian of that Jacobian.
template <class Function>
auto hessian(Function function) {
  return jacobian(jacobian(std::move(function)));
}

/// `function`, which takes and gives trees. A gradient keeps only its arguments, and computes the rest again.
template <class Function>
auto checkpoint(Function function) {
  return [function](const auto&... trees) {
    const std::tuple<std::decay_t<decltype(trees)>...> all(trees...);
    std::decay_t<decltype(function(trees...))> result;
    const auto flat = [&](const Arrays& given) {
      return tree::leaves(result = std::apply(function, tree::with_leaves(all, given)));
    };
    const Arrays values = detail::checkpointed(flat, tree::leaves(all));
    return tree::with_leaves(std::move(result), values);
  };
}

/// A function that runs `function`, which takes and gives trees, on each slice of its arguments at once.
template <class Function>
auto vmap(Function function, const VmapOptions& options = {}) {
  return [function, options](const auto&... trees) {
    const std::tuple<std::decay_t<decltype(trees)>...> all(trees...);
    std::decay_t<decltype(function(trees...))> result;
    const auto flat = [&](const Arrays& given) {
      return tree::leaves(result = std::apply(function, tree::with_leaves(all, given)));
    };
    const Arrays values = detail::mapped(flat, tree::leaves(all), {tree::leaves(trees).size()...}, options);
    return tree::with_leaves(std::move(result), values);
  };
}

/// A function that runs `function`, which takes and gives trees, once for each form, shapes and types of its arguments,
/// and then replays its kernels. It runs again once another Array that it read is assigned to, moved from or destroyed.
/// It cannot see a plain number or a pointer change, nor a whole container being swapped or moved away, so pass what
/// changes in those ways as an argument.
template <class Function>
auto capture(Function function) {
  return [function, replays = detail::Replays()](const auto&... trees) {
    using Result = std::decay_t<decltype(function(trees...))>;
    std::tuple<std::decay_t<decltype(trees)>...> all(trees...);
    const std::string form = typeid(all).name() + detail::form_of(all);
    const Arrays arguments = tree::leaves(all);
    // The trace must not read the arguments' own handles, or it would take them for arrays that it closes over.
    all = tree::with_leaves(std::move(all), Arrays(arguments.size()));
    const auto [values, result, writes_back] = replays.run(form, arguments, [&](const Arrays& given) {
      const Result traced = std::apply(function, tree::with_leaves(all, given));
      const Arrays arrays = tree::leaves(traced);
      return detail::Replays::Traced{arrays,
                                     std::make_shared<Result>(tree::with_leaves(traced, Arrays(arrays.size())))};
    });
    return tree::with_leaves(*static_cast<const Result*>(result.get()), values);
  };
}

}  // namespace isobit
#pragma GCC visibility pop
