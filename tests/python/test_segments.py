"""Reductions and scans by key, against the documented order in plain NumPy."""

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from numpy.testing import assert_allclose, assert_array_equal

LENGTHS = [0, 1, 31, 32, 33, 0, 0, 64, 5, 1023, 1024, 1025, 2, 33 * 1024 + 40, 7, 0]
FUNCTIONS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def in_order(x):
    """Sums along the first axis in runs of 32. `accumulate` adds in turn, where `reduce` would not."""
    while len(x) > 1:
        x = np.stack([np.add.accumulate(x[i : i + 32])[-1] for i in range(0, len(x), 32)])
    return x.sum(0, x.dtype)


def terms(shape, dtype="float32", seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=shape) * 2.0 ** generator.integers(-5, 6, shape)
    return (x + 1j * generator.normal(size=shape) if "complex" in dtype else x).astype(dtype)


def ids_of(lengths, are_sorted):
    ids = np.repeat(np.arange(len(lengths)), lengths)
    return ids if are_sorted else np.random.default_rng(1).permutation(ids)


def by_key(name, x, ids, *count, **options):
    return np.asarray(getattr(ib, f"segment_{name}")(ib.asarray(x), ib.asarray(ids), *count, **options))


@pytest.mark.parametrize(("row", "dtype"), [((), "float32"), ((2, 3), "float64"), ((), "complex64")])
@pytest.mark.parametrize("are_sorted", [True, False])
def test_sums_have_the_documented_order(on_device, row, dtype, are_sorted):
    ids = ids_of(LENGTHS, are_sorted)
    x = terms((len(ids), *row), dtype)
    expected = np.stack([in_order(x[ids == i]) for i in range(len(LENGTHS))])
    assert by_key("sum", x, ids, len(LENGTHS), indices_are_sorted=are_sorted).tobytes() == expected.tobytes()
    assert_array_equal(ib.add_at(ib.asarray(0 * expected), ib.asarray(ids), ib.asarray(x)), expected)


