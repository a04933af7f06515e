// The gradients of the orthogonal factorisations. Here a cotangent is conjugated, as users see it and as the
// literature writes it, and one that is missing stands for zeros.
#pragma once

#include <isobit/elementwise.hpp>
#include <isobit/linalg.hpp>

#include "ops/base/common.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::algebra {

using Cotangent = std::optional<Array>;

using ops::conjugated;
/// Between a tape's cotangents and these.
inline Cotangent conjugated(const Cotangent& g) { return g ? Cotangent(conjugated(*g)) : g; }

Array vjp_of_qr(const Array& x, const linalg::QrResult& factors, const Cotangent& of_q, const Cotangent& of_r);

Array vjp_of_svd(const linalg::SvdResult& factors, const Cotangent& of_u, const Cotangent& of_s,
                 const Cotangent& of_vh);

/// By the lower triangle, which is all that is read.
Array vjp_of_eigh(const linalg::EigResult& factors, const Cotangent& of_values, const Cotangent& of_vectors);

/// Of the pseudo-inverse that keeps the singular values where `kept` holds. The factors are the reduced ones.
Array vjp_of_pinv(const linalg::SvdResult& factors, const Array& kept, const Array& of_inverse);

}  // namespace isobit::algebra
