"""OpenCV. Its bilateral filter has a round window and its median an odd one, so neither does the suite's work."""

from importlib import import_module
from typing import Any

import numpy as np
import photos
from peer import Peer, Routine

cv = import_module("cv2")


def _mapped(function: Routine, *constant: int) -> Routine:
    def routine(*inputs: Any, out: Any = None) -> Any:
        # It shares the work among threads by rows.
        rows = [x.reshape(-1, 512) for x in inputs]
        return function(*rows, *constant, None if out is None else out.reshape(-1, 512)).reshape(-1)

    routine.__name__ = function.__name__
    return routine


def _resize(interpolation: int) -> Routine:
    def resize(x: Any, *, rows: int, columns: int, bilinear: int, out: Any = None) -> Any:
        return cv.resize(x, (columns, rows), out, interpolation=cv.INTER_LINEAR if bilinear else interpolation)

    return resize


def _random(fill: Routine, most_bits: int) -> Routine:
    def routine(*, size: int, bits: int, out: Any = None) -> Any:
        if bits > most_bits:
            raise NotImplementedError("it only widens narrower numbers")
        return fill(np.empty(size, f"float{bits}") if out is None else out, 0, 1)

    routine.__name__ = fill.__name__
    return routine


def _rotate(x: Any, out: Any = None) -> Any:
    middle = (len(x) - 1) / 2
    return cv.warpAffine(x, cv.getRotationMatrix2D((middle, middle), 45, 1), x.shape, out, cv.INTER_NEAREST)


def _convolve(x: Any, weights: Any, out: Any = None) -> Any:
    return cv.filter2D(x, -1, weights[::-1, ::-1].copy(), out, borderType=cv.BORDER_CONSTANT)


class OpenCv(Peer):
    """It has routines alone."""

    def candidates(self, operation: str) -> list[Routine]:
        return self.routines.get(operation, [])

    def tolerance(self, result: Any) -> float:
        """It mixes bytes in fixed point, and rounds halves up."""
        return 2**-7 if result.dtype == np.uint8 else super().tolerance(result)


def start(variant: str, gpu: int) -> Peer:
    """Return OpenCV. Its detectors take bytes, so their time includes making those."""
    peer = OpenCv(np, f"OpenCV {cv.__version__}")
    for operation in ("add", "subtract", "multiply", "divide", "sqrt", "exp", "log"):
        peer.add(operation, _mapped(getattr(cv, operation)))
    peer.add("minimum", _mapped(cv.min))
    peer.add("maximum", _mapped(cv.max))
    peer.add("hypot", _mapped(cv.magnitude))
    peer.add("uniform", _random(cv.randu, 64))
    peer.add("normal", _random(cv.randn, 32))
    peer.add("transpose", lambda x, out=None: cv.transpose(x, out))
    peer.add("histogram", lambda x: cv.calcHist([x], [0], None, [256], [0, 256]).reshape(-1))
    peer.add("convolve", _convolve)
    peer.add("erode", lambda x, *, side, out=None: cv.erode(x, np.ones((side, side), np.uint8), out))
    peer.add("resize", _resize(cv.INTER_NEAREST), _resize(cv.INTER_NEAREST_EXACT))
    peer.add("rotate", _rotate)
    peer.add(
        "fast", lambda x, *, threshold: cv.FastFeatureDetector.create(threshold, False).detect(cv.convertScaleAbs(x))
    )
    peer.add("orb", lambda x: cv.ORB.create().detectAndCompute(cv.convertScaleAbs(x), None))
    photos.add_opencv(peer, cv)
    return peer
