#pragma once

#include <optional>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `min`, `max`, `any`, `all`, `count_nonzero` and `logsumexp`.
struct ReduceOptions {
  Axes axis = {};         ///< The axes to reduce; by default all.
  Flag keepdims = false;  ///< Whether those axes stay, with size 1.
};

/// The options of `sum` and `prod`.
struct SumOptions {
  Axes axis = {};                   ///< The axes to reduce; by default all.
  Flag keepdims = false;            ///< Whether those axes stay, with size 1.
  std::optional<DType> dtype = {};  ///< By default the array's; int64 for bools and integers, uint64 for unsigned ones.
};

/// The options of `argmin` and `argmax`.
struct ArgReduceOptions {
  Axes axis = {};         ///< The axes to search, counted together in row-major order; by default all.
  Flag keepdims = false;  ///< Whether those axes stay, with size 1.
};

/// The options of `mean`.
struct MeanOptions {
  Axes axis = {};         ///< The axes to reduce; by default all.
  Flag keepdims = false;  ///< Whether those axes stay, with size 1.
  /// The floating type to work in. By default it is the array's, or float64 for 32- and 64-bit integers, else float32.
  std::optional<DType> dtype = {};
};

/// The options of `var` and `std`.
struct VarOptions {
  Axes axis = {};         ///< The axes to reduce; by default all.
  Flag keepdims = false;  ///< Whether those axes stay, with size 1.
  double correction = 0;  ///< Taken from the count before dividing: 1 gives the sample variance.
  /// The floating type to work in. By default it is the array's, or float64 for 32- and 64-bit integers, else float32.
  std::optional<DType> dtype = {};
};

/// The sum, in an order that is the same for every device, layout and thread count.
Array sum(const Array& x, const SumOptions& options = {});
/// The product, in the order of `sum`.
Array prod(const Array& x, const SumOptions& options = {});
/// The least element, as by `minimum`.
Array min(const Array& x, const ReduceOptions& options = {});
/// The greatest element, as by `maximum`.
Array max(const Array& x, const ReduceOptions& options = {});
/// The int64 position of the first NaN, else of the first least element.
Array argmin(const Array& x, const ArgReduceOptions& options = {});
/// The int64 position of the first NaN, else of the first greatest element.
Array argmax(const Array& x, const ArgReduceOptions& options = {});
/// Whether some element is nonzero.
Array any(const Array& x, const ReduceOptions& options = {});
/// Whether every element is nonzero.
Array all(const Array& x, const ReduceOptions& options = {});
/// How many elements are nonzero, as int64.
Array count_nonzero(const Array& x, const ReduceOptions& options = {});
/// `log(sum(exp(x)))`, with no overflow, in the type of `mean`.
Array logsumexp(const Array& x, const ReduceOptions& options = {});
/// The sum divided by the count.
Array mean(const Array& x, const MeanOptions& options = {});
/// The mean squared distance from the mean, in two passes.
Array var(const Array& x, const VarOptions& options = {});
/// The square root of `var`.
Array std(const Array& x, const VarOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
