#include "algebra/multiply.hpp"

#include <algorithm>

#include "backend/cpu/loops.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "tune/choose.hpp"

namespace isobit::algebra {
namespace {

using kernels::Factor;
using kernels::Machine;
using kernels::Product;
using kernels::ProductTiles;

/// Merges the axes of the batch that both factors walk as one, and the last into the rows if only they change along it.
void collapse_batch(Product& product, const Shape& batch, const Strides& left, const Strides& right) {
  Strides& lefts = product.left.batch_strides;
  Strides& rights = product.right.batch_strides;
  const auto drop_last = [&] {
    const std::int64_t extent = product.batch.back();
    product.batch.pop_back();
    lefts.pop_back();
    rights.pop_back();
    return extent;
  };
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    std::int64_t extent = batch[axis];
    if (extent == 1) continue;
    if (!lefts.empty() && lefts.back() == left[axis] * extent && rights.back() == right[axis] * extent)
      extent *= drop_last();
    product.batch.push_back(extent);
    lefts.push_back(left[axis]);
    rights.push_back(right[axis]);
  }
  std::int64_t& rows = product.sizes.rows;
  if (!lefts.empty() && rights.back() == 0 && (rows == 1 || lefts.back() == product.left.line_stride * rows)) {
    if (rows == 1) product.left.line_stride = lefts.back();
    rows *= drop_last();
  }
  product.sizes.batch = element_count(product.batch);
}

/// Whether a factor is a formula of narrower numbers, such as int8 weights times their scales, that is better computed
/// inside the product. With many lines in the other factor, each would be computed so often that it is better stored.
bool is_quantized(const Array& factor, std::int64_t other_lines) {
  const graph::Node& node = node_of(factor);
  if (node.kind() != graph::Kind::apply || !is_real_floating(node.dtype)) return false;
  if (std::cmp_equal(node.largest_bytes, node.size)) return other_lines <= 256;
  return node.inputs.size() == 1 && is_half(node.inputs[0]->dtype) && !is_half(node.dtype) && other_lines <= 8;
}

/// A product, with the arrays that its factors are read from.
struct Factors {
  Product product;
  std::vector<Array> bases;
};

/// `left` and `right` say where `a` and `b` lie.
Factors described(const Array& a, const Array& b, const ops::Strided& left, const ops::Strided& right, DType result) {
  const std::size_t rank = a.shape().size();
  Product product{{a.dtype(), 1, a.shape(-2), b.shape(-1), a.shape(-1)},
                  {},
                  Factor{left.offset, left.strides[rank - 2], left.strides[rank - 1], {}},
                  Factor{right.offset, right.strides[rank - 1], right.strides[rank - 2], {}},
                  result};
  collapse_batch(product, batch_of(a), left.strides, right.strides);
  const auto is_along_depth = [](const Factor& factor, std::int64_t lines) {
    return factor.depth_stride == 1 && (factor.line_stride != 1 || lines == 1);
  };
  product.sizes.along_depth = {is_along_depth(product.left, product.sizes.rows),
                               is_along_depth(product.right, product.sizes.columns)};
  return {product, {left.base, right.base}};
}

/// Tiles are copied in aligned pieces, so a factor that does not lie so is laid out again. With `turns_right`, the
/// right one is, with its rows in memory's order.
Factors in_pieces(const Array& a, const Array& b, std::array<ops::Strided, 2> places, DType result,
                  bool turns_right = false) {
  const Product given = described(a, b, places[0], places[1], result).product;
  const std::array is_copied{!given.has_pieces(0), turns_right || !given.has_pieces(1)};
  for (const int side : {0, 1}) {
    if (!is_copied[side]) continue;
    // The copy keeps the order that the factor has in memory.
    const Array& x = side == 0 ? a : b;
    const Strides& strides = places[side].strides;
    const bool is_turned =
        x.shape(-2) > 1 && x.shape(-1) > 1 ? strides.end()[-2] == 1 && strides.back() != 1 : side == 1;
    if (side == 1 && turns_right) {
      places[1] = padded_lines(b);
      continue;
    }
    places[side] = padded_lines(is_turned ? matrix_transpose(x) : x);
    if (is_turned) std::swap(places[side].strides.end()[-2], places[side].strides.back());
  }
  Factors laid = described(a, b, places[0], places[1], result);
  laid.product.left.is_padded = is_copied[0];
  laid.product.right.is_padded = is_copied[1];
  return laid;
}

std::shared_ptr<const tune::Chosen> choose_product(const backend::Device& device, const Product& product,
                                                   bool has_library) {
  const Machine& machine = device.traits().machine;
  const kernels::ProductSizes& sizes = product.sizes;
  const std::array<std::int64_t, 6> fields{
      sizes.batch,
      sizes.rows,
      sizes.columns,
      sizes.depth,
      product.left.depth_stride != 1 && sizes.depth > 1 && sizes.rows > 1 ? 1 : 0,
      product.right.line_stride != 1 && sizes.depth > 1 && sizes.columns > 1 ? 1 : 0};
  return tune::choose(device, tune::workload_text("matmul", sizes.dtype, fields), [&] {
    tune::Space space;
    if (has_library) space.push_back({"library"});
    if (staged_tiles(machine, sizes)) space.push_back({"staged"});
    if (has_tensor_way(machine, sizes)) space.push_back({"tensor"});
    const ProductTiles::Kernel usual = usual_product(machine, sizes).kernel;
    if (usual != ProductTiles::Kernel::tiled)
      space.push_back({usual == ProductTiles::Kernel::thin ? "thin" : "direct"});
    space.push_back(tune::product_family(machine, sizes, current_numerics() != Numerics::fast));
    return space;
  });
}

kernels::Routine generated(const Machine& machine, const Factors& factors, const ProductTiles& tiles,
                           const Shape& shape, bool has_columns) {
  return kernels::multiply(machine, factors.product, tiles, shape, has_columns ? 1 : 0,
                           std::max(factors.bases[0].size(), factors.bases[1].size()));
}

/// Two shapes of product leave a vector's lanes nothing to share, so the host's own loops are quicker than a kernel:
/// that of two long vectors, and many short rows times a few columns.
std::optional<kernels::Routine> by_host_loops(const Product& product, const Shape& shape) {
  constexpr std::int64_t task_terms = 64 * kernels::chunk_terms;
  const kernels::ProductSizes& sizes = product.sizes;
  const backend::cpu::ProductLoop loop =
      backend::cpu::has_loops() ? backend::cpu::find_product_loop(sizes.dtype) : nullptr;
  const bool is_dot = sizes.rows * sizes.columns == 1;
  if (loop == nullptr || sizes.batch != 1 || sizes.rows * sizes.depth <= task_terms ||
      (!is_dot && (sizes.columns > 4 || sizes.depth > 12)))
    return {};
  const std::int64_t rows = is_dot ? 1 : task_terms / sizes.depth;
  const std::int64_t tasks = is_dot ? ceil_div(sizes.depth, task_terms) : ceil_div(sizes.rows, rows);
  kernels::Routine routine("matmul", 0);
  routine.outputs = {{sizes.dtype, is_dot ? Shape{tasks, 1} : shape}};
  routine.native = [=, left = product.left, right = product.right](std::span<void* const> blocks) {
    const auto at = [&](int block, std::int64_t offset) {
      return static_cast<char*>(blocks[block]) + offset * itemsize(sizes.dtype);
    };
    backend::cpu::parallel_for(tasks, [&](std::int64_t task) {
      const std::int64_t row = is_dot ? 0 : task * rows;
      const std::int64_t term = is_dot ? task * task_terms : 0;
      loop({std::min(rows, sizes.rows - row), sizes.columns, std::min(task_terms, sizes.depth - term), left.line_stride,
            left.depth_stride, right.depth_stride, right.line_stride},
           at(0, left.offset + row * left.line_stride + term * left.depth_stride),
           at(1, right.offset + term * right.depth_stride), at(2, task * rows * sizes.columns));
    });
  };
  return routine;
}

}  // namespace

