#pragma once

#include "distributed/collective.hpp"

namespace isobit::distributed {

/// `detail::summed_parts` for a caller of that name. A rank with no parts takes `like` for their shapes, if it is
/// given.
std::pair<NamedArrays, std::string> sum_of_parts(std::string_view function, const detail::PartSource& source, int count,
                                                 const Group& group, const std::function<NamedArrays()>& like = {});

/// `all_gather` along the first axes, which get these lengths. The ranks have their `my_slice` of each.
NamedArrays gathered_rows(const NamedArrays& arrays, const std::map<std::string, std::int64_t>& lengths,
                          const Group& group);

}  // namespace isobit::distributed
