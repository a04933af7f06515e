// A safetensors file is the length of a header, in 8 bytes, the header, and packed little-endian elements. The header
// is a JSON object that gives each array's type, shape and range of bytes. The ranges cover the rest of the file
// exactly.
#include "io/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include <isobit/creation.hpp>

#include "core/shape.hpp"
#include "core/types.hpp"
#include "io/npy.hpp"

namespace isobit {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::uint64_t longest_tensor_header = 100'000'000;  // The format's own limit.
constexpr std::array<std::pair<std::string_view, DType>, 14> tensor_types{{{"BOOL", bool_},
                                                                           {"I8", int8},
                                                                           {"I16", int16},
                                                                           {"I32", int32},
                                                                           {"I64", int64},
                                                                           {"U8", uint8},
                                                                           {"U16", uint16},
                                                                           {"U32", uint32},
                                                                           {"U64", uint64},
                                                                           {"F16", float16},
                                                                           {"BF16", bfloat16},
                                                                           {"F32", float32},
                                                                           {"F64", float64},
                                                                           {"C64", complex64}}};

struct Tensor {
  std::string name;
  std::string type;
  std::optional<DType> dtype;  ///< Nothing if isobit lacks the type.
  Shape shape;
  std::uint64_t begin;
  std::uint64_t end;
};

Json read_tensor_header(io::InputFile& file) {
  const std::string start = file.peek(0, 16);
  if (start.starts_with("version https:"))
    fail<FileError>("it is a Git LFS pointer, not the file that it points to; run git lfs vjp");
  if (start.size() < 10 || std::string_view("{ \t\r\n").find(start[8]) == std::string_view::npos) {
    fail<FileError>("{}", start.empty() ? "it is empty"
                          : start.starts_with("PK")
                              ? "it is a zip archive, as .npz files and PyTorch's checkpoints are"
                              : "it is not a safetensors file: no JSON header follows its first 8 bytes");
  }
  std::uint64_t length = 0;
  file.read(reinterpret_cast<char*>(&length), sizeof length);
  if (length > longest_tensor_header)
    fail<FileError>("its header claims {} bytes, and may have {}", length, longest_tensor_header);
  if (length > file.remaining()) fail<FileError>("it is truncated: it ends inside its header");
  const std::string text = file.read_up_to(length);
  std::set<std::string> names;
  // This pass keeps nothing: with a callback, the parser looks through all that it has kept after each object.
  std::ignore = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 3) fail<FileError>("its header is nested too deeply");
    if (depth == 1 && event == Json::parse_event_t::key && !names.insert(value.get<std::string>()).second)
      fail<FileError>("it has two arrays called {}", value.dump());
    return false;
  });
  Json header = Json::parse(text);
  if (!header.is_object()) fail<FileError>("its header is no JSON object");
  return header;
}

std::vector<std::int64_t> counts_of(const Json& list) {
  const auto is_count = [](const Json& item) { return item.is_number_unsigned() && item.get<std::int64_t>() >= 0; };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count))
    fail<ValueError>("its shape and offsets must be lists of whole numbers");
  return list.get<std::vector<std::int64_t>>();
}

Tensor read_tensor(const std::string& name, const Json& entry) try {
  const auto type = entry.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(tensor_types, type, [](const auto& row) { return row.first; });
  const std::optional<DType> dtype = known == tensor_types.end() ? std::nullopt : std::optional(known->second);
  const Shape shape = counts_of(entry.at("shape"));
  const std::vector<std::int64_t> range = counts_of(entry.at("data_offsets"));
  check_shape("its shape", shape);
  if (range.size() != 2 || range[1] < range[0] ||
      (dtype && !std::cmp_equal(range[1] - range[0], element_count(shape) * itemsize(*dtype))))
    fail<ValueError>("its offsets do not span {} of shape {}", type, describe(shape));
  return {name, type, dtype, shape, static_cast<std::uint64_t>(range[0]), static_cast<std::uint64_t>(range[1])};
} catch (const ValueError& error) {
  fail<FileError>("its array \"{}\": {}", name, error.what());
}

Metadata metadata_of(const Json& header) {
  const Json metadata = header.value(std::string(metadata_key), Json());
  return metadata.is_null() ? Metadata() : metadata.get<Metadata>();
}

/// In the order of their bytes.
std::vector<Tensor> read_tensors(const Json& header, const io::InputFile& file) {
  std::vector<Tensor> tensors;
  for (const auto& entry : header.items()) {
    if (entry.key() != metadata_key) tensors.push_back(read_tensor(entry.key(), entry.value()));
  }
  std::ranges::sort(tensors, {}, [](const Tensor& tensor) { return std::pair(tensor.begin, tensor.end); });
  std::uint64_t end = 0;
  for (const Tensor& tensor : tensors) {
    if (std::exchange(end, tensor.end) != tensor.begin)
      fail<FileError>("its array \"{}\" overlaps another, or follows a gap", tensor.name);
  }
  if (end != file.remaining())
    fail<FileError>("it is {}: its arrays take {} bytes, and {} follow the header",
                    end > file.remaining() ? "truncated" : "longer than its header says", end, file.remaining());
  return tensors;
}

