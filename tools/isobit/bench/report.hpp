// The results of a benchmark, for people.
#pragma once

#include "bench/session.hpp"

namespace tool {

std::string tables(const Plan& plan, const std::vector<Run>& runs);

/// One page of HTML that needs no other file.
std::string page(const Plan& plan, const std::vector<Run>& runs);

/// The lines that say what a run was measured on: the device, its floors and the peers.
std::vector<std::string> setting(const Plan& plan, const Run& run);

/// The names of the cases that `is_listed` holds for, between commas.
std::string names_of(const Run& run, bool (*is_listed)(const CaseResult&));

inline bool lacks_peers(const CaseResult& result) {
  return result.outcome.status == Status::ok && result.fastest_peer() == nullptr;
}

}  // namespace tool
