#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/random.hpp>
#include <isobit/reduction.hpp>
#include <isobit/transforms.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `load`.
struct LoadOptions {
  std::optional<Device> device = {};  ///< By default `default_device()`.
  /// Of a file of named arrays, those to read; by default all. The others may be of any kind.
  std::optional<std::vector<std::string>> names = {};
};

/// Reads a NumPy `.npy` file of any header version, byte order and axis order. Damage is a FileError naming the cause.
Array load(const std::string& path, const LoadOptions& options = {});

/// Writes a NumPy `.npy` file at exactly `path`. A save that fails leaves the old file as it was.
void save(const std::string& path, const Array& x);

/// Reads a NumPy `.npz` file, compressed or not.
NamedArrays load_npz(const std::string& path, const LoadOptions& options = {});

/// The options of `save_npz`.
struct NpzOptions {
  Flag compress = false;  ///< With deflate, as `numpy.savez_compressed` does.
};

/// Writes a NumPy `.npz` file, as safely as `save`.
void save_npz(const std::string& path, const NamedArrays& arrays, const NpzOptions& options = {});

/// The text that a safetensors file holds beside its arrays.
using Metadata = std::map<std::string, std::string>;

/// Reads a safetensors file, or the shards that a `.json` index lists.
NamedArrays load_safetensors(const std::string& path, const LoadOptions& options = {});
/// Reads only its metadata.
Metadata load_safetensors_metadata(const std::string& path);

/// The options of `save_safetensors`.
struct SafetensorsOptions {
  Metadata metadata = {};  ///< Kept in the header.
};

/// Writes a safetensors file, as safely as `save`. The format has every type but complex128.
void save_safetensors(const std::string& path, const NamedArrays& arrays, const SafetensorsOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
