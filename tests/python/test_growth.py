"""Programs that never call eval stay in bounded memory, write in place, and stop compiling."""

import contextlib
import copy
import multiprocessing
import random
import types
from concurrent.futures import ProcessPoolExecutor

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = [pytest.mark.usefixtures("on_device"), pytest.mark.many_kernels]
MIB = 1 << 20


@pytest.fixture(autouse=True)
def compiled(device):
    if device.name == "interp":
        pytest.skip("the interpreter is too slow for it")


@contextlib.contextmanager
def counted():
    ib.reset_peak_bytes()
    start, used = ib.stats(), types.SimpleNamespace()
    yield used
    end = ib.stats()
    used.peak, used.launches = end.peak_bytes - start.bytes_in_use, end.launches - start.launches
    used.kernels = end.compiles + end.disk_hits - start.compiles - start.disk_hits


def stored(*shape):
    return ib.asarray(np.random.default_rng(shape).standard_normal(shape, np.float32) / 16)


@pytest.mark.parametrize(
    "summary",
    [
        lambda batch: ib.argmax(batch @ batch[:4].T, axis=1),
        lambda batch: ib.median(batch[:8]),
        lambda batch: ib.image.resize(batch, (4, 4)),
        lambda batch: batch[ib.asarray([1, 2])],
        lambda batch: batch[0, 0] * 2,
        lambda batch: batch[0],
    ],
)
def test_small_results_do_not_keep_their_batches(summary):
    batch, kept = np.ones((128, 128), np.float32), []
    with counted() as used:
        for i in range(400):
            kept.append(summary(ib.asarray(batch * i)))
    assert used.peak < 100 * batch.nbytes
    assert_array_equal(kept[17], summary(ib.asarray(batch * 17)))


@pytest.mark.counts_kernels
def test_coupled_arrays_take_the_kernel_of_one_step():
    def run(evaluate):
        xs = [stored(100) + i for i in range(16)]
        ib.eval(xs)
        for _ in range(300):
            xs = [x + 0.1 * (xs[i - 1] - xs[(i + 1) % 16]) for i, x in enumerate(xs)]
            evaluate(xs)
        ib.eval(xs)
        return xs

    expected = run(ib.eval)
    with counted() as used:
        actual = run(len)
    assert (used.kernels, ib.digest(actual)) == (0, ib.digest(expected))


@pytest.mark.counts_kernels
def test_operations_at_random_stop_compiling(device):
    steps = [lambda x, _: -x, lambda x, _: abs(x), lambda x, other: x + other, lambda x, _: x * 0.5]
    # That another device has run the same program must not matter.
    for each in "interp", device:
        chooser, x, other = random.Random(1), stored(100).to_device(each), stored(100).to_device(each)
        for _ in range(14_000):
            x = chooser.choice(steps)(x, other)
        with counted() as used:
            for _ in range(14_000):
                x = chooser.choice(steps)(x, other)
        ib.eval(x)
    assert used.kernels <= len(steps)


def test_lazy_arrays_that_keep_nothing_alive_stay_lazy():
    x = stored(256, 256)
    with counted() as used:
        scaled = [x * i for i in range(5000)]
    assert (used.peak, scaled[2][0, 0].item()) == (0, 2 * x[0, 0].item())


