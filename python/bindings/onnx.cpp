#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "assignment.hpp"

namespace bindings {

void bind_onnx(nb::module_& package) {
  namespace onnx = ib::onnx;
  nb::module_ module = package.def_submodule("_onnx");
  nb::class_<onnx::TensorInfo>(module, "TensorInfo", "What a model declares of an input or an output.")
      .def_ro("name", &onnx::TensorInfo::name)
      .def_ro("dtype", &onnx::TensorInfo::dtype)
      .def_ro("shape", &onnx::TensorInfo::shape)
      .def("__repr__", [](nb::handle self) {
        return nb::str("TensorInfo(name={0.name!r}, dtype={0.dtype}, shape={0.shape})").format(self);
      });
  nb::class_<onnx::Model>(module, "Model", "A loaded ONNX model.")
      .def_prop_ro(
          "inputs", [](const onnx::Model& it) { return it.inputs(); }, "What `run` must be given.")
      .def_prop_ro(
          "outputs", [](const onnx::Model& it) { return it.outputs(); }, "What it gives, in the file's order.")
      .def("parameters", &onnx::Model::parameters, Unlocked(), Creates(),
           "The floating initializers, which are the weights.")
      .def(
          "run",
          [](const onnx::Model& it, const ib::NamedArrays& inputs, std::uint64_t seed) {
            return it.run(inputs, {seed});
          },
          "inputs"_a, nb::kw_only(), "seed"_a = 0, Unlocked(),
          "The outputs by their names, on the device of `inputs`. Those may also name parameters, to use in place of "
          "the "
          "stored ones.");
  module.def(
      "load",
      [](const std::filesystem::path& path, const DeviceOption& device) { return onnx::load(path, {chosen(device)}); },
      "path"_a, nb::kw_only(), "device"_a = nb::none(), Unlocked(), "Reads an .onnx file, with its external data.");
  module.def(
      "parse",
      [](const nb::bytes& data, const DeviceOption& device) {
        const std::string_view bytes(data.c_str(), data.size());
        return unlocked([&] { return onnx::parse(bytes, {chosen(device)}); });
      },
      "data"_a, nb::kw_only(), "device"_a = nb::none(),
      "The same, from the bytes of a model that has no external data.");
}

}  // namespace bindings
