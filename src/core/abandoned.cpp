#include "core/abandoned.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <functional>
#include <memory>

namespace isobit {
namespace {

void for_each_name(const std::string& folder, const std::function<void(const char*)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return;
  while (const dirent* entry = readdir(listing.get())) visit(entry->d_name);
}

/// Whether a process that this one can see has the file open, other than through `own`, which is ours. A writer has
/// no lock just after it has made its file.
bool is_open_elsewhere(std::string_view name, int own) {
  const std::string ending = "/" + std::string(name);
  const std::string own_link = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(own);
  std::string target(PATH_MAX, '\0');
  bool is_open = false;
  for_each_name("/proc", [&](const char* process) {
    if (is_open || *process < '0' || *process > '9') return;
    const std::string links = "/proc/" + std::string(process) + "/fd/";
    // The names are unique. Comparing them, and not the files, cannot wait for a file server that is down.
    for_each_name(links, [&](const char* number) {
      const std::string link = links + number;
      const ssize_t length = link == own_link ? -1 : readlink(link.c_str(), target.data(), target.size());
      is_open = is_open || (length > 0 && std::string_view(target.data(), length).ends_with(ending));
    });
  });
  return is_open;
}

/// If not, `file` gets a lock of its own, which keeps a writer from taking one until it is closed.
bool is_locked(int file) {
  struct flock record {};
  record.l_type = F_RDLCK;
  return flock(file, LOCK_SH | LOCK_NB) != 0 || fcntl(file, F_GETLK, &record) != 0 || record.l_type != F_UNLCK;
}

}  // namespace

std::int64_t remove_abandoned_files(const std::string& folder, bool (*is_temporary)(std::string_view name)) {
  std::int64_t entries = 0;
  for_each_name(folder, [&](const char* name) {
    ++entries;
    if (!is_temporary(name)) return;
    const std::string path = folder + "/" + name;
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return;
    if (!is_locked(file) && !is_open_elsewhere(name, file)) unlink(path.c_str());
    close(file);
  });
  return entries;
}

}  // namespace isobit
