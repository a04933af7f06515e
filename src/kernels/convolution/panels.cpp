// A task has a run of one image's pixels and a panel of outputs. It goes through the terms in slices whose weights the
// first-level cache holds. A pixel is found by two tables, one of pixels and one of terms, so that one kernel serves
// every window, stride and layout.
#include <isobit/control.hpp>

#include "kernels/convolution/convolution.hpp"
#include "kernels/image/reader.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

constexpr int most_task_pixels = 192;
constexpr std::int64_t cached_weights = 1 << 17;

class PanelKernel {
 public:
  PanelKernel(Routine& routine, const Convolution& convolution, const PanelTiles& panels, bool weights_by_image)
      : panels_(panels),
        dtype_(convolution.dtype),
        channels_last_(convolution.channels_last()),
        panels_first_(convolution.outputs * convolution.depth() <= cached_weights),
        images_(routine, 0, convolution.input_shape(), convolution.channel_axis, false) {
    const std::int64_t group_panels = ceil_div(convolution.group_outputs(), panels.width);
    const std::int64_t others = convolution.batch * convolution.groups * group_panels;
    const std::int64_t tiles = ceil_div(convolution.pixels(), panels.pixels);
    std::int64_t runs = ceil_div(tiles, most_task_pixels / panels.pixels);
    while (runs < tiles && runs * others % thread_count() != 0 && runs * others < std::int64_t{8} * thread_count())
      ++runs;
    const std::int64_t run = ceil_div(tiles, runs) * panels.pixels;
    runs = ceil_div(convolution.pixels(), run);
    routine.depends_on(panels, panels_first_);
    routine.team = panels.width;
    routine.grid = {panels.width, runs * others};
    routine.row_axes = channels_last_ ? 1 : 2;
    run_ = routine.index(run);
    image_panels_ = routine.index(weights_by_image ? convolution.groups * group_panels : 0);
    pixels_ = routine.index(convolution.pixels());
    depth_ = routine.index(convolution.depth());
    group_channels_ = routine.index(convolution.group_channels());
    group_outputs_ = routine.index(convolution.group_outputs());
    outputs_ = routine.index(convolution.outputs);
    strides_ = {routine.index(convolution.down.stride), routine.index(convolution.across.stride)};
    dilations_ = {routine.index(convolution.down.dilation), routine.index(convolution.across.dilation)};
    const std::int64_t channels = ceil_div(8, convolution.taps());
    period_ = {routine.index(channels * convolution.taps()), routine.index(channels)};
    by_runs_ = routine.divisor(runs);
    by_panels_ = routine.divisor(convolution.groups * group_panels);
    by_group_panels_ = routine.divisor(group_panels);
    by_width_ = routine.divisor(convolution.out_width());
    by_rows_ = routine.divisor(convolution.down.size);
    by_columns_ = routine.divisor(convolution.across.size);
  }

  void operator()(Scope& scope) const {
    ir::Builder& builder = scope.builder;
    const Task task = open(scope);
    const Value tiles = (task.pixels + (panels_.pixels - 1)) / panels_.pixels;
    builder.loop(tiles * panels_.pixels, [&](Value i) {
      const auto [row, column] = scope.divide(task.first_pixel + min(i, task.pixels - 1), by_width_);
      builder.store(
          task.pixel_table, i,
          images_.at(scope, task.image, task.first_channel, row * scope[strides_[0]], column * scope[strides_[1]]));
    });
    builder.loop((scope[depth_] + panels_.slice - 1) / panels_.slice, [&](Value number) {
      const Value first = number * panels_.slice;
      const Value length = min(scope[depth_] - first, panels_.slice);
      builder.loop(min(length, scope[period_[0]]), [&](Value k) {
        const auto [line, column] = scope.divide(first + k, by_columns_);
        const auto [channel, row] = scope.divide(line, by_rows_);
        builder.store(
            task.term_table, k,
            images_.at(scope, scope.index(0), channel, row * scope[dilations_[0]], column * scope[dilations_[1]]));
      });
      // The other terms lie a few whole channels after an earlier one, which spares them the divisions.
      const Value zero = scope.index(0);
      const Value jump = images_.at(scope, zero, scope[period_[1]], zero, zero);
      builder.loop(length - scope[period_[0]], [&](Value k) {
        builder.store(task.term_table, k + scope[period_[0]], builder.load(task.term_table, k) + jump);
      });
      builder.loop(tiles, [&](Value tile) { multiply(scope, task, tile * panels_.pixels, first, length); });
    });
    channels_last_ ? finish_pixels(scope, task) : finish_outputs(scope, task);
  }

 private:
  struct Task {
    Value image;
    Value panel;
    Value first_channel;
    Value first_output;
    Value outputs;
    Value first_pixel;
    Value pixels;
    int pixel_table;
    int term_table;
    Plane sums;
  };

