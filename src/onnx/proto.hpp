// The messages of onnx.proto, as far as running a model needs them.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include <isobit/onnx.hpp>

#include "onnx/value.hpp"

namespace isobit::onnx::proto {

/// How deep graphs may lie in graphs, and calls in functions.
inline constexpr int most_depth = 64;

struct Graph;

/// A place in `File::constants`.
struct Tensor {
  std::size_t number;
};

/// In a function: the caller's attribute of that name.
struct Reference {
  std::string name;
};

using Attribute =
    std::variant<std::monostate, std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                 std::vector<std::string>, Tensor, std::shared_ptr<const Graph>, Reference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// The version of each domain. ONNX's own has the empty name.
using Opsets = std::map<std::string, std::int64_t>;

/// What a node calls.
struct Callee {
  std::string domain;
  std::string name;
  std::string overload;

  auto operator<=>(const Callee&) const = default;
};

struct Node {
  Callee callee;
  std::string name;
  std::vector<std::string> inputs;  ///< An empty name leaves one out.
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, Tensor> initializers;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

struct Function {
  std::vector<Node> nodes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  Opsets opsets;
};

struct File {
  Graph graph;
  Opsets opsets;
  std::map<Callee, Function> functions;
  Values constants;
  std::set<std::string> lacking;  ///< What isobit cannot do, in words.
};

/// Where a model came from, and where its tensors go.
struct Source {
  std::optional<std::filesystem::path> path;
  Device device;
};

/// Damage is a FileError that gives the cause alone.
File read(std::string_view bytes, const Source& source);

/// Adds a TensorProto to the file's constants, and returns its name and its place.
std::pair<std::string, Tensor> read_tensor(std::string_view bytes, const Source& source, File& file);

}  // namespace isobit::onnx::proto
