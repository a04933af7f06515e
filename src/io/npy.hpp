// What the formats of arrays share.
#pragma once

#include <cstdlib>
#include <memory>

#include <isobit/io.hpp>

#include "core/check.hpp"
#include "io/file.hpp"

namespace isobit::io {

using HostBytes = std::unique_ptr<char, void (*)(void*)>;

inline HostBytes allocate(std::string_view function, std::size_t bytes) {
  HostBytes memory(static_cast<char*>(std::malloc(std::max<std::size_t>(bytes, 1))), std::free);
  if (!memory) fail<MemoryError>("{}: the host has no room for the file's {} bytes", function, bytes);
  return memory;
}

/// The elements of `x`, in row-major order.
inline HostBytes fetched(std::string_view function, const Array& x) {
  detail::check_constant(function, x);
  HostBytes data = allocate(function, x.nbytes());
  x.to_host(data.get(), x.nbytes());
  return data;
}

/// Whether `options` asks for the array called `name`.
bool is_wanted(const LoadOptions& options, const std::string& name);
/// Throws a FileError unless all that `options` asks for is among `present`.
void check_present(const LoadOptions& options, const std::vector<std::string>& present);
/// For the error about one array of a file: how to read the `others`.
std::string how_to_read(const std::vector<std::string>& others);

/// Damage is a FileError that gives the cause alone.
Array read_npy(Input& file, const LoadOptions& options);
/// All that comes before the elements.
std::string npy_preamble(std::string_view function, const Array& x);

}  // namespace isobit::io
