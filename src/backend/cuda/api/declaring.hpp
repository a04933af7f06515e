// This folder declares what isobit uses of NVIDIA's libraries, so that it builds without a CUDA toolkit. Statuses and
// other enumerations are ints, and the libraries' handles are plain pointers. tests/cuda/declarations.cpp defines these
// macros anew, to hold each line to NVIDIA's own headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backend/shared_library.hpp"

#define ISOBIT_CONSTANT(name, value) inline constexpr int name = (value)
// A member that points to a function, in a struct with a SharedLibrary called `library`. The symbol is the name and the
// version, such as "_v2".
#define ISOBIT_FUNCTION(name, version, ...) std::add_pointer_t<__VA_ARGS__> name = library[#name version]
// The same for a function that an old release lacks, whose pointer is then null.
#define ISOBIT_OPTIONAL_FUNCTION(name, version, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.if_present(#name version)
