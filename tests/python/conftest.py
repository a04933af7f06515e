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
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture(scope="session", params=["interp", "cpu", "cuda", "opencl"])
def device(request):
    import isobit as ib

    try:
        return ib.Device(request.param)
    except ib.DeviceError as absence:
        pytest.skip(str(absence))


@pytest.fixture
def on_device(device):
    """Makes each device the default, for tests of too many kernels for a driver that imitates a GPU."""
    import isobit as ib

    if device.backend == "opencl" and not device.is_gpu and not os.environ.get("ISOBIT_TEST_ALL"):
        pytest.skip("OpenCL on a CPU compiles slowly; set ISOBIT_TEST_ALL=1 to run this there")
    before = ib.default_device()
    ib.set_default_device(device)
    yield device
    ib.set_default_device(before)
