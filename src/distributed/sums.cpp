// Sums across ranks. Each rank is sent its share of everyone's partial sums, finishes the tree of parts for that share,
// and sends the result to all. With one partial sum a rank, that is as many bytes as a ring moves.
#include "distributed/sums.hpp"

#include <algorithm>
#include <sstream>

#include <isobit/isobit.hpp>

#include "distributed/buckets.hpp"
#include "ops/base/common.hpp"

namespace isobit {
namespace distributed {
namespace {

using detail::Combination;

/// The type that `sum` adds elements of `dtype` in.
DType running_type(DType dtype) { return is_half(dtype) ? float32 : ops::total_type(dtype); }

Array combined(Combination how, const Array& a, const Array& b) {
  if (how != Combination::sum) return how == Combination::max ? maximum(a, b) : minimum(a, b);
  return astype(a, running_type(a.dtype())) + astype(b, running_type(b.dtype()));
}

/// The ranks' work in one call. Its inputs are this rank's partial sums, one round for each.
struct Reduction {
  Combination how;
  Group group;
  std::shared_ptr<const PartTree> tree;
  transforms::Outputs travelling = {};
  transforms::Outputs results = {};
  bool scatters = false;  ///< Each rank keeps its rows.

  /// This rank's share of each of the vectors' totals, still to be evaluated. `own` has a round for each partial sum.
  Arrays own_shares(Meeting& meeting, const transforms::Outputs& vectors, const Arrays& own,
                    const std::vector<Shares>& shares) const {
    const std::size_t count = vectors.size();
    const int rank = group.rank();
    std::vector<std::map<int, Array>> partials(count);
    std::vector<Parcel> sends;
    std::vector<Parcel> receives;
    for (int step = 0; step < group.size(); ++step) {
      const int other = (rank + step) % group.size();
      for (std::size_t i = 0; i < count; ++i) {
        const Stretch mine = shares[i](rank);
        for (std::size_t round = 0; step != 0 && round < own.size() / count; ++round)
          sends.push_back({group.ranks()[other], own[round * count + i], shares[i](other)});
        for (std::size_t round = 0; const int node : tree->partials_of(other)) {
          partials[i][node] = step == 0 ? own[round++ * count + i].at(slice(mine.start, mine.start + mine.count))
                                        : blank({mine.count}, vectors[i].dtype, meeting.device());
          if (step != 0) receives.push_back({group.ranks()[other], partials[i][node], {0, mine.count}});
        }
      }
    }
    meeting.move(sends, receives);
    Arrays totals;
    for (const std::map<int, Array>& known : partials) totals.push_back(total(tree->root(), known));
    return totals;
  }

  Array total(int node, const std::map<int, Array>& partials) const {
    if ((*tree)[node].owner != PartTree::nobody) return partials.at(node);
    const Array left = total((*tree)[node].left, partials);
    return combined(how, left, total((*tree)[node].right, partials));
  }

  Arrays scattered(Meeting& meeting, Arrays inputs) const {
    std::vector<Shares> shares;
    for (Array& x : inputs) {
      shares.push_back(row_shares(x.shape(), group.size()));
      x = reshape(x, {x.size()});
    }
    Arrays totals = own_shares(meeting, travelling, packed_on(meeting.device(), inputs), shares);
    for (std::size_t i = 0; i < totals.size(); ++i)
      totals[i] = reshape(astype(totals[i], results[i].dtype), results[i].shape);
    eval(totals);
    return totals;
  }

  Arrays operator()(Meeting& meeting, const Arrays& inputs) const {
    if (results.empty()) return {};
    if (scatters) return scattered(meeting, inputs);
    const Buckets buckets(travelling, results);
    Arrays own;
    for (std::size_t first = 0; first < inputs.size(); first += results.size()) {
      for (const Array& vector : buckets.filled(std::span(inputs).subspan(first, results.size())))
        own.push_back(vector);
    }
    // So few bytes take less time than a second round of messages, so every rank adds them all.
    constexpr std::size_t most_bytes_for_all = 1 << 14;
    std::size_t bytes = 0;
    for (const Buckets::Bucket& bucket : buckets.all()) bytes += bucket.size * itemsize(bucket.dtype);
    const bool is_tiny = bytes * tree->partial_count() <= most_bytes_for_all;
    transforms::Outputs vectors;
    std::vector<Shares> shares;
    for (const Buckets::Bucket& bucket : buckets.all()) {
      vectors.push_back({bucket.dtype, {bucket.size}});
      shares.push_back(is_tiny ? [size = bucket.size](int) { return Stretch{0, size}; }
                               : even_shares(bucket.size, group.size()));
    }
    Arrays totals = own_shares(meeting, vectors, packed_on(meeting.device(), std::move(own)), shares);
    for (std::size_t i = 0; i < totals.size(); ++i) {
      const Buckets::Bucket& bucket = buckets.all()[i];
      const Array share =
          astype(std::exchange(totals[i], blank({bucket.size}, bucket.result, meeting.device())), bucket.result);
      compute_into(share, totals[i], shares[i](group.rank()).start);
    }
    if (!is_tiny) gather_shares(meeting, group, totals, shares);
    if (!inputs.empty()) {
      for (Array& vector : totals) vector = vector.to(inputs[0].device());
    }
    return buckets.emptied(totals);
  }
};

/// Ranks that tie share the gradient, as the elements of `max` do.
NamedArrays to_extremes(const NamedArrays& cotangents, const NamedArrays& inputs, const NamedArrays& results,
                        const Group& group) {
  NamedArrays is_chosen;
  for (const auto& [name, g] : cotangents)
    is_chosen.emplace(name, astype((inputs.at(name) == results.at(name)) | isnan(inputs.at(name)), int32));
  const auto [sums, ties] = all_sum(std::pair(cotangents, is_chosen), {group});
  return tree::map([](const Array& own, const Array& g, const Array& count) { return where(own != 0, g / count, 0); },
                   is_chosen, sums, ties);
}

NamedArrays of_one_rank(Combination how, NamedArrays arrays) {
  for (auto& [name, x] : arrays) x = how == Combination::sum ? astype(x, ops::total_type(x.dtype())) : x;
  return arrays;
}

/// Adds up the subtrees of one rank.
class OwnSums {
 public:
  OwnSums(std::string_view function, const detail::PartSource& source, const PartTree& tree)
      : function_(function), source_(source), tree_(tree) {}

