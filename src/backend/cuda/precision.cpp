#include "backend/cuda/precision.hpp"

#include <algorithm>
#include <atomic>
#include <initializer_list>

#include "core/settings.hpp"
#include "core/types.hpp"

namespace isobit::backend::cuda {
namespace {

bool was_ever_on(std::atomic<bool>& seen, std::initializer_list<const char*> variables) {
  if (std::ranges::any_of(variables, [](const char* variable) { return environment(variable).value_or("0") != "0"; }))
    seen = true;
  return seen;
}

}  // namespace

bool is_precision_overridden(DType dtype) {
  static std::atomic<bool> for_single = false;
  static std::atomic<bool> for_double = false;
  if (real_type(dtype) == float64) return was_ever_on(for_double, {"CUBLAS_EMULATE_DOUBLE_PRECISION"});
  return real_type(dtype) == float32 &&
         was_ever_on(for_single, {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION"});
}

}  // namespace isobit::backend::cuda
