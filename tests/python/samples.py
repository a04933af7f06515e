"""Seeded inputs, and comparisons with NumPy's results."""

import numpy as np
from numpy.testing import assert_array_equal

FLOATS = [np.float32, np.float64, np.complex64, np.complex128]


def drawn(shape, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    if dtype is bool:
        return rng.random(shape) < 0.3
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def same(x, expected):
    assert_array_equal(np.asarray(x), expected, strict=True)


def wide(x):
    """The same values in double precision."""
    x = np.asarray(x)
    return x.astype(np.result_type(x, np.float64))


def near(x, expected, dtype, epsilons):
    """The error is at most so many of the type's epsilons of the greatest expected magnitude."""
    x = np.asarray(x)
    assert (x.shape, x.dtype) == (np.shape(expected), dtype)
    allowed = epsilons * float(np.finfo(dtype).eps) * np.abs(expected).max(initial=0)
    assert np.abs(x - expected).max(initial=0) <= allowed
