// The header of a .npy file: a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#pragma once

#include <string>
#include <string_view>

#include <isobit/dtype.hpp>

#include "core/shape.hpp"

namespace isobit::io {

struct NpyHeader {
  DType dtype = float32;
  bool swapped = false;  ///< Whether the byte order is the opposite of the host's.
  bool fortran_order = false;
  Shape shape;
};

/// Damage, or a type or shape that no array can have, is a FileError that gives the cause alone.
NpyHeader parse_npy_header(std::string_view text);

/// The dictionary for row-major elements in the host's byte order. `dtype` must not be bfloat16.
std::string format_npy_header(DType dtype, const Shape& shape);

}  // namespace isobit::io
