#include "lanes/recording.hpp"

namespace isobit::lanes {

Transcript& Transcript::open(const std::shared_ptr<void>& owner) {
  auto* const recording = static_cast<Transcript*>(owner.get());
  if (recording == nullptr || !recording->is_open_)
    fail<ValueError>("lanes: a value or a lane is used outside its formula");
  return *recording;
}

Value Transcript::wrap(const math::Element& element) {
  const std::array<std::uint64_t, 2> zero{};
  Value value(Scalar(zero.data(), element.dtype));
  Access::recording(value) = shared_from_this();
  Access::number(value) = element.real.id();
  return value;
}

math::Element Transcript::unwrap(const Value& value, DType dtype) {
  if (is_complex(dtype) || is_complex(value.dtype()))
    fail<TypeError>("lanes: a formula has real values only; pass the two parts apart");
  if (!Access::recording(value))
    return math::decode(dtype,
                        builder.bits(math::memory_type(dtype), convert("lanes", Access::literal(value), dtype)[0]));
  if (Access::recording(value).get() != this) fail<ValueError>("lanes: a value is used outside its formula");
  const ir::Value own = builder.value(Access::number(value));
  if (!builder.is_visible(own))
    fail<ValueError>("lanes: a value is used outside its loop; make it part of the loop's state");
  return math::cast({value.dtype(), own}, dtype);
}

ir::Value Transcript::parameter(ir::Type type, const Source& source) {
  sources.push_back(source);
  return builder.parameter(type);
}

std::function<math::Element(kernels::Scope&, const Transcript::Supplier&)> Transcript::bind(kernels::Routine& routine,
                                                                                            int first_input) {
  const ir::Program& program = builder.program();
  for (const ir::Instruction& it : program.code)
    routine.depends_on(it.op, it.type, it.count, it.a, it.b, it.c, it.immediate);
  routine.depends_on(result.real.id(), result.dtype);
  std::vector<kernels::Word> words;
  for (const Source& source : sources) {
    const bool is_word = source.kind == Source::Kind::word;
    routine.depends_on(source.kind, is_word ? 0 : source.first, source.second);
    words.push_back(is_word ? routine.bits(program.parameters[words.size()], source.first) : kernels::Word());
  }
  return [program, words, first_input, has_inputs = !inputs.empty(), sources = sources, id = result.real.id(),
          dtype = result.dtype](kernels::Scope& scope, const Supplier& supply) {
    std::vector<ir::Value> values;
    values.reserve(sources.size());
    for (const Source& source : sources)
      values.push_back(source.kind == Source::Kind::word ? scope[words[values.size()]] : supply(source));
    return math::Element{dtype, scope.builder.replay(program, id, values, has_inputs ? scope.input(first_input) : 0)};
  };
}

}  // namespace isobit::lanes
