"""The GPT-2 example and its compressor, on a small model with random weights."""

import importlib
import json
from pathlib import Path

import isobit as ib
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy import special

TOKENS = np.random.default_rng(1).integers(0, 97, 85).tolist()


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("gpt2"), importlib.import_module("compress")


@pytest.fixture
def folder(tmp_path):
    config = {"model_type": "gpt2", "n_positions": 70, "n_head": 2, "n_embd": 24, "n_layer": 2}
    (tmp_path / "config.json").write_text(json.dumps(config | {"bos_token_id": 96, "layer_norm_epsilon": 1e-5}))
    layers = {"ln_1": (24,), "ln_2": (24,), "attn.c_attn": (24, 72), "attn.c_proj": (24, 24)}
    layers |= {"mlp.c_fc": (24, 96), "mlp.c_proj": (96, 24)}
    shapes = {f"h.{n}.{name}": shape for n in range(2) for name, shape in layers.items()} | {"ln_f": (24,)}
    shapes = {f"{it}.weight": shape for it, shape in shapes.items()} | {
        f"{it}.bias": s[-1:] for it, s in shapes.items()
    }
    shapes |= {"wte.weight": (97, 24), "wpe.weight": (70, 24)}
    random = np.random.default_rng(2)
    save_file(
        {f"transformer.{it}": random.standard_normal(s, np.float32) / 2 for it, s in shapes.items()},
        tmp_path / "model.safetensors",
    )
    return tmp_path


def reference(folder, tokens):
    w = {name[12:]: x.astype(np.float64) for name, x in load_file(folder / "model.safetensors").items()}

    def norm(x, name):
        return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-5)[:, None] * w[f"{name}.weight"] + w[f"{name}.bias"]

    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for h in ("h.0", "h.1"):
        q, k, v = dense(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn").reshape(-1, 3, 2, 12).transpose(1, 2, 0, 3)
        shares = special.softmax(np.where(np.tri(len(x)), q @ k.mT / np.sqrt(12), -np.inf), -1)
        x = x + dense(np.hstack(shares @ v), f"{h}.attn.c_proj")
        u = dense(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        x = x + dense(u * (1 + np.tanh(np.sqrt(2 / np.pi) * (u + 0.044715 * u**3))) / 2, f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def test_it_generates_the_likeliest_tokens(examples, folder):
    model = examples[0].GPT2(folder)
    made = examples[0].generate(model, TOKENS[:5], 65)
    expected = reference(folder, TOKENS[:5] + made)
    assert made == expected[4:-1].argmax(1).tolist()
    np.testing.assert_allclose(
        model.logits(ib.asarray(TOKENS[:5] + made), ib.asarray(0), model.new_cache()), expected, atol=1e-4
    )
    with pytest.raises(ValueError, match="takes 70 tokens"):
        examples[0].generate(model, TOKENS[:5], 66)


def test_a_file_from_any_device_is_read_token_by_token_on_the_cpu(examples, folder, on_device):
    gpt2, compress = examples
    data = compress.pack(gpt2.GPT2(folder), TOKENS)
    assert compress.unpack(gpt2.GPT2(folder), data) == TOKENS
    ib.set_default_device("cpu")
    assert compress.unpack(gpt2.GPT2(folder), data) == TOKENS


def test_a_damaged_file_is_refused(examples, folder):
    model, compress = examples[0].GPT2(folder), examples[1]
    data = compress.pack(model, TOKENS)
    assert compress.unpack(model, compress.pack(model, [])) == []
    for damaged in (data[:-1], data[:16], data + b"\0", data[:30] + bytes([data[30] ^ 1]) + data[31:]):
        with pytest.raises(ValueError, match="damaged"):
            compress.unpack(model, damaged)


def test_a_captured_step_checks_a_repeated_index_once(on_interpreter):
    def launches(count):
        @ib.capture
        def write(caches, position):
            for cache in caches:
                cache[:, position[None] + 1] = 2

        caches = [ib.zeros((3, 9000)) for _ in range(count)]
        write(caches, ib.asarray(1))
        ib.eval(caches)
        before = ib.stats().launches
        with pytest.raises(IndexError, match="9000"):
            write(caches, ib.asarray(8999))
        checking = ib.stats().launches - before
        assert [ib.sum(it).item() for it in caches] == [6] * count
        return checking

    assert launches(100) == launches(4)
