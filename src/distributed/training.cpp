// Training in which every rank has the whole model and state, and computes some parts of each batch.
#include <algorithm>
#include <set>

#include <isobit/isobit.hpp>

#include "distributed/sums.hpp"
#include "ops/base/common.hpp"
#include "ops/generator.hpp"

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
/// the values takes too long for each step, so only the first call with parameters of these shapes compares them.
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
  const std::pair model(options.group.ranks(), terms);
  for (std::size_t i = 0; i < batch.size(); ++i) add(fmt::format("array {} of the batch", i), batch[i]);
  transforms::with_effect("data_parallel", arrays, {},
                          [names, terms, model, group = options.group](const Arrays& given) {
                            static auto& compared = *new std::set<std::pair<std::vector<int>, Terms>>;
                            const auto is_new = [&] {
                              const auto turn = backend::Network::get().take("data_parallel");
                              return !compared.contains(model);
                            };
                            Terms all = terms;
                            if (is_new())
                              preparing(agenda_of("data_parallel", group), [&] { add_digests(all, names, given); });
                            meet("data_parallel", group, all, [&](Meeting&) { compared.insert(model); });
                            return Arrays();
                          });
}

/// The mean of a count or a flag is not what its user wants, and neither is the sum of each.
void check_type(const std::string& name, const Array& x, nn::Reduction reduction) {
  if (is_floating(x.dtype()) || (reduction == nn::Reduction::sum && x.dtype() != bool_)) return;
  fail<TypeError>(
      "data_parallel: among the results is {}, which has no {} over the rows; return a float, such as the share of the "
      "rows for which something holds",
      term_for(name, x.dtype(), x.shape()), reduction == nn::Reduction::sum ? "sum" : "mean");
}

/// Whether a result that is shaped like no parameter has as many rows as its part, as logits do.
bool may_be_by_rows(const NamedArrays& results, std::int64_t rows, const NamedArrays& parameters) {
  return std::ranges::any_of(results, [&](const auto& result) {
    const Shape& shape = result.second.shape();
    return std::ranges::count(shape, rows) != 0 &&
           std::ranges::none_of(parameters, [&](const auto& it) { return it.second.shape() == shape; });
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
  const auto of_rows = [&](std::int64_t start, std::int64_t length, int part) {
    const ops::PartScope scope;
    Arrays slices;
    for (const Array& x : batch) slices.push_back(x.at(slice(start, start + length)));
    return function(slices, part);
  };
  const auto weighted = [&](int part) {
    const auto [start, own] = share_of(rows, part, count);
    NamedArrays results = of_rows(start, own, part);
    // Adding up such results would mix unrelated rows. Another number of rows tells, and is never evaluated.
    if (types.empty() && count > 1 && may_be_by_rows(results, own, shared)) {
      for (const auto& [name, x] : of_rows(0, own + 1, part)) {
        if (const auto found = results.find(name); found != results.end() && found->second.shape() != x.shape())
          fail<ValueError>(
              "data_parallel: the result {} has an entry for each row, and so no sum over the parts; reduce it inside "
              "the function",
              term_for(name, x.dtype(), found->second.shape()));
      }
    }
    for (auto& [name, x] : results) {
      check_type(name, x, options.reduction);
      types[name] = ops::total_type(x.dtype());
      // A small share of a 16-bit gradient would underflow.
      if (options.reduction == nn::Reduction::mean)
        x = ops::widened(x) * (static_cast<double>(own) / static_cast<double>(rows));
    }
    return results;
  };
  NamedArrays results =
      sum_of_parts("data_parallel", {weighted, {}}, count, options.group, [&] { return weighted(0); }).first;
  for (auto& [name, x] : results) x = astype(x, types.at(name));
  return results;
}

Generator detail::made_anew(Generator generator) {
  Access::set_scope(generator, Generator(0));
  return generator;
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
