// One program on many processes, which are called ranks, and which `mpirun` or `srun` starts. Every rank of a group
// makes the same calls in the same order, and each call happens when it is made. The functions take arrays or trees of
// them.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <isobit/nn.hpp>
#include <isobit/random.hpp>
#include <isobit/tree.hpp>

#pragma GCC visibility push(default)
namespace isobit {
namespace distributed {

/// Ranks that work together, numbered from 0. Handles are cheap to copy.
class Group {
 public:
  /// All the ranks of the job.
  Group() = default;

  /// This process's number in the group.
  int rank() const;
  /// The number of ranks in the group.
  int size() const;
  /// The number in the whole job of each of them.
  const std::vector<int>& ranks() const;
  /// The group of those ranks that pass the same `color`, in the order of their `key`, and then of their number here.
  Group split(int color, int key = 0) const;

 private:
  std::shared_ptr<const std::vector<int>> ranks_;
  int rank_ = 0;
};

/// This process's number in the job. The first use starts MPI on all ranks. With no launcher it is 0, and needs no MPI.
int rank();

/// The number of ranks in the job; 1 with no launcher.
int size();

/// `Group().split(color, key)`.
Group split(int color, int key = 0);

/// The seconds that a rank waits for another before it gives up: `ISOBIT_TIMEOUT`, else 1800.
double timeout();

/// Sets that limit for this process. Infinity lifts it.
void set_timeout(double seconds);

/// What this rank has sent to others since it started.
struct Traffic {
  std::int64_t calls = 0;       ///< The times that it has agreed on a call with others.
  std::int64_t messages = 0;    ///< The messages that held elements of arrays.
  std::int64_t bytes = 0;       ///< Their bytes.
  std::int64_t nccl_bytes = 0;  ///< Those of them that NCCL moved.
};

/// The counts so far.
Traffic traffic();

/// The options of a call that has no others.
struct GroupOptions {
  Group group = {};  ///< The ranks that take part; by default all.
};

/// The options of `reduce_scatter`.
struct ReduceScatterOptions {
  int axis = 0;      ///< Along which the sum is cut.
  Group group = {};  ///< By default all ranks.
};

/// The options of `all_gather`.
struct AllGatherOptions {
  int axis = 0;  ///< Along which the arrays are joined.
  /// The length of that axis in the result, of which each rank has `my_slice`. Without it all have equal shapes.
  std::optional<std::int64_t> length = {};
  Group group = {};  ///< By default all ranks.
};

/// The options of `all_to_all`.
struct AllToAllOptions {
  int split_axis = 0;   ///< It is cut into an equal block for each rank.
  int concat_axis = 0;  ///< Along which the blocks that arrive are joined.
  Group group = {};     ///< By default all ranks.
};

/// The options of `exchange_halo`.
struct HaloOptions {
  int axis = 0;           ///< Along which the ranks' arrays follow each other.
  Flag periodic = false;  ///< Whether the last rank and the first are neighbours.
  Group group = {};       ///< By default all ranks.
};

/// The options of `data_parallel`.
struct DataParallelOptions {
  nn::Reduction reduction = nn::Reduction::mean;  ///< Whether the function's results are means or sums over its rows.
  Group group = {};                               ///< By default all ranks.
};

/// This rank's share of an axis of `length`. The shares follow each other, and the first ones may be longer by one.
Slice my_slice(std::int64_t length, const GroupOptions& options = {});

/// The numbers of this rank's parts, of `count` in all, in rising order. The count is from 1 to 2^20.
std::vector<int> my_parts(int count, const GroupOptions& options = {});

/// Waits until all ranks have called it.
void barrier(const GroupOptions& options = {});

/// As `nn::save_checkpoint`, of a state that all ranks have alike, which it checks. Rank 0 writes the file, and when
/// the call returns on any rank, the file is whole.
void save_checkpoint(const std::string& path, const nn::Checkpoint& checkpoint, const GroupOptions& options = {});

}  // namespace distributed

/// What the templates below are made of. Programs should not name it.
namespace detail {

enum class Combination : std::uint8_t { sum, max, min };

NamedArrays all_reduced(Combination how, const NamedArrays& arrays, const distributed::Group& group);
NamedArrays reduce_scattered(const NamedArrays& arrays, const distributed::ReduceScatterOptions& options);
NamedArrays all_gathered(const NamedArrays& arrays, const distributed::AllGatherOptions& options);
NamedArrays all_to_alled(const NamedArrays& arrays, const distributed::AllToAllOptions& options);
NamedArrays broadcasted(const NamedArrays& arrays, int root, const distributed::Group& group);
NamedArrays sent_and_received(const NamedArrays& arrays, std::optional<int> destination, std::optional<int> source,
                              const distributed::Group& group);
NamedArrays with_halos(const NamedArrays& arrays, std::int64_t width, const distributed::HaloOptions& options);

/// Where a sum gets this rank's parts.
struct PartSource {
  std::function<NamedArrays(int part)> arrays;
  /// How the last of those was nested, for ranks that have no part.
  std::function<std::string()> form;
  std::optional<std::size_t> listed = {};  ///< How many parts the caller has, if they exist already.
};

/// The sum, and rank 0's form if this rank has no part.
std::pair<NamedArrays, std::string> summed_parts(const PartSource& source, int count, const distributed::Group& group);

/// `function` takes a part's rows of `batch`, and the part's number. `shared` must be alike on all ranks too.
NamedArrays over_parts(const std::function<NamedArrays(const Arrays& rows, int part)>& function,
                       const NamedArrays& shared, const Arrays& batch, int parts,
                       const distributed::DataParallelOptions& options);
/// A copy that the part which is being computed may draw from.
Generator made_anew(Generator generator);
void check_part_count(std::string_view function, int count);

/// Checks that all ranks have the same arrays, and then calls `save` on rank 0.
void saved_once(const NamedArrays& arrays, const std::function<void()>& save, const distributed::Group& group);

/// Tells the group, or only those of its `ranks`, that this rank cannot make a call.
void decline(std::string_view function, const std::string& reason, const distributed::Group& group,
             const std::optional<std::vector<int>>& ranks);

/// Tells the other ranks that this one is ending with an error, long as that may take.
void announce_failure(std::string_view reason);

/// Takes the next text of what `form_of` has written.
std::string next_note(std::string_view& form);

/// Nests `tree`, which is new, as `form` says.
template <class Tree>
void take_form(Tree& tree, std::string_view& form) {
  if constexpr (requires { typename Tree::mapped_type; }) {
    for (std::string key; !(key = next_note(form)).empty();) take_form(tree[key], form);
  } else if constexpr (requires { tree.begin(); }) {
    [[maybe_unused]] const std::size_t count = std::stoul(next_note(form));
    if constexpr (requires { tree.resize(count); }) tree.resize(count);
    for (auto& branch : tree) take_form(branch, form);
  } else if constexpr (Nested<Tree>) {
    std::apply([&](auto&... branches) { (take_form(branches, form), ...); }, tree);
  }
}

/// `tree` with no arrays in it, so that it keeps no memory.
template <class Tree>
Tree emptied(const Tree& tree) {
  return tree::with_leaves(tree, Arrays(tree::leaves(tree).size()));
}

template <class Function>
auto summed_trees(const Function& function, int count, std::optional<std::size_t> listed,
                  const distributed::Group& group) {
  std::decay_t<decltype(function(0))> like;
  const auto arrays = [&](int part) {
    const auto own = function(part);
    like = emptied(own);
    return tree::named(own);
  };
  const auto [sums, form] = summed_parts({arrays, [&] { return form_of(like); }, listed}, count, group);
  if (std::string_view rest = form; !rest.empty()) take_form(like, rest);
  return tree::with_named(like, sums);
}

/// An argument of `data_parallel` after the first: a tree to cut into rows, or a generator to split.
template <class Tree>
struct BatchArgument {
  BatchArgument(const Tree& tree, int /*parts*/, Arrays& batch, NamedArrays& /*shared*/)
      : like(tree), first(std::ssize(batch)) {
    for (const Array& x : tree::leaves(tree)) batch.push_back(x);
  }
  Tree of_part(const Arrays& rows, int /*part*/) { return tree::with_leaves(like, {rows.begin() + first, rows.end()}); }

