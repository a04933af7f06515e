#include "selftest/compare.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <isobit/isobit.hpp>

#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

std::string describe(const ib::Array& actual, const ib::Array& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return fmt::format("it is {} [{}], not {} [{}]", name(actual.dtype()), fmt::join(actual.shape(), ", "),
                       name(expected.dtype()), fmt::join(expected.shape(), ", "));
  }
  // As text, zeros differ by their signs and all NaNs are alike.
  const std::vector<ib::Scalar> got = elements_of(actual);
  const std::vector<ib::Scalar> wanted = elements_of(expected);
  std::vector<std::size_t> wrong;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto* bytes = static_cast<const char*>(got[i].data());
    if (!std::equal(bytes, bytes + itemsize(actual.dtype()), static_cast<const char*>(wanted[i].data())) &&
        python_literal(got[i]) != python_literal(wanted[i]))
      wrong.push_back(i);
  }
  const std::size_t first = wrong.at(0);
  return fmt::format("element {} is {}, not {} ({} of {} wrong)", first, python_literal(got[first]),
                     python_literal(wanted[first]), wrong.size(), got.size());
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
  const ib::Arrays expected = run_reference(program);
  const ib::Arrays actual = run(program, device);
  std::vector<Difference> differences;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (digest(actual[i]) != digest(expected[i])) differences.push_back({i, describe(actual[i], expected[i])});
  }
  return differences;
}

}  // namespace tool::selftest
