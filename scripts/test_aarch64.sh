#!/usr/bin/env bash
# Builds isobit for AArch64 in build-aarch64, and tests it under qemu. That shows what it computes, but not its speed,
# nor any fault that needs a real processor's weak memory order. The arguments name the steps to run; by
# default all.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build-aarch64
root=$build/sysroot
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

refuse() {
  echo "$0: $*" >&2
  exit 1
}

# ARMv8.0 has no extensions, so the use of one is an illegal instruction. Programs that the tests start inherit this.
export QEMU_CPU=cortex-a53
emulate() { qemu-aarch64 -L "$root" "$@"; }

build_all() {
  scripts/install_packages.sh aarch64
  scripts/make_aarch64_sysroot.sh "$root"
  cmake -S . -B "$build" -G Ninja --toolchain "$PWD/cmake/aarch64.cmake" -DCMAKE_SYSROOT="$root" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DISOBIT_BUILD_TESTS=ON -DISOBIT_WERROR=ON -DISOBIT_INSTALL=OFF
  cmake --build "$build" -j "$(nproc)" --target isobit_tool isobit_tests isobit_tool_tests
}

# The interpreter would pass all else, and so would scalar code.
check_neon() {
  ISOBIT_JIT=always ISOBIT_CACHE_DIR=$scratch/neon emulate "$build/isobit" ulp exp --dtype float32 --samples 1000 --device cpu
  local entry
  for entry in "$scratch"/neon/*.kernel; do
    [[ -f $entry ]] || refuse "cpu compiled no kernel"
    # An entry has a checksum of 32 digits and one more byte before its object file.
    tail -c +34 "$entry" >"$scratch/kernel.o"
    aarch64-linux-gnu-objdump --disassemble "$scratch/kernel.o"
  done >"$scratch/kernels.s"
  grep -qE 'fmla\s+v[0-9]+\.4s' "$scratch/kernels.s" || refuse "the kernel of exp has no FMA of four floats"
}

# With ARMv8.3's complex arithmetic, as under -mcpu=native, the compiler must still round each product.
check_host_loops() {
  aarch64-linux-gnu-g++ --sysroot="$root" -march=armv8.3-a -std=c++20 -O2 -ffp-contract=off -fopenmp-simd -Iinclude -Isrc \
    -S src/backend/cpu/loops.cpp -o "$scratch/loops.s"
  ! grep -q fcmla "$scratch/loops.s" || refuse "the host's loops fuse a complex product"
}

# Runs the tests of a program that match a filter, in a shard for each core.
run_tests() {
  local program=$1 filter=$2 shards shard pids=() status=0
  shards=$(nproc)
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard ISOBIT_CACHE_DIR=$scratch/kernels \
      emulate "$program" --gtest_filter="$filter" >"$scratch/shard_$shard.log" 2>&1 &
    pids+=($!)
  done
  for shard in "${!pids[@]}"; do wait "${pids[shard]}" || status=1; done
  cat "$scratch"/shard_*.log | tee "$scratch/tests.log"
  ((status == 0)) || refuse "$program failed"
  grep -qF '[       OK ]' "$scratch/tests.log" || refuse "no test of $program matches $filter"
  # This build has no OpenCL.
  scripts/check_skips.sh <(sed '/: Skipped$/ { N; /OpenCL/d }' "$scratch/tests.log")
}

test_library() {
  local left_out=(
    '*/cuda' '*/opencl' 'SmallBlocks.*' 'Nvrtc.*'
    # qemu 7.2 aborts when the child of a process with threads starts one.
    'Processes.ForkIntoAWorkingChildOrAClearError/*'
    # The emulated interpreter is too slow for it.
    'Reductions.CountPastTwoToThe31/interp'
  )
  ISOBIT_TEST_PROGRAMS=12 run_tests "$build/tests/isobit_tests" "-$(IFS=: && echo "${left_out[*]}")"
}

test_digests() { run_tests "$build/tests/tool/isobit_tool_tests" 'Command.UlpPassesWithTheCommittedDigests'; }

# A server: LLVM tunes for the processor that /proc/cpuinfo names, whose SVE is off here, and a page has 64 KiB.
selftest_on_server() {
  mkdir -p "$scratch/server/proc"
  ln -s "$root/lib" "$root/usr" "$scratch/server"
  printf '%s\t: %s\n' processor 0 Features 'fp asimd atomics fphp asimdhp asimddp' 'CPU implementer' 0x41 \
    'CPU part' 0xd40 >"$scratch/server/proc/cpuinfo"
  qemu-aarch64 -L "$scratch/server" -cpu max,sve=off -p 65536 "$build/isobit" selftest --device cpu --cases 200 --programs 2 \
    --seed 1 | tee "$scratch/server.log"
  grep -qF 'Arm processor 0xd40 of implementer 0x41 (libLLVM' "$scratch/server.log" || refuse "the server was not recognised"
}

selftest() { emulate "$build/isobit" selftest --device cpu --cases 200 --programs 2; }

all=(build_all check_neon check_host_loops test_library test_digests selftest selftest_on_server)
for step in "${@:-${all[@]}}"; do
  [[ " ${all[*]} " == *" $step "* ]] || refuse "there is no step $step; the steps are ${all[*]}"
  echo "-- $step"
  start=$SECONDS
  "$step"
  echo "-- done in $((SECONDS - start)) s"
done
