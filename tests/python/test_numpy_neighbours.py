"""isobit.numpy beside other libraries: their classes keep their meaning, and their writes are never lost in silence."""

import pickle

import isobit as ib
import isobit.numpy as np
import numpy
import pytest
from PIL import Image
from scipy import ndimage, sparse

pytestmark = pytest.mark.usefixtures("on_cpu")


class Column(numpy.lib.mixins.NDArrayOperatorsMixin):
    """As a pandas Series does, it keeps its labels, and refuses operands of classes that it does not know."""

    __array_priority__ = 3000

    def __init__(self, values):
        self.values = numpy.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __array_ufunc__(self, function, method, *inputs, **keywords):
        if not all(isinstance(it, Column | numpy.ndarray | int | float) for it in inputs):
            return NotImplemented
        return Column(getattr(function, method)(*(getattr(it, "values", it) for it in inputs), **keywords))

    def round(self, decimals, out):
        return Column(self.values.round(decimals))

    def clip(self, low, high, out):
        return Column(self.values.clip(low, high))

    def argsort(self, axis, kind, order, stable):
        return Column(self.values.argsort())


@pytest.mark.parametrize(
    "call",
    [
        "np.sqrt(c)",
        "np.add(x, c)",
        "np.hypot(c, x, dtype='f4')",
        "numpy.add(x, c)",
        "np.maximum.accumulate(c)",
        "np.add.reduce(c)",
        "np.add.reduceat(c, np.array([0, 2]))",
        "np.subtract.outer(x, c)",
        "np.round(c, 1)",
        "np.round(a=c)",
        "np.clip(c, 1, x)",
        "np.clip(x, c, 3)",
        "np.argsort(c)",
        "np.max(c)",
        "np.ptp(c)",
        "np.isposinf(c)",
    ],
)
def test_a_class_with_its_own_ufuncs_or_methods_decides_the_result(call):
    found, expected = (
        eval(call, {"np": it, "numpy": numpy, "c": Column([2.25, 0.5, 4]), "x": it.array([1.0, 2, 3])})
        for it in (np, numpy)
    )
    assert type(found) is type(expected) is Column
    numpy.testing.assert_array_equal(found.values, expected.values, strict=True)


def test_such_a_class_writes_to_our_out():
    first, second = np.zeros(2), np.zeros(2)
    np.sqrt(Column([4, 9]), out=first)
    np.sqrt(Column([4, 9]), second)
    assert first.tolist() == second.tolist() == [2, 3]


def test_a_sparse_matrix_keeps_its_methods():
    matrix = sparse.csr_array(numpy.array([[0, 1.5], [2, 0]]))
    assert np.transpose(matrix).toarray().tolist() == [[0, 2], [1.5, 0]]
    assert np.reshape(matrix, (1, 4)).shape == (1, 4) and sparse.issparse(np.real(matrix))
    assert (np.sum(matrix), np.nonzero(matrix)[1].tolist()) == (3.5, [1, 0])


def test_numpys_copy_is_read_only_unless_a_copy_was_asked_for():
    x = np.zeros((3, 3))
    assert not numpy.asarray(x).flags.writeable and not x.__array__().flags.writeable
    assert numpy.array(x).flags.writeable and x.__array__(copy=True).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        numpy.asarray(x)[0] = 1
    with pytest.raises((ValueError, RuntimeError), match="read-only"):
        ndimage.gaussian_filter(numpy.ones((3, 3)), 1, output=x)


def test_numpys_copy_outlives_the_array_and_has_no_gradient_to_lose():
    copies = [numpy.asarray(np.full(100, i)) for i in range(50)]
    assert [it.sum() for it in copies] == list(range(0, 5000, 100))
    with pytest.raises(ValueError, match="gradient"):
        ib.grad(lambda x: np.sum(numpy.asarray(x)))(np.ones(2))


def test_pillow_takes_an_array():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    for x in pixels, pixels[:, ::-1, 0].T:
        assert np.asarray(Image.fromarray(x)).tolist() == x.tolist()


def test_a_pickle_keeps_fortrans_order():
    x = np.arange(6).reshape(2, 3).T
    found = pickle.loads(pickle.dumps(x))
    assert (found.strides, found.tolist()) == (x.strides, x.tolist())


