// A lane program says what one lane does, in typed SSA. A launch runs it for every (x, y) of a rectangle.
//
// Back ends run neighbouring x in lockstep, as SIMD lanes or as the unrolled elements of one GPU thread. Control flow
// is therefore structured, and is decided for such a group as a whole; a lane that must not act is masked, not
// branched.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/matrix.hpp"

namespace isobit::ir {

enum class Type : std::uint8_t { b1, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 };

constexpr bool is_float(Type type) { return type >= Type::f32; }
constexpr bool is_signed(Type type) { return type >= Type::i8 && type <= Type::i64; }
constexpr bool is_integer(Type type) { return type >= Type::i8 && type <= Type::u64; }
constexpr int bit_width(Type type) {
  return std::array{1, 8, 16, 32, 64, 8, 16, 32, 64, 32, 64}[static_cast<int>(type)];
}
constexpr int byte_width(Type type) { return (bit_width(type) + 7) / 8; }

/// The unsigned type as wide as `type`.
constexpr Type unsigned_type(Type type) {
  const int bytes = byte_width(type);
  return bytes == 1 ? Type::u8 : bytes == 2 ? Type::u16 : bytes == 4 ? Type::u32 : Type::u64;
}

/// The signed type as wide as `type`.
constexpr Type signed_type(Type type) { return static_cast<Type>(static_cast<int>(unsigned_type(type)) - 4); }

/// The bits that a value of `type` occupies in its word.
constexpr std::uint64_t bit_mask(Type type) { return ~std::uint64_t{0} >> (64 - bit_width(type)); }

/// Operands are named a, b and c. Where a precondition fails, the result is unspecified.
enum class Op : std::uint8_t {
  constant,   ///< The bits in `immediate`.
  parameter,  ///< The launch's scalar number `immediate`.
  lane_x,
  lane_y,

  add,  ///< Integers wrap, and floats round to nearest, here and below.
  sub,
  mul,
  div,       ///< Integers truncate. Their divisor must not be 0, nor -1 where that overflows, in any lane: it may trap.
  mul_high,  ///< The upper half of the product of two u32 or u64.
  dot_pair,  ///< Of two i32, the products of their signed 16-bit halves, added. Only the host has it.
  neg,
  abs,  ///< Of floats.
  sqrt,
  fma,
  floor,
  ceil,
  trunc,
  rint,
  min,  ///< Of integers; and where a machine says so of f32, with NaN passed on and -0 below +0.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shl,            ///< The count must be below the width.
  shr,            ///< The same; signed types shift their sign in.
  leading_zeros,  ///< Of a u32 or u64.
  count_ones,     ///< Of a u32.
  eq,
  ne,  ///< True for NaN, unlike the other comparisons.
  lt,
  le,
  select,
  convert,  ///< As in C. A float must be in the range of the integer type; nothing converts to b1.
  bitcast,
  builtin,    ///< The device's own function number `immediate` of a and the optional b. Only the C printer has it.
  to_half,    ///< f32 to the u16 bits of the nearest IEEE half.
  from_half,  ///< The reverse.

  /// Element a of buffer `immediate`; where the optional mask b holds. With c, element a + c: see `Builder::load_near`.
  load,
  load_run,    ///< `count` elements from a, which `pick` hands out. It lets a back end read across its lanes.
  pick,        ///< Element `immediate` of the run a, or that block of the sums of the matrix instruction a.
  store,       ///< Writes b to element a of buffer `immediate`, where the optional mask c holds.
  atomic_add,  ///< The same, for i32, adding to what is there.
  fetch_add,   ///< The same, and is what was there.
  fetch_max,   ///< The same, keeping the greater value.
  atomic_max,  ///< As `atomic_add`, keeping the greater value.
  prefetch,    ///< Hints that element a will be read soon, where the mask b holds. A CPU needs no mask.
  /// Starts a thread's copy of `count` elements, from b of the buffer in the low half of `immediate` to a of the local
  /// buffer in its high half. It copies zeros where the mask c fails, and nothing if a is a `select` that gives -1.
  /// Only GPUs with tensor cores have these three.
  copy,
  commit,  ///< Closes a batch of copies.
  await,   ///< Waits for all of the thread's batches but the last `count`.
  /// Orders the local accesses of a team before and after it: with a `count`, of each warp alone; with an `immediate`,
  /// those of all buffers.
  barrier,

  variable,     ///< A mutable value that starts as a.
  read,         ///< The variable a, as it is now.
  assign,       ///< Sets the variable a to b.
  loop,         ///< Runs up to the matching `end` a times, and is the counter. The count must not depend on x.
  exit_unless,  ///< Leaves the loop that it stands in, unless a holds in some lane of the group.
  branch,  ///< Runs up to the matching `end` if a holds in some lane of the group, which is rare unless `count` is 1.
  end,

