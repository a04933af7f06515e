"""Scans, sorts, sets and histograms against NumPy."""

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import drawn, same

pytestmark = pytest.mark.usefixtures("on_device")


def with_specials(shape, dtype):
    a = drawn(shape, dtype)
    if a.dtype.kind == "f":
        places = np.random.default_rng(1).integers(0, a.size, a.size // 4)
        a.flat[places] = np.resize([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1], len(places))
    return a


def sums_before(a):
    """The order of docs/numerics.md, along the first axis."""
    if len(a) == 1:
        return np.zeros_like(a)
    even = np.concatenate([a, np.zeros_like(a[: len(a) % 2])])
    before = np.repeat(sums_before(even[0::2] + even[1::2]), 2, axis=0)
    before[1::2] += even[0::2]
    return before[: len(a)]


SCANS = [((1,), 0), ((70001,), 0), ((300, 3), 1), ((5, 20), 1), ((40, 1030), 1), ((700, 3), 0), ((2, 4500, 20), 1)]
SCANS += [((300, 132), 0), ((3, 50), 0)]


@pytest.mark.parametrize(("shape", "axis"), SCANS)
def test_sums_have_the_documented_order(shape, axis):
    a = drawn(shape, np.float32)
    before = np.moveaxis(sums_before(np.moveaxis(a, axis, 0)), 0, axis)
    same(ib.cumulative_sum(ib.asarray(a), axis=axis), before + a)
    same(ib.cumulative_sum(ib.asarray(a), axis=axis, exclusive=True), before)


@pytest.mark.many_kernels
def test_the_other_scans_and_types():
    a = drawn((3, 900), np.int8)
    same(ib.cumulative_sum(ib.asarray(a)[:, ::-1] // 3, axis=1), np.cumsum(a[:, ::-1] // 3, 1))
    same(
        ib.cumulative_prod(ib.asarray(a | 1), axis=0, include_initial=True),
        np.cumulative_prod(a | 1, axis=0, include_initial=True),
    )
    same(ib.cumulative_min(ib.asarray(a[0])), np.minimum.accumulate(a[0]))
    same(ib.cumulative_max(ib.asarray([2, 1, 5, np.nan, 7]), exclusive=True), np.float32([-np.inf, 2, 2, 5, np.nan]))
    same(ib.cumulative_max(ib.asarray([False, True, False])), np.array([False, True, True]))
    same(ib.cumulative_sum(ib.ones(5000, dtype=ib.float16)), np.arange(1, 5001).astype(np.float16))
    same(ib.cumulative_sum(ib.zeros((2, 0)), axis=1, include_initial=True), np.zeros((2, 1), np.float32))
    z = np.exp(1j * drawn(200, np.float64))
    assert_allclose(np.asarray(ib.cumulative_prod(ib.asarray(z))), np.cumprod(z), rtol=1e-13)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.float16, np.float32, np.int64, np.float64])
def test_sorts(dtype):
    for shape, axis in [((9000,), 0), ((7, 5), 1), ((600, 3), 0), ((2, 0), 1), ((3, 1), 1)]:
        a = with_specials(shape, dtype)
        falling = -a if a.dtype.kind == "f" else ~a
        for descending, order in [
            (False, np.argsort(a, axis, stable=True)),
            (True, np.argsort(falling, axis, stable=True)),
        ]:
            same(ib.argsort(ib.asarray(a), axis=axis, descending=descending), order)
            same(ib.sort(ib.asarray(a), axis=axis, descending=descending), np.take_along_axis(a, order, axis))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_long_sorts_of_awkward_data(dtype, on_device):
    if on_device == "interp":
        pytest.skip("it takes the same path as for short rows")
    a = with_specials((2, 150001), dtype)
    for data in [a, np.sort(a), np.ones_like(a), np.where(drawn(a.shape, bool), a, 3).astype(dtype)]:
        same(ib.sort(ib.asarray(data)), np.sort(data))
        same(ib.argsort(ib.asarray(data)), np.argsort(data, stable=True))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3, 1400001), (600, 7001), (1100, 4001), (5, 2000)])
def test_sorts_in_each_size_of_tile(dtype, shape, on_device):
    if not on_device.is_gpu:
        pytest.skip("only a GPU's tiles depend on these sizes")
    a = with_specials(shape, dtype)
    order = np.argsort(a, stable=True)
    same(ib.argsort(ib.asarray(a)), order)
    same(ib.sort(ib.asarray(a)), np.take_along_axis(a, order, 1))


def test_a_replayed_sort_forgets_the_last_one():
    replayed = ib.capture(ib.sort)
    a = drawn((20001,), np.float32)
    for data in [a, -a, np.round(a), a]:
        same(replayed(ib.asarray(data)), np.sort(data))


def test_negative_zero_sorts_first():
    assert np.signbit(np.asarray(ib.sort(ib.asarray([0.0, -0.0, 0.0, -0.0])))).tolist() == [True, True, False, False]


def test_selection():
    a = drawn((6, 5, 8), np.float32)
    x = ib.asarray(a)
    best = ib.top_k(x, 3, axis=1)
    same(best.indices, np.argsort(-a, 1, stable=True)[:, :3])
    same(best.values, -np.sort(-a, 1)[:, :3])
    same(ib.top_k(ib.asarray([np.nan, 2, 1]), 2, largest=False).values, np.float32([1, 2]))
    a[0, 0, 0] = np.nan
    same(ib.median(ib.asarray(a), axis=(0, 2), keepdims=True), np.median(a, (0, 2), keepdims=True))
    same(ib.median(ib.asarray(a), axis=1), np.median(a, 1))
    same(ib.median(ib.asarray([3e38, 3e38])), np.float32(3e38))


