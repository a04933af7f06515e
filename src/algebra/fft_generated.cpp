#include <algorithm>
#include <list>

#include "algebra/transforms.hpp"
#include "backend/fork.hpp"
#include "core/float_mode.hpp"
#include "kernels/fourier/fourier.hpp"
#include "math/unit_roots.hpp"

namespace isobit::algebra {
namespace {

using Roots = std::vector<std::complex<double>>;

/// The tables of the latest transforms, in their devices' memory.
class Tables {
 public:
  enum class Use : std::uint8_t { stages, rotations, chirp, chirp_spectrum };

  Tables() { backend::hold_across_fork(mutex_, backend::LockOrder::innermost); }

  Array get(const Array& like, Use use, const Shape& numbers, const std::function<Array()>& make) {
    constexpr std::size_t most_tables = 256;
    constexpr std::size_t most_bytes = std::size_t{256} << 20;
    const Key key{node_of(like).device, complex_type(like.dtype()), use, numbers};
    {
      const std::lock_guard lock(mutex_);
      const auto known = std::ranges::find(tables_, key, &Entry::first);
      if (known != tables_.end()) return tables_.splice(tables_.begin(), tables_, known), known->second;
    }
    Array table = make();
    std::list<Entry> evicted;
    const std::lock_guard lock(mutex_);
    tables_.emplace_front(key, table);
    bytes_ += table.nbytes();
    while (tables_.size() > most_tables || bytes_ > most_bytes + table.nbytes()) {
      bytes_ -= tables_.back().second.nbytes();
      evicted.splice(evicted.begin(), tables_, std::prev(tables_.end()));
    }
    return table;
  }

 private:
  using Key = std::tuple<const backend::Device*, DType, Use, Shape>;
  using Entry = std::pair<Key, Array>;

  std::mutex mutex_;
  std::list<Entry> tables_;  // The most recently used first.
  std::size_t bytes_ = 0;
};

Tables& tables = *new Tables;

Array root_table(const Array& like, Tables::Use use, const Shape& numbers, const std::function<Roots()>& make) {
  return tables.get(like, use, numbers, [&] {
    const Roots roots = make();
    const CreateOptions place{.device = like.device()};
    const DefaultFloatMode mode;
    return real_type(like.dtype()) == float64
               ? asarray(roots, place)
               : asarray(std::vector<std::complex<float>>(roots.begin(), roots.end()), place);
  });
}

Array stage_table(const Array& like, const kernels::Radices& radices) {
  return root_table(like, Tables::Use::stages, {radices.begin(), radices.end()},
                    [&] { return kernels::stage_roots(radices); });
}

/// The root of `n` for `step * row * column`, with the columns from `first` below `end`.
Array rotations(const Array& like, std::int64_t n, std::int64_t step, std::int64_t rows, std::int64_t first,
                std::int64_t end) {
  return root_table(like, Tables::Use::rotations, {n, step, rows, first, end}, [=] {
    Roots roots;
    roots.reserve(rows * (end - first));
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = first; column < end; ++column)
        roots.push_back(math::unit_root(step * row * column, n));
    }
    return roots;
  });
}

/// Complex numbers, which may be held as the neighbouring pairs of a real array.
struct Signal {
  Array data;

  bool is_paired() const { return !is_complex(data.dtype()); }
  Shape shape() const {
    Shape sizes = data.shape();
    sizes.back() /= is_paired() ? 2 : 1;
    return sizes;
  }
  Array as_complex() const {
    return is_paired() ? complex(data.at(ellipsis, slice(0, none, 2)), data.at(ellipsis, slice(1, none, 2))) : data;
  }
};

kernels::Routine::Output output_for(DType dtype, Shape shape, bool paired) {
  shape.back() *= paired ? 2 : 1;
  return {paired ? real_type(dtype) : complex_type(dtype), shape};
}

Signal transformed(const Signal& x, int axis, bool backward, double scale, bool paired = false);

