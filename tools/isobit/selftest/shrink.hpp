#pragma once

#include <functional>

#include "selftest/program.hpp"

namespace tool::selftest {

/// Cuts down a program that `fails`, for up to `seconds`: to few outputs and steps, small shapes and few distinct
/// elements. What is returned fails too. `fails` gets only programs that the interpreter can run.
Program shrink(Program program, const std::function<bool(const Program&)>& fails, double seconds);

}  // namespace tool::selftest
