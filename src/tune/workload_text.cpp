#include "tune/workload_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/check.hpp"

namespace isobit::tune {

std::span<const Field> fields_of(std::string_view kind) {
  static constexpr auto of_convolution = std::to_array<Field>({{"layout", "nchw"},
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
                                                               {"groups", "1"}});
  static constexpr auto of_product =
      std::to_array<Field>({{"batch", "1"}, {"m"}, {"n"}, {"k"}, {"transpose_a", "0"}, {"transpose_b", "0"}});
  static constexpr auto of_filter = std::to_array<Field>({{"n", "1"}, {"c", "1"}, {"h"}, {"w"}, {"kh"}, {"kw"}});
  constexpr std::array<std::string_view, 5> filters{"correlate", "separable_filter", "erode", "dilate",
                                                    "median_filter"};
  if (kind == "conv2d") return of_convolution;
  if (kind == "matmul") return of_product;
  if (std::ranges::count(filters, kind) == 0)
    fail<ValueError>("\"{}\" is no kind of workload; there are conv2d, matmul, {}", kind.substr(0, 40),
                     fmt::join(filters, ", "));
  return of_filter;
}

std::string workload_text(std::string_view kind, DType dtype, std::span<const std::int64_t> numbers) {
  std::string text;
  text.reserve(160);
  text.append(kind).append(" dtype=").append(name(dtype));
  auto next = numbers.begin();
  for (const Field& field : fields_of(kind)) {
    (text += ' ').append(field.name);
    for (std::size_t part = 0; part < field.parts; ++part, ++next) {
      text += part == 0 ? '=' : ',';
      text += field.name != "layout" ? std::to_string(*next) : *next != 0 ? "nhwc" : "nchw";
    }
  }
  return text;
}

}  // namespace isobit::tune
