#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "piglit/program.hpp"

namespace tool::piglit {

std::string read_text(const std::string& path) {
  constexpr std::size_t most_mebibytes = 16;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  char previous = '\0';
  for (char c = 0; file.get(c); previous = c) {
    if (c == '\0') {
      const int line = 1 + static_cast<int>(std::ranges::count(text, '\n'));
      throw Finding{Verdict::malformed, line, "a zero byte: the file is binary or UTF-16; save it as UTF-8"};
    }
    if (text.size() == most_mebibytes << 20) {
      throw Finding{Verdict::malformed, 0, fmt::format("the file is larger than {} MiB", most_mebibytes)};
    }
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
  }
  if (!file.eof()) throw Finding{Verdict::malformed, 0, fmt::format("cannot read the file: {}", std::strerror(errno))};
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace tool::piglit
