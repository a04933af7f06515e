#include "kernels/factoring/steps.hpp"

#include "kernels/product/parts.hpp"
#include "math/complex.hpp"

namespace isobit::kernels {
namespace {

/// The rows that a lane solves for in its registers.
int substituted_rows(const Machine& machine) { return machine.has_warps() ? ir::warp_threads : 8; }

/// A lane for each side.
class Substitution {
 public:
  Substitution(Scope& scope, const std::array<RegionWords, 3>& words, Diagonal kind, Value matrix, Value column,
               Value rows, Value columns)
      : scope_(scope),
        words_(words),
        kind_(kind),
        matrix_(matrix),
        column_(column),
        rows_(rows),
        live_(column < columns) {}

  void unrolled(int count) const {
    std::vector<Element> unknowns(count);
    for (int i = 0; i < count; ++i) unknowns[i] = side(scope_.index(i));
    for (int i = 0; i < count; ++i) {
      const Value row = scope_.index(i);
      for (int k = 0; k < i; ++k) unknowns[i] = less_product(unknowns[i], known(0, row, scope_.index(k)), unknowns[k]);
      unknowns[i] = finished(unknowns[i], known(1, row, scope_.index(0)));
    }
    for (int i = 0; i < count; ++i) scope_.write(0, place(scope_.index(i)), settled(unknowns[i]), live_ & (rows_ > i));
  }

  /// A warp brings the triangle into local memory, each column from its diagonal down. The unknowns move up at each
  /// step.
  void in_warp() const {
    constexpr int count = ir::warp_threads;
    ir::Builder& builder = scope_.builder;
    const Sums sums(scope_.output_type(0));
    const Plane columns(builder, sums.dtype(), count * count);
    const Value lane = builder.x();
    Values unknowns;
    for (int i = 0; i < count; ++i) sums.append(unknowns, side(scope_.index(i)));
    builder.loop(
        count, [&](Value i) { columns.store(i * count + lane, known(0, i + lane, i)); }, count);
    builder.barrier();
    columns.store(lane * count, known(1, lane, scope_.index(0)));
    builder.barrier();
    iterate(rows_, unknowns, [&](Value i, const Values& before) {
      std::vector<Element> column;
      for (int k = 0; k < count; k += 4) columns.load_run(i * count + k, 4, column);
      const Element own = finished(sums.at(before, 0), column[0]);
      scope_.write(0, place(i), settled(own), live_);
      Values after;
      for (int k = 1; k < count; ++k) sums.append(after, less_product(sums.at(before, k), column[k], own));
      sums.append(after, own);
      return after;
    });
  }

 private:
  Value place(Value row) const { return words_[2].at(scope_, matrix_, min(row, rows_ - 1), column_); }
  Element side(Value row) const {
    return math::load(scope_.builder, scope_.output_type(0), scope_.output(0), place(row), live_);
  }
  Element known(int input, Value row, Value column) const {
    return scope_.read(input, words_[input].at(scope_, matrix_, min(row, rows_ - 1), min(column, rows_ - 1)));
  }

  Element finished(const Element& x, const Element& diagonal) const {
    if (kind_ == Diagonal::unit) return x;
    if (kind_ == Diagonal::divides) return quotient(x, diagonal);
    const Sums sums(x.dtype);
    return math::multiply_add(kind_ == Diagonal::multiplies ? diagonal : conjugated(diagonal), x,
                              sums.at(sums.zeros(scope_.builder, 1), 0));
  }

