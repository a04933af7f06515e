#include "console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>

namespace tool {

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    throw std::system_error(errno, std::generic_category(), "writing the output");
  }
}

void show_progress(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) {
    std::fputs(fmt::format("\r\033[K{}", text).c_str(), stderr);
  } else if (!text.empty()) {
    std::fputs(fmt::format("{}\n", text).c_str(), stderr);
  }
}

void complain(std::string_view message) { std::fputs(fmt::format("isobit: {}\n", message).c_str(), stderr); }

void write_file(const std::string& path, const std::string& text, std::ios::openmode mode) {
  if (!(std::ofstream(path, mode) << text << std::flush))
    throw std::system_error(errno, std::generic_category(), "writing " + path);
}

}  // namespace tool
