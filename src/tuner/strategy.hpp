#pragma once

#include "tune/space.hpp"

namespace isobit::tune {

/// The choice to try after `trials`, of those that agree with `fixed`. `hints` are tried before anything is guessed.
std::optional<Choice> most_promising(const Space& space, const Choice& fixed, const std::vector<Record>& trials,
                                     const std::vector<Choice>& hints);

bool agrees(const Choice& choice, const Choice& fixed);

}  // namespace isobit::tune
