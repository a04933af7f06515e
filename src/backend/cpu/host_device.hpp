#pragma once

#include <optional>

#include "backend/cpu/object_code.hpp"
#include "backend/device.hpp"

namespace isobit::backend::cpu {

/// A lane program for the host: machine code, or else the program itself for the interpreter.
struct HostKernel final : Kernel {
  std::optional<ObjectCode> code;
  ir::Program program;
  int strip = 0;  ///< The lanes across a block, if the compiled kernel works in strips.
  /// The work that has been interpreted so far.
  mutable std::atomic<std::int64_t> heat = 0;
  /// The fork generation whose background thread has been asked to compile it.
  mutable std::atomic<int> queued_in = -1;
};

/// Host memory and threads, with every kernel interpreted. This is the device "interp", and the base of "cpu".
class HostDevice : public Device {
 public:
  HostDevice(std::string name, DeviceInfo info, Traits traits) : Device(std::move(name), std::move(info), traits) {}

  void* allocate_block(std::size_t bytes) override;
  void free_block(void* block, std::size_t bytes) noexcept override;
  void upload(Buffer& buffer, const void* source, std::size_t bytes) override;
  void download(const Buffer& buffer, std::size_t offset, void* destination, std::size_t bytes) override;
  void clear(Buffer& buffer) override;
  bool is_synchronous() const override { return true; }
  void synchronize() override {}
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override;
  void prepare(const Hash& key, std::int64_t work, const std::function<ir::Program()>& generate) override;
  void launch(const Kernel& kernel, const Launch& arguments) override;
  std::string source(const ir::Program& program) const override;

 protected:
  ~HostDevice() = default;
};

/// The host's processor and memory.
DeviceInfo host_info(std::string backend, std::string driver);

}  // namespace isobit::backend::cpu
