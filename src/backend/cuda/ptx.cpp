#include "backend/cuda/ptx.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace isobit::backend::cuda {
namespace {

constexpr std::string_view entry_directive = ".entry ";

/// The number that starts at `at`, or 0.
std::size_t number_at(std::string_view text, std::size_t at) {
  std::size_t number = 0;
  std::from_chars(text.data() + std::min(at, text.size()), text.data() + text.size(), number);
  return number;
}

/// Of a declaration such as ".param .u64 .ptr .align 1 x" or ".param .align 8 .b8 pair[16]".
std::size_t declared_bytes(const std::string& declaration) {
  std::size_t bits = 0;
  std::size_t count = 1;
  std::istringstream words(declaration);
  for (std::string word; words >> word;) {
    if (word[0] == '.') bits = std::max(bits, number_at(word, 2));
    if (const std::size_t bracket = word.find('['); bracket != word.npos) count = number_at(word, bracket + 1);
  }
  return bits / 8 * count;
}

}  // namespace

std::string entries_in(std::string_view ptx) {
  std::string entries;
  for (std::size_t at = ptx.find(entry_directive); at != ptx.npos; at = ptx.find(entry_directive, at + 1)) {
    if (const std::size_t end = ptx.find(')', at); end != ptx.npos) entries += ptx.substr(at, end + 1 - at);
  }
  return entries;
}

std::optional<std::vector<std::size_t>> parameters_of(std::string_view entries, const std::string& name) {
  const std::string opening = std::string(entry_directive) + name + '(';
  const std::size_t at = entries.find(opening);
  if (at == entries.npos) return std::nullopt;
  entries.remove_prefix(at + opening.size());
  std::istringstream list{std::string(entries.substr(0, entries.find(')')))};
  std::vector<std::size_t> sizes;
  for (std::string declaration; std::getline(list, declaration, ',');) {
    if (declaration.find(".param") != declaration.npos) sizes.push_back(declared_bytes(declaration));
  }
  return sizes;
}

}  // namespace isobit::backend::cuda
