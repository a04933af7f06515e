"""No operand is rounded before it is used. Python's fractions are the reference."""

import math
import operator
from fractions import Fraction

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("on_device")

TIMES = [1700000001, 1700000002, 1700000003]
NANOSECONDS = [1700000000000000001, 1700000000999999999, -1700000000000000003]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]
RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def rounded(exact, dtype):
    info = ib.finfo(dtype)
    size = max(abs(exact), Fraction(info.smallest_normal))
    power = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
    unit = (power if power <= size else power / 2) * Fraction(info.eps)
    nearest = round(exact / unit) * unit
    return float(nearest) if abs(nearest) <= info.max else math.inf * (1 if exact > 0 else -1)


def samples(dtype, count=150):
    """Values of every size, and never 0."""
    generator = np.random.default_rng(3)
    if "integer" in dtype.kind:
        info = ib.iinfo(dtype)
        drawn = generator.integers(info.min, info.max, count, dtype.name).tolist()
        values = [x >> int(generator.integers(info.bits)) for x in drawn] + [info.min, info.max, info.max - 1]
        return ib.asarray([x or 1 for x in values], dtype=dtype)
    info = ib.finfo(dtype)
    sizes = 2 ** generator.uniform(math.log2(info.smallest_normal) + math.log2(info.eps), math.log2(info.max), count)
    wholes = generator.integers(1, 2000, count)
    return ib.asarray(np.concatenate([sizes, wholes]) * generator.choice([-1, 1], 2 * count), dtype=dtype)


@pytest.mark.parametrize("dtype", [ib.float16, ib.bfloat16, ib.int16, ib.int32, ib.uint32, ib.int64, ib.uint64])
@pytest.mark.many_kernels
def test_arithmetic_with_a_plain_number_is_rounded_once(dtype):
    x = samples(dtype)
    result_type = dtype if "float" in dtype.kind else ib.float32
    for number in 0.1, -1.1, 65537.0, 1 + 1e-12, 1.7e18, 3e-17, 1e-50, -1e45:
        for operation in ARITHMETIC:
            both = [operation(x, number), operation(number, x)]
            assert [it.dtype for it in both] == [result_type] * 2
            exact = [Fraction(it) for it in x.tolist()]
            assert both[0].tolist() == [rounded(operation(it, Fraction(number)), result_type) for it in exact]
            assert both[1].tolist() == [rounded(operation(Fraction(number), it), result_type) for it in exact]


@pytest.mark.parametrize(
    ("left", "right"),
    [(ib.int64, ib.float32), (ib.float64, ib.uint64), (ib.int32, ib.float16), (ib.bfloat16, ib.int64)],
)
def test_arithmetic_of_integer_and_float_arrays_is_rounded_once(left, right):
    a, b = samples(left)[:150], samples(right)[:150]
    for operation in ARITHMETIC:
        result = operation(a, b)
        pairs = zip(a.tolist(), b.tolist(), strict=True)
        assert result.tolist() == [rounded(operation(Fraction(x), Fraction(y)), result.dtype) for x, y in pairs]


@pytest.mark.many_kernels
def test_special_values_pass_through():
    x = ib.asarray([0.0, -0.0, math.inf, math.nan], dtype=ib.bfloat16)
    for operation in ARITHMETIC:
        for first, second in (x, -0.3), (-0.3, x):
            with np.errstate(all="ignore"):
                expected = operation(*(np.asarray(it, np.float64) for it in (first, second)))
            assert ib.digest(operation(first, second)) == ib.digest(ib.asarray(expected, dtype=ib.bfloat16))


