"""What takes arrays in nested tuples, lists and dicts."""

import collections

import isobit as ib
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("on_interpreter")
Layer = collections.namedtuple("Layer", "weight bias")


def model():
    return {"layers": [Layer(ib.ones(2) * i, None) for i in range(2)], "scale": ib.asarray(3.0), 7: (ib.ones(1),)}


def test_map_and_names():
    doubled = ib.tree.map(lambda a, b: a + b, model(), dict(reversed(model().items())))
    named = {path: x.tolist() for path, x in ib.tree.named(doubled).items()}
    assert named == {"layers.0.weight": [0, 0], "layers.1.weight": [2, 2], "scale": 6, "7.0": [2]}
    assert ib.digest(ib.tree.with_named(model(), ib.tree.named(doubled))) == ib.digest(doubled) != ib.digest(model())
    assert ib.tree.with_leaves(model(), ib.tree.leaves(doubled))["layers"][1].weight.tolist() == [2, 2]
    with pytest.raises(ValueError, match="nested alike"):
        ib.tree.map(ib.add, model(), {})
    with pytest.raises(ValueError, match=r"path 'a\.b'"):
        ib.tree.named({"a.b": ib.ones(1), "a": {"b": ib.ones(1)}})


def test_eval_reaches_every_array():
    tree = model()
    ib.eval(tree, None, [1])
    assert ib.explain(tree).startswith("0 launches")
    tree["self"] = tree
    with pytest.raises(RecursionError):
        ib.eval(tree)


@pytest.mark.parametrize("optimiser", [ib.nn.SGD(momentum=0.9), ib.nn.AdamW()])
def test_an_optimiser_steps_a_tree_as_it_does_its_names(optimiser):
    tree, flat = model(), ib.tree.named(model())
    moved, state = optimiser.step(tree, tree, optimiser.init(tree), 0.1)
    expected, expected_state = optimiser.step(flat, flat, optimiser.init(flat), 0.1)
    assert isinstance(moved["layers"][0], Layer)
    assert ib.digest([ib.tree.named(moved), state]) == ib.digest([expected, expected_state])


def test_a_digest_covers_every_leaf():
    w = ib.ones(2)
    trees = [0.5, 0.7, [None], "0.5", [0.0], [-0.0], [0], [1, 2], [2, 1], {"w": w}, {"a": 1, "b": 2}, {"a": 2, "b": 1}]
    trees += [{"w": w, "loss": it} for it in (0.5, 0.7, np.float32(0.5), np.float32(0.7))]
    assert len(set(map(ib.digest, trees))) == len(trees)
    assert ib.digest({"a": 1, "b": np.nan, "w": w}) == ib.digest({"w": w, "b": -np.nan, "a": 1})


def test_a_checkpoint_keeps_its_nesting(tmp_path):
    saved = {"model": model(), "flat": {"a/b.c": ib.ones(1)}, "key": ib.arange(2), "step": 12}
    ib.nn.save_checkpoint(tmp_path / "c", saved)
    loaded = ib.nn.load_checkpoint(tmp_path / "c")
    assert ib.digest({**loaded, "model": None}) == ib.digest({**saved, "model": None})
    assert (loaded["step"], loaded["model"]["layers"][1][1], loaded["model"][7][0].tolist()) == (12, None, [1])
    assert loaded["model"]["layers"][1][0].tolist() == [1, 1]
    with pytest.raises(TypeError, match="not this object"):
        ib.nn.save_checkpoint(tmp_path / "c", {"model": [object()]})
