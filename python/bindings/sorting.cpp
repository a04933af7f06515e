// Scans, order, selection and counting. isobit/_results.py names the parts of the results that have several.

#include "arguments.hpp"

namespace bindings {
namespace {

void bind_scans(nb::module_& module) {
  const auto scan = [&](const char* name, ib::Array (*function)(const ib::Array&, const ib::CumulativeOptions&),
                        const char* meaning) {
    module.def(
        name,
        [=](const Input& x, std::optional<int> axis, DTypeOption dtype, bool include_initial, bool exclusive,
            const std::optional<Input>& keys) {
          return function(x, {axis, dtype, include_initial, exclusive, array_of(keys)});
        },
        "x"_a, nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(), "include_initial"_a = false,
        "exclusive"_a = false, "keys"_a = nb::none(), Unlocked(), meaning);
  };
  scan("cumulative_sum", ib::cumulative_sum,
       "The sum up to each element, in an order that is the same on every device.");
  scan("cumulative_prod", ib::cumulative_prod, "The product up to each element.");
  scan("cumulative_min", ib::cumulative_min, "The least element so far. NaN is passed on.");
  scan("cumulative_max", ib::cumulative_max, "The greatest element so far. NaN is passed on.");
}

void bind_segments(nb::module_& module) {
  const auto by_id = [&](const char* name, decltype(&ib::segment_sum) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& data, const Input& ids, std::optional<std::int64_t> count, bool are_sorted) {
          return function(data, ids, {count, are_sorted});
        },
        "data"_a, "segment_ids"_a, "num_segments"_a = nb::none(), nb::kw_only(), "indices_are_sorted"_a = false,
        Unlocked(), meaning);
  };
  by_id("segment_sum", ib::segment_sum, "For each id from 0 up, the sum of the slices of `data` that have it.");
  by_id("segment_prod", ib::segment_prod, "For each id from 0 up, the product of the slices of `data` that have it.");
  by_id("segment_min", ib::segment_min, "For each id from 0 up, the least elements of the slices that have it.");
  by_id("segment_max", ib::segment_max, "For each id from 0 up, the greatest elements of the slices that have it.");
}

void bind_order(nb::module_& module) {
  const auto sorter = [&](const char* name, ib::Array (*function)(const ib::Array&, const ib::SortOptions&),
                          const char* meaning) {
    module.def(
        name,
        [=](const Input& x, int axis, bool descending, bool /*stable*/) {
          return function(x, {axis, descending});
        },
        "x"_a, nb::kw_only(), "axis"_a = -1, "descending"_a = false, "stable"_a = true, Unlocked(), meaning);
  };
  sorter("sort", ib::sort, "The elements in order, with -0 below +0 and NaN last in both directions.");
  sorter("argsort", ib::argsort, "The positions that sort `x`. Equal elements always keep their order.");
  module.def(
      "_top_k",
      [](const Input& x, std::int64_t k, int axis, bool largest) {
        const ib::TopKResult best = ib::top_k(x, k, {axis, largest});
        return std::tuple(best.values, best.indices);
      },
      Unlocked());
  module.def(
      "searchsorted",
      [](const Input& sorted, const Value& values, std::string_view side, const std::optional<Input>& order) {
        return ib::searchsorted(sorted, values.get(),
                                {named<ib::Side>("side", side, {"left", "right"}), array_of(order)});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "side"_a = "left", "sorter"_a = nb::none(), Unlocked(),
      "The positions at which `x2` would go into the ascending vector `x1`.");
  module.def(
      "isin",
      [](const Value& x, const Value& candidates, bool invert) {
        return ib::isin(x.get(), candidates.get(), {invert});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false, Unlocked(),
      "Whether each element of `x1` is among those of `x2`.");
  module.def(
      "nonzero", [](const Input& x) { return tuple_of(unlocked([&] { return ib::nonzero(x); })); },
      "For each axis, the coordinates of the nonzero elements.");
  module.def(
      "unique_values", [](const Input& x) { return ib::unique_values(x); }, Unlocked(),
      "The distinct elements, ascending.");
  module.def(
      "_unique_counts",
      [](const Input& x) {
        const ib::UniqueCountsResult found = ib::unique_counts(x);
        return std::tuple(found.values, found.counts);
      },
      Unlocked());
  module.def(
      "_unique_all",
      [](const Input& x) {
        const ib::UniqueAllResult found = ib::unique_all(x);
        return std::tuple(found.values, found.indices, found.inverse_indices, found.counts);
      },
      Unlocked());
}

void bind_counting(nb::module_& module) {
  module.def(
      "_histogram",
      [](const Input& x, const std::variant<Input, std::int64_t>& bins, std::optional<std::pair<double, double>> range,
         const std::optional<Input>& weights, bool density) {
        ib::HistogramOptions options{.range = range, .weights = array_of(weights), .density = density};
        if (const auto* count = std::get_if<std::int64_t>(&bins)) options.bins = *count;
        if (const auto* edges = std::get_if<Input>(&bins)) options.edges = *edges;
        const ib::HistogramResult found = ib::histogram(x, options);
        return std::tuple(found.counts, found.edges);
      },
      "x"_a, "bins"_a, "range"_a.none(), "weights"_a.none(), "density"_a, Unlocked());
  module.def(
      "bincount",
      [](const Input& x, const std::optional<Input>& weights, std::int64_t minlength) {
        return ib::bincount(x, {array_of(weights), minlength});
      },
      "x"_a, nb::kw_only(), "weights"_a = nb::none(), "minlength"_a = 0, Unlocked(),
      "How often each of 0, 1, ... occurs in a vector of integers.");
  const auto along = [&](const char* name, decltype(&ib::scatter) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& x, const Input& indices, const Value& values, int axis) {
          return function(x, indices, values.get(), {axis});
        },
        "x"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = -1, Unlocked(), meaning);
  };
  along("scatter", ib::scatter,
        "A new array: `x` with `values` where `take_along_axis` would read. The last value stays.");
  along("scatter_add", ib::scatter_add, "A new array: `x` with `values` added where `take_along_axis` would read.");
  module.def(
      "add_at",
      [](const Input& x, nb::handle key, const Value& values) {
        return unlocked([&, indices = indices_of(x, key)] { return ib::add_at(x, indices, values.get()); });
      },
      "x"_a, "indices"_a.none(), "values"_a,
      "A new array: `x` with `values` added at `x[indices]`, each as often as it is named.");
}

}  // namespace

void bind_sorting(nb::module_& module) {
  bind_scans(module);
  bind_segments(module);
  bind_order(module);
  bind_counting(module);
}

}  // namespace bindings
