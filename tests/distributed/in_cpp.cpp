// The templates of isobit/distributed.hpp. Rank 0 prints a digest that does not depend on the number of ranks.
#include <iostream>

#include <isobit/isobit.hpp>

namespace ib = isobit;
namespace many = isobit::distributed;

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw ib::Error(what);
}

}  // namespace

int main() {
  const int rank = many::rank();
  const int size = many::size();
  using Tree = std::pair<std::vector<ib::Array>, ib::NamedArrays>;
  const auto part = [](int number) {
    ib::Generator generator(number);
    return Tree{{generator.normal({5}), generator.normal({2, 3})}, {{"a.b", generator.normal({})}}};
  };
  std::vector<Tree> own;
  for (const int number : many::my_parts(2)) own.push_back(part(number));
  const Tree few = many::sum_parts(own, 2);
  const Tree sums = many::sum_parts(part, 21);

  const auto loss = [](const ib::NamedArrays& weights, const ib::Array& x, ib::Generator generator) {
    return ib::mean(ib::square(ib::matmul(ib::nn::dropout(x, 0.5, generator), weights.at("w"))));
  };
  ib::Generator generator(1);
  const ib::NamedArrays weights{{"w", generator.normal({4})}};
  const ib::Array batch = generator.normal({10, 4});
  const auto gradients = many::data_parallel(ib::value_and_grad(loss), 4)(weights, batch, generator);

  const ib::Array whole = ib::arange(7);
  const ib::Array mine = whole.at(many::my_slice(7));
  require(ib::digest(many::all_gather(mine, {.length = 7})) == ib::digest(whole), "all_gather");
  require(ib::digest(many::reduce_scatter(whole)) == ib::digest(ib::astype(mine, ib::int64) * size), "reduce_scatter");
  require(many::exchange_halo(mine, 1, {.periodic = true}).size() == mine.size() + 2, "exchange_halo");
  require(ib::digest(many::broadcast(part(rank), size - 1)) == ib::digest(part(size - 1)), "broadcast");
  require(
      ib::digest(many::all_to_all(ib::full({size}, rank, {ib::int64}))) == ib::digest(ib::arange(size, {ib::int64})),
      "all_to_all");
  const auto extremes = ib::capture([](const ib::Array& x) { return many::all_max(x) - many::all_min(x); });
  require(extremes(ib::full({}, rank)).item<int>() == size - 1, "all_max and all_min");
  const many::Group pair = many::split(rank / 2);
  require(many::all_sum(ib::full({}, 1), {pair}).item<int>() == pair.size(), "split");
  if (pair.rank() == 1) many::send(part(9), 0, {pair});
  if (pair.rank() == 0 && pair.size() == 2)
    require(ib::digest(many::recv(part(0), 1, {pair})) == ib::digest(part(9)), "recv");
  many::barrier();
  if (rank == 0) std::cout << "digest: " << ib::digest(std::tuple(few, sums, gradients)) << '\n';
}
