// A tree is an Array, or a vector, a pair, a tuple or a map with text keys of trees. Its arrays count in that order.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// Several arrays.
using Arrays = std::vector<Array>;
/// Arrays by their names: a model's parameters, or what an archive holds.
using NamedArrays = std::map<std::string, Array>;

/// What the templates below are made of. Programs should not name it.
namespace detail {

/// A tree that is no single Array.
template <class Tree>
concept Nested = !std::is_same_v<Tree, Array> &&
                 (
                     requires(Tree tree) { tree.begin(); } || requires { std::tuple_size<Tree>::value; });

/// Calls `visit` with each array of a tree, and `note` with the text that tells its form from others.
template <class Tree, class Visit, class Note>
void walk(Tree& tree, const Visit& visit, const Note& note) {
  using Plain = std::remove_const_t<Tree>;
  if constexpr (std::is_same_v<Plain, Array>) {
    visit(tree);
  } else if constexpr (requires { typename Plain::mapped_type; }) {
    for (auto& [key, branch] : tree) {
      note(key);
      walk(branch, visit, note);
    }
    note("");
  } else if constexpr (requires { tree.begin(); }) {
    note(std::to_string(tree.size()));
    for (auto& branch : tree) walk(branch, visit, note);
  } else if constexpr (!Nested<Plain>) {
    static_assert(Nested<Plain>, "a tree holds only Arrays, in vectors, maps, pairs and tuples");
  } else {
    std::apply([&](auto&... branches) { (walk(branches, visit, note), ...); }, tree);
  }
}

/// Calls `visit` with the name of each array, and the array.
template <class Tree, class Visit>
void walk_names(Tree& tree, const std::string& path, const Visit& visit) {
  using Plain = std::remove_const_t<Tree>;
  const std::string start = path.empty() ? path : path + '.';
  [[maybe_unused]] int place = 0;
  if constexpr (std::is_same_v<Plain, Array>) {
    visit(path, tree);
  } else if constexpr (requires { typename Plain::mapped_type; }) {
    for (auto& [key, branch] : tree) walk_names(branch, start + key, visit);
  } else if constexpr (requires { tree.begin(); }) {
    for (auto& branch : tree) walk_names(branch, start + std::to_string(place++), visit);
  } else {
    std::apply([&](auto&... branches) { (walk_names(branches, start + std::to_string(place++), visit), ...); }, tree);
  }
}

/// Text that is equal for trees that are nested alike, if they have one type.
template <class Tree>
std::string form_of(const Tree& tree) {
  std::string form;
  walk(
      tree, [](const Array&) {}, [&](const std::string& text) { form += std::to_string(text.size()) + ':' + text; });
  return form;
}

/// Throws a ValueError that names `function` unless the forms are equal.
void check_alike(std::string_view function, const std::string& a, const std::string& b);
/// Throws a ValueError if `arrays` has the name already.
void add_named(NamedArrays& arrays, const std::string& name, const Array& x);
/// Throws a ValueError if `arrays` lacks the name.
const Array& find_named(const NamedArrays& arrays, const std::string& name);

}  // namespace detail

namespace tree {

/// The arrays of a tree, in order.
template <class Tree>
Arrays leaves(const Tree& tree) {
  Arrays arrays;
  detail::walk(
      tree, [&](const Array& x) { arrays.push_back(x); }, [](const std::string&) {});
  return arrays;
}

/// A tree like `like`, with the first of `arrays` in place of its own.
template <class Tree>
Tree with_leaves(Tree like, const Arrays& arrays) {
  std::size_t next = 0;
  detail::walk(
      like, [&](Array& x) { x = arrays.at(next++); }, [](const std::string&) {});
  return like;
}

/// The tree of `function` of each array of `first`, and of those in the same place in the `rest`.
template <class Function, class Tree, std::same_as<Tree>... Rest>
Tree map(const Function& function, const Tree& first, const Rest&... rest) {
  (detail::check_alike("tree::map", detail::form_of(first), detail::form_of(rest)), ...);
  Arrays results = leaves(first);
  [&](const auto&... others) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = function(results[i], others[i]...);
  }(leaves(rest)...);
  return with_leaves(first, results);
}

/// The arrays of a tree by their paths, such as "layers.0.weight".
template <class Tree>
NamedArrays named(const Tree& tree) {
  NamedArrays arrays;
  detail::walk_names(tree, "", [&](const std::string& name, const Array& x) { detail::add_named(arrays, name, x); });
  return arrays;
}

/// A tree like `like`, with the arrays that `named` would give those names.
template <class Tree>
Tree with_named(Tree like, const NamedArrays& arrays) {
  detail::walk_names(like, "", [&](const std::string& name, Array& x) { x = detail::find_named(arrays, name); });
  return like;
}

}  // namespace tree

/// Evaluates all the arrays of a tree together.
template <detail::Nested Tree>
void eval(const Tree& arrays) {
  eval(tree::leaves(arrays));
}

/// A hash of the names and the digests of the arrays.
std::string digest(const NamedArrays& arrays);

/// That of a tree's arrays by their paths.
template <detail::Nested Tree>
std::string digest(const Tree& arrays) {
  return digest(tree::named(arrays));
}

}  // namespace isobit
#pragma GCC visibility pop
