// Types, devices and settings.
#include <nanobind/stl/filesystem.h>

#include "arguments.hpp"

namespace bindings {
namespace {

void bind_types(nb::module_& module) {
  nb::enum_<ib::DType> types(module, "DType", "The type of an array's elements.");
  for (int number = 0; number <= static_cast<int>(ib::complex128); ++number) {
    const auto dtype = static_cast<ib::DType>(number);
    types.value(std::string(name(dtype)).c_str(), dtype);
    // The stubs need `bool` to mean Python's, so the package adds that name.
    if (dtype != ib::bool_) module.attr(std::string(name(dtype)).c_str()) = nb::cast(dtype);
  }

  types.def("__str__", [](ib::DType dtype) { return name(dtype); });
  types.def("__repr__", [](ib::DType dtype) { return "isobit." + std::string(name(dtype)); });
  // The hash stays that of the name.
  types.def(
      "__eq__",
      [](ib::DType dtype, nb::handle other) {
        ib::DType given{};
        return nb::try_cast(other, given) ? nb::object(nb::bool_(dtype == given)) : nb::not_implemented();
      },
      "other"_a.none(), nb::sig("def __eq__(self, other: object, /) -> _Truth"));
  // By name: Python's enums would store the number, which is no part of the API.
  types.def("__reduce_ex__", [](nb::handle self, nb::handle /*protocol*/) {
    return nb::make_tuple(nb::module_::import_("builtins").attr("getattr"),
                          nb::make_tuple(self.type(), self.attr("name")));
  });
  module.def("_as_dtype", [](ib::DType dtype) { return dtype; });
  types.def_prop_ro("itemsize", ib::itemsize, "The bytes that one element takes.");
  types.def_prop_ro(
      "kind",
      [](ib::DType dtype) {
        return std::array{"bool", "unsigned integer", "signed integer", "real floating",
                          "complex floating"}[static_cast<int>(kind(dtype))];
      },
      "The family, as `isdtype` names it.");

  nb::class_<ib::FloatInfo>(module, "FloatInfo", "The range and precision of a float type.")
      .def("__repr__", fields_text)
      .def_ro("bits", &ib::FloatInfo::bits)
      .def_ro("eps", &ib::FloatInfo::eps)
      .def_ro("max", &ib::FloatInfo::max)
      .def_ro("min", &ib::FloatInfo::min)
      .def_ro("smallest_normal", &ib::FloatInfo::smallest_normal)
      .def_ro("dtype", &ib::FloatInfo::dtype);
  nb::class_<ib::IntegerInfo>(module, "IntegerInfo", "The range of an integer type.")
      .def("__repr__", fields_text)
      .def_ro("bits", &ib::IntegerInfo::bits)
      .def_ro("max", &ib::IntegerInfo::max)
      .def_ro("min", &ib::IntegerInfo::min)
      .def_ro("dtype", &ib::IntegerInfo::dtype);
}

void bind_devices(nb::module_& module) {
  nb::class_<ib::Device>(module, "Device", "A processor with its memory and one in-order queue.")
      .def(nb::init<std::string_view>(), "name"_a, "Opens 'cpu', 'cuda:N', 'opencl:N' or 'interp'.")
      .def_prop_ro("name", &ib::Device::name, "The full name, such as 'cuda:0'.")
      .def_prop_ro(
          "backend", [](const ib::Device& device) { return device.info().backend; },
          "'cpu', 'cuda', 'opencl' or 'interp'.")
      .def_prop_ro(
          "hardware", [](const ib::Device& device) { return device.info().hardware; }, "The processor's name.")
      .def_prop_ro(
          "native_queue",
          [](const ib::Device& device) { return reinterpret_cast<std::uintptr_t>(device.native_queue()); },
          "The address of the CUstream or cl_command_queue; else 0.")
      .def_prop_ro(
          "is_gpu", [](const ib::Device& device) { return device.info().is_gpu; }, "Whether the processor is a GPU.")
      .def_prop_ro(
          "tensor_cores", [](const ib::Device& device) { return device.info().tensor_cores; },
          "Whose arithmetic its 16-bit products have under the standard numerics: 'Hopper', 'Ampere', or '' for none.")
      .def("libraries", &ib::Device::libraries, Unlocked(),
           "Loads the vendor's libraries, and describes each or says why it is missing.")
      .def("supports", &ib::Device::supports, "dtype"_a, "Whether arrays of this type can live here.")
      .def("synchronize", &ib::Device::synchronize, Unlocked(), "Waits until all work that was enqueued here is done.")
      .def("set_memory_limit", &ib::Device::set_memory_limit, "bytes"_a, Unlocked(),
           "Caps what arrays and the pool hold together; 0 lifts the cap.")
      .def("set_pool_limit", &ib::Device::set_pool_limit, "bytes"_a, Unlocked(),
           "Caps the unused memory that is kept for reuse.")
      .def("trim_pool", &ib::Device::trim_pool, Unlocked(), "Hands the unused memory back to the system.")
      .def(
          "__eq__",
          [](const ib::Device& device, const DeviceLike& other) {
            return std::visit([&](const auto& it) { return device == it; }, other);
          },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const ib::Device& device) { return nb::hash(nb::cast(device.name())); })
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::make_tuple(self.attr("name"))); })
      .def("__str__", &ib::Device::name)
      .def("__repr__", [](const ib::Device& device) { return "isobit.Device('" + device.name() + "')"; });
  module.def("devices", ib::devices, Unlocked(), "Opens every usable device of this machine.");
  nb::class_<ib::DeviceStatus>(module, "DeviceStatus", "Whether a device can be used and is the default, and why.")
      .def("__repr__", fields_text)
      .def_ro("name", &ib::DeviceStatus::name)
      .def_ro("is_usable", &ib::DeviceStatus::is_usable)
      .def_ro("is_default", &ib::DeviceStatus::is_default)
      .def_ro("reason", &ib::DeviceStatus::reason);
  module.def("device_statuses", ib::device_statuses, Unlocked(),
             "The status of every device that a driver offers, usable or not.");
  module.def(
      "add_library_folder", [](const std::filesystem::path& folder) { ib::add_library_folder(folder.native()); },
      "folder"_a, "Has CUDA's libraries looked for in this folder, toolkit or site-packages before the system's.");
  module.def("default_device", ib::default_device, Unlocked(),
             "Where new arrays go: ISOBIT_DEVICE, else a GPU, else the CPU.");
  module.def(
      "set_default_device", [](const DeviceLike& device) { ib::set_default_device(device_of(device)); }, "device"_a,
      Unlocked(), "Changes the default device for the whole process.");
}

}  // namespace