  Arrays of(int node) {
    if (tree_.is_part(node)) return checked(source_.arrays(node), node);
    Arrays sums = settled(of(tree_[node].left));
    const Arrays right = of(tree_[node].right);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = combined(Combination::sum, sums[i], right[i]);
    return sums;
  }

  /// A sum that stayed pending would keep all that its parts are made of.
  Arrays settled(Arrays sums) const {
    if (!source_.listed && !is_capturing()) eval(sums);
    return sums;
  }

  /// Takes the names, types and shapes of the first part, and holds the others to them.
  Arrays checked(const NamedArrays& part, int number) {
    Terms own;
    for (const auto& [name, x] : part) {
      if (is_floating(x.dtype()) && ops::Tape::carries_gradient(x))
        fail<ValueError>(
            "{0}: each rank would get the gradient of its own parts alone; take the gradient of a part, and let {0} "
            "add those up",
            function_);
      own.push_back(term_for(name, x.dtype(), x.shape()));
    }
    if (first_ < 0) {
      first_ = number;
      terms = own;
      for (const auto& [name, x] : part) {
        names.push_back(name);
        forms.push_back({x.dtype(), x.shape()});
        devices.push_back(x.device());
      }
    }
    if (const auto [a, b] = std::ranges::mismatch(terms, own); a != terms.end() || b != own.end()) {
      fail<ValueError>("{}: part {} has {} where part {} has {}; the parts must be alike", function_, number,
                       b != own.end() ? *b : "no array", first_, a != terms.end() ? *a : "none");
    }
    return tree::leaves(part);
  }

  std::vector<std::string> names;
  Terms terms;
  transforms::Outputs forms;
  std::vector<Device> devices;

