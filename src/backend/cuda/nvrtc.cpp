#include "backend/cuda/nvrtc.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <memory>

#include "backend/shared_library.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {
namespace {

std::vector<std::string> library_names() {
  const std::string name = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);
  return {name, "/usr/local/cuda/lib64/" + name, "libnvrtc.so"};
}

struct Nvrtc {
  SharedLibrary library{"ISOBIT_NVRTC", library_names(), "install the CUDA toolkit"};
  ISOBIT_IMPORT(nvrtcVersion);
  ISOBIT_IMPORT(nvrtcGetErrorString);
  ISOBIT_IMPORT(nvrtcCreateProgram);
  ISOBIT_IMPORT(nvrtcDestroyProgram);
  ISOBIT_IMPORT(nvrtcCompileProgram);
  ISOBIT_IMPORT(nvrtcGetProgramLogSize);
  ISOBIT_IMPORT(nvrtcGetProgramLog);
  ISOBIT_IMPORT(nvrtcGetCUBINSize);
  ISOBIT_IMPORT(nvrtcGetCUBIN);
};

const Nvrtc& nvrtc() {
  static const auto* const loaded = new Nvrtc;
  return *loaded;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC failed: {}", nvrtc().nvrtcGetErrorString(result));
}

}  // namespace

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  return fmt::format("NVRTC {}.{}", major, minor);
}

std::vector<std::string> exact_options() {
  return {"--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"};
}

std::string compile_cubin(const std::string& source, int architecture, const std::vector<std::string>& options) {
  nvrtcProgram program = nullptr;
  check(nvrtc().nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(Nvrtc::nvrtcDestroyProgram)> owner(&program,
                                                                                  nvrtc().nvrtcDestroyProgram);

  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  std::vector<const char*> words{target.c_str()};
  for (const std::string& option : options) words.push_back(option.c_str());
  std::size_t size = 0;
  if (nvrtc().nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()) != NVRTC_SUCCESS) {
    check(nvrtc().nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtc().nvrtcGetProgramLog(program, log.data()));
    fail<DeviceError>("the CUDA kernel does not compile:\n{}", log.c_str());
  }
  check(nvrtc().nvrtcGetCUBINSize(program, &size));
  std::string code(size, '\0');
  check(nvrtc().nvrtcGetCUBIN(program, code.data()));
  return code;
}

}  // namespace isobit::backend::cuda
