// The audit must be able to fail, so these give it spoiled functions.
#include <gtest/gtest.h>

#include <isobit/isobit.hpp>

#include "ulp/audit.hpp"
#include "ulp/page.hpp"

namespace tool::ulp {
namespace {

using ib::Array;

/// The function `name`, with `spoil(argument, result)` as its result.
Subject spoiled(std::string_view name, const std::function<Array(const Array&, const Array&)>& spoil) {
  Subject subject = *std::ranges::find(all_subjects(), name, &Subject::name);
  subject.real.call = [=, call = subject.real.call](const Array& a, const Array& b) { return spoil(a, call(a, b)); };
  return subject;
}

Array two_ulp_up(const Array& x) { return nextafter(nextafter(x, INFINITY), INFINITY); }

std::vector<DeviceAudit> audit_of(const Subject& subject, Plan plan) {
  plan.subjects = {&subject};
  if (plan.devices.empty()) plan.devices = {"interp"};
  return audit(plan, [](std::string_view) {});
}

Plan plan_for(ib::DType dtype, bool exhaustive = false) {
  return {.subjects = {}, .dtypes = {dtype}, .devices = {}, .samples = 100, .exhaustive = exhaustive};
}

TEST(Audit, FailsOneResultThatIsSpoiledByTwoUlp) {
  const Subject subject =
      spoiled("sin", [](const Array& x, const Array& y) { return where(x == 3, two_ulp_up(y), y); });
  for (const ib::DType dtype : {ib::float32, ib::float64}) {
    const std::vector<DeviceAudit> audits = audit_of(subject, plan_for(dtype));
    const Finding& finding = audits[0].findings[0];
    EXPECT_FALSE(finding.passed());
    EXPECT_NEAR(finding.errors.worst, 2, 0.9);
    EXPECT_EQ(finding.worst_input, "0x1.8p+1");
    EXPECT_NE(page(plan_for(dtype), audits).find("fails</span>"), std::string::npos);
  }
}

TEST(Audit, FindsExhaustivelyWhatTheSamplesMiss) {
  const Subject subject =
      spoiled("log", [](const Array& x, const Array& y) { return where(x == 1234, two_ulp_up(y), y); });
  EXPECT_TRUE(audit_of(subject, plan_for(ib::float16))[0].findings[0].passed());
  const Finding finding = audit_of(subject, plan_for(ib::float16, true))[0].findings[0];
  EXPECT_FALSE(finding.passed());
  EXPECT_EQ(finding.worst_input, "0x1.348p+10");
  EXPECT_EQ(finding.arguments, 65536);
}

TEST(Audit, FailsAWrongSpecialValue) {
  for (const ib::DType dtype : {ib::float32, ib::complex64}) {
    const Subject loses_a_sign = spoiled("atan", [](const Array& /*x*/, const Array& y) { return y + 0; });
    EXPECT_EQ(audit_of(loses_a_sign, plan_for(dtype))[0].findings[0].errors.worst, INFINITY);
    const Subject hides_nan = spoiled("log", [](const Array& /*x*/, const Array& y) { return where(isnan(y), 1, y); });
    EXPECT_EQ(audit_of(hides_nan, plan_for(dtype))[0].findings[0].errors.worst, INFINITY);
  }
}

TEST(Audit, AllowsNoErrorWhereTheResultIsOneAndNoWrongSignOfAnUnderflow) {
  const Subject inexact =
      spoiled("exp", [](const Array& x, const Array& y) { return where(x == 0, nextafter(y, 0), y); });
  const Subject negated = spoiled("exp", [](const Array& x, const Array& y) { return where(x == -128, -y, y); });
  for (const Subject* subject : {&inexact, &negated})
    EXPECT_FALSE(audit_of(*subject, plan_for(ib::float32))[0].findings[0].passed());
}

TEST(Audit, MakesTheExceptionOfLgammaForNegativeArgumentsOnly) {
  const auto off_where = [](float sign) {
    return spoiled("lgamma", [=](const Array& x, const Array& y) {
      return where((x * sign > 0) & (abs(y) < 0.01) & (y != 0), y + 2e-8, y);
    });
  };
  Plan plan = plan_for(ib::float32);
  plan.samples = 20'000;
  const Subject negative = off_where(-1);
  const Subject positive = off_where(1);
  EXPECT_TRUE(audit_of(negative, plan)[0].findings[0].passed());
  EXPECT_FALSE(audit_of(positive, plan)[0].findings[0].passed());
}

TEST(Audit, FailsDevicesThatAreAccurateButDiffer) {
  const Subject subject = spoiled("exp", [](const Array& x, const Array& y) {
    return x.device() == "cpu" ? astype(exp(astype(x, ib::float64)), ib::float32) : y;
  });
  Plan plan = plan_for(ib::float32);
  plan.devices = {"interp", "cpu"};
  const Finding finding = audit_of(subject, plan)[1].findings[0];
  EXPECT_LE(finding.errors.worst, 1);
  EXPECT_EQ(finding.differs_from, "interp");
  EXPECT_FALSE(finding.passed());
}

}  // namespace
}  // namespace tool::ulp
