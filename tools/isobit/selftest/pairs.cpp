#include "selftest/pairs.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include <isobit/isobit.hpp>

#include "selftest/functions.hpp"
#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

using Case = Pairs::Case;
using Pack = Pairs::Pack;

/// A function on operands of one type.
struct Typed {
  std::uint8_t function;
  ib::DType result;
  int instructions;
};

/// The functions that take `dtype` as it is. The others would only add a cast, which is a function of its own.
std::vector<Typed> functions_for(ib::DType dtype, const std::vector<ib::DType>& supported) {
  const auto stored = [](ib::DType type) { return Step::input(ib::asarray({1, 0}, {type, "interp"})).cycle; };
  const auto length = [](const ib::Array& x) { return std::ranges::count(ib::explain(x, {.source = true}), '\n'); };
  // The interpreter's source has a line for each instruction, and some for each operand.
  const auto operand_lines = length(stored(ib::int8) + stored(ib::int8)) - length(-stored(ib::int8));
  std::vector<Typed> found;
  for (std::size_t i = 0; i < all_functions().size(); ++i) {
    const Function& function = all_functions()[i];
    const ib::Arrays operands{stored(dtype), stored(dtype), stored(function.has_condition ? ib::bool_ : dtype)};
    try {
      const ib::Array result = function.call.compute(operands);
      const bool is_own =
          function.is_cast ? result.dtype() != dtype : is_floating(dtype) || !is_floating(result.dtype());
      const auto lines = length(result) - length(copy(operands[0])) - (function.arity - 1) * (operand_lines + 1);
      if (is_own && std::ranges::count(supported, result.dtype()) != 0)
        found.push_back({static_cast<std::uint8_t>(i), result.dtype(), std::max(1, static_cast<int>(lines))});
    } catch (const ib::TypeError&) {
      // It is not for this type.
    }
  }
  return found;
}

/// Cases that may share a kernel, as they agree in the operands' type, the form, the widest element and being short.
using Group = std::tuple<ib::DType, Form, std::size_t, bool>;

void add_forms(std::map<Group, std::vector<Case>>& groups, ib::DType dtype, Case pair, ib::DType result) {
  constexpr int longest_short_pair = 32;
  const std::size_t widest = std::max(itemsize(dtype), itemsize(result));
  const bool is_short = pair.instructions <= longest_short_pair;
  for (const Form form : {Form::vector, Form::tail, Form::strided, Form::scalar})
    groups[{dtype, form, widest, is_short}].push_back(pair);
  for (const auto& [form, count] : {std::pair(Form::reduction, reduction_count), {Form::scan, scan_count}}) {
    std::vector<Case>& cases = groups[{dtype, form, widest, is_short}];
    for (pair.sink = 0; pair.sink < (is_complex(result) ? count / 2 : count); ++pair.sink) cases.push_back(pair);
  }
}

std::map<Group, std::vector<Case>> list_cases(const std::vector<ib::DType>& operand_types,
                                              const std::vector<ib::DType>& supported) {
  std::map<ib::DType, std::vector<Typed>> functions;
  for (const ib::DType dtype : supported) functions[dtype] = functions_for(dtype, supported);
  std::map<Group, std::vector<Case>> groups;
  for (const ib::DType dtype : operand_types) {
    for (const Typed& inner : functions[dtype]) {
      for (const Typed& outer : functions[inner.result]) {
        const Function& function = all_functions()[outer.function];
        const int places = function.arity - (function.has_condition && inner.result != ib::bool_ ? 1 : 0);
        const auto instructions = static_cast<std::uint16_t>(inner.instructions + outer.instructions);
        for (int place = 0; place < places; ++place) {
          add_forms(groups, dtype,
                    {inner.function, outer.function, static_cast<std::uint8_t>(place), inner.result, 0, instructions},
                    function.has_condition && place == 2 ? dtype : outer.result);
        }
      }
    }
  }
  return groups;
}

/// Whether one more case may join. A long kernel gets fewer lanes in each thread of a GPU, and faults hide with them.
bool has_room(const Pack& pack, std::size_t widest, int instructions) {
  if (pack.form == Form::scan) return false;
  if (pack.form == Form::reduction) return pack.cases.size() < 8 && instructions <= 380;
  const bool needs_all_lanes = widest < 4 && pack.form != Form::strided;
  return pack.cases.size() < 40 && instructions <= (needs_all_lanes ? 60 : 380);
}

/// A queue's share of the packs while it lasts. Short pairs are quick to compile, and a scan takes a kernel to itself.
int turns_of(Form form, bool is_short) {
  return !is_short ? 1 : form == Form::vector ? 12 : form == Form::scan ? 4 : 6;
}

/// Builds the program of one pack. Its inputs are 64 lines, each from one Range, so that most reductions are finite.
class PackWriter {
 public:
  PackWriter(const Pack& pack, Dice& dice) : pack_(pack), dice_(dice) {
    if (pack.form >= Form::reduction) {
      axis_ = dice.below(2);
      length_ = dice.pick({37, 40, 40, 136});
    }
    for (int line = 0; line < lines; ++line) {
      const Range range = line % 8 < 3 ? Range::special : line % 8 < 6 ? Range::full : Range::small;
      for (int i = 0; i < length_; ++i) ranges_.push_back(line % 16 == 15 ? Range::unit : range);
    }
  }

