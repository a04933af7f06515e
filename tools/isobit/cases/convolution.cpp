// The convolutions of Apache TVM's tests for textures on Adreno GPUs, under the names of those tests.
#include <fmt/format.h>

#include <cmath>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

struct Layer {
  std::string_view name;              ///< It starts with the layout, after "dw_" if the layer is depthwise.
  std::array<std::int64_t, 4> input;  ///< Images, channels, height and width.
  std::int64_t outputs;
  std::int64_t side;
  std::int64_t stride;
  ib::nn::Padding padding;
  bool has_bias_and_relu;

  std::int64_t groups() const { return name.starts_with("dw_") ? outputs : 1; }
  std::int64_t rows() const { return (input[2] + padding.top + padding.bottom - side) / stride + 1; }
  std::int64_t columns() const { return (input[3] + padding.left + padding.right - side) / stride + 1; }
  bool channels_last() const { return name.starts_with("nhwc") || name.starts_with("dw_nhwc"); }
};

constexpr auto layers = std::to_array<Layer>({
    {"nchw_inceptionv3_64x35x35_96x64x3x3_nopad", {1, 32, 42, 42}, 96, 3, 2, 0, true},
    {"nchw_inceptionv3_64x35x35_96x64x3x3_nopad_pass", {1, 32, 40, 40}, 96, 2, 2, 0, true},
    {"nchw_inceptionv3_35_35_strides", {1, 48, 35, 35}, 64, 5, 1, 2, true},
    {"nchw_resnet50_v2_nchw_3c", {1, 3, 224, 224}, 64, 7, 2, 3, true},
    {"nchw_inceptionv3_nchw_3c", {1, 3, 299, 299}, 64, 3, 2, 0, true},
    {"nchw_1x1_16c16spatial", {1, 16, 256, 256}, 32, 4, 2, 0, true},
    {"nchw_4x4_16c16pad", {1, 32, 256, 256}, 32, 4, 2, {3, 3, 0, 0}, true},
    {"nchw_4x4x4_16c16pad", {1, 32, 256, 256}, 4, 4, 2, {3, 3, 0, 0}, true},
    {"nchw_yolov3_v2_nchw_3c", {1, 1024, 13, 13}, 255, 1, 1, 0, false},
    {"nchw_vgg16_winograd_4d", {1, 512, 28, 28}, 512, 3, 1, 1, true},
    {"nchw_winograd_conv_1", {1, 4, 3, 3}, 8, 3, 1, 1, false},
    {"nchw_winograd_conv_2", {1, 8, 3, 3}, 8, 3, 1, 1, false},
    {"nchw_residual_block_1", {1, 32, 40, 40}, 32, 2, 2, 0, true},
    {"nchw_residual_block_2", {1, 32, 20, 20}, 32, 1, 1, 0, false},
    {"nchw_residual_block_3", {1, 32, 20, 20}, 32, 2, 2, 0, false},
    {"nchw_concat_1", {1, 32, 40, 40}, 96, 2, 2, 0, true},
    {"nchw_concat_2", {1, 96, 20, 20}, 32, 2, 2, 0, true},
    {"nchw_concat_3", {1, 96, 20, 20}, 5, 2, 2, 0, false},
    {"nchw_pooling_branching_texture_params_1", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_pooling_branching_texture_params_2", {1, 32, 20, 20}, 32, 2, 1, {0, 0, 1, 1}, true},
    {"nchw_pooling_branching_texture_params_3", {1, 32, 20, 20}, 32, 1, 1, 0, false},
    {"nchw_pooling_branching_texture_params_4", {1, 32, 20, 20}, 32, 2, 1, {0, 1, 1, 0}, false},
    {"nchw_branching_texture_params_1", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_branching_texture_params_2", {1, 32, 40, 40}, 32, 2, 1, {0, 0, 1, 1}, true},
    {"nchw_branching_texture_params_3", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_branching_texture_params_4", {1, 32, 40, 40}, 32, 2, 1, {0, 1, 1, 0}, false},
    {"nchw_different_lowering_same_op_1", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_different_lowering_same_op_2", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_different_lowering_same_op_3", {1, 32, 40, 40}, 32, 1, 1, 0, false},
    {"nchw_winograd_non_rect", {1, 771, 36, 64}, 128, 3, 1, 1, false},
    {"nchw_injective_nwo_inputs1_1", {1, 4, 40, 40}, 4, 3, 1, 1, false},
    {"nchw_injective_nwo_inputs1_2", {1, 4, 40, 40}, 4, 3, 1, 1, false},
    {"nchw_injective_nwo_inputs2_1", {1, 4, 40, 40}, 4, 3, 1, 1, false},
    {"nchw_injective_nwo_inputs2_2", {1, 4, 40, 40}, 4, 3, 1, 1, false},
    {"nchw_to_3_channels", {1, 256, 200, 200}, 3, 1, 1, 0, false},
    {"nchw_weight_on_buffers", {1, 64, 75, 75}, 64, 3, 1, 1, true},
    {"nhwc_deeplabv3_1_257_257_32x1_1_32_16", {1, 32, 257, 257}, 16, 1, 1, 0, true},
    {"nhwc_deeplabv3_1_257_257_32x1_1_32_16_with_padding", {1, 32, 257, 257}, 16, 1, 2, 3, true},
    {"nhwc_4_35_35_32x3_3_144_16", {4, 32, 35, 35}, 16, 3, 1, 0, true},
    {"nhwc_deeplabv3_1_513_513_3x3_3_3_32", {1, 3, 513, 513}, 32, 3, 1, 0, true},
    {"nhwc_inceptionv3_64x35x35_96x64x3x3_nopad", {1, 32, 42, 42}, 96, 3, 2, 0, true},
    {"nhwc_inceptionv3_64x35x35_96x64x3x3_nopad_pass", {1, 32, 40, 40}, 96, 2, 2, 0, true},
    {"nhwc_inceptionv3_35_35_strides", {1, 48, 35, 35}, 64, 5, 1, 2, true},
    {"nhwc_resnet50_v2_nhwc_3c", {1, 3, 224, 224}, 64, 7, 2, 3, true},
    {"nhwc_inceptionv3_nhwc_3c", {1, 3, 299, 299}, 64, 3, 2, 0, true},
    {"nhwc_1x1_16c16spatial", {1, 16, 128, 128}, 32, 4, 2, 0, true},
    {"nhwc_4x4_16c16pad", {1, 32, 256, 256}, 32, 4, 2, {3, 3, 0, 0}, true},
    {"nhwc_4x4x4_16c16pad", {1, 32, 256, 256}, 4, 4, 2, {3, 3, 0, 0}, true},
    {"nhwc_yolov3_v2_nhwc_3c", {1, 1024, 13, 13}, 255, 1, 1, 0, false},
    {"nhwc_vgg16_winograd_4d", {1, 512, 28, 28}, 512, 3, 1, 1, true},
    {"nhwc_vgg16_winograd_4d_expand_spatial_dims", {1, 1, 28, 28}, 64, 3, 1, 0, true},
    {"nhwc_winograd_conv_1", {1, 4, 3, 3}, 8, 3, 1, 1, false},
    {"nhwc_winograd_conv_2", {1, 8, 3, 3}, 8, 3, 1, 1, false},
    {"nhwc_winograd_non_rect", {1, 771, 36, 64}, 128, 3, 1, 1, false},
    {"nhwc_to_3_channels", {1, 256, 200, 200}, 3, 1, 1, 0, false},
    {"dw_nchw_bias_nchwc", {1, 64, 112, 112}, 64, 3, 2, 1, true},
    {"dw_nchw_nchwc", {1, 64, 112, 112}, 64, 3, 2, 1, false},
    {"dw_nchw_bias_nchw", {1, 64, 112, 112}, 64, 3, 2, 1, true},
    {"dw_nchw_repack_bias_nchw", {1, 63, 112, 112}, 63, 3, 2, 1, true},
    {"dw_nchw_to_3_channels", {1, 3, 200, 200}, 3, 1, 1, 0, false},
    {"dw_nhwc_deeplabv3_1_129_129_144x3_3_144_1", {1, 144, 129, 129}, 144, 3, 1, 0, false},
    {"dw_nhwc_deeplabv3_4_35_35_576x3_3_576_1", {4, 576, 35, 35}, 576, 3, 1, 0, false},
    {"dw_nhwc_deeplabv3_1_129_129_144x3_3_144_1_with_padding", {1, 144, 129, 129}, 144, 3, 2, 3, true},
    {"dw_nhwc_1_513_513_7x3_3_7_1", {1, 7, 513, 513}, 7, 3, 1, 0, true},
    {"dw_nhwc_1_513_513_3x3_3_3_1", {1, 3, 513, 513}, 3, 3, 1, 0, true},
    {"dw_nhwc_to_3_channels", {1, 3, 200, 200}, 3, 1, 1, 0, false},
});

/// `given` has the images, the weights and the bias. The images and the result are in NCHW order.
void expect_convolution(const Layer& layer, const Arrays& given, const ib::Array& result) {
  const std::array all{read(given[0]), read(given[1]), read(given[2])};
  const std::int64_t height = layer.input[2];
  const std::int64_t width = layer.input[3];
  const std::int64_t rows = layer.rows();
  const std::int64_t columns = layer.columns();
  const std::int64_t depth = given[1].size() / layer.outputs;
  expect_form(result, {layer.input[0], layer.outputs, rows, columns}, ib::float32);
  const Positions chosen = sample(result.size(), 512);
  const auto exact = [&](std::size_t i) {
    const std::int64_t plane = chosen[i] / (rows * columns);
    const std::int64_t output = plane % layer.outputs;
    const std::int64_t first = plane / layer.outputs * layer.input[1] + (layer.groups() == 1 ? 0 : output);
    Exact sum = layer.has_bias_and_relu ? all[2][output] : 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int64_t row =
          chosen[i] / columns % rows * layer.stride - layer.padding.top + k / layer.side % layer.side;
      const std::int64_t column = chosen[i] % columns * layer.stride - layer.padding.left + k % layer.side;
      if (row >= 0 && row < height && column >= 0 && column < width)
        sum += all[0][((first + k / (layer.side * layer.side)) * height + row) * width + column] *
               all[1][output * depth + k];
    }
    return layer.has_bias_and_relu ? std::max<Exact>(sum, 0) : sum;
  };
  // As the tuner allows for terms below 1.
  expect_values(result, chosen, exact, {.absolute = 16 * ib::finfo(ib::float32).eps * static_cast<double>(depth + 16)});
}

Benchmark convolution(const Layer& layer, Inputs& inputs) {
  const auto [images, channels, height, width] = layer.input;
  const ib::Array x = inputs.uniform(
      layer.channels_last() ? ib::Shape{images, height, width, channels} : ib::Shape{images, channels, height, width},
      -1, 1);
  const ib::Array weights = inputs.uniform({layer.outputs, channels / layer.groups(), layer.side, layer.side}, -1, 1);
  const ib::Array bias = inputs.uniform({layer.outputs}, -1, 1);
  const ib::nn::Conv2dOptions options{.bias = layer.has_bias_and_relu ? std::optional(bias) : std::nullopt,
                                      .stride = layer.stride,
                                      .padding = layer.padding,
                                      .groups = layer.groups(),
                                      .layout = layer.channels_last() ? ib::nn::Layout::nhwc : ib::nn::Layout::nchw};
  const auto run = [=] {
    const ib::Array sums = ib::nn::conv2d(x, weights, options);
    return Arrays{options.bias ? ib::nn::relu(sums) : sums};
  };
  const auto check = [=](const Arrays& results) {
    const auto planar = [&](const ib::Array& it) {
      return layer.channels_last() ? ib::permute_dims(it, {0, 3, 1, 2}) : it;
    };
    expect_convolution(layer, {planar(x), weights, bias}, planar(results[0]));
  };
  return posed({"conv2d",
                {x, weights, bias},
                {{"nhwc", layer.channels_last()},
                 {"stride", layer.stride},
                 {"groups", layer.groups()},
                 {"relu", layer.has_bias_and_relu},
                 {"top", layer.padding.top},
                 {"left", layer.padding.left},
                 {"bottom", layer.padding.bottom},
                 {"right", layer.padding.right}}},
               {.run = run,
                .check = check,
                .operations = 2 * static_cast<double>(images * layer.rows() * layer.columns() * weights.size())});
}

}  // namespace

std::vector<Row> convolution_rows() {
  std::vector<Row> rows;
  for (const Layer& layer : layers) {
    const auto [images, channels, height, width] = layer.input;
    const ib::nn::Padding& padding = layer.padding;
    rows.push_back(
        {.name = fmt::format("Conv_{}", layer.name),
         .prepare = [&layer](Inputs& inputs) { return convolution(layer, inputs); },
         .tunable = fmt::format(
             "conv2d layout={} n={} c={} h={} w={} oc={} kh={} kw={} stride={} padding={},{},{},{} groups={}",
             layer.channels_last() ? "nhwc" : "nchw", images, channels, height, width, layer.outputs, layer.side,
             layer.side, layer.stride, padding.top, padding.left, padding.bottom, padding.right, layer.groups())});
  }
  return rows;
}

}  // namespace tool::cases
