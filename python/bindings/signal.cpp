// Convolutions and filters of signals. isobit/signal.py converts the filters' coefficients.
#include "arguments.hpp"

namespace bindings {

void bind_signal(nb::module_& package) {
  namespace signal = ib::signal;
  nb::module_ module = package.def_submodule("_signal");
  const auto sliding = [&](const char* name, decltype(&signal::convolve) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& a, const Input& b, std::string_view mode, std::string_view method, const AxesOption& axes) {
          return function(a, b,
                          {named<ib::Overlap>(std::string(name) + ": mode", mode, {"full", "same", "valid"}),
                           named<signal::Method>(std::string(name) + ": method", method, {"auto", "direct", "fft"}),
                           axes_of(axes)});
        },
        "in1"_a, "in2"_a, "mode"_a = "full", "method"_a = "auto", nb::kw_only(), "axes"_a = nb::none(), Unlocked(),
        meaning);
  };
  sliding("convolve", signal::convolve, "The sums of `in1[k - j] * in2[j]` along `axes`. The other axes broadcast.");
  sliding("correlate", signal::correlate, "`convolve` with `in2` reversed and conjugated.");

  using State = std::optional<Input>;
  const auto listed = [](const signal::FilterResult& result) { return std::vector{result.y, result.zf}; };
  module.def(
      "_lfilter",
      [=](const Input& b, const Input& a, const Input& x, int axis, const State& zi) {
        return zi ? listed(signal::lfilter(b, a, x, *zi, {axis})) : std::vector{signal::lfilter(b, a, x, {axis})};
      },
      "b"_a, "a"_a, "x"_a, "axis"_a, "zi"_a.none(), Unlocked());
  module.def(
      "_sosfilt",
      [=](const Input& sos, const Input& x, int axis, const State& zi) {
        return zi ? listed(signal::sosfilt(sos, x, *zi, {axis})) : std::vector{signal::sosfilt(sos, x, {axis})};
      },
      "sos"_a, "x"_a, "axis"_a, "zi"_a.none(), Unlocked());
  module.def(
      "medfilt", [](const Input& x, const ShapeLike& size) { return signal::medfilt(x, shape_of(size)); }, "volume"_a,
      "kernel_size"_a = 3, Unlocked(),
      "The median of an odd window around each element, with zeros outside the array.");
}

}  // namespace bindings
