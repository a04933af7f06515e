#include <cmath>
#include <numbers>

#include <isobit/elementwise.hpp>
#include <isobit/reduction.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;

/// A European option, or an array of them.
template <class T>
struct Option {
  T spot, strike, years, rate, volatility;
};

/// The price of a call for `side` 1, and of a put for -1.
Exact exact_price(const Option<Exact>& option, int side) {
  const auto normal_cdf = [](Exact x) { return std::erfc(-x / std::numbers::sqrt2_v<Exact>) / 2; };
  const Exact forward = option.spot * std::exp(option.rate * option.years);
  const Exact spread = option.volatility * std::sqrt(option.years);
  const Exact distance = std::log(forward / option.strike) / spread;
  return side * std::exp(-option.rate * option.years) *
         (forward * normal_cdf(side * (distance + spread / 2)) -
          option.strike * normal_cdf(side * (distance - spread / 2)));
}

Arrays call_and_put(const Option<Array>& options) {
  const auto& [spot, strike, years, rate, volatility] = options;
  const auto normal_cdf = [](const Array& x) { return 0.5 * ib::erfc(x * (-1 / std::numbers::sqrt2)); };
  const Array spread = volatility * ib::sqrt(years);
  const Array d1 = (ib::log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
  const Array discounted = strike * ib::exp(-rate * years);
  const Array call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
  return {call, call - spot + discounted};
}

}  // namespace

Benchmark black_scholes(Inputs& inputs) {
  constexpr double top_price = 150;
  const ib::Shape shape = inputs.vector();
  const Option<Array> options{inputs.uniform(shape, 50, top_price), inputs.uniform(shape, 50, top_price),
                              inputs.uniform(shape, 0.25, 2), inputs.uniform(shape, 0.01, 0.05),
                              inputs.uniform(shape, 0.1, 0.5)};
  const auto check = [=](const Arrays& prices) {
    const Positions at = sample(shape[0]);
    const Option<std::vector<double>> host{read(options.spot, at), read(options.strike, at), read(options.years, at),
                                           read(options.rate, at), read(options.volatility, at)};
    // A price is a difference of terms as large as the spot, and carries their rounding.
    const Tolerance tolerance{.absolute = top_price * ulps(options.spot.dtype(), 8).relative};
    for (const int side : {1, -1}) {
      const Array& price = prices.at(side == 1 ? 0 : 1);
      const auto exact = [&](std::size_t i) {
        return exact_price({host.spot[i], host.strike[i], host.years[i], host.rate[i], host.volatility[i]}, side);
      };
      expect_form(price, shape, options.spot.dtype());
      expect_values(price, at, exact, tolerance);
    }
  };
  return posed({"black_scholes", {options.spot, options.strike, options.years, options.rate, options.volatility}},
               {[=] { return call_and_put(options); }, check, 7 * options.spot.nbytes()});
}

Benchmark monte_carlo(Inputs& inputs) {
  static constexpr Option<double> option{.spot = 100, .strike = 105, .years = 1, .rate = 0.03, .volatility = 0.2};
  const ib::Shape paths = inputs.vector();
  const ib::DType dtype = inputs.dtype();
  const double spread = option.volatility * std::sqrt(option.years);
  const auto run = [=] {
    const Array shocks = ib::Generator(Inputs::seed).normal(paths, {.dtype = dtype});
    const Array finals = option.spot * ib::exp(option.rate * option.years - spread * spread / 2 + spread * shocks);
    return Arrays{std::exp(-option.rate * option.years) * ib::mean(ib::maximum(finals - option.strike, 0))};
  };
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], {}, dtype);
    // The payoff varies less than the discounted share does, whose deviation is known.
    const double deviation = option.spot * std::sqrt(std::expm1(spread * spread));
    const Exact price = exact_price({option.spot, option.strike, option.years, option.rate, option.volatility}, 1);
    expect_near("element", 0, read(results[0])[0], price, {.absolute = 4 * deviation / std::sqrt(paths[0])});
  };
  return posed({"monte_carlo",
                {},
                {{"paths", paths[0]},
                 {"spot", option.spot},
                 {"strike", option.strike},
                 {"growth", option.rate * option.years},
                 {"spread", spread}},
                false},
               {.run = run, .check = check, .operations = static_cast<double>(paths[0])});
}

}  // namespace tool::cases
