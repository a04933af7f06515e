"""Norms, losses and convolutions along other axes, against NumPy and SciPy in float64."""

import itertools
import pickle

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from isobit import nn
from numpy.testing import assert_allclose, assert_array_equal
from samples import drawn
from scipy import special

X = drawn((3, 6, 8), np.float64, 1)


def close(found, expected, tolerance=1e-12):
    assert_allclose(np.asarray(found), expected, tolerance, tolerance, strict=True)


def scattered(x, w, stride, padding, output_padding, dilation, groups):
    """A transposed convolution by its definition: each element adds its window to the result."""
    rank = x.ndim - 2
    whole = [
        (n - 1) * s + (k - 1) * d + 1 for n, s, k, d in zip(x.shape[2:], stride, w.shape[2:], dilation, strict=True)
    ]
    y = np.zeros((len(x), groups, w.shape[1], *np.add(whole, output_padding)))
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    for tap in np.ndindex(w.shape[3:]):
        place = (slice(t * d, t * d + n * s, s) for t, d, n, s in zip(tap, dilation, x.shape[3:], stride, strict=True))
        y[:, :, :, *place] += np.einsum("ngc...,gco->ngo...", x, w[..., *tap])
    y = y.reshape(len(x), -1, *y.shape[3:])
    return y[:, :, *(slice(padding[i], y.shape[2 + i] - padding[rank + i]) for i in range(rank))]


def geometry(seed):
    random = np.random.default_rng(seed)
    rank, groups = 1 + seed % 3, 1 + seed // 3 % 2

    def each(low, high, count=rank):
        return random.integers(low, high, count).tolist()

    options = {"stride": each(1, 5), "padding": each(0, 2, 2 * rank), "dilation": each(1, 4), "groups": groups}
    x, w = drawn((2, 2 * groups, *each(3, 6)), np.float64, seed), drawn((2 * groups, 3, *each(1, 6)), np.float64, 99)
    return rank, x, w, options, each(0, 3)


@pytest.mark.parametrize("seed", range(60))
def test_a_transposed_convolution_adds_each_elements_window(seed, on_interpreter):
    rank, x, w, options, extra = geometry(seed)
    transposed = getattr(nn, f"conv_transpose{rank}d")
    bias = drawn((3 * options["groups"],), np.float64, 5)
    expected = np.moveaxis(np.moveaxis(scattered(x, w, output_padding=extra, **options), 1, -1) + bias, -1, 1)
    arrays = [ib.asarray(it) for it in (x, w, bias)]
    close(transposed(*arrays, output_padding=extra, **options), expected)
    last = transposed(ib.moveaxis(arrays[0], 1, -1), *arrays[1:], output_padding=extra, layout="nhwc", **options)
    close(last, np.moveaxis(expected, 1, -1))


@pytest.mark.parametrize("seed", range(18))
def test_a_convolution_is_the_transpose_of_that(seed, on_interpreter):
    rank, x, w, options, _ = geometry(seed)
    spread = scattered(x, w, output_padding=[0] * rank, **options)
    images = drawn(spread.shape, np.float64, 7)
    y = getattr(nn, f"conv{rank}d")(ib.asarray(images), ib.asarray(w), **options)
    assert y.shape == x.shape
    close(np.vdot(np.asarray(y), x), np.vdot(images, spread), 1e-10)


def test_a_transposed_convolution_multiplies_no_stuffed_zeros(on_device):
    weights = np.array([[[1, np.inf, 2]]], np.float32)
    y = nn.conv_transpose1d(ib.asarray([[[1.0, 2, 3]]]), ib.asarray(weights), stride=2, padding=1)
    assert y.tolist() == [[[np.inf, 4, np.inf, 7, np.inf]]]


def test_the_rules_of_the_layers(on_interpreter):
    volume, kernel = drawn((1, 2, 3, 4, 3), np.float64, 2), drawn((2, 2, 2, 3, 2), np.float64, 3)
    labels = ib.asarray(np.arange(18).reshape(3, 6) % 8)
    for function, *arguments in [
        (lambda x, w: nn.conv1d(x, w, stride=2, padding="same"), X, X[:2, :, :3]),
        (lambda x, w: nn.conv3d(x, w, stride=(2, 1, 1), padding=1), volume, kernel),
        (lambda x, w: nn.conv_transpose1d(x, w, stride=3, dilation=2), X[:, :3], X[:, :2, :4]),
        (lambda x, w: nn.conv_transpose3d(x, w, stride=2), volume, kernel),
        (lambda x: nn.gelu(x, approximate="tanh"), X),
        (nn.rms_norm, X, X[0, 0]),
        (lambda x, w, b: nn.group_norm(x, 2, w, b), X, X[0, :, 0], X[1, :, 0]),
        (lambda x: nn.rotary_embedding(x, ib.arange(6)), X),
        (lambda x: ib.logsumexp(8 * x, axis=(0, 2)), X),
        (nn.cross_entropy, X, special.softmax(X[::-1], -1)),
        (lambda x: nn.cross_entropy(x, labels, ignore_index=3, label_smoothing=0.1), X),
    ]:
        check_gradient(function, *arguments, order=2, tolerance=1e-5)
        check_batch(function, *arguments)


