#pragma once

#include "arguments.hpp"

namespace bindings {

/// Binds a reduction, with those keywords that its options have.
template <class Options>
void bind_reducer(nb::module_& module, const char* name, ib::Array (*function)(const ib::Array&, const Options&),
                  const char* meaning) {
  const auto define = [&](auto call, const auto&... more) {
    module.def(name, call, "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, more..., Unlocked(),
               meaning);
  };
  if constexpr (requires { &Options::correction; }) {
    define(
        [=](const Input& x, const AxesOption& axis, bool keepdims, double correction, DTypeOption dtype) {
          return function(x, {axes_of(axis), keepdims, correction, dtype});
        },
        "correction"_a = 0.0, "dtype"_a = nb::none());
  } else if constexpr (requires { &Options::dtype; }) {
    define(
        [=](const Input& x, const AxesOption& axis, bool keepdims, DTypeOption dtype) {
          return function(x, {axes_of(axis), keepdims, dtype});
        },
        "dtype"_a = nb::none());
  } else {
    define([=](const Input& x, const AxesOption& axis, bool keepdims) {
      return function(x, {axes_of(axis), keepdims});
    });
  }
}

}  // namespace bindings
