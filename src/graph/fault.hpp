// What only a kernel can find is written to a word on the device, and looked at when a result is read.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "backend/device.hpp"

namespace isobit::graph {

/// The verdicts of one check, which are int32 or int64 and are 0 where all is well.
class Fault {
 public:
  /// Throws for the first verdict that is not 0, given with its position.
  using Raise = std::function<void(std::int64_t position, std::int64_t verdict)>;

  /// `count` verdicts fill the buffer.
  Fault(backend::Device& device, backend::BufferRef verdicts, std::int64_t count, Raise raise)
      : device_(device), verdicts_(std::move(verdicts)), count_(count), raise_(std::move(raise)) {}

  /// Waits for the kernel, the first time.
  bool happened();
  bool is_known_clean() const { return known_ && verdict_ == 0; }
  void raise() const { raise_(position_, verdict_); }

 private:
  template <class Verdict>
  void fetch();

  backend::Device& device_;
  backend::BufferRef verdicts_;
  std::int64_t count_;
  Raise raise_;
  std::atomic<std::int64_t> position_ = 0;
  std::atomic<std::int64_t> verdict_ = 0;
  std::atomic<bool> known_ = false;
};

/// A kernel's check of one index array. Its verdict is an index that is out of range, which 0 never is.
std::shared_ptr<Fault> index_fault(backend::Device& device, backend::BufferRef word, std::int64_t extent,
                                   bool is_unsigned);

/// The checks that a result depends on.
using Faults = std::vector<std::shared_ptr<Fault>>;

void merge_faults(Faults& faults, const Faults& more);

/// Keeps a list short along an endless chain of results, by waiting for its verdicts once it has grown long.
void settle_if_long(Faults& faults);

/// Throws the first fault that happened.
void raise_faults(const Faults& faults);

}  // namespace isobit::graph
