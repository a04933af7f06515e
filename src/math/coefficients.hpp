// Made by scripts/fit_polynomials.sh: do not edit. Polynomials start with their constant term.
#pragma once

#include "math/toolkit.hpp"

namespace isobit::math::coefficients {

using toolkit::Table;

/// log(2) as a sum of two positive parts, of which the first is a multiple of the last place of 1.
inline constexpr Table<2, 2> ln2{{0x1.62e42cp-1, 0x1.f7d1dp-24}, {0x1.62e42fefa39eep-1, 0x1.35793c7673008p-53}};

/// pi/2 as a sum of three parts.
inline constexpr Table<3, 3> half_pi{{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                                     {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}};

/// The bits of 2/pi after one word of zeros, as far as the greatest float needs them.
inline constexpr Table<8, 20, std::uint64_t> two_over_pi{
    {0x00000000, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB},
    {0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
     0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41,
     0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7,
     0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB}};

/// exp(r) = 1 + r + r^2 P(r), for |r| up to log(2)/2.
/// The errors are below 2^-28 and 2^-57.
inline constexpr Table<5, 10> exp{
    {0x1.fffffap-2, 0x1.555492p-3, 0x1.555a26p-5, 0x1.123988p-7, 0x1.694cd2p-10},
    {0x1.000000000000ap-1, 0x1.55555555554fep-3, 0x1.55555555506acp-5, 0x1.1111111126b2ep-7, 0x1.6c16c1847c94ap-10,
     0x1.a01a012ffa32bp-13, 0x1.a019994c1311ep-16, 0x1.71df18b9a1062p-19, 0x1.28ae10fca39b6p-22,
     0x1.ad937209d2824p-26}};

/// log(1 + f) = f + f^2 P(f), for 1 + f from sqrt(1/2) to sqrt(2).
/// The errors are below 2^-27 and 2^-58.
inline constexpr Table<9, 21> log{{-0x1.fffff8p-2, 0x1.55555p-2, -0x1.000432p-2, 0x1.99a41cp-3, -0x1.5425b8p-3,
                                   0x1.226da2p-3, -0x1.0f400cp-3, 0x1.086468p-3, -0x1.384e4cp-4},
                                  {-0x1p-1,
                                   0x1.5555555555574p-2,
                                   -0x1.ffffffffffebap-3,
                                   0x1.9999999993ae3p-3,
                                   -0x1.5555555566deep-3,
                                   0x1.24924927ceef4p-3,
                                   -0x1.fffffff729124p-4,
                                   0x1.c71c7003d8411p-4,
                                   -0x1.999999e290cc9p-4,
                                   0x1.745d5d0ff77cbp-4,
                                   -0x1.55558d9f6813p-4,
                                   0x1.3b0d405965a4bp-4,
                                   -0x1.2487abb99ac53p-4,
                                   0x1.116aef55b2f9fp-4,
                                   -0x1.00e0ad4216641p-4,
                                   0x1.dcae3b51363c2p-5,
                                   -0x1.b3a7a226addb5p-5,
                                   0x1.ba7f0454a15a4p-5,
                                   -0x1.019d918ae2ea4p-4,
                                   0x1.d6c2aba0b3df5p-5,
                                   -0x1.92fc9fca786fap-6}};

/// sin(r) = r + r^3 P(r^2), for |r| up to a little over pi/4.
/// The errors are below 2^-27 and 2^-57.
inline constexpr Table<3, 6> sin{{-0x1.555544p-3, 0x1.1106cap-7, -0x1.991e0cp-13},
                                 {-0x1.5555555555548p-3, 0x1.111111110f76p-7, -0x1.a01a019bf2b73p-13,
                                  0x1.71de355fa39ccp-19, -0x1.ae5e54fed77afp-26, 0x1.5d8e61c8e8e53p-33}};

/// cos(r) = 1 + r^2 P(r^2), on the same range.
/// The errors are below 2^-32 and 2^-63.
inline constexpr Table<4, 7> cos{{-0x1p-1, 0x1.555548p-5, -0x1.6c0b18p-10, 0x1.99a21p-16},
                                 {-0x1p-1, 0x1.555555555554ap-5, -0x1.6c16c16c14e4ap-10, 0x1.a01a019c68a01p-16,
                                  -0x1.27e4f7d904985p-22, 0x1.1ee9cccf0d79cp-29, -0x1.8f9f6febd8b6dp-37}};

/// Where erf changes from one polynomial to the other.
inline constexpr double erf_split = 0x1.cp-1;

/// Where the variable of `erf_far` is 0.
inline constexpr double erf_origin = 0x1.8p-1;

/// Where erf has reached 1.
inline constexpr Table<1, 1> erf_limit{{0x1p2}, {0x1.8p2}};

/// erf(a) = a + a P(a^2), up to the split.
/// The errors are below 2^-26 and 2^-56.
inline constexpr Table<6, 12> erf_near{
    {0x1.06eba6p-3, -0x1.8127p-2, 0x1.ce1fd2p-4, -0x1.b6e418p-6, 0x1.4979b2p-8, -0x1.440b16p-11},
    {0x1.06eba8214db69p-3, -0x1.812746b0379fep-2, 0x1.ce2f21a0436e4p-4, -0x1.b82ce312ae13ap-6, 0x1.565bcd1292ecbp-8,
     -0x1.c02db4805b15ep-11, 0x1.f9a32dd4fbc3ap-14, -0x1.f4d22d48d6d15p-17, 0x1.b9d8f9d5f2e89p-20,
     -0x1.5e7dc9001ff25p-23, 0x1.eaeadab1421e3p-27, -0x1.f0df90df37493p-31}};

/// erf(a) = 1 - exp(P(a - origin)), from the split to the limit.
/// The errors are below 2^-28 and 2^-58.
inline constexpr Table<7, 19> erf_far{
    {-0x1.3deb0ap0, -0x1.1ce932p1, -0x1.9da4b6p-1, -0x1.b04048p-5, 0x1.9a3b78p-7, -0x1.1eabcp-9, 0x1.a520fep-13},
    {-0x1.3deb034696dd1p0, -0x1.1ce96da87ed4dp1, -0x1.9d9eb7a19096dp-1, -0x1.b15b51673ccfp-5, 0x1.a0567c8875c43p-7,
     -0x1.29972db1dbc71p-9, 0x1.0fc1f20235887p-13, 0x1.bc7346a63f609p-14, -0x1.c878080c303dcp-15, 0x1.e59ba67a29bb2p-17,
     -0x1.9e11ffd57020bp-20, -0x1.533f49385baf4p-21, 0x1.d219d3f41d27fp-22, -0x1.3d3e135138c67p-23,
     0x1.272f5bc1d1b38p-25, -0x1.85bfed6a9f5edp-28, 0x1.5ffccc512a8cap-31, -0x1.8730f604fe311p-35,
     0x1.939bc615f67ffp-40}};

// erfc(a) = 2 exp(P(y) - a^2 - c) (a + p) / d, where d = a (a + p) + q and y = (a + s) / d - 1/2.
inline constexpr double erfc_p = 0x1.dp0;
inline constexpr double erfc_q = 0x1.1p0;
inline constexpr double erfc_s = 0x1.fp-1;
inline constexpr double erfc_c = 0x1.3ep0;

/// Where erfc has reached 0.
inline constexpr Table<1, 1> erfc_limit{{0x1.44p3}, {0x1.b4p4}};

/// That P, up to the limit.
/// The errors are below 2^-28 and 2^-58.
inline constexpr Table<13, 34> erfc{
    {0x1.40237ap-6, 0x1.80bbcap-5, -0x1.725be2p-3, 0x1.530686p-6, 0x1.12f306p-2, -0x1.4ce806p-2, 0x1.1cf1fap-2,
     0x1.330024p-4, -0x1.440f6ap-2, 0x1.4d9304p-1, -0x1.81c3fcp-2, -0x1.bde1cp-2, 0x1.8e93b4p0},
    {0x1.40237955088f7p-6,  0x1.80bbc730c631p-5,   -0x1.725bd02662527p-3, 0x1.530afb75dda16p-6,  0x1.12f0544d61fc7p-2,
     -0x1.4cfcd5f3eea9fp-2, 0x1.1d53d6e4444f9p-2,  0x1.3e0b9303db284p-4,  -0x1.4b6855cd1fa61p-2, 0x1.3689d86626fc6p-1,
     -0x1.31f34bc5ae8a8p-2, -0x1.0a1891f0866fep-4, 0x1.124b68e1be606p0,   -0x1.4afd46794fc52p0,  0x1.99902b601d55ep0,
     0x1.08b223666be5bp-2,  -0x1.98d18e8d10a0dp0,  0x1.45fa3a3489a5ap2,   -0x1.1d787b0e819e5p2,  0x1.961b7c28d0aa3p2,
     0x1.23434d78b3e8ap1,   -0x1.2a0797e21e6aep4,  0x1.2371eb2668533p5,   0x1.57dc8bb218e44p5,   -0x1.7d4aa8cc895cep4,
     -0x1.ebf580e2d46bbp7,  0x1.6b68bd88b40a8p6,   0x1.801d6461e8c37p9,   -0x1.5a44538bf37a3p7,  -0x1.0147626b18067p7,
     -0x1.16eb8e238e285p9,  -0x1.4a2c9bf0abcc9p11, 0x1.1f52e292877a5p11,  0x1.26c808858d9cp12}};

/// As `exp`, with room for that P.
/// The errors are below 2^-27 and 2^-62.
inline constexpr Table<5, 11> erfc_exp{
    {0x1.fffff8p-2, 0x1.555458p-3, 0x1.555b04p-5, 0x1.1262bcp-7, 0x1.69418ap-10},
    {0x1p-1, 0x1.5555555555561p-3, 0x1.555555555552ap-5, 0x1.111111110d2f8p-7, 0x1.6c16c16c27977p-10,
     0x1.a01a01bcda5e6p-13, 0x1.a01a015abe132p-16, 0x1.71ddd9ddd7e8cp-19, 0x1.27e5659340f88p-22, 0x1.af90d723a7322p-26,
     0x1.1ec0c2d42c3dfp-29}};

/// Frozen: -2 log(1 + f) = -2 f + f^2 P(f), for 1 + f from sqrt(1/2) to sqrt(2).
/// The errors are below 2^-24 and 2^-54.
inline constexpr Table<8, 19> normal_log{
    {0x1.fffffap-1, -0x1.5556f4p-1, 0x1.0004b4p-1, -0x1.98d2a8p-2, 0x1.5358e8p-2, -0x1.31825ep-2, 0x1.252096p-2,
     -0x1.6618dep-3},
    {0x1.ffffffffffffbp-1, -0x1.55555555551a1p-1, 0x1.00000000008e5p-1, -0x1.9999999a33816p-2, 0x1.5555555530e0cp-2,
     -0x1.249248e0128e1p-2, 0x1.ffffff8aa1fb2p-3, -0x1.c71c8f28a50fbp-3, 0x1.9999caa04e36p-3, -0x1.7459aa3f5d342p-3,
     0x1.554d1cb1c83a3p-3, -0x1.3b4c763f3fc09p-3, 0x1.254943308df3p-3, -0x1.0f381dc45631ap-3, 0x1.eedba088a9e63p-4,
     -0x1.e95571498eb7cp-4, 0x1.160ad71b33882p-3, -0x1.0326f244d055dp-3, 0x1.cfce700002f4p-5}};

/// Frozen: sin(t pi/2) = t P(t^2), for |t| up to a little over 1/2.
/// The errors are below 2^-25 and 2^-54.
inline constexpr Table<4, 7> normal_sin{
    {0x1.921fb6p0, -0x1.4abbecp-1, 0x1.466b2p-4, -0x1.2f5986p-8},
    {0x1.921fb54442d18p0, -0x1.4abbce625be09p-1, 0x1.466bc67754fffp-4, -0x1.32d2ccdfe93edp-8, 0x1.50782d5f0c9f4p-13,
     -0x1.e2fe76f27c8e1p-19, 0x1.e357ea3477de9p-25}};

/// Frozen: cos(t pi/2) = 1 + t^2 P(t^2), on the same range.
/// The errors are below 2^-24 and 2^-61.
inline constexpr Table<3, 7> normal_cos{
    {-0x1.3bd39cp0, 0x1.03b068p-2, -0x1.4e7ddep-6},
    {-0x1.3bd3cc9be45dep0, 0x1.03c1f081b5a67p-2, -0x1.55d3c7e3c325dp-6, 0x1.e1f5067b91172p-11, -0x1.a6d1e729bbae1p-16,
     0x1.f9c89d0d49834p-22, -0x1.b16755d98de0fp-28}};

}  // namespace isobit::math::coefficients
