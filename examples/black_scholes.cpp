// Prices European options on every device of this machine, and shows that all of them give the same bits.
//
//   black_scholes [OPTIONS.npy]
//
// The file holds one option a row: spot, strike, years to expiry, interest rate, volatility.
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <isobit/isobit.hpp>

namespace ib = isobit;

namespace {

constexpr const char* columns = "spot, strike, years, rate, volatility";

ib::Array normal_cdf(const ib::Array& x) { return 0.5 * ib::erfc(x * (-1 / std::numbers::sqrt2)); }

/// The call and the put price of each option. Nothing runs until they are read.
ib::Array price(const ib::Array& options) {
  const std::vector<ib::Array> column = ib::unstack(options, {.axis = 1});
  const ib::Array& spot = column[0];
  const ib::Array& strike = column[1];
  const ib::Array& years = column[2];
  const ib::Array& rate = column[3];
  const ib::Array& volatility = column[4];

  const ib::Array spread = volatility * ib::sqrt(years);
  const ib::Array d1 = (ib::log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
  const ib::Array d2 = d1 - spread;
  const ib::Array discounted = strike * ib::exp(-rate * years);
  const ib::Array call = spot * normal_cdf(d1) - discounted * normal_cdf(d2);
  const ib::Array put = discounted * normal_cdf(-d2) - spot * normal_cdf(-d1);
  return ib::stack({call, put}, {.axis = 1});
}

ib::Array random_options() {
  constexpr std::int64_t count = 1 << 18;
  const ib::Array low = ib::asarray({16.0F, 16.0F, 0.25F, 0.02F, 0.1F});
  const ib::Array high = ib::asarray({20.0F, 20.0F, 2.0F, 0.05F, 0.5F});
  return low + (high - low) * ib::Generator(7).uniform({count, 5});
}

ib::Array read_options(const std::string& path) {
  ib::Array options = ib::load(path);
  const bool is_real = options.dtype() == ib::float32 || options.dtype() == ib::float64;
  if (is_real && options.ndim() == 2 && options.shape(1) == 5) return options;
  std::ostringstream message;
  message << path << " holds " << options.dtype() << " of shape (";
  for (int axis = 0; axis < options.ndim(); ++axis) message << (axis == 0 ? "" : ", ") << options.shape(axis);
  message << "); expected float32 or float64 of shape (n, 5), one option a row: " << columns;
  throw ib::ValueError(message.str());
}

/// Prints each device's digest, and returns whether those that promise the same bits gave them.
bool devices_agree(const ib::Array& options) {
  std::set<std::string> digests;
  for (const ib::Device& device : ib::devices()) {
    const ib::DeviceInfo& info = device.info();
    std::cout << std::left << std::setw(10) << device.name();
    if (!device.supports(options.dtype())) {
      std::cout << "skipped: it has no " << options.dtype() << '\n';
    } else if (!info.inexact.empty()) {
      std::cout << "skipped: " << info.inexact << '\n';
    } else {
      const std::string digest = ib::digest(price(options.to(device)));
      std::cout << digest << "  " << info.hardware << '\n';
      digests.insert(digest);
    }
  }
  return digests.size() == 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: black_scholes [OPTIONS.npy]\nThe file has shape (n, 5): " << columns << ".\n";
    return argc == 2 && std::string(argv[1]) == "--help" ? 0 : 2;
  }
  ib::set_default_device("cpu");
  const ib::Array options = argc == 2 ? read_options(argv[1]) : random_options();
  std::cout << options.shape(0) << " options (" << columns << "):\n" << options << "\n\n";
  std::cout << "Prices (call, put):\n" << price(options) << "\n\nDigests of the prices:\n";
  const bool agree = devices_agree(options);
  std::cout << (agree ? "Every device gave the same bits.\n" : "The devices disagree.\n");
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "black_scholes: " << error.what() << '\n';
  return 1;
}
