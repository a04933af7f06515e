// The cases are the fields' numbers in onnx.proto.
#include "onnx/fields.hpp"
#include "onnx/proto.hpp"

namespace isobit::onnx::proto {
namespace {

std::string domain_of(std::string name) { return name == "ai.onnx" ? std::string() : std::move(name); }

void add_opset(std::string_view bytes, Opsets& opsets) {
  std::string domain;
  std::int64_t version = 0;
  for (Fields it(bytes); it.next();) {
    switch (it.tag()) {
      case 1: domain = domain_of(it.text()); break;
      case 2: version = it.number<std::int64_t>(); break;
      default: it.skip();
    }
  }
  opsets[domain] = version;
}

Dimension read_dimension(std::string_view bytes) {
  Dimension dimension = std::string();
  for (Fields it(bytes); it.next();) {
    switch (it.tag()) {
      // Some exporters write -1 for a size that varies.
      case 1:
        if (const auto size = it.number<std::int64_t>(); size >= 0) dimension = size;
        break;
      case 2: dimension = it.text(); break;
      default: it.skip();
    }
  }
  return dimension;
}

class Reader {
 public:
  explicit Reader(const Source& source) : source_(source) {}

  File model(std::string_view bytes) {
    bool has_graph = false;
    for (Fields it(bytes); it.next();) {
      has_graph = has_graph || it.tag() == 7;
      switch (it.tag()) {
        case 7: file_.graph = graph(it.bytes(), 0); break;
        case 8: add_opset(it.bytes(), file_.opsets); break;
        case 25: add_function(it.bytes()); break;
        default: it.skip();
      }
    }
    if (!has_graph) throw FileError("it is no ONNX model: it has no graph");
    return std::move(file_);
  }

 private:
  void add_function(std::string_view bytes) {
    Callee callee;
    Function function;
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: callee.name = it.text(); break;
        case 4: function.inputs.push_back(it.text()); break;
        case 5: function.outputs.push_back(it.text()); break;
        case 7: function.nodes.push_back(node(it.bytes(), 0)); break;
        case 9: add_opset(it.bytes(), function.opsets); break;
        case 10: callee.domain = domain_of(it.text()); break;
        case 11: function.defaults.insert(attribute(it.bytes(), 0)); break;
        case 13: callee.overload = it.text(); break;
        default: it.skip();
      }
    }
    file_.functions[callee] = std::move(function);
  }

  Graph graph(std::string_view bytes, int depth) {
    if (depth > most_depth) fail<FileError>("its graphs are nested more than {} deep", most_depth);
    Graph graph;
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: graph.nodes.push_back(node(it.bytes(), depth)); break;
        case 5: graph.initializers.insert(read_tensor(it.bytes(), source_, file_)); break;
        case 11: graph.inputs.push_back(info(it.bytes())); break;
        case 12: graph.outputs.push_back(info(it.bytes())); break;
        case 15: file_.lacking.insert("sparse tensors"); [[fallthrough]];
        default: it.skip();
      }
    }
    return graph;
  }

  Node node(std::string_view bytes, int depth) {
    Node node;
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: node.inputs.push_back(it.text()); break;
        case 2: node.outputs.push_back(it.text()); break;
        case 3: node.name = it.text(); break;
        case 4: node.callee.name = it.text(); break;
        case 5: node.attributes.insert(attribute(it.bytes(), depth)); break;
        case 7: node.callee.domain = domain_of(it.text()); break;
        case 8: node.callee.overload = it.text(); break;
        default: it.skip();
      }
    }
    return node;
  }

  std::pair<std::string, Attribute> attribute(std::string_view bytes, int depth) {
    std::string name;
    std::string reference;
    std::int64_t type = 0;
    std::int64_t integer = 0;
    double number = 0;
    std::string text;
    std::vector<float> floats;
    std::vector<std::int64_t> integers;
    std::vector<std::string> texts;
    Attribute other;
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: name = it.text(); break;
        case 2: number = it.number<float>(); break;
        case 3: integer = it.number<std::int64_t>(); break;
        case 4: text = it.text(); break;
        case 5: other = read_tensor(it.bytes(), source_, file_).second; break;
        case 6: other = std::make_shared<const Graph>(graph(it.bytes(), depth + 1)); break;
        case 7: it.append_to(floats); break;
        case 8: it.append_to(integers); break;
        case 9: texts.push_back(it.text()); break;
        case 20: type = it.number<std::int64_t>(); break;
        case 21: reference = it.text(); break;
        default: it.skip();
      }
    }
    if (!reference.empty()) return {name, Reference{reference}};
    switch (type) {
      case 1: return {name, number};
      case 2: return {name, integer};
      case 3: return {name, text};
      case 6: return {name, std::vector<double>(floats.begin(), floats.end())};
      case 7: return {name, integers};
      case 8: return {name, texts};
      default: return {name, other};
    }
  }

  TensorInfo info(std::string_view bytes) {
    TensorInfo info;
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: info.name = it.text(); break;
        case 2: add_type(it.bytes(), info); break;
        default: it.skip();
      }
    }
    return info;
  }

  void add_type(std::string_view bytes, TensorInfo& info) {
    for (Fields it(bytes); it.next();) {
      switch (it.tag()) {
        case 1: add_tensor_type(it.bytes(), info); continue;
        case 4: file_.lacking.insert("sequences"); break;
        case 5: file_.lacking.insert("maps"); break;
        case 7: file_.lacking.insert("opaque values"); break;
        case 8: file_.lacking.insert("sparse tensors"); break;
        case 9: file_.lacking.insert("optional values"); break;
        default: break;
      }
      it.skip();
    }
  }

  void add_tensor_type(std::string_view bytes, TensorInfo& info) {
    for (Fields it(bytes); it.next();) {
      if (it.tag() == 1) {
        const auto number = it.number<std::int64_t>();
        info.dtype = type_of(number);
        if (!info.dtype && number != 0) file_.lacking.insert(lacking_type(number));
      } else if (it.tag() == 2) {
        std::vector<Dimension>& shape = info.shape.emplace();
        for (Fields axis(it.bytes()); axis.next();) shape.push_back(read_dimension(axis.bytes()));
      } else {
        it.skip();
      }
    }
  }

  const Source& source_;
  File file_;
};

}  // namespace

File read(std::string_view bytes, const Source& source) try {
  if (bytes.starts_with("version https://git-lfs")) throw FileError("it is a Git LFS pointer; run git lfs pull");
  return Reader(source).model(bytes);
} catch (const protozero::end_of_buffer_exception&) {
  throw FileError("it is cut short, or no ONNX model");
} catch (const protozero::exception&) {
  throw FileError("it is damaged, or no ONNX model");
}

}  // namespace isobit::onnx::proto