 private:
  std::string_view function_;
  const detail::PartSource& source_;
  const PartTree& tree_;
  int first_ = -1;
};

void add_note(std::string& text, std::string_view note) { text += fmt::format("{}:{}", note.size(), note); }

/// The form of the parts, and then the name, type and shape of each array.
std::string described(const std::string& form, const OwnSums& sums) {
  std::string text;
  add_note(text, form);
  for (std::size_t i = 0; i < sums.names.size(); ++i) {
    add_note(text, sums.names[i]);
    add_note(text, name(sums.forms[i].dtype));
    add_note(text, std::to_string(sums.forms[i].shape.size()));
    for (const std::int64_t extent : sums.forms[i].shape) add_note(text, std::to_string(extent));
  }
  return text;
}

/// Zeros for the arrays that follow the form there.
NamedArrays described_arrays(std::string_view text) {
  NamedArrays arrays;
  while (!text.empty()) {
    Array& x = arrays[detail::next_note(text)];
    const DType dtype = parse_dtype(detail::next_note(text));
    Shape shape(std::stoul(detail::next_note(text)));
    for (std::int64_t& extent : shape) extent = std::stoll(detail::next_note(text));
    x = zeros(shape, {dtype});
  }
  return arrays;
}

}  // namespace

std::pair<NamedArrays, std::string> sum_of_parts(std::string_view function, const detail::PartSource& source, int count,
                                                 const Group& group, const std::function<NamedArrays()>& like) {
  Collective call{function, group, fmt::format(" of {} parts", count)};
  Reduction reduction{Combination::sum, group, {}};
  std::optional<OwnSums> sums;
  const bool must_ask = count < group.size() && !like;
  std::string form;
  preparing(agenda_of(function, group), [&] {
    detail::check_part_count(function, count);
    if (const std::int64_t own = share_of(count, group.rank(), group.size()).count;
        source.listed && std::cmp_not_equal(*source.listed, own))
      fail<ValueError>("{}: this rank has {} of the {} parts, but passes {}; pass those that my_parts lists", function,
                       own, count, *source.listed);
    if (must_ask && is_capturing())
      fail<ValueError>("{}: inside capture each rank needs a part, but there are {} for {} ranks", function, count,
                       group.size());
    reduction.tree = std::make_shared<PartTree>(count, group.size());
    sums.emplace(function, source, *reduction.tree);
    const InParts scope(function, group);
    for (const int node : reduction.tree->partials_of(group.rank())) {
      for (const Array& x : sums->settled(sums->of(node))) call.inputs.push_back(x);
    }
    if (group.rank() >= count && like) sums->checked(like(), 0);
    if (group.rank() == 0 && must_ask) form = described(source.form(), *sums);
  });
  if (must_ask) {
    std::map<int, std::string> told;
    meet(function, group, {fmt::format("{} parts", count)},
         [&](Meeting& meeting) { told = meeting.tell_all(std::exchange(form, {})); });
    if (group.rank() >= count) {
      std::string_view text = told.at(group.ranks()[0]);
      form = detail::next_note(text);
      preparing(agenda_of(function, group), [&] { sums->checked(described_arrays(text), 0); });
    }
  }
  for (const kernels::Routine::Output& part : sums->forms) {
    reduction.travelling.push_back(
        {reduction.tree->has_only_parts() ? part.dtype : running_type(part.dtype), part.shape});
    reduction.results.push_back({ops::total_type(part.dtype), part.shape});
  }
  if (group.size() == 1) {
    NamedArrays totals;
    for (std::size_t i = 0; i < call.inputs.size(); ++i)
      totals.emplace(sums->names[i], astype(call.inputs[i], reduction.results[i].dtype));
    return {totals, form};
  }
  call.names = sums->names;
  call.terms = sums->terms;
  call.devices = sums->devices;
  call.outputs = reduction.results;
  call.work = reduction;
  return {perform(std::move(call)), form};
}

}  // namespace distributed

std::string detail::next_note(std::string_view& form) {
  const std::size_t start = form.find(':') + 1;
  const std::string_view note = form.substr(start, std::stoul(std::string(form.substr(0, start))));
  form.remove_prefix(start + note.size());
  return std::string(note);
}

std::pair<NamedArrays, std::string> detail::summed_parts(const PartSource& source, int count,
                                                         const distributed::Group& group) {
  return distributed::sum_of_parts("sum_parts", source, count, group);
}

NamedArrays detail::all_reduced(Combination how, const NamedArrays& arrays, const distributed::Group& group) {
  using namespace distributed;
  Collective call{std::array{"all_sum", "all_max", "all_min"}[static_cast<int>(how)], group};
  preparing(agenda_of(call.function, group), [&] {
    for (const auto& [name, x] : arrays) {
      if (how != Combination::sum) ops::check_ordered(call.function, x.dtype());
      call.add(name, x, how == Combination::sum ? ops::total_type(x.dtype()) : x.dtype(), x.shape());
    }
  });
  if (group.size() == 1) return of_one_rank(how, arrays);
  call.work = Reduction{how, group, std::make_shared<PartTree>(group.size(), group.size()),
                        transforms::outputs_like(call.inputs), call.outputs};
  call.transpose = [how, group](const NamedArrays& g, const NamedArrays& inputs, const NamedArrays& results) {
    return how == Combination::sum ? all_sum(g, {group}) : to_extremes(g, inputs, results, group);
  };
  return perform(std::move(call));
}

NamedArrays detail::reduce_scattered(const NamedArrays& arrays, const distributed::ReduceScatterOptions& options) {
  using namespace distributed;
  const Group& group = options.group;
  Collective call{"reduce_scatter", group, fmt::format(" along axis {}", options.axis)};
  std::map<std::string, std::int64_t> lengths;
  preparing(agenda_of(call.function, group), [&] {
    for (const auto& [name, x] : arrays) {
      const Array rows = moveaxis(x, normalize_axis(call.function, options.axis, x.shape().size()), 0);
      Shape shape = rows.shape();
      shape[0] = share_of(lengths[name] = shape[0], group.rank(), group.size()).count;
      call.add(name, rows, ops::total_type(x.dtype()), shape);
      call.terms.back() = term_for(name, x.dtype(), x.shape());
    }
  });
  if (group.size() == 1) return of_one_rank(Combination::sum, arrays);
  call.work = Reduction{Combination::sum,
                        group,
                        std::make_shared<PartTree>(group.size(), group.size()),
                        transforms::outputs_like(call.inputs),
                        call.outputs,
                        true};
  call.transpose = [lengths, group](const NamedArrays& g, const NamedArrays&, const NamedArrays&) {
    return gathered_rows(g, lengths, group);
  };
  NamedArrays results = perform(std::move(call));
  for (auto& [name, x] : results) x = moveaxis(x, 0, options.axis);
  return results;
}

}  // namespace isobit
