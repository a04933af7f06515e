#include "backend/cpu/llvm_printer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "backend/cpu/llvm_memory.hpp"
#include "backend/cpu/llvm_values.hpp"
#include "backend/cpu/target.hpp"
#include "core/check.hpp"

namespace isobit::backend::cpu {
namespace {

using ir::Id;
using ir::Instruction;
using ir::Op;
using ir::Type;

const char* conversion(Type from, Type to) {
  if (ir::is_float(from) && ir::is_float(to)) return to == Type::f64 ? "fpext" : "fptrunc";
  if (ir::is_float(from)) return ir::is_signed(to) ? "fptosi" : "fptoui";
  if (ir::is_float(to)) return ir::is_signed(from) ? "sitofp" : "uitofp";
  if (ir::bit_width(to) == ir::bit_width(from)) return "bitcast";
  return ir::bit_width(to) < ir::bit_width(from) ? "trunc" : ir::is_signed(from) ? "sext" : "zext";
}

std::vector<int> numbers_from(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class Printer {
 public:
  explicit Printer(const ir::Program& program)
      : program_(program), out_(program, choose_width(program)), memory_(out_), index_(name_of(program.index_type)) {}

  std::string print() {
    for (std::size_t i = 0; i < program_.buffers.size(); ++i) {
      if (const ir::BufferSlot& slot = program_.buffers[i]; slot.local != 0) {
        out_.line("%buffer{} = alloca [{} x {}], align 64", i, slot.local, name_of(slot.element));
      } else {
        out_.line("%buffer{} = load ptr, ptr {}", i, out_.let("getelementptr ptr, ptr %buffers, i64 {}", i));
      }
    }
    for (Id id = 0; id < program_.size(); ++id) {
      if (program_[id].op == Op::parameter) out_.names[id] = word("%words", program_[id].immediate, program_[id].type);
    }

    std::array<std::string, 4> bounds;
    for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i] = word("%block", i, program_.index_type);

    y_ = open_loop(bounds[2], bounds[3], 1);
    // A team starts at 0. Knowing that turns what depends on a lane's number into constants.
    x_ = program_.team > 1 ? "0" : open_loop(bounds[0], bounds[1], out_.width);
    const std::string left = out_.intrinsic(
        "smin." + index_, index_,
        {{index_, out_.let("sub {} {}, {}", index_, bounds[1], x_)}, {index_, std::to_string(out_.width)}});
    out_.line("%left = {} {} {} to i32", conversion(program_.index_type, Type::i32), index_, left);
    out_.line("%whole = icmp eq i32 %left, {}", out_.width);
    std::vector<bool> pinned(program_.code.size());
    for (Id id = 0; id < program_.size(); ++id) {
      const Instruction& it = program_[id];
      if (it.op == Op::store && program_.group != 0 && ir::is_arithmetic(program_[it.b].op) && !memory_.is_joined(id))
        pinned[it.b] = true;
    }
    for (Id id = 0; id < program_.size(); ++id) {
      if (program_[id].op > Op::parameter) out_.set(id, instruction(id));
      if (pinned[id]) pin(id);
      if (ends_two_steps(id)) keep_abreast(id);
    }
    while (!regions_.empty()) close_region();

    return fmt::format(R"(target triple = "{}"
define void @kernel(ptr %buffers, ptr %words, ptr %block, i1 zeroext %stream) nounwind {{
entry:
{}{}  br i1 %stream, label %flush, label %done
flush:
  {}
  br label %done
done:
  ret void
}}
{}{}
!0 = !{{!"branch_weights", i32 64, i32 1}}
!1 = !{{i32 1}}
)",
                       host_target().triple, out_.stack, out_.body, host_target().fence, out_.declarations,
                       host_target().fence_declaration);
  }

 private:
  /// A loop or a branch. A branch has no counter.
  struct Region {
    std::string exit;
    std::string head = {};
    std::string slot = {};
    std::string counter = {};
    std::string end = {};
    int step = 1;
  };

  std::string word(const char* array, std::uint64_t position, Type type) {
    return out_.let("load {}, ptr {}", name_of(type), out_.let("getelementptr i64, ptr {}, i64 {}", array, position));
  }

