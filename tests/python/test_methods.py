"""What a NumPy user types first: methods, NumPy's types, and names and keywords that isobit spells otherwise."""

import pickle
import subprocess
import sys

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose

DATA = np.random.default_rng(0).normal(size=(2, 1, 3, 4)) * 30


@pytest.mark.parametrize(
    "expression",
    """x.reshape(4,-1) x.reshape((6,4)) x.ravel() x.flatten() x.squeeze() x.squeeze(1) x.transpose() x.copy()
    x.transpose(1,0,3,2) x.transpose((3,0,1,2)) x.swapaxes(0,-1) x.astype('int16') x.astype(bool) x.real x.imag
    (x*1j+1).conj() (x*1j).imag x.conjugate() x.sum() x.sum(0) x.sum((0,2),keepdims=True) x.prod(-1) x.mean(2)
    x.std(3,ddof=1) x.var() x.min(0) x.max() x.argmin() x.argmax(2) (x>0).any(0) (x>0).all() x.cumsum()
    x.cumprod(3) x.clip(-5,5) x.clip(max=1) x.round() x.round(2) x.round(-1) x.astype(int).round(-1) x.dot(2)
    x.dot(x[0,0,0]) x.dot(x.mT) x[0,0].dot(x[0,0].T) x.sum(0,'float32')""".split(),
)
def test_a_method_is_numpys(on_interpreter, expression):
    found = eval(expression, {"x": ib.asarray(DATA)})
    assert isinstance(found, ib.Array)
    assert_allclose(np.asarray(found), eval(expression, {"x": DATA}), rtol=1e-6, strict=True)


def test_numpys_functions_still_give_numpys_arrays(on_interpreter):
    x = ib.asarray(DATA)
    for function in np.sum, np.mean, np.std, np.amax, np.round, np.transpose, np.squeeze, np.real, np.cumsum, np.sort:
        found = function(x)
        assert isinstance(found, np.ndarray | np.generic)
        assert_allclose(found, function(DATA))
    assert np.sum(x, where=DATA > 0, initial=1) == np.sum(DATA, where=DATA > 0, initial=1)
    assert np.concatenate([x, DATA]).shape == (4, 1, 3, 4)


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (np.float16, ib.float16),
        (np.dtype("u2"), ib.uint16),
        ("int8", ib.int8),
        ("f4", ib.float32),
        ("bfloat16", ib.bfloat16),
        (float, ib.float64),
        (int, ib.int64),
        (bool, ib.bool),
        (complex, ib.complex128),
    ],
)
def test_other_libraries_types_stand_for_ours(given, dtype):
    for x in ib.zeros(2, dtype=given), ib.asarray([1], dtype=given), ib.astype(ib.ones(1), given):
        assert x.dtype is dtype and x.itemsize == dtype.itemsize
    assert dtype == given and given == dtype and not dtype != given and not given != dtype
    assert ib.int32 != given and given != ib.int32
    assert ib.result_type(given) is dtype and ib.isdtype(given, dtype.kind)
    assert {dtype: 1}[pickle.loads(pickle.dumps(dtype))] == 1


def test_what_is_no_type_equals_none():
    for other in None, 1, "text", ">f8", object, np.dtype("U3"), np.floating:
        assert not any(dtype == other for dtype in ib.DType)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("ib.array", "write isobit.asarray"),
        ("ib.dot", "write isobit.matmul"),
        ("ib.random", "write isobit.Generator"),
        ("ib.concatenate", "write isobit.concat,"),
        ("ib.arctan2", "write isobit.atan2"),
        ("ib.linalg.norm", "write isobit.linalg.vector_norm"),
        ("ib.column_stack", "import isobit.numpy"),
        ("ib.sum(x, 0)", "sum(x, axis=0)"),
        ("ib.zeros(3, float)", "pass dtype by name"),
        ("ib.zeros(3, 4)", "it takes only shape by position, but was given 2; pass dtype, device by name"),
        ("ib.nn.SGD(0.1)", "the learning rate is an argument of step"),
        ("ib.nn.AdamW(lr=0.1)", "the learning rate is an argument of step"),
        ("ib.Generator()", "seed is missing"),
        ("ib.histogram(x, 'auto')", "a count or edges"),
        ("ib.lanes.compute((2,), lambda i: ib.exp(i))", "use the functions of isobit.lanes"),
        ("ib.std(x, ddof=1)", "write correction= for ddof="),
        ("ib.add(x, x, out=x)", "out[...] = result"),
        ("x.sum(spam=1)", "it takes axis, dtype, keepdims"),
        ("ib.exp([1.0])", "convert with isobit.asarray"),
        ("ib.concat([np.ones(1)])", "convert with isobit.asarray"),
        ("ib.zeros(3, dtype='U3')", "'U3' is no isobit type"),
        ("ib.asarray([1], dtype=object)", "is no isobit type"),
        ("ib.Generator(1).normal(size=3)", "write shape= for size="),
        ("ib.Generator('1')", "Generator: "),
        ("ib.reshape(x)", "shape is missing"),
        ("ib.linalg.cholesky(x, upper=2.5)", "upper: bool"),
    ],
)
def test_a_wrong_spelling_gets_one_line_with_ours(expression, advice):
    with pytest.raises((AttributeError, TypeError)) as caught:
        eval(expression, {"ib": ib, "np": np, "x": ib.ones(3)})
    assert advice in str(caught.value) and "\n" not in str(caught.value)


def test_a_number_is_rounded_as_pythons_is():
    assert (round(ib.asarray(2.5)), round(ib.asarray([0.125, 1.0]).sum(), 2)) == (2, 1.12)


def test_every_advised_name_exists():
    from isobit._complaints import _SPELLINGS

    for name, spelling in _SPELLINGS.items():
        assert eval("ib." + spelling.partition("(")[0].partition(" ")[0]) is not None, name


def test_the_numpy_package_comes_only_when_asked_for():
    program = "from isobit import *; import sys; assert 'isobit.numpy' not in sys.modules and 'numpy' not in dir()"
    subprocess.run([sys.executable, "-c", program], check=True)
