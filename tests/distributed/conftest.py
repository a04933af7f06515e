import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

# Both stay on this machine: shared memory for the ranks, and loopback for the launcher.
LAUNCHERS = {
    "openmpi": "mpirun.openmpi --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader "
    "--mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0",
    "mpich": "mpirun.mpich -iface lo -genv UCX_TLS self,sm",
}


class Job:
    """Starts ranks under one MPI's launcher."""

    def __init__(self, name, folder):
        self.name, self.launcher = name, LAUNCHERS[name].split()
        self.environment = {
            "ISOBIT_CACHE_DIR": folder,
            "ISOBIT_TUNING_LOG": f"{folder}/tuning.jsonl",
            "ISOBIT_DEVICE": "cpu",
            "ISOBIT_TIMEOUT": "300",
            "POCL_CACHE_DIR": f"{folder}/pocl",
            "POCL_WORK_GROUP_SPECIALIZATION": "0",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "MPI4PY_LIBMPI": {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[name],
        } | dict(os.environ)
        self.environment["LD_LIBRARY_PATH"] = f"{folder}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")

    def run(self, ranks, *command, **settings):
        """`ranks` is their number, 0 for no launcher, or a list with a device for each."""
        if isinstance(ranks, list):
            each = [word for it in ranks for word in (":", "-n", "1", "env", f"ISOBIT_DEVICE={it}", *command)]
            command = [*self.launcher, *each[1:]]
        elif ranks:
            command = [*self.launcher, "-n", str(ranks), *command]
        # The limit is only there to turn a hang into a failure.
        return subprocess.run(
            command, env=self.environment | settings, input="", capture_output=True, text=True, timeout=600
        )

    def python(self, ranks, program, **settings):
        start = "import os, sys, isobit as ib\nfrom isobit import distributed as d\n"
        return self.run(ranks, sys.executable, "-u", "-c", start + program, **settings)

    def output(self, ranks, *command, **settings):
        done = self.run(ranks, *command, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def jobs():
    with tempfile.TemporaryDirectory(prefix="isobit-tests-") as folder:
        # mpi4py's wheel looks for Debian's MPICH under its usual name.
        Path(folder, "lib").mkdir()
        Path(folder, "lib/libmpi.so.12").symlink_to(f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libmpich.so.12")
        yield {name: Job(name, folder) for name in LAUNCHERS}


@pytest.fixture(params=LAUNCHERS)
def job(request, jobs):
    return jobs[request.param]