  /// LLVM would move all the work for each result of a tile down to its store, and spill whatever the results share.
  void pin(Id id) {
    const int count = out_.forms[id].count;
    const std::string type = name_of(program_[id].type, count);
    out_.line("store volatile {} {}, ptr {}", type, out_.get(id, count), out_.stack_slot(type));
  }

  /// Whether this is the second step of a chain of FMAs since it was last kept abreast.
  bool ends_two_steps(Id id) {
    const Instruction& it = program_[id];
    if (it.op != Op::fma) return false;
    // A tile's sums are interleaved as they are.
    const bool is_second = starts_chain_[it.a] || starts_chain_[it.b] || (program_.group == 0 && starts_chain_[it.c]);
    starts_chain_[id] = !is_second;
    return is_second;
  }

  /// LLVM would finish a polynomial in one register of a value before it starts on the next, and each step would wait
  /// for the one before. An empty piece of assembly that takes and gives all the registers keeps them in step.
  void keep_abreast(Id id) {
    const Type type = program_[id].type;
    const int lanes = host_target().vector_bytes / ir::byte_width(type);
    const int count = out_.forms[id].count;
    if (host_target().register_constraint.empty() || count <= lanes) return;
    const std::string part = name_of(type, lanes);
    std::vector<std::string> parts;
    std::vector<std::string> constraints(count / lanes, fmt::format("={}", host_target().register_constraint));
    for (int i = 0; i < count / lanes; ++i) {
      parts.push_back(part + ' ' + out_.shuffle(out_.names[id], "undef", type, count, numbers_from(i * lanes, lanes)));
      constraints.push_back(std::to_string(i));
    }
    const std::string all = fmt::format("{{{}}}", fmt::join(std::vector(parts.size(), part), ", "));
    const std::string tied = out_.let(R"(call {} asm "", "{}"({}) nounwind readnone)", all, fmt::join(constraints, ","),
                                      fmt::join(parts, ", "));
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = out_.let("extractvalue {} {}, {}", all, tied, i);
    for (int held = lanes; held < count; held *= 2) {
      for (std::size_t i = 0; i < static_cast<std::size_t>(count / held / 2); ++i)
        parts[i] = out_.shuffle(parts[2 * i], parts[2 * i + 1], type, held, numbers_from(0, 2 * held));
    }
    out_.names[id] = parts[0];
  }

  std::string open_loop(const std::string& begin, const std::string& end, int step) {
    Region loop{
        .exit = out_.new_label(), .head = out_.new_label(), .slot = out_.stack_slot(index_), .end = end, .step = step};
    continue_loop(loop, begin);
    out_.start_block(loop.head);
    loop.counter = out_.let("load {}, ptr {}", index_, loop.slot);
    return regions_.emplace_back(loop).counter;
  }

  void continue_loop(const Region& loop, const std::string& counter) {
    out_.line("store {} {}, ptr {}", index_, counter, loop.slot);
    out_.branch_likely(out_.let("icmp slt {} {}, {}", index_, counter, loop.end), loop.head, loop.exit);
  }

  void close_region() {
    const Region region = regions_.back();
    regions_.pop_back();
    if (region.counter.empty()) {
      out_.line("br label %{}", region.exit);
    } else {
      continue_loop(region, out_.let("add nsw {} {}, {}", index_, region.counter, region.step));
    }
    out_.start_block(region.exit);
  }

  /// Goes on if `condition` holds in some lane, and otherwise to the end of the innermost region.
  void leave_unless(Id condition, bool usual = false) {
    const int count = out_.forms[condition].count;
    const std::string onward = out_.new_label();
    const std::string holds = out_.any(out_.get(condition, count), count);
    if (usual) {
      out_.branch_likely(holds, onward, regions_.back().exit);
    } else {
      out_.branch_likely(out_.let("xor i1 {}, true", holds), regions_.back().exit, onward);
    }
    out_.start_block(onward);
  }

  void assign(Id variable, Id value) {
    const int count = out_.forms[variable].count;
    out_.line("store {} {}, ptr {}", name_of(program_[variable].type, count), out_.get(value, count),
              out_.names[variable]);
  }

