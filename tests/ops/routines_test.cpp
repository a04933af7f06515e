// What the graph promises of hand-written kernels. tests/python holds their values to NumPy, SciPy and OpenCV.
#include "ops/base/primitives.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Routines);

TEST_P(Routines, FuseTheInputOfAScanAndKeepOneKernelForAllSizes) {
  const Array x = counted({3, 60}, float32);
  const Counter counter;
  const Array sums = cumulative_sum(x * 0 + 1, {1});
  EXPECT_TRUE(explain(sums).starts_with("1 launch")) << explain(sums);
  eval(sums);
  EXPECT_EQ(counter.launches(), 1);
  EXPECT_EQ(counter.peak_bytes(), x.nbytes());
  EXPECT_TRUE(holds(sums.at(2, slice(57, none)), {58, 59, 60}));
  const Array other = counted({5, 52}, float32);
  const Counter again;
  eval(cumulative_sum(other * 2 + 3, {1}));
  EXPECT_EQ(again.kernels(), 0);
}

TEST_P(Routines, PassOnAnIndexOutOfRange) {
  const Array bad = take(counted({4}, float32), asarray({0, 9, 1}));
  EXPECT_ERROR(IndexError, cumulative_sum(bad).to_vector<float>(), "9");
  EXPECT_ERROR(IndexError, argsort(bad).to_vector<int>(), "9");
}

TEST_P(Routines, ReadViewsAndLeaveTheirInputsAlone) {
  const Array x = reshape(asarray({5.F, 1.F, 4.F, 2.F, 6.F, 3.F}), {2, 3});
  EXPECT_TRUE(holds(argsort(x.at(1)), {0, 2, 1}));
  EXPECT_TRUE(holds(argsort(x, {0}), {1, 0, 1, 0, 1, 0}));
  EXPECT_TRUE(holds(x, {5, 1, 4, 2, 6, 3}));
}

TEST(RoutineKeys, AreCheckedForAForgottenValue) {
  const auto filled = [](int value, bool keeps_key) {
    kernels::Routine routine("fill for a test", 1);
    if (keeps_key) routine.depends_on(value);
    routine.outputs = {{int32, {1}}};
    routine.body = [value](kernels::Scope& scope) { scope.write(0, scope.builder.x(), {int32, scope.index(value)}); };
    return ops::call(routine, {}, Access::state(Device("interp")))[0];
  };
  EXPECT_TRUE(holds(filled(1, true), {1}));
  EXPECT_TRUE(holds(filled(2, true), {2}));
  EXPECT_TRUE(holds(filled(1, false), {1}));
  EXPECT_ERROR(Error, eval(filled(2, false)), R"(the key of the routine "fill for a test")");
}

TEST(RoutineArguments, AreCheckedAtTheCall) {
  const Array x = ones({4, 5}, {.device = "interp"});
  const Array line = x.at(0);
  EXPECT_ERROR(ValueError, cumulative_sum(x), "give an axis");
  EXPECT_ERROR(TypeError, sort(astype(x, complex64)), "no order");
  EXPECT_ERROR(ValueError, top_k(x, 6), "has 5 elements");
  EXPECT_ERROR(ValueError, histogram(line / 0), "not finite");
  EXPECT_ERROR(ValueError, histogram(line, {.bins = 1000, .range = {{1, 1.00001}}}), "too few values");
  EXPECT_ERROR(ValueError, bincount(astype(-line, int8)), "-1 is negative");
  EXPECT_ERROR(ValueError, image::erode(line, 3), "too few axes");
  EXPECT_ERROR(ValueError, image::erode(x, x * 0), "no pixel");
  EXPECT_ERROR(ValueError, image::median_filter(x, 100000), "2^24");
  EXPECT_ERROR(ValueError, image::correlate(x, x, {.origin = {2, 0}}), "origin 2");
  EXPECT_ERROR(ValueError, image::gaussian_filter(x, -1), "negative");
  EXPECT_ERROR(ValueError, image::resize(x.at(slice(0, 0)), 3), "no pixel");
  EXPECT_ERROR(ValueError, image::rotate(x, not_a_number), "angle");
  EXPECT_ERROR(ValueError, image::rgb_to_hsv(x), "3 channels");
}

}  // namespace
}  // namespace isobit::test
