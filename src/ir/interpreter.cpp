#include "ir/interpreter.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <numeric>

#include "core/check.hpp"
#include "ir/arithmetic.hpp"

namespace isobit::ir {
namespace {

using Word = std::uint64_t;

/// Calls `function` with `memory` as a pointer to unsigned elements as wide as `type`.
template <class Function>
void with_elements(void* memory, Type type, Function function) {
  switch (byte_width(type)) {
    case 1: return function(static_cast<std::uint8_t*>(memory));
    case 2: return function(static_cast<std::uint16_t*>(memory));
    case 4: return function(static_cast<std::uint32_t*>(memory));
    default: return function(static_cast<std::uint64_t*>(memory));
  }
}

class Interpreter {
 public:
  Interpreter(const Program& program, void* const* buffers, const Word* parameters, std::size_t tile)
      : program_(program),
        tile_(tile),
        words_((program.code.size() + 1) * tile, 1),
        partner_(program.code.size()),
        on_x_(program.code.size()) {
    for (const BufferSlot& slot : program.buffers)
      buffers_.push_back(slot.local == 0 ? *buffers++ : locals_.emplace_back(slot.local).data());
    std::vector<Id> open;
    for (Id id = 0; id < program.size(); ++id) {
      const Instruction& instruction = program[id];
      if (instruction.op == Op::constant) std::fill_n(lanes(id), tile, instruction.immediate);
      if (instruction.op == Op::parameter)
        std::fill_n(lanes(id), tile, parameters[instruction.immediate] & bit_mask(instruction.type));
      if (instruction.op == Op::loop || instruction.op == Op::branch) open.push_back(id);
      if (instruction.op == Op::exit_unless || instruction.op == Op::end) partner_[id] = open.back();
      if (instruction.op == Op::end) {
        partner_[open.back()] = id;
        open.pop_back();
      }
      on_x_[id] = instruction.op == Op::lane_x;
      for (const Id operand : instruction.operands()) on_x_[id] = on_x_[id] || (operand != no_value && on_x_[operand]);
    }
  }

  void run(std::int64_t x, std::int64_t y, std::size_t count) {
    count_ = count;
    for (Id id = 0; id < program_.size(); ++id) {
      const Instruction& instruction = program_[id];
      Word* result = lanes(id);
      const Word* a = lanes(instruction.a);
      switch (instruction.op) {
        case Op::constant:
        case Op::parameter:
        case Op::prefetch:
        case Op::commit:
        case Op::await:
        case Op::barrier:
        case Op::join:
        case Op::load_run: break;
        case Op::lane_x: std::iota(result, result + count, static_cast<Word>(x)); break;
        case Op::lane_y: std::fill_n(result, count, static_cast<Word>(y)); break;
        case Op::load: load(instruction, 0, result); break;
        case Op::pick: pick(instruction, result); break;
        case Op::copy: copy(instruction); break;
        case Op::matrix: multiply(instruction, sums_[id]); break;
        case Op::store: store(instruction); break;
        case Op::atomic_add:
        case Op::fetch_add:
        case Op::fetch_max:
        case Op::atomic_max: update(instruction, result); break;
        case Op::variable:
        case Op::read: std::copy_n(a, count, result); break;
        case Op::assign: std::copy_n(lanes(instruction.b), count, lanes(instruction.a)); break;
        case Op::loop:
          std::fill_n(result, count, 0);
          if (index(*a) <= 0) id = partner_[id];
          break;
        case Op::exit_unless:
          if (!any(a)) id = partner_[partner_[id]];
          break;
        case Op::branch:
          if (!any(a)) id = partner_[id];
          break;
        case Op::end:
          if (repeats(partner_[id])) id = partner_[id];
          break;
        case Op::lower_half: repeat(a, instruction.count, result); break;
        case Op::upper_half: repeat(a + instruction.count, instruction.count, result); break;
        case Op::partner:
        case Op::peers:
        case Op::slide:
        case Op::permute:
          for (std::size_t i = 0; i < count; ++i) result[i] = exchanged(instruction, i);
          break;
        default:
          compute(instruction, program_[instruction.a].type,
                  {a, lanes(instruction.b), lanes(instruction.c), result, count});
      }
    }
  }

