#include <algorithm>
#include <numeric>

#include "kernels/fourier/fourier.hpp"
#include "math/unit_roots.hpp"

namespace isobit::kernels {
namespace {

/// `primes`, which descend, in the fewest groups of about equal products of at most `most`. A prime may exceed that.
std::vector<std::vector<int>> grouped(const std::vector<int>& primes, int most) {
  for (std::size_t count = 1;; ++count) {
    std::vector<std::pair<std::int64_t, std::vector<int>>> groups(count, {1, {}});
    for (const int prime : primes) {
      auto& [product, members] = *std::ranges::min_element(groups);
      product *= prime;
      members.push_back(prime);
    }
    if (std::ranges::any_of(groups, [&](const auto& group) { return group.first > most && group.second.size() > 1; }))
      continue;
    std::ranges::sort(groups, std::greater());
    std::vector<std::vector<int>> result(count);
    for (std::size_t i = 0; i < count; ++i) result[i] = groups[i].second;
    return result;
  }
}

}  // namespace

std::vector<Radices> plan_transform(DType dtype, std::int64_t length) {
  std::vector<int> primes;
  std::int64_t rest = length;
  for (int prime = 2; prime <= greatest_radix; ++prime) {
    for (; rest % prime == 0; rest /= prime) primes.insert(primes.begin(), prime);
  }
  if (rest != 1) return {};

  // One line may fill a GPU's local memory. A longer one is read across, for which several must fit side by side.
  const int room = one_pass_bytes / static_cast<int>(itemsize(dtype));
  const int longest = length <= room ? room : room / 8;
  constexpr int radix = 16;
  std::vector<Radices> passes;
  for (const std::vector<int>& pass : grouped(primes, longest)) {
    Radices& radices = passes.emplace_back();
    for (const std::vector<int>& stage : grouped(pass, radix))
      radices.push_back(std::reduce(stage.begin(), stage.end(), 1, std::multiplies()));
  }
  return passes;
}

std::vector<std::complex<double>> stage_roots(const Radices& radices) {
  std::vector<std::complex<double>> roots;
  int block = std::reduce(radices.begin(), radices.end(), 1, std::multiplies());
  for (const int radix : radices) {
    const int span = block / radix;
    for (int i = 0; i < block; ++i) roots.push_back(math::unit_root(std::int64_t{i / span} * (i % span), block));
    block = span;
  }
  return roots;
}

}  // namespace isobit::kernels
