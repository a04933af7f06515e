import array
import gc
import pickle
import re
import types
import weakref
from copy import deepcopy

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def awkward(dtype):
    plain = np.arange(24).reshape(4, 6).astype(dtype)
    misaligned = np.frombuffer(bytearray(1 + plain.nbytes), dtype, offset=1).reshape(plain.shape)
    misaligned[...] = plain
    packed = np.zeros(5, [("tag", "u1"), ("value", dtype)])
    packed["value"] = plain[1, :5]
    read_only = np.frombuffer(plain.tobytes(), dtype)
    swapped = plain.astype(plain.dtype.newbyteorder(">"))
    views = [plain.T, plain[::-1, 1::2], plain[1, 2, ...], plain[:0], np.broadcast_to(plain[1], (3, 6))]
    return [*views, misaligned, packed["value"], read_only, swapped, swapped[::-2]]


@pytest.mark.parametrize("copy", [None, False])
@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float16", "float32", "complex128"])
def test_awkward_numpy_arrays_give_their_values(dtype, copy):
    for source in awkward(dtype):
        assert_array_equal(np.asarray(ib.asarray(source, copy=copy)), source.astype(dtype), strict=True)


def test_python_data_takes_the_default_types():
    assert [ib.asarray(it).dtype for it in (True, [1], [[0.5]], 1j, [])] == [
        ib.bool,
        ib.int64,
        ib.float32,
        ib.complex64,
        ib.float32,
    ]
    assert ib.asarray([2**64 - 1, 1], dtype=ib.uint64).tolist() == [2**64 - 1, 1]
    assert ib.asarray(0.1, dtype=ib.float64).item() == 0.1
    assert ib.asarray(array.array("h", [1, 2])).dtype == ib.int16
    for bad in ("text", [2**70], np.ma.array([1])):
        with pytest.raises(TypeError):
            ib.asarray(bad)


def test_foreign_memory_is_copied_unless_asked():
    source = np.zeros(3)
    copied, borrowed, through_dlpack = ib.asarray(source), ib.asarray(source, copy=False), ib.from_dlpack(source)
    source[0] = 5
    assert [x[0].item() for x in (copied, borrowed, through_dlpack)] == [0, 5, 0]
    borrowed[1] = 7
    assert borrowed.tolist() == [5, 7, 0] and source[1] == 0
    assert ib.asarray(copied) is copied
    with pytest.raises(ValueError, match="copy=False"):
        ib.asarray(source, dtype=ib.float32, copy=False)


@pytest.mark.parametrize("borrow", [ib.from_dlpack, ib.asarray])
def test_borrowed_memory_lives_until_nothing_needs_it(borrow):
    source = np.arange(9.0)
    alive = weakref.ref(source)
    total = ib.sum(borrow(source[::-2], copy=False))
    del source
    gc.collect()
    assert alive() is not None
    assert total.item() == 20
    assert alive() is None


def test_exported_memory_is_shared_and_never_written():
    x = ib.reshape(ib.arange(40_000), (200, 200))
    ib.eval(x)
    view = np.from_dlpack(x[1:, ::2].T, copy=False)
    assert np.shares_memory(view, np.asarray(x, copy=False)) and not view.flags.writeable
    x += 1
    ib.eval(x)
    del x
    assert view[1, 0] == 202
    assert np.from_dlpack(ib.arange(3)[::-1]).tolist() == [2, 1, 0]


def test_dlpack_copies_to_the_host_only_if_allowed(device):
    x = ib.asarray([1, 2], device=device)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    if device.backend in ("cuda", "opencl"):
        with pytest.raises(BufferError):
            np.from_dlpack(x, device="cpu", copy=False)


def test_pickles_keep_the_bits():
    for dtype in ib.DType:
        x = ib.astype(ib.reshape(ib.arange(6), (2, 3)).T, dtype)
        assert ib.digest(pickle.loads(pickle.dumps(x))) == ib.digest(x)
    version_1 = b"cisobit\n_restore_array\n(K\x01Vint16\n(K\x02tC\x04\x01\x00\xff\xfftR."
    assert pickle.loads(version_1).tolist() == [1, -1]
    generator = ib.Generator(3)
    generator.normal(2)
    assert pickle.loads(pickle.dumps(generator)).state == (3, 1)


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickles_name_no_private_module(protocol):
    x = ib.asarray([[2.0, 1.0], [1.0, 2.0]])
    values = [x, ib.bfloat16, x.device, ib.DeviceError("gone"), ib.linalg.LinAlgError("singular")]
    values += [ib.top_k(x, 1), ib.unique_all(x), ib.histogram(x), ib.linalg.slogdet(x)]
    values += [
        ib.nn.SGD(momentum=0.5, nesterov=True),
        ib.nn.AdamW(eps=0.25),
        ib.Array,
        ib.sum,
        ib.asarray,
        ib.nn.linear,
    ]
    for value in values:
        assert repr(pickle.loads(pickle.dumps(value, protocol))) == repr(value)
    data = pickle.dumps([*values, ib.Generator(1), ib.__array_namespace_info__()], protocol)
    assert b"isobit" in data and not re.search(rb"isobit[\w.]*\._", data)


