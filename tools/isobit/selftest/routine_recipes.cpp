#include <fmt/core.h>

#include <isobit/isobit.hpp>

#include "selftest/recipes.hpp"

namespace tool::selftest {
namespace {

Proposal ordered(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  const std::int64_t kept = std::min<std::int64_t>(x.shape(axis), 3);
  return dice.pick<Proposal>(
      {{{fmt::format("ib.sort({{0}}, axis={})", axis), [=](Operands a) { return sort(a[0], {axis}); }}},
       {{fmt::format("ib.argsort({{0}}, axis={}, descending=True)", axis),
         [=](Operands a) {
           return argsort(a[0], {axis, true});
         }}},
       {{fmt::format("ib.median({{0}}, axis={}, keepdims=True)", axis),
         [=](Operands a) {
           return median(a[0], {axis, true});
         }}},
       {{fmt::format("ib.top_k({{0}}, {}, axis={}).indices", kept, axis),
         [=](Operands a) { return top_k(a[0], kept, {axis}).indices; }}},
       {{"ib.searchsorted(ib.sort({1}), {0})", [](Operands a) { return searchsorted(sort(a[1]), a[0]); }}, {{19}}}});
}

Proposal counted(const ib::Array& x, Dice& dice) {
  const int bins = dice.pick({7, 300, 5000});
  Proposal proposal =
      dice.pick<Proposal>({{{fmt::format("ib.histogram({{0}}, bins={}, range=(-20, 21))[0]", bins),
                             [=](Operands a) {
                               return histogram(a[0], {bins, {{-20, 21}}}).counts;
                             }}},
                           {{"ib.unique_counts({0}).counts", [](Operands a) { return unique_counts(a[0]).counts; }}},
                           {{"{0}[{1} > 1]", [](Operands a) { return a[0].at(a[1] > 1); }}, {x.shape()}}});
  proposal.needs_values = true;
  return proposal;
}

/// The ids are uneven, so that some segments have several levels.
Proposal keyed(const ib::Array& x, Dice& dice) {
  const std::int64_t length = x.shape(0);
  const int count = dice.pick({1, 3, 40});
  const auto ids = [=](const ib::Array& a) {
    const ib::Array turns = ib::arange(length, {.device = a.device()});
    return floor_divide(turns * turns * count, length * length);
  };
  const std::string text = fmt::format("ib.arange({0}, device=device) ** 2 * {1} // {0} ** 2", length, count);
  using Reduce = std::pair<const char*, decltype(&ib::segment_sum)>;
  using Scan = std::pair<const char*, decltype(&ib::cumulative_sum)>;
  const auto reduce =
      dice.pick<Reduce>({{"sum", ib::segment_sum}, {"prod", ib::segment_prod}, {"min", ib::segment_min}});
  const auto scan =
      dice.pick<Scan>({{"sum", ib::cumulative_sum}, {"prod", ib::cumulative_prod}, {"max", ib::cumulative_max}});
  const auto product = [=](Operands a) {
    const ib::Array columns = ib::arange(length, {.device = a[0].device()});
    return matmul(ib::sparse::from_coordinates(a[1], ids(a[0]), columns, {count, length}), a[0]);
  };
  return dice.pick<Proposal>(
      {{{fmt::format("ib.segment_{}({{0}}, {}, {}, indices_are_sorted=True)", reduce.first, text, count),
         [=](Operands a) {
           return reduce.second(a[0], ids(a[0]), {count, true});
         }}},
       {{fmt::format("ib.segment_{}({{0}}, ib.flip({}), {})", reduce.first, text, count),
         [=](Operands a) { return reduce.second(a[0], flip(ids(a[0])), {count}); }}},
       {{fmt::format("ib.cumulative_{}({{0}}, axis=0, keys={})", scan.first, text),
         [=](Operands a) { return scan.second(a[0], {.axis = 0, .keys = ids(a[0])}); }}},
       {{fmt::format("ib.sparse.csr_array(({{1}}, ({0}, range({2}))), ({1}, {2})) @ {{0}}", text, count, length),
         product},
        {{length}}}});
}

Proposal multiplied(const ib::Array& x, Dice& dice) {
  return {{"{0} @ {1}", [](Operands a) { return matmul(a[0], a[1]); }}, {{x.shape(-1), dice.pick({1, 3, 17, 70})}}};
}

/// The heavy diagonal keeps the matrix regular.
Proposal solved(const ib::Array& x, Dice& dice) {
  const std::int64_t rows = x.shape(x.ndim() == 1 ? 0 : -2);
  const auto matrix = [](const ib::Array& a) { return tanh(a) + 200 * ib::eye(a.shape(0), {.device = a.device()}); };
  const std::string text = "ib.tanh({1}) + 200 * ib.eye({1}.shape[0], device=device)";
  return {
      dice.pick<Call>(
          {{"ib.linalg.solve(" + text + ", {0})", [=](Operands a) { return ib::linalg::solve(matrix(a[1]), a[0]); }},
           {"ib.linalg.lu_solve(ib.linalg.lu_factor(ib.roll(" + text + ", 1, axis=0)), {0})",
            [=](Operands a) { return ib::linalg::lu_solve(ib::linalg::lu_factor(roll(matrix(a[1]), 1, {0})), a[0]); }},
           {"ib.linalg.cholesky(" + text + ") @ {0}",
            [=](Operands a) { return matmul(ib::linalg::cholesky(matrix(a[1])), a[0]); }}}),
      {{rows, rows}}};
}

Proposal fourier(const ib::Array& x, Dice& dice) {
  const int axis = dice.below(x.ndim());
  return {dice.pick<Call>({{fmt::format("ib.fft.ifft({{0}}, axis={})", axis),
                            [=](Operands a) { return ib::fft::ifft(a[0], {.axis = axis}); }},
                           {fmt::format("ib.real(ib.fft.rfft({{0}}, axis={}))", axis),
                            [=](Operands a) { return real(ib::fft::rfft(a[0], {.axis = axis})); }}})};
}

Proposal normalised(const ib::Array& /*x*/, Dice& dice) {
  return {dice.pick<Call>(
      {{"ib.nn.softmax({0})", [](Operands a) { return ib::nn::softmax(a[0]); }},
       {"ib.nn.log_softmax({0})", [](Operands a) { return ib::nn::log_softmax(a[0]); }},
       {"ib.nn.layer_norm({0})", [](Operands a) { return ib::nn::layer_norm(a[0]); }},
       {"ib.nn.rms_norm({0})", [](Operands a) { return ib::nn::rms_norm(a[0]); }},
       {"ib.grad(lambda x: ib.sum(ib.nn.layer_norm(x) * ib.nn.softmax(x)))({0})",
        [](Operands a) {
          return ib::grad([](const ib::Array& x) { return sum(ib::nn::layer_norm(x) * ib::nn::softmax(x)); })(a[0]);
        }},
       {"ib.linalg.vector_norm({0}, axis=-1)", [](Operands a) { return ib::linalg::vector_norm(a[0], {.axis = -1}); }},
       {"ib.nn.gelu({0})", [](Operands a) { return ib::nn::gelu(a[0]); }}})};
}

/// The last two axes are the pixels, and what is before them the channels.
Proposal convolved(const ib::Array& x, Dice& dice) {
  const std::int64_t channels = x.ndim() == 3 ? x.shape(0) : 1;
  const int stride = dice.pick({1, 1, 2});
  const auto batch = [](const ib::Array& a) { return reshape(a, {1, -1, a.shape(-2), a.shape(-1)}); };
  const auto text = [=](const char* name, const char* window) {
    return fmt::format("ib.nn.{}(ib.reshape({{0}}, (1, -1, *{{0}}.shape[-2:])), {}, stride={}, padding=1)[0]", name,
                       window, stride);
  };
  const ib::nn::Pool2dOptions pooling{.stride = stride, .padding = 1};
  return dice.pick<Proposal>(
      {{{text("conv2d", "{1}"),
         [=](Operands a) { return ib::nn::conv2d(batch(a[0]), a[1], {.stride = stride, .padding = 1}).at(0); }},
        {{dice.pick({1, 4, 9}), channels, 3, dice.pick({1, 3})}}},
       {{text("max_pool2d", "3"), [=](Operands a) { return ib::nn::max_pool2d(batch(a[0]), 3, pooling).at(0); }}},
       {{text("avg_pool2d", "3"), [=](Operands a) { return ib::nn::avg_pool2d(batch(a[0]), 3, pooling).at(0); }}}});
}

Proposal filtered(const ib::Array& /*x*/, Dice& dice) {
  namespace image = ib::image;
  constexpr std::array modes{"reflect", "constant", "nearest", "mirror", "wrap"};
  const int mode = dice.below(modes.size());
  const int rows = 1 + dice.below(3);
  const int degrees = dice.below(360);
  const auto border = static_cast<image::Border>(mode);
  const image::FilterOptions options{.mode = border, .channels_last = false};
  const auto text = [&](const char* name, const auto& argument) {
    return fmt::format(R"(ib.image.{}({{0}}, {}, mode="{}", channels_last=False))", name, argument, modes[mode]);
  };
  const std::string window = fmt::format("({}, 3)", rows);
  return dice.pick<Proposal>(
      {{{text("correlate", "{1}"), [=](Operands a) { return image::correlate(a[0], a[1], options); }}, {{rows, 3}}},
       {{text("erode", window),
         [=](Operands a) {
           return image::erode(a[0], {rows, 3}, options);
         }}},
       {{text("dilate", window),
         [=](Operands a) {
           return image::dilate(a[0], {rows, 3}, options);
         }}},
       {{text("median_filter", window),
         [=](Operands a) {
           return image::median_filter(a[0], {rows, 3}, options);
         }}},
       {{text("rotate", degrees),
         [=](Operands a) { return image::rotate(a[0], degrees, {.mode = border, .channels_last = false}); }}},
       {{"ib.image.resize({0}, (7, 33), channels_last=False)", [](Operands a) {
           return image::resize(a[0], {7, 33}, {.channels_last = false});
         }}}});
}

Proposal analysed(const ib::Array& /*x*/, Dice& dice) {
  namespace image = ib::image;
  const auto plane = [](Operands a) { return reshape(a[0], {-1, a[0].shape(-1)}); };
  const std::string text = "ib.reshape({0}, (-1, {0}.shape[-1]))";
  const auto warped = [=](Operands a) {
    return image::perspective_transform(plane(a), {{{1, 0.25, -1}, {0, 1, 2}, {0.01, 0.02, 1}}});
  };
  return {dice.pick<Call>(
      {{"ib.image.label({0} > 0).labels", [](Operands a) { return image::label(a[0] > 0).labels; }},
       {"ib.image.canny(" + text + ", 4, 40)", [=](Operands a) { return image::canny(plane(a), 4, 40); }},
       {"ib.image.perspective_transform(" + text + ", [[1, 0.25, -1], [0, 1, 2], [0.01, 0.02, 1]])", warped}})};
}

Proposal slid(const ib::Array& x, Dice& dice) {
  const bool is_direct = !dice.one_in(3);
  ib::Shape window(x.ndim(), 1 + dice.below(2));
  window.back() = dice.pick({2, 7, 21, 300});
  const std::int64_t size = dice.pick({3, 9, 51});
  const ib::signal::Method method = is_direct ? ib::signal::Method::direct : ib::signal::Method::fft;
  return dice.pick<Proposal>(
      {{{fmt::format(R"(ib.signal.convolve({{0}}, {{1}}, "same", "{}"))", is_direct ? "direct" : "fft"),
         [=](Operands a) {
           return ib::signal::convolve(a[0], a[1], {ib::Overlap::same, method});
         }},
        {window}},
       {{fmt::format("ib.signal.medfilt(ib.reshape({{0}}, (-1,)), {})", size),
         [=](Operands a) { return ib::signal::medfilt(reshape(a[0], {-1}), {size}); }}}});
}

/// The heavy first coefficient keeps the filter stable. A line of more than 4096 samples is cut into pieces.
Proposal fed_back(const ib::Array& x, Dice& dice) {
  const std::int64_t copies = dice.one_in(2) ? 1 : 1 + 4500 / std::max<std::int64_t>(x.size(), 1);
  const auto filter = [=](Operands a) {
    const ib::Array heavy = 40 * ib::eye(1, a[2].size(), {.device = a[2].device()}).at(0);
    return ib::signal::lfilter(a[1], tanh(a[2]) + heavy, tile(reshape(a[0], {-1}), {copies}))
        .at(ib::slice(-a[0].size(), ib::none));
  };
  return {{fmt::format("ib.signal.lfilter({{1}}, ib.tanh({{2}}) + 40 * ib.eye(1, {{2}}.size, device=device)[0], "
                       "ib.tile(ib.reshape({{0}}, (-1,)), ({},)))[-{{0}}.size:]",
                       copies),
           filter},
          {{dice.pick({1, 3})}, {dice.pick({2, 3, 5, 20})}}};
}

/// A formula of a lane program, in which numbers are constants that the compiler sees.
struct LaneFormula {
  using Value = ib::lanes::Value;
  std::string python;
  std::function<Value(const ib::lanes::Window&)> record;
};

LaneFormula any_formula(int depth, Dice& dice) {
  using Value = ib::lanes::Value;
  using Window = const ib::lanes::Window&;
  if (depth == 0) {
    const int down = dice.below(2);
    const int right = dice.below(3) - 1;
    return {fmt::format("w({}, {})", down, right), [=](Window w) { return w(down, right); }};
  }
  using Join = std::pair<const char*, Value (*)(const Value&, const Value&)>;
  const Join join = dice.pick<Join>({{"({} + {})", ib::lanes::operator+},
                                     {"({} - {})", ib::lanes::operator-},
                                     {"({} * {})", ib::lanes::operator*},
{"ib.lanes.where({0} <= abs({1}), {1}, 5)", [](const Value& a, const Value& b) {
    return where(a <= abs(b), b, 5); }},
                                     {"({} // {})", ib::lanes::floor_divide},
                                     {"ib.lanes.minimum({}, {})", ib::lanes::minimum},
                                     {"ib.lanes.maximum({}, {})", ib::lanes::maximum},
                                     {"ib.lanes.minimum({}, -{})", [](const Value& a, const Value& b) {
    return minimum(a, -b); }},
                                     {"ib.lanes.maximum({}, abs({}))", [](const Value& a, const Value& b) {
    return maximum(a, abs(b)); }}});
  LaneFormula first = any_formula(depth - 1, dice);
  const LaneFormula second = any_formula(dice.below(depth), dice);
  if (dice.one_in(4)) {
    const int number = dice.pick({-1, -1, 0, 1, 7});
    first = {std::to_string(number), [=](Window) { return Value(number); }};
  }
  return {fmt::format(fmt::runtime(join.first), first.python, second.python),
          [=](Window w) { return join.second(first.record(w), second.record(w)); }};
}

Proposal stenciled(const ib::Array& /*x*/, Dice& dice) {
  const LaneFormula formula = any_formula(3, dice);
  return {.call = {fmt::format("ib.lanes.stencil({{0}}, lambda w: {}, channels_last=False)", formula.python),
                   [=](Operands a) { return ib::lanes::stencil(a[0], formula.record, {.channels_last = false}); }},
          .needs_values = true};
}

Proposal looped(const ib::Array& /*x*/, Dice& dice) {
  const bool reverse = dice.one_in(2);
  const auto scanned = [=](Operands a) {
    const auto step = [](const ib::Array& carry, const ib::Array& row) {
      return std::pair(maximum(row - carry, row), carry * row);
    };
    return ib::scan(step, a[0].at(0), a[0], {.reverse = reverse}).second;
  };
  const auto branched = [](Operands a) {
    return ib::cond(
        any(a[0].at(0) > 0), [](const ib::Array& x) { return x * x; }, [](const ib::Array& x) { return flip(x); },
        a[0]);
  };
  const auto repeated = [](Operands a) {
    using State = std::pair<ib::Array, ib::Array>;
    return ib::while_loop([](const State& it) { return it.first < 5; },
                          [](const State& it) { return State(it.first + 1, it.second - flip(it.second) * 2); },
                          State(count_nonzero(a[0] > 0) % 5, a[0]))
        .second;
  };
  return {dice.pick<Call>(
      {{fmt::format("ib.scan(lambda c, row: (ib.maximum(row - c, row), c * row), {{0}}[0], {{0}}, reverse={})[1]",
                    reverse ? "True" : "False"),
        scanned},
       {"ib.cond(ib.any({0}[0] > 0), lambda x: x * x, ib.flip, {0})", branched},
       {"ib.while_loop(lambda s: s[0] < 5, lambda s: (s[0] + 1, s[1] - ib.flip(s[1]) * 2), (ib.count_nonzero({0} > 0) "
        "% 5, {0}))[1]",
        repeated},
       {"ib.checkpoint(lambda x: x * ib.flip(x) - x)({0})",
        [](Operands a) { return ib::checkpoint([](const ib::Array& x) { return x * flip(x) - x; })(a[0]); }}})};
}

}  // namespace

const std::vector<Recipe>& routine_recipes() {
  static const std::vector<Recipe> list{ordered, ordered,    counted,   multiplied, multiplied, solved,
                                        fourier, normalised, convolved, filtered,   filtered,   stenciled,
                                        looped,  looped,     slid,      fed_back,   keyed,      analysed};
  return list;
}

}  // namespace tool::selftest
