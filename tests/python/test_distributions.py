"""The samplers are held to SciPy's distribution functions, and every device to the interpreter's bits."""

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

COUNT = 100_000

REALS = [
    ("exponential", (), stats.expon()),
    ("laplace", (), stats.laplace()),
    ("logistic", (), stats.logistic()),
    ("gumbel", (), stats.gumbel_r()),
    ("cauchy", (), stats.cauchy()),
    ("rayleigh", (), stats.rayleigh()),
    ("weibull", (1.7,), stats.weibull_min(1.7)),
    ("pareto", (2.5,), stats.lomax(2.5)),
    ("power", (0.6,), stats.powerlaw(0.6)),
    ("triangular", (0.3,), stats.triang(0.3)),
    *[("gamma", (a,), stats.gamma(a)) for a in (0.05, 0.999, 1, 4.5, 1e12)],
    *[("beta", ab, stats.beta(*ab)) for ab in ((0.02, 0.5), (2, 300))],
    ("chisquare", (3,), stats.chi2(3)),
    ("noncentral_chisquare", (0.5, 40), stats.ncx2(0.5, 40)),
    ("student_t", (2.5,), stats.t(2.5)),
    ("student_t", (np.inf,), stats.norm()),
    ("f", (3, 7), stats.f(3, 7)),
    *[("vonmises", (k,), stats.vonmises(k)) for k in (1e-9, 0.7, 30)],
    ("vonmises", (1e14,), stats.norm(0, 1e-7)),
    ("wald", (2, 3), stats.invgauss(2 / 3, scale=3)),
]
COUNTS = [
    *[("poisson", (lam,), stats.poisson(lam)) for lam in (0.1, 15.9, 16, 700.5)],
    ("poisson", (1e18,), stats.norm(1e18, 1e9)),
    *[("binomial", it, stats.binom(*it)) for it in ((1, 0.3), (31, 0.5), (33, 0.5), (900, 0.93), (10**12, 3e-12))],
    ("negative_binomial", (2.5, 0.1), stats.nbinom(2.5, 0.1)),
    ("geometric", (0.2,), stats.geom(0.2)),
    *[
        ("hypergeometric", (good, bad, drawn), stats.hypergeom(good + bad, good, drawn))
        for good, bad, drawn in ((1, 1, 1), (3, 90, 5), (9, 4, 11), (700, 300, 400))
    ],
    ("logseries", (0.9,), stats.logser(0.9)),
    ("zipf", (2.5,), stats.zipf(2.5)),
]


@pytest.mark.parametrize(("name", "parameters", "law"), REALS + COUNTS, ids=lambda it: str(it)[:24].partition("<")[0])
def test_draws_follow_their_law(name, parameters, law):
    is_count = name in [it[0] for it in COUNTS]
    drawn = np.asarray(getattr(ib.Generator(1), name)(*parameters, COUNT, dtype="int64" if is_count else "float64"))
    cuts = np.unique(law.ppf([1e-3, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999]))
    expected = np.diff([0, *law.cdf(cuts), 1]) * COUNT
    found = np.bincount(np.searchsorted(cuts, drawn), minlength=len(expected))
    assert not found[expected < 1e-6].any()
    assert stats.chisquare(found[expected > 1e-6], expected[expected > 1e-6]).pvalue > 1e-4


def test_vectors_have_their_moments():
    generator, p = ib.Generator(2), np.array([0.1, 0.0, 0.5, 0.15, 0.25])
    factor, colors, alpha = np.array([[2.0, 0], [-1, 0.5]]), np.array([5, 30, 12]), np.array([1e-3, 2, 0.5])
    for drawn, law, total in [
        (generator.multinomial(50, ib.asarray(p * 3), 20_000), stats.multinomial(50, p), 50),
        (
            generator.multivariate_hypergeometric(ib.asarray(colors), 9, 20_000),
            stats.multivariate_hypergeom(colors, 9),
            9,
        ),
        (generator.dirichlet(ib.asarray(alpha), 20_000, dtype="float64"), stats.dirichlet(alpha), 1),
    ]:
        x = np.asarray(drawn)
        assert_allclose(x.sum(1), total)
        assert_allclose(x.mean(0), law.mean(), atol=0.03 * x.std(0).max())
        assert_allclose(np.cov(x.T), law.cov(), atol=0.05 * x.var(0).max())
    x = np.asarray(generator.multivariate_normal(ib.asarray([1, 7]), ib.asarray(factor), 20_000))
    assert_allclose([x.mean(0), *np.cov(x.T)], [[1, 7], *factor @ factor.T], atol=0.12)


def test_each_device_draws_the_same_bits(device):
    def draws(where):
        generator, sizes = ib.Generator(3), ib.asarray(np.geomspace(0.01, 1e6, 150), device=where)
        return [generator.gamma(sizes, dtype="float64"), generator.binomial(sizes, 0.3), generator.poisson(sizes)]

    assert ib.digest(draws(device)) == ib.digest(draws("interp"))


def test_parameters_at_their_ends(on_interpreter):
    generator = ib.Generator(4)
    assert generator.binomial(ib.asarray([0, 7, 7]), ib.asarray([0.5, 0, 1])).tolist() == [0, 0, 7]
    assert generator.hypergeometric(
        ib.asarray([0, 4, 4, 0]), ib.asarray([3, 0, 2, 0]), ib.asarray([2, 2, 6, 0])
    ).tolist() == [0, 2, 4, 0]
    assert generator.gamma(ib.asarray([0, np.inf])).tolist() == [0, np.inf]
    assert (generator.poisson(0).item(), generator.geometric(1).item(), generator.logseries(0).item()) == (0, 1, 1)
    assert generator.zipf(1 + 1e-9, 50).min() >= 1 and generator.zipf(np.inf).item() == 1
    assert_array_equal(
        np.unique(generator.discrete_uniform(ib.asarray([0, 2]), (99, 2)), axis=0), [[0, 0], [0, 1], [0, 2]]
    )
    assert generator.gamma(ib.ones((0, 3))).shape == (0, 3)


def test_a_key_can_be_batched(on_interpreter):
    children = ib.Generator(5).split(3)
    batched = ib.vmap(lambda key: ib.Generator(key).poisson(20.0, 4))(ib.stack([it.key() for it in children]))
    assert batched.tolist() == [it.poisson(20.0, 4).tolist() for it in children]


def test_bad_parameters_are_refused(on_interpreter):
    generator = ib.Generator(6)
    for message, call in [
        ("gamma: a is -1, but must be at least 0", lambda: generator.gamma(-1)),
        ("lam is nan", lambda: generator.poisson(np.nan)),
        ("binomial: p must be from 0 to 1", lambda: generator.binomial(99, ib.asarray([0.5, np.nan, 2])).tolist()),
        ("at most ngood", lambda: generator.hypergeometric(1, 1, 3).item()),
        (r"\(2,\) does not broadcast to \(3,\)", lambda: generator.gamma(ib.ones(2), 3)),
        ("last axis", lambda: generator.dirichlet(ib.ones(()))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="draws integers"):
        generator.poisson(1, dtype=float)