  Program write() {
    for (const Case& pair : pack_.cases) program_.outputs.push_back(add_case(pair));
    return std::move(program_);
  }

 private:
  static constexpr int lines = 64;

  int add_case(const Case& pair) {
    const Function& inner = all_functions()[pair.inner];
    const Function& outer = all_functions()[pair.outer];
    Step first{inner.call};
    for (int i = 0; i < inner.arity; ++i)
      first.operands.push_back(operand(inner.has_condition && i == 2 ? ib::bool_ : pack_.dtype, i, i == 0));
    const int middle = program_.add(std::move(first));

    Step second{outer.call};
    // The choices of `where(a < b, a, b)` are the comparison's own operands. Elsewhere that is so now and then.
    const bool chooses = outer.has_condition && pair.place == 2;
    int next = chooses || dice_.one_in(4) ? dice_.below(2) : 2;
    for (int i = 0; i < outer.arity; ++i) {
      const ib::DType dtype = outer.has_condition && i == 2 ? ib::bool_ : chooses ? pack_.dtype : pair.middle;
      second.operands.push_back(i == pair.place ? middle
                                                : operand(dtype, std::exchange(next, next == 0 ? 1 : 0), false));
    }
    const int result = program_.add(std::move(second));
    if (pack_.form < Form::reduction) return result;
    return program_.add(
        {pack_.form == Form::scan ? scan(pair.sink, axis_) : reduction(pair.sink, axis_, false), {result}});
  }

  int operand(ib::DType dtype, int number, bool is_first) {
    if (pack_.form == Form::scalar && !is_first) {
      const ib::Array value = draw_values(dtype, {dice_.pick({Range::special, Range::full, Range::small})}, 2, dice_);
      return program_.add({constant(elements_of(value)[0]), {0}});
    }
    const auto [known, is_new] = inputs_.try_emplace({dtype, number});
    if (is_new) known->second = add_input(reshape(draw_values(dtype, ranges_, number, dice_), {lines, length_}));
    return known->second;
  }

  int add_input(const ib::Array& values) {
    switch (pack_.form) {
      case Form::tail:
        return program_.add({{"{0}[:, :-13]", [](Operands x) { return x[0].at(ib::slice(), ib::slice(0, -13)); }},
                             {program_.add(Step::input(pad(values, {{0, 0}, {0, 13}})))}});
      case Form::strided:
        return program_.add({{"{0}[::2]", [](Operands x) { return x[0].at(ib::slice(ib::none, ib::none, 2)); }},
                             {program_.add(Step::input(repeat(values, 2)))}});
      case Form::vector:
      case Form::scalar: return program_.add(Step::input(reshape(values, {-1})));
      case Form::reduction:
      case Form::scan: break;
    }
    return program_.add(Step::input(axis_ == 0 ? transpose(values) : values));
  }

  const Pack& pack_;
  Dice& dice_;
  int axis_ = 1;
  int length_ = 35;
  std::vector<Range> ranges_;
  std::map<std::pair<ib::DType, int>, int> inputs_;
  Program program_;
};

}  // namespace

Pairs::Pairs(const std::vector<ib::DType>& operand_types, const std::vector<ib::DType>& supported,
             const std::vector<Form>& forms, std::uint64_t seed)
    : seed_(seed) {
  Dice dice(seed, 0);
  std::map<std::pair<Form, bool>, std::vector<Pack>> queues;
  for (auto& [group, cases] : list_cases(operand_types, supported)) {
    const auto [dtype, form, widest, is_short] = group;
    if (std::ranges::count(forms, form) == 0) continue;
    std::vector<Pack>& queue = queues[{form, is_short}];
    // Cases of one pack should seldom share their inner function: a value with several readers is compiled otherwise.
    dice.shuffle(cases);
    int instructions = 0;
    for (const Case& pair : cases) {
      instructions += pair.instructions;
      if (&pair == cases.data() || !has_room(queue.back(), widest, instructions)) {
        queue.push_back({dtype, form, {}});
        instructions = pair.instructions;
      }
      queue.back().cases.push_back(pair);
    }
    cases_ += std::ssize(cases);
  }
  for (auto& [key, queue] : queues) dice.shuffle(queue);
  for (int turn = 0; !queues.empty(); turn = (turn + 1) % 12) {
    for (auto& [key, queue] : queues) {
      if (turn * turns_of(key.first, key.second) % 12 >= turns_of(key.first, key.second)) continue;
      packs_.push_back(std::move(queue.back()));
      queue.pop_back();
    }
    std::erase_if(queues, [](const auto& entry) { return entry.second.empty(); });
  }
}

Program Pairs::program(std::int64_t pack) const {
  Dice dice(seed_, 2 * pack + 1);
  return PackWriter(packs_[pack], dice).write();
}

}  // namespace tool::selftest
