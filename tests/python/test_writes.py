"""A write, an update or a term of a gradient is kept, or it is an error."""

import asyncio
import collections
import configparser
import functools
import itertools
import math
import os
import pickle
import random
import sys
import threading
import types

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose

SCALE = 2.0


def test_a_write_to_a_temporary_is_an_error():
    x = ib.zeros((2, 2))
    with pytest.raises(TypeError, match="would be lost"):
        x[0][1] = 5
    with pytest.raises(TypeError, match="would be lost"):
        x.T[0] += 1
    for row in x:
        with pytest.raises(TypeError, match="would not reach"):
            row += 1
    row, held = x[0], [x[1]]
    row[1] = held[0][0] = 5
    x[1] += 1
    assert (x.tolist(), row.tolist(), held[0].tolist()) == ([[0, 0], [1, 1]], [0, 5], [5, 0])


def test_a_computed_scalar_is_a_number_and_a_created_one_a_variable():
    a = ib.ones(3)
    for total in 0.0, a[0] - 1, ib.sum(a[:0]):
        history = []
        for i in range(3):
            total += a[i]
            history.append(total)
        assert [it.item() for it in history] == [1, 2, 3]
    parameters = [ib.ones(()), ib.asarray(1.0), ib.copy(a[0]), ib.astype(ib.asarray(1), ib.float32), a[:1]]
    parameters += [0.5 * ib.sqrt(ib.full((), 4.0)), ib.capture(lambda b: b - 1)(ib.asarray(2.0))]
    parameters += [ib.grad(abs)(a[0]), ib.nn.SGD().step({"b": a[0]}, {"b": a[0]}, {}, 0)[0]["b"]]
    for parameter in parameters:
        parameter -= 0.5
    assert [it.item() for it in parameters] == [0.5] * 9


