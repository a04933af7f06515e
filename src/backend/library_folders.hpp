// Where a vendor's libraries may lie besides the loader's own folders: in pip's wheels, toolkits and conda.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace isobit::backend {

/// The folder of this library itself.
std::filesystem::path own_folder();

void add_library_folder(std::string_view folder);

/// The folders to look in, the best first. An empty path stands for the loader's own search.
std::vector<std::filesystem::path> library_folders();

/// The entries of `folder` whose names match the shell's `pattern`, in order. A folder that cannot be read has none.
std::vector<std::filesystem::path> entries_like(const std::filesystem::path& folder, const char* pattern);

}  // namespace isobit::backend
