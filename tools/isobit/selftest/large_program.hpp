#pragma once

#include "selftest/dice.hpp"
#include "selftest/program.hpp"

namespace tool::selftest {

/// One product, attention, convolution, FFT or factorisation in `dtype`, a float type, at a size that picks among the
/// kernels for large work. A second output says where a part of the result differs when it is computed alone.
Program large_program(ib::DType dtype, Dice& dice);

}  // namespace tool::selftest
