#include "backend/library_folders.hpp"

#include <dlfcn.h>
#include <fnmatch.h>

#include <algorithm>
#include <mutex>
#include <sstream>
#include <string>

#include "backend/fork.hpp"
#include "core/settings.hpp"

namespace isobit::backend {
namespace {

using Folders = std::vector<std::filesystem::path>;

struct AddedFolders {
  AddedFolders() { hold_across_fork(mutex, LockOrder::innermost); }
  std::mutex mutex;
  Folders roots;
};

AddedFolders& added_folders() {
  static auto* const added = new AddedFolders;
  return *added;
}

/// The folders between the colons of an environment variable.
Folders listed_in(const char* variable) {
  Folders folders;
  std::istringstream list(environment(variable).value_or(""));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

/// A list of folders that exist, each once.
class FolderList {
 public:
  void add(const std::filesystem::path& folder) {
    std::error_code error;
    if ((folder.empty() || std::filesystem::is_directory(folder, error)) && std::ranges::count(folders, folder) == 0)
      folders.push_back(folder);
  }

  /// CUDA 12's wheels each have a folder, as in nvidia/cublas/lib, and CUDA 13's share nvidia/cu13/lib. Some builds of
  /// PyTorch bring their own copies.
  void add_wheels(const std::filesystem::path& packages) {
    for (const std::filesystem::path& wheel : entries_like(packages / "nvidia", "*")) add(wheel / "lib");
    for (const char* inside : {"torch/lib", "scipy_openblas32/lib"}) add(packages / inside);
  }

  /// A toolkit, a Python environment, a folder of Python's packages, or one of libraries.
  void add_root(const std::filesystem::path& root) {
    add_wheels(root);
    for (const std::filesystem::path& python : entries_like(root / "lib", "python3*")) {
      for (const char* packages : {"site-packages", "dist-packages"}) add_wheels(python / packages);
    }
    for (const char* inside : {"lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib"})
      add(root / inside);
    add(root);
  }

  void add_roots(const Folders& roots) {
    for (const std::filesystem::path& root : roots) add_root(root);
  }

  Folders folders;
};

/// The prefixes that `pip install` may use when no environment is active.
Folders python_prefixes() {
  Folders prefixes;
  for (const std::filesystem::path& programs : listed_in("PATH")) {
    if (std::error_code error; std::filesystem::exists(programs / "python3", error))
      prefixes.push_back(programs / "..");
  }
  if (const auto home = environment("HOME")) prefixes.push_back(std::filesystem::path(*home) / ".local");
  prefixes.emplace_back("/usr/local");
  return prefixes;
}

}  // namespace

std::filesystem::path own_folder() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<const void*>(&added_folders), &self) == 0) return {};
  return std::filesystem::path(self.dli_fname).parent_path();
}

void add_library_folder(std::string_view folder) {
  // The program may change its working folder before anything is loaded.
  std::error_code error;
  const std::filesystem::path root = std::filesystem::absolute(folder, error);
  AddedFolders& added = added_folders();
  const std::lock_guard lock(added.mutex);
  if (!error) added.roots.push_back(root);
}

// A process has one library for each soname, and PyTorch, JAX and CuPy each need the version that pip installed for
// them. So the Python environment's copies come before all that the system offers.
std::vector<std::filesystem::path> library_folders() {
  FolderList list;
  list.add_roots(listed_in("ISOBIT_LIBRARY_PATH"));
  list.add_roots([&added = added_folders()] {
    const std::lock_guard lock(added.mutex);
    return added.roots;
  }());
  // If pip installed this library, it lies in a package's folder among the wheels.
  if (own_folder().filename() == "isobit") list.add_wheels(own_folder().parent_path());
  for (const std::filesystem::path& folder : listed_in("LD_LIBRARY_PATH")) list.add(folder);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"})
    list.add_roots(listed_in(variable));
  list.add({});
  list.add_root("/usr/local/cuda");
  for (const std::filesystem::path& packages : listed_in("PYTHONPATH")) list.add_wheels(packages);
  list.add_roots(python_prefixes());
  return list.folders;
}

std::vector<std::filesystem::path> entries_like(const std::filesystem::path& folder, const char* pattern) {
  Folders found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (fnmatch(pattern, entry->path().filename().c_str(), 0) == 0) found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace isobit::backend
