// Where the commands write.
#pragma once

#include <ios>
#include <string>
#include <string_view>

namespace tool {

/// To standard output. A failure is an exception.
void print(const std::string& text);

/// To standard error. On a terminal each line replaces the last, and an empty one clears it. A log gets them all.
void show_progress(std::string_view text);

/// Writes a line to standard error, under the program's name.
void complain(std::string_view message);

/// A failure is an exception.
void write_file(const std::string& path, const std::string& text, std::ios::openmode mode);

}  // namespace tool
