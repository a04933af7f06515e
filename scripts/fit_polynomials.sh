#!/bin/sh
# Makes src/math/coefficients.hpp again. It needs Sollya 8 and clang-format 16.
set -eu
cd "$(dirname "$0")/.."
header=src/math/coefficients.hpp
text=$(sollya --warnonstderr scripts/fit_polynomials.sollya)
printf '%s\n' "$text" | clang-format-16 --assume-filename="$header" >"$header"
