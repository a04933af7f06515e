// What only a kernel can find is written to a word on the device, and looked at when a result is read.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/device.hpp"

namespace isobit::graph {

/// The verdict of one kernel's check of one index array.
class Fault {
 public:
  Fault(backend::Device& device, std::int64_t extent, bool is_unsigned);

  /// The kernel writes an index that is out of range here. 0 is never one.
  backend::Buffer& word() const { return *word_; }
  /// Waits for the kernel, the first time.
  bool happened();
  bool is_known_clean() const { return known_ && index_ == 0; }
  [[noreturn]] void raise() const;

 private:
  backend::Device& device_;
  backend::BufferRef word_;
  std::int64_t extent_;
  bool is_unsigned_;
  std::atomic<std::int64_t> index_ = 0;
  std::atomic<bool> known_ = false;
};

/// The checks that a result depends on.
using Faults = std::vector<std::shared_ptr<Fault>>;

void merge_faults(Faults& faults, const Faults& more);

/// Keeps a list short along an endless chain of results, by waiting for its verdicts once it has grown long.
void settle_if_long(Faults& faults);

/// Throws the first fault that happened.
void raise_faults(const Faults& faults);

}  // namespace isobit::graph
