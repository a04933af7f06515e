"""The group `photos`, for OpenCV and for the libraries that are like NumPy with SciPy."""

from typing import Any

import numpy as np
from peer import Peer, Routine

# As in cases/photos.cpp, but for (column, row, 1).
TILT = np.array([[0.95, -0.04, 30], [0.05, 0.9, 10], [3e-5, -1e-4, 1]])


def add_opencv(peer: Peer, cv: Any) -> None:
    """List OpenCV's routines."""

    def resize(numerator: int, denominator: int) -> Routine:
        def routine(x: Any, out: Any = None) -> Any:
            return cv.resize(x, [side * numerator // denominator for side in x.shape[1::-1]], out)

        return routine

    def rotate(x: Any, out: Any = None) -> Any:
        turn = cv.getRotationMatrix2D([(side - 1) / 2 for side in x.shape[1::-1]], 30, 1)
        return cv.warpAffine(x, turn, x.shape[1::-1], out)

    def label(x: Any, out: Any = None) -> Any:
        return cv.connectedComponents(cv.compare(x, 128, cv.CMP_GT), out, 4)[1]

    peer.add("photo_GREY", lambda x, out=None: cv.cvtColor(x, cv.COLOR_RGB2GRAY, out))
    peer.add("photo_SWAP", lambda x, out=None: cv.cvtColor(x, cv.COLOR_RGB2BGR, out))
    peer.add("photo_HSV", lambda x, out=None: cv.cvtColor(x, cv.COLOR_RGB2HSV_FULL, out))
    peer.add("photo_MEAN", lambda x: np.array(cv.mean(x)[:3]))
    peer.add("photo_ROTATE", rotate)
    peer.add("photo_RESIZE_HALF", resize(1, 2))
    peer.add("photo_RESIZE_TWO_THIRDS", resize(2, 3))
    peer.add("photo_RESIZE_DOUBLE", resize(2, 1))
    peer.add("photo_SOBEL", lambda x, out=None: cv.Sobel(x, cv.CV_16S, 1, 0, out, borderType=cv.BORDER_REFLECT))
    peer.add("photo_DILATE", lambda x, out=None: cv.dilate(x, None, out))
    peer.add("photo_LABEL", label)
    peer.add("photo_CANNY", lambda x, out=None: cv.Canny(x, 50, 150, out))
    peer.add("photo_EQUALIZE", lambda x, out=None: cv.equalizeHist(x, out))
    peer.add("photo_HARRIS", lambda x, out=None: cv.cornerHarris(x, 3, 3, 0.04, out, cv.BORDER_REPLICATE))
    peer.add("photo_TEMPLATE", lambda x, out=None: cv.matchTemplate(x, x[:32, :32], cv.TM_CCORR_NORMED, out))
    peer.add(
        "photo_PERSPECTIVE",
        lambda x, out=None: cv.warpPerspective(x, TILT, x.shape[1::-1], out, cv.INTER_LINEAR | cv.WARP_INVERSE_MAP),
    )
    peer.add("homography", lambda source, target: cv.findHomography(source, target, cv.RANSAC)[0])


def add_scipy(peer: Peer, ndimage: Any) -> None:
    """List what NumPy and SciPy have, or CuPy."""
    xp = peer.xp

    def moments(x: Any) -> Any:
        down, right = (xp.arange(side, dtype=xp.float64) ** xp.arange(4)[:, None] for side in x.shape)
        return down @ x @ right.T

    routines: dict[str, Routine] = {
        "GREY": lambda x: xp.rint(x @ xp.asarray([0.299, 0.587, 0.114], xp.float32)).astype(xp.uint8),
        "SWAP": lambda x: x[..., ::-1].copy(),
        "MEAN": lambda x: x.mean((0, 1)),
        "ROTATE": lambda x: ndimage.rotate(x, 30, (1, 0), False, order=1, mode="grid-constant"),
        "DILATE": lambda x: ndimage.maximum_filter(x, (3, 3, 1)),
        "LABEL": lambda x: ndimage.label(x > 128)[0],
        "MOMENTS": moments,
        "DILATE_VOLUME": lambda x: ndimage.maximum_filter(x.reshape(8, -1, x.shape[1]), 3).reshape(x.shape),
    }
    for name, routine in routines.items():
        peer.add(f"photo_{name}", routine)
