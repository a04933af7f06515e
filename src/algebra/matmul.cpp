#include <algorithm>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/product.hpp>
#include <isobit/reduction.hpp>

#include "algebra/common.hpp"
#include "kernels/product/product.hpp"
#include "ops/rules/operation.hpp"
#include "tune/choose.hpp"

namespace isobit {
namespace {

using kernels::Factor;
using kernels::Product;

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

/// A library is quicker than the generated kernel, unless a search has found otherwise.
std::shared_ptr<const tune::Chosen> choose_product(const backend::Device& device, const Product& product,
                                                   bool has_library) {
  const kernels::ProductSizes& sizes = product.sizes;
  const std::array<std::int64_t, 6> fields{
      sizes.batch,
      sizes.rows,
      sizes.columns,
      sizes.depth,
      product.left.depth_stride != 1 && sizes.depth > 1 && sizes.rows > 1 ? 1 : 0,
      product.right.line_stride != 1 && sizes.depth > 1 && sizes.columns > 1 ? 1 : 0};
  const std::string workload = tune::workload_text("matmul", sizes.dtype, fields);
  return tune::choose(device, workload, [&] {
    tune::Space space{tune::product_family(device.traits().machine, sizes)};
    if (has_library) space.insert(space.begin(), {"library"});
    return space;
  });
}

/// Whether a factor is a formula of bytes, such as int8 weights times their scales, that is better computed inside the
/// product. With many lines in the other factor, a library's speed is worth the stored floats.
bool is_quantized(const Array& factor, std::int64_t other_lines) {
  const graph::Node& node = node_of(factor);
  return node.kind() == graph::Kind::apply && is_real_floating(node.dtype) &&
         std::cmp_equal(node.largest_bytes, node.size) && other_lines <= 256;
}

/// Of nonempty stacks of matrices with one type and one batch. `shape` may leave out the rows or the columns if there
/// is only one.
Array multiplied(const Array& a, const Array& b, const Shape& shape, bool has_columns, DType result) {
  const ops::Strided left = ops::strided(a);
  const ops::Strided right = ops::strided(b);
  const std::size_t rank = a.shape().size();
  Product product{{a.dtype(), 1, a.shape(-2), b.shape(-1), a.shape(-1)},
                  {},
                  Factor{left.offset, left.strides[rank - 2], left.strides[rank - 1], {}},
                  Factor{right.offset, right.strides[rank - 1], right.strides[rank - 2], {}},
                  result};
  collapse_batch(product, algebra::batch_of(a), left.strides, right.strides);

  const Numerics mode = current_numerics();
  const bool is_ordered = mode == Numerics::reproducible && is_floating(a.dtype());
  const std::array are_quantized{is_quantized(left.base, product.sizes.columns),
                                 is_quantized(right.base, product.sizes.rows)};
  backend::Blas* blas = is_ordered || !is_floating(a.dtype()) || are_quantized[0] || are_quantized[1]
                            ? nullptr
                            : node_of(a).device->blas();
  const bool is_dot = a.shape(-2) == 1 && b.shape(-1) == 1 && product.sizes.rows == 1;
  const bool is_blas = blas != nullptr && !is_dot && blas->takes(product);
  const bool has_vector = !is_ordered && std::min(product.sizes.rows, product.sizes.columns) == 1;
  if (has_vector && !is_blas) {
    // With a vector, a product waits for memory, and a sum is the quickest way through that.
    const Array terms =
        algebra::widened(a.at(ellipsis, newaxis)) * algebra::widened(b.at(ellipsis, newaxis, slice(), slice()));
    return ops::reshaped(astype(sum(terms, {.axis = -2, .dtype = terms.dtype()}), result), shape);
  }
  const auto chosen = has_vector ? nullptr : choose_product(*node_of(a).device, product, blas != nullptr);
  const bool has_tiles = chosen && chosen->choice.algorithm == "product";
  kernels::Routine routine("matmul", 0);
  if (is_blas && !has_tiles) {
    routine.variation = blas->description();
    routine.native = [=](std::span<void* const> blocks) {
      blas->multiply(product, mode, blocks[0], blocks[1], blocks[2]);
    };
  } else {
    const kernels::Machine& machine = ops::machine_of(a);
    routine = kernels::multiply(machine, product,
                                has_tiles ? tune::product_tiles(chosen->choice) : usual_tiles(machine, product.sizes),
                                std::max(left.base.size(), right.base.size()));
    routine.row_axes = has_columns ? 1 : 0;
    for (const int i : {0, 1}) {
      if (are_quantized[i]) routine.input(i).access = kernels::Routine::Input::Access::fused;
    }
    if (has_tiles) routine.choice = chosen->text;
  }
  routine.outputs = {{result, shape}};
  return ops::call(std::move(routine), {left.base, right.base})[0];
}

/// The factors are stacks of matrices, and the cotangent may lack the axis of a vector.
Array vjp_of_product(const ops::Vjp& p) {
  const Shape batch = algebra::common_batch("matmul", p[0], p[1]);
  const Array g = ops::reshaped(astype(p.g, p[0].dtype()), algebra::extended(batch, {p[0].shape(-2), p[1].shape(-1)}));
  if (p.input == 0) return ops::unbroadcast(matmul(g, matrix_transpose(p[1])), p[0].shape());
  // One matrix for the whole batch sums over it in the product itself.
  if (p[1].ndim() == 2)
    return matmul(matrix_transpose(reshape(p[0], {-1, p[0].shape(-1)})), reshape(g, {-1, g.shape(-1)}));
  return ops::unbroadcast(matmul(matrix_transpose(p[0]), g), p[1].shape());
}

/// With `keeps_sums`, the product of 16-bit floats is float32.
Array product_of(const Array& a, const Array& b, bool keeps_sums);

struct Matmul {
  static constexpr std::string_view name = "matmul";
  Shape stack;  ///< The axes before those of the matrices.
  Shape shape;
  bool has_columns;
  DType result;

