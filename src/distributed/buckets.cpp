#include "distributed/buckets.hpp"

#include <map>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

namespace isobit::distributed {

Buckets::Buckets(const transforms::Outputs& travelling, const transforms::Outputs& results) {
  constexpr std::size_t least_bytes_alone = std::size_t{1} << 18;
  std::map<std::pair<DType, DType>, std::size_t> shared;
  for (std::size_t i = 0; i < travelling.size(); ++i) {
    const std::pair types(travelling[i].dtype, results[i].dtype);
    const std::int64_t size = element_count(shapes_.emplace_back(travelling[i].shape));
    const bool is_small = size * itemsize(types.first) < least_bytes_alone;
    const std::size_t number = is_small ? shared.try_emplace(types, buckets_.size()).first->second : buckets_.size();
    if (number == buckets_.size()) buckets_.push_back({types.first, types.second});
    buckets_[number].size += size;
    buckets_[number].members.push_back(i);
  }
}

Arrays Buckets::filled(std::span<const Array> arrays) const {
  Arrays vectors;
  for (const Bucket& bucket : buckets_) {
    Arrays members;
    for (const std::size_t i : bucket.members)
      members.push_back(reshape(astype(arrays[i], bucket.dtype), {arrays[i].size()}));
    vectors.push_back(members.size() == 1 ? members[0] : concat(members));
  }
  return vectors;
}

Arrays Buckets::emptied(const Arrays& vectors) const {
  Arrays arrays(shapes_.size());
  for (std::size_t number = 0; number < buckets_.size(); ++number) {
    std::int64_t end = 0;
    for (const std::size_t i : buckets_[number].members) {
      const std::int64_t start = std::exchange(end, end + element_count(shapes_[i]));
      arrays[i] = reshape(vectors[number].at(slice(start, end)), shapes_[i]);
    }
  }
  return arrays;
}

}  // namespace isobit::distributed
