"""The peers' routines for the groups `signals` and `solves`."""

from importlib import import_module
from typing import Any

from peer import Peer


def add_scipys(peer: Peer, scipy: str) -> None:
    """List those of SciPy, or of a package with its modules."""
    signal, ndimage, linalg = (import_module(f"{scipy}.{it}") for it in ("signal", "ndimage", "linalg"))

    def by_signal(name: str) -> Any:
        def routine(x: Any, weights: Any) -> Any:
            return getattr(signal, name)(x, weights, "same")

        routine.__name__ = name
        return routine

    def ndimage_convolve(x: Any, weights: Any) -> Any:
        # It cannot be interrupted, and would take minutes.
        if weights.size > 1000:
            raise NotImplementedError
        return ndimage.convolve(x, weights, mode="constant")

    peer.add("signal_convolve", *map(by_signal, ("oaconvolve", "fftconvolve", "convolve")), ndimage_convolve)
    peer.add("lfilter", lambda b, a, x: signal.lfilter(b, a, x))
    peer.add("sosfilt", lambda sos, x: signal.sosfilt(sos, x))
    peer.add("medfilt", lambda x, *, side: signal.medfilt(x, side))
    peer.add("lu_solve", lambda lu, pivots, b: linalg.lu_solve((lu, pivots), b, check_finite=False))
    if hasattr(linalg, "cho_solve"):
        # The transpose is in LAPACK's order already.
        peer.add("cho_solve", lambda factor, b: linalg.cho_solve((factor.T, False), b, check_finite=False))


def add_torchs(peer: Peer) -> None:
    """List PyTorch's."""
    torch = peer.xp

    def conv(x: Any, weights: Any) -> Any:
        if weights.numel() > 1000:
            raise NotImplementedError
        function = getattr(torch.nn.functional, f"conv{x.ndim}d")
        return function(x[None, None], weights.flip(tuple(range(x.ndim)))[None, None], padding="same")[0, 0]

    peer.add("signal_convolve", conv)
    peer.add("lu_solve", lambda lu, pivots, b: torch.linalg.lu_solve(lu, pivots + 1, b))
    peer.add("cho_solve", lambda factor, b: torch.cholesky_solve(b, factor))
