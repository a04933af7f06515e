"""Whole jobs under both MPIs: the tests of each rank, the examples, and what happens when a rank fails."""

import os
import re
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
IN_CPP = os.environ.get("ISOBIT_TEST_IN_CPP", ROOT / "build/tests/isobit_ranks")


def digest_in(output):
    return re.search(r"digest: (\w{32})", output)[1]


@pytest.mark.parametrize(
    ("name", "ranks"), [("mpich", 0), ("mpich", 2), ("openmpi", 3), ("mpich", 4), ("openmpi", ["cpu"] * 4 + ["interp"])]
)
def test_each_rank_passes_its_tests(jobs, name, ranks):
    options = ["-q", "-x", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "--noconftest"]
    output = jobs[name].output(
        ranks, sys.executable, "-m", "pytest", *options, HERE / "on_each_rank.py", ISOBIT_JIT="never"
    )
    assert output.count(" passed") == max(1, len(ranks) if isinstance(ranks, list) else ranks)


def test_a_process_with_no_launcher_loads_no_mpi(jobs):
    program = "print(d.all_sum(3), d.size(), 'libmpi' in open('/proc/self/maps').read())"
    assert jobs["mpich"].python(0, program, ISOBIT_MPI="/missing").stdout == "3 1 False\n"


def test_fashion_mnist_ends_in_the_same_weights_on_any_ranks_and_resumes_on_others(jobs, tmp_path):
    def train(name, ranks, steps, *more):
        command = [sys.executable, ROOT / "examples/fashion_mnist_ranks.py", "--no-test", "--steps", str(steps), *more]
        return digest_in(jobs[name].output(ranks, *command))

    expected = train("mpich", 0, 6)
    assert train("openmpi", 2, 6) == train("mpich", ["cpu", "opencl", "cpu"], 6) == expected
    assert train("openmpi", ["cpu", "cpu", "cpu", "opencl"], 3, "--checkpoint", tmp_path / "3") != expected
    for name, ranks in (("mpich", 1), ("openmpi", 3), ("mpich", 4)):
        (tmp_path / "copy").write_bytes((tmp_path / "3").read_bytes())
        assert train(name, ranks, 6, "--checkpoint", tmp_path / "copy") == expected


def test_heat_on_three_ranks_has_the_bits_of_one_process(jobs):
    alone = jobs["mpich"].python(
        0, f"sys.path.append('{ROOT}/examples'); import heat; print(ib.digest(heat.simulate(steps=60)))"
    )
    found = jobs["mpich"].output(3, sys.executable, ROOT / "examples/heat_ranks.py", "60")
    assert digest_in(found) == alone.stdout.strip()


def test_cpp_takes_trees_too(job):
    alone = job.output(0, IN_CPP, ISOBIT_JIT="never")
    assert digest_in(alone) and job.output(3, IN_CPP, ISOBIT_JIT="never") == alone


@pytest.mark.parametrize("first", ["from mpi4py import MPI", "d.rank()"])
def test_it_shares_a_process_with_mpi4py(job, first):
    done = job.python(
        2,
        f"""{first}
from mpi4py import MPI
world = MPI.COMM_WORLD
pending = world.irecv()
assert d.all_sum(d.rank() + 1) == world.allreduce(world.rank + 1) == 3
world.send("mine", 1 - world.rank)
assert pending.wait() == "mine"
sys.stdout.write("well ")""",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "well well ", "")


def test_a_launcher_of_the_other_mpi_is_an_error(jobs):
    done = jobs["openmpi"].python(2, "d.rank()", ISOBIT_MPI="libmpich.so.12")
    assert done.returncode != 0 and "has started 2 ranks, but" in done.stderr


