"""scan, while_loop, cond, checkpoint and forward mode, held to the same programs as Python loops."""

import runpy
from pathlib import Path

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("on_device")


def normal(*shape, seed=0):
    return ib.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32))


def by_hand(step, carry, xs, reverse=False):
    ys = []
    for i in range(len(xs))[:: -1 if reverse else 1]:
        carry, y = step(carry, xs[i])
        ys.append(y)
    return carry, ib.stack(ys[:: -1 if reverse else 1])


def recurrence(scan, w, start, xs, reverse=False):
    def step(carry, x):
        h = ib.tanh(ib.sum(w.T * carry["h"], axis=1) + x)
        return {"h": h, "count": carry["count"] + 1}, h * carry["count"]

    last, ys = scan(step, {"h": start, "count": ib.zeros((), dtype=ib.int32)}, xs, reverse=reverse)
    return ib.sum(last["h"]) + ib.sum(ys * xs)


def assert_trees_close(actual, expected):
    ib.tree.map(lambda a, b: assert_allclose(a, b, rtol=2e-4, atol=2e-5), actual, expected)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [1, 23])
def test_scan_gives_a_loops_bits(length, reverse):
    arguments = normal(3, 3), normal(3), normal(length, 3)
    assert_array_equal(recurrence(ib.scan, *arguments, reverse), recurrence(by_hand, *arguments, reverse))


@pytest.mark.counts_kernels
def test_scan_traces_once_and_compiles_nothing_for_a_new_length():
    calls = []

    def sums(length):
        def step(total, x):
            calls.append(length)
            return total + x, total

        last, before = ib.scan(step, ib.zeros(4), ib.asarray(np.ones((length, 4), np.float32)))
        assert (last.tolist(), np.asarray(before)[:, 0].tolist()) == ([length] * 4, list(range(length)))

    sums(203)
    start = ib.stats()
    sums(131)
    assert (calls, ib.stats().compiles, ib.stats().disk_hits) == ([203, 131], start.compiles, start.disk_hits)


def test_scan_takes_numbers_lengths_and_nothing():
    total, nothing = ib.scan(lambda c, x: (c + x, None), 0, ib.asarray([0.25, 0.5]))
    assert (total.item(), total.dtype, nothing) == (0.75, ib.float32, None)
    (a, b), firsts = ib.scan(lambda c, _: ((c[1], c[0] + c[1]), c[0]), (0, 1), length=9)
    assert (a.item(), b.item(), firsts.tolist()) == (34, 55, [0, 1, 1, 2, 3, 5, 8, 13, 21])
    start = normal(2)
    same, empty = ib.scan(lambda c, x: (c + x, c), start, ib.zeros((0, 2)))
    assert (same.tolist(), empty.shape) == (start.tolist(), (0, 2))
    turned, _ = ib.scan(lambda c, _: (c.T, None), ib.reshape(ib.arange(4), (2, 2)), length=3)
    assert turned.tolist() == [[0, 2], [1, 3]]


def test_a_scan_writes_its_carry_in_place_and_leaves_the_start_alone():
    def step(table, i):
        table[i] = table[i - 1] + 1
        return table, None

    start, places = ib.zeros(100_000), ib.arange(1, 50)
    ib.eval(start, places)
    ib.reset_peak_bytes()
    before = ib.stats().bytes_in_use
    table, _ = ib.scan(step, start, places)
    assert table[:50].tolist() == list(range(50))
    assert ib.stats().peak_bytes - before < 1.5 * start.nbytes
    assert not ib.any(start)


@pytest.mark.many_kernels
@pytest.mark.parametrize("reverse", [False, True])
def test_scans_gradients(reverse):
    arguments = normal(3, 3), normal(3), normal(5, 3)

    def gradients(scan):
        return ib.grad(lambda *given: recurrence(scan, *given, reverse), (0, 1, 2))

    def second(scan):
        return ib.grad(lambda *given: sum(ib.sum(g * g) for g in gradients(scan)(*given)), (0, 1, 2))

    assert_trees_close(gradients(ib.scan)(*arguments), gradients(by_hand)(*arguments))
    assert_trees_close(ib.capture(gradients(ib.scan))(*arguments), gradients(by_hand)(*arguments))
    assert_trees_close(second(ib.scan)(*arguments), second(by_hand)(*arguments))


