// What a formula can read, and the kernels that it is replayed into.
#include <algorithm>

#include "image/filter.hpp"
#include "lanes/recording.hpp"

namespace isobit::lanes {
namespace {

using Source = Transcript::Source;

constexpr int most_inputs = 32;
constexpr int most_instructions = 1 << 16;

/// Records with 32-bit indices, and again with 64 if an array turns out to need them.
template <class Context>
std::shared_ptr<Transcript> recorded(std::string_view function, const std::function<Value(const Context&)>& formula,
                                     std::int64_t largest_index, const Shape& shape, DType pixel_type,
                                     bool has_float64) {
  const bool wide = kernels::Routine("", largest_index).is_wide();
  auto recording = std::make_shared<Transcript>(wide ? ir::Type::i64 : ir::Type::i32, has_float64);
  recording->shape = shape;
  recording->pixel_type = pixel_type;
  recording->record(formula);
  if (recording->builder.program().size() > most_instructions)
    fail<ValueError>("{}: the formula has more than {} instructions; use loop", function, most_instructions);
  for (const Array& input : recording->inputs) largest_index = std::max(largest_index, input.size());
  return kernels::Routine("", largest_index).is_wide() == wide
             ? recording
             : recorded(function, formula, largest_index, shape, pixel_type, has_float64);
}

std::int64_t largest_index_of(const Transcript& recording) {
  return recording.builder.index_type() == ir::Type::i64 ? INT64_MAX : 0;
}

/// The recording's inputs, which must be on the device of `first`, after it.
std::vector<Array> inputs_beside(std::string_view function, const Transcript& recording, const Array& first) {
  for (const Array& input : recording.inputs) ops::check_same_device(function, node_of(first), node_of(input));
  const std::vector<ir::Instruction>& code = recording.builder.program().code;
  if (std::any_of(code.begin(), code.end(), [](const ir::Instruction& it) { return it.type == ir::Type::f64; }))
    ops::check_supported(function, first, float64);
  return recording.inputs;
}

}  // namespace

Value Builder::parameter(const Scalar& value, DType dtype) const {
  Transcript& recording = Transcript::open(recording_);
  image::check_real("parameter", dtype);
  const auto bits = static_cast<std::int64_t>(convert("parameter", value, dtype)[0]);
  return recording.wrap(math::decode(dtype, recording.parameter(math::memory_type(dtype), {Source::Kind::word, bits})));
}

Value Builder::load(const Array& x, const std::vector<Value>& indices) const {
  Transcript& recording = Transcript::open(recording_);
  ir::Builder& builder = recording.builder;
  image::check_real("load", x.dtype());
  if (indices.size() != x.shape().size())
    fail<IndexError>("load: {} indices are given for the shape {}", indices.size(), describe(x.shape()));
  if (x.size() == 0) return recording.wrap(recording.unwrap(false, x.dtype()));
  std::vector<Array>& inputs = recording.inputs;
  const auto number =
      std::find_if(inputs.begin(), inputs.end(), [&](const Array& input) { return &node_of(input) == &node_of(x); }) -
      inputs.begin();
  if (number == most_inputs)
    fail<ValueError>("load: a formula reads at most {} arrays, and each view made inside it is another", most_inputs);
  if (number == std::ssize(inputs)) {
    inputs.push_back(x);
    builder.buffer(math::memory_type(x.dtype()));
    recording.extents.emplace_back();
    for (const std::int64_t extent : x.shape())
      recording.extents.back().push_back(recording.parameter(builder.index_type(), {Source::Kind::word, extent}));
  }

  ir::Value at = builder.bits(builder.index_type(), 0);
  ir::Value inside;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const DType dtype = indices[axis].dtype();
    if (!is_integer(dtype)) fail<TypeError>("load: an index must be an integer, not {}", name(dtype));
    const ir::Value extent = recording.extents[number][axis];
    const bool is_narrow = extent.type() == ir::Type::i32 && itemsize(dtype) <= 4;
    const ir::Value index = recording.unwrap(indices[axis], is_narrow ? int32 : int64).real;
    inside = both(inside, kernels::is_within(index, convert(extent, index.type())));
    at = at * extent + convert(index, extent.type());
  }
  const ir::Value word = builder.load(static_cast<int>(number), at, inside);
  return recording.wrap(math::decode(x.dtype(), inside.present() ? select(inside, word, 0) : word));
}

