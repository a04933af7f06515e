// The calls on a group that only move elements: `all_gather`, `all_to_all` and `broadcast`.
#include <isobit/isobit.hpp>

#include "distributed/buckets.hpp"
#include "distributed/sums.hpp"
#include "ops/base/common.hpp"

namespace isobit {
namespace distributed {
namespace {

/// Completes a call that joins its inputs along their first axes.
NamedArrays gathered(Collective call) {
  const Group group = call.group;
  call.work = [group, outputs = call.outputs](Meeting& meeting, const Arrays& inputs) {
    Arrays wholes;
    std::vector<Shares> shares;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      shares.push_back(row_shares(outputs[i].shape, group.size()));
      wholes.push_back(blank(outputs[i].shape, outputs[i].dtype, meeting.device()));
      compute_into(inputs[i].to(meeting.device()), wholes[i], shares[i](group.rank()).start);
    }
    gather_shares(meeting, group, wholes, shares);
    return wholes;
  };
  call.transpose = [group](const NamedArrays& g, const NamedArrays&, const NamedArrays&) {
    return reduce_scatter(g, {.group = group});
  };
  return perform(std::move(call));
}

Shape with_extent(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// Block `j` along the first axis changes places with this rank's block on rank `j`.
NamedArrays transposed_blocks(Collective call) {
  const Group group = call.group;
  call.work = [group](Meeting& meeting, const Arrays& inputs) {
    Arrays results;
    std::vector<Parcel> sends;
    std::vector<Parcel> receives;
    for (const Array& x : packed_on(meeting.device(), inputs)) {
      const Shares blocks = row_shares(x.shape(), group.size());
      const Array& result = results.emplace_back(blank(x.shape(), x.dtype(), x.device()));
      compute_into(x.at(group.rank()), result, blocks(group.rank()).start);
      for (int step = 1; step < group.size(); ++step) {
        const int other = (group.rank() + step) % group.size();
        sends.push_back({group.ranks()[other], x, blocks(other)});
        receives.push_back({group.ranks()[other], result, blocks(other)});
      }
    }
    meeting.move(sends, receives);
    return results;
  };
  call.transpose = [group](const NamedArrays& g, const NamedArrays&, const NamedArrays&) {
    return all_to_all(g, {.group = group});
  };
  return perform(std::move(call));
}

/// The root of many ranks would send a large vector to each. So it sends each a share, which that rank passes on.
Arrays spread(Meeting& meeting, const Group& group, int root, const Arrays& inputs) {
  constexpr std::size_t most_bytes_to_each = 1 << 16;
  const transforms::Outputs forms = transforms::outputs_like(inputs);
  const Buckets buckets(forms, forms);
  const int rank = group.rank();
  Arrays vectors = rank == root ? packed_on(meeting.device(), buckets.filled(inputs)) : Arrays();
  std::array<std::vector<Parcel>, 2> sends;  // In two rounds.
  std::array<std::vector<Parcel>, 2> receives;
  for (std::size_t i = 0; i < buckets.all().size(); ++i) {
    const Buckets::Bucket& bucket = buckets.all()[i];
    if (rank != root) vectors.push_back(blank({bucket.size}, bucket.dtype, meeting.device()));
    const bool is_shared = vectors[i].nbytes() > most_bytes_to_each;
    const auto share = [&, all = even_shares(bucket.size, group.size() - 1)](int of) {
      return is_shared ? all(of - (of > root ? 1 : 0)) : Stretch{0, bucket.size};
    };
    for (int other = 0; other < group.size(); ++other) {
      const int peer = group.ranks()[other];
      if (other == rank) continue;
      if (rank == root) {
        sends[0].push_back({peer, vectors[i], share(other)});
      } else if (other == root) {
        receives[0].push_back({peer, vectors[i], share(rank)});
      } else if (is_shared) {
        sends[1].push_back({peer, vectors[i], share(rank)});
        receives[1].push_back({peer, vectors[i], share(other)});
      }
    }
  }
  for (const int round : {0, 1}) meeting.move(sends[round], receives[round]);
  if (rank == root) return inputs;
  for (Array& vector : vectors) vector = vector.to(inputs[0].device());
  return buckets.emptied(vectors);
}

}  // namespace

NamedArrays gathered_rows(const NamedArrays& arrays, const std::map<std::string, std::int64_t>& lengths,
                          const Group& group) {
  Collective call{"all_gather", group};
  for (const auto& [name, x] : arrays) {
    call.add(name, x, x.dtype(), with_extent(x.shape(), 0, lengths.at(name)));
    call.terms.back() = term_for(name, x.dtype(), call.outputs.back().shape);
  }
  return gathered(std::move(call));
}

}  // namespace distributed

NamedArrays detail::all_gathered(const NamedArrays& arrays, const distributed::AllGatherOptions& options) {
  using namespace distributed;
  const Group& group = options.group;
  Collective call{"all_gather", group, fmt::format(" along axis {}{}", options.axis, options.length ? " into" : "")};
  NamedArrays results;
  preparing(agenda_of(call.function, group), [&] {
    for (const auto& [name, given] : arrays) {
      const Array x = given.ndim() == 0 ? reshape(given, {1}) : given;
      const int axis = normalize_axis(call.function, options.axis, x.shape().size());
      const std::int64_t length = options.length.value_or(x.shape(axis) * group.size());
      if (const std::int64_t own = share_of(length, group.rank(), group.size()).count; own != x.shape(axis))
        fail<ValueError>("all_gather: this rank's slice of the length {} has {}, but axis {} of {} has {}", length, own,
                         axis, describe(x.shape()), x.shape(axis));
      const Array& rows = results[name] = moveaxis(x, axis, 0);
      call.add(name, rows, x.dtype(), with_extent(rows.shape(), 0, length));
      call.terms.back() =
          term_for(name, x.dtype(), options.length ? with_extent(x.shape(), axis, length) : given.shape());
    }
  });
  if (group.size() > 1) results = gathered(std::move(call));
  for (auto& [name, x] : results) x = moveaxis(x, 0, options.axis);
  return results;
}

NamedArrays detail::all_to_alled(const NamedArrays& arrays, const distributed::AllToAllOptions& options) {
  using namespace distributed;
  const int ranks = options.group.size();
  Collective call{"all_to_all", options.group,
                  fmt::format(" from axis {} to axis {}", options.split_axis, options.concat_axis)};
  preparing(agenda_of(call.function, options.group), [&] {
    for (const auto& [name, x] : arrays) {
      normalize_axis(call.function, options.concat_axis, x.shape().size());
      const int axis = normalize_axis(call.function, options.split_axis, x.shape().size());
      if (x.shape(axis) % ranks != 0)
        fail<ValueError>("all_to_all: axis {} of {} does not divide among {} ranks; pad it", axis, describe(x.shape()),
                         ranks);
      Shape shape = with_extent(x.shape(), axis, x.shape(axis) / ranks);
      shape.insert(shape.begin() + axis, ranks);
      const Array blocks = moveaxis(reshape(x, shape), axis, 0);
      call.add(name, blocks, x.dtype(), blocks.shape());
      call.terms.back() = term_for(name, x.dtype(), x.shape());
    }
  });
  if (ranks == 1) return arrays;
  NamedArrays results = transposed_blocks(std::move(call));
  for (auto& [name, blocks] : results) {
    const Shape block(blocks.shape().begin() + 1, blocks.shape().end());
    const int axis = normalize_axis("all_to_all", options.concat_axis, block.size());
    blocks = reshape(moveaxis(blocks, 0, axis), with_extent(block, axis, block[axis] * ranks));
  }
  return results;
}

NamedArrays detail::broadcasted(const NamedArrays& arrays, int root, const distributed::Group& group) {
  using namespace distributed;
  Collective call{"broadcast", group, fmt::format(" from rank {}", root)};
  preparing(agenda_of(call.function, group), [&] {
    check_rank(call.function, "root", root, group);
    for (const auto& [name, x] : arrays) call.add(name, x, x.dtype(), x.shape());
  });
  if (group.size() == 1) return arrays;
  call.work = [group, root](Meeting& meeting, const Arrays& inputs) { return spread(meeting, group, root, inputs); };
  call.transpose = [group, root](const NamedArrays& g, const NamedArrays&, const NamedArrays&) {
    NamedArrays sums = all_sum(g, {group});
    return group.rank() == root ? sums : NamedArrays();
  };
  return perform(std::move(call));
}

}  // namespace isobit
