import inspect
import operator
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import isobit as ib
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def test_errors_are_pythons_with_the_librarys_message(tmp_path):
    x = ib.ones((2, 3))
    for kind, part, call in [
        (ValueError, "do not broadcast", lambda: x + ib.ones(4)),
        (TypeError, "bitwise_and: it takes integers", lambda: x & x),
        (TypeError, r"write a = a \*\* b", lambda: ib.arange(2).__ipow__(0.5)),
        (IndexError, "out of range", lambda: x[2]),
        (IndexError, "7", lambda: x[[0, 7]].tolist()),
        (IndexError, "not float", lambda: x[1.0]),
        (MemoryError, "out of memory", lambda: ib.eval(ib.ones(1 << 50))),
        (OSError, "absent.npy", lambda: ib.load(tmp_path / "absent.npy")),
        (ib.DeviceError, "not a device", lambda: ib.ones(1, device="gpu")),
    ]:
        with pytest.raises(kind, match=part):
            call()


def test_arrays_are_values_but_a_name_is_not_a_copy():
    x = ib.arange(4)
    same, part, pending = x, x[:2], x * 2
    x[x > 0] = 9
    x += np.int8(1)
    assert [it.tolist() for it in (same, part, pending)] == [[1, 10, 10, 10], [0, 1], [0, 2, 4, 6]]
    assert repr(part) == "Array([0 1], dtype=int64, device='cpu')"
    assert [int(it) for it in part] == [0, 1]


def test_control(tmp_path):
    x = ib.asarray([4097.0])
    before = ib.stats("cpu")
    with ib.numerics("fast"):
        fused = x * x - 16785408
    assert (fused.item(), (x * x - 16785408).item(), ib.current_numerics()) == (1, 0, "standard")
    assert ib.stats("cpu").launches == before.launches + 2
    assert "writes: float32(1,)" in ib.explain(x + 1)
    ib.save(tmp_path / "x.npy", x)
    assert np.load(tmp_path / "x.npy").tolist() == ib.load(tmp_path / "x.npy").tolist() == [4097]


def test_everything_public_has_a_docstring():
    for name in dir(ib):
        if not name.startswith("_") and callable(it := getattr(ib, name)):
            assert it.__doc__.rstrip().endswith("."), name


def long_work():
    """Many kernels, none of which has run."""
    x = ib.Generator(1).uniform(1 << 20, device="interp")
    return [ib.lgamma(x[: -1 - i]) for i in range(400)]


def test_other_threads_run_meanwhile_and_ctrl_c_ends_an_evaluation():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it in a background job.
    work = long_work()
    before = ib.stats().launches

    def interrupt():
        while ib.stats().launches == before:
            pass
        signal.raise_signal(signal.SIGINT)

    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        ib.eval(*work)
    thread.join()
    assert ib.stats().launches - before < len(work)
    assert ib.digest(work[-1][:9]) == ib.digest(work[0][:9])


def test_the_readme_example_runs_and_exits_cleanly():
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    kept = "import numpy\nkept = ib.from_dlpack(numpy.ones(3), copy=False) + 1"
    output = subprocess.run([sys.executable, "-c", example + kept], check=True, capture_output=True, text=True)
    assert "interp" in output.stdout and output.stderr == ""


