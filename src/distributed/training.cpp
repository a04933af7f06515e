// Training in which every rank has the whole model and state, and computes some parts of each batch.
#include <algorithm>
#include <set>

#include <isobit/isobit.hpp>

#include "distributed/sums.hpp"
#include "ops/base/common.hpp"

namespace isobit {
namespace distributed {
namespace {

/// Appends a line with the digest of each array.
void add_digests(Terms& terms, const std::vector<std::string>& names, const Arrays& arrays) {
  eval(arrays);
  for (std::size_t i = 0; i < arrays.size(); ++i)
    terms.push_back(fmt::format("whose {} must be the same on all ranks, and has the digest {}",
                                names[i].empty() ? "first argument" : '"' + names[i] + '"',
                                digest(arrays[i]).substr(0, 12)));
}

/// Ranks that were seeded differently, or that each load a shard of their own, would train on in silence. Reading all
/// the values takes too long for each step, so only the first call with these shapes compares them.
void check_alike(const NamedArrays& shared, const Arrays& batch, int parts, const DataParallelOptions& options) {
  std::vector<std::string> names;
  Arrays arrays;
  Terms terms{fmt::format("{} parts, by their {}", parts, options.reduction == nn::Reduction::mean ? "mean" : "sum")};
  const auto add = [&](const std::string& name, const Array& x) {
    names.push_back(name);
    terms.push_back(term_for(name, x.dtype(), x.shape()));
    arrays.push_back(x);
  };
  for (const auto& [name, x] : shared) add(name, x);
  for (std::size_t i = 0; i < batch.size(); ++i) add(fmt::format("array {} of the batch", i), batch[i]);
  transforms::with_effect("data_parallel", arrays, {}, [names, terms, group = options.group](const Arrays& given) {
    static auto& compared = *new std::set<std::pair<std::vector<int>, Terms>>;
    const auto lock = backend::Network::get().take("data_parallel");
    Terms all = terms;
    preparing(agenda_of("data_parallel", group), [&] {
      if (!compared.contains({group.ranks(), terms})) add_digests(all, names, given);
    });
    meet("data_parallel", group, all);
    compared.emplace(group.ranks(), terms);
    return Arrays();
  });
}

}  // namespace

void save_checkpoint(const std::string& path, const nn::Checkpoint& checkpoint, const GroupOptions& options) {
  NamedArrays arrays;
  for (const auto& [group, members] : checkpoint) {
    for (const auto& [name, x] : members) arrays.emplace(fmt::format("{}/{}", group, name), x);
  }
  detail::saved_once(
      arrays, [&] { nn::save_checkpoint(path, checkpoint); }, options.group);
}

}  // namespace distributed

NamedArrays detail::over_parts(const std::function<NamedArrays(const Arrays& rows, int part)>& function,
                               const NamedArrays& shared, const Arrays& batch, int parts,
                               const distributed::DataParallelOptions& options) {
  using namespace distributed;
  preparing(agenda_of("data_parallel", options.group), [&] {
    if (options.reduction == nn::Reduction::none)
      fail<ValueError>("data_parallel: the reduction is mean or sum, not none");
    if (batch.empty()) fail<ValueError>("data_parallel: there is no batch; pass its arrays after the parameters");
    for (const Array& x : batch) {
      if (x.ndim() == 0 || x.shape(0) == 0 || x.shape(0) != batch[0].shape(0))
        fail<ValueError>(
            "data_parallel: the batch's arrays must have equally many rows, and at least one, but have the shapes {} "
            "and {}; "
            "close over what all the rows share",
            describe(batch[0].shape()), describe(x.shape()));
    }
  });
  if (options.group.size() > 1) distributed::check_alike(shared, batch, parts, options);
  const std::int64_t rows = batch[0].shape(0);
  const auto count = static_cast<int>(std::min<std::int64_t>(parts, rows));
  std::map<std::string, DType> types;
  const auto weighted = [&](int part) {
    const auto [start, own] = share_of(rows, part, count);
    Arrays slices;
    for (const Array& x : batch) slices.push_back(x.at(slice(start, start + own)));
    NamedArrays results = function(slices, part);
    for (auto& [name, x] : results) {
      types[name] = ops::total_type(x.dtype());
      // A small share of a 16-bit gradient would underflow.
      if (options.reduction == nn::Reduction::mean && is_floating(x.dtype()))
        x = ops::widened(x) * (static_cast<double>(own) / static_cast<double>(rows));
    }
    return results;
  };
  NamedArrays results =
      sum_of_parts("data_parallel", {weighted, {}}, count, options.group, [&] { return weighted(0); }).first;
  for (auto& [name, x] : results) x = astype(x, types.at(name));
  return results;
}

void detail::saved_once(const NamedArrays& arrays, const std::function<void()>& save, const distributed::Group& group) {
  using namespace distributed;
  const Agenda agenda = agenda_of("save_checkpoint", group);
  if (is_capturing())
    fail<ValueError>("save_checkpoint: it cannot be called inside capture; call it between the steps");
  Terms terms;
  std::vector<std::string> names;
  for (const auto& [name, x] : arrays) terms.push_back(term_for(names.emplace_back(name), x.dtype(), x.shape()));
  if (group.size() > 1) preparing(agenda, [&] { add_digests(terms, names, tree::leaves(arrays)); });
  meet(agenda.function, group, terms);
  if (group.rank() == 0) preparing(agenda, save);
  meet(agenda.function, group, {});
}

}  // namespace isobit
