"""`random` of isobit.numpy has NumPy's parameters, types and laws. test_distributions.py tests the samplers."""

import collections
import copy
import inspect
import pickle

import isobit as ib
import isobit.numpy as inp
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

pytestmark = pytest.mark.usefixtures("on_interpreter")

SHARED = """
random(); uniform(-2, 5); normal(3, 0.5); lognormal(1, 0.3); exponential(4); laplace(1, 2); logistic(1, 2)
gumbel(1, 2); rayleigh(3); gamma(2, 3); triangular(-1, 0, 4); vonmises(3, 2); noncentral_f(3, 9, 2); standard_cauchy()
standard_t(4); beta(2, 5); chisquare(3); noncentral_chisquare(3, 2); f(3, 9); pareto(3); power(3); wald(2, 3)
weibull(2); binomial(20, 0.3); negative_binomial(4, 0.3); geometric(0.2); logseries(0.8); poisson(6); zipf(2)
hypergeometric(9, 7, 5); standard_normal(); standard_exponential(); standard_gamma(2); choice(7)
choice([2.5, 4, 9], p=[0.2, 0, 0.8])
"""
CALLS = [it.strip() for it in SHARED.strip().replace("\n", ";").split(";")]


def with_size(call, size):
    return f"{call[:-1]}{'' if call.endswith('()') else ', '}size={size})"


@pytest.mark.parametrize("call", [*CALLS, "integers(-3, 9)", "integers(5, dtype='u1', endpoint=True)"])
def test_single_numbers_and_arrays_follow_numpys_law(call):
    own, theirs = inp.random.default_rng(1), np.random.default_rng(1)
    expected = eval("theirs." + with_size(call, 4000), {"theirs": theirs})
    draw = eval("lambda: own." + call, {"own": own})
    assert type(draw()) is type(eval("theirs." + call))
    for found in eval("own." + with_size(call, (40, 50))), inp.array([draw() for _ in range(500)], expected.dtype):
        assert type(found) is inp.ndarray and found.dtype == expected.dtype
        assert stats.ks_2samp(np.asarray(found).ravel(), expected).pvalue > 1e-4


FORMS = """
normal([0, 9], [[1], [2]]); normal(0, [1, 2], (3, 2)); normal(0, [1, 2], 3); normal(0, -1); normal(0, [1, -1])
normal(size=()); normal(np.float32(1)); normal(np.array(1.0)); normal(size=0); normal(size=-1); normal(size=2.5)
uniform([0, 1], 2); uniform(0, np.inf); uniform(2, 1); gamma([1, 2], 2); gamma(2, [1, 2]); gamma(-1); poisson([1, -1])
poisson([[1.5, 20]], (3, 2)); binomial([3, 9], 0.5); binomial(3, 1.5); triangular(0, [0, 1], 2); triangular(0, 3, 2)
hypergeometric(1, 1, 3); vonmises([0, 1], 2); lognormal(size=(1, 2)); choice(5, 3, False); choice(99, (5, 8), False)
choice(3, 4, False); choice(0); choice(0, 0); choice(2, p=[0.5, 0.6]); choice(3, 2, False, [0.5, 0.5, 0])
choice(3, 3, False, [0.5, 0.5, 0]); choice(np.eye(3), 2); choice(range(3), ()); choice(2.5); permutation(5)
permutation(0); permutation(np.eye(30)); dirichlet([1, 2], 3); dirichlet([1, -2]); multinomial(9, [0.2, 0.3, 0.1])
multinomial(9, [0.5, 0.5], (2, 3)); multinomial(9, [0.7, 0.7, 0]); multivariate_normal([0, 1], np.eye(2), (4, 3))
multivariate_normal([0, 1], np.ones((2, 2))); multivariate_normal([0, 1], [[1, 2], [2, 1]], 1, 'raise')
multivariate_normal([0], [1]); choice(['heads', 'tails'], p=[0.5, 0.5])
"""
GENERATOR = """
random(30, 'f4'); random(dtype=np.float32); random(out=np.zeros(3)); random(out=np.zeros(3, 'f4')); random(2, int)
standard_gamma(2, 3, 'f4'); integers(3, size=2, dtype=bool, endpoint=True); integers(2, size=30, dtype=bool)
integers(3, 3); integers(300, dtype='i1'); integers([1, 5], [[9], [7]]); integers(-1, [0, 5], dtype='i1')
integers([1, 9], 5); integers(2**64, size=3, dtype='u8'); integers(0, size=0); choice(np.eye(3), axis=1)
permuted(np.eye(3), axis=1); permuted(np.eye(3)); multinomial([3, 9], [0.5, 0.5])
multivariate_hypergeometric([3, 4], 5, 2)
"""
LEGACY = "rand(); rand(2, 3); randn(40); randint(5); randint(5, dtype='i2'); randint(1, 9, (2, 2)); randint(0)"


