#include <cstring>

#include <isobit/tree.hpp>

#include "core/hash.hpp"
#include "ops/base/access.hpp"

namespace isobit {
namespace {

/// Gives every NaN among the words the bits of the default one.
template <class Word>
void make_nans_alike(std::string& bytes, Word infinity) {
  const Word quiet = infinity | static_cast<Word>(infinity >> 1);
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (static_cast<Word>(word << 1) > static_cast<Word>(infinity << 1)) std::memcpy(&bytes[at], &quiet, sizeof quiet);
  }
}

}  // namespace

std::string digest(const Array& x) try {
  std::string bytes(x.nbytes(), '\0');
  x.to_host(bytes.data(), bytes.size());
  switch (real_type(x.dtype())) {
    case float16: make_nans_alike<std::uint16_t>(bytes, 0x7C00); break;
    case bfloat16: make_nans_alike<std::uint16_t>(bytes, 0x7F80); break;
    case float32: make_nans_alike<std::uint32_t>(bytes, 0x7F800000); break;
    case float64: make_nans_alike<std::uint64_t>(bytes, 0x7FF0000000000000); break;
    case bool_:
      for (char& byte : bytes) byte = static_cast<char>(byte != 0);
      break;
    default: break;
  }
  return hash_text(fmt::format("{} {} {}", name(x.dtype()), describe(x.shape()), hash_text(bytes).hex())).hex();
} catch (const std::bad_alloc&) {
  fail<MemoryError>("digest: out of host memory for {} bytes", x.nbytes());
}

std::string digest(const NamedArrays& arrays) {
  eval(arrays);
  std::string text;
  for (const auto& [key, x] : arrays) text += fmt::format("{}:{}{}", key.size(), key, digest(x));
  return hash_text(text).hex();
}

}  // namespace isobit