@pytest.mark.many_kernels
@pytest.mark.parametrize("axes", [(0, None, None), (None, 0, None), (None, None, 0)])
def test_scan_in_a_batch(axes):
    shapes = (3, 3), (3,), (5, 3)
    arguments = [normal(*([] if axis is None else [2]), *shape) for axis, shape in zip(axes, shapes, strict=True)]

    def programs(scan):
        def loss(*given):
            return recurrence(scan, *given)

        batched = ib.vmap(loss, axes)
        return [
            batched(*arguments),
            ib.vmap(ib.grad(loss), axes)(*arguments),
            ib.grad(lambda *given: ib.sum(batched(*given)))(*arguments),
        ]

    assert_trees_close(programs(ib.scan), programs(by_hand))


@pytest.mark.many_kernels
def test_scans_nest_and_keep_what_they_closed_over():
    def loss(scan, weights, xs):
        for w in weights:  # A later gradient must not see the last of these.

            def outer(carry, x):
                return scan(lambda inner, z: (ib.sin(inner * w @ w + z * carry), inner), carry, x)[0], carry  # noqa: B023

            xs = xs + scan(outer, xs[0, 0], xs)[1][:, None]
        return ib.sum(xs)

    arguments = [normal(2, 2), normal(2, 2, seed=1)], normal(3, 4, 2, 2)
    assert_trees_close(
        *(ib.grad(lambda *given, s=scan: loss(s, *given), (0, 1))(*arguments) for scan in (ib.scan, by_hand))
    )


def test_a_scan_draws_from_a_key_in_its_carry():
    def step(key, _):
        generator = ib.Generator(key)
        draw = generator.uniform(())
        return generator.key(), draw

    shared = ib.Generator(3)
    assert ib.scan(step, shared.key(), length=3)[1].tolist() == [shared.uniform(()).item() for _ in range(3)]
    with pytest.raises(ValueError, match="same numbers each time"):
        ib.scan(lambda c, _: (c, shared.uniform(())), 0, length=3)


def collatz(n):
    return ib.while_loop(
        lambda state: state[0] != 1,
        lambda state: (ib.cond(state[0] % 2 == 0, lambda m: m // 2, lambda m: 3 * m + 1, state[0]), state[1] + 1),
        (n, 0),
    )[1]


def test_while_loop_and_cond():
    assert [collatz(ib.asarray(n)).item() for n in (1, 6, 27)] == [0, 8, 111]
    captured = ib.capture(collatz)
    assert [captured(ib.asarray(n)).item() for n in (1, 6, 27)] == [0, 8, 111]
    assert ib.vmap(collatz)(ib.asarray([1, 6, 27])).tolist() == [0, 8, 111]


def test_a_batch_of_loops_reads_nothing_past_its_end():
    table = ib.asarray([1, 2, 3])

    def rest(first):
        return ib.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] + table[s[0]]), (first, 0))[1]

    assert ib.vmap(rest)(ib.asarray([0, 2, 3])).tolist() == [6, 3, 0]
    with pytest.raises(IndexError, match="index 3"):
        ib.while_loop(lambda i: table[i] > 0, lambda i: i + 1, 0).item()


def test_cond_runs_one_branch_and_has_its_gradient():
    w, table = normal(3), ib.asarray([1.0])

    def loss(x, w):
        return ib.sum(ib.cond(x[0] > 0, lambda: ib.sqrt(x * x[0]) * w, lambda: x * w * w))

    x = ib.asarray([-1.0, 2.0, 3.0])
    assert_trees_close(ib.grad(loss, (0, 1))(x, w), (w * w, 2 * x * w))
    assert_trees_close(ib.grad(loss, 1)(abs(x), w), ib.sqrt(abs(x)))
    assert_trees_close(ib.vmap(loss, (None, 0))(x, ib.stack([w, -w])), ib.stack([loss(x, w)] * 2))
    assert ib.cond(False, lambda i: table[i], lambda i: table[0], ib.asarray(7)).item() == 1
    assert ib.cond(False, lambda: ib.sum(table[ib.asarray([7])]), lambda: table[0]).item() == 1


