#include <map>

#include "backend/cuda/api/cudnn.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/cuda/precision.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {
namespace {

class Cudnn final : public Convolver {
 public:
  explicit Cudnn(Place place) : api_{best_copy(Component::cudnn, place.toolkit)}, place_(place) {
    place_.enter([&] { check(api_.cudnnCreate(&handle_)); });
  }

  std::string description() const override {
    const std::size_t version = api_.cudnnGetVersion();
    return fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  bool takes(DType dtype) const override { return dtype != bfloat16 || place_.architecture >= 80; }

  void convolve(const kernels::Convolution& convolution, int rank, const void* images, const void* weights,
                void* result) override {
    constexpr std::size_t most_plans = 256;
    constexpr double zero = 0;  // A float's too.
    place_.enqueue([&](CUstream stream) {
      check(api_.cudnnSetStream(handle_, stream));
      if (!plans_.contains(convolution)) {
        if (plans_.size() == most_plans) plans_.clear();
        plans_.emplace(convolution, planned(convolution));
      }
      const Plan& plan = plans_.at(convolution);
      const auto [algorithm, bytes] = plan.ways[std::min<std::size_t>(rank, plan.ways.size() - 1)];
      const BufferRef work = place_.workspace(bytes);
      check(api_.cudnnConvolutionForward(handle_, one_of(convolution.dtype), plan.images.get(), images,
                                         plan.weights.get(), weights, plan.window.get(), algorithm, work->block(),
                                         bytes, &zero, plan.result.get(), result));
    });
  }

 private:
  struct Plan {
    std::shared_ptr<void> images;
    std::shared_ptr<void> result;
    std::shared_ptr<void> weights;
    std::shared_ptr<void> window;
    std::vector<std::pair<int, std::size_t>> ways = {};  ///< Each with its workspace.
  };

  void check(int status) const {
    if (status != CUDNN_STATUS_SUCCESS) fail<DeviceError>("cuDNN failed: {}", api_.cudnnGetErrorString(status));
  }

  std::shared_ptr<void> created(int (*create)(void**), int (*destroy)(void*)) const {
    void* descriptor = nullptr;
    check(create(&descriptor));
    return {descriptor, destroy};
  }

  Plan described(const kernels::Convolution& c) const {
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    const auto type_of = [](DType dtype) {
      return dtype == float16    ? CUDNN_DATA_HALF
             : dtype == bfloat16 ? CUDNN_DATA_BFLOAT16
             : dtype == float32  ? CUDNN_DATA_FLOAT
                                 : CUDNN_DATA_DOUBLE;
    };
    const int format = c.channels_last() ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    const auto tensor = [&](std::int64_t channels, std::int64_t height, std::int64_t width) {
      auto made = created(api_.cudnnCreateTensorDescriptor, api_.cudnnDestroyTensorDescriptor);
      check(api_.cudnnSetTensor4dDescriptor(made.get(), format, type_of(c.dtype), narrow(c.batch), narrow(channels),
                                            narrow(height), narrow(width)));
      return made;
    };
    Plan plan{tensor(c.channels, c.height, c.width), tensor(c.outputs, c.out_height(), c.out_width()),
              created(api_.cudnnCreateFilterDescriptor, api_.cudnnDestroyFilterDescriptor),
              created(api_.cudnnCreateConvolutionDescriptor, api_.cudnnDestroyConvolutionDescriptor)};
    check(api_.cudnnSetFilter4dDescriptor(plan.weights.get(), type_of(c.dtype), format, narrow(c.outputs),
                                          narrow(c.group_channels()), c.down.size, c.across.size));
    check(api_.cudnnSetConvolution2dDescriptor(plan.window.get(), c.down.before, c.across.before, c.down.stride,
                                               c.across.stride, c.down.dilation, c.across.dilation,
                                               CUDNN_CROSS_CORRELATION, type_of(c.sum_type())));
    check(api_.cudnnSetConvolutionGroupCount(plan.window.get(), narrow(c.groups)));
    // The default would round float32 to TF32.
    check(
        api_.cudnnSetConvolutionMathType(plan.window.get(), is_half(c.dtype) ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
    return plan;
  }

  Plan planned(const kernels::Convolution& convolution) const {
    Plan plan = described(convolution);
    std::array<AlgorithmGuess, CUDNN_CONVOLUTION_FWD_ALGO_COUNT> guesses{};
    int count = 0;
    check(api_.cudnnGetConvolutionForwardAlgorithm_v7(handle_, plan.images.get(), plan.weights.get(), plan.window.get(),
                                                      plan.result.get(), guesses.size(), &count, guesses.data()));
    for (const AlgorithmGuess& guess : std::span(guesses).first(count)) {
      // The algorithms from FFT on transform their inputs, and keep what they make of 16-bit floats in 16 bits.
      if (guess.status != CUDNN_STATUS_SUCCESS ||
          (is_half(convolution.dtype) && guess.algorithm >= CUDNN_CONVOLUTION_FWD_ALGO_FFT))
        continue;
      // The others may multiply through cuBLAS, which heeds the environment and not the math type.
      if (is_precision_overridden(convolution.dtype) &&
          guess.algorithm > CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)
        continue;
      std::size_t bytes = 0;
      if (api_.cudnnGetConvolutionForwardWorkspaceSize(handle_, plan.images.get(), plan.weights.get(),
                                                       plan.window.get(), plan.result.get(), guess.algorithm,
                                                       &bytes) == CUDNN_STATUS_SUCCESS)
        plan.ways.emplace_back(guess.algorithm, bytes);
    }
    if (plan.ways.empty()) fail<DeviceError>("cuDNN has no way to run this convolution; choose another algorithm");
    return plan;
  }

  CudnnApi api_;
  Place place_;
  void* handle_ = nullptr;
  std::map<kernels::Convolution, Plan> plans_;
};

}  // namespace

Convolver* load_cudnn(const Place& place) { return new Cudnn(place); }

}  // namespace isobit::backend::cuda
