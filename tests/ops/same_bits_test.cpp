// A committed digest for each family of routines, which every device must give under the default numerics.
#include <map>

#include "support/devices.hpp"

namespace isobit::test {
namespace {

using Digests = std::map<std::string, std::string>;

std::string digest_of(const Arrays& arrays) {
  Arrays digits;
  for (const Array& x : arrays) {
    const std::string text = digest(x);
    digits.push_back(asarray(std::vector<std::int8_t>(text.begin(), text.end()), {.device = "interp"}));
  }
  return digest(concat(digits));
}

Array drawn_on(const Device& device, const Shape& shape, DType dtype = float32) {
  return stored(astype(Generator(shape.back()).normal(shape, {.device = "cpu"}), dtype)).to(device);
}

Arrays attended(const Device& device, DType dtype) {
  const Arrays inputs{drawn_on(device, {2, 70, 24}, dtype), drawn_on(device, {1, 270, 24}, dtype),
                      drawn_on(device, {1, 270, 16}, dtype)};
  const auto attend = [](const Arrays& x) {
    return nn::scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true, .causal_offset = 200});
  };
  Arrays results = grad([&](const Arrays& x) { return sum(square(attend(x))); })(inputs);
  results.insert(results.end(), {attend(inputs), attend({inputs[0].at(slice(), slice(0, 1)), inputs[1], inputs[2]})});
  return results;
}

/// The ids' segments have from 1 to 2500 elements.
Arrays segmented(const Device& device) {
  const Array x = drawn_on(device, {5000});
  const Array ids = astype(5000 / arange(5000, 0, -1, {.device = device}), int32);
  const sparse::CsrArray matrix = sparse::from_coordinates(x, ids, arange(5000, {.device = device}), {5001, 5000});
  return {segment_sum(x, ids), segment_prod(x / 64 + 1, flip(ids)), cumulative_sum(x, {.keys = ids}),
          sparse::matmul(matrix, x), sparse::matmul(sparse::transpose(matrix), concat({x, x.at(slice(0, 1))}))};
}

Digests family_digests(const Device& device) {
  const auto drawn = [&](const Shape& shape, DType dtype = float32) { return drawn_on(device, shape, dtype); };
  const Array matrix = drawn({300, 300});
  const auto convolved = [](const Arrays& x) { return sum(square(nn::conv2d(x[0], x[1], {.padding = 1}))); };
  const linalg::LuResult lu = linalg::lu(matrix);
  const linalg::QrResult qr = linalg::qr(drawn({530, 66}));
  return {{"products", digest_of({matmul(drawn({40, 600}), drawn({600, 50})), matmul(drawn({17000}), drawn({17000, 3})),
                                  matmul(drawn({33, 300}, float64), drawn({300, 40}, float64))})},
          {"attention", digest_of(attended(device, float32))},
          {"convolutions", digest_of(grad(convolved)(Arrays{drawn({2, 32, 12, 12}), drawn({6, 32, 3, 3})}))},
          {"ffts", digest_of({fft::fft(drawn({3, 4096}, complex64)), fft::irfft(fft::rfft(drawn({5, 1000})) * 3),
                              fft::fft(drawn({6000}, complex128)), fft::fft(drawn({67}))})},
          {"lu", digest_of({lu.permutation, lu.L, lu.U, linalg::solve(matrix, drawn({300}))})},
          {"cholesky", digest_of({linalg::cholesky(matrix + 300 * eye(300, {.device = device}))})},
          {"segments", digest_of(segmented(device))},
          {"qr", digest_of({qr.Q, qr.R})}};
}

const Digests committed{
    {"attention", "41621f9f3a7b93ee2c4fec30e35e6bb0"},    {"cholesky", "28087efeaaa1cf57a97cecdb9523f484"},
    {"convolutions", "f1a369361673e5d11900df0870315252"}, {"ffts", "7d526ea4efce6b3838098c0c17a81ac7"},
    {"lu", "b8176371bde27ad0601a97ad723387bb"},           {"products", "64e6c45cad01b79dace1d1a4f8485650"},
    {"qr", "89274c203e1c82bc974bdc3a7dca5d5d"},           {"segments", "81014b51b42a6fc12f28eb70938a6064"}};

ISOBIT_ON_EVERY_DEVICE(SameBits);

TEST_P(SameBits, OfEachFamilyAreTheCommittedOnes) { EXPECT_EQ(family_digests(device()), committed); }

TEST(SimulatedHopper, GivesTheCommittedDigests) { EXPECT_EQ(family_digests(simulated_hopper()), committed); }

/// A GPU with warps scans these in one pass, in tiles of 32 KiB. The last has enough for three levels of totals.
Arrays long_scans(const Device& device) {
  const Array x = drawn_on(device, {2, 300'001});
  const Array small = astype(x.at(0) * 20, int8);
  return {cumulative_sum(x, {1}) * 2,
          cumulative_sum(astype(x.at(0), float16), {.exclusive = true}),
          cumulative_sum(small),
          cumulative_min(small),
          cumulative_max(astype(x.at(1), float64)),
          cumulative_sum(x.at(0, slice(0, 5000)) * -0.0),
          cumulative_sum(drawn_on(device, {2'200'000}, complex128) * std::complex(0.3, 0.7))};
}

/// On each GPU, or where there is none on a simulated one.
void expect_the_cpus_bits(Arrays (*results)(const Device&)) {
  std::vector<Device> others = devices();
  std::erase_if(others, [](const Device& it) { return !it.info().is_gpu; });
  if (others.empty()) others.push_back(simulated_hopper());
  const Arrays expected = results("cpu");
  for (const Device& device : others) {
    const Arrays actual = results(device);
    for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(actual[i], expected[i])) << "result " << i;
  }
}

TEST(LongScans, HaveTheCpusBitsInOnePass) {
  expect_the_cpus_bits(long_scans);
  const Array x = drawn_on(simulated_hopper(), {100'000});
  EXPECT_TRUE(explain(cumulative_sum(x * x) + 1).starts_with("1 launch"));
}

/// A GPU spreads these columns over many warps. The first has two rows a thread, ties, zeros and a NaN.
Arrays tall_factors(const Device& device) {
  Array tied = round(drawn_on(device, {8300, 34}) * 2);
  tied.set({slice(), 2}, 0);
  tied.set({77, 33}, NAN);
  Arrays results;
  for (const Array& x : {tied, drawn_on(device, {2, 2070, 35}, float64),
                         drawn_on(device, {1100, 33}, complex128) + drawn_on(device, {33}) * std::complex(0.0, 0.7)}) {
    const auto factors = linalg::lu_factor(x);
    results.insert(results.end(), {factors.lu, factors.piv});
  }
  return results;
}

TEST(TallMatrices, HaveTheCpusFactors) { expect_the_cpus_bits(tall_factors); }

TEST(Bfloat16, HasAnH100sDigestThereAndOnACpuThatIsAsked) {
  for (const Device& device : devices()) {
    if (device.info().tensor_cores != "Hopper" && device.info().backend != "cpu") continue;
    const NumericsScope scope(device.info().is_gpu ? Numerics::standard : Numerics::hopper);
    Arrays results = attended(device, bfloat16);
    results.push_back(matmul(drawn_on(device, {70, 4200}, bfloat16), drawn_on(device, {4200, 20}, bfloat16)));
    EXPECT_EQ(digest_of(results), "059e2f45558ff8ad59b3117f1aa29fe9") << device;
  }
}

}  // namespace
}  // namespace isobit::test
