"""Sparse matrices, against SciPy's."""

import pickle

import isobit as ib
import isobit.numpy as ibnp
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from gradients import check_batch, check_gradient
from isobit import sparse
from numpy.testing import assert_allclose, assert_array_equal
from test_segments import in_order, terms


def with_rows(lengths, columns, dtype="float64", seed=0):
    """Its columns are in no order, and some repeat."""
    indices = np.random.default_rng(seed).integers(0, columns, sum(lengths))
    parts = terms(len(indices), dtype, seed), indices, np.cumsum([0, *lengths])
    return scipy.sparse.csr_array(parts, (len(lengths), columns))


def positive_definite(size, dtype="float64"):
    a = with_rows([3] * size, size, dtype) / 32
    return scipy.sparse.csr_array(a @ a.conj().T + scipy.sparse.diags_array(np.geomspace(1, 100, size)), dtype=dtype)


def assert_matrix(found, expected):
    assert isinstance(found, sparse.csr_array)
    assert_allclose(found.toarray(), expected.toarray(), 1e-13, 1e-13, strict=True)


@pytest.mark.parametrize("lengths", [[0, 5, 33, 32, 0, 1100, 64, 1] * 20, [5, 0, 3, 32] * 40, [20] * 130])
@pytest.mark.parametrize("row", [(), (5,)])
def test_a_product_adds_each_row_in_the_order_of_segments(on_device, lengths, row):
    a, x = with_rows(lengths, 300, "float32"), terms((300, *row), seed=1)
    products = (a.data * x[a.indices].T).T
    expected = np.stack([in_order(it) for it in np.split(products, a.indptr[1:-1])])
    assert np.asarray(sparse.csr_array(a) @ x).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["float64", "complex128", "int64"])
def test_arithmetic_is_scipys(on_interpreter, dtype):
    a, b = with_rows([4, 0, 50, 2, 0], 7, dtype), with_rows([1, 3, 0, 2, 2], 7, dtype, 1)
    ours, other, dense = sparse.csr_array(a), sparse.csr_array(b), terms((5, 7), dtype, 2)
    assert_matrix(ours.T, a.T)
    assert_matrix(ours + other, a + b)
    assert_matrix(ours - b, a - b)
    assert_matrix(b - ours, b - a)
    assert_matrix(0 - (ours - 0.0), -a)
    assert_matrix(ours * other, a * b)
    assert_matrix(ours * ours, a * a)
    assert_matrix(ib.asarray(dense) * ours, a.multiply(dense))
    assert_matrix(sum([ours, ours * 2, -ours.conj()]), 3 * a - a.conj())
    assert_matrix(ours @ other.T, a @ b.T)
    for factors in dense, dense[0], dense[:, :1], dense[:1, :1]:
        assert_matrix(factors * ours, a.multiply(factors))
    for found, expected in (
        (ours @ dense.T, a @ dense.T),
        (dense.T @ ours, dense.T @ a),
        (ib.asarray(dense[:, 0]) @ ours, dense[:, 0] @ a),
        (ours + dense, a + dense),
        (dense - ours, dense - a),
        (ib.asarray(dense) - ours, dense - a),
        (ours.diagonal(), a.diagonal()),
        (ours.T.diagonal(), a.diagonal()),
        *((ours.sum(axis), a.sum(axis)) for axis in (None, 0, -1)),
    ):
        assert_allclose(found, expected, 1e-13, 1e-13, strict=True)
    for found in ours @ ibnp.asarray(dense[0]), ibnp.asarray(dense) + ours:
        assert isinstance(found, ibnp.ndarray)


