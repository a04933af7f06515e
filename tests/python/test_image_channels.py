"""Interleaved channels, which a CPU moves by whole vectors from a certain size on, against NumPy and the interpreter."""

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("on_cpu")


def drawn(shape, dtype):
    return (np.random.default_rng(0).random(shape) * 256).astype(dtype)


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (2, np.int16), (4, np.float32), (3, np.complex128)])
def test_moving_channels(channels, dtype):
    a = drawn((67, 131, channels), dtype)
    for formula in (
        lambda xp, x: x[..., ::-1] + x[0, 0],
        lambda xp, x: x[1:, :-2, 1:] * x[1:, 2:, :1],
        lambda xp, x: xp.stack([x[..., -1], x[..., 0], x[..., 1] + 1], axis=-1),
        lambda xp, x: xp.concat([x, x[..., :1]], axis=-1),
        lambda xp, x: xp.roll(x, 1, axis=-1) + xp.roll(x, 5, axis=1),
        lambda xp, x: xp.permute_dims(x, (2, 0, 1)) + 1,
    ):
        assert_array_equal(np.asarray(formula(ib, ib.asarray(a))), formula(np, a), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.bool_])
def test_sums_of_bytes(dtype):
    for a in (
        drawn((67, 131, 3), np.uint8).astype(dtype),
        np.full((67, 131, 3), 255 if dtype == np.uint8 else -128).astype(dtype),
    ):
        assert_array_equal(np.asarray(ib.sum(ib.asarray(a), axis=(0, 1))), a.sum((0, 1)))
        assert_array_equal(np.asarray(ib.sum(ib.asarray(a), axis=0)), a.sum(0))
        assert_array_equal(np.asarray(ib.mean(ib.asarray(a), axis=(0, 1))), a.mean((0, 1)).astype(np.float32))


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (4, np.uint16), (1, np.float32), (2, np.float64)])
def test_colours_and_geometry(channels, dtype):
    a = drawn((66, 264, channels), dtype)
    x = ib.asarray(a)
    for how in ("nearest", "bilinear", "bicubic"):
        for function in (
            lambda x, how=how: ib.image.rotate(x, 3, interpolation=how, channels_last=True),
            lambda x, how=how: ib.image.resize(x, (20, 37), interpolation=how, channels_last=True),
        ):
            # Pixels that are still to be computed are read one by one.
            pending = ib.maximum(ib.asarray(a, device="interp"), 0)
            assert_array_equal(np.asarray(function(x)), np.asarray(function(pending)), strict=True)
    halved = np.asarray(ib.image.resize(x, (33, 132), channels_last=True))
    assert abs(halved - a.reshape(33, 2, 132, 2, -1).mean((1, 3), np.float64)).max() <= (
        0.5 if a.dtype.kind == "u" else 1e-4
    )
    if channels == 3:
        assert_array_equal(np.asarray(ib.image.rgb_to_hsv(x)), np.asarray(ib.image.rgb_to_hsv(ib.asarray(a, device="interp"))))