  const Tree& like;
  std::ptrdiff_t first;
};

template <>
struct BatchArgument<Generator> {
  BatchArgument(Generator& generator, int parts, Arrays& /*batch*/, NamedArrays& shared) {
    const std::optional<Device> device = shared.empty() ? std::nullopt : std::optional(shared.begin()->second.device());
    shared.emplace("the generator's key " + std::to_string(shared.size()), generator.key(device));
    children = generator.split(parts);
  }
  Generator& of_part(const Arrays& /*rows*/, int part) { return current = made_anew(children[part]); }

  std::vector<Generator> children;
  Generator current{0};
};

}  // namespace detail

namespace distributed {

/// On every rank, the bits and the type of `sum(stack(all), {.axis = 0})` of the ranks' arrays.
template <class Tree>
Tree all_sum(const Tree& x, const GroupOptions& options = {}) {
  return tree::with_named(x, detail::all_reduced(detail::Combination::sum, tree::named(x), options.group));
}

/// On every rank, the greatest of the ranks' elements in each place.
template <class Tree>
Tree all_max(const Tree& x, const GroupOptions& options = {}) {
  return tree::with_named(x, detail::all_reduced(detail::Combination::max, tree::named(x), options.group));
}

/// On every rank, the least of the ranks' elements in each place.
template <class Tree>
Tree all_min(const Tree& x, const GroupOptions& options = {}) {
  return tree::with_named(x, detail::all_reduced(detail::Combination::min, tree::named(x), options.group));
}

/// This rank's `my_slice` of `all_sum(x)`, for half the traffic.
template <class Tree>
Tree reduce_scatter(const Tree& x, const ReduceScatterOptions& options = {}) {
  return tree::with_named(x, detail::reduce_scattered(tree::named(x), options));
}

/// On every rank, the ranks' arrays joined in their order. An array of no axes counts as one of one element.
template <class Tree>
Tree all_gather(const Tree& x, const AllGatherOptions& options = {}) {
  return tree::with_named(x, detail::all_gathered(tree::named(x), options));
}

/// Gives block `j` of each rank's array to rank `j`, which joins them in the ranks' order.
template <class Tree>
Tree all_to_all(const Tree& x, const AllToAllOptions& options = {}) {
  return tree::with_named(x, detail::all_to_alled(tree::named(x), options));
}

/// On every rank, the arrays of rank `root`. The others pass any arrays of the same shapes and types.
template <class Tree>
Tree broadcast(const Tree& x, int root = 0, const GroupOptions& options = {}) {
  return tree::with_named(x, detail::broadcasted(tree::named(x), root, options.group));
}

/// Waits until rank `destination` calls `recv`, and gives it the arrays.
template <class Tree>
void send(const Tree& x, int destination, const GroupOptions& options = {}) {
  detail::sent_and_received(tree::named(x), destination, {}, options.group);
}

/// What rank `source` sends. It has the shapes and types of `like`, and goes to its devices.
template <class Tree>
Tree recv(const Tree& like, int source, const GroupOptions& options = {}) {
  return tree::with_named(like, detail::sent_and_received(tree::named(like), {}, source, options.group));
}

/// `send(x, destination)` and `recv(x, source)` at once, so that ranks can pass arrays round a ring.
template <class Tree>
Tree send_recv(const Tree& x, int destination, int source, const GroupOptions& options = {}) {
  return tree::with_named(x, detail::sent_and_received(tree::named(x), destination, source, options.group));
}

/// `x` between the last `width` slices of the rank before and the first `width` of the rank after. Nothing is added on
/// a side that has no rank.
template <class Tree>
Tree exchange_halo(const Tree& x, std::int64_t width = 1, const HaloOptions& options = {}) {
  return tree::with_named(x, detail::with_halos(tree::named(x), width, options));
}

/// On every rank, the bits of `sum(stack(all), {.axis = 0})` of `count` parts, however many ranks there are. `parts`
/// has those that `my_parts` lists.
template <class Tree>
Tree sum_parts(const std::vector<Tree>& parts, int count, const GroupOptions& options = {}) {
  const auto of_part = [&, own = std::vector<int>()](int part) mutable {
    if (own.empty()) own = my_parts(count, options);
    return parts[std::lower_bound(own.begin(), own.end(), part) - own.begin()];
  };
  return detail::summed_trees(std::function<Tree(int)>(of_part), count, parts.size(), options.group);
}

/// The same, but it calls `function(part)` for each of this rank's parts, in an order of its own, and holds only about
/// the logarithm of their number at once.
template <std::invocable<int> Function>
auto sum_parts(const Function& function, int count, const GroupOptions& options = {}) {
  return detail::summed_trees(function, count, {}, options.group);
}

/// A function like `function(parameters, batch...)`, whose work the ranks share, with the same bits for any number of
/// them. All pass the same arguments. The batch's trees are cut along their first axes into `parts`, and each part gets
/// a child of any Generator. Its results must be means over the rows, such as a loss and its gradients.
template <class Function>
auto data_parallel(Function function, int parts, const DataParallelOptions& options = {}) {
  detail::check_part_count("data_parallel", parts);
  return [function, parts, options](const auto& parameters, auto&&... rest) {
    NamedArrays shared = tree::named(parameters);
    Arrays batch;
    std::tuple<detail::BatchArgument<std::decay_t<decltype(rest)>>...> arguments{{rest, parts, batch, shared}...};
    std::decay_t<decltype(function(parameters, rest...))> like;
    const auto of_part = [&](const Arrays& rows, int part) {
      const auto own =
          std::apply([&](auto&... all) { return function(parameters, all.of_part(rows, part)...); }, arguments);
      like = detail::emptied(own);
      return tree::named(own);
    };
    const NamedArrays results = detail::over_parts(of_part, shared, batch, parts, options);
    return tree::with_named(like, results);
  };
}

}  // namespace distributed
}  // namespace isobit
#pragma GCC visibility pop
