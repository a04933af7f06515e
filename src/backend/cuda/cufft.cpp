#include <algorithm>
#include <list>

#include "backend/cuda/api/cufft.hpp"
#include "backend/cuda/libraries.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {
namespace {

class Cufft final : public FftLibrary {
 public:
  explicit Cufft(Place place) : api_{best_copy(Component::cufft, place.toolkit)}, place_(place) {
    check(api_.cufftGetVersion(&version_));
  }

  std::string description() const override {
    return fmt::format("cuFFT {}.{}.{}", version_ / 1000, version_ / 100 % 10, version_ % 100);
  }

  /// A prime factor above 127 takes Bluestein's algorithm, and making that plan ends another library's stream capture.
  bool takes(std::int64_t length) const override {
    for (int factor = 2; factor <= 127 && length > 1; ++factor) {
      while (length % factor == 0) length /= factor;
    }
    return length == 1;
  }

  void transform(const Transform& request, void* source, void* destination) override {
    const bool is_forward = request.kind == Kind::forward || request.kind == Kind::from_real;
    Transform key = request;
    if (key.kind == Kind::backward) key.kind = Kind::forward;
    place_.enqueue([&](CUstream stream) {
      const std::shared_ptr<const Plan>& shared = plan_for(key);
      if (Graph* graph = Graph::being_written()) graph->keep(shared);
      const Plan& plan = *shared;
      check(api_.cufftSetStream(plan.handle, stream));
      const BufferRef work = place_.workspace(std::max<std::size_t>(plan.work_bytes, 16));
      check(api_.cufftSetWorkArea(plan.handle, work->block()));
      check(api_.cufftXtExec(plan.handle, source, destination, is_forward ? CUFFT_FORWARD : CUFFT_INVERSE));
    });
  }

 private:
  using Kind = Transform::Kind;

  struct Plan {
    Transform request;
    int handle = 0;
    std::size_t work_bytes = 0;
  };

  static void check(int result) {
    if (result == CUFFT_ALLOC_FAILED) fail<MemoryError>("cuFFT ran out of memory");
    if (result != CUFFT_SUCCESS) fail<DeviceError>("cuFFT failed with status {}", result);
  }

  const std::shared_ptr<const Plan>& plan_for(const Transform& request) {
    constexpr std::size_t most_plans = 32;
    const auto known = std::ranges::find(plans_, request, [](const auto& plan) { return plan->request; });
    if (known != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, known);
      return plans_.front();
    }
    if (plans_.size() == most_plans) plans_.pop_back();
    int handle = 0;
    check(api_.cufftCreate(&handle));
    const std::shared_ptr<Plan> shared(new Plan{request, handle}, [this](const Plan* unused) {
      if (fork_generation() == api().generation) {
        const InContext scope(place_.context);
        api_.cufftDestroy(unused->handle);
      }
      delete unused;
    });
    Plan& plan = *shared;
    check(api_.cufftSetAutoAllocation(plan.handle, 0));
    std::vector<long long> lengths(request.lengths.begin(), request.lengths.end());
    // Without an embedding the strides are not read, and the arrays are packed.
    long long* const embedding = request.inner == 1 ? nullptr : lengths.data();
    const int complex = data_type(request.dtype);
    const int real = data_type(real_type(request.dtype));
    check(api_.cufftXtMakePlanMany(plan.handle, static_cast<int>(lengths.size()), lengths.data(), embedding,
                                   request.inner, 1, request.kind == Kind::from_real ? real : complex, embedding,
                                   request.inner, 1, request.kind == Kind::to_real ? real : complex,
                                   request.outer * request.inner, &plan.work_bytes, complex));
    return plans_.emplace_front(shared);
  }

  CufftApi api_;
  Place place_;
  std::list<std::shared_ptr<const Plan>> plans_;  // The most recently used first.
  int version_ = 0;
};

}  // namespace

FftLibrary* load_cufft(const Place& place) { return new Cufft(place); }

}  // namespace isobit::backend::cuda
