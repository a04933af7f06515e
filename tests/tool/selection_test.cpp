#include "bench/selection.hpp"

#include <gtest/gtest.h>

#include <set>
#include <stdexcept>

#include "cases/suite.hpp"

namespace tool {
namespace {

using Numbers = std::vector<int>;

Numbers numbers(std::string_view selection) {
  const std::vector<Case> cases = all_cases();
  Numbers picked;
  for (const Case* which : select(cases, selection)) picked.push_back(which->number);
  return picked;
}

TEST(Selection, TakesNumbersAndRangesOnceEachInOrder) {
  EXPECT_EQ(numbers("57, 1-3,2,163"), (Numbers{1, 2, 3, 57, 163}));
}

TEST(Selection, MatchesANameWhole) {
  EXPECT_EQ(numbers("ELWISE_f32_ADD"), Numbers{25});
  EXPECT_THROW(numbers("ELWISE_f32_AD"), std::invalid_argument);
}

TEST(Selection, TakesGlobsFamiliesAndGroups) {
  EXPECT_EQ(numbers("Sort_*"), numbers("154-157"));
  EXPECT_EQ(numbers("Sum_?D_f64"), (Numbers{159, 161}));
  EXPECT_EQ(numbers("ELWISE"), numbers("25-106"));
  EXPECT_EQ(numbers("suite"), numbers("1-163"));
  EXPECT_EQ(numbers("suite,axes,lines,programs,overhead,extremes,ints,conv,loops,products,tokens,ffts,factorisations,"
                    "solves,signals,models,sparse,photos"),
            numbers("*"));
}

TEST(Selection, RefusesWhatPicksNothing) {
  for (const char* selection :
       {"", "0", "9999", "99999999999", "5-2", "1-", "-3", "1-2-3", "1,,2", "1,", "Nothing_*"}) {
    EXPECT_THROW(numbers(selection), std::invalid_argument) << selection;
  }
}

TEST(Suite, KeepsThePublishedNumbers) {
  const std::vector<Case> cases = all_cases();
  const std::vector<std::pair<int, std::string>> landmarks{
      {5, "Bandwidth_f32"},       {20, "Data_f64_CONSTANT"}, {57, "ELWISE_f32_MULTIPY_CONSTANT"},
      {106, "ELWISE_f64_TGAMMA"}, {129, "Image_ORB"},        {143, "PinnedMemory_f64_Bandwidth"},
      {163, "Transpose_f64"}};
  for (const auto& [number, name] : landmarks) EXPECT_EQ(cases.at(number - 1).name, name);
}

TEST(Suite, GivesEachCaseItsOwnNameAndTheTypeInIt) {
  std::set<std::string> names;
  for (const Case& which : all_cases()) {
    EXPECT_TRUE(names.insert(which.name).second) << which.name;
    EXPECT_EQ(which.dtype == ib::float64, which.name.find("f64") != std::string::npos) << which.name;
  }
}

}  // namespace
}  // namespace tool
