"""isobit.numpy on the engine: small operations keep its bits, large ones fuse, and the transforms take its arrays."""

import threading

import isobit as ib
import isobit.numpy as np
import numpy
import pytest

pytestmark = pytest.mark.usefixtures("on_cpu")

TYPES = "bool int8 int32 int64 uint8 uint32 uint64 float16 float32 float64 complex64 complex128".split()
LOOPED = "add subtract multiply divide square sqrt negative absolute minimum maximum equal less greater_equal"
LAUNCHED = "floor_divide remainder bitwise_and bitwise_xor logical_or exp arctan2 power rint"
LARGE = 50_000


def drawn(seed, shape, dtype, special=False):
    rng = numpy.random.default_rng(seed)
    parts = rng.normal(size=(2, *shape)) * 10.0 ** rng.integers(-1, 3, (2, *shape))
    if numpy.dtype(dtype).kind in "biu":
        return (parts[0].astype("int64") % (2 if dtype == "bool" else 2**62)).astype(dtype)
    if special:
        rare = [0.0, -0.0, numpy.inf, -numpy.inf, numpy.nan, 1e-42, 1e-310]
        parts = numpy.where(rng.random(parts.shape) < 0.3, rng.choice(rare, parts.shape), parts)
    with numpy.errstate(all="ignore"):
        return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def assert_interpreters_bits(function, *inputs):
    def digest(device):
        try:
            return ib.digest(function(*(np.asarray(x, device=device) for x in inputs)))
        except (TypeError, ValueError):
            return "refused"

    assert digest("cpu") == digest("interp")


@pytest.mark.parametrize("dtype", TYPES)
def test_small_maps_have_the_interpreters_bits(dtype):
    a, b = drawn(1, (7, 45), dtype, special=True), drawn(2, (7, 45), dtype, special=True)
    for name in f"{LOOPED} {LAUNCHED}".split():
        function = getattr(np, name)
        for views in (lambda a, b: (a, b), lambda a, b: (a[:, ::-2], b[0, ::2]), lambda a, b: (a[0, :1], b)):
            assert_interpreters_bits(lambda a, b, f=function, v=views: f(*v(a, b)[: f.nin]), a, b)
    for other in TYPES:
        assert_interpreters_bits(lambda a, other=other: a.astype(other), a)


@pytest.mark.parametrize("dtype", TYPES)
def test_small_reductions_have_the_interpreters_bits(dtype):
    cases = [((1,), None), ((129,), None), ((8000,), None), ((4100, 1), 0), ((300, 5), 0), ((3, 150, 7), (0, 2))]
    for shape, axis in cases:
        x = drawn(3, shape, dtype)
        for name in ("sum", "mean", "min", "max", "any", "all"):
            assert_interpreters_bits(lambda x, name=name, axis=axis: getattr(x, name)(axis), x)
    for name in ("argmin", "argmax", "min", "max", "prod"):
        assert_interpreters_bits(lambda x, name=name: getattr(x, name)(1), drawn(4, (200, 3), dtype, special=True))


def test_a_small_mean_stays_in_range():
    assert np.full(10, 1e308).mean() == 1e308


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64", "complex64", "complex128"])
def test_the_hosts_products_have_the_interpreters_bits(dtype):
    shapes = [((depth,), (depth,)) for depth in (1, 256, 257, 700, 1025, 17000)]
    shapes += [
        ((9, 30), (30,)),
        ((300,), (300, 23)),
        ((2, 1, 6, 5), (3, 5, 21)),
        ((5, 300), (300, 2)),
        ((3, 0), (0, 2)),
    ]

    shapes += [
        ((9, 30), (30,)),
        ((300,), (300, 23)),
        ((2, 1, 6, 5), (3, 5, 21)),
        ((5, 300), (300, 2)),
        ((3, 0), (0, 2)),
    ]
    shapes += [((70000,), (70000,)), ((25001, 3), (3,)), ((3000, 11), (11, 4))]
    for left, right in shapes:
        a, b = drawn(5, left, dtype), drawn(6, right, dtype)
        assert_interpreters_bits(lambda a, b: a @ b, a, b)
        assert_interpreters_bits(lambda a, b: a[..., ::-1] @ np.asfortranarray(b), a, b)