  std::string instruction(Id id) {
    const Instruction& it = program_[id];
    const int count = out_.forms[id].count;
    switch (it.op) {
      case Op::lane_x: return x_;
      case Op::lane_y: return y_;
      case Op::load: return memory_.load(id);
      case Op::load_run: runs_[id] = memory_.load_run(id); break;
      case Op::pick: return runs_[it.a][it.immediate];
      case Op::store:
      case Op::atomic_add:
      case Op::atomic_max: memory_.store(id); break;
      case Op::fetch_add:
      case Op::fetch_max: return memory_.fetch(id);
      case Op::prefetch: memory_.prefetch(id); break;
      case Op::barrier: break;
      case Op::variable:
        out_.names[id] = out_.stack_slot(name_of(it.type, count));
        assign(id, it.a);
        return out_.names[id];
      case Op::read: return out_.let("load {}, ptr {}", name_of(it.type, count), out_.names[it.a]);
      case Op::assign: assign(it.a, it.b); break;
      case Op::loop: return open_loop("0", out_.get(it.a, 1), 1);
      case Op::exit_unless: leave_unless(it.a); break;
      case Op::branch:
        regions_.push_back({.exit = out_.new_label()});
        leave_unless(it.a, it.count != 0);
        break;
      case Op::end: close_region(); break;
      case Op::lower_half:
      case Op::upper_half:
      case Op::partner:
      case Op::slide: return shuffle(it, count);
      case Op::permute: return permute(it);
      default: return arithmetic(it, out_.steps[id] != 0 ? 1 : count);
    }
    return {};
  }

  std::string shuffle(const Instruction& it, int count) {
    std::vector<int> lanes(count);
    if (it.op == Op::partner) {
      const int held = out_.forms[it.a].consecutive ? out_.width : out_.forms[it.a].count;
      if (held == 1) return out_.get(it.a, 1);
      for (int i = 0; i < count; ++i)
        lanes[i] = ((i * out_.width / count & ~it.count) | (it.immediate != 0 ? it.count : 0)) * held / out_.width;
      return out_.shuffle(out_.get(it.a, held), "undef", it.type, held, lanes);
    }
    std::iota(lanes.begin(), lanes.end(), it.op == Op::lower_half ? 0 : it.op == Op::upper_half ? count : it.count);
    if (it.op == Op::slide) return out_.shuffle(out_.get(it.a, count), out_.get(it.b, count), it.type, count, lanes);
    return out_.shuffle(out_.get(it.a, 2 * count), "undef", it.type, 2 * count, lanes);
  }

  /// The processor's own permutation of one register. Without one for 64 bits, a lane moves as two halves.
  std::string permute_register(const Instruction& it) {
    const int count = out_.width;
    const bool is_wide = ir::byte_width(it.type) == 8;
    const bool in_halves = is_wide && host_target().permutations[1].empty();
    const Type index = is_wide ? Type::i64 : Type::i32;
    const Type given = program_[it.b].type;
    std::string lanes = out_.let("{} {} {} to {}", conversion(given, index), name_of(given, count),
                                 out_.get(it.b, count), name_of(index, count));
    if (in_halves) {
      const auto with = [&](const char* operation, std::uint64_t bits) {
        lanes =
            out_.let("{} {} {}, {}", operation, name_of(index, count), lanes, LlvmValues::constant(index, bits, count));
      };
      with("and", count - 1);
      with("mul", 0x200000002);
      with("or", 0x100000000);
    }
    const bool moves_64 = is_wide && !in_halves;
    const int parts = in_halves ? 2 * count : count;
    const std::string type = name_of(it.type, count);
    const std::string moved = name_of(moves_64 ? Type::f64 : Type::f32, parts);
    const std::string numbers = name_of(moves_64 ? Type::i64 : Type::i32, parts);
    const std::string source = out_.let("bitcast {} {} to {}", type, out_.get(it.a, count), moved);
    lanes = out_.let("bitcast {} {} to {}", name_of(index, count), lanes, numbers);
    const std::string result = out_.intrinsic(std::string(host_target().permutations[moves_64 ? 1 : 0]), moved,
                                              {{moved, source}, {numbers, lanes}});
    return out_.let("bitcast {} {} to {}", moved, result, type);
  }

