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
inline constexpr double erfc_c = 0x1.3ep0;

/// That s.
inline constexpr Table<1, 1> erfc_s{{0x1.fp-1}, {0x1.1p0}};

/// Where erfc has reached 0.
inline constexpr Table<1, 1> erfc_limit{{0x1.44p3}, {0x1.b4p4}};

/// Where float64 changes to a second P.
inline constexpr double erfc_split = 0x1p2;

/// That P, up to the limit or the split.
/// The errors are below 2^-28 and 2^-58.
inline constexpr Table<13, 26> erfc{
    {0x1.40237ap-6, 0x1.80bbcap-5, -0x1.725be2p-3, 0x1.530686p-6, 0x1.12f306p-2, -0x1.4ce806p-2, 0x1.1cf1fap-2,
     0x1.330024p-4, -0x1.440f6ap-2, 0x1.4d9304p-1, -0x1.81c3fcp-2, -0x1.bde1cp-2, 0x1.8e93b4p0},
    {0x1.2e51fc6abae83p-6,  0x1.9a8d112dd1288p-5,  -0x1.411aeb35fc19fp-3, 0x1.90269bf67a05fp-6,  0x1.bd758d6cd0ba3p-3,
     -0x1.384b803cadce1p-2, 0x1.0cae1cf7dc7p-2,    -0x1.9fa25210cff0bp-6, -0x1.f2c4d994602a3p-3, 0x1.cbff101aabd76p-2,
     -0x1.87c85616a35c4p-2, 0x1.aa583de7c8519p-6,  0x1.2bb7347a5c21p-1,   -0x1.22753ba12c69ap0,  0x1.481237edcd0bep0,
     -0x1.3f43d9a73750ep-1, -0x1.c34b54693df9dp-1, 0x1.774435cdca41fp1,   -0x1.29444e10329fbp2,  0x1.2c29655b2a044p2,
     -0x1.111a0c610e85p0,   -0x1.b592d97070d84p2,  0x1.d6e86271055b6p3,   -0x1.e31f714f98db1p3,  0x1.fb752dac547c4p2,
     -0x1.8fe05678c29aep0}};

/// The second P, with 1/8 for the 1/2 in y. Its error is below 2^-59.
inline constexpr std::array<double, 16> erfc_far{
    -0x1.0ede0caaf147dp-6, 0x1.7fc6a30049c3dp-4, 0x1.a13bc5d77c865p-3,  -0x1.9ffdb98c45eap-1,
    0x1.573d9525d51fap-1,  0x1.b625bb865c5cfp-2, -0x1.338bdec0df46fp-1, -0x1.189ba2cdf65dcp1,
    0x1.29123f601772fp2,   0x1.914bd28952467p1,  -0x1.396ae7311e5b7p4,  0x1.a5fdbba27b16fp1,
    0x1.6d9a445e54649p6,   -0x1.02e216580ab4fp7, -0x1.2fbbfa60e07d9p8,  0x1.e10dc46ec6997p9};

/// As `exp`, with room for that P.
/// The errors are below 2^-27 and 2^-62.
inline constexpr Table<5, 11> erfc_exp{
    {0x1.fffff8p-2, 0x1.555458p-3, 0x1.555b04p-5, 0x1.1262bcp-7, 0x1.69418ap-10},
    {0x1p-1, 0x1.5555555555561p-3, 0x1.555555555552ap-5, 0x1.111111110d2f8p-7, 0x1.6c16c16c27977p-10,
     0x1.a01a01bcda5e6p-13, 0x1.a01a015abe132p-16, 0x1.71ddd9ddd7e8cp-19, 0x1.27e5659340f88p-22, 0x1.af90d723a7322p-26,
     0x1.1ec0c2d42c3dfp-29}};

/// 1 / log(2) as a sum of two parts.
inline constexpr Table<2, 2> log2_e{{0x1.715476p0, 0x1.4ae0cp-26}, {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56}};