/// Bluestein's transform of any length, as a convolution of a length that has passes.
Array by_convolution(const Array& x, bool backward, double scale) {
  const std::int64_t n = x.shape(-1);
  const int axis = x.ndim() - 1;
  std::int64_t padded = INT64_MAX;
  for (const std::int64_t odd : {1, 3, 5})
    padded = std::min(
        padded, odd * static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(2 * n - 1, odd)))));
  const Array chirp = root_table(x, Tables::Use::chirp, {n}, [=] {
    Roots roots(n);
    for (std::int64_t k = 0, square = 0; k < n; square = (square + 2 * k++ + 1) % (2 * n))
      roots[k] = math::unit_root(square, 2 * n);
    return roots;
  });
  const Array response = tables.get(x, Tables::Use::chirp_spectrum, {n}, [&] {
    const Array wrapped = concat({fitted(chirp, 0, padded - n + 1), flip(chirp.at(slice(1, none)))});
    return ops::packed(transformed({conj(wrapped)}, 0, false, 1 / static_cast<double>(padded)).data);
  });
  const Array spectrum = transformed({fitted((backward ? conj(x) : x) * chirp, axis, padded)}, axis, false, 1).data;
  const Array result = fitted(transformed({spectrum * response}, axis, true, scale).data, axis, n) * chirp;
  return backward ? conj(result) : result;
}

/// Along an axis of at least two points. The result is held as pairs only if that is asked for, and is no trouble.
Signal transformed(const Signal& x, int axis, bool backward, double scale, bool paired) {
  const Shape shape = x.shape();
  const DType dtype = complex_type(x.data.dtype());
  const kernels::Machine& machine = ops::machine_of(x.data);
  kernels::FourierPass pass{dtype,
                            {},
                            element_count(Extents(shape).first(axis)),
                            shape[axis],
                            element_count(Extents(shape).subspan(axis + 1)),
                            backward,
                            1};
  const std::vector<kernels::Radices> plan = kernels::plan_transform(dtype, shape[axis]);
  // A few columns would leave most lanes idle.
  if (plan.empty() || (pass.inner > 1 && pass.inner < 8)) {
    const Array rows = moveaxis(x.as_complex(), axis, -1);
    return {moveaxis(plan.empty() ? by_convolution(rows, backward, scale)
                                  : transformed({rows}, rows.ndim() - 1, backward, scale).data,
                     -1, axis)};
  }

  Array data = x.data;
  for (const kernels::Radices& radices : plan) {
    const std::int64_t whole = pass.spread;
    const std::int64_t length = element_count(Shape(radices.begin(), radices.end()));
    pass.radices = radices;
    pass.spread /= length;
    pass.scale = pass.spread == 1 ? scale : 1;
    std::vector<Array> inputs{data, stage_table(data, radices)};
    if (pass.spread > 1) {
      inputs.push_back(
          rotations(data, whole, kernels::fine_rotations, ceil_div(pass.spread, kernels::fine_rotations), 0, length));
      inputs.push_back(rotations(data, whole, 1, kernels::fine_rotations, 0, length));
    }
    kernels::Routine routine = kernels::fourier_pass(machine, pass);
    routine.outputs = {output_for(dtype, shape, paired)};
    data = ops::call(std::move(routine), inputs)[0];
    pass.inner *= length;
  }
  return {data};
}

Signal transformed_along(Signal x, std::vector<int> axes, bool backward, double scale, bool paired = false) {
  std::erase_if(axes, [shape = x.shape()](int axis) { return shape[axis] == 1; });
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = transformed(x, axis, backward, axis == axes.back() ? scale : 1, paired);
  return x;
}

std::array<Array, 2> real_roots(const Array& x, std::int64_t half) {
  return {rotations(x, 2 * half, kernels::fine_real_roots, ceil_div(half, kernels::fine_real_roots), 1, 2),
          rotations(x, 2 * half, 1, std::min<std::int64_t>(half + 64, kernels::fine_real_roots), 1, 2)};
}

