"""The gradients of the factorisations and of what is made of them, against finite differences."""

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from isobit import linalg
from numpy.testing import assert_allclose
from samples import drawn

# The rules are array functions, which have their own tests on every device.
pytestmark = pytest.mark.usefixtures("on_interpreter")


def joined(*arrays):
    return ib.concat([ib.reshape(x, (-1,)) for x in arrays])


def weighted(vectors, others):
    """A sum of the pairs' outer products, which does not depend on their signs or phases."""
    return (vectors * ib.arange(1, others.shape[-2] + 1, dtype=vectors.dtype)) @ others


def svd_parts(x):
    u, s, vh = linalg.svd(x, full_matrices=False)
    return joined(weighted(u, vh), weighted(u, ib.conj(u).mT), weighted(ib.conj(vh).mT, vh), s)


def leading_pair(x):
    u, _, vh = linalg.svd(x)
    return u[..., :1] @ vh[..., :1, :]


def eigh_parts(x):
    values, vectors = linalg.eigh(x[..., :3, :3])
    return joined(values, weighted(vectors, ib.conj(vectors).mT))


FUNCTIONS = {
    "qr": lambda x: joined(*linalg.qr(x)),
    "complete qr": lambda x: linalg.qr(x, mode="complete").R,
    "svd": svd_parts,
    "full svd": leading_pair,
    "svdvals": linalg.svdvals,
    "eigh": eigh_parts,
    "eigvalsh": lambda x: linalg.eigvalsh(x[..., :3, :3]),
    "pinv": linalg.pinv,
    "truncated pinv": lambda x: linalg.pinv(x, rtol=0.6),
    "det": lambda x: linalg.det(x[..., :3, :3]),
    "norms": lambda x: joined(*(linalg.matrix_norm(x, ord=it) for it in ("fro", "nuc", 1, 2, -2, -np.inf))),
}


@pytest.mark.parametrize("shape", [(2, 3, 3), (5, 3), (3, 4)])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_derivatives(name, dtype, shape):
    check_gradient(FUNCTIONS[name], drawn(shape, dtype, 1), order=2 if shape == (5, 3) else 1, tolerance=1e-5)


@pytest.mark.parametrize("name", ["qr", "svd", "eigh", "truncated pinv", "det", "norms"])
@pytest.mark.many_kernels
def test_gradients_on_each_device_and_in_a_batch(name, on_device):
    x = drawn((4, 3), np.float64, 2)
    check_gradient(FUNCTIONS[name], x, tolerance=1e-5)
    check_batch(ib.grad(lambda x: ib.sum(ib.sin(FUNCTIONS[name](x)))), x)


@pytest.mark.parametrize(("shape", "sides"), [((5, 3), (5,)), ((2, 3, 4), (3, 2)), ((4, 3), (2, 4, 2))])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_least_squares(dtype, shape, sides):
    def parts(a, b):
        solution, residuals, _, values = linalg.lstsq(a, b)
        return joined(solution, residuals, values)

    check_gradient(parts, drawn(shape, dtype, 1), drawn(sides, dtype, 2), tolerance=1e-5)
    check_batch(parts, drawn(shape, dtype, 1), drawn(sides, dtype, 2))


@pytest.mark.parametrize(
    "matrix",
    [[[2, 6], [1, 3]], [[0]], [[0, 0], [0, 0]], np.eye(5, k=1), np.ones((3, 3)), [[1, 2, 3], [2, 4, 5], [3, 6, 1]]],
)
@pytest.mark.many_kernels
def test_a_singular_determinant_has_its_cofactors(matrix, on_device):
    x = np.asarray(matrix, np.float64)

    def minor(i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, 0), j, 1))

    expected = [[minor(i, j) for j in range(len(x))] for i in range(len(x))]
    assert_allclose(ib.grad(linalg.det)(ib.asarray(x)), expected, 1e-12, 1e-12)


def test_determinants_at_the_edges():
    check_gradient(linalg.det, np.array([[2.0, 6], [1, 3]]), order=2)
    check_gradient(linalg.det, np.arange(1, 10).reshape(3, 3) / 10, order=2)
    assert_allclose(ib.grad(linalg.det)(ib.eye(2) * 1e-25), np.eye(2) * 1e-25, 1e-6)
    with pytest.raises(ValueError, match="second derivative"):
        check_gradient(linalg.det, np.zeros((2, 2)), order=2)


def test_equal_values_give_a_gradient_only_where_there_is_one():
    identity = np.eye(3)
    check_gradient(linalg.pinv, identity)
    assert_allclose(ib.grad(lambda x: linalg.matrix_norm(x, ord="nuc"))(ib.asarray(identity)), identity)
    check_gradient(leading_pair, np.diag([3.0, 1, 1]))
    for function in svd_parts, eigh_parts:
        with pytest.raises(ValueError, match="that are equal"):
            check_gradient(function, identity)
    with pytest.raises(ValueError, match="complete its basis"):
        check_gradient(lambda x: linalg.qr(x, mode="complete").Q, drawn((4, 2), np.float64, 1))
    with pytest.raises(ValueError, match="phases"):
        check_gradient(lambda x: linalg.svd(x).U, drawn((3, 3), np.complex128, 1))
    with pytest.raises(ValueError, match="depend on each other"):
        check_gradient(FUNCTIONS["qr"], np.outer([1, 2, 3], [1, 3]) / 7)