/// 1 / log(10) as a sum of two parts.
inline constexpr Table<2, 2> log10_e{{0x1.bcb7b2p-2, -0x1.5b235ep-27}, {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}};

/// log10(2) as a sum of two parts.
inline constexpr Table<2, 2> log10_2{{0x1.344136p-2, -0x1.ec10cp-27}, {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59}};

/// 2^f = 1 + f P(f), for |f| up to 1/2.
/// The errors are below 2^-28 and 2^-59.
inline constexpr Table<6, 12> exp2{
    {0x1.62e43p-1, 0x1.ebfbd8p-3, 0x1.c6af76p-5, 0x1.3b30ap-7, 0x1.5f0b82p-10, 0x1.3fa206p-13},
    {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c58dp-3, 0x1.c6b08d704a182p-5, 0x1.3b2ab6fba53b8p-7, 0x1.5d87fe7888dffp-10,
     0x1.430912f7013a2p-13, 0x1.ffcbfcdb1c5bep-17, 0x1.62c027b683cf7p-20, 0x1.b524232262315p-24, 0x1.e4bbc00d2bdaap-28,
     0x1.eafdc2f7f8aa1p-32, 0x1.de49d623857dp-36}};

/// The same, to a few ULP.
/// The errors are below 2^-23 and 2^-52.
inline constexpr Table<5, 10> decay{
    {0x1.62e42ap-1, 0x1.ebf9bap-3, 0x1.c6b69ap-5, 0x1.3ceaf8p-7, 0x1.5bfd58p-10},
    {0x1.62e42fefa3a12p-1, 0x1.ebfbdff82c431p-3, 0x1.c6b08d703e18ep-5, 0x1.3b2ab6fbd6dbfp-7, 0x1.5d87fe9b8d2ap-10,
     0x1.4309126be0197p-13, 0x1.ffcb58ce7f7a9p-17, 0x1.62c147eeab57bp-20, 0x1.b671af6d914ccp-24,
     0x1.e3a88f3406887p-28}};

/// The same, to less than the rounding of a 16-bit float.
/// The errors are below 2^-13 and 2^-13.
inline constexpr Table<3, 3> rough_decay{{0x1.62f5fap-1, 0x1.f00c4cp-3, 0x1.c2a252p-5},
                                         {0x1.62f5fad25fb68p-1, 0x1.f00c4cac88446p-3, 0x1.c2a217ded3166p-5}};

/// exp(r) - 1 = r + r^2/2 + r^3 P(r), for |r| up to log(2)/2.
/// The errors are below 2^-30 and 2^-61.
inline constexpr Table<5, 10> expm1{
    {0x1.555556p-3, 0x1.5554f2p-5, 0x1.11100cp-7, 0x1.6d4122p-10, 0x1.a22dc2p-13},
    {0x1.5555555555559p-3, 0x1.555555555554ap-5, 0x1.111111110f651p-7, 0x1.6c16c16c1c0ccp-10, 0x1.a01a01b005b55p-13,
     0x1.a01a01873164ap-16, 0x1.71ddf808ef2f4p-19, 0x1.27e521b843b61p-22, 0x1.af5f387fc3188p-26,
     0x1.1f044a882a953p-29}};

/// sinh(r) = r + r^3 P(r^2), on the same range.
/// The errors are below 2^-34 and 2^-61.
inline constexpr Table<3, 5> sinh{
    {0x1.555556p-3, 0x1.110fe2p-7, 0x1.a28f3ep-13},
    {0x1.5555555555559p-3, 0x1.111111110f652p-7, 0x1.a01a01b0053f1p-13, 0x1.71ddf80a073e6p-19, 0x1.af5f36d38b2p-26}};

/// cosh(r) = 1 + r^2 P(r^2), on the same range.
/// The errors are below 2^-33 and 2^-70.
inline constexpr Table<3, 6> cosh{{0x1p-1, 0x1.5554e4p-5, 0x1.6d5152p-10},
                                  {0x1p-1, 0x1.5555555555558p-5, 0x1.6c16c16c1500dp-10, 0x1.a01a01ad75f66p-16,
                                   0x1.27e4cc29e48b9p-22, 0x1.1f8bb03c26457p-29}};