std::vector<Value> Builder::loop(int count, const std::vector<Value>& state, const Step& step) const {
  Transcript& recording = Transcript::open(recording_);
  const auto unwrapped = [&](const std::vector<Value>& values) {
    if (values.size() != state.size())
      fail<ValueError>("loop: the step gives {} values for a state of {}", values.size(), state.size());
    std::vector<ir::Value> own;
    for (const Value& value : values) {
      const DType dtype = state[own.size()].dtype();
      if (Access::recording(value) && value.dtype() != dtype)
        fail<TypeError>("loop: the step turns a {} into a {}; convert with astype", name(dtype), name(value.dtype()));
      own.push_back(recording.unwrap(value, dtype).real);
    }
    return own;
  };
  const auto wrapped = [&](const std::vector<ir::Value>& own) {
    std::vector<Value> values;
    values.reserve(own.size());
    for (const ir::Value value : own) values.push_back(recording.wrap({state[values.size()].dtype(), value}));
    return values;
  };
  if (!std::all_of(state.begin(), state.end(), [](const Value& value) { return Access::recording(value) != nullptr; }))
    fail<TypeError>("loop: a plain number has no type to keep; make it with parameter");
  recording.turns = std::clamp<std::int64_t>(count, recording.turns, 64);
  const ir::Value turns = recording.parameter(recording.builder.index_type(), {Source::Kind::word, count});
  try {
    return wrapped(ir::iterate(turns, unwrapped(state), [&](ir::Value turn, const std::vector<ir::Value>& own) {
      return unwrapped(step(recording.wrap({int32, convert(turn, ir::Type::i32)}), wrapped(own)));
    }));
  } catch (...) {
    recording.close();  // Its loop has no end.
    throw;
  }
}

std::vector<Value> Builder::while_loop(const Condition& condition, const std::vector<Value>& state, const Step& step,
                                       int most_turns) const {
  Transcript& recording = Transcript::open(recording_);
  // A vector's lanes past the end of a row hold nothing that the condition was written for.
  const ir::Value is_result = recording.parameter(ir::Type::i32, {Source::Kind::is_result, 0}) != 0;
  return loop(most_turns, state, [&](const Value& turn, const std::vector<Value>& own) {
    const ir::Value goes_on = recording.unwrap(condition(own), bool_).real & is_result;
    recording.builder.exit_unless(goes_on);
    std::vector<Value> next = step(turn, own);
    for (std::size_t i = 0; i < std::min(next.size(), own.size()); ++i)
      next[i] = where(recording.wrap({bool_, goes_on}), next[i], own[i]);
    return next;
  });
}

Value Lane::position(int axis) const {
  Transcript& recording = Transcript::open(Access::recording(*this));
  const ir::Type type = recording.builder.index_type();
  const Source source{Source::Kind::position, normalize_axis("position", axis, recording.shape.size())};
  return recording.wrap({type == ir::Type::i32 ? int32 : int64, recording.parameter(type, source)});
}

Value Window::operator()(int down, int right) const {
  Transcript& recording = Transcript::open(Access::recording(*this));
  constexpr int reach = kernels::widest_tiled_window / 2;
  if (std::min(down, right) < -reach || std::max(down, right) > reach)
    fail<IndexError>("stencil: the pixel ({}, {}) is more than {} away; use compute with a loop", down, right, reach);
  return recording.wrap({recording.pixel_type, recording.parameter(math::lane_type(recording.pixel_type),
                                                                   {Source::Kind::pixel, down, right})});
}

