"""What keeps the ranks in step when Python itself raises on one of them."""

import sys
import threading
from collections.abc import Iterable
from types import TracebackType

from ._core import _distributed as calls
from ._core._distributed import Group


class Call:
    """Stands around a call, and gives its group. If it fails before it has met the other ranks, they are told.

    Otherwise a rank that caught the error would meet this call of theirs with its next one.
    """

    def __init__(self, function: str, group: Group | None, peers: Iterable[object] | None = None) -> None:
        if not isinstance(group, Group | None):
            raise TypeError(f"{function}: group is one that split has made, or None, not a {type(group).__name__}")
        self.function, self.group, self.peers = function, group or Group(), peers

    def __enter__(self) -> Group:
        self.calls = calls.traffic().calls
        return self.group

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, Exception) and calls.traffic().calls == self.calls:
            peers = None if self.peers is None else [it for it in self.peers if isinstance(it, int) and abs(it) < 2**31]
            calls._decline(self.function, f"{type(error).__name__}: {error}", self.group, peers)


def _announce_uncaught_exception() -> None:
    error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    # Test runners and shells also leave those there that they have caught.
    if traceback is not None and traceback.tb_frame.f_back is None:
        calls._announce_failure(f"{type(error).__name__}: {error}")


# Unlike `atexit`, this runs before Python waits for the program's threads, and before mpi4py ends MPI.
threading._register_atexit(_announce_uncaught_exception)  # type: ignore[attr-defined]
