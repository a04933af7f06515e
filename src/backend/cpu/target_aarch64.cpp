#include <elf.h>

#include <cstring>

#include "backend/cpu/target.hpp"

namespace isobit::backend::cpu {
namespace {

/// Writes the low `bits` of `value` into the instruction at `place`, from bit `first` on.
void set_field(std::byte* place, int first, int bits, std::int64_t value) {
  std::uint32_t instruction = 0;
  std::memcpy(&instruction, place, sizeof instruction);
  const std::uint32_t mask = ((1U << bits) - 1) << first;
  instruction = (instruction & ~mask) | (static_cast<std::uint32_t>(value) << first & mask);
  std::memcpy(place, &instruction, sizeof instruction);
}

}  // namespace

const Target& host_target() {
  // Every AArch64 processor has NEON, with FMA, rounding and half-precision conversions. LLVM would infer SVE from a
  // processor's name even where the system has turned it off.
  static constexpr Target target{.triple = "aarch64-unknown-linux-gnu",
                                 .llvm_name = "AArch64",
                                 .vector_bytes = 16,
                                 .masked_element_bytes = no_masks,
                                 .has_mask_bits = false,
                                 .extra_features = ",+neon,-sve",
                                 .fence_declaration = "",
                                 .fence = "",
                                 .permutations = {},
                                 .byte_shuffle = "aarch64.neon.tbl1.v16i8",
                                 .byte_shuffle_bytes = 16,
                                 .register_constraint = "",
                                 .rounds_long_integers_twice = true,
                                 .misreads_selections = true,
                                 .missing = ""};
  return target;
}

bool relocate(std::uint32_t type, std::byte* image, std::int64_t place, std::int64_t value) {
  // An address takes two instructions. `adrp` finds its page, and an addition, a load or a store adds the rest, in
  // units of what it moves.
  const auto set_rest = [&](int unit) {
    set_field(image + place, 10, 12, (value & (image_alignment - 1)) / unit);
    return value % unit == 0;
  };
  switch (type) {
    case R_AARCH64_ADR_PREL_PG_HI21: {
      const std::int64_t pages = (value >> 12) - (place >> 12);
      set_field(image + place, 29, 2, pages);
      set_field(image + place, 5, 19, pages >> 2);
      return pages >= -(1 << 20) && pages < 1 << 20;
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return set_rest(1);
    case R_AARCH64_LDST16_ABS_LO12_NC: return set_rest(2);
    case R_AARCH64_LDST32_ABS_LO12_NC: return set_rest(4);
    case R_AARCH64_LDST64_ABS_LO12_NC: return set_rest(8);
    case R_AARCH64_LDST128_ABS_LO12_NC: return set_rest(16);
    default: return false;
  }
}

// `yield` does nothing on most cores, and `isb` waits for about as long as x86's `pause`.
void spin_pause() { asm volatile("isb"); }

bool has_default_float_mode() {
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control == 0;
}

}  // namespace isobit::backend::cpu
