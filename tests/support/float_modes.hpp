// What <cfenv> has no portable names for.
#pragma once

#include <cfenv>

namespace isobit::test {

/// The same mode, but it flushes subnormal results to zero and reads subnormal operands as zero.
inline femode_t flushing(femode_t mode) {
#ifdef __x86_64__
  mode.__mxcsr |= 0x8040;
#else
  mode |= 1U << 24;
#endif
  return mode;
}

/// This thread's control bits, without the flags of what has happened.
inline unsigned float_controls() {
  femode_t mode;
  fegetmode(&mode);
#ifdef __x86_64__
  return mode.__mxcsr & ~0x3FU;
#else
  return mode;
#endif
}

}  // namespace isobit::test
