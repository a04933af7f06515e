#include "selftest/large_program.hpp"

#include <fmt/core.h>

#include <isobit/isobit.hpp>

#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

class LargeWriter {
 public:
  LargeWriter(ib::DType dtype, Dice& dice) : dtype_(dtype), dice_(dice) {}

  Program write() {
    const int kind = dice_.below(10);
    if (kind < 4) {
      multiply();
    } else if (kind < 6 && !is_complex(dtype_)) {
      attend();
    } else if (kind < 7 && !is_complex(dtype_)) {
      convolve();
    } else {
      kind < 8 ? transform() : factor();
    }
    return program_;
  }

 private:
  /// Its elements repeat with a prime period, so that a script can list them.
  int input(const ib::Shape& shape) {
    const std::vector ranges(dice_.pick({1009, 1013, 1019}), dice_.pick({Range::small, Range::unit}));
    return program_.add({.shape = shape, .cycle = Step::input(draw_values(dtype_, ranges, 2, dice_)).cycle});
  }

  int transposed(int x) {
    return program_.add({{"{0}.mT", [](Operands a) { return matrix_transpose(a[0]); }}, {x}});
  }

  /// A matrix in either layout.
  int matrices(std::int64_t batch, std::int64_t rows, std::int64_t columns) {
    return dice_.one_in(2) ? input({batch, rows, columns}) : transposed(input({batch, columns, rows}));
  }

  /// Entry `i` along an axis, which stays.
  int only(int x, int axis, std::int64_t i) {
    const auto take_one = [=](Operands a) {
      std::vector<ib::Index> index(axis, ib::slice());
      index.emplace_back(ib::slice(i, i + 1));
      return a[0].at(index);
    };
    return program_.add({{fmt::format("{{0}}[{}{}:{}]", axis == 0 ? "" : ":, ", i, i + 1), take_one}, {x}});
  }

  /// `alone` is entry `i` of `whole`, computed by itself.
  void finish(int whole, int alone, int axis, std::int64_t i) {
    const Call differs{"({0} != {1}) & ~ib.isnan({0})", [](Operands a) { return (a[0] != a[1]) & ~isnan(a[0]); }};
    program_.outputs = {whole, program_.add({differs, {only(whole, axis, i), alone}})};
  }

  void multiply() {
    using Sizes = std::array<std::int64_t, 4>;
    auto [batch, rows, columns, depth] = dice_.pick<Sizes>({{1, 1, 700, 1500},
                                                            {1, 3, 200, 4400},
                                                            {2, 8, 90, 17000},
                                                            {1, 1, 1, 70000},
                                                            {1, 30, 500, 1100},
                                                            {1, 40, 40, 17000},
                                                            {3, 150, 130, 300},
                                                            {1, 1100, 1200, 24},
                                                            {1, 520, 530, 264},
                                                            {400, 5, 6, 7}});
    if (dice_.one_in(2)) std::swap(rows, columns);
    for (std::int64_t* extent : {&rows, &columns, &depth})
      *extent = *extent < 10 ? *extent : dice_.one_in(2) ? *extent / 8 * 8 : *extent + dice_.below(8);
    const Call product{"{0} @ {1}", [](Operands a) { return matmul(a[0], a[1]); }};
    const int left = matrices(batch, rows, depth);
    const int right = matrices(batch, depth, columns);
    const int row = dice_.below(rows);
    finish(program_.add({product, {left, right}}), program_.add({product, {only(left, 1, row), right}}), 1, row);
  }

  void attend() {
    using Sizes = std::array<std::int64_t, 3>;
    const auto [heads, queries, keys] =
        dice_.pick<Sizes>({{2, 1, 900}, {1, 40, 300}, {2, 140, 140}, {280, 20, 20}, {1, 270, 270}});
    const std::int64_t width = dice_.pick({8, 20, 64, 128});
    std::vector operands{input({heads, queries, width}), input({heads, keys, width}),
                         input({heads, keys, dice_.one_in(3) ? 13 : width})};
    if (dice_.one_in(3)) operands.push_back(input({keys}));
    const auto from = [has_mask = operands.size() == 4](std::int64_t offset) {
      return Call{fmt::format("ib.nn.scaled_dot_product_attention({{0}}, {{1}}, {{2}}, {}, is_causal=True, scale=0.01, "
                              "causal_offset={})",
                              has_mask ? "{3} > 0.3" : "None", offset),
                  [=](Operands a) {
                    return ib::nn::scaled_dot_product_attention(
                        a[0], a[1], a[2],
                        {has_mask ? std::optional(a[3] > 0.3) : std::nullopt, true, 0.01, false, offset});
                  }};
    };
    const int whole = program_.add({from(keys - queries), operands});
    const int row = dice_.below(queries);
    operands[0] = only(operands[0], 1, row);
    finish(whole, program_.add({from(keys - queries + row), operands}), 1, row);
  }

