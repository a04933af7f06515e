"""Filters over any axes against SciPy's ndimage."""

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

pytestmark = pytest.mark.usefixtures("on_interpreter")

GENERATOR = np.random.default_rng(0)
VOLUME = (GENERATOR.random((6, 7, 9, 3)) * 256).astype(np.float32)
CASES = [
    ((0, 1, 2), "constant"),
    ((0, 1, 2), "reflect"),
    ((1, 2, 3), "mirror"),
    ((0, 2), "wrap"),
    ((1,), "nearest"),
    ((0, 1, 2, 3), "wrap"),
]


def near(x, expected):
    assert_allclose(np.asarray(x), expected, 1e-5, 5e-3, strict=True)


@pytest.mark.parametrize(("axes", "mode"), CASES)
def test_linear_filters(axes, mode):
    x, count = ib.asarray(VOLUME), len(axes)
    weights = np.random.default_rng(1).random((4, 3, 2, 2)[:count]).astype(np.float32)
    options = {"axes": axes, "mode": mode, "cval": 9.5}
    for name in ("correlate", "convolve"):
        origin = (1, -1, 0, 0)[:count]
        found = getattr(ib.image, name)(x, ib.asarray(weights), origin=origin, **options)
        near(found, getattr(ndimage, name)(VOLUME, weights, origin=origin, **options))
    sigma = (0.7, 0.0, 0.5, 0.3)[:count]
    near(ib.image.gaussian_filter(x, sigma, **options), ndimage.gaussian_filter(VOLUME, sigma, **options))
    sobel = np.ones(())
    for axis in axes:
        sobel = np.multiply.outer(sobel, [-1, 0, 1] if axis == axes[count // 2] else [1, 2, 1])
    near(ib.image.sobel(x, axes[count // 2], **options), ndimage.correlate(VOLUME, sobel, **options))


@pytest.mark.parametrize(("axes", "mode"), CASES)
def test_order_filters(axes, mode):
    a, count = VOLUME.astype(np.uint8), len(axes)
    sides = (3, 2, 3, 2)[:count]
    mask = np.arange(np.prod(sides)).reshape(sides) % 7 < 3
    mask.flat[-1] ^= mask.sum() % 2 == 0
    options = {"axes": axes, "mode": mode, "cval": 99, "origin": (1, 0, -1, 0)[:count]}
    for ours, theirs in ((ib.image.erode, ndimage.grey_erosion), (ib.image.dilate, ndimage.grey_dilation)):
        assert_array_equal(np.asarray(ours(ib.asarray(a), sides, **options)), theirs(a, sides, **options), strict=True)
        assert_array_equal(
            np.asarray(ours(ib.asarray(a), ib.asarray(mask), **options)), theirs(a, footprint=mask, **options)
        )
    found = ib.image.median_filter(ib.asarray(a), ib.asarray(mask), **options)
    assert_array_equal(np.asarray(found), ndimage.median_filter(a, footprint=mask, **options), strict=True)
    assert_array_equal(
        np.asarray(ib.image.median_filter(ib.asarray(a), 3, **options)), ndimage.median_filter(a, 3, **options)
    )


def test_types_are_rounded_once(on_cpu):
    a = VOLUME.astype(np.uint8)
    blurred = np.asarray(ib.image.gaussian_filter(ib.asarray(a), 0.5, axes=(0, 1, 2)))
    assert blurred.dtype == np.uint8
    assert abs(blurred - ndimage.gaussian_filter(a * 1.0, 0.5, axes=(0, 1, 2))).max() <= 0.501
    assert_array_equal(
        np.asarray(ib.image.sobel(ib.asarray(a), 0, axes=(0, 1, 2, 3))),
        ndimage.sobel(a.astype(np.int16), 0),
        strict=True,
    )
    cross = ndimage.generate_binary_structure(3, 1)
    solid = a[..., 0] > 40
    found = ib.image.erode(ib.asarray(solid), ib.asarray(cross), axes=(0, 1, 2), mode="constant")
    assert_array_equal(np.asarray(found), ndimage.binary_erosion(solid, cross), strict=True)
    weights = GENERATOR.random((2, 2, 2)) + 1j
    found = ib.image.convolve(ib.asarray(VOLUME[..., 0] * np.float64(1)), ib.asarray(weights), axes=(0, 1, 2))
    near(found, ndimage.convolve(VOLUME[..., 0] * np.float64(1), weights))


def test_axes_go_with_the_weights_in_their_order():
    weights = ib.asarray(GENERATOR.random((2, 3, 4), np.float32))
    x = ib.asarray(VOLUME)
    expected = ib.image.correlate(x, ib.permute_dims(weights, (1, 2, 0)), axes=(0, 1, 2))
    near(ib.image.correlate(x, weights, axes=(2, 0, -3)), np.asarray(expected))
    plain = ib.image.bilateral_filter(x, (3, 2), 1, 50, channels_last=True)
    near(ib.image.bilateral_filter(x, (3, 2), 1, 50, axes=(1, 2)), np.asarray(plain))


def test_gradients_and_batches():
    a, weights = GENERATOR.random((3, 4, 5)), GENERATOR.random((2, 2, 3))
    for check in (check_gradient, check_batch):
        check(lambda x, w: ib.image.convolve(x, w, axes=(0, 1, 2)), a, weights)
        check(lambda x: ib.image.gaussian_filter(x, 0.4, axes=(0, 1, 2)), a)
    check_batch(lambda x: ib.image.median_filter(x, 2, axes=(0, 1, 2)), a)


@pytest.mark.parametrize("shape", [(0, 4, 5), (3, 0, 5), (3, 4, 0), (1, 1, 1)])
def test_empty_and_single_volumes(shape):
    x, axes = ib.full(shape, 2.0), (0, 1, 2)
    cube = ib.ones((3, 3, 3))
    for found in (
        ib.image.correlate(x, cube / 27, axes=axes),
        ib.image.gaussian_filter(x, 0.3, axes=axes),
        ib.image.dilate(x, 3, axes=axes),
        ib.image.erode(x, cube, axes=axes),
        ib.image.median_filter(x, 3, axes=axes),
    ):
        near(found, np.full(shape, 2, np.float32))


def test_errors():
    x = ib.ones((5, 6, 7))
    for call, message in (
        (lambda: ib.image.erode(x, (3, 3), axes=(0, 1, 2)), r"erode: 3 axes are filtered, but the window is \(3, 3\)"),
        (lambda: ib.image.erode(x, (3, 3, 3)), "give axes"),
        (lambda: ib.image.erode(x, 3, axes=0, channels_last=True), "not both"),
        (lambda: ib.image.erode(x, 3, axes=(0, 1, 2), origin=(2, 0, 0)), "origin 2 lies outside"),
        (lambda: ib.image.dilate(x, ib.zeros((3, 3, 3)), axes=(0, 1, 2)), "no pixel"),
        (lambda: ib.image.correlate(x, ib.ones(3), axes=(0, 1)), r"the weights are \(3,\)"),
        (lambda: ib.image.gaussian_filter(x, (1, 2), axes=(0, 1, 2)), "sigma has 2 values"),
        (lambda: ib.image.sobel(x, 0, axes=(1, 2)), "not one of axes"),
        (lambda: ib.image.bilateral_filter(x, 3, 1, 1, axes=0), "bilateral_filter"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