def test_the_pool_stays_near_what_is_in_use(device):
    device.trim_pool()
    for size in range(MIB // 4, 6 * MIB, MIB // 8):
        ib.eval(ib.ones(size) * 2)
    assert ib.stats(device).pooled_bytes < 2 * 24 * MIB


def swap(x, i):
    x[i], x[-i] = x[-i], x[i]
    return x


def increment(x, i):
    x[(ib.asarray(5) + i) % len(x)] += 1
    return x


def add_at_two(x, i):
    return ib.add_at(x, ib.asarray([i, 2 * i]), 1)


@pytest.mark.parametrize("write", [swap, increment, add_at_two])
@pytest.mark.parametrize("evaluate", [ib.eval, len])
def test_small_writes_happen_in_place(write, evaluate):
    x = stored(MIB)
    expected = np.asarray(x).copy()
    with counted() as used:
        for i in range(1, 40):
            x = write(x, i)
            evaluate(x)
        ib.eval(x)
    assert used.peak < x.nbytes / 8
    for i in range(1, 40):
        if write is swap:
            expected[[i, -i]] = expected[[-i, i]]
        else:
            expected[[5 + i] if write is increment else [i, 2 * i]] += 1
    assert_array_equal(x, expected)


@pytest.mark.parametrize("returns", [True, False])
def test_a_captured_function_writes_in_place(returns):
    @ib.capture
    def step(cache, place, k):
        cache = copy.copy(cache) if returns else cache
        cache[:, :, place] = k
        return ib.sum(cache[0, 0, :4]), cache if returns else None

    cache, k = stored(4, 4, 1024, 64), stored(4, 4, 64)
    with counted() as used:
        for place in range(4):
            total, after = step(cache, ib.asarray(place), k)
            cache = after if returns else cache
            total.item()
    assert used.peak < cache.nbytes / 8
    kept = ib.asarray(np.asarray(cache).copy())
    step(copy.copy(cache), ib.asarray(9), k)[0].item()
    assert ib.digest(kept) == ib.digest(cache)
    assert_array_equal(cache[:, :, 3], k)
    with pytest.raises(IndexError, match="index 5000"):
        step(cache, ib.asarray(5000), k)[0].item()
    assert ib.digest(kept) == ib.digest(cache)


def blocks(wrap, count=16):
    w = stored(256, 256)

    def loss(x):
        for _ in range(count):
            x = wrap(lambda h: h + ib.nn.gelu(ib.nn.gelu(ib.nn.gelu(h @ w) @ w) @ w))(x)
        return ib.sum(x)

    return ib.grad(loss)


def micro_batches(x):
    def loss(w, part):
        return ib.sum(ib.tanh(ib.tanh(ib.tanh(part @ w) @ w) @ w) ** 2)

    return sum(ib.grad(loss)(x[:256], x * i) for i in range(8))


def chunked_attention(x):
    return ib.concat([ib.nn.softmax(x[i : i + 256] @ x.T) @ x for i in range(0, len(x), 256)])


@pytest.mark.parametrize("run", [lambda f: f, ib.capture], ids=["plain", "captured"])
@pytest.mark.parametrize(
    ("make", "rows", "arrays"),
    [(lambda: blocks(ib.checkpoint), 512, 28), (lambda: micro_batches, 1024, 10), (lambda: chunked_attention, 2048, 5)],
    ids=["checkpoints", "micro-batches", "chunks"],
)
def test_independent_parts_run_one_after_another(run, make, rows, arrays):
    x, function = stored(rows, 256), run(make())
    # In a CUDA graph, cuBLAS takes its workspace of a fixed size from the pool.
    with counted() as library:
        ib.eval(run(lambda a: a @ a @ a)(stored(32, 32)))
    with counted() as used:
        ib.eval(function(x))
    assert used.peak - library.peak < arrays * x.nbytes


def test_the_gradient_of_a_loop_of_writes_takes_linear_memory():
    def loss(w):
        x = ib.zeros(1500)
        for i in range(1500):
            x[i] = w * i
        return ib.sum(x * x)

    with counted() as used:
        assert ib.grad(loss)(ib.asarray(1.0)).item() == pytest.approx(2 * sum(i * i for i in range(1500)), 1e-5)
    assert used.peak < 20 * 1500 * 4


def test_explaining_changes_nothing():
    def distances():
        return ib.sum((stored(17000, 1, 3) - stored(20, 3)) ** 2, axis=-1)

    d = distances()
    ib.explain(ib.argmin(d, axis=1))
    assert ib.explain(d, source=True) == ib.explain(distances(), source=True)


def test_work_fuses_into_and_out_of_routines():
    x, w, scales = stored(70, 90), stored(3, 3), stored(50)
    q = ib.asarray(np.arange(4500).reshape(90, 50).astype(np.int8))

    def apart(y):
        ib.eval(y)
        return y

    with ib.numerics("reproducible"):
        for program in [
            lambda cut: 2 * cut(ib.image.correlate(cut(x * x), w)) + 1,
            lambda cut: cut(ib.image.erode(cut(-x), 3, mode="constant")) - x,
            lambda cut: cut(ib.image.resize(cut(x + 1), (35, 50))) * scales,
            lambda cut: cut(ib.cumulative_sum(cut(x * 2), axis=1)) + x,
            lambda cut: cut(x @ cut(ib.astype(q, ib.float32) * scales)) + 1,
        ]:
            fused = program(lambda y: y)
            assert ib.explain(fused).startswith("1 launch")
            assert ib.digest(fused) == ib.digest(program(apart))
    for left in (x[0], x):
        assert ib.explain(left @ (ib.astype(q, ib.float32) * 0.1)).startswith("1 launch")


@pytest.mark.parametrize("dtype", [ib.float32, ib.float16])
def test_the_gradient_of_a_loop_that_reads_rows_adds_rows(dtype):
    x, order = ib.astype(stored(300, 256), dtype), [*range(300), 5, 5, 299]
    gradient = ib.grad(lambda x: sum(ib.sum(x[i], dtype=ib.float32) * (i % 7) for i in order))(x)
    assert ib.explain(gradient).count(" x 300\n") < 8
    wanted = np.bincount(order) * (np.arange(300) % 7)
    assert_array_equal(gradient, np.broadcast_to(wanted[:, None], x.shape))


@pytest.mark.parametrize(
    "summary",
    [
        lambda batch: ib.cond(True, ib.sum, ib.max, batch),
        lambda batch: ib.scan(lambda c, _: (c + ib.sum(batch * c), None), 1.0, length=2)[0],
        lambda batch: ib.grad(lambda w: ib.sum(ib.sin(batch * w)))(ib.ones(())),
        lambda batch, both=ib.capture(lambda x: (x + 1, ib.sum(x))): both(batch)[1],  # noqa: B008
    ],
)
def test_small_results_of_transforms_do_not_keep_their_batches(summary):
    batch = np.ones((128, 128), np.float32)
    with counted() as used:
        kept = [summary(ib.asarray(batch * i)) for i in range(400)]
    assert used.peak < 150 * batch.nbytes
    assert_array_equal(kept[17], summary(ib.asarray(batch * 17)))


def count_row(cache, i):
    cache[i] = cache[i - 1] + 1
    return cache


@pytest.mark.parametrize("outer", ["plain", "capture", "scan"])
@pytest.mark.parametrize(
    "step",
    [
        lambda cache, i: ib.cond(i >= 0, count_row, lambda cache, i: cache, cache, i),
        lambda cache, i: ib.scan(lambda cache, j: (count_row(cache, j), None), cache, i[None])[0],
        lambda cache, i: ib.while_loop(lambda s: s[1] == i, lambda s: (count_row(*s), s[1] + 1), (cache, i))[0],
    ],
    ids=["cond", "scan", "while_loop"],
)
def test_loops_and_branches_write_in_place_only_what_nobody_holds(step, outer):
    def run(holder):
        if outer == "scan":
            return ib.scan(lambda cache, i: (step(cache, i), None), holder.pop(), ib.arange(10))[0]
        cache, function = holder.pop(), ib.capture(step) if outer == "capture" else step
        for i in range(10):
            cache = function(cache, ib.asarray(i))
        return cache

    held = ib.asarray(np.zeros((1000, 256), np.float32))
    assert run([held])[:11, 0].tolist() == [*range(1, 11), 0]
    assert not ib.any(held)
    holder, size = [held], held.nbytes
    del held
    with counted() as used:
        ib.eval(cache := run(holder))
    assert cache[:11, 0].tolist() == [*range(1, 11), 0]
    assert used.peak < size / 2


def share_temporaries(device_name):
    ib.set_default_device(device_name)

    def function(x):
        return ib.sort(ib.sort(ib.sort(x) * x) * x)[:, 0]

    step, start = ib.capture(function), ib.stats().bytes_in_use
    for rows in [*range(128, 257, 16), 144]:
        x = stored(rows, 1024)
        assert ib.digest(step(x)) == ib.digest(function(x))
    del x
    held = ib.stats().bytes_in_use - start
    step = ib.capture(function)
    assert ib.stats().bytes_in_use == start
    ib.eval(step(stored(256, 1024)))
    assert MIB <= held <= 2 * (ib.stats().bytes_in_use - start)


def test_captured_functions_share_their_temporaries(device):
    # In a new process, as the scripts that earlier tests left would share them too.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(share_temporaries, device.name).result()


def test_a_gradient_keeps_one_copy_of_a_carry_that_never_changes():
    def loss(table):
        return ib.scan(lambda s, i: ((ib.sin(s[0] + s[1][i]), s[1]), None), (0.0, table), ib.arange(50))[0][0]

    table = stored(MIB // 4)
    with counted() as used:
        ib.eval(ib.grad(loss)(table))
    assert used.peak < 5 * MIB


def test_small_results_of_branches_do_not_keep_the_views_that_they_close_over():
    def summary(i):
        ib.eval(batch := stored(MIB // 4)[1:])
        return ib.cond(ib.asarray(i) > 3, lambda: ib.sum(batch), lambda: ib.max(batch))

    with counted() as used:
        kept = [summary(i) for i in range(200)]
    assert used.peak < 100 * MIB
    assert ib.digest(kept[-1]) == ib.digest(ib.sum(stored(MIB // 4)[1:]))
