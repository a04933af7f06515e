"""CuPy."""

from importlib import import_module
from typing import Any

from numpy_peer import NumpyLike
from peer import Peer

cupy = import_module("cupy")


class Cupy(NumpyLike):
    """It runs each call at once, on one GPU."""

    def __init__(self) -> None:
        super().__init__(cupy, "cupyx.scipy", f"CuPy {cupy.__version__}")
        # Its older generator is cuRAND's.
        self.add("uniform", lambda *, size, bits: cupy.random.random_sample(size, f"float{bits}"))
        self.routines["normal"].insert(0, lambda *, size, bits: cupy.random.standard_normal(size, f"float{bits}"))

    def sample(self, array: Any, positions: Any) -> Any:
        return array.reshape(-1)[cupy.asarray(positions)].get()

    def wait(self, results: Any) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def release(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()


def start(variant: str, gpu: int) -> Peer:
    """Return CuPy on that GPU."""
    cupy.cuda.Device(gpu).use()
    return Cupy()
