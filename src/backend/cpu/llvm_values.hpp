#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/lanes.hpp"
#include "ir/program.hpp"

namespace isobit::backend::cpu {

/// The text of an LLVM function as it grows, and the program's values in it. A value of `count` lanes is one LLVM
/// vector, however many registers that takes: splitting it is what interleaves independent chains of work.
class LlvmValues {
 public:
  LlvmValues(const ir::Program& lane_program, int group_width);

  /// Appends an instruction that has no result.
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    append(format, fmt::make_format_args(args...));
  }

  /// Appends an instruction, and returns the name of its result.
  template <class... Args>
  std::string let(fmt::format_string<Args...> format, Args&&... args) {
    return define(format, fmt::make_format_args(args...));
  }

  std::string new_label();
  void start_block(const std::string& label);
  /// Ends the block with a jump to `expected` if `condition` holds, as it nearly always does.
  void branch_likely(const std::string& condition, const std::string& expected, const std::string& other);
  /// Stack memory, which lives as long as the function.
  std::string stack_slot(const std::string& type);
  /// Calls `llvm.NAME`. Each argument is a type and a value.
  std::string intrinsic(const std::string& name, const std::string& result,
                        const std::vector<std::pair<std::string, std::string>>& arguments);

  /// The value `id` in `count` lanes.
  std::string get(ir::Id id, int count);
  /// Makes `name` the value `id`.
  void set(ir::Id id, const std::string& name);
  std::string splat(const std::string& scalar, ir::Type type, int count);
  /// `first` plus 0, `step`, `2 * step`, and so on.
  std::string ramp(const std::string& first, ir::Type type, int count, int step);
  /// Lane `lanes[i]` of `a` and `b` together, for each i; a scalar if there is one.
  std::string shuffle(const std::string& a, const std::string& b, ir::Type type, int count,
                      const std::vector<int>& lanes);
  std::string any(const std::string& mask, int count);
  std::string all(const std::string& mask, int count);

  static std::string type_name(ir::Type type, int count = 1);
  /// The type as it is written in an intrinsic's name.
  static std::string mangled(ir::Type type, int count);
  static std::string constant(ir::Type type, std::uint64_t bits, int count = 1);
  static std::string repeated(const std::string& type, const std::string& element, int count);

  const ir::Program& program;
  const int width;
  const std::vector<ir::LaneForm> forms;
  /// If not 0, the value grows by this much from lane to lane, which is more than 1, and only lane 0 is held.
  std::vector<int> steps;
  std::vector<std::string> names;
  /// The narrow unsigned values that were loaded straight into lanes of 32 bits, in that form.
  std::map<ir::Id, std::string> widened;
  std::string declarations;
  std::string stack;
  std::string body;
  std::string block = "entry";

 private:
  /// Whether the greatest or the least of a vector of conditions holds, as `operation` is "umax" or "umin".
  std::string folded(const char* operation, const std::string& mask, int count);
  void append(fmt::string_view format, fmt::format_args args);
  std::string define(fmt::string_view format, fmt::format_args args);
  bool is_held_as_bytes(ir::Id id) const;

  int counter_ = 0;
};

inline std::string name_of(ir::Type type, int count = 1) { return LlvmValues::type_name(type, count); }

}  // namespace isobit::backend::cpu
