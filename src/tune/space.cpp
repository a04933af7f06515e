#include "tune/space.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "core/check.hpp"

namespace isobit::tune {
namespace {

Choice with_knobs(const Family& family, const Choice& given) {
  Choice choice{family.algorithm, family.storage};
  std::vector<std::string_view> names;
  for (const Knob& knob : family.knobs) {
    const auto found = given.knobs.find(knob.name);
    const int value = found == given.knobs.end() ? knob.usual : found->second;
    if (knob.is_range && (value < knob.values.front() || value > knob.values.back()))
      fail<ValueError>("{} is {}, but must be from {} to {}", knob.name, value, knob.values.front(),
                       knob.values.back());
    if (!knob.is_range && std::ranges::count(knob.values, value) == 0)
      fail<ValueError>("{} is {}, but must be one of {}", knob.name, value, fmt::join(knob.values, ", "));
    choice.knobs[knob.name] = value;
    names.push_back(knob.name);
  }
  for (const auto& [knob, value] : given.knobs) {
    if (!choice.knobs.contains(knob))
      fail<ValueError>("{} has no knob \"{}\" here; it has {}", family.algorithm, knob,
                       names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  }
  if (const std::string reason = family.misfit(choice); !reason.empty()) throw ValueError(reason);
  return choice;
}

}  // namespace

std::string to_string(const Choice& choice) {
  std::string text = choice.algorithm;
  const auto add = [&](const std::string& word) { text += text.empty() || word.empty() ? word : " " + word; };
  add(choice.storage);
  for (const auto& [knob, value] : choice.knobs) add(fmt::format("{}={}", knob, value));
  return text;
}

Choice parse_choice(std::string_view text) {
  Choice choice;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (const std::size_t sign = word.find('='); sign != std::string::npos) {
      if (choice.knobs.contains(word.substr(0, sign)))
        fail<ValueError>("choice: {} is given twice", word.substr(0, sign));
      const char* end = word.data() + word.size();
      const auto [stop, error] = std::from_chars(word.data() + sign + 1, end, choice.knobs[word.substr(0, sign)]);
      if (stop != end || error != std::errc())
        fail<ValueError>("choice: \"{}\" must give its knob a whole number", word);
      continue;
    }
    std::string& field = word == "buffer" || word == "texture" ? choice.storage : choice.algorithm;
    if (!field.empty()) fail<ValueError>(R"(choice: it names both "{}" and "{}")", field, word);
    field = word;
  }
  return choice;
}

bool Family::has(const Choice& choice) const {
  return (choice.algorithm.empty() || choice.algorithm == algorithm) &&
         (choice.storage.empty() || choice.storage == storage);
}

Choice completed(const Space& space, const Choice& choice) {
  std::vector<std::string> offered;
  for (const Family& family : space) {
    if (family.has(choice)) return with_knobs(family, choice);
    offered.push_back(to_string({family.algorithm, family.storage == "buffer" ? "" : family.storage}));
  }
  std::ranges::sort(offered);
  fail<ValueError>("\"{}\" does not apply to this workload, device and numerics; there are: {}",
                   to_string({choice.algorithm, choice.storage}), fmt::join(offered, ", "));
}

bool fits(const Space& space, const Choice& choice) {
  try {
    completed(space, choice);
    return true;
  } catch (const ValueError&) {
    return false;
  }
}

Family product_family(const kernels::Machine& machine, const kernels::ProductSizes& sizes, bool is_ordered) {
  const kernels::ProductTiles usual = usual_tiles(machine, sizes);
  Family family{.algorithm = "product", .misfit = [=](const Choice& choice) {
                  return kernels::fits(machine, sizes, product_tiles(machine, sizes, choice))
                             ? ""
                             : "these tiles need more threads or local memory than the device has";
                }};
  if (machine.is_host()) {
    // The host's slices are its chunks.
    family.knobs = {{"tile_x", usual.columns, {1, 2, 4}},
                    {"tile_y", usual.rows, {1, 2, 4, 6, 8, 12, 14}, true},
                    {"tile_rc", usual.slice, is_ordered ? std::vector{usual.slice} : std::vector{64, 128, 192, 256}}};
  } else {
    family.knobs = {{"tile_x", usual.columns, {1, 2}},
                    {"tile_y", usual.rows, {1, 2, 4, 8}},
                    {"tile_rc", usual.slice, {4, 8, 16, 32, 64}},
                    {"group_x", usual.across, {8, 16, 32}},
                    {"group_y", usual.down, {4, 8, 16, 32}},
                    {"split_rc", usual.splits != 0 ? 32 : 1, {1, 32}, true, sizes.depth > kernels::chunk_terms}};
  }
  return family;
}

kernels::ProductTiles product_tiles(const kernels::Machine& machine, const kernels::ProductSizes& sizes,
                                    const Choice& choice) {
  kernels::ProductTiles tiles{
      .rows = choice.knobs.at("tile_y"), .columns = choice.knobs.at("tile_x"), .slice = choice.knobs.at("tile_rc")};
  if (machine.is_host()) return tiles;
  tiles.down = choice.knobs.at("group_y");
  tiles.across = choice.knobs.at("group_x");
  tiles.splits = choice.knobs.at("split_rc") > 1 && sizes.depth > kernels::chunk_terms ? 1 : 0;
  return tiles;
}

}  // namespace isobit::tune
