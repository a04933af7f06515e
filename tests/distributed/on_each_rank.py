"""Tests that every rank of a job runs at once, as in `mpirun -n 3 python -m pytest -x on_each_rank.py`.

A rank can make any other's input from its number, and so computes by itself what one process would get.
"""

import functools
from typing import NamedTuple

import isobit as ib
import isobit.numpy as ibnp
import numpy as np
import pytest
from isobit import distributed as d
from isobit import nn

RANK, SIZE = d.rank(), d.size()
LAST = SIZE - 1
RANKS = range(SIZE)
several = pytest.mark.skipif(SIZE == 1, reason="it needs other ranks")


def values(seed, shape, dtype=ib.float32):
    """Magnitudes that differ widely, so that another order of additions gives other bits."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=shape) * 2.0 ** generator.integers(-6, 7, shape)
    if dtype in (ib.complex64, ib.complex128):
        x = x + 1j * generator.normal(size=shape)
    return ib.astype(ib.asarray(x > 0 if dtype == ib.bool else x, device="cpu"), dtype).to_device(ib.default_device())


def total(arrays):
    """On the CPU, where compiling is quick."""
    return ib.sum(ib.stack([x.to_device("cpu") for x in arrays]), axis=0)


def assert_same(found, expected):
    assert ib.digest(found) == ib.digest(expected), (found, expected)


def assert_near(found, expected):
    np.testing.assert_allclose(np.asarray(found.to_device("cpu")), np.asarray(expected.to_device("cpu")), 1e-12, 1e-12)


def sent_by(call):
    before = d.traffic()
    call()
    after = d.traffic()
    return after.bytes - before.bytes, after.messages - before.messages


@pytest.mark.parametrize("shape", [(), (0, 3), (7, 3), (5000,), (70001,)])
def test_all_sum_has_the_bits_of_one_sum(shape):
    found = d.all_sum(values(RANK, shape))
    assert found.device == ib.default_device()
    assert_same(found, total(values(it, shape) for it in RANKS))


def test_all_sum_keeps_the_types_of_sum_in_a_tree_whose_keys_come_in_any_order():
    types = [ib.bool, ib.int8, ib.uint16, ib.float16, ib.bfloat16, ib.float64, ib.complex64]

    def tree(rank):
        return {str(it): values(rank, (3, 900), it).T for it in (types if rank % 2 else types[::-1])} | {"none": None}

    found = d.all_sum(tree(RANK))
    assert found.pop("none") is None and list(found) == list(tree(RANK))[:-1]
    for name, x in found.items():
        assert_same(x, total(tree(it)[name] for it in RANKS))
    assert_same(d.all_sum(ib.asarray([-0.0])), ib.asarray([-0.0]))


def test_plain_numbers_come_back_as_plain_numbers():
    assert d.all_sum({"count": 2**40, "loss": 0.1 if RANK == 0 else 0.0}) == {"count": SIZE * 2**40, "loss": 0.1}
    epoch, flag = d.broadcast((RANK + 7, RANK == LAST), LAST)
    assert (epoch, flag, type(epoch), type(flag)) == (LAST + 7, True, int, bool)
    assert ib.capture(lambda x: d.all_sum((x, 2)))(ib.ones(1))[1] == 2 * SIZE
    assert d.all_gather(RANK).tolist() == list(RANKS)
    with pytest.raises(TypeError, match="all_sum: .* not a ndarray"):
        d.all_sum(np.ones(3))


def test_extremes_pass_nan_on_and_order_the_zeros():
    def own(rank):
        return ib.concat([values(rank, 9000), ib.asarray([np.nan if rank == LAST else 1, -0.0 if rank else 0.0])])

    every = ib.stack([own(it) for it in RANKS]).to_device("cpu")
    assert_same(d.all_max(own(RANK)), ib.max(every, axis=0))
    assert_same(d.all_min(own(RANK)), ib.min(every, axis=0))
    assert d.all_max(RANK == LAST) is True


@pytest.mark.parametrize("count", [1, 2, 3, 7, 12, 129, 300])
def test_sum_parts_has_the_bits_of_one_sum_for_any_ranks(count):
    every = values(count, (count, 600))
    expected = ib.sum(every.to_device("cpu"), axis=0)
    own = d.my_parts(count)
    assert own == sorted(own) and len(own) in (count // SIZE, -(-count // SIZE))
    assert d.all_sum(ib.asarray([int(it in own) for it in range(count)])).tolist() == [1] * count
    assert_same(d.sum_parts([every[it] for it in own], count), expected)
    assert_same(d.sum_parts(lambda it: every[it], count), expected)


def test_sum_parts_follows_the_chunks_of_a_long_sum():
    every = values(1, (4500, 8)).to_device("cpu")
    assert_same(d.sum_parts(lambda it: every[it], 4500), ib.sum(every, axis=0))


@pytest.mark.parametrize("count", [1, 11])
def test_sum_parts_gives_a_tree_even_to_ranks_that_have_no_part(count):
    class Pair(NamedTuple):
        half: ib.Array
        whole: ib.Array

    def part(number):
        pair = Pair(values(number, 50, ib.float16), values(number, (2, 2), ib.int8))
        return {"pair": pair, "rows": 3, "numpy": ibnp.ones(2)}

    found = d.sum_parts([part(it) for it in d.my_parts(count)], count)
    assert found["rows"] == 3 * count and isinstance(found["numpy"], ibnp.ndarray) and found["numpy"][0] == count
    assert_same(found["pair"].half, total(part(it)["pair"].half for it in range(count)))
    assert_same(found["pair"].whole, total(part(it)["pair"].whole for it in range(count)))


@several
def test_sums_move_the_bytes_of_a_ring_and_small_arrays_share_messages():
    x = ib.ones(SIZE * 64 * 300)
    ring = 2 * x.nbytes * LAST // SIZE
    assert sent_by(lambda: d.all_sum(x)) == (ring, 2 * LAST)
    assert sent_by(lambda: d.all_sum(list(ib.reshape(x, (30, -1))))) == (ring, 2 * LAST)
    assert sent_by(lambda: d.reduce_scatter(x)) == (ring // 2, LAST)
    assert sent_by(lambda: d.broadcast(x))[0] <= x.nbytes
    for count in (SIZE, 24, 200):
        sent = sent_by(lambda count=count: d.sum_parts(lambda _: x, count))[0]
        assert sent == ring if count == SIZE or SIZE in (2, 4, 8) else sent <= 4 * ring
    if all(d.all_gather(ib.default_device().backend == "cuda").tolist()):
        print("NCCL has moved", d.traffic().nccl_bytes, "of", d.traffic().bytes, "bytes")


def test_streaming_holds_only_a_few_parts():
    device, part_bytes = ib.default_device(), 1 << 20
    ib.reset_peak_bytes()
    before = ib.stats(device).bytes_in_use
    d.sum_parts(lambda it: ib.asarray(np.full(part_bytes // 4, it, np.float32), copy=True), 128)
    assert ib.stats(device).peak_bytes - before <= 14 * part_bytes


@pytest.mark.parametrize("rows", [1, 11])
def test_reduce_scatter_and_all_gather_share_out_any_length(rows):
    whole = total(values(it, (5, rows)) for it in RANKS)
    own = d.reduce_scatter(values(RANK, (5, rows)), axis=-1)
    assert_same(own, whole[:, d.my_slice(rows)])
    assert_same(d.all_gather(own, axis=1, length=rows), whole)


def test_all_gather_and_all_to_all_join_in_the_order_of_the_ranks():
    every = [values(it, (3, 2 * SIZE, 4)) for it in RANKS]
    assert_same(d.all_gather(every[RANK]), ib.concat(every))
    expected = ib.concat([x[:, 2 * RANK : 2 * RANK + 2] for x in every], axis=2)
    assert_same(d.all_to_all(every[RANK], split_axis=1, concat_axis=-1), expected)


def test_broadcast_gives_all_the_roots_tree():
    def tree(rank):
        return [values(rank, 70001), values(rank, (2, 3), ib.int16), values(rank, (), ib.float32)]

    for root in {0, SIZE // 2, LAST}:
        assert_same(d.broadcast(tree(RANK), root), tree(root))


def test_arrays_pass_round_a_ring_and_along_a_line():
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    assert_same(d.send_recv(values(RANK, 70001), after, before), values(before, 70001))
    x = d.recv({"x": ib.zeros(4)}, before)["x"] if RANK else ib.zeros(4)
    if RANK != LAST:
        d.send({"x": x + 1}, after)
    assert x.tolist() == [RANK] * 4


@pytest.mark.parametrize("periodic", [False, True])
def test_a_halo_has_the_neighbours_edges(periodic):
    whole, own = values(0, (3, 3 * SIZE + 1)), d.my_slice(3 * SIZE + 1)
    places = [it % whole.shape[1] for it in range(own.start - 2, own.stop + 2) if periodic or 0 <= it < whole.shape[1]]
    found = d.exchange_halo([whole[:, own], -whole[:, own]], 2, axis=1, periodic=periodic)
    assert_same(found, [whole[:, ib.asarray(places)], -whole[:, ib.asarray(places)]])


def test_groups_split_by_colour_and_order_by_key():
    group = d.split(RANK % 2, key=-RANK)
    members = [it for it in reversed(RANKS) if it % 2 == RANK % 2]
    assert (group.ranks(), group.rank(), group.size()) == (members, members.index(RANK), len(members))
    assert_same(d.all_sum(values(RANK, 9000), group=group), total(values(it, 9000) for it in members))
    assert d.broadcast(RANK, group=group) == members[0]
    assert (
        d.send_recv(RANK, (group.rank() - 1) % len(members), (group.rank() + 1) % len(members), group=group)
        == (members[(group.rank() + 1) % len(members)])
    )
    assert group.split(group.rank()).ranks() == [RANK]


def halo_of(every, rank):
    return ib.concat([every[rank - 1][-1:], every[rank], every[(rank + 1) % SIZE][:1]])


# Each call, and what it gives one rank as a function of all the inputs.
LINEAR = {
    "all_sum": (d.all_sum, lambda every, rank: ib.sum(every, axis=0)),
    "all_max": (d.all_max, lambda every, rank: ib.max(every, axis=0)),
    "all_min": (d.all_min, lambda every, rank: ib.min(every, axis=0)),
    "all_gather": (d.all_gather, lambda every, rank: ib.reshape(every, (-1, 2))),
    "reduce_scatter": (d.reduce_scatter, lambda every, rank: ib.sum(every, axis=0)[rank : rank + 1]),
    "all_to_all": (d.all_to_all, lambda every, rank: every[:, rank]),
    "broadcast": (lambda x: d.broadcast(x, LAST), lambda every, rank: every[LAST]),
    "send_recv": (lambda x: d.send_recv(x, (RANK + 1) % SIZE, (RANK - 1) % SIZE), lambda every, rank: every[rank - 1]),
    "exchange_halo": (lambda x: d.exchange_halo(x, periodic=True), halo_of),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_gradient_is_that_of_the_sum_of_the_ranks_results(name):
    call, seen_by = LINEAR[name]
    every, tangents = (values(seed, (SIZE, SIZE, 2), ib.float64).to_device("cpu") for seed in (1, 2))
    every[:, 0, 0] = 1  # A tie.

    def loss(y, rank):
        return ib.sum(y * y) * (rank + 1)

    expected = ib.grad(lambda x: sum(loss(seen_by(x, it), it) for it in RANKS))(every)[RANK]
    gradient = ib.grad(lambda x: loss(call(x), RANK))
    assert_near(gradient(every[RANK]), expected)
    captured = ib.capture(gradient)
    for _ in range(2):
        assert_near(captured(every[RANK]), expected)
    slope = ib.jvp(lambda x: seen_by(x, RANK), (every,), (tangents,))[1]
    assert_near(ib.jvp(call, (every[RANK],), (tangents[RANK],))[1], slope)


def test_a_rank_that_neither_gives_nor_uses_a_value_still_takes_part_in_its_gradient():
    def loss(x):
        shared = d.broadcast(x * x if RANK == 0 else ib.zeros(()))
        return 3 * shared if RANK == LAST else ib.zeros(())

    assert ib.grad(loss)(ib.asarray(2.0)).item() == (12 if RANK == 0 else 0)


def test_a_result_that_no_rank_uses_gets_no_gradient():
    def loss(x):
        used, _ = d.all_sum((x, ib.sqrt(x)))
        d.send_recv(ib.sqrt(x), (RANK + 1) % SIZE, (RANK - 1) % SIZE)
        return used

    assert ib.grad(loss)(ib.zeros(())).item() == SIZE


@pytest.mark.parametrize("wrap", [lambda it: it, ib.capture])
def test_a_gradient_flows_back_through_a_pipeline(wrap):
    def stage(weight):
        y = weight * (d.recv(weight, RANK - 1) if RANK else 1)
        if RANK == LAST:
            return y
        d.send(y, RANK + 1)
        return ib.zeros(())

    others = functools.reduce(int.__mul__, [it + 2 for it in RANKS if it != RANK], 1)
    assert wrap(ib.grad(stage))(ib.asarray(RANK + 2.0)).item() == others


@several
def test_calls_happen_in_order_and_even_if_their_results_are_dropped():
    def step(x):
        d.all_sum(x + 1)
        d.barrier()
        first, second = d.all_max(ib.ones(3) * RANK), d.all_sum(x)
        return second if RANK % 2 else first[0] + second - LAST

    x = ib.ones(2)
    # Only some ranks capture it, and one of those records it anew each time.
    captured = ib.capture(step)
    for _ in range(3):
        calls = d.traffic().calls
        y = (ib.capture(step), captured, step)[RANK % 3](x)
        assert d.traffic().calls == calls + 4
        assert y.tolist() == [SIZE] * 2


@pytest.mark.parametrize(
    "transform",
    [
        ib.vmap,
        lambda f: lambda x: ib.scan(lambda carry, _: (f(carry), None), x, x),
        lambda f: ib.grad(ib.checkpoint(f)),
    ],
)
def test_a_transform_that_would_reorder_or_drop_a_call_refuses_it(transform):
    with pytest.raises(ValueError, match="all_sum: ranks cannot communicate inside (vmap|scan|checkpoint)"):
        transform(d.all_sum)(ib.ones(3))


def network_loss(parameters, x, y, generator):
    logits = nn.linear(nn.dropout(x, 0.5, generator), parameters["w"], parameters["b"])
    return nn.cross_entropy(logits, y), {"right": ib.mean(ib.argmax(logits, axis=1) == y)}


@pytest.mark.parametrize(("rows", "parts"), [(23, 6), (2, 4)])
def test_data_parallel_gives_the_bits_of_one_process(rows, parts):
    parameters = {"w": values(1, (4, 9)), "b": values(2, 4)}
    x, y = values(3, (rows, 9)), ib.arange(rows) % 4
    function = ib.value_and_grad(network_loss, has_aux=True)

    def step(parameters, x, y, key):
        generator = ib.Generator(key)
        return d.data_parallel(function, parts)(parameters, x, y, generator), generator.key()

    generator, results = ib.Generator(5), []
    for own, child in zip(np.array_split(range(rows), min(rows, parts)), generator.split(parts), strict=False):
        rows_of = slice(int(own[0]), int(own[-1]) + 1)
        result = function(parameters, x[rows_of], y[rows_of], child)
        share = len(own) / rows
        results.append(ib.tree.map(lambda it, share=share: it * share, result))
    expected = ib.tree.map(lambda *each: total(each), *results), generator.key()
    captured = ib.capture(step)
    for run in (step, captured, captured):
        assert_same(run(parameters, x, y, ib.Generator(5).key()), expected)


def test_data_parallel_can_add_up_sums():
    found = d.data_parallel(lambda w, x, scale: ib.sum(w * x) * scale, 5, reduction="sum")(
        ib.ones(1), ib.arange(9), scale=2
    )
    assert found.item() == 72


def writing(w, x):
    w[0] = 1
    return ib.mean(x)


OUTER = ib.Generator(1)


@pytest.mark.parametrize(
    ("function", "kind", "pattern"),
    [
        (lambda w, x: ib.mean(nn.dropout(x, 0.5, OUTER)), ValueError, "would depend on the ranks"),
        (lambda w, x: (ib.mean(x), x), ValueError, "has an entry for each row"),
        (lambda w, x: ib.all(ib.isfinite(x)), TypeError, r"bool\(\), which has no mean"),
        (lambda w, x: {"step": 11}, TypeError, r'"step": int64\(\), which has no mean'),
        (writing, ValueError, "writes to what all the parts share"),
    ],
)
def test_data_parallel_refuses_what_has_no_mean_or_would_depend_on_the_ranks(function, kind, pattern):
    with pytest.raises(kind, match=pattern):
        d.data_parallel(function, 6)(ib.ones(1), ib.ones(18))
    assert d.data_parallel(lambda w, x: ib.ones(3) * ib.mean(x), 6)(ib.ones(1), ib.ones(18)).shape == (3,)


def test_a_gradient_goes_inside_a_sum_of_parts_and_a_call_outside():
    with pytest.raises(ValueError, match="take the gradient of a part"):
        ib.grad(d.data_parallel(lambda w, x: ib.mean(w * x), 6))(ib.ones(1), ib.ones(18))
    if SIZE > 1:
        with pytest.raises(ValueError, match="all_sum: inside sum_parts, rank . is at work on other parts"):
            d.sum_parts(d.all_sum, 2 * SIZE + 1)
    alone = d.split(RANK)
    assert d.sum_parts(lambda it: d.all_sum(it, group=alone), 9) == 36


def raises_on_all(pattern, call):
    with pytest.raises(ib.DistributedError, match=pattern):
        call()
    assert d.all_sum(1) == SIZE


@several
def test_ranks_that_disagree_all_get_an_error_that_names_them_and_can_go_on():
    odd = RANK == LAST
    others = "rank 0" if SIZE == 2 else f"ranks {', '.join(map(str, range(SIZE - 2)))} and {SIZE - 2}"
    x = ib.ones(3)
    raises_on_all(
        rf'disagree: {others}: all_sum, "b": float32\(3,\); rank {LAST}: all_sum, "b": float32\(4,\)$',
        lambda: d.all_sum({"a": x, "b": ib.ones(3 + odd)}),
    )
    raises_on_all(rf"rank {LAST}: all_sum, int32\(3,\)", lambda: d.all_sum(ib.astype(x, ib.int32) if odd else x))
    raises_on_all(rf"{others}: all_max, .*; rank {LAST}: barrier$", d.barrier if odd else lambda: d.all_max(x))
    raises_on_all(f"rank {LAST}: broadcast from rank 1", lambda: d.broadcast(x, int(odd)))
    raises_on_all(f"{others}: all_sum, with no further array", lambda: d.all_sum([x] * (1 + odd)))
    raises_on_all(f"rank {LAST}: sum_parts of 17 parts", lambda: d.sum_parts(lambda _: x, 16 + odd))
    if RANK < 2:
        with pytest.raises(ib.DistributedError, match=r"rank 0: .*\(3,\) from rank 0 .*rank 1: .*\(2,\) from rank 0"):
            d.recv(x[:2], 0) if RANK else d.send(x, 1)
    assert d.all_sum(1) == SIZE


@several
def test_data_parallel_and_checkpoints_refuse_ranks_whose_values_differ(tmp_path):
    function, x = d.data_parallel(lambda w, x, *_, **__: w * ib.mean(x), 4), ib.ones(13)
    raises_on_all('"w" must be the same on all ranks', lambda: function({"w": x * RANK}, x))
    raises_on_all('"array 0 of the batch" must be the same', lambda: function(x, x * RANK))
    raises_on_all("generator's key 1\" must be the same", lambda: function(x, x, ib.Generator(RANK)))
    raises_on_all('"base=" must be the same', lambda: function(x, x, base=x * RANK))
    raises_on_all("numbers and texts", lambda: d.save_checkpoint(tmp_path / "c", {"g": {"x": x}, "step": RANK}))
    raises_on_all('"g.x" must be the same', lambda: d.save_checkpoint(tmp_path / "c", {"g": {"x": x * RANK}}))
    assert not (tmp_path / "c").exists()


def fails_on(rank, kind, pattern, call):
    """That rank gets its own error, and the others one that quotes it."""
    with pytest.raises(kind if rank == RANK else ib.DistributedError, match=pattern) as caught:
        ib.digest(call())
    assert rank == RANK or f"rank {rank} has failed" in str(caught.value)
    assert d.all_sum(1) == SIZE


def test_what_one_rank_cannot_compute_is_an_error_on_all():
    x, index = ib.ones(3), ib.asarray([5 if RANK == LAST else 0])
    fails_on(LAST, IndexError, "5", lambda: d.all_sum(x[index]))
    fails_on(LAST, IndexError, "5", lambda: ib.capture(lambda x, i: d.all_sum(x[i]))(x, index))
    fails_on(LAST, IndexError, "5", lambda: ib.capture(d.all_sum)(x[index]))
    fails_on(LAST, ZeroDivisionError, "by zero", lambda: d.sum_parts(lambda it: x * (1 // (it - LAST)), SIZE))
    fails_on(0, ValueError, "has 1 of the .* but passes 2", lambda: d.sum_parts([x] * (2 if RANK == 0 else 1), SIZE))
    fails_on(LAST, TypeError, "not a ndarray", lambda: d.all_sum(np.ones(3) if RANK == LAST else x))
    fails_on(0, TypeError, "float", lambda: d.broadcast(x, 0.5 if RANK == 0 else 0))
    fails_on(0, OSError, "missing", lambda: d.save_checkpoint("/missing/folder/file", {"g": {"x": x}}))
    fails_on(0, ValueError, "slice of the length", lambda: d.all_gather(x[: 1 + (RANK == 0)], length=SIZE))


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: d.broadcast(1, SIZE), "the root is rank"),
        (lambda: d.send(1, RANK), "would wait for itself"),
        (lambda: d.recv(1, -1), "the source is rank -1"),
        (lambda: d.my_parts(0), "from 1 to 1048576 parts, not 0"),
        (lambda: d.sum_parts(ib.ones, 2**30), "from 1 to 1048576 parts"),
        (lambda: d.sum_parts(ib.ones, 2 * SIZE), "the parts must be alike"),
        (lambda: d.exchange_halo(ib.ones(2), 3), "the width is 3"),
        (lambda: d.reduce_scatter(ib.ones(())), "axis 0"),
        (lambda: d.data_parallel(max, 2)(0, ib.ones(3), ib.ones(4)), "equally many rows"),
        (lambda: d.set_timeout(0), "must be above 0"),
    ],
)
def test_wrong_arguments_are_value_errors(call, pattern):
    with pytest.raises(ValueError, match=pattern):
        call()