ops::Strided padded_lines(const Array& x) {
  const Strides strides = ops::strided(x).strides;
  std::vector<Index> once(x.ndim() - 2, slice());
  for (std::size_t axis = 0; axis < once.size(); ++axis) once[axis] = strides[axis] == 0 ? slice(0, 1) : slice();
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  widths.back().second = -x.shape(-1) & static_cast<std::int64_t>(16 / itemsize(x.dtype()) - 1);
  const Array lines = pad(x.at(once), widths);
  ops::Strided place{lines, 0, packed_strides(lines.shape())};
  for (std::size_t axis = 0; axis < once.size(); ++axis) place.strides[axis] *= strides[axis] == 0 ? 0 : 1;
  return place;
}

const Machine* tensor_machine(std::string_view function, const Array& x) {
  const Numerics mode = current_numerics();
  const Machine& own = ops::machine_of(x);
  if (!is_half(x.dtype()) || mode == Numerics::reproducible) return nullptr;
  if (mode != Numerics::hopper) return own.tensors == Machine::Tensors::none ? nullptr : &own;
  if (own.tensors != Machine::Tensors::hopper && !own.is_host()) {
    fail<ValueError>(R"({}: "{}" lacks Hopper's tensor cores; under the hopper numerics, multiply {} on "cpu")",
                     function, x.device().name(), name(x.dtype()));
  }
  return own.is_host() ? &kernels::hopper_machine : &own;
}

