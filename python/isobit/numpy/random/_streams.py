"""Seeds, and the stream of random numbers that a generator draws from."""

import copy
import math
import operator
import os
from typing import Any, Self

import numpy
from numpy.random import SeedSequence

from ... import _core
from ..._core import _numpy as native

Key = tuple[Any, ...]
"""The name of a method of `isobit.Generator`, and the numbers that it takes before the shape."""

UNIFORM: Key = ("uniform",)
NORMAL: Key = ("normal",)
_WORDS: Key = ("words",)
_COUNTS = {"binomial", "geometric", "hypergeometric", "logseries", "negative_binomial", "poisson", "zipf"}

FEW = 24
"""An array of up to so many elements is taken from a pool, as single numbers are."""
_LARGEST_POOL = 4096
_MOST_POOLS = 64


def dtype_of(name: str) -> Any:
    """Return the type that a distribution is drawn in."""
    return _core.int64 if name in _COUNTS else _core.float64


def shape_of(size: Any) -> tuple[int, ...]:
    """Return a `size` as a shape."""
    if type(size) is int:
        shape: tuple[int, ...] = (size,)
    else:
        shape = tuple(map(operator.index, size)) if numpy.iterable(size) else (operator.index(size),)
    if shape and min(shape) < 0:
        raise ValueError(f"the size {size} is negative")
    return shape


class BitGenerator:
    """A stream of `isobit.Generator`, which is the same on every device.

    A launch takes far longer than drawing one number does. So single numbers come from pools, one for each
    distribution, which are filled on the CPU with more numbers each time that they run out.
    """

    def __init__(self, seed: Any = None) -> None:
        self._reseed(seed)

    def _reseed(self, seed: Any) -> None:
        if seed is None:
            seed = int.from_bytes(os.urandom(8))
        if isinstance(seed, native.ndarray | _core.Array):
            seed = numpy.asarray(seed).tolist()
        self._sequence = seed if isinstance(seed, SeedSequence) else None
        self._entropy = seed
        if not isinstance(seed, int | numpy.integer) or not 0 <= seed < 2**64:
            seed = self.seed_seq.generate_state(1, numpy.uint64)[0]
        self._engine = _core.Generator(int(seed))
        self._pools: dict[Key, list[Any]] = {}
        self._sizes: dict[Key, int] = {}

    @property
    def seed_seq(self) -> SeedSequence:
        """The sequence that `spawn` takes its seeds from."""
        if self._sequence is None:
            self._sequence = SeedSequence(self._entropy)
        return self._sequence

    @property
    def state(self) -> dict[str, Any]:
        """The place in the stream, and what is left in the pools."""
        pools = [[list(key), self._sizes[key], list(pool)] for key, pool in self._pools.items()]
        seed, counter = self._engine.state
        return {"bit_generator": "isobit", "state": {"seed": seed, "counter": counter, "pools": pools}}

    @state.setter
    def state(self, given: dict[str, Any]) -> None:
        if not isinstance(given, dict) or given.get("bit_generator") != "isobit":
            raise ValueError(
                "the state must be one that a generator of isobit.numpy gave; NumPy's streams are not ours"
            )
        own = given["state"]
        self._engine.state = (own["seed"], own["counter"])
        self._pools = {tuple(key): list(pool) for key, _, pool in own["pools"]}
        self._sizes = {tuple(key): size for key, size, _ in own["pools"]}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self.__dict__)
        return twin

    def spawn(self, n_children: int) -> list[Self]:
        """Return streams that are independent of this one and of each other."""
        return [type(self)(it) for it in self.seed_seq.spawn(n_children)]

    def jumped(self, jumps: int = 1) -> Self:
        """Return a stream that starts `jumps * 2 ** 40` arrays further on."""
        twin = copy.copy(self)
        seed, counter = self._engine.state
        twin._engine.state = (seed, (counter + (operator.index(jumps) << 40)) % 2**64)
        twin._pools, twin._sizes = {}, {}
        return twin

    def random_raw(self, size: Any = None) -> Any:
        """Return 64 random bits, or an array of such."""
        return self._one(_WORDS) if size is None else native.wrap(self._drawn(_WORDS, shape_of(size)))

    def _drawn(self, key: Key, shape: tuple[int, ...], device: str | None = None) -> _core.Array:
        if key == _WORDS:
            return self._engine.integers(0, 2**64 - 1, shape, dtype=_core.uint64, device=device, endpoint=True)
        found: _core.Array = getattr(self._engine, key[0])(*key[1:], shape, dtype=dtype_of(key[0]), device=device)
        return found

    def _refuse_repeats(self) -> None:
        """Raise the engine's error if this is inside `vmap` or `capture`, which would keep a number from a pool."""
        state = self._engine.state
        self._engine.uniform(0)
        self._engine.state = state

    def _one(self, key: Key) -> Any:
        """Return one Python number."""
        if _core._is_transforming():
            self._refuse_repeats()
        try:
            return self._pools[key].pop()
        except (KeyError, IndexError):
            pass
        size = min(8 * self._sizes.get(key, 1), _LARGEST_POOL)
        pool = self._drawn(key, (size,), "cpu").tolist()
        if len(self._pools) >= _MOST_POOLS:
            # Parameters that change with each call leave small pools behind.
            self._pools = {it: rest for it, rest in list(self._pools.items()) if self._sizes[it] > 64}
            self._pools = self._pools if len(self._pools) < _MOST_POOLS // 2 else {}
            self._sizes = {it: self._sizes[it] for it in self._pools}
        self._sizes[key] = size
        number = pool.pop()
        self._pools[key] = pool
        return number

    def _several(self, key: Key, shape: tuple[int, ...]) -> Any:
        """Return an ndarray."""
        count = math.prod(shape)
        if not 0 < count <= FEW:
            return native.wrap(self._drawn(key, shape))
        vector = native.asarray(list(map(self._one, [key] * count)))
        return vector if len(shape) == 1 else native.copy(native.reshape(vector, shape))

    def _below(self, count: int) -> int:
        """Return an int from 0 to below `count`, by Lemire's method."""
        while True:
            product: int = self._one(_WORDS) * count
            rest = product & 0xFFFFFFFFFFFFFFFF
            if rest >= count or rest >= 2**64 % count:
                return product >> 64


class MT19937(BitGenerator):
    """NumPy's name for a stream. Under every name, it is isobit's."""


class PCG64(BitGenerator):
    """NumPy's name for a stream. Under every name, it is isobit's."""


class PCG64DXSM(BitGenerator):
    """NumPy's name for a stream. Under every name, it is isobit's."""


class Philox(BitGenerator):
    """NumPy's name for a stream. Its `key` serves as a seed, and its `counter` as a further part of one."""

    def __init__(self, seed: Any = None, counter: Any = None, key: Any = None) -> None:
        if seed is not None and key is not None:
            raise ValueError("Philox: give seed or key, not both")
        super().__init__(seed if key is None else key)
        if counter is not None:
            self._reseed([self._engine.state[0], *numpy.asarray(counter, object).ravel().tolist()])


class SFC64(BitGenerator):
    """NumPy's name for a stream. Under every name, it is isobit's."""
