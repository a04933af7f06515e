#include "backend/gpu/c_printer.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backend/gpu/c_expression.hpp"
#include "backend/gpu/c_guards.hpp"
#include "backend/gpu/c_layout.hpp"
#include "backend/gpu/c_matrix.hpp"
#include "core/check.hpp"
#include "ir/lanes.hpp"
#include "ir/text.hpp"

namespace isobit::backend::gpu {
namespace {

using ir::Id;
using ir::Instruction;
using ir::Op;
using ir::Type;
using ir::type_name;

/// The loads to prefetch for later threads. A thread that computes has no load in flight, so a function such as `cos`
/// would leave the memory idle. Many streams would crowd the cache, and 64-bit arithmetic is the limit anyway.
std::vector<Id> loads_to_prefetch(const ir::Program& program) {
  const ir::Profile profile = ir::profile(program);
  if (program.team > 1 || program.group != 0 || profile.arithmetic < 12 || profile.widest_float > 4) return {};
  // Only addresses that another lane does read are known to be valid.
  const std::vector<ir::LaneForm> forms = ir::analyze_lanes(program, 1 << 30);
  std::vector<Id> loads;
  for (Id id = 0; id < program.size() && program[id].op != Op::branch && program[id].op != Op::loop; ++id) {
    const Instruction& it = program[id];
    if (it.op == Op::load && it.b == ir::no_value && forms[it.a].consecutive && !program.buffers[it.immediate].texture)
      loads.push_back(id);
  }
  return loads.size() <= 2 ? loads : std::vector<Id>();
}

/// The statements of a program, for a thread that runs `lanes` lanes from `x`.
class Body {
 public:
  Body(const ir::Program& program, const Dialect& dialect, int lanes, std::set<std::string>& declarations)
      : program_(program),
        dialect_(dialect),
        lanes_(lanes),
        forms_(ir::analyze_lanes(program, lanes)),
        team_forms_(ir::analyze_lanes(program, program.team)),
        guards_(program),
        prefetched_(dialect.has_prefetch ? loads_to_prefetch(program) : std::vector<Id>()),
        declarations_(declarations) {}

  std::string print(std::size_t depth) {
    depth_ = depth;
    // On CUDA a kernel may start while the one before it still runs. Until its turn it may only prefetch.
    bool has_turn = false;
    for (Id id = 0; id < program_.size(); ++id) {
      const Op op = program_[id].op;
      if (op >= Op::load && op != Op::prefetch && !std::exchange(has_turn, true)) line("AWAIT_TURN;");
      statement(id);
    }
    return text_;
  }

 private:
  void line(const std::string& statement) { text_.append(2 * depth_, ' ').append(statement).append("\n"); }

  void open(const std::string& head) {
    line(head + " {");
    ++depth_;
  }

  /// Lane `lane` of `count` of a value.
  std::string get(Id id, int lane, int count) const {
    if (id == ir::no_value) return {};
    const Instruction& it = program_[id];
    if (it.op == Op::constant) return c_constant(it.type, it.immediate);
    if (it.op == Op::parameter) return fmt::format("p{}", it.immediate);
    std::string first = it.op == Op::lane_x ? "x" : it.op == Op::lane_y ? "y" : fmt::format("v{}", id);
    if (forms_[id].consecutive && lane != 0)
      return from_bits(it.type, fmt::format("{} + {}", to_bits(it.type, first), lane * lanes_ / count));
    return forms_[id].count == 1 ? first : fmt::format("{}_{}", first, lane * forms_[id].count / count);
  }

  /// The same, as an operand of `reader`.
  std::string operand(const Instruction& reader, Id id, int lane, int count) const {
    return guards_.guarded(reader, id, get(id, lane, count));
  }

  template <class Expression>
  void define(Id id, Expression expression) {
    const int count = forms_[id].count;
    for (int lane = 0; lane < count; ++lane)
      line(fmt::format("{} {} = {};", type_name(register_type(program_[id].type)), get(id, lane, count),
                       expression(lane, count)));
  }

  std::string joined(Id mask, const char* joint) const {
    std::string text = get(mask, 0, forms_[mask].count);
    for (int lane = 1; lane < forms_[mask].count; ++lane) text += joint + get(mask, lane, forms_[mask].count);
    return text;
  }

  std::string any(Id mask) const { return joined(mask, " | "); }
  std::string all(Id mask) const { return joined(mask, " & "); }

