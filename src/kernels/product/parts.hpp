// What the host's and the GPU's forms of the tiled product share.
#pragma once

#include "kernels/plane.hpp"
#include "kernels/product/tiled.hpp"

namespace isobit::kernels {

/// The sums of a tile, as the plain values that a loop carries.
class Sums {
 public:
  /// With `swapped`, the kernel's rows are the columns of the product.
  Sums(DType dtype, bool swapped)
      : dtype_(is_half(dtype)         ? float32
               : !is_integer(dtype)   ? dtype
               : itemsize(dtype) == 8 ? int64
                                      : int32),
        swapped_(swapped) {}

  DType dtype() const { return dtype_; }
  int parts() const { return is_complex(dtype_) ? 2 : 1; }
  std::vector<Value> zeros(ir::Builder& builder, int count) const {
    return std::vector(static_cast<std::size_t>(count) * parts(), builder.bits(math::lane_type(dtype_), 0));
  }
  Element at(const std::vector<Value>& sums, int i) const {
    const std::size_t first = static_cast<std::size_t>(i) * parts();
    return {dtype_, sums[first], parts() == 2 ? sums[first + 1] : Value()};
  }
  void append(std::vector<Value>& sums, const Element& element) const {
    sums.push_back(element.real);
    if (parts() == 2) sums.push_back(element.imag);
  }

  /// `sums` plus the product of each of `rows` with each of `columns`, row by row.
  std::vector<Value> added(const std::vector<Value>& sums, const std::vector<Element>& rows,
                           const std::vector<Element>& columns) const {
    std::vector<Value> next;
    int i = 0;
    for (const Element& row : rows) {
      for (const Element& column : columns)
        append(next, math::multiply_add(swapped_ ? column : row, swapped_ ? row : column, at(sums, i++)));
    }
    return next;
  }

  /// A sum that underflowed to -0 loses its sign where a tile is padded with zeros, so it does everywhere.
  Element settled(const Element& sum) const {
    return is_integer(dtype_) ? sum : Element{dtype_, sum.real + 0, parts() == 2 ? sum.imag + 0 : Value()};
  }

 private:
  DType dtype_;
  bool swapped_;
};

ProductTiles usual_host_tiles(const Machine& machine, const ProductSizes& sizes, const Sums& sums);
ProductTiles usual_gpu_tiles(const Machine& machine, const ProductSizes& sizes, const Sums& sums);
bool fits_gpu(const Machine& machine, const Sums& sums, const ProductTiles& tiles);

void tile_product_on_host(Routine& routine, const Machine& machine, const ProductSizes& sizes,
                          const ProductTiles& tiles, Sums sums, const OpenProduct& open);
void tile_product_on_gpu(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                         Sums sums, const OpenProduct& open);

}  // namespace isobit::kernels
