#pragma once

#include <isobit/lanes.hpp>

#include "kernels/routine.hpp"
#include "ops/base/access.hpp"

namespace isobit::lanes {

/// A user's formula as IR, whose parameters a routine supplies when it replays it.
class Transcript : public std::enable_shared_from_this<Transcript> {
 public:
  /// Where a parameter's value comes from.
  struct Source {
    enum class Kind : std::uint8_t { word, position, pixel, is_result } kind;
    std::int64_t first;  ///< A word's bits, an axis, or the rows down.
    std::int64_t second = 0;
  };

  Transcript(ir::Type index_type, bool with_float64) : builder(index_type), has_float64(with_float64) {}

  /// The recording that `owner` holds, or a ValueError if its formula has returned.
  static Transcript& open(const std::shared_ptr<void>& owner);

  Value wrap(const math::Element& element);
  /// `value` in `dtype`, or a ValueError if it does not belong here.
  math::Element unwrap(const Value& value, DType dtype);
  ir::Value parameter(ir::Type type, const Source& source);

  void close() { is_open_ = false; }

  /// Runs `formula`, and closes the recording.
  template <class Context>
  void record(const std::function<Value(const Context&)>& formula) {
    if (!formula) fail<ValueError>("the formula is empty");
    Context context;
    Access::recording(context) = shared_from_this();
    const std::unique_ptr<Transcript, void (*)(Transcript*)> closer(this, [](Transcript* it) { it->close(); });
    const Value value = formula(context);
    if (!is_open_) fail<ValueError>("lanes: the formula went on after an error in a loop");
    result = unwrap(value, Access::recording(value) ? value.dtype() : default_type(Access::literal(value)));
  }

  /// Gives the routine the key and the words. Returns a function that writes the formula, given its other parameters.
  using Supplier = std::function<ir::Value(const Source&)>;
  std::function<math::Element(kernels::Scope&, const Supplier&)> bind(kernels::Routine& routine, int first_input);

  ir::Builder builder;
  bool has_float64;  ///< The device that it is for.
  std::vector<Source> sources;
  std::vector<Array> inputs;
  std::vector<std::vector<ir::Value>> extents;  ///< Of each input.
  std::int64_t turns = 1;                       ///< Of the longest loop, up to a limit.
  math::Element result;
  Shape shape;                 ///< Of `compute`.
  DType pixel_type = float32;  ///< Of `stencil`.

 private:
  bool is_open_ = true;
};

}  // namespace isobit::lanes
