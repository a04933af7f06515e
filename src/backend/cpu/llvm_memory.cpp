#include "backend/cpu/llvm_memory.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cpu/target.hpp"

namespace isobit::backend::cpu {

using ir::Id;
using ir::Instruction;
using ir::Type;

namespace {

constexpr int page_bytes = 4096;

bool is_always_whole(const ir::Program& program) { return program.team > 1 || program.group != 0; }

bool has_masked_access(Type type) { return ir::byte_width(type) >= host_target().masked_element_bytes; }

}  // namespace

LlvmMemory::LlvmMemory(LlvmValues& values)
    : out_(values),
      index_(values.program.index_type),
      index_slot_(values.stack_slot(name_of(Type::i64, values.width))),
      value_slot_(values.stack_slot(name_of(Type::i64, values.width))) {
  join_channels();
}

std::string LlvmMemory::pointer(const Instruction& access, const std::string& index) {
  return out_.let("getelementptr {}, ptr %buffer{}, {} {}", name_of(access.type), access.immediate, name_of(index_),
                  index);
}

std::string LlvmMemory::lane_mask(Id mask, int count) {
  if (is_always_whole(out_.program))
    return mask == ir::no_value ? LlvmValues::constant(Type::b1, 1, count) : out_.get(mask, count);
  const std::string present =
      out_.let("icmp slt {} {}, {}", name_of(Type::i32, count), out_.ramp("0", Type::i32, count, out_.width / count),
               out_.splat("%left", Type::i32, count));
  return mask == ir::no_value ? present
                              : out_.let("and {} {}, {}", name_of(Type::b1, count), present, out_.get(mask, count));
}

/// A bound on consecutive lanes needs no vector.
std::string LlvmMemory::holds_in_all(Id mask, int depth) {
  const Instruction& it = out_.program[mask];
  const int lanes = out_.forms[mask].count;
  if (lanes > 1 && it.op == ir::Op::bit_and && depth > 0) {
    const std::string first = holds_in_all(it.a, depth - 1);
    return out_.let("and i1 {}, {}", first, holds_in_all(it.b, depth - 1));
  }
  if (lanes == 1 || it.op != ir::Op::lt || !out_.forms[it.a].consecutive || !out_.forms[it.b].uniform())
    return out_.all(out_.get(mask, lanes), lanes);
  const Type type = out_.program[it.a].type;
  const std::string first = out_.get(it.a, 1);
  const std::string end = out_.get(it.b, 1);
  const std::string below =
      out_.let("icmp {} {} {}, {}", ir::is_signed(type) ? "slt" : "ult", name_of(type), first, end);
  const std::string room = out_.let("sub {} {}, {}", name_of(type), end, first);
  return out_.let("and i1 {}, {}", below, out_.let("icmp uge {} {}, {}", name_of(type), room, out_.width));
}

std::string LlvmMemory::is_plain(Id index, Id mask, int count) {
  std::string plain = is_always_whole(out_.program) ? "true" : "%whole";
  if (mask != ir::no_value) plain = out_.let("and i1 {}, {}", plain, holds_in_all(mask, 3));
  if (out_.forms[index].consecutive || out_.steps[index] != 0) return plain;
  // Rolls, reshapes and padding give indices that are consecutive nearly everywhere.
  const std::string expected = out_.ramp(out_.get(index, 1), index_, count, 1);
  const std::string same = out_.let("icmp eq {} {}, {}", name_of(index_, count), out_.get(index, count), expected);
  return out_.let("and i1 {}, {}", plain, out_.all(same, count));
}

std::string LlvmMemory::either(const std::string& condition, const std::string& type, const Step& usual,
                               const Step& other) {
  if (condition == "true") return usual();
  const std::array labels{out_.new_label(), out_.new_label(), out_.new_label()};
  out_.branch_likely(condition, labels[0], labels[1]);
  std::array<std::string, 2> results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    out_.start_block(labels[i]);
    const std::string result = i == 0 ? usual() : other();
    results[i] = fmt::format("[{}, %{}]", result, out_.block);
    out_.line("br label %{}", labels[2]);
  }
  out_.start_block(labels[2]);
  return type.empty() ? "" : out_.let("phi {} {}, {}", type, results[0], results[1]);
}

