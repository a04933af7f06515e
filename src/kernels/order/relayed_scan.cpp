// A scan that reads its input once. A team keeps its tile in local memory, posts the tile's total, and waits for what
// the earlier tiles have posted.
//
// The usual look-back adds whichever totals happen to be ready, so its rounding changes from run to run. Here the last
// of each 32 tiles also posts their total, the last of each 1024 theirs, and so on. A tile reads at most 31 totals of
// each level, which make up the scan's own tree, and no chain of waits is longer than the number of levels.
#include "kernels/order/scan_tree.hpp"
#include "kernels/order/warps.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

using ir::Type;
using ir::warp_threads;

constexpr int tile_bytes = 32 << 10;
constexpr int lanes_a_thread = 4;
constexpr int warp_lanes = warp_threads * lanes_a_thread;
constexpr int level_bits = log2_of(warp_threads);

State state_of(const Element& element) { return {element.real, element.imag}; }

/// Totals in the launch's scratch memory. Each 32 bits of one are posted twice, the second time inverted. A pair that
/// agrees is right however much of it has arrived, so no fence is needed.
class Board {
 public:
  static int words_of(DType dtype) { return 2 * static_cast<int>(ceil_div(itemsize(dtype), 4)); }

  Board(const Scope& scope, DType dtype)
      : builder_(scope.builder),
        buffer_(scope.scratch()),
        type_(math::lane_type(dtype)),
        parts_(is_complex(dtype) ? 2 : 1),
        words_(words_of(dtype)) {}

  void post(Value place, const State& total, Value mask) const {
    for (int i = 0; i < words_ / 2; ++i) {
      const Value part = total[i / halves()];
      const Value bits = ir::is_float(type_) ? bitcast(part, ir::signed_type(type_)) : part;
      const Value word = convert(i % halves() == 0 ? bits : bits >> 32, Type::i32);
      builder_.store(buffer_, first_word(place) + 2 * i, word, mask);
      builder_.store(buffer_, first_word(place) + (2 * i + 1), ~word, mask);
    }
  }

  /// A total, and whether it has been posted.
  std::pair<State, Value> read(Value place) const {
    Values words;
    Value is_posted;
    for (int i = 0; i < words_; i += 2) {
      words.push_back(builder_.poll(buffer_, first_word(place) + i));
      is_posted = both(is_posted, words.back() == ~builder_.poll(buffer_, first_word(place) + (i + 1)));
    }
    State total;
    for (int i = 0; i < parts_; ++i) {
      Value bits = words[i * halves()];
      if (halves() == 2)
        bits = convert(convert(bits, Type::u32), Type::i64) | convert(words[2 * i + 1], Type::i64) << 32;
      total[i] = ir::is_float(type_) ? bitcast(bits, type_) : convert(bits, type_);
    }
    return {total, is_posted};
  }

 private:
  int halves() const { return words_ / 2 / parts_; }
  /// The ticket's counter comes first.
  Value first_word(Value place) const { return (place + 1) * words_; }

  ir::Builder& builder_;
  int buffer_;
  Type type_;
  int parts_;
  int words_;
};

struct TileNumbers {
  Value ticket;  ///< Its number among all the tiles,
  Value number;  ///< and among those of its row.
  Value count;   ///< Of all the tiles.
};

/// Posts a tile's total, and returns that of the row's earlier tiles. Warp k looks after level k, with a thread for
/// each of the 32 totals.
State relay(const Scope& scope, const Reducer& reducer, int levels, const TileNumbers& tile, const State& own) {
  ir::Builder& builder = scope.builder;
  const Board board(scope, reducer.input);
  board.post(tile.ticket, own, builder.x() == 0);

  const State identity = reducer.identity(builder);
  const Plane blocks(builder, reducer.input, levels * level_bits);  // One for each bit of the tile's number.
  const Value thread = (builder.x() >> log2_of(lanes_a_thread)) & (warp_threads - 1);
  const Value level = builder.x() >> log2_of(warp_lanes);
  builder.branch(level < levels, [&] {
    const Value has_level = level < levels;
    const Value shift = min(level, levels - 1) * level_bits;
    const Value digit = (tile.number >> shift) & (warp_threads - 1);
    const Value ends_group = (level + 1 < levels) & ((~tile.number & ((warp_threads << shift) - 1)) == 0);
    const Value is_wanted = has_level & ((thread < digit) | ends_group);
    const Value in_row = tile.ticket - tile.number;
    const Value place =
        min(level, levels - 1) * tile.count + in_row + (tile.number >> shift) - digit + min(thread, digit);
    const Value speaks = has_level & (thread == digit) & ((builder.x() & (lanes_a_thread - 1)) == 0);
    builder.loop(ir::bit_mask(builder.index_type()) >> 1, [&](Value /*turn*/) {
      const auto [found, is_posted] = board.read(place);
      State total = Reducer::choose(is_wanted, found, identity);
      Value lacking = convert(is_wanted & !is_posted, Type::i32);
      for (int bit = 0; bit < level_bits; ++bit) {
        const auto [lower, upper] = partners(total, lanes_a_thread << bit);
        const State block = Reducer::choose(((digit >> bit) & 1) != 0, lower, identity);
        blocks.store(shift + bit, {reducer.input, block[0], block[1]}, speaks);
        total = reducer.combine(lower, upper);
        lacking = std::apply(std::bit_or(), ir::partners(lacking, lanes_a_thread << bit));
      }
      board.post((level + 1) * tile.count + in_row + (tile.number >> shift >> level_bits), total,
                 speaks & ends_group & (lacking == 0));
      builder.exit_unless(lacking != 0);
    });
  });
  builder.barrier();

  State before = identity;
  for (int bit = levels * level_bits; bit-- > 0;) before = reducer.combine(before, state_of(blocks.load(bit)));
  return before;
}

}  // namespace

