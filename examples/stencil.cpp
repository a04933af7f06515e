// A filter that the library lacks, written once and run on every device: Perona and Malik's diffusion, which smooths
// noise and keeps edges.
#include <iostream>

#include <isobit/isobit.hpp>

namespace ib = isobit;
using ib::lanes::Value;

namespace {

ib::Array diffuse(const ib::Array& image, double edge) {
  const auto formula = [&](const ib::lanes::Window& window) {
    const Value scale = window.parameter(-1 / (edge * edge), ib::float32);
    const auto flow = [&](int down, int right) {
      const Value step = window(down, right) - window(0, 0);
      return step * exp(step * step * scale);
    };
    return window(0, 0) + 0.2 * (flow(-1, 0) + flow(1, 0) + flow(0, -1) + flow(0, 1));
  };
  return ib::lanes::stencil(image, formula, {.mode = ib::image::Border::nearest});
}

}  // namespace

int main() try {
  for (const ib::Device& device : ib::devices()) {
    const ib::Array clean = ib::triu(ib::ones({200, 300}, {.device = device}));
    ib::Array image = clean + ib::Generator(1).normal(clean.shape(), {.scale = 0.1, .device = device});
    for (int step = 0; step < 20; ++step) image = diffuse(image, 0.3);
    std::cout << device.name() << ": noise from 0.1 to " << ib::std(image - clean) << ", digest " << ib::digest(image)
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