/// Every block of memory has at least 256 bytes, so masked lanes can read its start in place of a branch.
std::string LlvmMemory::indices_or_zero(const Instruction& access, int count) {
  const std::string mask = lane_mask(access.b, count);
  return out_.let("select {0} {1}, {2} {3}, {2} zeroinitializer", name_of(Type::b1, count), mask,
                  name_of(index_, count), out_.get(access.a, count));
}

std::string LlvmMemory::spill(const std::string& slot, Type type, int count, const std::string& vector) {
  out_.line("store {} {}, ptr {}, align 64", name_of(type, count), vector, slot);
  return slot;
}

std::string LlvmMemory::lane_of(const std::string& slot, Type type, const std::string& lane) {
  return out_.let("load {}, ptr {}", name_of(type),
                  out_.let("getelementptr {}, ptr {}, i64 {}", name_of(type), slot, lane));
}

void LlvmMemory::for_each_lane(int count, int unroll, const std::function<void(const std::string&)>& step) {
  const std::string counter = out_.stack_slot("i64");
  const std::string head = out_.new_label();
  const std::string done = out_.new_label();
  out_.line("store i64 0, ptr {}", counter);
  out_.line("br label %{}", head);
  out_.start_block(head);
  const std::string first = out_.let("load i64, ptr {}", counter);
  for (int i = 0; i < unroll; ++i) step(out_.let("add i64 {}, {}", first, i));
  const std::string next = out_.let("add i64 {}, {}", first, unroll);
  out_.line("store i64 {}, ptr {}", next, counter);
  out_.line("br i1 {}, label %{}, label %{}", out_.let("icmp slt i64 {}, {}", next, count), head, done);
  out_.start_block(done);
}

std::string LlvmMemory::gather(const Instruction& access, int count) {
  const std::string type = name_of(access.type);
  spill(index_slot_, index_, count, indices_or_zero(access, count));
  for_each_lane(count, out_.forms[access.a].consecutive ? 1 : std::min(count, 4), [&](const std::string& lane) {
    const std::string element = out_.let("load {}, ptr {}", type, pointer(access, lane_of(index_slot_, index_, lane)));
    out_.line("store {} {}, ptr {}", type, element,
              out_.let("getelementptr {}, ptr {}, i64 {}", type, value_slot_, lane));
  });
  return out_.let("load {}, ptr {}, align 64", name_of(access.type, count), value_slot_);
}

/// The processor's own prefetcher stops at each page, and a long kernel leaves it no room to run ahead.
void LlvmMemory::prefetch(const std::string& address, int distance) {
  // For reading, into the second-level cache, of data.
  out_.intrinsic("prefetch.p0", "void",
                 {{"ptr", out_.let("getelementptr i8, ptr {}, i64 {}", address, distance)},
                  {"i32", "0"},
                  {"i32", "2"},
                  {"i32", "1"}});
}

void LlvmMemory::prefetch(Id id) {
  const Instruction& access = out_.program[id];
  if (const int count = out_.forms[access.a].count; !out_.forms[access.a].consecutive) {
    if (count == 1 || out_.program.group == 0) return;
    spill(index_slot_, index_, count, out_.get(access.a, count));
    for (int lane = 0; lane < count; ++lane)
      prefetch(pointer(access, lane_of(index_slot_, index_, std::to_string(lane))), 0);
    return;
  }
  const std::string address = pointer(access, out_.get(access.a, 1));
  for (int line = 0; line < out_.width * ir::byte_width(access.type); line += line_bytes) prefetch(address, line);
}

void LlvmMemory::prefetch_page(const std::string& address, int bytes) {
  if (out_.program.group != 0 && out_.program.team == 1 && !host_target().prefetches_in_tiles) return;
  for (int line = 0; line < bytes; line += line_bytes) prefetch(address, page_bytes + line);
}

