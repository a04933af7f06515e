// Loads and stores in LLVM IR. A kernel has one body for whole and for ragged groups of lanes: each access tests
// whether it can be a plain vector access, and otherwise takes a masked or lane-by-lane path that lies out of line.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backend/cpu/llvm_values.hpp"

namespace isobit::backend::cpu {

/// The function provides `%bufferN`, `%stream`, `%whole` (no lane is past the end) and `%left` (the lanes up to the
/// end).
class LlvmMemory {
 public:
  explicit LlvmMemory(LlvmValues& values);

  std::string load(ir::Id id);
  /// Returns each element of the run, for all the lanes.
  std::vector<std::string> load_run(ir::Id id);
  void store(ir::Id id);
  /// An atomic update, which returns what was there.
  std::string fetch(ir::Id id);
  void prefetch(ir::Id id);

 private:
  using Step = std::function<std::string()>;

  std::string pointer(const ir::Instruction& access, const std::string& index);
  std::string lane_mask(ir::Id mask, int count);
  std::string is_plain(ir::Id index, ir::Id mask, int count);
  std::string either(const std::string& condition, const std::string& type, const Step& usual, const Step& other);
  std::string indices_or_zero(const ir::Instruction& access, int count);
  std::string spill(const std::string& slot, ir::Type type, int count, const std::string& vector);
  std::string lane_of(const std::string& slot, ir::Type type, const std::string& lane);
  void for_each_lane(int count, int unroll, const std::function<void(const std::string&)>& step);
  void for_each_set(const std::string& mask, const std::function<void(const std::string&)>& step);
  void prefetch(const std::string& address, int distance);
  void prefetch_page(const std::string& address, int bytes);
  std::string load_part(const ir::Instruction& access, int count);
  std::string load_channel(const ir::Instruction& access, int step);
  std::vector<std::string> load_short_run(const ir::Instruction& access, int count);
  std::string gather(const ir::Instruction& access, int count);
  void scatter(const ir::Instruction& access);
  void store_whole(const ir::Instruction& access, const std::string& vector, int count, bool consecutive,
                   int offset = 0);
  void store_pair(const ir::Instruction& first, const ir::Instruction& second);
  /// The stores from `first` on that fill the gaps between its lanes, in order; none if there are not all of them.
  std::vector<ir::Id> channels_from(ir::Id first) const;
  void store_channels(const std::vector<ir::Id>& stores);
  void transpose(std::vector<std::string>& rows, ir::Type type);

  LlvmValues& out_;
  ir::Type index_;
  std::string index_slot_;
  std::string value_slot_;
  std::map<ir::Id, std::vector<ir::Id>> channels_;  // Of each store that is written with others.
};

}  // namespace isobit::backend::cpu
