// What isobit/sparse.py is made of.
#include <nanobind/stl/filesystem.h>

#include "assignment.hpp"

namespace bindings {
namespace {

namespace sp = ib::sparse;

/// The library may keep it for a gradient, and call or drop it with no GIL.
sp::LinearOperator operator_of(nb::callable function) {
  const std::shared_ptr<nb::callable> kept(new nb::callable(std::move(function)), [](nb::callable* it) {
    const WithGil held;
    delete it;
  });
  return [kept](const ib::Array& x) -> ib::Array {
    const WithGil held;
    return nb::cast<Input>((*kept)(x));
  };
}

}  // namespace

void bind_sparse(nb::module_& package) {
  using Matrix = const sp::CsrArray&;
  using Path = std::filesystem::path;
  nb::module_ module = package.def_submodule("_sparse");
  nb::class_<sp::CsrArray>(module, "Matrix")
      .def("data", [](Matrix a) { return a.data(); })
      .def("indices", [](Matrix a) { return a.indices(); })
      .def("indptr", [](Matrix a) { return a.indptr(); })
      .def(
          "row_indices", [](Matrix a) { return a.row_indices(); }, Unlocked())
      .def("shape", [](Matrix a) { return std::pair(a.shape()[0], a.shape()[1]); })
      .def("with_data", [](Matrix a, const Input& data) { return a.with_data(data); })
      .def(
          "to", [](Matrix a, const DeviceLike& device) { return a.to(device_of(device)); }, Unlocked())
      .def("to_dense", sp::to_dense, Unlocked())
      .def("diagonal", sp::diagonal, Unlocked())
      .def("transpose", sp::transpose, Unlocked())
      .def(
          "times", [](Matrix a, const Input& x) { return sp::matmul(a, x); }, Unlocked())
      .def(
          "after", [](Matrix a, const Input& x) { return sp::matmul(x, a); }, Unlocked())
      .def(
          "times_sparse", [](Matrix a, Matrix b) { return sp::matmul(a, b); }, Unlocked())
      .def(
          "multiply", [](Matrix a, const Value& x) { return sp::multiply(a, x.get()); }, Unlocked())
      .def(
          "multiply_sparse", [](Matrix a, Matrix b) { return sp::multiply(a, b); }, Unlocked())
      .def(
          "divide", [](Matrix a, const Value& x) { return sp::divide(a, x.get()); }, Unlocked())
      .def("add", sp::add, Unlocked())
      .def("subtract", sp::subtract, Unlocked())
      .def("sum", sp::sum, "axis"_a.none(), Unlocked());
  module.def(
      "compressed",
      [](const Input& data, const Input& indices, const Input& indptr, const sp::MatrixShape& shape) {
        return sp::CsrArray(data, indices, indptr, shape);
      },
      Unlocked());
  module.def(
      "from_coordinates",
      [](const Input& data, const Input& rows, const Input& columns, const sp::MatrixShape& shape) {
        return sp::from_coordinates(data, rows, columns, shape);
      },
      Unlocked());
  module.def(
      "from_dense", [](const Input& x) { return sp::from_dense(x); }, Unlocked());
  module.def(
      "cg",
      [](nb::handle a, const Input& b, const std::optional<Input>& x0, double rtol, double atol,
         std::optional<std::int64_t> maxiter, const std::optional<nb::callable>& preconditioner) {
        const sp::CgOptions options{array_of(x0), rtol, atol, maxiter,
                                    preconditioner ? operator_of(*preconditioner) : sp::LinearOperator()};
        const auto* matrix = nb::isinstance<sp::CsrArray>(a) ? nb::inst_ptr<sp::CsrArray>(a) : nullptr;
        const sp::LinearOperator times = matrix == nullptr ? operator_of(nb::cast<nb::callable>(a)) : nullptr;
        const sp::CgResult found =
            unlocked([&] { return times ? sp::cg(times, b, options) : sp::cg(*matrix, b, options); });
        return std::pair(found.x, found.info);
      },
      "a"_a, "b"_a, "x0"_a.none(), "rtol"_a, "atol"_a, "maxiter"_a.none(), "preconditioner"_a.none());
  module.def(
      "mmread",
      [](const Path& path, DTypeOption dtype, const DeviceOption& device) {
        return sp::mmread(path, {dtype, chosen(device)});
      },
      "path"_a, "dtype"_a.none(), "device"_a.none(), Unlocked());
  module.def(
      "mmwrite", [](const Path& path, Matrix a) { sp::mmwrite(path, a); }, Unlocked());
}

}  // namespace bindings
