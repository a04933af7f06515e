// A workload is a tuned operation's name and attributes, as text: "matmul dtype=float32 batch=1 m=64 ...". Tuning logs
// are keyed by it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include <isobit/dtype.hpp>

namespace isobit::tune {

struct Field {
  std::string_view name;
  std::string_view usual = {};  ///< Empty if it must be given.
  std::size_t parts = 1;
};

/// The fields that follow `dtype`, in order. Throws a ValueError if there is no such kind.
std::span<const Field> fields_of(std::string_view kind);

/// `numbers` has each part of each field. A layout is 1 if the channels come last.
std::string workload_text(std::string_view kind, DType dtype, std::span<const std::int64_t> numbers);

}  // namespace isobit::tune
