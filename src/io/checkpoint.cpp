#include <isobit/io.hpp>
#include <isobit/nn.hpp>

#include "core/check.hpp"
#include "io/safetensors.hpp"

namespace isobit::nn {
namespace {

constexpr const char* format_key = "isobit.checkpoint";
constexpr const char* checkpoint_format = "1";
constexpr std::string_view group_key = "isobit.group/";  // Each group has such a key, so that an empty one is kept.

}  // namespace

void save_checkpoint(const std::string& path, const Checkpoint& checkpoint) {
  NamedArrays arrays;
  Metadata metadata{{format_key, checkpoint_format}};
  Arrays all;
  for (const auto& [group, members] : checkpoint) {
    if (group.find('/') != std::string::npos)
      fail<ValueError>("save_checkpoint: the group's name \"{}\" must have no slash", group);
    metadata[std::string(group_key) + group] = "";
    for (const auto& [member, x] : members) arrays[fmt::format("{}/{}", group, member)] = all.emplace_back(x);
  }
  eval(all);
  save_safetensors(path, arrays, {metadata});
}

Checkpoint load_checkpoint(const std::string& path, const LoadOptions& options) {
  Checkpoint checkpoint;
  const auto add_groups = [&](const Metadata& metadata) {
    const auto format = metadata.find(format_key);
    if (format == metadata.end()) fail<FileError>("it is a safetensors file, but no checkpoint; use load_safetensors");
    if (format->second != checkpoint_format) fail<FileError>("a later release wrote it");
    for (const auto& [key, text] : metadata) {
      if (key.starts_with(group_key)) checkpoint[key.substr(group_key.size())];
    }
  };
  for (const auto& [key, x] : io::read_safetensors("load_checkpoint", path, options, add_groups)) {
    const std::size_t slash = key.find('/');
    if (slash == std::string::npos)
      fail<FileError>(R"(load_checkpoint: "{}": its array "{}" is in no group)", path, key);
    checkpoint[key.substr(0, slash)][key.substr(slash + 1)] = x;
  }
  return checkpoint;
}

}  // namespace isobit::nn
