"""Labels, edges, corners, templates and homographies against SciPy and OpenCV."""

import cv2
import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, measure

CAMERA = data.camera()[60:201, 150:347]


def same(x, expected):
    assert_array_equal(np.asarray(x), expected, strict=True)


def speckles(shape, share, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def check_labels(a, structure=None):
    labels, count = ib.image.label(ib.asarray(a), None if structure is None else ib.asarray(structure))
    expected, expected_count = ndimage.label(a, structure)
    same(labels, expected)
    assert int(count) == expected_count


@pytest.mark.parametrize("shape", [(37, 131), (40, 64), (5, 31), (300, 1), (1, 97), (200,), (7, 9, 40), (3, 1, 4, 5)])
def test_labels_have_scipys_numbers(on_device, shape):
    for share in (0.0, 0.3, 0.6, 0.95, 1.0):
        for connectivity in (1, len(shape)):
            check_labels(speckles(shape, share), ndimage.generate_binary_structure(len(shape), connectivity))


def test_labels_under_every_structure(on_cpu):
    for bits in range(16):
        half = [bits >> i & 1 for i in range(4)]
        check_labels(speckles((33, 100), 0.6, bits), np.reshape([*half, bits % 2, *half[::-1]], (3, 3)))
    for seed in range(8):
        structure = speckles((3, 3, 3), 0.15, seed)
        check_labels(speckles((6, 5, 70), 0.5, seed), structure | np.flip(structure))


@pytest.mark.many_kernels
def test_labels_of_regions_that_threads_share(on_device):
    check_labels(speckles((400, 700), 0.593))
    snake = np.zeros((301, 500), bool)
    snake[:, ::2] = snake[0, 1::4] = snake[-1, 3::4] = True
    check_labels(snake)
    check_labels(snake.T)


def test_labels_of_odd_arrays(on_cpu):
    for a in (np.zeros((0, 4)), np.array([[2.5]]), np.array([np.nan, 0, -0.0, 1e-45], np.float32)):
        check_labels(a)
    assert int(ib.image.label(ib.asarray(3)).num_features) == 1
    with pytest.raises(ValueError, match=r"label: the structure must have a side of 3 .* \(3, 3\)"):
        ib.image.label(ib.ones(5), ib.ones((3, 3)))
    with pytest.raises(ValueError, match="symmetric"):
        ib.image.label(ib.ones(5), ib.asarray([1, 1, 0]))


def test_labels_of_a_batch_each_start_from_one(on_cpu):
    a = speckles((4, 9, 50), 0.5)
    a[1] = False
    for function in (ib.vmap(ib.image.label), ib.capture(ib.vmap(ib.image.label))):
        labels, counts = function(ib.asarray(a))
        same(labels, np.stack([ndimage.label(it)[0] for it in a]))
        same(counts, np.int32([ndimage.label(it)[1] for it in a]))


@pytest.mark.parametrize("l2", [False, True])
def test_canny_is_opencvs(on_device, l2):
    noise = np.random.default_rng(0).integers(0, 4, (50, 96), np.uint8) * 85
    for a in (CAMERA, noise, CAMERA[:1], CAMERA[:, :1].copy()):
        for low, high in ((50, 150), (0, 0), (20.5, 600.7), (300, 1e9)):
            same(ib.image.canny(ib.asarray(a), low, high, l2_gradient=l2), cv2.Canny(a, low, high, L2gradient=l2))


def test_canny_of_batches_and_other_types(on_cpu):
    batch = np.stack([CAMERA, CAMERA[::-1]])
    expected = np.stack([cv2.Canny(it, 40, 120) for it in batch])
    same(ib.vmap(lambda x: ib.image.canny(x, 40, 120))(ib.asarray(batch)), expected)
    same(ib.image.canny(ib.asarray(batch.astype(np.uint16) * 64), 40 * 64, 120 * 64), expected)
    same(ib.image.canny(ib.asarray(batch.astype(np.float16) / 256), 40 / 256, 120 / 256), expected)
    same(ib.image.canny(ib.full((5, 6), np.nan), 0, 0), np.zeros((5, 6), np.uint8))
    assert ib.image.canny(ib.zeros((0, 6)), 1, 2).shape == (0, 6)
    with pytest.raises(ValueError, match="canny: the thresholds are 9 and 3"):
        ib.image.canny(ib.asarray(CAMERA), 9, 3)
    with pytest.raises(ValueError, match="rgb_to_gray"):
        ib.image.canny(ib.ones((8, 8, 3)), 1, 2)


@pytest.mark.many_kernels
def test_equalisation_is_opencvs(on_device):
    planes = np.stack([CAMERA, CAMERA // 3 + 9, np.full_like(CAMERA, 77)])
    expected = np.stack([cv2.equalizeHist(it) for it in planes])
    same(ib.vmap(ib.image.equalize_histogram)(ib.asarray(planes)), expected)
    same(
        ib.image.equalize_histogram(ib.asarray(planes.transpose(1, 2, 0)), channels_last=True),
        expected.transpose(1, 2, 0),
    )
    same(
        ib.image.equalize_histogram(ib.asarray(np.uint16([[7, 900, 900, 60000]]))),
        np.uint16([[0, 43690, 43690, 65535]]),
    )
    with pytest.raises(TypeError, match="uint8 or uint16, not float32"):
        ib.image.equalize_histogram(ib.ones((4, 5)))


def test_moments(on_cpu):
    x = ib.asarray(np.stack([CAMERA, CAMERA * 0]))
    assert_allclose(np.asarray(ib.image.moments(x)), [measure.moments(CAMERA * 1.0), np.zeros((4, 4))], 1e-13)
    central = np.asarray(ib.image.moments(x, central=True))
    theirs = cv2.moments(CAMERA)
    for p, q in ((2, 0), (1, 1), (0, 3), (2, 1)):
        assert_allclose(central[:, p, q], [theirs[f"mu{q}{p}"], 0], 1e-9)
    a = np.random.default_rng(0).random((5, 6))
    check_gradient(lambda x: ib.image.moments(x, order=2, central=True), a)
    check_batch(ib.image.moments, a)


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.many_kernels
def test_harris(on_device, size):
    for a in (CAMERA, CAMERA.astype(np.float32)):
        theirs = cv2.cornerHarris(a, size, 3, 0.05)
        ours = np.asarray(ib.image.harris_response(ib.asarray(a), size=size, k=0.05))
        assert_allclose(ours, theirs, atol=1e-5 * theirs.max())
        points, responses = ib.image.harris(ib.asarray(a), size=size, k=0.05, quality=0.1)
        peaks = (ours == ndimage.maximum_filter(ours, 3)) & (ours > 0.1 * ours.max())
        assert peaks.sum() > 10
        same(points, np.argwhere(peaks))
        same(responses, ours[peaks])


@pytest.mark.parametrize("method", ["ccoeff_normed", "ccoeff", "ccorr_normed", "ccorr", "sqdiff_normed", "sqdiff"])
@pytest.mark.many_kernels
def test_template_matching(on_device, method):
    colour = data.astronaut()[100:160, 200:271]
    for a, pattern in ((CAMERA, CAMERA[30:37, 50:58]), (colour, colour[9:30, 20:44])):
        # Constants make no difference to this method, but OpenCV rounds its products before it takes them away.
        given = [np.float32(it - it.mean((0, 1))) if method == "ccoeff" else it for it in (a, pattern)]
        theirs = cv2.matchTemplate(*given, getattr(cv2, "TM_" + method.upper()))
        ours = ib.image.match_template(ib.asarray(a), ib.asarray(pattern), method=method, channels_last=a.ndim == 3)
        assert ours.dtype == ib.float32
        # OpenCV's own correlation is in float32, which shows where a window is nearly flat.
        assert_allclose(
            np.asarray(ours), theirs, atol=(2e-3 if method == "ccoeff_normed" else 1e-5) * abs(theirs).max()
        )


@pytest.mark.parametrize("side", [3, 21])
def test_templates_on_flat_and_spoilt_windows(on_cpu, side):
    a = np.random.default_rng(0).random((50, 60))
    pattern = a[20 : 20 + side, 30 : 30 + side].copy()
    a[:25, :25] = 0.3
    a[48, 3] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(a, pattern.shape)
    expected = np.array(
        [[np.corrcoef(it.ravel(), pattern.ravel())[0, 1] if np.ptp(it) else 0 for it in row] for row in windows]
    )
    assert_allclose(np.asarray(ib.image.match_template(ib.asarray(a), ib.asarray(pattern))), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"fits in those of \(50, 60\), not \(51, 2\)"):
        ib.image.match_template(ib.asarray(a), ib.ones((51, 2)))


def test_templates_on_bytes_whose_running_sums_wrap(on_interpreter):
    a = np.random.default_rng(0).integers(240, 256, (200, 190), np.uint8)
    found = [ib.image.match_template(ib.asarray(it), ib.asarray(it[:3, :4])) for it in (a, a.astype(np.uint16))]
    same(found[0], np.asarray(found[1]))


def test_gradient_of_template_matching(on_interpreter):
    generator = np.random.default_rng(0)
    check_gradient(ib.image.match_template, generator.random((6, 7)), generator.random((2, 3)))
    check_batch(
        lambda x, t: ib.image.match_template(x, t, method="sqdiff"), generator.random((6, 7)), generator.random((2, 3))
    )


def mapped(matrix, points):
    return cv2.perspectiveTransform(points[None], np.asarray(matrix))[0]


def test_homography_among_outliers(on_cpu):
    generator = np.random.default_rng(0)
    truth = [[0.9, 0.2, 30], [-0.1, 1.1, -12], [2e-4, -1e-4, 1]]
    source = generator.random((300, 2)) * 1000
    target = mapped(truth, source) + generator.normal(0, 0.4, source.shape)
    wrong = generator.random(300) < 0.6
    target[wrong] += generator.choice([-1, 1], (wrong.sum(), 2)) * generator.uniform(9, 300, (wrong.sum(), 2))
    source[np.argmax(wrong)] = np.nan
    matrix, inliers = ib.image.find_homography(ib.asarray(source), ib.asarray(target))
    same(inliers, ~wrong)
    least_squares = cv2.findHomography(source[~wrong], target[~wrong])[0]
    assert_allclose(mapped(matrix, source[~wrong]), mapped(least_squares, source[~wrong]), atol=1e-3)
    four = source[~wrong][:4]
    assert_allclose(ib.image.find_homography(ib.asarray(four), ib.asarray(mapped(truth, four))).matrix, truth, 1e-7)


def test_a_far_outlier_does_not_spoil_a_homography(on_cpu):
    source = np.random.default_rng(0).random((50, 2)) * 500
    target = source + 5
    source[0], target[1] = 1e9, -1e300
    matrix, inliers = ib.image.find_homography(ib.asarray(source), ib.asarray(target))
    same(inliers, np.arange(50) > 1)
    assert_allclose(matrix, [[1, 0, 5], [0, 1, 5], [0, 0, 1]], atol=1e-9)


def test_points_that_give_no_homography(on_cpu):
    for points in (ib.reshape(ib.arange(20.0), (10, 2)), ib.ones((10, 2))):
        with pytest.raises(ValueError, match="may lie on a line"):
            ib.image.find_homography(points, points)
    with pytest.raises(ValueError, match="needs 4 pairs of finite points, and has 3"):
        ib.image.find_homography(ib.ones((3, 2)), ib.ones((3, 2)))
