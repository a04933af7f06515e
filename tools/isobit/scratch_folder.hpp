#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace tool {

/// A new private folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code error;
    path_ = std::filesystem::temp_directory_path(error) / "isobit-XXXXXX";
    if (error) throw std::system_error(error, "finding the folder for temporary files, which TMPDIR names");
    if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "creating " + path_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Makes isobit and the drivers, which must not have started yet, keep their kernels under `folder`.
inline void use_empty_caches(const std::string& folder) {
  // NVIDIA's driver and PoCL have settings of their own; other drivers follow XDG.
  for (const char* variable : {"ISOBIT_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME"})
    setenv(variable, (folder + '/' + variable).c_str(), 1);
}

}  // namespace tool