std::string LlvmMemory::load_part(const Instruction& access, int count) {
  const Id even = access.count == 1 ? access.a : out_.program[access.a].a;
  const Id pair = out_.program[even].a;
  // A position that is subtracted from a common one runs backwards.
  const Instruction& position = out_.program[pair];
  const bool descends =
      position.op == ir::Op::sub && out_.forms[position.a].uniform() && out_.forms[position.b].consecutive;
  const std::string start = pointer(access, out_.get(even, 1));
  const std::string first =
      descends ? out_.let("getelementptr {}, ptr {}, i64 {}", name_of(access.type), start, 2 - 2 * count) : start;
  if (access.count == 1 && out_.forms[pair].consecutive) prefetch_page(first, 2 * count * ir::byte_width(access.type));
  std::vector<int> lanes(count);
  for (int lane = 0; lane < count; ++lane) lanes[lane] = 2 * (descends ? count - 1 - lane : lane) + access.count - 1;
  const auto whole = [&] {
    const std::string pairs =
        out_.let("load {}, ptr {}, align {}", name_of(access.type, 2 * count), first, ir::byte_width(access.type));
    return out_.shuffle(pairs, "undef", access.type, 2 * count, lanes);
  };
  if (out_.steps[pair] != 0) return gather(access, count);
  return either(is_plain(descends ? position.b : pair, access.b, count), name_of(access.type, count), whole,
                [&] { return gather(access, count); });
}

std::string LlvmMemory::load(Id id) {
  const Instruction& access = out_.program[id];
  if (copied_.contains(id)) return {};
  if (access.c != ir::no_value) return narrowed(id, load_near(access));
  const int count = out_.forms[id].count;
  const std::string type = name_of(access.type, count);
  const auto plain = [&](const std::string& index) {
    return out_.let("load {}, ptr {}, align {}", type, pointer(access, index), ir::byte_width(access.type));
  };
  if (count == 1) {
    if (access.b == ir::no_value) return plain(out_.get(access.a, 1));
    const int lanes = out_.forms[access.b].count;
    const std::string wanted = out_.any(lane_mask(access.b, lanes), lanes);
    return plain(out_.let("select i1 {0}, {1} {2}, {1} 0", wanted, name_of(index_), out_.get(access.a, 1)));
  }
  if (access.count != 0 && out_.forms[access.a].count > 1) return load_part(access, count);
  if (out_.forms[access.a].consecutive && out_.program.buffers[access.immediate].local == 0)
    prefetch_page(pointer(access, out_.get(access.a, 1)), count * ir::byte_width(access.type));
  const bool can_mask = out_.forms[access.a].consecutive && has_masked_access(access.type);
  const auto masked = [&] {
    if (!can_mask) return gather(access, count);
    return out_.intrinsic(fmt::format("masked.load.{}.p0", LlvmValues::mangled(access.type, count)), type,
                          {{"ptr", pointer(access, out_.get(access.a, 1))},
                           {"i32", "1"},
                           {name_of(Type::b1, count), lane_mask(access.b, count)},
                           {type, "zeroinitializer"}});
  };
  // One masked register costs less than the test for whether its mask is needed.
  if (can_mask && access.b != ir::no_value && count * ir::byte_width(access.type) == host_target().vector_bytes)
    return masked();
  // A concatenation's other pieces lie far outside their buffers, where even a load of no lanes takes very long.
  const auto partly = [&] {
    if (access.b == ir::no_value) return masked();
    const int lanes = out_.forms[access.b].count;
    return either(out_.any(out_.get(access.b, lanes), lanes), type, masked,
                  [] { return std::string("zeroinitializer"); });
  };
  const int step = out_.steps[access.a];
  if (step != 0 && is_only_widened(id)) {
    const std::string wide = name_of(Type::i32, count);
    const auto whole = [&] { return load_wide_channel(access, step); };
    return narrowed(id, either(is_plain(access.a, access.b, count), wide, whole,
                               [&] { return out_.let("zext {} {} to {}", type, partly(), wide); }));
  }
  const auto whole = [&] { return step != 0 ? load_channel(access, step) : plain(out_.get(access.a, 1)); };
  return either(is_plain(access.a, access.b, count), type, whole, partly);
}