def test_activations_and_norms(on_device):
    x, weight = ib.asarray(X), X[0, 0]
    close(nn.gelu(x, approximate="tanh"), X * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3))) / 2)
    close(nn.rms_norm(x, ib.asarray(weight), eps=0.5), X / np.sqrt(np.mean(X**2, -1, keepdims=True) + 0.5) * weight)
    groups = X.reshape(3, 2, -1)
    expected = ((groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)).reshape(
        X.shape
    )
    close(nn.group_norm(x, 2, x[0, :, 0]), expected * X[0, :, :1])
    assert ib.digest(nn.group_norm(x.mT, 2, layout="nhwc").mT) == ib.digest(nn.group_norm(x, 2))


def test_they_keep_their_digits_at_the_ends_of_the_range(on_interpreter):
    for size in (1e-30, 1e30):
        close(nn.rms_norm(ib.asarray([3 * size, -3 * size]), eps=0), np.float32([1, -1]), 1e-6)
    slopes = ib.grad(lambda x: ib.sum(nn.gelu(x, approximate="tanh")))(ib.asarray([-1e30, 1e30]))
    assert slopes.tolist() == [0, 1]
    rows = np.float32([[0, -30], [1e30, 1e30], [-np.inf, -np.inf], [np.inf, 1], [np.nan, 1], [-np.inf, 2]])
    assert_allclose(ib.logsumexp(ib.asarray(rows), axis=1), [np.exp(-30), 1e30, -np.inf, np.inf, np.nan, 2], 1e-6)
    assert ib.logsumexp(ib.zeros((2, 0)), axis=1).tolist() == [-np.inf] * 2
    close(ib.logsumexp(ib.asarray(X), axis=(0, 1), keepdims=True), special.logsumexp(X, (0, 1), keepdims=True))


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_turns_pairs(interleaved, on_device):
    def expected(frequencies):
        count, y = len(frequencies), X.copy()
        first, second = (
            (np.s_[0 : 2 * count : 2], np.s_[1 : 2 * count : 2])
            if interleaved
            else (np.s_[:count], np.s_[count : 2 * count])
        )
        turned = (X[..., first] + 1j * X[..., second]) * np.exp(1j * np.outer(np.arange(5, 11), frequencies))
        y[..., first], y[..., second] = turned.real, turned.imag
        return y

    x, positions = ib.asarray(X), ib.arange(5, 11)
    close(nn.rotary_embedding(x, positions, base=100, interleaved=interleaved), expected(100 ** (-np.arange(4) / 4)))
    close(
        nn.rotary_embedding(x[:, 2], 7, base=100, interleaved=interleaved), expected(100 ** (-np.arange(4) / 4))[:, 2]
    )
    own = np.array([0.5, 0.1])
    close(nn.rotary_embedding(x, positions, frequencies=ib.asarray(own), interleaved=interleaved), expected(own))


def test_ignored_and_soft_labels(on_device):
    logits, labels = X[0].copy(), np.array([1, -100, 7, 0, -100, 2])
    logits[1] = np.nan
    kept = labels >= 0
    loss, slopes = ib.value_and_grad(lambda x: nn.cross_entropy(x, ib.asarray(labels), ignore_index=-100))(
        ib.asarray(logits)
    )
    close(loss, -special.log_softmax(logits[kept], -1)[range(4), labels[kept]].mean())
    assert not np.asarray(slopes)[~kept].any()
    close(np.asarray(slopes)[kept], (special.softmax(logits[kept], -1) - np.eye(8)[labels[kept]]) / 4)
    hot = nn.one_hot(ib.asarray(labels[kept]), 8, dtype=ib.float64)
    assert_array_equal(hot, np.eye(8)[labels[kept]], strict=True)
    logits[:, 3] = -np.inf
    close(*(np.asarray(nn.cross_entropy(ib.asarray(logits[kept]), it)) for it in (hot, ib.asarray(labels[kept]))))


@pytest.mark.parametrize(("transposed", "columns"), list(itertools.product([False, True], [8, 67])))
def test_a_16_bit_linear_has_the_gradients_of_its_product(transposed, columns):
    shapes = (2, 3, 24), (columns, 24), (columns,), (2, 3, columns)
    x, w, bias, g = (ib.astype(ib.asarray(drawn(it, np.float32, 4), device="cpu"), ib.bfloat16) for it in shapes)
    with ib.numerics("hopper"):
        found = ib.vjp(nn.linear, x, ib.copy(w.T).T if transposed else w, bias)[1](g)
        expected = g @ w, ib.reshape(g, (6, -1)).T @ ib.reshape(x, (6, -1)), ib.sum(g, axis=(0, 1))
        assert ib.digest(found) == ib.digest(expected)
        both = ib.vmap(nn.linear)(ib.stack([x, x]), ib.stack([-w, w]), ib.stack([-bias, bias]))
        assert ib.digest(both[1]) == ib.digest(nn.linear(x, w, bias))


