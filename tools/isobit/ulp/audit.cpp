#include "ulp/audit.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <mutex>
#include <numeric>

#include <isobit/isobit.hpp>

#include "ulp/arguments.hpp"
#include "ulp/measure.hpp"

namespace tool::ulp {
namespace {

using ib::Array;

/// The place of the result that a quick `ulp_error` against float64 references finds worst. Where that errs it is too
/// high, so that MPFR looks at the argument.
std::size_t screen(std::span<const float> results, std::span<const double> references, const Grid& grid,
                   bool may_cancel) {
  constexpr std::uint64_t exponent_bits = std::uint64_t{0x7FF} << 52;
  const double relative_unit = std::ldexp(2.0, -grid.digits);
  const double least_unit = may_cancel ? relative_unit / 2 : grid.least();
  const double overflow = grid.greatest() + grid.unit(grid.greatest()) / 2;
  double worst = 0;
  std::size_t place = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double result = results[i];
    const double reference = references[i];
    if (std::isnan(result) && std::isnan(reference)) continue;
    if (result == 0 && reference == 0 && std::signbit(result) != std::signbit(reference)) return i;
    if (std::isinf(result) && std::abs(reference) >= overflow && result * reference > 0) continue;
    const std::uint64_t below = std::bit_cast<std::uint64_t>(reference) - (reference == 0 ? 0 : 1);
    const double unit = std::max(std::bit_cast<double>(below & exponent_bits) * relative_unit, least_unit);
    const double distance = std::abs(result - reference);
    if (distance <= worst * unit) continue;
    if (!std::isfinite(distance)) return i;
    worst = distance / unit;
    place = i;
  }
  return place;
}

bool same_bits(std::span<const float> a, std::span<const float> b) {
  const auto alike = [](float x, float y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  return std::memcmp(a.data(), b.data(), a.size_bytes()) == 0 || std::ranges::equal(a, b, alike);
}

/// One function in one type, on the devices that have the type.
class Trial {
 public:
  Trial(const Plan& plan, const Subject& subject, ib::DType dtype, const Progress& progress)
      : plan_(plan),
        subject_(subject),
        dtype_(dtype),
        grid_(dtype),
        progress_(progress),
        label_(fmt::format("{} {}", subject.name, ib::name(dtype))) {
    for (const ib::Device& device : plan.devices) {
      if (!device.supports(dtype)) continue;
      devices_.push_back(device);
      findings_.push_back(
          {.subject = &subject, .dtype = dtype, .bound = subject.bound_on(device, dtype, plan.numerics)});
    }
  }

  void run(std::vector<DeviceAudit>& audits) {
    if (devices_.empty()) return;
    progress_(label_);
    measure_samples();
    if (plan_.exhaustive && subject_.real.arity == 1 && ib::itemsize(dtype_) <= 4) measure_all();
    for (std::size_t d = 0; d < devices_.size(); ++d)
      std::ranges::find(audits, devices_[d], &DeviceAudit::device)->findings.push_back(findings_[d]);
  }

 private:
  using Values = std::vector<double>;

  bool is_complex() const { return dtype_ != grid_.dtype; }

  Array call(const Array& a, const Array& b) const {
    ib::eval(a, b);
    const ib::NumericsScope scope(plan_.numerics);
    return subject_.real.call(a, b);
  }

  // Conversions stay on the CPU, so that a device that flushes subnormals is given them all the same.
  Array upload(const Values& values, const ib::Device& device) const {
    return ib::from_host(values.data(), {std::ssize(values) / (is_complex() ? 2 : 1)},
                         is_complex() ? ib::complex128 : ib::float64, {dtype_, "interp"})
        .to(device);
  }

  Values download(const Array& x) const {
    Values values(x.size() * (is_complex() ? 2 : 1));
    ib::astype(x.to("interp"), is_complex() ? ib::complex128 : ib::float64)
        .to_host(values.data(), values.size() * sizeof(double));
    return values;
  }

  /// Call `i` of `values`; 0 if there are none.
  WideComplex at(const Values& values, std::int64_t i) const {
    return values.empty() ? 0 : is_complex() ? WideComplex(values[2 * i], values[2 * i + 1]) : values[i];
  }

  WideComplex exact(WideComplex a, WideComplex b) const {
    return is_complex() ? subject_.complex(a, b)
                        : subject_.real.exact(static_cast<double>(a.real()), static_cast<double>(b.real()), grid_);
  }

  double error(std::size_t d, WideComplex a, WideComplex b, WideComplex result, WideComplex wanted) const {
    if (!subject_.covers(static_cast<double>(a.real()), devices_[d], dtype_, plan_.numerics)) return 0;
    const bool is_ours =
        plan_.numerics != ib::Numerics::fast && !is_complex() && !may_cancel(subject_, static_cast<double>(a.real()));
    if (is_ours && !keeps_special_value(static_cast<double>(result.real()), wanted.real())) return INFINITY;
    return is_complex() ? complex_error(subject_, grid_, a, b, result, wanted)
                        : real_error(subject_, grid_, static_cast<double>(a.real()), static_cast<double>(result.real()),
                                     wanted.real());
  }

  void describe_worst(Finding& finding, WideComplex a, WideComplex b, WideComplex result) const {
    const auto text = [&](WideComplex z) {
      const std::string real = fmt::format("{:a}", static_cast<double>(z.real()));
      return is_complex() ? fmt::format("{}{:+a}i", real, static_cast<double>(z.imag())) : real;
    };
    finding.worst_input = text(a) + (subject_.real.arity == 2 ? ", " + text(b) : "");
    finding.worst_result = text(result);
    finding.worst_exact = text(exact(a, b));
  }

  /// The device whose bits device `d` must have, which may be itself.
  std::size_t model_for(std::size_t d) const {
    const auto is_exact = [](const ib::Device& device) { return device.info().inexact.empty(); };
    if (plan_.numerics == ib::Numerics::fast || !is_exact(devices_[d])) return d;
    return std::ranges::find_if(devices_, is_exact) - devices_.begin();
  }

  void measure_samples() {
    constexpr std::int64_t batch = 512;
    const Arguments arguments = make_arguments(subject_, dtype_, plan_.samples);
    const std::int64_t count = std::ssize(arguments.first) / (is_complex() ? 2 : 1);
    std::vector<Values> results;
    for (std::size_t d = 0; d < devices_.size(); ++d) {
      const Array result = call(upload(arguments.first, devices_[d]), upload(arguments.second, devices_[d]));
      results.push_back(download(result));
      findings_[d].arguments = count;
      findings_[d].digest = ib::digest(result);
      if (findings_[d].digest != findings_[model_for(d)].digest)
        findings_[d].differs_from = devices_[model_for(d)].name();
    }

    const auto measure_batch = [&](std::int64_t number) {
      std::vector<Errors> errors(devices_.size());
      for (std::int64_t i = number * batch; i < std::min(count, (number + 1) * batch); ++i) {
        const WideComplex a = at(arguments.first, i);
        const WideComplex b = at(arguments.second, i);
        const WideComplex wanted = exact(a, b);
        for (std::size_t d = 0; d < devices_.size(); ++d)
          errors[d].add(error(d, a, b, at(results[d], i), wanted), i, static_cast<double>(a.real()), grid_);
      }
      const std::lock_guard lock(mutex_);
      for (std::size_t d = 0; d < devices_.size(); ++d) findings_[d].errors.add(errors[d]);
    };
    in_parallel((count + batch - 1) / batch, measure_batch, label_, progress_);

    for (std::size_t d = 0; d < devices_.size(); ++d) {
      const std::int64_t i = findings_[d].errors.worst_index;
      describe_worst(findings_[d], at(arguments.first, i), at(arguments.second, i), at(results[d], i));
    }
  }

  /// Screens a run of bit patterns that lie within one binade, and has MPFR measure each device's worst.
  template <class Bits>
  void measure_patterns(std::int64_t first, std::int64_t count) {
    // Fresh memory for every run would take as long as the references.
    thread_local std::vector<Bits> patterns;
    thread_local std::vector<float> arguments;
    thread_local Values references;
    thread_local std::vector<std::vector<float>> results;
    const auto placed = [&](const ib::Device& device) {
      return ib::from_host(patterns.data(), {count}, dtype_, {.device = device});
    };
    const auto read = [&](const Array& x, std::vector<float>& values) {
      values.resize(count);
      ib::astype(x, ib::float32).to_host(values.data(), count * sizeof(float));
    };
    patterns.resize(count);
    references.resize(count);
    results.resize(devices_.size());
    std::iota(patterns.begin(), patterns.end(), static_cast<Bits>(first));
    read(placed("interp"), arguments);
    std::ranges::transform(arguments, references.begin(), subject_.real.screen);

    std::vector<std::size_t> worst(devices_.size());
    for (std::size_t d = 0; d < devices_.size(); ++d) {
      const Array x = placed(devices_[d]);
      read(call(x, x), results[d]);
      const std::size_t model = model_for(d);
      const bool differs = model != d && !same_bits(results[d], results[model]);
      worst[d] = model != d && !differs ? worst[model]
                                        : screen(results[d], references, grid_, may_cancel(subject_, arguments[0]));

      const double a = arguments[worst[d]];
      const double result = results[d][worst[d]];
      const double measured = error(d, a, 0, result, exact(a, 0));
      const std::lock_guard lock(mutex_);
      if (measured > findings_[d].errors.worst) describe_worst(findings_[d], a, 0, result);
      findings_[d].errors.add(measured, 0, a, grid_);
      if (differs) findings_[d].differs_from = devices_[model].name();
    }
  }

  void measure_all() {
    const bool wide = dtype_ == ib::float32;
    const std::int64_t total = std::int64_t{1} << (wide ? 32 : 16);
    const std::int64_t run = wide ? 1 << 19 : 128;
    in_parallel(
        total / run,
        [&](std::int64_t i) {
          wide ? measure_patterns<std::uint32_t>(i * run, run) : measure_patterns<std::uint16_t>(i * run, run);
        },
        label_ + ", every argument", progress_);
    for (Finding& finding : findings_) {
      finding.arguments = total;
      finding.exhaustive = true;
    }
  }

  const Plan& plan_;
  const Subject& subject_;
  ib::DType dtype_;
  Grid grid_;
  const Progress& progress_;
  std::string label_;
  std::vector<ib::Device> devices_;
  std::mutex mutex_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<DeviceAudit> audit(const Plan& plan, const Progress& progress) {
  std::vector<DeviceAudit> audits;
  audits.reserve(plan.devices.size());
  for (const ib::Device& device : plan.devices) audits.push_back({device});
  for (const ib::DType dtype : plan.dtypes) {
    for (const Subject* subject : plan.subjects) {
      if (dtype == Grid(dtype).dtype || subject->complex != nullptr) Trial(plan, *subject, dtype, progress).run(audits);
    }
  }
  return audits;
}

}  // namespace tool::ulp
