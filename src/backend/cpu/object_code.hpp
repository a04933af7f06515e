// A kernel calls nothing, so linking its object file means laying out its code and constants and patching their
// distances. That takes microseconds and no JIT, shares no state between threads, and works in a forked child.
#pragma once

#include <cstddef>
#include <string_view>

namespace isobit::backend::cpu {

/// An ELF object file with one function, mapped for execution.
class ObjectCode {
 public:
  /// Throws a DeviceError if the object needs anything from outside itself.
  explicit ObjectCode(std::string_view object);
  ~ObjectCode();
  ObjectCode(const ObjectCode&) = delete;
  ObjectCode& operator=(const ObjectCode&) = delete;

  void* entry() const { return entry_; }

 private:
  std::byte* memory_ = nullptr;
  std::size_t size_ = 0;
  void* entry_ = nullptr;
};

}  // namespace isobit::backend::cpu
