// The transforms on flat lists of arrays. The package's `_transforms.py` takes trees apart for them.
#include "arguments.hpp"

namespace bindings {
namespace {

/// A Python object that any thread may let go of.
std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* held) {
            const WithGil locked;
            delete held;
          }};
}

/// For a thread that does not hold the GIL.
auto of_lists(const nb::callable& function) {
  return [held = shared(function)](const auto&... lists) {
    const WithGil locked;
    return nb::cast<ib::Arrays>((*held)(ib::Arrays(lists)...));
  };
}

struct PullBack {
  ib::ArrayFunction function;
};

}  // namespace

void bind_transforms(nb::module_& module) {
  using ib::Arrays;
  module.def(
      "stop_gradient", [](const Input& x) { return ib::stop_gradient(x); }, "x"_a, Unlocked(),
      "The same values, through which no gradient flows.");
  module.def("_check_constant", ib::detail::check_constant);
  module.def("_is_traced", ib::detail::is_traced);
  module.def("_is_transforming", ib::detail::is_transforming);
  module.def("_differentiated", [](const nb::callable& function, const Arrays& arguments) {
    return unlocked([&, flat = of_lists(function)] { return ib::detail::differentiated(flat, arguments); });
  });
  nb::class_<PullBack>(module, "_PullBack")
      .def(
          "__call__", [](const PullBack& it, const Arrays& cotangents) { return it.function(cotangents); }, Unlocked());
  module.def("_vjp", [](const nb::callable& function, const Arrays& arguments) {
    ib::VjpResult product = unlocked([&, flat = of_lists(function)] { return ib::vjp(flat, arguments); });
    return std::pair(std::move(product.values), PullBack{std::move(product.pull_back)});
  });
  module.def("_with_rule", [](const nb::callable& function, const nb::callable& rule, const Arrays& arguments) {
    return unlocked([&, ruled = ib::custom_vjp(of_lists(function), of_lists(rule))] { return ruled(arguments); });
  });
  module.def("_mapped",
             [](const nb::callable& function, const Arrays& arguments, const std::vector<std::size_t>& counts,
                const std::vector<std::optional<int>>& in_axes, int out_axes) {
               return unlocked([&, flat = of_lists(function)] {
                 return ib::detail::mapped(flat, arguments, counts, {in_axes, out_axes});
               });
             });
  module.def("_jvp", [](const nb::callable& function, const Arrays& arguments, const Arrays& tangents) {
    ib::JvpResult product = unlocked([&, flat = of_lists(function)] { return ib::jvp(flat, arguments, tangents); });
    return std::pair(std::move(product.values), std::move(product.tangents));
  });
  for (const auto& [name, transform] :
       {std::make_pair("_jacobians", &ib::detail::jacobians), {"_checkpointed", &ib::detail::checkpointed}}) {
    module.def(name, [run = transform](const nb::callable& function, const Arrays& arguments) {
      return unlocked([&, flat = of_lists(function)] { return run(flat, arguments); });
    });
  }
  module.def(
      "_scanned",
      [](const nb::callable& step, const Arrays& carry, const Arrays& xs, std::optional<std::int64_t> length,
         bool reverse) {
        return unlocked([&, flat = of_lists(step)] { return ib::detail::scanned(flat, carry, xs, {length, reverse}); });
      },
      "step"_a, "carry"_a, "xs"_a, "length"_a.none(), "reverse"_a);
  module.def("_looped", [](const nb::callable& condition, const nb::callable& step, const Arrays& state) {
    return unlocked(
        [&, first = of_lists(condition), second = of_lists(step)] { return ib::detail::looped(first, second, state); });
  });
  module.def("_branched", [](const Input& predicate, const nb::callable& if_true, const nb::callable& if_false,
                             const Arrays& operands) {
    return unlocked([&, first = of_lists(if_true), second = of_lists(if_false)] {
      return ib::detail::branched(predicate, first, second, operands);
    });
  });
  nb::class_<ib::detail::Replays>(module, "_Replays")
      .def(nb::init<>())
      .def("run", [](const ib::detail::Replays& replays, const std::string& form, const Arrays& arguments,
                     const nb::callable& function) {
        const auto trace = [&](const Arrays& given) {
          const WithGil locked;
          const auto [results, note, writes_back] =
              nb::cast<std::tuple<Arrays, nb::object, bool>>(function(Arrays(given)));
          return ib::detail::Replays::Traced{results, shared(note), writes_back};
        };
        const auto [values, note, writes_back] = unlocked([&] { return replays.run(form, arguments, trace); });
        return std::pair(values, *static_cast<const nb::object*>(note.get()));
      });
}

}  // namespace bindings
