#include <isobit/tree.hpp>

#include "core/check.hpp"

namespace isobit::detail {

void check_alike(std::string_view function, const std::string& a, const std::string& b) {
  if (a != b) fail<ValueError>("{}: the trees must be nested alike, with the same keys and lengths", function);
}

void add_named(NamedArrays& arrays, const std::string& name, const Array& x) {
  if (!arrays.emplace(name, x).second)
    fail<ValueError>(R"(two arrays of the tree have the path "{}"; rename a key that has a dot)", name);
}

const Array& find_named(const NamedArrays& arrays, const std::string& name) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) fail<ValueError>(R"(tree::with_named: there is no array "{}")", name);
  return found->second;
}

}  // namespace isobit::detail
