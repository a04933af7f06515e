#include "selftest/random_program.hpp"

#include <algorithm>
#include <optional>

#include <isobit/isobit.hpp>

#include "selftest/compare.hpp"
#include "selftest/functions.hpp"
#include "selftest/large_program.hpp"
#include "selftest/recipes.hpp"
#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

constexpr std::int64_t most_elements = 20'000;

class ProgramWriter {
 public:
  ProgramWriter(std::vector<ib::DType> operand_types, const std::vector<ib::DType>& supported, Dice& dice)
      : operand_types_(std::move(operand_types)), supported_(supported), dice_(dice), is_wild_(dice.one_in(4)) {
    if (dice.one_in(4) && std::ranges::any_of(operand_types_, is_floating)) {
      program_.transforms.push_back(Transform::grad);
      std::erase_if(operand_types_, [](ib::DType dtype) { return !is_floating(dtype); });
    }
    if (dice.one_in(5)) program_.transforms.push_back(Transform::vmap);
    if (dice.one_in(5)) program_.transforms.push_back(Transform::capture);
    if (dice.one_in(5)) program_.transforms.push_back(Transform::repeat);
  }

  Program write() {
    const ib::DType dtype = dice_.pick(operand_types_);
    // Complex numbers have few functions, and most programs are in float32.
    const bool prefers_floats = (is_complex(dtype) || dice_.one_in(3)) && !dice_.one_in(3) &&
                                std::ranges::count(operand_types_, ib::float32) != 0;
    add_input(prefers_floats ? ib::float32 : dtype, any_shape());
    const int length = 3 + dice_.below(6);
    for (int made = 0, tries = 0; made < length && tries < 100; ++tries) made += try_step() ? 1 : 0;

    const int last = static_cast<int>(values_.size()) - 1;
    program_.outputs = {last};
    if (has(Transform::grad)) {
      // The square makes the cotangent differ from element to element.
      program_.outputs[0] =
          program_.add({{"ib.square(ib.real({0}))", [](Operands x) { return square(real(x[0])); }}, {last}});
    } else if (const int other = dice_.below(last + 1); other != last && !program_.steps[other].is_input()) {
      program_.outputs.push_back(other);
    }
    return program_.pruned();
  }

 private:
  bool has(Transform transform) const { return std::ranges::count(program_.transforms, transform) != 0; }

  ib::Shape any_shape() {
    if (dice_.one_in(10)) return dice_.pick<ib::Shape>({{9001}, {2, 4200}, {4200, 3}, {1030, 8}});
    ib::Shape shape(dice_.pick({1, 2, 2, 2, 3}));
    for (std::int64_t& extent : shape) extent = dice_.pick({1, 2, 3, 5, 8, 17, 36, 64, 131});
    if (shape.size() == 3) shape = {1 + dice_.below(4), std::min<std::int64_t>(shape[1], 17), shape[2]};
    return shape;
  }

  int add_input(ib::DType dtype, ib::Shape shape) {
    if (has(Transform::vmap)) shape.insert(shape.begin(), 3);
    std::vector<Range> ranges(ib::empty(shape, {.device = "interp"}).size(), dice_.pick({Range::small, Range::unit}));
    for (Range& range : ranges) {
      if (is_wild_ && dice_.one_in(is_floating(dtype) ? 16 : 2)) range = dice_.pick({Range::special, Range::full});
    }
    const Step input = Step::input(reshape(draw_values(dtype, ranges, 2, dice_), shape));
    values_.push_back(has(Transform::vmap) ? input.values().at(0) : input.values());
    return program_.add(input);
  }

  /// An earlier value of this shape, or a new input, which mostly has the type `dtype`.
  int find_or_add(ib::DType dtype, const ib::Shape& shape) {
    const int earlier = dice_.below(std::ssize(values_));
    if (values_[earlier].shape() == shape && !dice_.one_in(3)) return earlier;
    const bool keeps_type = std::ranges::count(operand_types_, dtype) != 0 && !dice_.one_in(6);
    return add_input(keeps_type ? dtype : dice_.pick(operand_types_), shape);
  }

