#include "image/filter.hpp"

#include "tune/choose.hpp"

namespace isobit::image {
namespace {

kernels::TileSize chosen_tile(const backend::Device& device, kernels::Routine& routine,
                              const kernels::Filtering& filtering, kernels::TileSize usual) {
  const auto [count, height, width, channels] = filtering.images;
  if (usual.is_fixed || filtering.images.size() == 0) return usual;
  const std::array<std::int64_t, 6> fields{
      count, channels, height, width, filtering.window.rows, filtering.window.columns};
  const std::string workload = tune::workload_text(routine.name, filtering.working, fields);
  const bool is_host = filtering.machine.is_host();
  const auto chosen = tune::choose(device, workload, [&] {
    tune::Family family{.algorithm = "direct", .knobs = {{"tile_y", usual.rows, {1, 2, 3, 4, 6, 8}, true}}};
    if (is_host) family.knobs.push_back({"tile_x", usual.registers, {1, 2, 4}});
    return tune::Space{family};
  });
  routine.choice = chosen->text;
  return {chosen->choice.knobs.at("tile_y"), is_host ? chosen->choice.knobs.at("tile_x") : 0};
}

}  // namespace

int before_centre(std::string_view function, std::int64_t extent, std::int64_t origin, bool turned) {
  if (origin < -(extent / 2) || origin > (extent - 1) / 2)
    fail<ValueError>("{}: the origin {} lies outside a window of {}", function, origin, extent);
  return static_cast<int>(turned ? (extent - 1) / 2 - origin : extent / 2 + origin);
}

Filter::Filter(std::string_view function, const Array& x, const Size& size, const FilterOptions& options, DType working,
               bool turned)
    : filtering{ops::machine_of(x),
                {},
                {},
                options.mode,
                nearest_pixel(options.cval, working),
                working,
                options.dtype.value_or(x.dtype())},
      layout_(function, x, options.channels_last) {
  check_real(function, x.dtype());
  check_real(function, filtering.result);
  check_border(function, options.mode);
  ops::check_supported(function, x, working);
  if (size.rows < 1 || size.columns < 1 || size.rows > most_window_pixels / size.columns)
    fail<ValueError>("{}: the window is {} by {}; it must have 1 to 2^24 pixels", function, size.rows, size.columns);
  if (!options.origins.empty()) fail<ValueError>("{}: origins go with axes; give origin for an image's two", function);
  filtering.images = layout_.images();
  filtering.choose_tile = [device = node_of(x).device](auto&&... arguments) {
    return chosen_tile(*device, arguments...);
  };
  filtering.window = {static_cast<int>(size.rows), static_cast<int>(size.columns),
                      before_centre(function, size.rows, options.origin[0], turned),
                      before_centre(function, size.columns, options.origin[1], turned)};
}

bool Filter::fits_tiles() const {
  return std::max(filtering.window.rows, filtering.window.columns) <= kernels::widest_tiled_window;
}

Array Filter::tiled(kernels::Routine routine, std::vector<Array> more) const {
  if (layout_.are_pending()) routine.input(0).access = kernels::Routine::Input::Access::fused_if_cheap;
  more.insert(more.begin(), layout_.pixels());
  return layout_.run(std::move(routine), more);
}

Array Filter::looped(kernels::Routine routine, std::vector<Array> more) const {
  more.insert(more.begin(), padded(kernels::padded_width(filtering.images.width, filtering.window.columns)));
  return layout_.run(std::move(routine), more);
}

Array Filter::padded(std::int64_t width) const {
  const auto [rows, columns, top, left] = filtering.window;
  if (layout_.pixels().size() == 0) return layout_.pixels();
  return pad(astype(layout_.pixels(), filtering.working),
             {{0, 0}, {top, rows - 1 - top}, {left, width - filtering.images.width - left}, {0, 0}},
             {pad_mode(filtering.mode), filtering.fill});
}

Array Filter::in_two_loops(const Pass& pass) const {
  kernels::Filtering down = filtering;
  down.images.width = kernels::padded_width(filtering.images.width, filtering.window.columns);
  down.window = {filtering.window.rows, 1, filtering.window.top, 0};
  down.result = filtering.working;
  kernels::Filtering along = filtering;
  along.window = {1, filtering.window.columns, 0, filtering.window.left};
  auto [first, first_inputs] = pass(down, 0);
  auto [second, second_inputs] = pass(along, 1);
  first_inputs.insert(first_inputs.begin(), padded(kernels::padded_width(down.images.width, 1)));
  second_inputs.insert(second_inputs.begin(),
                       layout_.pixels().size() == 0 ? layout_.pixels() : ops::call(std::move(first), first_inputs)[0]);
  return layout_.run(std::move(second), second_inputs);
}

}  // namespace isobit::image