def test_clipping_by_the_global_norm(on_device):
    gradients = {"a": [ib.asarray([3e30, 0])], "b": ib.asarray([4e30], dtype=ib.float32), "frozen": None}
    clipped, norm = nn.clip_grad_norm(gradients, 10)
    close(norm, np.float32(5e30), 1e-6)
    close(ib.concat([clipped["a"][0], clipped["b"]]), np.float32([6, 0, 8]), 1e-6)
    assert clipped["frozen"] is None
    assert ib.digest(nn.clip_grad_norm(clipped, 11)[0]) == ib.digest(clipped)
    small = [ib.asarray([3e-8, 4e-8])]
    assert ib.digest(nn.clip_grad_norm(small, 1e-7)[0]) == ib.digest(small)


@pytest.mark.parametrize("kind", [nn.SGD, nn.AdamW])
def test_frozen_parameters_stay_and_have_no_state(kind, on_interpreter):
    parameters = {"body": {"w": ib.ones(2), "count": ib.asarray(3)}, "body2": ib.ones(2)}
    optimizer = pickle.loads(pickle.dumps(kind(weight_decay=0.5, frozen=["body"])))
    state = optimizer.init(parameters)
    assert not any("body." in key for key in state)
    alone = kind(weight_decay=0.5).step({"body2": ib.ones(2)}, {"body2": ib.ones(2)}, state, 0.1)[0]
    for gradients in ({"body2": ib.ones(2)}, {"body": {"w": ib.ones(2)}, "body2": ib.ones(2)}):
        assert ib.digest(optimizer.step(parameters, gradients, state, 0.1)[0]) == ib.digest(parameters | alone)
    with pytest.raises(ValueError, match='"bod" is to be frozen'):
        kind(frozen=["bod"]).init(parameters)


def test_plain_numbers_in_a_checkpoint(tmp_path):
    nn.save_checkpoint(tmp_path / "run", {"step": 2**70, "best": {"loss": np.float32(0.5), "epoch": np.int64(3)}})
    assert nn.load_checkpoint(tmp_path / "run") == {"step": 2**70, "best": {"loss": 0.5, "epoch": 3}}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: nn.conv1d(x, x[0]), ValueError, "conv1d: .* must each have 3 axes"),
        (lambda x: nn.conv1d(x, x[:, :2]), ValueError, "6 channels in a group"),
        (lambda x: nn.conv1d(x, x, dilation=2), ValueError, "spans 15"),
        (lambda x: nn.conv1d(x, x, stride=(1, 1)), ValueError, "the stride has 2 numbers"),
        (lambda x: nn.conv1d(x, x, x[0, 0]), ValueError, r"must be \(3,\)"),
        (lambda x: nn.conv_transpose1d(x[:, :3], x, padding=8), ValueError, "would be -1"),
        (lambda x: nn.group_norm(x, 4), ValueError, "4 groups"),
        (lambda x: nn.rotary_embedding(x[..., :7], ib.arange(6)), ValueError, "must be even"),
        (lambda x: nn.rotary_embedding(x, ib.arange(5)), ValueError, "does not broadcast"),
        (lambda x: nn.cross_entropy(x, x[..., 0]), ValueError, "give integers"),
        (lambda x: nn.one_hot(ib.asarray([-1]), 3).tolist(), IndexError, "-1"),
    ],
)
def test_wrong_calls(call, error, words, on_interpreter):
    with pytest.raises(error, match=words):
        call(ib.asarray(X))


def test_a_masked_row_that_nothing_reads_has_no_gradient(on_interpreter):
    x, labels = ib.asarray([[-np.inf, -np.inf], [0, 1]]), ib.asarray([-100, 1])
    for function in (
        lambda x: ib.sum(ib.where(ib.isnan(y := nn.softmax(x)), 0, y) ** 2),
        lambda x: nn.log_softmax(x)[1, 0],
        lambda x: ib.logsumexp(x, axis=1)[1],
        lambda x: nn.cross_entropy(x, labels, ignore_index=-100, label_smoothing=0.1),
    ):
        slopes = ib.grad(function)(x).tolist()
        assert slopes[0] == [0, 0] and abs(slopes[1][0]) > 0.1
    assert np.isnan(ib.grad(lambda x: nn.softmax(x)[0, 0])(x)[0]).all()


def test_a_norm_is_stored_before_a_reshape_that_would_divide(on_interpreter):
    x = ib.asarray(drawn((2, 6, 10, 10), np.float32, 1))
    assert ib.explain(nn.group_norm(x, 2)).startswith("1 launch")
