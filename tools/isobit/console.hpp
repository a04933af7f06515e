// Where the commands write.
#pragma once

#include <string>
#include <string_view>

namespace tool {

/// To standard output. A failure is an exception.
void print(const std::string& text);

/// To standard error. On a terminal each line replaces the last, and an empty one clears it. A log gets them all.
void show_progress(std::string_view text);

/// Writes a line to standard error, under the program's name.
void complain(std::string_view message);

}  // namespace tool
