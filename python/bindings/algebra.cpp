// Products, linear algebra and FFTs. isobit/linalg.py names the parts of the results that have several.
#include "arguments.hpp"

namespace bindings {
namespace {

namespace la = ib::linalg;
using Tolerance = std::optional<std::variant<Input, double>>;

la::RankOptions rank_options(const Tolerance& rtol) {
  la::RankOptions options;
  if (rtol) std::visit([&](const auto& given) { options.rtol = given; }, *rtol);
  return options;
}

void bind_products(nb::module_& module, nb::class_<ib::Array>& array) {
  const auto matmul = [](const Input& a, const Input& b) { return ib::matmul(a, b); };
  module.def("matmul", matmul, Unlocked(), "The matrix product over the last two axes. The others broadcast.");
  array.def("__matmul__", matmul, nb::is_operator(), Unlocked());
  array.def(
      "__imatmul__",
      [](ib::Array& self, const Input& b) -> ib::Array& {
        return self = unlocked([&, a = self]() mutable { return ib::detail::update(a, ib::matmul(a, b), "@="); });
      },
      nb::is_operator(), nb::rv_policy::none);
  array.def(
      "__rmatmul__", [](const Input& b, const Input& a) { return ib::matmul(a, b); }, nb::is_operator(), Unlocked());
  module.def(
      "tensordot",
      [](const Input& a, const Input& b, const std::variant<int, std::pair<AxesLike, AxesLike>>& axes) {
        if (const int* count = std::get_if<int>(&axes)) return ib::tensordot(a, b, {*count});
        const auto listed = [](const AxesLike& given) { return axes_of(given).list().value_or(std::vector<int>()); };
        return ib::tensordot(a, b,
                             {.axes = std::pair(listed(std::get<1>(axes).first), listed(std::get<1>(axes).second))});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "axes"_a = 2, Unlocked(),
      "The sum of products over so many axes, or over two lists of them.");
  module.def(
      "vecdot", [](const Input& a, const Input& b, int axis) { return ib::vecdot(a, b, {axis}); }, "x1"_a, "x2"_a,
      nb::kw_only(), "axis"_a = -1, Unlocked(), "The sum of `conj(x1) * x2` along an axis.");
  module.def("_einsum", ib::einsum, Unlocked());
}

void bind_factorisations(nb::module_& module) {
  const auto plain = [&](const char* name, ib::Array (*function)(const ib::Array&), const char* meaning) {
    module.def(
        name, [=](const Input& x) { return function(x); }, Unlocked(), meaning);
  };
  plain("det", la::det, "The determinant.");
  plain("inv", la::inv, "The inverse. A singular matrix is a LinAlgError when the result is read.");
  plain("svdvals", la::svdvals, "The singular values, descending.");
  plain("eigvalsh", la::eigvalsh, "The eigenvalues of a Hermitian matrix, ascending, from its lower triangle.");
  plain("eigvals", la::eigvals, "The complex eigenvalues of a square matrix.");
  module.def(
      "cholesky", [](const Input& x, bool upper) { return la::cholesky(x, {upper}); }, "x"_a, nb::kw_only(),
      "upper"_a = false, Unlocked(),
      "The triangular factor of a positive definite matrix. Only that triangle of `x` is read.");
  module.def(
      "solve", [](const Input& a, const Input& b) { return la::solve(a, b); }, Unlocked(),
      "The `x` for which `a @ x` is `b`. A `b` of one axis is a vector.");
  module.def(
      "solve_triangular",
      [](const Input& a, const Input& b, bool lower, bool unit_diagonal) {
        return la::solve_triangular(a, b, {lower, unit_diagonal});
      },
      "a"_a, "b"_a, nb::kw_only(), "lower"_a = false, "unit_diagonal"_a = false, Unlocked(),
      "`solve` with one triangle of `a`.");
  module.def(
      "matrix_power", [](const Input& x, std::int64_t n) { return la::matrix_power(x, n); }, "x"_a, "n"_a, Unlocked(),
      "`x` multiplied by itself `n` times; its inverse for a negative `n`.");
  const auto by_rank = [&](const char* name, decltype(&la::pinv) function, const char* meaning) {
    module.def(
        name, [=](const Input& x, const Tolerance& rtol) { return function(x, rank_options(rtol)); }, "x"_a,
        nb::kw_only(), "rtol"_a = nb::none(), Unlocked(), meaning);
  };
  by_rank("matrix_rank", la::matrix_rank, "How many singular values are above `rtol` times the greatest.");
  by_rank("pinv", la::pinv, "The Moore-Penrose inverse.");

  const auto two = [](const auto& result) {
    const auto& [first, second] = result;
    return std::tuple(first, second);
  };
  const auto three = [](const auto& result) {
    const auto& [first, second, third] = result;
    return std::tuple(first, second, third);
  };
  module.def(
      "_lu", [=](const Input& x) { return three(la::lu(x)); }, Unlocked());
  module.def(
      "_lu_factor", [=](const Input& x) { return two(la::lu_factor(x)); }, Unlocked());
  module.def(
      "lu_solve",
      [](const std::pair<Input, Input>& factors, const Input& b, int trans) {
        return la::lu_solve({factors.first, factors.second}, b, {trans});
      },
      "lu_and_piv"_a, "b"_a, "trans"_a = 0, Unlocked(),
      "`solve` with the result of `lu_factor`. A `trans` of 1 transposes the matrix, and 2 conjugates it too.");
  module.def(
      "cho_factor", [](const Input& x, bool lower) { return std::pair(la::cho_factor(x, {lower}).c, lower); }, "a"_a,
      "lower"_a = false, Unlocked(),
      "The Cholesky factor from one triangle of a matrix, and `lower`, for `cho_solve`.");
  module.def(
      "cho_solve",
      [](const std::pair<Input, bool>& factor, const Input& b) {
        return la::cho_solve({factor.first, factor.second}, b);
      },
      "c_and_lower"_a, "b"_a, Unlocked(), "`solve` with the result of `cho_factor`.");
  module.def(
      "_slogdet", [=](const Input& x) { return two(la::slogdet(x)); }, Unlocked());
  module.def(
      "_eigh", [=](const Input& x) { return two(la::eigh(x)); }, Unlocked());
  module.def(
      "_eig", [=](const Input& x) { return two(la::eig(x)); }, Unlocked());
  module.def(
      "_svd", [=](const Input& x, bool full) { return three(la::svd(x, {full})); }, Unlocked());
  module.def(
      "_qr",
      [=](const Input& x, std::string_view mode) {
        return two(la::qr(x, {named<la::QrMode>("qr: mode", mode, {"reduced", "complete"})}));
      },
      Unlocked());
  module.def(
      "_lstsq",
      [](const Input& a, const Input& b, const Tolerance& rtol) {
        const la::LstsqResult found = la::lstsq(a, b, {rank_options(rtol).rtol});
        return std::tuple(found.solution, found.residuals, found.rank, found.singular_values);
      },
      "a"_a, "b"_a, "rtol"_a.none(), Unlocked());
}

void bind_norms(nb::module_& module) {
  module.def(
      "vector_norm",
      [](const Input& x, const AxesOption& axis, bool keepdims, double ord) {
        return la::vector_norm(x, {axes_of(axis), keepdims, ord});
      },
      "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, "ord"_a = 2, Unlocked(),
      "`sum(abs(x) ** ord) ** (1 / ord)`.");
  module.def(
      "matrix_norm",
      [](const Input& x, bool keepdims, const std::optional<std::variant<double, std::string>>& given) {
        const std::variant<double, std::string> ord = given.value_or("fro");
        if (const double* number = std::get_if<double>(&ord)) return la::matrix_norm(x, {keepdims, *number});
        return la::matrix_norm(x, {keepdims, named<la::MatrixNorm>("matrix_norm: an ord that is no number",
                                                                   std::get<std::string>(ord), {"fro", "nuc"})});
      },
      "x"_a, nb::kw_only(), "keepdims"_a = false, "ord"_a.none() = "fro", Unlocked(),
      "A norm of each matrix: 'fro', 'nuc', 1, 2, inf, or one of those numbers negated.");
  module.def(
      "diagonal", [](const Input& x, Position offset) { return la::diagonal(x, {offset.value}); }, "x"_a, nb::kw_only(),
      "offset"_a = 0, Unlocked(), "A diagonal of each matrix. Positive offsets lie above the main one.");
  module.def(
      "trace",
      [](const Input& x, Position offset, DTypeOption dtype) {
        return la::trace(x, {offset.value, dtype});
      },
      "x"_a, nb::kw_only(), "offset"_a = 0, "dtype"_a = nb::none(), Unlocked(), "The sum of a diagonal.");
  module.def(
      "outer", [](const Input& a, const Input& b) { return la::outer(a, b); }, Unlocked(),
      "Each element of a vector times each of another.");
  module.def(
      "cross", [](const Input& a, const Input& b, int axis) { return la::cross(a, b, {axis}); }, "x1"_a, "x2"_a,
      nb::kw_only(), "axis"_a = -1, Unlocked(), "The cross product of vectors of three elements.");
}

void bind_fft(nb::module_& module) {
  namespace fft = ib::fft;
  const auto norm_of = [](const char* function, std::string_view text) {
    return named<fft::Norm>(std::string(function) + ": norm", text, {"backward", "ortho", "forward"});
  };
  const auto line = [&](const char* name, decltype(&fft::fft) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& x, std::optional<std::int64_t> n, int axis, std::string_view norm) {
          return function(x, {n, axis, norm_of(name, norm)});
        },
        "x"_a, nb::kw_only(), "n"_a = nb::none(), "axis"_a = -1, "norm"_a = "backward", Unlocked(), meaning);
  };
  line("fft", fft::fft, "The whole spectrum of a real or complex signal of any length.");
  line("ifft", fft::ifft, "The inverse of `fft`.");
  line("rfft", fft::rfft, "The first `n // 2 + 1` frequencies of a real signal.");
  line("irfft", fft::irfft, "The inverse of `rfft`. By default `n` is even.");
  line("hfft", fft::hfft, "The real spectrum of a Hermitian signal, of which `x` is the first half.");
  line("ihfft", fft::ihfft, "The inverse of `hfft`.");
  const auto several = [&](const char* name, decltype(&fft::fftn) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& x, const std::optional<ib::Shape>& s, const AxesOption& axes, std::string_view norm) {
          return function(x, {s, axes_of(axes), norm_of(name, norm)});
        },
        "x"_a, nb::kw_only(), "s"_a = nb::none(), "axes"_a = nb::none(), "norm"_a = "backward", Unlocked(), meaning);
  };
  several("fftn", fft::fftn, "`fft` along several axes.");
  several("ifftn", fft::ifftn, "The inverse of `fftn`.");
  several("rfftn", fft::rfftn, "`rfft` along the last of the axes, and `fft` along the others.");
  several("irfftn", fft::irfftn, "The inverse of `rfftn`.");
  const auto frequencies = [&](const char* name, decltype(&fft::fftfreq) function, const char* meaning) {
    module.def(
        name,
        [=](std::int64_t n, double d, DTypeOption dtype, const DeviceOption& device) {
          return function(n, {d, dtype, chosen(device)});
        },
        "n"_a, nb::kw_only(), "d"_a = 1.0, "dtype"_a = nb::none(), "device"_a = nb::none(), Unlocked(), meaning);
  };
  frequencies("fftfreq", fft::fftfreq, "The frequency of each element of an `fft` of `n` points that are `d` apart.");
  frequencies("rfftfreq", fft::rfftfreq, "The same for `rfft`.");
  const auto shift = [&](const char* name, decltype(&fft::fftshift) function, const char* meaning) {
    module.def(
        name, [=](const Input& x, const AxesOption& axes) { return function(x, {axes_of(axes)}); }, "x"_a,
        nb::kw_only(), "axes"_a = nb::none(), Unlocked(), meaning);
  };
  shift("fftshift", fft::fftshift, "`x` rolled so that the frequency 0 is in the middle.");
  shift("ifftshift", fft::ifftshift, "The inverse of `fftshift`.");
}

}  // namespace

void bind_algebra(nb::module_& package, nb::class_<ib::Array>& array) {
  bind_products(package, array);
  nb::module_ linalg = package.def_submodule("_linalg");
  const nb::exception<ib::LinAlgError> unfit_matrix(linalg, "LinAlgError", PyExc_ValueError);
  bind_factorisations(linalg);
  bind_norms(linalg);
  nb::module_ fft = package.def_submodule("_fft");
  bind_fft(fft);
}

}  // namespace bindings
