#include <fmt/format.h>

#include <unordered_map>

#include "core/check.hpp"
#include "onnx/call.hpp"

namespace isobit::onnx {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 29;
/// Of nodes and their operands, once functions are expanded. A few that call each other could otherwise make billions.
constexpr std::int64_t most_parts = 4'000'000;

/// The names that a graph or a function sees.
struct Scope {
  const proto::Opsets& opsets;
  const proto::Attributes& arguments;  ///< Of the function that it is, or lies in.
  const Scope* enclosing;
  int depth;
  std::unordered_map<std::string, int> slots = {};
};

/// Calls `visit` with each slot that a step reads, itself or in its bodies.
template <class Visit>
void for_each_read(const Step& step, const Visit& visit) {
  for (const int slot : step.inputs) visit(slot);
  for (const auto& [name, body] : step.bodies) {
    for (const Step& inner : body->steps) for_each_read(inner, visit);
    for (const int slot : body->outputs) visit(slot);
  }
}

void plan_releases(Program& program) {
  std::unordered_map<int, std::size_t> last_uses;
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    for_each_read(program.steps[i], [&](int slot) {
      if (const auto own = last_uses.find(slot); own != last_uses.end()) own->second = i;
    });
    for (const int slot : program.steps[i].outputs) last_uses[slot] = i;
  }
  last_uses.erase(no_slot);
  for (const int slot : program.outputs) last_uses.erase(slot);
  for (const auto& [slot, step] : last_uses) program.steps[step].released.push_back(slot);
}

class Resolver {
 public:
  explicit Resolver(const proto::File& file) : file_(file), lacking_(file.lacking) {}

  Resolved model() {
    const proto::Attributes none;
    Scope scope{file_.opsets, none, nullptr, 0};
    Resolved resolved{graph(file_.graph, scope), {}, 0};
    if (!lacking_.empty()) fail<ValueError>("the model needs what isobit lacks: {}", fmt::join(lacking_, ", "));
    for (const TensorInfo& input : file_.graph.inputs) resolved.slots_by_name[input.name] = scope.slots[input.name];
    for (const auto& [name, tensor] : file_.graph.initializers) resolved.slots_by_name[name] = scope.slots[name];
    resolved.slots = slots_;
    return resolved;
  }

 private:
  void spend(std::size_t parts) {
    parts_ += static_cast<std::int64_t>(parts);
    if (parts_ > most_parts) fail<FileError>("it has more than {} nodes and operands", most_parts);
  }

  int bind(const std::string& name, int slot, Scope& scope) {
    if (name.empty()) return no_slot;
    if (!scope.slots.emplace(name, slot).second) fail<FileError>("\"{}\" is defined twice", name);
    return slot;
  }