/// Where tanh changes from a polynomial to the exponential.
inline constexpr double tanh_split = 0x1p0;

/// tanh(a) = a + a^3 P(a^2), up to the split.
/// The errors are below 2^-27 and 2^-59.
inline constexpr Table<7, 16> tanh_near{
    {-0x1.55553cp-2, 0x1.110be6p-3, -0x1.b96288p-5, 0x1.600bd6p-6, -0x1.04675p-7, 0x1.2db79ep-9, -0x1.7806d8p-12},
    {-0x1.555555555554fp-2, 0x1.1111111110b23p-3, -0x1.ba1ba1b9dd9c7p-5, 0x1.664f4878775c3p-6, -0x1.226e345914f35p-7,
     0x1.d6d3aedc90b9ep-9, -0x1.7da1da8afa141p-10, 0x1.354b4ba34fdfbp-11, -0x1.f4dea8f8bcc84p-13, 0x1.939baa0db74b2p-14,
     -0x1.3f4c41b6dc37dp-15, 0x1.df2057cec5f04p-17, -0x1.3f43cf5d84324p-18, 0x1.553301f1ed002p-20,
     -0x1.f442e4093f6e4p-23, 0x1.6deadb46036ap-26}};

/// log(2)/2 in as many parts as tanh needs.
inline constexpr Table<1, 2> half_ln2{{0x1.62e43p-2}, {0x1.62e42fefa39efp-2, 0x1.abc9e3b39803fp-57}};

/// exp(2 r) = 1 + r P(r), for |r| up to log(2)/4.
/// The errors are below 2^-27 and 2^-57.
inline constexpr Table<6, 11> tanh_exp{
    {0x1p1, 0x1.fffff8p0, 0x1.55548cp0, 0x1.555b84p-1, 0x1.123d0cp-2, 0x1.6868b4p-4},
    {0x1p1, 0x1.000000000000cp1, 0x1.555555555551ap0, 0x1.555555554fe4bp-1, 0x1.111111111fdcdp-2, 0x1.6c16c185f34c4p-4,
     0x1.a01a01545ba4fp-6, 0x1.a01995f303408p-8, 0x1.71dec889d2a2dp-10, 0x1.28b0c41283e0ep-12, 0x1.ae11094c536fcp-15}};

/// log((2 + t) / (2 - t)) = t + t^3 P(t^2), for a ratio from sqrt(1/2) to sqrt(2).
/// The errors are below 2^-30 and 2^-59.
inline constexpr Table<3, 7> log_odd{
    {0x1.55557ap-4, 0x1.995ed6p-7, 0x1.31e096p-9},
    {0x1.5555555555592p-4, 0x1.999999997ff2bp-7, 0x1.24924941e0829p-9, 0x1.c71c5214811cdp-12, 0x1.74663d04574f6p-14,
     0x1.39a1e2daf37a5p-16, 0x1.2f041b8e6ae61p-18}};

/// The same, to some ten bits more.
/// The errors are below 2^-37 and 2^-73.
inline constexpr Table<4, 9> log_precise{
    {0x1.555554p-4, 0x1.999a7ap-7, 0x1.2438f4p-9, 0x1.e2f2ep-12},
    {0x1.5555555555555p-4, 0x1.999999999998ep-7, 0x1.24924924939bep-9, 0x1.c71c71c4be5b1p-12, 0x1.745d187858611p-14,
     0x1.3b1353bafcf5p-16, 0x1.112297834fe8dp-18, 0x1.ddf1ba2993ef7p-21, 0x1.ecf17c5458b63p-23}};

/// What its first coefficients lack.
inline constexpr Table<1, 1> log_precise_low{{0x1.fbfc94p-29}, {0x1.59b68b4972936p-58}};

