#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>
#include <vector>

namespace tool::selftest {

/// Seeded choices. They avoid the standard distributions, so that a seed means the same with every C++ library.
class Dice {
 public:
  Dice(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq words{seed, seed >> 32, stream, stream >> 32};
    engine_.seed(words);
  }

  std::uint64_t bits() { return engine_(); }
  int below(std::int64_t limit) { return static_cast<int>(engine_() % static_cast<std::uint64_t>(limit)); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  template <class T>
  const T& pick(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  template <class T>
  void shuffle(std::vector<T>& list) {
    for (std::int64_t left = std::ssize(list); left > 1; --left) std::swap(list[left - 1], list[below(left)]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tool::selftest
