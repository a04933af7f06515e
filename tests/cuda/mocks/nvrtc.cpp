// NVRTC 12.1 or 13.0. The code that it makes is the line "<target> <version>", which the mock driver checks.
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

#if MOCK_MAJOR == 12
constexpr std::array architectures{50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};
constexpr const char* builtins = "libnvrtc-builtins.so.12.1";
#else
constexpr std::array architectures{75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
constexpr const char* builtins = "libnvrtc-builtins.so.13.0";
#endif

using Text = std::array<char, 64>;

Text& text_of(nvrtcProgram program) { return *reinterpret_cast<Text*>(program); }

nvrtcResult size_of(nvrtcProgram program, size_t* size) {
  *size = std::strlen(text_of(program).data()) + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult copy_of(nvrtcProgram program, char* out) {
  std::memcpy(out, text_of(program).data(), std::strlen(text_of(program).data()) + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names are NVIDIA's.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = MOCK_MAJOR;
  *minor = MOCK_MINOR;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = architectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* list) {
  std::ranges::copy(architectures, list);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char*, const char*, int, const char* const*,
                               const char* const*) {
  *program = reinterpret_cast<nvrtcProgram>(new Text{});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &text_of(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int, const char* const* options) {
  Text& text = text_of(program);
  const char* target = std::strchr(options[0], '=') + 1;
  const int architecture = std::atoi(std::strchr(target, '_') + 1);
  const char* failure = std::ranges::count(architectures, architecture) == 0 ? "invalid value for --gpu-architecture"
                        : dlopen(builtins, RTLD_LAZY) == nullptr             ? "failed to open libnvrtc-builtins"
                                                                             : nullptr;
  std::snprintf(text.data(), text.size(), "%s %d", failure != nullptr ? failure : target,
                1000 * MOCK_MAJOR + 10 * MOCK_MINOR);
  return failure != nullptr ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult) { return "the mock failed"; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) { return size_of(program, size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* out) { return copy_of(program, out); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) { return size_of(program, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* out) { return copy_of(program, out); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = 0;
  return text_of(program)[0] == 's' ? size_of(program, size) : NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* out) { return copy_of(program, out); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
