"""`ufunc.at` gives NumPy's results by each of its ways, and touches only the places that are named."""

import threading

import isobit as ib
import isobit.numpy as np
import numpy
import pytest

pytestmark = pytest.mark.usefixtures("on_cpu")


def keys(rows, count):
    rng = numpy.random.default_rng(count)
    first, second = rng.integers(-rows, rows, count), rng.integers(0, 3, count)
    yield from (first, abs(first) // 2, (first, second), (first[:, None], [0, 2, 2]), (1, second), (first, slice(1, 3)))
    yield from ((..., second[:4]), (first, None), rng.random(rows) < 0.5, (second.reshape(-1, 1), [True, False, True]))


@pytest.mark.parametrize(("rows", "count"), [(40, 3), (40, 30), (40, 50), (4, 300), (6000, 300)])
def test_it_gives_numpys_results(rows, count):
    rng = numpy.random.default_rng(0)
    for key in keys(rows, count):
        for name in ("add", "maximum", "negative") if count < 50 else ("add",):
            expected = rng.integers(0, 9, (3, rows)).astype(float).T
            values = rng.integers(0, 9, expected[key].shape)
            for others in [()] if name == "negative" else [(values,), (2,)]:
                targets = np.array(expected), expected.copy()
                getattr(numpy, name).at(expected, key, *others)
                for target in targets:
                    getattr(np, name).at(target, key, *others)
                    numpy.testing.assert_array_equal(target, expected)


@pytest.mark.parametrize("count", [5, 300])
def test_few_places_have_the_bits_of_the_whole_problem(count):
    rng = numpy.random.default_rng(1)
    start, places, values = rng.normal(size=(9000, 2)), rng.integers(0, 3, count) * 7, rng.normal(size=(count, 2))
    x = np.array(start)
    np.add.at(x, places, values)
    assert ib.digest(x) == ib.digest(ib.add_at(*map(ib.asarray, (start, places, values))))


def test_few_places_cost_nothing_like_the_target():
    x = np.asarray(numpy.zeros((20000, 100)))
    ib.reset_peak_bytes()
    before = ib.stats().peak_bytes
    for key in ([1, 2, 3], [1, 1, -1], ([4, 4], [0, 0]), (slice(2), [5, 5]), np.arange(400) % 7):
        np.add.at(x, key, 1)
    assert x[1, 5] == 62
    assert ib.stats().peak_bytes - before < x.nbytes // 4


@pytest.mark.parametrize("columns", [[0, 1], [0, 1, 1], [0, 1] * 30])
def test_threads_may_update_their_own_places(columns):
    x = np.zeros((4, 10))

    def work(row):
        for _ in range(100):
            np.add.at(x, (row, columns), 1)

    threads = [threading.Thread(target=work, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.tolist() == [[100 * columns.count(it) for it in range(10)]] * 4


def test_a_wrong_call_changes_nothing():
    x = np.zeros((3, 2))
    for key in ([0, 3], [0, 0, 3], [0, 0, -4], ([0, 0], [0, 2]), ([0, 0], [0, 0], [0, 0]), [0.5], ([0, 0], [0, 0, 1])):
        with pytest.raises(IndexError):
            np.add.at(x, key, 1)
    for key in ([0, 1], [0, 0]):
        with pytest.raises(ValueError, match="broadcast"):
            np.add.at(x, key, np.ones((1, 2, 2)))
    assert not x.any()


def test_it_works_inside_transforms():
    def totals(places, values):
        x = np.zeros(3)
        np.add.at(x, places, values)
        return x

    places, values = np.array([[0, -1, 2], [1, 1, 1]]), np.arange(6.0).reshape(2, 3)
    assert ib.vmap(totals)(places, values).tolist() == [[0, 0, 3], [0, 12, 0]]
    assert ib.grad(lambda it: totals(places[0], it) @ values[1])(values[0]).tolist() == [3, 5, 5]
