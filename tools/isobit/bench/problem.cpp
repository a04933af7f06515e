#include "bench/problem.hpp"

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"

namespace tool {
namespace {

/// Many cases have the same inputs, and a sample with a sum tells them apart far sooner than a digest of the whole.
std::string file_name(const ib::Array& x) {
  const ib::Array flat = ib::reshape(x, {-1});
  std::string name = ib::digest(ib::take(flat, ib::asarray(sample(x.size())), {0})) + ib::digest(ib::sum(x));
  for (const std::int64_t extent : x.shape()) name += '_' + std::to_string(extent);
  return name + ".npy";
}

}  // namespace

std::string post(const Problem& problem, const Arrays& results, double budget, const std::string& folder) {
  using nlohmann::json;
  std::vector<std::string> paths;
  for (const ib::Array& x : problem.inputs) paths.push_back(folder + '/' + file_name(x));
  // Neighbouring cases take one input and two by turns.
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> unused;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() == ".npy" && std::ranges::count(paths, file.path().string()) == 0)
      unused.emplace(file.last_write_time(), file.path());
  }
  while (unused.size() > 3) std::filesystem::remove(unused.extract(unused.begin()).mapped());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!std::filesystem::exists(paths[i])) ib::save(paths[i], problem.inputs[i]);
  }
  json settings = json::object();
  for (const auto& [name, value] : problem.settings)
    settings[name] = value == std::floor(value) ? json(std::llround(value)) : json(value);
  json expected = json::array();
  for (const ib::Array& result : problem.has_one_answer ? results : Arrays()) {
    const Positions positions = sample(result.size(), 512);
    const bool is_complex = ib::kind(result.dtype()) == ib::DTypeKind::complex_floating;
    expected.push_back({{"shape", std::vector(result.shape().begin(), result.shape().end())},
                        {"positions", positions},
                        {"values", read(is_complex ? ib::real(result) : result, positions)}});
  }
  return json{{"operation", problem.operation},
              {"inputs", paths},
              {"settings", settings},
              {"expected", expected},
              {"budget", budget}}
      .dump();
}

}  // namespace tool
