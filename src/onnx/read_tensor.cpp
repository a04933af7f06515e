#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "core/shape.hpp"
#include "core/types.hpp"
#include "io/file.hpp"
#include "onnx/fields.hpp"
#include "onnx/proto.hpp"

namespace isobit::onnx::proto {
namespace {

namespace fs = std::filesystem;
using Entries = std::map<std::string, std::string>;

std::uint64_t count_in(const Entries& entries, const std::string& key, std::uint64_t usual) {
  const auto found = entries.find(key);
  if (found == entries.end()) return usual;
  const std::string& text = found->second;
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size())
    fail<FileError>("its {} \"{}\" is no number", key, text);
  return count;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A model may come from anyone, so it must not read other files into its results.
fs::path external_file(const fs::path& model, const std::string& location) try {
  const fs::path folder = fs::absolute(model).parent_path();
  const fs::path relative = fs::path(location).lexically_normal();
  if (!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
      location.find('\0') == std::string::npos) {
    fs::path file = fs::weakly_canonical(folder / relative);
    // In a download cache, the model and its data are both links into another folder.
    if (lies_in(file, fs::canonical(folder)) || lies_in(file, fs::canonical(model).parent_path())) return file;
  }
  throw FileError("it lies outside the model's folder");
} catch (const fs::filesystem_error& error) {
  throw FileError(error.code().message(), error.code().value());
}

std::string external_bytes(Entries entries, std::uint64_t size, const Source& source) {
  if (!source.path) throw FileError("it has external data, so the model must be loaded from its file");
  try {
    io::InputFile file(external_file(*source.path, entries["location"]));
    const std::uint64_t offset = count_in(entries, "offset", 0);
    if (count_in(entries, "length", size) != size) fail<FileError>("its length is not the tensor's {} bytes", size);
    if (offset > file.remaining() || size > file.remaining() - offset) throw FileError("it is cut short");
    file.skip(offset);
    return file.read_up_to(size);
  } catch (const FileError& error) {
    throw FileError(fmt::format("its external data \"{}\": {}", entries["location"], error.what()),
                    error.error_number());
  }
}

/// The low `width` bytes of each.
template <class Number>
std::string bytes_of(const std::vector<Number>& numbers, std::size_t width) {
  std::string bytes(numbers.size() * width, '\0');
  for (std::size_t i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

std::uint64_t size_in_bytes(const Shape& shape, DType dtype) try {
  check_shape("its shape", shape);
  return element_count(shape) * itemsize(dtype);
} catch (const ValueError& error) {
  throw FileError(error.what());
}

}  // namespace

std::pair<std::string, Tensor> read_tensor(std::string_view bytes, const Source& source, File& file) {
  std::string name;
  Shape shape;
  std::int64_t type = 0;
  bool is_external = false;
  Entries entries;
  std::string_view data;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::int64_t> integers;
  for (Fields it(bytes); it.next();) {
    switch (it.tag()) {
      case 1: it.append_to(shape); break;
      case 2: type = it.number<std::int64_t>(); break;
      case 4: it.append_to(floats); break;
      case 5:
      case 7:
      case 11: it.append_to(integers); break;
      case 8: name = it.text(); break;
      case 9: data = it.bytes(); break;
      case 10: it.append_to(doubles); break;
      case 13: {
        std::array<std::string, 2> pair;
        for (Fields entry(it.bytes()); entry.next();) pair[entry.tag() == 1 ? 0 : 1] = entry.text();
        entries[pair[0]] = pair[1];
        break;
      }
      case 14: is_external = it.number<std::int64_t>() == 1; break;
      default: it.skip();
    }
  }
  const Tensor place{file.constants.size()};
  Value& value = file.constants.emplace_back();
  const std::optional<DType> dtype = type_of(type);
  if (!dtype) {
    file.lacking.insert(lacking_type(type));
    return {name, place};
  }
  try {
    const std::uint64_t size = size_in_bytes(shape, *dtype);
    std::string gathered;
    if (is_external) {
      data = gathered = external_bytes(std::move(entries), size, source);
    } else if (data.empty()) {
      data = gathered = real_type(*dtype) == float32   ? bytes_of(floats, sizeof(float))
                        : real_type(*dtype) == float64 ? bytes_of(doubles, sizeof(double))
                                                       : bytes_of(integers, itemsize(*dtype));
    }
    if (data.size() != size)
      fail<FileError>("it has {} bytes, but {}{} takes {}", data.size(), isobit::name(*dtype), describe(shape), size);
    value = constant_value(data.data(), shape, *dtype, source.device);
  } catch (const FileError& error) {
    throw FileError(fmt::format("the tensor \"{}\": {}", name, error.what()), error.error_number());
  }
  return {name, place};
}

}  // namespace isobit::onnx::proto
