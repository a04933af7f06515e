"""The class of the universal functions: their keywords and their methods."""

from collections.abc import Callable
from typing import Any

import numpy

from .._core import _numpy as native
from . import _ufunc_methods as methods
from ._base import ArrayLike, delivered
from ._foreign import PLAIN, by_ufunc, takes_over
from ._ufunc_at import at
from ._ufunc_types import cast, loop_types, operand, spread

_PLAIN_CASTINGS = ("same_kind", "unsafe")
_DEFAULTS = {"dtype": None, "out": None, "keepdims": False, "initial": methods.IDENTITY, "where": True}


class ufunc:  # noqa: N801
    """An element-wise function with NumPy's keywords, and with `reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

    def __init__(self, name: str, plain: Callable[..., Any], meaning: str, signature: str | None = None) -> None:
        # NumPy's own is asked about types, and called only for other classes.
        # It has had matvec and vecmat only since 2.2.
        self._model: numpy.ufunc = getattr(numpy, name, numpy.matmul)
        self._plain = plain
        self.__name__ = self.__qualname__ = name
        self.__doc__ = meaning
        self.nin: int = self._model.nin
        self.nout: int = self._model.nout
        self.nargs = self.nin + self.nout
        self.identity: Any = self._model.identity
        self.signature = signature

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def types(self) -> list[str]:
        """The types that it takes and gives, as NumPy's letters."""
        return [it for it in dict.fromkeys(self._model.types) if not set(it) & set("gGOmM")]

    @property
    def ntypes(self) -> int:
        """How many `types` there are."""
        return len(self.types)

    def resolve_dtypes(self, dtypes: tuple[Any, ...], **options: Any) -> tuple[numpy.dtype[Any], ...]:
        """Return the types that a call on operands of these types works in."""
        return self._model.resolve_dtypes(dtypes, **options)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Apply the function. After the operands come `out`, and by name `where`, `dtype` and `casting`."""
        if not keywords and len(args) == self.nin and type(args[0]) in PLAIN and type(args[-1]) in PLAIN:
            return self._plain(*args)
        if not PLAIN.issuperset(map(type, args)) and any(map(takes_over, args)):
            return by_ufunc(self._model, "__call__", args, keywords)
        if len(args) + len(keywords) == self.nin + 1 == self.nargs:
            # The usual call with `out` needs none of the checks below.
            out: Any = keywords.get("out") if keywords else args[-1]
            if type(out) is native.ndarray:
                found = self._plain(*args[: self.nin])
                if found.dtype is not out.dtype or found.shape != out.shape:
                    return self._stored(found, out, True, "same_kind", "K")
                out[...] = found
                return out
        if not self.nin <= len(args) <= self.nargs:
            raise TypeError(f"{self.__name__}: it takes from {self.nin} to {self.nargs} arguments, not {len(args)}")
        if len(args) > self.nin:
            if "out" in keywords:
                raise TypeError(f"{self.__name__}: out was given both by position and by name")
            keywords["out"] = (*args[self.nin :], *[None] * (self.nargs - len(args)))
        return self._with_keywords(args[: self.nin], **keywords)

    def _with_keywords(
        self,
        inputs: Any,
        /,
        out: Any = None,
        where: ArrayLike = True,
        dtype: Any = None,
        casting: Any = "same_kind",
        order: str | None = "K",
        subok: bool = True,
        signature: Any = None,
        **others: Any,
    ) -> Any:
        name = self.__name__
        if others and (name != "vecdot" or others.keys() - {"axis", "keepdims"}):
            raise TypeError(f"{name}: it takes no keyword {min(others.keys() - {'axis', 'keepdims'} or others)}")
        if where is not True and self.signature:
            raise TypeError(f"{name}: it takes no keyword where")
        if order not in ("K", "C", "F", "A", None):
            raise ValueError(f"{name}: order is 'K', 'C', 'F' or 'A', not {order!r}")
        outs = out if type(out) is tuple else (out,) * self.nout if out is None or out is ... else (out,)
        if len(outs) != self.nout:
            raise (ValueError if type(out) is tuple else TypeError)(f"{name}: out must be a tuple of {self.nout}")
        if dtype is not None or signature is not None or casting not in _PLAIN_CASTINGS:
            if dtype is not None and signature is not None:
                raise TypeError(f"{name}: give dtype or signature, not both")
            inputs = [operand(it) for it in inputs]
            asked = signature if dtype is None else (None,) * self.nin + (numpy.dtype(dtype),) * self.nout
            inputs = map(cast, inputs, loop_types(self._model, inputs, asked, casting))
        found = self._plain(*inputs, **others)
        if self.nout == 1:
            return self._stored(found, outs[0], where, casting, order)
        return tuple(self._stored(it, own, where, casting, order) for it, own in zip(found, outs, strict=True))

    def _stored(self, found: Any, out: Any, where: ArrayLike, casting: Any, order: str | None) -> Any:
        if out is None or out is ...:
            if where is not True:
                found = native.where(methods.mask_of(self.__name__, where), found, numpy.zeros((), found.dtype))
            if order == "F" and found.ndim > 1:
                return native.copy(found.T).T
            return found if out is None else native.asarray(found)
        if not isinstance(out, native.ndarray | numpy.ndarray):
            raise TypeError(f"{self.__name__}: out must be an array, not {type(out).__name__}")
        if found.dtype != out.dtype and not numpy.can_cast(found.dtype, out.dtype, casting):
            raise TypeError(
                f"{self.__name__}: {found.dtype} cannot be cast to out's {out.dtype} by the rule {casting!r}"
            )
        if where is not True:
            found = native.where(methods.mask_of(self.__name__, where), cast(found, out.dtype), out)
        if found.shape != out.shape and not self.signature:
            found = spread(self.__name__, found, out.shape)
        return delivered(found, out, "unsafe")

    def _check_binary(self, method: str) -> None:
        if self.signature:
            raise (TypeError if method == "outer" else RuntimeError)(
                f"{self.__name__}.{method}: it is not element-wise"
            )
        if self.nin != 2 or (self.nout != 1 and method != "outer"):
            raise ValueError(f"{self.__name__}.{method}: it needs a function of two operands and one result")

    def _by_its_own(self, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Call a method of NumPy's ufunc. The class that takes it over sees only the keywords that were given."""
        given = {name: it for name, it in options.items() if name not in _DEFAULTS or it is not _DEFAULTS[name]}
        return by_ufunc(self._model, method, inputs, given)

    def reduce(
        self,
        array: ArrayLike,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = methods.IDENTITY,
        where: ArrayLike = True,
    ) -> Any:
        """Combine the elements along an axis, several, or for None all."""
        self._check_binary("reduce")
        if takes_over(array):
            options = {
                "axis": axis,
                "dtype": dtype,
                "out": out,
                "keepdims": keepdims,
                "initial": initial,
                "where": where,
            }
            return self._by_its_own("reduce", (array,), options)
        x, out = methods.prepared(self, array, dtype, out)
        return methods.handed(methods.reduce(self, x, axis, bool(keepdims), initial, where), out)

    def accumulate(self, array: ArrayLike, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
        """Combine the elements up to each, along an axis."""
        self._check_binary("accumulate")
        if takes_over(array):
            return self._by_its_own("accumulate", (array,), {"axis": axis, "dtype": dtype, "out": out})
        x, out = methods.prepared(self, array, dtype, out)
        return methods.handed(methods.accumulate(self, x, axis), out)

    def reduceat(self, array: ArrayLike, indices: ArrayLike, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
        """Combine the elements from each of `indices` to before the next."""
        self._check_binary("reduceat")
        if takes_over(array):
            return self._by_its_own("reduceat", (array, indices), {"axis": axis, "dtype": dtype, "out": out})
        x, out = methods.prepared(self, array, dtype, out)
        return methods.handed(methods.reduceat(self, x, indices, axis), out)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **keywords: Any) -> Any:
        """Apply the function to each element of `a` with each of `b`."""
        self._check_binary("outer")
        if takes_over(a) or takes_over(b):
            return by_ufunc(self._model, "outer", (a, b), keywords)
        first, second = native.asarray(a), native.asarray(b)
        return self(native.reshape(first, first.shape + (1,) * second.ndim), second, **keywords)

    def at(self, a: Any, indices: Any, b: ArrayLike = None, /) -> None:
        """Apply the function to `a[indices]` in place, to each element as often as it is named."""
        if self.signature or self.nout != 1:
            raise (TypeError if self.signature else ValueError)(
                f"{self.__name__}.at: it needs an element-wise function of one result"
            )
        if (b is None) != (self.nin == 1):
            raise ValueError(f"{self.__name__}.at: it takes {'a' if b is None else 'no'} second operand")
        if takes_over(a):
            by_ufunc(self._model, "at", (a, indices, b)[: self.nin + 1], {})
            return
        if not isinstance(a, native.ndarray | numpy.ndarray):
            raise TypeError(f"{self.__name__}.at: it changes an array, not {type(a).__name__}")
        at(self, a, indices, () if b is None else (operand(b),))


ufunc.__module__ = "isobit.numpy"
