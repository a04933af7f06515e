#include "graph/fault.hpp"

#include <algorithm>

#include "core/check.hpp"

namespace isobit::graph {

template <class Verdict>
void Fault::fetch() {
  std::vector<Verdict> all(count_);
  device_.download(*verdicts_, 0, all.data(), verdicts_->bytes());
  const auto first = std::ranges::find_if(all, std::identity());
  position_ = first - all.begin();
  verdict_ = first == all.end() ? 0 : *first;
  known_ = true;
}

bool Fault::happened() {
  if (!known_) verdicts_->bytes() == count_ * sizeof(std::int64_t) ? fetch<std::int64_t>() : fetch<std::int32_t>();
  return verdict_ != 0;
}

std::shared_ptr<Fault> index_fault(backend::Device& device, backend::BufferRef word, std::int64_t extent,
                                   bool is_unsigned) {
  return std::make_shared<Fault>(device, std::move(word), 1, [=](std::int64_t /*position*/, std::int64_t index) {
    fail<IndexError>(
        "index {} is out of range for an axis of size {}; an index array that this result depends on holds it",
        is_unsigned ? std::to_string(static_cast<std::uint64_t>(index)) : std::to_string(index), extent);
  });
}

void merge_faults(Faults& faults, const Faults& more) {
  // The lists of a kernel's inputs mostly start alike, and neither has a fault twice.
  const auto known = std::ssize(faults);
  const auto [ours, theirs] = std::ranges::mismatch(faults, more);
  const auto alike = ours - faults.begin();
  for (const auto& fault : std::ranges::subrange(theirs, more.end())) {
    const auto end = faults.begin() + known;
    if (!fault->is_known_clean() && std::find(faults.begin() + alike, end, fault) == end) faults.push_back(fault);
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
