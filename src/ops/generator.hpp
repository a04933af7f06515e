// What the draws that are built on a Generator's streams need beyond its public functions.
#pragma once

#include <isobit/random.hpp>

namespace isobit::ops {

/// Uint64 from 0 to `last`, both included, in its shape and on its device. It takes one draw.
Array integers_up_to(std::string_view function, Generator& generator, const Array& last);

/// While one lives, this thread computes one part of a batch, and may draw only from generators that it makes
/// meanwhile. What an older one gave would depend on which other parts this rank has.
class PartScope {
 public:
  PartScope();
  ~PartScope();
  PartScope(const PartScope&) = delete;
  PartScope& operator=(const PartScope&) = delete;

 private:
  std::uint64_t outer_;
};

}  // namespace isobit::ops
