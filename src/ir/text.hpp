#pragma once

#include <string>
#include <string_view>

#include "ir/program.hpp"

namespace isobit::ir {

/// "f32", "u8" and so on.
std::string_view type_name(Type type);

/// A listing of the program, one instruction a line.
std::string to_text(const Program& program);

}  // namespace isobit::ir
