"""The gradients and batches of the warps, against finite differences and loops."""

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from numpy.testing import assert_array_equal

IMAGES = np.random.default_rng(0).random((2, 5, 6, 3))
GREY = IMAGES[0, ..., 0]
PLACES = np.random.default_rng(1).random((2, 3, 4)) * 8 - 1.5


@pytest.mark.parametrize(("how", "mode"), [("nearest", "wrap"), ("bilinear", "constant"), ("bicubic", "mirror")])
def test_gradients(on_interpreter, how, mode):
    options = {"interpolation": how, "mode": mode, "cval": 0.7, "channels_last": True}
    tilt = [[0.9, 0.2, -1], [-0.1, 1.1, 0.3], [0.04, -0.02, 1]]
    check_gradient(lambda x: ib.image.rotate(x, 25, size=(4, 7), **options), IMAGES, order=2)
    check_gradient(lambda x: ib.image.perspective_transform(x, tilt, **options), IMAGES)
    check_gradient(lambda x, places: ib.image.map_coordinates(x, places, **options), IMAGES, PLACES, order=2)


def test_complex_and_empty_images(on_interpreter):
    check_gradient(lambda x, places: ib.image.map_coordinates(x, places, cval=2), GREY + 1j * GREY[::-1], PLACES)
    assert ib.grad(lambda x: ib.sum(ib.image.rotate(x, 20)))(ib.zeros((3, 0, 5))).shape == (3, 0, 5)
    assert ib.vmap(ib.image.map_coordinates)(ib.zeros((0, 5, 6)), ib.zeros((0, 2, 3))).shape == (0, 3)


def test_batches(on_interpreter):
    check_batch(lambda x, places: ib.image.map_coordinates(x, places, channels_last=True), IMAGES, PLACES)
    check_batch(ib.grad(lambda x, places: ib.sum(ib.image.map_coordinates(x, places) ** 2)), GREY, PLACES)
    check_batch(ib.grad(lambda x: ib.sum(ib.image.rotate(x, 20) ** 2)), GREY)


@pytest.mark.many_kernels
def test_what_lies_outside_gets_no_gradient(on_device):
    places = ib.asarray([[np.nan, np.inf, 0.5, 1e20, 0], [0, 0, 0.25, 0, 0]])
    pull_back = ib.vjp(ib.image.map_coordinates, ib.asarray([[1.0, 3], [9, 27]]), places)[1]
    of_image, of_places = pull_back(ib.ones(5))
    assert_array_equal(np.asarray(of_image), [[1.375, 0.125], [0.375, 0.125]])
    assert_array_equal(np.asarray(of_places), [[0, 0, 12, 0, 8], [0, 0, 10, 0, 2]])
