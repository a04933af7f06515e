// The raw steps of moving and sharing memory. isobit/_exchange.py and _protocols.py speak the protocols around them.
#include <pthread.h>

#include <mutex>
#include <unordered_set>

#include "assignment.hpp"
#include "dlpack.hpp"

namespace bindings {
namespace {

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* pointer_at(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

std::uint8_t type_code(ib::DType dtype) {
  return dtype == ib::bfloat16 ? 4 : std::array<std::uint8_t, 5>{6, 1, 0, 2, 5}[static_cast<int>(kind(dtype))];
}

ib::DType dtype_in(const dlpack::Tensor& tensor) {
  for (int number = 0; number <= static_cast<int>(ib::complex128); ++number) {
    const auto dtype = static_cast<ib::DType>(number);
    if (type_code(dtype) == tensor.code && 8 * itemsize(dtype) == tensor.bits && tensor.lanes == 1) return dtype;
  }
  throw nb::buffer_error(("from_dlpack: isobit has no type of code " + std::to_string(tensor.code) + " with " +
                          std::to_string(tensor.bits) + " bits")
                             .c_str());
}

/// Runs a release, on whichever thread, with the GIL that it may need. Once Python is ending there is nobody to tell.
std::function<void()> with_gil(std::function<void()> release) {
  return [release = std::move(release)] {
    if (Py_IsInitialized() == 0) return;
    const WithGil held;
    const nb::error_scope kept;
    release();
  };
}

/// The exports whose deleters have not run, by number, as an address may be used again.
///
/// A consumer that takes a capsule should rename it. PyTorch calls the deleter of a tensor that it refuses but leaves
/// the name, so the capsule's destructor cannot go by that alone.
class LiveExports {
 public:
  static LiveExports& get() {
    static auto* const exports = [] {
      const auto unlock = [] { get().mutex_.unlock(); };
      auto* const made = new LiveExports;
      pthread_atfork([] { get().mutex_.lock(); }, unlock, unlock);
      return made;
    }();
    return *exports;
  }

  std::uintptr_t add() {
    const std::lock_guard lock(mutex_);
    return *numbers_.insert(++last_).first;
  }
  void remove(std::uintptr_t number) {
    const std::lock_guard lock(mutex_);
    numbers_.erase(number);
  }
  bool contains(std::uintptr_t number) {
    const std::lock_guard lock(mutex_);
    return numbers_.contains(number);
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::uintptr_t> numbers_;
  std::uintptr_t last_ = 0;
};

template <class Managed>
nb::object capsule_for(const ib::Array& x, ib::Loan loan, std::pair<int, int> place, std::uint64_t flags) {
  struct Export {
    Managed managed;
    ib::Shape shape;
    ib::Loan loan;
    std::uintptr_t number = 0;
  };
  auto made = std::make_unique<Export>(Export{{}, x.shape(), std::move(loan)});
  for (std::int64_t& stride : made->loan.strides) stride /= static_cast<std::int64_t>(itemsize(x.dtype()));
  // Some consumers ignore `byte_offset`, so it is used only for a cl_mem, which is no address.
  const std::int64_t moved = place.first == dlpack::on_opencl || made->loan.memory == nullptr ? 0 : made->loan.offset;
  made->managed.tensor = {static_cast<const char*>(made->loan.memory) + moved,
                          place.first,
                          place.second,
                          x.ndim(),
                          type_code(x.dtype()),
                          static_cast<std::uint8_t>(8 * itemsize(x.dtype())),
                          1,
                          made->shape.data(),
                          made->loan.strides.data(),
                          static_cast<std::uint64_t>(place.first == dlpack::on_opencl ? made->loan.offset : 0)};
  made->managed.context = made.get();
  made->managed.deleter = [](Managed* self) {
    const std::unique_ptr<Export> done(static_cast<Export*>(self->context));
    LiveExports::get().remove(done->number);
  };
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>)
    std::tie(made->managed.major, made->managed.flags) = std::pair(1, flags);
  PyObject* capsule = PyCapsule_New(&made->managed, Managed::fresh, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::fresh) == 0) return;
    if (!LiveExports::get().contains(reinterpret_cast<std::uintptr_t>(PyCapsule_GetContext(self)))) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::fresh));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  made->number = LiveExports::get().add();
  PyCapsule_SetContext(capsule, pointer_at(made->number));
  std::ignore = made.release();
  return nb::steal(capsule);
}

