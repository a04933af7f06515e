// The binary layout of DLPack 1.0.
#pragma once

#include <cstdint>

namespace bindings::dlpack {

inline constexpr std::int32_t on_opencl = 4;

inline constexpr std::uint64_t read_only = 1;
inline constexpr std::uint64_t copied = 2;

struct Tensor {
  const void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< In elements; null for row-major.
  std::uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char* fresh = "dltensor";
  static constexpr const char* used = "used_dltensor";
  Tensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* fresh = "dltensor_versioned";
  static constexpr const char* used = "used_dltensor_versioned";
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

}  // namespace bindings::dlpack
