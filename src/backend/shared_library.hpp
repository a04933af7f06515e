#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace isobit::backend {

/// A vendor's library, loaded privately at first use and never unloaded.
class SharedLibrary {
 public:
  /// Loads the path in the environment variable `variable`, else the first of `names` that the loader finds.
  /// Otherwise it throws a DeviceError that ends with `remedy`.
  SharedLibrary(const char* variable, const std::vector<std::string>& names, std::string_view remedy);

  /// Loads a path, or a name that the loader looks for. It is empty if that fails.
  static std::optional<SharedLibrary> open(const std::string& name);
  /// The library with this soname, if the process has loaded one.
  static std::optional<SharedLibrary> already_loaded(const std::string& name);

  /// A function of the library, which converts to the pointer type that it initialises. A missing one is a DeviceError.
  auto operator[](const char* name) const { return Symbol{find(name)}; }

  /// The same, but a missing one is null.
  auto if_present(const char* name) const { return Symbol{find_or_null(name)}; }

  /// The file that holds the function `name`, with its links resolved.
  std::string file_of(const char* name) const;

 private:
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  void* find_or_null(const char* name) const;
  void* find(const char* name) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace isobit::backend
