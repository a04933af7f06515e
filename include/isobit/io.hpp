#pragma once

#include <optional>
#include <string>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `load`.
struct LoadOptions {
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// Reads a NumPy `.npy` file of any header version, byte order and axis order. Damage is a FileError naming the cause.
Array load(const std::string& path, const LoadOptions& options = {});

/// Writes a NumPy `.npy` file at exactly `path`. A save that fails leaves the old file as it was.
void save(const std::string& path, const Array& x);

}  // namespace isobit
#pragma GCC visibility pop
