"""isobit beside PyTorch, CuPy and JAX on a real GPU. Each case is a process of its own, as the order of loading counts."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import isobit as ib
import pytest

PRELUDE = """
import atexit, faulthandler, gc, re, threading
import numpy as np
import isobit as ib

faulthandler.dump_traceback_later(150, exit=True)

def loaded():
    maps = open("/proc/self/maps").read()
    return sorted(set(re.findall(r"/\\S*/lib(?:cudnn|cublas|cufft|cusolver|cusparse|nvrtc|nvJitLink)\\S*", maps)))

atexit.register(lambda: print("loaded:", *loaded(), sep="\\n  "))

def normal(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)

def host(x):
    return np.asarray(x.to_device("cpu"))

def error(actual, expected):
    return float(np.abs(actual - expected).max() / np.abs(expected).max())

@ib.numerics("fast")
def use_isobit():
    print(ib.default_device().libraries())
    assert all(re.match(r"cu\\w+ \\d+\\.", line) for line in ib.default_device().libraries())
    images, weights = ib.ones((8, 64, 32, 32), dtype=ib.float16), ib.ones((64, 64, 3, 3), dtype=ib.float16)
    assert ib.max(ib.nn.conv2d(images, weights, choice="cudnn")).item() == 576
    a = ib.eye(256) * 2
    assert ib.max(ib.linalg.solve(a @ a, a)).item() == 0.5
    assert abs(ib.max(ib.abs(ib.fft.fft(ib.ones(127 * 64, dtype=ib.complex64)))).item() - 127 * 64) < 1

def use_torch():
    import torch
    for dtype in (torch.float16, torch.float32):
        images = torch.ones(8, 64, 32, 32, dtype=dtype, device="cuda")
        assert round(torch.nn.functional.conv2d(images, images[:, :, :3, :3].contiguous()).max().item()) == 576
    print("PyTorch's cuDNN:", torch.backends.cudnn.version())
    a = torch.eye(256, device="cuda") * 2
    assert torch.linalg.solve(a @ a, a).max().item() == 0.5
    assert torch.fft.fft(a).abs().max().item() > 1

def use_cupy():
    import cupy
    a = cupy.eye(256, dtype="float32") * 2
    assert float(cupy.linalg.solve(a @ a, a).max()) == 0.5
    assert float(abs(cupy.fft.fft(a)).max()) > 1

def use_jax():
    import jax, jax.numpy as jnp
    assert jax.default_backend() == "gpu"
    images = jnp.ones((8, 64, 32, 32), jnp.float16)
    assert round(float(jax.lax.conv(images, images[:, :, :3, :3], (1, 1), "VALID").max())) == 576
    a = jnp.eye(256) * 2
    assert float(jnp.linalg.solve(a @ a, a).max()) == 0.5
    assert float(abs(jnp.fft.fft(a)).max()) > 1
