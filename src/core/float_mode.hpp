#pragma once

#include <cfenv>

namespace isobit {

/// Gives this thread IEEE arithmetic (round to nearest, subnormals kept, no traps), then restores the host's own mode.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&host_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() { fesetmode(&host_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  femode_t host_{};
};

}  // namespace isobit
