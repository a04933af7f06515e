#include "graph/run/scratch.hpp"

#include <algorithm>
#include <bit>

namespace isobit::graph {
namespace {

using Home = std::shared_ptr<backend::BufferRef>;

/// Plain blocks are shared within a power of two, so that a small replay never keeps a large one's memory alive.
backend::Block size_class(const backend::Block& form) {
  return form.width != 0 ? form : backend::Block{std::bit_ceil(form.bytes)};
}

bool is_idle(const Home& home) { return home && home->use_count() == 1; }

}  // namespace

void Scratch::take(std::span<Temporary> temporaries, backend::Pool& pool, std::vector<backend::BufferRef>& taken) {
  const std::size_t first = taken.size();
  std::vector<std::size_t> homeless;
  for (const Temporary& it : temporaries) {
    if (!is_idle(it.home)) homeless.push_back(taken.size() - first);
    taken.push_back(is_idle(it.home) ? *it.home : nullptr);
  }
  if (homeless.empty()) return;

  std::erase_if(homes_, [](const auto& home) { return home.expired(); });
  std::map<backend::Block, std::vector<Home>> idle;
  for (const auto& known : homes_) {
    if (Home home = known.lock(); is_idle(home)) idle[size_class((*home)->form())].push_back(std::move(home));
  }
  // In each class the largest temporary gets the largest block, so that the blocks grow by the least.
  for (auto& [form, homes] : idle) std::ranges::sort(homes, {}, [](const Home& home) { return (*home)->bytes(); });
  std::ranges::stable_sort(homeless, std::greater(), [&](std::size_t i) { return temporaries[i].form.bytes; });
  for (const std::size_t i : homeless) {
    const backend::Block& form = temporaries[i].form;
    std::vector<Home>& alike = idle[size_class(form)];
    if (alike.empty()) homes_.push_back(alike.emplace_back(std::make_shared<backend::BufferRef>()));
    const Home home = std::move(alike.back());
    alike.pop_back();
    if (*home && (*home)->bytes() < form.bytes) home->reset();
    if (!*home) *home = pool.allocate(form);
    temporaries[i].home = home;
    taken[first + i] = *home;
  }
}

}  // namespace isobit::graph