def test_stored_pickles_load():
    stored = (
        b"\x80\x03(cbuiltins\ngetattr\ncisobit\nDType\nVfloat16\n\x86R"
        b"cisobit\nDevice\nVinterp\n\x85R"
        b"cisobit\nGenerator\n)\x81K\x03K\x00\x86b"
        b"cisobit\nTopKResult\ncisobit\n_restore_array\nq\x00(K\x01Vint8\nK\x01\x85C\x01\x02tR"
        b"h\x00(K\x01Vint64\nK\x01\x85C\x08\x01\x00\x00\x00\x00\x00\x00\x00tR\x86\x81"
        b"cfunctools\npartial\ncisobit.nn\nSGD\nq\x01\x85R(h\x01)}(Vmomentum\nF0.5\nVnesterov\n\x88uNtb)Rt."
    )
    dtype, device, generator, best, optimizer = pickle.loads(stored)
    assert (dtype, device, generator.state, best.indices.tolist()) == (ib.float16, "interp", (3, 0), [1])
    assert (optimizer.momentum, optimizer.weight_decay, optimizer.nesterov) == (0.5, 0, True)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_pytorch_shares_both_ways(place):
    torch = pytest.importorskip("torch")
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    source = torch.arange(24, dtype=torch.bfloat16, device=place).reshape(4, 6).T[1:]
    x = ib.from_dlpack(source, copy=False)
    assert torch.from_dlpack(x.__dlpack__(copy=False)).data_ptr() == source.data_ptr()
    doubled = x * 2
    torch.asarray(x).add_(5)
    assert torch.from_dlpack(doubled).tolist() == (np.arange(24).reshape(4, 6).T[1:] * 2).tolist()
    assert torch.equal(torch.from_dlpack(x + 1), source + 1)


def test_cuda_streams_are_handed_over():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    # Each side keeps the GPU busy for far longer than the other needs to enqueue its read.
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            theirs = torch.zeros(1 << 27, device="cuda")
            for _ in range(50):
                theirs += 1
            ours = ib.from_dlpack(theirs, copy=False)
            for _ in range(50):
                ours = ours + 1
                ib.eval(ours)
            assert torch.from_dlpack(ours).min().item() == 100


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_cupy_and_jax_share_both_ways(name):
    xp = pytest.importorskip(name)
    source = xp.arange(1000, dtype="float32") * 2
    x = ib.from_dlpack(source, copy=False)
    assert float(xp.from_dlpack(x + 1).sum()) == 1_000_000
    address = (lambda it: it.data.ptr) if name == "cupy" else (lambda it: it.unsafe_buffer_pointer())
    lender = types.SimpleNamespace(
        __dlpack__=lambda **options: x.__dlpack__(**options | {"copy": False}), __dlpack_device__=x.__dlpack_device__
    )
    assert address(xp.from_dlpack(lender)) == address(source) != address(xp.from_dlpack(x))


def test_a_copy_of_a_borrowed_array_stands_alone():
    source = np.zeros(3)
    borrowed = ib.asarray(source, copy=False)
    copies = [ib.asarray(borrowed, copy=True), ib.from_dlpack(borrowed, copy=True), deepcopy(borrowed)]
    source[0] = 9
    assert [it.tolist() for it in copies] == [[0, 0, 0]] * 3
    assert ib.asarray([source, source]).dtype == ib.float64


def test_a_long_chain_of_loans_is_freed_without_recursion():
    source = np.zeros(3)
    alive = weakref.ref(source)
    x = ib.from_dlpack(source, copy=False)
    for _ in range(40_000):
        x = ib.from_dlpack(np.from_dlpack(x, copy=False), copy=False)
    del x, source
    assert alive() is None