std::optional<ib::DType> read_dtype(nb::handle object) noexcept try {
  const nb::object described = nb::module_::import_("numpy").attr("dtype");
  const bool is_text = PyUnicode_Check(object.ptr());
  // NumPy would also take None, and anything that has a `dtype`.
  if (!is_text && !PyType_Check(object.ptr()) && !nb::isinstance(object, described)) return {};
  const auto by_name = [](nb::handle text) -> std::optional<ib::DType> {
    const auto wanted = nb::cast<std::string_view>(text);
    for (int number = 0; number <= static_cast<int>(ib::complex128); ++number) {
      if (name(static_cast<ib::DType>(number)) == wanted) return static_cast<ib::DType>(number);
    }
    return {};
  };
  if (const auto dtype = is_text ? by_name(object) : std::nullopt) return dtype;
  const nb::object found = described(object);
  return nb::cast<bool>(found.attr("isnative")) ? by_name(nb::object(found.attr("name"))) : std::nullopt;
} catch (const std::exception&) {
  return {};
}

void bind_control(nb::module_& module) {
  bind_types(module);
  bind_devices(module);
  nb::class_<ib::Stats>(module, "Stats",
                        "Counts of the work done since the process started, and of the memory held now.")
      .def("__repr__", fields_text)
      .def_ro("compiles", &ib::Stats::compiles)
      .def_ro("disk_hits", &ib::Stats::disk_hits)
      .def_ro("launches", &ib::Stats::launches)
      .def_ro("interpreted", &ib::Stats::interpreted)
      .def_ro("bytes_in_use", &ib::Stats::bytes_in_use)
      .def_ro("peak_bytes", &ib::Stats::peak_bytes)
      .def_ro("pooled_bytes", &ib::Stats::pooled_bytes)
      .def_ro("graph_launches", &ib::Stats::graph_launches);
  module.def(
      "stats", [](const DeviceOption& device) { return device ? ib::stats(device_of(*device)) : ib::stats(); },
      "device"_a = nb::none(), Unlocked(), "The counts of one device, or of all that are open.");
  module.def("reset_peak_bytes", ib::reset_peak_bytes, Unlocked(),
             "Lowers every device's peak_bytes to its bytes_in_use.");
  module.def("thread_count", ib::thread_count, "The threads that 'cpu' computes on.");
  module.def("set_thread_count", ib::set_thread_count, "count"_a, Unlocked(),
             "Sets the threads that 'cpu' computes on.");

  nb::class_<ib::CacheInfo>(module, "CacheInfo", "The state of the disk cache of compiled kernels.")
      .def("__repr__", fields_text)
      .def_prop_ro("directory",
                   [](const ib::CacheInfo& info) {
                     return info.directory.empty() ? std::nullopt
                                                   : std::optional<std::filesystem::path>(info.directory);
                   })
      .def_ro("entries", &ib::CacheInfo::entries)
      .def_ro("bytes", &ib::CacheInfo::bytes)
      .def_ro("limit_bytes", &ib::CacheInfo::limit_bytes);
  module.def("cache_info", ib::cache_info, Unlocked(), "Looks at the disk cache.");
  module.def("clear_cache", ib::clear_cache, Unlocked(),
             "Removes every kernel from the disk cache, and no other file.");

  numerics_blocks = PyContextVar_New("isobit.numerics", nullptr);
  module.def(
      "_numerics_blocks", [] { return nb::borrow(numerics_blocks); }, nb::sig("def _numerics_blocks() -> typing.Any"));
  module.def("_numerics_number", [](std::string_view mode) { return static_cast<int>(ib::parse_numerics(mode)); });
  module.def(
      "current_numerics", [] { return name(ib::current_numerics()); }, InContext(),
      "The mode of this thread or asyncio task: 'standard', 'reproducible', 'fast' or 'hopper'.");
  module.def(
      "set_default_numerics", [](std::string_view mode) { ib::set_default_numerics(ib::parse_numerics(mode)); },
      "mode"_a, "Sets the mode of all threads and tasks, outside their `numerics` blocks.");
  module.def("_version", ib::version);
}

}  // namespace bindings