  std::string vector_type(Type type, int count) {
    std::string name = fmt::format("{}x{}", type_name(type), count);
    if (!dialect_.declares_vectors) return name;
    std::string members = "s0";
    for (int i = 1; i < count; ++i) members += fmt::format(", s{:x}", i);
    declarations_.insert(fmt::format("struct __align__({}) {} {{ {} {}; }};\n", count * ir::byte_width(type), name,
                                     type_name(type), members));
    return name;
  }

  bool is_local(const Instruction& it) const { return program_.buffers[it.immediate].local != 0; }

  bool is_texture(const Instruction& it) const { return program_.buffers[it.immediate].texture; }

  std::string element_at(const Instruction& it, const std::string& index) const {
    return is_texture(it) ? fmt::format("channel(read_imagef(m{0}, nearest, TEXEL({1})), {1})", it.immediate, index)
                          : fmt::format("m{}[{}]", it.immediate, index);
  }

  /// How many of `count` consecutive elements one instruction can move.
  int access_length(const Instruction& it, int count) const {
    const int length = std::min({count, vector_bytes / ir::byte_width(it.type), 1 << std::min(forms_[it.a].zeros, 4)});
    return is_texture(it) && length < 4 ? 1 : length;
  }

  std::string vector_at(const Instruction& it, int length, const std::string& index, int offset) {
    if (is_texture(it)) return fmt::format("read_imagef(m{}, nearest, TEXEL({} + {}))", it.immediate, index, offset);
    return fmt::format("*({} {}*)(m{} + {} + {})", is_local(it) ? "IN_LOCAL" : "GLOBAL", vector_type(it.type, length),
                       it.immediate, index, offset);
  }

  /// Reads `count` consecutive elements from `index`, and returns an expression for each.
  std::vector<std::string> read(const Instruction& it, const std::string& index, int count) {
    const int length = access_length(it, count);
    std::vector<std::string> elements;
    for (int first = 0; first < count; first += length) {
      const std::string name = fmt::format("t{}", temporaries_++);
      if (length == 1) {
        line(
            fmt::format("{} {} = {};", type_name(it.type), name, element_at(it, fmt::format("{} + {}", index, first))));
      } else {
        line(fmt::format("{} {} = {};", vector_type(it.type, length), name, vector_at(it, length, index, first)));
      }
      for (int i = 0; i < length; ++i) elements.push_back(length == 1 ? name : fmt::format("{}.s{:x}", name, i));
    }
    return elements;
  }

  void load(Id id) {
    const Instruction& it = program_[id];
    const auto single = [&](int lane, int count) {
      // The compiler finds that both parts of a pair come from one load.
      std::string element =
          it.count == 0
              ? element_at(it, get(it.a, lane, count))
              : fmt::format("({}).s{}", vector_at(it, 2, get(it.count == 1 ? it.a : program_[it.a].a, lane, count), 0),
                            it.count - 1);
      return it.b == ir::no_value
                 ? element
                 : fmt::format("({}) ? {} : 0", count == 1 ? any(it.b) : get(it.b, lane, count), element);
    };
    if (!forms_[it.a].consecutive || access_length(it, lanes_) == 1) return define(id, single);
    if (std::ranges::count(prefetched_, id) != 0) {
      line(fmt::format("if (x < width - {0}) PREFETCH(m{1} + {2} + {0});",
                       ir::prefetched_bytes / std::ssize(prefetched_) / ir::byte_width(it.type), it.immediate,
                       get(it.a, 0, 1)));
    }
    if (it.b == ir::no_value) {
      const std::vector<std::string> elements = read(it, get(it.a, 0, 1), lanes_);
      return define(id, [&](int lane, int) { return elements[lane]; });
    }
    define(id, [](int, int) { return "0"; });
    open(fmt::format("if ({})", all(it.b)));
    const std::vector<std::string> elements = read(it, get(it.a, 0, 1), lanes_);
    for (int lane = 0; lane < lanes_; ++lane) line(fmt::format("{} = {};", get(id, lane, lanes_), elements[lane]));
    if (forms_[it.b].uniform()) return close();
    --depth_;
    open("} else");
    for (int lane = 0; lane < lanes_; ++lane)
      line(fmt::format("{} = {};", get(id, lane, lanes_), single(lane, lanes_)));
    close();
  }

  /// A thread's first lane stands for the others.
  void prefetch(const Instruction& it) {
    if (!dialect_.has_prefetch) return;
    line(fmt::format("if ({}) PREFETCH(m{} + {});", get(it.b, 0, lanes_), it.immediate, get(it.a, 0, lanes_)));
  }

  void close() {
    --depth_;
    line("}");
  }

