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
        lambda xp, x: xp.stack([x[:, 1:, -1], x[:, :-1, 0], x[::-1, 1:, 1], x[:, 1:, 0]][:channels], axis=-1),
    ):
        assert_array_equal(np.asarray(formula(ib, ib.asarray(a))), formula(np, a), strict=True)


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (3, np.uint16), (4, np.uint8)])
def test_widening_and_narrowing_channels(channels, dtype):
    a = drawn((67, 131, channels), dtype) * 255
    for formula in (
        lambda xp, x: xp.astype(x[..., -1], xp.float32) - xp.astype(x[..., 0], xp.float32),
        lambda xp, x: xp.astype(xp.astype(x[..., ::-1], xp.int32) * 3 + 1, xp.uint8),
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


def same_when_interpreted(function, a):
    assert_array_equal(np.asarray(function(ib.asarray(a))), np.asarray(function(ib.asarray(a, device="interp"))))


def read_apart(a, function):
    """The result from float64 planes, whose pixels are neither bytes nor interleaved."""
    planes = np.asarray(function(ib.asarray(np.moveaxis(a, -1, 0).astype(np.float64), device="interp"), False))
    return np.moveaxis(planes if a.dtype.kind == "f" else planes.clip(0, np.iinfo(a.dtype).max), 0, -1)


@pytest.mark.parametrize(
    ("channels", "dtype", "how"),
    [
        (3, np.uint8, "bilinear"),
        (1, np.uint8, "bicubic"),
        (2, np.uint8, "nearest"),
        (4, np.uint16, "bilinear"),
        (1, np.float32, "bilinear"),
    ],
)
def test_geometry(channels, dtype, how):
    a = drawn((20, 132, channels), dtype)
    # Each way to read a row, and the largest with its columns listed once.
    functions = [
        lambda x, last, size=size: ib.image.resize(x, size, interpolation=how, channels_last=last)
        for size in ((9, 19), (10, 66), (13, 101), (251, 263))
    ]
    for function in (*functions, lambda x, last: ib.image.rotate(x, 3, interpolation=how, channels_last=last)):
        same_when_interpreted(lambda x, function=function: function(x, True), a)
        error = abs(np.asarray(function(ib.asarray(a), True)) - read_apart(a, function))
        assert error.max() < (1e-3 if dtype == np.float32 else 0.501)


def test_colours():
    for function in (ib.image.rgb_to_hsv, ib.image.rgb_to_gray):
        same_when_interpreted(function, drawn((66, 263, 3), np.uint8))
