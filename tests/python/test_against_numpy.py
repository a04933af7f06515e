"""Random programs of operations, types and views, whose every result is defined to the bit by NumPy too."""

import isobit as ib
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]
UNARY = ["negative", "abs", "square", "floor", "round"]
BINARY = ["add", "subtract", "multiply", "floor_divide", "remainder", "less", "equal"]


def elements(dtype, shape):
    floats = st.floats(-100, 100, width=16)
    return arrays.arrays(dtype, shape, elements=floats if dtype.kind == "f" else None)


def step(draw, expected, device):
    """Return one operation, as a function of the namespace and an array."""
    shape = expected.shape
    axis = draw(st.integers(-len(shape), len(shape) - 1)) if shape else None
    kind = draw(
        st.sampled_from(["unary", "binary", "cast", "slice", "assign", "permute", "roll", "join", "reduce", "take"])
    )

    def both(values):
        return {np: values, ib: ib.asarray(values, device=device)}

    if kind == "unary":
        name = draw(st.sampled_from(UNARY))
        return lambda xp, x: getattr(xp, name)(x)
    if kind == "binary":
        name = draw(st.sampled_from(BINARY))
        other = both(draw(elements(expected.dtype, draw(arrays.broadcastable_shapes(shape, max_dims=3, max_side=3)))))

        def combine(xp, x):
            result = getattr(xp, name)(x, other[xp])
            if xp is np and name == "floor_divide" and x.dtype.kind == "f":
                # Here NumPy departs from the Array API standard.
                result = np.where(np.isinf(x), x / other[np], result)
            return xp.astype(result, x.dtype)

        return combine
    if kind == "cast":
        # NumPy does not define a float that is out of an integer type's range.
        name = draw(st.sampled_from(TYPES[-3:] if expected.dtype.kind == "f" else TYPES))
        return lambda xp, x: xp.astype(x, getattr(xp, name))
    if kind in ("slice", "assign"):
        key = draw(arrays.basic_indices(shape, allow_newaxis=kind == "slice"))
        if kind == "slice":
            return lambda xp, x: x[key]
        values = both(draw(elements(expected.dtype, np.shape(expected[key]))))

        def assign(xp, x):
            x = xp.asarray(x, copy=True)
            x[key] = values[xp]
            return x

        return assign
    if axis is None or kind == "permute":
        order = tuple(draw(st.permutations(range(len(shape)))))
        return lambda xp, x: xp.permute_dims(x, order)
    if kind == "roll":
        shift = draw(st.integers(-9, 9))
        return lambda xp, x: xp.roll(x, shift, axis=axis)
    if kind == "join" or shape[axis] == 0:
        return lambda xp, x: xp.concat([xp.flip(x), x], axis=axis)
    if kind == "take":
        indices = both(draw(arrays.arrays("int64", 3, elements=st.integers(-shape[axis], shape[axis] - 1))))
        return lambda xp, x: xp.take(x, indices[xp], axis=axis)
    name = draw(st.sampled_from(["argmax", "argmin"] + ([] if expected.dtype.kind == "f" else ["sum", "prod", "max"])))
    return lambda xp, x: getattr(xp, name)(x, axis=axis)


def test_random_programs_match_numpy(device):
    programs = {"interp": 400, "cpu": 150, "cuda": 40, "opencl": 8}[device.backend]

    @settings(max_examples=programs, derandomize=True, deadline=None, database=None)
    @given(st.data())
    def check(data):
        dtype = np.dtype(data.draw(st.sampled_from(TYPES)))
        expected = data.draw(elements(dtype, data.draw(arrays.array_shapes(min_side=1, max_dims=3, max_side=9))))
        actual = ib.asarray(expected, device=device)
        for _ in range(data.draw(st.integers(2, 8))):
            operation = step(data.draw, expected, device)
            with np.errstate(all="ignore"):
                expected = np.asarray(operation(np, expected))
            actual = operation(ib, actual)
        np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)

    check()
