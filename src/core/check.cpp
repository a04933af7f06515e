#include "core/check.hpp"

#include <cstdio>

namespace isobit {

void internal_error(std::string_view what) { fail<Error>("internal error, please report it: expected {}", what); }

void warn(std::string_view message) { std::fputs(fmt::format("isobit: warning: {}\n", message).c_str(), stderr); }

}  // namespace isobit
