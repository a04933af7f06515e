#include "graph/fault.hpp"

#include <algorithm>

#include "core/check.hpp"

namespace isobit::graph {

Fault::Fault(backend::Device& device, std::int64_t extent, bool is_unsigned)
    : device_(device), word_(device.pool().allocate(sizeof(std::int64_t))), extent_(extent), is_unsigned_(is_unsigned) {
  device.clear(*word_);
}

bool Fault::happened() {
  if (!known_) {
    std::int64_t index = 0;
    device_.download(*word_, 0, &index, sizeof index);
    index_ = index;
    known_ = true;
  }
  return index_ != 0;
}

void Fault::raise() const {
  const std::string index = is_unsigned_ ? std::to_string(static_cast<std::uint64_t>(index_)) : std::to_string(index_);
  fail<IndexError>(
      "index {} is out of range for an axis of size {}; an index array that this result depends on holds it", index,
      extent_);
}

void merge_faults(Faults& faults, const Faults& more) {
  for (const auto& fault : more) {
    if (!fault->is_known_clean() && std::find(faults.begin(), faults.end(), fault) == faults.end())
      faults.push_back(fault);
  }
}

void settle_if_long(Faults& faults) {
  constexpr std::size_t longest = 64;
  if (faults.size() <= longest) return;
  const auto first = std::find_if(faults.begin(), faults.end(), [](const auto& fault) { return fault->happened(); });
  faults = first == faults.end() ? Faults() : Faults{*first};
}

void raise_faults(const Faults& faults) {
  for (const auto& fault : faults) {
    if (fault->happened()) fault->raise();
  }
}

}  // namespace isobit::graph
