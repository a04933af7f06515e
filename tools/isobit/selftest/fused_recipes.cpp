#include <fmt/format.h>

#include <isobit/isobit.hpp>

#include "selftest/functions.hpp"
#include "selftest/recipes.hpp"

namespace tool::selftest {
namespace {

struct AxisRange {
  std::string python;
  std::vector<ib::Index> indices;
};

AxisRange any_range(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  const int start = dice.below(x.shape(axis) / 2 + 1);
  const int step = dice.pick({1, 1, 2, 3, -1});
  AxisRange range{"", std::vector<ib::Index>(axis, ib::slice())};
  for (int i = 0; i < axis; ++i) range.python += ":, ";
  range.python += fmt::format("{}::{}", start, step);
  range.indices.emplace_back(ib::slice(start, ib::none, step));
  return range;
}

Proposal sliced(const ib::Array& x, Dice& dice) {
  const AxisRange range = any_range(x, dice);
  return {{fmt::format("{{0}}[{}]", range.python), [=](Operands a) { return a[0].at(range.indices); }}};
}

Proposal assigned(const ib::Array& x, Dice& dice) {
  const AxisRange range = any_range(x, dice);
  return {{fmt::format("{{result}} = {{0}}[...]; {{result}}[{0}] = ib.flip({{1}}[{0}])", range.python),
           [=](Operands a) {
             ib::Array result = a[0];
             result.set(range.indices, flip(a[1].at(range.indices)));
             return result;
           }},
          {x.shape()}};
}

Proposal viewed(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  const int shift = dice.below(9) - 4;
  return {dice.pick<Call>(
      {{fmt::format("ib.flip({{0}}, axis={})", axis), [=](Operands a) { return flip(a[0], {axis}); }},
       {fmt::format("ib.roll({{0}}, {}, axis={})", shift, axis), [=](Operands a) { return roll(a[0], shift, {axis}); }},
       {fmt::format("ib.roll({{0}}, {})", shift), [=](Operands a) { return roll(a[0], shift); }},
       {"ib.moveaxis({0}, 0, -1)", [](Operands a) { return moveaxis(a[0], 0, -1); }},
       {"ib.reshape({0}, {0}.shape[::-1])",
        [](Operands a) { return reshape(a[0], ib::Shape(a[0].shape().rbegin(), a[0].shape().rend())); }},
       {"ib.reshape({0}, -1)", [](Operands a) { return reshape(a[0], {-1}); }},
       {"ib.tile({0}, 2)", [](Operands a) { return tile(a[0], {2}); }},
       {fmt::format("ib.repeat({{0}}, 3, axis={})", axis), [=](Operands a) { return repeat(a[0], 3, {axis}); }},
       {fmt::format("ib.tril({{0}}, k={})", shift), [=](Operands a) { return tril(a[0], {shift}); }},
       {fmt::format("ib.diff({{0}}, axis={})", axis), [=](Operands a) { return diff(a[0], {axis}); }}})};
}

Proposal padded(const ib::Array& /*x*/, Dice& dice) {
  constexpr std::array modes{"constant", "edge", "reflect", "symmetric", "wrap"};
  const int mode = dice.below(modes.size());
  const int width = 1 + dice.below(3);
  return {{fmt::format(R"(ib.pad({{0}}, {}, "{}"))", width, modes[mode]),
           [=](Operands a) { return pad(a[0], width, {static_cast<ib::PadMode>(mode)}); }}};
}

Proposal joined(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  return {{fmt::format("ib.concat([{{0}}, {{1}}], axis={})", axis), [=](Operands a) { return concat(a, {axis}); }},
          {x.shape()}};
}

/// The indices are computed in the kernel, and half of them count from the end.
Proposal indexed(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  const std::string text =
      fmt::format("ib.astype({{1}}, ib.int32) % (2 * {0}) - {0}", fmt::format("{{0}}.shape[{}]", axis));
  const auto indices = [=](Operands a) { return astype(a[1], ib::int32) % (2 * a[0].shape(axis)) - a[0].shape(axis); };
  return dice.pick<Proposal>({{{fmt::format("ib.take({{0}}, {}, axis={})", text, axis),
                                [=](Operands a) { return take(a[0], indices(a), {axis}); }},
                               {{dice.pick({3, 19, 40})}}},
                              {{fmt::format("ib.take_along_axis({{0}}, {}, axis={})", text, axis),
                                [=](Operands a) { return take_along_axis(a[0], indices(a), {axis}); }},
                               {x.shape()}},
                              {{fmt::format("ib.scatter({{0}}, {}, {{2}}, axis={})", text, axis),
                                [=](Operands a) { return scatter(a[0], indices(a), a[2], {axis}); }},
                               {x.shape(), x.shape()}},
                              {{fmt::format("ib.scatter_add({{0}}, {}, {{2}}, axis={})", text, axis),
                                [=](Operands a) { return scatter_add(a[0], indices(a), a[2], {axis}); }},
                               {x.shape(), x.shape()}}});
}

Proposal reduced(const ib::Array& x, Dice& dice) {
  const int number = dice.below(reduction_count);
  const int axis = dice.below(x.ndim());
  return {reduction(number, axis, x.ndim() == 1 || !dice.one_in(3))};
}

/// A reduction that is broadcast back, which a GPU fuses with what reads it.
Proposal centred(const ib::Array& x, Dice& dice) {
  const int axis = dice.one_in(3) ? dice.below(x.ndim()) : -1;
  const auto text = [=](const char* name) {
    return fmt::format("{{0}} - ib.{}({{0}}, axis={}, keepdims=True)", name, axis);
  };
  return {dice.pick<Call>(
      {{text("max"),
        [=](Operands a) {
          return a[0] - max(a[0], {axis, true});
        }},
       {text("mean"),
        [=](Operands a) {
          return a[0] - mean(a[0], {axis, true});
        }},
       {text("var"),
        [=](Operands a) {
          return a[0] - var(a[0], {axis, true});
        }},
       {"{0} - ib.sum({0}, dtype={0}.dtype)", [](Operands a) { return a[0] - sum(a[0], {.dtype = a[0].dtype()}); }}})};
}

Proposal scanned(const ib::Array& x, Dice& dice) {
  const int number = dice.below(scan_count);
  return {scan(number, dice.below(x.ndim()))};
}

/// An operand that the result's type cannot hold: a plain number, or wide integers.
Proposal mixed(const ib::Array& /*x*/, Dice& dice) {
  using Choice = std::pair<const char*, ib::Array (*)(const ib::Operand&, const ib::Operand&)>;
  const Choice chosen = dice.pick<Choice>({{"add", ib::add},
                                           {"subtract", ib::subtract},
                                           {"multiply", ib::multiply},
                                           {"divide", ib::divide},
                                           {"less", ib::less},
                                           {"remainder", ib::remainder}});
  const double number = dice.pick({0.1, -1.1, 65537.5, 1.7e18, 1e-50});
  const std::string name = fmt::format("ib.{}", chosen.first);
  const auto function = chosen.second;
  return {
      dice.pick<Call>({{fmt::format("{}({{0}}, {})", name, number), [=](Operands a) { return function(a[0], number); }},
                       {fmt::format("{}({}, {{0}})", name, number), [=](Operands a) { return function(number, a[0]); }},
                       {name + "(ib.astype({0}, ib.int64) * 1700000000000001, {0})",
                        [=](Operands a) { return function(astype(a[0], ib::int64) * 1700000000000001, a[0]); }}})};
}

Proposal noisy(const ib::Array& /*x*/, Dice& dice) {
  const int seed = dice.below(1000);
  const std::string text = fmt::format("{{0}} + ib.Generator({}).", seed);
  return {dice.pick<Call>(
      {{text + "normal({0}.shape, device=device)",
        [=](Operands a) { return a[0] + ib::Generator(seed).normal(a[0].shape(), {.device = a[0].device()}); }},
       {text + "integers(-9, 9, {0}.shape, dtype=ib.int8, device=device)", [=](Operands a) {
          return a[0] + ib::Generator(seed).integers(-9, 9, a[0].shape(), {ib::int8, a[0].device()});
        }}})};
}

}  // namespace

const std::vector<Recipe>& fused_recipes() {
  static const std::vector<Recipe> list{sliced,  assigned, viewed,  viewed,  padded, joined, indexed,
                                        reduced, reduced,  centred, scanned, noisy,  mixed,  mixed};
  return list;
}

}  // namespace tool::selftest
