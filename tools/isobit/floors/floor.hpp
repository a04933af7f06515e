// A case's floor is the time that its bytes take at the speed of the plainest code that moves them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <isobit/device.hpp>

namespace tool {

enum class Path : std::uint8_t {
  copy,    ///< Within the device's memory, counting the bytes read and those written.
  fill,    ///< Into the device's memory, reading nothing.
  upload,  ///< From pinned host memory to the device, counting each byte once.
};

inline constexpr std::array all_paths{Path::copy, Path::fill, Path::upload};

constexpr std::string_view name(Path path) {
  return path == Path::copy ? "copy" : path == Path::fill ? "fill" : "upload";
}

/// The bytes a second of the fastest of several plain ways to move a buffer that no cache holds.
double bandwidth(const isobit::Device& device, Path path);

}  // namespace tool
