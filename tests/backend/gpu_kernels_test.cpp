// One kernel of every kind, for the checks that need no GPU: NVRTC compiles them, and ctest runs them under Oclgrind.
#include <algorithm>

#include "backend/cpu/host_device.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "kernels/order/sort.hpp"
#include "ops/base/access.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

std::vector<Array> one_of_each_kind(const Device& device) {
  const auto input = [&](const Shape& shape, DType dtype) {
    return astype(Generator(1).normal(shape, {0, 9, float32, "interp"}), dtype).to(device);
  };
  const Array x = input({36, 300}, float32);
  const Array tall = input({4200, 16}, float32);
  const Array order = Generator(2).integers(-36, 36, {50}, {int16, "interp"}).to(device);
  const Array small = input({11, 20}, float32);
  Array written = x;
  written.set(order, take(x, flip(order), {0}));
  // With small whole numbers, every order of a sum is exact.
  const Array images = round(input({2, 5, 6, 7}, float32));
  const Array weights = round(input({6, 5, 3, 3}, float32));
  const auto convolved = [&](const char* choice, nn::Layout layout) {
    return nn::conv2d(layout == nn::Layout::nhwc ? moveaxis(images, {1}, {3}) : images, weights,
                      {.padding = {1, 0, 2, 1}, .layout = layout, .choice = tune::parse_choice(choice)});
  };
  const Array transformed = convolved("winograd2", nn::Layout::nchw);
  const Array split =
      convolved(Access::state(device).traits().machine.is_host() ? "product" : "product split_rc=2", nn::Layout::nhwc);
  const Array tokens = input({1, 70, 8}, float32) * 0.1;
  const Array shares = exp(small - max(small, {.axis = 1, .keepdims = true}));
  const Array square = x.at(slice(), slice(0, 36));
  return {exp(x.at(0)) + sin(astype(x.at(1), float64)),
          astype(input({301}, float16) * 3, bfloat16) > input({301}, int8),
          input({33}, complex128) * input({33}, complex64),
          Generator(3).normal({5, 7}, {.device = device}),
          pad(roll(x, 5, {1}), 2),
          copy(transpose(x)),
          copy(transpose(input({37, 21}, uint8))),
          written,
          sum(x, {.axis = 1}),
          sum(x, {.axis = 0}),
          prod(x.at(slice(), slice(0, 3)), {.axis = 1}),
          var(input({9, 50}, float64), {.axis = 1}),
          prod(input({2, 20000}, float32) * 0.21, {.axis = 1}),
          cumulative_prod(input({1100}, float32) * 0.21),
          linalg::vector_norm(x * 1e25, {.axis = 1}),
          linalg::vector_norm(tall * 1e-30, {.axis = 0}),
          (input({70}, int64) << 55) / 0.3 < input({70}, int32),
          input({70}, bfloat16) * 1.1 + 0.1,
          sum(input({16400, 3}, float32), {.axis = 1}),
          max(input({16400, 7}, int16).at(slice(1, none)), {.axis = 1}),
          sum(input({2, 9000}, float32), {.axis = 1}),
          argmin(sum(abs(input({1400, 1, 4}, float32) - input({13, 4}, float32)), {.axis = 2}), {.axis = 1}),
          nn::softmax(x),
          matmul(shares, transpose(small)) / sum(shares, {.axis = 1, .keepdims = true}),
          nn::layer_norm(input({2, 4200}, float32)),
          argmax(tall),
          argmin(tall, {.axis = 0}),
          any(input({200}, bool_)),
          cumulative_sum(reshape(tall, {-1}), {.exclusive = true}),
          cumulative_sum(tall.at(slice(0, 300)), {0}),
          argsort(x.at(slice(0, 2)).at(slice(), slice(0, 37)), {.descending = true}),
          sort(input({600}, int16)),
          argsort(input({2, 8300}, int16)),
          histogram(x.at(0), {.bins = 30, .range = {{-9, 9.1}}}).counts,
          histogram(x.at(0), {.bins = 5000, .range = {{-9, 9.1}}}).counts,
          add_at(x.at(slice(), 0), {order}, x.at(1, slice(0, 50))),
          segment_sum(x.at(0), sort(astype(x.at(1) > 12, int32)), {2, true}),
          cumulative_sum(x.at(0), {.keys = x.at(1) > 20}),
          sparse::matmul(sparse::from_dense(x.at(slice(0, 3))), transpose(x.at(slice(0, 4)))),
          nonzero(x.at(0) > 5)[0],
          image::correlate(small, x.at(slice(0, 2), slice(0, 3))),
          image::median_filter(astype(small, uint8), {2, 3}, {image::Border::constant}),
          image::erode(small.at(slice(0, 3)), {1, 19}),
          image::dilate(small, {2, 3}),
          image::bilateral_filter(small, 3, 1, 2),
          image::resize(small, {7, 31}),
          image::rotate(small, 30, {image::Interpolation::bicubic}),
          grad([](const Array& it) { return sum(image::rotate(it, 30)); })(small),
          image::fast(small, {5, false}).responses,
          image::label(small > 0).labels,
          image::canny(small, 5, 30),
          image::perspective_transform(small, {{{1, 0.1, 0}, {0, 1, 2}, {0.01, 0.02, 1}}}),
          matmul(small, x.at(slice(0, 20), slice(0, 70))) + 1,
          matmul(input({5, 3, 3}, int8), input({3, 2}, int8)),
          linalg::solve(square, tall.at(slice(0, 36))),
          linalg::cholesky(square + 200 * eye(36, {.device = device})),
          linalg::qr(x.at(slice(0, 9), slice(0, 5))).Q,
          matmul(x.at(0), transpose(x.at(slice(0, 9)))),
          nn::scaled_dot_product_attention(tokens.at(slice(), slice(0, 17)), tokens, tokens,
                                           {.is_causal = true, .causal_offset = 53}),
          transformed + 0,
          split + 0,
          convolved("direct tile_x=2", nn::Layout::nchw),
          convolved("direct", nn::Layout::nhwc),
          convolved("product", nn::Layout::nchw),
          nn::max_pool2d(images, 3, {.stride = 2, .padding = 1}),
          signal::convolve(x.at(slice(0, 3)), small.at(slice(0, 2)), {Overlap::same}),
          signal::lfilter(x.at(0, slice(0, 2)), input({2}, float32) * 0.01 + 1, tall.at(slice(), 0)),
          signal::lfilter(x.at(0, slice(0, 2)), small.at(0) * 0.01 + 1, small.at(slice(0, 2))),
          signal::medfilt(small, {1, 5}),
          linalg::lu_factor(small).piv,
          fft::irfft(fft::rfft(small)),
          fft::rfftn(x.at(slice(0, 12), slice(0, 40)))};
}

