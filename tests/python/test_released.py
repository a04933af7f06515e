"""Files that releases wrote must open in every later one."""

import json
import pickle
from pathlib import Path

import isobit as ib
import numpy as np
from numpy.testing import assert_array_equal

FOLDER = Path(__file__).parents[1] / "released" / "0.1.0"
DIGESTS = dict(line.split() for line in (FOLDER / "digests.txt").read_text().splitlines())


def test_arrays_and_the_checkpoint_keep_their_bits():
    groups = ib.nn.load_checkpoint(FOLDER / "checkpoint.safetensors")
    assert {f"{group}/{name}": ib.digest(x) for group in groups for name, x in groups[group].items()} == DIGESTS
    assert ib.digest(ib.load(FOLDER / "array.npy")) == DIGESTS["parameters/w"]
    assert ib.digest(ib.load_npz(FOLDER / "arrays.npz")["w"]) == DIGESTS["parameters/w"]


def test_training_resumes_from_a_checkpoint_without_master_values():
    groups = ib.nn.load_checkpoint(FOLDER / "checkpoint.safetensors")
    runs = []
    for dtype in ib.bfloat16, ib.float32:
        parameters = groups["parameters"] | {"half": ib.astype(groups["parameters"]["half"], dtype)}
        state, gradients = groups["optimizer"], {name: ib.ones_like(x) for name, x in parameters.items()}
        for _ in range(20):
            parameters, state = ib.nn.AdamW().step(parameters, gradients, state, 1e-3)
        runs.append(state.get("master.half", parameters["half"]))
    assert_array_equal(*runs, strict=True)
    assert np.all(np.asarray(runs[0]) != np.asarray(groups["parameters"]["half"]))


def test_pickles_load():
    objects = pickle.loads((FOLDER / "objects.pickle").read_bytes())
    assert ib.digest(objects["array"]) == DIGESTS["parameters/half"]
    assert (objects["dtype"], objects["device"], objects["optimizer"].beta2) == (ib.float16, "cpu", 0.999)
    assert objects["top"].indices.tolist() == [[0, 2], [0, 1], [2, 3]]
    assert objects["generator"].uniform(3).shape == (3,)


def test_the_tuning_log_is_read_whole():
    log = ib.tune.read_log(FOLDER / "tuning.jsonl")
    lines = [json.loads(line) for line in (FOLDER / "tuning.jsonl").read_text().splitlines()]
    assert log.skipped == []
    assert [(it.workload, it.seconds) for it in log.records] == [(it["workload"], it["seconds"]) for it in lines]
