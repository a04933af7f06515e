#include "selftest/shrink.hpp"

#include <algorithm>
#include <set>

#include <isobit/isobit.hpp>

#include "bench/timing.hpp"
#include "selftest/compare.hpp"

namespace tool::selftest {
namespace {

/// Each pass tries changes of one kind, keeps one with which the program still fails, and says whether to run it again.
class Shrinker {
 public:
  Shrinker(Program program, const std::function<bool(const Program&)>& fails, double seconds)
      : best_(std::move(program)), fails_(fails), seconds_(seconds) {}

  Program run() {
    // A change of the steps needs a compile, and one of the elements mostly none, so those get time of their own.
    repeat({&Shrinker::drop_outputs, &Shrinker::drop_transform, &Shrinker::end_earlier, &Shrinker::start_later,
            &Shrinker::skip_step},
           0.75);
    repeat({&Shrinker::crop_axes, &Shrinker::shorten_all_cycles, &Shrinker::shorten_one_cycle}, 0.25);
    return best_;
  }

 private:
  void repeat(std::initializer_list<bool (Shrinker::*)()> passes, double share) {
    deadline_ = now() + share * seconds_;
    for (const auto pass : passes) {
      while ((this->*pass)()) {
      }
    }
  }

  bool try_change(const std::function<void(Program&)>& change) {
    if (now() > deadline_) return false;
    Program changed = best_;
    if (!library_accepts([&] { change(changed); })) return false;
    changed = changed.pruned();
    if (!is_valid(changed) || !fails_(changed)) return false;
    best_ = std::move(changed);
    return true;
  }

  int step_count() const { return static_cast<int>(best_.steps.size()); }

  /// This one goes through all outputs at once: a fault may need many, and each try is a long kernel.
  bool drop_outputs() {
    for (std::int64_t length = std::ssize(best_.outputs) / 2; length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
      for (std::int64_t first = 0; first < std::ssize(best_.outputs) && length < std::ssize(best_.outputs);) {
        const std::int64_t end = std::min(first + length, std::ssize(best_.outputs));
        if (!try_change([&](Program& it) { it.outputs.erase(it.outputs.begin() + first, it.outputs.begin() + end); }))
          first = end;
      }
    }
    return false;
  }

  bool drop_transform() {
    for (std::int64_t i = 0; i < std::ssize(best_.transforms); ++i) {
      if (try_change([&](Program& it) {
            for (Step& step : it.steps) {
              if (step.is_input() && it.transforms[i] == Transform::vmap) step = Step::input(step.values().at(0));
            }
            it.transforms.erase(it.transforms.begin() + i);
          }))
        return true;
    }
    return false;
  }

  bool end_earlier() {
    for (int i = 0; i < step_count() - 1; ++i) {
      if (!best_.steps[i].is_input() && try_change([&](Program& it) { it.outputs = {i}; })) return true;
    }
    return false;
  }

  /// Makes a step's value an input.
  bool start_later() {
    for (int i = step_count() - 2; i >= 0 && best_.transforms.empty(); --i) {
      if (!best_.steps[i].is_input() && try_change([&](Program& it) {
            it.steps[i] = Step::input(run_reference({it.steps, {i}, {}})[0]);
          }))
        return true;
    }
    return false;
  }

  /// Gives a step's readers its first operand.
  bool skip_step() {
    for (int i = 0; i < step_count() - 1; ++i) {
      if (best_.steps[i].is_input() || std::ranges::count(best_.outputs, i) != 0) continue;
      if (try_change([&](Program& it) {
            for (Step& step : it.steps) std::ranges::replace(step.operands, i, best_.steps[i].operands[0]);
          }))
        return true;
    }
    return false;
  }

  /// The parts of `length` elements that are worth keeping alone: either half, and at last all but one element. A half
  /// of a long run starts and ends where a vector does.
  static std::vector<ib::Slice> parts_of(std::int64_t length) {
    const std::int64_t half = length > 32 ? (length + 31) / 32 * 16 : (length + 1) / 2;
    std::vector<ib::Slice> parts{{0, half}, {length - half, length}};
    if (length > 2 && length <= 8) parts.insert(parts.end(), {{0, length - 1}, {1, length}});
    return length > 1 ? parts : std::vector<ib::Slice>();
  }

  /// Crops all axes of one extent alike, since they may have to agree.
  bool crop_axes() {
    std::set<std::int64_t, std::greater<>> extents;
    for (const Step& step : best_.steps) extents.insert(step.shape.begin(), step.shape.end());
    for (const std::int64_t extent : extents) {
      for (const ib::Slice part : parts_of(extent)) {
        const auto crop = [&](Step& step) {
          std::vector<ib::Index> indices;
          for (const std::int64_t own : step.shape) indices.emplace_back(own == extent ? part : ib::slice());
          if (step.is_input()) step = Step::input(step.values().at(indices));
        };
        if (try_change([&](Program& it) { std::ranges::for_each(it.steps, crop); })) return true;
      }
    }
    return false;
  }

  /// Shortens the cycle of input `number`; with `others`, all that are as long too, which keeps operands side by side.
  bool shorten_cycle(int number, bool others) {
    if (!best_.steps[number].is_input()) return false;
    const std::int64_t length = best_.steps[number].cycle.size();
    return std::ranges::any_of(parts_of(length), [&](const ib::Slice& part) {
      return try_change([&](Program& it) {
        for (int i = number; i < (others ? step_count() : number + 1); ++i) {
          if (it.steps[i].is_input() && it.steps[i].cycle.size() == length)
            it.steps[i].cycle = it.steps[i].cycle.at(part);
        }
      });
    });
  }

  bool shorten_all_cycles() { return shorten_cycle(0, true); }

  bool shorten_one_cycle() {
    for (int i = 0; i < step_count(); ++i) {
      if (shorten_cycle(i, false)) return true;
    }
    return false;
  }

  Program best_;
  const std::function<bool(const Program&)>& fails_;
  double seconds_;
  double deadline_ = 0;
};

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& fails, double seconds) {
  return Shrinker(std::move(program), fails, seconds).run();
}

}  // namespace tool::selftest
