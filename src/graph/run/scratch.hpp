// A device's one queue runs replays one after another, so they share their temporaries. A function that was captured
// for many shapes then holds little more than it needs for the largest.
#pragma once

#include <span>

#include "backend/pool.hpp"

namespace isobit::graph {

/// The queue's mutex guards it.
class Scratch {
 public:
  struct Temporary {
    backend::Block form;
    /// Lasts as long as any replay's temporary has it. Another replay may replace its buffer by a larger one.
    std::shared_ptr<backend::BufferRef> home = {};
  };

  /// Appends a buffer for each temporary to `taken`, and nothing else gets those while they are there. A temporary has
  /// the buffer that it had before, unless a run that has not ended holds that, as one does while its inner loop runs.
  void take(std::span<Temporary> temporaries, backend::Pool& pool, std::vector<backend::BufferRef>& taken);

 private:
  std::vector<std::weak_ptr<backend::BufferRef>> homes_;
};

}  // namespace isobit::graph
