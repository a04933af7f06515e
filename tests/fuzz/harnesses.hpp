// What libFuzzer runs for each of the formats that isobit parses itself.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace isobit::fuzz {

struct Harness {
  std::string_view name;
  /// Valid inputs to start from.
  std::vector<std::string> (*seeds)();
  /// Parses the file and uses what it holds. It may throw an isobit::Error; any other exception is a finding.
  void (*run)(const std::string& path);
};

std::span<const Harness> harnesses();

/// A folder that goes at exit. It is also the disk cache.
const std::filesystem::path& scratch_folder();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace isobit::fuzz