/// Swaps the off-diagonal blocks of a square of vectors, from the largest blocks to single lanes.
void LlvmMemory::transpose(std::vector<std::string>& rows, Type type) {
  const int side = static_cast<int>(rows.size());
  for (int size = side / 2; size >= 1; size /= 2) {
    std::vector<int> low(side);
    std::vector<int> high(side);
    for (int lane = 0; lane < side; ++lane) {
      low[lane] = (lane & size) == 0 ? lane : side + lane - size;
      high[lane] = low[lane] + size;
    }
    for (int row = 0; row < side; ++row) {
      if ((row & size) != 0) continue;
      const std::string first = rows[row];
      rows[row] = out_.shuffle(first, rows[row + size], type, side, low);
      rows[row + size] = out_.shuffle(first, rows[row + size], type, side, high);
    }
  }
}

/// A run of up to 8 bytes is one integer in each lane, whose parts are shifted out.
std::vector<std::string> LlvmMemory::load_short_run(const Instruction& access, int count) {
  const int bits = ir::bit_width(access.type);
  const Type whole = access.count * bits == 64 ? Type::u64 : access.count * bits == 32 ? Type::u32 : Type::u16;
  std::string runs = "undef";
  // Where the 64 bits of a lane go, so that the words can be parted without crossing between halves of registers.
  const bool swaps = whole == Type::u64 && count >= 8 && host_target().shuffles_in_halves;
  const auto place = [&](int lane) { return swaps ? (lane & ~6) | (lane >> 1 & 2) | (lane << 1 & 4) : lane; };
  for (int first = 0; first < count; first += 2) {
    // LLVM would otherwise take each index out of its register, which is slower.
    std::array<std::string, 2> indices;
    for (int i = 0; i < 2; ++i)
      indices[i] = out_.let("load volatile {}, ptr {}", name_of(index_),
                            out_.let("getelementptr {}, ptr {}, i64 {}", name_of(index_), index_slot_, first + i));
    for (int i = 0; i < 2; ++i)
      runs =
          out_.let("insertelement {} {}, {} {}, i32 {}", name_of(whole, count), runs, name_of(whole),
                   out_.let("load {}, ptr {}, align 1", name_of(whole), pointer(access, indices[i])), place(first + i));
  }
  const Type word = whole == Type::u64 ? Type::u32 : whole;
  const std::string words = name_of(word, count);
  std::vector<std::string> elements;
  for (int first = 0; first < access.count * bits; first += bits) {
    std::string part = runs;
    if (whole != word) {
      std::vector<int> lanes(count);
      for (int lane = 0; lane < count; ++lane) lanes[lane] = 2 * place(lane) + first / 32;
      part = out_.shuffle(out_.let("bitcast {} {} to {}", name_of(whole, count), runs, name_of(word, 2 * count)),
                          "undef", word, 2 * count, lanes);
    }
    part = out_.let("lshr {} {}, {}", words, part, LlvmValues::constant(word, first % 32, count));
    elements.push_back(
        out_.let("{} {} {} to {}", bits == 32 ? "bitcast" : "trunc", words, part, name_of(access.type, count)));
  }
  return elements;
}

std::vector<std::string> LlvmMemory::load_run(Id id) {
  const Instruction& access = out_.program[id];
  const int count = out_.forms[id].count;
  const int side =
      std::min({count, static_cast<int>(access.count), host_target().vector_bytes / ir::byte_width(access.type)});
  spill(index_slot_, index_, count, indices_or_zero(access, count));
  if (count > 1 && access.count * ir::byte_width(access.type) <= 8) return load_short_run(access, count);

  std::vector<std::vector<std::string>> pieces(access.count);
  for (int first_lane = 0; first_lane < count; first_lane += side) {
    for (int first = 0; first < access.count; first += side) {
      std::vector<std::string> square;
      for (int lane = first_lane; lane < first_lane + side; ++lane) {
        const std::string start = pointer(access, lane_of(index_slot_, index_, std::to_string(lane)));
        const std::string address = out_.let("getelementptr {}, ptr {}, i64 {}", name_of(access.type), start, first);
        if (out_.program.transposes && first == 0) prefetch(start, 4 * line_bytes);
        square.push_back(
            out_.let("load {}, ptr {}, align {}", name_of(access.type, side), address, ir::byte_width(access.type)));
      }
      transpose(square, access.type);
      for (int i = 0; i < side; ++i) pieces[first + i].push_back(square[i]);
    }
  }

  std::vector<std::string> elements(pieces.size());
  std::ranges::transform(pieces, elements.begin(), [&](const auto& parts) { return joined(parts, access.type, side); });
  return elements;
}