  int find(const std::string& name, const Scope& innermost) const {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->enclosing) {
      if (const auto found = scope->slots.find(name); found != scope->slots.end()) return found->second;
    }
    if (!name.empty() && lacking_.empty())
      fail<FileError>("\"{}\" is read before anything defines it; ONNX wants the nodes in topological order", name);
    return no_slot;
  }

  Program graph(const proto::Graph& given, Scope& scope) {
    spend(1 + given.inputs.size() + given.initializers.size() + given.outputs.size());
    Program program;
    for (const TensorInfo& input : given.inputs) program.inputs.push_back(bind(input.name, slots_++, scope));
    for (const auto& [name, tensor] : given.initializers) {
      // An initializer that is also an input is that input's default.
      program.constants.emplace_back(scope.slots.try_emplace(name, slots_++).first->second, tensor);
    }
    add_nodes(given.nodes, scope, program);
    for (const TensorInfo& output : given.outputs) program.outputs.push_back(find(output.name, scope));
    program.output_types = given.outputs;
    plan_releases(program);
    return program;
  }

  void add_nodes(const std::vector<proto::Node>& nodes, Scope& scope, Program& program) {
    if (scope.depth > proto::most_depth)
      fail<FileError>("its functions and graphs are nested more than {} deep", proto::most_depth);
    for (const proto::Node& node : nodes) {
      spend(1 + node.inputs.size() + node.outputs.size() + node.attributes.size() + node.name.size() / 64);
      proto::Attributes attributes;
      for (const auto& [name, value] : node.attributes) {
        const auto* reference = std::get_if<proto::Reference>(&value);
        if (reference == nullptr || scope.arguments.contains(reference->name))
          attributes[name] = copied(reference == nullptr ? value : scope.arguments.at(reference->name));
      }
      const auto function = file_.functions.find(node.callee);
      if (function != file_.functions.end()) {
        expand(node, function->second, std::move(attributes), scope, program);
      } else {
        program.steps.push_back(step(node, std::move(attributes), scope));
      }
    }
  }

  proto::Attribute copied(const proto::Attribute& attribute) {
    std::visit(
        [&]<class It>(const It& it) {
          if constexpr (std::is_same_v<It, std::vector<std::string>>) {
            for (const std::string& text : it) spend(1 + text.size() / 64);
          } else if constexpr (requires { it.size(); }) {
            spend(it.size() / 8);
          }
        },
        attribute);
    return attribute;
  }

  void expand(const proto::Node& node, const proto::Function& function, proto::Attributes arguments, Scope& scope,
              Program& program) {
    if (node.inputs.size() > function.inputs.size() || node.outputs.size() > function.outputs.size())
      fail<FileError>("the function {} is called with too many operands", node.callee.name);
    spend(function.inputs.size() + function.defaults.size());
    for (const auto& [name, value] : function.defaults) arguments.try_emplace(name, copied(value));
    Scope inner{function.opsets, arguments, nullptr, scope.depth + 1};
    for (std::size_t i = 0; i < function.inputs.size(); ++i)
      bind(function.inputs[i], i < node.inputs.size() ? find(node.inputs[i], scope) : no_slot, inner);
    add_nodes(function.nodes, inner, program);
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      bind(node.outputs[i], find(function.outputs[i], inner), scope);
  }

  Step step(const proto::Node& node, proto::Attributes attributes, Scope& scope) {
    const auto& [domain, type, overload] = node.callee;
    const auto opset = scope.opsets.find(domain);
    Step step{domain.empty() ? find_operator(type) : nullptr, node.name,
              opset == scope.opsets.end() ? 0 : opset->second};
    if (step.what == nullptr) {
      lacking_.insert(fmt::format("the operator {}{}{}", domain, domain.empty() ? "" : ".", type));
    } else if (step.opset < oldest_opset || step.opset > newest_opset) {
      lacking_.insert(fmt::format("opset {} (it has {} to {})", step.opset, oldest_opset, newest_opset));
    }
    for (const auto& [name, value] : attributes) {
      if (step.what != nullptr && !step.what->takes(name)) lacking_.insert(fmt::format("{} with {}", type, name));
      const auto* number = std::get_if<std::int64_t>(&value);
      const bool is_type = name == "to" || name == "dtype" || name == "output_dtype" || name == "output_datatype";
      if (is_type && number != nullptr && *number != 0 && !type_of(*number)) lacking_.insert(lacking_type(*number));
      if (const auto* body = std::get_if<std::shared_ptr<const proto::Graph>>(&value)) {
        Scope inner{scope.opsets, scope.arguments, &scope, scope.depth + 1};
        step.bodies[name] = std::make_shared<const Program>(graph(**body, inner));
      }
    }
    std::erase_if(attributes, [&](const auto& it) { return step.bodies.contains(it.first); });
    step.attributes = std::move(attributes);
    for (const std::string& name : node.inputs) step.inputs.push_back(find(name, scope));
    for (const std::string& name : node.outputs) step.outputs.push_back(bind(name, slots_++, scope));
    return step;
  }

  const proto::File& file_;
  std::set<std::string> lacking_;
  int slots_ = 0;
  std::int64_t parts_ = 0;
};

}  // namespace

Resolved resolve(const proto::File& file) { return Resolver(file).model(); }

}  // namespace isobit::onnx