Array compute(const Shape& shape, const std::function<Value(const Lane&)>& formula, const ComputeOptions& options) {
  check_shape("compute", shape);
  const std::int64_t size = element_count(shape);
  std::shared_ptr<Transcript> recording =
      recorded("compute", formula, size, shape, float32, !options.device || options.device->supports(float64));
  const bool follows_inputs = !options.device && !recording->inputs.empty();
  const Array place = zeros({}, {bool_, follows_inputs ? recording->inputs[0].device() : options.device});
  if (recording->has_float64 && !place.device().supports(float64))
    recording = recorded("compute", formula, size, shape, float32, false);
  const DType dtype = recording->result.dtype;
  if (size == 0) return zeros(shape, {dtype, place.device()});

  kernels::Routine routine("compute", largest_index_of(*recording));
  const std::int64_t width = shape.empty() ? 1 : shape.back();
  routine.grid = {width, size / width};
  routine.work = std::min(size, std::int64_t{1} << 40) * recording->builder.program().size() * recording->turns;
  routine.outputs = {{dtype, shape}};
  const kernels::Word row_length = routine.index(width, 4);
  std::vector<kernels::Divisor> extents;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) extents.push_back(routine.divisor(shape[axis]));
  routine.body = [=, write = recording->bind(routine, 0)](kernels::Scope& scope) {
    std::vector<ir::Value> positions(extents.size() + 1, scope.builder.x());
    ir::Value rest = scope.builder.y();
    for (std::size_t axis = extents.size(); axis-- > 0;)
      std::tie(rest, positions[axis]) = std::tuple_cat(scope.divide(rest, extents[axis]));
    scope.write(0, scope.builder.y() * scope[row_length] + scope.builder.x(), write(scope, [&](const Source& source) {
                  return source.kind == Source::Kind::position
                             ? positions[source.first]
                             : convert(positions.back() < scope[row_length], ir::Type::i32);
                }));
  };
  return ops::call(std::move(routine), inputs_beside("compute", *recording, place), *node_of(place).device)[0];
}

Array stencil(const Array& x, const std::function<Value(const Window&)>& formula, const StencilOptions& options) {
  image::check_real("stencil", x.dtype());
  const std::shared_ptr<Transcript> recording =
      recorded("stencil", formula, 2 * x.size(), {}, x.dtype(), x.device().supports(float64));
  std::array<std::int64_t, 4> reach{};  // Up, down, left and right.
  for (const auto& [kind, down, right] : recording->sources) {
    if (kind == Source::Kind::pixel)
      reach = {std::max(reach[0], -down), std::max(reach[1], down), std::max(reach[2], -right),
               std::max(reach[3], right)};
  }
  const image::Size size{reach[0] + reach[1] + 1, reach[2] + reach[3] + 1};
  const image::FilterOptions placed{options.mode,
                                    options.cval,
                                    {reach[0] - size.rows / 2, reach[2] - size.columns / 2},
                                    options.channels_last,
                                    recording->result.dtype};
  const image::Filter filter("stencil", x, size, placed, x.dtype());

  kernels::Routine routine("stencil", largest_index_of(*recording));
  const int rows = recording->builder.usual_instructions() <= 128 ? 4 : 1;
  tile_windows(routine, filter.filtering, {.rows = rows, .registers = 2, .is_fixed = true},
               [reach, write = recording->bind(routine, 1)](kernels::Scope& scope, const kernels::Tile& tile) {
                 std::vector<math::Element> results;
                 results.reserve(tile.height());
                 for (int i = 0; i < tile.height(); ++i) {
                   results.push_back(write(scope, [&](const Source& source) {
                     if (source.kind == Source::Kind::is_result) return scope.builder.typed(ir::Type::i32, 1);
                     return tile.at(tile.row(static_cast<int>(i + reach[0] + source.first)),
                                    static_cast<int>(reach[2] + source.second));
                   }));
                 }
                 return results;
               });
  routine.work = x.size() * recording->builder.program().size() * recording->turns;
  return filter.tiled(std::move(routine), inputs_beside("stencil", *recording, x));
}

}  // namespace isobit::lanes