std::string LlvmMemory::joined(std::vector<std::string> parts, Type type, int lanes) {
  for (; parts.size() > 1; lanes *= 2) {
    std::vector<int> both(std::size_t{2} * lanes);
    std::iota(both.begin(), both.end(), 0);
    for (std::size_t i = 0; i < parts.size() / 2; ++i)
      parts[i] = out_.shuffle(parts[2 * i], parts[2 * i + 1], type, lanes, both);
    parts.resize(parts.size() / 2);
  }
  return parts[0];
}

/// Going from one set bit to the next costs one unforeseen branch a group, not one a lane.
void LlvmMemory::for_each_set(const std::string& mask, const std::function<void(const std::string&)>& step) {
  const std::string type = fmt::format("i{}", out_.width);
  const std::string slot = out_.stack_slot(type);
  const std::array labels{out_.new_label(), out_.new_label(), out_.new_label()};
  out_.line("store {} {}, ptr {}", type, out_.let("bitcast {} {} to {}", name_of(Type::b1, out_.width), mask, type),
            slot);
  out_.line("br label %{}", labels[0]);
  out_.start_block(labels[0]);
  const std::string left = out_.let("load {}, ptr {}", type, slot);
  out_.line("br i1 {}, label %{}, label %{}", out_.let("icmp ne {} {}, 0", type, left), labels[1], labels[2]);
  out_.start_block(labels[1]);
  const std::string lane = out_.intrinsic("cttz." + type, type, {{type, left}, {"i1", "true"}});
  step(out_.let("zext i8 {} to i64", out_.let("{} {} {} to i8",
                                              out_.width > 8   ? "trunc"
                                              : out_.width < 8 ? "zext"
                                                               : "bitcast",
                                              type, lane)));
  out_.line("store {} {}, ptr {}", type, out_.let("and {} {}, {}", type, left, out_.let("sub {} {}, 1", type, left)),
            slot);
  out_.line("br label %{}", labels[0]);
  out_.start_block(labels[2]);
}

void LlvmMemory::scatter(const Instruction& access, const std::string& values) {
  const int count = out_.width;
  spill(index_slot_, index_, count, out_.get(access.a, count));
  spill(value_slot_, access.type, count, values);
  const auto write = [&](const std::string& lane) {
    const std::string address = pointer(access, lane_of(index_slot_, index_, lane));
    std::string value =
        out_.forms[access.b].uniform() ? out_.get(access.b, 1) : lane_of(value_slot_, access.type, lane);
    if (access.op == ir::Op::atomic_add && out_.program.buffers[access.immediate].local != 0) {
      value = out_.let("add i32 {}, {}", out_.let("load i32, ptr {}", address), value);
    } else if (access.op != ir::Op::store) {
      const std::string old = out_.let("atomicrmw {} ptr {}, i32 {} monotonic",
                                       access.op <= ir::Op::fetch_add ? "add" : "max", address, value);
      if (access.op == ir::Op::fetch_add || access.op == ir::Op::fetch_max)
        out_.line("store i32 {}, ptr {}", old, out_.let("getelementptr i32, ptr {}, i64 {}", value_slot_, lane));
      return;
    }
    out_.line("store {} {}, ptr {}", name_of(access.type), value, address);
  };
  if (access.c == ir::no_value && is_always_whole(out_.program)) return for_each_lane(count, std::min(count, 8), write);
  for_each_set(lane_mask(access.c, count), write);
}

std::string LlvmMemory::fetch(Id id) {
  scatter(out_.program[id]);
  return out_.let("load {}, ptr {}, align 64", name_of(Type::i32, out_.width), value_slot_);
}

