// Forward mode transposes the backward pass, which is right only if that is linear in its cotangents. A user's rule
// need not be: it may clip them.
#pragma once

#include <isobit/error.hpp>

namespace isobit::transforms {

/// Whether this thread runs a backward pass that is to be transposed.
inline thread_local bool is_transposing = false;

/// What a user's rule then throws.
struct NotTransposable : ValueError {
  NotTransposable()
      : ValueError("jvp: a function with a custom_vjp has no derivative in forward mode; use vjp, grad or jacobian") {}
};

}  // namespace isobit::transforms
