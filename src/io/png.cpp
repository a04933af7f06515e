// Samples are read and written as they are stored: no gamma or colour profile is applied.
#include <png.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "io/picture.hpp"

namespace isobit::io {
namespace {

void on_png_error(png_structp png, const char* message) {
  static_cast<CodecGuard*>(png_get_error_ptr(png))->leave(message);
}
void on_png_warning(png_structp /*png*/, const char* /*message*/) {}

void use_host_byte_order(png_structp png) {
  if (std::endian::native == std::endian::little) png_set_swap(png);
}

template <bool Reads>
struct PngState {
  PngState() = default;
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() { Reads ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info); }

  CodecGuard guard;
  png_structp png = (Reads ? png_create_read_struct : png_create_write_struct)(PNG_LIBPNG_VER_STRING, &guard,
                                                                               on_png_error, on_png_warning);
  png_infop info = png_create_info_struct(png);
};

}  // namespace

Picture decode_png(std::string_view file, std::int64_t max_pixels) {
  PngState<true> state;
  png_structp png = state.png;
  png_infop info = state.info;
  if (info == nullptr) throw std::bad_alloc();
  Picture picture;
  state.guard.run("it is a damaged PNG", [&] {
    png_set_read_fn(png, &file, [](png_structp reader, png_bytep bytes, std::size_t count) {
      std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(reader));
      if (count > rest.size()) png_error(reader, "it is truncated");
      std::memcpy(bytes, rest.data(), count);
      rest.remove_prefix(count);
    });
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    png_set_expand(png);
    use_host_byte_order(png);
    const int passes = png_set_interlace_handling(png);
    picture.rows = png_get_image_height(png, info);
    picture.columns = png_get_image_width(png, info);
    picture.check_size(max_pixels);
    png_read_update_info(png, info);
    picture.channels = png_get_channels(png, info);
    picture.sample_bytes = png_get_bit_depth(png, info) / 8;
    picture.allocate();
    for (std::int64_t i = 0; i < passes * picture.rows; ++i) png_read_row(png, picture.row(i % picture.rows), nullptr);
    png_read_end(png, info);
    png_bytep exif = nullptr;
    if (png_uint_32 size = 0; png_get_eXIf_1(png, info, &size, &exif) != 0) picture.exif.assign(exif, exif + size);
  });
  return picture;
}

std::string encode_png(const Picture& picture) {
  constexpr std::array kinds{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                             PNG_COLOR_TYPE_RGB_ALPHA};
  PngState<false> state;
  png_structp png = state.png;
  if (state.info == nullptr) throw std::bad_alloc();
  std::string file;
  state.guard.run("it cannot be a PNG", [&] {
    const auto append = [](png_structp writer, png_bytep bytes, std::size_t count) {
      static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + count);
    };
    png_set_write_fn(png, &file, append, [](png_structp) {});
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, state.info, picture.columns, picture.rows, 8 * picture.sample_bytes, kinds[picture.channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, state.info);
    use_host_byte_order(png);
    for (std::int64_t i = 0; i < picture.rows; ++i) png_write_row(png, picture.row(i));
    png_write_end(png, nullptr);
  });
  return file;
}

}  // namespace isobit::io
