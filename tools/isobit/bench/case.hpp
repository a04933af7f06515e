// What a benchmark case is. A case only says what to run and what the result must be; measure.cpp does the rest.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/random.hpp>

#include "floors/floor.hpp"

namespace ib = isobit;

namespace tool {

/// One choice of `--size`.
struct Sizes {
  std::string_view name;
  std::int64_t vector;         ///< The length of V.
  std::int64_t elements;       ///< The length of E.
  std::int64_t wide_elements;  ///< The length of E for 8-byte types.
  std::int64_t side;           ///< M is a square of this side.
  std::int64_t image_rows;     ///< Of I.
  std::int64_t image_columns;
};

inline constexpr Sizes quick_sizes{"quick", 1 << 18, 1 << 18, 1 << 18, 256, 240, 427};
inline constexpr Sizes classic_sizes{"classic", 1 << 24, 1 << 25, 1 << 24, 2048, 2160, 3840};
inline constexpr Sizes large_sizes{"large", 1 << 26, 1 << 26, 1 << 26, 8192, 4320, 7680};
inline constexpr std::array all_sizes{quick_sizes, classic_sizes, large_sizes};

inline bool is_whole(ib::DType dtype) { return ib::kind(dtype) < ib::DTypeKind::real_floating; }

/// The type of a sum of elements of `dtype`.
inline ib::DType sum_type(ib::DType dtype) {
  return !is_whole(dtype) ? dtype : dtype == ib::uint8 ? ib::uint64 : ib::int64;
}

/// A picture file as float32 grey from 0 to 255.
ib::Array read_grey(const std::string& path, const std::optional<ib::Device>& device = {});

/// Makes a case's inputs, on the default device.
class Inputs {
 public:
  static constexpr std::uint64_t seed = 163;

  Inputs(const Sizes& sizes, ib::DType dtype, std::string image_path = {})
      : sizes_(sizes), dtype_(dtype), image_path_(std::move(image_path)) {}

  ib::DType dtype() const { return dtype_; }
  ib::Shape vector() const { return {sizes_.vector}; }
  ib::Shape elements() const { return {ib::itemsize(dtype_) == 8 ? sizes_.wide_elements : sizes_.elements}; }
  ib::Shape matrix() const { return {sizes_.side, sizes_.side}; }

  /// Seeded values on `[low, high)`, stored, so that no run pays for drawing them. Integers go from 1 to 11.
  ib::Array uniform(const ib::Shape& shape, double low = 0, double high = 1);
  /// The same, but integers take all their values.
  ib::Array scattered(const ib::Shape& shape);
  /// I: the user's picture, or else a generated scene.
  ib::Array image() const;

 private:
  Sizes sizes_;
  ib::DType dtype_;
  std::string image_path_;
  ib::Generator generator_{seed};
};

using Arrays = std::vector<ib::Array>;

/// A case as its peers get it. The scripts in peers/ know an operation by its name.
struct Problem {
  std::string operation = {};  ///< Empty if it is no task for them.
  Arrays inputs = {};
  std::map<std::string, double> settings = {};
  bool has_one_answer = true;  ///< A peer's results must agree with isobit's.
};

/// A case with its inputs made.
struct Benchmark {
  std::function<Arrays()> run;               ///< Builds the results anew. It is timed until they are stored.
  std::function<void(const Arrays&)> check;  ///< Throws WrongResult unless the latest run's results are right.
  std::size_t bytes = 0;                     ///< What one run must read and write; 0 for a case with no floor.
  Path path = Path::copy;                    ///< The way those bytes go.
  int steps = 1;                             ///< The time steps of a simulation.
  double operations = 0;                     ///< The arithmetic of one run, for a case that it bounds.
  int repeats = 0;                           ///< The timed runs, where the time budget must not choose them.
  Problem problem = {};
};

inline Benchmark posed(Problem problem, Benchmark work) {
  work.problem = std::move(problem);
  return work;
}

using Prepare = std::function<Benchmark(Inputs&)>;

/// The process that a case runs in.
enum class Start : std::uint8_t {
  shared,        ///< The one that the cases before it ran in.
  empty_cache,   ///< A new one, whose disk caches are empty.
  filled_cache,  ///< A new one, whose disk caches hold what an earlier run of the case left there.
};

/// The group of the 163 cases that run when none is selected.
inline constexpr std::string_view main_group = "suite";

struct Case {
  int number = 0;
  std::string name;
  std::string group;
  Prepare prepare = {};
  ib::DType dtype = ib::float32;
  Start start = Start::shared;
  std::string tunable = {};  ///< Its workload for `isobit tune`, if it has one.

  /// The name's first word.
  std::string family() const { return name.substr(0, name.find('_')); }
};

}  // namespace tool
