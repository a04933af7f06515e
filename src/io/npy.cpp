// A .npy file is a magic string, a version, the length of the header, the header, and the packed elements.
#include "io/npy.hpp"

#include <algorithm>
#include <span>

#include <isobit/creation.hpp>
#include <isobit/io.hpp>
#include <isobit/manipulation.hpp>

#include "core/check.hpp"
#include "core/types.hpp"
#include "io/npy_header.hpp"

namespace isobit {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string read_header_part(io::Input& file, std::size_t bytes) {
  if (file.remaining() < bytes) fail<FileError>("it is truncated: it ends inside its header");
  return file.read_up_to(bytes);
}

std::size_t read_little_endian(io::Input& file, std::size_t bytes) {
  const std::string digits = read_header_part(file, bytes);
  std::size_t value = 0;
  for (std::size_t i = bytes; i-- > 0;) value = value << 8U | static_cast<unsigned char>(digits[i]);
  return value;
}

io::NpyHeader read_header(io::Input& file) {
  // The header of a plain numeric array takes under a kilobyte.
  constexpr std::size_t longest_header = std::size_t{1} << 20;
  const std::string start = file.read_up_to(magic.size());
  if (start.empty()) fail<FileError>("it is empty");
  if (start.starts_with("PK")) fail<FileError>("it is a zip archive, as .npz files are; use load_npz");
  if (!magic.starts_with(start)) fail<FileError>("it is not a .npy file: it lacks the magic string \\x93NUMPY");
  const std::size_t major = read_little_endian(file, 1);
  const std::size_t minor = read_little_endian(file, 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail<FileError>("it has format version {}.{}; only 1.0, 2.0 and 3.0 are known", major, minor);
  }
  const std::size_t length = read_little_endian(file, major == 1 ? 2 : 4);
  if (length > longest_header)
    fail<FileError>("its header claims {} bytes, too many for a plain numeric array", length);
  return io::parse_npy_header(read_header_part(file, length));
}

void make_native(std::span<char> bytes, const io::NpyHeader& header) {
  if (header.dtype == bool_) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  } else if (header.swapped) {
    const std::size_t word = itemsize(real_type(header.dtype));
    for (std::size_t at = 0; at < bytes.size(); at += word) std::ranges::reverse(bytes.subspan(at, word));
  }
}

}  // namespace

Array io::read_npy(io::Input& file, const LoadOptions& options) {
  const io::NpyHeader header = read_header(file);
  const std::size_t bytes = element_count(header.shape) * itemsize(header.dtype);
  const std::uint64_t present = file.remaining();
  const auto wrong_size = [&](std::string_view verdict) {
    fail<FileError>("{}: {} of shape {} takes {} bytes, and {} follow the header", verdict, name(header.dtype),
                    describe(header.shape), bytes, present);
  };
  if (present < bytes) wrong_size("it is truncated");
  // NumPy can save several arrays to one file, and loads the first. Anything else there means that the header lies.
  if (present > bytes && file.peek(bytes, magic.size()) != magic) wrong_size("it is longer than its header says");

  const io::HostBytes data = io::allocate("load", bytes);
  file.read(data.get(), bytes);
  make_native({data.get(), bytes}, header);
  if (!header.fortran_order) return from_host(data.get(), header.shape, header.dtype, {.device = options.device});
  const Shape reversed(header.shape.rbegin(), header.shape.rend());
  return transpose(from_host(data.get(), reversed, header.dtype, {.device = options.device}));
}

// Version 1.0 has room for any shape.
std::string io::npy_preamble(std::string_view function, const Array& x) {
  if (x.dtype() == bfloat16)
    fail<TypeError>(
        "{}: .npy has no type for bfloat16; save astype(x, float32), which keeps every value, or use save_safetensors",
        function);
  constexpr std::size_t alignment = 64;
  constexpr std::size_t fixed_bytes = magic.size() + 4;
  std::string header = io::format_npy_header(x.dtype(), x.shape());
  header.append(alignment - 1 - (fixed_bytes + header.size()) % alignment, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U)};
  return std::string(magic) + version_and_length + header;
}

Array load(const std::string& path, const LoadOptions& options) try {
  io::InputFile file(path);
  return io::read_npy(file, options);
} catch (const FileError& error) {
  io::rethrow_for("load", path, error);
}

void save(const std::string& path, const Array& x) try {
  const std::string preamble = io::npy_preamble("save", x);
  io::replace_file(path, {preamble, {io::fetched("save", x).get(), x.nbytes()}});
} catch (const FileError& error) {
  io::rethrow_for("save", path, error);
}

}  // namespace isobit