/// An ordinary store reads its cache line first, which costs a large result a third of the memory bus or more.
void LlvmMemory::store_whole(const Instruction& access, const std::string& vector, int count, bool consecutive,
                             int offset) {
  const std::string address = out_.let("getelementptr {}, ptr {}, i64 {}", name_of(access.type),
                                       pointer(access, out_.get(access.a, 1)), offset);
  const std::string value = fmt::format("{} {}", name_of(access.type, count), vector);
  const int alignment = std::min(host_target().vector_bytes, count * ir::byte_width(access.type));
  const auto store = [&](int bytes, const char* hint) {
    out_.line("store {}, ptr {}, align {}{}", value, address, bytes, hint);
    return "";
  };
  // Parts of several lines at once would each go to memory alone, at a third of the speed.
  const auto is_sibling = [&](const Instruction& it) {
    return it.op == ir::Op::store && it.immediate == access.immediate && it.count == access.count;
  };
  const bool splits_lines =
      count * ir::byte_width(access.type) < line_bytes && std::ranges::count_if(out_.program.code, is_sibling) > 1;
  if (alignment < 16 || splits_lines || out_.program.buffers[access.immediate].local != 0 || !consecutive) {
    store(ir::byte_width(access.type), "");
    return;
  }
  const auto cached = [&] {
    if (host_target().most_threads_to_prefetch_stores != 0 && out_.program.strip == 0 && !out_.program.transposes) {
      for (int line = 0; line < count * ir::byte_width(access.type); line += line_bytes)
        prefetch(address, page_bytes / 4 + line);
    }
    return store(ir::byte_width(access.type), "");
  };
  const std::string excess = out_.let("and i64 {}, {}", out_.let("ptrtoint ptr {} to i64", address), alignment - 1);
  const std::string streams = out_.let("and i1 %stream, {}", out_.let("icmp eq i64 {}, 0", excess));
  either(out_.let("xor i1 {}, true", streams), "", cached, [&] { return store(alignment, ", !nontemporal !1"); });
}

void LlvmMemory::store_pair(const Instruction& first, const Instruction& second) {
  const int count = out_.width;
  const Id pair = out_.program[first.a].a;
  std::vector<int> lanes(std::size_t{2} * count);
  for (int lane = 0; lane < 2 * count; ++lane) lanes[lane] = lane / 2 + lane % 2 * count;
  const auto whole = [&] {
    const std::string real = out_.get(first.b, count);
    const std::string pairs = out_.shuffle(real, out_.get(second.b, count), first.type, count, lanes);
    return store_whole(first, pairs, 2 * count, out_.forms[pair].consecutive), "";
  };
  if (out_.steps[pair] != 0) return scatter(first), scatter(second);
  either(is_plain(pair, first.c, count), "", whole, [&] { return scatter(first), scatter(second), ""; });
}

void LlvmMemory::store(Id id) {
  const Instruction& access = out_.program[id];
  const ir::LaneForm index = out_.forms[access.a];
  if (access.op == ir::Op::store && index.uniform() && access.c == ir::no_value) {
    const std::string value = out_.get(access.b, 1);
    return out_.line("store {} {}, ptr {}", name_of(access.type), value, pointer(access, out_.get(access.a, 1)));
  }
  if (access.op != ir::Op::store || index.uniform()) return scatter(access);
  if (access.count == 1) return;
  if (access.count == 2) return store_pair(out_.program[id - 1], access);
  if (channels_.contains(id)) return id == channels_[id].back() ? store_channels(channels_[id]) : void();
  if (out_.steps[access.a] != 0) return scatter(access);
  const int count = out_.width;
  either(
      is_plain(access.a, access.c, count), "",
      [&] { return store_whole(access, out_.get(access.b, count), count, index.consecutive), ""; },
      [&] {
        if (!index.consecutive || !has_masked_access(access.type)) return scatter(access), std::string();
        return out_.intrinsic(fmt::format("masked.store.{}.p0", LlvmValues::mangled(access.type, count)), "void",
                              {{name_of(access.type, count), out_.get(access.b, count)},
                               {"ptr", pointer(access, out_.get(access.a, 1))},
                               {"i32", "1"},
                               {name_of(Type::b1, count), lane_mask(access.c, count)}});
      });
}

}  // namespace isobit::backend::cpu
