"""`vectorize`: a Python function of numbers, or of small arrays, called for each element of its arguments."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy

from ._arguments import as_array, native
from ._joining import stack
from ._shapes import broadcast_arrays, broadcast_to

_LABELS = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = re.compile(rf"({_LABELS}(?:,{_LABELS})*)->({_LABELS}(?:,{_LABELS})*)")


def _parsed(signature: str) -> list[list[list[str]]]:
    """Return the names of the axes of each argument, and of each result."""
    found = _SIGNATURE.fullmatch("".join(signature.split()))
    if not found:
        raise ValueError(f"vectorize: {signature!r} is no signature such as '(m,n),(n)->(m)'")
    return [[re.findall(r"\w+", labels) for labels in re.findall(_LABELS, side)] for side in found.groups()]


class vectorize:
    """Makes a function broadcast. It is a Python loop, and never calls the function twice for one element."""

    def __init__(
        self,
        pyfunc: Any = None,
        otypes: Any = None,
        doc: str | None = None,
        excluded: Any = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        if pyfunc is not None:
            if not callable(pyfunc):
                raise TypeError("vectorize: it takes a function; as a decorator, it takes keywords only")
            functools.update_wrapper(self, pyfunc, updated=())
        self.pyfunc, self.excluded, self.signature, self._doc = pyfunc, set(excluded or ()), signature, doc
        self.otypes = None if otypes is None else [numpy.dtype(it) for it in otypes]
        self._labels = None if signature is None else _parsed(signature)
        if doc is not None:
            self.__doc__ = doc

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.pyfunc is None:
            return vectorize(args[0], self.otypes, self._doc, self.excluded, signature=self.signature)
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        varying = [key for key in given if key not in self.excluded]
        if not varying:
            return self.pyfunc(*args, **kwargs)

        def call(*values: Any) -> Any:
            now = given | dict(zip(varying, values, strict=True))
            return self.pyfunc(*(now[i] for i in range(len(args))), **{name: now[name] for name in kwargs})

        arrays = [as_array(given[key]) for key in varying]
        is_plain = not kwargs and len(varying) == len(args)
        function = self.pyfunc if is_plain else call
        outputs = (
            self._over_blocks(function, arrays, *self._labels) if self._labels else self._over_numbers(function, arrays)
        )
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _columns(self, results: list[Any]) -> list[tuple[Any, Any]]:
        """Return all the values of each output, with its type."""
        if not results and self.otypes is None:
            raise ValueError("vectorize: an empty array gives no result to take the type from; give otypes")
        if not results:
            return [([], it) for it in self.otypes or ()]
        columns = list(zip(*results, strict=True)) if isinstance(results[0], tuple) else [results]
        return list(zip(columns, self.otypes or [as_array(it[0]).dtype for it in columns], strict=True))

    def _over_numbers(self, function: Callable[..., Any], arrays: list[Any]) -> list[Any]:
        filled = broadcast_arrays(*arrays)
        columns = [native.to_numpy(it).ravel().tolist() for it in filled]
        if self.otypes is None and filled[0].size:
            # The first result gives the types, so its arguments keep theirs.
            for column, array in zip(columns, filled, strict=True):
                column[0] = array.dtype.type(column[0])
        results = list(map(function, *columns))
        return [native.reshape(as_array(list(it), dtype), filled[0].shape) for it, dtype in self._columns(results)]

    def _over_blocks(self, function: Callable[..., Any], arrays: list[Any], inputs: Any, outputs: Any) -> list[Any]:
        if len(arrays) != len(inputs):
            raise TypeError(f"vectorize: {self.signature!r} takes {len(inputs)} arguments, not {len(arrays)}")
        extents: dict[str, int] = {}

        def outer_shape(shape: tuple[int, ...], labels: list[str]) -> tuple[int, ...]:
            outer = len(shape) - len(labels)
            if outer < 0 or any(extents.setdefault(it, n) != n for it, n in zip(labels, shape[outer:], strict=True)):
                raise ValueError(f"vectorize: the shape {shape} does not fit {self.signature!r} with {extents}")
            return shape[:outer]

        outers = [outer_shape(it.shape, labels) for it, labels in zip(arrays, inputs, strict=True)]
        shape = numpy.broadcast_shapes(*outers)
        filled = [broadcast_to(it, shape + it.shape[len(outer) :]) for it, outer in zip(arrays, outers, strict=True)]
        results = [function(*(it[place] for it in filled)) for place in numpy.ndindex(shape)]
        found = []
        for (values, dtype), labels in zip(self._columns(results), outputs, strict=True):
            joined = stack(values, dtype=dtype, casting="unsafe") if values else as_array([], dtype)
            if values:
                outer_shape(joined.shape[1:], labels)
            found.append(native.reshape(joined, shape + tuple(extents.get(it, 0) for it in labels)))
        return found
