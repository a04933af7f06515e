// A captured function may read arrays that are not among its arguments, such as weights that it closes over. Their
// values are recorded with its launches, so the recording is out of date once one of those handles changes.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include <isobit/array.hpp>

#include "graph/node.hpp"

namespace isobit::ops {

/// The handles that a function read and did not make.
class OuterArrays {
 public:
  OuterArrays() = default;
  ~OuterArrays();
  OuterArrays(const OuterArrays&) = delete;
  OuterArrays& operator=(const OuterArrays&) = delete;

  /// Whether one of them has been assigned to, moved from or destroyed, or the function assigned to any outer handle.
  bool have_changed() const { return have_changed_; }

  enum class Change : std::uint8_t { assigned, moved_from, destroyed };

  /// Gathers them while it lives, from what this thread does inside a trace.
  class Watch {
   public:
    /// Which writes to outer handles are lost.
    enum class Loses : std::uint8_t {
      traced,  ///< Those of what depends on the trace's placeholders.
      all,
    };

    Watch(const graph::Trace& trace, Loses loses, OuterArrays* outer = nullptr);
    /// Gives each handle whose write is lost its own value back.
    ~Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

    /// Whether there is such a handle. Under `all`, so is one that the function has read and then destroyed, as
    /// assigning to its container does.
    bool has_lost_write() const;

   private:
    friend class OuterArrays;
    /// An outer handle's own value.
    struct Original {
      graph::NodeRef node;
      bool is_replaced = false;  ///< And not just moved away.
    };

    bool is_lost(const Array& handle, const Original& original) const;
    void note(Array& handle, graph::Node* node, Change change);

    std::uint64_t trace_;
    Loses loses_;
    OuterArrays* outer_;
    Watch* enclosing_;
    std::unordered_set<const Array*> made_;
    std::unordered_set<const Array*> read_;
    std::unordered_map<Array*, Original> written_;
    bool has_destroyed_ = false;
  };

  /// What a handle does tells these. `node` is the one that it holds, or null.
  static void note_read(const Array& handle, graph::Node& node) {
    if (watches.load(std::memory_order_relaxed) != 0) read(handle, node);
  }
  static void note_made(const Array& handle) {
    if (watches.load(std::memory_order_relaxed) != 0) made(handle);
  }
  static void note_change(Array& handle, graph::Node* node, Change kind) {
    if (watches.load(std::memory_order_relaxed) != 0 ||
        (node != nullptr && node->watchers.is_captured.load(std::memory_order_relaxed)))
      change(handle, node, kind);
  }

 private:
  static void read(const Array& handle, graph::Node& node);
  static void made(const Array& handle);
  static void change(Array& handle, graph::Node* node, Change kind);

  static inline std::atomic<int> watches = 0;  // Open on any thread.
  std::atomic<bool> have_changed_ = false;
  std::unordered_set<const Array*> handles_;
};

}  // namespace isobit::ops
