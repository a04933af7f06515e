"""NumPy with SciPy. CuPy has the same interface."""

from importlib import import_module
from typing import Any

import numpy as np
import photos
import signals
import sparse_ways
from peer import Peer


def _product(x: Any, weights: Any, *, transposed: int, bits: int) -> Any:
    if bits == 16:
        raise NotImplementedError
    return x @ (weights.T if transposed else weights)


class NumpyLike(Peer):
    """`scipy` is the name of the package that has SciPy's modules."""

    def __init__(self, xp: Any, scipy: str, version: str) -> None:
        super().__init__(xp, version)
        special, ndimage, fft, linalg = (
            import_module(f"{scipy}.{it}") for it in ("special", "ndimage", "fft", "linalg")
        )
        generator = xp.random.default_rng(0)
        workers = {"workers": -1} if xp is np else {}

        def fill(*, size: int, bits: int, out: Any = None) -> Any:
            out = xp.empty(size, f"float{bits}") if out is None else out
            out.fill(1)
            return out

        def copyto(x: Any, out: Any = None) -> Any:
            out = xp.empty(x.shape, x.dtype) if out is None else out
            xp.copyto(out, x)
            return out

        def lu_factor(a: Any) -> Any:
            packed, pivots = linalg.lu_factor(a, check_finite=False)
            lower = xp.tril(packed, -1)
            xp.fill_diagonal(lower, 1)
            return lower, xp.triu(packed), pivots

        def rank_filters(x: Any, *, mirrors: int) -> Any:
            lower, upper = (
                ndimage.rank_filter(x, rank, 4, mode="mirror" if mirrors else "constant") for rank in (7, 8)
            )
            return (lower + upper) / 2

        def zoom(x: Any, *, rows: int, columns: int, bilinear: int, out: Any = None) -> Any:
            return ndimage.zoom(x, (rows / x.shape[0], columns / x.shape[1]), out, bilinear, "nearest", grid_mode=True)

        self.add_elementwise(xp, special)
        sparse_ways.add_numpy_like(self, scipy)
        self.add("ones", fill)
        self.add("eye", lambda *, size, bits: xp.eye(size, dtype=f"float{bits}"))
        self.add("arange", lambda *, size, bits: xp.arange(size, dtype=f"float{bits}"))
        self.add("uniform", lambda *, size, bits, out=None: generator.random(size, f"float{bits}", out))
        self.add("normal", lambda *, size, bits, out=None: generator.standard_normal(size, f"float{bits}", out))
        self.add("copy", copyto)
        self.add("upload", *([copyto] if xp is np else []))
        self.add("cumulative_sum", lambda x, *, axis, out=None: xp.cumsum(x, axis, out=out))
        self.add("histogram", lambda x: xp.histogram(x, 256, (0, 256))[0])
        self.add("convolve", lambda x, weights, out=None: ndimage.convolve(x, weights, out, "constant"))
        self.add("erode", lambda x, *, side, out=None: ndimage.minimum_filter(x, side, output=out, mode="nearest"))
        self.add("median", rank_filters)
        self.add("resize", zoom)
        self.add("rotate", lambda x, out=None: ndimage.rotate(x, 45, (1, 0), False, out, 0, "grid-constant"))
        self.add("fft", lambda x: fft.fftn(x, **workers))
        self.add("matmul", lambda a, out=None: xp.matmul(a, a, out=out))
        self.add(
            "cholesky", lambda a: linalg.cholesky(a, True, check_finite=False) if xp is np else xp.linalg.cholesky(a)
        )
        self.add("lu", lu_factor)
        photos.add_scipy(self, ndimage)
        self.add("product", _product)
        self.add("qr", lambda a: linalg.qr(a, check_finite=False) if xp is np else xp.linalg.qr(a))
        signals.add_scipys(self, scipy)
        if xp is np:
            # The matrix is symmetric, and its transpose is in LAPACK's order already.
            self.add("cholesky", lambda a: linalg.cholesky(a.T, True, check_finite=False))
            self.add("k_means", lambda points, centres: import_module("scipy.cluster.vq").vq(points, centres, False)[0])


class Sorter(Peer):
    """NumPy without AVX-512, whose sorts are slow on some processors."""

    def candidates(self, operation: str) -> list[Any]:
        return super().candidates(operation) if operation == "sort" else []


def start(variant: str, gpu: int) -> Peer:
    """Return NumPy, or with a variant its AVX2 sorts."""
    if variant:
        return Sorter(np, f"NumPy {np.__version__}")
    return NumpyLike(np, "scipy", f"NumPy {np.__version__}, SciPy {import_module('scipy').__version__}")