def test_loops_say_what_is_wrong():
    x = ib.zeros(3)
    for error, message, call in [
        (
            TypeError,
            r"starts with float32\(3,\), and the step gives float32\(\)",
            lambda: ib.scan(lambda c, y: (y, y), x, x),
        ),
        (ValueError, "nested alike", lambda: ib.scan(lambda c, y: ((c,), y), (x, x), x)),
        (TypeError, "a pair", lambda: ib.scan(lambda c, y: c, x, x)),
        (ValueError, "needs a length", lambda: ib.scan(lambda c, y: (c, y), x)),
        (ValueError, "4 steps", lambda: ib.scan(lambda c, y: (c, y), x, x, length=4)),
        (ValueError, "scan: a value that depends", lambda: ib.scan(lambda c, y: (c, y.item()), x, x)),
        (TypeError, "any or all", lambda: ib.while_loop(lambda c: c < 1, lambda c: c + 1, x)),
        (ValueError, "where", lambda: ib.cond(x > 0, lambda: x, lambda: x)),
        (TypeError, "must agree", lambda: ib.cond(True, lambda: x, lambda: x[:1])),
        (
            ValueError,
            "while_loop has no rule",
            lambda: ib.grad(lambda c: ib.while_loop(lambda s: s < 1, ib.exp, c))(x[0]),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.many_kernels
def test_a_checkpoint_has_the_same_gradient_and_draws():
    def loss(wrap, x, w):
        generator = ib.Generator(1)
        block = wrap(lambda h, scale: ib.nn.dropout(ib.tanh(h @ w), 0.5, generator) * scale)
        return ib.sum(block(block(x, 2.0), scale=3.0))

    def programs(wrap):
        gradients = ib.grad(lambda *given: loss(wrap, *given), (0, 1))
        return gradients(normal(4, 3), normal(3, 3)), ib.hessian(lambda w: loss(wrap, normal(4, 3), w))(normal(3, 3))

    assert_trees_close(programs(ib.checkpoint), programs(lambda f: f))
    x = normal(4, 3)
    assert_trees_close(ib.grad(lambda y: ib.sum(ib.vmap(ib.checkpoint(ib.sin))(y)))(x), ib.cos(x))


@pytest.mark.many_kernels
def test_forward_mode_and_matrices_of_derivatives():
    a, x, v = normal(5, 3), normal(3), normal(3, seed=1)
    slopes = np.cos(np.asarray(a @ x))[:, None] * np.asarray(a)
    (y, largest), (along, none) = ib.jvp(lambda x: (ib.sin(a @ x), ib.argmax(x)), (x,), (v,))
    assert_trees_close([y, along, none], [ib.sin(a @ x), slopes @ np.asarray(v), 0])
    assert largest.item() == np.argmax(x)
    assert_allclose(ib.jacobian(lambda x: ib.sin(a @ x))(x), slopes, 1e-4)
    assert_allclose(ib.jacobian(lambda x: ib.sin(a[:2] @ x))(x), slopes[:2], 1e-4)
    blocks = ib.hessian(lambda p: ib.sum(p["x"] ** 3) * p["c"])({"x": x, "c": ib.asarray(2.0)})
    assert_trees_close(blocks, {"x": {"x": np.diag(12 * x), "c": 3 * x * x}, "c": {"x": 3 * x * x, "c": 0}})
    z = ib.asarray([1 + 2j])
    assert_allclose(ib.jvp(lambda z: z * z + ib.conj(z), (z,), (ib.asarray([1j]),))[1], [(2 + 4j) * 1j - 1j])


def test_a_lane_program_loops_until_its_condition_fails():
    starts = ib.arange(1, 38, dtype=ib.int32)

    def steps(lane):
        def step(turn, state):
            return [ib.lanes.where(state[0] % 2 == 0, state[0] // 2, 3 * state[0] + 1), turn + 1]

        start = [lane.load(starts, [lane.position(0)]), lane.parameter(0, ib.int32)]
        return lane.while_loop(lambda state: state[0] != 1, start, step)[1]

    assert ib.lanes.compute(37, steps).tolist() == ib.vmap(collatz)(starts).tolist()


def test_cross_entropy_has_its_gradient_inside_a_traced_function():
    scores = ib.asarray(np.random.default_rng(0).standard_normal((3, 4, 5)), dtype=ib.float32)
    labels = ib.asarray([0, 4, 2, 2])

    def loss(x):
        return ib.nn.cross_entropy(x, labels)

    wanted = ib.stack([ib.grad(loss)(x) for x in scores])
    assert ib.digest(ib.grad(ib.checkpoint(loss))(scores[0])) == ib.digest(wanted[0])
    scanned = ib.grad(lambda xs: ib.scan(lambda total, x: (total + loss(x), None), 0.0, xs)[0])
    assert np.array_equal(scanned(scores), wanted)


def test_plain_numbers_in_a_loop_lose_nothing():
    one = ib.asarray(1.0, dtype=ib.float64)
    assert ib.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, 0.5), (0, 0))[1].item() == 0.5
    assert ib.scan(lambda last, x: (x, x - last), 0.5, ib.arange(3))[1].tolist() == [-0.5, 1, 1]
    assert ib.cond(True, lambda x, y: x * y, lambda x, y: x, one, 0.1).item() == 0.1
    assert ib.scan(lambda s, _: ((s[0] + s[1], s[1]), None), (one, 0.1), length=1, unroll=2)[0][0].item() == 1.1
    assert ib.scan(lambda s, _: ((s[0] + s[1] * one, s[1]), None), (0.0, 0.1), length=1)[0][0].item() == 0.1
    half = ib.ones(2, dtype=ib.float16)
    assert ib.scan(lambda s, _: ((s[0] * s[1], s[1]), None), (half, 0.5), length=2)[0][0].tolist() == [0.25] * 2
    for holds in (True, False):
        assert ib.cond(holds, lambda: one / 10, lambda: 0.1).item() == 0.1
        assert ib.cond(holds, lambda: 0.1, lambda: ib.astype(half[0], ib.float64) / 10).item() == 0.1
        assert ib.cond(holds, lambda: 1, lambda: 2.5).item() == (1 if holds else 2.5)
    with pytest.raises(TypeError, match="must agree"):
        ib.scan(lambda c, _: (0.5, None), ib.asarray(1), length=1)
    with pytest.raises(TypeError, match="gives a NoneType"):
        ib.scan(lambda c, _: (None, None), one, length=1)


@pytest.mark.parametrize(
    "run",
    [
        lambda write: ib.scan(lambda c, x: (c, write(x)), (), ib.ones(3)),
        lambda write: ib.scan(lambda c, x: (c, write(1)), (), ib.ones(3)),
        lambda write: ib.cond(False, lambda: write(1), lambda: None),
        lambda write: ib.while_loop(lambda i: i < 3, lambda i: (write(1), i + 1)[1], 0),
        lambda write: ib.vmap(lambda x: (write(x), x)[1])(ib.ones(3)),
    ],
)
def test_a_write_to_an_outer_array_is_refused_and_undone(run):
    total = ib.asarray([2.0, 3.0])

    def write(x):
        total[0] += x
        total[1] += x

    with pytest.raises(ValueError, match="the function assigns"):
        run(write)
    assert total.tolist() == [2, 3]


def test_a_step_or_a_branch_that_is_not_taken_cannot_fail():
    x, past = ib.arange(5.0), ib.asarray(5)
    assert ib.while_loop(lambda s: (past < 5) & (s < 9), lambda s: s + x[past], 0.0).item() == 0
    with pytest.raises(IndexError):
        ib.while_loop(lambda s: s < 9, lambda s: s + x[past], 0.0).item()
    read = ib.vmap(lambda i: ib.cond(i < 5, lambda i: x[i], lambda i: -1, i))
    assert [read(ib.asarray(indices)).tolist() for indices in ([7, 1], [7, 8], [2, 3])] == [[-1, 1], [-1, -1], [2, 3]]
    root = ib.vmap(lambda v: ib.cond(v > 0, ib.sqrt, lambda v: v, v))
    assert ib.grad(lambda v: ib.sum(root(v)))(ib.asarray([-1.0, 4.0])).tolist() == [1, 0.25]


def test_forward_mode_does_not_guess_at_a_custom_rule():
    clipped = ib.custom_vjp(lambda x: ib.concat([x, x]) * 3, lambda x, y, g: (ib.clip(3 * (g[:1] + g[1:]), -1, 1),))
    with pytest.raises(ValueError, match="forward mode"):
        ib.jvp(clipped, (ib.ones(1),), (ib.ones(1),))
    assert ib.jacobian(clipped)(ib.ones(1)).tolist() == [[1], [1]]


@pytest.fixture
def lstm():
    loss = runpy.run_path(str(Path(__file__).parents[2] / "examples/lstm.py"))["loss"]
    shapes = {"weight_ih_l0": (16, 3), "weight_hh_l0": (16, 4), "bias_ih_l0": (16,), "bias_hh_l0": (16,)}
    return loss, {name: normal(*shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}


@pytest.mark.many_kernels
def test_the_lstm_example_has_its_slope(lstm):
    (loss, weights), inputs = lstm, normal(20, 2, 3)
    ends = [loss({**weights, "bias_hh_l0": weights["bias_hh_l0"] + step}, inputs).item() for step in (-0.01, 0.01)]
    assert_allclose(ib.sum(ib.grad(loss)(weights, inputs)["bias_hh_l0"]).item(), (ends[1] - ends[0]) / 0.02, rtol=0.01)


@pytest.mark.many_kernels
@pytest.mark.counts_kernels
def test_the_lstm_example_compiles_nothing_for_a_new_length(lstm, device, request):
    if device.name.startswith("cuda"):
        request.applymarker(pytest.mark.xfail(reason="the steps in one CUDA graph follow from the length"))
    loss, weights = lstm
    ib.eval(ib.grad(loss)(weights, normal(20, 2, 3)))
    before = ib.stats()
    ib.eval(ib.grad(loss)(weights, normal(24, 2, 3)))
    assert (ib.stats().compiles, ib.stats().disk_hits) == (before.compiles, before.disk_hits)
