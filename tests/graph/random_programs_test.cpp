// Seeded programs of operations, types and views. Fused on each device, they must give the bits that the interpreter
// gives with every step stored on its own.
#include <cstdlib>
#include <functional>
#include <random>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

class ProgramMaker {
 public:
  ProgramMaker(unsigned seed, const Device& device, bool fused) : random_(seed), device_(device), fused_(fused) {}

  std::vector<Array> run() {
    for (int axis = 0, rank = 1 + below(3); axis < rank; ++axis)
      shape_.push_back(pick({1, 2, 3, 5, 8, 17, 36, 64, 131}));
    if (shape_.size() == 3) shape_[below(3)] = 1 + below(4);
    for (int i = 0; i < 3; ++i) pool_.push_back(input(shape_));
    for (int i = 0; i < 14; ++i) {
      const Array next = step();
      pool_.push_back(fused_ ? next : stored(next));
    }
    std::vector<Array> results(pool_.end() - 5, pool_.end());
    pool_.clear();
    eval(results);
    return results;
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  DType any_type() { return below(2) == 0 ? float32 : static_cast<DType>(below(15)); }

  Array input(const Shape& shape) {
    std::vector<double> values(zeros(shape, {.device = "interp"}).size());
    for (double& value : values)
      value =
          below(40) == 0 ? pick<double>({0.0, -0.0, infinity, not_a_number, 1e-40, 3e9}) : (below(4001) - 2000) / 97.0;
    return astype(from_host(values.data(), shape, float64, {.device = "interp"}), any_type()).to(device_);
  }

  Array operand() { return pool_[pool_.size() - 1 - below(std::min<std::int64_t>(5, std::ssize(pool_)))]; }

  static Array number(const Array& x) {
    return x.dtype() == bool_ ? astype(x, int16) : x.dtype() == uint64 ? astype(x, int64) : x;
  }

  static Array real_number(const Array& x) { return real(number(x)); }

  Slice range(std::int64_t extent) {
    const int start = below(extent);
    return pick<Slice>(
        {slice(start, none), slice(none, start + 1), slice(start, none, 2), slice(start, none, -1), slice()});
  }

  Array elementwise(const Array& x) {
    using Unary = Array (*)(const Array&);
    using Binary = Array (*)(const Operand&, const Operand&);
    const Array y = operand();
    switch (below(8)) {
      case 0:
        return pick<Unary>({negative, abs, sign, square, sqrt, reciprocal, round, conj, isnan, isfinite})(number(x));
      case 1: return pick<Unary>({exp, log, sin, cos, erf, erfc, floor, ceil, trunc})(real_number(x));
      case 2:
        return pick<Binary>({minimum, maximum, remainder, floor_divide, fmod, less, greater_equal})(real_number(x),
                                                                                                    real_number(y));
      case 3: return astype(real_number(x), any_type());
      case 4: return where(real_number(operand()) > 1, number(x), number(y));
      case 5:
        return pick<Binary>({bitwise_xor, bitwise_left_shift, bitwise_right_shift})(
            astype(real_number(x), pick({int8, uint16, int32, int64})), 3);
      default: return pick<Binary>({add, subtract, multiply, divide, not_equal})(number(x), number(y));
    }
  }

  Array reduced(const Array& x, int axis) {
    const Axes axes = below(4) == 0 ? Axes() : Axes(axis);
    switch (below(5)) {
      case 0: return max(real_number(x), {axes, true});
      case 1: return argmin(real_number(x), {axes, true});
      case 2: return mean(x, {axes, true});
      default: return sum(x, {axes, true});
    }
  }

  /// Every step gives the program's one shape, so that any two values combine.
  Array step() {
    Array x = operand();
    const int axis = below(x.ndim());
    const std::int64_t extent = shape_[axis];
    std::vector<Index> along(axis, slice());
    along.emplace_back(range(extent));
    switch (below(20)) {
      case 0: return flip(x, {axis});
      case 1: return roll(x, below(9) - 4, {below(3) == 0 ? Axes() : Axes(axis)});
      case 2: return reshape(transpose(x), shape_);
      case 3: return transpose(input(Shape(shape_.rbegin(), shape_.rend())));
      case 4: return broadcast_to(reduced(x, axis), shape_);
      case 5: {
        const int shift = below(3);
        const std::vector<Index> inside(shape_.size(), slice(shift, shift == 2 ? none : std::optional(shift - 2)));
        return pad(x, 1, {pick({PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap})}).at(inside);
      }
      case 6: {
        const Array y = astype(real_number(operand()), x.dtype());
        x.set(along, flip(y.at(along)));
        return x;
      }
      case 7: {
        along.back() = slice(below(extent), none);
        const Array joined = concat({number(x).at(along), number(operand())}, {axis});
        along.back() = slice(0, extent);
        return joined.at(along);
      }
      case 8: return take(x, Generator(random_()).integers(-extent, extent, {extent}, {int16, device_}), {axis});
      case 9: {
        along.back() = Generator(random_()).integers(0, extent, {extent}, {.device = device_});
        x.set(along, astype(real_number(operand()), x.dtype()));
        return x;
      }
      case 10:
        return number(x) + Generator(random_()).normal(Shape(shape_.begin() + axis, shape_.end()), {.device = device_});
      default: return elementwise(x);
    }
  }

  std::mt19937 random_;
  Device device_;
  bool fused_;
  Shape shape_;
  std::vector<Array> pool_;
};

ISOBIT_ON_EVERY_DEVICE(RandomPrograms);

TEST_P(RandomPrograms, GiveTheInterpretersBits) {
  const char* chosen = std::getenv("ISOBIT_TEST_PROGRAMS");
  const bool compiles_slowly = device().info().backend == "opencl" || device().info().is_gpu;
  const unsigned programs = chosen != nullptr ? std::stoul(chosen) : compiles_slowly ? 12 : 150;
  for (unsigned seed = 0; seed < programs; ++seed) {
    const std::vector<Array> expected = ProgramMaker(seed, "interp", false).run();
    const std::vector<Array> fused = ProgramMaker(seed, device(), true).run();
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(identical(fused[i], expected[i])) << "fused, seed " << seed << ", result " << i;
    if (seed % 12 != 0) continue;
    const std::vector<Array> unfused = ProgramMaker(seed, device(), false).run();
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(identical(unfused[i], expected[i])) << "unfused, seed " << seed << ", result " << i;
  }
}

}  // namespace
}  // namespace isobit::test
