#include <algorithm>
#include <cctype>
#include <filesystem>

#include <isobit/isobit.hpp>

#include "core/shape.hpp"
#include "io/file.hpp"
#include "io/picture.hpp"

namespace isobit::image {
namespace {

/// EXIF's number for how the camera was held; 1, for upright, where it is missing or damaged.
unsigned exif_orientation(std::string_view tiff) {
  const auto number = [&](std::size_t at, std::size_t bytes) {
    unsigned value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i)
      value = value << 8 | static_cast<std::uint8_t>(tiff[at + (tiff.starts_with("MM") ? i : bytes - 1 - i)]);
    return value;
  };
  constexpr unsigned orientation_tag = 0x112;
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    if (const std::size_t entry = directory + 2 + 12 * i; number(entry, 2) == orientation_tag)
      return number(entry + 8, 2);
  }
  return 1;
}

Array upright(Array x, unsigned orientation) {
  if (orientation < 2 || orientation > 8) return x;
  if (orientation >= 5) x = moveaxis(x, 0, 1);
  const std::array<std::vector<int>, 4> flips{{{}, {1}, {0, 1}, {0}}};
  return copy(flip(x, {flips[(orientation - 1) % 4]}));
}

/// Throws a FileError for the start of anything but the two formats.
Format format_of(std::string_view start) {
  if (start.starts_with("\x89PNG")) return Format::png;
  if (start.starts_with("\xFF\xD8\xFF")) return Format::jpeg;
  fail<FileError>("{}", start.empty() ? "it is empty" : "it is neither a PNG nor a JPEG");
}

Array decoded(std::string_view bytes, const ReadOptions& options) {
  const io::Picture picture =
      (format_of(bytes) == Format::png ? io::decode_png : io::decode_jpeg)(bytes, options.max_pixels);
  Shape shape{picture.rows, picture.columns};
  if (picture.channels > 1) shape.push_back(picture.channels);
  return upright(
      from_host(picture.pixels.get(), shape, picture.sample_bytes == 1 ? uint8 : uint16, {.device = options.device}),
      exif_orientation(picture.exif));
}

std::string encoded(std::string_view function, const Array& x, Format format, const WriteOptions& options) {
  const bool is_png = format == Format::png;
  if (x.dtype() != uint8 && !(is_png && x.dtype() == uint16))
    fail<TypeError>("{}: a {}, not {}; scale it and convert with astype", function,
                    is_png ? "PNG holds uint8 or uint16" : "JPEG holds uint8", name(x.dtype()));
  const std::int64_t channels = x.ndim() == 2 ? 1 : x.ndim() == 3 ? x.shape(2) : 0;
  if (x.size() == 0 || channels < 1 || channels > 4 || (!is_png && channels % 2 == 0) ||
      std::max(x.shape(0), x.shape(1)) > INT32_MAX)
    fail<ValueError>("{}: the shape {} is not (rows, columns), or that with {} channels last", function,
                     describe(x.shape()), is_png ? "1 to 4" : "1 or 3");
  if (options.quality < 1 || options.quality > 100)
    fail<ValueError>("{}: the quality is {}; give 1 to 100", function, options.quality);
  io::Picture picture{x.shape(0), x.shape(1), static_cast<int>(channels), static_cast<int>(itemsize(x.dtype()))};
  picture.allocate();
  x.to_host(picture.pixels.get(), x.nbytes());
  return is_png ? io::encode_png(picture) : io::encode_jpeg(picture, options.quality);
}

}  // namespace

Array read(const std::string& path, const ReadOptions& options) try {
  io::InputFile file(path);
  format_of(file.peek(0, 4));
  return decoded(file.read_up_to(file.remaining()), options);
} catch (const FileError& error) {
  io::rethrow_for("read", path, error);
} catch (const std::bad_alloc&) {
  fail<MemoryError>("read: \"{}\": out of host memory", path.c_str());
}

Array decode(std::string_view bytes, const ReadOptions& options) try {
  return decoded(bytes, options);
} catch (const FileError& error) {
  fail<FileError>("decode: {}", error.what());
} catch (const std::bad_alloc&) {
  fail<MemoryError>("decode: out of host memory");
}

void write(const std::string& path, const Array& x, const WriteOptions& options) try {
  std::string ending = std::filesystem::path(path).extension();
  std::transform(ending.begin(), ending.end(), ending.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  if (ending != ".png" && ending != ".jpg" && ending != ".jpeg")
    fail<ValueError>("write: \"{}\" must end in .png, .jpg or .jpeg", path.c_str());
  io::replace_file(path, {encoded("write", x, ending == ".png" ? Format::png : Format::jpeg, options)});
} catch (const FileError& error) {
  io::rethrow_for("write", path, error);
} catch (const std::bad_alloc&) {
  fail<MemoryError>("write: \"{}\": out of host memory", path.c_str());
}

std::string encode(const Array& x, Format format, const WriteOptions& options) try {
  if (format > Format::jpeg) fail<ValueError>("encode: the format is none of Format's");
  return encoded("encode", x, format, options);
} catch (const FileError& error) {
  fail<FileError>("encode: {}", error.what());
} catch (const std::bad_alloc&) {
  fail<MemoryError>("encode: out of host memory");
}

}  // namespace isobit::image