  void store_texel(const Instruction& it) {
    expect(lanes_ == 4, "a thread to have the lanes of one texel");
    const auto live = [&](int lane) { return it.c == ir::no_value ? "1" : get(it.c, lane, lanes_); };
    std::string channels;
    for (int lane = 0; lane < lanes_; ++lane)
      channels += fmt::format("{}{} ? {} : 0.0f", lane == 0 ? "" : ", ", live(lane), get(it.b, lane, lanes_));
    line(fmt::format("if ({}) write_imagef(m{}, TEXEL({}), (f32x4)({}));", live(0), it.immediate, get(it.a, 0, lanes_),
                     channels));
  }

  void store(Id id) {
    const Instruction& it = program_[id];
    if (is_texture(it)) return store_texel(it);
    if (it.count == 1) return;
    const bool masked = it.c != ir::no_value;
    const bool together = it.op == Op::store && forms_[it.a].consecutive && (!masked || forms_[it.c].uniform());
    const int length = together ? access_length(it, lanes_) : 1;
    const bool lane_zero = program_.team > 1 && !masked && team_forms_[it.a].uniform();
    for (int lane = 0; lane < (lane_zero ? 1 : lanes_); lane += length) {
      std::string condition = lane_zero                            ? "if (live && x == 0) "
                              : program_.team > 1 && !is_local(it) ? "if (live) "
                                                                   : "";
      if (masked) condition += fmt::format("if ({}) ", get(it.c, lane, lanes_));
      const std::string value = get(it.b, lane, lanes_);
      if (it.count == 2) {
        const Instruction& first = program_[id - 1];
        line(condition + fmt::format("{{ {} t; t.s0 = {}; t.s1 = {}; {} = t; }}", vector_type(it.type, 2),
                                     get(first.b, lane, lanes_), value,
                                     vector_at(it, 2, get(first.a, lane, lanes_), 0)));
        continue;
      }
      if (length > 1) {
        std::string members;
        for (int i = 0; i < length; ++i) members += fmt::format("t.s{:x} = {}; ", i, get(it.b, lane + i, lanes_));
        line(condition + fmt::format("{{ {} t; {}{} = t; }}", vector_type(it.type, length), members,
                                     vector_at(it, length, get(it.a, 0, 1), lane)));
        continue;
      }

      const std::string element = fmt::format("m{}[{}]", it.immediate, get(it.a, lane, lanes_));
      line(condition + (it.op == Op::store ? fmt::format("{} = {};", element, value)
                                           : fmt::format("atomic_{}(&{}, {});", it.op == Op::atomic_add ? "add" : "max",
                                                         element, value)));
    }
  }

  /// `value` in the thread whose number differs in the bit `distance`.
  static std::string shuffled(Type type, const std::string& value, int distance) {
    const auto word = [&](int shift) {
      return fmt::format("shuffle_xor((u32)({} >> {}), {})", to_bits(type, value), shift, distance);
    };
    return from_bits(register_type(type),
                     ir::bit_width(type) == 64 ? fmt::format("{} | (u64){} << 32", word(0), word(32)) : word(0));
  }

  void partner(Id id) {
    const Instruction& it = program_[id];
    if (it.count < lanes_) {
      return define(id, [&](int lane, int count) {
        return get(it.a, (lane * lanes_ / count & ~it.count) | (it.immediate != 0 ? it.count : 0), lanes_);
      });
    }
    // One shuffle serves both sides.
    const int distance = it.count / lanes_;
    const auto theirs = [&](int lane) { return fmt::format("s{}_{}_{}", it.a, distance, lane); };
    for (int lane = 0, count = forms_[id].count; lane < count; ++lane) {
      if (shuffles_.insert(theirs(lane)).second)
        line(fmt::format("{} {} = {};", type_name(register_type(it.type)), theirs(lane),
                         shuffled(it.type, get(it.a, lane, count), distance)));
    }
    define(id, [&](int lane, int count) {
      return fmt::format("(THREAD & {}) {} 0 ? {} : {}", distance,
                         it.immediate == 0 ? "==" : "!=", get(it.a, lane, count), theirs(lane));
    });
  }

