// Element-wise operators, activations and products.
#include <cmath>
#include <numbers>

#include "nn/kept_weights.hpp"
#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

template <Array (*function)(const Array&)>
Array unary(const Call& c) {
  return function(c[0]);
}

/// Of one input or more.
template <Array (*function)(const Operand&, const Operand&)>
Array folded(const Call& c) {
  Array result = c[0];
  for (std::size_t i = 1; i < c.inputs.size(); ++i) result = function(result, c[i]);
  return result;
}

template <Array (*function)(const Operand&, const Operand&)>
Array binary(const Call& c) {
  return function(c[0], c[1]);
}

/// Integers are divided towards zero.
Array quotient(const Call& c) {
  const Array a = c[0];
  const Array b = c[1];
  return is_integer(a.dtype()) ? floor_divide(a - fmod(a, b), b) : a / b;
}

Array power(const Call& c) {
  const Array base = c[0];
  const Value& exponent = c.value(1);
  // Exporters write the square in a variance like this.
  if (exponent.on_host && exponent.any().ndim() == 0 && exponent.any().item<double>() == 2) return square(base);
  const bool is_mixed = is_integer(base.dtype()) && is_floating(c.dtype(1));
  return astype(pow(is_mixed ? astype(base, float64) : base, c[1]), base.dtype());
}

Array clipped(const Call& c) {
  Array x = c[0];
  if (c.step.opset < 11) {
    const double most = std::numeric_limits<float>::max();
    return minimum(maximum(x, c.number("min", -most)), c.number("max", most));
  }
  if (c.has(1)) x = maximum(x, c[1]);
  return c.has(2) ? minimum(x, c[2]) : x;
}

Array gelu_of(const Call& c) {
  const bool is_exact = c.word("approximate", {"none", "tanh"}) == "none";
  return nn::gelu(c[0], {is_exact ? nn::Approximation::none : nn::Approximation::tanh});
}

Array swish(const Call& c) { return c[0] * sigmoid(c.number("alpha", 1) * c[0]); }

/// `x` where it is positive, else `alpha * expm1(x / width)`.
Array exponential_unit(const Array& x, double alpha, double width = 1) {
  return where(x > 0, x, alpha * expm1(where(x > 0, 0, x) / width));
}

Array shrunk(const Call& c) {
  const Array x = c[0];
  const double limit = c.number("lambd", 0.5);
  const double bias = c.number("bias", 0);
  return astype(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), x.dtype());
}

Array is_infinite(const Call& c) {
  const Array x = c[0];
  return ((x == infinity) & c.flag("detect_positive", true)) | ((x == -infinity) & c.flag("detect_negative", true));
}

Array gemm(const Call& c) {
  const auto factor = [&](std::size_t i, std::string_view flag) {
    return c.flag(flag) ? matrix_transpose(c[i]) : c[i];
  };
  const auto scaled = [&](const Array& x, std::string_view name) {
    return c.number(name, 1) == 1 ? x : (is_integer(x.dtype()) ? astype(x, float64) : x) * c.number(name, 1);
  };
  const Array product = scaled(nn::times_weights(factor(0, "transA"), factor(1, "transB")), "alpha");
  return astype(c.has(2) && c.number("beta", 1) != 0 ? product + scaled(c[2], "beta") : product, c.dtype(0));
}

Array grouped_product(const Call& c) {
  const Array weights = take(c.flag("transB") ? matrix_transpose(c[1]) : c[1], c[2], {0});
  const Array product = squeeze(matmul(expand_dims(c[0], {1, 2}), weights), 2);
  return c.has(3) ? product + take(c[3], c[2], {0}) : product;
}

Array bit_cast(const Call& c) {
  const Array x = c.read(0);
  const DType dtype = c.type("to");
  if (itemsize(dtype) != itemsize(x.dtype()))
    fail<TypeError>("{} and {} differ in width", name(x.dtype()), name(dtype));
  std::string bytes(x.nbytes(), '\0');
  x.to_host(bytes.data(), bytes.size());
  return from_host(bytes.data(), x.shape(), dtype, {.device = c.device()});
}

/// The second input gives only its type, so a number on the host stays there.
Values cast_like(const Call& c) {
  Value value = c.value(0);
  if (value.on_host) value.on_host = astype(*value.on_host, c.dtype(1));
  if (value.on_device) value.on_device = astype(*value.on_device, c.dtype(1));
  return {value};
}

}  // namespace