  Array lower(const Array& a, const Array& b) const {
    return multiplied(algebra::with_batch(a, stack), algebra::with_batch(b, stack), shape, has_columns, result);
  }
  static Array vjp(const ops::Vjp& p) { return vjp_of_product(p); }
  Array batch(const ops::Batched& b) const {
    const int rank = static_cast<int>(stack.size()) + 2;
    return product_of(algebra::aligned(b, 0, rank), algebra::aligned(b, 1, rank), result != b.inputs[0].dtype());
  }
};

Array product_of(const Array& a, const Array& b, bool keeps_sums) {
  ops::check_same_device("matmul", node_of(a), node_of(b));
  if (a.ndim() == 0 || b.ndim() == 0)
    fail<ValueError>("matmul: the shapes are {} and {}, but each needs an axis; use * for a scalar",
                     describe(a.shape()), describe(b.shape()));
  const DType dtype = promote("matmul", a.dtype(), b.dtype());
  if (dtype == bool_) return matmul(astype(a, int32), astype(b, int32)) != 0;
  const DType result = keeps_sums && is_half(dtype) ? float32 : dtype;
  if (const DType wide = ops::holding_type(dtype, a.dtype(), b.dtype()); wide != dtype)
    return astype(matmul(ops::converted_for("matmul", a, wide), ops::converted_for("matmul", b, wide)), result);
  const Array left = a.ndim() == 1 ? ops::reshaped(a, {1, a.size()}) : a;
  const Array right = b.ndim() == 1 ? ops::reshaped(b, {b.size(), 1}) : b;
  if (left.shape(-1) != right.shape(-2)) {
    fail<ValueError>("matmul: inner sizes differ: {} has {} columns, {} has {} rows", describe(a.shape()),
                     left.shape(-1), describe(b.shape()), right.shape(-2));
  }
  const Shape batch = algebra::common_batch("matmul", left, right);
  Shape shape = batch;
  if (a.ndim() > 1) shape.push_back(left.shape(-2));
  if (b.ndim() > 1) shape.push_back(right.shape(-1));
  check_shape("matmul", shape);
  if (element_count(shape) == 0 || left.shape(-1) == 0) return zeros(shape, {result, a.device()});
  return ops::perform(Matmul{batch, shape, b.ndim() > 1, result}, astype(left, dtype), astype(right, dtype));
}

}  // namespace

Array matmul(const Array& a, const Array& b) { return product_of(a, b, false); }

Array algebra::unrounded_product(const Array& a, const Array& b) { return product_of(a, b, true); }

Array tensordot(const Array& a, const Array& b, const TensordotOptions& options) {
  ops::check_same_device("tensordot", node_of(a), node_of(b));
  if (!options.axes && (options.count < 0 || options.count > std::min(a.ndim(), b.ndim()))) {
    fail<ValueError>("tensordot: {} and {} cannot meet in {} axes", describe(a.shape()), describe(b.shape()),
                     options.count);
  }
  std::vector<int> lefts = options.axes ? options.axes->first : algebra::range_of(-options.count, 0);
  std::vector<int> rights = options.axes ? options.axes->second : algebra::range_of(0, options.count);
  lefts = ops::listed_axes("tensordot", lefts, a.shape().size());
  rights = ops::listed_axes("tensordot", rights, b.shape().size());
  const Shape met = algebra::sizes_of(a, lefts);
  if (met != algebra::sizes_of(b, rights)) {
    fail<ValueError>("tensordot: the axes that meet have the sizes {} in {}, but {} in {}", describe(met),
                     describe(a.shape()), describe(algebra::sizes_of(b, rights)), describe(b.shape()));
  }
  Shape shape;
  const auto as_matrix = [&](const Array& x, const std::vector<int>& axes) {
    const Array moved = moveaxis(x, axes, algebra::range_of(-static_cast<int>(axes.size()), 0));
    const Extents kept = Extents(moved.shape()).first(moved.shape().size() - axes.size());
    shape.insert(shape.end(), kept.begin(), kept.end());
    return ops::reshaped(moved, {element_count(kept), element_count(met)});
  };
  const Array left = as_matrix(a, lefts);
  const Array right = matrix_transpose(as_matrix(b, rights));
  check_shape("tensordot", shape);
  return ops::reshaped(matmul(left, right), shape);
}

Array vecdot(const Array& a, const Array& b, const VectorOptions& options) {
  const auto [left, right] = algebra::as_vectors("vecdot", a, b, options.axis);
  const DType dtype = promote("vecdot", a.dtype(), b.dtype());
  if (dtype == bool_) return any(left & right, {.axis = -1});
  const DType wide = ops::holding_type(is_half(dtype) ? float32 : dtype, a.dtype(), b.dtype());
  const Array terms = conj(ops::converted_for("vecdot", left, wide)) * ops::converted_for("vecdot", right, wide);
  return astype(sum(terms, {.axis = -1, .dtype = terms.dtype()}), dtype);
}

}  // namespace isobit