ISOBIT_ON_EVERY_DEVICE(KernelKinds);

TEST_P(KernelKinds, GiveTheInterpretersBits) {
  const std::vector<Array> expected = one_of_each_kind(device().name() == "interp" ? "cpu" : "interp");
  const std::vector<Array> actual = one_of_each_kind(device());
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(actual[i], expected[i])) << "kind " << i;
}

// A kernel for each way of using a block. ctest runs this under Oclgrind, with low limits on a block's threads.
TEST(SmallBlocks, GiveTheInterpretersBits) {
  if (std::ranges::count(absent_backends(), "opencl", &AbsentBackend::name) != 0) GTEST_SKIP() << "no OpenCL device";
  const auto kinds = [](const Device& device) {
    const auto input = [&](const Shape& shape, DType dtype = float32) {
      return astype(Generator(1).normal(shape, {.device = "interp"}), dtype).to(device);
    };
    const Array x = input({6, 300});
    const Array square = (input({36, 36}).to("interp") + 20 * eye(36, {.device = "interp"})).to(device);
    return std::vector{x + 1,
                       sum(x, {.axis = 1}),
                       histogram(x, {.bins = 30, .range = {{-2, 2}}}).counts,
                       matmul(input({20, 6}), input({6, 20})),
                       linalg::cholesky(square),
                       signal::lfilter(input({2}), input({2}) * 0.01 + 1, input({3, 20})),
                       nn::conv2d(input({2, 1, 9, 9}), input({4, 1, 1, 2}), {.choice = tune::parse_choice("direct")}),
                       fft::fft(input({9, 64}, complex64))};
  };
  const std::vector<Array> expected = kinds("interp");
  const std::vector<Array> actual = kinds("opencl");
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(actual[i], expected[i])) << "kind " << i;
}

