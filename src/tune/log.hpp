// The tuning log of this process.
#pragma once

#include <isobit/tune.hpp>

namespace isobit::tune {

/// Changes whenever the log does.
std::uint64_t log_version();

/// The latest record of each choice for the workload on such a device, whatever its driver, and the best first: those
/// that passed before the others, then this driver's before another's, and imported ones last.
std::vector<Record> standings(const std::string& workload, const DeviceInfo& device, Numerics mode);

inline bool has_passed(const Record& record) { return record.status == Status::ok || record.status == Status::slow; }

/// Calls `read` with each line of a file that is neither blank nor a comment, and its number. Lists the lines for
/// which that throws a ValueError.
std::vector<SkippedLine> read_lines(std::string_view function, const std::string& path,
                                    const std::function<void(const std::string&, std::int64_t)>& read);

/// `path`, so that it means the same after a change of folder.
std::string anchored(const std::string& path);

/// Adds a line to a file that other processes may be adding to, and makes its folder.
void append_line(const std::string& path, const std::string& line);

}  // namespace isobit::tune
