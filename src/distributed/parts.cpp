#include "distributed/parts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace isobit::distributed {

Stretch share_of(std::int64_t length, std::int64_t number, std::int64_t shares) {
  const std::int64_t longer = length % shares;
  return {number * (length / shares) + std::min(number, longer), length / shares + (number < longer ? 1 : 0)};
}

// This is `ordered_sum` of docs/numerics.md, without its additions of -0, which change nothing.
PartTree::PartTree(int parts) : parts_(parts), nodes_(parts) {
  constexpr std::size_t chunk = 4096;
  constexpr std::size_t width = 128;
  std::vector<int> values(parts);
  std::iota(values.begin(), values.end(), 0);
  while (values.size() > 1) {
    std::vector<int> totals;
    for (std::size_t start = 0; start < values.size(); start += chunk) {
      std::array<int, width> columns{};
      columns.fill(nobody);
      for (std::size_t i = start; i < std::min(start + chunk, values.size()); ++i)
        columns[i % width] = join(columns[i % width], values[i]);
      for (std::size_t half = width / 2; half >= 1; half /= 2) {
        for (std::size_t j = 0; j < half; ++j) columns[j] = join(columns[j], columns[j + half]);
      }
      totals.push_back(columns[0]);
    }
    values = std::move(totals);
  }
}

// Dealt in turn to a power of two of ranks, a rank's parts are one subtree. Any other number of ranks takes runs of
// neighbouring leaves, which are a few subtrees. Either way rank `r` has part `r` if it has only one.
PartTree::PartTree(int parts, int ranks) : PartTree(parts) {
  if (std::has_single_bit(static_cast<unsigned>(ranks))) {
    for (int part = 0; part < parts; ++part) nodes_[part].owner = part % ranks;
  } else {
    const std::vector<int> order = leaves();
    auto next = order.begin();
    for (const int rank : PartTree(std::min(ranks, parts)).leaves()) {
      for (std::int64_t i = 0; i < share_of(parts, rank, ranks).count; ++i) nodes_[*next++].owner = rank;
    }
  }
  for (Node& node : nodes_) {
    if (node.left != nobody && nodes_[node.left].owner == nodes_[node.right].owner)
      node.owner = nodes_[node.left].owner;
  }
  partials_.resize(ranks);
  find_partials(root());
}

int PartTree::join(int left, int right) {
  if (left == nobody || right == nobody) return std::max(left, right);
  nodes_.push_back({left, right});
  return root();
}

std::vector<int> PartTree::leaves() const {
  std::vector<int> found;
  for (std::vector<int> stack{root()}; !stack.empty();) {
    const int node = stack.back();
    stack.pop_back();
    if (is_part(node)) {
      found.push_back(node);
    } else {
      stack.insert(stack.end(), {nodes_[node].right, nodes_[node].left});
    }
  }
  return found;
}

void PartTree::find_partials(int node) {
  const auto [left, right, owner] = nodes_[node];
  if (owner != nobody) {
    partials_[owner].push_back(node);
    ++partial_count_;
    return;
  }
  find_partials(left);
  find_partials(right);
}

}  // namespace isobit::distributed
