import isobit as ib
import numpy as np
import pytest
from isobit import lanes
from numpy.testing import assert_array_equal


@pytest.mark.usefixtures("on_device")
def test_a_stencil_has_the_bits_of_the_same_formula_on_arrays():
    x = ib.Generator(1).uniform((2, 19, 150), high=1e6)
    found = lanes.stencil(x, lambda w: lanes.sin(w(-2, 1)) * w(0, 0) ** 2 + (w(1, 3) > 5e5), mode="wrap")
    expected = ib.sin(ib.roll(x, (2, -1), axis=(1, 2))) * x**2 + (ib.roll(x, (-1, -3), axis=(1, 2)) > 5e5)
    assert ib.digest(found) == ib.digest(expected)


def test_the_operators_that_cpp_lacks_are_functions_too():
    found = lanes.compute(4, lambda lane: lanes.floor_divide(lanes.pow(lane.position(0), 2) - 3, 2))
    assert found.tolist() == [-2, -1, 0, 3]


@pytest.mark.usefixtures("on_device")
@pytest.mark.counts_kernels
def test_loops_loads_and_parameters():
    a, b = np.arange(12).reshape(3, 4), np.arange(20).reshape(4, 5)
    x, y = ib.asarray(a), ib.asarray(b)

    def product(start, turns):
        def formula(lane):
            row, column = lane.position(0), lane.position(-1)

            def step(k, state):
                return [state[0] + lane.load(x, [row, k]) * lane.load(y, [k, column])]

            return lane.loop(turns, [lane.parameter(start, ib.int64)], step)[0]

        return np.asarray(lanes.compute((3, 5), formula))

    assert_array_equal(product(7, 4), a @ b + 7)
    before = ib.stats()
    assert_array_equal(product(8, 9), a @ b + 8)
    assert (ib.stats().compiles, ib.stats().disk_hits) == (before.compiles, before.disk_hits)
    assert lanes.compute((), lambda lane: 2.5).tolist() == 2.5
    assert lanes.compute(3, lambda lane: lane.load(x, [lane.position(0) - 1, 2**32 + 1])).tolist() == [0, 0, 0]


def test_misuse_is_named():
    x, kept = ib.ones((3, 3)), []
    lanes.stencil(x, lambda w: kept.append(w(0, 0)) or 1)
    with pytest.raises(ValueError, match="outside its formula"):
        lanes.stencil(x, lambda w: w(0, 0) + kept[0])
    with pytest.raises(ValueError, match="outside its loop"):
        lanes.stencil(x, lambda w: w.loop(2, [w(0, 0)], lambda k, s: kept.append(k) or s)[0] + kept[-1])
    with pytest.raises(TypeError, match="use where"):
        lanes.stencil(x, lambda w: 1 if w(0, 0) > 0 else 2)
    with pytest.raises(IndexError, match="more than 8"):
        lanes.stencil(x, lambda w: w(9, 0))
    with pytest.raises(TypeError, match="NoneType"):
        lanes.compute(2, lambda lane: None)