/// As `sin`, to a few bits more.
/// The errors are below 2^-32 and 2^-62.
inline constexpr Table<4, 7> tan_sin{
    {-0x1.555556p-3, 0x1.111162p-7, -0x1.a045f4p-13, 0x1.772dfap-19},
    {-0x1.5555555555555p-3, 0x1.111111111108bp-7, -0x1.a01a01a006d8cp-13, 0x1.71de3a4019c14p-19, -0x1.ae643d44654b8p-26,
     0x1.6114a655cb68dp-33, -0x1.a55ce8e1b15ep-41}};

/// cos(r) = 1 - r^2/2 + r^4 P(r^2), likewise.
/// The errors are below 2^-32 and 2^-63.
inline constexpr Table<3, 6> tan_cos{{0x1.55554ap-5, -0x1.6c0c16p-10, 0x1.99df48p-16},
                                     {0x1.555555555554bp-5, -0x1.6c16c16c15018p-10, 0x1.a01a019c8f93fp-16,
                                      -0x1.27e4f7f1edeecp-22, 0x1.1ee9dc1214afdp-29, -0x1.8fa6a8271ddd7p-37}};

/// asin(s) = s + s^3 P(s^2), for |s| up to 1/2.
/// The errors are below 2^-31 and 2^-59.
inline constexpr Table<6, 13> asin{
    {0x1.55554cp-3, 0x1.33389ep-4, 0x1.6caab6p-5, 0x1.04af34p-5, 0x1.d7924cp-7, 0x1.33d432p-5},
    {0x1.5555555555577p-3, 0x1.333333332e133p-4, 0x1.6db6db721248ep-5, 0x1.f1c71a94ff38ep-6, 0x1.6e8bdedee90d3p-6,
     0x1.1c49f073fdf7ap-6, 0x1.ca1f8b62cc848p-7, 0x1.75859974eff51p-7, 0x1.613c39436c58bp-7, 0x1.e5fa264d9c103p-9,
     0x1.639b1f0dd229bp-6, -0x1.57fbb5e71085p-6, 0x1.0b4636a8aece3p-5}};

/// atan(t) = t + t^3 P(t^2), for |t| up to 1/2.
/// The errors are below 2^-27 and 2^-57.
inline constexpr Table<5, 12> atan{
    {-0x1.555512p-2, 0x1.997b1ep-3, -0x1.224ba2p-3, 0x1.a01414p-4, -0x1.a43b1ep-5},
    {-0x1.5555555555516p-2, 0x1.9999999991141p-3, -0x1.249249215ddc5p-3, 0x1.c71c7090e62dp-4, -0x1.745cf4caf248ep-4,
     0x1.3b113dbce92ap-4, -0x1.10f31ef0c6b52p-4, 0x1.dfe9756aba8f9p-5, -0x1.a3985a7da71afp-5, 0x1.56f5a335f9d53p-5,
     -0x1.c17f5a8ab64b7p-6, 0x1.4b835cc8be81bp-7}};

/// sin(pi t) / (pi t) = 1 + t^2 P(t^2), for |t| up to 1/2.
/// The errors are below 2^-35 and 2^-61.
inline constexpr Table<5, 8> sinc{
    {-0x1.a51a66p0, 0x1.9f9cacp-1, -0x1.86a6dep-3, 0x1.abe8e6p-6, -0x1.2539ep-9},
    {-0x1.a51a6625307d3p0, 0x1.9f9cb402bc3f2p-1, -0x1.86a8e4720896p-3, 0x1.ac6805cbdb1e9p-6, -0x1.3381696cdda9dp-9,
     0x1.374695b2f839dp-13, -0x1.d3e335b961a41p-18, 0x1.070f44d7dabd7p-22}};

/// What its first coefficients lack.
inline constexpr Table<2, 2> sinc_low{{-0x1.4014ep-28, 0x1.788858p-26}, {0x1.6726148ec33dcp-54, 0x1.5795523bb1f16p-55}};

