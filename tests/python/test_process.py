"""What takes a process of its own: exit, fork, limits, other builds of OpenBLAS, and calls that might not end."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import isobit as ib
import numpy as np
import pytest
import scipy

IMPORTS = "import os, resource, sys, threading, time\nimport numpy as np\nimport pytest\nimport isobit as ib\n"

LEAVE_SPARE = """
def leave_spare(megabytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))
"""


def run(program, status=0, start=IMPORTS, **variables):
    """Run a program, and end it and its children if it hangs."""
    command = [sys.executable, "-c", start + textwrap.dedent(program)]
    environment = os.environ | {"ISOBIT_DEVICE": "cpu"} | variables
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True) as child:
        try:
            errors = child.communicate(timeout=120)[1]
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    assert child.returncode == status, errors


def test_exit_waits_for_a_daemon_thread_that_imported_isobit_and_compiles(tmp_path):
    program = """
        import ctypes, sys, threading, time
        libc = ctypes.CDLL(None)
        # Like a large program's, this exit goes on for a moment after LLVM's globals are gone.
        libc.__cxa_atexit(libc.usleep, 200_000, None)
        started = threading.Event()

        def compile_forever():
            import isobit as ib
            x = ib.arange(1000.0)
            ib.eval(x)
            for turns in range(8, 1000):
                y = x
                for _ in range(turns):
                    y = ib.lgamma(y)
                started.set()
                ib.eval(y)

        threading.Thread(target=compile_forever, daemon=True).start()
        started.wait()
        time.sleep(0.05)
        sys.exit(7)
    """
    run(program, status=7, start="", ISOBIT_CACHE_DIR=str(tmp_path))


def test_a_daemon_thread_may_evaluate_after_python_has_ended():
    run(
        """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, 300_000, None)
        # Python ends during the first of these, and the thread looks for signals before the second.
        x = ib.asarray(np.random.default_rng(1).normal(size=(1600, 1600)))
        ib.eval(*[ib.linalg.svdvals(x[:99, :99] + 0) for _ in range(2)])
        work = [ib.linalg.svdvals(x) for _ in range(2)]
        threading.Thread(target=ib.eval, args=work, daemon=True).start()
        time.sleep(0.1)
        sys.exit(7)
        """,
        status=7,
    )


def test_fork_while_another_thread_loads_and_calls_lapack():
    run(
        """
        ib.set_thread_count(2)
        a = np.random.default_rng(1).normal(size=(300, 300))
        x = ib.asarray(a)
        expected = np.linalg.svdvals(a)
        done = False

        def is_right():
            return np.allclose(ib.linalg.svdvals(x), expected)

        def work():
            while not done:
                if not is_right():
                    os._exit(2)
                time.sleep(0.001)

        ib.eval(ib.all(ib.isfinite(x)))
        worker = threading.Thread(target=work)
        worker.start()
        for _ in range(8):
            time.sleep(0.005)
            if (child := os.fork()) == 0:
                os._exit(0 if is_right() else 1)
            assert os.waitpid(child, 0)[1] == 0
        done = True
        worker.join()
    """,
        ISOBIT_JIT="never",
    )


@pytest.mark.parametrize("spare", [100, 400])
def test_a_product_and_a_factorisation_with_little_address_space(spare):
    program = f"""
        ib.set_thread_count(8)
        x = ib.asarray(np.ones((700, 700), np.float32))
        leave_spare({spare})
        with ib.numerics("fast"):
            assert float((x @ x)[5, 5]) == 700
        for matrices in x[:200, :200], ib.broadcast_to(x[:200, :200], (8, 200, 200)):
            if {spare} < 128:
                with pytest.raises(MemoryError, match="OpenBLAS needs"):
                    ib.linalg.svdvals(matrices)
            else:
                assert round(float(ib.max(ib.linalg.svdvals(matrices)))) == 200
        leave_spare(1 << 20)
        assert round(float(ib.linalg.svdvals(x[:200, :200])[0])) == 200
    """
    # malloc would reserve 64 MiB for each thread that happens to allocate.
    run(program, start=IMPORTS + LEAVE_SPARE, MALLOC_ARENA_MAX="1")


def test_compiling_with_no_address_space_is_a_memory_error(tmp_path):
    program = """
        x = ib.asarray(np.ones(1000, np.float32))
        y = ib.lgamma(ib.tan(x))
        leave_spare(2)
        with pytest.raises(MemoryError, match="compiling a kernel needs"):
            ib.eval(y)
        leave_spare(1 << 20)
        assert abs(float(y[0]) + 0.1172) < 1e-3
    """
    run(program, start=IMPORTS + LEAVE_SPARE, ISOBIT_CACHE_DIR=str(tmp_path))


def test_compiling_for_opencl_with_no_address_space_is_a_memory_error(tmp_path):
    if not any(device.name.startswith("opencl") for device in ib.devices()):
        pytest.skip("no OpenCL device")
    program = """
        x = ib.asarray(np.ones(1000, np.float32), device="opencl")
        leave_spare(20)
        with pytest.raises(MemoryError, match="OpenCL's compiler needs"):
            ib.eval(x + x)
        leave_spare(1 << 20)
        assert float((x + x)[0]) == 2
    """
    run(program, start=IMPORTS + LEAVE_SPARE, ISOBIT_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize("package", [np, scipy], ids=["numpy's, with 64-bit integers", "scipy's"])
def test_the_openblas_of_a_wheel(package):
    folder = Path(package.__file__).parents[1] / f"{package.__name__}.libs"
    program = """
        assert ib.Device("cpu").libraries()[0].startswith("OpenBLAS")
        real, imaginary = np.random.default_rng(1).normal(size=(2, 3, 40, 40))
        for a in real, real + 1j * imaginary:
            x = ib.asarray(a)
            square = a @ a.conj().mT + np.eye(40)
            with ib.numerics("fast"):
                q, r = ib.linalg.qr(x)
                u, s, vh = ib.linalg.svd(x)
                values, vectors = ib.linalg.eigh(ib.asarray(square))
                for ours, expected in [
                    (x @ x[0, 0], a @ a[0, 0]),
                    (q @ r, a),
                    (u * s[:, None] @ vh, a),
                    (vectors * values[:, None], square @ np.asarray(vectors)),
                    (ib.linalg.inv(x), np.linalg.inv(a)),
                    (ib.linalg.cholesky(ib.asarray(square)), np.linalg.cholesky(square)),
                    (np.sum(np.asarray(ib.linalg.eigvals(x)), axis=1), np.linalg.trace(a)),
                ]:
                    np.testing.assert_allclose(ours, expected, atol=1e-8)
                with pytest.raises(ib.linalg.LinAlgError):
                    np.asarray(ib.linalg.cholesky(ib.asarray(square * [[[1]], [[-1]], [[1]]])))
    """
    run(
        program, ISOBIT_BLAS=str(next(folder.glob("libscipy_openblas*.so"))), ISOBIT_JIT="never", ISOBIT_NUMERICS="fast"
    )


def test_a_library_that_is_no_openblas_is_named():
    program = """
        with pytest.raises(ib.DeviceError, match="libm.so.6 is not OpenBLAS"):
            ib.linalg.svdvals(ib.eye(3))
    """
    run(program, ISOBIT_BLAS="libm.so.6")


def test_a_consumer_may_free_a_capsule_that_it_refuses():
    run("""
        import ctypes
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        before = ib.stats().bytes_in_use
        for version, name, deleter_at in (None, b"dltensor", 56), ((1, 0), b"dltensor_versioned", 16):
            refused = ib.arange(1000).__dlpack__(max_version=version)
            x = ib.arange(1000)
            ib.eval(x)
            managed = pointer_in(refused, name)
            ctypes.CFUNCTYPE(None, ctypes.c_void_p)(ctypes.c_void_p.from_address(managed + deleter_at).value)(managed)
            # This one may get the same address.
            unused = x.__dlpack__(max_version=version, copy=False)
            del x, refused
            assert ib.stats().bytes_in_use == before + 8000
            del unused
            assert ib.stats().bytes_in_use == before
    """)


def test_what_can_never_fit_is_refused_before_any_kernel_runs():
    program = """
        leave_spare(4000)
        x = ib.zeros(2**40)
        for call in [
            lambda: ib.cumulative_sum(x),
            lambda: ib.cumulative_sum(x)[-1],
            lambda: (x - ib.mean(x))[::-1],
            lambda: ib.nn.softmax(x),
            lambda: ib.linalg.svdvals(ib.reshape(x, (2**20, -1))),
        ]:
            with pytest.raises(MemoryError, match="out of memory"):
                ib.eval(call())
        with pytest.raises(MemoryError, match="unstack: 1099511627776 arrays"):
            ib.unstack(x)
        assert ib.stats().launches == 0
        ib.eval(ib.broadcast_to(ib.sum(ib.ones(3)), (2**40,))[::2])
    """
    run(program, start=IMPORTS + LEAVE_SPARE)


def test_a_pooling_window_far_larger_than_the_image():
    run(
        """
        a = np.random.default_rng(1).permutation(64).reshape(1, 1, 8, 8).astype(np.float32)
        x = ib.asarray(a)
        for size, stride, padding in (32768, 32768, 16384), (32768, 1, 16384), (32768, 9000, 32764), (20, 3, 17):
            starts = range(-padding, 8 + padding - size + 1, stride)
            spans = [slice(max(start, 0), start + size) for start in starts]
            windows = [a[0, 0, rows, columns] for rows in spans for columns in spans]
            maxima = [window.max() for window in windows]
            options = {"stride": stride, "padding": padding}
            assert np.ravel(ib.nn.max_pool2d(x, size, **options)).tolist() == maxima
            means = np.ravel(ib.nn.avg_pool2d(x, size, **options))
            np.testing.assert_allclose(means, [window.sum() / size**2 for window in windows], rtol=1e-6)
            gradient = ib.grad(lambda x: ib.sum(ib.nn.max_pool2d(x, size, **options)))(x)
            assert np.ravel(gradient).tolist() == [maxima.count(pixel) for pixel in a.flat]
        assert ib.nn.max_pool2d(x, 32768, ceil_mode=True).tolist() == [[[[63]]]]
    """,
        ISOBIT_JIT="never",
    )


def test_a_tuning_log_that_is_a_device_is_not_read_without_end():
    program = """
        leave_spare(2000)
        ib.tune.set_log_path("/dev/full")
        with pytest.raises(OSError, match="No space left"):
            ib.tune.search("conv2d c=2 h=4 w=4 oc=2 kh=3 kw=3", trials=1)
        assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 500_000
        for read in ib.tune.read_log, ib.tune.read_workloads:
            with pytest.raises(OSError, match="it is binary"):
                read("/dev/zero")
    """
    run(program, start=IMPORTS + LEAVE_SPARE)