@pytest.mark.many_kernels
def test_every_way_to_make_one_gives_scipys_entries(on_device):
    a = with_rows([4, 0, 50, 2, 0], 7).tocoo()
    shuffled = np.random.default_rng(0).permutation(a.nnz)
    expected = a.tocsr()
    for found in (
        sparse.csr_array((a.data[shuffled], (a.row[shuffled], a.col[shuffled])), (5, 7)),
        sparse.csr_array(a.toarray()),
        pickle.loads(pickle.dumps(sparse.csr_array(a))),
    ):
        back = found.to_scipy()
        assert (back.shape, back.indices.tolist(), back.indptr.tolist()) == (
            (5, 7),
            expected.indices.tolist(),
            expected.indptr.tolist(),
        )
        assert_allclose(back.data, expected.data, 1e-14)


@pytest.mark.parametrize("shape", [(3, 4), (0, 4), (3, 0), (0, 0)])
def test_a_matrix_may_have_no_entries(on_interpreter, shape):
    for a in sparse.csr_array(shape), sparse.csr_array(ib.zeros(shape)):
        assert (a @ ib.ones(shape[1])).tolist() == a.sum(1).tolist() == [0] * shape[0]
        assert ((a + a * ib.ones(shape[1])).T @ a).toarray().tolist() == [[0] * shape[1]] * shape[1]
        assert (a * a).nnz == (a * sparse.csr_array(ib.ones(shape)) - sparse.csr_array(shape)).nnz == 0
        assert a.diagonal().shape == (min(shape),)


def test_narrow_types_are_summed_in_wide_ones(on_interpreter):
    ones = np.ones((1, 4096))
    assert (sparse.csr_array(ones, dtype=ib.bfloat16) @ ib.ones(4096, dtype=ib.bfloat16)).tolist() == [4096]
    assert (sparse.csr_array(ones > 0) @ (ones[0] > 0)).tolist() == [True]
    assert (sparse.csr_array(ones > 0) @ sparse.csr_array(ones.T > 0)).data.tolist() == [True]


def test_no_operand_is_rounded_first(on_interpreter):
    signs, times = sparse.csr_array(np.float32([[1, -1]])), np.int64([[1700000001], [1700000000]])
    rounded = sparse.csr_array(times.astype(np.float32))
    for found in (
        signs @ times,
        (signs @ sparse.csr_array(times)).toarray(),
        (sparse.csr_array(times) - rounded).toarray()[:1],
    ):
        assert_array_equal(found, np.float32([[1]]), strict=True)
    a = sparse.csr_array(np.eye(1))
    for found in a @ [0.1], (a * [0.1]).data, a.with_data([0.1]).data, sparse.cg(a, [0.1])[0]:
        assert found.tolist() == [0.1]
    assert sparse.cg(np.eye(1) * 10, ib.ones(1))[0].tolist() == [0.1]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("row", [(), (2,)])
def test_gradients_and_batches_of_a_product(on_interpreter, dtype, row):
    a = with_rows([2, 0, 40, 3], 6, dtype)
    ours = sparse.csr_array(a)
    arguments = a.data / 8, terms((6, *row), dtype) / 8
    check_gradient(lambda data, x: ours.with_data(data) @ x, *arguments, order=2)
    check_gradient(lambda data: (ours.with_data(data).T + ours.T).toarray(), a.data)
    check_gradient(lambda data: (ours.with_data(data) * ours).toarray(), a.data / 8)
    check_batch(lambda data, x: ours.with_data(data) @ x, *arguments)


def test_a_short_rowed_product_is_one_kernel_with_what_follows(on_cpu):
    a, x = sparse.csr_array(with_rows([5] * 50, 50)), ib.asarray(terms(50, "float64"))
    assert ib.explain(x - 2 * (a @ x)).startswith("1 launch")
    step = ib.capture(lambda data, x: a.with_data(data).T @ (a @ x))
    for matrix in a, 2 * a, a:
        assert_array_equal(step(matrix.data, x), matrix.T @ (a @ x))


def test_a_captured_function_may_close_over_scipys_matrix(on_interpreter):
    a, x = with_rows([2, 1], 3), terms(3, "float64")
    step = ib.capture(lambda x: sparse.csr_array(a) @ x)
    for _ in range(3):
        assert_allclose(step(ib.asarray(x)), a @ x, 1e-14)
        a.data[0] += 1