"""


def run(code: str, *packages: str, **variables: str) -> None:
    if not any(status.is_usable and status.name == "cuda:0" for status in ib.device_statuses()):
        pytest.skip("no CUDA device")
    for package in packages:
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"no {package}")
    environment = {**os.environ, "ISOBIT_DEVICE": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false", **variables}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0


# With this path the loader prefers the system's libraries to those beside a wheel.
SYSTEM = {"LD_LIBRARY_PATH": ":".join(filter(None, ["/usr/local/cuda/lib64", os.environ.get("LD_LIBRARY_PATH")]))}


@pytest.mark.parametrize("variables", [{}, SYSTEM], ids=["plain", "system-first"])
def test_the_wheels_are_taken(variables: dict[str, str]) -> None:
    code = """
        import nvidia, pathlib
        use_isobit()
        wheels = {path.name for path in pathlib.Path(nvidia.__path__[0]).glob("*/lib/*")}
        for path in loaded():
            assert "/nvidia/" in path or not any(path.rsplit("/", 1)[1].startswith(name) for name in wheels), path
    """
    run(code, "nvidia", **variables)


@pytest.mark.parametrize("order", ["use_isobit(); use_{}(); use_isobit()", "use_{0}(); use_isobit(); use_{0}()"])
@pytest.mark.parametrize("package", ["torch", "cupy", "jax"])
def test_both_work_in_either_order(package: str, order: str) -> None:
    run(order.format(package), package)


def test_pytorchs_capture_survives() -> None:
    code = """
        import torch
        gpu = ib.default_device()
        ones = torch.ones(1024, device="cuda")
        replay = ib.capture(lambda x: (x - ib.sum(x), x @ x))

        def lent():
            return [torch.from_dlpack(ib.arange(1 << 20) + 1)]

        def lent_past_the_pool():
            gpu.set_pool_limit(0)
            return lent()

        def graph():
            kept = [ib.capture(lambda x: (x - ib.sum(x), x @ x, ib.fft.fft(x)))]
            for _ in range(3):
                kept[0](ib.ones((300, 300)))
            return kept

        def drop(kept):
            kept.clear()
            gc.collect()
            threading.Event().wait(0.05)

        def drop_on_a_thread(kept):
            thread = threading.Thread(target=drop, args=(kept,))
            thread.start()
            thread.join()

        def use(call, verb):
            return lambda kept: call() if verb == "load" else ib.synchronize(call())

        VERBS = ("load", "first run", "rerun")
        half = {"dtype": ib.float16}
        calls = {
            "cuBLAS": lambda: ib.eye(256) @ ib.eye(256),
            "cuSOLVER": lambda: ib.linalg.solve(ib.eye(256), ib.eye(256)),
            "cuSOLVER's SVD": lambda: ib.linalg.svdvals(ib.eye(256)),
            "cuFFT": lambda: ib.fft.fft(ib.ones(1 << 16, dtype=ib.complex64)),
            "cuFFT for a prime": lambda: ib.fft.fft(ib.ones(127 * 512, dtype=ib.complex64)),
            "cuFFT for a real prime": lambda: ib.fft.rfft(ib.ones((3, 127 * 113))),
            "a larger prime": lambda: ib.fft.fft(ib.ones(1009 * 64, dtype=ib.complex64)),
            "cuDNN": lambda: ib.nn.conv2d(ib.ones((8, 8, 9, 9), **half), ib.ones((8, 8, 3, 3), **half), choice="cudnn"),
        }
        cases = {
            "lent": (lent, drop),
            "lent, then allocating": (lent, lambda kept: (drop(kept), ib.eval(ib.ones(12345) * 3))),
            "borrowed": (lambda: [ib.from_dlpack(torch.ones(9, device="cuda"), copy=False)], drop),
            "compiling and reading": (list, lambda kept: ib.sum(ib.sin(ib.arange(777.0))).item()),
            **{f"{verb} {name}": (list, use(call, verb)) for name, call in calls.items() for verb in VERBS},
            "trimming": (lambda: ib.eval(ib.ones(1 << 22) * 2), lambda kept: gpu.trim_pool()),
            "lending": (lambda: [ib.arange(5) + 1], lambda kept: torch.from_dlpack(kept[0])),
            "replaying": (list, lambda kept: [replay(ib.ones((300, 300))) for _ in range(3)]),
            "graph": (graph, drop),
            "lent past the pool": (lent_past_the_pool, drop),
            "on a thread": (lent, drop_on_a_thread),
        }
        failed = []
        for name, (prepare, during) in cases.items():
            kept, captured = prepare(), torch.cuda.CUDAGraph()
            try:
                with torch.cuda.stream(torch.cuda.Stream()):
                    captured.capture_begin()
                    try:
                        doubled = ones * 2
                        during(kept)
                    finally:
                        captured.capture_end()
                captured.replay()
                assert doubled.sum().item() == 2048
                print(name, "survives")
            except Exception as failure:
                print(name, "FAILS:", failure)
                failed.append(name)
        # What NVIDIA's libraries do when they start is out of isobit's hands, so that is only printed.
        assert not [name for name in failed if not name.startswith(VERBS[:2])]
    """
    run(code, "torch", ISOBIT_NUMERICS="fast")


@pytest.mark.parametrize("capturing", [False, True])
def test_a_lent_block_outlasts_its_readers(capturing: bool) -> None:
    code = f"""
        import torch
        reader, other = torch.cuda.Stream(), torch.cuda.Stream()
        copied = torch.zeros(1 << 24, device="cuda")
        for turn in range(3):
            lent = torch.from_dlpack(ib.ones(1 << 24) * 7)
            torch.cuda.synchronize()
            with torch.cuda.stream(reader):
                torch.cuda._sleep(500_000_000)
                copied.copy_(lent)
            with torch.cuda.stream(other):
                captured = torch.cuda.CUDAGraph()
                if {capturing}:
                    captured.capture_begin()
                    copied.add_(0)
                del lent
                ib.eval(ib.ones(1 << 24) * 9)
                if {capturing}:
                    captured.capture_end()
            torch.cuda.synchronize()
            assert copied.min().item() == copied.max().item() == 7
    """
    run(code, "torch")


OVERRIDES = [
    {},
    {"NVIDIA_TF32_OVERRIDE": "1"},
    {
        "CUBLAS_EMULATE_SINGLE_PRECISION": "1",
        "CUBLAS_EMULATE_DOUBLE_PRECISION": "1",
        "CUBLAS_EMULATION_STRATEGY": "eager",
        "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "16",
    },
]


@pytest.mark.parametrize("variables", OVERRIDES, ids=["none", "tf32", "emulation"])
def test_the_environment_takes_no_precision(variables: dict[str, str]) -> None:
    code = """
        errors = {}
        for dtype in ("float32", "complex64", "float64"):
            wide, eps = np.result_type(dtype, np.float64), np.finfo(dtype).eps
            a, b, stack = normal((1024, 1024), dtype), normal((1024, 1024), dtype, 1), normal((8, 128, 128), dtype)
            positive = (a.astype(wide) @ a.conj().T / 1024 + np.eye(1024)).astype(dtype)
            A, B, S, P = map(ib.asarray, (a, b, stack, positive))
            lower, (q, r) = host(ib.linalg.cholesky(P)).astype(wide), map(host, ib.linalg.qr(A))
            values, vectors = (host(part).astype(wide) for part in ib.linalg.eigh(P))
            u, s, vh = (host(part).astype(wide) for part in ib.linalg.svd(A[:256, :256]))
            for name, actual, expected in [
                ("product", host(A @ B), a.astype(wide) @ b),
                ("products", host(S @ S), stack.astype(wide) @ stack),
                ("solve", positive @ host(ib.linalg.solve(P, B)).astype(wide), b),
                ("cholesky", lower @ lower.conj().T, positive),
                ("qr", q.astype(wide) @ r, a),
                ("eigh", vectors * values @ vectors.conj().T, positive),
                ("svd", u * s @ vh, a[:256, :256]),
            ]:
                errors[dtype, name] = error(actual, expected) / eps
        for layout, shape in (("nchw", (8, 64, 32, 32)), ("nhwc", (8, 32, 32, 64))):
            x, w = ib.asarray(normal(shape, "float32")), ib.asarray(normal((64, 64, 3, 3), "float32"))
            exact = ib.nn.conv2d(ib.astype(x, ib.float64), ib.astype(w, ib.float64), layout=layout, choice="direct")
            for rank in range(4):
                actual = ib.nn.conv2d(x, w, layout=layout, choice=f"cudnn rank={rank}")
                errors[layout, rank] = error(host(actual), host(exact)) / np.finfo("float32").eps
        print(*errors.items(), sep="\\n")
        # TF32 gives thousands of epsilons.
        assert max(errors.values()) < 300
    """
    run(code, **variables)


def test_python_and_its_command_find_wheels_without_a_gpu(tmp_path: Path) -> None:
    mocks = Path(ib.__file__).parents[2] / "tests/cuda/mocks"
    if not mocks.is_dir():
        pytest.skip("the mocks of CUDA lie in a build folder")
    wheel = tmp_path / "nvidia/cuda_nvrtc/lib"
    wheel.mkdir(parents=True)
    for name in ("libnvrtc.so.12", "libnvrtc-builtins.so.12.1"):
        (wheel / name).symlink_to(mocks / name)
    code = f"""
        import os, sys
        sys.path.insert(0, {str(tmp_path)!r})
        import isobit as ib, isobit._command
        ib.eval(ib.arange(3) + 1)
        print([status.name for status in ib.device_statuses() if status.is_default], flush=True)
        # In a wheel, the extension lies beside the tool.
        isobit._core.__file__ = {str(mocks.parents[2] / "_core.so")!r}
        sys.argv[1:] = ["devices"]
        isobit._command.main()
    """
    environment = {**os.environ, "ISOBIT_DEVICE": "", "ISOBIT_OPENCL": "absent", "MOCK_DRIVER": "12080"}
    environment |= {"ISOBIT_CUDA": str(mocks / "libmockcuda.so"), "MOCK_GPUS": "35 90"}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith("['cuda:1']"), done.stderr
    assert "CUDA 12.8, NVRTC 12.1" in done.stdout
    assert "the default: it is the first usable GPU" in done.stdout
    assert "cuda:0    unusable: NVRTC 12.1 cannot compile" in done.stdout
