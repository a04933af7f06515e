"""Files of named arrays, against NumPy and the safetensors package."""

import json
import struct
import zipfile

import isobit as ib
import numpy as np
import pytest
import safetensors.numpy
from samples import drawn, same

TYPES = [bool, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64, np.float16, np.float64]
ARRAYS = {np.dtype(dtype).name: drawn((3, 5), dtype) for dtype in TYPES} | {
    "größe/0.weight": drawn((2, 1, 3), np.complex64),
    "scalar": np.array(2, np.float32),
    "empty": np.zeros((0, 4), np.float32),
}


def all_same(arrays):
    assert sorted(arrays) == sorted(ARRAYS)
    for name, expected in ARRAYS.items():
        same(arrays[name], expected)


def ours():
    return {name: ib.asarray(x) for name, x in ARRAYS.items()}


@pytest.mark.parametrize("compress", [False, True])
def test_npz_goes_both_ways(tmp_path, compress):
    path = tmp_path / "a.npz"
    (np.savez_compressed if compress else np.savez)(path, **ARRAYS)
    all_same(ib.load_npz(path))
    ib.save_npz(path, ours(), compress=compress)
    all_same(np.load(path))
    assert {member.compress_type != zipfile.ZIP_STORED for member in zipfile.ZipFile(path).infolist()} == {compress}
    np.savez(path, turned=np.asfortranarray(ARRAYS["int32"]).astype(">i4", order="F"))
    same(ib.load_npz(path)["turned"], ARRAYS["int32"])
    ib.save_npz(path, {})
    assert list(np.load(path)) == list(ib.load_npz(path)) == []


def test_safetensors_go_both_ways(tmp_path):
    path = tmp_path / "a.safetensors"
    safetensors.numpy.save_file(ARRAYS, path, {"format": "pt"})
    all_same(ib.load_safetensors(path))
    assert ib.load_safetensors_metadata(path) == {"format": "pt"}
    ib.save_safetensors(path, ours(), metadata={"step": '"7"'})
    all_same(safetensors.numpy.load_file(path))
    assert safetensors.safe_open(path, "np").metadata() == {"step": '"7"'}
    ib.save_safetensors(path, {"x": ib.asarray([[1.5, -2], [3, 4]], dtype=ib.bfloat16).T})
    assert path.read_bytes().endswith(bytes.fromhex("c03f 4040 00c0 8040"))
    assert ib.load_safetensors(path)["x"].dtype == ib.bfloat16
    assert ib.load_safetensors_metadata(path) == {}


def tensors(header, data=bytes(8)):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="F32", shape=(2,), offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (struct.pack("<Q", 2**40) + b"{}", "header claims"),
        (tensors({"x": entry()})[:20], "ends inside its header"),
        (tensors({"x": entry()}, bytes(7)), "it is truncated"),
        (tensors({"x": entry()}, bytes(9)), "longer than its header says"),
        (tensors({"x": entry(), "y": entry()}), "overlaps"),
        (tensors({"x": entry("F8_E4M3")}), "no type F8_E4M3"),
        (tensors({"x": entry(shape=[3])}), "do not span"),
        (tensors({"x": entry(shape=[-2])}), "whole numbers"),
        (tensors({"x": entry(shape=[2**40, 2**40])}), "its shape"),
        (tensors({"x": 1}), "header is damaged"),
        (tensors('{"x": {}, "x": {}}'), "two arrays"),
        (tensors('{"x":' + "[" * 100000), "nested too deeply"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_damaged_safetensors_are_named(tmp_path, contents, message):
    (tmp_path / "bad").write_bytes(contents)
    with pytest.raises(OSError, match=f"load_safetensors: .*bad.*{message}"):
        ib.load_safetensors(tmp_path / "bad")


def test_damaged_npz_files_are_named(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=np.full(100, 7, np.uint8))
    whole = path.read_bytes()
    for contents, message in [
        (whole[:-30], "no whole zip"),
        (whole.replace(b"x.npy", b"y.npy", 1), "no whole zip"),
        (whole.replace(b"\7" * 9, b"\6" * 9), "x.npy.*CRC"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(OSError, match=message):
            ib.load_npz(path)
    np.savez(path, x=np.array([{}]))
    with pytest.raises(OSError, match='member "x.npy"'):
        ib.load_npz(path)


def test_a_refused_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "old"
    path.write_text("kept")
    with pytest.raises(TypeError, match="bfloat16"):
        ib.save_npz(path, {"a": ib.ones(2), "b": ib.ones(2, dtype=ib.bfloat16)})
    with pytest.raises(TypeError, match="complex128"):
        ib.save_safetensors(path, {"a": ib.ones(2, dtype=ib.complex128)})
    assert path.read_text() == "kept"


def test_the_other_members_of_an_npz_are_read_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", title="text", x=np.arange(2), notes=np.array([{}]), y=np.ones(1))
    with pytest.raises(OSError, match=r'"title.npy".*names=\["x", "y"\]'):
        ib.load_npz(tmp_path / "a.npz")
    assert {name: x.tolist() for name, x in ib.load_npz(tmp_path / "a.npz", names=["x"]).items()} == {"x": [0, 1]}
    with pytest.raises(OSError, match='no array called "z"'):
        ib.load_npz(tmp_path / "a.npz", names=["z"])


def test_the_other_arrays_of_a_safetensors_file_are_read_by_name(tmp_path):
    entries = {
        "small": {"dtype": "F8_E4M3", "shape": [3], "data_offsets": [0, 3]},
        "x": {"dtype": "U8", "shape": [2], "data_offsets": [3, 5]},
    }
    header = b" \n " + json.dumps(entries).encode()
    (tmp_path / "a").write_bytes(len(header).to_bytes(8, "little") + header + bytes(range(5)))
    with pytest.raises(OSError, match=r'no type F8_E4M3.*names=\["x"\]'):
        ib.load_safetensors(tmp_path / "a")
    assert ib.load_safetensors(tmp_path / "a", names=["x"])["x"].tolist() == [3, 4]


def test_a_model_in_shards_is_read_by_its_index(tmp_path):
    index = tmp_path / "model.safetensors.index.json"
    ib.save_safetensors(tmp_path / "1", {"a": ib.ones(1), "b": ib.zeros(1)})
    ib.save_safetensors(tmp_path / "2", {"c": ib.arange(2)})
    index.write_text(json.dumps({"metadata": {"total_size": 24}, "weight_map": {"b": "1", "c": "2"}}))
    assert {name: x.tolist() for name, x in ib.load_safetensors(index).items()} == {"a": [1], "b": [0], "c": [0, 1]}
    assert ib.load_safetensors_metadata(index) == {"total_size": "24"}
    (tmp_path / "2").unlink()
    assert list(ib.load_safetensors(index, names=["b"])) == ["b"]
    with pytest.raises(FileNotFoundError):
        ib.load_safetensors(index)
    for files, cause in ({"a": "../1"}, "outside its folder"), ({"c": "1"}, 'no array called "c"'), ([1], "damaged"):
        index.write_text(json.dumps({"weight_map": files}))
        with pytest.raises(OSError, match=cause):
            ib.load_safetensors(index)
