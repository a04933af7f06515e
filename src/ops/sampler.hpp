// What the distributions share: checked parameters, the basic variates, and the result's type.
#pragma once

#include <cmath>
#include <string>

#include <isobit/distributions.hpp>

namespace isobit::ops {

struct Row;

/// The values that a parameter may have.
struct Bounds {
  std::string_view text;
  double least;
  double most;
};

namespace bounds {
inline constexpr double tiny = std::numeric_limits<double>::denorm_min();
inline constexpr Bounds positive{"above 0", tiny, HUGE_VAL};
inline constexpr Bounds not_negative{"at least 0", 0, HUGE_VAL};
inline constexpr Bounds chance{"from 0 to 1", 0, 1};
inline constexpr Bounds some_chance{"above 0 and at most 1", tiny, 1};
/// Float64 holds every whole number in it.
inline constexpr Bounds count{"from 0 to 2^53", 0, 0x1p53};
inline constexpr Bounds mean_count{"from 0 to 9.2e18", 0, 9.2e18};
}  // namespace bounds

/// One call of a distribution. Its arrays are float64.
class Sampler {
 public:
  struct Parameter {
    std::string_view name;
    Operand value;
    Bounds bounds;
    bool is_vector = false;  ///< Its last axis is no part of the shape of the draws.
  };

  Sampler(std::string_view function, Generator& generator, std::initializer_list<Parameter> parameters,
          const distributions::DrawOptions& options);

  /// A parameter, in its own shape.
  const Array& operator[](std::size_t i) const { return parameters_[i]; }
  const Shape& shape() const { return shape_; }
  /// From now on each draw is a vector of this length.
  void append_axis(std::int64_t length) { shape_.push_back(length); }
  /// Reading the result will throw a ValueError if anything `is_wrong`.
  void refuse(const Array& is_wrong, std::string_view problem);

  /// Never 0 or 1.
  Array fraction();
  Array normal();
  Array exponential();
  Array gamma(const Array& a);
  /// Of gamma variates, which are too small for a float if `a` is small.
  Array log_gamma(const Array& a);
  Array von_mises(const Array& kappa);
  Array zipf(const Array& a);
  Array poisson(const Array& mean);
  /// These two draw in the shape of their first argument.
  Array binomial(const Array& trials, const Array& chance);
  Array hypergeometric(const Array& drawn, const Array& good, const Array& bad);

  /// The result, of a distribution of real numbers.
  Array reals(const Array& values) const;
  /// The result, of one of whole numbers.
  Array counts(const Array& values) const;

 private:
  Array looped(const Row& row, const Shape& shape, std::initializer_list<Array> parameters);
  Array finished(const Array& values, DType dtype) const;

  std::string_view function_;
  Generator& generator_;
  std::optional<DType> dtype_;
  std::optional<Device> device_;
  Shape shape_;
  std::vector<Array> parameters_;
  std::vector<std::pair<Array, std::string>> refusals_;
};

}  // namespace isobit::ops
