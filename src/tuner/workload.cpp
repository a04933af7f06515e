#include "tuner/workload.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "core/check.hpp"
#include "tune/log.hpp"
#include "tune/workload_text.hpp"

namespace isobit::tune {

Workload::Workload(std::string_view text) {
  std::istringstream words{std::string(text)};
  words >> kind_;
  std::vector<Field> fields{{"dtype", "float32"}};
  std::ranges::copy(fields_of(kind_), std::back_inserter(fields));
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
  std::vector<std::int64_t> all;
  for (const auto& [name, usual, parts] : fields) {
    const std::string field(name);
    if (usual.empty() && !given.contains(field)) fail<ValueError>("{} needs the field {}", kind_, field);
    read_field(field, given.contains(field) ? given[field] : std::string(usual), parts);
    std::ranges::copy(numbers_[field], std::back_inserter(all));
  }
  text_ = workload_text(kind_, dtype_, all);
}

void Workload::read_field(const std::string& field, const std::string& value, std::size_t parts) {
  if (field == "dtype" || field == "layout") {
    if (field == "layout" && value != "nchw" && value != "nhwc")
      fail<ValueError>("layout={} must be nchw or nhwc", value);
    if (field == "dtype") dtype_ = parse_dtype(value);
    if (field == "layout") numbers_[field] = {value == "nhwc" ? 1 : 0};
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
}

Shape Workload::image_shape() const {
  const Workload& w = *this;
  return w("layout") != 0 ? Shape{w("n"), w("h"), w("w"), w("c")} : Shape{w("n"), w("c"), w("h"), w("w")};
}

nn::Conv2dOptions Workload::options() const {
  const Workload& w = *this;
  return {.stride = {w("stride"), w("stride", 1)},
          .padding = {w("padding"), w("padding", 1), w("padding", 2), w("padding", 3)},
          .dilation = {w("dilation"), w("dilation", 1)},
          .groups = w("groups"),
          .layout = w("layout") != 0 ? nn::Layout::nhwc : nn::Layout::nchw};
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
