"""Selection by rank against a sort, and draws by weight against their distributions."""

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special, stats


def with_ties(shape, dtype):
    random = np.random.default_rng(shape[-1])
    x = random.integers(-300, 300, shape).astype(dtype)
    if x.dtype.kind == "f":
        x[1:] *= random.choice([-0.0, np.nan, np.inf, 1, 1, 0.37, 1e-3], x[1:].shape)
        x[-1, 3:] = np.nan
    return x


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "int64", "uint32", "bool"])
def test_top_k_is_the_start_of_a_stable_sort(dtype, on_device):
    for length, k, largest in [
        (5, 5, True),
        (131, 1, False),
        (700, 100, True),
        (5003, 7, True),
        (5003, 60, False),
        (90001, 3, False),
    ]:
        x = ib.asarray(with_ties((3, length), dtype))
        values, indices = ib.top_k(x.T, k, axis=0, largest=largest)
        assert_array_equal(indices.T, ib.argsort(x.to_device("cpu"), descending=largest)[:, :k], strict=True)
        assert ib.digest(values.T) == ib.digest(ib.take_along_axis(x, indices.T, axis=1))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "int64", "uint32", "bool"])
def test_the_median_of_long_rows(dtype, on_device):
    for length in (1024, 1025, 33000):
        x = with_ties((4, length), dtype)
        x[0] = np.random.default_rng(1).normal(100, 20, length).clip(0)
        if x.dtype.kind == "f":
            x[1] = np.nan_to_num(x[1], posinf=np.inf)
        found = np.asarray(ib.median(ib.asarray(x), axis=1))
        assert_array_equal(found, np.median(x.astype(found.dtype), axis=1))


def test_selection_has_gradients_and_batches(on_interpreter):
    x = ib.astype(ib.Generator(1).permutation(2050), ib.float32)
    assert_array_equal(ib.grad(ib.median)(x), 0.5 * np.isin(x, [1024, 1025]))
    assert_array_equal(ib.grad(lambda x: ib.sum(ib.top_k(x, 2).values))(x), np.asarray(x) > 2047)
    assert ib.count_nonzero(ib.grad(ib.median)(ib.ones(1025))).item() == 1
    assert ib.vmap(ib.median)(ib.stack([x, -x])).tolist() == [1024.5, -1024.5]
    assert ib.vmap(lambda x: ib.top_k(x, 2).values)(ib.stack([x, -x])).tolist() == [[2049, 2048], [0, -1]]


def is_likely(drawn, probabilities):
    counts = np.bincount(np.ravel(drawn), minlength=len(probabilities))
    possible = probabilities > 0
    return (
        not counts[~possible].any()
        and stats.chisquare(counts[possible], probabilities[possible] * counts.sum())[1] > 1e-3
    )


def test_draws_have_their_distributions():
    generator, logits = ib.Generator(2), np.array([0, -np.inf, 1.5, -3, 1.5, -np.inf])
    p = special.softmax(logits)
    assert is_likely(generator.categorical(ib.broadcast_to(ib.asarray(logits + 1e4), (50000, 6))), p)
    assert is_likely(generator.choice(6, 50000, p=ib.asarray(7 * p)), p)
    assert is_likely(generator.choice(6, (100, 100)), np.full(6, 1 / 6))

    def many(draw):
        return np.asarray(
            ib.vmap(lambda key: draw(ib.Generator(key)))(generator.integers(0, 2**62, (9000, 2), dtype=ib.uint64))
        )

    pairs = many(lambda it: it.choice(6, 2, replace=False, p=ib.asarray(p)))
    assert is_likely(pairs @ [6, 1], (np.outer(p / (1 - p), p) * (1 - np.eye(6))).ravel())
    for draw in (lambda it: it.permutation(3)[:2], lambda it: it.choice(3, 2, replace=False)):
        assert is_likely(many(draw) @ [3, 1], (1 - np.eye(3)).ravel() / 6)


def test_the_streams_never_change(on_device):
    generator, p = ib.Generator(3), ib.asarray([0.1, 0.2, 0.3, 0.4])
    drawn = [
        generator.permutation(5),
        generator.permutation(ib.asarray([[1, 2, 3]]), axis=1)[0],
        generator.choice(ib.asarray([5, 6, 7, 8]), 5, p=p),
        generator.choice(4, 3, replace=False, p=p),
        generator.categorical(ib.log(ib.stack([p] * 5))),
    ]
    assert [it.tolist() for it in drawn] == [[2, 1, 4, 0, 3], [2, 1, 3], [5, 8, 7, 8, 7], [1, 2, 3], [3, 2, 3, 1, 1]]
    assert generator.state == (3, 5)


def test_a_rows_draw_does_not_depend_on_its_batch(on_device):
    logits = ib.Generator(4).normal((40, 300))
    drawn = ib.Generator(5).categorical(logits).tolist()
    others = ib.pad(ib.concat([logits[:9], -logits[9:12]]), ((0, 0), (0, 5000)), constant_values=-np.inf)
    assert ib.Generator(5).categorical(others.T, axis=0).tolist()[:9] == drawn[:9]
    keys = ib.stack([it.key() for it in ib.Generator(6).split(40)])
    sample = ib.vmap(lambda key, row: ib.Generator(key).categorical(row))
    drawn = sample(keys, logits).tolist()
    assert sample(keys[30:3:-2], logits[30:3:-2]).tolist() == drawn[30:3:-2]
    assert ib.Generator(keys[7]).categorical(logits[7]).item() == drawn[7]


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda it: it.categorical(ib.asarray([[0, 1], [np.nan, 1]])), "NaN or inf"),
        (lambda it: it.categorical(ib.asarray([-np.inf])), "only -inf"),
        (lambda it: it.categorical(ib.zeros((2, 0))), "0 things"),
        (lambda it: it.choice(2, p=ib.asarray([2.0, -1])), "not negative"),
        (lambda it: it.choice(3, 2, replace=False, p=ib.asarray([0.0, 1, 0])), "as many nonzero"),
        (lambda it: it.choice(3, 4, replace=False), "4 cannot be drawn from 3"),
        (lambda it: it.choice(0), "1 cannot be drawn from 0"),
    ],
)
def test_wrong_draws(draw, words, on_interpreter):
    with pytest.raises(ValueError, match=words):
        draw(ib.Generator(1)).tolist()
