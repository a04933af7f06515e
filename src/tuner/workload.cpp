#include "tuner/workload.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "core/check.hpp"
#include "tune/log.hpp"

namespace isobit::tune {
namespace {

struct Field {
  std::string name;
  std::string usual = {};  ///< Empty if it must be given.
  std::size_t parts = 1;
};

std::vector<Field> fields_of(const std::string& kind) {
  if (kind == "conv2d") {
    return {{"dtype", "float32"},
            {"layout", "nchw"},
            {"n", "1"},
            {"c"},
            {"h"},
            {"w"},
            {"oc"},
            {"kh"},
            {"kw"},
            {"stride", "1", 2},
            {"padding", "0", 4},
            {"dilation", "1", 2},
            {"groups", "1"}};
  }
  if (kind == "matmul")
    return {{"dtype", "float32"}, {"batch", "1"}, {"m"}, {"n"}, {"k"}, {"transpose_a", "0"}, {"transpose_b", "0"}};
  constexpr std::array<std::string_view, 5> filters{"correlate", "separable_filter", "erode", "dilate",
                                                    "median_filter"};
  if (std::ranges::count(filters, kind) == 0)
    fail<ValueError>("\"{}\" is no kind of workload; there are conv2d, matmul, {}", kind.substr(0, 40),
                     fmt::join(filters, ", "));
  return {{"dtype", "float32"}, {"n", "1"}, {"c", "1"}, {"h"}, {"w"}, {"kh"}, {"kw"}};
}

}  // namespace

Workload::Workload(std::string_view text) {
  std::istringstream words{std::string(text)};
  words >> kind_;
  const std::vector<Field> fields = fields_of(kind_);
  std::map<std::string, std::string> given;
  for (std::string word; words >> word;) {
    const std::size_t sign = word.find('=');
    const std::string field = word.substr(0, sign);
    if (sign == std::string::npos || std::ranges::count(fields, field, &Field::name) == 0) {
      std::string all;
      for (const Field& known : fields) all += fmt::format(" {}=", known.name);
      fail<ValueError>("\"{}\" is no field of {}, which has{}", word, kind_, all);
    }
    if (!given.emplace(field, word.substr(sign + 1)).second) fail<ValueError>("{} is given twice", field);
  }
  text_ = kind_;
  for (const auto& [field, usual, parts] : fields) {
    if (usual.empty() && !given.contains(field)) fail<ValueError>("{} needs the field {}", kind_, field);
    read_field(field, given.contains(field) ? given[field] : usual, parts);
  }
}

void Workload::read_field(const std::string& field, const std::string& value, std::size_t parts) {
  if (field == "dtype" || field == "layout") {
    if (field == "layout" && value != "nchw" && value != "nhwc")
      fail<ValueError>("layout={} must be nchw or nhwc", value);
    if (field == "dtype") dtype_ = parse_dtype(value);
    if (field == "layout") channels_last_ = value == "nhwc";
    text_ += fmt::format(" {}={}", field, value);
    return;
  }
  const bool is_flag = field.starts_with("transpose");
  const std::int64_t least = is_flag || field == "padding" ? 0 : 1;
  const std::int64_t most = is_flag ? 1 : INT32_MAX;
  std::vector<std::int64_t>& numbers = numbers_[field];
  std::istringstream list(value + ',');
  for (std::string part; std::getline(list, part, ',');) {
    std::int64_t number = -1;
    if (std::from_chars(part.data(), part.data() + part.size(), number).ptr != part.data() + part.size() ||
        number < least || number > most)
      fail<ValueError>("{}={} must have whole numbers from {} to {}", field, value, least, most);
    numbers.push_back(number);
  }
  const std::size_t count = numbers.size();
  if (parts % count != 0)
    fail<ValueError>("{}={} has {} numbers, but takes {}", field, value, count,
                     parts == 1   ? "1"
                     : parts == 2 ? "1 or 2"
                                  : "1, 2 or 4");
  while (numbers.size() < parts) numbers.push_back(std::int64_t{numbers[numbers.size() - count]});
  text_ += fmt::format(" {}={}", field, fmt::join(numbers, ","));
}

Shape Workload::image_shape() const {
  const Workload& w = *this;
  return channels_last_ ? Shape{w("n"), w("h"), w("w"), w("c")} : Shape{w("n"), w("c"), w("h"), w("w")};
}

nn::Conv2dOptions Workload::options() const {
  const Workload& w = *this;
  return {.stride = {w("stride"), w("stride", 1)},
          .padding = {w("padding"), w("padding", 1), w("padding", 2), w("padding", 3)},
          .dilation = {w("dilation"), w("dilation", 1)},
          .groups = w("groups"),
          .layout = channels_last_ ? nn::Layout::nhwc : nn::Layout::nchw};
}

std::string canonical_workload(std::string_view text) try {
  return Workload(text).text();
} catch (const ValueError& error) {
  fail<ValueError>("workload: {}", error.what());
}

std::vector<std::string> read_workloads(const std::string& path) {
  std::vector<std::string> workloads;
  read_lines("read_workloads", path, [&](const std::string& line, std::int64_t number) {
    // A damaged record is skipped, as in any log. A line that somebody wrote is not.
    const bool is_record = line.starts_with('{');
    try {
      std::string text = Workload(is_record ? parse_record(line).workload : line).text();
      if (std::ranges::count(workloads, text) == 0) workloads.push_back(std::move(text));
    } catch (const ValueError& error) {
      if (!is_record) fail<FileError>("read_workloads: \"{}\", line {}: {}", path, number, error.what());
    }
  });
  return workloads;
}

}  // namespace isobit::tune
