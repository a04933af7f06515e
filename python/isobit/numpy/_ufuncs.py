"""The universal functions, and how NumPy's own reach them when they are given an ndarray of ours."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import _core
from .._core import _numpy as native
from ._base import ArrayLike
from ._foreign import by_ufunc, takes_over
from ._ufunc import ufunc
from ._ufunc_types import cast, typed, values


def _native(name: str, meaning: str) -> ufunc:
    return ufunc(name, native.function(name), meaning)


def _composed(name: str, function: Callable[..., Any], meaning: str) -> ufunc:
    return ufunc(name, typed(name, function), meaning)


def _of_core(name: str, function: Callable[..., _core.Array], meaning: str) -> ufunc:
    return _composed(name, lambda *operands: native.result(function(*values(*operands))), meaning)


def _past_nan(of_reals: Callable[..., _core.Array], passing_nan: ufunc, a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return native.result(of_reals(*values(a, b)))
    if a.dtype.kind != "c":
        return passing_nan(a, b)
    return passing_nan(native.where(isnan(a), b, a), native.where(isnan(b), a, b))


def _scaled(factor: float, x: Any) -> Any:
    if x.dtype == numpy.float16:
        return native.astype(multiply(native.astype(x, numpy.float32), factor), numpy.float16)[()]
    return multiply(x, factor)


def _fraction_and_whole(x: Any) -> tuple[Any, Any]:
    whole = trunc(x)
    return copysign(native.where(isinf(x), 0, subtract(x, whole)), x), whole


def _mantissa_and_exponent(x: Any) -> tuple[Any, ...]:
    return tuple(map(native.result, _core.frexp(native.value(x))))


def _with_axes(function: str, x: ArrayLike, least: int) -> Any:
    x = native.asarray(x)
    if x.ndim < least:
        raise ValueError(f"{function}: an operand has the shape {x.shape}, but needs {least} or more axes")
    return x


def _vecdot(x1: Any, x2: Any, axis: int = -1, keepdims: bool = False) -> Any:
    def vectors(x: Any) -> Any:
        own = normalize_axis_index(axis, _with_axes("vecdot", x, 1).ndim)
        return x if own == x.ndim - 1 else native.transpose(x, (*range(own), *range(own + 1, x.ndim), own))

    a, b = vectors(x1), vectors(x2)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: the vectors have {a.shape[-1]} and {b.shape[-1]} elements")
    found = native.reduce("sum", (conjugate(a) if a.dtype.kind == "c" else a) * b, -1)
    found = native.asarray(cast(found, a.dtype))
    if keepdims:
        place = normalize_axis_index(axis, found.ndim + 1)
        return native.reshape(found, (*found.shape[:place], 1, *found.shape[place:]))
    return found if found.ndim else found[()]


def _matvec(x1: ArrayLike, x2: ArrayLike) -> Any:
    return native.matmul(_with_axes("matvec", x1, 2), _with_axes("matvec", x2, 1)[..., None])[..., 0]


def _vecmat(x1: ArrayLike, x2: ArrayLike) -> Any:
    rows = _with_axes("vecmat", x1, 1)[..., None, :]
    return native.matmul(conjugate(rows) if rows.dtype.kind == "c" else rows, _with_axes("vecmat", x2, 2))[..., 0, :]


add = _native("add", "`x1 + x2`.")
subtract = _native("subtract", "`x1 - x2`.")
multiply = _native("multiply", "`x1 * x2`.")
divide = _native("divide", "`x1 / x2`.")
floor_divide = _native("floor_divide", "`x1 // x2`.")
remainder = _native("remainder", "`x1 % x2`, with the sign of `x2`.")
fmod = _native("fmod", "The remainder with the sign of `x1`.")
power = _native("power", "`x1 ** x2`.")
negative = _native("negative", "`-x`.")
positive = _native("positive", "`+x`.")
absolute = _native("absolute", "The magnitude.")
sign = _native("sign", "-1, 0 or 1; for a complex number, `x / abs(x)`.")
square = _native("square", "`x * x`.")
reciprocal = _native("reciprocal", "`1 / x`, in the type of `x`.")
sqrt = _native("sqrt", "The square root.")
cbrt = _native("cbrt", "The cube root.")
copysign = _native("copysign", "The magnitude of `x1` with the sign of `x2`.")
nextafter = _native("nextafter", "The float after `x1` in the direction of `x2`.")
minimum = _native("minimum", "The lesser value. NaN is passed on.")
maximum = _native("maximum", "The greater value. NaN is passed on.")
floor = _native("floor", "The nearest integer below or at `x`.")
ceil = _native("ceil", "The nearest integer above or at `x`.")
trunc = _native("trunc", "The nearest integer towards zero.")
rint = _native("rint", "The nearest integer, ties to even.")
equal = _native("equal", "`x1 == x2`.")
not_equal = _native("not_equal", "`x1 != x2`.")
less = _native("less", "`x1 < x2`.")
less_equal = _native("less_equal", "`x1 <= x2`.")
greater = _native("greater", "`x1 > x2`.")
greater_equal = _native("greater_equal", "`x1 >= x2`.")
isnan = _native("isnan", "Whether `x` is NaN.")
isinf = _native("isinf", "Whether `x` is infinite.")
isfinite = _native("isfinite", "Whether `x` is neither infinite nor NaN.")
signbit = _native("signbit", "Whether the sign bit is set.")
logical_and = _native("logical_and", "Whether both are nonzero.")
logical_or = _native("logical_or", "Whether either is nonzero.")
logical_xor = _native("logical_xor", "Whether exactly one is nonzero.")
logical_not = _native("logical_not", "Whether `x` is zero.")
bitwise_and = _native("bitwise_and", "`x1 & x2`.")
bitwise_or = _native("bitwise_or", "`x1 | x2`.")
bitwise_xor = _native("bitwise_xor", "`x1 ^ x2`.")
invert = _native("invert", "`~x`.")
left_shift = _native("left_shift", "`x1 << x2`.")
right_shift = _native("right_shift", "`x1 >> x2`.")
conjugate = _native("conjugate", "The complex conjugate.")
exp = _native("exp", "e to the power `x`.")
exp2 = _native("exp2", "2 to the power `x`.")
expm1 = _native("expm1", "`exp(x) - 1`, accurate near 0 too.")
log = _native("log", "The natural logarithm.")
log2 = _native("log2", "The logarithm to base 2.")
log10 = _native("log10", "The logarithm to base 10.")
log1p = _native("log1p", "`log(1 + x)`, accurate near 0 too.")
logaddexp = _native("logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow.")
hypot = _native("hypot", "`sqrt(x1 ** 2 + x2 ** 2)`, with no overflow.")
sin = _native("sin", "The sine.")
cos = _native("cos", "The cosine.")
tan = _native("tan", "The tangent.")
arcsin = _native("arcsin", "The inverse sine.")
arccos = _native("arccos", "The inverse cosine.")
arctan = _native("arctan", "The inverse tangent.")
arctan2 = _native("arctan2", "The angle of the point (`x2`, `x1`).")
sinh = _native("sinh", "The hyperbolic sine.")
cosh = _native("cosh", "The hyperbolic cosine.")
tanh = _native("tanh", "The hyperbolic tangent.")
arcsinh = _native("arcsinh", "The inverse hyperbolic sine.")
arccosh = _native("arccosh", "The inverse hyperbolic cosine.")
arctanh = _native("arctanh", "The inverse hyperbolic tangent.")

gcd = _of_core("gcd", _core.gcd, "The greatest common divisor.")
lcm = _of_core("lcm", _core.lcm, "The least common multiple.")
bitwise_count = _of_core("bitwise_count", _core.bitwise_count, "How many bits of the magnitude are set.")
ldexp = _of_core("ldexp", _core.ldexp, "`x1 * 2 ** x2`.")
spacing = _of_core("spacing", _core.spacing, "The step to the next float that is further from 0.")
heaviside = _of_core("heaviside", _core.heaviside, "0 where `x1` is negative, 1 where it is positive, and else `x2`.")
logaddexp2 = _of_core("logaddexp2", _core.logaddexp2, "`log2(2 ** x1 + 2 ** x2)`, with no overflow.")

fmin = _composed("fmin", partial(_past_nan, _core.fmin, minimum), "The lesser value; NaN only if both are.")
fmax = _composed("fmax", partial(_past_nan, _core.fmax, maximum), "The greater value; NaN only if both are.")
fabs = _composed("fabs", absolute._plain, "The magnitude of a real number, as a float.")
float_power = _composed("float_power", power._plain, "`x1 ** x2`, in float64 or complex128.")
deg2rad = _composed("deg2rad", partial(_scaled, math.pi / 180), "Degrees as radians.")
radians = _composed("radians", partial(_scaled, math.pi / 180), "Degrees as radians.")
rad2deg = _composed("rad2deg", partial(_scaled, 180 / math.pi), "Radians as degrees.")
degrees = _composed("degrees", partial(_scaled, 180 / math.pi), "Radians as degrees.")
divmod = _composed("divmod", lambda a, b: (floor_divide(a, b), remainder(a, b)), "`x1 // x2` and `x1 % x2`.")
modf = _composed("modf", _fraction_and_whole, "The fractional and the whole part, each with the sign of `x`.")
frexp = _composed("frexp", _mantissa_and_exponent, "The mantissa, from 0.5 to below 1 in size, and the exponent.")

matmul = ufunc("matmul", native.matmul, "`x1 @ x2`.", "(n?,k),(k,m?)->(n?,m?)")
vecdot = ufunc("vecdot", typed("vecdot", _vecdot), "The sum of `conj(x1) * x2` along an axis.", "(n),(n)->()")
matvec = ufunc("matvec", _matvec, "Each matrix times its vector.", "(m,n),(n)->(m)")
vecmat = ufunc("vecmat", _vecmat, "Each vector's conjugate times its matrix.", "(n),(n,m)->(m)")

abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = invert
bitwise_not = invert
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
conj = conjugate
mod = remainder
pow = power
true_divide = divide


_BY_NUMPYS = {
    getattr(numpy, it.__name__): it
    for it in list(globals().values())
    if type(it) is ufunc and hasattr(numpy, it.__name__)
}


def _array_ufunc(self: Any, function: numpy.ufunc, method: str, /, *inputs: Any, **keywords: Any) -> Any:
    ours = _BY_NUMPYS.get(function)
    # A ufunc that is not ours, such as one of SciPy's, was asked for by name.
    if ours is None or takes_over(inputs[0]) or takes_over(inputs[-1]):
        return by_ufunc(function, method, inputs, keywords)
    if keywords or method != "__call__":
        return getattr(ours, method)(*inputs, **keywords)
    return ours._plain(*inputs)


native.take_ufuncs({theirs: ours._plain for theirs, ours in _BY_NUMPYS.items()}, _array_ufunc)
