#include "backend/cuda/nvrtc.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "backend/cuda/api/nvrtc.hpp"
#include "backend/cuda/toolkit.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {

struct Compiler::Api : NvrtcApi {
  explicit Api(SharedLibrary copy) : NvrtcApi{std::move(copy)} {}

  void check(int result) const {
    if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC failed: {}", nvrtcGetErrorString(result));
  }
};

std::vector<std::string> exact_options() {
  return {"--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"};
}

Compiler::Compiler(int architecture, int driver_version) {
  std::string first_misfit;
  const auto suits = [&](const SharedLibrary& copy) {
    try {
      api_ = std::make_shared<Api>(copy);
      aim(architecture, driver_version);
      return true;
    } catch (const DeviceError& misfit) {
      if (first_misfit.empty()) first_misfit = misfit.what();
      return false;
    }
  };
  if (!offer_copies(Component::nvrtc, driver_version / 1000, suits)) throw DeviceError(first_misfit);
}

// Machine code runs on later GPUs of its own major architecture, under any driver of its compiler's major version. PTX
// runs on every later GPU, but only under a driver that is no older than its compiler.
void Compiler::aim(int architecture, int driver_version) {
  int major = 0;
  int minor = 0;
  api_->check(api_->nvrtcVersion(&major, &minor));
  version_ = 1000 * major + 10 * minor;
  const int driver_major = driver_version / 1000;
  const std::string driver = fmt::format("the driver, of CUDA {}.{},", driver_major, driver_version % 1000 / 10);
  if (driver_major < major) {
    fail<DeviceError>(
        "{} cannot run the code of {}; update the driver, or install NVRTC {} (pip install nvidia-cuda-nvrtc-cu{})",
        driver, version(), driver_major, driver_major);
  }

  const std::vector<int> known = known_architectures(architecture);
  const auto later = std::ranges::upper_bound(known, architecture);
  if (later == known.begin()) {
    fail<DeviceError>(
        "{} cannot compile for a GPU as old as this sm_{}; install NVRTC {} (pip install nvidia-cuda-nvrtc-cu{})",
        version(), architecture, architecture >= 50 ? 12 : 11, architecture >= 50 ? 12 : 11);
  }
  const int nearest = later[-1];
  makes_ptx_ = nearest / 10 != architecture / 10;
  // The later minor architectures of a family include those of embedded GPUs, whose code runs on no others.
  architecture_ = nearest == architecture ? nearest : *std::ranges::lower_bound(known, nearest / 10 * 10);
  if (makes_ptx_ && (driver_version < version_ || api_->nvrtcGetPTX == nullptr)) {
    fail<DeviceError>("{} has no machine code for this GPU's sm_{}, and {} cannot take its PTX; install a newer NVRTC",
                      version(), architecture, driver);
  }
}

/// In rising order. Where NVRTC does not list them, it is the best for this GPU that a trial finds, or none.
std::vector<int> Compiler::known_architectures(int architecture) {
  if (api_->nvrtcGetSupportedArchs != nullptr) {
    int count = 0;
    api_->check(api_->nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    api_->check(api_->nvrtcGetSupportedArchs(known.data()));
    std::ranges::sort(known);
    return known;
  }
  makes_ptx_ = false;
  for (architecture_ = architecture; architecture_ >= 50; architecture_ = (architecture_ - 1) / 10 * 10) {
    try {
      compile("", {});
      return {architecture_};
    } catch (const DeviceError&) {
      // The next is older.
    }
  }
  return {};
}

std::string Compiler::version() const { return fmt::format("NVRTC {}.{}", version_ / 1000, version_ % 1000 / 10); }

std::string Compiler::target() const { return fmt::format("{}_{}", makes_ptx_ ? "compute" : "sm", architecture_); }

Compiler::Output Compiler::compile(const std::string& source, const std::vector<std::string>& options) const {
  void* program = nullptr;
  api_->check(api_->nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<void*, decltype(Api::nvrtcDestroyProgram)> owner(&program, api_->nvrtcDestroyProgram);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    api_->check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size != 0) api_->check(get(program, bytes.data()));
    return bytes;
  };

  const std::string aimed = "--gpu-architecture=" + target() + (has_warpgroups() ? "a" : "");
  std::vector<const char*> words{aimed.c_str()};
  for (const std::string& option : options) words.push_back(option.c_str());
  if (api_->nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()) != NVRTC_SUCCESS) {
    fail<DeviceError>("the CUDA kernel does not compile:\n{}",
                      fetch(api_->nvrtcGetProgramLogSize, api_->nvrtcGetProgramLog).c_str());
  }
  Output output;
  if (api_->nvrtcGetPTX != nullptr) output.ptx = fetch(api_->nvrtcGetPTXSize, api_->nvrtcGetPTX);
  output.image = makes_ptx_ ? output.ptx : fetch(api_->nvrtcGetCUBINSize, api_->nvrtcGetCUBIN);
  return output;
}

std::string compile_cubin(const std::string& source, int architecture, const std::vector<std::string>& options) {
  return Compiler(architecture, INT_MAX).compile(source, options).image;
}

}  // namespace isobit::backend::cuda
