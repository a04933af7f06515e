// The layout of NumPy's `str(x)`: nested brackets, wrapped lines, and only the edges of a large array.
#include <ostream>
#include <utility>

#include <isobit/array.hpp>
#include <isobit/manipulation.hpp>

#include "io/element_text.hpp"
#include "ops/base/common.hpp"

namespace isobit {
namespace {

constexpr std::int64_t most_elements = 1000;
constexpr std::int64_t edge = 3;
constexpr std::size_t line_width = 75;

bool is_abridged(const Array& x, int axis) { return x.size() > most_elements && x.shape(axis) > 2 * edge; }

/// The elements that are shown, in row-major order. No others are read.
std::vector<Scalar> shown_elements(const Array& x) {
  Array shown = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!is_abridged(x, axis)) continue;
    shown =
        concat({ops::along(shown, axis, slice(0, edge)), ops::along(shown, axis, slice(-edge, none))}, {.axis = axis});
  }
  std::vector<std::byte> bytes(shown.nbytes());
  shown.to_host(bytes.data(), bytes.size());
  std::vector<Scalar> elements;
  for (std::size_t at = 0; at < bytes.size(); at += itemsize(x.dtype())) elements.emplace_back(&bytes[at], x.dtype());
  return elements;
}

class TextLayout {
 public:
  TextLayout(const Array& x, std::vector<std::string> words) : x_(x), words_(std::move(words)) { write_axis(0); }

  const std::string& text() const { return text_; }

 private:
  void write_axis(int axis) {
    const bool abridged = is_abridged(x_, axis);
    const bool innermost = axis == x_.ndim() - 1;
    text_ += '[';
    for (std::int64_t i = 0; i < (abridged ? 2 * edge + 1 : x_.shape(axis)); ++i) {
      const bool is_gap = abridged && i == edge;
      if (innermost) {
        const std::string word = is_gap ? "..." : words_[next_word_++];
        if (i > 0) separate_from(word);
        text_ += word;
        continue;
      }
      if (i > 0) text_.append(x_.ndim() - 1 - axis, '\n').append(axis + 1, ' ');
      if (is_gap) {
        text_ += "...";
      } else {
        write_axis(axis + 1);
      }
    }
    text_ += ']';
  }

  /// Writes a space, or breaks the line if `word` would leave no room for the closing brackets.
  void separate_from(const std::string& word) {
    const auto brackets = static_cast<std::size_t>(x_.ndim());
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (column + 1 + word.size() + brackets <= line_width) {
      text_ += ' ';
    } else {
      text_.erase(text_.find_last_not_of(' ') + 1).append(1, '\n').append(brackets, ' ');
    }
  }

  const Array& x_;
  std::vector<std::string> words_;
  std::size_t next_word_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Array& x) {
  const std::vector<Scalar> elements = shown_elements(x);
  if (elements.empty()) return "[]";
  if (x.ndim() == 0) return io::scalar_text(elements.front());
  return TextLayout(x, io::aligned_texts(elements)).text();
}

std::ostream& operator<<(std::ostream& out, const Array& x) { return out << to_string(x); }

}  // namespace isobit
