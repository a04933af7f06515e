// NIST's Matrix Market text: a banner, comments, the sizes, and then a line for each entry.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include <isobit/isobit.hpp>

#include "io/file.hpp"
#include "ops/base/common.hpp"
#include "sparse/pattern.hpp"

namespace isobit::sparse {
namespace {

enum class Field : std::uint8_t { real, complex, integer, unsigned_integer, pattern, double_real };
enum class Symmetry : std::uint8_t { general, symmetric, skew, hermitian };

constexpr std::array<std::string_view, 6> field_names{"real",    "complex", "integer", "unsigned-integer",
                                                      "pattern", "double"};
constexpr std::array field_types{float64, complex128, int64, uint64, float64};

template <class Number>
std::optional<Number> spelt_by(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  Number value = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc() && stop == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

/// Also with Fortran's D before the exponent, or so small that it rounds to 0.
std::optional<double> loosely_spelt_by(std::string_view given) {
  std::string word(given);
  std::ranges::replace_if(
      word, [](char letter) { return letter == 'D' || letter == 'd'; }, 'e');
  if (const std::optional<double> value = spelt_by<double>(word)) return value;
  const std::optional<long double> wide = spelt_by<long double>(word);
  return wide && std::abs(*wide) < 1 ? std::optional(static_cast<double>(*wide)) : std::nullopt;
}

/// The words of a text, line by line.
class Words {
 public:
  explicit Words(std::string_view text)
      : rest_(text), line_end_(text.find('\n') == std::string_view::npos ? '\r' : '\n') {}

  /// Moves to the first line that is not blank, or else to the last.
  void start() {
    do {
      start_line();
      skip_blanks();
    } while (line_.empty() && !rest_.empty());
  }

  /// Moves on, past blank lines and comments. Returns whether there is one.
  bool find_line() {
    if (const std::string_view more = word(); !more.empty() && more[0] != '%') refuse(more, "the line's end");
    while (!rest_.empty()) {
      start_line();
      skip_blanks();
      if (!line_.empty() && line_[0] != '%') return true;
    }
    line_ = {};
    return false;
  }

  /// The position among `names` of the next word, in either case.
  template <class Enum>
  Enum choice(std::span<const std::string_view> names) {
    const std::string_view given = word();
    const auto lowered = [](char letter) { return letter | 0x20; };
    const auto found = std::ranges::find_if(
        names, [&](std::string_view it) { return std::ranges::equal(it, given, {}, lowered, lowered); });
    if (found == names.end()) refuse(given, fmt::format("{}", fmt::join(names, " or ")));
    return static_cast<Enum>(found - names.begin());
  }

  /// An integer may be written as a float, as by programs that print a whole table in one format.
  template <class Number>
  Number number() {
    const std::string_view given = word();
    if (const std::optional<Number> value = spelt_by<Number>(given)) return *value;
    if (const std::optional<double> value = loosely_spelt_by(given)) {
      const bool is_whole = std::abs(*value) < 0x1p53 && *value == std::trunc(*value);
      if (std::is_floating_point_v<Number> || (is_whole && (std::is_signed_v<Number> || *value >= 0)))
        return static_cast<Number>(*value);
    }
    refuse(given, fmt::format("a number that {} holds", name(dtype_of<Number>())));
  }

  std::int64_t between(std::int64_t least, std::int64_t most) {
    const auto value = number<std::int64_t>();
    if (value < least || value > most)
      refuse(std::to_string(value), fmt::format("a number from {} to {}", least, most));
    return value;
  }

 private:
  void start_line() {
    line_ = rest_.substr(0, rest_.find(line_end_));
    rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
    ++number_;
  }

  static bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }
  void skip_blanks() { line_.remove_prefix(std::ranges::find_if_not(line_, is_blank) - line_.begin()); }

  std::string_view word() {
    skip_blanks();
    const std::string_view found = line_.substr(0, std::ranges::find_if(line_, is_blank) - line_.begin());
    line_.remove_prefix(found.size());
    return found;
  }

  [[noreturn]] void refuse(std::string_view found, std::string_view wanted) const {
    fail<FileError>("line {} has \"{}\" in place of {}", number_, found.substr(0, 40), wanted);
  }

  std::string_view rest_;
  char line_end_;
  std::string_view line_;
  std::int64_t number_ = 0;
};

struct Entries {
  Field field;
  Symmetry symmetry;
  MatrixShape shape;
  std::vector<std::int64_t> rows = {};
  std::vector<std::int64_t> columns = {};
  std::vector<std::uint64_t> words = {};  ///< The values' bits.

  void read_value(Words& text) {
    if (field == Field::integer) return words.push_back(text.number<std::int64_t>());
    if (field == Field::unsigned_integer) return words.push_back(text.number<std::uint64_t>());
    for (int part = 0; part < (field == Field::complex ? 2 : 1); ++part)
      words.push_back(std::bit_cast<std::uint64_t>(field == Field::pattern ? 1.0 : text.number<double>()));
  }

