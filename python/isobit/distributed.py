"""One program on many processes, which are called ranks, and which `mpirun` or `srun` starts.

Every rank of a group makes the same calls in the same order, and each call happens when it is made. The functions take
an array, a number, or a tree of those.
"""

import functools as _functools
import hashlib as _hashlib
import os as _os
from collections.abc import Callable as _Callable
from collections.abc import Iterable as _Iterable
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from typing import Any as _Any

from . import _checkpoints, _core, _namespace, _parcels, _trees
from ._core import _distributed as _calls
from ._core._distributed import Group as Group
from ._core._distributed import Traffic as Traffic
from ._core._distributed import rank as rank
from ._core._distributed import set_timeout as set_timeout
from ._core._distributed import size as size
from ._core._distributed import split as split
from ._core._distributed import timeout as timeout
from ._core._distributed import traffic as traffic
from ._exchange import asarray as _asarray
from ._ranks import Call as _Call
from ._writes import Snapshot as _Snapshot


def _applied(function: str, x: _Any, *options: _Any, group: Group | None, peers: _Iterable[int] | None = None) -> _Any:
    with _Call(function, group, peers) as chosen:
        arrays, nesting = _parcels.taken_apart(function, x)
        return nesting.tree(getattr(_calls, f"_{function}")(arrays, *options, chosen))


def _neighbours(group: Group | None, periodic: bool) -> _Iterable[int]:
    chosen = group or Group()
    for other in (chosen.rank() - 1, chosen.rank() + 1):
        yield other % chosen.size() if periodic else other


def my_slice(length: int, /, *, group: Group | None = None) -> slice:
    """Return this rank's share of an axis. The shares follow each other, and the first ones may be longer by one."""
    return slice(*_calls._my_slice(length, _Call("my_slice", group).group))


def my_parts(count: int, /, *, group: Group | None = None) -> list[int]:
    """Return the numbers of this rank's parts, of `count` in all, in rising order."""
    return _calls._my_parts(count, _Call("my_parts", group).group)


def barrier(*, group: Group | None = None) -> None:
    """Wait until all ranks have called it."""
    _calls._barrier(_Call("barrier", group).group)


def all_sum(x: _Any, /, *, group: Group | None = None) -> _Any:
    """Return on every rank the bits and the type of `sum(stack(all), axis=0)` of the ranks' arrays."""
    return _applied("all_sum", x, group=group)


def all_max(x: _Any, /, *, group: Group | None = None) -> _Any:
    """Return on every rank the greatest of the ranks' elements in each place."""
    return _applied("all_max", x, group=group)


def all_min(x: _Any, /, *, group: Group | None = None) -> _Any:
    """Return on every rank the least of the ranks' elements in each place."""
    return _applied("all_min", x, group=group)


def reduce_scatter(x: _Any, /, *, axis: int = 0, group: Group | None = None) -> _Any:
    """Return this rank's `my_slice` of `all_sum(x)` along `axis`, for half the traffic."""
    return _applied("reduce_scatter", x, axis, group=group)


def all_gather(x: _Any, /, *, axis: int = 0, length: int | None = None, group: Group | None = None) -> _Any:
    """Return on every rank the ranks' arrays, joined along `axis`. One of no axes counts as one of one element.

    They have equal shapes, or else each has its rank's `my_slice` of `length`.
    """
    return _applied("all_gather", x, axis, length, group=group)


def all_to_all(x: _Any, /, *, split_axis: int = 0, concat_axis: int = 0, group: Group | None = None) -> _Any:
    """Cut `split_axis` into equal blocks, and give block `j` to rank `j`, which joins its own along `concat_axis`."""
    return _applied("all_to_all", x, split_axis, concat_axis, group=group)


def broadcast(x: _Any, /, root: int = 0, *, group: Group | None = None) -> _Any:
    """Return on every rank the arrays of rank `root`. The others pass any arrays of the same shapes and types."""
    return _applied("broadcast", x, root, group=group)


def send(x: _Any, /, destination: int, *, group: Group | None = None) -> None:
    """Wait until rank `destination` calls `recv`, and give it the arrays."""
    with _Call("send", group, [destination]) as chosen:
        _calls._send_recv(_parcels.taken_apart("send", x)[0], destination, None, chosen)


def recv(like: _Any, /, source: int, *, group: Group | None = None) -> _Any:
    """Return what rank `source` sends. It has the shapes and types of `like`, and goes to its devices."""
    with _Call("recv", group, [source]) as chosen:
        arrays, nesting = _parcels.taken_apart("recv", like)
        return nesting.tree(_calls._send_recv(arrays, None, source, chosen))


def send_recv(x: _Any, /, destination: int, source: int, *, group: Group | None = None) -> _Any:
    """Do `send(x, destination)` and `recv(x, source)` at once, so that ranks can pass arrays round a ring."""
    return _applied("send_recv", x, destination, source, group=group, peers=[destination, source])


