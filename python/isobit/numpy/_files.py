"""Files, buffers and text. NumPy reads and formats them on the host, with its own options."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy

from ._arguments import as_array, on_host


def _from_host(data: Any) -> Any:
    return [as_array(it) for it in data] if isinstance(data, list) else as_array(data)


def _through_host(name: str, meaning: str, convert: Callable[[Any], Any] = lambda it: it) -> Callable[..., Any]:
    """Return NumPy's function of that name, for our arrays."""
    function = getattr(numpy, name)

    @functools.wraps(function, assigned=("__name__", "__qualname__"), updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return convert(function(*map(on_host, args), **{key: on_host(it) for key, it in kwargs.items()}))

    call.__doc__ = meaning
    return call


class NpzFile(Mapping[str, Any]):
    """The arrays of an .npz file by their names. Each is read when it is asked for."""

    def __init__(self, archive: Any) -> None:
        self._archive = archive
        self.files: list[str] = archive.files

    def close(self) -> None:
        """Close the file."""
        self._archive.close()

    def __getitem__(self, name: str) -> Any:
        return as_array(self._archive[name])

    def __contains__(self, name: object) -> bool:
        return name in self._archive

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return repr(self._archive)

    def __enter__(self) -> "NpzFile":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def load(file: Any, mmap_mode: Any = None, allow_pickle: bool = False, *args: Any, **kwargs: Any) -> Any:
    """Read an .npy or .npz file. With `mmap_mode` "r" or "c" it is read whole all the same."""
    if mmap_mode not in (None, "r", "c"):
        raise ValueError(f"load: an ndarray cannot write through to a file, as mmap_mode={mmap_mode!r} asks; use save")
    found = numpy.load(file, None, allow_pickle, *args, **kwargs)
    if isinstance(found, numpy.lib.npyio.NpzFile):
        return NpzFile(found)
    if isinstance(found, numpy.ndarray):
        found = as_array(found)
        found._writeable = mmap_mode != "r"
    return found


def frombuffer(buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0, *, like: Any = None) -> Any:
    """Return a copy of a buffer's elements. It is read-only, since no write would reach the buffer."""
    found = as_array(numpy.frombuffer(on_host(buffer), dtype, count, offset))
    found._writeable = False
    return found


save = _through_host("save", "Write an array as an .npy file.")
savez = _through_host("savez", "Write arrays as an .npz file.")
savez_compressed = _through_host("savez_compressed", "Write arrays as a compressed .npz file.")
savetxt = _through_host("savetxt", "Write a vector or a matrix as text.")
loadtxt = _through_host("loadtxt", "Read a table of numbers from text.", _from_host)
genfromtxt = _through_host("genfromtxt", "Read a table of numbers, of which some may be missing.", _from_host)
fromfile = _through_host("fromfile", "Read the elements of a raw or text file.", _from_host)
fromstring = _through_host("fromstring", "Read the numbers between separators in a string.", _from_host)
array2string = _through_host("array2string", "Return the elements as text.")
array_repr = _through_host("array_repr", "Return what `repr` gives, with options.")
array_str = _through_host("array_str", "Return what `str` gives, with options.")