std::string tensor_variation(const Machine& machine) {
  return machine.tensors == Machine::Tensors::hopper
             ? "tensor cores: they are Hopper's, which the hopper numerics repeat"
             : "tensor cores: they are Ampere's";
}

Array total_of(kernels::Routine routine, const std::vector<Array>& inputs, DType dtype, const Shape& shape) {
  const std::int64_t results = element_count(shape);
  Array parts = ops::call(std::move(routine), inputs)[0];
  while (parts.size() > results) {
    kernels::Routine adding = kernels::add_parts(ops::machine_of(parts), parts.shape(0), results);
    const std::int64_t left = ceil_div(parts.shape(0), kernels::total_fan);
    adding.outputs = {{left == 1 ? dtype : parts.dtype(), left == 1 ? shape : Shape{left, results}}};
    adding.row_axes = static_cast<int>(adding.outputs[0].shape.size());
    parts = ops::call(std::move(adding), {parts})[0];
  }
  return parts;
}

Array multiplied(const Array& a, const Array& b, const Shape& shape, bool has_columns, DType result) {
  const std::array places{ops::strided(a), ops::strided(b)};
  const Factors factors = described(a, b, places[0], places[1], result);
  const Product& product = factors.product;
  const kernels::ProductSizes& sizes = product.sizes;
  backend::Device& device = *node_of(a).device;
  const Machine& machine = device.traits().machine;
  const std::array are_quantized{is_quantized(factors.bases[0], sizes.columns),
                                 is_quantized(factors.bases[1], sizes.rows)};
  const bool is_stored = !are_quantized[0] && !are_quantized[1];
  backend::Blas* blas =
      current_numerics() == Numerics::fast && is_floating(a.dtype()) && is_stored ? device.blas() : nullptr;
  const bool is_blas = blas != nullptr && sizes.rows * sizes.columns > 1 && blas->takes(product);

  if (const Machine* tensors = tensor_machine("matmul", a); tensors != nullptr && !is_blas) {
    const Factors laid = in_pieces(a, b, places, result);
    kernels::Routine routine =
        generated(*tensors, laid, usual_tensor_tiles(*tensors, laid.product.sizes), shape, has_columns);
    routine.variation = tensor_variation(*tensors);
    return total_of(std::move(routine), laid.bases, result, shape);
  }
  const auto chosen =
      std::min(sizes.rows, sizes.columns) == 1 ? nullptr : choose_product(device, product, blas != nullptr);
  const std::string_view algorithm = chosen ? std::string_view(chosen->choice.algorithm) : "library";
  if (is_blas && algorithm == "library") {
    kernels::Routine routine("matmul", 0);
    routine.outputs = {{result, shape}};
    routine.variation = blas->description();
    routine.native = [=](std::span<void* const> blocks) { blas->multiply(product, blocks[0], blocks[1], blocks[2]); };
    return ops::call(std::move(routine), factors.bases)[0];
  }
  if (algorithm == "staged" && is_stored) {
    // It is quicker if the factors do not both lie along the depth, which is worth a copy of one that is read often.
    const bool is_turned = sizes.along_depth[0] && sizes.along_depth[1] && sizes.rows >= 2048;
    const Factors laid = in_pieces(a, b, places, result, is_turned);
    if (const std::optional<ProductTiles> tiles = staged_tiles(machine, laid.product.sizes)) {
      kernels::Routine routine = generated(machine, laid, *tiles, shape, has_columns);
      routine.choice = chosen->text;
      return total_of(std::move(routine), laid.bases, result, shape);
    }
  }
  if (machine.is_host() && is_stored && algorithm != "product") {
    if (std::optional<kernels::Routine> routine = by_host_loops(product, shape))
      return total_of(*std::move(routine), factors.bases, result, shape);
  }
  const ProductTiles tiles = algorithm == "product" ? tune::product_tiles(machine, sizes, chosen->choice)
                             : is_stored && suits_tensors(machine, product) ? usual_tensor_tiles(machine, sizes)
                                                                            : usual_product(machine, sizes);
  kernels::Routine routine = generated(machine, factors, tiles, shape, has_columns);
  for (const int i : {0, 1}) {
    if (are_quantized[i]) routine.input(i).access = kernels::Routine::Input::Access::fused;
  }
  if (chosen && algorithm != "library") routine.choice = chosen->text;
  if (!keeps_order(machine, tiles)) routine.variation = "the choice";
  return total_of(std::move(routine), factors.bases, result, shape);
}

}  // namespace isobit::algebra