  /// Where one byte shuffle spans the register, a lane moves as its bytes.
  std::string permute_bytes(const Instruction& it) {
    const int count = out_.width;
    const int size = ir::byte_width(it.type);
    const Type index = ir::signed_type(it.type);
    const Type given = program_[it.b].type;
    std::string lanes = out_.let("{} {} {} to {}", conversion(given, index), name_of(given, count),
                                 out_.get(it.b, count), name_of(index, count));
    const auto with = [&](const char* operation, std::uint64_t bits) {
      lanes = out_.let("{} {} {}, {}", operation, name_of(index, count), lanes,
                       LlvmValues::constant(index, bits & ~std::uint64_t{0} >> (64 - 8 * size), count));
    };
    with("and", count - 1);
    with("mul", 0x0101010101010101 * size);
    with("or", 0x0706050403020100);
    const std::string type = name_of(it.type, count);
    const std::string bytes = name_of(Type::u8, count * size);
    const std::string source = out_.let("bitcast {} {} to {}", type, out_.get(it.a, count), bytes);
    lanes = out_.let("bitcast {} {} to {}", name_of(index, count), lanes, bytes);
    const std::string result =
        out_.intrinsic(std::string(host_target().byte_shuffle), bytes, {{bytes, source}, {bytes, lanes}});
    return out_.let("bitcast {} {} to {}", bytes, result, type);
  }

  /// LLVM has no variable shuffle. It finds the processor's own in this long form only at times.
  std::string permute(const Instruction& it) {
    const int count = out_.width;
    if (!host_target().permutations[0].empty() && ir::byte_width(it.type) >= 4 &&
        count * ir::byte_width(it.type) == host_target().vector_bytes)
      return permute_register(it);
    if (host_target().byte_shuffle_bytes == ir::near_bytes && it.type != Type::b1 &&
        count * ir::byte_width(it.type) == ir::near_bytes)
      return permute_bytes(it);
    const Type index = program_[it.b].type;
    const std::string type = name_of(it.type, count);
    const std::string source = out_.get(it.a, count);
    const std::string lanes = out_.let("and {} {}, {}", name_of(index, count), out_.get(it.b, count),
                                       LlvmValues::constant(index, count - 1, count));
    std::string result = "undef";
    for (int i = 0; i < count; ++i) {
      const std::string lane = out_.let("extractelement {} {}, i32 {}", name_of(index, count), lanes, i);
      const std::string element = out_.let("extractelement {} {}, {} {}", type, source, name_of(index), lane);
      result = out_.let("insertelement {} {}, {} {}, i32 {}", type, result, name_of(it.type), element, i);
    }
    return result;
  }

  /// The condition of a select. Outside a loop LLVM keeps a uniform one as bytes, and widens them at each use.
  std::string condition(const Instruction& it, int count) {
    if (count == 1 || !out_.forms[it.a].uniform() || it.type == Type::b1) return out_.get(it.a, count);
    const Type mask = ir::signed_type(it.type);
    const std::string all = out_.splat(out_.let("sext i1 {} to {}", out_.get(it.a, 1), name_of(mask)), mask, count);
    return out_.let("icmp slt {} {}, zeroinitializer", name_of(mask, count), all);
  }

  /// The instruction for one integer rounds once.
  std::string convert_each_lane(const Instruction& it, const std::string& integers, int count) {
    const Type source = program_[it.a].type;
    std::string result = "undef";
    for (int i = 0; i < count; ++i) {
      const std::string real = out_.let("{} {} {} to {}", conversion(source, it.type), name_of(source),
                                        out_.shuffle(integers, "undef", source, count, {i}), name_of(it.type));
      result =
          out_.let("insertelement {} {}, {} {}, i32 {}", name_of(it.type, count), result, name_of(it.type), real, i);
    }
    return result;
  }

