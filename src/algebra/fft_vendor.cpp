#include <algorithm>

#include "algebra/transforms.hpp"

namespace isobit::algebra {
namespace {

using backend::Transform;

/// One call, on up to three axes. They are moved to the end first, unless they are there or are just the first one.
Array one_transform(backend::FftLibrary& library, const Array& x, Transform::Kind kind, const std::vector<int>& axes,
                    std::int64_t real_length = 0) {
  const bool is_real = kind >= Transform::Kind::from_real;
  const bool in_columns = !is_real && axes.size() == 1 && element_count(Extents(x.shape()).first(axes[0])) == 1;
  const std::vector<int> places = in_columns ? axes : range_of(x.ndim() - static_cast<int>(axes.size()), x.ndim());
  const Array moved = places == axes ? x : moveaxis(x, axes, places);
  Transform request{kind, complex_type(x.dtype()), 1, sizes_of(x, axes)};
  (in_columns ? request.inner : request.outer) = x.size() / element_count(request.lengths);

  kernels::Routine routine("fft", 0);
  routine.variation = library.description();
  Shape shape = moved.shape();
  if (kind == Transform::Kind::from_real) shape.back() = shape.back() / 2 + 1;
  if (kind == Transform::Kind::to_real) {
    shape.back() = request.lengths.back() = real_length;
    routine.outputs.push_back({x.dtype(), moved.shape(), false, 0});
  }
  routine.outputs.push_back({kind == Transform::Kind::to_real ? real_type(x.dtype()) : request.dtype, shape});
  routine.native = [&library, request](std::span<void* const> blocks) {
    library.transform(request, blocks[0], blocks[1]);
  };
  const Array result = ops::call(std::move(routine), {moved}).back();
  return places == axes ? result : moveaxis(result, places, axes);
}

/// Takes the last `count` of `axes` away, or as many as there are.
std::vector<int> take_last(std::vector<int>& axes, std::size_t count) {
  const auto first = axes.end() - static_cast<std::ptrdiff_t>(std::min(count, axes.size()));
  std::vector<int> taken(first, axes.end());
  axes.erase(first, axes.end());
  return taken;
}

Array complex_transforms(backend::FftLibrary& library, Array x, Transform::Kind kind, std::vector<int> axes) {
  while (!axes.empty()) x = one_transform(library, x, kind, take_last(axes, 3));
  return x;
}

Array scaled(const Array& x, double scale) {
  return scale == 1 ? x : is_complex(x.dtype()) ? complex(real(x) * scale, imag(x) * scale) : x * scale;
}

}  // namespace

Array vendor_transform(backend::FftLibrary& library, const Array& x, const Spectrum& request) {
  using Kind = Spectrum::Kind;
  std::vector<int> axes = request.axes;
  const int own = axes.back();
  if (request.kind > Kind::backward) axes.pop_back();
  std::erase_if(axes, [&](int axis) { return x.shape(axis) == 1; });
  std::ranges::sort(axes);
  if (request.kind <= Kind::backward) {
    return scaled(
        complex_transforms(library, x,
                           request.kind == Kind::forward ? Transform::Kind::forward : Transform::Kind::backward, axes),
        request.scale);
  }

  std::vector<int> together = take_last(axes, 2);
  together.push_back(own);
  if (request.kind == Kind::to_real) {
    const Array half = complex_transforms(library, x, Transform::Kind::backward, axes);
    return one_transform(library, scaled(with_hermitian_edges(half, together, request.real_length), request.scale),
                         Transform::Kind::to_real, together, request.real_length);
  }
  const Array half = complex_transforms(library, one_transform(library, x, Transform::Kind::from_real, together),
                                        Transform::Kind::forward, axes);
  return scaled(request.kind == Kind::whole_of_real ? completed(half, request.axes, x.shape(own)) : half,
                request.scale);
}

}  // namespace isobit::algebra