/// log(gamma(2 + t)) = t P(t), for |t| up to 1/2.
/// The errors are below 2^-31 and 2^-62.
inline constexpr Table<10, 20> lgamma{
    {0x1.b0ee6p-2, 0x1.4a34ccp-2, -0x1.13dffcp-4, 0x1.5131dep-6, -0x1.e40fd2p-8, 0x1.7b04dcp-9, -0x1.36d574p-10,
     0x1.0716c4p-11, -0x1.0a601ap-12, 0x1.fef18ap-14},
    {0x1.b0ee6072093cep-2,   0x1.4a34cc4a60fa6p-2,  -0x1.13e001a55760ap-4,  0x1.51322ac7d84edp-6,
     -0x1.e404fc218da4cp-8,  0x1.7add6eada794fp-9,  -0x1.38ac5c2d5288cp-10, 0x1.0b36af8e436d3p-11,
     -0x1.d3fd4b62788bcp-13, 0x1.a127ac42a0e75p-14, -0x1.78de9b733c241p-15, 0x1.580ea050ab415p-16,
     -0x1.3cb3ae241721ap-17, 0x1.2580d71f34f9ap-18, -0x1.1277bb82ff851p-19, 0x1.01f1daebf1988p-20,
     -0x1.ce0bee90c701p-22,  0x1.a6efc1a04649bp-23, -0x1.201a7994ba712p-23, 0x1.280b35d182ae5p-24}};

/// What its first coefficients lack.
inline constexpr Table<2, 2> lgamma_low{{0x1.c03758p-28, 0x1.7f6638p-28},
                                        {0x1.71a964d8576c8p-58, 0x1.fa3a496fb14cp-57}};

/// 1 / gamma(2 + t) = 1 + t P(t), on the same range.
/// The errors are below 2^-29 and 2^-60.
inline constexpr Table<8, 15> gamma{
    {-0x1.b0ee62p-2, -0x1.dd6042p-3, 0x1.875b5p-3, -0x1.924398p-6, -0x1.2158dep-6, 0x1.06e28cp-7, -0x1.7b2ad6p-11,
     -0x1.7f3154p-12},
    {-0x1.b0ee6072093cep-2, -0x1.dd603fb6ac123p-3, 0x1.875ac578224fbp-3, -0x1.92449b66f124fp-6, -0x1.2119851174407p-6,
     0x1.06e8179dff9c8p-7, -0x1.a5b350a96d2d9p-11, -0x1.7a5da91874cdp-12, 0x1.315655c6b660dp-13, -0x1.265f5809137e9p-16,
     -0x1.5b7d9525835e5p-19, 0x1.676fbc13af071p-20, -0x1.b9388c2d34617p-23, -0x1.851392e22a276p-30,
     0x1.b1acb886e230ap-28}};

/// What its first coefficients lack.
inline constexpr Table<3, 3> gamma_low{{0x1.298d4p-28, 0x1.e46ed8p-29, 0x1.36a7c4p-28},
                                       {-0x1.8787029aeb4p-59, 0x1.87faa99f8235ap-57, 0x1.3659d59f86f24p-57}};

/// (log(2 pi) - 1) / 2 as a sum of two parts.
inline constexpr Table<2, 2> stirling_constant{{0x1.acfe3ap-2, -0x1.e6d052p-27},
                                               {0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56}};

/// Where the gamma functions change to Stirling's series.
inline constexpr double stirling_start = 0x1p3;

/// log(gamma(z)) = constant + (z - 1/2) (log(z) - 1) + P(1/z^2) / z, from there on.
/// The errors are below 2^-25 and 2^-54.
inline constexpr Table<3, 7> stirling{
    {0x1.555556p-4, -0x1.6c2a0ap-9, 0x1.aa8624p-11},
    {0x1.5555555555555p-4, -0x1.6c16c16c10998p-9, 0x1.a01a015dd70b5p-11, -0x1.3813320be94f3p-11, 0x1.b920e3b8a9fd3p-11,
     -0x1.ee6ccf4c83027p-10, 0x1.4676d12f6444bp-8}};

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
