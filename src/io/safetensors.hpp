#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <isobit/io.hpp>

namespace isobit::io {

/// Passes a safetensors file's metadata to `inspect`, which may throw a FileError with a cause, and then reads its
/// arrays. The file is opened once, so both are of one version even if a writer replaces it.
NamedArrays read_safetensors(std::string_view function, const std::string& path, const LoadOptions& options,
                             const std::function<void(const Metadata&)>& inspect);

/// A model in shards has an index, which says in which file of its folder each array is.
inline bool is_shard_index(const std::string& path) { return path.ends_with(".json"); }
NamedArrays read_shards(const std::string& path, const LoadOptions& options);
Metadata read_shard_metadata(const std::string& path);

}  // namespace isobit::io
