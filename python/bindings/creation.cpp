// New arrays: constant, counted, random and loaded.

#include "assignment.hpp"

namespace bindings {
namespace {

// These keep the GIL, which guards the generator: a draw only makes a few nodes.
void bind_generator(nb::module_& module) {
  using ib::Generator;
  using State = std::pair<std::uint64_t, std::uint64_t>;
  const auto state_of = [](const Generator& it) { return State(it.state().seed, it.state().counter); };
  nb::class_<Generator>(module, "Generator", "Random arrays that are the same on every device and in every release.")
      .def(nb::init<std::uint64_t>(), "seed"_a)
      .def(nb::init<const ib::Array&>(), "key"_a, "Goes on from what `key` gave, on that array's device.")
      .def(
          "key",
          [](const Generator& it, const DeviceOption& device) {
            return unlocked([&, same = it] { return same.key(chosen(device)); });
          },
          nb::kw_only(), "device"_a = nb::none(),
          "The state as two uint64, which a captured or a batched function can take and return.")
      .def(
          "uniform",
          [](Generator& it, const ShapeLike& shape, double low, double high, DTypeOption dtype,
             const DeviceOption& device) {
            return it.uniform(shape_of(shape), {low, high, dtype, chosen(device)});
          },
          "shape"_a, nb::kw_only(), "low"_a = 0.0, "high"_a = 1.0, "dtype"_a = nb::none(), "device"_a = nb::none(),
          InContext(), Creates(), "Values spread evenly over [low, high).")
      .def(
          "normal",
          [](Generator& it, const ShapeLike& shape, double loc, double scale, DTypeOption dtype,
             const DeviceOption& device) {
            return it.normal(shape_of(shape), {loc, scale, dtype, chosen(device)});
          },
          "shape"_a, nb::kw_only(), "loc"_a = 0.0, "scale"_a = 1.0, "dtype"_a = nb::none(), "device"_a = nb::none(),
          InContext(), Creates(), "Normally distributed values.")
      .def(
          "integers",
          [](Generator& it, const Number& low, const Number& high, const ShapeLike& shape, DTypeOption dtype,
             const DeviceOption& device, bool endpoint) {
            return it.integers(low, high, shape_of(shape), {dtype, chosen(device), endpoint});
          },
          "low"_a, "high"_a, "shape"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
          "endpoint"_a = false, InContext(), Creates(), "Integers spread evenly over [low, high).")
      .def(
          "permutation",
          [](Generator& it, std::int64_t count, const DeviceOption& device) {
            return it.permutation(count, {chosen(device)});
          },
          "x"_a, nb::kw_only(), "device"_a = nb::none(), InContext(), Creates(),
          "The integers below `x`, in a random order.")
      .def(
          "permutation", [](Generator& it, const Input& x, int axis) { return it.permutation(x, {axis}); }, "x"_a,
          nb::kw_only(), "axis"_a = 0, InContext(), "The slices of an array, in such an order.")
      .def(
          "choice",
          [](Generator& it, const std::variant<std::int64_t, Input>& things, const ShapeLike& shape, bool replace,
             const std::optional<Input>& p, int axis, const DeviceOption& device) {
            return std::visit(
                [&](const auto& a) {
                  return it.choice(a, shape_of(shape), {replace, array_of(p), axis, chosen(device)});
                },
                things);
          },
          "a"_a, "shape"_a = nb::tuple(), nb::kw_only(), "replace"_a = true, "p"_a = nb::none(), "axis"_a = 0,
          "device"_a = nb::none(), InContext(), Creates(),
          "Slices of an array, or integers below `a`, drawn evenly or by the weights `p`.")
      .def(
          "categorical", [](Generator& it, const Input& logits, int axis) { return it.categorical(logits, {axis}); },
          "logits"_a, nb::kw_only(), "axis"_a = -1, InContext(),
          "A class for each row, drawn with the probabilities `softmax(logits)`.")
      .def("split", &Generator::split, "count"_a, InContext(),
           "Generators whose streams are independent of this one and of each other.")
      .def_prop_rw(
          "state", state_of,
          [](Generator& it, const State& state) {
            it.set_state({state.first, state.second});
          },
          "The seed, and the number of draws so far.")
      .def("__getstate__", state_of)
      .def("__setstate__", [](Generator& it, const State& state) {
        (new (&it) Generator(0))->set_state({state.first, state.second});
      });
}

}  // namespace

void bind_creation(nb::module_& module) {
  using ib::Array;
  using ib::CreateOptions;
  const auto dtype_option = "dtype"_a = nb::none();
  const auto device_option = "device"_a = nb::none();
  const auto filled = [&](const std::string& name, Array (*of_shape)(const ib::Shape&, const CreateOptions&),
                          Array (*like)(const Array&, const CreateOptions&), const char* meaning) {
    module.def(
        name.c_str(),
        [=](const ShapeLike& shape, DTypeOption dtype, const DeviceOption& device) {
          return of_shape(shape_of(shape), {dtype, chosen(device)});
        },
        "shape"_a, nb::kw_only(), dtype_option, device_option, Unlocked(), Creates(), meaning);
    module.def((name + "_like").c_str(),
               [=](const Input& x, DTypeOption dtype, const DeviceOption& device) {
                 return like(x, {dtype, chosen(device)});
               },
               "x"_a, nb::kw_only(), dtype_option, device_option, Unlocked(), Creates(), meaning);
  };
  filled("empty", ib::empty, ib::empty_like, "An array whose values are unspecified.");
  filled("zeros", ib::zeros, ib::zeros_like, "An array of zeros.");
  filled("ones", ib::ones, ib::ones_like, "An array of ones.");
  module.def(
      "full",
      [](const ShapeLike& shape, const Number& value, DTypeOption dtype, const DeviceOption& device) {
        return ib::full(shape_of(shape), value, {dtype, chosen(device)});
      },
      "shape"_a, "fill_value"_a, nb::kw_only(), dtype_option, device_option, Unlocked(), Creates(),
      "An array of one value.");
  module.def(
      "full_like",
      [](const Input& x, const Number& value, DTypeOption dtype, const DeviceOption& device) {
        return ib::full_like(x, value, {dtype, chosen(device)});
      },
      "x"_a, "fill_value"_a, nb::kw_only(), dtype_option, device_option, Unlocked(), Creates(),
      "An array of one value, with the shape of `x`.");
  module.def(
      "arange",
      [](const Number& start, const std::optional<Number>& stop, const Number& step, DTypeOption dtype,
         const DeviceOption& device) {
        return ib::arange(stop ? start : Number(0), stop.value_or(start), step, {dtype, chosen(device)});
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1, nb::kw_only(), dtype_option, device_option, Unlocked(),
      "`start + i * step`, for as long as that lies before `stop`.");
  module.def(
      "linspace",
      [](const Number& start, const Number& stop, std::int64_t num, DTypeOption dtype, const DeviceOption& device,
         bool endpoint) {
        return ib::linspace(start, stop, num, {dtype, chosen(device), endpoint});
      },
      "start"_a, "stop"_a, "num"_a, nb::kw_only(), dtype_option, device_option, "endpoint"_a = true, Unlocked(),
      "`num` evenly spaced values from `start` to `stop`.");
  module.def(
      "eye",
      [](std::int64_t rows, std::optional<std::int64_t> columns, Position k, DTypeOption dtype,
         const DeviceOption& device) {
        return ib::eye(rows, columns.value_or(rows), {k.value, dtype, chosen(device)});
      },
      "n_rows"_a, "n_cols"_a = nb::none(), nb::kw_only(), "k"_a = 0, dtype_option, device_option, Unlocked(),
      "A matrix with ones on diagonal `k`.");
  module.def(
      "tril", [](const Input& x, Position k) { return ib::tril(x, {k.value}); }, "x"_a, nb::kw_only(), "k"_a = 0,
      Unlocked(), "`x` with zeros above diagonal `k`.");
  module.def(
      "triu", [](const Input& x, Position k) { return ib::triu(x, {k.value}); }, "x"_a, nb::kw_only(), "k"_a = 0,
      Unlocked(), "`x` with zeros below diagonal `k`.");
  bind_generator(module);
}

}  // namespace bindings
