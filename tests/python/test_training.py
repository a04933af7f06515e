"""Layers and optimisers against their formulas, checkpoints, and the training example."""

from pathlib import Path

import isobit as ib
import numpy as np
import pytest
import scipy.special
from isobit import nn
from samples import drawn, near, same


def test_softmax_and_cross_entropy_are_stable():
    x = drawn((3, 5)) * 300 + 1e4
    x[0, 1] = -np.inf
    expected = scipy.special.log_softmax(x.astype(np.float64), 1)
    near(nn.softmax(ib.asarray(x)), np.exp(expected), np.float32, 2)
    given, losses = (ib.asarray(x), ib.asarray([4, 0, 2])), -expected[[0, 1, 2], [4, 0, 2]]
    each = nn.cross_entropy(*given, reduction="none")
    near(each, losses, np.float32, 2)
    assert ib.digest(nn.cross_entropy(*given)) == ib.digest(ib.mean(each))
    assert ib.digest(nn.cross_entropy(*given, reduction="sum")) == ib.digest(ib.sum(each))
    for label in (5, -1):
        with pytest.raises(IndexError, match="out of range"):
            nn.cross_entropy(ib.asarray(x), ib.asarray([0, label, 0])).tolist()


def test_norms():
    x, weight, bias = drawn((4, 3, 5)) + 100, drawn(3, seed=1), drawn(3, seed=2)
    exact = x.astype(np.float64)
    near(
        nn.layer_norm(ib.asarray(x)),
        (exact - exact.mean(2, keepdims=True)) / np.sqrt(exact.var(2, keepdims=True) + 1e-5),
        np.float32,
        256,
    )
    y, mean, var = nn.batch_norm(
        ib.asarray(x), ib.zeros(3), ib.ones(3), ib.asarray(weight), ib.asarray(bias), training=True
    )
    offsets = exact - exact.mean((0, 2), keepdims=True)
    near(
        y, offsets / np.sqrt(exact.var((0, 2), keepdims=True) + 1e-5) * weight[:, None] + bias[:, None], np.float32, 256
    )
    near(mean, 0.1 * exact.mean((0, 2)), np.float32, 4)
    near(var, 0.9 + 0.1 * exact.var((0, 2), ddof=1), np.float32, 4)
    near(
        nn.batch_norm(ib.asarray(x[..., 0]), mean, var, layout="nhwc").output,
        (exact[..., 0] - np.asarray(mean)) / np.sqrt(np.asarray(var) + 1e-5),
        np.float32,
        4,
    )


def test_attention_masks():
    q, k, v = (drawn((2, 3, 4), np.float64, seed) for seed in range(3))
    mask = np.array([[False, True, True], [True, True, True], [False, True, True]])
    weights = np.exp(q @ k.mT / 2) * (mask & np.tri(3, dtype=bool))
    expected = weights @ v / np.maximum(weights.sum(2, keepdims=True), 1e-300)
    near(
        nn.scaled_dot_product_attention(*map(ib.asarray, (q, k, v)), attn_mask=ib.asarray(mask), is_causal=True),
        expected,
        np.float64,
        8,
    )


def test_dropout_keeps_the_mean():
    y = np.asarray(nn.dropout(ib.ones(40000), p=0.75, generator=ib.Generator(1)))
    assert set(y) == {0, 4}
    assert abs(y.mean() - 1) < 0.03


@pytest.mark.parametrize("kind", ["plain", "momentum", "nesterov", "adamw"])
def test_optimizers_follow_their_formulas(kind):
    momentum = 0 if kind == "plain" else 0.9
    optimizer = (
        nn.AdamW(weight_decay=0.1)
        if kind == "adamw"
        else nn.SGD(momentum=momentum, weight_decay=0.1, nesterov=kind == "nesterov")
    )
    x, mean, square = drawn(5, np.float64), 0, 0
    parameters = {"x": ib.asarray(x)}
    state = optimizer.init(parameters)
    for step in range(1, 4):
        g = drawn(5, np.float64, step)
        parameters, state = optimizer.step(parameters, {"x": ib.asarray(g)}, state, 0.05)
        if kind == "adamw":
            mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
            x = x * (1 - 0.005) - 0.05 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        else:
            mean = momentum * mean + g + 0.1 * x
            x = x - 0.05 * (g + 0.1 * x + momentum * mean if kind == "nesterov" else mean)
    near(parameters["x"], x, np.float64, 64)
    with pytest.raises(ValueError, match='"x" is missing from the gradients'):
        optimizer.step(parameters, {"y": parameters["x"]}, state, 0.05)


