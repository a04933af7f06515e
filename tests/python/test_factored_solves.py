"""Solving with a factorisation that is kept, against SciPy."""

import isobit as ib
import numpy as np
import pytest
import scipy.linalg
from gradients import check_batch, check_gradient
from isobit import linalg
from samples import drawn, near, same, wide


def definite(shape, dtype):
    x = drawn(shape, dtype)
    return x @ x.conj().swapaxes(-1, -2) + shape[-1] * np.eye(shape[-1], dtype=dtype)


@pytest.mark.parametrize("shape", [(3, 20, 20), (1, 70, 70), (2, 4, 7), (2, 7, 4), (2, 1, 1)], ids=str)
def test_lu_factor_gives_scipys_factors_and_pivots(on_device, shape):
    a = drawn(shape, np.float64)
    lu, piv = linalg.lu_factor(ib.asarray(a))
    for i, matrix in enumerate(a):
        expected = scipy.linalg.lu_factor(matrix)
        near(lu[i], expected[0], np.float64, 256)
        same(piv[i], expected[1].astype(np.int32))


@pytest.mark.parametrize("trans", [0, 1, 2])
@pytest.mark.parametrize("shapes", [((5, 5), (5,)), ((2, 1, 6, 6), (3, 6, 2)), ((40, 40), (2, 40, 3))], ids=str)
def test_lu_solve_solves(on_interpreter, shapes, trans):
    a, b = drawn(shapes[0], np.complex128), drawn(shapes[1], np.float64, 1)
    expected = np.linalg.solve([a, a.swapaxes(-1, -2), a.conj().swapaxes(-1, -2)][trans], b)
    near(linalg.lu_solve(linalg.lu_factor(ib.asarray(a)), ib.asarray(b), trans), expected, np.complex128, 512)


@pytest.mark.parametrize("lower", [False, True])
def test_the_factors_may_be_scipys(on_interpreter, lower):
    a, b = definite((6, 6), np.complex128), drawn((6, 2), np.complex128, 1)
    factor, _ = scipy.linalg.cho_factor(a, lower)
    near(linalg.cho_solve((ib.asarray(factor), lower), ib.asarray(b)), np.linalg.solve(a, b), np.complex128, 16)
    half = np.tril(a) if lower else np.triu(a)
    near(
        linalg.cho_solve(linalg.cho_factor(ib.asarray(half), lower), ib.asarray(b)), np.linalg.solve(a, b), a.dtype, 16
    )
    factors = tuple(map(ib.asarray, scipy.linalg.lu_factor(a[::-1])))
    near(linalg.lu_solve(factors, ib.asarray(b)), np.linalg.solve(a[::-1], b), np.complex128, 16)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_factored_solves_have_gradients_and_batches(on_interpreter, dtype):
    b = drawn((2, 4, 3), dtype, 1)
    for function, a in [
        (lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b), drawn((4, 4), dtype)),
        (lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b, 2), drawn((2, 4, 4), dtype)),
        (lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b), definite((4, 4), dtype)),
    ]:
        check_gradient(function, a, b, order=2, tolerance=1e-5)
        check_batch(function, a, b)
    for shape in [(3, 5), (5, 3)]:
        check_gradient(lambda a: linalg.lu(a).L @ (2 + linalg.lu(a).U), drawn(shape, dtype))


@pytest.mark.parametrize("dtype, columns", [(np.float32, 1), (np.float32, 19), (np.complex128, 5)])
def test_a_triangle_is_read_where_it_lies(on_cpu, dtype, columns):
    size = 300
    whole = drawn((2, size + 3, size + 3), dtype) / size + np.eye(size + 3, dtype=dtype)
    stored, b = ib.asarray(whole), drawn((2, size, columns), dtype, 1)
    for view in (
        lambda x: x[:, 3:, 3:],
        lambda x: x[:, :size, :size].mT,
        lambda x: x[:, -2:1:-1, -2:1:-1],
        lambda x: x[1, 3:, 3:],
    ):
        for lower in True, False:
            triangle = (np.tril if lower else np.triu)(np.asarray(view(stored)))
            found = linalg.solve_triangular(view(stored), ib.asarray(b), lower=lower)
            near(found, np.linalg.solve(wide(triangle), wide(b)), dtype, 16)
            # An upper triangle is solved as the lower one that is its reverse, which here lies packed.
            turn = (lambda x, axes: x) if lower else np.flip
            packed = ib.asarray(turn(triangle, (-2, -1))), ib.asarray(turn(b, -2))
            same(found, turn(np.asarray(linalg.solve_triangular(*packed, lower=True)), -2))


def test_a_solve_copies_no_factor(on_cpu):
    plan = ib.explain(linalg.cho_solve((ib.asarray(drawn((50, 50))), True), ib.ones(50)))
    assert "50, 50), as" not in plan and plan.count("solve_triangular") == 2


def test_empty_systems_have_empty_solutions(on_interpreter):
    for shape in [(0, 0), (0, 3, 3)]:
        a = ib.zeros(shape)
        assert linalg.lu_solve(linalg.lu_factor(a), a).shape == linalg.cho_solve(linalg.cho_factor(a), a).shape == shape


def test_unfit_factors_are_named(on_interpreter):
    ones = ib.ones((2, 2))
    with pytest.raises(linalg.LinAlgError, match="lu_solve: the matrix is singular: pivot 1"):
        linalg.lu_solve(linalg.lu_factor(ones), ones).tolist()
    with pytest.raises(linalg.LinAlgError, match="cho_factor: the matrix is not positive definite"):
        linalg.cho_factor(-ones)[0].tolist()
    with pytest.raises(IndexError, match="index 2 is out of range"):
        linalg.lu_solve((ones, ib.asarray([0, 2])), ones).tolist()
    with pytest.raises(ValueError, match=r"lu_solve: the pivots have the shape \(3,\)"):
        linalg.lu_solve((ones, ib.arange(3)), ones)
    with pytest.raises(ValueError, match="lu_solve: trans is 3"):
        linalg.lu_solve(linalg.lu_factor(ones), ones, 3)