  void convolve() {
    const std::int64_t channels = dice_.pick({3, 32, 70, 300});
    const std::int64_t window = channels == 300 ? 1 : dice_.pick({2, 3, 4});
    const std::int64_t side = dice_.pick({7, 20});
    const int stride = dice_.pick({1, 2});
    const bool is_last = dice_.one_in(2);
    const Call call{
        fmt::format(R"(ib.nn.conv2d({{0}}, {{1}}, stride={}, padding=1, layout="{}"))", stride,
                    is_last ? "nhwc" : "nchw"),
        [=](Operands a) {
          return ib::nn::conv2d(
              a[0], a[1],
              {.stride = stride, .padding = 1, .layout = is_last ? ib::nn::Layout::nhwc : ib::nn::Layout::nchw});
        }};
    const int images = input(is_last ? ib::Shape{2, side, side, channels} : ib::Shape{2, channels, side, side});
    const int weights = input({dice_.pick({3, 16, 40}), channels, window, window});
    finish(program_.add({call, {images, weights}}), program_.add({call, {only(images, 0, 1), weights}}), 0, 1);
  }

  void transform() {
    const std::int64_t length = dice_.pick({256, 1000, 2048, 4096, 8192, 20000});
    const int x = transposed_at_times({length > 4096 ? 2 : 19, length});
    const Call call = dice_.pick<Call>(
        {{"ib.fft.fft({0})", [](Operands a) { return ib::fft::fft(a[0]); }},
         {"ib.fft.irfft(ib.fft.rfft(ib.real({0})) * 1j)",
          [](Operands a) { return ib::fft::irfft(ib::fft::rfft(real(a[0])) * std::complex<double>(0, 1)); }},
         {"ib.fft.ifft({0}.mT, axis=0).mT",
          [](Operands a) { return transpose(ib::fft::ifft(transpose(a[0]), {.axis = 0})); }}});
    finish(program_.add({call, {x}}), program_.add({call, {only(x, 0, 1)}}), 0, 1);
  }

  int transposed_at_times(const std::array<std::int64_t, 2>& shape) {
    return dice_.one_in(2) ? input({shape[0], shape[1]}) : transposed(input({shape[1], shape[0]}));
  }

  void factor() {
    using Sizes = std::array<std::int64_t, 2>;
    const auto [rows, columns] =
        dice_.pick<Sizes>({{33, 33}, {70, 130}, {150, 150}, {600, 70}, {2400, 36}, {8300, 35}});
    // A heavy diagonal makes a square corner regular.
    const auto heavy = [](const ib::Array& x) {
      const std::int64_t side = std::min(x.shape(1), x.shape(2));
      return x.at(ib::slice(), ib::slice(0, side), ib::slice(0, side)) + 8000 * ib::eye(side, {.device = x.device()});
    };
    const std::string corner = "(lambda n: {0}[:, :n, :n] + 8000 * ib.eye(n, device=device))(min({0}.shape[1:]))";
    const Call call = dice_.pick<Call>(
        {{"ib.linalg.lu({0}).L", [](Operands a) { return ib::linalg::lu(a[0]).L; }},
         {"ib.linalg.lu({0}).U", [](Operands a) { return ib::linalg::lu(a[0]).U; }},
         {"ib.linalg.qr({0}).Q", [](Operands a) { return ib::linalg::qr(a[0]).Q; }},
         {"ib.linalg.qr({0}).R", [](Operands a) { return ib::linalg::qr(a[0]).R; }},
         {"ib.linalg.cholesky(" + corner + ")", [=](Operands a) { return ib::linalg::cholesky(heavy(a[0])); }},
         {"ib.linalg.inv(" + corner + ")", [=](Operands a) { return ib::linalg::inv(heavy(a[0])); }}});
    const int x = matrices(2, rows, columns);
    finish(program_.add({call, {x}}), program_.add({call, {only(x, 0, 1)}}), 0, 1);
  }

  ib::DType dtype_;
  Dice& dice_;
  Program program_;
};

}  // namespace

Program large_program(ib::DType dtype, Dice& dice) { return LargeWriter(dtype, dice).write(); }

}  // namespace tool::selftest
