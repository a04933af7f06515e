"""Loops over single elements, which the CPU does at once, with no launch."""

import itertools
import operator

import isobit as ib
import numpy as np
import pytest

OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, ib.minimum, ib.maximum]
OPERATORS += [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def on_cpu(values, dtype=None):
    x = ib.asarray(np.array(values, dtype), device="cpu")
    ib.eval(x)
    return x


def extremes(dtype):
    if "int" in dtype:
        return np.array([0, 1, 7, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    info = np.finfo(dtype)
    return np.array([0.0, -0.0, 0.1, -3, info.max, info.tiny, info.smallest_subnormal, np.inf, np.nan], dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "int8", "uint16", "uint64", "float16"])
def test_arithmetic_on_elements_gives_a_kernels_bits(dtype):
    values = extremes(dtype)
    x, reference = on_cpu(values), ib.asarray(values, device="interp")
    places = list(itertools.product(range(len(values)), repeat=2))
    for operation in OPERATORS:
        wanted = ib.reshape(operation(reference[:, None], reference), (-1,))
        assert ib.digest(ib.stack([operation(x[i], x[j]) for i, j in places])) == ib.digest(wanted), operation


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "float16", "complex64", "complex128"])
def test_elements_of_any_type_and_layout_are_read_and_written(dtype):
    wanted = (np.arange(24).reshape(4, 6) % 5 * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    x = on_cpu(wanted)
    turned = x.T[::-2]
    ib.eval(turned)
    assert turned[1, -2].item() == wanted.T[::-2][1, -2]
    del turned
    for xs in (x, wanted):
        xs[-1, 2] = xs[0, 3]
        xs[1, 1] = True
    assert np.array_equal(x, wanted)


def test_a_recurrence_launches_nothing_once_its_array_is_stored():
    a, wanted = ib.ones(300, device="cpu"), np.ones(300, np.float32)
    before = ib.stats("cpu").launches
    for xs in (a, wanted):
        for i in range(1, 300):
            xs[i] += xs[i - 1] * 0.7
            if i > 20 and xs[i] > 3:
                xs[i] = 0
    assert ib.stats("cpu").launches - before < 20
    assert np.array_equal(a, wanted)


def test_a_write_to_an_element_shows_through_nothing_else():
    def whole(x):
        return x[...]

    def stored(x):
        ib.eval(part := x[:3])
        return part

    def total(x):
        return ib.cumulative_sum(x)

    for keep in (whole, stored, total, lambda x: x[0], lambda x: x.__copy__(), np.from_dlpack):
        x = on_cpu([1.0, 2, 3, 4])
        kept, wanted = keep(x), np.array(keep(on_cpu([1.0, 2, 3, 4])))
        x[0] = 9
        assert x[0].item() == 9
        assert np.array_equal(kept, wanted)


def test_a_write_to_a_stored_broadcast_or_constant_changes_one_element():
    for x in (ib.broadcast_to(on_cpu([1.0]), (3,)), ib.ones(3, device="cpu")):
        ib.eval(x)
        x[1] = 5
        assert (x + 0).tolist() == [1, 5, 1]


def test_a_refused_write_to_an_element_changes_nothing():
    x = on_cpu([1, 2], "int8")
    for key, value, error in [(2, 0, IndexError), (1 << 70, 0, IndexError), (0, 300, ValueError), (0, 1j, TypeError)]:
        with pytest.raises(error):
            x[key] = value
    with pytest.raises(TypeError, match="would be lost"):
        on_cpu([1, 2])[0] = 3
    assert x.tolist() == [1, 2]


def test_transforms_see_elements():
    weights = on_cpu([2.0, 3.0])
    assert ib.grad(lambda x: x[0] * x[1] * weights[0])(on_cpu([5.0, 7.0])).tolist() == [14, 10]
    scaled = ib.capture(lambda x: x * weights[1])
    assert scaled(weights).tolist() == [6, 9]
    weights[1] = 10
    assert scaled(on_cpu([1.0, 2.0])).tolist() == [10, 20]


def test_an_element_is_an_index():
    values, counts = on_cpu([2, -1, 0, 2, 4], "int8"), on_cpu([0, 0, 0, 0], "uint16")
    before = ib.stats("cpu").launches
    for i in range(4):
        counts[values[i]] += 1
    assert (counts.tolist(), ib.stats("cpu").launches) == ([1, 0, 2, 1], before)
    with pytest.raises(IndexError):
        counts[values[4]] = 1
