"""Factorisations, held to LAPACK's test: a residual over the size, the norm and epsilon is below 30."""

import os
import subprocess
import sys

import isobit as ib
import numpy as np
import pytest
from isobit import linalg as la
from samples import FLOATS, drawn, near, same, wide

pytestmark = pytest.mark.usefixtures("on_device")
every_type = pytest.mark.parametrize("dtype", FLOATS)
every_way = pytest.mark.parametrize(
    ("dtype", "numerics"),
    [(dtype, "standard") for dtype in FLOATS] + [(np.float32, "fast"), (np.complex128, "fast")],
)
SQUARES = [(1, 1), (70, 70), (2, 3, 6, 6), (300, 4, 4)]
SHAPES = [*SQUARES, (75, 40), (2, 35, 80)]


def adjoint(a):
    return np.conj(a).mT


def conditioned(shape, dtype, condition, rank=None):
    """Its singular values fall evenly from 1 to 1 / condition, and are 0 after `rank`."""
    u, s, vh = np.linalg.svd(wide(drawn(shape, dtype)), full_matrices=False)
    values = np.geomspace(1, 1 / condition, s.shape[-1])
    values[len(values) if rank is None else rank :] = 0
    return (u * values @ vh).astype(dtype)


def matrices(shapes, dtype, singular=True):
    for shape in shapes:
        yield drawn(shape, dtype)
        yield conditioned(shape, dtype, 0.01 / np.finfo(dtype).eps)
        if singular:
            yield conditioned(shape, dtype, 10, min(shape[-2:]) // 2)


def norm(a):
    return np.linalg.matrix_norm(a, ord=1)


def passes(residual, scale, dtype):
    assert np.all(norm(residual) <= 30 * max(residual.shape[-2:]) * scale * np.finfo(dtype).eps)


def orthonormal(q, dtype):
    passes(adjoint(q) @ q - np.eye(q.shape[-1]), 1, dtype)


@every_way
def test_lu(dtype, numerics):
    for a in matrices(SHAPES, dtype):
        with ib.numerics(numerics):
            order, lower, upper = map(np.asarray, la.lu(ib.asarray(a)))
        passes(a - np.take_along_axis(wide(lower), order[..., None], -2) @ upper, norm(a), dtype)
        assert np.all(np.sort(order) == np.arange(a.shape[-2]))
        assert np.abs(lower).max() <= (np.sqrt(2) if np.iscomplexobj(a) else 1)
        same(lower, np.tril(lower))
        same(upper, np.triu(upper))


@every_way
def test_cholesky_reads_one_triangle(dtype, numerics):
    for shape in SQUARES:
        root = wide(conditioned(shape, dtype, np.sqrt(0.01 / np.finfo(dtype).eps)))
        a = (root @ adjoint(root)).astype(dtype)
        above = np.triu(np.ones(shape, bool), 1)
        with ib.numerics(numerics):
            lower = wide(la.cholesky(ib.asarray(np.where(above, np.nan, a))))
            upper = wide(la.cholesky(ib.asarray(np.where(above.mT, np.nan, a)), upper=True))
        passes(lower @ adjoint(lower) - a, norm(a), dtype)
        passes(adjoint(upper) @ upper - a, norm(a), dtype)
        same(lower, np.tril(lower))


@every_way
def test_solve_and_inverse(dtype, numerics):
    for a in matrices(SQUARES, dtype, singular=False):
        b = drawn((a.shape[-1], 3), dtype, 1)
        with ib.numerics(numerics):
            x, inverse = wide(la.solve(ib.asarray(a), ib.asarray(b))), wide(la.inv(ib.asarray(a)))
        passes(a @ x - b, norm(a) * norm(x), dtype)
        passes(a @ inverse - np.eye(a.shape[-1]), norm(a) * norm(inverse), dtype)


@pytest.mark.parametrize("numerics", ["standard", "fast"])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_triangular_solves(lower, unit, numerics):
    a, b = drawn((45, 45), np.complex64) / 8 + 2 * np.eye(45, dtype=np.float32), drawn((2, 45, 4), np.complex64)
    for given, x in [(a, ib.asarray(a)), (a.T, ib.asarray(a).T)]:
        triangle = wide(np.tril(given) if lower else np.triu(given))
        if unit:
            np.fill_diagonal(triangle, 1)
        for sides in [b, b[0, :, 0]]:
            with ib.numerics(numerics):
                found = la.solve_triangular(x, ib.asarray(sides), lower=lower, unit_diagonal=unit)
            near(found, np.linalg.solve(triangle, sides), np.complex64, 30)


@every_way
@pytest.mark.many_kernels
def test_qr(dtype, numerics):
    for a in matrices([*SHAPES[1:], (600, 70)], dtype):
        for mode, kept in [("reduced", min(a.shape[-2:])), ("complete", a.shape[-2])][: 1 if a.shape[-2] > 500 else 2]:
            with ib.numerics(numerics):
                q, r = map(wide, la.qr(ib.asarray(a), mode=mode))
            passes(q @ r - a, norm(a), dtype)
            same(r, np.triu(r))
            assert q.shape[-1] == kept
            orthonormal(q, dtype)


@pytest.mark.many_kernels
def test_a_large_diagonal_does_not_swallow_its_small_terms():
    # Each of the last pivot's terms is under half of its last place.
    a = np.eye(1537, dtype=np.float32) * 1e5
    a[-1, :-1] = a[:-1, -1] = 15
    pivot = 1e5 - 1536 * 15**2 / 1e5
    np.testing.assert_allclose(float(la.cholesky(ib.asarray(a))[-1, -1]) ** 2, pivot, 3e-7)
    np.testing.assert_allclose(float(la.lu(ib.asarray(a)).U[-1, -1]), pivot, 3e-7)
    sides = np.append(np.full(1536, 15, np.float32), np.float32(1e5))
    np.testing.assert_allclose(
        float(la.solve_triangular(ib.asarray(a), ib.asarray(sides), lower=True)[-1]) * 1e5, pivot, 3e-7
    )


def test_qr_has_lapacks_signs_at_any_scale():
    a = drawn((9, 4))
    a[1:, 0] = 0
    for scales in [1, 1, 1, 1], [1e30, 1e-30, 1e37, 1e-36]:
        x = a * np.float32(scales)
        q, r = map(wide, la.qr(ib.asarray(x)))
        expected = np.linalg.qr(wide(x))
        np.testing.assert_allclose(q, expected.Q, atol=1e-6)
        np.testing.assert_allclose(r / scales, expected.R / scales, atol=2e-6)


@every_type
@pytest.mark.many_kernels
def test_svd(dtype):
    for a in matrices(SHAPES[1:], dtype):
        x, steps = ib.asarray(a), min(a.shape[-2:])
        for full in [False, True]:
            u, s, vh = map(wide, la.svd(x, full_matrices=full))
            passes(u[..., :steps] * s[..., None, :] @ vh[..., :steps, :] - a, norm(a), dtype)
            for columns in [u, adjoint(vh)]:
                assert columns.shape[-1] == (columns.shape[-2] if full else steps)
                orthonormal(columns, dtype)
        near(la.svdvals(x), np.linalg.svdvals(wide(a)), np.finfo(dtype).dtype, 100)


@every_type
def test_eigenproblems(dtype):
    for a in matrices(SQUARES[:3], dtype):
        values, vectors = map(wide, la.eig(ib.asarray(a)))
        passes(a @ vectors - vectors * values[..., None, :], norm(a) * norm(vectors), dtype)
        assert np.allclose(np.linalg.vector_norm(vectors, axis=-2), 1)
        passes((wide(la.eigvals(ib.asarray(a))).sum(-1) - np.linalg.trace(a))[..., None, None], 8 * norm(a), dtype)
        h = a + adjoint(a)
        values, vectors = map(wide, la.eigh(ib.asarray(np.tril(h))))
        passes(h @ vectors - vectors * values[..., None, :], norm(h), dtype)
        orthonormal(vectors, dtype)
        near(la.eigvalsh(ib.asarray(h)), np.linalg.eigvalsh(wide(h)), np.finfo(dtype).dtype, 100)


@every_type
@pytest.mark.many_kernels
def test_least_squares_takes_any_rank(dtype):
    for shape, rank in [((30, 8), 8), ((30, 8), 3), ((8, 30), 5)]:
        a, b = conditioned(shape, dtype, 10, rank), drawn((shape[0], 2), dtype)
        inverse = np.linalg.pinv(wide(a), rtol=1e-4)
        found = la.lstsq(ib.asarray(a), ib.asarray(b))
        near(found.solution, inverse @ b, dtype, 300)
        near(found.residuals, np.sum(np.abs(a @ inverse @ b - b) ** 2, axis=0), np.finfo(dtype).dtype, 300)
        assert int(found.rank) == int(la.matrix_rank(ib.asarray(a))) == rank
        near(la.pinv(ib.asarray(a)), inverse, dtype, 300)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.many_kernels
def test_determinants_powers_and_norms(dtype):
    a = conditioned((9, 5, 5), dtype, 3)
    a[4, 2] = 0
    x, real = ib.asarray(a), np.finfo(dtype).dtype
    near(la.det(x), np.linalg.det(wide(a)), dtype, 30)
    near(la.slogdet(x).sign, np.linalg.slogdet(wide(a)).sign, dtype, 30)
    assert np.allclose(la.slogdet(x).logabsdet, np.linalg.slogdet(wide(a)).logabsdet)
    for n in [0, 1, 6, -3]:
        near(la.matrix_power(x[:4], n), np.linalg.matrix_power(wide(a[:4]), n), dtype, 60)
    for order in ["fro", "nuc", 1, -1, 2, np.inf]:
        near(la.matrix_norm(x, ord=order), np.linalg.matrix_norm(wide(a), ord=order), real, 16)
    for order in [0, 1, 2, 3.5, -np.inf]:
        near(la.vector_norm(x, axis=0, ord=order), np.linalg.vector_norm(wide(a), axis=0, ord=order), real, 16)
    near(la.cross(x[..., :3], x[0, 0, 2:]), np.cross(wide(a[..., :3]), a[0, 0, 2:]), dtype, 8)
    near(la.trace(x, offset=-1), np.linalg.trace(wide(a), offset=-1), dtype, 8)


@pytest.mark.parametrize("numerics", ["standard", "fast"])
def test_an_unfit_matrix_is_named_with_its_pivot(numerics):
    a = np.tile(np.eye(4, dtype=np.float32), (2, 3, 1, 1))
    a[1, 2, 3, 3] = 0
    x = ib.asarray(a)
    with ib.numerics(numerics):
        for result in [la.inv(x), la.solve(x, x[0, 0, 0]) + 1, la.cholesky(x), la.solve_triangular(x, x)]:
            with pytest.raises(la.LinAlgError, match=r"matrix \[1, 2\] of the batch .* pivot 3"):
                np.asarray(result)
        same(la.det(x), np.linalg.det(a))


def test_lapack_gets_no_nan_and_is_not_reproducible():
    x = ib.asarray([[1.0, 2.0], [float("nan"), 3.0]])
    for function in [la.svdvals, la.eigvalsh, la.eigvals, la.pinv]:
        with pytest.raises(la.LinAlgError, match="NaN or infinity"):
            np.asarray(function(x))
    with ib.numerics("reproducible"), pytest.raises(ValueError, match="uses LAPACK"):
        la.svd(x)


def test_empty_matrices():
    for shape in [(0, 0), (0, 3, 3), (2, 0, 0)]:
        a = np.zeros(shape, np.float32)
        for name in ["cholesky", "det", "inv", "svdvals", "eigvalsh", "pinv"]:
            same(getattr(la, name)(ib.asarray(a)), getattr(np.linalg, name)(a))


@pytest.mark.many_kernels
def test_scipy_runs_on_isobit_arrays(device):
    program = """
import isobit as ib, numpy as np, scipy.fft, scipy.stats
a = np.random.default_rng(0).normal(size=(20, 6))
for function in [scipy.fft.rfftn, scipy.stats.skew]:
    found = function(ib.asarray(a))
    assert isinstance(found, ib.Array) and np.allclose(found, function(a))
"""
    settings = {"SCIPY_ARRAY_API": "1", "ISOBIT_DEVICE": device.name}
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 128.0), (np.float64, 2.0**33)])
@pytest.mark.many_kernels
def test_det_overflows_only_if_the_determinant_does(on_device, dtype, size):
    pivots = np.array([size, 1 / size] * 70 + [-3], dtype)
    assert float(ib.linalg.det(ib.asarray(np.diag(pivots)))) == -3
    assert float(ib.linalg.det(ib.asarray(np.diag(np.full(141, -size, dtype))))) == -np.inf


def test_lstsq_keeps_the_small_columns_of_tall_data(on_device):
    a = drawn((100_000, 2)) * np.float32([1, 0.01])
    found = ib.linalg.lstsq(ib.asarray(a), ib.asarray(a @ np.float32([1, 2])))
    assert int(found.rank) == 2
    near(found.solution, [1, 2], np.float32, 1000)
