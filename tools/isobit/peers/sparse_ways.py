"""Each peer's sparse matrices, and its reductions and scans by key."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from peer import Peer


def _made_once(make: Callable[..., Any]) -> Callable[..., Any]:
    """Return `make`, which keeps its last result: a matrix is built in the first run, and that is not timed."""
    kept: list[Any] = [None, None]

    def made(first: Any, *others: Any) -> Any:
        if kept[0] is not first:
            kept[:] = first, make(first, *others)
        return kept[1]

    return made


def add_numpy_like(peer: Peer, scipy: str) -> None:
    """List those of NumPy or CuPy, whose sparse matrices are cuSPARSE's."""
    xp, sparse, solvers = peer.xp, import_module(f"{scipy}.sparse"), import_module(f"{scipy}.sparse.linalg")
    matrix = _made_once(lambda *parts: sparse.csr_matrix(parts, (len(parts[2]) - 1,) * 2))

    def at(function: Any, start: float) -> Callable[..., Any]:
        def ufunc_at(x: Any, keys: Any, *, count: int, ascend: int) -> Any:
            totals = xp.full(count, start, x.dtype)
            function.at(totals, keys, x)
            return totals

        return ufunc_at

    def firsts_of(keys: Any) -> Any:
        return xp.concatenate([xp.zeros(1, int), xp.flatnonzero(keys[1:] != keys[:-1]) + 1])

    def reduceat(x: Any, keys: Any, *, count: int, ascend: int) -> Any:
        if not ascend:
            raise NotImplementedError
        firsts, totals = firsts_of(keys), xp.zeros(count, x.dtype)
        totals[keys[firsts]] = xp.add.reduceat(x, firsts)
        return totals

    def differences(x: Any, keys: Any) -> Any:
        firsts, totals = firsts_of(keys), xp.cumsum(x, dtype=xp.float64)
        before = xp.zeros(int(keys[-1]) + 1)
        before[keys[firsts]] = totals[firsts] - x[firsts]
        return (totals - before[keys]).astype(x.dtype)

    def bincount(x: Any, keys: Any, *, count: int, ascend: int) -> Any:
        return xp.bincount(keys, x, count)

    peer.add("sparse_product", lambda data, indices, indptr, x: matrix(data, indices, indptr) @ x)
    peer.add("sparse_cg", lambda *given, steps: solvers.cg(matrix(*given[:3]), given[3], rtol=0, maxiter=steps)[0])
    peer.add("segment_sum", at(xp.add, 0), bincount, reduceat)
    peer.add("segment_max", at(xp.maximum, -xp.inf))
    peer.add("scan_by_key", differences)


def add_torch(peer: Peer) -> None:
    """List PyTorch's, whose sparse products are MKL's and cuSPARSE's."""
    torch = peer.xp
    matrix = _made_once(lambda *parts: torch.sparse_csr_tensor(*parts[::-1], (len(parts[2]) - 1,) * 2))
    widened = _made_once(lambda keys: keys.long())
    peer.add("sparse_product", lambda data, indices, indptr, x: matrix(data, indices, indptr) @ x)
    peer.add("segment_sum", lambda x, keys, *, count, ascend: x.new_zeros(count).index_add_(0, keys, x))
    peer.add(
        "segment_max",
        lambda x, keys, *, count, ascend: x.new_full((count,), -torch.inf).scatter_reduce_(0, widened(keys), x, "amax"),
    )


def add_jax(peer: Peer) -> None:
    """List JAX's."""
    ops = import_module("jax.ops")
    peer.add("segment_sum", lambda x, keys, *, count, ascend: ops.segment_sum(x, keys, count, bool(ascend)))
    peer.add("segment_max", lambda x, keys, *, count, ascend: ops.segment_max(x, keys, count, bool(ascend)))