 private:
  /// An absent operand reads as all ones, which is what an absent mask means.
  Word* lanes(Id id) { return &words_[static_cast<std::size_t>(id + 1) * tile_]; }

  std::int64_t index(Word word) const {
    return narrow_ ? static_cast<std::int32_t>(word) : static_cast<std::int64_t>(word);
  }

  bool any(const Word* mask) const { return std::find(mask, mask + count_, 1) != mask + count_; }

  /// Fills the lanes of `result` with the first `period` of `words`, over and over.
  void repeat(const Word* words, std::size_t period, Word* result) const {
    std::copy_n(words, std::min(period, count_), result);
    for (std::size_t done = period; done < count_; done *= 2)
      std::copy_n(result, std::min(done, count_ - done), result + done);
  }

  /// What an instruction that moves values between lanes gives lane `i`.
  Word exchanged(const Instruction& instruction, std::size_t i) {
    const Word* a = lanes(instruction.a);
    const Word* b = lanes(instruction.b);
    const std::size_t count = instruction.count;
    switch (instruction.op) {
      case Op::partner: return a[(i & ~count) | count * instruction.immediate];
      case Op::slide: return i + count < count_ ? a[i + count] : b[i + count - count_];
      case Op::permute: return a[b[i] % count_];
      default: break;
    }
    const Word* warp = a + (i - i % warp_threads);
    Word alike = 0;
    for (std::size_t lane = 0; lane < warp_threads; ++lane) alike |= Word{((warp[lane] ^ a[i]) & 0xFF) == 0} << lane;
    return alike;
  }

  bool repeats(Id start) {
    if (program_[start].op != Op::loop) return false;
    const Word next = *lanes(start) + 1;
    std::fill_n(lanes(start), count_, next);
    return index(next) < index(*lanes(program_[start].a));
  }

  void load(const Instruction& instruction, std::int64_t offset, Word* result) {
    const Word* at = lanes(instruction.a);
    const Word* mask = lanes(instruction.b);
    with_elements(buffers_[instruction.immediate], instruction.type, [&, count = count_](auto* elements) {
      if (instruction.c != no_value) {
        for (std::size_t i = 0; i < count; ++i) result[i] = elements[index(at[i]) + lanes(instruction.c)[i]];
        return;
      }
      for (std::size_t i = 0; i < count; ++i)
        result[i] = mask[i] != 0 ? std::atomic_ref(elements[index(at[i]) + offset]).load(std::memory_order_relaxed) : 0;
    });
  }

  void pick(const Instruction& instruction, Word* result) {
    const Instruction& source = program_[instruction.a];
    if (source.op != Op::matrix) return load(source, static_cast<std::int64_t>(instruction.immediate), result);
    const std::vector<std::vector<Word>>& warps = sums_[instruction.a];
    for (const std::vector<Word>& sums : warps)
      result = std::copy_n(&sums[instruction.immediate * matrix_warp_lanes], matrix_warp_lanes, result);
  }

  void copy(const Instruction& instruction) {
    const int width = byte_width(instruction.type);
    const auto bytes = static_cast<std::size_t>(width) * instruction.count;
    auto* target = static_cast<char*>(buffers_[instruction.immediate >> 32]);
    const auto* source = static_cast<const char*>(buffers_[static_cast<std::uint32_t>(instruction.immediate)]);
    for (std::size_t i = 0; i < count_; i += program_.group) {
      if (index(lanes(instruction.a)[i]) < 0) continue;
      // A GPU would fault.
      expect(lanes(instruction.c)[i] == 0 ||
                 (index(lanes(instruction.a)[i]) | index(lanes(instruction.b)[i])) % instruction.count == 0,
             "an aligned copy");
      char* place = target + index(lanes(instruction.a)[i]) * width;
      lanes(instruction.c)[i] != 0 ? std::memcpy(place, source + index(lanes(instruction.b)[i]) * width, bytes)
                                   : std::memset(place, 0, bytes);
    }
  }

