#include <array>
#include <cmath>
#include <numbers>

#include <isobit/creation.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

/// A case that stores what `make` describes, and reads nothing.
Benchmark creation(const std::string& operation, const ib::Shape& shape, ib::DType dtype,
                   const std::function<ib::Array()>& make, const std::function<void(const ib::Array&)>& check) {
  return {.run = [=] { return Arrays{make()}; },
          .check =
              [=](const Arrays& results) {
                expect_form(results[0], shape, dtype);
                check(results[0]);
              },
          .bytes = make().nbytes(),
          .path = Path::fill,
          .problem = {operation,
                      {},
                      {{"size", shape[0]}, {"bits", 8 * ib::itemsize(dtype)}},
                      operation != "normal" && operation != "uniform"}};
}

/// A block of the first draw of `Generator(Inputs::seed)`, written from the streams' definition in docs/functions.md.
std::array<std::uint64_t, 4> philox(std::uint64_t block) {
  constexpr std::uint64_t low = 0xFFFFFFFF;
  std::array<std::uint64_t, 4> words{block & low, block >> 32, 0, 0};
  for (std::uint64_t round = 0; round < 10; ++round) {
    const std::uint64_t first = 0xD2511F53 * words[0];
    const std::uint64_t second = 0xCD9E8D57 * words[2];
    const std::uint64_t key_low = (Inputs::seed + round * 0x9E3779B9) & low;
    const std::uint64_t key_high = ((Inputs::seed >> 32) + round * 0xBB67AE85) & low;
    words = {second >> 32 ^ words[1] ^ key_low, second & low, first >> 32 ^ words[3] ^ key_high, first & low};
  }
  return words;
}

/// The random word at `position`, of 32 or 64 bits.
std::uint64_t random_word(std::int64_t position, int bits) {
  if (bits == 32) return philox(position / 4)[position % 4];
  const std::array<std::uint64_t, 4> words = philox(position / 2);
  return words[position % 2 * 2] | words[position % 2 * 2 + 1] << 32;
}

Exact exact_uniform(std::int64_t position, int bits) {
  const int kept = bits == 32 ? 24 : 53;
  return std::ldexp(static_cast<Exact>(random_word(position, bits) >> (bits - kept)), -kept);
}

Exact exact_normal(std::int64_t position, int bits) {
  const auto fraction = [=](std::int64_t at) { return std::ldexp(random_word(at, bits) + 0.5L, -bits); };
  const std::int64_t even = position - position % 2;
  const Exact angle = 2 * std::numbers::pi_v<Exact> * fraction(even + 1);
  return std::sqrt(-2 * std::log(fraction(even))) * (position == even ? std::cos(angle) : std::sin(angle));
}

int bits_of(ib::DType dtype) { return 8 * static_cast<int>(ib::itemsize(dtype)); }

}  // namespace

Benchmark constant(Inputs& inputs) {
  const ib::Shape shape = inputs.elements();
  const ib::DType dtype = inputs.dtype();
  const auto make = [=] { return ib::ones(shape, {.dtype = dtype}); };
  return creation("ones", shape, dtype, make,
                  [](const ib::Array& x) { expect_formula(x, [](std::int64_t) { return 1; }); });
}

Benchmark identity(Inputs& inputs) {
  const std::int64_t side = std::lround(std::sqrt(inputs.elements()[0]));
  const ib::DType dtype = inputs.dtype();
  const auto make = [=] { return ib::eye(side, {.dtype = dtype}); };
  return creation("eye", {side, side}, dtype, make, [=](const ib::Array& x) {
    expect_formula(x, [=](std::int64_t position) { return position % (side + 1) == 0 ? 1 : 0; });
    Positions diagonal = sample(side);
    for (std::int64_t& position : diagonal) position *= side + 1;
    expect_values(x, diagonal, [](std::size_t) { return 1; });
  });
}

Benchmark normal(Inputs& inputs) {
  const ib::Shape shape = inputs.elements();
  const ib::DType dtype = inputs.dtype();
  const auto make = [=] { return ib::Generator(Inputs::seed).normal(shape, {.dtype = dtype}); };
  return creation("normal", shape, dtype, make, [=](const ib::Array& x) {
    const auto exact = [=](std::int64_t position) { return exact_normal(position, bits_of(dtype)); };
    const double error = ulps(dtype, 4).relative;
    expect_formula(x, exact, {.relative = error, .absolute = error});
  });
}

Benchmark uniform(Inputs& inputs) {
  const ib::Shape shape = inputs.elements();
  const ib::DType dtype = inputs.dtype();
  const auto make = [=] { return ib::Generator(Inputs::seed).uniform(shape, {.dtype = dtype}); };
  return creation("uniform", shape, dtype, make, [=](const ib::Array& x) {
    expect_formula(x, [=](std::int64_t position) { return exact_uniform(position, bits_of(dtype)); });
  });
}

Benchmark range(Inputs& inputs) {
  const ib::Shape shape = inputs.elements();
  const ib::DType dtype = inputs.dtype();
  const auto make = [=] { return ib::arange(shape[0], {.dtype = dtype}); };
  return creation("arange", shape, dtype, make, [=](const ib::Array& x) {
    const auto rounded = [=](std::int64_t position) {
      return dtype == ib::float32 ? static_cast<float>(position) : static_cast<Exact>(position);
    };
    expect_formula(x, rounded);
  });
}

}  // namespace tool::cases
