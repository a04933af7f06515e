"""Attention against NumPy, and its invariance."""

import contextlib

import isobit as ib
import numpy as np
import pytest
from isobit.nn import scaled_dot_product_attention as attend
from numpy.testing import assert_allclose
from samples import drawn, same


def reference(q, k, v, mask=True, offset=None):
    scores = q.astype(float) @ k.mT / np.sqrt(q.shape[-1])
    scores = np.where(mask, scores, -np.inf) if np.asarray(mask).dtype == bool else scores + mask
    if offset is not None:
        last = np.arange(q.shape[-2])[:, None] + np.asarray(offset)[..., None, None]
        scores = np.where(np.arange(k.shape[-2]) <= last, scores, -np.inf)
    weights = np.exp(scores)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def inputs(queries, keys, width=24, dtype=np.float32):
    shapes = (2, queries, width), (2, keys, width), (2, keys, 13)
    return [drawn(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def arrays(*given, dtype=None):
    return [ib.asarray(x, dtype=dtype) for x in given]


@pytest.fixture(params=["float32", "hopper"])
def dtype(request, on_device):
    """float32, or bfloat16 on tensor cores wherever those or their imitation are."""
    device = ib.default_device()
    has_hopper = device.tensor_cores == "Hopper" or device.backend in ("cpu", "interp")
    with ib.numerics("hopper") if has_hopper else contextlib.nullcontext():
        yield ib.float32 if request.param == "float32" else ib.bfloat16


def floats(x):
    return np.asarray(ib.astype(x, ib.float32))


@pytest.mark.parametrize(("queries", "keys", "offset"), [(1, 300, 299), (70, 150, 40), (20, 9, -3)])
def test_masks_and_offsets(dtype, queries, keys, offset):
    given = arrays(*inputs(queries, keys), dtype=dtype)
    tolerance = 2e-6 if dtype == ib.float32 else 2e-2
    bias = drawn((2, 1, keys), seed=5)
    for mask in drawn((queries, keys), seed=4) > -0.5, np.where(bias < -1, -np.inf, bias):
        found = attend(*given, ib.asarray(mask), is_causal=True, causal_offset=offset)
        assert found.dtype == dtype
        assert_allclose(floats(found), reference(*map(floats, given), mask, offset), atol=tolerance)


def test_a_token_is_the_same_in_a_whole_pass_in_chunks_and_from_a_cache(dtype):
    q, k, v = arrays(*inputs(300, 300), dtype=dtype)
    whole = floats(attend(q, k, v, is_causal=True))
    chunk = attend(q[:, 100:170], k[:, :170], v[:, :170], is_causal=True, causal_offset=100)
    same(floats(chunk), whole[:, 100:170])
    for token in 0, 128, 299:
        same(floats(attend(q[1, token : token + 1], k[1, : token + 1], v[1, : token + 1])), whole[1, token : token + 1])
    # A cache of a fixed size, whose free part holds anything, and whose rows have come differently far.
    lengths = np.array([5, 200])
    free = ib.asarray(np.arange(300)[:, None] > lengths[:, None, None])
    cache = ib.where(free, ib.nan, k), ib.where(free, ib.inf, v)
    latest = ib.stack([q[0, 5:6], q[1, 200:201]])
    expected = whole[[0, 1], lengths, None]
    same(floats(attend(latest, *cache, is_causal=True, causal_offset=ib.asarray(lengths))), expected)
    same(floats(attend(latest, *cache, ~free.mT)), expected)
    same(floats(attend(q, *cache, is_causal=True))[1, :201], whole[1, :201])


def test_a_value_that_is_seen_and_not_finite_spoils_its_own_column(dtype):
    q, k, v = inputs(40, 40)
    v[:, 7, 2] = np.inf
    spoilt = ~np.isfinite(floats(attend(*arrays(q, k, v, dtype=dtype), is_causal=True)))
    same(spoilt[0], (np.arange(40)[:, None] >= 7) & (np.arange(13) == 2))


def test_grouped_queries_share_their_keys():
    q, k, v = drawn((2, 6, 9, 8)), drawn((2, 2, 11, 8), seed=1), drawn((2, 2, 11, 5), seed=2)
    mask = drawn((6, 9, 11), seed=3)
    repeated = attend(*arrays(q, k.repeat(3, 1), v.repeat(3, 1), mask))
    same(attend(*arrays(q, k, v, mask), enable_gqa=True), np.asarray(repeated))


def test_wide_heads_and_float64():
    given = inputs(300, 70, 300, np.float64)
    assert_allclose(attend(*arrays(*given), is_causal=True), reference(*given, offset=0), atol=1e-14)


@pytest.mark.parametrize("mask_shape", [(300, 310), (2, 1, 310)])
def test_gradients_over_several_chunks(mask_shape):
    q, k, v = inputs(300, 310, dtype=np.float64)
    given = [q, k[:1], v, drawn(mask_shape, np.float64, 3)]
    target = drawn((2, 300, 13), np.float64, 4)
    gradients = ib.grad(lambda x: ib.sum(attend(*x, is_causal=True, causal_offset=4) * ib.asarray(target)))(
        arrays(*given)
    )
    for i, gradient in enumerate(gradients):
        way = drawn(given[i].shape, np.float64, 5 + i)
        ends = [np.sum(reference(*given[:i], given[i] + s * way, *given[i + 1 :], 4) * target) for s in (1e-6, -1e-6)]
        assert_allclose(np.sum(np.asarray(gradient) * way), (ends[0] - ends[1]) / 2e-6, 1e-6)


def test_hidden_keys_spoil_no_gradient():
    q, k, v = inputs(9, 20)
    slopes = ib.grad(lambda x: ib.sum(attend(*x, ib.arange(x[1].shape[1]) < 12) ** 2))
    short = slopes(arrays(q, k[:, :12], v[:, :12]))
    k[:, 12:] = v[:, 12:] = np.nan
    for found, expected in zip(slopes(arrays(q, k, v)), short, strict=True):
        same(found, np.pad(expected, [(0, 0), (0, found.shape[1] - expected.shape[1]), (0, 0)]))


def test_padding_that_is_not_finite_spoils_no_derivative():
    x, mask = drawn((12, 8)), np.arange(12) < 9
    mask = ib.asarray(mask & mask[:, None])

    def derivatives(x):
        def f(x):
            return attend(x, x, x, mask)

        slopes = ib.grad(lambda x: ib.sum(f(x) ** 2))
        return slopes(x), ib.jvp(f, (x,), (ib.ones_like(x),))[1], ib.grad(lambda x: ib.sum(slopes(x) ** 2))(x)

    x[9:] = 0
    clean = derivatives(ib.asarray(x))
    x[9:] = [[np.nan], [np.inf], [-np.inf]]
    for found, expected in zip(derivatives(ib.asarray(x)), clean, strict=True):
        same(found, np.asarray(expected))


@pytest.mark.parametrize("spoilt", range(3))
def test_what_is_seen_and_not_finite_spoils_the_gradient(spoilt):
    given = inputs(5, 5)
    given[spoilt][0, 2, 3] = np.nan
    slopes = np.asarray(ib.grad(lambda x: ib.sum(attend(*x)))(arrays(*given))[0])
    assert np.isnan(slopes[0, 2]).all()
    assert np.isfinite(slopes[1]).all()


def test_a_cache_of_16_bits_is_read_as_it_is():
    q, k = (ib.astype(ib.Generator(1).normal((4, n, 64), device="cpu"), ib.float16) for n in (1, 4096))
    ib.eval(q, k)
    ib.reset_peak_bytes()
    before = ib.stats().bytes_in_use
    found = floats(attend(q, k, k))
    assert ib.stats().peak_bytes - before < k.nbytes / 4
    same(found, floats(ib.astype(attend(*(ib.astype(x, ib.float32) for x in (q, k, k))), ib.float16)))


@pytest.mark.parametrize("wrap", [lambda f: f, ib.capture])
def test_memory_grows_with_the_length_and_not_its_square(wrap):
    def peak(length):
        x = ib.Generator(1).normal((length, 32), device="cpu")
        ib.eval(x)
        ib.reset_peak_bytes()
        before = ib.stats().bytes_in_use
        ib.eval(wrap(ib.grad(lambda x: ib.sum(attend(x, x, x, is_causal=True) ** 2)))(x))
        return ib.stats().peak_bytes - before

    assert peak(8192) < 2.5 * peak(4096)
    assert peak(8192) < 8192 * 8192 * 4 / 3


def test_a_captured_step_takes_its_offset_as_an_array():
    q, k, v = inputs(1, 100)
    step = ib.capture(lambda q, k, v, offset: attend(q, k, v, is_causal=True, causal_offset=offset))
    for offset in 0, 70, 10**9, -5:
        assert_allclose(step(*arrays(q, k, v, offset)), reference(q, k, v, offset=offset), atol=2e-6)


def test_mistakes_are_named():
    x = ib.ones((4, 5, 8))
    with pytest.raises(ValueError, match=r"attn_mask \(5, 4\) does not fit 5 queries and 5 keys"):
        attend(x, x, x, ib.ones((5, 4)))
    with pytest.raises(ValueError, match="causal_offset needs is_causal"):
        attend(x, x, x, causal_offset=2)
    with pytest.raises(TypeError, match="causal_offset must be an integer"):
        attend(x, x, x, is_causal=True, causal_offset=ib.ones(()))
    with pytest.raises(ValueError, match=r"give it the shape \(batch, 1\)"):
        attend(x[None], x, x, is_causal=True, causal_offset=ib.arange(4))
    with pytest.raises(ValueError, match="divides that of the queries"):
        attend(x, x[:3], x[:3], enable_gqa=True)
    same(attend(x, x[:, :0], x[:, :0]), np.zeros((4, 5, 8), np.float32))
