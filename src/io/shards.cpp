// The index of a model in shards is a JSON object. Its "weight_map" gives the name of each array's safetensors file.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/npy.hpp"
#include "io/safetensors.hpp"

namespace isobit::io {
namespace {

template <class Read>
auto reading_index(std::string_view function, const std::string& path, Read read) try {
  constexpr std::uint64_t longest_index = 100'000'000;
  InputFile file(path);
  if (file.remaining() > longest_index) fail<FileError>("an index of shards may have {} bytes", longest_index);
  const std::string text = file.read_up_to(file.remaining());
  std::ignore = nlohmann::json::parse(text, [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (depth > 16) fail<FileError>("it is nested too deeply");
    return false;
  });
  const nlohmann::json index = nlohmann::json::parse(text);
  if (!index.is_object() || !index.contains("weight_map"))
    fail<FileError>("it is no index of shards, as it has no \"weight_map\"");
  return read(index);
} catch (const nlohmann::json::exception& error) {
  rethrow_for(function, path, FileError(fmt::format("it is a damaged index of shards: {:.200}", error.what())));
} catch (const FileError& error) {
  rethrow_for(function, path, error);
}

}  // namespace

NamedArrays read_shards(const std::string& path, const LoadOptions& options) {
  using Shards = std::map<std::string, std::vector<std::string>>;
  const Shards shards = reading_index("load_safetensors", path, [&](const nlohmann::json& index) {
    Shards wanted;
    std::vector<std::string> present;
    for (const auto& [name, file] : index["weight_map"].get<std::map<std::string, std::string>>()) {
      const std::filesystem::path shard(file);
      if (shard.is_absolute() || std::find(shard.begin(), shard.end(), "..") != shard.end() ||
          file.find('\0') != std::string::npos)
        fail<FileError>("its shard \"{:.200}\" is outside its folder", file);
      if (is_wanted(options, present.emplace_back(name))) wanted[file].push_back(name);
    }
    check_present(options, present);
    return wanted;
  });
  NamedArrays arrays;
  for (const auto& [file, names] : shards) {
    const std::string shard = std::filesystem::path(path).parent_path() / file;
    // An array that the index leaves out is read too, unless names are given.
    const LoadOptions own{options.device, options.names ? std::optional(names) : std::nullopt};
    NamedArrays read = read_safetensors("load_safetensors", shard, own, nullptr);
    for (const std::string& name : names) {
      if (!read.contains(name))
        rethrow_for("load_safetensors", shard, FileError(fmt::format("it has no array called \"{}\"", name)));
      arrays[name] = read[name];
    }
    arrays.merge(read);
  }
  return arrays;
}

Metadata read_shard_metadata(const std::string& path) {
  return reading_index("load_safetensors_metadata", path, [](const nlohmann::json& index) {
    Metadata metadata;
    const nlohmann::json given = index.value("metadata", nlohmann::json::object());
    for (const auto& entry : given.items())
      metadata[entry.key()] = entry.value().is_string() ? entry.value().get<std::string>() : entry.value().dump();
    return metadata;
  });
}

}  // namespace isobit::io
