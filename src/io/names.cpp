// Choosing among the arrays of a file by their names.
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "io/npy.hpp"

namespace isobit::io {
namespace {

std::string listed(std::span<const std::string> names) {
  constexpr std::size_t most = 8;
  return fmt::format("[\"{}\"{}]", fmt::join(names.first(std::min(names.size(), most)), "\", \""),
                     names.size() > most ? ", ..." : "");
}

}  // namespace

bool is_wanted(const LoadOptions& options, const std::string& name) {
  return !options.names || std::ranges::find(*options.names, name) != options.names->end();
}

void check_present(const LoadOptions& options, const std::vector<std::string>& present) {
  for (const std::string& name : options.names.value_or(std::vector<std::string>())) {
    if (std::ranges::find(present, name) == present.end())
      fail<FileError>("it has no array called \"{}\"; it has {}", name, present.empty() ? "none" : listed(present));
  }
}

std::string how_to_read(const std::vector<std::string>& others) {
  return others.empty() ? "" : fmt::format(". To read the others, list them: names={}", listed(others));
}

}  // namespace isobit::io
