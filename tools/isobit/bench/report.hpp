// The results of a benchmark, for people.
#pragma once

#include "bench/session.hpp"

namespace tool {

std::string tables(const Plan& plan, const std::vector<Run>& runs);

/// One page of HTML that needs no other file.
std::string page(const Plan& plan, const std::vector<Run>& runs);

/// The lines that say what a run was measured on: the device, its floors and the peers.
std::vector<std::string> setting(const Plan& plan, const Run& run);

/// The lines that say what the means leave out and why, and which cases have regressed.
std::vector<std::string> remarks(const Run& run);

}  // namespace tool
