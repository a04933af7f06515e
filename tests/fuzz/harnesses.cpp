#include "harnesses.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <stdexcept>

#include <isobit/isobit.hpp>

#include "backend/cpu/object_code.hpp"
#include "backend/disk_cache.hpp"
#include "piglit/buffers.hpp"
#include "tune/log.hpp"

namespace isobit::fuzz {
namespace {

namespace piglit = tool::piglit;

using Seeds = std::vector<std::string>;

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

Seeds npy_seeds() {
  using namespace std::string_literals;
  Seeds seeds{"\x93NUMPY\2\0\x3C\0\0\0{u'descr': \">c8\", 'fortran_order': True, 'shape': (2L, 1L)}\n"s +
              std::string(16, '?')};
  for (const auto& [shape, dtype] :
       {std::pair(Shape{2, 3}, float32), {{}, complex128}, {{5}, bool_}, {{0, 4}, int16}}) {
    save(scratch_folder() / "seed", ones(shape, {dtype}));
    seeds.push_back(read_file(scratch_folder() / "seed"));
  }
  seeds.push_back(seeds[1] + seeds[2]);
  return seeds;
}

void run_npy(const std::string& path) { static_cast<void>(load(path)); }

Seeds safetensors_seeds() {
  Seeds seeds;
  for (const NamedArrays& arrays :
       {NamedArrays{{"w", ones({2, 3})}},
        NamedArrays{{"a", ones({3}, {bool_})}, {"b", ones({}, {bfloat16})}, {"c", ones({0, 2}, {int64})}}}) {
    save_safetensors(scratch_folder() / "seed", arrays, {.metadata = {{"format", "pt"}}});
    seeds.push_back(read_file(scratch_folder() / "seed"));
    // Room in the header, so that an edit may change its text's length.
    std::string& padded = seeds.emplace_back(seeds.back());
    const std::size_t length = static_cast<unsigned char>(padded[0]);
    padded.insert(8 + length, 255 - length, ' ')[0] = '\xFF';
  }
  return seeds;
}

void run_safetensors(const std::string& path) {
  try {
    static_cast<void>(load_safetensors_metadata(path));
  } catch (const FileError&) {
    // The arrays may load all the same.
  }
  static_cast<void>(load_safetensors(path));
}

constexpr std::string_view tuned_workload = "conv2d c=8 h=8 w=8 oc=8 kh=3 kw=3";

Seeds tuning_seeds() {
  const DeviceInfo device = default_device().info();
  tune::Record record{tune::canonical_workload(tuned_workload), device.backend, device.hardware, device.driver};
  record.choice = tune::parse_choice("direct buffer tile_x=4 tile_rc=2");
  record.seconds = 1e-5;
  const std::string passed = to_json(record) + "\n";
  record.status = tune::Status::failed;
  record.message = "it threw";
  record.is_imported = true;
  return {passed, passed + to_json(record), "\xEF\xBB\xBF# Workloads\r\nmatmul m=1 n=2 k=3\r\nerode h=9 w=9 kh=3 kw=3"};
}

void run_tuning(const std::string& path) {
  tune::set_log_path(path);
  for (const tune::Record& record : tune::read_log(path).records) {
    const std::string line = to_json(record);
    require(to_json(tune::parse_record(line)) == line, "a record changed when it was written and read again");
  }
  tune::standings(tune::canonical_workload(tuned_workload), default_device().info(), Numerics::standard);
  static_cast<void>(tune::read_workloads(path));
}

Seeds tvm_seeds() {
  static_cast<void>(Device("opencl"));  // Stops here if there is none, or every input would be refused unread.
  const auto line = [](const char* name, const char* images, const char* weights, const char* dtype) {
    return fmt::format(
        R"({{"input": ["opencl", "conv2d_{0}.image2d", [["TENSOR", [{1}], "{3}"], ["TENSOR", [{2}], "{3}"], [1, 1], )"
        R"([1, 1, 1, 1], [1, 1], "{3}"], {{}}], "config": {{"entity": [["auto_unroll_max_step", "ot", 4], )"
        R"(["tile_y", "sp", [-1, 1, 32]], ["tile_x", "sp", [-1, 4, 2]], ["tile_rc", "sp", [-1, 8]]]}}, )"
        R"("result": [[0.0037244], 0, 7.06, 1653898629.7], "version": 0.2}})"
        "\n",
        name, images, weights, dtype);
  };
  return {line("nchw_winograd", "1, 512, 28, 28", "512, 512, 3, 3", "float16"),
          line("nhwc_winograd_acc32", "1, 32, 32, 64", "3, 3, 64, 64", "float32"),
          line("nchw_winograd", "1000000000, 1, 1000000000, 1", "1000000000, 1, 3, 3", "float32")};
}

void run_tvm(const std::string& path) {
  tune::set_log_path("/dev/null");
  // Only a device with textures takes a record.
  static_cast<void>(tune::import_tvm(path, "opencl"));
}

Seeds piglit_seeds() {
  return {R"(/*!
[config]
name: Add # A comment
clc_version_min: 10
clc_version_max: 12
build_options: -D N=2
require_device_extensions: cl_khr_fp64 cl_khr_fp16
kernel_name: add
dimensions: 2
global_size: 4 2 0
local_size: 2 1 0
[test]
arg_out: 0 buffer float3[2] 1.5 -0 nan \
  inf 0x1p-149 1e38 tolerance 2 ulp
arg_in: 1 buffer half[4] repeat 1 65504
arg_in: 2 long2 -9223372036854775808 0x7f
[test]
expect_test_fail: true
global_offset: 0 0 0
local_size: NULL
arg_in: 0 buffer uchar[8] random
arg_out: 0 buffer short[4] repeat -1 tolerance 1
arg_in: 1 buffer double[1] NULL
!*/
kernel void add() {}
)",
          "\xEF\xBB\xBF/*!\r\n[config]\r\nneed_image_support: false\r\nkernel_name: k\r\n[test]\r\n"
          "arg_in: 0 image float4 0\r\narg_out: 1 buffer half[1] 0.1 tolerance 1e-3\r\n!*/"};
}

/// All that the runner does with a file but compile and launch it.
void run_piglit(const std::string& path) try {
  for (const piglit::Test& test : piglit::parse(piglit::read_text(path)).tests) {
    for (const auto& [index, argument] : test.arguments) {
      const piglit::Data& data = argument.in ? *argument.in : *argument.out;
      if (data.form == piglit::Data::Form::null || data.bytes() > 1024) continue;
      const piglit::Bytes bytes = initial_bytes(argument);
      if (argument.out) check(bytes, *argument.out);
    }
  }
} catch (const piglit::Finding&) {
  // This is how the parser refuses.
}

/// A model that adds an initializer to its input.
Seeds onnx_seeds() {
  const auto field = [](int tag, const std::string& bytes) {
    return std::string{static_cast<char>(tag << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string node = field(1, "x") + field(1, "w") + field(2, "y") + field(4, "Add");
  const std::string tensor = "\x08\x02\x10\x01" + field(8, "w") + field(9, "????????");
  const std::string graph = field(1, node) + field(5, tensor) + field(11, field(1, "x")) + field(12, field(1, "y"));
  const std::string model = field(7, graph) + field(8, "\x10\x12");
  require(onnx::parse(model, {"interp"}).parameters().size() == 1, "the seed is no model");
  return {model};
}

void run_onnx(const std::string& path) { static_cast<void>(onnx::load(path, {"interp"}).parameters()); }

constexpr std::size_t checksum_bytes = 32;

/// The entries of real CPU kernels, without their checksums.
Seeds cache_seeds() {
  setenv("ISOBIT_JIT", "always", 1);
  const Array x = asarray(std::vector<float>(100, 1.5F));
  for (const Array& y : {x + 1, exp(x), sum(x)}) eval(y);
  Seeds seeds;
  for (const auto& entry : std::filesystem::directory_iterator(scratch_folder()))
    seeds.push_back(read_file(entry).substr(checksum_bytes));
  require(!seeds.empty(), "the seeds of the disk cache need LLVM");
  return seeds;
}

/// Takes the input first for a whole entry, and then for the contents of one whose checksum holds.
void run_cache(const std::string& path) {
  namespace cache = backend::disk_cache;
  constexpr Hash key{1, 1};
  static const std::filesystem::path entry = scratch_folder() / (key.hex() + ".kernel");
  const std::string bytes = read_file(path);
  write_file(entry, bytes);
  if (const auto code = cache::read(key)) require(*code == bytes.substr(checksum_bytes), "an entry was misread");
  std::filesystem::remove(entry);
  cache::write(key, bytes);
  require(cache::read(key) == bytes, "an entry changed when it was written and read again");
  std::filesystem::remove(entry);
  // The first byte is the width of a strip. The code is linked, and never called.
  if (!bytes.empty()) const backend::cpu::ObjectCode linked(std::string_view(bytes).substr(1));
}

}  // namespace

std::span<const Harness> harnesses() {
  static constexpr std::array all{
      Harness{"npy", npy_seeds, run_npy},          Harness{"safetensors", safetensors_seeds, run_safetensors},
      Harness{"tuning", tuning_seeds, run_tuning}, Harness{"tvm", tvm_seeds, run_tvm},
      Harness{"piglit", piglit_seeds, run_piglit}, Harness{"cache", cache_seeds, run_cache},
      Harness{"onnx", onnx_seeds, run_onnx}};
  return all;
}

}  // namespace isobit::fuzz
