#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "io/file.hpp"
#include "onnx/call.hpp"

namespace isobit::onnx {
namespace {

/// Protobuf's own limit.
constexpr std::uint64_t most_file_bytes = std::uint64_t{1} << 31;
constexpr std::size_t most_signatures = 1024;

std::string text_of(const std::vector<Dimension>& shape) {
  std::vector<std::string> axes;
  for (const Dimension& it : shape) {
    const auto* name = std::get_if<std::string>(&it);
    axes.push_back(name == nullptr ? std::to_string(std::get<std::int64_t>(it)) : name->empty() ? "?" : *name);
  }
  return fmt::format("({}{})", fmt::join(axes, ", "), axes.size() == 1 ? "," : "");
}

void check_input(const TensorInfo& wanted, const Array& x) {
  if (wanted.dtype && *wanted.dtype != x.dtype())
    fail<TypeError>("Model.run: \"{}\" is {}, but the model takes {}; convert it with astype", wanted.name,
                    name(x.dtype()), name(*wanted.dtype));
  const auto fits = [](const Dimension& it, std::int64_t size) { return it.index() != 0 || std::get<0>(it) == size; };
  if (wanted.shape && !std::ranges::equal(*wanted.shape, x.shape(), fits))
    fail<ValueError>("Model.run: \"{}\" has the shape {}, but the model takes {}", wanted.name, describe(x.shape()),
                     text_of(*wanted.shape));
}

}  // namespace

struct Model::State {
  State(proto::File file, const Device& own)
      : resolved(resolve(file)), device(own), initializers(file.graph.initializers) {
    for (const auto& [name, tensor] : initializers) {
      const Array& x = file.constants[tensor.number].any();
      accepted[name] = {name, x.dtype(), std::vector<Dimension>(x.shape().begin(), x.shape().end())};
    }
    for (const TensorInfo& input : file.graph.inputs) {
      if (input.name.empty()) throw FileError("one of its inputs has no name");
      accepted[input.name] = input;
      if (!initializers.contains(input.name)) inputs.push_back(input);
    }
    constants[device.name()] = std::make_shared<const Values>(std::move(file.constants));
  }

  void check(const NamedArrays& given) const {
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &TensorInfo::name);
    for (const auto& [name, x] : given) {
      if (!accepted.contains(name))
        fail<ValueError>("Model.run: \"{}\" is no input or initializer; the inputs are {}", name,
                         fmt::join(names, ", "));
      check_input(accepted.at(name), x);
      if (const auto& [first, other] = *given.begin(); x.device() != other.device())
        fail<ValueError>(R"(Model.run: "{}" is on "{}", and "{}" on "{}"; move one of them)", first,
                         other.device().name(), name, x.device().name());
    }
    for (const TensorInfo& input : inputs) {
      if (!given.contains(input.name))
        fail<ValueError>("Model.run: \"{}\" is missing; the inputs are {}", input.name, fmt::join(names, ", "));
    }
  }

  /// They are copied to another device at their first use there.
  std::shared_ptr<const Values> constants_on(const Device& wanted) {
    std::unique_lock lock(mutex);
    if (const auto found = constants.find(wanted.name()); found != constants.end()) return found->second;
    Values moved = *constants.at(device.name());
    lock.unlock();
    for (Value& it : moved) it.on_device = it.on_device ? std::optional(it.on_device->to(wanted)) : none;
    lock.lock();
    return constants.try_emplace(wanted.name(), std::make_shared<const Values>(std::move(moved))).first->second;
  }

  bool is_repeatable(const std::string& signature) {
    const std::lock_guard lock(mutex);
    return repeatable.contains(signature);
  }

  void note_repeatable(const std::string& signature) {
    const std::lock_guard lock(mutex);
    if (repeatable.size() == most_signatures) repeatable.clear();
    repeatable.insert(signature);
  }

  const Resolved resolved;
  const Device device;
  const std::map<std::string, proto::Tensor> initializers;
  std::vector<TensorInfo> inputs;
  std::map<std::string, TensorInfo> accepted;
  const detail::Replays replays;

  std::mutex mutex;  // For the rest.
  std::map<std::string, std::shared_ptr<const Values>> constants;
  std::set<std::string> repeatable;  // Signatures that have run, and whose steps did not depend on any element.
};

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return state_->resolved.main.output_types; }

NamedArrays Model::parameters() const {
  const std::shared_ptr<const Values> constants = state_->constants_on(state_->device);
  NamedArrays parameters;
  for (const auto& [name, tensor] : state_->initializers) {
    const Value& value = (*constants)[tensor.number];
    if (is_floating(value.any().dtype())) parameters[name] = value.on(state_->device);
  }
  return parameters;
}

NamedArrays Model::run(const NamedArrays& inputs, const RunOptions& options) const {
  State& model = *state_;
  model.check(inputs);
  const Device device = inputs.empty() ? model.device : inputs.begin()->second.device();
  const std::shared_ptr<const Values> constants = model.constants_on(device);
  std::string signature;
  std::vector<int> slots;
  Arrays arguments;
  for (const auto& [name, x] : inputs) {
    slots.push_back(model.resolved.slots_by_name.at(name));
    signature += fmt::format("{} {}{}", slots.back(), isobit::name(x.dtype()), describe(x.shape()));
    arguments.push_back(x);
  }
  arguments.push_back(Generator(options.seed).key(device));

  const auto build = [&](const Arrays& given) {
    Run run(model.resolved.slots, *constants, device, Generator(given.back()));
    Values values;
    for (std::size_t i = 0; i < slots.size(); ++i) values.push_back({given[i]});
    Arrays results;
    for (const Value& it : run.outputs_of(model.resolved.main, slots, std::move(values)))
      results.push_back(it.on(device));
    if (!run.has_read_values) model.note_repeatable(signature);
    return detail::Replays::Traced{results, nullptr};
  };
  const Arrays results =
      (model.is_repeatable(signature) ? model.replays.run(signature, arguments, build) : build(arguments)).results;
  NamedArrays named;
  for (std::size_t i = 0; i < results.size(); ++i) named[outputs()[i].name] = results[i];
  return named;
}

Model::Model(std::string_view bytes, const std::optional<std::string>& path, const LoadOptions& options) {
  const Device device = options.device ? *options.device : default_device();
  state_ = std::make_shared<State>(proto::read(bytes, {path, device}), device);
}

Model load(const std::string& path, const LoadOptions& options) try {
  io::InputFile file(path);
  if (file.remaining() >= most_file_bytes)
    throw FileError("it has 2 GiB or more, which no ONNX file may; save the model with external data");
  return {file.read_up_to(file.remaining()), path, options};
} catch (const FileError& error) {
  io::rethrow_for("onnx.load", path, error);
} catch (const ValueError& error) {
  fail<ValueError>("onnx.load: \"{}\": {}", path, error.what());
}

Model parse(std::string_view bytes, const LoadOptions& options) try {
  return {bytes, none, options};
} catch (const FileError& error) {
  fail<FileError>("onnx.parse: {}", error.what());
} catch (const ValueError& error) {
  fail<ValueError>("onnx.parse: {}", error.what());
}

}  // namespace isobit::onnx