def test_checkpoints_keep_their_groups_and_format_one_opens(tmp_path):
    path = tmp_path / "checkpoint"
    nn.save_checkpoint(path, {"model": {"a/b": ib.arange(2)}, "optimizer": {}})
    assert ib.load_safetensors_metadata(path) == {
        "isobit.checkpoint": "1",
        "isobit.group/model": "",
        "isobit.group/optimizer": "",
    }
    assert list(ib.load_safetensors(path)) == ["model/a/b"]
    loaded = nn.load_checkpoint(path)
    assert (loaded["model"]["a/b"].tolist(), loaded["optimizer"]) == ([0, 1], {})
    ib.save_safetensors(path, {})
    with pytest.raises(OSError, match="no checkpoint"):
        nn.load_checkpoint(path)


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    module = __import__("fashion_mnist")
    monkeypatch.setattr(module, "BATCH", 4)
    return module


def trained(example, state, end, report=lambda *_: None):
    images, labels = drawn((12, 28, 28), np.uint8), np.arange(12, dtype=np.uint8) % 10
    return example.train(state, ib.asarray(images), ib.asarray(labels), end, report)


@pytest.mark.counts_kernels
def test_the_example_learns_in_flat_memory_and_resumes_to_the_bit(example, tmp_path):
    seen = []

    def report(number, state, loss):
        seen.append((float(loss), ib.stats().compiles + ib.stats().disk_hits, ib.stats().bytes_in_use))
        if number == 7:
            nn.save_checkpoint(tmp_path / "seventh", state)

    unbroken = trained(example, example.initial_state(), 60, report)
    losses, kernels, memory = zip(*seen, strict=True)
    assert np.mean(losses[-6:]) < losses[0] / 4
    assert kernels[10] == kernels[-1]
    assert max(memory[8:]) - min(memory[8:]) < 4096
    resumed = trained(example, nn.load_checkpoint(tmp_path / "seventh"), 60)
    for group, arrays in unbroken.items():
        for name, x in arrays.items():
            same(resumed[group][name], np.asarray(x))


def test_reproducible_training_gives_the_same_weights_everywhere(example, on_device):
    with ib.numerics("reproducible"):
        own = trained(example, example.initial_state(), 2)["parameters"]
        ib.set_default_device("interp" if on_device == "cpu" else "cpu")
        for name, x in trained(example, example.initial_state(), 2)["parameters"].items():
            same(own[name], np.asarray(x))


def test_a_transformer_block_has_pytorchs_gradients():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0, "gelu", batch_first=True, norm_first=True).double()
    x, target = drawn((2, 7, 768), np.float64), drawn((2, 7, 768), np.float64, 1)
    hidden = torch.nn.Transformer.generate_square_subsequent_mask(7, dtype=torch.float64)
    (block(torch.from_numpy(x), hidden) * torch.from_numpy(target)).sum().backward()

    def loss(p, x):
        def layer(function, name, given):
            return function(given, p[f"{name}weight"], p[f"{name}bias"])

        mixed = layer(nn.linear, "self_attn.in_proj_", layer(nn.layer_norm, "norm1.", x))
        heads = nn.scaled_dot_product_attention(
            *ib.permute_dims(ib.reshape(mixed, (2, 7, 3, 12, 64)), (2, 0, 3, 1, 4)), is_causal=True
        )
        x = x + layer(nn.linear, "self_attn.out_proj.", ib.reshape(ib.permute_dims(heads, (0, 2, 1, 3)), x.shape))
        x = x + layer(nn.linear, "linear2.", nn.gelu(layer(nn.linear, "linear1.", layer(nn.layer_norm, "norm2.", x))))
        return ib.sum(x * ib.asarray(target))

    gradients = ib.grad(loss)(
        {name: ib.asarray(it.detach().numpy()) for name, it in block.named_parameters()}, ib.asarray(x)
    )
    for name, parameter in block.named_parameters():
        near(gradients[name], parameter.grad.numpy(), np.float64, 64)


def test_a_captured_step_is_recorded_once():
    optimizer, calls = nn.AdamW(), []

    @ib.capture
    def step(parameters, state):
        calls.append(1)
        return optimizer.step(parameters, parameters, state, 1e-3)

    parameters = {"w": ib.ones(3), "b": ib.ones(())}
    state = optimizer.init(parameters)
    for _ in range(3):
        parameters, state = step(parameters, state)
    assert len(calls) == 1