  void drop_last_if_zero() {
    const auto first = words.end() - (field == Field::complex ? 2 : 1);
    const bool has_sign_bit = field <= Field::complex;
    if (std::any_of(first, words.end(), [&](std::uint64_t word) { return (has_sign_bit ? word << 1 : word) != 0; }))
      return;
    words.erase(first, words.end());
    rows.pop_back();
    columns.pop_back();
  }
};

Entries parsed(std::string_view contents) {
  using Names = std::initializer_list<std::string_view>;
  if (contents.starts_with("\x1F\x8B")) throw FileError("it is compressed; unpack it with gunzip");
  if (contents.starts_with("BZh")) throw FileError("it is compressed; unpack it with bunzip2");
  if (contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF"))
    throw FileError("it is UTF-16; save it as UTF-8");
  if (contents.starts_with("\xEF\xBB\xBF")) contents.remove_prefix(3);
  Words text(contents);
  text.start();
  text.choice<int>(Names{"%%MatrixMarket", "%MatrixMarket"});
  text.choice<int>(Names{"matrix"});
  const bool is_dense = text.choice<bool>(Names{"coordinate", "array"});
  const auto field = text.choice<Field>(field_names);
  if (is_dense && field == Field::pattern) throw FileError("a pattern must have the coordinate format");
  Entries found{field == Field::double_real ? Field::real : field,
                text.choice<Symmetry>(Names{"general", "symmetric", "skew-symmetric", "hermitian"}),
                {}};
  if (!text.find_line()) throw FileError("it ends before the matrix's sizes");
  const bool is_mirrored = found.symmetry != Symmetry::general;
  const std::int64_t rows = text.between(0, INT64_MAX - 1);
  const std::int64_t columns = is_mirrored ? text.between(rows, rows) : text.between(0, INT64_MAX);
  found.shape = {rows, columns};
  check_matrix_shape("mmread", found.shape);

  // A dense file goes down each column, of a symmetric matrix from the diagonal, and of a skew one from below it.
  const std::int64_t skipped = found.symmetry == Symmetry::skew ? 1 : 0;
  const std::int64_t count = !is_dense     ? text.between(0, INT64_MAX)
                             : is_mirrored ? rows * (rows - 1) / 2 + (1 - skipped) * rows
                                           : rows * columns;
  for (std::int64_t entry = 0, row = skipped, column = 0; entry < count; ++entry) {
    if (!text.find_line()) fail<FileError>("it ends after {} of its {} entries", entry, count);
    found.rows.push_back(is_dense ? row : text.between(1, rows) - 1);
    found.columns.push_back(is_dense ? column : text.between(1, columns) - 1);
    found.read_value(text);
    if (is_dense) found.drop_last_if_zero();
    if (++row == rows) {
      ++column;
      row = is_mirrored ? column + skipped : 0;
    }
  }
  if (text.find_line()) fail<FileError>("it has more than the {} entries that it declares", count);
  return found;
}

}  // namespace

CsrArray mmread(const std::string& path, const CreateOptions& options) try {
  const Entries found = [&] {
    io::InputFile file(path);
    return parsed(file.read_up_to(file.remaining()));
  }();
  const DType own = field_types[static_cast<int>(found.field)];
  const Shape shape{std::ssize(found.rows)};
  // The device may have no float64.
  const CreateOptions on_host{.device = "cpu"};
  Array data = from_host(found.words.data(), shape, own, on_host);
  Array rows = from_host(found.rows.data(), shape, int64, on_host);
  Array columns = from_host(found.columns.data(), shape, int64, on_host);
  if (found.symmetry != Symmetry::general) {
    const Array is_off = rows != columns;
    const Array mirrored = found.symmetry == Symmetry::skew        ? -data
                           : found.symmetry == Symmetry::hermitian ? conj(data)
                                                                   : data;
    std::tie(data, rows, columns) = std::tuple(concat({data, mirrored.at(is_off)}), concat({rows, columns.at(is_off)}),
                                               concat({columns, rows.at(is_off)}));
  }
  const CsrArray matrix = from_coordinates(data, rows, columns, found.shape);
  return matrix.with_data(astype(matrix.data(), options.dtype.value_or(own)))
      .to(options.device.value_or(default_device()));
} catch (const FileError& error) {
  io::rethrow_for("mmread", path, error);
}

void mmwrite(const std::string& path, const CsrArray& a) try {
  const DType dtype = a.data().dtype();
  const Field field = is_complex(dtype)    ? Field::complex
                      : is_floating(dtype) ? Field::real
                      : dtype == uint64    ? Field::unsigned_integer
                                           : Field::integer;
  const int parts = field == Field::complex ? 2 : 1;
  std::vector<std::uint64_t> words(a.nnz() * parts);
  astype(a.data().to("cpu"), field_types[static_cast<int>(field)]).to_host(words.data(), 8 * words.size());
  const auto rows = a.row_indices().to_vector<std::int64_t>();
  const auto columns = a.indices().to_vector<std::int64_t>();
  std::string text = fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n",
                                 field_names[static_cast<int>(field)], a.shape()[0], a.shape()[1], a.nnz());
  const auto out = std::back_inserter(text);
  for (std::size_t entry = 0; entry < rows.size(); ++entry) {
    fmt::format_to(out, "{} {}", rows[entry] + 1, columns[entry] + 1);
    for (const std::uint64_t word : std::span(words).subspan(entry * parts, parts)) {
      field <= Field::complex   ? fmt::format_to(out, " {}", std::bit_cast<double>(word))
      : field == Field::integer ? fmt::format_to(out, " {}", static_cast<std::int64_t>(word))
                                : fmt::format_to(out, " {}", word);
    }
    text += '\n';
  }
  io::replace_file(path, {text});
} catch (const FileError& error) {
  io::rethrow_for("mmwrite", path, error);
}

}  // namespace isobit::sparse