@pytest.mark.many_kernels
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_cg_takes_scipys_steps(on_device, dtype):
    a, b = positive_definite(60, dtype), terms(60, dtype)
    jacobi = scipy.sparse.diags_array(1 / a.diagonal())
    for options in {"maxiter": 5}, {"M": jacobi, "x0": b / 9}, {"rtol": 0, "atol": 1e-9}:
        expected, status = scipy.sparse.linalg.cg(a, b, **options)
        x, info = sparse.cg(a, b, **options)
        assert int(info) == status
        assert_allclose(x, expected, 1e-8, 1e-9)


@pytest.mark.many_kernels
def test_cg_has_one_answer_on_every_device_and_at_every_scale(device):
    a, b = positive_definite(200, "float32"), terms(200)
    expected = sparse.cg(sparse.csr_array(a, device="interp"), b)[0]
    ours = sparse.csr_array(a, device=device)
    for scale in 1, 2.0**-90, 2.0**90:
        x, info = sparse.cg(lambda v: ours @ v, ib.asarray(b, device=device) * scale)
        assert (int(info), ib.digest(x / scale)) == (0, ib.digest(expected))


@pytest.mark.parametrize("guess", [1e4, 1e10, 1e30])
def test_cg_is_not_misled_by_a_huge_guess(on_interpreter, guess):
    a, b = positive_definite(9, "float32"), np.ones(9, np.float32)
    x, info = sparse.cg(a, b, guess * b)
    assert int(info) == 0 and np.linalg.norm(a @ np.asarray(x) - b) <= 2e-5 * np.linalg.norm(b)


def test_cg_says_when_it_fails(on_interpreter):
    a = positive_definite(9)
    x, info = sparse.cg(a, np.zeros(9), np.ones(9))
    assert (x.tolist(), int(info)) == ([0] * 9, 0)
    for matrix, b in (a, np.full(9, np.nan)), (a, np.full(9, np.inf)), (0 * a, np.ones(9)):
        assert int(sparse.cg(matrix, b)[1]) > 0
    with pytest.raises(ValueError, match="solve for the gradient has not converged"):
        ib.grad(lambda b: ib.sum(sparse.cg(a, b, maxiter=1)[0]))(ib.ones(9)).tolist()
    with pytest.raises(TypeError, match="cg: SciPy's operators"):
        sparse.cg(scipy.sparse.linalg.aslinearoperator(a), np.ones(9))


