#pragma once

#include <vector>

#include "ir/program.hpp"

namespace isobit::ir {

/// How a value varies over a group of lanes that run in lockstep.
struct LaneForm {
  /// The values that must be held: 1 if all lanes agree, the group's width if none do, and in between if runs of
  /// neighbours agree (four lanes share a Philox block) or a fold has left only the first few lanes.
  int count = 1;
  /// The value is that of lane 0 plus the lane's number, and only lane 0 is held.
  bool consecutive = false;
  /// How many low bits are known to be zero; of a consecutive value, in lane 0.
  int zeros = 0;

  bool uniform() const { return count == 1 && !consecutive; }
};

/// The form of each of the program's values in groups of `width` lanes, a power of two that divides each group's first
/// x.
std::vector<LaneForm> analyze_lanes(const Program& program, int width);

/// What a back end needs to choose a width.
struct Profile {
  int arithmetic = 0;     ///< Instructions that depend on x, outside branches.
  int widest_memory = 1;  ///< The bytes of the widest element that is loaded or stored by each lane.
  int widest_float = 0;
  int run_bytes = 0;  ///< Of the longest `load_run` that depends on x.
  int sharing = 1;    ///< The most neighbouring lanes that share work.
  bool has_loops = false;
};

Profile profile(const Program& program);

}  // namespace isobit::ir
