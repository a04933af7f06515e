// A model has hundreds of small arrays, and a message costs as much as some kilobytes do. So those of one type travel
// as one vector. A large array is a bucket by itself, and is not copied.
#pragma once

#include "transforms/subprograms.hpp"

namespace isobit::distributed {

class Buckets {
 public:
  /// For arrays that travel in these types and shapes, and end in the types of `results`.
  Buckets(const transforms::Outputs& travelling, const transforms::Outputs& results);

  struct Bucket {
    DType dtype;
    DType result;
    std::int64_t size = 0;
    std::vector<std::size_t> members = {};
  };
  const std::vector<Bucket>& all() const { return buckets_; }

  /// A vector for each bucket.
  Arrays filled(std::span<const Array> arrays) const;
  /// The arrays again, as views of such vectors.
  Arrays emptied(const Arrays& vectors) const;

 private:
  std::vector<Bucket> buckets_;
  std::vector<Shape> shapes_;
};

}  // namespace isobit::distributed
