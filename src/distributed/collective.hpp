// What all calls on a group share: agreeing, happening exactly once, and the part that each rank takes in the gradient.
#pragma once

#include "distributed/meeting.hpp"
#include "ops/rules/tape.hpp"
#include "transforms/effects.hpp"

namespace isobit::distributed {

/// A call that all ranks of a group make, with a result for each name.
struct Collective {
  std::string_view function;  ///< A literal.
  Group group;
  std::string options = {};  ///< What else the ranks must agree on, such as " from rank 2".
  std::vector<std::string> names = {};
  Terms terms = {};  ///< A line for each name.
  transforms::Outputs outputs = {};
  /// An array for each name, or several such rounds. There may be none.
  Arrays inputs = {};
  /// Those of the results; by default those of the first round.
  std::vector<Device> devices = {};
  /// Computes the results, on any device. It holds no arrays, since `capture` keeps it.
  std::function<Arrays(Meeting&, const Arrays& inputs)> work = {};
  /// From the cotangents of some results to those of their inputs, which are alike in all rounds. It is given the first
  /// round and the results too. Empty if the call has no gradient.
  std::function<NamedArrays(const NamedArrays& cotangents, const NamedArrays& inputs, const NamedArrays& results)>
      transpose = {};

  /// Appends a name whose input all ranks have in one shape and type.
  void add(const std::string& name, const Array& input, DType dtype, Shape shape);
};

NamedArrays perform(Collective call);

/// The group's, with no terms yet.
Agenda agenda_of(std::string_view function, const Group& group);

/// Runs what comes before a call. If that throws, the peers get an error in their call, and do not wait for this rank.
void preparing(const Agenda& agenda, const std::function<void()>& work);

/// Meets the group on `terms`, with no arrays, and not inside `capture`.
void meet(std::string_view function, const Group& group, Terms terms, const std::function<void(Meeting&)>& work = {});

bool is_capturing();
/// Throws a ValueError unless the group has that rank, which plays `role` in the call.
void check_rank(std::string_view function, std::string_view role, int rank, const Group& group);

/// While one lives, this thread's calls say that they are part of the gradient of `function`.
class InGradient {
 public:
  explicit InGradient(std::string_view function);
  ~InGradient();
  InGradient(const InGradient&) = delete;
  InGradient& operator=(const InGradient&) = delete;

  /// The first line of a call's terms.
  static std::string title(std::string_view call);

 private:
  std::string_view outer_;
};

/// While one lives, this thread computes its own parts of a sum. The group's other ranks are at other parts meanwhile,
/// and which ones depends on their number, so it may not call on them.
class InParts {
 public:
  InParts(std::string_view function, const Group& group);
  ~InParts();
  InParts(const InParts&) = delete;
  InParts& operator=(const InParts&) = delete;

  /// Throws a ValueError that names `function` if one of `peers` is such a rank.
  static void check(std::string_view function, const std::vector<int>& peers);

 private:
  std::string_view function_;
  const Group& group_;
  const InParts* outer_;
};

/// The one device of them all, else the host.
Device home_of(const std::vector<Device>& devices);
/// The arrays there, evaluated and packed.
Arrays packed_on(const Device& device, Arrays arrays);
/// An array to receive into.
Array blank(const Shape& shape, DType dtype, const Device& device);
/// Enqueues computing `x` into a blank array, from its element `start` on.
void compute_into(const Array& x, const Array& whole, std::int64_t start);

/// The share of each rank of a group in an array.
using Shares = std::function<Stretch(int rank)>;
/// Completes arrays of which each rank has its share.
void gather_shares(Meeting& meeting, const Group& group, const Arrays& arrays, const std::vector<Shares>& shares);
/// Shares that each start on a multiple of 64 elements.
Shares even_shares(std::int64_t size, int ranks);
/// Those of the rows of `shape`.
Shares row_shares(const Shape& shape, int ranks);

}  // namespace isobit::distributed
