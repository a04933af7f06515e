"""Checks of a function's gradient against float64 finite differences, and of its batch against a loop."""

import isobit as ib
import numpy as np
from numpy.testing import assert_allclose
from samples import drawn


def strided(x):
    """The same values, seen backwards in every other element of a larger array."""
    return ib.asarray(x) if x.ndim == 0 else ib.asarray(np.repeat(x[..., ::-1], 2, -1))[..., ::-2]


def check_gradient(function, *arguments, order=1, tolerance=1e-6):
    """Compares derivatives along a random direction in each argument. A higher order checks the gradient's own."""
    result, pull_back = ib.vjp(function, *map(strided, arguments))
    cotangent = drawn(result.shape, np.asarray(result).dtype.type, 99)
    for i, (x, gradient) in enumerate(zip(arguments, pull_back(ib.asarray(cotangent)), strict=True)):
        assert (gradient.shape, np.asarray(gradient).dtype) == (x.shape, x.dtype)
        direction = drawn(x.shape, x.dtype.type, 50 + i)

        def moved(step, i=i, direction=direction):
            return np.asarray(
                function(*(ib.asarray(x + step * direction if i == j else x) for j, x in enumerate(arguments)))
            )

        expected = np.vdot(cotangent, (moved(1e-6) - moved(-1e-6)) / 2e-6).real
        assert_allclose(
            np.vdot(np.asarray(gradient), direction).real, expected, tolerance, tolerance, err_msg=f"argument {i}"
        )
    if order > 1:

        def gradients(g, *given):
            return ib.concat([ib.reshape(it, (-1,)) for it in ib.vjp(function, *given)[1](g)])

        check_gradient(gradients, cotangent, *arguments, order=order - 1, tolerance=10 * tolerance)


def check_batch(function, *arguments):
    """Batches over each argument alone, and over all."""
    count = len(arguments)
    for chosen in {*((i,) for i in range(count)), tuple(range(count))}:
        batches = [np.stack([x, x * 0.99, x * 1.01], -1) if i in chosen else x for i, x in enumerate(arguments)]
        axes = [-1 if i in chosen else None for i in range(count)]
        slices = ([ib.asarray(x[..., n] if i in chosen else x) for i, x in enumerate(batches)] for n in range(3))
        expected = np.stack([np.asarray(function(*given)) for given in slices])
        assert_allclose(
            np.asarray(ib.vmap(function, axes)(*map(ib.asarray, batches))), expected, 1e-11, 1e-11, strict=True
        )