  void multiply(const Instruction& instruction, std::vector<std::vector<Word>>& warps) {
    const MatrixForm& form = program_.matrices[instruction.immediate];
    warps.resize(count_ / matrix_warp_lanes);
    for (std::size_t warp = 0; warp < warps.size(); ++warp) {
      const auto gathered = [&](Id list) {
        std::vector<Word> words;
        for (const Id block : program_.listed(list))
          words.insert(words.end(), lanes(block) + warp * matrix_warp_lanes,
                       lanes(block) + (warp + 1) * matrix_warp_lanes);
        return words;
      };
      const std::array words{gathered(instruction.a), gathered(instruction.b)};
      const auto operand = [&](int i) {
        const MatrixFactor& factor = form.factors[i];
        return MatrixOperand{words[i], factor.is_local() ? static_cast<const std::uint16_t*>(buffers_[factor.buffer]) +
                                                               index(words[i][0])
                                                         : nullptr};
      };
      warps[warp] = gathered(instruction.c);
      warps[warp].resize(static_cast<std::size_t>(form.columns) / 4 * matrix_warp_lanes);
      multiply_matrices(form, static_cast<int>(warp), {operand(0), operand(1)}, warps[warp]);
    }
  }

  void store(const Instruction& instruction) {
    const Word* at = lanes(instruction.a);
    const Word* value = lanes(instruction.b);
    const Word* mask = lanes(instruction.c);
    const bool lane_zero = program_.team > 1 && !on_x_[instruction.a] && instruction.c == no_value;
    with_elements(buffers_[instruction.immediate], instruction.type, [&]<class T>(T* elements) {
      // Lanes of several threads may write one element, each with an equally good value.
      for (std::size_t i = 0, count = lane_zero ? 1 : count_; i < count; ++i) {
        if (mask[i] != 0)
          std::atomic_ref(elements[index(at[i])]).store(static_cast<T>(value[i]), std::memory_order_relaxed);
      }
    });
  }

  void update(const Instruction& instruction, Word* result) {
    auto* elements = static_cast<std::int32_t*>(buffers_[instruction.immediate]);
    for (std::size_t i = 0; i < count_; ++i) {
      if (lanes(instruction.c)[i] == 0) continue;
      const std::atomic_ref element(elements[index(lanes(instruction.a)[i])]);
      const auto value = static_cast<std::int32_t>(lanes(instruction.b)[i]);
      if (instruction.op <= Op::fetch_add) {
        result[i] = static_cast<std::uint32_t>(element.fetch_add(value, std::memory_order_relaxed));
        continue;
      }
      std::int32_t seen = element.load(std::memory_order_relaxed);
      while (seen < value && !element.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
      }
      result[i] = static_cast<std::uint32_t>(seen);
    }
  }

  const Program& program_;
  const bool narrow_ = program_.index_type == Type::i32;
  std::vector<void*> buffers_;
  std::vector<std::vector<Word>> locals_;
  std::size_t tile_;
  std::size_t count_ = 0;
  std::vector<Word> words_;
  std::vector<Id> partner_;  // The other end of a region; of `exit_unless`, its loop.
  std::vector<bool> on_x_;
  std::map<Id, std::vector<std::vector<Word>>> sums_;  // Of each matrix instruction, by warp.
};

}  // namespace

void interpret(const Program& program, void* const* buffers, const Word* parameters, const LaneRange& block) {
  const std::int64_t tile = std::min<std::int64_t>(program.team > 1     ? program.team
                                                   : program.group != 0 ? program.group
                                                                        : 256,
                                                   block.x_end - block.x_begin);
  if (tile <= 0) return;
  Interpreter interpreter(program, buffers, parameters, static_cast<std::size_t>(tile));
  for (std::int64_t y = block.y_begin; y < block.y_end; ++y) {
    for (std::int64_t x = block.x_begin; x < block.x_end; x += tile) {
      interpreter.run(x, y, static_cast<std::size_t>(std::min(tile, block.x_end - x)));
    }
  }
}

}  // namespace isobit::ir
