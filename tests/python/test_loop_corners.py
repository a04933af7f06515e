"""Where a traced loop or branch could part from the plain one: what it never runs, uses or meets."""

import isobit as ib
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("on_interpreter")


def test_rebinding_an_outer_array_is_refused_and_undone():
    class Cell:
        h = ib.zeros(())

        def step(self, carry, x):
            self.h = self.h + x
            return carry, self.h

    cell, parameters, total = Cell(), {"w": ib.asarray(1.0)}, ib.sum(ib.ones(2))

    def update():
        parameters["w"] = parameters["w"] - 0.5

    def count(i):
        nonlocal total
        total += 1
        return i + 1

    for name, call in {
        "h": lambda: ib.scan(cell.step, 0, ib.ones(5)),
        "w": lambda: ib.cond(False, update, lambda: None),
        "total": lambda: ib.while_loop(lambda i: i < 3, count, 0),
    }.items():
        with pytest.raises(ValueError, match=f"assigns to '{name}'"):
            call()
    assert (cell.h.item(), parameters["w"].item(), total.item()) == (0, 1, 2)


def test_a_step_may_fill_a_cache_and_keep_a_log():
    table, log = None, []

    def step(carry, x):
        nonlocal table
        table = ib.arange(3.0) if table is None else table
        log.append(x.shape)
        return carry + table[x], None

    assert [ib.scan(step, 0.0, ib.asarray([2, 1]))[0].item() for _ in range(2)] == [3, 3]


@pytest.mark.parametrize("dtype", [ib.float16, ib.bfloat16])
def test_a_plain_float_is_narrowed_only_by_what_it_meets(dtype):
    def step(state, _):
        time, total, h, scale = state
        return (time + 1, total + time, h * scale, scale), None

    time, total, h, _ = ib.scan(step, (0.0, 0.0, ib.ones(2, dtype=dtype), 1.0), length=3000)[0]
    assert (time.item(), total.item(), h.dtype) == (3000, 3000 * 2999 / 2, dtype)


def test_a_plain_float_that_meets_float64_stays_whole_beside_one_that_meets_float32():
    start = 0.1, ib.zeros((), dtype=ib.float64), ib.ones(2), 1.0
    assert ib.scan(lambda s, _: ((s[0], s[1] + s[0], s[2] * s[3], s[3]), None), start, length=1)[0][1].item() == 0.1


def test_a_finished_slice_takes_no_step_with_what_it_closes_over():
    w = ib.ones(3)

    def segment(first, count):
        return ib.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, s[1] + w[first + s[0]]), (0, 0.0))[1]

    assert ib.vmap(segment)(ib.asarray([0, 2]), ib.asarray([3, 1])).tolist() == [3, 1]


def test_a_write_that_a_branch_guards_cannot_fail():
    i = ib.asarray(7)

    def put(x):
        x[i] = 5
        return x

    assert ib.cond(i < 3, put, lambda x: x, ib.ones(3)).tolist() == [1, 1, 1]
    with pytest.raises(IndexError):
        ib.cond(i > 3, put, lambda x: x, ib.ones(3)).tolist()


@pytest.mark.parametrize(
    "run",
    [
        lambda f, state: ib.scan(lambda s, _: (f(*s), None), state, length=2)[0],
        lambda f, state: ib.scan(lambda s, _: ib.scan(lambda t, _: (f(*t), None), s, length=2), state, length=1)[0],
        lambda f, state: ib.cond(True, f, f, *f(*state)),
        lambda f, state: ib.checkpoint(f)(*f(*state)),
    ],
)
def test_a_value_that_the_loss_never_uses_has_no_part_in_the_gradient(run):
    def step(h, norms):
        return 2 * h, norms + ib.sqrt(ib.sum(h * h))

    assert ib.grad(lambda h: ib.sum(run(step, (h, ib.sqrt(h[0])))[0]))(ib.zeros(2)).tolist() == [4, 4]


def test_a_gradient_passes_from_carry_to_carry():
    def last(x):
        return ib.scan(lambda s, _: ((2 * s[0], 3 * s[0], 5 * s[1]), None), (x, 0.0, 0.0), length=3)[0][2]

    assert ib.grad(last)(ib.asarray(1.0)).item() == 30


@pytest.mark.parametrize("is_carried", [False, True])
def test_a_checkpoint_in_a_scan_may_have_a_result_that_no_step_changes(is_carried):
    def loss(wrap, w):
        block = wrap(lambda h, w: (ib.tanh(h * w), ib.sum(w**3)))

        def step(state, _):
            h, penalty = block(state[0], state[1] if is_carried else w)
            return (h, state[1]), penalty

        (h, _), penalties = ib.scan(step, (ib.ones(2), w), length=3)
        return ib.sum(h) + ib.sum(penalties)

    w = ib.asarray([0.5, 1.5])
    for derivative in (ib.grad, ib.hessian, lambda f: lambda w: ib.vmap(ib.grad(f))(ib.stack([w, -w]))):
        found, wanted = (derivative(lambda w, wrap=it: loss(wrap, w))(w) for it in (ib.checkpoint, lambda f: f))
        assert_allclose(found, wanted, 1e-5)
