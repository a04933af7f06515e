#include "kernels/fused/signature.hpp"

#include <bit>
#include <type_traits>

namespace isobit::kernels {

static_assert(std::has_unique_object_representations_v<Term> && std::has_unique_object_representations_v<Schedule>,
              "padding would put unspecified bytes into the key");

Hash Signature::key() const {
  const std::array hashes{hash_bytes(&schedule, sizeof schedule),
                          hash_bytes(terms.data(), terms.size() * sizeof(Term))};
  return hash_bytes(hashes.data(), sizeof hashes);
}

// Granlund and Montgomery's round-up method: n / d = (mul_high(n, m) + n) >> s. An index has its top bit clear, so the
// sum cannot overflow.
void append_divisor(std::vector<std::uint64_t>& words, std::int64_t divisor, ir::Type index_type) {
  const auto d = static_cast<std::uint64_t>(divisor);
  const int shift = 64 - std::countl_zero(d - 1);
  const __uint128_t excess = (std::uint64_t{1} << shift) - d;
  words.push_back(static_cast<std::uint64_t>((excess << ir::bit_width(index_type)) / d) + 1);
  words.push_back(static_cast<std::uint64_t>(shift));
}

void append_extent(std::vector<std::uint64_t>& words, const Schedule& schedule, const Extent& extent) {
  if (schedule.has_parts) {
    const std::int64_t minor = schedule.team > 1 ? extent.results : extent.parts;
    append_divisor(words, minor, schedule.index_type);
    words.push_back(static_cast<std::uint64_t>(minor));
  }
  if (schedule.span != 0 || schedule.ragged_tile) words.push_back(static_cast<std::uint64_t>(extent.length));
}

}  // namespace isobit::kernels
