// Reading a line of JSON that anybody may have written.
#pragma once

#include <nlohmann/json.hpp>
#include <utility>

#include "core/check.hpp"

namespace isobit::tune {

/// A discarded value if the text is no JSON. One that is far deeper or larger than a record is a ValueError: copying
/// and printing a value recurse, and an object finds its keys by a linear search.
inline nlohmann::ordered_json parse_json_line(std::string_view text) {
  constexpr int deepest = 32;
  constexpr int most_parts = 10'000;
  int parts = 0;
  const auto limit = [&](int depth, nlohmann::ordered_json::parse_event_t, const nlohmann::ordered_json&) {
    if (depth > deepest) fail<ValueError>("it is damaged: it is nested too deeply");
    if (++parts > most_parts) fail<ValueError>("it is damaged: it has too many values");
    return true;
  };
  return nlohmann::ordered_json::parse(text, limit, false);
}

/// Throws a ValueError where `get` would round or wrap.
template <class Integer>
Integer whole_number(const nlohmann::ordered_json& value) {
  const bool fits = value.is_number_unsigned()
                        ? std::in_range<Integer>(value.get<std::uint64_t>())
                        : value.is_number_integer() && std::in_range<Integer>(value.get<std::int64_t>());
  if (!fits) fail<ValueError>("it is damaged: {:.60} is no whole number of {} bits", value.dump(), 8 * sizeof(Integer));
  return value.get<Integer>();
}

}  // namespace isobit::tune