@pytest.mark.many_kernels
def test_other_functions_see_whole_operands():
    t, long = ib.asarray(TIMES), ib.asarray(NANOSECONDS)
    assert (t - 1.7e9).tolist() == [1, 2, 3]
    assert (t % 2.0).tolist() == [1, 0, 1]
    assert (t - (1.7e9 + 0j)).tolist() == [1, 2, 3]
    assert ib.diff(t, prepend=ib.asarray([1.7e9])).tolist() == [1, 1, 1]
    assert (t @ ib.asarray([-1.0, 1, 0])).item() == ib.vecdot(t, ib.asarray([0.0, -1, 1])).item() == 1
    assert ib.einsum("i,i", t, ib.asarray([-1.0, 0, 1])).item() == 2
    assert_allclose(ib.sin(t), np.sin(TIMES), 1e-7)
    assert (long % 1000.0).tolist() == [1, 999, 997]
    assert ib.fmod(long, 1000.0).tolist() == [1, 999, -3]
    assert (long // 1.7e18).tolist() == [1, 1, -2]
    assert (ib.asarray([1e-10]) * 1e45).tolist() == [float(np.float32(np.float64(np.float32(1e-10)) * 1e45))]
    assert (ib.asarray([1000], dtype=ib.bfloat16) ** 0.999).tolist() == [992]
    assert (ib.asarray([60000], dtype=ib.float16) % 0.7).tolist() == [float(np.float16(60000 % 0.7))]
    with pytest.raises(ValueError, match="write the exponent as a float"):
        t**-1


def test_lane_programs_follow_the_same_rules():
    t = ib.asarray(TIMES)
    assert ib.lanes.compute((3,), lambda lane: lane.load(t, [lane.position(0)]) - 1.7e9).tolist() == [1, 2, 3]
    later = ib.lanes.compute((3,), lambda lane: lane.load(t, [lane.position(0)]) > 1700000001.5)
    assert later.tolist() == [False, True, True]


@pytest.mark.parametrize("dtype", [ib.uint8, ib.int32, ib.int64, ib.uint64, ib.float16, ib.bfloat16])
@pytest.mark.many_kernels
def test_comparisons_with_a_number_are_exact(dtype):
    x = samples(dtype, 20)
    values = x.tolist()
    near = [
        whole + step for whole in map(int, values[-4:]) for step in (-1, 0, 0.5, 1) if -(2**63) <= whole + step < 2**64
    ]
    for number in [*near, *map(float, near), -1, 256, 1e-50, -1e50, math.inf, math.nan]:
        for relation in RELATIONS:
            assert relation(x, number).tolist() == [relation(it, number) for it in values], (relation, number)
    assert ib.less(0.5, x).tolist() == [it > 0.5 for it in values]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (ib.int64, ib.float32),
        (ib.float64, ib.uint64),
        (ib.int32, ib.float16),
        (ib.bfloat16, ib.int16),
        (ib.int64, ib.uint64),
    ],
)
@pytest.mark.many_kernels
def test_comparisons_searches_and_sets_of_two_types_are_exact(left, right):
    first, second = samples(left, 20), samples(right, 20)
    a = ib.sort(ib.concat([first, ib.astype(second, left)]))
    b = ib.concat([second, ib.astype(first, right)])
    xs, ys = a.tolist(), b.tolist()
    for relation in RELATIONS:
        assert relation(a[:, None], b).tolist() == [[relation(x, y) for y in ys] for x in xs]
    assert ib.searchsorted(a, b).tolist() == [sum(x < y for x in xs) for y in ys]
    assert ib.searchsorted(a, b, side="right").tolist() == [sum(x <= y for x in xs) for y in ys]
    assert ib.isin(a, b).tolist() == [x in ys for x in xs]


@pytest.mark.many_kernels
def test_searches_for_numbers_and_nan():
    t = ib.asarray(TIMES)
    assert [ib.searchsorted(t, it).item() for it in (1700000002.5, 1700000002.0, -1e30, 1e30, math.nan)] == [
        2,
        1,
        0,
        3,
        3,
    ]
    assert ib.searchsorted(t, ib.asarray([math.nan, -math.inf])).tolist() == [3, 0]
    assert ib.searchsorted(ib.asarray([0, 255], dtype=ib.uint8), 256).item() == 2
    assert not ib.isin(ib.asarray([2049], dtype=ib.int32), ib.asarray([2048], dtype=ib.float16)).item()
    assert ib.isin(t, ib.asarray([1.7e9 + 0j])).tolist() == ib.isin(t, 1.7e9).tolist() == [False] * 3
    edges = ib.asarray([1.7e18, 1.7e18 + 256, 1.8e18], dtype=ib.float64)
    assert ib.histogram(ib.asarray([1700000000000000255, 1699999999999999999]), edges).counts.tolist() == [1, 0]
    assert ib.sum(ib.histogram(ib.asarray(NANOSECONDS), 4).counts).item() == 3


