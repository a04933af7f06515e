// The order of a product, and the arithmetic of tensor cores, against plain loops.
#include <algorithm>
#include <complex>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

template <class T>
T multiply_add(T a, T b, T c) {
  return std::fma(a, b, c);
}

template <class T>
std::complex<T> multiply_add(std::complex<T> a, std::complex<T> b, std::complex<T> c) {
  return {std::fma(-a.imag(), b.imag(), std::fma(a.real(), b.real(), c.real())),
          std::fma(a.imag(), b.real(), std::fma(a.real(), b.imag(), c.imag()))};
}

template <class T>
T added_in_groups(std::vector<T> totals) {
  do {
    std::vector<T> groups((totals.size() + 63) / 64);
    for (std::size_t i = 0; i < totals.size(); ++i) groups[i / 64] += totals[i];
    totals = groups;
  } while (totals.size() > 1);
  return totals[0];
}

template <class T>
T ordered_dot(const T* a, const T* b, std::int64_t depth) {
  std::vector<T> totals((depth + 255) / 256);
  for (std::int64_t k = 0; k < depth; ++k) totals[k / 256] = multiply_add(a[k], b[k], totals[k / 256]);
  return added_in_groups(totals);
}

/// `dot` of each row of `a` with each row of `b`.
template <class T, class Dot>
Array all_pairs(const Array& a, const Array& b, Dot dot) {
  const std::array<std::vector<T>, 2> lines{a.to_vector<T>(), b.to_vector<T>()};
  const std::int64_t depth = a.shape(1);
  std::vector<T> results;
  for (std::int64_t i = 0; i < a.shape(0); ++i) {
    for (std::int64_t j = 0; j < b.shape(0); ++j)
      results.push_back(dot(&lines[0][i * depth], &lines[1][j * depth], depth));
  }
  return reshape(asarray(results, {.device = "cpu"}), {a.shape(0), b.shape(0)});
}

Array noise(const Shape& shape, DType dtype, std::uint64_t seed) {
  Generator generator(seed);
  const auto draw = [&] { return generator.normal(shape, {.dtype = float64, .device = "cpu"}); };
  const Array real = draw();
  return stored(astype(kind(dtype) == DTypeKind::complex_floating ? complex(real, draw()) : real, dtype));
}

/// `x` on `device`, with its columns packed if `is_turned`.
Array laid_out(const Array& x, const Device& device, bool is_turned) {
  return is_turned ? transpose(stored(transpose(x)).to(device)) : x.to(device);
}

struct Case {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool turns_left = false;
  bool turns_right = false;
};

template <class T>
void expect_order(const Device& device, const std::vector<Case>& cases) {
  for (const auto& [rows, columns, depth, turns_left, turns_right] : cases) {
    const Array a = noise({rows, depth}, dtype_of<T>(), 1);
    const Array b = noise({columns, depth}, dtype_of<T>(), 2);
    EXPECT_TRUE(identical(matmul(laid_out(a, device, turns_left), transpose(laid_out(b, device, turns_right))),
                          all_pairs<T>(a, b, ordered_dot<T>)))
        << rows << " x " << columns << " x " << depth << " on " << device;
  }
}

/// One for each kernel, with and without totals and stored parts.
const std::vector<Case> every_way{{1, 1, 7},      {1, 1, 40001},
                                  {1, 70, 1300},  {70, 1, 300, true},
                                  {3, 40, 2100},  {8, 64, 4400, false, true},
                                  {2, 9, 17000},  {20, 20, 17000, true, true},
                                  {70, 130, 520}, {300, 5, 40},
                                  {3, 3, 3}};

ISOBIT_ON_EVERY_DEVICE(Products);

TEST_P(Products, HaveTheDocumentedOrder) {
  expect_order<float>(device(), every_way);
  expect_order<double>(device(), {{1, 40, 700}, {40, 33, 600, true}});
  expect_order<std::complex<float>>(device(), {{9, 1, 600}, {20, 30, 300}});
}

TEST(ProductOrder, HaveThatOrderInAHopperGpusKernels) {
  expect_order<float>(simulated_hopper(), every_way);
  expect_order<double>(simulated_hopper(), {{1, 40, 700}, {70, 33, 601, true}, {40, 40, 4400, false, true}});
  expect_order<float>(simulated_hopper(), {{1024, 1100, 8}});
}

// These are large enough for the kernel whose factors are copied, with each layout, ragged edges and stored parts.
TEST(ProductOrder, HaveThatOrderWhenStaged) {
  std::vector<Device> gpus = devices();
  std::erase_if(gpus, [](const Device& it) { return it.info().tensor_cores.empty(); });
  for (const auto& [rows, columns, depth, turns_left, turns_right] : std::vector<Case>{{2050, 651, 70},
                                                                                       {1150, 1152, 67},
                                                                                       {1151, 1153, 64, true},
                                                                                       {768, 3070, 64, true, true},
                                                                                       {1150, 1152, 260, false, true},
                                                                                       {729, 730, 2049, true, true}}) {
    const Array a = noise({rows, depth}, float32, 1);
    const Array b = noise({columns, depth}, float32, 2);
    for (const Device& device : gpus.empty() && depth < 2000 ? std::vector{simulated_hopper()} : gpus) {
      const Array product = matmul(laid_out(a, device, turns_left), transpose(laid_out(b, device, turns_right)));
      EXPECT_NE(explain(product).find("staged"), std::string::npos);
      EXPECT_TRUE(identical(product, matmul(a, transpose(b)))) << rows << " x " << columns << " x " << depth;
    }
  }
}

