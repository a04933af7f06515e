#pragma once

#include <memory>
#include <string>

namespace isobit::backend::cpu {

/// LLVM 15 or newer, loaded at run time, as a function from IR text to an object file for this processor.
class Llvm {
 public:
  /// Throws a DeviceError if there is none.
  Llvm();
  ~Llvm();

  /// The library's name, such as "libLLVM-16.so.1".
  const std::string& version() const { return version_; }
  /// The exact library and processor features, for the disk cache.
  const std::string& target() const { return target_; }

  /// Any number of threads may compile at once.
  std::string compile(const std::string& text) const;

 private:
  struct Api;
  std::unique_ptr<const Api> api_;
  std::string processor_;
  std::string features_;
  std::string version_;
  std::string target_;
};

}  // namespace isobit::backend::cpu
