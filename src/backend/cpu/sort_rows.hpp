#pragma once

#include "backend/device.hpp"

namespace isobit::backend::cpu {

/// `Device::sort` on the host's threads, with scratch memory from `pool`.
void sort_rows(const SortRequest& request, const void* source, void* destination, Pool& pool);

}  // namespace isobit::backend::cpu