@pytest.mark.parametrize("dtype", ["int64", "float16", "float32", "float64"])
def test_the_hosts_sums_by_place_have_the_interpreters_bits(dtype):
    places = numpy.minimum(numpy.random.default_rng(7).geometric(0.6, 3000), 9)

    def added(x, places, values):
        np.add.at(x, places, values)
        return x

    assert_interpreters_bits(added, drawn(8, (12, 2), dtype), places, drawn(9, (3000, 2), dtype))


def launches(work):
    before = ib.stats().launches
    ib.synchronize(work())
    return ib.stats().launches - before


def test_large_work_fuses_and_small_work_launches_nothing():
    x, small = np.asarray(drawn(1, (LARGE,), "float64")), np.arange(9.0).reshape(3, 3)
    ib.eval(small)
    assert launches(lambda: np.exp(x[1:] - x[:-1]) * 2 + np.sqrt(abs(x[::-1][1:]))) == 1
    assert "exp multiply" in ib.explain(np.exp(x) * 2)
    assert launches(lambda: (small[1:] @ small.T + x[5:8]).sum(0) / 2) == 0


def test_small_writes_to_a_large_array_copy_nothing():
    x = np.asarray(numpy.ones((200, 20000)))
    ib.reset_peak_bytes()
    before = ib.stats().peak_bytes
    for i in range(1, 20):
        held = x[i - 1] * 2
        x[i, 5] = 3
        x[i] += held
    assert x[19, 0] == 2**20 - 1
    assert ib.stats().peak_bytes - before < x.nbytes // 8


def test_a_write_does_not_reach_the_value_that_the_array_was_made_of():
    for size in (5, LARGE):
        value = ib.arange(size, dtype=ib.float64)
        x = np.asarray(value)
        taken = ib.asarray(x)
        x[3] = -1
        assert (value[3].item(), taken[3].item(), x[3]) == (3, 3, -1)


def test_scalars_are_immutable():
    x = np.arange(4.0)
    total = first = x[1]
    total += 1
    x[1] = 9
    assert (first, total, type(first), type(x.sum())) == (1, 2, np.float64, np.float64)


def test_a_wrong_index_is_an_error_at_once():
    for size in (5, 10_000_000):
        with pytest.raises(IndexError):
            np.zeros(7)[np.full(size, 7)]


