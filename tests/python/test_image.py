"""Filters, geometry and colours against SciPy's ndimage and OpenCV."""

import colorsys

import cv2
import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

pytestmark = pytest.mark.usefixtures("on_device")

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
# One has tiles inside and at every edge, and one is smaller than the windows.
SHAPES = [(2, 21, 300), (1, 2, 1)]


def drawn(shape, dtype=np.float32, seed=0):
    return (np.random.default_rng(seed).random(shape) * 256).astype(dtype)


def same(x, expected):
    assert_array_equal(np.asarray(x), expected, strict=True)


def near(x, expected, error=1e-3):
    assert_allclose(np.asarray(x), expected, rtol=1e-6, atol=error)


def padded_windows(a, size, mode):
    """SciPy's own filters go wrong where a window reaches several times past the image, so NumPy pads."""
    names = {"reflect": "symmetric", "nearest": "edge", "mirror": "reflect"}
    widths = [(0, 0)] * (a.ndim - 2) + [(n // 2, (n - 1) // 2) for n in size]
    return np.lib.stride_tricks.sliding_window_view(np.pad(a, widths, names.get(mode, mode)), size, (-2, -1))


@pytest.mark.parametrize("mode", MODES)
def test_correlation_and_convolution(mode):
    weights = drawn((4, 3), seed=1) / 1000
    for a in map(drawn, SHAPES):
        for ours, theirs in [(ib.image.correlate, ndimage.correlate), (ib.image.convolve, ndimage.convolve)]:
            found = ours(ib.asarray(a), ib.asarray(weights), mode=mode, cval=9, origin=(-1, 1))
            near(found, theirs(a, weights[None], mode=mode, cval=9, origin=(0, -1, 1)))
        large = drawn((3, 20), seed=2) / 5000
        near(
            ib.image.correlate(ib.asarray(a), ib.asarray(large), mode=mode),
            (padded_windows(a, (3, 20), mode) * large).sum((3, 4)),
        )


def test_a_loop_gives_the_bits_of_a_tile():
    x, weights = ib.asarray(drawn((20, 70))), ib.asarray(drawn((3, 5), seed=1))
    assert ib.digest(ib.image.correlate(x, weights)) == ib.digest(ib.image.correlate(x, ib.pad(weights, 9)))
    row = weights[0]
    assert ib.digest(ib.image.separable_filter(x, row, row)) == ib.digest(
        ib.image.separable_filter(x, ib.pad(row, 9), ib.pad(row, 9))
    )


@pytest.mark.parametrize("channels", [3, 5])
def test_integer_channels_round_and_saturate(channels):
    a = drawn((2, 14, 70, channels), np.uint8)
    weights = np.float32([[0.5, -1.25, 0], [0, 1.5, 0.25]])
    exact = ndimage.correlate(a.astype(float), weights[None, :, :, None], mode="mirror")
    same(
        ib.image.correlate(ib.asarray(a), ib.asarray(weights), mode="mirror", channels_last=True),
        np.clip(np.rint(exact), 0, 255).astype(np.uint8),
    )


def test_complex_images_and_weights():
    a = drawn((5, 6)) + 1j * drawn((5, 6), seed=1)
    weights = (drawn((3, 3), seed=2) + 1j * drawn((3, 3), seed=3)) / 1000
    near(ib.image.convolve(ib.asarray(a), ib.asarray(weights)), ndimage.convolve(a, weights))
    near(ib.image.correlate(ib.asarray(a), ib.asarray(weights)), ndimage.correlate(a, weights))
    near(ib.image.convolve(ib.asarray(a.real), ib.asarray(weights)), ndimage.convolve(a.real, weights))


def test_gaussian_and_sobel():
    a = drawn((40, 150), np.float64)
    for sigma in [1.2, (0, 6.3)]:
        near(ib.image.gaussian_filter(ib.asarray(a), sigma), ndimage.gaussian_filter(a, sigma), 1e-11)
    small = a.astype(np.uint8)
    for axis in (0, 1, -1, -2):
        same(ib.image.sobel(ib.asarray(small), axis), ndimage.sobel(small.astype(np.int16), axis))


@pytest.mark.parametrize(
    ("dtype", "footprint", "mode"),
    [
        (np.float32, (11, 6), "reflect"),
        (np.uint8, (2, 5), "constant"),
        (np.int64, (3, 19), "wrap"),
        (bool, np.array([[0, 1, 1, 0], [1, 1, 0, 0]]), "mirror"),
        (np.float32, np.tri(4, 18, 9), "nearest"),
    ],
)
def test_erosion_and_dilation(dtype, footprint, mode):
    a = drawn((30, 300)) > 40 if dtype is bool else (drawn((30, 300)) - 100).astype(np.int64).astype(dtype)
    mask = np.ones(footprint) if isinstance(footprint, tuple) else footprint
    given = footprint if isinstance(footprint, tuple) else ib.asarray(footprint)
    same(
        ib.image.erode(ib.asarray(a), given, mode=mode, cval=1),
        ndimage.grey_erosion(a, footprint=mask, mode=mode, cval=1),
    )
    same(
        ib.image.dilate(ib.asarray(a), given, mode=mode, cval=1),
        ndimage.grey_dilation(a, footprint=mask, mode=mode, cval=1),
    )


def test_nan_and_zeros_in_order_filters():
    x = ib.asarray([[0.0, -0.0, 5, 6, -np.nan, 7, 8, np.nan, 9]])
    same(ib.image.erode(x, (1, 2)), np.float32([[0, 0, 0, 5, np.nan, np.nan, 7, np.nan, np.nan]]))
    assert np.signbit(np.asarray(ib.image.erode(x, (1, 2)))[0, :2]).tolist() == [False, True]
    same(ib.image.dilate(x, (1, 2)), np.float32([[0, 5, 6, np.nan, np.nan, 8, np.nan, np.nan, 9]]))
    assert np.signbit(np.asarray(ib.image.dilate(-x, (1, 2)))[0, :2]).tolist() == [False, False]
    assert not np.signbit(np.asarray(ib.image.dilate(x, (1, 2)))[0, 0])
    same(ib.image.median_filter(x, (1, 3)), np.float32([[0, 0, 5, 6, 7, 8, 8, 9, 9]]))


@pytest.mark.parametrize(
    ("dtype", "mask", "mode"),
    [
        (np.float32, np.ones((4, 4)), "mirror"),
        (np.uint8, np.ones((5, 3)), "constant"),
        (np.int8, np.tri(3), "reflect"),
        (np.float32, np.ones((8, 8)), "wrap"),
        (np.uint8, np.tri(3, 19, 15), "nearest"),
    ],
)
def test_medians(dtype, mask, mode):
    for shape in [(7, 150), (2, 3)]:
        a = (drawn(shape) - 128).astype(np.int64).astype(dtype)
        exact = np.median(padded_windows(a, mask.shape, mode)[..., mask != 0], -1)
        same(
            ib.image.median_filter(ib.asarray(a), ib.asarray(mask), mode=mode),
            np.rint(exact).astype(dtype) if a.dtype.kind != "f" else exact,
        )


@pytest.mark.parametrize(
    ("dtype", "size", "mode"),
    [
        (np.float32, (5, 5), "nearest"),
        (np.float64, (4, 3), "constant"),
        (np.float32, (3, 19), "mirror"),
    ],
)
def test_bilateral(dtype, size, mode):
    down, right = np.indices(size)
    distance = (down - size[0] // 2) ** 2 + (right - size[1] // 2) ** 2
    for shape in SHAPES:
        a = drawn(shape, dtype)
        windows = padded_windows(a.astype(np.longdouble), size, mode)
        weights = np.exp(-distance / np.longdouble(2 * 1.5**2) - (windows - a[..., None, None]) ** 2 / (2 * 40**2))
        exact = (weights * windows).sum((-2, -1)) / weights.sum((-2, -1))
        found = np.asarray(ib.image.bilateral_filter(ib.asarray(a), size, 1.5, 40, mode=mode))
        assert abs(found - exact).max() <= 256 * np.finfo(dtype).eps


def test_bilateral_ignores_far_values_and_spreads_nan():
    a = np.full((9, 150), 7, np.float32)
    a[4, 70], a[4, 80], a[0, 0] = 3e38, -1e6, np.nan
    expected = a.copy()
    expected[:3, :3] = np.nan
    same(ib.image.bilateral_filter(ib.asarray(a), 5, 1.5, 40, mode="nearest"), expected)


@pytest.mark.parametrize("shape", [(20, 90), (9, 40, 3), (1, 2)])
def test_resize(shape):
    a = drawn(shape)
    for rows, columns in [(41, 190), (11, 45), (3, 7)]:
        for name, flag in [("bilinear", cv2.INTER_LINEAR), ("bicubic", cv2.INTER_CUBIC)]:
            found = ib.image.resize(ib.asarray(a), (rows, columns), interpolation=name, channels_last=a.ndim == 3)
            near(found, cv2.resize(a, (columns, rows), interpolation=flag), 5e-3)
        picks = np.ix_(
            *[(2 * np.arange(to) + 1) * own // (2 * to) for own, to in zip(shape, (rows, columns), strict=False)]
        )
        small = a.astype(np.uint8)
        same(
            ib.image.resize(ib.asarray(small), (rows, columns), interpolation="nearest", channels_last=a.ndim == 3),
            small[picks],
        )


def test_halving_takes_the_mean_of_four_and_a_centre_ignores_its_neighbours():
    a = np.arange(6 * 96, dtype=np.float32).reshape(6, 96) % 37
    a[0, 0] = np.inf
    assert_array_equal(ib.image.resize(ib.asarray(a), (3, 48)), a.reshape(3, 2, 48, 2).mean((1, 3)))
    assert_array_equal(ib.image.resize(ib.asarray(a), (2, 32)), a[1::3, 1::3])


@pytest.mark.parametrize("mode", MODES)
def test_warps(mode):
    a = drawn((2, 20, 30, 3))
    theirs = {"mode": "grid-" + mode if mode in ("constant", "wrap") else mode, "cval": 7, "order": 1}
    matrix = np.array([[1.3, 0.4, -25.1], [-0.7, 2.1, 3.3]])
    found = ib.image.affine_transform(
        ib.asarray(a), matrix.tolist(), size=(50, 37), mode=mode, cval=7, channels_last=True
    )
    near(found[1, ..., 2], ndimage.affine_transform(a[1, ..., 2], matrix, output_shape=(50, 37), **theirs))
    grey = a[0, ..., 0]
    places = np.random.default_rng(4).normal(0, 60, (2, 5, 4, 3))
    found = ib.image.map_coordinates(ib.asarray(grey), ib.asarray(places), interpolation="nearest", mode=mode, cval=7)
    same(found, ndimage.map_coordinates(grey, places, **{**theirs, "order": 0}))


def test_rotation():
    a = drawn((20, 31))
    size = ib.image.rotated_size(a.shape, 33)
    near(ib.image.rotate(ib.asarray(a), 33, size=size), ndimage.rotate(a, 33, order=1, mode="grid-constant"))
    same(ib.image.rotate(ib.asarray(a), -270, size=(31, 20), interpolation="bicubic"), np.rot90(a))


def test_coordinates_keep_their_fractions_far_from_the_origin():
    a = drawn((2, 60000))
    matrix = np.array([[1, 0, 0], [0.1, 0.987654321, 0.3]])
    near(
        ib.image.affine_transform(ib.asarray(a), matrix.tolist()),
        ndimage.affine_transform(a, matrix, order=1, mode="grid-constant"),
        1e-2,
    )


def test_coordinates_that_are_no_numbers_read_the_border():
    places = ib.asarray([[np.nan, np.inf, 0, 1e30], [0, 0, -np.inf, 0]])
    same(ib.image.map_coordinates(ib.ones((3, 3)), places, cval=5), np.float32([5, 5, 5, 5]))


def test_colours():
    a = drawn((9, 40, 3), np.uint8)
    a[0, :3] = [[0, 0, 0], [9, 9, 9], [255, 0, 1]]
    x, unit = ib.asarray(a), ib.asarray(a / 255)
    near(ib.image.rgb_to_gray(x), cv2.cvtColor(a, cv2.COLOR_RGB2GRAY), 1)
    near(ib.image.rgb_to_ycbcr(x), cv2.cvtColor(a, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], 1)
    assert (
        np.abs((np.asarray(ib.image.rgb_to_hsv(x)) - cv2.cvtColor(a, cv2.COLOR_RGB2HSV_FULL)).view(np.int8)).max() <= 1
    )
    near(ib.image.rgb_to_hsv(unit), [[colorsys.rgb_to_hsv(*pixel) for pixel in row] for row in a / 255], 1e-12)
    near(ib.image.hsv_to_rgb(ib.image.rgb_to_hsv(unit)), a / 255, 1e-12)
    near(ib.image.ycbcr_to_rgb(ib.image.rgb_to_ycbcr(unit)), a / 255, 1e-12)
    same(ib.image.rgb_to_gray(ib.image.gray_to_rgb(x[..., 0], channel_axis=0), channel_axis=0), a[..., 0])


def test_infinite_pixels_stay_where_they_are():
    a = np.float32([[1, np.inf, 3], [3e38, -3e38, 6]])
    same(ib.image.resize(ib.asarray(a), a.shape), a)
    same(ib.image.rotate(ib.asarray(a), 90, size=(3, 2), interpolation="bicubic"), np.rot90(a))
    same(ib.image.resize(ib.asarray(a[:1]), (1, 6)), np.float32([[1] + [np.inf] * 4 + [3]]))
    near(ib.image.resize(ib.asarray(a[1:, :2]), (1, 4)), [[3e38, 1.5e38, -1.5e38, -3e38]])


def test_bools_round_like_integers():
    same(
        ib.image.correlate(ib.asarray([[True, False, True]]), ib.asarray([[-1, 0.6, 0.1]]), mode="constant"),
        np.array([[True, False, True]]),
    )


def test_a_colour_image_must_be_called_one():
    photo = ib.ones((8, 8, 3))
    with pytest.raises(ValueError, match="channels_last"):
        ib.image.resize(photo, 4)
    with pytest.raises(ValueError, match="rgb_to_gray"):
        ib.image.orb(photo)
    assert ib.image.resize(photo, 4, channels_last=False).shape == (8, 4, 4)


def test_perspective():
    a = drawn((40, 70, 3))
    matrix = np.array([[0.9, 0.2, -3], [-0.1, 1.1, 2], [4e-3, -2e-3, 1]])
    places = np.tensordot(matrix, [*np.indices((45, 66)), np.ones((45, 66))], 1)
    planes = [
        ndimage.map_coordinates(a[..., i], places[:2] / places[2], order=1, mode="grid-constant", cval=7)
        for i in range(3)
    ]
    for scale in (1, -1e-60):
        found = ib.image.perspective_transform(
            ib.asarray(a), (matrix * scale).tolist(), cval=7, size=(45, 66), channels_last=True
        )
        near(found, np.stack(planes, -1), 1e-2)
    # The first row is the horizon.
    horizon = ib.image.perspective_transform(ib.ones((3, 5)), [[1, 0, 0], [0, 1, 0], [1, 0, 0]], cval=7)
    same(horizon, np.float32([[7] * 5, [1] * 5, [1] * 5]))
    with pytest.raises(ValueError, match="perspective_transform: the matrix holds nan"):
        ib.image.perspective_transform(ib.ones((3, 5)), [[np.nan] * 3] * 3)


@pytest.mark.parametrize("how", ["bilinear", "bicubic"])
@pytest.mark.many_kernels
def test_antialiasing_is_pillows(how):
    a = drawn((41, 67, 2))
    for size in ((9, 20), (1, 1), (41, 100), (70, 66)):
        planes = [Image.fromarray(a[..., i]).resize(size[::-1], Image.Resampling[how.upper()]) for i in range(2)]
        near(
            ib.image.resize(ib.asarray(a), size, interpolation=how, antialias=True, channels_last=True),
            np.stack(planes, -1),
        )
    whole = ib.asarray(a[..., 0].astype(np.uint8))
    exact = ib.image.resize(ib.astype(whole, ib.float32), (9, 20), interpolation=how, antialias=True)
    same(
        ib.image.resize(whole, (9, 20), interpolation=how, antialias=True), np.rint(np.asarray(exact)).astype(np.uint8)
    )


@pytest.mark.many_kernels
def test_antialiasing_has_a_gradient_and_keeps_nan_local():
    for check in (check_gradient, check_batch):
        check(lambda x: ib.image.resize(x, (2, 3), antialias=True), drawn((7, 8), np.float64) / 256)
    found = ib.image.resize(ib.asarray([[1, 1, 1, np.nan, 1, 1, 1, 1]]), (1, 4), antialias=True)
    same(ib.isnan(found), np.array([[False, True, True, False]]))
    with pytest.raises(ValueError, match="not nearest"):
        ib.image.resize(ib.ones((4, 5)), 2, interpolation="nearest", antialias=True)
