#include <iostream>

#include <isobit/isobit.hpp>

namespace ib = isobit;

int main() {
  const ib::Array x = ib::reshape(ib::arange(6, {.device = "cpu"}), {2, 3});
  std::cout << ib::sum(x, {.axis = 1}) + 2 << '\n';
}