  void half(Id id) {
    const Instruction& it = program_[id];
    const int held = std::min(2 * it.count, lanes_);
    if (it.op == Op::lower_half || it.count < lanes_) {
      return define(id,
                    [&](int lane, int) { return get(it.a, lane + (it.op == Op::upper_half ? it.count : 0), held); });
    }
    const int distance = it.count / lanes_;
    const auto bits = [&](int lane) { return to_bits(it.type, get(it.a, lane, lanes_)); };
    if (dialect_.has_shuffle) {
      return define(id, [&](int lane, int) { return shuffled(it.type, get(it.a, lane, lanes_), distance); });
    }
    for (int lane = 0; lane < lanes_; ++lane) line(fmt::format("board[{}][THREAD] = {};", lane, bits(lane)));
    line("BARRIER;");
    define(id, [&](int lane, int) {
      return from_bits(register_type(it.type), fmt::format("board[{}][THREAD ^ {}]", lane, distance));
    });
    line("BARRIER;");
  }

  void copy(const Instruction& it) {
    const int bytes = it.count * ir::byte_width(it.type);
    line(fmt::format("{}COPY({}, {}, m{} + {}, m{} + {}, {});",
                     program_[it.a].op == Op::select ? fmt::format("if ({} >= 0) ", get(it.a, 0, 1)) : "",
                     bytes == vector_bytes ? "cg" : "ca", bytes, it.immediate >> 32, get(it.a, 0, 1),
                     static_cast<std::uint32_t>(it.immediate), get(it.b, 0, 1),
                     it.c == ir::no_value ? "1" : get(it.c, 0, 1)));
  }

  bool is_for_warpgroup(const ir::MatrixForm& form) const {
    return dialect_.has_warpgroups && form.factors[1].is_local();
  }

  void matrix(Id id) {
    const Instruction& it = program_[id];
    const ir::MatrixForm& form = program_.matrices[it.immediate];
    const auto lanes_of = [&](Id list) {
      std::vector<std::string> lanes;
      for (const Id block : program_.listed(list)) lanes.insert(lanes.end(), {get(block, 0, 2), get(block, 1, 2)});
      return lanes;
    };
    const MatrixText text{fmt::format("d{}", id), {lanes_of(it.a), lanes_of(it.b)}, lanes_of(it.c)};
    if (is_for_warpgroup(form)) running_.push_back(id);
    for (const std::string& each : (is_for_warpgroup(form) ? start_in_warpgroup : multiply_in_warp)(form, text))
      line(each);
  }

  void pick(Id id) {
    const Instruction& it = program_[id];
    const Instruction& source = program_[it.a];
    if (source.op != Op::matrix) return define(id, [&](int lane, int) { return runs_[it.a][lane][it.immediate]; });
    if (const auto own = std::ranges::find(running_, it.a); own != running_.end()) {
      line(await_warpgroup(program_.matrices[source.immediate], fmt::format("d{}", it.a),
                           static_cast<int>(running_.end() - own) - 1));
      running_.erase(own);
    }
    define(id, [&](int lane, int) { return fmt::format("d{}_{}", it.a, 2 * it.immediate + lane); });
  }

  void statement(Id id) {
    const Instruction& it = program_[id];
    switch (it.op) {
      case Op::constant:
      case Op::parameter:
      case Op::lane_x:
      case Op::lane_y: return;
      case Op::load: return load(id);
      case Op::load_run:
        for (int lane = 0; lane < forms_[id].count; ++lane)
          runs_[id].push_back(read(it, get(it.a, lane, forms_[id].count), it.count));
        return;
      case Op::pick: return pick(id);
      case Op::copy: return copy(it);
      case Op::commit: return line("COMMIT;");
      case Op::await: return line(fmt::format("AWAIT({});", it.count));
      case Op::join: return;
      case Op::matrix: return matrix(id);
      case Op::store:
      case Op::atomic_add:
      case Op::atomic_max: return store(id);
      case Op::fetch_add:
      case Op::fetch_max:
        return define(id, [&](int lane, int count) {
          return fmt::format("{}{} ? atomic_{}(&m{}[{}], {}) : 0", program_.team > 1 ? "live & " : "",
                             it.c == ir::no_value ? "1" : get(it.c, lane, count),
                             it.op == Op::fetch_add ? "add" : "max", it.immediate, get(it.a, lane, count),
                             get(it.b, lane, count));
        });
      case Op::prefetch: return prefetch(it);
      case Op::barrier:
        // A warpgroup reads its tiles by a path of its own, which a barrier alone does not order.
        if (!program_.matrices.empty() && is_for_warpgroup(program_.matrices[0])) line("TILE_FENCE;");
        return line(it.count != 0 ? "WARP_BARRIER;" : it.immediate != 0 ? "FULL_BARRIER;" : "BARRIER;");
      case Op::partner: return partner(id);
      case Op::peers: return define(id, [&](int, int) { return fmt::format("peers({})", get(it.a, 0, 1)); });
      case Op::slide:
        return define(id, [&](int lane, int) {
          return get(lane + it.count < lanes_ ? it.a : it.b, (lane + it.count) % lanes_, lanes_);
        });
      case Op::variable:
      case Op::read: return define(id, [&](int lane, int count) { return get(it.a, lane, count); });
      case Op::assign:
        for (int lane = 0, count = forms_[it.a].count; lane < count; ++lane)
          line(fmt::format("{} = {};", get(it.a, lane, count), get(it.b, lane, count)));
        return;
      case Op::loop:
        line(fmt::format("#pragma unroll {}", it.count));
        return open(
            fmt::format("for ({0} v{1} = 0; v{1} < {2}; ++v{1})", type_name(it.type), id, operand(it, it.a, 0, 1)));
      case Op::exit_unless: return line(fmt::format("if (!({})) break;", any(it.a)));
      case Op::branch: return open(fmt::format("if ({})", any(it.a)));
      case Op::end: return close();
      case Op::lower_half:
      case Op::upper_half: return half(id);
      case Op::builtin:
        return define(id, [&](int lane, int count) {
          return fmt::format("{}({}{}{})", program_.builtins[it.immediate], get(it.a, lane, count),
                             it.b == ir::no_value ? "" : ", ", get(it.b, lane, count));
        });
      default:
        define(id, [&](int lane, int count) {
          return c_expression(it, program_[it.a].type,
                              {operand(it, it.a, lane, count), operand(it, it.b, lane, count), get(it.c, lane, count)});
        });
    }
  }

