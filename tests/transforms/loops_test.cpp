// The C++ faces of the loops and the trees. tests/python holds them to plain loops at length.
#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(TracedLoops);

TEST_P(TracedLoops, ScanBranchAndRepeat) {
  const auto powers = [](const Array& base) {
    return scan([&](const Array& carry, const std::tuple<>& /*none*/) { return std::pair(carry * base, carry); },
                ones({}), std::tuple(), {.length = 4});
  };
  EXPECT_TRUE(holds(powers(full({}, 3.0)).second, {1, 3, 9, 27}));
  EXPECT_TRUE(holds(grad([&](const Array& base) { return powers(base).first; })(full({}, 3.0)), {108}));

  const auto halved = [](const Array& x) {
    return while_loop([](const Array& it) { return it > 1; },
                      [](const Array& it) {
                        return cond(
                            it > 8, [](const Array& a) { return a / 4; }, [](const Array& a) { return a / 2; }, it);
                      },
                      x);
  };
  EXPECT_TRUE(holds(capture(halved)(full({}, 24.0)), {0.75}));
  EXPECT_TRUE(holds(vmap(halved)(asarray({0.5F, 5.0F})), {0.5, 0.625}));
}

TEST(TracedWrites, AreRefusedHoweverTheyReachAnOuterArray) {
  Array a = ones({});
  Array b = zeros({});
  Arrays weights{a};
  const auto never = [](const std::function<void()>& write) {
    const auto branch = [&] {
      write();
      return ones({});
    };
    return cond(zeros({}), branch, [] { return ones({}); });
  };
  EXPECT_ERROR(ValueError, never([&] { std::swap(a, b); }), "assigns to an array from outside");
  EXPECT_ERROR(ValueError, never([&] { a = std::exchange(b, a + b); }), "assigns to an array from outside");
  EXPECT_TRUE(holds(stack({a, b}), {1, 0}));
  EXPECT_ERROR(ValueError, never([&] { weights = tree::map([](const Array& w) { return w - 1; }, weights); }),
               "assigns to an array from outside");
  // A log that grows only moves its arrays.
  EXPECT_TRUE(holds(never([&] { weights.resize(100, weights[0]); }), {1}));
}

TEST(Trees, MayBeTheOnlyArgumentOfATransform) {
  using State = std::pair<Array, Array>;
  const auto step = [](const State& it) { return State(it.second, it.first + it.second); };
  const State start(asarray({1.0F, 2.0F}), asarray({3.0F, 4.0F}));
  EXPECT_TRUE(holds(capture(step)(start).second, {4, 6}));
  EXPECT_TRUE(holds(vmap(step)(start).second, {4, 6}));
}

TEST(Trees, AreMappedNamedSteppedAndDifferentiated) {
  using Model = std::map<std::string, std::vector<Array>>;
  const Model model{{"layers", {asarray({1.0F, 2.0F}), asarray({3.0F})}}};
  const Model doubled = tree::map([](const Array& a, const Array& b) { return a + b; }, model, model);
  eval(doubled);
  EXPECT_TRUE(holds(tree::named(doubled).at("layers.1"), {6}));
  EXPECT_EQ(digest(tree::with_named(model, tree::named(doubled))), digest(doubled));
  EXPECT_ERROR(ValueError, tree::map([](const Array& a, const Array&) { return a; }, model, Model()), "nested alike");

  const auto loss = checkpoint([](const Model& it) { return sum(square(it.at("layers")[0])); });
  const nn::SGD sgd;
  EXPECT_TRUE(holds(sgd.step(model, grad(loss)(model), sgd.init(model), 0.25).first.at("layers")[0], {0.5, 1}));
  EXPECT_TRUE(holds(hessian([](const Array& x) { return prod(x); })(asarray({2.0F, 3.0F})), {0, 1, 1, 0}));
}

}  // namespace
}  // namespace isobit::test