@pytest.mark.parametrize(
    "call",
    "ravel(a); atleast_1d(a); atleast_2d(a[0]); atleast_1d(a[0, 0]); ravel(a[0, 0]); reshape(a, -1); squeeze(a[:1]); "
    "transpose(a); flipud(a); expand_dims(a, 0); ravel(a.tolist()); concatenate([a, a]); take(a, np.array([1]))".split(
        "; "
    ),
)
def test_objects_can_be_rearranged(call):
    axes = numpy.array([[object(), object()], [object(), object()]])
    found, expected = (eval(f"np.{call}", {"np": it, "a": axes}) for it in (np, numpy))
    assert type(found) is numpy.ndarray and found.tolist() == expected.tolist()
    assert np.shape(axes) == (2, 2)


def test_objects_cannot_be_computed_with():
    with pytest.raises(TypeError, match="no output for None"):
        np.nditer([np.ones(2), None])
    for call in (np.sum, np.sqrt, np.sort):
        with pytest.raises(TypeError, match="objects"):
            call(numpy.array([object()]))
    with pytest.raises(TypeError, match="masked"):
        np.ravel(numpy.ma.masked_array([1, 2], [0, 1]))


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState])
def test_strings_can_be_drawn_and_shuffled(source):
    rng, words = source(1), list("abcdefgh")
    drawn = rng.choice(words, (20, 3), p=[0.5, 0.5, 0, 0, 0, 0, 0, 0])
    assert (type(drawn), drawn.shape, set(drawn.ravel())) == (numpy.ndarray, (20, 3), {"a", "b"})
    shuffled, real = list(words), numpy.array(words)
    rng.shuffle(shuffled)
    rng.shuffle(real)
    for order in (rng.permutation(words), rng.choice(words, 8, replace=False), shuffled, real):
        assert sorted(order) == words != list(order)


def test_numpys_assertions_look_inside_dicts():
    x = np.arange(3)
    np.testing.assert_equal({"a": [x]}, {"a": [x]})
    with pytest.raises(AssertionError):
        np.testing.assert_equal({"a": x}, {"a": x + 1})


@pytest.mark.parametrize("shape", [(1001,), (40, 7, 6), (2, 5000), (8, 200)])
@pytest.mark.parametrize("options", [{}, {"edgeitems": 1, "linewidth": 30}, {"edgeitems": 0}, {"threshold": 9000}])
def test_a_large_array_prints_as_numpys(shape, options):
    real = numpy.random.default_rng(0).normal(size=shape).astype("f4")
    with np.printoptions(**options):
        assert (repr(np.array(real)), str(np.array(real))) == (repr(real), str(real))


def test_printing_reads_only_the_edges():
    assert repr(np.broadcast_to(1.5, (10**6, 10**6))) == repr(numpy.broadcast_to(1.5, (10**6, 10**6)))


def test_isobits_types_serve_as_numpys():
    assert np.issubdtype(ib.float32, np.floating) and not np.issubdtype(ib.int8, np.floating)
    assert np.isdtype(ib.uint8, "integral") and np.dtype(ib.int16) == np.promote_types(ib.int8, ib.uint8)
    assert (np.finfo(ib.float16).bits, np.iinfo(ib.int8).max, np.result_type(ib.float32, 1.0)) == (16, 127, "f4")
    with pytest.raises(TypeError):
        np.dtype(ib.bfloat16)


def test_the_namespace_describes_itself():
    info = np.__array_namespace_info__()
    assert info.default_dtypes() == numpy.__array_namespace_info__().default_dtypes()
    assert info.dtypes(kind="real floating") == {"float32": np.dtype("f4"), "float64": np.dtype("f8")}
    assert np.array([[1]], ndmax=2).ndim == 2
    with pytest.raises(ValueError, match="ndmax"):
        np.array([[1]], ndmax=1)


def test_the_two_kinds_of_array_are_told_apart():
    with pytest.raises(TypeError, match=r"not isobit\.numpy\.ndarray; convert with isobit\.asarray"):
        ib.sin(np.ones(2))
    for name, advice in (("sort", r"x = isobit\.sort"), ("fill", r"x\[\.\.\.\] ="), ("strides", r"isobit\.numpy")):
        with pytest.raises(AttributeError, match=advice):
            getattr(ib.ones(2), name)
