// Where a flush cuts a backlog. If the nodes repeat, they are the steps of a loop, and are cut between those: each
// group of steps then has the same outline, and so the same script and kernels.
#pragma once

#include <vector>

#include "graph/node.hpp"

namespace isobit::graph {

/// All of it needs the queue's mutex and `weak_mutex`.
class Cuts {
 public:
  /// How much of a loop is cut off.
  enum class Extent : std::uint8_t {
    all,
    chained,  ///< The whole groups, if each step feeds the next.
    older,    ///< The whole groups, but for enough steps to know the loop again.
  };

  /// `nodes` are pending, oldest first.
  explicit Cuts(std::vector<Node*> nodes);

  /// Returns false if most of the nodes are no loop.
  bool cut_loop(Extent extent);
  /// Each of these makes one cut, where the least is still needed.
  void cut_near_end();
  void cut_in_later_half();
  /// Makes a group of each small operation.
  void cut_everywhere();

  /// A hash of the nodes' operations.
  std::uint64_t digest() const;

  /// The roots to evaluate for each cut in turn. What is left lazy well before the last cut leaves the backlog.
  std::vector<std::vector<NodeRef>> take_groups();

 private:
  int place_of(const Node& node) const { return node.walk == walk_ ? node.slot : -1; }
  bool repeats(int later, int period) const;
  /// For each cut, the memory of the values that cross it, and a little for each of them.
  std::vector<std::size_t> crossings(bool counts_held) const;
  void cut_from(int first);
  void add_root(Node& node, bool is_read_later, int depth, std::vector<NodeRef>& roots);

  std::vector<Node*> nodes_;
  int count_;
  std::uint64_t walk_ = new_walk();
  std::vector<int> last_readers_;
  std::vector<bool> is_held_;
  std::vector<bool> is_root_;
  std::vector<int> cuts_;  // Each is the place of the first node after it.
};

}  // namespace isobit::graph
