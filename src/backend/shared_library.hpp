#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace isobit::backend {

/// A vendor's library, loaded privately at first use and never unloaded.
class SharedLibrary {
 public:
  /// Loads the path in the environment variable `variable`, else the first of `names` that the loader finds.
  /// Otherwise it throws a DeviceError that ends with `remedy`.
  SharedLibrary(const char* variable, const std::vector<std::string>& names, std::string_view remedy);

  /// A function of the library, which converts to the pointer type that it initialises. A missing one is a DeviceError.
  auto operator[](const char* name) const { return Symbol{find(name)}; }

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

  void* find(const char* name) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace isobit::backend

// Declares a member that points to the vendor's function `name`, in a struct with a SharedLibrary called `library`.
// The second step lets the vendor's header rename the function, as cuda.h does to pick a version.
#define ISOBIT_IMPORT(name) ISOBIT_IMPORT_AS(name)
#define ISOBIT_IMPORT_AS(name) decltype(&::name) name = library[#name]  // NOLINT(bugprone-macro-parentheses)
