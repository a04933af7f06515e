#include "numpy/objects.hpp"

namespace bindings::numpy {
namespace {

/// A function's name as a template's argument.
template <std::size_t Size>
struct Name {
  constexpr Name(const char (&given)[Size]) { std::copy_n(given, Size, text); }
  char text[Size]{};
};

template <Name Called>
const np::Function& function() {
  static const np::Function known(Called.text);
  return known;
}

PyObject* operate(const np::Function& operation, PyObject* a, PyObject* b) {
  return guarded([&]() -> nb::object {
    if (!is_operand(a) || !is_operand(b)) return nb::not_implemented();
    return as_result(operation(std::array{Held(a).argument, Held(b).argument}));
  });
}

PyObject* operate_in_place(const np::Function& operation, PyObject* self, PyObject* other) {
  if (object_of(self).is_number) return operate(operation, self, other);
  return guarded([&] {
    const NdArray x = object_of(self).array;
    operation.into(x, std::array{np::Argument(x), Held(other).argument});
    return nb::borrow(self);
  });
}

template <Name Called>
PyObject* unary(PyObject* self) {
  return guarded([&] { return as_result(function<Called>()(std::array{Held(self).argument})); });
}

template <Name Called>
PyObject* binary(PyObject* a, PyObject* b) {
  return operate(function<Called>(), a, b);
}

template <Name Called>
PyObject* in_place(PyObject* self, PyObject* other) {
  return operate_in_place(function<Called>(), self, other);
}

template <binaryfunc Power>
PyObject* power(PyObject* a, PyObject* b, PyObject* modulus) {
  return modulus == Py_None ? Power(a, b) : Py_NewRef(Py_NotImplemented);
}

PyObject* quotient_and_remainder(PyObject* a, PyObject* b) {
  return guarded([&]() -> nb::object {
    nb::object quotient = checked(binary<"floor_divide">(a, b));
    return quotient.is(Py_NotImplemented) ? quotient : nb::make_tuple(quotient, checked(binary<"remainder">(a, b)));
  });
}

PyObject* product(PyObject* a, PyObject* b) {
  return guarded([&] { return is_operand(a) && is_operand(b) ? product_of(a, b) : nb::not_implemented(); });
}

PyObject* product_in_place(PyObject* self, PyObject* other) {
  return guarded([&] {
    const NdArray x = object_of(self).array;
    const NdArray result = np::matmul(x, array_of(other));
    if (!std::ranges::equal(result.shape(), x.shape()))
      throw ib::ValueError("@=: the product has another shape; write a = a @ b");
    if (kind(result.dtype()) > kind(x.dtype()))
      throw ib::TypeError("@=: the product has a wider type; write a = a @ b");
    np::set(x, {}, result);
    return nb::borrow(self);
  });
}

PyObject* compare(PyObject* self, PyObject* other, int how) {
  if ((how == Py_EQ || how == Py_NE) && (other == Py_None || PyUnicode_Check(other))) {
    const NdArray& x = object_of(self).array;
    return guarded([&] { return as_result(np::full(x.shape(), how == Py_NE, ib::bool_, x.device())); });
  }
  return std::array{binary<"less">,      binary<"less_equal">, binary<"equal">,
                    binary<"not_equal">, binary<"greater">,    binary<"greater_equal">}[how](self, other);
}

}  // namespace

nb::object product_of(nb::handle a, nb::handle b) {
  if (is_ndarray(a) && is_ndarray(b)) {
    if (const std::optional<ib::Scalar> total = np::known_dot(current(a), current(b))) return as_scalar(*total);
  }
  return as_result(np::matmul(array_of(a), array_of(b)));
}

std::vector<PyType_Slot> operator_slots() {
  const auto slot = [](int number, auto* code) { return PyType_Slot{number, reinterpret_cast<void*>(code)}; };
  return {slot(Py_nb_add, binary<"add">),
          slot(Py_nb_inplace_add, in_place<"add">),
          slot(Py_nb_subtract, binary<"subtract">),
          slot(Py_nb_inplace_subtract, in_place<"subtract">),
          slot(Py_nb_multiply, binary<"multiply">),
          slot(Py_nb_inplace_multiply, in_place<"multiply">),
          slot(Py_nb_true_divide, binary<"divide">),
          slot(Py_nb_inplace_true_divide, in_place<"divide">),
          slot(Py_nb_floor_divide, binary<"floor_divide">),
          slot(Py_nb_inplace_floor_divide, in_place<"floor_divide">),
          slot(Py_nb_remainder, binary<"remainder">),
          slot(Py_nb_inplace_remainder, in_place<"remainder">),
          slot(Py_nb_power, power<binary<"power">>),
          slot(Py_nb_inplace_power, power<in_place<"power">>),
          slot(Py_nb_and, binary<"bitwise_and">),
          slot(Py_nb_inplace_and, in_place<"bitwise_and">),
          slot(Py_nb_or, binary<"bitwise_or">),
          slot(Py_nb_inplace_or, in_place<"bitwise_or">),
          slot(Py_nb_xor, binary<"bitwise_xor">),
          slot(Py_nb_inplace_xor, in_place<"bitwise_xor">),
          slot(Py_nb_lshift, binary<"left_shift">),
          slot(Py_nb_inplace_lshift, in_place<"left_shift">),
          slot(Py_nb_rshift, binary<"right_shift">),
          slot(Py_nb_inplace_rshift, in_place<"right_shift">),
          slot(Py_nb_matrix_multiply, product),
          slot(Py_nb_inplace_matrix_multiply, product_in_place),
          slot(Py_nb_divmod, quotient_and_remainder),
          slot(Py_nb_negative, unary<"negative">),
          slot(Py_nb_positive, unary<"positive">),
          slot(Py_nb_absolute, unary<"absolute">),
          slot(Py_nb_invert, unary<"invert">),
          slot(Py_tp_richcompare, compare)};
}

}  // namespace bindings::numpy
