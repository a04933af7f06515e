#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "io/picture.hpp"

// These need <cstdio> first, and in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace isobit::io {
namespace {

/// What the library's callbacks get.
struct JpegGuard : CodecGuard {
  std::string_view file;
};

[[noreturn]] void on_jpeg_error(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  codec->err->format_message(codec, message.data());
  static_cast<JpegGuard*>(codec->client_data)->leave(message.data());
}

/// Whether the bytes that were just passed over are what writers put before a marker: one byte many times, or text.
/// What a damaged scan leaves unread looks random.
bool has_skipped_filler(const jpeg_decompress_struct& codec) {
  const auto& file = static_cast<const JpegGuard*>(codec.client_data)->file;
  const char* const marker = reinterpret_cast<const char*>(codec.src->next_input_byte);
  if (marker < file.data() || marker > file.data() + file.size()) return false;
  const auto count = std::min<std::ptrdiff_t>(codec.err->msg_parm.i[0], marker - file.data());
  const std::string_view skipped(marker - count, count);
  const auto is_text = [](unsigned char letter) { return letter < 0x7F && (letter >= ' ' || letter <= '\r'); };
  auto letters = std::ranges::count_if(skipped, is_text);
  // In UTF-8 another letter is a byte from C2 to EF, and then one or two from 80 to BF.
  for (std::size_t i = 0; i + 1 < skipped.size(); ++i) {
    const auto first = static_cast<unsigned char>(skipped[i]);
    if (first >= 0xC2 && first <= 0xEF && (skipped[i + 1] & 0xC0) == 0x80) letters += first < 0xE0 ? 2 : 3;
  }
  return (count > 1 && skipped.find_first_not_of(skipped[0]) == std::string_view::npos) || letters >= count - count / 8;
}

/// The library only warns of lost data, and makes pixels up. Stray bytes are harmless between headers, but after the
/// first scan has begun they are often the only sign of damage.
void on_jpeg_message(j_common_ptr codec, int level) {
  const int code = codec->err->msg_code;
  if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL) return;
  const auto* const decoder = reinterpret_cast<j_decompress_ptr>(codec);
  if (code == JWRN_EXTRANEOUS_DATA && (decoder->input_scan_number == 0 || has_skipped_filler(*decoder))) return;
  on_jpeg_error(codec);
}

template <class Codec>
struct JpegState {
  JpegState() {
    codec.err = jpeg_std_error(&errors);
    codec.client_data = &guard;
    errors.error_exit = on_jpeg_error;
    errors.emit_message = on_jpeg_message;
  }
  JpegState(const JpegState&) = delete;
  JpegState& operator=(const JpegState&) = delete;
  ~JpegState() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec)); }

  JpegGuard guard;
  jpeg_error_mgr errors{};
  Codec codec{};
};

/// Adobe's files, which are nearly all that have inks, store them inverted.
void inks_to_light(Picture& picture, bool inverted) {
  const auto light = [&](std::size_t i) { return inverted ? picture.pixels[i] : 255 - picture.pixels[i]; };
  for (std::size_t i = 0; i < static_cast<std::size_t>(3 * picture.rows * picture.columns); ++i)
    picture.pixels[i] = static_cast<std::uint8_t>((light(i / 3 * 4 + i % 3) * light(i / 3 * 4 + 3) + 127) / 255);
  picture.channels = 3;
}

}  // namespace

Picture decode_jpeg(std::string_view file, std::int64_t max_pixels) {
  JpegState<jpeg_decompress_struct> state;
  jpeg_decompress_struct& codec = state.codec;
  Picture picture;
  state.guard.file = file;
  state.guard.run("it is a damaged or unsupported JPEG", [&] {
    constexpr std::string_view exif_label("Exif\0\0", 6);
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&codec, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&codec, TRUE);
    for (jpeg_saved_marker_ptr marker = codec.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (picture.exif.empty() && data.starts_with(exif_label)) picture.exif = data.substr(exif_label.size());
    }
    picture.rows = codec.image_height;
    picture.columns = codec.image_width;
    picture.check_size(max_pixels);
    jpeg_start_decompress(&codec);
    picture.channels = codec.output_components;
    picture.allocate();
    while (codec.output_scanline < codec.output_height) {
      JSAMPROW row = picture.row(codec.output_scanline);
      jpeg_read_scanlines(&codec, &row, 1);
    }
    jpeg_finish_decompress(&codec);
  });
  if (codec.out_color_space == JCS_CMYK) inks_to_light(picture, codec.saw_Adobe_marker != 0);
  return picture;
}

std::string encode_jpeg(const Picture& picture, int quality) {
  struct Output {
    ~Output() { std::free(bytes); }
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
  } output;
  JpegState<jpeg_compress_struct> state;
  jpeg_compress_struct& codec = state.codec;
  state.guard.run("it cannot be a JPEG", [&] {
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &output.bytes, &output.size);
    codec.image_height = static_cast<JDIMENSION>(picture.rows);
    codec.image_width = static_cast<JDIMENSION>(picture.columns);
    codec.input_components = picture.channels;
    codec.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    for (std::int64_t i = 0; i < picture.rows; ++i) {
      JSAMPROW row = picture.row(i);
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  });
  return {output.bytes, output.bytes + output.size};
}

}  // namespace isobit::io
