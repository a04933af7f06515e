#include "io/npy_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "core/check.hpp"
#include "core/types.hpp"

namespace isobit::io {
namespace {

constexpr char host_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = host_order == '<' ? '>' : '<';

/// NumPy's code for a type, less the byte order: "f4".
std::string type_code(DType dtype) {
  constexpr std::string_view letters = "buifc";  // By DTypeKind.
  return fmt::format("{}{}", letters[static_cast<std::size_t>(kind(dtype))], itemsize(dtype));
}

/// A short piece of the file that is safe to show on a terminal.
std::string excerpt(std::string_view text) {
  const auto unprintable = [](char c) { return c < ' ' || c > '~'; };
  std::string shown(text.substr(0, 24));
  std::ranges::replace_if(shown, unprintable, '?');
  return shown;
}

[[noreturn]] void reject_type(std::string_view code) {
  const char* contents = "an unknown type";
  if (code.starts_with('O')) contents = "pickled Python objects";
  if (code.starts_with('S') || code.starts_with('U')) contents = "strings";
  if (code.starts_with('M') || code.starts_with('m')) contents = "dates or durations";
  if (code.starts_with('V')) contents = "raw bytes";
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") contents = "long doubles";
  fail<FileError>("it holds {} ('{}'); convert it to a plain numeric type with NumPy's astype", contents,
                  excerpt(code));
}

/// Reads the few Python literals that a header holds.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  NpyHeader header() {
    constexpr std::array<std::string_view, 3> keys{"descr", "fortran_order", "shape"};
    std::array<bool, keys.size()> seen{};
    NpyHeader header;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      const auto index = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
      if (index == keys.size()) fail<FileError>("its header has the unknown key '{}'", excerpt(key));
      if (std::exchange(seen[index], true)) fail<FileError>("its header has '{}' twice", key);
      require(":");
      if (key == "descr") type(header);
      if (key == "fortran_order") header.fortran_order = boolean();
      if (key == "shape") sequence("(", ")", [&] { header.shape.push_back(size()); });
    });
    skip_spaces();
    if (!rest_.empty()) damaged("the end");
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (!seen[index]) fail<FileError>("its header lacks '{}'", keys[index]);
    }
    return header;
  }

 private:
  [[noreturn]] void damaged(std::string_view wanted) const {
    fail<FileError>("its header is damaged: expected {} at \"{}\"", wanted, excerpt(rest_));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) damaged(fmt::format("'{}'", token));
  }

  /// Items between commas; the last may have one too.
  template <class Item>
  void sequence(std::string_view open, std::string_view close, const Item& item) {
    require(open);
    while (!accept(close)) {
      item();
      if (accept(close)) return;
      require(",");
    }
  }

  std::string_view string() {
    accept("u");  // Python 2's mark for Unicode.
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) damaged("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) damaged("True or False");
    return false;
  }

  std::int64_t size() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) fail<FileError>("its shape is too large: {}...", excerpt(rest_));
    if (error != std::errc{}) damaged("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's mark for a long integer.
    return value;
  }

  void type(NpyHeader& header) {
    if (accept("[")) fail<FileError>("it holds a structured type; save each field as an array of its own");
    std::string_view code = string();
    header.swapped = code.starts_with(foreign_order);
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    for (int index = 0; index < dtype_count; ++index) {
      header.dtype = static_cast<DType>(index);
      if (header.dtype != bfloat16 && code == type_code(header.dtype)) return;
    }
    reject_type(code);
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  NpyHeader header = Parser(text).header();
  try {
    check_shape("its header", header.shape);
  } catch (const ValueError& error) {
    throw FileError(error.what());
  }
  return header;
}

std::string format_npy_header(DType dtype, const Shape& shape) {
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                     itemsize(dtype) == 1 ? '|' : host_order, type_code(dtype), describe(shape));
}

}  // namespace isobit::io
