#include <elf.h>

#include <cstring>
#include <utility>

#include "backend/cpu/target.hpp"

namespace isobit::backend::cpu {

const Target& host_target() {
  static const Target target = [] {
    const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    // Every processor with these two also has the rounding and half-precision conversion instructions.
    const bool enough = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    // A core of a Skylake, Cascade Lake or Cooper Lake server streams at three quarters of that speed. Streaming still
    // spares the bus, which more cores would fill.
    const bool streams_slowly = avx512 && !__builtin_cpu_supports("avx512vbmi");
    return Target{.triple = "x86_64-unknown-linux-gnu",
                  .llvm_name = "X86",
                  .vector_bytes = avx512 ? 64 : 32,
                  .masked_element_bytes = avx512 ? 1 : 4,
                  .extra_features = ",-prefer-256-bit",
                  .fence_declaration = "declare void @llvm.x86.sse.sfence()",
                  .fence = "call void @llvm.x86.sse.sfence()",
                  .most_threads_to_prefetch_stores = streams_slowly ? 4 : 0,
                  // On Zen 3 an erosion takes 1.5 times as long with prefetches.
                  .prefetches_in_tiles = avx512,
                  .permutations = {avx512 ? "x86.avx512.permvar.sf.512" : "x86.avx2.permps",
                                   avx512 ? "x86.avx512.permvar.df.512" : ""},
                  .byte_shuffle = "x86.avx2.pshuf.b",
                  .shuffles_in_halves = !avx512,
                  .register_constraint = avx512 ? "" : "x",
                  .missing = enough ? "" : "AVX2 and FMA"};
  }();
  return target;
}

bool relocate(std::uint32_t type, std::byte* image, std::int64_t place, std::int64_t value) {
  if (type != R_X86_64_PC32 && type != R_X86_64_PLT32) return false;
  const auto distance = static_cast<std::int32_t>(value - place);
  std::memcpy(image + place, &distance, sizeof distance);
  return std::in_range<std::int32_t>(value - place);
}

void spin_pause() { __builtin_ia32_pause(); }

bool has_default_float_mode() {
  // All but the flags of what has happened.
  return (__builtin_ia32_stmxcsr() & 0xFFC0) == 0x1F80;
}

}  // namespace isobit::backend::cpu
