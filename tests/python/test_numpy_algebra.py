"""`linalg` and `fft` of isobit.numpy, against NumPy's."""

import isobit as ib
import isobit.numpy as inp
import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("on_interpreter")

_rng = np.random.default_rng(0)
DATA = {
    "a": _rng.normal(size=(3, 3)),
    "s": _rng.normal(size=(2, 3, 3)),
    "t": _rng.normal(size=(5, 3)),
    "v": _rng.normal(size=3),
    "c": _rng.normal(size=(3, 3)) + 1j * _rng.normal(size=(3, 3)),
    "i": np.array([[2, 1], [1, 3]], "int8"),
    "z": np.ones((2, 2)),
}

LINALG = """
solve(a, v); solve(s, a); solve(i, [1, 2]); solve(a.astype('f4'), i[0, [0, 1, 1]]); solve(z, z); solve(t, v)
solve(a, t); inv(s); inv(i); inv(z); inv(v); inv(a[:0, :0]); inv(a.astype('f2')); det(s); det(i); det(z); slogdet(c)
slogdet(z); cholesky(a @ a.T); cholesky(i, upper=True); cholesky(-i); qr(t); qr(t, 'complete'); qr(t, 'r')
qr(t, 'spam'); eigvalsh(c); eigvalsh(c, 'U'); eigh(i); eigh(a, 'X'); eig(i); eigvals(a); eigvals([[0, -1], [1, 0]])
eigvals(a * np.nan); svd(t, False); svd(t, compute_uv=False); svd(c, compute_uv=False, hermitian=True); svdvals(s)
svd(a * np.nan); matrix_rank(z); matrix_rank(s, 1.0); matrix_rank(t, rtol=0.5); matrix_rank(v)
matrix_rank(s, [0.1, 9]); pinv(t); pinv(z); pinv(s, [0.5, 0.1]); pinv(t, rtol=0.5); lstsq(t, t[:, 0] ** 2)
lstsq(t, t ** 2, -1); lstsq(t.T, v); lstsq(z, [1, 2]); lstsq(t, v); matrix_power(i, 3); matrix_power(i, -2)
matrix_power(a > 0, 5); matrix_power(s, 0); matrix_power(t, 2); matrix_power(a, 1.5)
tensorinv(t[:4, :1].reshape(2, 2, 1) + np.eye(4).reshape(2, 2, 4)); tensorsolve(a[:, None], v); tensorsolve(t, v)
norm(v); norm(v * 0); norm(s); norm(c); norm(i); norm(v, 1); norm(v, -np.inf); norm(v, 0); norm(v, 'fro'); norm(3)
norm(t, axis=1, keepdims=True); norm(v, keepdims=True); norm(t, 2); norm(t, 'nuc'); norm(s, np.inf, (2, 0), True)
norm(t, 3); norm(s, 1); vector_norm(s, axis=(0, 2), ord=3); matrix_norm(s, ord=-1); cond(t); cond(s, -2)
cond(s, 'fro'); cond(z, 1); cond(z * 0); multi_dot([v, t.T, t, a, v]); multi_dot([t, a, a]); multi_dot([v, v])
multi_dot([a]); multi_dot([a, v, a]); outer(v, t[:, 0]); outer(a, v); cross(s, v); cross(i, i); trace(s, offset=1)
diagonal(s); matrix_transpose(s); vecdot(c, v); matmul(s, v); tensordot(s, a, axes=1)
"""

FFT = """
fft(t); fft(t, 8, 0, 'ortho'); fft(i); fft(v.astype('f4')); fft(v.astype('f2')); ifft(c, 2, norm='forward')
fft([1, 2, 3]); rfft(t, axis=0); rfft(c); irfft(c); irfft(v, 5); hfft(v); ihfft(t); fft(v, 0); fft(v, axis=1)
fft(v, norm='spam'); fft(v[:0]); fft(c, out=c * 0); fft2(s); ifft2(c, (2, 4)); fftn(s); ifftn(s, (4, -1), (0, 1))
fftn(a, axes=(0, 0)); fftn(c, axes=()); rfft2(t); irfft2(c, (3, 5)); rfftn(s, axes=(2, 0)); irfftn(s); fft2(v)
fftn(s, (2,), (0, 1)); fftfreq(5); rfftfreq(8, 0.1); fftfreq(2.5); fftshift(t); ifftshift(t, 0)
fftshift([1, 2, 3], (0,))
"""


def assert_same(found, expected, but_for_signs):
    if isinstance(expected, tuple):
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, but_for_signs)
        return
    assert type(found) is (inp.ndarray if isinstance(expected, np.ndarray) else type(expected))
    found, expected = (np.abs(np.asarray(it)) if but_for_signs else np.asarray(it) for it in (found, expected))
    error = 1000 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    assert_allclose(found, expected, error, error, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        f"{module}.{call.strip()}"
        for module, calls in (("linalg", LINALG), ("fft", FFT))
        for call in calls.strip().replace("\n", ";").split(";")
    ],
)
def test_against_numpy(call):
    own = {"np": inp, **{name: inp.array(x) for name, x in DATA.items()}}
    try:
        expected = eval("np." + call, {"np": np, **DATA})
    except (ValueError, TypeError, IndexError) as error:
        with pytest.raises(type(error)):
            eval("np." + call, own)
        return
    assert_same(eval("np." + call, own), expected, call.startswith(("linalg.svd(", "linalg.eigh(", "linalg.eig(")))


def test_every_name_is_there():
    assert sorted(inp.linalg.__all__) == sorted(np.linalg.__all__)
    assert sorted(inp.fft.__all__) == sorted(np.fft.__all__)
    assert inp.linalg.LinAlgError is np.linalg.LinAlgError


def test_under_transforms():
    a, v, s = (inp.array(DATA[it]) for it in "avs")
    assert_allclose(ib.grad(inp.linalg.norm)(v), DATA["v"] / np.linalg.norm(DATA["v"]))
    assert_allclose(ib.grad(lambda b: inp.linalg.solve(a, b).sum())(v), np.linalg.inv(DATA["a"]).sum(0))
    assert_allclose(ib.vmap(inp.linalg.inv)(s), np.linalg.inv(DATA["s"]))