@pytest.mark.many_kernels
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float16", "float32", "float64"])
def test_extremes_keep_the_type_pass_nan_on_and_order_the_zeros(on_device, dtype):
    ids = ids_of([3, 0, 70, 2, 2, 40], False)
    x = terms(len(ids)).astype(dtype) if "float" in dtype else terms(len(ids)).astype(int).astype(dtype)
    if "float" in dtype:
        x[ids == 3], x[ids == 4], x[np.flatnonzero(ids == 5)[35]] = [0.0, -0.0], [-np.nan, -np.inf], np.nan
    for name in ("min", "max"):
        ends = (
            (-np.inf, np.inf)
            if "float" in dtype
            else (0, 1)
            if dtype == "bool"
            else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        expected = np.array([FUNCTIONS[name].reduce(x[ids == i], initial=ends[name == "min"]) for i in range(6)])
        order = np.argsort(ids)
        for found in by_key(name, x, ids), by_key(name, x[order], ids[order], indices_are_sorted=True):
            assert_array_equal(found, expected, strict=True)
            assert "float" not in dtype or np.signbit(found[3]) == (name == "min")


@pytest.mark.many_kernels
def test_a_product_may_leave_the_range_on_its_way(on_device):
    x = np.float32([1e30] * 40 + [1e-30] * 40 + [3, -2, 0, 5])
    ids = ids_of([81, 0, 1, 2], True)
    assert_allclose(by_key("prod", x, ids), [3, 1, -2, 0], 1e-5)
    running = ib.cumulative_prod(ib.asarray(x), keys=ib.asarray(ids))
    assert_allclose(np.asarray(running)[[0, 1, 78, 80, 81, 83]], [1e30, np.inf, 1e30, 3, -2, 0], 1e-5)


def test_sums_take_the_types_of_sum(on_interpreter):
    ids = np.zeros(5000, np.uint8)
    assert_array_equal(by_key("sum", np.full(5000, 100, np.int8), ids), np.int64([500000]), strict=True)
    assert_array_equal(by_key("sum", np.ones(5000, bool), ids), np.int64([5000]), strict=True)
    assert_array_equal(by_key("sum", np.ones(5000, np.float16), ids), np.float16([5000]), strict=True)
    assert_array_equal(by_key("prod", np.int8([100, 100]), ids[:2]), np.int64([10000]), strict=True)
    assert by_key("max", np.ones((0, 2)), ids[:0], 1).tolist() == [[-np.inf] * 2]
    assert by_key("sum", np.ones(0), ids[:0]).shape == (0,)


def test_a_scan_has_the_bits_of_the_sums_so_far(on_device):
    ids = ids_of(LENGTHS, True)
    x = terms(len(ids))
    found, before = (
        np.asarray(ib.cumulative_sum(ib.asarray(x), keys=ib.asarray(ids % 3), exclusive=it)) for it in (False, True)
    )
    starts = np.searchsorted(ids, ids)
    starts[(ids == 4) | (ids == 7)] = np.searchsorted(ids, 4)  # Their keys are equal, and they are neighbours.
    for i in [*range(0, 1300), *range(1300, len(x), 331), *range(len(x) - 1100, len(x), 13), len(x) - 1]:
        assert found[i] == in_order(x[starts[i] : i + 1]), i
    assert before.tobytes() == np.where(starts == np.arange(len(x)), 0, np.roll(found, 1)).tobytes()


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("length", [1, 32, 33, 90])
def test_scans_by_key_along_any_axis(on_interpreter, name, length):
    x = np.random.default_rng(2).integers(-2, 4, (2, length, 3)) | 1
    for keys in np.random.default_rng(3).random(x.shape) < 0.05, np.arange(length) // 50:
        each, expected = np.broadcast_to(keys if keys.ndim > 1 else keys[:, None], x.shape), x.copy()
        for i in range(1, length):
            expected[:, i] = np.where(
                each[:, i] == each[:, i - 1], FUNCTIONS[name](expected[:, i - 1], x[:, i]), x[:, i]
            )
        assert_array_equal(getattr(ib, f"cumulative_{name}")(ib.asarray(x), axis=1, keys=ib.asarray(keys)), expected)


@pytest.mark.parametrize("name", ["sum", "min", "max"])
def test_gradients_and_batches(on_interpreter, name):
    ids = ib.asarray(ids_of([3, 1, 40], False))
    reduce, scan = getattr(ib, f"segment_{name}"), getattr(ib, f"cumulative_{name}")
    for function in (
        lambda x: reduce(x * x, ids, 3),
        lambda x: scan(x * x, axis=0, keys=ids),
        lambda x: scan(x, axis=0, keys=ids, exclusive=True)[ids == ib.concat([ids[:1] + 1, ids[:-1]])],
    ):
        check_gradient(function, terms((44, 2), "float64") / 8, order=2 if name == "sum" else 1)
    check_batch(lambda x: reduce(x, ids, 4), terms((44, 2), "float64"))
    many, x = ib.stack([ids, 2 - ids]), ib.asarray(terms(44))
    for function in (lambda keys: reduce(x, keys, 3), lambda keys: scan(x, keys=keys)):
        assert_array_equal(ib.vmap(function)(many), ib.stack([function(it) for it in many]))


def test_equal_extremes_share_the_gradient(on_interpreter):
    gradient = ib.grad(lambda x: ib.sum(ib.segment_max(x, ib.asarray([0, 0, 0, 1]))))(ib.asarray([2.0, 1, 2, 5]))
    assert gradient.tolist() == [0.5, 0, 0.5, 1]


def test_sorted_segments_fuse_with_their_input_and_their_result(on_cpu):
    x, ids = ib.asarray(terms(20)), ib.asarray(ids_of([9, 11], True))
    assert ib.explain(ib.sqrt(ib.segment_sum(x * x, ids, 2, indices_are_sorted=True))).count("float32(20,), as") == 0


@pytest.mark.parametrize("width", [2, 3, 16, 32, 33])
def test_narrow_rows_keep_their_bits_with_random_numbers_fused_in(width):
    def digest(device):
        random, ids = ib.Generator(3), ib.asarray(ids_of([70, 0, 5], True), device=device)
        sums = ib.segment_sum(random.uniform((75, width), device=device), ids, 3, indices_are_sorted=True)
        return ib.digest(sums * random.uniform((3, width), device=device))

    assert digest("cpu") == digest("interp")


@pytest.mark.many_kernels
def test_bad_ids_are_errors(on_device):
    x = ib.ones(100)
    for are_sorted in (True, False):
        for wrong in (-1, 5):
            with pytest.raises(IndexError, match="not from 0 to 4" if are_sorted else f"{wrong}"):
                ib.segment_sum(x, ib.full(100, wrong), 5, indices_are_sorted=are_sorted).tolist()
    with pytest.raises(ValueError, match="segment_sum: the segment ids do not ascend"):
        ib.segment_sum(x, ib.arange(100) % 7, indices_are_sorted=True).tolist()
    with pytest.raises(ValueError, match=r"one id for each slice.*\(100,\) and \(3,\)"):
        ib.segment_min(x, ib.arange(3))
    with pytest.raises(TypeError, match="ids must be integers"):
        ib.segment_min(x, x)
    with pytest.raises(ValueError, match=r"cumulative_sum: the keys have the shape \(3,\)"):
        ib.cumulative_sum(x, keys=ib.arange(3))