  int add(const Call& call, const std::vector<int>& operands) {
    ib::Arrays arrays;
    for (const int operand : operands) arrays.push_back(values_[operand]);
    values_.push_back(call.compute(arrays));
    return program_.add({call, operands});
  }

  void add_function(int first) {
    const ib::Array x = values_[first];
    const Function& function = dice_.pick(all_functions());
    std::vector<int> operands{first};
    for (int i = 1; i < function.arity; ++i) {
      if (function.has_condition && i == 2) {
        operands.push_back(add({"{0} < {1}", [](Operands a) { return a[0] < a[1]; }}, operands));
      } else if (dice_.one_in(4)) {
        operands.push_back(add(constant(elements_of(draw_values(x.dtype(), {Range::small}, 2, dice_))[0]), {first}));
      } else {
        operands.push_back(find_or_add(x.dtype(), dice_.one_in(4) ? ib::Shape{x.shape(-1)} : x.shape()));
      }
    }
    if (function.arity > 1 && dice_.one_in(2)) std::swap(operands[0], operands[1]);
    add(function.call, operands);
  }

  bool add_recipe(int first, const std::vector<Recipe>& recipes) {
    const ib::Array x = values_[first];
    const Proposal proposal = dice_.pick(recipes)(x, dice_);
    if (proposal.needs_values && !program_.transforms.empty()) return false;
    std::vector<int> operands{first};
    for (const ib::Shape& shape : proposal.others) {
      if (ib::empty(shape, {.device = "interp"}).size() > most_elements) return false;
      operands.push_back(find_or_add(x.dtype(), shape));
    }
    add(proposal.call, operands);
    return true;
  }

  /// Whether `result` is worth going on from.
  bool is_welcome(const ib::Array& result, ib::DType before) {
    const ib::DType dtype = result.dtype();
    if (result.ndim() == 0 || result.ndim() > 3 || result.size() == 0 || result.size() > most_elements ||
        std::ranges::count(supported_, dtype) == 0)
      return false;
    if (has(Transform::grad)) return is_floating(dtype);
    // Most functions give floats or bools, so without this few programs would stay with integers for long.
    return kind(dtype) == kind(before) || dice_.one_in(4);
  }

  bool try_step() {
    const std::size_t count = values_.size();
    const int last = static_cast<int>(count) - 1;
    const int choice = dice_.below(10);
    const ib::NumericsScope scope(ib::Numerics::reproducible);
    bool is_added = true;
    const bool is_taken = library_accepts([&] {
      if (choice < 5) return add_function(last);
      is_added = add_recipe(last, choice < 8 ? fused_recipes() : routine_recipes());
    });
    if (is_taken && is_added && is_welcome(values_.back(), values_[last].dtype())) return true;
    values_.resize(count);
    program_.steps.resize(count);
    return false;
  }

  std::vector<ib::DType> operand_types_;
  const std::vector<ib::DType>& supported_;
  Dice& dice_;
  bool is_wild_;       // Its inputs have special and full-range values, and not only ordinary ones.
  ib::Arrays values_;  // Of each step on the interpreter; under vmap, of one example.
  Program program_;
};

}  // namespace

Program random_program(const std::vector<ib::DType>& operand_types, const std::vector<ib::DType>& supported,
                       std::uint64_t seed, std::int64_t number) {
  Dice dice(seed, 2 * number + 2);
  if (const ib::DType dtype = dice.pick(operand_types); number % 4 == 3 && is_floating(dtype)) {
    const bool prefers_floats =
        is_complex(dtype) && dice.one_in(2) && std::ranges::count(operand_types, ib::float32) != 0;
    return large_program(prefers_floats ? ib::float32 : dtype, dice);
  }
  for (;;) {
    Program program = ProgramWriter(operand_types, supported, dice).write();
    if (is_valid(program)) return program;
  }
}

}  // namespace tool::selftest
