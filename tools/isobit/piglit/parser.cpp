#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>

#include "piglit/program.hpp"

namespace tool::piglit {
namespace {

using Word = std::string_view;
using Words = std::span<const Word>;

constexpr std::size_t most_bytes = std::size_t{1} << 28;  // In the buffers of one test.
constexpr double most_work_items = 1 << 28;
constexpr double largest_work_group = 1 << 16;
constexpr Word blanks = " \t\f\v";

Word trim(Word text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes and returns what comes before the first of `separators`, and removes that too.
Word take(Word& text, Word separators) {
  const Word taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::vector<Word> split(Word text) {
  std::vector<Word> words;
  while (!(text = trim(text)).empty()) words.push_back(take(text, blanks));
  return words;
}

bool is_one_of(Word word, std::initializer_list<Word> choices) { return std::ranges::count(choices, word) != 0; }

bool is_null(Word word) { return is_one_of(word, {"NULL", "null"}); }

std::string quote(Word word) {
  constexpr std::size_t longest = 60;
  return fmt::format(R"("{}{}")", word.substr(0, longest), word.size() > longest ? "..." : "");
}

double product(const std::vector<std::int64_t>& sizes) {
  double all = 1;
  for (const std::int64_t size : sizes) all *= static_cast<double>(size);
  return all;
}

class Parser {
 public:
  Program parse(const std::string& text) {
    const std::size_t start = text.find("/*!");
    if (start == std::string::npos) refuse("there are no settings; put them between /*! and !*/");
    line_ += static_cast<int>(std::count(text.data(), text.data() + start, '\n'));
    const int first_line = line_;
    const std::size_t end = text.find("!*/", start + 3);
    if (end == std::string::npos) refuse("this /*! is not closed by !*/");
    read_lines(Word(text).substr(start + 3, end - start - 3));

    line_ = first_line;
    if (!config_) refuse("there is no [config] section");
    if (unsupported_) throw Finding(*unsupported_);
    if (program_.tests.empty()) throw skipped("a file with no [test] section");
    program_.source = text;
    return std::move(program_);
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    throw Finding{Verdict::malformed, line_, fmt::format(cause, std::forward<Args>(args)...)};
  }

  Finding skipped(Word feature) const { return {Verdict::skip, line_, fmt::format("{} is not supported", feature)}; }

  void read_lines(Word text) {
    for (int next = line_; !text.empty();) {
      line_ = next;
      std::string statement;
      for (bool continued = true; continued; ++next) {
        Word line = take(text, "\n");
        line = take(line, "#");
        continued = trim(line).ends_with('\\');
        statement += continued ? line.substr(0, line.rfind('\\')) : line;
      }
      if (!trim(statement).empty()) read_statement(trim(statement));
    }
    finish_test();
  }

  void read_statement(Word text) {
    if (text.starts_with('[') && text.ends_with(']')) return open_section(trim(text.substr(1, text.size() - 2)));
    if (text.find(':') == Word::npos) refuse("expected [section] or key: value, not {}", quote(text));
    const Word key = trim(take(text, ":"));
    const Word value = trim(text);
    if (!config_) refuse("{} comes before [config]", quote(key));
    if (value.empty()) refuse("{} has no value", quote(key));
    const bool known = test_ ? set_in_test(key, value) : set_in_config(key, value);
    if (!known) refuse("{} is not a key of [{}]", quote(key), test_ ? "test" : "config");
  }

  void open_section(Word section) {
    if (section == "config") {
      if (config_) refuse("there is already a [config] section");
      config_.emplace();
      return;
    }
    if (section != "test") refuse("the section {} is neither [config] nor [test]", quote(section));
    if (!config_) refuse("[test] comes before [config]");
    const int line = line_;
    finish_test();
    test_ = config_;
    test_->line = line;
    test_->name = fmt::format("test {}", program_.tests.size() + 1);
  }

  bool set_in_config(Word key, Word value) {
    if (key == "build_options") {
      program_.build_options = value;
    } else if (key == "clc_version_min") {
      program_.least_version = {static_cast<int>(whole(key, value, 10, 99)), line_};
    } else if (key == "clc_version_max") {
      program_.greatest_version = static_cast<int>(whole(key, value, 10, 99));
    } else if (key == "require_device_extensions") {
      for (const Word extension : split(value)) program_.extensions.push_back({identifier(key, extension), line_});
    } else if (is_one_of(key, {"expect_build_fail", "need_image_support"})) {
      if (boolean(key, value)) unsupported_ = skipped(key);
    } else if (is_one_of(key, {"device_regex", "platform_regex", "require_platform_extensions", "program_source_file",
                               "program_binary_file"})) {
      unsupported_ = skipped(key);
    } else {
      return set_inherited(*config_, key, value);
    }
    if (program_.least_version.value > program_.greatest_version) refuse("clc_version_min is above clc_version_max");
    return true;
  }

  bool set_in_test(Word key, Word value) {
    if (!is_one_of(key, {"arg_in", "arg_out"})) return set_inherited(*test_, key, value);
    const std::vector<Word> words = split(value);
    if (words.size() < 3) refuse("{} takes an index, a type and values", key);
    const std::size_t index = whole("an argument's index", words[0], 0, 1023);
    if (is_one_of(words[1], {"image", "sampler"})) {
      test_->unsupported = skipped(fmt::format("the {} argument", words[1]));
      return true;
    }
    auto& [in, out] = test_->arguments[index];
    std::optional<Data>& data = key == "arg_in" ? in : out;
    if (data) refuse("{} {} was already given on line {}", key, index, data->line);
    data = read_data(key, Words(words).subspan(1));
    if (out && out->form != Data::Form::buffer) refuse("arg_out takes a buffer with the expected values");
    if (in && out && (in->form == Data::Form::value || in->form == Data::Form::null || in->bytes() != out->bytes())) {
      refuse("argument {} is in and out, so both must be buffers of one size", index);
    }
    return true;
  }

  bool set_inherited(Test& test, Word key, Word value) {
    if (key == "name") {
      test.name = value;
    } else if (key == "kernel_name") {
      test.kernel = is_null(value) ? "" : identifier(key, value);
    } else if (key == "expect_test_fail") {
      test.expect_failure = boolean(key, value);
    } else if (key == "dimensions") {
      test.dimensions = whole(key, value, 1, 3);
    } else if (key == "global_size") {
      test.global = sizes(key, value);
    } else if (key == "local_size") {
      test.local = is_null(value) ? std::vector<std::int64_t>{} : sizes(key, value);
    } else if (key == "global_offset") {
      test.has_offset = !is_null(value) && std::ranges::max(sizes(key, value)) != 0;
    } else {
      return false;
    }
    return true;
  }

  Data read_data(Word key, Words words) const {
    Data data{.line = line_};
    const bool is_buffer = words[0] == "buffer";
    Word declaration = words[is_buffer ? 1 : 0];
    words = words.subspan(is_buffer ? 2 : 1);
    const Word type_name = is_buffer ? take(declaration, "[") : declaration;
    const std::optional<Type> type = parse_type(type_name);
    if (!type) refuse("{} is not an OpenCL scalar or vector type", quote(type_name));
    data.type = *type;
    if (is_buffer) {
      if (!declaration.ends_with(']')) refuse("a buffer needs its size, as in {}[4]", type_name);
      declaration.remove_suffix(1);
      data.form = Data::Form::buffer;
      data.count = whole("a buffer's size", declaration, 1, most_bytes / type->bytes());
    }
    if (const auto found = std::ranges::find(words, "tolerance"); found != words.end()) {
      if (key == "arg_in") refuse("only arg_out takes a tolerance");
      data.tolerance = read_tolerance({found + 1, words.end()}, type->dtype);
      words = {words.begin(), found};
    }
    if (words.size() == 1 && (is_null(words[0]) || (is_buffer && is_one_of(words[0], {"random", "RANDOM"})))) {
      data.form = is_null(words[0]) ? Data::Form::null : Data::Form::random;
      return data;
    }
    const bool repeats = is_buffer && words.size() > 1 && is_one_of(words[0], {"repeat", "REPEAT"});
    for (const Word word : words.subspan(repeats ? 1 : 0)) {
      const std::optional<Bits> number = parse_number(word, type->dtype);
      if (!number) refuse("{} is not a value of type {}", quote(word), type_name);
      data.numbers.push_back(*number);
    }
    if (!repeats && words.size() != data.count * type->lanes) {
      refuse("{} lists {} values, but its type takes {}", key, words.size(), data.count * type->lanes);
    }
    return data;
  }

  Tolerance read_tolerance(Words words, isobit::DType dtype) const {
    const bool in_ulp = words.size() == 2 && words[1] == "ulp";
    if (words.size() != 1 && !in_ulp) refuse(R"(a tolerance is one number, with or without "ulp" after it)");
    if (in_ulp && !is_float(dtype)) refuse("a tolerance in ulp needs a float type");
    const std::optional<Bits> bits = parse_number(words[0], is_float(dtype) ? isobit::float64 : isobit::uint64);
    long double amount = NAN;
    if (bits) amount = is_float(dtype) ? to_double(*bits, isobit::float64) : static_cast<long double>(*bits);
    if (amount < 0 || !std::isfinite(amount)) refuse("{} is not a tolerance for this type", quote(words[0]));
    return {amount, in_ulp};
  }

  /// Checks what no one line can show, and blames the line of the `[test]`.
  void finish_test() {
    if (!test_) return;
    Test& test = *test_;
    line_ = test.line;
    if (test.kernel.empty()) refuse("neither this test nor [config] has a kernel_name");
    test.global.resize(test.dimensions);
    if (!test.local.empty()) test.local.resize(test.dimensions);
    if (product(test.global) == 0) refuse("global_size needs {} sizes above 0", test.dimensions);
    if (product(test.local) == 0) refuse("local_size needs {} sizes above 0", test.dimensions);
    if (product(test.local) > largest_work_group) test.unsupported = skipped("so large a local_size");
    if (test.has_offset) test.unsupported = skipped("global_offset");
    if (!test.unsupported) check_launch(test);
    program_.tests.push_back(std::move(test));
  }

  void check_launch(const Test& test) const {
    if (product(test.global) > most_work_items) refuse("global_size has more than {:.0f} work-items", most_work_items);
    for (std::size_t axis = 0; axis < test.local.size(); ++axis) {
      if (test.global[axis] % test.local[axis] != 0) refuse("local_size does not divide global_size");
    }
    std::size_t next = 0;
    std::size_t bytes = 0;
    for (const auto& [index, argument] : test.arguments) {
      if (index != next++) refuse("the test has no argument {}", next - 1);
      bytes += (argument.in ? argument.in : argument.out)->bytes();
    }
    if (bytes > most_bytes) refuse("the test's buffers take more than {} MiB", most_bytes >> 20);
  }

  std::size_t whole(Word what, Word word, std::size_t least, std::size_t most) const {
    const std::optional<Bits> number = parse_number(word, isobit::uint64);
    if (!number || *number < least || *number > most) {
      refuse("{} must be a whole number from {} to {}, not {}", what, least, most, quote(word));
    }
    return *number;
  }

  std::vector<std::int64_t> sizes(Word key, Word value) const {
    std::vector<std::int64_t> list;
    for (const Word word : split(value)) list.push_back(static_cast<std::int64_t>(whole(key, word, 0, INT32_MAX)));
    if (list.size() > 3) refuse("{} lists {} sizes; give at most 3", key, list.size());
    return list;
  }

  bool boolean(Word key, Word value) const {
    if (!is_one_of(value, {"true", "1", "false", "0"})) refuse("{} must be true or false, not {}", key, quote(value));
    return is_one_of(value, {"true", "1"});
  }

  std::string identifier(Word key, Word word) const {
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (!std::ranges::all_of(word, is_letter)) refuse("{} takes a name, not {}", key, quote(word));
    return std::string(word);
  }

  int line_ = 1;
  Program program_;
  std::optional<Test> config_;  ///< What each test starts as.
  std::optional<Test> test_;
  std::optional<Finding> unsupported_;
};

}  // namespace

Program parse(const std::string& text) { return Parser().parse(text); }

}  // namespace tool::piglit