template <class Managed>
ib::Array borrow_capsule(nb::handle capsule, const ib::Device& device) {
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::fresh));
  if (managed == nullptr) throw nb::python_error();
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    if (managed->major != 1) throw nb::buffer_error("from_dlpack: the capsule is not of DLPack version 1");
  }
  const dlpack::Tensor& tensor = managed->tensor;
  const ib::DType dtype = dtype_in(tensor);
  const ib::Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  ib::BorrowOptions options{.offset = static_cast<std::int64_t>(tensor.byte_offset), .device = device};
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis)
    options.strides.push_back(tensor.strides[axis] * (tensor.bits / 8));
  options.release = with_gil([managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  });
  PyCapsule_SetName(capsule.ptr(), Managed::used);
  return unlocked([&] { return ib::borrow(tensor.data, shape, dtype, options); });
}

}  // namespace

void bind_exchange(nb::module_& module, nb::class_<ib::Array>& array) {
  module.def(
      "_from_host",
      [](std::uintptr_t address, const ib::Shape& shape, ib::DType given, DTypeOption dtype,
         const DeviceOption& device) {
        return ib::from_host(pointer_at(address), shape, given, {dtype, chosen(device)});
      },
      "address"_a, "shape"_a, "given"_a, "dtype"_a.none(), "device"_a.none(), Unlocked(), Creates());
  module.def(
      "_to_host",
      [](const Input& x, std::uintptr_t address, std::size_t bytes) { x.to_host(pointer_at(address), bytes); },
      Unlocked());
  module.def("_borrow", [](nb::handle owner, std::uintptr_t address, const ib::Shape& shape, ib::DType dtype,
                           const ib::Shape& strides, bool big_endian, const DeviceLike& device) {
    ib::BorrowOptions options{.strides = strides, .device = device_of(device), .big_endian = big_endian};
    options.release = with_gil([kept = owner.inc_ref()] { kept.dec_ref(); });
    return unlocked([&] { return ib::borrow(pointer_at(address), shape, dtype, options); });
  });
  module.def("_borrow_capsule", [](nb::handle capsule, const ib::Device& device) {
    const bool versioned = PyCapsule_IsValid(capsule.ptr(), dlpack::Versioned::fresh) != 0;
    return versioned ? borrow_capsule<dlpack::Versioned>(capsule, device)
                     : borrow_capsule<dlpack::Unversioned>(capsule, device);
  });
  module.def(
      "_lend_capsule",
      [](const Input& x, std::pair<int, int> place, std::optional<std::uintptr_t> stream, bool versioned,
         std::optional<bool> copy) {
        ib::Loan loan =
            unlocked([&] { return ib::lend(x, {stream ? std::optional(pointer_at(*stream)) : std::nullopt}); });
        if (loan.copied && copy == false)
          throw nb::buffer_error("copy=False, but a view that runs backwards or repeats elements has to be copied");
        const bool copied = copy == true;
        return versioned ? capsule_for<dlpack::Versioned>(x, std::move(loan), place,
                                                          copied ? dlpack::copied : dlpack::read_only)
                         : capsule_for<dlpack::Unversioned>(x, std::move(loan), place, 0);
      },
      "x"_a, "place"_a, "stream"_a.none(), "versioned"_a, "copy"_a.none());

  const auto delegate = [&](const char* method, const char* function, const char* rest, const auto&... meaning) {
    array.def(
        method,
        [=](nb::handle self, const nb::args& given, const nb::kwargs& named) {
          return nb::module_::import_("isobit._protocols").attr(function)(self, *given, **named);
        },
        nb::sig((std::string("def ") + method + "(self" + rest).c_str()), meaning...);
  };
  delegate("__array__", "to_numpy", ", dtype: typing.Any = None, copy: bool | None = None) -> typing.Any");
  delegate("__array_namespace__", "namespace", ", *, api_version: str | None = None) -> typing.Any");
  delegate("__dlpack__", "to_dlpack",
           ", *, stream: int | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | "
           "None = None, copy: bool | None = None) -> typing.Any");
  delegate("__dlpack_device__", "dlpack_device", ") -> tuple[int, int]");
  delegate("__reduce__", "reduce", ") -> tuple[typing.Any, ...]");
  delegate("__deepcopy__", "deep_copy", ", memo: typing.Any) -> Array");
  delegate("__iter__", "iterate", ") -> typing.Iterator[Array]");
  delegate("__reversed__", "iterate_backwards", ") -> typing.Iterator[Array]");
  delegate("__repr__", "represent", ") -> str");
  delegate("tolist", "to_list", ") -> typing.Any", "The elements as nested lists of Python's numbers.");
  // NumPy's own operators then leave a mixed expression to ours.
  array.attr("__array_priority__") = 100;
}

}  // namespace bindings
