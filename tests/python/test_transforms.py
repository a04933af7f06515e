"""How grad, vmap and capture take trees, compose and refuse. test_gradients.py has the rules."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import isobit as ib
import numpy as np
import pytest
from gradients import check_gradient
from isobit import lanes, nn
from samples import drawn, near, same

Point = namedtuple("Point", "x y")


def test_trees_argnums_and_aux():
    def function(tree, scale, other, *, shift):
        return ib.sum(tree["p"].x * tree["p"].y * other) * scale, {"next": other + shift, "name": "kept"}

    tree = {"p": Point(ib.asarray([1.0, 2]), ib.asarray(3.0)), "absent": None}
    (value, aux), (by_tree, by_other) = ib.value_and_grad(function, (0, 2), has_aux=True)(tree, 2, ib.ones(2), shift=1)
    assert (float(value), aux["next"].tolist(), aux["name"]) == (18, [2, 2], "kept")
    assert (by_tree["p"].x.tolist(), float(by_tree["p"].y), by_tree["absent"], by_other.tolist()) == (
        [6, 6],
        6,
        None,
        [6, 12],
    )
    _, pull_back = ib.vjp(lambda x: {"a": 2 * x, "b": 3 * x}, ib.ones(()))
    assert float(pull_back({"b": ib.ones(()), "a": None})[0]) == 3


def test_gradients_keep_their_arguments_types_and_the_numerics():
    with ib.numerics("fast"):
        _, pull_back = ib.vjp(lambda x: ib.astype(x, ib.float32) * 3, ib.ones(2, dtype=ib.float16))
    (gradient,) = pull_back(ib.ones(2))
    assert "fast" in ib.explain(gradient)
    same(gradient, np.full(2, 3, np.float16))


def test_a_custom_rule_replaces_only_its_arguments_gradient():
    def total(x, w):
        return ib.sum(ib.custom_vjp(lambda it: ib.round(it) * w, lambda given, y, g: g * 10)(x))

    x = ib.asarray([1.2, 2.7])
    assert [it.tolist() for it in ib.grad(total, (0, 1))(x, ib.ones(2))] == [[10, 10], [1, 3]]
    assert ib.vmap(ib.grad(total), (0, None))(x, ib.ones(())).tolist() == [10, 10]
    assert ib.grad(lambda it: ib.sum(ib.vmap(total, (0, None))(it, ib.ones(()))))(x).tolist() == [10, 10]


def test_a_users_kernel_needs_a_rule_and_a_wrong_one_is_noticed():
    def kernel(x):
        return lanes.stencil(x, lambda w: w(0, 0) * w(0, 0))

    with pytest.raises(ValueError, match="grad: stencil has no rule"):
        ib.grad(lambda x: ib.sum(kernel(x)))(ib.ones((2, 2)))
    with pytest.raises(ValueError, match="vmap: stencil has no rule"):
        ib.vmap(kernel)(ib.ones((1, 2, 2)))
    check_gradient(ib.custom_vjp(kernel, lambda given, y, g: 2 * given[0] * g), drawn((2, 3), np.float64), order=2)
    with pytest.raises(AssertionError):
        check_gradient(ib.custom_vjp(kernel, lambda given, y, g: 2.001 * given[0] * g), drawn((2, 3), np.float64))


@pytest.mark.parametrize(
    ("a", "b"), [((1, 7, 768), (768, 768)), ((1, 12, 7, 64), (1, 12, 64, 7)), ((12, 7, 64), (1, 1, 64, 7))]
)
def test_the_products_of_a_transformer(a, b):
    check_gradient(ib.matmul, drawn(a, np.float64), drawn(b, np.float64, 1))


def test_vmap_batches_indices_and_keys():
    table, rows = drawn((2, 5, 3)), np.array([[4, 0], [1, 1]])
    same(
        ib.vmap(lambda t, i: t[i])(ib.asarray(table), ib.asarray(rows)), np.stack([table[0, [4, 0]], table[1, [1, 1]]])
    )
    same(ib.vmap(ib.argmax, 1, -1)(ib.asarray(table)), table.transpose(1, 0, 2).reshape(5, 6).argmax(1))
    keys = ib.stack([child.key() for child in ib.Generator(3).split(2)])
    expected = np.stack([np.asarray(child.normal(4)) for child in ib.Generator(3).split(2)])
    same(ib.vmap(lambda key: ib.Generator(key).normal(4))(keys), expected)
    assert ib.vmap(lambda x: x * 2)(ib.ones((0, 3))).shape == (0, 3)
    assert ib.vmap(lambda x: ib.ones(()))(ib.ones(2)).tolist() == [1, 1]


def test_a_key_draws_what_its_generator_would():
    host, keyed = ib.Generator(9), ib.Generator(ib.Generator(9).key())
    same(keyed.uniform(5), np.asarray(host.uniform(5)))
    assert [child.state for child in keyed.split(2)] == [child.state for child in host.split(2)]
    assert keyed.state == host.state == tuple(keyed.key().tolist()) == (9, 2)


def test_a_captured_generator_advances_or_is_refused():
    @ib.capture
    def draw(key):
        generator = ib.Generator(key)
        return generator.normal(3), generator.key()

    host = ib.Generator(4)
    key = host.key()
    for _ in range(3):
        values, key = draw(key)
        same(values, np.asarray(host.normal(3)))
    with pytest.raises(ValueError, match="same numbers each time"):
        ib.capture(lambda x: nn.dropout(x, 0.5, host))(ib.ones(3))
    with pytest.raises(TypeError, match=r"pass its key\(\)"):
        ib.capture(lambda x, generator: x)(ib.ones(3), host)


@pytest.mark.usefixtures("on_device")
def test_a_replay_gives_the_eager_bits_in_flat_memory():
    def function(x, other):
        y = ib.copy(x)
        y[0] = ib.sort(other[1])
        for _ in range(8):
            y = ib.tanh(y @ other.T @ x / 200)
        return y, ib.linalg.solve(y[:4, :4] + 9 * ib.eye(4), x[:4, 0]), x.T

    replayed = ib.capture(function)
    x = ib.asarray(drawn((128, 128)))
    usage = []
    # The first call's two arguments share their memory, and later ones do not.
    for other in (x, x * 2, x.T, x[::-1]):
        results = replayed(x, other)
        for result, expected in zip(results, function(x, ib.copy(other)), strict=True):
            near(result, np.asarray(expected), np.float32, 0 if result.shape != (4,) else 4)
        usage.append(ib.stats().bytes_in_use)
    assert max(usage) - min(usage) <= 2 * 128 * 128 * 4


def test_temporaries_share_their_memory():
    def chain(x):
        for _ in range(20):
            x = ib.cumulative_sum(x)
        return x

    x, replayed = ib.zeros(1000), ib.capture(chain)
    before = ib.stats().bytes_in_use
    replayed(x)
    assert ib.stats().bytes_in_use - before <= 4 * 4000


def test_each_replay_checks_its_own_indices():
    pick = ib.capture(lambda x, i: x[i] + 1)
    x = ib.arange(3)
    assert pick(x, ib.asarray([2])).tolist() == [3]
    bad = pick(x, ib.asarray([7]))
    assert pick(x, ib.asarray([0])).tolist() == [1]
    with pytest.raises(IndexError, match="index 7"):
        pick(ib.broadcast_to(bad, (3,)), ib.asarray([0])).tolist()


def test_plain_arguments_are_part_of_the_signature_and_transforms_see_through():
    scaled = ib.capture(lambda x, scale: x * scale)
    x = ib.ones(())
    assert [float(scaled(x, scale)) for scale in (2, 3, 2)] == [2, 3, 2]
    assert float(ib.grad(scaled)(x, 5)) == 5
    assert ib.vmap(scaled, (0, None))(ib.ones(2), 5).tolist() == [5, 5]
    assert float(ib.capture(lambda it: scaled(it, 4) + 1)(x)) == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ib.grad(lambda x: x)(ib.ones(2)), ValueError, r"must give a scalar, not the shape \(2,\)"),
        (lambda: ib.grad(ib.sum)(ib.arange(2)), TypeError, "only floats have gradients"),
        (lambda: ib.grad(ib.sum)(2.0), TypeError, "hold a float"),
        (lambda: ib.grad(ib.argmax)(ib.ones(2)), TypeError, "must give a real float"),
        (lambda: ib.grad(lambda x: x.item())(ib.ones(())), TypeError, "gave a float"),
        (lambda: ib.grad(ib.sum, 1)(ib.ones(2)), ValueError, "argnums is 1"),
        (lambda: ib.vjp(ib.exp, ib.ones(2))[1](ib.ones(3)), ValueError, r"cotangent 0 has the shape \(3,\)"),
        (lambda: ib.vmap(ib.add)(ib.ones(2), ib.ones(3)), ValueError, "the batch has 2 slices"),
        (lambda: ib.vmap(ib.add, (0,))(ib.ones(2), ib.ones(2)), ValueError, "1 entries for 2 arguments"),
        (lambda: ib.vmap(ib.exp)(np.ones(2)), TypeError, "hold a ndarray"),
        (lambda: ib.capture(lambda x: x if x > 0 else -x)(ib.ones(())), ValueError, "capture: a value that depends"),
        (lambda: ib.capture(np.asarray)(ib.ones(2)), ValueError, "capture: a value that depends"),
        (lambda: ib.grad(lambda x: 1 // 0)(ib.ones(())), ZeroDivisionError, "zero"),
    ],
)
def test_mistakes_are_named_and_leave_nothing_open(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert float(ib.grad(ib.square)(ib.ones(()))) == 2


def test_no_conversion_loses_a_gradient_unasked():
    x = ib.asarray([1.0, 2, 3])
    assert ib.grad(lambda it: ib.sum(ib.asarray([[0, it[0] * 2], [it[1], 1.5]])))(x).tolist() == [2, 1, 0]
    with pytest.raises(TypeError):
        ib.grad(lambda slope: ib.sum(nn.leaky_relu(-x, slope)))(x[0])
    with pytest.raises(TypeError, match="custom_vjp: the arguments hold a SimpleNamespace"):
        ib.custom_vjp(lambda box: box.x, lambda *_: None)(SimpleNamespace(x=x))
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ValueError, match="another thread"):
            ib.grad(lambda it: pool.submit(ib.sum, it).result())(x)
        value, _ = ib.value_and_grad(ib.sum)(x)
        assert float(pool.submit(ib.square, value).result()) == 36


@pytest.mark.parametrize("function", [ib.std, ib.linalg.vector_norm, lambda x: ib.linalg.vector_norm(x, ord=3)])
def test_norms_have_the_gradient_zero_at_zero(function):
    assert ib.grad(function)(ib.zeros(2)).tolist() == [0, 0]


def test_sixteen_bit_cotangents_are_rounded_once():
    assert (
        float(ib.grad(lambda x: ib.sum(ib.stack([x * 1 for _ in range(300)])))(ib.ones((), dtype=ib.bfloat16))) == 300
    )
    near(ib.grad(lambda x: ib.atan(x) * 1000)(ib.asarray(300, dtype=ib.float16)), 1000 / 90001, np.float16, 1)


def test_empty_batches_unpacking_and_keys_from_outside():
    assert ib.vmap(ib.fft.rfft)(ib.ones((0, 4))).shape == (0, 3)
    assert ib.vmap(lambda row: Point(*row).y)(ib.asarray([[1, 2], [3, 4]])).tolist() == [2, 4]
    keyed = ib.Generator(ib.Generator(0).key())
    with pytest.raises(ValueError, match="same numbers each time"):
        ib.capture(lambda x: nn.dropout(x, 0.5, keyed))(ib.ones(3))
    with pytest.raises(TypeError, match="attn_mask must be bool"):
        nn.scaled_dot_product_attention(*[ib.ones((2, 2))] * 3, attn_mask=ib.eye(2, dtype=ib.int32))
