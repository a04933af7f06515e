#include "support/devices.hpp"

namespace isobit::test {
namespace {

template <class T>
concept CanBeSet = requires(T&& x) { std::forward<T>(x).set(0, 1); };
static_assert(CanBeSet<Array&> && !CanBeSet<Array> && !std::is_assignable_v<Array, Array>,
              "a temporary cannot be written to");

ISOBIT_ON_EVERY_DEVICE(Indexing);

TEST_P(Indexing, SlicesAsPythonDoes) {
  const Array x = counted({7});
  EXPECT_TRUE(holds(x.at(slice(-3, none)), {4, 5, 6}));
  EXPECT_TRUE(holds(x.at(slice(none, none, -3)), {6, 3, 0}));
  EXPECT_TRUE(holds(x.at(slice(99, -99, -4)), {6, 2}));
  EXPECT_TRUE(holds(x.at(slice(5, 2)), {}));
  EXPECT_TRUE(holds(x.at(slice(none, none, INT64_MIN)), {6}));
  EXPECT_TRUE(
      holds(reshape(counted({13}).at(slice(1, none)), {3, 4}).at(slice(1, none), slice(none, 2)), {5, 6, 9, 10}));
  EXPECT_EQ(counted({2, 3, 4}).at(newaxis, ellipsis, -1, newaxis).shape(), Shape({1, 2, 3, 1}));
}

TEST_P(Indexing, PlacesIndexArraysAsNumPyDoes) {
  const Array x = counted({2, 3, 4});
  const Array i = asarray({1, -2});
  EXPECT_TRUE(holds(x.at(slice(), i, i), {5, 6, 17, 18}));
  EXPECT_TRUE(holds(x.at(i, slice(), i), {13, 17, 21, 2, 6, 10}));
  EXPECT_TRUE(holds(x.at(1, slice(), i), {13, 17, 21, 14, 18, 22}));
  EXPECT_TRUE(holds(take(x, reshape(i, {2, 1})), {1, 22}));
  EXPECT_TRUE(holds(take_along_axis(counted({2, 3}), reshape(asarray<std::uint8_t>({2, 0}), {2, 1})), {2, 3}));
}

TEST_P(Indexing, SelectsByMasks) {
  const Array x = counted({50, 100});
  std::vector<double> expected;
  for (int i = 0; i < 5000; i += 7) expected.push_back(i);
  EXPECT_TRUE(holds(x.at(x % 7 == 0), expected));
  EXPECT_EQ(x.at(x < 0).shape(), Shape({0}));
  EXPECT_TRUE(holds(counted({2, 3}).at(slice(), asarray({true, false, true})), {0, 2, 3, 5}));
}

TEST_P(Indexing, AssignsToSlices) {
  Array y = stored(zeros({4}, {int32}));
  y.set(slice(none, none, -1), 3 * counted({4}).at(slice(none, none, -1)));
  EXPECT_TRUE(holds(y, {0, 3, 6, 9}));
  Array x = counted({3, 4});
  x.set({slice(none, none, 2), slice(3, 0, -2)}, asarray({-1.5, -2.5}));
  x.set({1, slice(1, 3)}, 0);
  EXPECT_TRUE(holds(x, {0, -2, 2, -1, 4, 0, 0, 7, 8, -2, 10, -1}));
}

TEST_P(Indexing, AssignsThroughMasksAndLetsTheLastIndexWin) {
  Array x = counted({6});
  x.set(x > 3, -1);
  x.set(x % 2 == 0, asarray({7, 8}));
  EXPECT_TRUE(holds(x, {7, 1, 8, 3, -1, -1}));
  x.set(counted({30'000}) % 3, counted({30'000}));
  EXPECT_TRUE(holds(x, {29997, 29998, 29999, 3, -1, -1}));
}

TEST_P(Indexing, KeepsValuesApart) {
  Array x = asarray({3, 4});
  const Array doubled = 2 * x;
  const Array first = x.at(slice(0, 1));
  const Array other = x;
  eval(first);
  x.set(0, 50);
  EXPECT_TRUE(holds(x, {50, 4}));
  EXPECT_TRUE(holds(doubled, {6, 8}));
  EXPECT_TRUE(holds(first, {3}));
  EXPECT_TRUE(holds(other, {3, 4}));
}

TEST_P(Indexing, ReadsWhatItOverwritesFirst) {
  Array a = counted({512, 512});
  a += transpose(a);
  const Array line = arange(512, {int32});
  EXPECT_TRUE(identical(a, 513 * (line + line.at(slice(), newaxis))));

  Array x = counted({100'000});
  x.set(slice(1, 9001), x.at(slice(0, 9000)));
  EXPECT_TRUE(holds(x.at(slice(8998, 9002)), {8997, 8998, 8999, 9001}));
}

TEST_P(Indexing, WritesInPlaceWhenNothingElseSeesTheBuffer) {
  Array x = stored(zeros({1 << 20}));
  const Counter counter;
  for (int i = 1; i <= 2000; ++i) x.set(i, x.at(i - 1) + 1);
  eval(x);
  x *= 2;
  eval(x);
  x.set(x > 10, 1);
  eval(x);
  EXPECT_LT(counter.peak_bytes(), 1 << 16);
  EXPECT_LE(counter.kernels(), 6);
  EXPECT_TRUE(holds(x.at(slice(4, 7)), {8, 10, 1}));
  EXPECT_TRUE(holds(x.at(slice(2000, 2002)), {1, 0}));
}

TEST_P(Indexing, ReportsABadIndexWhenItsResultIsRead) {
  Array x = counted({4});
  const Array bad = take(x, asarray({1, 1'000'000'000}));
  const Array good = take(x, asarray({1, -4}));
  eval(bad, good);
  EXPECT_TRUE(holds(good, {1, 0}));
  EXPECT_ERROR(IndexError, bad.to_vector<int>(), "index 1000000000 is out of range for an axis of size 4");
  Array derived = bad;
  for (int i = 0; i < 200; ++i) derived = stored(take(derived, asarray({1, 0})));
  EXPECT_ERROR(IndexError, sum(derived).item<int>(), "index 1000000000");
  EXPECT_ERROR(IndexError, scatter(x, asarray({-5}), 1).to("interp").to("cpu"), "index -5");
  EXPECT_ERROR(IndexError, x.set(asarray({0, -5}), 7), "index -5");
  EXPECT_TRUE(holds(x, {0, 1, 2, 3}));
}

TEST(IndexingErrors, NameTheCause) {
  Array x = zeros({2, 3});
  EXPECT_ERROR(IndexError, x.at(0, 3), "at: index 3 is out of range for axis 1 of (2, 3)");
  EXPECT_ERROR(IndexError, x.at(0, 0, 0), "3 indices are too many");
  EXPECT_ERROR(IndexError, x.at(ellipsis, ellipsis), "only one");
  EXPECT_ERROR(IndexError, x.at(zeros({3}, {bool_})), "the mask's shape (3,)");
  EXPECT_ERROR(ValueError, x.at(slice(0, 1, 0)), "step must not be 0");
  EXPECT_ERROR(TypeError, x.at(x), "must hold integers");
  EXPECT_ERROR(ValueError, x.set(0, zeros({2})), "set: the shape (2,) does not broadcast to (3,)");
  EXPECT_ERROR(ValueError, x.item<float>(), "not one element");
}

TEST_P(Indexing, WriteAFewValuesWithoutATableOfAllPlaces) {
  Array x = stored(zeros({300, 400}));
  const Counter counter;
  x.set({asarray({1, 5, 1, 1, -299}), asarray({7, 7, 8, 7, 8})}, asarray({1.0F, 2.0F, 3.0F, 4.0F, 5.0F}));
  eval(x);
  EXPECT_LE(counter.peak_bytes(), 1024);
  EXPECT_TRUE(holds(x.at(slice(1, 6, 4), slice(7, 9)), {4, 5, 2, 0}));
}

TEST_P(Indexing, ReportABadIndexWhenOnlyOtherElementsAreRead) {
  Array i = arange(2000);
  i.set(1000, 99999);
  EXPECT_ERROR(IndexError, to_string(take(arange(2000), i) + 1), "99999");
  EXPECT_ERROR(IndexError, sum(take(ones({3}), asarray({0, 7}))).item<int>(), "7");
  EXPECT_ERROR(IndexError, take(arange(3), asarray({0, 7})).at(0).item<int>(), "7");
}

}  // namespace
}  // namespace isobit::test
