"""The universal functions of isobit.numpy, their keywords and their methods, against NumPy's."""

import itertools
import pickle

import isobit as ib
import isobit.numpy as inp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

pytestmark = [pytest.mark.usefixtures("on_interpreter"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

NAMES = sorted(it for it in dir(np) if isinstance(getattr(np, it), np.ufunc) and it != "isnat")
ELEMENTWISE = [it for it in NAMES if getattr(np, it).__name__ == it and not getattr(np, it).signature]
BINARY = [it for it in ELEMENTWISE if getattr(np, it).nin == 2 and getattr(np, it).nout == 1]


def sample(dtype, shape, seed=0):
    rng = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind in "fc":
        return (rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind == "c" else 0)).astype(dtype) * 2
    return rng.integers(0, 2 if kind == "b" else 5, shape).astype(dtype)


def ours(x):
    return inp.array(x) if isinstance(x, np.ndarray) else tuple(map(ours, x)) if isinstance(x, tuple) else x


def assert_same(found, expected):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
        return
    if expected is None:
        assert found is None
        return
    assert type(found) is (inp.ndarray if isinstance(expected, np.ndarray) else type(expected))
    error = 30 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    assert_allclose(np.asarray(found), expected, error, error, strict=True)


def check(call, *operands):
    """`call(module, *operands)` gives NumPy's result, or fails in NumPy's way."""
    own = ours(operands)
    try:
        expected = call(np, *operands)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        with pytest.raises(
            next(it for it in (TypeError, ValueError, IndexError, OverflowError) if isinstance(error, it))
        ):
            call(inp, *own)
        return
    assert_same(call(inp, *own), expected)


def test_all_of_numpys_are_there():
    for name in NAMES:
        own, theirs = getattr(inp, name), getattr(np, name)
        assert isinstance(own, inp.ufunc) and pickle.loads(pickle.dumps(own)) is own
        for field in "__name__", "nin", "nout", "nargs", "identity", "signature":
            assert getattr(own, field) == getattr(theirs, field), (name, field)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_values_and_types(name):
    def call(module, *operands):
        return getattr(module, name)(*operands)

    arrays = [sample(it, 5, i) for i, it in enumerate(["?", "u1", "i2", "i8", "f2", "f4", "f8", "c16"])]
    if name == "reciprocal":  # NumPy's integer 1 / 0 depends on the processor.
        arrays = [np.where(it == 0, it.dtype.type(1), it) for it in arrays]
    if getattr(np, name).nin == 1:
        cases = [(it,) for it in (*arrays, 2, 0.5, np.float32(0.5), [1, 2])]
    else:
        cases = [*((it, it[::-1]) for it in arrays), *itertools.product(arrays[1:6:4], (arrays[2], 2, 0.5)), (3, 2)]
    for operands in cases:
        check(call, *operands)


@pytest.mark.parametrize("name", ["fmin", "fmax", "heaviside", "modf", "frexp", "fabs", "float_power"])
def test_special_values(name):
    x = np.array([0.0, -0.0, 1.5, -2, np.inf, -np.inf, np.nan])
    check(lambda m, x: getattr(m, name)(*(x[:, None], x)[: getattr(m, name).nin]), x)


KEYWORDS = """
m.add(x, 1, y), y
m.add(1, 2, out=y), y
m.multiply(x, x, out=(y,), where=x > 0), y
m.sqrt(i, out=y, where=[True, False, True, True])
m.add(x, x, out=i)
m.add(x, x, out=i, casting='unsafe')
m.add(x, x, out=y[0])
m.add(i, i, dtype='f4')
m.add(x, x, dtype=int)
m.add(x, 1.5, dtype='i2', casting='unsafe')
m.add(x, i, casting='no')
m.add(i, 300, dtype='i1')
m.divide(i, 3, signature='ff->f')
m.less(x, i, out=y)
m.add(x, 1, where=i, out=y)
m.add(x, 1, y, out=y)
m.add(x)
m.add(x, 1, spam=1)
m.add(x[:, 1:], x[:, :-1], out=x[:, 1:]), x
m.divmod(i, 2, i), i
m.modf(x, out=(None, y)), y
m.asarray(m.add(x, 1, order='F').strides)
m.matmul(x, y.T, out=m.zeros((3, 3)))
m.matmul(i, i.T, dtype='f4')
m.vecdot(x * 1j, y)
m.vecdot(i, i, axis=0, keepdims=True)
m.vecdot(i[0] > 0, i[1] > 1)
m.vecdot(x, y[:, :1])
m.subtract.outer(i, x[0])
m.divmod.outer([7, 9], [2, 4])
m.add.outer(1, 2)
m.add.reduce(x, None)
m.add.reduce(i.astype('i1'), 1, keepdims=True)
m.add.reduce(i, dtype='i1', initial=100)
m.add.reduce(x, 0, None, y[0]), y
m.add.reduce(x, 2)
m.add.reduce(3.0)
m.multiply.reduce(x, (0, 1), where=i > 0)
m.maximum.reduce(x, where=i > 2, initial=-1)
m.maximum.reduce(x, where=i > 2)
m.maximum.reduce(x[:0])
m.maximum.reduce(x[:, :0])
m.bitwise_and.reduce(i[:0].astype('u1'))
m.bitwise_or.reduce(i, None, where=x > 0)
m.subtract.reduce(x, initial=9, where=i > 0)
m.subtract.reduce(x, None)
m.add.reduce(x, ())
m.sin.reduce(x)
m.add.accumulate(x, out=y), y
m.add.accumulate(x, None)
m.gcd.accumulate(i[:0])
m.add.reduceat(x, [0, 4], 1)
m.add.reduceat(x, [], 1)
m.add.reduceat(m.arange(99.0), [0, *range(80, 99)])
m.add.at(i[0], [1, 1, 0, -1, 1], 2), m.add.at(x, (i % 3, i % 4), 0.5), i, x
"""


@pytest.mark.parametrize("expression", KEYWORDS.strip().splitlines())
def test_keywords(expression):
    operands = sample("f8", (3, 4)), sample("f8", (3, 4), 1), sample("i8", (3, 4))
    check(eval(f"lambda m, x, y, i: ({expression})"), *operands)


@pytest.mark.skipif(not hasattr(np, "matvec"), reason="NumPy 2.1 lacks them")
def test_products_with_vectors():
    check(lambda m, a, v: (m.matvec(a, v), m.vecmat(v, a)), sample("c16", (2, 1, 3, 3)), sample("c16", (4, 3)))


@pytest.mark.parametrize("name", [it for it in BINARY if it not in ("power", "float_power", "ldexp")])
def test_methods(name):
    for dtype in "?", "i2", "f8":
        x = sample(dtype, (2, 7))
        check(lambda m, x: getattr(m, name).reduce(x, 1), x)
        check(lambda m, x: getattr(m, name).accumulate(x, 1), x)
        check(lambda m, x: getattr(m, name).reduceat(x, [0, 6, 2, 2, 3], 1), x)


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "maximum", "bitwise_xor", "floor_divide", "logical_or", "negative"]
)
def test_at_applies_each_mention(name):
    def call(module, x, index, other):
        function = getattr(module, name)
        function.at(x[1:], index, *[other][: function.nin - 1])
        return x

    rows, columns = np.array([0, 2, -1, 0, 0]), np.array([1, 1, 1, 3, 1])
    for dtype in "i2", "f8":
        for index, other in [(rows, 2), ((rows, columns), columns + 0.5), ((1, slice(2)), 3), (rows + 1, 1), ([], 1)]:
            check(call, sample(dtype, (4, 4)) + 3, index, other)


