// Binds element-wise functions that have no options.
#pragma once

#include "assignment.hpp"

namespace bindings {

using Unary = ib::Array (*)(const ib::Array&);
using Binary = ib::Array (*)(const ib::Operand&, const ib::Operand&);

void define_unary(nb::module_& module, const char* name, Unary function, const char* meaning);
void define_binary(nb::module_& module, const char* name, Binary function, const char* meaning);

}  // namespace bindings