def test_floor_division_by_infinity_is_pythons():
    a, b = numpy.meshgrid(*[[-numpy.inf, -1.5, -0.0, 0.0, 2.0, numpy.inf, numpy.nan]] * 2)
    with numpy.errstate(all="ignore"):
        numpy.testing.assert_array_equal(np.asarray(a) // b, a // b)


def test_it_mixes_with_real_arrays_and_values():
    real, x = numpy.arange(3.0), np.ones(3)
    for found in (real + x, x + real, numpy.add(x, real), ib.asarray(real) + x, x + ib.asarray(real)):
        assert isinstance(found, np.ndarray) and found.tolist() == [1, 2, 3]
    assert np.array(real[::-2]).tolist() == [2, 0]
    real[1:] += x[1:]
    assert type(real) is numpy.ndarray and real.tolist() == [0, 2, 3]
    assert ib.digest({"x": x}) == ib.digest({"x": ib.ones(3, dtype=ib.float64)})
    assert ib.digest(x.sum()) == ib.digest(ib.asarray(3.0, dtype=ib.float64))


def test_gradients_pass_through_views_and_writes():
    def loss(x):
        y = np.zeros((2, 3))
        y.T[1:] = x.reshape(2, 2) ** 2
        total = y[0, 1]
        total += np.sum(y[1] * np.array([1, x[0], 3]))
        return total

    value, slope = ib.value_and_grad(loss)(np.array([1.0, 2.0, 3.0, 4.0]))
    assert (type(value), value, type(slope)) == (np.float64, 53, np.ndarray)
    assert slope.tolist() == [6, 4, 0, 24]
    assert ib.jacobian(lambda x: x[::-1] * 2)(np.ones(2)).tolist() == [[0, 2], [2, 0]]
    assert ib.vmap(lambda row: row.max() - row[0])(np.array([[1, 5], [7, 2]])).tolist() == [4, 0]
    assert ib.tree.map(lambda a, b: a + b.sum(), [np.ones(2)], [np.ones(3)])[0].tolist() == [4, 4]


def test_capture_carries_writes_back_and_sees_those_to_what_it_reads():
    weights, grid = np.ones(3), np.zeros((2, 3))

    @ib.capture
    def step(row):
        row[1:] += weights[:2]
        return row.sum()

    assert [step(grid[1]), step(grid[1])] == [2, 4]
    weights[0] = 10
    assert step(grid[1]) == 15
    assert grid.tolist() == [[0, 0, 0], [0, 12, 3]]


def test_capture_refuses_writes_that_a_replay_would_lose():
    outer = np.zeros(3)

    def leaks(x):
        outer[0] = x[0]

    def writes_both(a, b):
        a += 1
        return b * 1

    with pytest.raises(ValueError, match="capture"):
        ib.capture(leaks)(np.ones(3))
    with pytest.raises(ValueError, match="twice"):
        ib.capture(writes_both)(outer, outer[1:])
    assert outer.tolist() == [0, 0, 0]


def test_loops_carry_its_arrays():
    doubled, sums = ib.scan(lambda x, _: (x * 2, x.sum()), np.ones(2), length=3)
    assert (doubled.tolist(), sums.tolist(), type(sums)) == ([8, 8], [2, 4, 8], np.ndarray)
    assert ib.while_loop(lambda x: x.max() < 5, lambda x: x + 2, np.zeros(1)).tolist() == [6]
    assert ib.cond(doubled[0] > 1, np.sqrt, np.negative, np.full(1, 9.0)).tolist() == [3]


def test_threads_may_write_their_own_parts_of_one_array():
    x = np.zeros((4, 20000))

    def work(row):
        for _ in range(200):
            x[row] += 1
            x[row, :5] += 1

    threads = [threading.Thread(target=work, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x[:, :5] == 400).all() and (x[:, 5:] == 200).all()


def test_threads_may_write_under_their_own_masks():
    labels = np.arange(400_000).reshape(4, -1) % 4
    for _ in range(10):
        x = np.zeros(labels.shape)
        threads = [threading.Thread(target=x.__setitem__, args=(labels == i, 1)) for i in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert x.all()


def test_any_byte_but_zero_is_one_true():
    for size in (4, LARGE):
        real = numpy.full(size, 255, numpy.uint8).view(bool)
        for x in (np.array(real), np.asarray(ib.asarray(real))):
            assert x[:4].sum() == 4 and (x[:4] == np.ones(4, bool)).all()


def test_results_keep_fortrans_order():
    x = np.arange(6.0).reshape(2, 3).T
    assert (x * 2).strides == (x + x).strides == np.exp(x).strides == x.strides
    assert (x + x.copy()).flags.c_contiguous


def test_small_results_in_a_list_do_not_keep_every_step_alive():
    u, means = np.asarray(numpy.ones((1000, 1000))), []
    ib.reset_peak_bytes()
    before = ib.stats().peak_bytes
    for _ in range(150):
        u = u * 0.5 + np.roll(u, 1, 0) * 0.5
        assert u.max() == 1
        means.append(u.mean(axis=1))
    assert ib.stats().peak_bytes - before < 32 * u.nbytes
    assert np.sum(means) == 150_000


def test_a_view_of_another_type_shows_later_writes():
    for size in (4, LARGE):
        x = np.zeros(size, np.float32)
        bits = x.view(np.uint32)
        part, halves = bits[1:2], bits.view(np.uint16)
        x[1] = 1
        assert (bits[1], int(part[0]), halves[3], bits.sum()) == (0x3F800000, 0x3F800000, 0x3F80, 0x3F800000)
        x *= -2
        assert part.tolist() == [0xC0000000]
