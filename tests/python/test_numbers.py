import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def floats(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, 5 * info.smallest_subnormal, info.tiny, 0.3, 1, 7.5, info.max, np.inf, np.nan]
    return np.array([*sizes, *(-np.float64(it) for it in sizes)], dtype)


def integers(dtype):
    info = np.iinfo(dtype)
    drawn = np.random.default_rng(0).integers(info.min, info.max, 8, dtype)
    # Fibonacci's numbers take Euclid's algorithm longest.
    slowest = [1, 2]
    while sum(slowest) <= info.max:
        slowest = [slowest[1], sum(slowest)]
    return np.array([0, 1, 12, 18, info.max, info.min + 1, *slowest, *drawn], dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_functions_of_integers(on_interpreter, dtype):
    x = integers(dtype)
    for name in "gcd", "lcm", "fmin":
        found = getattr(ib, name)(ib.asarray(x[:, None]), ib.asarray(x))
        assert_array_equal(np.asarray(found), getattr(np, name)(x[:, None], x), strict=True)
    assert_array_equal(np.asarray(ib.bitwise_count(ib.asarray(x))), np.bitwise_count(x), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_functions_of_floats(on_interpreter, dtype):
    x, powers = floats(dtype), np.array([-5000, -1074, -150, -24, -1, 0, 3, 30, 270, 2090, 2**40])[:, None]
    own = ib.asarray(x)
    with np.errstate(all="ignore"):
        for name in "fmin", "fmax", "heaviside":
            assert_array_equal(
                np.asarray(getattr(ib, name)(own[:, None], own)), getattr(np, name)(x[:, None], x), strict=True
            )
        assert_array_equal(np.asarray(ib.ldexp(own, ib.asarray(powers))), np.ldexp(x, powers), strict=True)
        for found, expected in zip(ib.frexp(own), np.frexp(x), strict=True):
            assert_array_equal(np.asarray(found), expected, strict=True)
        # NumPy's float16 alone steps towards +inf.
        kept = ~np.signbit(x) | (dtype != "float16")
        assert_array_equal(np.asarray(ib.spacing(own))[kept], np.spacing(x)[kept], strict=True)
        error = 2 * np.finfo(dtype).eps
        assert_allclose(np.asarray(ib.logaddexp2(own[:, None], own)), np.logaddexp2(x[:, None], x), error, error)


def test_each_device_gives_the_same_bits(device):
    def results(where):
        n, x = ib.asarray(integers("int64"), device=where), ib.asarray(floats("float32"), device=where)
        return [ib.lcm(n, n[::-1]) + ib.bitwise_count(n), *ib.frexp(x), ib.logaddexp2(x, ib.fmax(x[::-1], 1))]

    assert ib.digest(results(device)) == ib.digest(results("interp"))


def test_gradients(on_interpreter):
    x = ib.asarray([1.0, 3.0, 0.0])
    for function, expected in [
        (lambda x: ib.logaddexp2(x, 1), [0.5, 0.8, 1 / 3]),
        (lambda x: ib.fmax(x, ib.asarray([np.nan, 4, 0])), [1, 0, 0.5]),
        (lambda x: ib.ldexp(x, 3), [8, 8, 8]),
        (lambda x: ib.heaviside(x, x), [0, 0, 1]),
    ]:
        assert_allclose(ib.grad(lambda x, f=function: f(x).sum())(x), expected, 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("options", [{}, {"rtol": 0.8, "atol": 0}, {"atol": 7, "equal_nan": True}])
def test_isclose_agrees_with_numpy(on_interpreter, dtype, options):
    a = floats(np.finfo(dtype).dtype).astype(dtype)
    wide = a.astype(np.promote_types(dtype, "float32"))
    with np.errstate(all="ignore"):
        expected = np.isclose(wide[:, None], wide, **options)
    assert_array_equal(ib.isclose(ib.asarray(a[:, None]), ib.asarray(a), **options), expected)
    assert ib.allclose(ib.asarray(a), ib.asarray(a), **options) == options.get("equal_nan", False)


def test_isclose_does_not_round_its_operands(on_interpreter):
    x = ib.asarray([2.0**24, np.inf])
    assert ib.isclose(x, 2**24 + 1, rtol=0, atol=0.5).tolist() == [False, False]
    assert ib.isclose(x, ib.asarray(2**24 + 1), rtol=0, atol=1).tolist() == [True, False]
    assert ib.isclose(x, 1e300).tolist() == [False, False]
    with pytest.raises(TypeError, match="allclose: it compares floats"):
        ib.allclose(ib.arange(3), 1)
    with pytest.raises(ValueError, match="isclose: .*(2,).*(3,)"):
        ib.isclose(x, ib.ones(3))


def test_wrong_types_are_refused():
    for call in lambda x: ib.gcd(x, 2), lambda x: ib.ldexp(x, x), ib.bitwise_count, lambda x: ib.frexp(x > 0):
        with pytest.raises(TypeError, match="integer|floats"):
            call(ib.ones(2))
