#include "nn/algorithms.hpp"

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/product.hpp>
#include <isobit/reduction.hpp>

#include "algebra/multiply.hpp"
#include "kernels/convolution/winograd.hpp"
#include "kernels/texture.hpp"
#include "nn/choices.hpp"
#include "nn/prepared.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::nn {
namespace {

using kernels::Convolution;
using kernels::Routine;

/// `x` with some of the convolution's padding, which that then no longer adds. With `evenly` it keeps what both ends
/// have.
Array padded(const Array& x, Convolution& convolution, bool evenly) {
  const auto take = [&](kernels::Sweep& sweep, std::int64_t& extent) {
    const int kept = evenly ? std::min(sweep.before, sweep.after) : 0;
    const std::pair<std::int64_t, std::int64_t> added{std::exchange(sweep.before, kept) - kept,
                                                      std::exchange(sweep.after, kept) - kept};
    extent += added.first + added.second;
    return added;
  };
  const auto rows = take(convolution.down, convolution.height);
  const auto columns = take(convolution.across, convolution.width);
  if (x.shape() == convolution.input_shape()) return x;
  return convolution.channels_last() ? pad(x, {{0, 0}, rows, columns, {0, 0}})
                                     : pad(x, {{0, 0}, {0, 0}, rows, columns});
}

class Convolving {
 public:
  Convolving(const Convolution& convolution, const Array& x, const Array& weights, const tune::Chosen& chosen,
             bool is_ordered)
      : convolution_(convolution),
        x_(x),
        weights_(weights),
        chosen_(chosen),
        machine_(ops::machine_of(x)),
        is_ordered_(is_ordered),
        wants_textures_(chosen.choice.storage == "texture"),
        weight_type_(machine_.is_host() ? convolution.sum_type() : convolution.dtype) {}

  Array directly() const {
    return slid(convolution_, x_, false, [&] {
      return astype(
          ops::reshaped(permute_dims(weights_, {1, 2, 3, 0}), {1, convolution_.depth(), convolution_.outputs}),
          weight_type_);
    });
  }

  Array in_panels() const {
    Convolution bare = convolution_;
    bare.dtype = weight_type_;
    const Array images = padded(astype(x_, bare.dtype), bare, false);
    return panelled(bare, images, false, [&] {
      return matrix_transpose(reshape(astype(weights_, weight_type_), {bare.groups, -1, bare.depth()}));
    });
  }

  Array as_product() const {
    const Array weights = prepared(weights_, fmt::format("product {}", name(weight_type_)), [&] {
      return copy(astype(permute_dims(weights_, {1, 2, 3, 0}), weight_type_));
    });
    const kernels::ProductTiles tiles = tune::product_tiles(machine_, as_products(convolution_), chosen_.choice);
    const bool turns = product_channel_axis(machine_, convolution_) != convolution_.channel_axis;
    Routine routine = convolve_as_product(machine_, convolution_, tiles);
    routine.choice = chosen_.text;
    if (!keeps_order(machine_, tiles)) routine.variation = "the choice";
    return algebra::total_of(std::move(routine), {turns ? permute_dims(x_, {0, 3, 1, 2}) : x_, weights},
                             convolution_.sum_type(), convolution_.output_shape());
  }

  Array by_winograd(int tile) const {
    // The host's lanes must run along the channels, so it turns the images there and back.
    const bool turns = machine_.is_host() && !convolution_.channels_last();
    kernels::Winograd winograd{convolution_, tile, turns || wants_textures_ ? 3 : convolution_.channel_axis};
    if (turns) winograd.convolution.channel_axis = 3;
    const Convolution products = winograd.products();
    const Array images = turns ? permute_dims(x_, {0, 2, 3, 1}) : x_;
    const Array points =
        run(winograd_forward(machine_, winograd, takes_texture(images, convolution_.channel_axis)), {images});
    const auto transform = [&] { return transformed_weights(tile); };
    const Array sums = wants_textures_      ? slid(products, points, true, transform)
                       : machine_.is_host() ? panelled(products, points, true, transform)
                                            : multiplied(products, points, transform);
    const Array result = run(winograd_backward(machine_, winograd, takes_texture(sums, 3)), {sums});
    return turns ? permute_dims(result, {0, 3, 1, 2}) : result;
  }

  Array by_cudnn() const {
    Convolution even = convolution_;
    const Array images = padded(x_, even, true);
    const Array weights = !even.channels_last()
                              ? astype(weights_, even.dtype)
                              : prepared(weights_, fmt::format("cudnn {}", name(even.dtype)), [&] {
                                  return copy(astype(permute_dims(weights_, {0, 2, 3, 1}), even.dtype));
                                });
    backend::Convolver* library = node_of(x_).device->convolver();
    Routine routine("conv2d", 0);
    routine.outputs = {{even.dtype, even.output_shape()}};
    routine.variation = library->description();
    routine.native = [=, rank = chosen_.choice.knobs.at("rank")](std::span<void* const> blocks) {
      library->convolve(even, rank, blocks[0], blocks[1], blocks[2]);
    };
    return run(std::move(routine), {images, weights});
  }