@pytest.mark.many_kernels
def test_clip_leaves_nothing_past_a_bound():
    x = ib.asarray([0, 4])
    assert ib.clip(x, min=1e-9).tolist() == [1, 4]
    assert ib.clip(-x, -3.5, -0.5).tolist() == [-1, -3]
    assert ib.clip(x, ib.asarray(0.5), ib.asarray([math.inf, 2.5])).tolist() == [1, 2]
    assert ib.clip(x, -math.inf, 1e30).tolist() == [0, 4]
    for dtype, bound in (ib.float16, 1e-9), (ib.float32, 1e-60):
        assert ib.clip(ib.zeros(1, dtype=dtype), bound).item() >= bound
        assert ib.clip(ib.zeros(1, dtype=dtype), ib.asarray(bound, dtype=ib.float64)).item() >= bound
    for bounds in (0.2, 0.8), (1e30, None), (math.nan, None):
        with pytest.raises(ValueError, match="has no value"):
            ib.clip(x, *bounds)


@pytest.mark.many_kernels
def test_statistics_and_algebra_of_wide_integers_are_float64():
    t = ib.asarray(TIMES)
    for name in "mean", "median", "var", "std":
        assert_array_equal(getattr(ib, name)(t), getattr(np, name)(TIMES), strict=True)
        assert getattr(ib, name)(ib.asarray([1, 2], dtype=ib.int16)).dtype == ib.float32
    assert ib.std(ib.asarray([1700000000000000001, 1700000000000000003])).item() == 1
    assert (
        ib.mean(ib.asarray([2**62 + 1, -(2**62)])).item() == ib.median(ib.asarray([2**62 + 1, -(2**62)])).item() == 0.5
    )
    assert_allclose(ib.linalg.det(ib.asarray([[10001, 10000], [10000, 9999]])), -1, 1e-7)
    assert ib.linalg.matrix_rank(ib.asarray([[1, year] for year in range(2000, 2025)])).item() == 2
    assert_allclose(ib.fft.fft(t), np.fft.fft(TIMES), 1e-6, strict=True)
    assert ib.linalg.solve(ib.eye(3), t).tolist() == TIMES
    assert ib.linalg.vector_norm(t[:1]).item() == TIMES[0]


def test_a_list_has_one_type_in_any_order():
    wide = ib.asarray(0.1, dtype=ib.float64)
    for items in [0.2, np.float64(0.1)], [ib.asarray(1), 0.2, wide]:
        for order in items, items[::-1]:
            assert 0.2 in ib.asarray(order).tolist()
    assert ib.asarray([ib.asarray(1), 0.2], dtype=ib.float64).tolist() == [1, 0.2]
    with pytest.raises(ValueError, match="no integer type"):
        ib.asarray([2**63, -1])


@pytest.mark.many_kernels
def test_gradients_and_batches_pass_through_mixed_operations():
    x = ib.asarray([0.02, 3], dtype=ib.float16)
    assert ib.grad(lambda x: ib.sum(x / 100000))(x).tolist() == [float(np.float16(1e-5))] * 2
    assert_allclose(ib.grad(lambda x: ib.sum(0.1 / x))(x), -0.1 / np.asarray(x, float) ** 2, 1e-3)
    assert ib.grad(lambda x: ib.sum(x * ib.asarray([2, 3])))(ib.ones(2)).tolist() == [2, 3]
    assert ib.vmap(lambda x: x * 65536)(x).tolist() == [1311, math.inf]
    assert ib.vmap(lambda t: t - 1.7e9)(ib.asarray(TIMES)).tolist() == [1, 2, 3]


def test_long_integers_just_short_of_a_multiple():
    divisor = float(1700000000123456789)
    x = ib.asarray([int(divisor) - 30, int(divisor), 30 - int(divisor)], dtype=ib.int64)
    assert (x // divisor).tolist() == [0, 1, -1]
    assert (x % divisor).tolist() == [np.float32(divisor), 0, 30]
    assert (ib.asarray([2**63 - 1]) % 0.1).item() == np.float32((2**63 - 1) % Fraction(0.1))


def test_a_list_of_edges_is_not_rounded():
    assert ib.histogram(ib.asarray([0.1, 0.2, 0.3], dtype=ib.float64), [0.1, 0.2, 0.3, 0.4])[0].tolist() == [1, 1, 1]
    times = ib.asarray([1700000001, 1700000002, 1700000003])
    assert ib.histogram(times, [1700000000.5, 1700000001.5, 1700000003.5])[0].tolist() == [1, 2]