def test_searching():
    line = with_specials(300, np.float32)
    wanted = with_specials((20, 20), np.float32)
    order = np.argsort(line)
    for side in ("left", "right"):
        found = ib.searchsorted(ib.asarray(line), ib.asarray(wanted), side=side, sorter=ib.asarray(order))
        same(found, np.searchsorted(line, wanted, side, order))
    same(ib.isin(ib.asarray(wanted), ib.asarray(line), invert=True), np.isin(wanted, line, invert=True))
    for mask in [drawn((3, 200, 170), bool), np.zeros((2, 2), bool), drawn(5, bool)]:
        for found, expected in zip(ib.nonzero(ib.asarray(mask)), np.nonzero(mask), strict=True):
            same(found, expected)


def test_each_example_of_a_batch_searches_its_own_line():
    lines, wanted = np.sort(with_specials((3, 40), np.float32)), with_specials((2, 3, 7), np.float32)
    expected = np.array([[np.searchsorted(*pair) for pair in zip(lines, batch, strict=True)] for batch in wanted])
    same(ib.vmap(ib.vmap(ib.searchsorted), in_axes=(None, 0))(ib.asarray(lines), ib.asarray(wanted)), expected)
    shared = ib.vmap(ib.isin, in_axes=(None, 0))(ib.asarray(wanted), ib.asarray(lines))
    same(shared, np.array([np.isin(wanted, line) for line in lines]))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.complex64])
def test_unique(dtype):
    a = np.round(with_specials((30, 20), dtype) * 2)
    expected = np.unique_all(a)
    for found, part in zip(ib.unique_all(ib.asarray(a)), expected, strict=True):
        same(found, part)
    same(ib.unique_counts(ib.asarray(a)).counts, expected.counts)
    assert ib.unique_values(ib.asarray(a[:0])).shape == (0,)


@pytest.mark.parametrize(
    ("dtype", "bins", "limits"),
    [
        (np.float32, 10, None),
        (np.float32, 256, (-2, 2)),
        (np.float32, 100000, (-1.1, 0.7)),
        (np.float32, 50, (1, 1.00002)),
        (np.float64, 3000, (-0.3, 0.9)),
        (np.uint8, 256, (0, 256)),
        (np.int16, 77, (-1000.5, 30000.1)),
        (np.int64, 7, None),
    ],
)
def test_histograms_have_numpys_edges(dtype, bins, limits):
    a = drawn(30001, dtype)
    edges = np.histogram_bin_edges(a, bins, limits)
    if a.dtype.kind == "f" and limits:
        a = np.concatenate([a, edges, np.nextafter(edges, -9), np.nextafter(edges, 9), [np.nan, np.inf]], dtype=dtype)
    for found, expected in zip(ib.histogram(ib.asarray(a), bins, limits), np.histogram(a, bins, limits), strict=True):
        same(found, expected)


@pytest.mark.many_kernels
def test_weights_edges_and_bincount():
    a, weights = drawn((50, 40), np.float64), drawn((50, 40), np.float64, 1) ** 2
    edges = np.array([-1, -0.5, 0, 0.1, a[0, 0] + 5])
    found = ib.histogram(ib.asarray(a), ib.asarray(edges), weights=ib.asarray(weights), density=True)
    assert_allclose(np.asarray(found.counts), np.histogram(a, edges, weights=weights, density=True)[0], rtol=1e-12)
    same(ib.histogram(ib.asarray(np.full(5000, 3.0)), 4).counts, np.array([0, 0, 5000, 0]))
    small = drawn(5000, np.uint8) // 3
    same(ib.bincount(ib.asarray(small), minlength=100), np.bincount(small, minlength=100))
    same(ib.bincount(ib.asarray(small), weights=ib.asarray(small)), np.bincount(small, small).astype(np.uint64))


def test_scatters():
    a = drawn((200, 3), np.float32)
    rows = np.random.default_rng(2).integers(-200, 200, 900)
    values = drawn((900, 3), np.float32, 3)
    # Up to 32 values for one place are added up in turn, and then to what is there.
    added = np.zeros_like(a)
    np.add.at(added, rows, values)
    same(ib.add_at(ib.asarray(a), ib.asarray(rows), ib.asarray(values)), a + added)
    same(
        ib.add_at(ib.zeros((2, 2), dtype=ib.int32), (ib.zeros(40000, dtype=ib.int8), 1), 1),
        np.int32([[0, 40000], [0, 0]]),
    )
    x, columns = ib.asarray([[1, 2, 3], [4, 5, 6]]), ib.asarray([[2, 2], [0, -1]])
    same(ib.scatter_add(x, columns, ib.asarray([10, 20])), np.array([[1, 2, 33], [14, 5, 26]]))
    same(ib.scatter(x, columns, ib.asarray([10, 20])), np.array([[1, 2, 20], [10, 5, 20]]))
    with pytest.raises(IndexError, match="3"):
        np.asarray(ib.scatter_add(x, columns + 1, 1))


def test_given_edges_lose_no_precision():
    same(ib.histogram(ib.asarray([1700000001, 1700000090]), [1.7e9, 1.7e9 + 128, 1.7e9 + 256]).counts, np.array([2, 0]))
    same(ib.histogram(ib.asarray([1, 3], dtype=ib.uint64), np.array([-1, 2, 4])).counts, np.array([1, 1]))
    same(ib.histogram(ib.ones(100000), ib.asarray([0, 2], dtype=ib.float16), density=True).counts, np.float32([0.5]))