TEST(ProductOrder, KeepTheirDigitsAtDepth) {
  const Array x = Generator(1).uniform({4, 1'000'000}, {.device = "cpu"});
  const Array exact = matmul(astype(x, float64), transpose(astype(x, float64)));
  EXPECT_LT(max(abs(matmul(x, transpose(x)) / exact - 1)).item<double>(), 2e-7);
  const Array units = stored(ones({20'000'000}, {.device = "cpu"}));
  EXPECT_EQ(matmul(units, units).item<float>(), 2e7F);
}

TEST(ProductOrder, DoNotDependOnTheThreadsOrOnAppendedZeros) {
  const Array a = noise({40, 5000}, float32, 1);
  const Array b = noise({5000, 90}, float32, 2);
  const Array usual = stored(matmul(a, b));
  EXPECT_TRUE(identical(matmul(pad(a, {{0, 0}, {0, 20000}}), pad(b, {{0, 20000}, {0, 0}})), usual));
  const int threads = thread_count();
  for (const int count : {1, 7}) {
    set_thread_count(count);
    EXPECT_TRUE(identical(matmul(a, b), usual));
    EXPECT_TRUE(identical(matmul(a.at(3), b), usual.at(3)));
  }
  set_thread_count(threads);
}

/// docs/numerics.md's steps. `least` is the exponent of the factors' least normal number.
float tensor_dot(const float* a, const float* b, std::int64_t depth, int least) {
  std::vector<float> totals((depth + 4095) / 4096);
  for (std::int64_t first = 0; first < depth; first += 16) {
    float& sum = totals[first / 4096];
    int greatest = sum == 0 ? -133 : std::max(std::ilogb(sum), -126);
    std::vector<double> terms{sum};
    for (std::int64_t k = first; k < std::min(first + 16, depth); ++k) {
      terms.push_back(static_cast<double>(a[k]) * b[k]);
      if (terms.back() != 0)
        greatest = std::max(greatest, std::max(std::ilogb(a[k]), least) + std::max(std::ilogb(b[k]), least));
    }
    double exact = 0;
    for (const double term : terms) exact += std::ldexp(std::trunc(std::ldexp(term, 25 - greatest)), greatest - 25);
    sum = static_cast<float>(exact);
    if (std::abs(sum) > std::abs(exact)) sum = std::nextafter(sum, 0.0F);
  }
  return added_in_groups(totals);
}

/// The float32 sums, before they are rounded to 16 bits.
Array unrounded(const Array& a, const Array& b) { return nn::linear(a, b, zeros({b.shape(0)}, {float32, a.device()})); }

ISOBIT_ON_EVERY_DEVICE(TensorCores);

TEST_P(TensorCores, HaveHoppersArithmeticWhereThatIsAskedFor) {
  const NumericsScope scope(Numerics::hopper);
  if (device().info().tensor_cores != "Hopper" && device().info().backend != "cpu" && device().name() != "interp") {
    const Array x = ones({2, 2}, {bfloat16});
    EXPECT_ERROR(ValueError, matmul(x, x), "lacks Hopper's tensor cores");
    return;
  }
  for (const DType dtype : {float16, bfloat16}) {
    const auto dot = [&](const float* a, const float* b, std::int64_t depth) {
      return tensor_dot(a, b, depth, dtype == float16 ? -14 : -126);
    };
    // The exponents reach subnormal factors, and in bfloat16 subnormal sums.
    for (const int exponent : {0, dtype == float16 ? -16 : -68}) {
      for (const auto& [rows, columns, depth, turns_left, turns_right] :
           std::vector<Case>{{2, 2, 1}, {1, 9, 5}, {3, 72, 4200, false, true}, {72, 136, 70, true}, {9, 7, 9000}}) {
        const auto scattered = [&, length = depth](std::int64_t lines, std::uint64_t seed) {
          return astype(noise({lines, length}, float32, seed) *
                            exp2(3 * noise({lines, length}, float32, seed + 2) + exponent - 4),
                        dtype);
        };
        const Array a = stored(scattered(rows, 1));
        const Array b = stored(scattered(columns, 2));
        EXPECT_TRUE(identical(unrounded(laid_out(a, device(), turns_left), laid_out(b, device(), turns_right)),
                              all_pairs<float>(astype(a, float32), astype(b, float32), dot)))
            << name(dtype) << ' ' << rows << " x " << columns << " x " << depth << ", exponent " << exponent;
      }
    }
  }
  const auto bfloats = [](const std::vector<float>& values) {
    return reshape(astype(asarray(values), bfloat16), {-1, 2});
  };
  EXPECT_TRUE(holds(unrounded(bfloats({infinity, 1, infinity, -infinity, not_a_number, 0, 0x1p127F, 0x1p127F}),
                              bfloats({1, 1, 0, 1, 4, -4})),
                    {infinity, not_a_number, infinity, not_a_number, not_a_number, infinity, not_a_number, not_a_number,
                     not_a_number, infinity, 0x1p127, 0}));
}

TEST_P(TensorCores, AreLeftAloneByTheReproducibleNumerics) {
  const Array a = noise({20, 700}, bfloat16, 1);
  const Array b = noise({30, 700}, bfloat16, 2);
  const std::string usual = explain(matmul(a.to(device()), transpose(b.to(device()))));
  EXPECT_EQ(usual.find("depend on tensor cores") != std::string::npos, !device().info().tensor_cores.empty()) << usual;
  const NumericsScope scope(Numerics::reproducible);
  EXPECT_TRUE(identical(unrounded(a.to(device()), b.to(device())),
                        all_pairs<float>(astype(a, float32), astype(b, float32), ordered_dot<float>)));
}

}  // namespace
}  // namespace isobit::test
