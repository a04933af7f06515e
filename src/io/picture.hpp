// Image files on the host. Errors are FileErrors that give the cause alone.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/check.hpp"

namespace isobit::io {

struct Picture {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  int channels = 1;
  int sample_bytes = 1;  ///< In the host's byte order.
  std::unique_ptr<std::uint8_t[]> pixels = {};
  std::string exif = {};  ///< From its TIFF header on; empty if there is none.

  std::size_t row_bytes() const { return static_cast<std::size_t>(columns) * channels * sample_bytes; }

  std::uint8_t* row(std::int64_t number) const { return pixels.get() + number * row_bytes(); }
  void allocate() { pixels = std::make_unique_for_overwrite<std::uint8_t[]>(rows * row_bytes()); }

  void check_size(std::int64_t max_pixels) const {
    if (rows * columns > max_pixels)
      fail<FileError>("it has {} by {} pixels, and max_pixels is {}", rows, columns, max_pixels);
  }
};

/// The C libraries report an error by a callback that must not return.
class CodecGuard {
 public:
  /// Throws what `leave` was told during `calls`, which must own nothing that has a destructor.
  template <class Calls>
  void run(std::string_view prefix, Calls calls) {
    if (setjmp(way_out_) != 0) fail<FileError>("{}: {}", prefix, message_);  // NOLINT(cert-err52-cpp)
    calls();
  }

  [[noreturn]] void leave(const char* message) {
    message_ = message;
    std::longjmp(way_out_, 1);  // NOLINT(cert-err52-cpp)
  }

 private:
  std::jmp_buf way_out_{};
  std::string message_;
};

Picture decode_png(std::string_view file, std::int64_t max_pixels);
std::string encode_png(const Picture& picture);
Picture decode_jpeg(std::string_view file, std::int64_t max_pixels);
std::string encode_jpeg(const Picture& picture, int quality);

}  // namespace isobit::io
