// Wherever a function takes a DType, it also takes NumPy's and Python's types, and their names.
#pragma once

#include <optional>

#include <nanobind/nanobind.h>

#include <isobit/dtype.hpp>

namespace bindings {

/// The type that a class, a NumPy dtype or a name stands for, by NumPy's rules. Nothing if isobit has no such type.
std::optional<isobit::DType> read_dtype(nanobind::handle object) noexcept;

}  // namespace bindings

namespace nanobind::detail {

template <>
struct type_caster<isobit::DType> {
  NB_TYPE_CASTER(isobit::DType, const_name<isobit::DType>() + io_name(" | numpy.dtype | type | str", ""))

  bool from_python(handle source, std::uint32_t /*flags*/, [[maybe_unused]] cleanup_list* cleanup) noexcept {
    // With no flags, since an enum would otherwise take any int that is one of its values.
    if (std::int64_t number = 0;
        NB_CALL(enum_from_python)(NB_CTX_C(cleanup), &typeid(isobit::DType), source.ptr(), &number, 0)) {
      value = static_cast<isobit::DType>(number);
      return true;
    }
    const std::optional<isobit::DType> named = bindings::read_dtype(source);
    if (named) value = *named;
    return named.has_value();
  }

  static handle from_cpp(isobit::DType dtype, rv_policy /*policy*/, [[maybe_unused]] cleanup_list* cleanup) noexcept {
    return NB_CALL(enum_from_cpp)(NB_CTX_C(cleanup), &typeid(isobit::DType), static_cast<std::int64_t>(dtype));
  }
};

}  // namespace nanobind::detail
