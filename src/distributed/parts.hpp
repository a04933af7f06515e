// The order of `sum` is a binary tree whose leaves are the parts. A rank adds up the subtrees that it has whole, its
// *partial sums*, and the rest of the tree is added once those have been exchanged.
#pragma once

#include <cstdint>
#include <vector>

namespace isobit::distributed {

/// A run of elements, or of rows.
struct Stretch {
  std::int64_t start = 0;
  std::int64_t count = 0;
};

/// Share `number` of `length`, cut into `shares` as evenly as can be, the longer ones first.
Stretch share_of(std::int64_t length, std::int64_t number, std::int64_t shares);

class PartTree {
 public:
  static constexpr int nobody = -1;

  /// The first nodes are the parts.
  struct Node {
    int left = nobody;
    int right = nobody;
    int owner = nobody;  ///< The rank that has all its parts, if one has.
  };

  PartTree(int parts, int ranks);

  const Node& operator[](int node) const { return nodes_[node]; }
  int root() const { return static_cast<int>(nodes_.size()) - 1; }
  bool is_part(int node) const { return node < parts_; }
  /// Whether every partial sum is a single part.
  bool has_only_parts() const { return partial_count_ == parts_; }
  int partial_count() const { return partial_count_; }
  const std::vector<int>& partials_of(int rank) const { return partials_[rank]; }

 private:
  explicit PartTree(int parts);
  int join(int left, int right);
  /// The parts from left to right.
  std::vector<int> leaves() const;
  void find_partials(int node);

  int parts_;
  int partial_count_ = 0;
  std::vector<Node> nodes_;
  std::vector<std::vector<int>> partials_;
};

}  // namespace isobit::distributed
