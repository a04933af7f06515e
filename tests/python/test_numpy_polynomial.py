"""isobit.numpy.polynomial against NumPy's."""

import isobit.numpy as inp
import numpy
import pytest

pytestmark = pytest.mark.usefixtures("on_interpreter")

CALLS = """
P.polyval(x, [1, 2, 3]); P.polyval(2, [1, 2]); P.polyval([[1, 2]], [3]); P.polyval(x, table); P.polyval([1, 2], table, False)
P.polyfit(x, y, 2); P.polyfit(x, np.stack([y, x], 1), 1, w=y); P.polyfit(x, y, 2, full=True); P.polyvander(table, 2)
P.polyadd([1, 2], [3, -2]); P.polysub([1], [1, 2, 0]); P.polymul([0, 1], [1, 2]); P.polymul([0], [1, 2])
P.polyder([1, 2, 3, 4], 2, 3); P.polyder([1, 2], 3); P.polyder(table, axis=1); P.polyint([0]); P.polyint(table, axis=-1)
P.polyint([1, 2], 2, [3], -1, 2); P.polyroots([6, -5, 1, 0]); P.polyroots([3]); P.polyfromroots([0, 2]); P.polyfromroots([])
P.polyfromroots([1j, -1j]); leggauss(1); leggauss(2); leggauss(21)
p(x); p(2); p(p); p + 1; 1 - p; p * p; np.float64(2) * p; p / 2; p**3; p.deriv(); p.integ(1, 2, 3); p.roots(); p.convert()
p.convert([1, 2], window=[0, 1]); p.linspace(3); p.degree(); p == p.copy(); p == -p; str(p); repr(p); list(p)
Polynomial.fit(x, y, 2); Polynomial.fit(x, y, 2, []); Polynomial.fromroots([1, 2]); Polynomial.fromroots([1, 4], None)
"""


def assert_same(found, expected):
    if isinstance(expected, numpy.polynomial.Polynomial):
        assert_same(*((it.coef, it.domain, it.window) for it in (found, expected)))
    elif isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, str):
        assert found == expected
    else:
        assert isinstance(found, inp.ndarray) == isinstance(expected, numpy.ndarray)
        numpy.testing.assert_allclose(numpy.asarray(found), expected, 1e-11, 1e-13, strict=True)


def names(np):
    x, series = np.arange(6.0), np.polynomial.Polynomial
    given = {"np": np, "P": np.polynomial.polynomial, "leggauss": np.polynomial.legendre.leggauss, "Polynomial": series}
    return given | {"x": x, "y": np.exp(x / 3), "table": x.reshape(3, 2), "p": series([2, -3, 1], [0, 5])}


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_it_gives_numpys_results(call):
    assert_same(eval(call, names(inp)), eval(call, names(numpy)))


@pytest.mark.parametrize(
    "call",
    ["P.polyadd([], [1])", "P.polyder([1], -1)", "P.polyint([1], 1, [1, 2])", "leggauss(0)", "p + Polynomial(1)"],
)
def test_it_refuses_what_numpy_does(call):
    with pytest.raises((TypeError, ValueError)) as expected:
        eval(call, names(numpy))
    with pytest.raises(expected.type):
        eval(call, names(inp))


def test_what_it_lacks_says_so():
    with pytest.raises(AttributeError, match="use NumPy itself"):
        inp.polynomial.Chebyshev  # noqa: B018