  join,  ///< The list of a and then the optional list b.
  /// The list c, or zeros, plus the product of the lists a and b, in form number `immediate`: see matrix.hpp. It may
  /// run, and read its tiles, until the first `pick`.
  matrix,

  lower_half,  ///< In a team, of the first `2 * count` lanes of a: lanes 0 to count - 1.
  upper_half,  ///< The other `count` lanes, moved down to the same places.
  partner,  ///< In a team, a in the lane whose number differs at most in the bit `count`, which is `immediate` there.
  peers,  ///< In a team of one lane a thread, a u32 with a bit for each lane of the warp whose a has the same low byte.
  slide,  ///< In a fixed group, the lanes from `count` of a followed by b.
  permute,  ///< In a fixed group on the host, a in the lane that the low bits of the integer b number.
};

/// The threads of a GPU that run in lockstep, and those that share local memory.
inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;
/// How far ahead to prefetch for later threads: about what those that run at once on a large GPU read.
inline constexpr int prefetched_bytes = 3 << 20;

/// So many lanes of a CPU's register can each pick one of so many bytes, by one instruction.
inline constexpr int near_lanes = 4;
inline constexpr int near_bytes = 16;

/// Whether the result depends on the operands alone.
constexpr bool is_arithmetic(Op op) { return op >= Op::add && op <= Op::from_half; }

/// The position of an instruction in its program.
using Id = std::int32_t;
inline constexpr Id no_value = -1;

struct Instruction {
  Op op = Op::constant;
  Type type = Type::b1;
  /// Of a run or a half. Of a loop, how often a back end should unroll it. Of a load or a store, 1 or 2 if it is that
  /// part of a pair: its index is then twice some value, plus 1 for the second, and a second store follows the first.
  std::uint16_t count = 0;
  Id a = no_value;
  Id b = no_value;
  Id c = no_value;
  std::uint64_t immediate = 0;

  bool operator==(const Instruction&) const = default;
  std::array<Id, 3> operands() const { return {a, b, c}; }
};

/// Memory that a program reads or writes. Its first byte is aligned to 64.
struct BufferSlot {
  Type element = Type::u8;
  bool written = false;
  /// If not 0, it is no argument but this many elements that a team shares, which start with unspecified values.
  /// Such buffers are declared last. On a GPU the team must then be a whole block of threads.
  int local = 0;
  /// It is an image of f32 that is either read or written. A store must fill a texel from four consecutive lanes, of
  /// which those that are masked give 0.
  bool texture = false;
  /// Teams that run at once see each other's stores to it, in no order with other accesses.
  bool polled = false;

  bool operator==(const BufferSlot&) const = default;
};

/// A texture's elements are numbered as if each of its rows had 2 to this power. Four neighbours make a texel.
inline constexpr int texture_row_bits = 16;

struct Program {
  std::vector<Instruction> code;
  std::vector<BufferSlot> buffers;
  std::vector<Type> parameters;
  std::vector<std::string_view> builtins;  ///< Their names in C.
  std::vector<MatrixForm> matrices;
  Type index_type = Type::i32;  ///< Of `lane_x` and `lane_y`.
  /// If above 1, x runs over exactly this many lanes, which `lower_half` and `upper_half` fold together.
  /// An unmasked store at an index that does not depend on x then writes the value of lane 0.
  int team = 1;
  /// If not 0, exactly this many lanes run in lockstep, and the grid's width is a multiple of it. A team on the host
  /// is one group whatever this says.
  int group = 0;
  /// If not 0, neighbouring y read the same memory, so a back end should work in upright strips of this many lanes.
  int strip = 0;
  /// If not 0, the threads of a GPU's block along x and along y. The program must have a fixed group, and no team.
  std::array<int, 2> block = {};
  /// Neighbouring y read neighbouring memory, so a back end should run them close together.
  bool transposes = false;
  /// If not 0, the grid is no wider than this power of two.
  int widest = 0;
  /// If not 0, a thread should take as many registers as leave room for this many blocks on one of a GPU's processors.
  int residents = 0;

  bool operator==(const Program&) const = default;
  const Instruction& operator[](Id id) const { return code[static_cast<std::size_t>(id)]; }
  /// The values of a list.
  std::vector<Id> listed(Id list) const {
    std::vector<Id> values;
    for (; list != no_value; list = (*this)[list].b) values.push_back((*this)[list].a);
    return values;
  }
  Id size() const { return static_cast<Id>(code.size()); }
};

/// The rectangle of lanes that a launch covers.
struct Grid {
  std::int64_t x = 1;
  std::int64_t y = 1;
};

/// A part of a Grid, for one thread of the host.
struct LaneRange {
  std::int64_t x_begin = 0;
  std::int64_t x_end = 0;
  std::int64_t y_begin = 0;
  std::int64_t y_end = 0;
};

}  // namespace isobit::ir
