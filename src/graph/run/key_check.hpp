// A routine's key is kept by hand, with `depends_on`, and one forgotten value would run another call's kernel. Under
// `ISOBIT_CHECK_KEYS=1`, which the tests set, each launch of a routine generates its program again to catch that.
#pragma once

#include "graph/lower/job.hpp"

namespace isobit::graph {

/// In that mode, throws if an earlier job on `device` had the same key and another program.
void check_key(const Job& job, const backend::Device& device);

}  // namespace isobit::graph