  Scope& scope_;
  const std::array<RegionWords, 3>& words_;
  Diagonal kind_;
  Value matrix_;
  Value column_;
  Value rows_;
  Value live_;
};

}  // namespace

std::int64_t pitch_for(std::int64_t length) {
  return length <= 32 ? length : ceil_div(length, 32) * 32 + (ceil_div(length, 32) % 4 == 0 ? 32 : 0);
}

RegionWords::RegionWords(Routine& routine, const Machine& machine, const Region& region)
    : has_rows_(region.column_stride == 1) {
  const int alignment = machine.is_host() ? 1 : 4;
  routine.depends_on(has_rows_);
  words_ = {routine.index(region.offset, alignment), routine.index(region.batch_stride, alignment),
            routine.index(region.row_stride, alignment), routine.index(region.column_stride)};
}

Value RegionWords::at(const Scope& scope, Value matrix, Value row, Value column) const {
  return scope[words_[0]] + matrix * scope[words_[1]] + scope[words_[2]] * row +
         (has_rows_ ? column : scope[words_[3]] * column);
}

Product Steps::product(const Region& target, const Region& left, const Region& right,
                       std::array<std::int64_t, 3> sizes) const {
  const auto factor = [](const Region& it) {
    return Factor{it.offset, it.row_stride, it.column_stride, {it.batch_stride}};
  };
  Product product{{dtype, batch, sizes[0], sizes[1], sizes[2]}, {batch}, factor(left), factor(right.transposed())};
  product.sizes.along_depth = {left.column_stride == 1, right.row_stride == 1};
  product.target = factor(target);
  return product;
}

ProductTiles Steps::tiles_for(const Product& product) const {
  return suits_tensors(machine, product) ? usual_tensor_tiles(machine, product.sizes)
                                         : usual_product(machine, product.sizes);
}

void Steps::multiply(const Product& product, const Region& target, const Region& left, const Region& right) {
  const ProductSizes& sizes = product.sizes;
  if (sizes.rows == 0 || sizes.columns == 0) return;
  passes.add(kernels::multiply(machine, product, tiles_for(product), {batch, sizes.rows, sizes.columns}, -1, largest_),
             {operand(left), operand(right)}, {operand(target)});
}

void Steps::subtract(const Region& target, const Region& left, const Region& right, std::array<std::int64_t, 3> sizes) {
  // The rows are independent, so the host takes them in the order in which it can load them.
  if (machine.is_host() && left.row_stride == -1)
    return subtract(target.upside_down(sizes[0]), left.upside_down(sizes[0]), right, sizes);
  Product update = product(target, left, right, sizes);
  update.left.descends = machine.is_host() && left.column_stride == -1;
  if (update.left.descends) update.sizes.along_depth[0] = true;
  update.sizes.is_update = true;
  multiply(update, target, left, right);
}

void Steps::solve(const Region& triangle, const Region& sides, std::int64_t size, std::int64_t columns, Diagonal kind,
                  const Region& diagonal) {
  const int leaf = substituted_rows(machine);
  if (columns == 0) return;
  if (size <= leaf) return substitute(triangle, sides, size, columns, kind, diagonal);
  // With few sides, a GPU would wait for long chains.
  const std::int64_t cut = machine.is_host() || columns >= 256 || size > chunk_terms ? cut_of(size, leaf) : leaf;
  solve(triangle, sides, cut, columns, kind, diagonal);
  subtract(sides.from(cut, 0), triangle.from(cut, 0), sides, {size - cut, columns, cut});
  solve(triangle.from(cut, cut), sides.from(cut, 0), size - cut, columns, kind, diagonal.from(cut, 0));
}

void Steps::substitute(const Region& triangle, const Region& sides, std::int64_t size, std::int64_t columns,
                       Diagonal kind, const Region& diagonal) {
  Routine routine = this->routine("substitute_rows");
  routine.depends_on(kind);
  const int lanes =
      machine.is_host() ? machine.vector_bytes / static_cast<int>(itemsize(real_type(dtype))) : ir::warp_threads;
  const std::int64_t groups = ceil_div(columns, lanes);
  routine.team = machine.has_warps() ? lanes : 1;
  routine.group = machine.is_host() ? lanes : 1;
  routine.grid = machine.has_warps() ? ir::Grid{lanes, batch * groups} : ir::Grid{groups * lanes, batch};
  routine.work = batch * columns * size * size;
  const std::array words{RegionWords(routine, machine, triangle), RegionWords(routine, machine, diagonal),
                         RegionWords(routine, machine, sides)};
  const Word rows = routine.index(size);
  const Word width = routine.index(columns);
  const Divisor by_groups = routine.divisor(groups);
  routine.body = [=, in_warp = machine.has_warps(), count = substituted_rows(machine)](Scope& scope) {
    const Value x = scope.builder.x();
    if (!in_warp)
      return Substitution(scope, words, kind, scope.builder.y(), x, scope[rows], scope[width]).unrolled(count);
    const auto [matrix, group] = scope.divide(scope.builder.y(), by_groups);
    Substitution(scope, words, kind, matrix, group * lanes + x, scope[rows], scope[width]).in_warp();
  };
  passes.add(std::move(routine), {operand(triangle), operand(diagonal)}, {operand(sides)});
}

Passes solve_passes(const Machine& machine, const Placement& triangles, const Matrices& sides, bool unit_diagonal) {
  const std::int64_t size = sides.rows;
  Steps steps(machine, sides, sides.batch * size * std::max(size, sides.pitch));
  const auto [offset, between, down, across] = triangles;
  steps.solve({0, between, down, across, offset}, {1, size * sides.pitch, sides.pitch}, size, sides.columns,
              unit_diagonal ? Diagonal::unit : Diagonal::divides, {0, between, down + across, 1, offset});
  steps.passes.outputs = {{sides.dtype, {sides.batch, size, sides.pitch}, false, 1}};
  return std::move(steps.passes);
}

Element quotient(const Element& a, const Element& b) {
  if (!is_complex(a.dtype)) return {a.dtype, a.real / b.real};
  const math::Complex z = math::complex_divide({a.real, a.imag}, {b.real, b.imag});
  return {a.dtype, z.real, z.imag};
}

Element conjugated(const Element& x) { return {x.dtype, x.real, is_complex(x.dtype) ? -x.imag : Value()}; }

Element less_product(const Element& c, const Element& a, const Element& b) {
  return math::multiply_add({a.dtype, -a.real, is_complex(a.dtype) ? -a.imag : Value()}, b, c);
}

Element settled(const Element& x) { return {x.dtype, x.real + 0, is_complex(x.dtype) ? x.imag + 0 : Value()}; }

Value pivot_size(const Element& x) { return is_complex(x.dtype) ? abs(x.real) + abs(x.imag) : abs(x.real); }

Value is_zero(const Element& x) { return is_complex(x.dtype) ? (x.real == 0) & (x.imag == 0) : x.real == 0; }

}  // namespace isobit::kernels