 private:
  Array run(Routine routine, const std::vector<Array>& inputs) const {
    routine.choice = chosen_.text;
    if (routine.variation.empty() && !is_ordered_) routine.variation = "the choice";
    return ops::call(std::move(routine), inputs)[0];
  }

  bool fits_texture(const Shape& shape, int axis) const {
    return wants_textures_ && kernels::Texture(shape, axis).fits(machine_);
  }

  /// Whether `x` is to be read from a texture. If so, it is stored in one where it can still be.
  bool takes_texture(const Array& x, int axis) const {
    if (!fits_texture(x.shape(), axis)) return false;
    prefer_texture(x, axis);
    return true;
  }

  /// The direct kernel. `matrices` gives the weights, with axes for the matrix, the term and the output.
  Array slid(const Convolution& convolution, const Array& x, bool by_image,
             const std::function<Array()>& matrices) const {
    kernels::Direct direct = direct_tiles(convolution, chosen_.choice);
    direct.is_ordered = is_ordered_;
    direct.textures[0] = takes_texture(x, convolution.channel_axis);
    const auto [channels, columns] = padded_weights(machine_, convolution, direct);
    const Shape shape{by_image ? convolution.batch : 1, channels * convolution.taps(), 1, columns};
    direct.textures[1] = fits_texture(shape, 3);
    const std::string key = fmt::format("direct {} {} {} {} {}", name(by_image ? convolution.dtype : weight_type_),
                                        shape[0], shape[1], shape[3], direct.textures[1]);
    const Array weights = prepared(weights_, key, [&] {
      Array whole = copy(ops::reshaped(
          pad(matrices(), {{0, 0}, {0, shape[1] - convolution.depth()}, {0, shape[3] - convolution.outputs}}), shape));
      takes_texture(whole, 3);
      return whole;
    });
    return run(convolve_directly(machine_, convolution, direct, by_image), {x, weights});
  }

  /// Likewise the host's kernel, with a matrix for each image or for each group.
  Array panelled(const Convolution& convolution, const Array& x, bool by_image,
                 const std::function<Array()>& matrices) const {
    const kernels::PanelTiles tiles = panel_tiles(convolution, machine_, chosen_.choice);
    const std::int64_t count = by_image ? convolution.batch : convolution.groups;
    const Array weights =
        prepared(weights_, fmt::format("panels {} {} {} {}", name(weight_type_), by_image, count, tiles.width), [&] {
          const Array whole = pad(matrices(), {{0, 0}, {0, 0}, {0, -convolution.group_outputs() & (tiles.width - 1)}});
          return copy(permute_dims(reshape(whole, {count, convolution.depth(), -1, tiles.width}), {0, 2, 1, 3}));
        });
    return run(convolve_panels(convolution, tiles, by_image), {x, weights});
  }

  /// A matrix of channels by outputs for each point.
  Array transformed_weights(int tile) const {
    const DType dtype = convolution_.sum_type();
    const Array matrix = reshape(
        astype(asarray(kernels::winograd_weight_matrix(tile), {.device = Device("cpu")}), dtype).to(x_.device()),
        {-1, 9, 1, 1});
    const Array taps = ops::barrier(copy(astype(
        ops::reshaped(permute_dims(weights_, {2, 3, 1, 0}), {9, convolution_.channels, convolution_.outputs}), dtype)));
    Array sum = matrix.at(slice(), 0) * taps.at(0);
    for (int tap = 1; tap < 9; ++tap) sum = sum + matrix.at(slice(), tap) * taps.at(tap);
    return sum;
  }

  Array multiplied(const Convolution& products, const Array& points, const std::function<Array()>& transform) const {
    const Array matrices =
        prepared(weights_, fmt::format("winograd {} {}", name(products.dtype), products.batch), transform);
    const Array sums =
        products.channels_last()
            ? matmul(ops::reshaped(points, {products.batch, products.pixels(), products.channels}), matrices)
            : matmul(matrix_transpose(matrices),
                     ops::reshaped(points, {products.batch, products.channels, products.pixels()}));
    return ops::reshaped(sums, products.output_shape());
  }

  const Convolution& convolution_;
  const Array& x_;
  const Array& weights_;
  const tune::Chosen& chosen_;
  const kernels::Machine& machine_;
  bool is_ordered_;
  bool wants_textures_;
  DType weight_type_;  // The host has no arithmetic on 16-bit floats, and would convert a weight at each use.
};

}  // namespace

Array convolved(const Convolution& convolution, const Array& x, const Array& weights, const tune::Chosen& chosen,
                bool is_ordered) {
  const Convolving convolving(convolution, x, weights, chosen, is_ordered);
  const std::string& algorithm = chosen.choice.algorithm;
  if (algorithm == "direct") return convolving.directly();
  if (algorithm == "panels") return convolving.in_panels();
  if (algorithm == "product") return convolving.as_product();
  if (algorithm == "cudnn") return convolving.by_cudnn();
  return convolving.by_winograd(algorithm == "winograd2" ? 2 : 4);
}

}  // namespace isobit::nn