  /// LLVM finds no minimum or maximum in a selection between the bits of two floats.
  std::string select_bits(const Instruction& it, const std::string& chosen, const std::string& other, int count) {
    const std::string type = name_of(it.type, count);
    const std::string bits = name_of(ir::signed_type(it.type), count);
    const std::string first = out_.let("bitcast {} {} to {}", type, chosen, bits);
    const std::string second = out_.let("bitcast {} {} to {}", type, other, bits);
    return out_.let("bitcast {} {} to {}", bits,
                    out_.let("select {0} {1}, {2} {3}, {2} {4}", name_of(Type::b1, count), condition(it, count), bits,
                             first, second),
                    type);
  }

  std::string arithmetic(const Instruction& it, int count) {
    const Type source = program_[it.a].type;
    const std::string type = name_of(source, count);
    const std::string result = name_of(it.type, count);
    const std::string a = out_.get(it.a, count);
    const std::string b = it.b == ir::no_value ? "" : out_.get(it.b, count);
    const std::string c = it.c == ir::no_value ? "" : out_.get(it.c, count);
    const auto by_type = [&](const char* real, const char* with_sign, const char* without) {
      return ir::is_float(source) ? real : ir::is_signed(source) ? with_sign : without;
    };
    const auto binary = [&](const char* name) { return out_.let("{} {} {}, {}", name, type, a, b); };
    const auto call = [&](const char* name, const std::vector<std::pair<std::string, std::string>>& arguments) {
      return out_.intrinsic(fmt::format("{}.{}", name, LlvmValues::mangled(source, count)), type, arguments);
    };
    const auto vector_of = [&](const std::string& element) {
      return count == 1 ? element : fmt::format("<{} x {}>", count, element);
    };

    switch (it.op) {
      case Op::add: return binary(by_type("fadd", "add", "add"));
      case Op::sub: return binary(by_type("fsub", "sub", "sub"));
      case Op::mul: return binary(by_type("fmul", "mul", "mul"));
      case Op::div: {
        if (ir::is_float(source) || ir::bit_width(source) == 64 || count == 1 || program_[it.b].op == Op::constant)
          return binary(by_type("fdiv", "sdiv", "udiv"));
        // There is no vector division of integers. A float with more bits than they have truncates to the same
        // quotient.
        const Type real = ir::bit_width(source) <= 16 ? Type::f32 : Type::f64;
        const auto widened = [&](const std::string& x) {
          return out_.let("{} {} {} to {}", conversion(source, real), type, x, name_of(real, count));
        };
        const std::string dividend = widened(a);
        const std::string quotient = out_.let("fdiv {} {}, {}", name_of(real, count), dividend, widened(b));
        return out_.let("{} {} {} to {}", conversion(real, source), name_of(real, count), quotient, type);
      }
      case Op::bit_and: return binary("and");
      case Op::bit_or: return binary("or");
      case Op::bit_xor: return binary("xor");
      case Op::shl: return binary("shl");
      case Op::shr: return binary(by_type("", "ashr", "lshr"));
      case Op::eq: return binary(by_type("fcmp oeq", "icmp eq", "icmp eq"));
      case Op::ne: return binary(by_type("fcmp une", "icmp ne", "icmp ne"));
      case Op::lt: return binary(by_type("fcmp olt", "icmp slt", "icmp ult"));
      case Op::le: return binary(by_type("fcmp ole", "icmp sle", "icmp ule"));
      case Op::neg: return out_.let("fneg {} {}", type, a);
      case Op::abs: return call("fabs", {{type, a}});
      case Op::sqrt: return call("sqrt", {{type, a}});
      case Op::floor: return call("floor", {{type, a}});
      case Op::ceil: return call("ceil", {{type, a}});
      case Op::trunc: return call("trunc", {{type, a}});
      case Op::rint: return call("rint", {{type, a}});
      case Op::fma: return call("fma", {{type, a}, {type, b}, {type, c}});
      case Op::min: return call(by_type("", "smin", "umin"), {{type, a}, {type, b}});
      case Op::max: return call(by_type("", "smax", "umax"), {{type, a}, {type, b}});
      case Op::count_ones: return call("ctpop", {{type, a}});
      case Op::leading_zeros: return call("ctlz", {{type, a}, {"i1", "false"}});
      case Op::select:
        if (host_target().misreads_selections && ir::is_float(it.type)) return select_bits(it, b, c, count);
        return out_.let("select {0} {1}, {2} {3}, {2} {4}", type, condition(it, count), result, b, c);
      case Op::convert:
        if (out_.widened.contains(it.a) && ir::byte_width(it.type) == 4)
          return out_.let("{} {} {} to {}", conversion(Type::i32, it.type), name_of(Type::i32, count),
                          out_.widened[it.a], result);
        if (host_target().rounds_long_integers_twice && count > 1 && it.type == Type::f32 &&
            (source == Type::i64 || source == Type::u64))
          return convert_each_lane(it, a, count);
        return out_.let("{} {} {} to {}", conversion(source, it.type), type, a, result);
      case Op::bitcast: return out_.let("bitcast {} {} to {}", type, a, result);
      case Op::to_half:
        return out_.let("bitcast {} {} to {}", vector_of("half"),
                        out_.let("fptrunc {} {} to {}", type, a, vector_of("half")), result);
      case Op::from_half:
        return out_.let("fpext {} {} to {}", vector_of("half"),
                        out_.let("bitcast {} {} to {}", type, a, vector_of("half")), result);
      case Op::dot_pair: {
        const std::string wide = fmt::format("<{} x i32>", 2 * count);
        const auto halves = [&](const std::string& x) {
          return out_.let("sext <{0} x i16> {1} to {2}", 2 * count,
                          out_.let("bitcast {} {} to <{} x i16>", type, x, 2 * count), wide);
        };
        const std::string left = halves(a);
        const std::string products = out_.let("mul {} {}, {}", wide, left, halves(b));
        const auto every_other = [&](int first) {
          std::vector<std::string> lanes(count);
          for (int i = 0; i < count; ++i) lanes[i] = fmt::format("i32 {}", 2 * i + first);
          return out_.let("shufflevector {} {}, {} poison, <{} x i32> <{}>", wide, products, wide, count,
                          fmt::join(lanes, ", "));
        };
        const std::string even = every_other(0);
        return out_.let("bitcast <{} x i32> {} to {}", count,
                        out_.let("add <{} x i32> {}, {}", count, even, every_other(1)), result);
      }
      case Op::mul_high: {
        const std::string element = fmt::format("i{}", 2 * ir::bit_width(source));
        const std::string wide = vector_of(element);
        const std::string wide_a = out_.let("zext {} {} to {}", type, a, wide);
        const std::string product =
            out_.let("mul {} {}, {}", wide, wide_a, out_.let("zext {} {} to {}", type, b, wide));
        const std::string shift = LlvmValues::repeated(element, std::to_string(ir::bit_width(source)), count);
        return out_.let("trunc {} {} to {}", wide, out_.let("lshr {} {}, {}", wide, product, shift), type);
      }
      default: internal_error("an arithmetic instruction");
    }
  }

  const ir::Program& program_;
  LlvmValues out_;
  LlvmMemory memory_;
  std::string index_;
  std::string x_;
  std::string y_;
  std::vector<Region> regions_;
  std::map<Id, std::vector<std::string>> runs_;
  std::vector<bool> starts_chain_ = std::vector<bool>(program_.code.size());
};

}  // namespace

int choose_width(const ir::Program& program) {
  if (program.team > 1) return program.team;
  if (program.group != 0) return program.group;
  const ir::Profile profile = ir::profile(program);
  if (profile.run_bytes != 0) return std::max(16, 64 / profile.widest_memory);
  const int lanes = host_target().vector_bytes /
                    std::max({profile.widest_memory, profile.widest_float, profile.arithmetic > 8 ? 4 : 2});
  // Several vectors at once hide the latency of a chain, until their live values no longer fit the registers.
  // Lanes that share a block of random numbers need four, to fill a register with blocks.
  const int vectors = profile.arithmetic <= 128 || profile.sharing > 1 ? 4 : 2;
  return std::min(program.widest != 0 ? program.widest : max_width, lanes * std::max(vectors, profile.sharing));
}

std::string print_llvm(const ir::Program& program) { return Printer(program).print(); }

}  // namespace isobit::backend::cpu