/// Throws if one that is wanted is missing, or has a type that isobit lacks.
void check_wanted(const std::vector<Tensor>& tensors, const LoadOptions& options) {
  std::vector<std::string> present;
  std::vector<std::string> readable;
  for (const Tensor& tensor : tensors) {
    present.push_back(tensor.name);
    if (tensor.dtype) readable.push_back(tensor.name);
  }
  io::check_present(options, present);
  for (const Tensor& tensor : tensors) {
    if (!tensor.dtype && io::is_wanted(options, tensor.name))
      fail<FileError>("its array \"{}\": isobit has no type {:.20}{}", tensor.name, tensor.type,
                      io::how_to_read(readable));
  }
}

template <class Read>
auto reading(std::string_view function, const std::string& path, Read read) try {
  io::InputFile file(path);
  return read(file);
} catch (const Json::exception& error) {
  io::rethrow_for(function, path, FileError(fmt::format("its header is damaged: {:.200}", error.what())));
} catch (const FileError& error) {
  io::rethrow_for(function, path, error);
}

}  // namespace

NamedArrays io::read_safetensors(std::string_view function, const std::string& path, const LoadOptions& options,
                                 const std::function<void(const Metadata&)>& inspect) {
  return reading(function, path, [&](io::InputFile& file) {
    const Json header = read_tensor_header(file);
    if (inspect) inspect(metadata_of(header));
    NamedArrays arrays;
    const std::vector<Tensor> tensors = read_tensors(header, file);
    check_wanted(tensors, options);
    for (const Tensor& tensor : tensors) {
      const std::size_t bytes = tensor.end - tensor.begin;
      if (!tensor.dtype || !is_wanted(options, tensor.name)) {
        file.skip(bytes);
        continue;
      }
      const io::HostBytes data = io::allocate(function, bytes);
      file.read(data.get(), bytes);
      if (tensor.dtype == bool_) std::replace_if(data.get(), data.get() + bytes, std::identity(), 1);
      arrays[tensor.name] = from_host(data.get(), tensor.shape, *tensor.dtype, {.device = options.device});
    }
    return arrays;
  });
}

NamedArrays load_safetensors(const std::string& path, const LoadOptions& options) {
  return io::is_shard_index(path) ? io::read_shards(path, options)
                                  : io::read_safetensors("load_safetensors", path, options, nullptr);
}

Metadata load_safetensors_metadata(const std::string& path) {
  if (io::is_shard_index(path)) return io::read_shard_metadata(path);
  return reading("load_safetensors_metadata", path,
                 [](io::InputFile& file) { return metadata_of(read_tensor_header(file)); });
}

void save_safetensors(const std::string& path, const NamedArrays& arrays, const SafetensorsOptions& options) try {
  Json header = Json::object();
  if (!options.metadata.empty()) header[std::string(metadata_key)] = options.metadata;
  std::vector<io::HostBytes> elements;
  std::vector<std::string_view> parts(2);
  std::uint64_t end = 0;
  // With the widest types first, every array is aligned for a reader that maps the file.
  std::vector<std::pair<std::string, Array>> ordered(arrays.begin(), arrays.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& entry) { return itemsize(entry.second.dtype()); });
  for (const auto& [key, x] : ordered) {
    const auto* known = std::ranges::find(tensor_types, x.dtype(), [](const auto& row) { return row.second; });
    if (known == tensor_types.end())
      fail<TypeError>("save_safetensors: the format has no type for \"{}\", of {}; use save_npz", key, name(x.dtype()));
    if (key == metadata_key) fail<ValueError>("save_safetensors: the format keeps the name \"{}\" for itself", key);
    header[key] = {{"dtype", known->first}, {"shape", x.shape()}, {"data_offsets", {end, end + x.nbytes()}}};
    end += x.nbytes();
    parts.emplace_back(elements.emplace_back(io::fetched("save_safetensors", x)).get(), x.nbytes());
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  const std::uint64_t length = text.size();
  if (length > longest_tensor_header)
    fail<ValueError>("save_safetensors: the names and the metadata may take {} bytes", longest_tensor_header);
  parts[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  parts[1] = text;
  io::replace_file(path, parts);
} catch (const Json::type_error&) {
  fail<ValueError>("save_safetensors: the names and the metadata must be UTF-8");
} catch (const FileError& error) {
  io::rethrow_for("save_safetensors", path, error);
}

}  // namespace isobit
