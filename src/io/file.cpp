#include "io/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <functional>
#include <random>
#include <system_error>
#include <tuple>

#include "core/abandoned.hpp"
#include "core/check.hpp"

namespace isobit::io {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  const int cause = errno;
  throw FileError(fmt::format("cannot {}: {}", action, std::generic_category().message(cause)), cause);
}

const char* c_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail<FileError>("the path holds a null character");
  return path.c_str();
}

/// Up to and with the last slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// Unlike `realpath`, this also follows a link to a file that does not exist yet. The links must not form a loop.
std::string follow_links(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  if (length < 0) return path;
  target.resize(length);
  return follow_links(target.starts_with('/') ? target : folder_of(path) + target);
}

void write_all(const Descriptor& file, const std::vector<std::string_view>& parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t count = write(file.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) fail_with_errno("write it");
      if (count > 0) rest.remove_prefix(count);
    }
  }
}

constexpr std::string_view draft_prefix = ".isobit-";

bool is_draft(std::string_view name) {
  return name.starts_with(draft_prefix) && name.size() == draft_prefix.size() + 16 &&
         name.find_first_not_of("0123456789abcdef", draft_prefix.size()) == std::string_view::npos;
}

/// Listing the folder for each of a million files would take quadratic time. So after listing n thousand entries, this
/// process passes over the folder for n saves.
void remove_abandoned_drafts(const std::string& folder) {
  struct Rest {
    std::atomic<std::size_t> folder_hash;
    std::atomic<std::int64_t> saves;
  };
  static std::array<Rest, 256> rests;
  const std::size_t hash = std::hash<std::string>()(folder);
  Rest& rest = rests.at(hash % rests.size());
  if (rest.folder_hash.exchange(hash) == hash && rest.saves-- > 0) return;
  rest.saves = remove_abandoned_files(folder.empty() ? "." : folder, is_draft) / 1000;
}

/// Makes a hidden file in `folder`, with the lock that says that its writer is alive, and sets `path` to it.
int open_draft(const std::string& folder, mode_t mode, std::string& path) {
  for (std::random_device entropy;;) {
    path = fmt::format("{}{}{:08x}{:08x}", folder, draft_prefix, entropy(), entropy());
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0) fail_with_errno("create a file in its folder");
    while (flock(file, LOCK_EX) != 0 && errno == EINTR) {
    }
    // A save on another machine may have taken it for abandoned before it had the lock.
    if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) return file;
    close(file);
  }
}

/// `old` is the status of the file at `target`, if there is one.
void write_and_rename(const std::string& target, const struct stat* old, const std::vector<std::string_view>& parts) {
  remove_abandoned_drafts(folder_of(target));
  std::string draft;
  const Descriptor file(open_draft(folder_of(target), old != nullptr ? 0600 : 0666, draft));
  try {
    if (old != nullptr) {
      // Only root may give a file away, and some file systems have no owners or modes, so none of this must succeed.
      std::ignore = fchown(file.get(), static_cast<uid_t>(-1), old->st_gid);
      std::ignore = fchown(file.get(), old->st_uid, static_cast<gid_t>(-1));
      fchmod(file.get(), old->st_mode & ACCESSPERMS);
    }
    write_all(file, parts);
    // Without this a power cut could leave the new name on an empty file.
    if (fsync(file.get()) != 0) fail_with_errno("write it");
    if (std::rename(draft.c_str(), target.c_str()) != 0) fail_with_errno("replace it");
    // A child that was forked meanwhile would keep the lock on what is now the user's file.
    flock(file.get(), LOCK_UN);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

void rethrow_for(std::string_view function, const std::string& path, const FileError& error) {
  throw FileError(fmt::format("{}: \"{}\": {}", function, path.c_str(), error.what()), error.error_number());
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

// Opening a pipe would wait for a writer, but for O_NONBLOCK.
InputFile::InputFile(const std::string& path) : file_(open(c_path(path), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status {};
  if (file_.get() < 0 || fstat(file_.get(), &status) != 0) fail_with_errno("open it");
  if (S_ISDIR(status.st_mode)) fail<FileError>("it is a directory");
  if (!S_ISREG(status.st_mode)) fail<FileError>("it is a pipe or a device; copy its contents to a regular file");
  size_ = status.st_size;
}

void InputFile::read(char* destination, std::size_t bytes) {
  read_at(position_, destination, bytes);
  position_ += bytes;
}

std::string Input::read_up_to(std::size_t bytes) {
  std::string text(std::min<std::uint64_t>(bytes, remaining()), '\0');
  read(text.data(), text.size());
  return text;
}

std::string InputFile::peek(std::uint64_t skip, std::size_t bytes) const {
  std::string text(std::min<std::uint64_t>(bytes, remaining() - skip), '\0');
  read_at(position_ + skip, text.data(), text.size());
  return text;
}

void InputFile::read_at(std::uint64_t position, char* destination, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pread(file_.get(), destination + done, bytes - done, static_cast<off_t>(position + done));
    if (count < 0 && errno != EINTR) fail_with_errno("read it");
    if (count == 0) fail<FileError>("it was truncated while it was being read");
    if (count > 0) done += count;
  }
}

void replace_file(const std::string& path, const std::vector<std::string_view>& parts) {
  // A rename needs no permission on the file itself, so opening it is what honours a read-only one.
  const Descriptor existing(open(c_path(path), O_WRONLY | O_CLOEXEC));
  if (existing.get() < 0) {
    if (errno != ENOENT || path.empty()) fail_with_errno("write it");
    write_and_rename(follow_links(path), nullptr, parts);
    return;
  }
  struct stat status {};
  if (fstat(existing.get(), &status) != 0) fail_with_errno("write it");
  if (S_ISREG(status.st_mode)) {
    write_and_rename(follow_links(path), &status, parts);
  } else {
    write_all(existing, parts);
  }
}

}  // namespace isobit::io
