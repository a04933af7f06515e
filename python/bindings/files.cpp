#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "assignment.hpp"

namespace bindings {

void bind_files(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def(
      "load", [](const Path& path, const DeviceOption& device) { return ib::load(path, {chosen(device)}); }, "path"_a,
      nb::kw_only(), "device"_a = nb::none(), Unlocked(), Creates(), "Reads a NumPy .npy file.");
  const auto bind_load = [&](const char* name, auto function, const char* meaning) {
    module.def(
        name,
        [=](const Path& path, const DeviceOption& device, const std::optional<std::vector<std::string>>& names) {
          return function(path, {chosen(device), names});
        },
        "path"_a, nb::kw_only(), "device"_a = nb::none(), "names"_a = nb::none(), Unlocked(), Creates(), meaning);
  };
  bind_load("load_npz", ib::load_npz,
            "Reads a NumPy .npz file, compressed or not: all its arrays, or those of `names`.");
  bind_load("load_safetensors", ib::load_safetensors,
            "Reads a safetensors file, or the shards of a .json index: all their arrays, or those of `names`.");
  module.def(
      "load_safetensors_metadata", [](const Path& path) { return ib::load_safetensors_metadata(path); }, "path"_a,
      Unlocked(), "The text that a safetensors file holds beside its arrays.");
  module.def(
      "save", [](const Path& path, const Input& x) { ib::save(path, x); }, "path"_a, "x"_a, Unlocked(),
      "Writes a NumPy .npy file at exactly `path`. A failure leaves the old file.");
  module.def(
      "save_npz",
      [](const Path& path, const ib::NamedArrays& arrays, bool compress) { ib::save_npz(path, arrays, {compress}); },
      "path"_a, "arrays"_a, nb::kw_only(), "compress"_a = false, Unlocked(),
      "Writes a NumPy .npz file, as safely as `save`.");
  module.def(
      "save_safetensors",
      [](const Path& path, const ib::NamedArrays& arrays, const std::optional<ib::Metadata>& metadata) {
        ib::save_safetensors(path, arrays, {metadata.value_or(ib::Metadata())});
      },
      "path"_a, "arrays"_a, nb::kw_only(), "metadata"_a = nb::none(), Unlocked(),
      "Writes a safetensors file, as safely as `save`.");
}

}  // namespace bindings
