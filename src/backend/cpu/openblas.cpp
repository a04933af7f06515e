#include "backend/cpu/openblas.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include <isobit/control.hpp>

#include "backend/cpu/target.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "backend/exit.hpp"
#include "backend/libraries.hpp"
#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "core/settings.hpp"

namespace isobit::backend::cpu {
namespace {

/// OpenBLAS's idle threads spin for 2^26 cycles, on the cores that the next kernel wants. Only the environment at the
/// time of loading can shorten that.
SharedLibrary load_openblas() {
  static constexpr const char* timeout = "OPENBLAS_THREAD_TIMEOUT";
  const auto unset = [](const char* variable) { unsetenv(variable); };
  const std::unique_ptr<const char, decltype(unset)> ours(environment(timeout) ? nullptr : timeout);
  if (ours) setenv(timeout, "19", 1);
  const DefaultFloatMode mode;  // Its threads inherit this.
  return {"ISOBIT_BLAS", {"libopenblas.so.0"}, "install OpenBLAS (the package libopenblas0)"};
}

class BlasMultiplier final : public Multiplier {
 public:
  std::string description() const override { return blas_.description(); }

  bool takes(const kernels::Product& product) const override {
    const auto [dtype, batch, rows, columns, depth] = product.sizes;
    const bool many_small = batch >= 256 && std::max({rows, columns, depth}) <= 16;
    return dtype >= float32 && blas_.suits_processor() && !many_small && blas_operands(product);
  }

  void multiply(const kernels::Product& product, Numerics /*numerics*/, const void* left, const void* right,
                void* result) override {
    const DType dtype = product.sizes.dtype;
    const auto rows = static_cast<int>(product.sizes.rows);
    const auto columns = static_cast<int>(product.sizes.columns);
    const auto depth = static_cast<int>(product.sizes.depth);
    const auto bytes = static_cast<std::int64_t>(itemsize(dtype));
    const std::array<BlasOperand, 2> operands = blas_operands(product).value();
    const Fortran call = blas_.routine(dtype, rows == 1 || columns == 1 ? "gemv" : "gemm");
    const void* one = one_of(dtype);
    static constexpr std::complex<double> zero;

    blas_.spread(product.sizes.batch, 2.0 * rows * columns * depth, [&](std::int64_t entry, std::int64_t end) {
      for (; entry < end; ++entry) {
        const auto [left_at, right_at] = factor_offsets(product, entry);
        const std::array factors{static_cast<const char*>(left) + left_at * bytes,
                                 static_cast<const char*>(right) + right_at * bytes};
        char* const to = static_cast<char*>(result) + entry * rows * columns * bytes;
        if (rows != 1 && columns != 1) {
          // A row-major product is the column-major one of the same factors in the other order.
          call(operands[1].along_depth ? "T" : "N", operands[0].along_depth ? "N" : "T", columns, rows, depth, one,
               factors[1], operands[1].leading, factors[0], operands[0].leading, &zero, to, columns);
          continue;
        }
        const std::size_t matrix = rows == 1 ? 1 : 0;
        const auto [along_depth, leading] = operands[matrix];
        const BlasOperand vector = operands[1 - matrix];
        // Old versions multiply what the result held by zero.
        std::fill_n(to, bytes * rows * columns, 0);
        call(along_depth ? "T" : "N", along_depth ? depth : rows * columns, along_depth ? rows * columns : depth, one,
             factors[matrix], leading, factors[1 - matrix], vector.along_depth ? 1 : vector.leading, one, to, 1);
      }
    });
  }

 private:
  const OpenBlas& blas_ = OpenBlas::get();
};

}  // namespace

OpenBlas::OpenBlas() : library_(load_openblas()) {
  const std::string_view core = core_();
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, core) != 0;
  };
  suits_processor_ = !host_target().missing.empty() || among({"SkylakeX", "Cooperlake", "SapphireRapids"}) ||
                     (host_target().vector_bytes < 64 && among({"Haswell", "Zen"}));
}

const OpenBlas& OpenBlas::get() {
  static const auto* const loaded = new OpenBlas;
  return *loaded;
}

Fortran OpenBlas::routine(DType dtype, std::string_view name) const {
  const char letter = dtype == float32 ? 's' : dtype == float64 ? 'd' : dtype == complex64 ? 'c' : 'z';
  void (*address)() = library_[fmt::format("{}{}_", letter, name).c_str()];
  return Fortran(address);
}

std::string OpenBlas::description() const {
  const std::string_view config = config_();
  return fmt::format("{} with {} kernels{}", config.substr(0, config.find(' ', config.find(' ') + 1)), core_(),
                     suits_processor_ ? "" : ", which are slow on this processor; update it or set OPENBLAS_CORETYPE");
}

void OpenBlas::spread(std::int64_t count, double work,
                      const std::function<void(std::int64_t, std::int64_t)>& run) const {
  constexpr double least_work = 1 << 18;
  const ExitHold hold;
  // Every caller holds a queue's mutex, so a fork never finds this one held.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const DefaultFloatMode mode;
  const std::int64_t threads = thread_count();
  const bool in_turn = count == 1 || (count < threads && work > 64 * least_work);
  const auto worth = static_cast<std::int64_t>(std::min(static_cast<double>(count) * (work + 1024) / least_work, 1e6));
  const std::int64_t ranges = in_turn ? 1 : std::clamp<std::int64_t>(worth, 1, std::min(count, 4 * threads));
  // The application may use the same library, and gets its setting back.
  const auto restore = [before = threads_()](const OpenBlas* blas) { blas->set_threads_(before); };
  const std::unique_ptr<const OpenBlas, decltype(restore)> restored(this, restore);
  set_threads_(in_turn ? static_cast<int>(threads) : 1);
  parallel_for(ranges, [&](std::int64_t i) { run(count * i / ranges, count * (i + 1) / ranges); });
}

}  // namespace isobit::backend::cpu

isobit::backend::Multiplier& isobit::backend::host_multiplier() {
  static auto* const multiplier = new cpu::BlasMultiplier;
  return *multiplier;
}
