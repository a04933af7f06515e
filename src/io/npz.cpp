// A .npz file is a zip archive with a .npy file for each array.
#include <zip.h>

#include <algorithm>
#include <array>
#include <utility>

#include "io/npy.hpp"

namespace isobit {
namespace {

constexpr std::string_view npy_suffix = ".npy";

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Source source_of(const char* data, std::size_t bytes) {
  Source source(zip_source_buffer_create(data, bytes, 0, nullptr), zip_source_free);
  if (!source) fail<MemoryError>("the host has no room for a zip archive");
  return source;
}

Archive open_archive(zip_source_t* source, int flags) {
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> error(new zip_error_t, [](zip_error_t* it) {
    zip_error_fini(it);
    delete it;
  });
  zip_error_init(error.get());
  Archive archive(zip_open_from_source(source, flags, error.get()), zip_discard);
  if (!archive) fail<FileError>("it is no whole zip archive: {}", zip_error_strerror(error.get()));
  zip_source_keep(source);  // The archive has taken over one reference.
  return archive;
}

class Member final : public io::Input {
 public:
  Member(zip_t* archive, const zip_stat_t& entry)
      : file_(zip_fopen_index(archive, entry.index, 0), zip_fclose), remaining_(entry.size) {
    if (!file_) fail<FileError>("{}", zip_strerror(archive));
  }

  std::uint64_t remaining() const override { return remaining_; }

  void read(char* destination, std::size_t bytes) override {
    if (some(destination, bytes) != bytes) fail<FileError>("it is truncated");
    remaining_ -= bytes;
  }

  /// The checksum is tested by a read at the end.
  void finish() {
    if (char extra = 0; some(&extra, 1) != 0) fail<FileError>("it is longer than its header says");
  }

 private:
  std::size_t some(char* destination, std::size_t bytes) {
    std::size_t done = 0;
    for (zip_int64_t count = 1; done < bytes && count > 0; done += count) {
      count = zip_fread(file_.get(), destination + done, std::min<std::size_t>(bytes - done, 1 << 30));
      if (count < 0) fail<FileError>("{}", zip_file_strerror(file_.get()));
    }
    return done;
  }

  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  std::uint64_t remaining_;
};

void add_member(zip_t* archive, const std::string& name, const std::array<zip_buffer_fragment_t, 2>& parts,
                bool compress) {
  // One date makes equal arrays give equal files. Zip's dates start in 1980.
  constexpr std::uint16_t first_day = 1 << 5 | 1;
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts[1].length == 0 ? 1 : 2, 0);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  if (index < 0 ||
      zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, compress ? 6 : 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, first_day, 0) != 0)
    fail<FileError>("cannot add \"{}\": {}", name, zip_strerror(archive));
}

}  // namespace

NamedArrays load_npz(const std::string& path, const LoadOptions& options) try {
  io::InputFile file(path);
  const std::size_t size = file.remaining();
  if (size == 0) fail<FileError>("it is empty");
  if (file.peek(0, 6) == "\x93NUMPY") fail<FileError>("it is a .npy file, of one array; use load");
  const io::HostBytes bytes = io::allocate("load_npz", size);
  file.read(bytes.get(), size);
  const Source source = source_of(bytes.get(), size);
  const Archive archive = open_archive(source.get(), ZIP_RDONLY | ZIP_CHECKCONS);
  NamedArrays arrays;
  std::vector<std::string> present;
  std::string refusal;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) fail<FileError>("{}", zip_strerror(archive.get()));
    std::string name = entry.name;
    // Archivers add folders, and macOS the attributes of each file.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(npy_suffix)) name.resize(name.size() - npy_suffix.size());
    if (!io::is_wanted(options, present.emplace_back(name))) continue;
    try {
      Member member(archive.get(), entry);
      const Array x = io::read_npy(member, options);
      member.finish();
      if (!arrays.emplace(name, x).second) fail<FileError>("another member has its name");
    } catch (const FileError& error) {
      if (refusal.empty()) refusal = fmt::format("its member \"{}\": {}", entry.name, error.what());
    }
  }
  io::check_present(options, present);
  if (refusal.empty()) return arrays;
  std::erase_if(present, [&](const std::string& name) { return !arrays.contains(name); });
  throw FileError(refusal + io::how_to_read(present));
} catch (const FileError& error) {
  io::rethrow_for("load_npz", path, error);
}

void save_npz(const std::string& path, const NamedArrays& arrays, const NpzOptions& options) try {
  // libzip writes nothing for an archive with no members, which is this one record.
  if (arrays.empty()) return io::replace_file(path, {"PK\x05\x06", std::string(18, '\0')});
  const Source whole = source_of(nullptr, 0);
  {
    std::vector<std::pair<std::string, io::HostBytes>> members;
    members.reserve(arrays.size());
    Archive archive = open_archive(whole.get(), ZIP_TRUNCATE);
    for (const auto& [name, x] : arrays) {
      if (name.find('\0') != std::string::npos || name.size() > 65000)
        fail<ValueError>("save_npz: a name may have 65000 bytes, and no null character");
      auto& [preamble, data] = members.emplace_back(io::npy_preamble("save_npz", x), io::fetched("save_npz", x));
      const auto part = [](char* start, std::size_t bytes) {
        return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(start), bytes};
      };
      add_member(archive.get(), name + std::string(npy_suffix),
                 {part(preamble.data(), preamble.size()), part(data.get(), x.nbytes())}, options.compress);
    }
    if (zip_close(archive.get()) != 0) fail<FileError>("cannot make the archive: {}", zip_strerror(archive.get()));
    std::ignore = archive.release();
  }
  zip_stat_t written;
  if (zip_source_stat(whole.get(), &written) != 0 || zip_source_open(whole.get()) != 0)
    internal_error("libzip to keep an archive");
  const io::HostBytes bytes = io::allocate("save_npz", written.size);
  expect(std::cmp_equal(zip_source_read(whole.get(), bytes.get(), written.size), written.size),
         "libzip to give a whole archive");
  io::replace_file(path, {{bytes.get(), written.size}});
} catch (const FileError& error) {
  io::rethrow_for("save_npz", path, error);
}

}  // namespace isobit
