"""FAST and ORB against OpenCV, on photographs that scikit-image ships."""

import runpy
import sys
from pathlib import Path

import cv2
import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

pytestmark = pytest.mark.usefixtures("on_device")


@pytest.mark.parametrize("suppress", [False, True])
def test_fast_finds_opencvs_corners(suppress):
    photo = data.camera()[60:300, 150:427]
    theirs = cv2.FastFeatureDetector_create(20, suppress).detect(photo)
    for image in (photo, photo.astype(np.float32)):
        ours = ib.image.fast(ib.asarray(image), suppress=suppress)
        assert ours.points.tolist() == [[point.pt[1], point.pt[0]] for point in theirs]
        assert not suppress or ours.responses.tolist() == [point.response + 1 for point in theirs]


@pytest.mark.many_kernels
def test_a_batch_is_its_images_in_turn():
    batch = ib.asarray(data.camera()[:200, 200:320].reshape(2, 100, 120))
    for find in (ib.image.fast, ib.image.orb):
        points = np.asarray(find(batch).points)
        assert_array_equal(points[points[:, 0] == 1, 1:], np.asarray(find(batch[1]).points))
        assert 0 < np.sum(points[:, 0]) < len(points)
        assert find(ib.zeros((3, 2))).points.shape == find(ib.zeros((60, 60))).points.shape == (0, 2)


def test_matching():
    a, b = (np.random.default_rng(n).integers(0, 256, (n, 7), np.uint8) for n in (40, 50))
    distances = np.bitwise_count(a[:, None] ^ b).sum(2)
    assert_array_equal(np.asarray(ib.image.hamming_distances(ib.asarray(a), ib.asarray(b))), distances)
    mutual = [
        [i, j] for i, j in enumerate(distances.argmin(1)) if distances[:, j].argmin() == i and distances[i, j] <= 19
    ]
    assert ib.image.match(ib.asarray(a), ib.asarray(b), max_distance=19).pairs.tolist() == mutual != []


def shares_of_correct_matches(photo):
    """Ours and OpenCV's, for the photograph turned by 30 degrees and scaled by 0.8."""
    matrix = cv2.getRotationMatrix2D((photo.shape[1] / 2, photo.shape[0] / 2), 30, 0.8)
    images = photo, cv2.warpAffine(photo, matrix, photo.shape[::-1])

    def share(first, second):
        return np.mean(np.linalg.norm(first @ matrix[:, :2].T + matrix[:, 2] - second, axis=1) < 3)

    a, b = (ib.image.orb(ib.asarray(image)) for image in images)
    pairs = np.asarray(ib.image.match(a.descriptors, b.descriptors).pairs)
    ours = share(np.asarray(a.points)[pairs[:, 0], ::-1], np.asarray(b.points)[pairs[:, 1], ::-1])
    a, b = (cv2.ORB_create().detectAndCompute(image, None) for image in images)
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(a[1], b[1])
    return ours, share(
        np.array([a[0][m.queryIdx].pt for m in matches]), np.array([b[0][m.trainIdx].pt for m in matches])
    )


def test_orb_matches_about_as_well_as_opencvs():
    ours, theirs = shares_of_correct_matches(data.camera())
    assert ours >= 0.9 * theirs > 0.5


@pytest.mark.many_kernels
def test_the_example_draws_its_matches(tmp_path, monkeypatch, capsys):
    cv2.imwrite(tmp_path / "photo.png", data.camera())
    monkeypatch.setattr(sys, "argv", ["matches.py", str(tmp_path / "photo.png"), str(tmp_path / "matches.png")])
    runpy.run_path(Path(__file__).parents[2] / "examples/matches.py")
    correct, _, found = capsys.readouterr().out.split()[:3]
    assert int(correct) > 0.8 * int(found) > 100
    assert (cv2.imread(tmp_path / "matches.png") == [0, 220, 0]).all(2).sum() > 10000


@pytest.mark.many_kernels
def test_matching_many_keeps_only_a_band_of_distances(on_device):
    if on_device == "interp":
        pytest.skip("it would take a minute")
    a = ib.Generator(1).integers(0, 256, (12000, 8), dtype=ib.uint8)
    ib.reset_peak_bytes()
    before = ib.stats().bytes_in_use
    assert ib.image.match(a, a[::-1]).pairs.tolist() == [[i, 11999 - i] for i in range(12000)]
    assert ib.stats().peak_bytes - before < 12000**2
