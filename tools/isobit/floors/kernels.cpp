#include <algorithm>
#include <string>
#include <vector>

#include <isobit/creation.hpp>
#include <isobit/error.hpp>
#include <isobit/kernel.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/random.hpp>

#include "floors/probes.hpp"

namespace ib = isobit;

namespace tool {
namespace {

constexpr std::int64_t elements = probe_bytes / sizeof(float);
constexpr std::int64_t block = 256;

// Each thread moves VECTORS vectors of 16 bytes, a block's width apart.
constexpr const char* cuda_source = R"(
#define PLACE(i) ((blockIdx.x * VECTORS + i) * blockDim.x + threadIdx.x)
extern "C" __global__ void plain_copy(float4* __restrict__ to, const float4* __restrict__ from) {
  float4 held[VECTORS];
  for (int i = 0; i < VECTORS; ++i) held[i] = from[PLACE(i)];
  for (int i = 0; i < VECTORS; ++i) to[PLACE(i)] = held[i];
}
extern "C" __global__ void plain_fill(float4* __restrict__ to, float value) {
  for (int i = 0; i < VECTORS; ++i) to[PLACE(i)] = make_float4(value, value, value, value);
})";

constexpr const char* opencl_source = R"(
#define PLACE(i) ((get_group_id(0) * VECTORS + i) * get_local_size(0) + get_local_id(0))
kernel void plain_copy(global float4* restrict to, global const float4* restrict from) {
  float4 held[VECTORS];
  for (int i = 0; i < VECTORS; ++i) held[i] = from[PLACE(i)];
  for (int i = 0; i < VECTORS; ++i) to[PLACE(i)] = held[i];
}
kernel void plain_fill(global float4* restrict to, float value) {
  for (int i = 0; i < VECTORS; ++i) to[PLACE(i)] = (float4)(value);
})";

double best_raw_seconds(const ib::Device& device, const char* name, const ib::KernelArgument& source,
                        double library_seconds) {
  const std::vector<ib::KernelArgument> arguments{ib::KernelArgument::output({elements}, ib::float32), source};
  double best = library_seconds;
  for (const std::int64_t vectors : {1, 2, 4}) {
    const std::vector<std::string> options{"-DVECTORS=" + std::to_string(vectors)};
    const ib::RawKernel kernel{name, cuda_source, opencl_source, options, options};
    ib::LaunchOptions threads{.global = {elements / (4 * vectors)}, .local = {block}, .device = device};
    try {
      ib::launch(kernel, arguments, threads);
    } catch (const ib::DeviceError&) {
      // The device's blocks are smaller, so its driver chooses.
      threads.local.clear();
    }
    best = std::min(best, typical_seconds([&] { ib::synchronize(ib::launch(kernel, arguments, threads)); }));
  }
  return best;
}

}  // namespace

double kernel_copy_seconds(const ib::Device& device) {
  // Some GPUs compress memory, so the source must not be constant.
  const ib::Array source = ib::Generator(0).uniform({elements}, {.device = device});
  ib::synchronize(source);
  return best_raw_seconds(device, "plain_copy", source, typical_seconds([&] { ib::synchronize(ib::copy(source)); }));
}

double kernel_fill_seconds(const ib::Device& device) {
  const auto library_fill = [&] { ib::synchronize(ib::ones({elements}, {.device = device})); };
  return best_raw_seconds(device, "plain_fill", 1.0F, typical_seconds(library_fill));
}

}  // namespace tool