/// A transform of real rows of `2 * half` points, to half a spectrum or from it, whose one pass has these radices.
Array in_one_launch(const Array& x, std::int64_t half, const kernels::Radices& radices, bool backward, double scale) {
  using Real = kernels::FourierPass::Real;
  Shape shape = x.shape();
  shape.back() = backward ? half : half + 1;
  kernels::Routine routine =
      kernels::fourier_pass(ops::machine_of(x), {complex_type(x.dtype()), radices, x.size() / x.shape(-1), 1, 1,
                                                 backward, scale, backward ? Real::from_half : Real::to_half});
  routine.outputs = {output_for(x.dtype(), shape, backward)};
  const auto [coarse, fine] = real_roots(x, half);
  return ops::call(std::move(routine), {x, stage_table(x, radices), coarse, fine})[0];
}

/// `shape` is that of the complex array of half the length, whose last axis is the real one.
Array through_real_pass(const Array& x, kernels::RealPass::Kind kind, Shape shape, std::vector<int> axes,
                        double scale) {
  const std::int64_t half = shape.back();
  const Shape rows(shape.begin(), shape.end() - 1);
  axes.pop_back();
  const auto [coarse, fine] = real_roots(x, half);
  std::vector<Array> inputs{x, coarse, fine};
  if (!axes.empty()) inputs.push_back(mirrored(ops::positions(rows, *node_of(x).device), axes));
  kernels::Routine routine = kernels::real_pass(
      ops::machine_of(x), {kind, complex_type(x.dtype()), element_count(rows), half, !axes.empty(), scale});
  using enum kernels::RealPass::Kind;
  shape.back() = kind == to_half ? half + 1 : kind == to_whole ? 2 * half : half;
  routine.outputs = {output_for(x.dtype(), shape, false)};
  return ops::call(std::move(routine), inputs)[0];
}

}  // namespace

Array generated_transform(const Array& x, const Spectrum& request) {
  using Kind = Spectrum::Kind;
  using Pass = kernels::RealPass::Kind;
  const auto& [kind, axes, scale, real_length] = request;
  if (kind <= Kind::backward) return transformed_along({x}, axes, kind == Kind::backward, scale).data;

  const int own = axes.back();
  const std::int64_t length = kind == Kind::to_real ? real_length : x.shape(own);
  if (length % 2 != 0 || length == 2) {
    if (kind == Kind::to_real)
      return real(
          transformed_along({completed(with_hermitian_edges(x, axes, length), axes, length)}, axes, true, scale).data);
    const Array whole = transformed_along({astype(x, complex_type(x.dtype()))}, axes, false, scale).data;
    return kind == Kind::whole_of_real ? whole : fitted(whole, own, length / 2 + 1);
  }
  if (own != x.ndim() - 1) {
    Spectrum moved = request;
    for (int& axis : moved.axes) axis = axis == own ? x.ndim() - 1 : axis - (axis > own ? 1 : 0);
    return moveaxis(generated_transform(moveaxis(x, own, -1), moved), -1, own);
  }

  if (const std::vector<kernels::Radices> plan = kernels::plan_transform(complex_type(x.dtype()), length / 2);
      plan.size() == 1 && axes.size() == 1 && kind != Kind::whole_of_real && !ops::machine_of(x).is_host())
    return in_one_launch(x, length / 2, plan[0], kind == Kind::to_real, scale);
  Shape shape = x.shape();
  shape.back() = length / 2;
  if (kind != Kind::to_real) {
    return through_real_pass(transformed_along({x}, axes, false, 1).data,
                             kind == Kind::whole_of_real ? Pass::to_whole : Pass::to_half, shape, axes, scale);
  }
  const Signal pairs =
      transformed_along({through_real_pass(x, Pass::from_half, shape, axes, scale)}, axes, true, 1, true);
  shape.back() = length;
  if (pairs.is_paired()) return pairs.data;
  const Array flat = reshape(pairs.data, {-1, 1});
  return ops::reshaped(concat({real(flat), imag(flat)}, {1}), shape);
}

}  // namespace isobit::algebra