Routine relayed_scan(std::int64_t rows, std::int64_t length, DType dtype, Reduction reduction, ScanResult result) {
  if (is_half(dtype)) dtype = float32;
  constexpr int team = ir::block_threads * lanes_a_thread;
  const int tile = tile_bytes / std::max(4, static_cast<int>(itemsize(dtype)));
  const int turns = tile / team;
  const int pieces = tile / warp_lanes;  // What one warp takes in one turn is a piece.
  const std::int64_t tiles = ceil_div(length, tile);
  const int levels = tiles <= 1 << (3 * level_bits) ? 3 : 6;

  Routine routine("relayed scan", rows * length + tile);
  routine.depends_on(levels, reduction, result, dtype);
  routine.input(0).access = Routine::Input::Access::fused;
  routine.scratch = (1 + levels * rows * tiles) * Board::words_of(dtype);
  routine.team = team;
  routine.group = lanes_a_thread;
  routine.grid = {team, rows * tiles};
  routine.work = 12 * rows * length;
  const Word size = routine.index(length, lanes_a_thread);
  const Word count = routine.index(rows * tiles);
  const Divisor by_tiles = routine.divisor(tiles);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Reducer reducer{reduction, dtype, dtype};
    const State identity = reducer.identity(builder);
    const auto keep = [&](const Plane& plane, Value index, const State& state, Value mask) {
      plane.store(index, {dtype, state[0], state[1]}, mask);
    };
    const auto for_each_turn = [&](const std::function<void(Value at)>& body) {
      builder.loop(
          turns, [&](Value turn) { body(turn * team + builder.x()); }, std::min(turns, 4));
    };
    const Plane elements(builder, dtype, tile);
    const Plane totals(builder, dtype, pieces);
    const Plane carries(builder, dtype, pieces);
    const Value ticket = take_ticket(builder, scope.scratch());
    const auto [row, number] = scope.divide(ticket, by_tiles);
    const Value first = row * scope[size] + number * tile;
    const Value left = scope[size] - number * tile;
    const Value lane = builder.x() & (warp_lanes - 1);
    const auto piece_at = [&](Value at) {
      const State own = state_of(elements.load(at));
      const auto write = [&, own, at](const State& before) {
        scope.write(0, first + at, reducer.finished(state_for(reducer, result, before, own)), at < left);
      };
      return across_lanes(reducer, {own, write}, 1, warp_lanes);
    };

    for_each_turn([&](Value at) {
      keep(elements, at, Reducer::choose(at < left, reducer.lifted(scope.read(0, first + at, at < left)), identity),
           {});
    });
    for_each_turn([&](Value at) { keep(totals, at >> log2_of(warp_lanes), piece_at(at).total, lane == 0); });
    builder.barrier();

    // Every warp scans the pieces' totals, and keeps the results for its own pieces.
    const Value piece = lane & (pieces - 1);
    const Value is_own = (lane < pieces) & ((piece & (team / warp_lanes - 1)) == builder.x() >> log2_of(warp_lanes));
    const Swept all = across_lanes(
        reducer, {state_of(totals.load(piece)), [&](const State& before) { keep(carries, piece, before, is_own); }}, 1,
        pieces);
    all.finish(relay(scope, reducer, levels, {ticket, number, scope[count]}, all.total));
    builder.warp_barrier();
    for_each_turn([&](Value at) { piece_at(at).finish(state_of(carries.load(at >> log2_of(warp_lanes)))); });
  };
  return routine;
}

}  // namespace isobit::kernels