def exchange_halo(
    x: _Any, /, width: int = 1, *, axis: int = 0, periodic: bool = False, group: Group | None = None
) -> _Any:
    """Return `x` between the last `width` slices of the rank before and the first `width` of the rank after.

    Nothing is added on a side that has no rank. If `periodic`, the last rank and the first are neighbours.
    """
    return _applied("exchange_halo", x, width, axis, periodic, group=group, peers=_neighbours(group, periodic))


def sum_parts(parts: _Sequence[_Any] | _Callable[[int], _Any], /, count: int, *, group: Group | None = None) -> _Any:
    """Return on every rank the bits of `sum(stack(all), axis=0)` of `count` parts, however many ranks there are.

    `parts` is a list of those that `my_parts` names. Or it is a function of a part's number, which is called for each
    of them, in an order of its own. Then only about the logarithm of their number are held at once.
    """
    last: list[_parcels.Nesting] = []
    places = _functools.cache(lambda: {part: place for place, part in enumerate(my_parts(count, group=group))})

    def arrays_of(part: int) -> dict[str, _core.Array]:
        arrays, nesting = _parcels.taken_apart("sum_parts", parts(part) if callable(parts) else parts[places()[part]])
        last[:] = [nesting]
        return arrays

    with _Call("sum_parts", group) as chosen:
        if not callable(parts) and not isinstance(parts, list | tuple):
            raise TypeError(f"sum_parts: it takes a list of parts, or a function, not a {type(parts).__name__}")
        listed = None if callable(parts) else len(parts)
        sums, text = _calls._sum_parts(arrays_of, lambda: last[0].text(), listed, count, chosen)
    return (last[0] if last else _parcels.Nesting.parsed(text)).tree(sums)


def data_parallel(
    function: _Callable[..., _Any], /, parts: int, *, reduction: str = "mean", group: Group | None = None
) -> _Callable[..., _Any]:
    """Make a function like `function(parameters, *batch)` whose work the ranks share, with the same bits for any number.

    All ranks pass the same arguments. The batch's arrays are cut along their first axes into `parts`, and each part gets
    a child of any Generator. Keywords' arrays are passed whole. The results must be means over the rows, such as
    a loss and its gradients, or sums if `reduction` is "sum".
    """
    _calls._check_part_count("data_parallel", parts)

    @_functools.wraps(function)
    def shared_out(parameters: _Any, /, *batch: _Any, **keywords: _Any) -> _Any:
        with _Call("data_parallel", group) as chosen:
            return over_parts(chosen, parameters, batch, keywords)

    def over_parts(chosen: Group, parameters: _Any, batch: tuple[_Any, ...], keywords: dict[str, _Any]) -> _Any:
        arrays, form = _trees.flatten(batch)
        for leaf in _trees.others(form):
            is_generator = isinstance(leaf, _core.Generator) and any(leaf is it for it in batch)
            if not is_generator and not isinstance(leaf, int | float | str | None):
                raise TypeError(f"data_parallel: the batch holds a {type(leaf).__name__}; use asarray, or a keyword")
        shared = _parcels.arrays_in(parameters) | {f"{key}=": x for key, x in _parcels.arrays_in(keywords).items()}
        children: dict[int | str, list[_core.Generator]] = {}
        arguments: list[tuple[int | str, _Any]] = [*enumerate(batch), *sorted(keywords.items())]
        for place, it in arguments:
            if isinstance(it, _core.Generator):
                shared[f"the generator's key {len(shared)}"] = it.key(device=arrays[0].device if arrays else None)
                children[place] = it.split(parts)
        last: list[_parcels.Nesting] = []

        before = _Snapshot((parameters, keywords))

        def of_part(rows: list[_core.Array], part: int) -> dict[str, _core.Array]:
            own = {place: _calls._made_anew(each[part]) for place, each in children.items()}
            given = [own.get(place, it) for place, it in enumerate(_trees.unflatten(form, rows))]
            result = function(parameters, *given, **{key: own.get(key, it) for key, it in keywords.items()})
            if before.writes():
                raise ValueError("data_parallel: the function writes to what all the parts share; return the new value")
            results, nesting = _parcels.taken_apart("data_parallel", result)
            last[:] = [nesting]
            return results

        results = _calls._over_parts(of_part, shared, arrays, parts, reduction, chosen)
        return last[0].tree(results)

    return shared_out


def save_checkpoint(
    path: str | _os.PathLike[str], checkpoint: _Mapping[str, _Any], *, group: Group | None = None
) -> None:
    """Do `nn.save_checkpoint` of a state that all ranks have alike, which it checks. Rank 0 writes the file.

    When the call returns on any rank, the file is whole.
    """
    with _Call("save_checkpoint", group) as chosen:
        plain = _trees.plain_text(_trees.flatten(dict(checkpoint))[1])
        hashed = _asarray(list(_hashlib.sha256(plain.encode()).digest()), device="cpu")
        named = _parcels.arrays_in(dict(checkpoint)) | {"list of numbers and texts": hashed}
        _calls._saved_once(named, lambda: _checkpoints.save_checkpoint(path, checkpoint), chosen)


_namespace.publish(globals())
