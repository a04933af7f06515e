#include "backend/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <thread>
#include <vector>

#include <isobit/control.hpp>

#include "core/abandoned.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend::disk_cache {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t hex_length = 32;
constexpr std::string_view extension = ".kernel";

/// Empty if the user has no cache folder.
fs::path directory() {
  if (const auto chosen = environment("ISOBIT_CACHE_DIR")) return *chosen;
  if (const auto xdg = environment("XDG_CACHE_HOME"); xdg && xdg->front() == '/') return fs::path(*xdg) / "isobit";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache" / "isobit";
  return {};
}

/// False if the user has no cache folder.
bool make_directory() {
  const fs::path folder = directory();
  if (folder.empty()) return false;
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  return true;
}

/// Entries are run as code, so nobody else may have been able to write them.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path entry_path(const Hash& key) { return directory() / (key.hex() + std::string(extension)); }

/// It covers the key too, so an entry under another's name is damaged.
std::string checksum(const Hash& key, std::string_view code) {
  return hash_text(key.hex() + hash_text(code).hex()).hex();
}

struct Entry {
  fs::path path;
  std::int64_t bytes;
  fs::file_time_type used;
};

bool is_of_the_cache(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == hex_length && name.substr(hex_length).starts_with(extension);
}

/// An entry that is being written, or the file of a claim.
bool is_unfinished(std::string_view name) {
  return is_of_the_cache(name) && name.size() > hex_length + extension.size();
}

/// Includes what a killed writer left, and nothing that is not the cache's own.
std::vector<Entry> entries() {
  std::vector<Entry> found;
  std::error_code error;
  for (fs::directory_iterator next(directory(), error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    if (!is_of_the_cache(next->path().filename().native())) continue;
    std::error_code gone;
    const auto bytes = static_cast<std::int64_t>(next->file_size(gone));
    if (!gone) found.push_back({next->path(), bytes, next->last_write_time(gone)});
  }
  return found;
}

std::int64_t total_bytes(const std::vector<Entry>& list) {
  std::int64_t total = 0;
  for (const Entry& entry : list) total += entry.bytes;
  return total;
}

}  // namespace

std::optional<std::string> read(const Hash& key) {
  if (directory().empty()) return std::nullopt;
  const int file = open(entry_path(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  struct stat status {};
  std::string bytes;
  if (fstat(file, &status) == 0 && is_private(status) && status.st_size <= limit_bytes) {
    bytes.resize(static_cast<std::size_t>(status.st_size));
    if (::read(file, bytes.data(), bytes.size()) != status.st_size) bytes.clear();
    futimens(file, nullptr);
  }
  close(file);
  if (bytes.size() < hex_length) return std::nullopt;
  std::string code = bytes.substr(hex_length);
  if (!bytes.starts_with(checksum(key, code))) return std::nullopt;
  return code;
}

void write(const Hash& key, std::string_view code) {
  if (!make_directory()) return;
  std::string temporary = entry_path(key).string() + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return;
  const std::string bytes = checksum(key, code) + std::string(code);
  const bool whole = ::write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
  // It stays open until it has its name, or it would look abandoned.
  if (!whole || rename(temporary.c_str(), entry_path(key).c_str()) != 0) unlink(temporary.c_str());
  close(file);

  // Listing a full cache takes longer than a compile, so one write in 64, picked by its key, trims it with room to
  // spare.
  if (key.high % 64 == 0) shrink_to(limit_bytes - limit_bytes / 16);
}

Claim::Claim(const Hash& key, std::chrono::milliseconds patience) : path_(entry_path(key).string() + ".lock") {
  if (!make_directory()) return;
  // This comes before the process's first claim, since closing a file gives up every record lock on it.
  static std::once_flag swept;
  std::call_once(swept, [] { remove_abandoned_files(directory(), is_unfinished); });
  file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR);
  if (file_ < 0) return;
  // A record lock ends with its process, and unlike that of `flock`, does not pass to a forked child.
  struct flock lock {};
  lock.l_type = F_WRLCK;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (fcntl(file_, F_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES) &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

Claim::~Claim() {
  if (file_ < 0) return;
  // Whoever locks the removed file, or a new one, finds the entry already published.
  unlink(path_.c_str());
  close(file_);
}

void shrink_to(std::int64_t bytes) {
  std::vector<Entry> list = entries();
  std::sort(list.begin(), list.end(), [](const Entry& a, const Entry& b) { return a.used < b.used; });
  std::int64_t total = total_bytes(list);
  for (const Entry& entry : list) {
    std::error_code error;
    if (total > bytes && fs::remove(entry.path, error)) total -= entry.bytes;
  }
}

}  // namespace isobit::backend::disk_cache

namespace isobit {

CacheInfo cache_info() {
  namespace cache = backend::disk_cache;
  const std::vector<cache::Entry> list = cache::entries();
  return {cache::directory(), static_cast<std::int64_t>(list.size()), cache::total_bytes(list), cache::limit_bytes};
}

void clear_cache() {
  backend::disk_cache::shrink_to(-1);
  if (const CacheInfo left = cache_info(); left.entries != 0 && access(left.directory.c_str(), W_OK) != 0) {
    fail<FileError>("clear_cache: {} kernels are left, as \"{}\" is not writable", left.entries, left.directory);
  }
}

}  // namespace isobit
