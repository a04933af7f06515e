// The loads and stores of LlvmMemory whose lanes lie a few elements apart, as the channels of pixels do. They move
// whole vectors and shuffle them, and never touch what lies before the first lane's element or after the last one's.
#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/cpu/llvm_memory.hpp"
#include "backend/cpu/target.hpp"

namespace isobit::backend::cpu {

using ir::Id;
using ir::Instruction;
using ir::near_bytes;
using ir::near_lanes;
using ir::Type;

namespace {

/// The lanes of 32 bits, and the bytes, that `LlvmMemory::shuffled` takes.
constexpr int shuffled_lanes = 2 * near_lanes;
constexpr int shuffled_bytes = 2 * near_bytes;

/// An index as the values that add up to it.
struct Addends {
  std::vector<Id> values = {};
  std::uint64_t constant = 0;
};

Addends addends_of(const LlvmValues& out, Id index) {
  constexpr std::size_t most = 32;
  Addends sum;
  for (std::vector<Id> left{index}; !left.empty();) {
    const Id id = left.back();
    const Instruction& it = out.program[id];
    left.pop_back();
    if (it.op == ir::Op::constant) {
      sum.constant += it.immediate;
    } else if (it.op == ir::Op::add && left.size() + sum.values.size() < most) {
      left.insert(left.end(), {it.a, it.b});
    } else {
      sum.values.push_back(id);
    }
  }
  return sum;
}

template <class Predicate>
bool all_users(const ir::Program& program, Id id, Predicate holds) {
  return std::ranges::all_of(
      program.code, [&](const Instruction& it) { return std::ranges::count(it.operands(), id) == 0 || holds(it); });
}

/// The constant whose byte `i` is `position(i)`.
std::string byte_positions(const std::function<int(int)>& position) {
  std::string text;
  for (int i = 0; i < shuffled_bytes; ++i) text += fmt::format("{}i8 {}", i == 0 ? "<" : ", ", position(i));
  return text + ">";
}

}  // namespace

/// Two loads that overlap reach from the first lane's element to the last one's, and no further.
std::string LlvmMemory::load_channel(const Instruction& access, int step) {
  const int span = (out_.width - 1) * step + 1;
  const auto length = static_cast<int>(std::bit_floor(static_cast<unsigned>(span)));
  const std::string start = pointer(access, out_.get(access.a, 1));
  const auto part = [&](int first) {
    return out_.let("load {}, ptr {}, align 1", name_of(access.type, length),
                    out_.let("getelementptr {}, ptr {}, i64 {}", name_of(access.type), start, first));
  };
  std::vector<int> lanes(out_.width);
  for (int lane = 0; lane < out_.width; ++lane)
    lanes[lane] = lane * step + (lane * step < length ? 0 : 2 * length - span);
  const std::string lower = part(0);
  return out_.shuffle(lower, part(span - length), access.type, length, lanes);
}

std::string LlvmMemory::shuffled(const std::string& bytes, const std::string& positions) {
  const int length = host_target().byte_shuffle_bytes;
  const std::string type = name_of(Type::u8, length);
  std::vector<std::string> parts;
  for (int first = 0; first < shuffled_bytes; first += length) {
    std::vector<int> lanes(length);
    std::iota(lanes.begin(), lanes.end(), first);
    const auto part = [&](const std::string& all) {
      return length == shuffled_bytes ? all : out_.shuffle(all, "undef", Type::u8, shuffled_bytes, lanes);
    };
    parts.push_back(
        out_.intrinsic(std::string(host_target().byte_shuffle), type, {{type, part(bytes)}, {type, part(positions)}}));
  }
  return joined(parts, Type::u8, length);
}

std::string LlvmMemory::load_halves(const std::function<std::string(int)>& address) {
  std::vector<std::string> halves(2);
  for (int half = 0; half < 2; ++half)
    halves[half] = out_.let("load {}, ptr {}, align 1", name_of(Type::u8, near_bytes), address(half));
  return joined(halves, Type::u8, near_bytes);
}

std::string LlvmMemory::as_words(const std::vector<std::string>& registers) {
  return out_.let("bitcast {} {} to {}", name_of(Type::u8, 4 * out_.width), joined(registers, Type::u8, shuffled_bytes),
                  name_of(Type::i32, out_.width));
}

std::string LlvmMemory::register_of(const std::string& words, int first_lane) {
  std::vector<int> lanes(shuffled_lanes);
  std::iota(lanes.begin(), lanes.end(), first_lane);
  return out_.let("bitcast {} {} to {}", name_of(Type::i32, shuffled_lanes),
                  out_.shuffle(words, "undef", Type::i32, out_.width, lanes), name_of(Type::u8, shuffled_bytes));
}

std::string LlvmMemory::narrowed(Id id, const std::string& words) {
  const Type type = out_.program[id].type;
  if (!ir::is_signed(type)) out_.widened[id] = words;
  return out_.let("trunc {} {} to {}", name_of(Type::i32, out_.width), words, name_of(type, out_.width));
}

bool LlvmMemory::is_only_widened(Id id) const {
  const Type type = out_.program[id].type;
  return host_target().shuffles_in_halves && (type == Type::u8 || type == Type::u16) && out_.width >= near_bytes &&
         all_users(out_.program, id,
                   [](const Instruction& it) { return it.op == ir::Op::convert && ir::byte_width(it.type) == 4; });
}

/// Each half of a register loads the bytes that hold its own lanes' elements, so nothing crosses between the halves.
std::string LlvmMemory::load_wide_channel(const Instruction& access, int step) {
  const int size = ir::byte_width(access.type);
  const int pitch = step * size;
  const std::string start = pointer(access, out_.get(access.a, 1));
  std::vector<std::string> registers;
  for (int first = 0; first < out_.width; first += shuffled_lanes) {
    std::string& all = registers.emplace_back();
    for (int piece = 0; piece * near_bytes <= (near_lanes - 1) * pitch; ++piece) {
      const auto wanted = [&](int half) { return (first + half * near_lanes) * pitch + piece * near_bytes; };
      const auto from = [&](int half) { return std::min(wanted(half), (out_.width - 1) * pitch + size - near_bytes); };
      const std::string bytes =
          load_halves([&](int half) { return out_.let("getelementptr i8, ptr {}, i64 {}", start, from(half)); });
      const std::string part = shuffled(bytes, byte_positions([&](int i) {
                                          const int at = (first + i / 4) * pitch + i % 4;
                                          const int half = i / near_bytes;
                                          const bool is_here = at >= wanted(half) && at < wanted(half) + near_bytes;
                                          return i % 4 < size && is_here ? at - from(half) : -1;
                                        }));
      all = piece == 0 ? part : out_.let("or {} {}, {}", name_of(Type::u8, shuffled_bytes), all, part);
    }
  }
  return as_words(registers);
}

std::string LlvmMemory::load_near(const Instruction& access) {
  const Instruction& sum = out_.program[access.a];
  const bool has_base = sum.op == ir::Op::add && out_.forms[sum.a].uniform() != out_.forms[sum.b].uniform();
  const Id common = !has_base ? ir::no_value : out_.forms[sum.a].uniform() ? sum.a : sum.b;
  const int count = out_.width / near_lanes;
  // The rows of a tile share the starts within them, which are then taken out of their register only once.
  const std::string base = pointer(access, has_base ? out_.get(common, 1) : "0");
  const std::string starts = out_.get(!has_base ? access.a : common == sum.a ? sum.b : sum.a, count);
  const std::string positions = out_.let("or {} {}, {}", name_of(Type::i32, out_.width), out_.get(access.c, out_.width),
                                         LlvmValues::constant(Type::i32, 0xFFFFFF00, out_.width));
  std::vector<std::string> registers;
  for (int first = 0; first < out_.width; first += shuffled_lanes) {
    const std::string bytes = load_halves([&](int half) {
      return out_.let("getelementptr i8, ptr {}, {} {}", base, name_of(index_),
                      out_.shuffle(starts, "undef", index_, count, {first / near_lanes + half}));
    });
    registers.push_back(shuffled(bytes, register_of(positions, first)));
  }
  return as_words(registers);
}

std::vector<Id> LlvmMemory::channels_from(Id first) const {
  const ir::Program& program = out_.program;
  const Instruction& head = program[first];
  const Addends start = addends_of(out_, head.a);
  const int step = out_.steps[head.a];
  std::vector<Id> stores;
  for (Id id = first, depth = 0; id < program.size() && depth >= 0 && std::ssize(stores) < step; ++id) {
    const Instruction& it = program[id];
    depth += it.op == ir::Op::loop || it.op == ir::Op::branch ? 1 : it.op == ir::Op::end ? -1 : 0;
    if (it.op == ir::Op::exit_unless) break;
    if (it.op < ir::Op::load || it.op > ir::Op::atomic_max || it.op == ir::Op::pick || it.immediate != head.immediate)
      continue;
    const Addends next = addends_of(out_, it.a);
    if (it.op != ir::Op::store || it.count != 0 || depth != 0 || it.c != head.c || next.values != start.values ||
        next.constant != start.constant + stores.size())
      break;
    stores.push_back(id);
  }
  return std::ssize(stores) == step && step <= 4 ? stores : std::vector<Id>();
}

bool LlvmMemory::are_copies(const std::vector<Id>& stores) const {
  const ir::Program& program = out_.program;
  Id earliest = stores[0];
  for (const Id id : stores) {
    const Instruction& load = program[program[id].b];
    if (load.op != ir::Op::load || load.count != 0 || load.b != ir::no_value || load.c != ir::no_value ||
        out_.steps[load.a] != std::ssize(stores) ||
        !all_users(program, program[id].b, [&](const Instruction& it) { return &it == &program[id]; }))
      return false;
    earliest = std::min(earliest, program[id].b);
  }
  // The loads move down to the last store, so nothing else may write on the way, or decide whether they run.
  for (Id id = earliest; id < stores.back(); ++id) {
    if (program[id].op > ir::Op::pick && std::ranges::count(stores, id) == 0) return false;
  }
  return true;
}

void LlvmMemory::join_channels() {
  for (Id id = 0; id < out_.program.size(); ++id) {
    const Instruction& it = out_.program[id];
    if (it.op != ir::Op::store || it.count != 0 || out_.steps[it.a] == 0 || channels_.contains(id)) continue;
    const std::vector<Id> stores = channels_from(id);
    const bool copies = !stores.empty() && are_copies(stores);
    for (const Id each : stores) {
      channels_[each] = stores;
      if (copies) copied_.insert(out_.program[each].b);
    }
  }
}

/// LLVM takes a shuffle of many registers apart into single lanes, so each register of the result is made alone.
void LlvmMemory::store_interleaved(const std::vector<Id>& stores) {
  const Instruction& first = out_.program[stores[0]];
  const auto step = static_cast<int>(stores.size());
  const int side = std::min(out_.width, host_target().vector_bytes / ir::byte_width(first.type));
  // A register of a channel that has all that the result's needs from element `at` on, and where its lanes are.
  const auto source = [&](int channel, int at, std::vector<int>& lanes) {
    const Id value = out_.program[stores[channel]].b;
    if (!copied_.contains(value)) {
      const int start = at / (step * side) * side;
      std::iota(lanes.begin(), lanes.end(), start);
      std::string part = out_.shuffle(out_.get(value, out_.width), "undef", first.type, out_.width, lanes);
      for (int lane = 0; lane < side; ++lane) lanes[lane] = (at + lane) / step - start;
      return part;
    }
    // A copy lies as far apart as it will be written, so loading it from the right place leaves only a blend.
    const Instruction& load = out_.program[value];
    const int start = std::clamp(at - channel, 0, (out_.width - 1) * step + 1 - side);
    std::iota(lanes.begin(), lanes.end(), at - channel - start);
    const std::string address =
        out_.let("getelementptr {}, ptr {}, i64 {}", name_of(first.type), pointer(load, out_.get(load.a, 1)), start);
    return out_.let("load {}, ptr {}, align 1", name_of(first.type, side), address);
  };
  std::vector<std::string> registers;
  for (int at = 0; at < step * out_.width; at += side) {
    std::vector<int> places(side);
    std::vector<int> lanes(side);
    std::string pixels = source(0, at, lanes);
    for (int& lane : lanes) lane = std::clamp(lane, 0, side - 1);
    for (int channel = 1; channel < step; ++channel) {
      const std::string part = source(channel, at, places);
      for (int lane = 0; lane < side; ++lane) {
        if ((at + lane) % step == channel) lanes[lane] = side + places[lane];
      }
      pixels = out_.shuffle(pixels, part, first.type, side, lanes);
      std::iota(lanes.begin(), lanes.end(), 0);
    }
    registers.push_back(pixels);
  }
  for (int i = 0; i < std::ssize(registers); ++i)
    store_whole(first, registers[i], side, side * ir::byte_width(first.type) >= line_bytes, i * side);
}

bool LlvmMemory::are_narrowed_bytes(const std::vector<Id>& stores) const {
  const auto is_narrowed = [&](Id id) {
    const Instruction& it = out_.program[out_.program[id].b];
    if (it.op != ir::Op::convert || ir::byte_width(it.type) != 1) return false;
    return out_.program[it.a].type == Type::i32 || out_.program[it.a].type == Type::u32;
  };
  return host_target().shuffles_in_halves && stores.size() == 3 && out_.width >= shuffled_lanes &&
         std::ranges::all_of(stores, is_narrowed);
}

/// Each half of a register makes 12 bytes from its own lanes. It writes 4 more, which the next one overwrites.
void LlvmMemory::store_narrowed_bytes(const std::vector<Id>& stores) {
  const Instruction& first = out_.program[stores[0]];
  const std::string start = pointer(first, out_.get(first.a, 1));
  for (int lane = 0; lane < out_.width; lane += shuffled_lanes) {
    std::string pixels;
    for (int channel = 0; channel < 3; ++channel) {
      const Id words = out_.program[out_.program[stores[channel]].b].a;
      const std::string positions = byte_positions([&](int i) {
        return i % near_bytes % 3 == channel && i % near_bytes < 3 * near_lanes ? i % near_bytes / 3 * 4 : -1;
      });
      const std::string part = shuffled(register_of(out_.get(words, out_.width), lane), positions);
      pixels = channel == 0 ? part : out_.let("or {} {}, {}", name_of(Type::u8, shuffled_bytes), pixels, part);
    }
    for (int half = 0; half < 2; ++half) {
      const int at = lane + half * near_lanes;
      std::vector<int> bytes(at + near_lanes == out_.width ? 3 * near_lanes : near_bytes);
      std::iota(bytes.begin(), bytes.end(), half * near_bytes);
      const std::string part = out_.shuffle(pixels, "undef", Type::u8, shuffled_bytes, bytes);
      out_.line("store {} {}, ptr {}, align 1", name_of(Type::u8, static_cast<int>(bytes.size())), part,
                out_.let("getelementptr i8, ptr {}, i64 {}", start, 3 * at));
    }
  }
}

void LlvmMemory::store_channels(const std::vector<Id>& stores) {
  const Instruction& first = out_.program[stores[0]];
  const auto whole = [&] {
    return are_narrowed_bytes(stores) ? store_narrowed_bytes(stores) : store_interleaved(stores), "";
  };
  either(is_plain(first.a, first.c, out_.width), "", whole, [&] {
    // What the other way does without is made only here.
    std::vector<std::string> values;
    for (const Id id : stores) {
      const Id value = out_.program[id].b;
      const Instruction& made = out_.program[value];
      if (are_narrowed_bytes(stores)) {
        values.push_back(out_.let("trunc {} {} to {}", name_of(Type::i32, out_.width), out_.get(made.a, out_.width),
                                  name_of(made.type, out_.width)));
      } else {
        values.push_back(copied_.contains(value) ? gather(made, out_.width) : out_.get(value, out_.width));
      }
    }
    for (std::size_t i = 0; i < stores.size(); ++i) scatter(out_.program[stores[i]], values[i]);
    return "";
  });
}

}  // namespace isobit::backend::cpu