#ifdef ISOBIT_HAS_TOOLKIT
/// Lays its kernels out as a GPU does and has NVRTC compile each, then interprets it.
class CompilingDevice final : public backend::cpu::HostDevice {
 public:
  CompilingDevice() : HostDevice("nvrtc", backend::cpu::host_info("interp", ""), hopper_traits()) {}

  void prepare(const Hash& key, std::int64_t work, const std::function<ir::Program()>& generate) override {
    const ir::Program program = generate();
    // The matrix instruction has one form for Hopper, and another for the GPUs before and after it.
    const bool has_two_forms = !program.matrices.empty() && program.matrices[0].factors[1].is_local();
    for (const int architecture : has_two_forms ? std::vector{80, 90} : std::vector{90}) {
      const std::string text = backend::gpu::print_c(program, backend::gpu::cuda_dialect(architecture == 90)).text;
      EXPECT_TRUE(
          backend::cuda::compile_cubin(text, architecture, backend::cuda::exact_options()).starts_with("\177ELF"));
    }
    ++compiled;
    HostDevice::prepare(key, work, generate);
  }

  int compiled = 0;
};
#endif

TEST(Nvrtc, CompilesEveryKindOfKernel) {
#ifdef ISOBIT_HAS_TOOLKIT
  static auto* const device = new CompilingDevice;
  const NumericsScope scope(Numerics::hopper);
  const auto kinds = [](const Device& on) {
    std::vector<Array> all = one_of_each_kind(on);
    const Array x = astype(Generator(1).normal({1, 300, 64}, {.device = "interp"}), bfloat16).to(on);
    const Array single = stored(astype(x, float32));
    const Array wide = astype(x, float64);
    all.insert(
        all.end(),
        {matmul(matrix_transpose(x), x), matmul(stored(wide.at(slice(), slice(0, 40))), matrix_transpose(stored(wide))),
         nn::scaled_dot_product_attention(x.at(slice(), slice(0, 70)), x, x, {.is_causal = true}),
         nn::scaled_dot_product_attention(x.at(slice(), slice(0, 1)), x, x),
         nn::scaled_dot_product_attention(single.at(slice(), slice(0, 1)), single, single),
         top_k(single, 3, {1}).indices, matmul(tile(single, {4, 1}), matrix_transpose(tile(single, {4, 1})))});
    return all;
  };
  const std::vector<Array> expected = kinds("cpu");
  const std::vector<Array> actual = kinds(Access::device(*device));
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(actual[i], expected[i])) << "kind " << i;
  EXPECT_GE(device->compiled, std::ssize(expected));
#else
  GTEST_SKIP() << "there is no CUDA toolkit";
#endif
}

#ifdef ISOBIT_HAS_TOOLKIT
// These rows are too long to sort in a test. NVRTC refuses a kernel with more than 48 KiB of local memory.
TEST(Nvrtc, CompilesTheSortsLargestTiles) {
  for (const kernels::Order order : {kernels::Order{float64}, {int8, false, true}, {float64, false, true}}) {
    kernels::Routine routine = place_by_digit({1, std::int64_t{1} << 32}, order, 0);
    for (const DType dtype : order.ties ? std::vector{order.dtype, int64} : std::vector{order.dtype}) {
      routine.inputs.push_back({.dtype = dtype});
      routine.outputs.push_back({dtype, {}});
    }
    routine.inputs.push_back({.dtype = int64});
    kernels::Signature source;
    source.schedule.index_type = ir::Type::i64;
    const std::string text = backend::gpu::print_c(routine.generate({&source, 1}), backend::gpu::cuda_dialect()).text;
    EXPECT_TRUE(backend::cuda::compile_cubin(text, 90, backend::cuda::exact_options()).starts_with("\177ELF"));
  }
}
#endif

}  // namespace
}  // namespace isobit::test
