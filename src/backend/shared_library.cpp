#include "backend/shared_library.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend {

SharedLibrary::SharedLibrary(const char* variable, const std::vector<std::string>& names, std::string_view remedy) {
  const auto chosen = environment(variable);
  for (const std::string& name : chosen ? std::vector{*chosen} : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  if (chosen) fail<DeviceError>("{} names a library that does not load: {}", variable, dlerror());
  fail<DeviceError>("{} was not found; {} or set {} to its path", names.front(), remedy, variable);
}

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  return handle == nullptr ? std::nullopt : std::optional(SharedLibrary(handle, name));
}

std::optional<SharedLibrary> SharedLibrary::already_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
  return handle == nullptr ? std::nullopt : std::optional(SharedLibrary(handle, name));
}

void* SharedLibrary::find_or_null(const char* name) const { return dlsym(handle_, name); }

void* SharedLibrary::find(const char* name) const {
  void* address = find_or_null(name);
  if (address == nullptr) fail<DeviceError>("{} lacks the function {}; install a newer version", name_, name);
  return address;
}

std::string SharedLibrary::file_of(const char* name) const {
  Dl_info found{};
  dladdr(find(name), &found);
  return std::filesystem::weakly_canonical(found.dli_fname);
}

}  // namespace isobit::backend