def test_threads_keep_each_others_writes():
    x, count = ib.zeros(1000), ib.zeros(1)

    def work(first):
        nonlocal count
        for i in range(first, 1000, 4):
            x[i] = 1
            count += 1

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    threads = [threading.Thread(target=work, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.setswitchinterval(interval)
    assert (ib.sum(x).item(), count.item()) == (1000, 1000)


def test_a_wrong_index_leaves_the_array_whole(on_device):
    x = ib.arange(3)
    for index in [7], np.array([0, -4]), ib.arange(2) * 5:
        with pytest.raises(IndexError, match="out of range"):
            x[index] = 9
    with pytest.raises(IndexError, match="out of range"):
        ib.capture(lambda x, i: x.__setitem__(i, 9))(x, ib.asarray([7]))
    assert x.tolist() == [0, 1, 2]


def test_added_values_are_not_rounded_first(on_device):
    places = ib.zeros(1000, dtype=ib.int64)
    assert ib.add_at(ib.zeros(1, dtype=ib.float16), places, 1e-8).item() == float(np.float16(1e-5))
    with pytest.raises(TypeError, match="cannot be added to int64"):
        ib.add_at(ib.arange(2), places, 0.5)


def test_a_huge_gradient_does_not_stop_adamw():
    optimizer, parameters = ib.nn.AdamW(weight_decay=0), {"w": ib.ones(1)}
    assert_allclose(
        optimizer.step(parameters, {"w": ib.full(1, 1e21)}, optimizer.init(parameters), 0.1)[0]["w"], 0.9, 1e-6
    )


def test_a_negative_label_is_named(on_device):
    with pytest.raises(IndexError, match="index -100 "):
        ib.nn.cross_entropy(ib.zeros((1, 50257)), ib.asarray([-100])).item()
    with pytest.raises(IndexError, match="index -1 "):
        ib.vmap(lambda i: ib.nn.embedding(i, ib.ones((4, 2))))(ib.asarray([-1], dtype=ib.int8)).tolist()


@pytest.mark.parametrize("optimizer", [ib.nn.SGD(), ib.nn.SGD(momentum=0.001), ib.nn.AdamW(weight_decay=0)], ids=repr)
@pytest.mark.parametrize("dtype", [ib.bfloat16, ib.float16])
def test_small_steps_of_16_bit_parameters_add_up(optimizer, dtype):
    parameters = {"w": ib.ones(2, dtype=dtype)}
    gradients, state = {"w": ib.ones(2, dtype=dtype)}, optimizer.init(parameters)
    step = ib.capture(lambda parameters, gradients, state: optimizer.step(parameters, gradients, state, 1e-3))
    for number in range(500):
        parameters, state = step(parameters, gradients, state)
        if number == 249:
            parameters["w"][1] = 2
    assert parameters["w"].dtype == dtype
    assert_allclose(parameters["w"], [0.5, 1.75], 1e-3)


@pytest.mark.parametrize(
    "leave", [math.exp, complex, np.exp, np.asarray, np.from_dlpack, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_value_with_a_gradient_cannot_leave(leave):
    with pytest.raises(ValueError, match="stop_gradient"):
        ib.grad(lambda x: x * abs(leave(x)).real)(ib.asarray(1.0))

    def logged(x):
        assert (x.item(), x.tolist(), f"{x:.1f} {x}", int(x), bool(x)) == (1, 1, "1.0 1.0", 1, True)
        return x * float(abs(leave(ib.stop_gradient(x))))

    assert ib.grad(logged)(ib.asarray(1.0)).item() > 0


def test_a_histograms_own_edges_have_a_gradient():
    assert ib.grad(lambda x: ib.histogram(x, 4).edges[1])(ib.asarray([1.0, 2, 5])).tolist() == [0.75, 0, 0.25]


def test_writes_to_arguments_reach_the_caller():
    def step(p, d, items):
        p -= 1
        d["w"] = d["w"] * 2
        d["inner"]["b"][0] = ib.sum(p)
        d.pop("old", None)
        items.append(p[0] + 0)
        return ib.sum(p)

    def run(function):
        p, d, items = ib.zeros(2), {"w": ib.ones(()), "inner": {"b": ib.zeros(1)}, "old": ib.ones(1)}, []
        return str(([function(p, d, items) for _ in range(3)], p, d, items))

    assert run(ib.capture(step)) == run(step)
    assert run(lambda *given: ib.value_and_grad(step, (0, 1, 2))(*given)[0]) == run(step)
    x = ib.ones(2)
    with pytest.raises(ValueError, match="twice"):
        ib.capture(lambda a, b: a.__iadd__(1) + b)(x, x)
    with pytest.raises(ValueError, match="slices share"):
        ib.vmap(lambda a, b: b.__iadd__(a), (0, None))(x, x)
    with pytest.raises(ValueError, match="copy them first"):
        ib.custom_vjp(lambda a: a.__iadd__(1), None)(x)
    assert x.tolist() == [1, 1]


def test_a_captured_function_sees_what_has_changed(monkeypatch):
    class Model:
        def __init__(self):
            self.layers, self.rate, self.table = [{"w": ib.ones(1)}], 1.0, np.ones(1, np.float32)

        def __call__(self, x):
            traces.append(x)
            return self.scaled(x) * self.layers[0]["w"] * ib.asarray(self.table) * w * SCALE

        def scaled(self, x):
            return x * self.rate

    model, w, x, traces, kept = Model(), ib.ones(1), ib.ones(1), [], []
    function = ib.capture(model)

    def check(expected):
        before = len(traces)
        assert [function(x).item() for _ in range(3)] == [expected] * 3
        assert len(traces) == before + 1

    check(2)
    w *= 5
    check(10)
    kept.append(w)
    w = w * 2
    check(20)
    w[0] = 1
    check(2)
    kept.append(model.layers[0]["w"])
    model.layers[0]["w"] = ib.full(1, 3.0)
    check(6)
    model.rate = 2.0
    check(12)
    model.table[0] = 2
    check(24)
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 1.0)
    check(12)


def test_a_captured_function_sees_what_it_reaches_by_a_computed_name(monkeypatch):
    model, x = types.SimpleNamespace(w0=ib.ones(1), w1=1.0), ib.ones(1)
    function = ib.capture(
        lambda x: x * math.prod(getattr(model, f"w{i}") for i in range(2)) * globals()["scale".upper()]
    )
    kept, first = model.w0, function(x).item()
    model.w0 = kept * 2
    assert function(x).item() == 2 * first
    model.w1 = 3.0
    assert function(x).item() == 6 * first
    monkeypatch.setitem(globals(), "SCALE", 5 * SCALE)
    assert function(x).item() == 30 * first


def test_a_captured_functions_writes_to_its_surroundings_are_kept_or_refused():
    w, state, x = ib.ones(1), types.SimpleNamespace(w=ib.ones(1), step=0, count=ib.zeros(1)), ib.ones(1)
    table = {"w": ib.ones(1)}
    for write in w.__isub__, lambda x: setattr(state, "w", state.w - x), lambda x: table.update(w=table["w"] - x):
        with pytest.raises(ValueError, match="not among its arguments"):
            ib.capture(lambda x, write=write: [write(x), x][1])(x)
    assert w.item() == state.w.item() == table["w"].item() == 1

    @ib.capture
    def counted(x):
        state.step += 1
        return x * state.step

    @ib.capture
    def counted_in_an_array(x):
        state.count += 1
        return x * state.count

    for function in counted, counted_in_an_array:
        assert [function(x).item() for _ in range(3)] == [1, 2, 3]


def test_a_captured_function_with_state_of_its_own_runs_at_each_call():
    x, table, queue, numbers, buffer = ib.ones(1), {"t": 0}, [3, 2, 1], itertools.count(1), np.zeros(1)

    def counted_in_a_dict(x):
        table["t"] += 1
        return x * table["t"]

    def counted_by_numpy(x):
        buffer[0] += 1
        return x * buffer[0]

    for function in counted_in_a_dict, counted_by_numpy, lambda x: x * queue.pop(), lambda x: x * next(numbers):
        captured = ib.capture(function)
        assert [captured(x).item() for _ in range(3)] == [1, 2, 3]
    generator = np.random.default_rng(1)
    for function in lambda x: x * generator.normal(), lambda x: x * random.random():
        captured = ib.capture(function)
        with pytest.warns(RuntimeWarning, match="recorded anew"):
            assert len({captured(x).item() for _ in range(12)}) == 12

    state = types.SimpleNamespace(total=None)

    def accumulated(x):
        state.total = x if state.total is None else state.total + x
        return state.total

    with pytest.raises(ValueError, match="assigns to 'total'"):
        ib.capture(accumulated)(x)


def test_a_captured_function_sees_through_ordinary_objects():
    class Model:
        training = True

        def __init__(self):
            self.weights, self.options = {"w": ib.ones(1)}, collections.UserDict(scale=1)

        def __getitem__(self, name):
            return self.weights[name]

        def __call__(self, x):
            return x * self["w"] * self.options["scale"] * (2 if self.training else 1) + getattr(self, "bias", 0)

    model, x = Model(), ib.ones(1)
    function, old = ib.capture(model), model["w"]
    results = [function(x).item()]
    for change in (
        lambda: setattr(model, "training", False),
        lambda: model.weights.update(w=old * 5),
        lambda: model.options.update(scale=2),
        lambda: setattr(model, "bias", old),
    ):
        change()
        results.append(function(x).item())
    assert results == [2, 1, 5, 10, 11]


def test_what_a_captured_function_does_not_compute_with_costs_no_recording():
    class Trainer:
        def __init__(self):
            self.step, self.optimizer, self.rows, self.traces = 0, ib.nn.SGD(), np.zeros((4, 2)), {"count": 0}

        def update(self, w):
            self.traces["count"] += 1
            return self.optimizer.step(w, w, {}, 1 / self.rows.shape[0])[0]

    trainer, w = Trainer(), {"w": ib.ones(1)}
    update = ib.capture(trainer.update)
    for _ in range(3):
        w = update(w)
        trainer.step += 1
        trainer.rows[0] += 1
    assert (w["w"].item(), trainer.traces["count"]) == (0.75**3, 1)


def test_a_batch_cannot_share_a_generator():
    generator = ib.Generator(1)
    with pytest.raises(ValueError, match="every slice the same numbers"):
        ib.vmap(lambda x: ib.nn.dropout(x, 0.5, generator))(ib.ones((2, 8)))


def test_shared_memory_has_to_be_asked_for():
    buffer, results = np.zeros(2), []
    for turn in range(3):
        buffer[:] = turn
        results.append(ib.from_dlpack(buffer) * 2)
    assert [it.tolist() for it in results] == [[0, 0], [2, 2], [4, 4]]
    x = ib.asarray([1.0, 2.0])
    y = x * 2
    np.from_dlpack(x)[:] = 5
    assert (x.tolist(), y.tolist()) == ([1, 2], [2, 4])


def test_an_array_on_a_device_that_isobit_lacks_is_copied_on_request():
    class Foreign:
        def __dlpack_device__(self):
            return 8, 0

        def __dlpack__(self, *, dl_device, **options):
            assert dl_device == (1, 0)
            return np.arange(3).__dlpack__(**options)

    assert ib.from_dlpack(Foreign(), device="cpu").tolist() == ib.asarray(Foreign(), device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="name a device"):
        ib.from_dlpack(Foreign())


def test_each_task_has_its_own_numerics():
    async def task(mode):
        with ib.numerics(mode):
            await asyncio.sleep(0)
            return ib.current_numerics(), "Numerics::fast" in ib.explain(ib.exp(ib.ones(2)))

    async def plain():
        return ib.current_numerics()

    async def together():
        return await asyncio.gather(task("fast"), plain(), task("reproducible"))

    assert asyncio.run(together()) == [("fast", True), "standard", ("reproducible", False)]
    ib.set_default_numerics("reproducible")
    try:
        assert asyncio.run(asyncio.to_thread(ib.current_numerics)) == "reproducible"
    finally:
        ib.set_default_numerics("standard")


@pytest.mark.parametrize("transform", [ib.capture, ib.grad])
def test_a_write_to_an_argument_undoes_no_other_write(transform):
    w = ib.zeros(2)

    def write_twice(p):
        w[0] = 5
        p[1] = 7
        return ib.sum(p)

    with pytest.raises(ValueError, match="another name"):
        transform(write_twice)(w)


def test_a_captured_function_cannot_miss_its_own_write():
    parameters = {"w": ib.ones(1)}

    def step(p):
        p["w"] = p["w"] * 2
        return parameters["w"] + 0

    with pytest.raises(ValueError, match="another name"):
        ib.capture(step)(parameters)


def test_a_captured_function_sees_into_the_standard_librarys_objects(monkeypatch):
    settings, raw, flag, cell = configparser.ConfigParser(), bytearray([1]), threading.Event(), [1]
    settings["a"] = {"b": "1"}
    monkeypatch.setenv("ISOBIT_TEST_TERM", "1")
    wrapped = functools.lru_cache(0)(lambda: cell[0])

    def total(x):
        terms = (
            int(settings["a"]["b"]),
            raw[0],
            flag.is_set(),
            wrapped(),
            total.term,
            int(os.environ["ISOBIT_TEST_TERM"]),
        )
        return x + sum(terms)

    total.term = 1
    captured, x = ib.capture(total), ib.zeros(1)
    changes = [
        lambda: settings.set("a", "b", "2"),
        lambda: raw.__setitem__(0, 2),
        flag.set,
        lambda: cell.__setitem__(0, 2),
        lambda: setattr(total, "term", 2),
        lambda: monkeypatch.setenv("ISOBIT_TEST_TERM", "2"),
    ]
    for done, change in enumerate(changes):
        assert captured(x).item() == 5 + done
        change()
    assert captured(x).item() == 11


def test_what_numpy_would_write_through_refuses_a_write():
    x = ib.zeros((2, 2))
    for view in (next(reversed(x)), ib.reshape(x, (4,), copy=False)):
        with pytest.raises(TypeError, match="would not reach"):
            view[0] = 1


def test_an_optimiser_keeps_the_state_of_other_parameters_and_passes_gradients_on():
    optimiser, one = ib.nn.SGD(), ib.ones(1, dtype=ib.bfloat16)
    parameters = {"a": one, "b": one}
    state = optimiser.init(parameters)
    for key in "ab" * 50:
        moved, state = optimiser.step({key: parameters[key]}, {key: one}, state, 1e-3)
        parameters |= moved
    assert_allclose([x.item() for x in parameters.values()], 0.95, 5e-3)
    gradient = ib.grad(lambda w: ib.sum(optimiser.step({"a": w}, {"a": one}, state, 0.1)[0]["a"]))(parameters["a"])
    assert gradient.item() == 1
