// What a kernel's PTX says of its parameters. The driver itself tells that only from CUDA 12.4 on.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace isobit::backend::cuda {

/// The declarations of the kernels in `ptx`, without their bodies.
std::string entries_in(std::string_view ptx);

/// The bytes of each parameter of the kernel `name` among those, if it is there.
std::optional<std::vector<std::size_t>> parameters_of(std::string_view entries, const std::string& name);

}  // namespace isobit::backend::cuda