Operators arithmetic_operators() {
  constexpr Operator::Kind widening = Operator::widening;
  return {
      {"Abs", "", unary<abs>},
      {"Acos", "", unary<acos>},
      {"Acosh", "", unary<acosh>},
      {"Asin", "", unary<asin>},
      {"Asinh", "", unary<asinh>},
      {"Atan", "", unary<atan>},
      {"Atanh", "", unary<atanh>},
      {"BitwiseNot", "", unary<bitwise_invert>},
      {"Ceil", "", unary<ceil>},
      {"Cos", "", unary<cos>},
      {"Cosh", "", unary<cosh>},
      {"Det", "", unary<linalg::det>, widening},
      {"Erf", "", [](const Call& c) { return astype(erf(c[0]), c.dtype(0)); }},
      {"Exp", "", unary<exp>},
      {"Expm1", "", unary<expm1>},
      {"Floor", "", unary<floor>},
      {"IsNaN", "", unary<isnan>},
      {"Log", "", unary<log>},
      {"Log1p", "", unary<log1p>},
      {"Neg", "", unary<negative>},
      {"Not", "", unary<logical_not>},
      {"Reciprocal", "", unary<reciprocal>},
      {"Relu", "", [](const Call& c) { return is_integer(c.dtype(0)) ? maximum(c[0], 0) : nn::relu(c[0]); }},
      {"Round", "", unary<round>},
      {"Sigmoid", "", unary<sigmoid>},
      {"Sign", "", unary<sign>},
      {"Sin", "", unary<sin>},
      {"Sinh", "", unary<sinh>},
      {"Softplus", "", unary<nn::softplus>},
      {"Sqrt", "", unary<sqrt>},
      {"Tan", "", unary<tan>},
      {"Tanh", "", unary<tanh>},

      {"Add", "", binary<add>},
      {"And", "", binary<logical_and>},
      {"BitwiseAnd", "", binary<bitwise_and>},
      {"BitwiseOr", "", binary<bitwise_or>},
      {"BitwiseXor", "", binary<bitwise_xor>},
      {"BitShift", "direction",
       [](const Call& c) {
         return c.word("direction", {"LEFT", "RIGHT"}) == "LEFT" ? c[0] << c[1] : c[0] >> c[1];
       }},
      {"Div", "", quotient},
      {"Equal", "", binary<equal>},
      {"Greater", "", binary<greater>},
      {"GreaterOrEqual", "", binary<greater_equal>},
      {"Less", "", binary<less>},
      {"LessOrEqual", "", binary<less_equal>},
      {"Mod", "fmod", [](const Call& c) { return c.flag("fmod") ? fmod(c[0], c[1]) : remainder(c[0], c[1]); }},
      {"Mul", "", binary<multiply>},
      {"Or", "", binary<logical_or>},
      {"Pow", "", power},
      {"Sub", "", binary<subtract>},
      {"Xor", "", binary<logical_xor>},

      {"Max", "", folded<maximum>},
      {"Mean", "", [](const Call& c) { return folded<add>(c) / c.inputs.size(); }, widening},
      {"Min", "", folded<minimum>},
      {"Sum", "", folded<add>, widening},
      {"Clip", "min max", clipped},
      {"IsInf", "detect_negative detect_positive", is_infinite},
      {"Where", "", [](const Call& c) { return where(c[0], c[1], c[2]); }},

      // Saturation and rounding modes concern only the 8-bit floats.
      {"BitCast", "to", bit_cast},
      {"Cast", "to saturate round_mode", [](const Call& c) { return astype(c[0], c.type("to")); }},
      {"CastLike", "saturate round_mode", cast_like},

      {"Celu", "alpha",
       [](const Call& c) { return exponential_unit(c[0], c.number("alpha", 1), c.number("alpha", 1)); }, widening},
      {"Elu", "alpha", [](const Call& c) { return exponential_unit(c[0], c.number("alpha", 1)); }, widening},
      {"GeGLU", "approximate", [](const Call& c) { return gelu_of(c) * c[1]; }, widening},
      {"Gelu", "approximate", gelu_of, widening},
      {"HardSigmoid", "alpha beta",
       [](const Call& c) { return clip(c.number("alpha", 0.2F) * c[0] + c.number("beta", 0.5), 0, 1); }, widening},
      {"HardSwish", "", [](const Call& c) { return c[0] * clip(c[0] / 6 + 0.5, 0, 1); }, widening},
      {"LeakyRelu", "alpha", [](const Call& c) { return nn::leaky_relu(c[0], c.number("alpha", 0.01F)); }},
      {"Mish", "", [](const Call& c) { return c[0] * tanh(nn::softplus(c[0])); }, widening},
      {"PRelu", "", [](const Call& c) { return where(c[0] < 0, c[0] * c[1], c[0]); }},
      {"Selu", "alpha gamma",
       [](const Call& c) {
         return c.number("gamma", 1.05070102F) * exponential_unit(c[0], c.number("alpha", 1.67326319F));
       },
       widening},
      {"Shrink", "bias lambd", shrunk},
      {"Softsign", "", [](const Call& c) { return c[0] / (1 + abs(c[0])); }, widening},
      {"SwiGLU", "alpha", [](const Call& c) { return swish(c) * c[1]; }, widening},
      {"Swish", "alpha", swish, widening},
      {"ThresholdedRelu", "alpha", [](const Call& c) { return where(c[0] > c.number("alpha", 1), c[0], 0); }},

      {"Einsum", "equation",
       [](const Call& c) { return astype(einsum(c.get<std::string>("equation"), c.all()), c.dtype(0)); }},
      {"Gemm", "alpha beta transA transB", gemm, widening},
      {"GroupedMatMul", "transB", grouped_product, widening},
      {"MatMul", "", [](const Call& c) { return nn::times_weights(c[0], c[1]); }},
  };
}

}  // namespace isobit::onnx
