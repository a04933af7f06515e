// Loads and stores in LLVM IR. A kernel has one body for whole and for ragged groups of lanes: each access tests
// whether it can be a plain vector access, and otherwise takes a masked or lane-by-lane path that lies out of line.
#pragma once

#include <functional>
#include <map>
#include <set>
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
  /// Whether a store is written together with those of the other channels.
  bool is_joined(ir::Id store) const { return channels_.contains(store); }
  /// An atomic update, which returns what was there.
  std::string fetch(ir::Id id);
  void prefetch(ir::Id id);

 private:
  using Step = std::function<std::string()>;
  static constexpr int line_bytes = 64;

  std::string pointer(const ir::Instruction& access, const std::string& index);
  std::string lane_mask(ir::Id mask, int count);
  /// It looks into so many levels of masks that are joined.
  std::string holds_in_all(ir::Id mask, int depth);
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
  std::vector<std::string> load_short_run(const ir::Instruction& access, int count);
  std::string gather(const ir::Instruction& access, int count);
  void scatter(const ir::Instruction& access, const std::string& values);
  void scatter(const ir::Instruction& access) { scatter(access, out_.get(access.b, out_.width)); }
  void store_whole(const ir::Instruction& access, const std::string& vector, int count, bool consecutive,
                   int offset = 0);
  void store_pair(const ir::Instruction& first, const ir::Instruction& second);
  void transpose(std::vector<std::string>& rows, ir::Type type);
  /// Vectors of so many lanes, as one. Their number is a power of two.
  std::string joined(std::vector<std::string> parts, ir::Type type, int lanes);

  // The rest are in llvm_channels.cpp. "Words" are all the lanes in 32 bits, and a "register" is 32 bytes of those.
  std::string shuffled(const std::string& bytes, const std::string& positions);
  std::string load_halves(const std::function<std::string(int)>& address);
  std::string as_words(const std::vector<std::string>& registers);
  std::string register_of(const std::string& words, int first_lane);
  /// The value of a load that gave words, which are kept for what widens it again.
  std::string narrowed(ir::Id id, const std::string& words);
  bool is_only_widened(ir::Id id) const;
  std::string load_channel(const ir::Instruction& access, int step);
  std::string load_wide_channel(const ir::Instruction& access, int step);
  std::string load_near(const ir::Instruction& access);
  /// The stores from `first` on that fill the gaps between its lanes, in order; none if there are not all of them.
  std::vector<ir::Id> channels_from(ir::Id first) const;
  /// Whether each writes what a load of the same step has read for it alone.
  bool are_copies(const std::vector<ir::Id>& stores) const;
  bool are_narrowed_bytes(const std::vector<ir::Id>& stores) const;
  void join_channels();
  void store_channels(const std::vector<ir::Id>& stores);
  void store_interleaved(const std::vector<ir::Id>& stores);
  void store_narrowed_bytes(const std::vector<ir::Id>& stores);

  LlvmValues& out_;
  ir::Type index_;
  std::string index_slot_;
  std::string value_slot_;
  std::map<ir::Id, std::vector<ir::Id>> channels_;  // Of each store that is written with others.
  std::set<ir::Id> copied_;                         // The loads that such stores make themselves.
};

}  // namespace isobit::backend::cpu
