#include "backend/cuda/toolkit.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/library_folders.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend::cuda {
namespace {

constexpr int oldest_toolkit = 11;
constexpr int newest_toolkit = 13;

struct Package {
  const char* stem;      ///< As in lib<stem>.so.
  const char* variable;  ///< Null for one that only other libraries call.
  const char* wheel;
  /// Libraries that must be of the very same release, and so from the same folder. These are patterns, in which {} is
  /// the version.
  std::vector<const char*> parts;
  /// Other components that it links or loads by name.
  std::vector<Component> needs;
};

Package package_of(Component component) {
  using enum Component;
  switch (component) {
    case nvrtc: return {"nvrtc", "ISOBIT_NVRTC", "nvidia-cuda-nvrtc", {"libnvrtc-builtins.so.{}.*"}, {}};
    case cublas: return {"cublas", "ISOBIT_CUBLAS", "nvidia-cublas", {"libcublasLt.so.{}"}, {}};
    case cusolver: return {"cusolver", "ISOBIT_CUSOLVER", "nvidia-cusolver", {}, {cublas, nvjitlink, cusparse}};
    case cufft: return {"cufft", "ISOBIT_CUFFT", "nvidia-cufft", {}, {nvjitlink}};
    case cudnn:
      return {"cudnn",
              "ISOBIT_CUDNN",
              "nvidia-cudnn",
              {"libcudnn_graph.so.{}", "libcudnn_ops.so.{}", "libcudnn_cnn.so.{}", "libcudnn_engines_*.so.{}",
               "libcudnn_heuristic.so.{}"},
              {cublas}};
    case nccl: return {"nccl", "ISOBIT_NCCL", "nvidia-nccl", {}, {}};
    case cusparse: return {"cusparse", nullptr, "nvidia-cusparse", {}, {nvjitlink}};
    case nvjitlink: return {"nvJitLink", nullptr, "nvidia-nvjitlink", {}, {}};
  }
  internal_error("a component of CUDA");
}

/// The major version that `component` has in CUDA `toolkit`.
int major_in(Component component, int toolkit) {
  switch (component) {
    case Component::cusolver: return std::max(toolkit - 1, 11);
    case Component::cufft: return toolkit - 1;
    case Component::cusparse: return std::min(toolkit, 12);
    case Component::cudnn: return 9;
    case Component::nccl: return 2;
    default: return toolkit;
  }
}

std::string soname_in(Component component, int toolkit) {
  const bool has_minor = component == Component::nvrtc && toolkit == 11;
  return fmt::format("lib{}.so.{}{}", package_of(component).stem, major_in(component, toolkit), has_minor ? ".2" : "");
}

std::string remedy_for(Component component, int toolkit) {
  const char* const apart = component == Component::cudnn ? "cuDNN" : component == Component::nccl ? "NCCL" : nullptr;
  // From CUDA 13 on, only the wheels that are no part of the toolkit have its version in their names.
  const bool has_suffix = toolkit < 13 || apart != nullptr;
  return fmt::format("install {} (pip install {}{})", apart != nullptr ? apart : "the CUDA toolkit",
                     package_of(component).wheel, has_suffix ? fmt::format("-cu{}", toolkit) : "");
}

/// The major versions of CUDA to look through.
struct Toolkits {
  int newest;
  int oldest = oldest_toolkit;
};

using Suits = std::function<bool(const SharedLibrary&)>;

bool search_copies(Component component, Toolkits toolkits, const Suits& suits);

/// Loads what a library in `folder` would otherwise ask the loader for. The loader may not know the folder, or may find
/// the system's copy first, which would then take the place of the one that another package needs.
void load_companions(Component component, int toolkit, const std::filesystem::path& folder) {
  const Package package = package_of(component);
  // One soname can belong to several toolkits.
  Toolkits alike{toolkit, toolkit};
  while (alike.oldest > oldest_toolkit && major_in(component, alike.oldest - 1) == major_in(component, toolkit))
    --alike.oldest;
  for (const Component needed : package.needs) search_copies(needed, alike, [](const SharedLibrary&) { return true; });
  if (folder.empty()) return;
  for (const char* part : package.parts) {
    const std::string pattern = fmt::format(fmt::runtime(part), major_in(component, toolkit));
    for (const std::filesystem::path& file : entries_like(folder, pattern.c_str())) {
      if (!SharedLibrary::already_loaded(file.filename())) SharedLibrary::open(file);
    }
  }
}

bool search_copies(Component component, Toolkits toolkits, const Suits& suits) {
  const auto is_taken = [&](const std::optional<SharedLibrary>& copy) { return copy && suits(*copy); };
  for (int toolkit = toolkits.newest; toolkit >= toolkits.oldest; --toolkit) {
    if (is_taken(SharedLibrary::already_loaded(soname_in(component, toolkit)))) return true;
  }
  for (const std::filesystem::path& folder : library_folders()) {
    for (int toolkit = toolkits.newest; toolkit >= toolkits.oldest; --toolkit) {
      const std::filesystem::path file = folder / soname_in(component, toolkit);
      if (std::error_code error; !folder.empty() && !std::filesystem::exists(file, error)) continue;
      load_companions(component, toolkit, folder);
      if (is_taken(SharedLibrary::open(file))) return true;
    }
  }
  return false;
}

}  // namespace

bool offer_copies(Component component, int newest, const Suits& suits) {
  const Package package = package_of(component);
  newest = std::clamp(newest, oldest_toolkit, newest_toolkit);
  if (const auto named = environment(package.variable)) {
    const std::filesystem::path file = *named;
    for (int toolkit = newest_toolkit; toolkit >= oldest_toolkit; --toolkit) {
      if (file.filename().string().starts_with(soname_in(component, toolkit))) {
        load_companions(component, toolkit, file.parent_path());
        break;
      }
    }
    return suits(SharedLibrary(package.variable, {}, ""));
  }
  bool has_copies = false;
  const auto offer = [&](const SharedLibrary& copy) {
    has_copies = true;
    return suits(copy);
  };
  if (search_copies(component, {newest}, offer)) return true;
  // An NVRTC that is too new for the driver is of no use, but that is a better reason to give than "not found".
  if (!has_copies && component == Component::nvrtc && search_copies(component, {newest_toolkit, newest + 1}, offer))
    return true;
  if (has_copies) return false;
  // NVRTC's functions do not change, so a version that is not known yet will do as well.
  if (const auto any = component == Component::nvrtc ? SharedLibrary::open("libnvrtc.so") : std::nullopt)
    return suits(*any);
  fail<DeviceError>("{} was not found; {} or set {} to its path", soname_in(component, newest),
                    remedy_for(component, newest), package.variable);
}

SharedLibrary best_copy(Component component, int newest) {
  std::optional<SharedLibrary> best;
  offer_copies(component, newest, [&](const SharedLibrary& copy) {
    best = copy;
    return true;
  });
  return *best;
}

}  // namespace isobit::backend::cuda
