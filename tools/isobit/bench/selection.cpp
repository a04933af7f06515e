#include "bench/selection.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace tool {
namespace {

using Filter = std::function<bool(const Case&)>;

int parse_number(std::string_view text, std::string_view item, int last) {
  int number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 1 || number > last) {
    throw std::invalid_argument(fmt::format("\"{}\" is not a number or a range within 1-{}", item, last));
  }
  return number;
}

Filter parse_range(std::string_view item, int last) {
  const std::size_t dash = item.find('-');
  const int low = parse_number(item.substr(0, dash), item, last);
  const int high = dash == std::string_view::npos ? low : parse_number(item.substr(dash + 1), item, last);
  if (high < low) throw std::invalid_argument(fmt::format("the range {} runs backwards; use {}-{}", item, high, low));
  return [=](const Case& which) { return which.number >= low && which.number <= high; };
}

Filter parse_item(std::span<const Case> cases, const std::string& item) {
  if (item.empty()) throw std::invalid_argument("the selection has an empty item");
  if (item.find_first_not_of("0123456789-") == std::string::npos) return parse_range(item, cases.back().number);
  Filter filter = [item](const Case& which) {
    return fnmatch(item.c_str(), which.name.c_str(), 0) == 0 || item == which.family() || item == which.group;
  };
  if (std::ranges::any_of(cases, filter)) return filter;
  std::vector<std::string_view> groups;
  for (const Case& which : cases) {
    if (groups.empty() || groups.back() != which.group) groups.emplace_back(which.group);
  }
  throw std::invalid_argument(
      fmt::format("no case matches \"{}\"; a name matches whole, the groups are {}, and --list '*' shows every case",
                  item, fmt::join(groups, ", ")));
}

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(' ') + 1 - first));
}

}  // namespace

std::vector<const Case*> select(std::span<const Case> cases, std::string_view selection) {
  std::vector<Filter> filters;
  for (std::size_t start = 0; start <= selection.size();) {
    const std::size_t end = std::min(selection.find(',', start), selection.size());
    filters.push_back(parse_item(cases, trimmed(selection.substr(start, end - start))));
    start = end + 1;
  }
  std::vector<const Case*> selected;
  for (const Case& which : cases) {
    if (std::ranges::any_of(filters, [&](const Filter& picks) { return picks(which); })) selected.push_back(&which);
  }
  return selected;
}

}  // namespace tool
