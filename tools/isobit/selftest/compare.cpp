#include "selftest/compare.hpp"

#include <fmt/format.h>

#include <isobit/isobit.hpp>

#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

/// As for `digest`, zeros differ by their signs and all NaNs are alike.
ib::Array differs(const ib::Array& a, const ib::Array& b) {
  return ((a != b) | (signbit(a) != signbit(b))) & ~(isnan(a) & isnan(b));
}

std::string describe(const ib::Array& actual, const ib::Array& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return fmt::format("it is {} [{}], not {} [{}]", name(actual.dtype()), fmt::join(actual.shape(), ", "),
                       name(expected.dtype()), fmt::join(expected.shape(), ", "));
  }
  const ib::Array got = reshape(actual.to(expected.device()), {-1});
  const ib::Array wanted = reshape(expected, {-1});
  const ib::Array wrong = is_complex(got.dtype()) ? differs(real(got), real(wanted)) | differs(imag(got), imag(wanted))
                                                  : differs(got, wanted);
  const auto first = argmax(wrong).item<std::int64_t>();
  const auto shown = [&](const ib::Array& x) { return python_literal(elements_of(x.at(first))[0]); };
  return fmt::format("element {} is {}, not {} ({} of {} wrong)", first, shown(got), shown(wanted),
                     count_nonzero(wrong).item<std::int64_t>(), got.size());
}

}  // namespace

bool library_accepts(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const ib::ValueError&) {
  } catch (const ib::TypeError&) {
  } catch (const ib::IndexError&) {
  }
  return false;
}

bool is_valid(const Program& program) {
  return library_accepts([&] {
    // Some errors wait until a result is read.
    for (const ib::Array& output : run_reference(program)) digest(output);
  });
}

std::vector<Difference> compare(const Program& program, const ib::Device& device) {
  const ib::Arrays expected = run_reference(program, numerics_for(device.info()));
  const ib::Arrays actual = run(program, device);
  std::vector<Difference> differences;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (digest(actual[i]) != digest(expected[i])) differences.push_back({i, describe(actual[i], expected[i])});
  }
  return differences;
}

}  // namespace tool::selftest