def test_the_ranks_of_a_machine_share_its_cores(jobs):
    threads = jobs["mpich"].python(2, "sys.stdout.write(f'{ib.thread_count()} ')").stdout.split()
    assert threads == [str(min(len(os.sched_getaffinity(0)), max(1, os.cpu_count() // 2)))] * 2


def test_a_forked_child_is_no_rank_and_its_exit_does_not_end_the_job(jobs):
    program = """d.barrier()
if os.fork() == 0:
    try:
        d.barrier()
    except ib.DistributedError as error:
        sys.exit(7 if "none itself" in str(error) else 0)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 7 and d.all_sum(1) == 2"""
    done = jobs["openmpi"].python(2, program)
    assert done.returncode == 0, done.stderr


def test_a_process_that_a_rank_starts_knows_that_rank_and_starts_no_mpi(jobs):
    child = "from isobit import distributed as d; print(d.rank(), d.size()); d.barrier()"
    program = f"""rank = d.rank()
done = __import__("subprocess").run([sys.executable, "-c", {child!r}], capture_output=True, text=True)
assert done.stdout == f"{{rank}} 2\\n" and "none itself" in done.stderr and d.all_sum(1) == 2, done"""
    done = jobs["mpich"].python(2, program)
    assert done.returncode == 0, done.stderr


def test_a_signal_handler_cannot_make_a_call_inside_another(jobs):
    program = """import signal, time
d.barrier()
if d.rank() == 0:
    signal.signal(signal.SIGALRM, lambda *_: d.all_sum(1))
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    d.all_sum(1)
d.set_timeout(0.1)
time.sleep(10000)"""
    done = jobs["mpich"].python(2, program)
    assert done.returncode != 0 and "a signal handler has called it during another call" in done.stderr


@pytest.mark.parametrize(
    ("action", "is_well"),
    [("__import__('time').sleep(3)", True), ("os.kill(os.getpid(), __import__('signal').SIGSTOP)", False)],
)
def test_the_last_rank_may_work_on_past_the_time_limit_while_it_lives(jobs, action, is_well):
    done = jobs["mpich"].python(2, f"d.barrier()\nd.set_timeout(1.5)\nif d.rank() == 0: {action}")
    assert (done.returncode == 0, "for rank 0 to end" not in done.stderr) == (is_well, is_well), done.stderr


FAULTS = {
    "throws": ("raise KeyError('lost')", "all_sum: rank 1 has failed: KeyError: 'lost'"),
    "throws beside mpi4py and a thread": (
        "__import__('threading').Timer(10000, print).start(); raise KeyError('lost')",
        "all_sum: rank 1 has failed: KeyError: 'lost'",
    ),
    "exits": ("sys.exit(3)", "which has ended with an error"),
    "returns": ("sys.exit(0)", "all_sum: rank . waits for rank 1, which has ended\n"),
    "dies": ("os.kill(os.getpid(), 9)", ""),
    "stalls": ("__import__('time').sleep(10000)", "has waited 1 s for rank 1"),
    "receives": ("d.recv(1, 0)", "(disagree: .*rank 1: a transfer.*){3}"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_rank_that_fails_ends_the_job_and_the_last_checkpoint_is_whole(job, fault, tmp_path):
    action, pattern = FAULTS[fault]
    path = tmp_path / "state"
    program = f"""{"from mpi4py import MPI" if "mpi4py" in fault else ""}
x = ib.zeros(3)
for step in range(9):
    x = d.all_sum(x + 1)
    d.save_checkpoint("{path}", {{"state": {{"x": x}}}})
    if step == 1:
        d.set_timeout({1 if fault in ("stalls", "throws beside mpi4py and a thread") else 10000})
        if d.rank() == 1:
            {action}"""
    done = job.python(3, program)
    assert done.returncode != 0 and re.search(pattern, done.stderr, re.S), done.stderr
    assert (
        job.python(0, f"print(ib.nn.load_checkpoint('{path}')['state']['x'].tolist())").stdout == "[12.0, 12.0, 12.0]\n"
    )


def test_ranks_that_wait_for_each_other_in_a_circle_get_an_error(jobs):
    done = jobs["mpich"].python(3, "d.send(1, (d.rank() + 1) % 3)", ISOBIT_TIMEOUT="inf")
    assert (
        done.returncode != 0
        and len(re.findall("wait for each other: (?:rank . for rank . in send; ){3}", done.stderr)) == 3
    )


def test_a_rank_that_never_starts_mpi_ends_the_job(jobs):
    program = "d.rank() if os.environ['PMI_RANK'] == '0' else __import__('time').sleep(10000)"
    done = jobs["mpich"].python(2, program, ISOBIT_TIMEOUT="0.5")
    assert done.returncode != 0 and "the start of MPI has waited 0.5 s" in done.stderr
