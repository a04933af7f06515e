// The choices that a call has.
#pragma once

#include <isobit/tune.hpp>

#include "kernels/product/tiled.hpp"

namespace isobit::tune {

struct Knob {
  std::string name;
  int usual;
  std::vector<int> values;  ///< What a search tries, in ascending order.
  bool is_range = false;    ///< The numbers between them work too.
  bool matters = true;      ///< To this workload. If not, a search leaves it alone.
};

/// The choices with one algorithm and one storage.
struct Family {
  std::string algorithm;
  std::string storage = "buffer";
  std::vector<Knob> knobs = {};
  /// Why the device cannot run a choice whose knobs are each allowed; empty if it can.
  std::function<std::string(const Choice&)> misfit = [](const Choice&) { return ""; };

  /// Whether it has the algorithm and the storage that `choice` names, if it names them.
  bool has(const Choice& choice) const;
};

/// The first family, with its usual knobs, is what an untuned call takes.
using Space = std::vector<Family>;

/// `choice` with what it leaves out filled in, or a ValueError that says why it does not fit.
Choice completed(const Space& space, const Choice& choice);
bool fits(const Space& space, const Choice& choice);

/// The generated matrix product, and the tiles that one of its choices means.
Family product_family(const kernels::Machine& machine, const kernels::ProductSizes& sizes, bool is_ordered);
kernels::ProductTiles product_tiles(const kernels::Machine& machine, const kernels::ProductSizes& sizes,
                                    const Choice& choice);

}  // namespace isobit::tune