@pytest.mark.parametrize("scale", [0, 1e-20, 1, 1e20])
def test_the_gradient_of_cg_is_as_exact_as_atol_asks(on_interpreter, scale):
    a, b = positive_definite(60), ib.asarray(terms(60, "float64"))
    gradient = ib.grad(lambda b: scale * ib.sum(sparse.cg(a, b, rtol=0, atol=1e-11)[0]))(b)
    assert_allclose(gradient, scale * np.linalg.solve(a.toarray(), np.ones(60)), 1e-10)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_cg_has_the_gradient_of_a_solve(on_interpreter, dtype):
    a = sparse.csr_array(positive_definite(6, dtype))

    def solved(data, b):
        matrix = a.with_data(data) + a.with_data(data).T.conj()
        return sparse.cg(matrix, b, rtol=1e-14, M=lambda r: r / matrix.diagonal())[0]

    check_gradient(solved, np.asarray(a.data), terms(6, dtype))
    check_batch(lambda b: sparse.cg(a, b, rtol=1e-14)[0], terms(6, dtype))


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (([1, 2], [0, 3], [0, 1, 2]), IndexError, "column 3 is outside the 3 columns"),
        (([1, 2], [0, -1], [0, 1, 2]), IndexError, "column -1"),
        (([1, 2], [0, 1], [0, 3, 2]), ValueError, "goes up and down from 0 to 2"),
        (([1, 2], [0, 1], [1, 2, 3]), ValueError, "from 0 to the 2 entries, but it goes from 1 to 3"),
        (([1, 2], [0, 1], [0, 2]), ValueError, "indptr have 3 elements"),
        (([1], [0, 1], [0, 1, 2]), ValueError, r"2 entries, but the data has the shape \(1,\)"),
        (([1, 2], [0.0, 1.0], [0, 1, 2]), TypeError, "must be integers"),
        (([1, 2], ([0, 2], [0, 0])), IndexError, "csr_array: the row 2 is outside the 2 rows"),
        (([1, 2], ([0, -1], [0, 0])), IndexError, "csr_array: the row -1 is negative"),
        (([1, 2], ([0], [0, 0])), ValueError, "vectors of one length"),
        (np.ones((3, 3)), ValueError, r"given as \(2, 3\)"),
    ],
)
def test_bad_positions_are_refused(on_interpreter, given, error, message):
    with pytest.raises(error, match=message):
        sparse.csr_array(given, (2, 3))


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(
    ("dtype", "symmetry"),
    [("float64", "general"), ("int64", "symmetric"), ("float64", "skew-symmetric"), ("complex128", "hermitian")],
)
def test_matrix_market_files_are_scipys(on_interpreter, tmp_path, dtype, symmetry, is_dense):
    a = with_rows([2, 0, 5, 1], 6 if symmetry == "general" else 4, dtype)
    a = a if symmetry == "general" else a - a.T if "skew" in symmetry else a + a.T.conj()
    a.sum_duplicates()
    path = tmp_path / "a.mtx"
    scipy.io.mmwrite(path, a.toarray() if is_dense else a, "a remark", symmetry=symmetry)
    assert_array_equal(sparse.mmread(path).toarray(), a.toarray(), strict=True)
    assert sparse.mmread(path).nnz == a.nnz
    sparse.mmwrite(path, a)
    assert_array_equal(scipy.io.mmread(path).toarray(), a.toarray(), strict=True)


def test_a_file_saved_on_windows_reads_like_a_clean_one(on_interpreter, tmp_path):
    text = "\ufeff%%MatrixMarket MATRIX Coordinate Pattern Symmetric \r\n%\r\n\r\n 2\t2  2\r\n2 1\r\n\r\n+2 2"
    (tmp_path / "a").write_bytes(text.encode())
    assert sparse.mmread(tmp_path / "a", dtype=ib.int8).toarray().tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "%%MatrixMarket matrix coordinate real general\r2 2 1\r2 1 15\r",
        "\n%MatrixMarket matrix coordinate double general\n2 2 2\n2 1 0.15D+02\n1 1 1e-400\n",
        "%%MatrixMarket matrix coordinate integer general\n2 2 1\n2.000000e+00 1.000000e+00 1.500000e+01\n",
    ],
    ids=["old Macintosh", "Fortran", "savetxt"],
)
def test_files_of_other_programs_are_read(on_interpreter, tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    assert sparse.mmread(tmp_path / "a").toarray().tolist() == [[0, 0], [15, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n3 1 1.5\n", 'line 3 has "3" in place of a number from 1 to 2'),
        ("2 2 1\n1 1 1,5\n", 'line 3 has "1,5" in place of a number'),
        ("2 2 1\n1 1 +-1\n", 'has "[+]-1" in place of a number'),
        ("2 2 1\n1 1 1e400\n", "in place of a number that float64 holds"),
        ("2 2 1\n1.5 1 1\n", "in place of a number that int64 holds"),
        ("2 2 1\n1 1 1 2\n", "in place of the line's end"),
        ("2 2 99999999999\n1 1 1\n", "ends after 1 of its 99999999999 entries"),
        ("2 2 1\n1 1 1\n2 2 2\n", "more than the 1 entries"),
        ("", "ends before"),
    ],
)
def test_a_damaged_file_names_its_line(tmp_path, text, message):
    (tmp_path / "a").write_text("%%MatrixMarket matrix coordinate real general\n" + text)
    with pytest.raises(OSError, match=f"mmread: .*{message}"):
        sparse.mmread(tmp_path / "a")