def test_scalars_follow_an_array_to_its_device():
    x = inp.asarray([12, 18], device="cpu")
    assert (inp.gcd(8, x).device, inp.gcd.reduce(x), inp.fmax([0.5, 20], x).tolist()) == ("cpu", 6, [12, 20])


def test_numpys_own_ufuncs_run_ours():
    real = sample("f8", 3)
    x = inp.array(real)
    for found, expected in [
        (real + x, real + real),
        (np.float64(2) * x, 2 * real),
        (np.exp(x), np.exp(real)),
        (real @ x, real @ real),
        (np.maximum.reduce(x), real.max()),
    ]:
        assert_same(found, expected)
    total = before = np.ones(3)
    total += x
    np.add.at(total, [0, 0], x[:2])
    assert total is before
    assert_allclose(total, 1 + real + [real[0] + real[1], 0, 0])
    assert_allclose(ib.grad(lambda v: (real * np.sin(v)).sum())(x), real * np.cos(real))


def test_other_ufuncs_get_real_arrays():
    real = sample("f8", 3)
    x, out = inp.array(real), inp.zeros(3)
    assert_array_equal(special.erf(x), special.erf(real), strict=True)
    assert special.erf(x, out=out) is out
    assert_array_equal(out, special.erf(real))


def test_a_class_with_its_own_ufuncs_takes_over():
    class Own:
        def __array_ufunc__(self, *arguments, **keywords):
            return "own"

    assert np.add(inp.ones(2), Own()) == "own"