def test_the_examples_are_right(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    value, error = __import__("monte_carlo").price(ib.Device("cpu"), 1_000_000)
    assert abs(float(value) - 10.4506) < 3 * float(error) < 0.05
    start, later = (np.asarray(__import__("heat").simulate(64, steps)) for steps in (0, 1))
    neighbours = start[:-2, 1:-1] + start[2:, 1:-1] + start[1:-1, :-2] + start[1:-1, 2:]
    np.testing.assert_array_equal(later[1:-1, 1:-1], 0.6 * start[1:-1, 1:-1] + 0.1 * neighbours)


def test_operators_refuse_other_libraries_data():
    x = ib.ones(3)
    for other in (np.ones(3), [1, 1, 1], 2**70):
        for operation in (operator.add, operator.iadd, operator.eq):
            with pytest.raises(TypeError, match="asarray"):
                operation(x, other)
    with pytest.raises(TypeError, match="asarray"):
        np.ones(3) * x
    assert (x == "text") is False
    assert f"{ib.sum(x):.2f}" == "3.00"


def test_numerics_blocks_may_end_in_any_order():
    first, second = ib.numerics("fast"), ib.numerics("reproducible")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert ib.current_numerics() == "reproducible"
    second.__exit__(None, None, None)
    assert ib.current_numerics() == "standard"


def test_a_busy_daemon_thread_lets_python_exit():
    program = """
import threading, time, isobit as ib
def work():
    while True:
        float(ib.sum(ib.ones(3, device="interp") + 1))
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_arguments_at_their_edges(tmp_path):
    assert ib.eye(2, k=2**70).tolist() == [[0, 0], [0, 0]]
    assert ib.tril(ib.ones((1, 2)), k=2**63).tolist() == [[1, 1]]
    with pytest.raises(TypeError):
        ib.zeros(3, dtype=1)
    with pytest.raises(TypeError):
        ib.astype(ib.zeros(3), 1)
    with pytest.raises(FileNotFoundError, match="absent"):
        ib.load(tmp_path / "absent.npy")
    with pytest.raises(BufferError, match="backwards"):
        np.from_dlpack(ib.asarray([1, 2, 3])[::-1], copy=False)
    assert repr(ib.iinfo(ib.int8)) == "IntegerInfo(bits=8, max=127, min=-128, dtype=isobit.int8)"


def test_a_mask_with_no_elements_fits_any_axis():
    x = ib.ones((2, 3, 4))
    nothing = ib.zeros((2, 0), dtype=ib.bool)
    assert x[nothing].shape == (0, 4)
    x[nothing] = 5
    assert float(ib.sum(x)) == 24


def test_functions_show_their_parameters():
    assert str(inspect.signature(ib.sum)) == "(x, /, *, axis=None, keepdims=False, dtype=None)"
    assert str(inspect.signature(ib.ones(1).to_device)) == "(device, /, *, stream=None)"
    assert inspect.signature(ib.image.rotate).parameters["mode"].default == "constant"
    assert str(inspect.signature(ib.eye)).startswith("(n_rows, n_cols=None, /, *, k=0")
    assert str(inspect.signature(ib.where)) == "(condition, a, b, /)"


def test_the_standards_positional_parameters_take_no_keywords():
    x = ib.arange(2)
    for name, call in [
        ("x", lambda: ib.sum(x=x)),
        ("x", lambda: ib.fft.fft(x=x)),
        ("indices", lambda: ib.take(x, indices=x)),
        ("stop", lambda: ib.linspace(0, stop=1, num=2)),
        ("device", lambda: x.to_device(device="cpu")),
    ]:
        with pytest.raises(TypeError, match=f"pass {name} by position"):
            call()
    assert ib.reshape(ib.arange(0, stop=2), shape=(1, 2)).tolist() == [[0, 1]]
    assert "def take(x: Array, indices: Array, /, *" in (Path(ib.__file__).parent / "_core/__init__.pyi").read_text()


@pytest.mark.parametrize(
    "module", [ib, ib.fft, ib.image, ib.lanes, ib.linalg, ib.nn, ib.signal, ib.tune], ids=lambda it: it.__name__
)
def test_a_module_shows_only_its_own_public_names(module):
    imported = {}
    exec(f"from {module.__name__} import *", imported)
    del imported["__builtins__"]
    assert sorted(imported) == module.__all__ == [name for name in dir(module) if not name.startswith("__")]
    for name, found in imported.items():
        if inspect.ismodule(found):
            assert found.__name__ == f"isobit.{name}"
        elif inspect.isclass(found) or inspect.isfunction(found):
            assert found.__module__ == module.__name__, name


def test_the_disk_cache_can_be_seen_and_cleared(tmp_path):
    program = """
import isobit as ib
ib.synchronize(ib.exp(ib.ones(3)))
before = ib.cache_info()
ib.clear_cache()
print(before.directory, before.entries > 0, before.bytes > 0, ib.cache_info().entries)
"""
    settings = {"ISOBIT_CACHE_DIR": str(tmp_path), "ISOBIT_DEVICE": "cpu", "ISOBIT_JIT": "always"}
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings, text=True)
    assert output == f"{tmp_path} True True 0\n"