@pytest.mark.parametrize(
    ("kind", "calls"), [("default_rng", FORMS + GENERATOR), ("RandomState", FORMS + LEGACY)], ids=["new", "legacy"]
)
def test_shapes_types_and_errors_are_numpys(kind, calls):
    def outcome(module, call):
        try:
            found = eval("rng." + call.strip(), {"rng": getattr(module.random, kind)(1), "np": module})
        except (ValueError, TypeError, OverflowError) as error:
            return call, type(error)
        return call, (found.shape, found.dtype) if isinstance(found, module.ndarray) else type(found)

    listed = [it for it in calls.replace("\n", ";").split(";") if it]
    assert [outcome(inp, it) for it in listed] == [outcome(np, it) for it in listed]


def test_every_name_is_there():
    assert sorted(inp.random.__all__) == sorted(np.random.__all__)
    for name, _ in inspect.getmembers(np.random.Generator):
        assert name.startswith("_") or hasattr(inp.random.Generator, name), name


def mixed_draws(rng):
    return [rng.random(), rng.normal(size=3).tolist(), rng.poisson(3), rng.random(30).tolist(), rng.bytes(2)]


def test_seeds_states_and_copies_repeat_a_stream():
    inp.random.seed(3)
    first, state = mixed_draws(inp.random), inp.random.get_state()
    second = mixed_draws(inp.random)
    inp.random.set_state(state)
    assert mixed_draws(inp.random) == second != first
    inp.random.seed(3)
    assert mixed_draws(inp.random) == first == mixed_draws(inp.random.RandomState(3))

    rng = inp.random.default_rng([1, 2**70])
    mixed_draws(rng)
    assert mixed_draws(pickle.loads(pickle.dumps(rng))) == mixed_draws(copy.deepcopy(rng)) == mixed_draws(rng)
    others = [*rng.spawn(2), *rng.spawn(1), inp.random.default_rng(), inp.random.default_rng()]
    streams = rng.bit_generator.jumped(), inp.random.Philox(key=2**96), inp.random.Philox(key=2**96, counter=1)
    assert len({it.random() for it in [*others, *map(inp.random.Generator, streams)]}) == 8
    assert_array_equal(inp.random.default_rng(7).random(99), ib.Generator(7).uniform(99, dtype=float))
    with pytest.raises(ValueError, match="negative"):
        inp.random.default_rng(-1)


def test_single_numbers_take_few_launches():
    rng, before = inp.random.default_rng(4), ib.stats().launches
    assert len({(rng.random(), rng.normal(i), rng.integers(i + 1)) for i in range(4000)}) == 4000
    assert ib.stats().launches - before <= 12


def test_every_order_is_as_likely():
    rng, things = inp.random.default_rng(5), [0, 1, 2]
    orders = collections.Counter(tuple(rng.permutation(3).tolist()) for _ in range(1200))
    assert len(orders) == 6 and stats.chisquare(list(orders.values())).pvalue > 1e-4
    rows = inp.arange(60).reshape(30, 2)
    rng.shuffle(rows[1:])
    rng.shuffle(things)
    assert rows[0, 0] == 0 and sorted(rows.tolist()) == np.arange(60).reshape(30, 2).tolist() != rows.tolist()
    assert sorted(things) == [0, 1, 2]


def test_bounds_that_are_arrays_are_reached_and_kept():
    found = np.asarray(inp.random.default_rng(6).integers([-128, 5, 125], [-126, 5, 127], (200, 3), "i1", True))
    assert [found.min(0).tolist(), found.max(0).tolist()] == [[-128, 5, 125], [-126, 5, 127]]


def test_a_singular_covariance_is_kept():
    cov = np.array([[1.0, 2], [2, 4]])
    np.testing.assert_allclose(
        np.cov(np.asarray(inp.random.default_rng(7).multivariate_normal([0, 9], cov, 9000)).T), cov, 0.06
    )


def test_a_batch_cannot_share_a_number_from_a_pool():
    rng = inp.random.default_rng(8)
    rng.random()
    with pytest.raises(ValueError, match="same numbers"):
        ib.vmap(lambda x: x + rng.random())(inp.ones(2))
