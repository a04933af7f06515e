import os
import tempfile

import pytest

# Unless the caller says otherwise, "cpu" interprets nothing, and the user's own kernel cache and log are left alone.
_cache = tempfile.TemporaryDirectory(prefix="isobit-tests-")
os.environ.setdefault("ISOBIT_CACHE_DIR", _cache.name)
os.environ.setdefault("ISOBIT_TUNING_LOG", _cache.name + "/tuning.jsonl")
os.environ.setdefault("ISOBIT_JIT", "always")
os.environ.setdefault("ISOBIT_CHECK_KEYS", "1")
os.environ.setdefault("ISOBIT_DEVICE", "cpu")
# Shards run side by side, and PoCL's own cache is only safe among processes that share isobit's.
os.environ.setdefault("POCL_CACHE_DIR", _cache.name + "/pocl")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", help="Run one of several parts of the tests, as in 2/3")


def pytest_configure(config):
    config.addinivalue_line("markers", "many_kernels: OpenCL on a CPU runs it only under ISOBIT_TEST_ALL")
    config.addinivalue_line("markers", "counts_kernels: needs ISOBIT_JIT=always, or a compile may end at any time")


def opencl_compiles_slowly():
    import isobit as ib

    try:
        return not ib.Device("opencl").is_gpu
    except ib.DeviceError:
        return False


def pytest_collection_modifyitems(config, items):
    """OpenCL on a CPU compiles slowly, so it gets one case of each test, unless ISOBIT_TEST_ALL is set."""
    on_opencl = [item for item in items if hasattr(item, "callspec") and item.callspec.params.get("device") == "opencl"]
    dropped = set()
    if on_opencl and not os.environ.get("ISOBIT_TEST_ALL") and opencl_compiles_slowly():
        chosen = {item.function: item for item in reversed(on_opencl) if not item.get_closest_marker("many_kernels")}
        dropped = set(on_opencl) - set(chosen.values())
    number, count = map(int, config.getoption("--shard").split("/"))
    kept = [item for item in items if item not in dropped][number - 1 :: count]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.fixture(scope="session", params=["interp", "cpu", "cuda", "opencl"])
def device(request):
    import isobit as ib

    try:
        return ib.Device(request.param)
    except ib.DeviceError as absence:
        pytest.skip(str(absence))


def as_default(device):
    import isobit as ib

    before = ib.default_device()
    ib.set_default_device(device)
    yield device
    ib.set_default_device(before)


@pytest.fixture
def on_device(device):
    """Makes each device the default."""
    yield from as_default(device)


@pytest.fixture
def on_interpreter():
    yield from as_default("interp")


@pytest.fixture
def on_cpu():
    yield from as_default("cpu")