  const ir::Program& program_;
  const Dialect& dialect_;
  int lanes_;
  std::vector<ir::LaneForm> forms_;
  std::vector<ir::LaneForm> team_forms_;
  OperandGuards guards_;
  std::vector<Id> prefetched_;
  std::set<std::string>& declarations_;
  std::map<Id, std::vector<std::vector<std::string>>> runs_;
  std::set<std::string> shuffles_;
  std::vector<Id> running_;  // The matrix instructions that nothing has waited for.
  std::string text_;
  std::size_t depth_ = 0;
  int temporaries_ = 0;
};

/// The elements of textures, by their numbers.
std::string texture_functions() {
  return fmt::format(
      R"(__constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
#define TEXEL(i) (int2)(((int)(i) & {}) >> 2, (int)(i) >> {})
static inline f32 channel(f32x4 texel, int i) {{ return i & 2 ? (i & 1 ? texel.s3 : texel.s2) : i & 1 ? texel.s1 : texel.s0; }}
)",
      (1 << ir::texture_row_bits) - 1, ir::texture_row_bits);
}

}  // namespace

Source print_c(const ir::Program& program, const Dialect& dialect, int most_threads) {
  const ThreadLayout layout = choose_layout(program, dialect, most_threads);
  const int lanes = layout.lanes;
  std::set<std::string> declarations;
  const auto body = [&](int count, std::size_t depth) {
    return Body(program, dialect, count, declarations).print(depth);
  };

  std::string text = opening(program, layout);
  if (dialect.has_shuffle && is_one_team(program, layout)) {
    // The block can leave as a whole, which spares each store a test. PoCL miscompiles the barriers after that.
    text += "  if (y >= height) return;\n  const b1 live = true;\n" + body(lanes, 1);
  } else if (program.team > 1) {
    // Every thread must reach the exchanges, so those past the end repeat the last row and write nothing.
    if (!dialect.has_shuffle && program.group == 0)
      text += fmt::format("  __local u64 board[{}][{}];\n", lanes, layout.threads);
    text += "  const b1 live = y < height;\n  y = live ? y : height - 1;\n" + body(lanes, 1);
  } else if (lanes == 1 || program.group != 0) {
    text += "  if (x >= width || y >= height) return;\n" + body(lanes, 1);
  } else {
    text += fmt::format("  if (y >= height) return;\n  if (x + {} <= width) {{\n{}    return;\n  }}\n", lanes,
                        body(lanes, 2));
    text += fmt::format("  #pragma unroll 1\n  for (; x < width; ++x) {{\n{}  }}\n", body(1, 2));
  }
  std::string head = dialect.prelude;
  if (std::ranges::any_of(program.buffers, &ir::BufferSlot::texture)) head += texture_functions();
  if (!program.matrices.empty() || std::ranges::count(program.code, Op::copy, &Instruction::op) != 0)
    head += matrix_functions();
  for (const std::string& declaration : declarations) head += declaration;
  return {head + text + "}\n", layout};
}

}  // namespace isobit::backend::gpu
