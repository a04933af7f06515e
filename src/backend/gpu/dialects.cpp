#include "backend/gpu/c_printer.hpp"

namespace isobit::backend::gpu {
namespace {

constexpr std::string_view cuda_prelude = R"(typedef bool b1;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32; typedef double f64;
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
#define RESIDENT_KERNEL(threads, blocks) extern "C" __global__ __launch_bounds__(threads, blocks)
#if __CUDA_ARCH__ >= 900
#define AWAIT_TURN asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_TURN
#endif
#define GLOBAL
#define INLINE __device__ inline
#define THREAD threadIdx.x
#define BLOCK_X blockIdx.x
#define BLOCK_Y (blockIdx.z * gridDim.y + blockIdx.y)
#define f32_of(x) __uint_as_float(x)
#define f64_of(x) __longlong_as_double((i64)(x))
#define bits_of_f32(x) __float_as_uint(x)
#define bits_of_f64(x) ((u64)__double_as_longlong(x))
#define mul_high_u32 __umulhi
#define mul_high_u64 __umul64hi
#define leading_zeros_u32(x) __clz((i32)(x))
#define leading_zeros_u64(x) __clzll((i64)(x))
#define atomic_max atomicMax
#define atomic_add(address, x) atomicAdd(const_cast<i32*>(address), x)
#define popcount __popc
#define LOCAL __shared__
#define IN_LOCAL
#define BARRIER __syncthreads()
#define FULL_BARRIER __syncthreads()
#define WARP_BARRIER __syncwarp()
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" :: "l"(address))
#define shuffle_xor(x, distance) __shfl_xor_sync(0xffffffffu, x, distance)
INLINE u16 to_half(f32 x) { u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
INLINE f32 from_half(u16 h) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
)";

constexpr std::string_view opencl_prelude = R"(#pragma OPENCL FP_CONTRACT OFF
typedef bool b1;
#define TYPES(ours, theirs) typedef theirs ours; typedef theirs##2 ours##x2; typedef theirs##4 ours##x4; \
  typedef theirs##8 ours##x8; typedef theirs##16 ours##x16;
TYPES(i8, char) TYPES(i16, short) TYPES(i32, int) TYPES(i64, long)
TYPES(u8, uchar) TYPES(u16, ushort) TYPES(u32, uint) TYPES(u64, ulong) TYPES(f32, float)
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
#define AWAIT_TURN
#define GLOBAL __global
#define INLINE static inline
#define LOCAL __local
#define IN_LOCAL __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define FULL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((u32)get_local_id(0))
#define BLOCK_X ((u32)get_group_id(0))
#define BLOCK_Y ((u32)get_group_id(2) * (u32)get_num_groups(1) + (u32)get_group_id(1))
#define f32_of(x) as_float(x)
#define f64_of(x) as_double(x)
#define bits_of_f32(x) as_uint(x)
#define bits_of_f64(x) as_ulong(x)
#define mul_high_u32 mul_hi
#define mul_high_u64 mul_hi
#define leading_zeros_u32 clz
#define leading_zeros_u64 clz
static inline u16 to_half(f32 x) { u16 h; vstore_half_rte(x, 0, (__private half*)&h); return h; }
static inline f32 from_half(u16 h) { return vload_half(0, (const __private half*)&h); }
)";

constexpr std::string_view opencl_float64 = R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
TYPES(f64, double)
)";

// NVIDIA's OpenCL has no sub-groups, but it takes PTX.
constexpr std::string_view opencl_nvidia_shuffle = R"(static inline u32 shuffle_xor(u32 x, u32 distance) {
  u32 moved;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(moved) : "r"(x), "r"(distance));
  return moved;
}
#define WARP_BARRIER asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" :: "l"((u64)(address)))
)";

// For c_guards.hpp. An extension gives the narrow integer that the low bits of a register hold.
constexpr std::string_view plain_guards = R"(#define extend_i8(x) ((i32)(i8)(x))
#define extend_i16(x) ((i32)(i16)(x))
#define extend_u8(x) ((x) & 0xffu)
#define extend_u16(x) ((x) & 0xffffu)
#define opaque(x) (x)
)";

// c_guards.hpp says why the first five are PTX. Written in C, the votes of `peers` take twice the instructions.
constexpr std::string_view ptx_functions =
    R"(INLINE i32 extend_i8(i32 x) { asm("cvt.s32.s8 %0, %0;" : "+r"(x)); return x; }
INLINE i32 extend_i16(i32 x) { asm("cvt.s32.s16 %0, %0;" : "+r"(x)); return x; }
INLINE u32 extend_u8(u32 x) { asm("and.b32 %0, %0, 0xff;" : "+r"(x)); return x; }
INLINE u32 extend_u16(u32 x) { asm("and.b32 %0, %0, 0xffff;" : "+r"(x)); return x; }
INLINE u32 opaque(u32 x) { asm("mov.b32 %0, %0;" : "+r"(x)); return x; }
INLINE f32 min_f32(f32 a, f32 b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE f32 max_f32(f32 a, f32 b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE u32 peers(u32 x) {
  u32 alike = 0xffffffffu, agree;
  #pragma unroll
  for (u32 bit = 1; bit < 256; bit *= 2) {
    asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
                 " vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }" : "=r"(agree) : "r"(x), "r"(bit));
    alike &= agree;
  }
  return alike;
}
)";

}  // namespace

Dialect cuda_dialect(bool has_warpgroups) {
  return {.prelude = std::string(cuda_prelude).append(ptx_functions),
          .has_shuffle = true,
          .has_prefetch = true,
          .declares_vectors = true,
          .has_given_memory = true,
          .has_warpgroups = has_warpgroups,
          .max_argument_bytes = 4096};
}

Dialect opencl_dialect(bool has_float64, bool is_nvidia, std::size_t max_argument_bytes) {
  Dialect dialect{.prelude = std::string(opencl_prelude),
                  .has_shuffle = is_nvidia,
                  .has_prefetch = is_nvidia,
                  .max_argument_bytes = max_argument_bytes};
  if (has_float64) dialect.prelude += opencl_float64;
  if (is_nvidia) dialect.prelude += opencl_nvidia_shuffle;
  dialect.prelude += is_nvidia ? ptx_functions : plain_guards;
  return dialect;
}

}  // namespace isobit::backend::gpu