  Task open(Scope& scope) const {
    ir::Builder& builder = scope.builder;
    const auto [rest, inner] = scope.divide(builder.y(), panels_first_ ? by_panels_ : by_runs_);
    const auto [image, outer] = scope.divide(rest, panels_first_ ? by_runs_ : by_panels_);
    const Value panel = panels_first_ ? inner : outer;
    const auto [group, within] = scope.divide(panel, by_group_panels_);
    const Value first_pixel = (panels_first_ ? outer : inner) * scope[run_];
    return {image,
            image * scope[image_panels_] + panel,
            group * scope[group_channels_],
            group * scope[group_outputs_] + within * panels_.width,
            min(scope[group_outputs_] - within * panels_.width, panels_.width),
            first_pixel,
            min(scope[pixels_] - first_pixel, scope[run_]),
            builder.local_buffer(builder.index_type(), most_task_pixels),
            builder.local_buffer(builder.index_type(), panels_.slice),
            Plane(builder, dtype_, most_task_pixels * panels_.width)};
  }

  void multiply(Scope& scope, const Task& task, Value top, Value first, Value length) const {
    ir::Builder& builder = scope.builder;
    const auto sum_at = [&](int i) { return (top + i) * panels_.width + builder.x(); };
    std::vector<Value> starts(panels_.pixels);
    for (int i = 0; i < panels_.pixels; ++i) starts[i] = builder.load(task.pixel_table, top + i);
    std::vector<Value> tile(panels_.pixels, builder.bits(math::lane_type(dtype_), 0));
    tile = iterate(length, tile, [&](Value k, std::vector<Value> sums) {
      const Value weights = scope.read(1, (task.panel * scope[depth_] + first + k) * panels_.width + builder.x()).real;
      const Value term = builder.load(task.term_table, k);
      for (int i = 0; i < panels_.pixels; ++i) {
        const Value pixel = images_.read(scope, starts[i] + term, {});
        sums[i] = dtype_ == int32 ? sums[i] + dot_pair(pixel, weights) : fma(pixel, weights, sums[i]);
      }
      return sums;
    });
    for (int i = 0; i < panels_.pixels; ++i)
      task.sums.store(sum_at(i), {dtype_, select(first == 0, 0, task.sums.load(sum_at(i)).real) + tile[i]});
  }

  void finish_pixels(Scope& scope, const Task& task) const {
    const Value lane = scope.builder.x();
    scope.builder.loop(task.pixels, [&](Value i) {
      scope.finish(task.image * scope[pixels_] + task.first_pixel + i, task.first_output + lane,
                   {dtype_, task.sums.load(i * panels_.width + lane).real}, lane < task.outputs);
    });
  }

  /// Turns the sums, a few outputs at a time, so that the lanes run along the pixels.
  void finish_outputs(Scope& scope, const Task& task) const {
    ir::Builder& builder = scope.builder;
    const int run = std::min(panels_.width, 8);
    const Plane turned(builder, dtype_, run * most_task_pixels);
    const Value chunks = (task.pixels + (panels_.width - 1)) >> log2_of(panels_.width);
    const auto each_pixel = [&](const std::function<void(Value)>& body) {
      builder.loop(chunks, [&](Value chunk) { body(chunk * panels_.width + builder.x()); });
    };
    builder.loop((task.outputs + (run - 1)) >> log2_of(run), [&](Value number) {
      const Value first = number * run;
      each_pixel([&](Value pixel) {
        std::vector<Element> sums;
        task.sums.load_run(pixel * panels_.width + first, run, sums);
        for (int j = 0; j < run; ++j) turned.store(pixel + j * most_task_pixels, sums[j]);
      });
      builder.loop(min(task.outputs - first, run), [&](Value j) {
        each_pixel([&](Value pixel) {
          scope.finish(task.image * scope[outputs_] + task.first_output + first + j, task.first_pixel + pixel,
                       {dtype_, turned.load(j * most_task_pixels + pixel).real}, pixel < task.pixels);
        });
      });
    });
  }

  PanelTiles panels_;
  DType dtype_;
  bool channels_last_;
  bool panels_first_;  // Neighbouring tasks share their pixels, not their weights.
  ImageReader images_;
  Word run_;
  Word image_panels_;
  Word pixels_;
  Word depth_;
  Word group_channels_;
  Word group_outputs_;
  Word outputs_;
  std::array<Word, 2> strides_;
  std::array<Word, 2> dilations_;
  std::array<Word, 2> period_;  // In terms, and in channels.
  Divisor by_runs_;
  Divisor by_panels_;
  Divisor by_group_panels_;
  Divisor by_width_;
  Divisor by_rows_;
  Divisor by_columns_;
};

}  // namespace

Routine convolve_panels(const Convolution& convolution, const PanelTiles& panels, bool weights_by_image) {
  Routine routine("conv2d_panels", INT64_MAX);
  routine.outputs = {{convolution.dtype, convolution.output_shape()}};
  routine.work = static_cast<std::int64_t>(std::min(2 * convolution.multiplications(), 0x1p50));
  routine.body = PanelKernel(routine, convolution, panels, weights_by_image);
  return routine;
}

}  // namespace isobit::kernels
