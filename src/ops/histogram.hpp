#pragma once

#include <isobit/array.hpp>

namespace isobit::ops {

/// How often each number below `bins` is among `numbers`, which has no others, as int64. It reads nothing to the host.
Array count_numbers(const Array& numbers, std::int64_t bins);

}  // namespace isobit::ops
