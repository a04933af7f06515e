#pragma once

#include <mpfr.h>

namespace tool::ulp {

/// An MPFR number that frees itself.
class Real {
 public:
  explicit Real(mpfr_prec_t precision, double value = 0) {
    mpfr_init2(value_, precision);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

}  // namespace tool::ulp
