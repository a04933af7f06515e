"""matmul, tensordot, vecdot and einsum against NumPy."""

import isobit as ib
import numpy as np
import pytest
from samples import FLOATS, drawn, near, same, wide

pytestmark = pytest.mark.usefixtures("on_device")

SHAPES = [
    ((7,), (7,)),
    ((7,), (3, 7, 5)),
    ((2, 6, 70), (70,)),
    ((1, 12, 7, 64), (1, 12, 64, 7)),
    ((1, 7, 768), (768, 768)),
    ((2, 1, 3, 4), (5, 4, 6)),
    ((300, 3, 3), (300, 3, 3)),
    ((270, 200), (200, 259)),
    ((500, 20), (20, 3)),
    ((40, 1), (1, 50)),
    ((2, 0), (0, 3)),
    ((0, 2, 4), (4, 3)),
]


@pytest.mark.parametrize("numerics", ["standard", "fast"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_products_follow_numpys_rules(dtype, numerics):
    for left, right in SHAPES:
        a, b = drawn(left, dtype), drawn(right, dtype, 1)
        with ib.numerics(numerics):
            found = np.asarray(ib.asarray(a) @ ib.asarray(b))
        exact = a.astype(np.clongdouble if np.iscomplexobj(a) else np.longdouble) @ b
        assert (found.shape, found.dtype) == (exact.shape, dtype)
        # TF32 has the digits of float16.
        has_tf32 = numerics == "fast" and ib.default_device().backend == "cuda" and np.finfo(dtype).bits == 32
        assert np.all(np.abs(found - exact) <= 4 * np.finfo("f2" if has_tf32 else dtype).eps * (np.abs(a) @ np.abs(b)))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int32, np.uint64])
def test_integer_products_wrap(dtype):
    for left, right in [((9,), (9,)), ((2, 1, 3, 4), (5, 4, 6)), ((70, 130), (130, 67))]:
        a, b = drawn(left, dtype), drawn(right, dtype, 1)
        same(ib.asarray(a) @ ib.asarray(b), a @ b)


@pytest.mark.parametrize("dtype", [ib.float16, ib.bfloat16])
@pytest.mark.many_kernels
def test_16_bit_floats_accumulate_in_float32(dtype):
    for left, right in [((24, 4096), (4096, 40)), ((4096,), (4096, 40))]:
        product = ib.copy(ib.ones(left, dtype=dtype)) @ ib.copy(ib.ones(right, dtype=dtype))
        assert product.dtype == dtype
        assert ib.all(product == 4096)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int32])
def test_views_are_multiplied_where_they_lie(dtype):
    a = drawn((3, 50, 50), np.int8).astype(dtype)
    x = ib.asarray(a)
    views = [
        lambda m: m,
        lambda m: m.mT,
        lambda m: m[1],
        lambda m: m[::-1],
        lambda m: m[:, ::-1, ::-1],
    ]
    for left, right in [(0, 1), (1, 0), (1, 1), (2, 1), (3, 2), (4, 0), (0, 4)]:
        product = views[left](x) @ views[right](x)
        assert ib.explain(product).startswith("1 launch")
        same(product, views[left](a) @ views[right](a))
    same(x[:, 1:40:3, 2:22] @ x[0, 5:45:2, 3:], a[:, 1:40:3, 2:22] @ a[0, 5:45:2, 3:])
    same(x[0, :, 3] @ x[1].mT, a[0, :, 3] @ a[1].mT)
    same(ib.broadcast_to(x[0, 0], (20, 50)) @ x[1], np.broadcast_to(a[0, 0], (20, 50)) @ a[1])


def test_what_follows_a_product_is_fused():
    a, b, bias, rest = (drawn(shape, np.int8).astype(np.float32) for shape in [(2, 70, 33), (33, 90), 90, (2, 70, 90)])
    with ib.numerics("reproducible"):
        result = ib.maximum(ib.asarray(a) @ ib.asarray(b) + ib.asarray(bias), 0) + ib.asarray(rest)
        assert ib.explain(result).startswith("1 launch")
        same(result, np.maximum(a @ b + bias, 0) + rest)
        product = ib.asarray(a) @ ib.asarray(b)
        twice, turned, total = product * 2, product.mT + 1, ib.sum(product > 0, axis=1)
        ib.eval(twice, turned, total)
    same(twice, a @ b * 2)
    same(turned, (a @ b).mT + 1)
    same(total, np.sum(a @ b > 0, axis=1))
    same(product, a @ b)


def test_tensordot_and_vecdot():
    a, b = drawn((3, 4, 5), np.complex64), drawn((4, 5, 3), np.complex64, 1)
    x, y = ib.asarray(a), ib.asarray(b)
    for axes in [0, 2, ([0, 2], [2, 1]), ([-2], [0])]:
        near(ib.tensordot(x, y, axes=axes), np.tensordot(wide(a), wide(b), axes), np.complex64, 8)
    near(ib.vecdot(x, y[:, :, 0], axis=-2), np.vecdot(wide(a), wide(b)[:, :, 0], axis=-2), np.complex64, 8)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(4, 4)]),
        ("iij->ji", [(4, 4, 3)]),
        ("ba", [(2, 3)]),
        ("i,j", [(3,), (4,)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 8), (2, 1, 6, 8)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 6)]),
        ("i...,i...->...", [(3, 2, 4), (3, 4)]),
        ("ab, bc, cd, d -> a", [(9, 8), (8, 7), (7, 6), (6,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(subscripts, shapes):
    operands = [drawn(shape, np.int32, seed) for seed, shape in enumerate(shapes)]
    same(ib.einsum(subscripts, *map(ib.asarray, operands)), np.einsum(subscripts, *operands))


def test_mistakes_name_the_shapes():
    x = ib.ones((1, 7, 768))
    with pytest.raises(ValueError, match=r"\(1, 7, 768\) has 768 columns, \(512, 768\) has 512 rows"):
        x @ ib.ones((512, 768))
    with pytest.raises(ValueError, match="do not broadcast"):
        ib.ones((2, 3, 3)) @ ib.ones((4, 3, 3))
    with pytest.raises(ValueError, match="does not fit the shape"):
        ib.einsum("ij", x)
    with pytest.raises(ValueError, match='"j" has the size 7'):
        ib.einsum("ikj,ijk", x, x)


def test_einsum_rounds_16_bit_floats_once(on_device):
    large, small = ib.full(2, 256, dtype=ib.float16), ib.full(2, 2**-10, dtype=ib.float16)
    same(ib.einsum("i,i,i", large, large, small), np.float16(128))
    same(ib.einsum("ij,i->i", ib.full((2, 1000), 128, dtype=ib.float16), small), np.float16([125, 125]))


def test_einsum_of_no_terms_is_zero(on_device):
    same(ib.einsum("ij,jk", ib.ones((2, 0)), ib.full((1, 2), ib.nan)), np.zeros((2, 2), np.float32))


def test_an_einsum_of_one_term_is_a_product_like_any_other():
    a, b = ib.asarray(drawn((5, 1), np.complex64)), ib.asarray(drawn((1, 3), np.complex64, 1))
    same(ib.einsum("ik,kj", a, b), np.asarray(a @ b))
    assert not ib.signbit(ib.einsum("ik,kj", -ib.ones((1, 1)), ib.zeros((1, 1)))).item()
