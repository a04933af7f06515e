// The calls between ranks, on arrays by their names. The package's `distributed.py` takes trees apart for them.
#include <nanobind/stl/map.h>

#include "arguments.hpp"

namespace bindings {

void bind_distributed(nb::module_& package) {
  namespace many = ib::distributed;
  using ib::NamedArrays;
  using many::Group;
  nb::module_ module = package.def_submodule("_distributed");
  nb::class_<Group>(module, "Group", "Ranks that work together, numbered from 0.")
      .def(nb::init<>(), "All the ranks of the job.")
      .def("rank", &Group::rank, Unlocked(), "This process's number in the group.")
      .def("size", &Group::size, Unlocked(), "The number of ranks in the group.")
      .def("ranks", &Group::ranks, Unlocked(), "The number in the whole job of each of them.")
      .def("split", &Group::split, "color"_a, "key"_a = 0, Unlocked(),
           "The group of those ranks that pass the same `color`, in the order of their `key`.")
      .def("__repr__", [](nb::handle self) { return nb::str("Group(ranks={})").format(self.attr("ranks")()); });
  nb::class_<many::Traffic>(module, "Traffic", "What this rank has sent to others since it started.")
      .def_ro("calls", &many::Traffic::calls)
      .def_ro("messages", &many::Traffic::messages)
      .def_ro("bytes", &many::Traffic::bytes)
      .def_ro("nccl_bytes", &many::Traffic::nccl_bytes)
      .def("__repr__", [](nb::handle self) {
        return nb::str("Traffic(calls={0.calls}, messages={0.messages}, bytes={0.bytes}, nccl_bytes={0.nccl_bytes})")
            .format(self);
      });
  module.def("rank", many::rank, Unlocked(), "This process's number in the job; 0 with no launcher.");
  module.def("size", many::size, Unlocked(), "The number of ranks in the job; 1 with no launcher.");
  module.def("split", many::split, "color"_a, "key"_a = 0, Unlocked(),
             "The group of those ranks that pass the same `color`, in the order of their `key`.");
  module.def("timeout", many::timeout, "The seconds that a rank waits for another before it gives up.");
  module.def("set_timeout", many::set_timeout, "seconds"_a, "Sets that limit for this process. Infinity lifts it.");
  module.def("traffic", many::traffic, "The counts of what this rank has sent.");

  module.def(
      "_my_slice",
      [](std::int64_t length, const Group& group) {
        const ib::Slice own = many::my_slice(length, {group});
        return std::pair(*own.start, *own.stop);
      },
      Unlocked());
  module.def(
      "_my_parts", [](int count, const Group& group) { return many::my_parts(count, {group}); }, Unlocked());
  module.def(
      "_barrier", [](const Group& group) { many::barrier({group}); }, Unlocked());
  using enum ib::detail::Combination;
  for (const auto& [name, combination] : {std::pair("_all_sum", sum), {"_all_max", max}, {"_all_min", min}}) {
    module.def(
        name,
        [how = combination](const NamedArrays& x, const Group& group) {
          return ib::detail::all_reduced(how, x, group);
        },
        Unlocked());
  }
  module.def(
      "_reduce_scatter",
      [](const NamedArrays& x, int axis, const Group& group) {
        return ib::detail::reduce_scattered(x, {axis, group});
      },
      Unlocked());
  module.def(
      "_all_gather",
      [](const NamedArrays& x, int axis, std::optional<std::int64_t> length, const Group& group) {
        return ib::detail::all_gathered(x, {axis, length, group});
      },
      "x"_a, "axis"_a, "length"_a.none(), "group"_a, Unlocked());
  module.def(
      "_all_to_all",
      [](const NamedArrays& x, int from, int to, const Group& group) {
        return ib::detail::all_to_alled(x, {from, to, group});
      },
      Unlocked());
  module.def("_broadcast", ib::detail::broadcasted, Unlocked());
  module.def("_send_recv", ib::detail::sent_and_received, "x"_a, "destination"_a.none(), "source"_a.none(), "group"_a,
             Unlocked());
  module.def(
      "_exchange_halo",
      [](const NamedArrays& x, std::int64_t width, int axis, bool periodic, const Group& group) {
        return ib::detail::with_halos(x, width, {axis, periodic, group});
      },
      Unlocked());
  module.def(
      "_sum_parts",
      [](const nb::callable& arrays, const nb::callable& form, std::optional<std::size_t> listed, int count,
         const Group& group) {
        const ib::detail::PartSource source{[&](int part) {
                                              const WithGil locked;
                                              return nb::cast<NamedArrays>(arrays(part));
                                            },
                                            [&] {
                                              const WithGil locked;
                                              return nb::cast<std::string>(form());
                                            },
                                            listed};
        return unlocked([&] { return ib::detail::summed_parts(source, count, group); });
      },
      "arrays"_a, "form"_a, "listed"_a.none(), "count"_a, "group"_a);
  module.def("_over_parts", [](const nb::callable& function, const NamedArrays& shared, const ib::Arrays& batch,
                               int parts, std::string_view reduction, const Group& group) {
    const auto of_part = [&](const ib::Arrays& rows, int part) {
      const WithGil locked;
      return nb::cast<NamedArrays>(function(ib::Arrays(rows), part));
    };
    const many::DataParallelOptions options{named<ib::nn::Reduction>("reduction", reduction, {"mean", "sum"}), group};
    return unlocked([&] { return ib::detail::over_parts(of_part, shared, batch, parts, options); });
  });
  module.def("_check_part_count", ib::detail::check_part_count);
  module.def("_saved_once", [](const NamedArrays& arrays, const nb::callable& save, const Group& group) {
    const auto with_gil = [&] {
      const WithGil locked;
      save();
    };
    const WithoutGil resting;
    ib::detail::saved_once(arrays, with_gil, group);
  });
  module.def("_made_anew", ib::detail::made_anew);
  module.def("_decline", ib::detail::decline, "function"_a, "reason"_a, "group"_a, "ranks"_a.none(), Unlocked());
  module.def("_announce_failure", ib::detail::announce_failure, Unlocked());
}

}  // namespace bindings
